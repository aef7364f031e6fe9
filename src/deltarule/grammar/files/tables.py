"""Tableaux laid out as a table: input, candidate, perhaps hidden structure, frequency, and then the violations."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from deltarule.core.errors import InputError
from deltarule.core.labels import fold_name
from deltarule.files.tables import Rows
from deltarule.files.tables.frames import format_cell
from deltarule.files.tables.layout import THOUSANDS_OR_DECIMAL
from deltarule.grammar.files.cells import CellNumbers, read_label
from deltarule.grammar.files.listing import Listing, check_constraints
from deltarule.grammar.matrices import BLOCK_CELLS, compute_starts
from deltarule.grammar.tableaux import LARGEST_FREQUENCY, LARGEST_VIOLATION

Row = tuple[int, list[str]]

_LAYOUT = "The columns are input, candidate and frequency, and then one for each constraint."
_FREQUENCY_NAMES = ("frequency", "freq", "probability", "count")


@dataclass(frozen=True)
class _TableauHeader:
    """`first` is the input's column, which may follow row numbers, and `frequency` the frequency's."""

    first: int
    frequency: int
    constraints: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def parse(cls, cells: Sequence[str], place: str) -> "_TableauHeader":
        keys = [fold_name(cell) for cell in cells[:12]]
        first = 0
        if not keys[0] or keys[0] == "unnamed:0":
            named = next((at for at, key in enumerate(keys) if key in _FREQUENCY_NAMES), 0)
            if named > 2 and keys[named - 1]:
                first = max(named - 2 - (keys[named - 1] == "hidden"), 0)
        frequency = first + 2 + (keys[first + 2 : first + 3] == ["hidden"])
        names = list(cells[frequency + 1 :])
        while names and not names[-1]:
            names.pop()
        if not names:
            raise InputError(f"{place}: no constraint is named. {_LAYOUT}")
        check_constraints(names, lambda at: f"{place}, column {frequency + at + 2}")
        is_expected = not keys[frequency] or re.match("f$|n$|freq|prob|prop|count|obs|token|unnamed", keys[frequency])
        misplaced = [cell for cell in cells[first + 1 :] if fold_name(cell) == "input" and keys[first] != "input"]
        misplaced += [cell for cell in cells if fold_name(cell) in _FREQUENCY_NAMES and not is_expected]
        if misplaced:
            raise InputError(f'{place}: the column "{misplaced[0]}" is out of place. {_LAYOUT} Move it.')
        note = f'The column "{cells[frequency]}" is read as the frequencies, because of its place. {_LAYOUT}'
        return cls(first, frequency, tuple(names), () if is_expected else (note,))

    def check(self, numbers: np.ndarray, column: int, cell: Callable[[int, int], tuple[str, str]]) -> None:
        """Refuse a bad number. `column` is that of the first ones, counted from the frequency; `cell` finds one."""
        good = np.abs(numbers) <= LARGEST_VIOLATION
        if column == 0:
            good[:, 0] = (numbers[:, 0] >= 0) & (numbers[:, 0] <= LARGEST_FREQUENCY)
        if good.all():
            return
        row, at = divmod(int(good.argmin()), good.shape[1])
        number, at = numbers[row, at], at + column
        place, text = cell(row, self.frequency + at)
        if re.fullmatch(THOUSANDS_OR_DECIMAL, text) and math.isnan(number):
            fix = (
                f"Write {re.sub('[.,]', '', text)} or {text.translate(str.maketrans('.,', ',.'))}, whichever is meant."
            )
        elif not math.isnan(number) and (at or number > 0):
            fix = f"The limit is {LARGEST_VIOLATION if at else LARGEST_FREQUENCY:,.0f}; use a larger unit."
        elif at:
            fix = f"Write the number of violations, such as {text.count('*') or 1}, or leave the cell blank."
            fix += "" if "*" in text else " If the column is not a constraint, delete it."
        else:
            fix = "Write how often the candidate occurs, 0 or more, or leave the cell blank."
        title = f'column "{self.constraints[at - 1]}"' if at else f"column {self.frequency + 1} (frequency)"
        raise InputError(f'{place}, {title}: found "{text}". {fix}')


def parse_rows(sheet: Rows) -> Listing:
    numbers = CellNumbers(comma_is_decimal=sheet.separator == ";")
    titled = (row for row in sheet.rows if any(map(str.strip, row[1][3:])) and not row[1][0].startswith("# "))
    line, top = next(titled, (0, []))
    if not top:
        raise InputError(f"{sheet.name}: no row has four columns. {_LAYOUT} Separate them with tabs or commas.")
    if top[1].strip() and not any(math.isnan(numbers[cell]) for cell in top[2:]):
        raise InputError(f"{sheet.locate(line)}: the constraints' names are missing. Add a first row that has them.")
    header = _TableauHeader.parse([read_label(sheet, cell) for cell in top], sheet.locate(line))
    short_names, rows = _read_short_names(sheet, header, numbers)
    first, frequency, width = header.first, header.frequency, header.frequency + 1 + len(header.constraints)

    lines: list[int] = []
    labels: list[list[str]] = [[] for _ in range(first, frequency)]
    frequencies, violations = [np.empty(0)], [sparse.csr_array((0, len(header.constraints)))]
    rows = _pad_rows(sheet, rows, top, header, width)
    while block := list(itertools.islice(rows, BLOCK_CELLS // width + 1)):
        cells = itertools.chain.from_iterable(row[frequency:] for _, row in block)
        values = np.fromiter(map(numbers.__getitem__, cells), float).reshape(len(block), -1)
        header.check(values, 0, lambda row, at: (sheet.locate(block[row][0]), block[row][1][at].strip()))
        frequencies.append(values[:, 0].copy())
        violations.append(_compress(values[:, 1:]))
        lines += [line for line, _ in block]
        for at, column in enumerate(labels, first):
            column += [read_label(sheet, row[at]) for _, row in block]
    matrix = sparse.vstack(violations, format="csr")
    listing = _build_listing(
        sheet.name, header, labels, np.concatenate(frequencies), matrix, lambda at: sheet.locate(lines[at])
    )
    listing = replace(listing, short_names=short_names)
    is_hgr = sheet.separator == "\t" and list(map(str.strip, top[:3])) == ["input", "output", "probability"]
    return _rescale(listing) if is_hgr else listing


def parse_frame(frame: Any, name: str = "the table") -> Listing:
    """A pandas, Polars or Arrow table, in which a missing number is 0."""
    frame = frame if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas()
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    if frame.shape[1] < 4:
        raise InputError(f"{name} has fewer than four columns. {_LAYOUT}")
    header = _TableauHeader.parse([str(column).strip() for column in frame.columns], name)
    places = _find_candidate_rows(frame, header)
    frame = frame if len(places) == len(frame) else frame.iloc[places]
    columns = [column for _, column in frame.items()]
    numbers, rows, values = CellNumbers(), [], []

    def locate(row: int) -> str:
        return f"{name}, row {places[row]}"

    for at, column in enumerate(columns[header.frequency :][: len(header.constraints) + 1]):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            cells = column.to_numpy()
        else:
            cells = np.array([numbers[cell] for cell in _format_cells(column)])
        filled = np.flatnonzero(cells != 0)
        filled = filled[~np.isnan(cells[filled])] if column.dtype.kind == "f" else filled
        rows.append(filled.astype(np.int32))
        values.append(cells[filled].astype(float))
        header.check(
            values[-1][:, None], at, lambda row, at: (locate(rows[-1][row]), str(frame.iat[rows[-1][row], at]))
        )
    starts = compute_starts(np.array(list(map(len, rows[1:])))).astype(np.int32)
    shape = len(frame), len(header.constraints)
    matrix = sparse.csc_array((np.concatenate(values[1:]), np.concatenate(rows[1:]), starts), shape).tocsr()
    labels = [_format_cells(column) for column in columns[header.first : header.frequency]]
    return _build_listing(name, header, labels, np.bincount(rows[0], values[0], len(frame)), matrix, locate)


def _find_candidate_rows(frame: pd.DataFrame, header: _TableauHeader) -> np.ndarray:
    """All but what a file's empty rows become in a table, and OTSoft's line of short names."""
    uncounted = np.flatnonzero(frame.iloc[:, header.frequency].isna())
    is_missing = frame.iloc[uncounted, header.first :].isna().to_numpy()
    is_short_names = (uncounted == 0) & is_missing[:, : header.frequency - header.first].all(axis=1)
    return np.delete(np.arange(len(frame)), uncounted[is_missing.all(axis=1) | is_short_names])


def _format_cells(column: pd.Series) -> list[str]:
    codes, distinct = pd.factorize(column)
    labels: list[str] = np.array([*(format_cell(value).strip() for value in distinct.tolist()), ""], object)[
        codes
    ].tolist()
    return labels


def _compress(values: np.ndarray) -> sparse.csr_array:
    """Several times faster than SciPy's own conversion."""
    filled = values != 0
    columns = (np.flatnonzero(filled) % values.shape[1]).astype(np.int32)
    return sparse.csr_array(
        (values[filled], columns, compute_starts(filled.sum(axis=1)).astype(np.int32)), values.shape
    )


def _read_short_names(
    sheet: Rows, header: _TableauHeader, numbers: CellNumbers
) -> tuple[tuple[str, ...], Iterator[Row]]:
    """OTSoft's optional second line, and the rows of data. A first candidate with a slip in it stays data."""
    second = list(itertools.islice(sheet.rows, 1))
    cells = [read_label(sheet, cell) for _, row in second for cell in row] + [""] * (header.frequency + 1)
    are_words = [math.isnan(numbers[cell]) for cell in cells[header.frequency :] if cell]
    is_labelled = any(cells[header.first : header.frequency])
    if not is_labelled or (cells[header.frequency] and len(are_words) > 1 and all(are_words)):
        given = itertools.chain(cells[header.frequency + 1 :], itertools.repeat(""))
        return tuple(short or full for full, short in zip(header.constraints, given, strict=False)), sheet.rows
    return header.constraints, itertools.chain(second, sheet.rows)


def _pad_rows(sheet: Rows, rows: Iterator[Row], top: list[str], header: _TableauHeader, width: int) -> Iterator[Row]:
    """Rows of exactly `width` cells. An input that has a row to itself passes to the next row."""
    waiting = ""
    for line, cells in rows:
        if cells == top:
            continue
        if len(cells) != width:
            if extra := [(at, cell) for at, cell in enumerate(cells[width:], width + 1) if cell.strip()]:
                raise InputError(
                    f'{sheet.locate(line)}, column {extra[0][0]}: found "{extra[0][1].strip()}" beyond the last '
                    "constraint. Name that constraint in the first row, or clear the cell."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if not cells[header.first + 1].strip() and not any(map(str.strip, cells[header.first + 1 :])):
            waiting = cells[header.first]
            continue
        if waiting and not cells[header.first].strip():
            cells[header.first] = waiting
        waiting = ""
        yield line, cells


def _build_listing(
    name: str,
    header: _TableauHeader,
    labels: list[list[str]],
    frequencies: np.ndarray,
    violations: sparse.csr_array,
    locate: Callable[[int], str],
) -> Listing:
    inputs, outputs, *hidden = labels
    if inputs and not inputs[0]:
        raise InputError(f"{locate(0)}: the first candidate has no input. Write it in the first column.")
    if "" in outputs:
        raise InputError(f"{locate(outputs.index(''))}: the candidate is blank. Label it; ∅ will do for no output.")
    for row in range(1, len(inputs)):
        inputs[row] = inputs[row] or inputs[row - 1]
    names, parses = header.constraints, hidden[0] if hidden else None
    return Listing(name, names, names, inputs, outputs, parses, frequencies, violations, locate, notes=header.notes)


def _rescale(listing: Listing) -> Listing:
    """HGR gives every input the same weight."""
    sums = pd.Series(listing.frequencies).groupby(np.array(listing.inputs, object)).transform("sum").to_numpy()
    if np.allclose(sums[sums > 0], 1):
        return listing
    note = 'As in HGR, each input\'s probabilities are rescaled to sum to 1. Head the column "frequency" to keep them.'
    return replace(listing, frequencies=listing.frequencies / np.where(sums > 0, sums, 1), notes=(note,))

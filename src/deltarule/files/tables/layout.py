"""Finds the table among what surrounds it in a file: titles, empty rows, repeated headers, decimal commas."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from deltarule.core.errors import InputError
from deltarule.core.labels import NUMBER, fold_name
from deltarule.files.tables.column import MISSING_WORDS, Cells, Mask, parse_numbers
from deltarule.files.tables.table import Table

SAMPLE_ROWS = 200
_LONGEST_NAME = 100
# 1,250 is a thousand and more in London, and one and a quarter in Berlin.
THOUSANDS_OR_DECIMAL = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_WITH_COMMA = "[+\N{MINUS SIGN}-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?"
_WITH_POINT = r"[+-]?[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?"
_NUMBER = re.compile(f"{NUMBER}|{_WITH_COMMA}")


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str], name: str) -> int:
    """Which of a file's first rows is the header: the first that spans the table and is made of names."""
    filled = {index: cells for index, row in enumerate(rows) if (cells := [c.strip() for c in row if c.strip()])}
    if not filled:
        raise InputError(f"{name} is empty. It needs a header row, and rows of data below it.")
    body = list(filled)[len(filled) // 2 :]
    width = sorted(len(filled[index]) for index in body)[len(body) // 2]
    room = max(len(rows[index]) for index in body)

    def score(index: int) -> tuple[bool, bool, bool, int, bool]:
        cells = filled[index]
        known = count_expected(cells, expected)
        return known > 1, width / 2 < len(cells) <= room, not any(map(_is_value, cells)), known, len(cells) >= width

    header = max(filled, key=score)
    if all(map(_is_value, filled[header])):
        raise InputError(f"{name} has no header. Add a first row that names the columns.")
    return header


def _is_value(cell: str) -> bool:
    return cell in MISSING_WORDS or _NUMBER.fullmatch(cell) is not None


def count_expected(cells: Sequence[str], expected: Collection[str]) -> int:
    """How many of the expected names, given as keys, are among these cells."""
    return len({key for cell in cells if len(cell) < _LONGEST_NAME and (key := fold_name(cell)) in expected})


def tidy_table(table: Table, comma_is_usual: bool = False) -> Table:
    """The table without empty rows, repeats of the header and empty unnamed columns, and with decimal commas read."""
    header = [" ".join(name.split()) for name in table.header]
    table = _drop_filler_rows(replace(table, header=tuple(header)))
    kept = [index for index, name in enumerate(header) if name or not table.columns[index].missing.all()]
    columns = _read_decimal_commas([table.columns[index] for index in kept], comma_is_usual)
    return replace(table, header=tuple(header[index] for index in kept), columns=tuple(columns))


def _drop_filler_rows(table: Table) -> Table:
    empty = [_is_empty(column) for column in table.columns]
    repeats = [column.match_text([name]) for name, column in zip(table.header, table.columns, strict=True)]
    filler = np.zeros(len(table), bool)
    for entries in (empty, repeats):
        if entries and all(marked.any() for marked in entries):
            rows = np.ones(len(table), bool)
            for column, marked in zip(table.columns, entries, strict=True):
                rows &= column.per_row(marked)
            filler |= rows
    if not filler.any():
        return table
    kept = np.flatnonzero(~filler)
    return replace(table, columns=tuple(c.take(kept).prune() for c in table.columns), lines=table.lines[kept])


def _is_empty(column: Cells) -> Mask:
    if column.text is None:
        return column.missing
    is_null: Mask = column.text.is_null().to_numpy(zero_copy_only=False)
    return column.match_text([""]) | (column.missing & is_null)


def _read_decimal_commas(columns: list[Cells], comma_is_usual: bool) -> list[Cells]:
    """Read `0,5` as a half. A value that may hold a thousands separator stays text unless the table settles it."""
    commas = [column.match_pattern(_WITH_COMMA) if column.words.any() else column.words for column in columns]
    if not any(comma.any() for comma in commas):
        return columns
    doubtful = [column.match_pattern(THOUSANDS_OR_DECIMAL) for column in columns]
    points = [column.match_pattern(_WITH_POINT) for column in columns]
    surely_comma = [(comma & ~doubt).any() for comma, doubt in zip(commas, doubtful, strict=True)]
    surely_point = [(point & ~doubt).any() for point, doubt in zip(points, doubtful, strict=True)]
    table_uses_commas = (comma_is_usual or any(surely_comma)) and not any(surely_point)
    read = []
    for index, column in enumerate(columns):
        if column.text is not None and (table_uses_commas or surely_comma[index]):
            numbers = parse_numbers(pc.replace_substring(column.text, ",", ".").fill_null(""))
            numbers = np.where(commas[index], numbers, column.numbers)
            if not surely_point[index]:
                numbers[points[index]] = np.nan
            column = replace(column, numbers=numbers)
        read.append(column)
    return read

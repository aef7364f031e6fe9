"""Tables in text, with any separator."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from deltarule.core.errors import InputError, pluralise
from deltarule.files.tables.column import Cells, Indices
from deltarule.files.tables.dialects import (
    MOST_ROW_CHARACTERS,
    Dialect,
    collapse_spaces,
    find_dialect,
    sample_lines,
    split_rows,
)
from deltarule.files.tables.layout import END_MARK, SAMPLE_ROWS, locate_header, tidy_table
from deltarule.files.tables.request import Request
from deltarule.files.tables.table import SHOWN_CHARACTERS, Table, check_size

SEPARATORS = ["\t", ";", ",", "|", " ", ":", "~", "^", "\x1f"]
_LONGEST_QUOTE = 1 << 20


def read_delimited(blocks: Iterator[str], name: str, request: Request) -> Table:
    """The table in a text that arrives in blocks."""
    blocks = _cut_at_rows(blocks, name)
    first = next(blocks, "\n")
    dialect = find_dialect(sample_lines(first, name), SEPARATORS, name)
    sample = list(itertools.islice(split_rows(first, dialect, 1, name), SAMPLE_ROWS))
    start, header = locate_header([cells for _, _, cells in sample], request, name)
    header_end = sample[start - 1][1] if start else 0
    if header[0].startswith("# ") or (header[0] == "#" and dialect.separator == " "):  # as NumPy writes a header
        header = [*filter(None, [header[0][2:]]), *header[1:]] or header
    header = _pad_header(header, [cells for _, _, cells in sample[start:]])
    check_size(name, 0, len(header))

    parts: list[list[Cells]] = [[] for _ in header]
    lines: list[Indices] = []
    line = header_end + 1
    for block in itertools.chain([first.split("\n", header_end)[-1]], blocks):
        count = block.count("\n")
        check_size(name, line + count, len(header))
        if columns := _parse_regular(block, count, dialect, len(header)):
            lines.append(np.arange(line, line + count, dtype=np.int32))
        else:
            columns, numbers = _parse_irregular(block, line, dialect, header, name)
            lines.append(numbers)
        for part, column in zip(parts, columns, strict=True):
            part.append(column)
        line += count
    joined = tuple(Cells.concatenate(parts.pop(0)) for _ in header)
    return tidy_table(
        Table(name, tuple(header), joined, np.concatenate(lines)), comma_is_usual=dialect.separator == ";"
    )


def _cut_at_rows(blocks: Iterator[str], name: str) -> Iterator[str]:
    """The same text, cut only at line ends outside quotes."""
    held = next(blocks, "")
    for block in blocks:
        end = held.rfind("\n") + 1
        if '"' in held and held.count('"', 0, end) % 2:
            end = _find_line_end_outside_quotes(held, end)
        if end:
            yield held[:end]
        held = held[end:] + block
        if len(held) > MOST_ROW_CHARACTERS:
            raise InputError(f"{name} has a row of more than {MOST_ROW_CHARACTERS >> 20} MB. Is it a table?")
    held = held.removesuffix("\x1a")  # the end-of-file mark that DOS programs add
    yield held if held.endswith("\n") else held + "\n"


def _find_line_end_outside_quotes(text: str, end: int) -> int:
    """Step back from `end`, which follows an odd number of quotes. A stray quote, as in 5", leaves it as it is."""
    cut, quotes = end, 0
    while (quote := text.rfind('"', 0, cut)) >= 0 and end - quote < _LONGEST_QUOTE:
        start = text.rfind("\n", 0, quote) + 1
        quotes += text.count('"', start, cut)
        cut = start
        if quotes % 2:
            return cut
    return end


def _pad_header(header: list[str], rows: Sequence[list[str]]) -> list[str]:
    """The header, with an empty name for a column that has none: R's row names, or one after a closing separator."""
    rows = [row for row in rows if any(row)]
    if rows and all(len(row) == len(header) + 1 for row in rows):
        if not any(row[-1].strip() for row in rows):
            return [*header, ""]
        if len({row[0] for row in rows}) == len(rows):
            return ["", *header]
    return header


def _parse_regular(block: str, lines: int, dialect: Dialect, width: int) -> list[Cells] | None:
    """Parse at Arrow's speed, if each line is one full row."""
    if dialect.separator == " ":
        block = collapse_spaces(block)
    elif dialect.quote in block and f" {dialect.quote}" in block:  # Arrow sees no quote that follows a space
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote,
                escape_char=dialect.escape or False,
                ignore_empty_lines=False,
                newlines_in_values=dialect.quote in block,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != lines:
        return None
    return [Cells.from_text(column.combine_chunks()) for column in table.columns]


def _parse_irregular(
    block: str, first_line: int, dialect: Dialect, header: list[str], name: str
) -> tuple[list[Cells], Indices]:
    """Parse row by row, for cells that span lines, comments and rows of the wrong length."""
    width = len(header)
    named = max((index + 1 for index, cell in enumerate(header) if cell.strip()), default=width)
    rows, lines = [], []
    for line, _, cells in split_rows(block, dialect, first_line, name):
        if len(cells) != width:
            if not "".join(cells).strip() or cells[0].startswith("#") or cells[0] == END_MARK:
                continue
            if len(cells) < named or "".join(cells[width:]).strip():
                raise _refuse_row(f"{name}, line {line}", cells, named, dialect)
            cells = (cells + [""] * width)[:width]
        rows.append(cells)
        lines.append(line)
    columns = zip(*rows, strict=True) if rows else [()] * width
    return [Cells.from_cells(cells) for cells in columns], np.array(lines, np.int32)


def _refuse_row(place: str, cells: list[str], width: int, dialect: Dialect) -> InputError:
    if len(cells) > width:
        fix = "Put quotes around a value that holds the separator, or name the extra column."
    elif dialect.separator == " ":
        fix = "Write NA for each missing value, or delete the line if it is not data."
    else:
        fix = "Keep the separator of each empty cell, or delete the line if it is cut short or is not data."
    text = dialect.separator.join(cells)[:SHOWN_CHARACTERS]
    return InputError(f"{place}: found {pluralise(len(cells), 'cell')} ({text!r}), but the header has {width}.\n{fix}")

"""Reads a table from a file, whose format is told by its first bytes and not by its name."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import fold_name
from deltarule.files.tables.column import Cells
from deltarule.files.tables.delimited import read_delimited
from deltarule.files.tables.frames import format_cell, from_frame
from deltarule.files.tables.layout import SAMPLE_ROWS, count_expected, find_header, tidied
from deltarule.files.tables.table import Table, check_size
from deltarule.files.text import opening, read_text_blocks

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MOST_WORKBOOK_BYTES = 200 << 20


def read_table(path: Path, expected: Iterable[str] = ()) -> Table:
    """The table in a text, Excel or Parquet file, gzipped or not.

    `expected` are names that the header is likely to hold. They tell it from a title, and its sheet from others.
    """
    keys = {fold_name(name) for name in expected}
    with opening(path) as file:
        start = file.peek(4)[:4]
        if start == b"PAR1":
            return _read_parquet(file, str(path))
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return _read_workbook(file, str(path), keys)
        table = read_delimited(read_text_blocks(file, str(path)), str(path), keys)
    pa.default_memory_pool().release_unused()
    return table


def _read_parquet(file: io.BufferedIOBase, name: str) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(pa.BufferReader(file.read()))
        check_size(name, parquet.metadata.num_rows, parquet.metadata.num_columns)
        table = parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name}: the Parquet file is damaged or cut short ({error}). Save it again.") from None
    return from_frame(table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")]), name)


def _read_workbook(file: io.BufferedIOBase, name: str, expected: set[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = file.read(MOST_WORKBOOK_BYTES + 1)
    if len(content) > MOST_WORKBOOK_BYTES:
        raise InputError(f"{name} is over {MOST_WORKBOOK_BYTES >> 20} MB, the limit for a workbook. Save it as CSV.")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            sheet.name: _cells(book.get_sheet_by_name(sheet.name, load_merged_cells=False))
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV; unpack a zip archive first."
        ) from None
    rows = _sheet_with_the_table({title: rows for title, rows in sheets.items() if rows}, name, expected)
    start = find_header(rows[:SAMPLE_ROWS], expected, name) + 1
    header = rows[start - 1]
    columns = tuple(Cells.from_cells([row[index] for row in rows[start:]]) for index in range(len(header)))
    return tidied(Table(name, tuple(header), columns, np.arange(start, len(rows)) + 1, line_word="row"))


def _cells(sheet: "CalamineSheet") -> list[list[str]]:
    """A sheet's rows from A1. An error such as #DIV/0! is text, as in a CSV file, and not a missing value."""
    from python_calamine import CellError

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[cell.value if isinstance(cell, CellError) else format_cell(cell) for cell in row] for row in rows]


def _sheet_with_the_table(sheets: dict[str, list[list[str]]], name: str, expected: set[str]) -> list[list[str]]:
    names_found = {
        title: max(count_expected(row, expected) for row in rows[:SAMPLE_ROWS]) for title, rows in sheets.items()
    }
    best = [title for title, count in names_found.items() if count == max(names_found.values())]
    if len(best) > 1:
        titles = join_words(f'"{title}"' for title in best)
        raise InputError(f"{name}: the sheets {titles} could each be the table. Save each that you need as a file.")
    return sheets[best[0]] if best else []

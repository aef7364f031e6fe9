"""Excel and OpenDocument workbooks, as rows of text cells."""

import io
from typing import Any

import numpy as np

from deltarule.core.errors import InputError
from deltarule.files.tables.column import Cells
from deltarule.files.tables.frames import format_cell
from deltarule.files.tables.layout import SAMPLE_ROWS, locate_header, tidy_table
from deltarule.files.tables.request import Request, name_part
from deltarule.files.tables.table import EmptyError, Table
from deltarule.files.text import read_bytes

ZIP_SIGNATURE = b"PK\x03\x04"
WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
# A cell that holds something takes a few bytes of the file. A sheet that spans far more is nearly all empty.
_MOST_CELLS_PER_BYTE = 50
_FEW_CELLS = 2_000_000

Grid = list[list[str]]


def read_workbook(file: io.BufferedIOBase, name: str, request: Request) -> list[Table]:
    """The sheets that the request names, or else the one that holds the table."""
    sheets = read_sheets(file, name, request, fill_merged=True)
    scores = {title: max(map(request.score, rows[:SAMPLE_ROWS])) for title, rows in sheets.items()}
    titles = list(sheets) if request.sheet else request.choose_titles(scores, name)
    return [_tabulate(sheets[title], name_part(name, title, len(titles)), title, request) for title in titles]


def read_sheets(file: io.BufferedIOBase, name: str, request: Request, fill_merged: bool = False) -> dict[str, Grid]:
    """The rows, from A1, of each visible sheet that holds something; only of those that the request names, if any."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = read_bytes(file, name)
    has_merges = fill_merged and b"vnd.oasis.opendocument" not in content[:100]  # Calamine gives none for that format
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [
            about.name
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
        ]
        for title in request.match_titles(titles, name) if request.sheet else titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=has_merges)
            if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > _FEW_CELLS + _MOST_CELLS_PER_BYTE * len(content):
                raise _refuse_stray_cell(name, title)
            if rows := _list_cells(sheet, has_merges):
                sheets[title] = rows
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise _refuse_stray_cell(name, title) from None
        raise InputError(f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV.") from None
    if not sheets:
        raise EmptyError(f"{name} is empty.")
    return sheets


def _list_cells(sheet: Any, has_merges: bool) -> Grid:
    from python_calamine import CellError

    # An error such as #DIV/0! is text, as in a CSV file, and not a missing value.
    rows = [
        [cell.value if isinstance(cell, CellError) else format_cell(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    # A merged cell gives its value to all its rows. One that spans columns is a heading, and is not repeated across.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _refuse_stray_cell(name: str, title: str) -> InputError:
    return InputError(
        f'{name}: the sheet "{title}" has a stray cell far from its table. Press Ctrl+End to find the last row and '
        "column and delete them, or copy the table into a new workbook."
    )


def _tabulate(rows: Grid, name: str, title: str, request: Request) -> Table:
    start, header = locate_header(rows[:SAMPLE_ROWS], request, name)
    columns = tuple(Cells.from_cells([row[index] for row in rows[start:]]) for index in range(len(header)))
    return tidy_table(Table(name, tuple(header), columns, np.arange(start, len(rows)) + 1, "row", sheet=title))

"""Excel and OpenDocument workbooks, as rows of text cells."""

import io
from collections.abc import Callable

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.files.tables.frames import format_cell

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MOST_WORKBOOK_BYTES = 200 << 20

Grid = list[list[str]]


def read_sheet(file: io.BufferedIOBase, name: str, score: Callable[[Grid], int], title: str | None = None) -> Grid:
    """The rows, from A1, of the sheet with this title, or else of the visible sheet with the highest score."""
    sheets = _read_visible_sheets(file, name)
    if title is not None:
        if title not in sheets:
            raise InputError(f'{name} has no sheet "{title}".{suggest(title, sheets)} It has {join_words(sheets)}.')
        return sheets[title]
    scores = {title: score(rows) for title, rows in sheets.items() if rows}
    best = [title for title in scores if scores[title] == max(scores.values())]
    if not best:
        raise InputError(f"{name} is empty.")
    if len(best) > 1:
        titles = join_words(f'"{title}"' for title in best)
        raise InputError(f"{name}: the sheets {titles} could each be the table. Save each that you need as a file.")
    return sheets[best[0]]


def _read_visible_sheets(file: io.BufferedIOBase, name: str) -> dict[str, Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

    content = file.read(MOST_WORKBOOK_BYTES + 1)
    if len(content) > MOST_WORKBOOK_BYTES:
        raise InputError(f"{name} is over {MOST_WORKBOOK_BYTES >> 20} MB, the limit for a workbook. Save it as CSV.")
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                # An error such as #DIV/0! is text, as in a CSV file, and not a missing value.
                sheets[about.name] = [
                    [cell.value if isinstance(cell, CellError) else format_cell(cell) for cell in row]
                    for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
                ]
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV; unpack a zip archive first."
        ) from None
    return sheets

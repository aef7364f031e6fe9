"""A file as rows of cells, exactly as they stand.

Tableaux cannot go through the reader of trial tables: their columns count by position, their header is partly
blank, their rows stop early, and a quote may be a stress mark.
"""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import NUMBER
from deltarule.files.tables.frames import format_cell
from deltarule.files.tables.layout import THOUSANDS_OR_DECIMAL
from deltarule.files.text import opening, read_text

Row = tuple[int, list[str]]

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 30, 20_000
_GUARD = re.compile(r"^'(?=[=+\-@])")


@dataclass(frozen=True)
class Sheet:
    """Rows that hold something, each with its number. `separator` is empty for a workbook."""

    name: str
    rows: Iterator[Row]
    separator: str

    def locate(self, line: int) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {line}"

    def label(self, cell: str) -> str:
        """A cell as text, without the apostrophe that keeps a CSV file's `=x` or `-ta` from being a formula."""
        cell = cell.strip()
        return _GUARD.sub("", cell) if cell.startswith("'") and self.separator == "," else cell


class Numbers(dict[str, float]):
    """Each cell's number, worked out once: 0 for a blank, and NaN for text."""

    def __init__(self, comma_is_decimal: bool = False) -> None:
        self.comma_is_decimal = comma_is_decimal

    def __missing__(self, cell: str) -> float:
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        is_doubtful = ("." if self.comma_is_decimal else ",") in text and re.fullmatch(THOUSANDS_OR_DECIMAL, text)
        text = "?" if is_doubtful else text.replace(",", ".")
        number = 0.0 if text in ("", "NA") else float(text) if re.fullmatch(NUMBER, text) else math.nan
        if len(self) < 100_000:
            self[cell] = number
        return number


def open_file(path: Path) -> Sheet | str:
    """The sheet in a file, or its text if it is one of Praat's."""
    with opening(path) as file:
        start = file.peek(12)[:12]
    if start == b"ooBinaryFile":
        raise InputError(
            f'{path}, line 1: this is a binary Praat file. Open it in Praat, and choose "Save as text file".'
        )
    if start[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Sheet(str(path), _workbook_rows(path), "")
    text = read_text(path).removesuffix("\x1a")
    if '"ooTextFile' in text[:200]:
        return text
    lines = text.split("\n")
    sample = [line for line in lines[: 10 * _SAMPLE_LINES] if line.strip()][:_SAMPLE_LINES]
    if not sample:
        raise InputError(f"{path} is empty.")
    if 2 * sum("\t" in line for line in sample) < len(sample):
        separator = _separator("\n".join(sample)[:_SAMPLE_CHARACTERS])
    elif re.match(r'"[^"\t]*"\t"', sample[0]):  # as R writes; OTSoft's first cells are blank
        separator = "\t"
    else:
        return Sheet(str(path), ((at, line.split("\t")) for at, line in enumerate(lines, 1) if line.strip()), "\t")
    return Sheet(str(path), _quoted_rows(lines, separator, path), separator)


def _separator(sample: str) -> str:
    from clevercsv import Detector

    found = Detector().detect(sample, delimiters=[",", ";", "|"])
    return (found and found.delimiter) or ","


def _quoted_rows(lines: list[str], separator: str, path: Path) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in [*lines, "\0"]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == ["\0"]:  # reached only if every quote was closed
                return
            if cells and cells[-1].endswith("\0\n"):
                break
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        pass
    raise InputError(f'{path}, line {line}: a quote (") is never closed. Close it, or remove it.')


def _workbook_rows(path: Path) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets: dict[str, Any] = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV.") from None
    widths = {title: min(len(rows[0]), 4) for title, rows in sheets.items() if rows}
    titles = [title for title, width in widths.items() if width == max(widths.values())]
    if len(titles) > 1:
        named = join_words(f'"{title}"' for title in titles)
        raise InputError(f"{path}: the sheets {named} could each be the table. Save the one you need as a file.")
    if not titles:
        raise InputError(f"{path} is empty.")
    for at, row in enumerate(sheets[titles[0]], 1):
        cells = [cell.value if isinstance(cell, CellError) else format_cell(cell) for cell in row]
        if any(map(str.strip, cells)):
            yield at, cells

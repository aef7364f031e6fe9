"""What a cell of a tableau means, and whether a file has cells at all."""

import math
import re
from pathlib import Path

from deltarule.core.errors import InputError
from deltarule.core.labels import NUMBER
from deltarule.files.tables import Rows
from deltarule.files.tables.layout import THOUSANDS_OR_DECIMAL
from deltarule.files.text import opening

_GUARD = re.compile(r"^'(?=[=+\-@])")
_MOST_REMEMBERED = 100_000
_OPENING_BYTES = 800  # 200 characters in any encoding


class CellNumbers(dict[str, float]):
    """Each cell's number, worked out once: 0 for a blank, and NaN for text."""

    def __init__(self, comma_is_decimal: bool = False) -> None:
        self.comma_is_decimal = comma_is_decimal

    def __missing__(self, cell: str) -> float:
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        is_doubtful = ("." if self.comma_is_decimal else ",") in text and re.fullmatch(THOUSANDS_OR_DECIMAL, text)
        text = text.replace(",", ".")
        if text in ("", "NA"):
            number = 0.0
        else:
            number = float(text) if re.fullmatch(NUMBER, text) and not is_doubtful else math.nan
        if len(self) < _MOST_REMEMBERED:
            self[cell] = number
        return number


def read_label(sheet: Rows, cell: str) -> str:
    """A cell as text, without the apostrophe that keeps a CSV file's `=x` or `-ta` from being a formula."""
    cell = cell.strip()
    return _GUARD.sub("", cell) if cell.startswith("'") and sheet.separator == "," else cell


def is_praat(path: Path) -> bool:
    with opening(path) as file:
        start = file.read(_OPENING_BYTES).replace(b"\0", b"")  # UTF-16 pads ASCII with zeros
    if start.startswith(b"ooBinaryFile"):
        raise InputError(
            f'{path}, line 1: this is a binary Praat file. Open it in Praat, and choose "Save as text file".'
        )
    return b'"ooTextFile' in start

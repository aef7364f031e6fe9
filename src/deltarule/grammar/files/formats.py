"""What kind of file holds tableaux or weights. Its content tells, and not its name."""

from pathlib import Path
from typing import Literal

from deltarule.core.errors import InputError
from deltarule.files.tables.workbooks import WORKBOOK_SIGNATURES
from deltarule.files.text import opening

LONGEST_LINE = 4 << 20  # bytes: many times a row of the most constraints that there may be
_OPENING_BYTES = 800  # 200 characters in any encoding


def identify_format(path: Path) -> Literal["parquet", "workbook", "praat", "text"]:
    """Text is read whole, so one that is not in lines is refused here, before it can fill the memory."""
    with opening(path) as file:
        block = file.read(LONGEST_LINE)
        start = block[:_OPENING_BYTES]
        if start.startswith(b"PAR1"):
            return "parquet"
        if start.startswith(WORKBOOK_SIGNATURES):
            return "workbook"
        if start.startswith(b"ooBinaryFile"):
            raise InputError(
                f'{path}, line 1: this is a binary Praat file. Open it in Praat, and choose "Save as text file".'
            )
        while len(block) == LONGEST_LINE:
            end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            if not end:
                raise InputError(
                    f"{path} has a line of more than {LONGEST_LINE >> 20} MB, so it does not hold tableaux or weights. "
                    "Check that it is the right file, with a line for each candidate or constraint."
                )
            block = block[end:] + file.read(end)
    return "praat" if b'"ooTextFile' in start.replace(b"\0", b"") else "text"  # UTF-16 pads ASCII with zeros

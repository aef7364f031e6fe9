"""A file's rows of text cells, exactly as they stand: of any length, and with no header assumed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deltarule.files.tables.dialects import Dialect, find_dialect, sample_lines, split_rows
from deltarule.files.tables.request import Request
from deltarule.files.tables.workbooks import WORKBOOK_SIGNATURES, read_sheets
from deltarule.files.text import join_blocks, opening, read_text_blocks

_WIDE_ENOUGH = 4  # a narrower sheet is taken for notes, if there is a wider one


@dataclass(frozen=True)
class Rows:
    """The rows that hold something, each with its line. They can be gone through once."""

    name: str
    rows: Iterator[tuple[int, list[str]]]
    separator: str
    """Empty for a workbook."""

    def locate(self, line: int) -> str:
        """`tableaux.csv, line 48`."""
        return f"{self.name}, {'line' if self.separator else 'row'} {line}"


def read_rows(path: Path, sheet: str | None = None) -> Rows:
    """The rows of a text file, or of a workbook's `sheet`, which is needed only if several hold a table.

    Cells may hold spaces. Between tabs a quote is text, such as a stress mark, unless the first two cells are quoted.
    """
    name = str(path)
    with opening(path) as file:
        if file.peek(4).startswith(WORKBOOK_SIGNATURES):
            sheets = read_sheets(file, name, Request(sheet=() if sheet is None else (sheet,)))
            scores = {title: (0, min(len(rows[0]), _WIDE_ENOUGH)) for title, rows in sheets.items()}
            grid = sheets[Request().choose_titles(scores, name)[0]]
            return Rows(name, _drop_empty(enumerate(grid, 1)), "")
        text = join_blocks(read_text_blocks(file, name), name).removesuffix("\x1a") + "\n"
    sample = sample_lines(text, name)
    if 2 * sum("\t" in line for line in sample) < len(sample):
        dialect = Dialect(find_dialect(sample, [",", ";", "|"], name).separator)
    elif re.match(r'"[^"\t]*"\t"', sample[0]):  # as R writes
        dialect = Dialect("\t")
    else:
        return Rows(name, _drop_empty(enumerate((line.split("\t") for line in text.split("\n")), 1)), "\t")
    rows = ((line, cells) for line, _, cells in split_rows(text, dialect, 1, name))
    return Rows(name, _drop_empty(rows), dialect.separator)


def _drop_empty(rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    return (row for row in rows if any(map(str.strip, row[1])))

"""A table that remembers where each of its rows came from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deltarule.core.errors import InputError
from deltarule.files.tables.column import Cells, Indices
from deltarule.files.text import UTF8

MOST_ROWS = 200_000_000
MOST_COLUMNS = 20_000
SHOWN_CHARACTERS = 60  # of a cell or a row, in a message


class EmptyError(InputError):
    """A file holds nothing."""


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under a header, in which a name may be empty or repeated."""

    name: str
    header: tuple[str, ...]
    columns: tuple[Cells, ...]
    lines: Indices
    """Each row's line in its file, from 1, or its position in a table that has no lines, from 0."""
    line_word: str = "line"
    encoding: str = UTF8
    sheet: str | None = None
    """Its title, in a file that holds tables by title."""
    why_empty: str = "no rows"

    @classmethod
    def without_rows(cls, name: str, why: str = "empty") -> Self:
        """Stands for a file that gave nothing, so that it can be listed."""
        return cls(name, (), (), np.empty(0, np.int32), why_empty=why)

    def __len__(self) -> int:
        return len(self.lines)

    def locate(self, row: int) -> str:
        """`trials.csv, line 48`."""
        return f"{self.name}, {self.line_word} {self.lines[row]}"


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is past the limits."""
    if rows > MOST_ROWS:
        raise InputError(f"{name} has more than {MOST_ROWS:,} rows, which is the limit. Split it by subject.")
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit. Keep those you need.")

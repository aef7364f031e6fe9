"""Numbers, paragraphs and tables as plain text."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 100


def format_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:#.3g}".removesuffix(".")


def format_interval(lower: float, upper: float) -> str:
    return "none" if math.isnan(lower) else f"{format_number(lower)} to {format_number(upper)}"


def wrap_text(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def format_table(table: pd.DataFrame) -> str:
    """A named index is the first column."""
    table = table.reset_index() if any(table.index.names) else table
    cells = [
        tuple(("" if math.isnan(x) else format_number(x)) if isinstance(x, float) else str(x) for x in row)
        for row in table.itertuples(index=False)
    ]
    return align_columns([tuple(map(str, table.columns)), *cells])


def align_columns(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

"""Names and tables as a grammar's summary and page show them."""

import math
from collections.abc import Iterable

import pandas as pd

from deltarule.core.errors import join_words

_SMALL = 0.005  # below it, three decimals would show too little


def quote_names(names: Iterable[object], most: int = 8) -> str:
    return join_words((f'"{name}"' for name in names), most)


def format_rows(table: pd.DataFrame) -> list[tuple[str, ...]]:
    """The header and the rows as text. Ranking values need their decimals, so all numbers get three."""

    def format_cell(value: object) -> str:
        if not isinstance(value, float):
            return " ".join(str(value).split())
        return "" if math.isnan(value) else f"{value:z.3g}" if 0 < abs(value) < _SMALL else f"{value:z.3f}"

    table = table.reset_index()
    return [tuple(table.columns), *(tuple(map(format_cell, row)) for row in table.itertuples(index=False))]

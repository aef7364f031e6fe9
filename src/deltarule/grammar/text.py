"""Names and tables as a grammar's summary and page show them."""

import math
from collections.abc import Iterable

import pandas as pd

from deltarule.core.errors import join_words


def quoted(names: Iterable[object], most: int = 8) -> str:
    return join_words((f'"{name}"' for name in names), most)


def shown(table: pd.DataFrame) -> list[tuple[str, ...]]:
    """The header and the rows as text. Ranking values need their decimals, so all numbers get three."""

    def cell(value: object) -> str:
        if not isinstance(value, float):
            return " ".join(str(value).split())
        return "" if math.isnan(value) else f"{value:z.3g}" if 0 < abs(value) < 0.005 else f"{value:z.3f}"

    table = table.reset_index()
    return [tuple(table.columns), *(tuple(map(cell, row)) for row in table.itertuples(index=False))]

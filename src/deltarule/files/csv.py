"""Tables written as CSV that spreadsheets open safely."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from deltarule.core import progress
from deltarule.core.labels import NUMBER

_ROWS_AT_A_TIME = 250_000  # so that memory stays small and Ctrl-C is heard


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Numbers keep every digit, and missing values are empty. A named index is the first column."""
    table = table.reset_index() if table.index.name else table
    names = _as_text(pa.array(list(map(str, table.columns)), pa.string())).to_pylist()
    with path.open("wb") as file:
        for first in range(0, max(len(table), 1), _ROWS_AT_A_TIME):
            rows = table.iloc[first : first + _ROWS_AT_A_TIME]
            columns = [_as_text(pa.array(values, from_pandas=True)) for _, values in rows.items()]
            pyarrow.csv.write_csv(
                pa.table(columns, names=names), file, pyarrow.csv.WriteOptions(include_header=not first)
            )
            if len(table) > _ROWS_AT_A_TIME:
                progress.report(f"Writing {path.name}", first + len(rows), len(table))


def _as_text(column: pa.Array) -> pa.Array:
    """A spreadsheet would run text such as `=1+1` as a formula, so it gets an apostrophe before it."""
    if pa.types.is_dictionary(column.type):
        return _as_text(column.dictionary).take(column.indices)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    is_number = pc.match_substring_regex(column, f"^{NUMBER}$")
    return pc.if_else(is_number, column, pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1"))

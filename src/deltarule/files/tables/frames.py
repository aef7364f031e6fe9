"""Tables that are already in memory: pandas, and Polars or any other that speaks Arrow."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deltarule.core.labels import to_label
from deltarule.files.tables.column import Cells, narrow
from deltarule.files.tables.layout import tidy_table
from deltarule.files.tables.table import Table, check_size


def is_frame(source: object) -> bool:
    """Whether this is a table in memory."""
    return isinstance(source, pd.DataFrame) or (hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"))


def from_frame(frame: Any, name: str = "the table") -> Table:
    """A pandas, Polars or Arrow table. The named levels of a pandas index are columns; rows count from 0."""
    check_size(name, *frame.shape)
    if isinstance(frame, pd.DataFrame):
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        header = [*levels, *frame.columns]
        columns = [_from_pandas(frame.index.get_level_values(level)) for level in levels]
        columns += [_from_pandas(values) for _, values in frame.items()]
    else:
        arrow = pa.table(frame)
        header, columns = arrow.column_names, [_from_arrow(values) for values in arrow.columns]
    rows = np.arange(len(frame), dtype=np.int32)
    return tidy_table(Table(name, tuple(map(str, header)), tuple(columns), rows, line_word="row"))


def format_cell(value: object) -> str:
    """A Python value as a cell of a text file would hold it."""
    return to_label(value) if isinstance(value, float) else str(value)


def _from_pandas(values: pd.Series | pd.Index) -> Cells:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return Cells.from_numbers(values.to_numpy())
    if values.dtype.kind == "f":
        return Cells.from_numbers(values.to_numpy(np.float64, na_value=np.nan))
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):  # lists or dictionaries in cells
        codes, distinct = pd.factorize(values.map(str, na_action="ignore"))
    cells = [format_cell(value) for value in distinct.tolist()]
    if (absent := codes < 0).any():
        codes[absent] = len(cells)
        cells.append("")
    return Cells.from_text(pa.DictionaryArray.from_arrays(narrow(codes, len(cells)), pa.array(cells, pa.string())))


def _from_arrow(values: pa.ChunkedArray) -> Cells:
    kind = values.type
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not values.null_count):
        return Cells.from_numbers(values.to_numpy())
    if pa.types.is_dictionary(kind):
        text = pa.large_string()
        values = pa.chunked_array([part.dictionary.cast(text).take(part.indices) for part in values.chunks], text)
    try:
        return Cells.from_text(values.cast(pa.large_string()).fill_null("").dictionary_encode().combine_chunks())
    except pa.ArrowException:  # lists, records or bytes
        return Cells.from_cells(["" if value is None else str(value) for value in values.to_pylist()])

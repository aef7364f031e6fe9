"""Reads a table from a file, whose format is told by its first bytes and not by its name."""

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from deltarule.core.errors import InputError
from deltarule.core.labels import fold_name
from deltarule.files.tables.column import Cells
from deltarule.files.tables.delimited import read_delimited
from deltarule.files.tables.frames import from_frame
from deltarule.files.tables.layout import SAMPLE_ROWS, count_expected, find_header, tidy_table
from deltarule.files.tables.table import Table, check_size
from deltarule.files.tables.workbooks import WORKBOOK_SIGNATURES, read_sheet
from deltarule.files.text import Decoder, opening, read_text_blocks


def read_table(path: Path, expected: Iterable[str] = (), encoding: str | None = None) -> Table:
    """The table in a text, Excel or Parquet file, gzipped or not.

    `expected` are names that the header is likely to hold. They tell it from a title, and its sheet from others.
    Without an `encoding`, that of a text file is detected.
    """
    keys = {fold_name(name) for name in expected}
    with opening(path) as file:
        signature = file.peek(4)[:4]
        if signature == b"PAR1":
            return _read_parquet(file, str(path))
        if signature in WORKBOOK_SIGNATURES:
            return _read_workbook(file, str(path), keys)
        decoder = Decoder(str(path), encoding)
        table = read_delimited(read_text_blocks(file, str(path), decoder), str(path), keys)
    pa.default_memory_pool().release_unused()
    return replace(table, encoding=decoder.encoding)


def _read_parquet(file: io.BufferedIOBase, name: str) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(pa.BufferReader(file.read()))
        check_size(name, parquet.metadata.num_rows, parquet.metadata.num_columns)
        table = parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name}: the Parquet file is damaged or cut short ({error}). Save it again.") from None
    return from_frame(table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")]), name)


def _read_workbook(file: io.BufferedIOBase, name: str, expected: set[str]) -> Table:
    rows = read_sheet(file, name, lambda rows: max(count_expected(row, expected) for row in rows[:SAMPLE_ROWS]))
    start = find_header(rows[:SAMPLE_ROWS], expected, name) + 1
    header = rows[start - 1]
    columns = tuple(Cells.from_cells([row[index] for row in rows[start:]]) for index in range(len(header)))
    return tidy_table(Table(name, tuple(header), columns, np.arange(start, len(rows)) + 1, line_word="row"))

"""Reads the tables of a file, whose format is told by its first bytes and not by its name."""

import io
import itertools
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import fold_name
from deltarule.files.paths import AnyPath, select_visible
from deltarule.files.tables import programs
from deltarule.files.tables.delimited import read_delimited
from deltarule.files.tables.foreign import refuse_foreign_format
from deltarule.files.tables.frames import from_frame
from deltarule.files.tables.nested import read_nested
from deltarule.files.tables.request import Request
from deltarule.files.tables.table import EmptyError, Table, check_size
from deltarule.files.tables.workbooks import WORKBOOK_SIGNATURES, ZIP_SIGNATURE, read_workbook
from deltarule.files.text import Decoder, join_blocks, opening, read_bytes, read_text_blocks, unpack

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".iqdat", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
# Beside tables, these are mostly settings, analyses or second copies. A folder's are read only if it has no others.
OTHER_SUFFIXES = (".json", ".jsonl", ".ndjson", ".mat", ".rds", ".rdata", ".rda", ".sav", ".zsav", ".dta")
MOST_FILES = 200_000
MOST_UNPACKED_BYTES = 2 << 30
_START_BYTES = 512
_PARTS_OF_A_WORKBOOK = {"[Content_Types].xml", "mimetype"}


def read_table(path: Path, expected: Iterable[str] = (), encoding: str | None = None) -> Table:
    """The one table in a file.

    `expected` are names that the header is likely to hold. They tell it from a title, and its sheet from others.
    Without an `encoding`, that of a text file is detected.
    """
    table, *others = read_tables(path, Request(frozenset(map(fold_name, expected)), encoding=encoding))
    if others:
        raise InputError(f"{path} holds several tables. Unpack it, and give the one that you need.")
    if not table.header:
        raise EmptyError(f"{table.name} is empty. It needs a header row, and rows of data below it.")
    return table


def read_tables(path: Path, request: Request) -> list[Table]:
    """The tables that are wanted from a file of any known format. An empty file gives one without columns."""
    with opening(path) as file:
        tables = _read_file(file, str(path), request)
    pa.default_memory_pool().release_unused()
    return tables


def select_tables(paths: Iterable[AnyPath]) -> tuple[list[AnyPath], list[AnyPath]]:
    """Of the files of a folder or archive, those to read, and those that are passed over though they may hold data."""
    paths = select_visible(paths)
    usual, others = (
        [path for path in paths if path.name.lower().removesuffix(".gz").endswith(suffixes)]
        for suffixes in (TABLE_SUFFIXES, OTHER_SUFFIXES)
    )
    return (usual, others) if usual else (others, [])


def refuse_no_tables(place: str) -> InputError:
    return InputError(f"{place} holds no {join_words(TABLE_SUFFIXES + OTHER_SUFFIXES, most=30, last='or')} file.")


def _read_file(file: Any, name: str, request: Request, in_archive: bool = False) -> list[Table]:
    start = file.peek(_START_BYTES)[:_START_BYTES]
    refuse_foreign_format(start, name)
    try:
        if start.startswith(ZIP_SIGNATURE):
            return _read_zip(file, name, request, in_archive)
        if start.startswith(WORKBOOK_SIGNATURES):
            return read_workbook(file, name, request)
        if start.startswith(b"PAR1"):
            return [_read_parquet(file, name)]
        if programs.MATLAB_START.match(start):
            return read_nested(programs.load_matlab(read_bytes(file, name), name), name, request)
        if programs.R_START.match(start):
            return read_nested(programs.load_r(read_bytes(file, name), name), name, request)
        if programs.SPSS_START.match(start) or programs.STATA_START.match(start):
            table = from_frame(programs.load_spss_or_stata(read_bytes(file, name), name), name)
            return [replace(table, lines=table.lines + 1)]
        return _read_text(file, name, request)
    except EmptyError:
        return [Table.without_rows(name)]


def _read_text(file: io.BufferedIOBase, name: str, request: Request) -> list[Table]:
    decoder = Decoder(name, request.encoding)
    rest = read_text_blocks(file, name, decoder)
    first = next(rest, "")
    is_json, blocks = programs.JSON_START.match(first), itertools.chain([first], rest)
    if is_json:
        tables = read_nested(programs.load_json(join_blocks(blocks, name), name), name, request)
    else:
        tables = [read_delimited(blocks, name, request)]
    return [replace(table, encoding=decoder.encoding) for table in tables]


def _read_zip(file: io.BufferedIOBase, name: str, request: Request, in_archive: bool) -> list[Table]:
    """A workbook is a zip archive too. Any other is read like a folder, and nothing is written to disk."""
    content = io.BytesIO(read_bytes(file, name))
    try:
        with zipfile.ZipFile(content) as archive:
            members = archive.infolist()
            # No member gives more than the size that it states.
            if len(members) > MOST_FILES or sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
                raise InputError(
                    f"{name} unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB or {MOST_FILES:,} files, which is the "
                    "limit. Unpack it yourself, or if it is a workbook, save it as CSV."
                )
            if _PARTS_OF_A_WORKBOOK.intersection(archive.namelist()):
                content.seek(0)
                return read_workbook(content, name, request)
            if in_archive:
                raise InputError(f"{name} is an archive within an archive. Unpack the outer one.")
            return list(_read_members(archive, name, request))
    except InputError:
        raise
    except (zipfile.BadZipFile, RuntimeError, ValueError) as error:  # RuntimeError: a password or a rare compression
        raise InputError(f"{name}: the zip archive cannot be opened ({error}). Unpack it, or pack it again.") from None


def _read_members(archive: zipfile.ZipFile, name: str, request: Request) -> Iterator[Table]:
    members = {PurePosixPath(member.filename): member for member in archive.infolist() if not member.is_dir()}
    paths, others = select_tables(members)
    if not paths:
        raise refuse_no_tables(f"The archive {name}")
    for path in paths:
        with archive.open(members[path]) as member:
            yield from _read_file(unpack(io.BufferedReader(member)), f"{name}/{path}", request, in_archive=True)  # type: ignore[arg-type]
    yield from (Table.without_rows(f"{name}/{path}", "another kind of file") for path in others)


def _read_parquet(file: io.BufferedIOBase, name: str) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(pa.BufferReader(file.read()))
        check_size(name, parquet.metadata.num_rows, parquet.metadata.num_columns)
        table = parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name}: the Parquet file is damaged or cut short ({error}). Save it again.") from None
    return from_frame(table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")]), name)

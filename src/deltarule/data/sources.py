"""From whatever names the input (paths, a folder, a pattern, a table) to one sheet of rows."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name
from deltarule.data.roles import match_spelling
from deltarule.data.sheet import TrialSheet
from deltarule.files.tables import Cells, Table, from_frame, is_frame, read_table
from deltarule.files.tables.column import narrow
from deltarule.files.tables.table import SHOWN_CHARACTERS, check_size
from deltarule.files.text import UTF8, EncodingError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
MOST_FILES = 200_000
_LONGEST_PATH = 4000
_MOST_SUGGESTIONS = 2000
_MOST_DIGITS = 20


def load_sheet(source: object, expected: Sequence[str], encoding: str | None) -> TrialSheet:
    """All the rows of the input. Rows from several files get a `file` column."""
    if is_frame(source):
        return _stack_tables([from_frame(source)])
    paths = _list_paths(source)
    try:
        tables = [read_table(path, expected, encoding) for path in paths]
    except EncodingError as error:
        raise InputError(f"{error} Or name its encoding, as in {spell_option('encoding', 'utf-16-le')}.") from None
    sheet = replace(
        _stack_tables(tables),
        inputs=frozenset(path.absolute() for path in paths),
        encodings={table.name: table.encoding for table in tables if not table.encoding.startswith(UTF8)},
    )
    if len(sheet.sources) > 1 and not match_spelling("file", sheet.columns):
        return sheet.add_column("file", make_file_column(sheet))
    return sheet


def make_file_column(sheet: TrialSheet) -> Cells:
    """Each row's file, by the shortest kind of name that tells all the files apart."""
    if not sheet.inputs:
        return Cells.repeat("1", len(sheet))
    paths = [Path(name).absolute() for name, _ in sheet.sources]
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    folders = [path.parent.name for path in paths]
    both = [f"{folder}/{stem}" for folder, stem in zip(folders, stems, strict=True)]
    choices = (stems, folders, both, [path.name for path in paths], [str(path) for path in paths])
    # A name that is not valid Unicode cannot be stored as it is.
    names = [name.encode(errors="replace").decode() for name in next(c for c in choices if len(set(c)) == len(c))]
    return Cells.from_cells(names).take(sheet.source_of).prune()


def _list_paths(source: object) -> list[Path]:
    items = source if isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping) else [source]
    paths: list[Path] = []
    for item in items:
        if not isinstance(item, str | os.PathLike):
            given = type(item).__name__ if item is source else f"a list with {type(item).__name__}"
            raise InputError(f"Trials are read from a path, several paths, or one pandas or Polars table; got {given}.")
        paths += _expand_path(os.fspath(item))
    if not paths:
        raise InputError("No trial file was given.")
    if len(paths) > MOST_FILES:
        raise InputError(f"{len(paths):,} files were given; the limit is {MOST_FILES:,}. Join them into fewer.")
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise InputError(f"{path} is given {count} times, so its trials would count as often. Give it once.")
    return paths


def _expand_path(text: str) -> list[Path]:
    if not text or "\0" in text or "\n" in text or len(text) > _LONGEST_PATH:
        raise InputError(f"{text[:SHOWN_CHARACTERS]!r} is not the name of a file.")
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser raises for a name such as ~$book.xlsx
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
        files = [file for file in path.glob("*") if file.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)]
        if not (files := _select_data_files(files)):
            raise InputError(f"The folder {path} holds no {join_words(TABLE_SUFFIXES, last='or')} file.")
        return files
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    if files := _select_data_files(map(Path, glob.glob(str(path), recursive=True))):  # noqa: PTH207 - it may be absolute
        return files
    if re.search(r"[*?]", text):
        raise InputError(f"No file matches {text}.")
    beside = [Path(name).name for name in glob.glob(f"{glob.escape(str(path.parent))}/*")]  # noqa: PTH207
    raise InputError(f"{path}: there is no such file.{suggest(path.name, beside[:_MOST_SUGGESTIONS])}")


def _select_data_files(paths: Iterable[Path]) -> list[Path]:
    """Without hidden files, Excel's lock files and a README, and with `day2` before `day10`."""
    files = [path for path in paths if path.is_file() and not path.name.lower().startswith((".", "~$", "readme"))]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(_MOST_DIGITS), str(path)))


def _name_columns(table: Table) -> dict[str, Cells]:
    counts, seen = Counter(table.header), Counter[str]()
    columns = {}
    for index, (name, column) in enumerate(zip(table.header, table.columns, strict=True)):
        seen[name] += 1
        if name:
            columns[name if counts[name] == 1 else f"{name} ({seen[name]})"] = column
        elif index or len(column.numbers) < len(column):  # otherwise these are row names
            columns[f"column {index + 1}"] = column
    return columns


def _stack_tables(tables: Sequence[Table]) -> TrialSheet:
    parts: dict[str, dict[int, Cells]] = {}
    spelling: dict[str, str] = {}
    for index, table in enumerate(tables):
        if not len(table):
            raise InputError(f"{table.name} has no trials: there are no rows below its header.")
        columns = _name_columns(table)
        keys = Counter(map(fold_name, columns))
        for name, column in columns.items():
            if keys[fold_name(name)] == 1:
                name = spelling.setdefault(fold_name(name), name)
            parts.setdefault(name, {})[index] = column
    lengths = [len(table) for table in tables]
    sheet = TrialSheet(
        {},
        tuple((table.name, table.line_word) for table in tables),
        np.repeat(narrow(np.arange(len(tables)), len(tables)), lengths),
        np.concatenate([table.lines for table in tables]) if len(tables) > 1 else tables[0].lines,
    )
    check_size(sheet.name, len(sheet), len(parts))
    columns, lacking = {}, {}
    for name, by_table in parts.items():
        columns[name] = Cells.concatenate([by_table.get(i) or Cells.repeat("", rows) for i, rows in enumerate(lengths)])
        if len(by_table) < len(tables):
            lacking[name] = next(table.name for index, table in enumerate(tables) if index not in by_table)
    return replace(sheet, columns=columns, lacking=lacking)

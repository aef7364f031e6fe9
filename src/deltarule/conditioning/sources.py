"""A design from however the user gives it: text, a dict of groups, a table or a file."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from deltarule.conditioning.design import Design, Order, Phase
from deltarule.conditioning.notation import phases_in
from deltarule.core.errors import InputError, listing
from deltarule.core.tables import Table, from_frame, is_frame, read_table
from deltarule.core.text import plain, read_text

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_FILE_NAME = re.compile(r"[^\n|]*\.[A-Za-z]{2,7}")
# A name ends in a colon; or in a bar, if it has neither the count nor the sign of a trial.
_GROUP_NAME = re.compile(r"([^:|]+):|(\s*[^\W\d][^|+/]*?(?<![-\N{MINUS SIGN}\N{EN DASH}\s]))\s*\|")

Groups = Iterator[tuple[str, list[Phase]]]


def design_from(source: Any, order: Order = "listed") -> Design:
    """`order` is that of the trials within each phase that does not say `rand`."""
    if order not in get_args(Order):
        raise InputError(f'There is no order "{order}". Use {listing(get_args(Order), last="or")}.')
    groups: dict[str, tuple[Phase, ...]] = {}
    for name, phases in _groups(source, order):
        name = plain(name) or f"group {len(groups) + 1}"
        if name in groups:
            raise InputError(f'The design has two groups called "{name}". Give each its own name.')
        groups[name] = tuple(phases)
    return Design(groups)


def _groups(source: Any, order: Order) -> Groups:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_file_name(source)):
        path = Path(source)
        if path.suffix.lower() in _TABLE_SUFFIXES:
            return _in_table(read_table(path, ["group"]), order)
        return _in_text(read_text(path), str(path), order)
    if isinstance(source, str):
        return _in_text(source, "The design", order)
    if is_frame(source):
        return _in_table(from_frame(source, "The design"), order)
    if isinstance(source, Mapping):
        return ((str(name), _in_cells(cells, f'Group "{name}"', order)) for name, cells in source.items())
    return iter([("", _in_cells(source, "The design", order))])


def _is_file_name(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) or os.path.isfile(text)  # noqa: PTH113 (it never raises)


def _in_text(text: str, place: str, order: Order) -> Groups:
    lines = text.splitlines()
    for number, line in enumerate(lines, start=1):
        if line.strip() and not line.lstrip().startswith("#"):
            named = _GROUP_NAME.match(line)
            phases = phases_in(
                line, f"{place}, line {number}" if lines[1:] else place, order, named.end() if named else 0
            )
            yield (named[1] or named[2]) if named else "", phases


def _in_cells(cells: Any, place: str, order: Order) -> list[Phase]:
    if isinstance(cells, str):
        return phases_in(cells, place, order)
    texts = ["" if cell is None else cell for cell in cells] if isinstance(cells, Iterable) else [cells]
    phases: list[Phase] = []
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f'{place}: found {text!r:.60}, expected phases such as ["10A+", "10AB+/10C-"].')
        phases += phases_in(text, f"{place}, phase {len(phases) + 1}", order)
    return phases


def _in_table(table: Table, order: Order) -> Groups:
    if len(table.columns) < 2 or any(re.search(r"[A-Z][+-](/|$)", name) for name in table.header[1:]):
        raise InputError(f"{table.name} needs a header row, a column of groups, and then a column for each phase.")
    for row, (name, *cells) in enumerate(zip(*(column.cells() for column in table.columns), strict=True)):
        yield name, _in_cells(["" if cell == "NA" else cell for cell in cells], table.locate(row), order)

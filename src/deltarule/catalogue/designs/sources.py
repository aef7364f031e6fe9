"""A design from however the user gives it: text, a dict of groups, a table or a file."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from deltarule.catalogue.designs.design import MOST_CHARACTERS, SHORT_CUE, Design, Phase, list_elements
from deltarule.catalogue.designs.notation import Conventions, Notation, Order, PhaseText, split_phases
from deltarule.catalogue.designs.palms import read_keys
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import DASHES, clean_text, fold_name, to_label
from deltarule.files.tables import Table, from_frame, is_frame, read_table
from deltarule.files.text import opening, read_text

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_MOST_BYTES = 4 * MOST_CHARACTERS  # no character takes more than 4
_FILE_NAME = re.compile(r"[^\n|=]*\.[A-Za-z]{2,7}")
_CONFIGURAL = r"/(?:conf|configural|cc)\s*"
# A name ends in a colon; or in a bar, if it has neither the count nor the marks of a trial.
_GROUP_NAME = re.compile(rf"([^:|]+):|(\s*[^\W\d][^|+/>#!=]*?(?<![-{DASHES}\s])(?<!\(US\))(?:{_CONFIGURAL})?)\s*\|")
_TRIALS = re.compile(r"[0-9][A-Z]+[+-]|[A-Z][+-](/|$)|\(US\)")
_PALMS_NAME = re.compile(r"([^|]{0,200}):(?=\s*[0-9][^|]*[+-])|([^|]*)\|")


@dataclass(frozen=True)
class _GroupText:
    name: str
    cells: list[PhaseText]
    keys: Mapping[str, str] | None = None  # of a PALMS file
    notation: Notation | None = None  # where the file's form shows it


def read_design(
    source: Any,
    order: Order | None = None,
    notation: Notation | None = None,
    outcome: str = "US",
    context: str | None = None,
    configural: bool = False,
) -> Design:
    """The arguments are those of `dr.condition`."""
    for name, value, known in (("order", order, Order), ("notation", notation, Notation)):
        if value not in (None, *get_args(known)):
            raise InputError(f'There is no {name} "{value}". Use {join_words(get_args(known), last="or")}.')
    for name, word in (("outcome", outcome), ("context", "X" if context is None else context)):
        if not (isinstance(word, str) and re.fullmatch(r"[^\W\d]\w*", word)):
            raise InputError(f"The {name} is {word!r:.60}; it must be a letter or one word.")
    groups: dict[str, _GroupText] = {}
    for group in _read_groups(source):
        name = clean_text(re.sub(f"{_CONFIGURAL}$", "", group.name)) or f"group {len(groups) + 1}"
        if name in groups:
            raise InputError(f'The design has two groups called "{name}". Give each its own name.')
        groups[name] = group

    def read_as(own: Notation) -> dict[str, tuple[Phase, ...]]:
        conventions = Conventions(own, order, outcome, context, bool(configural))
        return {name: _parse_group(group, conventions) for name, group in groups.items()}

    marked = {notation} if notation else _detect_notations(list(groups.values()), outcome)
    phases = read_as(next(iter(marked)) if len(marked) == 1 else "palms")
    if len(marked) != 1:
        _refuse_ambiguity(groups, phases, read_as("calmr"))
    keys = {name: group.keys for name, group in groups.items() if group.keys is not None}
    words = dict.fromkeys(word for group in groups.values() for cell in group.cells for word in cell.find_words())
    design = Design(phases, marked == {"palms"}, keys or None, tuple(map(_explain_word, words)))
    _refuse_two_spellings(design.cues)
    return design


def _refuse_two_spellings(cues: tuple[str, ...]) -> None:
    """The notation says what a small letter means, but not whether (Tone) is (tone)."""
    spellings: dict[str, str] = {}
    for cue in cues:
        is_word = not (re.fullmatch(SHORT_CUE, cue) or list_elements(cue))
        if is_word and (other := spellings.setdefault(cue.casefold(), cue)) != cue:
            raise InputError(
                f"The design has the cues ({other}) and ({cue}), which differ only in capitals. If they are one cue, "
                "spell it alike everywhere; if not, give them different names."
            )


def _explain_word(word: str) -> str:
    note = f"Each letter is a cue, so {word} was read as {join_words(dict.fromkeys(word))} together."
    if word == "US":
        return f"{note} The outcome is the sign, as in 10A+; for the outcome with no cue, write 10()+."
    return f"{note} For one cue, write ({word}); two such cues need two names, as in ({word}1) and ({word}2)."


def _detect_notations(groups: list[_GroupText], outcome: str) -> set[Notation]:
    by_form = {group.notation for group in groups if group.notation}
    return by_form or {name for group in groups for cell in group.cells for name in cell.detect_notations(outcome)}


def _parse_group(group: _GroupText, conventions: Conventions) -> tuple[Phase, ...]:
    if re.search(f"{_CONFIGURAL}$", group.name) or (group.keys or {}).get("configural_cues") == "true":
        conventions = replace(conventions, configural=True)
    return tuple(cell.parse(conventions) for cell in group.cells)


def _refuse_ambiguity(groups: Mapping[str, _GroupText], *readings: Mapping[str, tuple[Phase, ...]]) -> None:
    is_either = "the design could be in PALMS's notation or in calmr's"
    fix = f"Say which with {spell_option('notation', 'palms')} or {spell_option('notation', 'calmr')}"
    for name, group in groups.items():
        for cell, palms, calmr in zip(group.cells, *(reading[name] for reading in readings), strict=True):
            if palms.items != calmr.items:
                cell.refuse(f"{is_either}, and only calmr tells small letters from capitals. {fix}.", cell.start)
            if palms != calmr:
                problem = "PALMS runs these trials as listed (A A B B), where calmr interleaves them (A B A B)"
                cell.refuse(f"{is_either}, and {problem}. {fix}, or give {spell_option('order')}.", cell.start)


def _read_groups(source: Any) -> Iterator[_GroupText]:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_file_name(source)):
        path = Path(source)
        _check_size(path)
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix in _TABLE_SUFFIXES:
            return _read_rows(read_table(path, ["group"]))
        return _read_lines(read_text(path), str(path), is_palms=suffix == ".rw")
    if isinstance(source, str):
        return _read_lines(source, "The design")
    if isinstance(source, pd.DataFrame) and source.index.inferred_type == "string" and not source.index.name:
        source = source.rename_axis("group")
    if is_frame(source):
        return _read_rows(from_frame(source, "The design"))
    if isinstance(source, list | tuple) and source and all(isinstance(one, str) and ":" in one for one in source):
        return _read_lines("\n".join(source), "The design")
    if isinstance(source, Mapping):
        return (_GroupText(str(name), _read_cells(cells, f'Group "{name}"')) for name, cells in source.items())
    return iter([_GroupText("", _read_cells(source, "The design"))])


def _is_file_name(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) or os.path.isfile(text)  # noqa: PTH113 (it never raises)


def _read_lines(text: str, name: str, is_palms: bool = False) -> Iterator[_GroupText]:
    _check_length(text, name)
    lines = text.splitlines()
    is_palms = is_palms or any(line.lstrip().startswith("@") for line in lines)
    keys: dict[str, str] = {}
    unused = None
    for number, line in enumerate(lines, start=1):
        place = f"{name}, line {number}" if len(lines) > 1 else name
        if line.lstrip().startswith("@"):
            keys, unused = keys | read_keys(line, place), unused or place
        elif line.replace("|", "").strip() and not line.lstrip().startswith("#"):
            named = (_PALMS_NAME if is_palms else _GROUP_NAME).match(line)
            group = _GroupText(
                (named[1] or named[2] or "") if named else "", split_phases(line, place, named.end() if named else 0)
            )
            if named and named[2] and not is_palms and not any(cell.text for cell in group.cells):
                raise InputError(
                    f'{place}: "{group.name.strip()}" has no trials. If it is a title, begin the line with #. If it is '
                    "a group that has no training, put a colon after its name."
                )
            yield replace(group, keys=keys, notation="palms") if is_palms else group
            unused = None
    if unused:
        raise InputError(f"{unused}: an @ line applies to the groups below it, and there are none. Move it up.")


def _read_cells(cells: Any, place: str) -> list[PhaseText]:
    """From text, or from phases in order: a list, or a dict by their names. A missing one is empty."""
    if isinstance(cells, str):
        _check_length(cells, place)
        return split_phases(cells, place)
    is_ordered = isinstance(cells, Iterable) and not isinstance(cells, Set | bytes)
    phases: list[PhaseText] = []
    for cell in cells.values() if isinstance(cells, Mapping) else cells if is_ordered else [cells]:
        text = "" if pd.isna(cell) is True else cell
        if not isinstance(text, str):
            raise InputError(f'{place}: found {text!r:.60}, expected phases in order, such as ["10A+", "10AB+/10C-"].')
        _check_length(text, place)
        phases += split_phases(text, f"{place}, phase {len(phases) + 1}")
    return phases


def _check_size(path: Path) -> None:
    """Before the file is read whole, since a small gzip can unpack to gigabytes."""
    with opening(path) as file:
        if len(file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
            raise InputError(
                f"{path} holds more than {_MOST_BYTES // 10**6} MB, which is too much for a design. "
                "Check that it is the right file, and use counts, as in 100A+."
            )


def _check_length(text: str, place: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"{place} has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. Use counts, as in 100A+."
        )


def _order_phases(headings: list[str]) -> list[int]:
    """By their numbers where they differ in nothing else, as Phase 2 and Phase 1 do; otherwise as they stand."""
    numbered = [match for name in headings if (match := re.fullmatch(r"(\D*)(\d+)", fold_name(name)))]
    if len(numbered) < len(headings) or len({match[1] for match in numbered}) > 1:
        return list(range(len(headings)))
    return sorted(range(len(headings)), key=lambda at: int(numbered[at][2]))


def _read_rows(table: Table) -> Iterator[_GroupText]:
    needs = f"{table.name} needs a header row, a column of groups, and then a column for each phase."
    if len(table.columns) < 2 or any(map(_TRIALS.search, table.header[1:])):
        raise InputError(needs)
    columns = [["" if cell == "NA" else cell for cell in column.cells()] for column in table.columns]
    headed = [at for at, name in enumerate(table.header) if fold_name(name) in ("group", "groups")]
    group_column = headed[0] if headed else 0
    names = columns.pop(group_column)
    columns = [columns[at] for at in _order_phases([x for at, x in enumerate(table.header) if at != group_column])]
    if not headed and (trials := next(filter(_TRIALS.search, names), None)):
        raise InputError(f'{needs} "{trials}" looks like a phase; if it is a name, head its column "group".')
    # Early versions of calmr said whether to shuffle a phase in a column after it.
    flags = [[to_label(cell) for cell in column] for column in columns[1::2]]
    is_flagged = len(columns) % 2 == 0 and all(flag in ("1", "0") for column in flags for flag in column)
    for row, name in enumerate(names):
        cells = [column[row] for column in columns]
        if is_flagged:
            cells = [f"{cell}!" if flag[row] == "1" else cell for cell, flag in zip(cells[::2], flags, strict=True)]
        yield _GroupText(name, _read_cells(cells, table.locate(row)), notation="calmr" if is_flagged else None)

"""Whose trial each row is, and in which order the trials came."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import TOTALS
from deltarule.data.levels import find_ids, find_levels, mark_changes
from deltarule.data.roles import USUAL_NAMES, find_candidates, match_spelling
from deltarule.data.sheet import SHOWN_COLUMNS, DoubtError, TrialSheet, spell_column
from deltarule.data.sources import make_file_column
from deltarule.files.tables.column import Cells, Indices, Mask, narrow
from deltarule.files.tables.nested import ENTRY

_PERSON = re.compile(
    r"subj|partic|person|patient|worker|prolific|player|respondent|volunteer|animal|mouse|monkey|proband"
    r"|^(p|s|u|pp|vp|sub|ppt|rat|child|name|code|initials)[\s_.-]*(id|n|no|nr|num|number|code)?$",
    re.IGNORECASE,
)
_ANSWER = re.compile(r"choice|response|rating|score|value|_rt$", re.IGNORECASE)  # as in `subject_choice`
MOST_STAGES = 10  # rows of one trial
_SHORTEST_PERSON = 5
_WHOLE_WITH_ZEROS = re.compile(r"(\d+)[.,]0+")
_MOST_PROBLEMS = 24
# The least shares of rows at which the trial number, and the problem, differ from the row before.
_SHUFFLED, _INTERLEAVED = 0.55, 0.3
_STAGE = re.compile(r"stage|step|phase|level", re.IGNORECASE)
_RUN = re.compile(r"run|block|round|game|scan", re.IGNORECASE)


def add_subject_column(sheet: TrialSheet) -> TrialSheet:
    """The sheet with a subject column: its own, or one that takes each file for one person."""
    if (column := sheet.find("subject")) == ENTRY and sheet.has_several_sources:
        return _add_file_to_entries(sheet)
    if column is not None:
        return sheet
    if "subject" not in sheet.given:
        if ENTRY in sheet.columns and not sheet.has_several_sources:  # one file with a cell for each person
            return replace(sheet, given=sheet.given | {"subject": ENTRY})
        if ENTRY in sheet.columns:
            raise _refuse_several_people(sheet, f'"{ENTRY}" numbers the cells within each file', ENTRY)
        _check_one_person_a_file(sheet)
    ignored = match_spelling("subject", sheet.columns)
    columns = {f"{name} (ignored)" if name in ignored else name: column for name, column in sheet.columns.items()}
    return replace(sheet, columns=columns).add_column("subject", make_file_column(sheet))


def _add_file_to_entries(sheet: TrialSheet) -> TrialSheet:
    """The first cell of controls.mat and that of patients.mat are two people: `controls/1` and `patients/1`."""
    files, entries = make_file_column(sheet), sheet.columns[ENTRY]
    pairs = _number_pairs(sheet.source_of, find_ids(entries)[1])
    ids = [f"{files.cell(row)}/{entries.cell(row)}" for row in np.unique(pairs, return_index=True)[1]]
    return sheet.add_column("subject", Cells.from_cells(ids).take(pairs))


def arrange(sheet: TrialSheet) -> tuple[tuple[str, ...], Indices, Indices | None]:
    """The subjects, where each one's trials begin, and the rows in trial order (None if they already are)."""
    column = sheet.require("subject")
    subjects, subject = find_ids(sheet.columns[column])
    if "" in subjects:
        raise sheet.refuse_cell(
            column,
            int((subject == subjects.index("")).argmax()),
            "expected a subject's id.\n"
            f"Fill it in, or if such rows are not trials, leave them out with {_spell_exclusion(column, '')}.",
        )
    for total in TOTALS.intersection(subjects):
        if len(rows := np.flatnonzero(subject == subjects.index(total))) == 1:
            raise sheet.refuse_cell(
                column,
                int(rows[0]),
                "which looks like a row of totals, not a subject.\n"
                f"Delete it, or leave it out with {_spell_exclusion(column, total)}.",
            )
    if len(subjects) == len(sheet) > 1 and column.lower() == "id" and "subject" not in sheet.given:
        raise _refuse_several_people(
            sheet, f'"{column}" is different in every row, so it is hardly the subject', "NAME"
        )
    if not sheet.is_as_is(column):
        _check_ids_differ(sheet, subjects, subject)
    order = _order_trials(sheet, subject)
    if sheet.has_several_sources and sheet.find("trial") is None:
        _check_files_are_told_apart(sheet, subject)
    starts = np.flatnonzero(mark_changes(subject if order is None else subject[order]))
    return subjects, np.append(starts, len(sheet)), order


def merge_ids(sheet: TrialSheet) -> TrialSheet:
    """With one spelling, the first, for ids that differ only in case or by a closing `.0`."""
    column = sheet.require("subject")
    subjects, subject = find_ids(sheet.columns[column])
    first: dict[str, str] = {}
    merged = [first.setdefault(_fold_id(name), name) for name in subjects]
    return sheet.add_column(column, Cells.from_cells(merged).take(subject))


def _fold_id(name: str) -> str:
    whole = _WHOLE_WITH_ZEROS.fullmatch(name)
    return whole[1] if whole else name.casefold()


def _check_ids_differ(sheet: TrialSheet, subjects: tuple[str, ...], subject: Indices) -> None:
    first: dict[str, str] = {}
    for index, name in enumerate(subjects):
        if (other := first.setdefault(_fold_id(name), name)) != name:
            column, earlier = sheet.require("subject"), int((subject == subjects.index(other)).argmax())
            raise sheet.refuse_cell(
                column,
                int((subject == index).argmax()),
                f'which may be "{other}" of {sheet.locate(earlier)}.\n'
                f"If ids that differ only in case or by .0 are one person, add {spell_option('merge_ids', True)}. "
                f"If they are different people, add {spell_option('as_is', [column])}.",
            )


def encode_stage(sheet: TrialSheet, role: str) -> Indices | None:
    """For `session` or `block`, a code for each row's; None without such a column."""
    if (column := sheet.find(role)) is None:
        return None
    cells = sheet.blank_missing(column)
    codes = cells.per_row(find_levels(cells).of_entry)
    if codes.min() < 0 <= codes.max():
        raise sheet.refuse_cell(
            column,
            int(codes.argmin()),
            f"expected the {role}, as in other rows.\nFill it in, leave such rows out with "
            f"{_spell_exclusion(column, '')}, or ignore the column with {spell_column(role, '')}",
        )
    return codes


def _order_trials(sheet: TrialSheet, subject: Indices) -> Indices | None:
    trial = _rank_trials(sheet)
    if trial is None:
        return _sort_by(subject)
    keys = [subject]
    order = _sort_by(subject, trial)
    repeats = _mark_repeats(order, subject, trial)
    for role in ("session", "block"):
        if repeats.any() and (codes := encode_stage(sheet, role)) is not None:
            group = keys[-1]
            restarts = np.zeros(int(group.max()) + 1, bool)
            restarts[(group if order is None else group[order])[repeats]] = True
            codes = np.where(restarts[group], codes, 0)
            keys.append(_number_pairs(group, codes, sort=_is_sorted_as_text(sheet, role)))
            order = _sort_by(*keys, trial)
            repeats = _mark_repeats(order, keys[-1], trial)
            if role == "block" and not repeats.any():
                _check_blocks_are_apart(sheet, group, _number_pairs(group, codes))
    if repeats.any():
        if sheet.given.get("stimulus") and _counts_within(sheet, sheet.require("stimulus"), keys[-1], trial):
            return _sort_by(*keys)  # each stimulus has its own count, so only the file's order says how they were mixed
        _ask_about_problems(sheet, _number_pairs(keys[-1], sheet.source_of), trial)
        at = int(repeats.argmax())
        raise _refuse_repeated_trial(sheet, *((at - 1, at) if order is None else order[at - 1 : at + 1]))
    return order


def _counts_within(sheet: TrialSheet, column: str, group: Indices, trial: Indices) -> bool:
    """Whether the trial numbers rise, in the file's order, within each value of this column."""
    cells = sheet.columns[column]
    own = _number_pairs(group, cells.per_row(find_levels(cells).of_entry))
    order = np.argsort(own, kind="stable")
    return bool(((np.diff(own[order]) > 0) | (np.diff(trial[order].astype(np.int64)) > 0)).all())


def _ask_about_problems(sheet: TrialSheet, group: Indices, trial: Indices) -> None:
    """Problems that are shuffled together often have a count of trials each. The stages of a trial share a number."""
    if np.mean(mark_changes(trial)) < _SHUFFLED or not _has_repeats(group, trial):
        return
    for column, cells in sheet.columns.items():
        if not 1 < len(cells.numbers) <= _MOST_PROBLEMS or _STAGE.search(column) or cells.codes is None:
            continue
        if np.mean(mark_changes(cells.codes)) > _INTERLEAVED and _counts_within(sheet, column, group, trial):
            raise DoubtError(
                f'{sheet.name}: the numbers in "{sheet.require("trial")}" repeat, and count up within each value of '
                f'"{column}". Is each of those a problem of its own, such as a pair of pictures?\n'
                f"If so, add {spell_column('stimulus', column)}. "
                f"If not, and the file's order is right, add {spell_option('columns', {'trial': '', 'stimulus': ''})}",
                {"columns": {"stimulus": column}},
            )


def _is_sorted_as_text(sheet: TrialSheet, role: str) -> bool:
    """Whether numbered blocks or sessions come as 1, 10, 11, 2, which no study ran."""
    cells = sheet.columns[sheet.require(role)]
    if cells.words.any():
        return False
    appearing = list(find_ids(cells)[0])
    return appearing == sorted(appearing) != sorted(appearing, key=lambda label: (len(label), label))


def _rank_trials(sheet: TrialSheet) -> Indices | None:
    if (column := sheet.find("trial")) is None:
        return None
    cells = sheet.blank_missing(column)
    if (wrong := ~np.isfinite(cells.numbers)).any():
        raise sheet.refuse_number(
            column,
            int(cells.per_row(wrong).argmax()),
            f"If the row is not a trial, leave it out with {spell_option('where')}. "
            f"To keep the file's order, add {spell_column('trial', '')}",
        )
    ranks, distinct = pd.factorize(cells.numbers, sort=True)
    return cells.per_row(narrow(ranks, len(distinct)))


def _sort_by(*keys: Indices) -> Indices | None:
    """The stable order by these keys, the first foremost; None if the rows are in it."""
    tied = np.ones(len(keys[0]) - 1, bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return np.lexsort(keys[::-1])
        tied &= key[1:] == key[:-1]
    return None


def _mark_repeats(order: Indices | None, group: Indices, trial: Indices) -> Mask:
    """In sorted order, the rows whose group and trial are those of the row before."""
    if order is not None:
        group, trial = group[order], trial[order]
    return ~(mark_changes(group) | mark_changes(trial))


def _number_pairs(outer: Indices, inner: Indices, sort: bool = False) -> Indices:
    """A number for each pair of codes, counting up as the pairs first appear, or else as they sort."""
    starts = np.flatnonzero(mark_changes(outer) | mark_changes(inner))
    pairs = outer[starts].astype(np.int64) * (int(inner.max()) + 2) + inner[starts]
    numbers, distinct = pd.factorize(pairs, sort=sort)
    return np.repeat(narrow(numbers, len(distinct)), np.diff(starts, append=len(outer)))


def number_trials(sheet: TrialSheet) -> tuple[Indices, Indices | None]:
    """For each row, a number for its subject, session and block, and one for its trial if trials are numbered."""
    group = _split_by_stage(sheet, find_ids(sheet.columns[sheet.require("subject")])[1])
    trial = _rank_trials(sheet)
    return group, None if trial is None else _number_pairs(group, trial)


def _split_by_stage(sheet: TrialSheet, group: Indices) -> Indices:
    """The groups, divided further by session and block."""
    for role in ("session", "block"):
        if (codes := encode_stage(sheet, role)) is not None:
            group = _number_pairs(group, codes)
    return group


def _check_blocks_are_apart(sheet: TrialSheet, session: Indices, block: Indices) -> None:
    """Where numbered blocks are mixed, neither their first appearance nor their numbers are sure to be their order."""
    column = sheet.require("block")
    order = _sort_by(session)
    if order is not None:
        session, block = session[order], block[order]
    returns = (block[1:] < block[:-1]) & (session[1:] == session[:-1])
    if not returns.any() or sheet.columns[column].words.any():
        return
    at = int(returns.argmax()) + 1
    row = at if order is None else int(order[at])
    trial = sheet.require("trial")
    step = 10 ** len(str(int(np.abs(sheet.columns[trial].numbers).max())))
    renumbering = spell_option("derive", {"trial": f"{_spell_term(column)} * {step} + {_spell_term(trial)}"})
    raise sheet.refuse_cell(
        column,
        row,
        "after rows of another block. The blocks are shuffled together and the trial numbers restart, so the order is "
        f"ambiguous.\nIf blocks ran in the order of their numbers, add {renumbering}. "
        f"If the file's order is right, add {spell_column('trial', '')}",
    )


def _refuse_repeated_trial(sheet: TrialSheet, first: int, second: int) -> InputError:
    """Rows of one trial follow each other. Far apart, they are more likely two runs, or practice and the task."""
    if sheet.source_of[first] != sheet.source_of[second]:
        return _refuse_id_in_two_files(sheet, first, second)
    if screen := _find_screen_of_choices(sheet):
        question = sheet.refuse_cell(
            sheet.require("trial"),
            second,
            f"which repeats {sheet.locate(first)}, but only one row of each trial has a choice.\n"
            f"To keep those rows, add {spell_option('where', screen)}",
        )
        return DoubtError(question, {"where": screen})
    column = _find_parting_column(sheet, first, second)
    if second == first + 1:
        question = _describe_repeat(sheet, first, second, [_advise_joining(column), _advise_restarting(None)])
        return DoubtError(question, {"join_rows": column} if column else {})
    stage = column if column and _STAGE.search(column) else None
    question = _describe_repeat(sheet, first, second, [_advise_restarting(column), _advise_joining(stage)])
    is_run = column and _RUN.search(column) and not sheet.find("block")
    return DoubtError(question, {"columns": {"block": column}} if is_run else {})


def _describe_repeat(sheet: TrialSheet, first: int, second: int, fixes: list[str]) -> InputError:
    subject = sheet.columns[sheet.require("subject")].cell(second)
    within = join_words([f'subject "{subject}"', *(f"its {role}" for role in ("session", "block") if sheet.find(role))])
    return sheet.refuse_cell(
        sheet.require("trial"),
        second,
        f"which repeats {sheet.locate(first)} within {within}, so the order is ambiguous.\n{' '.join(fixes)} "
        f"If some rows are practice or not trials, leave them out with {spell_option('where')}. "
        f"If the file's order is right, add {spell_column('trial', '')}",
    )


def _advise_joining(column: str | None) -> str:
    return f"If each stage of a trial has its own row, join them with {spell_option('join_rows', column or 'NAME')}."


def _advise_restarting(column: str | None) -> str:
    block, session = (spell_column(role, column or "NAME") for role in ("block", "session"))
    return f"If the numbers restart, say where with {block}, or with {session} if learning starts afresh there."


def _find_parting_column(sheet: TrialSheet, first: int, second: int) -> str | None:
    """Of the columns that differ between two rows with one number, one that is named for stages or parts all such."""
    differing = [name for name, cells in sheet.columns.items() if cells.cell(first) != cells.cell(second)]
    if named := next(filter(_STAGE.search, differing), None):
        return named
    group, trial = number_trials(sheet)
    assert trial is not None
    for name in differing:
        cells = sheet.columns[name]
        if len(cells.numbers) <= MOST_STAGES and not cells.missing.any():
            stage = cells.per_row(find_levels(cells).of_entry)
            if not _has_repeats(_number_pairs(group, stage), trial):
                return name
    return None


def _find_screen_of_choices(sheet: TrialSheet) -> str | None:
    """A raw export has a row for each screen. The condition that keeps the one on which people chose, if any does."""
    choice, reward = map(sheet.find_if_unambiguous, ("choice", "reward"))
    if choice is None or reward is None:
        return None
    answered, rewarded = (~cells.per_row(cells.missing) for cells in map(sheet.blank_missing, (choice, reward)))
    group, trial = number_trials(sheet)
    if trial is None or not (answered & rewarded).any():  # the reward may be on a later screen's row
        return None
    for column, cells in sheet.columns.items():
        if cells.codes is None or column in (choice, reward):
            continue
        first = int(answered.argmax())
        shown = cells.codes == cells.codes[first]
        if cells.words[cells.codes[first]] and shown[answered].all() and not _has_repeats(group[shown], trial[shown]):
            return f"{_spell_term(column)} == {cells.cell(first)!r}"
    return None


def _check_files_are_told_apart(sheet: TrialSheet, subject: Indices) -> None:
    group = _split_by_stage(sheet, subject)
    first = np.unique(group, return_index=True)[1][group]
    if (elsewhere := sheet.source_of != sheet.source_of[first]).any():
        row = int(elsewhere.argmax())
        raise _refuse_id_in_two_files(sheet, int(first[row]), row)


def _refuse_id_in_two_files(sheet: TrialSheet, first: int, second: int) -> InputError:
    return sheet.refuse_cell(
        sheet.require("subject"),
        second,
        f"as in {sheet.locate(first)}, and no session, block or trial number tells the two files apart.\n"
        f"If they are one person's sessions, add {spell_column('session', 'file')} "
        f"(or {spell_column('block', 'file')}, to carry learning over). "
        f"If each file is another person, add {spell_column('subject', 'file')}.",
    )


def _check_one_person_a_file(sheet: TrialSheet) -> None:
    roles = {
        column for role in (*USUAL_NAMES, *sheet.given) for column in find_candidates(role, sheet.columns, sheet.given)
    }
    new_file = mark_changes(sheet.source_of)
    named_like_people, in_runs = [], []
    for name, column in sheet.columns.items():
        if name in roles or column.codes is None:
            continue
        values = column.per_row(find_levels(column).of_entry)
        starts = mark_changes(values) | new_file
        runs = int(starts.sum())
        distinct = int(_number_pairs(sheet.source_of, values).max()) + 1
        if distinct == new_file.sum() or 2 * distinct > len(sheet):
            continue
        if _PERSON.search(name) and not _ANSWER.search(name):
            named_like_people.append(name)
        elif runs == distinct and np.diff(np.flatnonzero(starts), append=len(sheet)).min() >= _SHORTEST_PERSON:
            in_runs.append(name)

    suspects = named_like_people + in_runs
    if named_like_people or (suspects and sheet.find("trial") is None):
        raise _refuse_several_people(sheet, f'"{suspects[0]}" divides the rows as an id would', suspects[0])
    likeliest = suspects[0] if suspects else "NAME"
    if (trial := _rank_trials(sheet)) is None:
        group = _split_by_stage(sheet, sheet.source_of)
        if (group[1:] < group[:-1]).any():
            raise _refuse_several_people(sheet, "the sessions or blocks start again", likeliest)
    elif _has_repeats(sheet.source_of, trial) and _has_repeats(_split_by_stage(sheet, sheet.source_of), trial):
        raise _refuse_several_people(sheet, "the trial numbers repeat", likeliest)


def _has_repeats(group: Indices, trial: Indices) -> bool:
    return bool(_mark_repeats(_sort_by(group, trial), group, trial).any())


def _refuse_several_people(sheet: TrialSheet, sign: str, column: str) -> InputError:
    return DoubtError(
        f"{sheet.name}: there is no subject column, but there may be several people: {sign}. "
        f"The columns are {join_words(sheet.columns, most=SHOWN_COLUMNS)}.\n"
        f"Name the column of ids with {spell_column('subject', column)}. "
        f"If a file is one person, add {spell_column('subject', '')}",
        {"columns": {"subject": column}} if _PERSON.search(column) and column in sheet.columns else {},
    )


def _spell_exclusion(column: str, value: str) -> str:
    """The option that leaves out the rows with this value."""
    return spell_option("where", f"{_spell_term(column)} != '{value}'")


def _spell_term(column: str) -> str:
    """A column as an expression names it."""
    return re.sub(r"[\s.-]", "_", column) if re.fullmatch(r"[^\W\d][\w\s.-]*", column) else f"`{column}`"

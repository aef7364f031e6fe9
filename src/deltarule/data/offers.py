"""What was on offer, which of those options a side or a key stands for, and what each of them paid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import to_label
from deltarule.data.levels import find_levels, fold_word
from deltarule.data.sheet import TrialSheet
from deltarule.files.tables.column import Cells, Indices

ALL, NONE = "all", "none"  # as `offered` and as `unscored`: the plain reading, stated
CHOSEN, UNSCORED = "chosen_option", "unscored"


def parse_slots(given: object) -> tuple[str, ...]:
    """Columns, each perhaps after the choice's code for it, as in `left=left_picture`."""
    if isinstance(given, Mapping):
        return tuple(f"{to_label(code)}={column}" for code, column in given.items())
    items = given if isinstance(given, list | tuple) else [given]
    return tuple(part.strip() for item in items for part in str(item).split(","))


def apply_offers(sheet: TrialSheet, offered: Sequence[str], payoffs: Sequence[str]) -> TrialSheet:
    """The sheet with its columns on offer, the chosen option as its choice, and that one's payoff as its reward."""
    offered = () if tuple(offered) == (ALL,) else offered
    codes, columns = _split_slots(sheet, "offered", offered)
    if len(columns) == 1 and not codes:
        raise InputError(f"Two or more columns are on offer, as in {spell_option('offered', ('left', 'right'))}.")
    if columns and not codes and _holds_only(sheet, columns):
        codes = columns  # a choice of "left" means the column of that name
    if payoffs:
        sheet = _add_rewards(sheet, payoffs, codes, columns)
    if not columns:
        return sheet
    if len(columns) == 1:
        return _set_choice(sheet, _choose_this_or_the_other(sheet, codes[0], columns[0]))
    place = _find_places(sheet, codes) if codes else _find_slots(sheet, columns)
    chosen = _pick([sheet.blank_missing(column) for column in columns], place)
    if (empty := chosen.per_row(chosen.missing) & (place >= 0)).any():
        row = int(empty.argmax())
        raise sheet.refuse_cell(columns[place[row]], row, "but that slot was chosen. Fill in the option that it held.")
    return replace(_set_choice(sheet, chosen), offered=tuple(columns))


def _split_slots(sheet: TrialSheet, option: str, slots: Sequence[str]) -> tuple[list[str], list[str]]:
    """The codes, if there are any, and the columns."""
    codes = [slot.partition("=")[0].strip() for slot in slots if "=" in slot]
    columns = [sheet.require(slot.split("=", 1)[-1].strip()) for slot in slots]
    if len(set(columns)) < len(columns) or len(set(codes)) not in (0, len(columns)):
        example = spell_option(option, {"f": "left", "j": "right"})
        raise InputError(f"{spell_option(option)} names each column once, all with a code or none, as in {example}.")
    return codes, columns


def _read_choices(sheet: TrialSheet) -> tuple[list[str], Indices]:
    """The choice's labels, folded, and each row's index into them or -1."""
    cells = sheet.blank_missing(sheet.require("choice"), response=True)
    levels = find_levels(cells)
    return [fold_word(label) for label in levels.labels], cells.per_row(levels.of_entry)


def _holds_only(sheet: TrialSheet, codes: Sequence[str]) -> bool:
    return set(_read_choices(sheet)[0]) <= set(map(fold_word, codes))


def _find_places(sheet: TrialSheet, codes: Sequence[str]) -> Indices:
    """For each row, the position of its choice among the codes, or -1 for a miss."""
    labels, choice = _read_choices(sheet)
    known, unknown = {fold_word(to_label(code)): at for at, code in enumerate(codes)}, -2
    place: Indices = np.array([*(known.get(label, unknown) for label in labels), -1])[choice]
    if (place == unknown).any():
        column, row = sheet.require("choice"), int(place.argmin())
        missing = spell_option("missing", [sheet.columns[column].cell(row)])
        raise sheet.refuse_cell(
            column, row, f"expected {join_words(codes, last='or')}.\nIf it marks a missed trial, add {missing}."
        )
    return place


def _find_slots(sheet: TrialSheet, columns: Sequence[str]) -> Indices:
    """For each row, the first column that holds its choice, or -1 for a miss."""
    column = sheet.require("choice")
    together = Cells.concatenate([sheet.blank_missing(name) for name in (column, *columns)])
    choice, *slots = np.split(together.per_row(find_levels(together).of_entry), len(columns) + 1)
    holds = np.array(slots) == choice
    if (absent := ~holds.any(axis=0) & (choice >= 0)).any():
        row, labels = int(absent.argmax()), find_levels(sheet.blank_missing(column), response=True).labels
        advice = f"If it marks a missed trial, add {spell_option('missing', [sheet.columns[column].cell(row)])}."
        if len(labels) == len(columns):
            example = spell_option("offered", dict(zip(labels, columns, strict=True)))
            advice = f"If the choice is a side or a key, say which column each stands for, as in {example}."
        raise sheet.refuse_cell(column, row, f"which is not on offer in {join_words(columns, last='or')}.\n{advice}")
    return np.where(choice >= 0, holds.argmax(axis=0), -1)


def _choose_this_or_the_other(sheet: TrialSheet, code: str, column: str) -> Cells:
    """Of two options, `code` chooses the one that the column names, and the other code the other."""
    (labels, choice), cells = _read_choices(sheet), sheet.blank_missing(column)
    options, code = find_levels(cells), fold_word(to_label(code))
    if len(options.labels) != 2 or len(set(labels)) != 2 or code not in labels:
        raise InputError(
            f"With one column, {spell_option('offered')} needs two options in it and two codes in the choice, one of "
            f'them {code}. "{column}" has {join_words(options.labels)}, and the choice {join_words(labels)}.'
        )
    named = cells.per_row(options.of_entry)
    chosen = np.where(np.array([label == code for label in labels])[choice], named, 1 - named)
    return Cells.from_cells([*options.labels, ""]).take(np.where((choice < 0) | (named < 0), 2, chosen))


def _add_rewards(sheet: TrialSheet, payoffs: Sequence[str], codes: Sequence[str], offered: Sequence[str]) -> TrialSheet:
    own_codes, columns = _split_slots(sheet, "payoffs", payoffs)
    if len(columns) < 2 or not (own_codes or len(columns) == len(offered)):
        raise InputError(
            f"{spell_option('payoffs')} needs a column for each of those on offer, in their order, or else for each "
            f"code of the choice, as in {spell_option('payoffs', {1: 'pay_a', 2: 'pay_b'})}."
        )
    place = _find_places(sheet, own_codes or codes) if own_codes or codes else _find_slots(sheet, offered)
    paid = [sheet.blank_missing(column) for column in columns]
    sheet = sheet.add_column("reward", _pick(paid, place))
    if len(paid) == 2:
        sheet = sheet.add_column("forgone_reward", _pick(paid[::-1], place))
    return sheet


def _pick(columns: Sequence[Cells], place: Indices) -> Cells:
    """Each row's cell from the column at its place; an empty one for -1."""
    count = len(place)
    rows = np.where(place < 0, len(columns) * count, place.astype(np.int64) * count + np.arange(count))
    return Cells.concatenate([*columns, Cells.repeat("", 1)]).take(rows).prune()


def _set_choice(sheet: TrialSheet, chosen: Cells) -> TrialSheet:
    sheet = sheet.add_column(CHOSEN, chosen)
    return replace(sheet, given=sheet.given | {"choice": CHOSEN}, chosen=CHOSEN)

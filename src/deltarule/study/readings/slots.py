"""Finds the columns that name the options on offer, and matches them to a choice's codes by their names."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from deltarule.study.readings.columns import ACCURACY, OUTCOME, TIME, Coded

_MOST_SLOTS, _MOST_SHUFFLED_SLOTS = 8, 3
_SHARED_LABELS = 0.5  # the least share of the smaller column's labels that the other has too
_DISTINCT = 0.99  # the least share of trials on which two slots differ
_WORDS_FOR_ACCURACY = {"1": r"cor|best|better|good|high|optimal", "0": r"inc|wors|wrong|bad|low|subopt"}


def find_slot_sets(columns: Sequence[Coded], choice: np.ndarray) -> list[list[Coded]]:
    """Sets of columns that draw on the same labels, and never show one twice in a trial."""
    sets: list[list[Coded]] = []
    for column in columns:
        if not column.varies or column.has_fractions or OUTCOME.search(column.name) or TIME.search(column.name):
            continue
        home = next((own for own in sets if all(_could_be_beside(column, other) for other in own)), None)
        if home is None:
            sets.append([column])
        else:
            home.append(column)
    return [own for own in sets if 2 <= len(own) <= _MOST_SLOTS and not any(slot.mirrors(choice) for slot in own)]


def encode_together(columns: Sequence[Coded]) -> np.ndarray:
    """An array (trials, columns) of indices into the labels of them all, with -1 for an empty cell."""
    labels = {label: at for at, label in enumerate(dict.fromkeys(x for column in columns for x in column.labels))}
    return np.column_stack([np.array([*map(labels.get, column.labels), -1])[column.codes] for column in columns])


def list_matchings(choice: Coded, slots: Sequence[Coded]) -> list[list[Coded]]:
    """The orders in which the slots may belong to the choice's codes, the likeliest first. Names may settle it."""
    named = [[slot for slot in slots if _names_slot(choice.name, code, slot.name)] for code in choice.labels]
    if all(len(own) == 1 for own in named) and len({own[0].name for own in named}) == len(slots):
        return [[own[0] for own in named]]
    in_order = list(slots[::-1] if ACCURACY.fullmatch(choice.name) else slots)
    if len(slots) > _MOST_SHUFFLED_SLOTS:
        return [in_order]
    return [list(order) for order in itertools.permutations(in_order)]


def find_payoffs(slots: Sequence[Coded], names: Sequence[str]) -> list[str] | None:
    """For each slot, the column that is named like it, as `pay_left` and `pay_right` for `left` and `right`."""
    words = [set(split_words(slot.name)) for slot in slots]
    marks = [own - set.intersection(*words) for own in words]
    families: dict[frozenset[str], dict[int, str]] = {}
    for name in names:
        own = set(split_words(name))
        for at, mark in enumerate(marks):
            if mark and mark <= own:
                families.setdefault(frozenset(own - mark), {})[at] = name
    whole = [[family[at] for at in range(len(slots))] for family in families.values() if len(family) == len(slots)]
    return max(whole, key=lambda family: bool(OUTCOME.search(family[0])), default=None)


def split_words(name: str) -> list[str]:
    """`leftPicture_2` is left, picture and 2."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)]


def _could_be_beside(one: Coded, other: Coded) -> bool:
    shared = len(set(one.labels) & set(other.labels))
    if shared < max(2, _SHARED_LABELS * min(len(one.labels), len(other.labels))):
        return False
    codes = encode_together([one, other])
    both = (codes >= 0).all(axis=1)
    return bool(both.any() and np.mean(codes[both, 0] != codes[both, 1]) >= _DISTINCT)


def _names_slot(header: str, code: str, slot: str) -> bool:
    pattern = re.escape(code.lower().removeprefix("arrow"))
    if ACCURACY.fullmatch(header) and code in _WORDS_FOR_ACCURACY:
        pattern = _WORDS_FOR_ACCURACY[code]
    return any(re.match(pattern, word) for word in split_words(slot))

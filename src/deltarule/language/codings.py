"""Refuses a column whose numbers are not coded as a model declares."""

import re
from collections.abc import Sequence

import numpy as np

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.language.binding import Binding
from deltarule.language.dataset import Recorded
from deltarule.language.declarations import Column
from deltarule.language.model import get_name

_WINNING_WORD = re.compile(r"correct|right|win|won|gain|reward(ed)?|hit|success|yes|good|positive", re.IGNORECASE)


def check_codings(binding: Binding, data: Recorded, source: str | None = None) -> None:
    """Trials with a missed choice are passed over. `source` names the data, where their lines mean nothing."""
    read = [name for name in binding.columns if name in binding.read and data.has(name)]
    coded = {name: binding.columns[name] for name in read if binding.columns[name].is_number}
    if not coded:
        return
    answered = np.ones(data.offsets[-1], bool)
    for choice, levels in binding.choices.items() if source is None else ():
        answered &= data.codes(choice, levels, response=True) >= 0
    for name, column in coded.items():
        values = data.numbers(name, name in binding.responses)
        rows = np.flatnonzero(answered & ~np.isnan(values))
        if rows.size and (wrong := rows[~column.allows(values[rows])]).size:
            header, value = data.column_of(name), values[wrong[0]]
            problem = (
                f'column "{header}": found {value:g}, but {get_name(binding.model)} needs {_describe_coding(column)}.'
            )
            if source:
                raise InputError(f"In {source}, {problem} Choose a task that suits the model.")
            raise InputError(
                f"{data.locate(int(wrong[0]))}, {problem}\n{_advise_recoding(header, column, values[rows], value)}"
            )


def spell_term(column: str) -> str:
    """A column as an expression names it."""
    return column if column.isidentifier() else f"`{column}`"


def find_winning_word(words: Sequence[str]) -> str | None:
    winning = [word for word in words if _WINNING_WORD.fullmatch(word)]
    return winning[0] if len(words) == 2 and len(winning) == 1 and "left" not in map(str.lower, words) else None


def advise_numbering(name: str, header: str, words: Sequence[str]) -> str:
    """How to turn a column of words into numbers. The word that stands for 1 is named only where it is plain."""
    word = find_winning_word(words)
    recoding = spell_option("derive", {name: f"({spell_term(header)} == '{word or 'WORD'}')"})
    counted = f'"{word}"' if word else "the word of your choice"
    return (
        f"To count {counted} as 1 and the rest as 0, add {recoding}. "
        f"To give each word its own number, use {spell_option('recode')}."
    )


def _describe_coding(column: Column) -> str:
    if callable(column.values):
        return column.meaning or "another coding"
    codes = join_words((f"{code:g}" for code in column.values or ()), last="or")
    return f"{codes} ({column.meaning})" if column.meaning else codes


def _advise_recoding(header: str, column: Column, values: np.ndarray, value: float) -> str:
    """Where the column has two values, the first usual recoding that the model would accept is spelt out."""
    distinct, term = np.unique(values), spell_term(header)
    recoding = "EXPRESSION"
    if len(distinct) == 2:
        is_high = f"({term} == {distinct[1]:g})"
        usual = {is_high: [0, 1], f"2 * {is_high} - 1": [-1, 1], f"{is_high} + 1": [1, 2]}
        recoding = next((text for text, codes in usual.items() if column.allows(np.array(codes)).all()), recoding)
    code = f"{value:g}"
    return (
        f"Recode it with {spell_option('derive', {header: recoding})}. "
        f"If {code} marks a missing value, use {spell_option('missing', {header: code})}."
    )

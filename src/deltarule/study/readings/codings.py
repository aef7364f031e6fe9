"""Questions about codings that particular models are made for: signed outcomes, times, and the two-step task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.models.two_step import Hybrid, KnownTransitions
from deltarule.core.errors import join_words, pluralise
from deltarule.data import Trials
from deltarule.language.codings import spell_term
from deltarule.language.declarations import Column, Smallest
from deltarule.language.model import Model, get_declarations, get_name, get_parameters
from deltarule.study.readings.columns import code_spare_columns, has_few_values
from deltarule.study.readings.search import list_taken_columns

_FASTEST_DECISION = 0.15  # in seconds
_FAST_QUANTILE, _FAST_RATIO = 0.1, 2  # a stray press takes less than half as long as a subject's fast decisions
_FEW_CODES = 4  # two values, and codes for a miss
_DECISIVE = 12.0  # a log-likelihood ratio: odds of 160,000 to one, which many subjects and columns do not wear down


@dataclass(frozen=True)
class Question:
    """`yes` and `no` are arguments of `read`. Without the first, the text itself says what to do."""

    text: str
    yes: Mapping[str, Any]
    no: Mapping[str, Any]


def list_coding_questions(model: Model, data: Trials) -> Iterator[Question]:
    for name, column in get_declarations(model, Column).items():
        if column.signed and _is_open(data, name) and set(data.levels(name)) == {"0", "1"}:
            header = data.column_of(name)
            yield Question(
                f'"{header}" holds only 0 and 1, and {get_name(model)} is made for outcomes of -1 and +1. '
                "It would take a 0 for no outcome, and not for a loss, which changes the estimates. Is 0 a loss?",
                {"derive": {header: f"2 * {spell_term(header)} - 1"}},
                {"as_is": [header]},
            )
    for name, times in _list_bounded_by_times(model):
        if _has_numbers(data, times):
            yield from _ask_about_fast_presses(data, times, name)
    if isinstance(model, Hybrid | KnownTransitions):
        yield from _ask_about_numbering(model, data)
    if isinstance(model, KnownTransitions) and _has_numbers(data, "level1_choice", "level2_choice"):
        second = data.numbers("level2_choice", response=True)
        if np.nanmax(second, initial=0) > 2:
            state = np.where(np.isnan(second), np.nan, 1 + (second > 2))
            yield from _ask_about_transitions(data, "level1_choice", state, model.trans_prob, learns_them=False)
        elif _is_open(data, "level2_choice"):
            yield _ask_about_states(model, data)
    if isinstance(model, Hybrid) and _has_numbers(data, "choice1", "state2"):
        yield from _ask_about_transitions(data, "choice1", data.numbers("state2"), model.trans_prob, learns_them=True)


def _list_bounded_by_times(model: Model) -> Iterator[tuple[str, str]]:
    """The parameters that a subject's fastest time holds down, with its column. Contaminants would take that time."""
    params = {name: param for name, (_, param) in get_parameters(model).items()}
    has_none = "contaminant" in params and params["contaminant"].default == 0
    for name, param in params.items():
        if isinstance(param.high, Smallest):
            yield name, param.high.column
        elif has_none and param.unit == "seconds":
            yield name, "rt"


def _is_open(data: Trials, name: str) -> bool:
    """Whether the column is there, and the user has neither made it nor vouched for it."""
    if not data.has(name) or data.is_as_is(name):
        return False
    made = {*data.settings.get("derive", ()), *data.settings.get("recode", ())}
    return not made & {name, data.column_of(name)}


def _has_numbers(data: Trials, *names: str) -> bool:
    return all(data.has(name) and not data.is_text(name) for name in names)


def _list_binary_columns(data: Trials, *used: str) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each one's name, its second label as an expression has it, and where it has that."""
    taken = {*list_taken_columns(data), *(data.column_of(name) for name in (*used, "reward") if data.has(name))}
    many = {name for name in data.columns if has_few_values(data, name) and data.count_spellings(name) > _FEW_CODES}
    for column in code_spare_columns(data, taken | many):
        if len(column.labels) >= 2 and column.varies:
            label = column.labels[-1]
            yield column.name, label if label.isdigit() else repr(label), column.codes == len(column.labels) - 1


def _ask_about_fast_presses(data: Trials, column: str, parameter: str) -> Iterator[Question]:
    times, header = data.numbers(column, response=True), data.column_of(column)
    if data.is_as_is(column) or not (fast := np.flatnonzero((times > 0) & (times <= _FASTEST_DECISION))).size:
        return
    subject = np.arange(len(data.subjects)).repeat(np.diff(data.offsets))
    usual = pd.Series(times).groupby(subject).quantile(_FAST_QUANTILE).to_numpy()
    if (stray := fast[_FAST_RATIO * times[fast] < usual[subject[fast]]]).size:
        yield Question(
            f'"{header}" is {_FASTEST_DECISION} s or less on {pluralise(len(fast), "trial")}, such as '
            f"{times[stray[0]]:g} at {data.locate(int(stray[0]))}. One such time holds a subject's {parameter} below "
            "it, and distorts the other estimates. Are these presses too fast to be decisions?",
            {"where": f"{spell_term(header)} > {_FASTEST_DECISION}"},
            {"as_is": [header]},
        )


def _ask_about_numbering(model: Model, data: Trials) -> Iterator[Question]:
    """Choices that count from 0, or second choices that run to 4 where the model counts within the state."""
    names = ["choice1", "choice2"] if isinstance(model, Hybrid) else ["level1_choice", "level2_choice"]
    recodings, found = {}, []
    for name in names:
        if _has_numbers(data, name) and _is_open(data, name):
            header, codes = data.column_of(name), data.levels(name, response=True)
            if codes == ("0", "1") or (name == "level2_choice" and codes == ("0", "1", "2", "3")):
                recodings[header] = f"{spell_term(header)} + 1"
            elif name == "choice2" and codes == ("1", "2", "3", "4"):
                recodings[header] = f"2 - {spell_term(header)} % 2"
            else:
                continue
            found.append(f'"{header}" holds {join_words(codes)}')
    if recodings:
        needs = "1 or 2" if isinstance(model, Hybrid) else "counted from 1"
        yield Question(
            f"{'; '.join(found)}. For {get_name(model)} each choice is {needs}. Are these the same options, in order?",
            {"derive": recodings},
            {},
        )


def _ask_about_states(model: Model, data: Trials) -> Question:
    first, header = data.numbers("level1_choice", response=True), data.column_of("level2_choice")
    text = (
        f'"{header}" holds only 1 and 2, and {get_name(model)} needs 3 and 4 for the choices in the second state, '
        "so it would take every trial for one in the first."
    )
    answered = ~np.isnan(first)
    columns = list(_list_binary_columns(data, "level1_choice", "level2_choice"))
    if not columns:
        return Question(f"{text} Add a column with the state, and fit again.", {}, {"as_is": [header]})
    name, label, _ = max(columns, key=lambda column: abs(np.mean((column[2] == (first == 2))[answered]) - 0.5))
    recoding = f"{spell_term(header)} + 2 * ({spell_term(name)} == {label})"
    return Question(f'{text} Is the state in "{name}"?', {"derive": {header: recoding}}, {"as_is": [header]})


def _ask_about_transitions(
    data: Trials, choice: str, state: np.ndarray, common: float, learns_them: bool
) -> Iterator[Question]:
    """First choice 1 should usually lead to state 1. It may not for some subjects, or if the choice is a side."""
    if not _is_open(data, choice) or not 0.5 < common < 1:
        return
    first, header = data.numbers(choice, response=True), data.column_of(choice)
    known = np.isin(first, (1, 2)) & np.isin(state, (1, 2))
    term, plain = spell_term(header), {"as_is": [header]}

    def weigh(is_common: np.ndarray) -> np.ndarray:
        """For each subject, the log odds of these transitions under `common`, against a fair coin."""
        return np.add.reduceat(known * np.log(2 * np.where(is_common, common, 1 - common)), data.offsets[:-1])

    usual, swapped = weigh(first == state), weigh(first != state)
    best = np.maximum(usual, swapped).sum()
    if best < 0:
        for name, label, is_second in _list_binary_columns(data, choice, "state2", "level2_state", "level2_choice"):
            for test, flips in (("==", is_second), ("!=", ~is_second)):
                agrees = (first == state) != flips
                if weigh(agrees).sum() > _DECISIVE and np.mean(agrees[known]) < 1:
                    yield Question(
                        f'"{header}" does not predict the second state, but together with "{name}" it does, on '
                        f"{np.mean(agrees[known]):.0%} of trials. Is it the side that was chosen, and not the option?",
                        {"derive": {header: f"where({spell_term(name)} {test} {label}, 3 - {term}, {term})"}},
                        plain,
                    )
    elif not learns_them and best - usual.sum() > _DECISIVE and (swapped - usual).max() > _DECISIVE / 2:
        who = [subject for subject, is_swapped in zip(data.subjects, swapped > usual, strict=True) if is_swapped]
        second = spell_term(data.column_of("level2_choice"))
        yield Question(
            f"For {pluralise(len(who), 'subject')} of {len(data.subjects):,} ({join_words(who, most=4)}), first choice "
            "1 usually leads to the second state, and the model takes it to lead to the first. Were the transitions "
            "counterbalanced?",
            {"derive": {header: f"where(mean(({term} == 2) == ({second} > 2)) < 0.5, 3 - {term}, {term})"}},
            plain,
        )

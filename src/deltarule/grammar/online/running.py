"""Checks a learner's settings, and runs many such learners."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from deltarule.core import progress
from deltarule.core.errors import InputError, check_whole
from deltarule.core.numbers import check_number
from deltarule.core.parallel import run_in_threads
from deltarule.grammar.files.values import find_constraint
from deltarule.grammar.matrices import TINY, count_rows, sum_groups
from deltarule.grammar.online import loop, updating
from deltarule.grammar.online.choosing import build_contests, build_judge, make_unsigned
from deltarule.grammar.online.sampling import make_generator
from deltarule.grammar.stored import StoredGrammar, find_cycle
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.theories import Theory, find_choice

MOST_DATA, MOST_RUNS, MOST_STAGES, MOST_CHEWS = 10**11, 10_000, 10_000, 10_000
_WORK_AT_A_TIME = 100_000_000  # violations looked at, so that Ctrl-C is heard
_DATUM_WORK = 20  # what a datum costs beyond its violations
_MOST_PLASTICITY, _MOST_PLASTICITY_NOISE = 1e9, 10
_MOST_RECORDED = 200_000_000  # weights, over all runs
_EARLY_NOTES, _EVEN_NOTES = 60, 101  # moments at which the weights are recorded
_SHORTEST_GUIDE = 2000
_LARGEST_WEIGHT, _LARGEST_EXPONENT = 1e100, 600


@dataclass(frozen=True, eq=False)
class LearningRecord:
    """`weights` is (runs, moments, constraints), and `errors` (runs, moments): those made since the moment before."""

    moments: np.ndarray
    weights: np.ndarray
    errors: np.ndarray


def find_rule(name: str) -> str:
    return find_choice(
        "rule", name, {own: own for own in updating.RULES}, {b: a for a, (_, b) in updating.RULES.items()}
    )


def build_rule(name: str, grammar: StoredGrammar, plasticity_noise: float, nonnegative: bool) -> updating.UpdateRule:
    kind, theory = updating.RULES[name][0], grammar.theory
    if kind == updating.SGA and theory.name != "maxent":
        raise InputError('The rule "sga" follows the gradient of MaxEnt, so it needs the theory "maxent".')
    return updating.UpdateRule(
        kind,
        theory.ranked,
        theory.name == "exponential_hg" and kind in (updating.SYMMETRIC, updating.SKIPPABLE),
        bool(nonnegative),
        grammar.leak,
        check_number("plasticity_noise", plasticity_noise, 0, _MOST_PLASTICITY_NOISE),
        grammar.plasticities,
        np.array(grammar.fixed, np.int64).reshape(-1, 2),
    )


def parse_fixed(given: Iterable[Any] | str, tableaux: Tableaux) -> tuple[tuple[int, int], ...]:
    """The file's fixed rankings and those given, each as "A >> B >> C" or as a list of names from the highest."""
    fixed = list(tableaux.stored.fixed if tableaux.stored else ())
    for chain in [given] if isinstance(given, str) else given:
        names = [name.strip() for name in chain.replace("≫", ">>").split(">>")] if isinstance(chain, str) else chain
        if len(names) < 2:
            raise InputError(f'A fixed ranking is written "Higher >> Lower"; got {chain!r}.')
        places = [find_constraint("A fixed ranking", name, tableaux) for name in names]
        fixed += [(places[at], places[at + 1]) for at in range(len(places) - 1)]
    if cycle := find_cycle(fixed, tableaux.constraints):
        raise InputError(f"{tableaux.name}: {cycle[1]}")
    return tuple(fixed)


def choose_parsing(parsing: str | None, theory: Theory, tableaux: Tableaux) -> str | None:
    if tableaux.overt is None:
        if parsing is not None:
            raise InputError(f"{tableaux.name} has no hidden structure, so there is no parsing to choose.")
        return None
    name = find_choice(
        "parsing", parsing or ("sampled" if theory.maxent else "best"), {own: own for own in loop.PARSINGS}
    )
    if name == "sampled" and not theory.maxent:
        raise InputError('Only MaxEnt gives parses probabilities to sample from. Use the parsing "best".')
    return name


def build_schedule(
    data: int, stages: int, plasticity: float, decrement: float, chews: int, parsing: str | None
) -> loop.LearningSchedule:
    """A stretch ends at each stage's end and wherever the weights are noted: evenly, and more often early on."""
    check_whole("data", data, 1, MOST_DATA)
    check_whole("stages", stages, 1, MOST_STAGES)
    check_whole("chews", chews, 1, MOST_CHEWS)
    check_number("plasticity", plasticity, 0, _MOST_PLASTICITY, ends=False)
    check_number("decrement", decrement, 0, ends=False)
    rates = plasticity * check_number("decrement", decrement, high=1) ** np.arange(stages, dtype=float)
    stage_ends = -(-np.arange(1, stages + 1) * int(data) // stages)
    notes = (
        np.concatenate([np.geomspace(1, data, _EARLY_NOTES), np.linspace(0, data, _EVEN_NOTES)])
        .round()
        .astype(np.int64)
    )
    ends = np.union1d(notes[notes > 0], stage_ends)
    kind = loop.NO_PARSING if parsing is None else loop.PARSINGS[parsing]
    return loop.LearningSchedule(ends, np.maximum(rates[stage_ends.searchsorted(ends)], TINY), int(chews), kind)


def run_learners(
    tableaux: Tableaux,
    grammar: StoredGrammar,
    noise: float,
    rule: updating.UpdateRule,
    schedule: loop.LearningSchedule,
    runs: int,
    seed: int,
    cores: int,
) -> LearningRecord:
    count, candidates = len(tableaux.constraints), np.arange(len(tableaux.candidates))
    check_whole("runs", runs, 1, min(MOST_RUNS, _MOST_RECORDED // (len(schedule.ends) * count) + 1))
    starts, members, items = tableaux.starts, candidates, np.flatnonzero(tableaux.heard)
    shares = tableaux.heard[items].cumsum()
    shares /= shares[-1]
    if tableaux.overt is not None:
        starts = np.concatenate([starts, starts[-1] + tableaux.overt.starts[1:]])
        members, items = np.concatenate([members, tableaux.overt.parses]), items + len(tableaux.inputs)
    rows = sparse.csr_array(tableaux.violations)
    contests, judge = build_contests(rows, starts, members, grammar.theory.ranked), build_judge(grammar.theory, noise)
    marks = 1 << (len(items) + _SHORTEST_GUIDE).bit_length()  # a power of 2, so that scaling by it is exact
    guide = make_unsigned(shares.searchsorted(np.arange(marks) / marks, "right"))
    data = loop.TrainingData(
        items, shares, guide, tableaux.owners, make_unsigned(rows.indptr), make_unsigned(rows.indices), rows.data
    )

    size, total = int(count_rows(starts).max()), int(schedule.ends[-1])
    weights, errors = np.empty((runs, len(schedule.ends) + 1, count)), np.zeros((runs, len(schedule.ends) + 1))
    weights[:, 0] = grammar.weights
    states, randoms = np.tile(grammar.weights, (runs, 1)), [make_generator(seed, run) for run in range(runs)]
    effort = int(sum_groups(np.diff(rows.indptr), tableaux.starts).max()) + size + count + _DATUM_WORK
    step = _WORK_AT_A_TIME // (effort * schedule.chews) + 1

    def work(piece: tuple[int, int]) -> None:
        first, number = piece
        room = *(np.zeros(count) for _ in range(4)), np.zeros(size), np.zeros(size, np.uint64)
        run = loop.LearnerState(states[number].copy(), weights[number, 1:], errors[number, 1:], *room)
        failed = loop.learn_data(
            contests, data, judge, rule, schedule, run, randoms[number], first, min(first + step, total)
        )
        states[number] = run.weights
        if failed >= 0:
            raise _explain_no_demotion(f'"{tableaux.candidates[failed]}"')
        if not (np.abs(run.weights) < (_LARGEST_EXPONENT if judge.exponential else _LARGEST_WEIGHT)).all():
            raise InputError("Learning diverges: a weight overflows. Use a smaller plasticity or leak.")
        progress.report("Learning", first * runs + number * min(step, total - first), total * runs)

    for first in range(0, total, step):
        run_in_threads(work, [(first, number) for number in range(runs)], cores)
    progress.report("Learning", 1, 1)
    return LearningRecord(np.concatenate([[0], schedule.ends]), weights, errors)


def _explain_no_demotion(form: str) -> InputError:
    return InputError(
        f"{form} lost although the highest constraint that matters favours it, so this rule has nothing to demote. "
        'The rule is meant for OT; with weights, use the rule "symmetric".'
    )


def update_once(
    rule: updating.UpdateRule,
    weights: np.ndarray,
    observed: np.ndarray,
    produced: np.ndarray,
    plasticity: float,
    seed: int,
) -> np.ndarray:
    weights = weights.copy()
    outcome = updating.update(
        rule, weights, np.zeros(len(weights)), observed, produced, plasticity, make_generator(seed)
    )
    if outcome == updating.NOTHING_TO_DEMOTE:
        raise _explain_no_demotion("The observed form")
    return weights

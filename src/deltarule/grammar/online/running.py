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
from deltarule.grammar.files.values import position
from deltarule.grammar.matrices import sizes_of, totals
from deltarule.grammar.online import loop, updating
from deltarule.grammar.online.choosing import contests_of, judge_of, unsigned
from deltarule.grammar.online.sampling import generator
from deltarule.grammar.stored import Stored, fixed_cycle
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.theories import Theory, chosen

MOST_DATA, MOST_RUNS, MOST_STAGES, MOST_CHEWS = 10**11, 10_000, 10_000, 10_000
_WORK_AT_A_TIME = 100_000_000  # violations looked at, so that Ctrl-C is heard


@dataclass(frozen=True, eq=False)
class Record:
    """`weights` is (runs, moments, constraints), and `errors` (runs, moments): those made since the moment before."""

    moments: np.ndarray
    weights: np.ndarray
    errors: np.ndarray


def rule_named(name: str) -> str:
    return chosen("rule", name, {own: own for own in updating.RULES}, {b: a for a, (_, b) in updating.RULES.items()})


def rule_from(name: str, grammar: Stored, plasticity_noise: float, nonnegative: bool) -> updating.Rule:
    kind, theory = updating.RULES[name][0], grammar.theory
    if kind == updating.SGA and theory.name != "maxent":
        raise InputError('The rule "sga" follows the gradient of MaxEnt, so it needs the theory "maxent".')
    return updating.Rule(
        kind,
        theory.ranked,
        theory.name == "exponential_hg" and kind in (updating.SYMMETRIC, updating.SKIPPABLE),
        bool(nonnegative),
        grammar.leak,
        check_number("plasticity_noise", plasticity_noise, 0, 10),
        grammar.plasticities,
        np.array(grammar.fixed, np.int64).reshape(-1, 2),
    )


def fixed_from(given: Iterable[Any] | str, tableaux: Tableaux) -> tuple[tuple[int, int], ...]:
    """The file's fixed rankings and those given, each as "A >> B >> C" or as a list of names from the highest."""
    fixed = list(tableaux.stored.fixed if tableaux.stored else ())
    for chain in [given] if isinstance(given, str) else given:
        names = [name.strip() for name in chain.replace("≫", ">>").split(">>")] if isinstance(chain, str) else chain
        if len(names) < 2:
            raise InputError(f'A fixed ranking is written "Higher >> Lower"; got {chain!r}.')
        places = [position("A fixed ranking", name, tableaux) for name in names]
        fixed += [(places[at], places[at + 1]) for at in range(len(places) - 1)]
    if cycle := fixed_cycle(fixed, tableaux.constraints):
        raise InputError(f"{tableaux.name}: {cycle[1]}")
    return tuple(fixed)


def parsing_from(parsing: str | None, theory: Theory, tableaux: Tableaux) -> str | None:
    if tableaux.overt is None:
        if parsing is not None:
            raise InputError(f"{tableaux.name} has no hidden structure, so there is no parsing to choose.")
        return None
    name = chosen("parsing", parsing or ("sampled" if theory.maxent else "best"), {own: own for own in loop.PARSINGS})
    if name == "sampled" and not theory.maxent:
        raise InputError('Only MaxEnt gives parses probabilities to sample from. Use the parsing "best".')
    return name


def plan_from(
    data: int, stages: int, plasticity: float, decrement: float, chews: int, parsing: str | None
) -> loop.Plan:
    """A stretch ends at each stage's end and wherever the weights are noted: evenly, and more often early on."""
    check_whole("data", data, 1, MOST_DATA)
    check_whole("stages", stages, 1, MOST_STAGES)
    check_whole("chews", chews, 1, MOST_CHEWS)
    check_number("plasticity", plasticity, 0, 1e9, ends=False)
    check_number("decrement", decrement, 0, ends=False)
    rates = plasticity * check_number("decrement", decrement, high=1) ** np.arange(stages, dtype=float)
    stage_ends = -(-np.arange(1, stages + 1) * int(data) // stages)
    notes = np.concatenate([np.geomspace(1, data, 60), np.linspace(0, data, 101)]).round().astype(np.int64)
    ends = np.union1d(notes[notes > 0], stage_ends)
    kind = loop.NO_PARSING if parsing is None else loop.PARSINGS[parsing]
    return loop.Plan(ends, np.maximum(rates[stage_ends.searchsorted(ends)], 1e-300), int(chews), kind)


def run_learners(
    tableaux: Tableaux,
    grammar: Stored,
    noise: float,
    rule: updating.Rule,
    plan: loop.Plan,
    runs: int,
    seed: int,
    cores: int,
) -> Record:
    count, candidates = len(tableaux.constraints), np.arange(len(tableaux.candidates))
    check_whole("runs", runs, 1, min(MOST_RUNS, 200_000_000 // (len(plan.ends) * count) + 1))
    starts, members, items = tableaux.starts, candidates, np.flatnonzero(tableaux.heard)
    shares = tableaux.heard[items].cumsum()
    shares /= shares[-1]
    if tableaux.overt is not None:
        starts = np.concatenate([starts, starts[-1] + tableaux.overt.starts[1:]])
        members, items = np.concatenate([members, tableaux.overt.parses]), items + len(tableaux.inputs)
    rows = sparse.csr_array(tableaux.violations)
    contests, judge = contests_of(rows, starts, members, grammar.theory.ranked), judge_of(grammar.theory, noise)
    marks = 1 << (len(items) + 2000).bit_length()  # a power of 2, so that scaling by it is exact
    guide = unsigned(shares.searchsorted(np.arange(marks) / marks, "right"))
    data = loop.Data(items, shares, guide, tableaux.owners, unsigned(rows.indptr), unsigned(rows.indices), rows.data)

    size, total = int(sizes_of(starts).max()), int(plan.ends[-1])
    weights, errors = np.empty((runs, len(plan.ends) + 1, count)), np.zeros((runs, len(plan.ends) + 1))
    weights[:, 0] = grammar.weights
    states, randoms = np.tile(grammar.weights, (runs, 1)), [generator(seed, run) for run in range(runs)]
    effort = int(totals(np.diff(rows.indptr), tableaux.starts).max()) + size + count + 20
    step = _WORK_AT_A_TIME // (effort * plan.chews) + 1

    def work(piece: tuple[int, int]) -> None:
        first, number = piece
        room = *(np.zeros(count) for _ in range(4)), np.zeros(size), np.zeros(size, np.uint64)
        run = loop.Run(states[number].copy(), weights[number, 1:], errors[number, 1:], *room)
        failed = loop.hear(contests, data, judge, rule, plan, run, randoms[number], first, min(first + step, total))
        states[number] = run.weights
        if failed >= 0:
            raise no_demotion(f'"{tableaux.candidates[failed]}"')
        if not (np.abs(run.weights) < (600 if judge.exponential else 1e100)).all():
            raise InputError("Learning diverges: a weight overflows. Use a smaller plasticity or leak.")
        progress.report("Learning", first * runs + number * min(step, total - first), total * runs)

    for first in range(0, total, step):
        run_in_threads(work, [(first, number) for number in range(runs)], cores)
    progress.report("Learning", 1, 1)
    return Record(np.concatenate([[0], plan.ends]), weights, errors)


def no_demotion(form: str) -> InputError:
    return InputError(
        f"{form} lost although the highest constraint that matters favours it, so this rule has nothing to demote. "
        'The rule is meant for OT; with weights, use the rule "symmetric".'
    )


def one_update(
    rule: updating.Rule, weights: np.ndarray, observed: np.ndarray, produced: np.ndarray, plasticity: float, seed: int
) -> np.ndarray:
    weights = weights.copy()
    outcome = updating.update(rule, weights, np.zeros(len(weights)), observed, produced, plasticity, generator(seed))
    if outcome == updating.NOTHING_TO_DEMOTE:
        raise no_demotion("The observed form")
    return weights

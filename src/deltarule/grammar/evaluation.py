"""The probability of each candidate: exact where a formula gives it, and otherwise by sampling.

An evaluation adds normal noise to each constraint once, for all candidates: Stochastic OT (Boersma & Hayes, 2001) and
Noisy Harmonic Grammar (Boersma & Pater, 2016). MaxEnt (Goldwater & Johnson, 2003) is a softmax of the harmonies.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from deltarule.core.errors import InputError, check_whole
from deltarule.core.parallel import count_cores
from deltarule.grammar.matrices import (
    TINY,
    Matrix,
    count_rows,
    densify,
    find_distinct_tableaux,
    log_softmax,
    select_groups,
    split_rows,
    sum_groups,
)
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.theories import Theory

USUAL_SAMPLES, MOST_SAMPLES = 100_000, 10**9
_FEWEST_SAMPLES = 1000
_USUAL_WORK = 1_000_000_000  # violations looked at
_CANDIDATE_WORK = 10  # what a candidate costs beyond its violations
_MOST_SHARERS = 20  # of the usual number of samples; each further grammar adds its own
_FARTHEST_NOISE = 9  # in standard deviations
_LARGEST_EXPONENT = 650  # exp overflows at 710, and violations multiply it
_TIE = 1e-14  # a relative difference that is only rounding, so that 0.1 + 0.2 ties with 0.3
_GRID = np.arange(-26, _FARTHEST_NOISE, 1 / 8)  # noisy values, in standard deviations from the highest constraint
_DEEPEST_TAIL = -30  # the normal distribution function is still above 0 here


@dataclass(frozen=True)
class MonteCarlo:
    samples: int | None
    seed: int
    cores: int


def check_sampling(samples: int | None, seed: int, cores: int | None) -> MonteCarlo:
    if samples is not None:
        check_whole("samples", samples, 1, MOST_SAMPLES)
    check_whole("seed", seed, 0)
    return MonteCarlo(samples, int(seed), count_cores(cores))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`logs` has the log probabilities, (grammars, candidates). `samples` is for each input; 0 if all are exact."""

    logs: np.ndarray
    samples: int = 0


def evaluate(
    tableaux: Tableaux, theory: Theory, noise: float, grammars: np.ndarray, sampling: MonteCarlo
) -> Evaluation:
    """`grammars` has a row of weights for each; they share the samples among them."""
    if theory.exponential and grammars.max() + _FARTHEST_NOISE * noise > _LARGEST_EXPONENT:
        raise InputError(f"Under {theory.title} a weight is an exponent, and {grammars.max():g} with noise overflows.")
    rows, starts, places = find_distinct_tableaux(tableaux.violations, tableaux.starts)
    violations, sizes = tableaux.violations[rows], count_rows(starts)
    if not noise:
        return Evaluation(
            np.array([_evaluate_without_noise(violations, starts, theory, own) for own in grammars])[:, places]
        )
    logs, samples = np.zeros((len(grammars), len(rows))), 0
    by_formula = (sizes == 2) & (theory.ranked or theory.name in ("hg", "noisy_hg"))
    firsts = starts[:-1][by_formula]
    evaluate_pairs = _evaluate_ranked_pairs if theory.ranked else _evaluate_weighted_pairs
    for block in split_rows(len(firsts), max(violations.shape[1], len(_GRID))):
        pairs = firsts[block]
        gaps = densify(violations[pairs + 1] - violations[pairs])
        for own, weights in zip(logs, grammars, strict=True):
            own[pairs], own[pairs + 1] = evaluate_pairs(gaps, weights / noise)
    if (others := np.flatnonzero(~by_formula & (sizes > 1))).size:
        from deltarule.grammar.online.sampling import sample_shares

        rest, own_starts = select_groups(starts, others)
        effort = int((violations[rest] != 0).sum()) + _CANDIDATE_WORK * len(rest)
        samples = sampling.samples or int(np.clip(round(_USUAL_WORK // effort, -3), _FEWEST_SAMPLES, USUAL_SAMPLES))
        each = (
            -(-samples // len(grammars))
            if sampling.samples
            else max(samples // len(grammars), samples // _MOST_SHARERS)
        )
        shares = sample_shares(
            violations[rest], own_starts, theory, noise, grammars, each, sampling.seed, sampling.cores
        )
        logs[:, rest], samples = take_log(shares), each * len(grammars)
    return Evaluation(logs[:, places], samples)


def take_log(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        logs: np.ndarray = np.log(probabilities)
        return logs


def find_strata(weights: np.ndarray) -> list[np.ndarray]:
    """The constraints' positions from the highest down, with equal ones together."""
    return [np.flatnonzero(weights == value) for value in np.unique(weights)[::-1]]


def _evaluate_without_noise(violations: Matrix, starts: np.ndarray, theory: Theory, weights: np.ndarray) -> np.ndarray:
    sizes = count_rows(starts)
    if theory.ranked:
        rounds = (violations[:, stratum].sum(axis=1) for stratum in find_strata(weights))
    else:
        if theory.exponential and isinstance(violations, np.ndarray):  # or a shared mark would drown the small weights
            violations = violations - np.minimum.reduceat(violations, starts[:-1]).repeat(sizes, axis=0)
        penalties = violations @ theory.transform_weights(weights)
        if theory.maxent:
            return log_softmax(-penalties, starts)
        rounds = (one for one in [penalties])
    alive = np.ones(starts[-1], bool)
    for marks in rounds:
        least = np.minimum.reduceat(np.where(alive, marks, np.inf), starts[:-1]).repeat(sizes)
        alive &= marks <= least + _TIE * np.abs(least)
    return take_log(alive / sum_groups(alive.astype(int), starts).repeat(sizes))


def _evaluate_weighted_pairs(gaps: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Noisy HG, with noise 1: the difference between two penalties is normal."""
    lead = gaps @ weights / np.maximum(np.linalg.norm(gaps, axis=1), TINY)
    return log_ndtr(lead), log_ndtr(-lead)


def _evaluate_ranked_pairs(gaps: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stochastic OT, with noise 1: a candidate wins when the highest constraint that cares is on its side.

    The chance that a constraint is the highest is an integral of normal curves, which an even grid gets to 12 digits.
    """
    cares = gaps != 0
    tops = np.where(cares, weights, -np.inf).argmax(axis=1)
    first, second = np.empty(len(gaps)), np.empty(len(gaps))
    for top in np.unique(tops):
        own = np.flatnonzero(tops == top)
        heights = weights[top] + _GRID - weights[:, None]
        below = np.log(ndtr(heights := np.maximum(heights, _DEEPEST_TAIL)))
        all_below = np.exp(cares[own] @ below)
        hazards = np.exp(-(heights**2) / 2 - below)
        first[own] = (((gaps[own] > 0) @ hazards) * all_below).sum(axis=1)
        second[own] = (((gaps[own] < 0) @ hazards) * all_below).sum(axis=1)
    tied = ~cares.any(axis=1)
    first[tied] = second[tied] = 1
    return take_log(first / (first + second)), take_log(second / (first + second))

"""The probability of each candidate: exact where a formula gives it, and otherwise by sampling."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from deltarule.core.errors import InputError, check_whole
from deltarule.core.parallel import count_cores
from deltarule.grammar.matrices import Matrix, blocks, dense, distinct_tableaux, log_shares, rows_of, sizes_of, totals
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.theories import Theory

USUAL_SAMPLES, MOST_SAMPLES = 100_000, 10**9
_USUAL_WORK = 1_000_000_000  # violations looked at


@dataclass(frozen=True)
class Sampling:
    samples: int | None
    seed: int
    cores: int

    @classmethod
    def checked(cls, samples: int | None, seed: int, cores: int | None) -> "Sampling":
        if samples is not None:
            check_whole("samples", samples, 1, MOST_SAMPLES)
        check_whole("seed", seed, 0)
        return cls(samples, int(seed), count_cores(cores))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`logs` has the log probabilities, (grammars, candidates). `samples` is for each input; 0 if all are exact."""

    logs: np.ndarray
    samples: int = 0


def evaluate(tableaux: Tableaux, theory: Theory, noise: float, grammars: np.ndarray, sampling: Sampling) -> Evaluation:
    """`grammars` has a row of weights for each; they share the samples among them."""
    if theory.exponential and grammars.max() + 9 * noise > 650:
        raise InputError(f"Under {theory.title} a weight is an exponent, and {grammars.max():g} with noise overflows.")
    rows, starts, places = distinct_tableaux(tableaux.violations, tableaux.starts)
    violations, sizes = tableaux.violations[rows], sizes_of(starts)
    if not noise:
        return Evaluation(np.array([_without_noise(violations, starts, theory, own) for own in grammars])[:, places])
    logs, samples = np.zeros((len(grammars), len(rows))), 0
    by_formula = (sizes == 2) & (theory.ranked or theory.name in ("hg", "noisy_hg"))
    firsts = starts[:-1][by_formula]
    for block in blocks(len(firsts), max(violations.shape[1], 300)):
        pairs = firsts[block]
        gaps = dense(violations[pairs + 1] - violations[pairs])
        for own, weights in zip(logs, grammars, strict=True):
            own[pairs], own[pairs + 1] = (_ranked_pairs if theory.ranked else _weighted_pairs)(gaps, weights / noise)
    if (others := np.flatnonzero(~by_formula & (sizes > 1))).size:
        from deltarule.grammar.online.sampling import sampled

        rest, own_starts = rows_of(starts, others)
        effort = int((violations[rest] != 0).sum()) + 10 * len(rest)
        samples = sampling.samples or int(np.clip(round(_USUAL_WORK // effort, -3), 1000, USUAL_SAMPLES))
        each = -(-samples // len(grammars)) if sampling.samples else max(samples // len(grammars), samples // 20)
        shares = sampled(violations[rest], own_starts, theory, noise, grammars, each, sampling.seed, sampling.cores)
        logs[:, rest], samples = logarithm(shares), each * len(grammars)
    return Evaluation(logs[:, places], samples)


def logarithm(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def strata_of(weights: np.ndarray) -> list[np.ndarray]:
    """The constraints' positions from the highest down, with equal ones together."""
    return [np.flatnonzero(weights == value) for value in np.unique(weights)[::-1]]


def _without_noise(violations: Matrix, starts: np.ndarray, theory: Theory, weights: np.ndarray) -> np.ndarray:
    sizes = sizes_of(starts)
    if theory.ranked:
        rounds = (violations[:, stratum].sum(axis=1) for stratum in strata_of(weights))
    else:
        if theory.exponential and isinstance(violations, np.ndarray):  # or a shared mark would drown the small weights
            violations = violations - np.minimum.reduceat(violations, starts[:-1]).repeat(sizes, axis=0)
        penalties = violations @ theory.effective(weights)
        if theory.maxent:
            return log_shares(-penalties, starts)
        rounds = (one for one in [penalties])
    alive = np.ones(starts[-1], bool)
    for marks in rounds:
        least = np.minimum.reduceat(np.where(alive, marks, np.inf), starts[:-1]).repeat(sizes)
        alive &= marks <= least + 1e-14 * np.abs(least)  # 0.1 + 0.2 ties with 0.3
    return logarithm(alive / totals(alive.astype(int), starts).repeat(sizes))


def _weighted_pairs(gaps: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Noisy HG, with noise 1: the difference between two penalties is normal."""
    lead = gaps @ weights / np.maximum(np.linalg.norm(gaps, axis=1), 1e-300)
    return log_ndtr(lead), log_ndtr(-lead)


def _ranked_pairs(gaps: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stochastic OT, with noise 1: a candidate wins when the highest constraint that cares is on its side.

    The chance that a constraint is the highest is an integral of normal curves, which an even grid gets to 12 digits.
    """
    cares = gaps != 0
    tops = np.where(cares, weights, -np.inf).argmax(axis=1)
    first, second = np.empty(len(gaps)), np.empty(len(gaps))
    for top in np.unique(tops):
        own = np.flatnonzero(tops == top)
        heights = weights[top] + np.arange(-26, 9, 1 / 8) - weights[:, None]
        below = np.log(ndtr(heights := np.maximum(heights, -30)))
        all_below = np.exp(cares[own] @ below)
        hazards = np.exp(-(heights**2) / 2 - below)
        first[own] = (((gaps[own] > 0) @ hazards) * all_below).sum(axis=1)
        second[own] = (((gaps[own] < 0) @ hazards) * all_below).sum(axis=1)
    tied = ~cares.any(axis=1)
    first[tied] = second[tied] = 1
    return logarithm(first / (first + second)), logarithm(second / (first + second))

"""The best fit, and what the data say about each weight.

Standard errors come from the observed information, within the space of the weights that the data determine.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from deltarule.core import progress
from deltarule.grammar.batch.directions import (
    NEGLIGIBLE,
    Separation,
    find_growing,
    find_null_space,
    find_orthogonal,
    find_recession_cone,
    find_separation,
)
from deltarule.grammar.batch.newton import MaxEntOptimum, maximise
from deltarule.grammar.batch.problem import MaxEntProblem
from deltarule.grammar.files.values import WeightPrior
from deltarule.grammar.matrices import TINY, Matrix, count_rows, densify, find_largest, log_softmax, sum_groups

ESTIMATED, AT_BOUND, UNDETERMINED, DIVERGES = "estimated", "at bound", "undetermined", "diverges"
NOT_CONVERGED = "not converged"
_MOST_PREMISES = 2000  # vanishing rows from which a test item's limit is deduced
_WIDEST_START = 4  # the standard deviation of the last random start; that of the first is 1
_SAME_OBJECTIVE = 1e-11  # for each token
_ZERO_WEIGHT = 1e-9  # in harmony
_PLATEAU_CURVATURE = 1e-6  # as a share of the smallest frequency
_PLATEAU_LOADING = 1e-3  # a weight with less of a part in a plateau's direction has none
_SAME_DIRECTION = 1e-2  # two tests' flat directions that differ by less are one
_FADED_SHARES = (1e-3, 1e-6)  # of an overt form's frequency, below which a parse may be on its way to 0


@dataclass(frozen=True, eq=False)
class MaxEntSolution:
    """`optimum` is one best point of `remaining`: the problem without the candidates that vanish.

    Attributes:
        objectives: The objective that each start reached.
        flat: The directions in which the weights can move with no loss.
    """

    problem: MaxEntProblem
    remaining: MaxEntProblem
    prior: WeightPrior | None
    bounded: bool
    separation: Separation
    optimum: MaxEntOptimum
    objectives: np.ndarray
    flat: np.ndarray

    @cached_property
    def rank(self) -> int:
        return int(self.problem.width - find_null_space(self.problem, np.arange(len(self.problem.counts))).shape[1])

    @cached_property
    def statuses(self) -> np.ndarray:
        direction = np.abs(self.separation.direction)
        cases = [
            direction > NEGLIGIBLE * direction.max(),
            np.abs(self.flat).max(axis=1, initial=0) > NEGLIGIBLE,
            np.full(len(direction), not self.optimum.converged),
            _is_at_bound(self.problem, self.optimum, self.bounded),
        ]
        return np.select(cases, [DIVERGES, UNDETERMINED, NOT_CONVERGED, AT_BOUND], ESTIMATED)

    @property
    def weights(self) -> np.ndarray:
        cases = [self.statuses == status for status in (ESTIMATED, DIVERGES, AT_BOUND)]
        return np.select(cases, [self.optimum.weights, np.copysign(np.inf, self.separation.direction), 0.0], np.nan)

    @cached_property
    def determined(self) -> np.ndarray:
        """The space of the sums of weights that the data determine, with the weights that are at the bound held."""
        return find_orthogonal(np.eye(self.problem.width)[:, self.statuses != AT_BOUND], self.flat.T)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Valid only for sums of weights within `determined`."""
        information = self.remaining.compute_information(self.optimum.point)
        information += 0 if self.prior is None else np.diag(self.prior.sd**-2.0)
        axes = self.determined / self.problem.units[:, None]
        values, vectors = np.linalg.eigh(axes.T @ information @ axes)
        axes = axes @ vectors
        covariance: np.ndarray = (axes / np.where(values > 0, values, np.nan)) @ axes.T
        return covariance

    def find_combinations(self) -> np.ndarray:
        """Rows of coefficients: the simplest sums of weights that are determined though their terms are not."""
        loose = np.isin(self.statuses, [DIVERGES, UNDETERMINED]) & self.optimum.converged
        rows, done = find_orthogonal(np.eye(len(loose))[:, loose], self.flat.T).T, 0
        for column in np.flatnonzero(loose):  # Gauss-Jordan elimination
            if done < len(rows) and np.abs(rows[done:, column]).max() > NEGLIGIBLE:
                pivot = done + np.abs(rows[done:, column]).argmax()
                rows[[done, pivot]] = rows[[pivot, done]]
                leading = rows[done] / rows[done, column]
                rows -= np.outer(rows[:, column], leading)
                rows[done], done = leading, done + 1
        rows = np.where(np.abs(rows) > NEGLIGIBLE, rows, 0) * self.problem.units
        coefficients: np.ndarray = rows / rows[np.arange(len(rows)), (rows != 0).argmax(axis=1), None]
        return coefficients

    def compute_probabilities(self) -> np.ndarray:
        """Of the problem's rows, in the limit if weights diverge."""
        shares = np.zeros(len(self.problem.counts))
        shares[~self.separation.vanishing] = self.optimum.point.expected / self.remaining.tokens
        return shares

    def predict_log_probabilities(self, violations: Matrix, starts: np.ndarray) -> np.ndarray:
        """For other tableaux: NaN unless every grammar that fits best gives them the same probabilities."""
        units, harmonies = self.problem.units, violations @ -self.optimum.weights
        leaders = find_largest(violations @ (-self.separation.direction / units), starts).repeat(count_rows(starts))
        drifts = violations @ (self.flat / units[:, None])
        drifts -= drifts[leaders]
        is_open = np.abs(drifts).max(axis=1, initial=0) > 10 * NEGLIGIBLE
        if self.separation.vanishing.any() and self.problem.forms is None:
            known = (
                self.problem.compute_differences(np.flatnonzero(self.separation.vanishing)[:_MOST_PREMISES]) @ self.flat
            )
            rows = np.flatnonzero(is_open)
            doomed = rows[find_growing(drifts[rows], known, self.flat if self.bounded else self.flat[:0])]
            harmonies[doomed], is_open[doomed] = -np.inf, False
        return np.where(sum_groups(is_open, starts).repeat(count_rows(starts)), np.nan, log_softmax(harmonies, starts))


def solve(
    problem: MaxEntProblem, prior: WeightPrior | None, bounded: bool, starts: int = 1, seed: int = 0
) -> MaxEntSolution:
    """Several `starts` matter only with hidden structure; without it there is one maximum."""
    start = np.zeros(problem.width) if prior is None else np.maximum(prior.mean, 0 if bounded else -np.inf)
    optima = []
    if problem.forms is not None:
        scatter = (
            np.random.default_rng(seed).normal(0, 1, (starts, problem.width))
            * np.linspace(1, _WIDEST_START, starts)[:, None]
        )
        for count, shift in enumerate(np.abs(scatter) if bounded else scatter):
            with progress.reporting_to(None):
                optima.append(maximise(problem, prior, bounded, start + shift / problem.units))
            progress.report("Fitting from several starts", count + 1, starts)
        best = max(optima, key=lambda one: one.objective)
        start = best.weights
    separation, remaining = Separation(np.zeros(len(problem.counts), bool), np.zeros(problem.width)), problem
    if prior is None and optima:
        separation, remaining, optimum = _find_hidden_limit(best, problem, bounded)
    else:
        if prior is None:
            separation = find_separation(problem, problem.counts > 0, bounded)
            remaining = problem.select_rows(~separation.vanishing) if separation.vanishing.any() else problem
        optimum = maximise(remaining, prior, bounded, start)
    flat = (
        np.empty((problem.width, 0))
        if prior
        else _find_flat_directions(problem, remaining, separation, optimum, bounded)
    )
    objectives = np.array([one.objective for one in optima or [optimum]])
    return MaxEntSolution(problem, remaining, prior, bounded, separation, optimum, objectives, flat)


def _find_hidden_limit(
    best: MaxEntOptimum, problem: MaxEntProblem, bounded: bool
) -> tuple[Separation, MaxEntProblem, MaxEntOptimum]:
    """With hidden structure, the parses that the best start has all but given up count as unattested.

    A parse may also be rare at a true maximum. The fit is then worse without it, and a stricter test is tried.
    """
    forms, counts = problem.form_starts, best.point.counts
    for share in _FADED_SHARES:
        separation = find_separation(replace(problem, counts=counts), counts > share * problem.counts, bounded)
        kept = counts * ~separation.vanishing
        kept *= (sum_groups(counts, forms) / np.maximum(sum_groups(kept, forms), TINY)).repeat(count_rows(forms))
        remaining = replace(problem, counts=kept).select_rows(~separation.vanishing)
        optimum = maximise(remaining, None, bounded, best.weights)
        if optimum.objective > best.objective - _SAME_OBJECTIVE * counts.sum():
            break
    return separation, remaining, optimum


def _is_at_bound(problem: MaxEntProblem, optimum: MaxEntOptimum, bounded: bool) -> np.ndarray:
    is_zero: np.ndarray = bounded & (optimum.weights * problem.units < _ZERO_WEIGHT)
    return is_zero


def _find_flat_directions(
    problem: MaxEntProblem, remaining: MaxEntProblem, separation: Separation, optimum: MaxEntOptimum, bounded: bool
) -> np.ndarray:
    if problem.forms is None:
        space = find_null_space(problem, np.flatnonzero(~separation.vanishing), separation.level)
    else:
        logs = log_softmax(remaining.violations @ -optimum.weights, remaining.starts)
        gradients = _average_violations(remaining, logs, remaining.form_starts)
        gradients -= _average_violations(remaining, logs, remaining.starts).repeat(
            count_rows(remaining.form_starts.searchsorted(remaining.starts)), axis=0
        )
        space = find_orthogonal(np.eye(problem.width), gradients / problem.units)
        space = orth(np.hstack([space, _find_plateau(problem, remaining, optimum, bounded)]), rcond=_SAME_DIRECTION)
    # A weight of 0 can only go up, which may rule a direction out.
    floors = np.eye(problem.width)[_is_at_bound(problem, optimum, bounded)]
    return find_recession_cone(floors.__getitem__, len(floors), space, False)[2] if len(floors) else space


def _find_plateau(
    problem: MaxEntProblem, remaining: MaxEntProblem, optimum: MaxEntOptimum, bounded: bool
) -> np.ndarray:
    """Directions with next to no curvature: a plateau, on which the search may have stopped anywhere."""
    free = np.eye(problem.width)[:, ~_is_at_bound(problem, optimum, bounded)]
    axes = free / problem.units[:, None]
    values, vectors = np.linalg.eigh(axes.T @ remaining.compute_information(optimum.point) @ axes)
    directions = free @ vectors[:, np.abs(values) < _PLATEAU_CURVATURE * problem.counts[problem.counts > 0].min()]
    return np.where(np.abs(directions) > _PLATEAU_LOADING, directions, 0)


def _average_violations(problem: MaxEntProblem, logs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each group's expected violations."""
    shares = sparse.csr_array((np.exp(log_softmax(logs, starts)), np.arange(len(logs)), starts))
    return densify(shares @ problem.violations)

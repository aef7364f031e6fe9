"""The best fit, and what the data say about each weight."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from deltarule.core import progress
from deltarule.grammar.batch.directions import (
    NOTHING,
    Separation,
    level_space,
    level_within,
    must_grow,
    opening,
    separation,
)
from deltarule.grammar.batch.newton import Optimum, maximise
from deltarule.grammar.batch.problem import Problem
from deltarule.grammar.files.values import Prior
from deltarule.grammar.matrices import Matrix, dense, first_largest, log_shares, sizes_of, totals

ESTIMATED, AT_BOUND, UNDETERMINED, DIVERGES = "estimated", "at bound", "undetermined", "diverges"
NOT_CONVERGED = "not converged"
_MOST_PREMISES = 2000
_FADED_SHARES = (1e-3, 1e-6)  # of an overt form's frequency, below which a parse may be on its way to 0


@dataclass(frozen=True, eq=False)
class Solution:
    """`optimum` is one best point of `remaining`: the problem without the candidates that vanish.

    Attributes:
        heights: The objective that each start reached.
        flat: The directions in which the weights can move with no loss.
    """

    problem: Problem
    remaining: Problem
    prior: Prior | None
    bounded: bool
    separation: Separation
    optimum: Optimum
    heights: np.ndarray
    flat: np.ndarray

    @cached_property
    def rank(self) -> int:
        return self.problem.width - level_space(self.problem, np.arange(len(self.problem.counts))).shape[1]

    @cached_property
    def statuses(self) -> np.ndarray:
        direction = np.abs(self.separation.direction)
        cases = [
            direction > NOTHING * direction.max(),
            np.abs(self.flat).max(axis=1, initial=0) > NOTHING,
            np.full(len(direction), not self.optimum.converged),
            _at_bound(self.problem, self.optimum, self.bounded),
        ]
        return np.select(cases, [DIVERGES, UNDETERMINED, NOT_CONVERGED, AT_BOUND], ESTIMATED)

    @property
    def weights(self) -> np.ndarray:
        cases = [self.statuses == status for status in (ESTIMATED, DIVERGES, AT_BOUND)]
        return np.select(cases, [self.optimum.weights, np.copysign(np.inf, self.separation.direction), 0.0], np.nan)

    @cached_property
    def determined(self) -> np.ndarray:
        """The space of the sums of weights that the data determine, with the weights that are at the bound held."""
        return level_within(np.eye(self.problem.width)[:, self.statuses != AT_BOUND], self.flat.T)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Valid only for sums of weights within `determined`."""
        information = self.remaining.information(self.optimum.point)
        information += 0 if self.prior is None else np.diag(self.prior.sd**-2.0)
        axes = self.determined / self.problem.units[:, None]
        values, vectors = np.linalg.eigh(axes.T @ information @ axes)
        axes = axes @ vectors
        return (axes / np.where(values > 0, values, np.nan)) @ axes.T

    def combinations(self) -> np.ndarray:
        """Rows of coefficients: the simplest sums of weights that are determined though their terms are not."""
        loose = np.isin(self.statuses, [DIVERGES, UNDETERMINED]) & self.optimum.converged
        rows, done = level_within(np.eye(len(loose))[:, loose], self.flat.T).T, 0
        for column in np.flatnonzero(loose):  # Gauss-Jordan elimination
            if done < len(rows) and np.abs(rows[done:, column]).max() > NOTHING:
                pivot = done + np.abs(rows[done:, column]).argmax()
                rows[[done, pivot]] = rows[[pivot, done]]
                leading = rows[done] / rows[done, column]
                rows -= np.outer(rows[:, column], leading)
                rows[done], done = leading, done + 1
        rows = np.where(np.abs(rows) > NOTHING, rows, 0) * self.problem.units
        return rows / rows[np.arange(len(rows)), (rows != 0).argmax(axis=1), None]

    def probabilities(self) -> np.ndarray:
        """Of the problem's rows, in the limit if weights diverge."""
        shares = np.zeros(len(self.problem.counts))
        shares[~self.separation.vanishing] = self.optimum.point.expected / self.remaining.tokens
        return shares

    def log_probabilities_of(self, violations: Matrix, starts: np.ndarray) -> np.ndarray:
        """For other tableaux: NaN unless every grammar that fits best gives them the same probabilities."""
        units, harmonies = self.problem.units, violations @ -self.optimum.weights
        leaders = first_largest(violations @ (-self.separation.direction / units), starts).repeat(sizes_of(starts))
        drifts = violations @ (self.flat / units[:, None])
        drifts -= drifts[leaders]
        is_open = np.abs(drifts).max(axis=1, initial=0) > 10 * NOTHING
        if self.separation.vanishing.any() and self.problem.forms is None:
            known = self.problem.differences(np.flatnonzero(self.separation.vanishing)[:_MOST_PREMISES]) @ self.flat
            rows = np.flatnonzero(is_open)
            doomed = rows[must_grow(drifts[rows], known, self.flat if self.bounded else self.flat[:0])]
            harmonies[doomed], is_open[doomed] = -np.inf, False
        return np.where(totals(is_open, starts).repeat(sizes_of(starts)), np.nan, log_shares(harmonies, starts))


def solve(problem: Problem, prior: Prior | None, bounded: bool, starts: int = 1, seed: int = 0) -> Solution:
    """Several `starts` matter only with hidden structure; without it there is one summit."""
    start = np.zeros(problem.width) if prior is None else np.maximum(prior.mean, 0 if bounded else -np.inf)
    found = []
    if problem.forms is not None:
        scatter = np.random.default_rng(seed).normal(0, 1, (starts, problem.width)) * np.linspace(1, 4, starts)[:, None]
        for count, shift in enumerate(np.abs(scatter) if bounded else scatter):
            with progress.reporting_to(None):
                found.append(maximise(problem, prior, bounded, start + shift / problem.units))
            progress.report("Fitting from several starts", count + 1, starts)
        best = max(found, key=lambda one: one.objective)
        start = best.weights
    parted, remaining = Separation(np.zeros(len(problem.counts), bool), np.zeros(problem.width)), problem
    if prior is None and found:
        parted, remaining, optimum = _limit_beyond(best, problem, bounded)
    else:
        if prior is None:
            parted = separation(problem, problem.counts > 0, bounded)
            remaining = problem.only(~parted.vanishing) if parted.vanishing.any() else problem
        optimum = maximise(remaining, prior, bounded, start)
    flat = np.empty((problem.width, 0)) if prior else _flat(problem, remaining, parted, optimum, bounded)
    heights = np.array([one.objective for one in found or [optimum]])
    return Solution(problem, remaining, prior, bounded, parted, optimum, heights, flat)


def _limit_beyond(best: Optimum, problem: Problem, bounded: bool) -> tuple[Separation, Problem, Optimum]:
    """With hidden structure, the parses that the best start has all but given up count as unattested.

    A parse may also be rare at a true summit. The fit is then worse without it, and a stricter test is tried.
    """
    forms, counts = problem.form_starts, best.point.counts
    for share in _FADED_SHARES:
        parted = separation(replace(problem, counts=counts), counts > share * problem.counts, bounded)
        kept = counts * ~parted.vanishing
        kept *= (totals(counts, forms) / np.maximum(totals(kept, forms), 1e-300)).repeat(sizes_of(forms))
        remaining = replace(problem, counts=kept).only(~parted.vanishing)
        optimum = maximise(remaining, None, bounded, best.weights)
        if optimum.objective > best.objective - 1e-11 * counts.sum():
            break
    return parted, remaining, optimum


def _at_bound(problem: Problem, optimum: Optimum, bounded: bool) -> np.ndarray:
    return bounded & (optimum.weights * problem.units < 1e-9)


def _flat(problem: Problem, remaining: Problem, parted: Separation, optimum: Optimum, bounded: bool) -> np.ndarray:
    if problem.forms is None:
        space = level_space(problem, np.flatnonzero(~parted.vanishing), parted.level)
    else:
        logs = log_shares(remaining.violations @ -optimum.weights, remaining.starts)
        slopes = _means(remaining, logs, remaining.form_starts)
        slopes -= _means(remaining, logs, remaining.starts).repeat(
            sizes_of(remaining.form_starts.searchsorted(remaining.starts)), axis=0
        )
        space = level_within(np.eye(problem.width), slopes / problem.units)
        space = orth(np.hstack([space, _unbent(problem, remaining, optimum, bounded)]), rcond=1e-2)
    # A weight of 0 can only go up, which may rule a direction out.
    floors = np.eye(problem.width)[_at_bound(problem, optimum, bounded)]
    return opening(floors.__getitem__, len(floors), space, False)[2] if len(floors) else space


def _unbent(problem: Problem, remaining: Problem, optimum: Optimum, bounded: bool) -> np.ndarray:
    """Directions with next to no curvature: a plateau, on which the search may have stopped anywhere."""
    free = np.eye(problem.width)[:, ~_at_bound(problem, optimum, bounded)]
    axes = free / problem.units[:, None]
    values, vectors = np.linalg.eigh(axes.T @ remaining.information(optimum.point) @ axes)
    directions = free @ vectors[:, np.abs(values) < 1e-6 * problem.counts[problem.counts > 0].min()]
    return np.where(np.abs(directions) > 1e-3, directions, 0)


def _means(problem: Problem, logs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each group's expected violations."""
    shares = sparse.csr_array((np.exp(log_shares(logs, starts)), np.arange(len(logs)), starts))
    return dense(shares @ problem.violations)

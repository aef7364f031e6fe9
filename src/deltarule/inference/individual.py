"""Each subject fitted alone: maximum likelihood, or with a prior the maximum of the posterior.

The search is multistart BFGS from the best of many quasi-random points. An estimate is unbounded if its profile
likelihood does not fall (Raue et al. 2009, Bioinformatics 25, 1923-1929). Intervals are Wald's, from the observed
information (Pawitan 2001, In All Likelihood, chapter 2).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from deltarule.core import progress
from deltarule.engine.objective import Inputs, Objective
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.estimates import Z_95
from deltarule.inference.optimiser import Maxima, draw_quasi_random, estimate_information, maximise
from deltarule.inference.scales import Scale
from deltarule.inference.search_space import FARTHEST, SHARP, SearchSpace
from deltarule.language.links import Link
from deltarule.rules import Quantity

# The log prior density of a subject's natural parameters.
LogPrior = Callable[[Inputs, list[Quantity]], Quantity]

_SOFT = 0.02  # the softness of the space that is searched first
_ROUGH_TOLERANCE, _PROFILE_TOLERANCE, _FINE_TOLERANCE = 2e-3, 1e-3, 1e-6  # of the gradient
_CANDIDATES_PER_PARAMETER = 4  # for each start
_SCREENINGS, _MORE_CANDIDATES = 3, 4  # while some subject has no possible candidate, four times as many are tried
_SAME_MAXIMUM = 0.01  # in log-likelihood
_AGREEING, _MORE_STARTS = 0.4, 3  # if a smaller share of starts reach the best maximum, three times as many follow
_TIE = 1e-7  # in log-likelihood
_USUAL_QUANTILE = 0.4  # of the starts: an ordinary value, off the middle, where symmetry could hide an effect
_LOOSE_VARIANCE, _LOOSE_LOSS = 4, 0.5  # either makes an estimate's profile worth following
_NEAR_END = 4  # on the logit scale
_LEAST_INFORMATION = 1e-9
_BLOCK = 4096  # subjects at a time, which bounds the memory
_NO_WORSE = 1e-3  # in log-likelihood
_PROBE = 2.0  # an open-ended estimate is tried at e**2 times its size
_VAST = 1e4  # times a usual value
_LARGEST_ERROR = 30.0  # on the link scale; beyond it the data do not determine the parameter


@dataclass(frozen=True)
class Peaks:
    """Arrays (subjects, parameters), but for the last two. `position` is in the sharp search space."""

    position: np.ndarray
    error: np.ndarray  # its standard error, or NaN where there is none
    running: np.ndarray  # -1 or 1 where the fit keeps improving towards that end of the range, else 0
    on_bound: np.ndarray
    converged: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class SubjectEstimates:
    """Arrays (subjects, parameters). `reached` is where the search ended; `estimate` is the limit that it ran to."""

    reached: np.ndarray
    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    on_bound: np.ndarray
    undetermined: np.ndarray
    converged: np.ndarray


def fit_individually(
    scored: ScoredModel, scales: Sequence[Scale], log_prior: LogPrior | None, starts: int | None, seed: int
) -> SubjectEstimates:
    count, size = len(scored.data.subjects), len(scales)
    if not size:
        nothing = np.empty((count, 0))
        return SubjectEstimates(nothing, nothing, nothing, nothing, nothing > 0, nothing > 0, np.ones(count, bool))
    search = _SubjectSearch(scored, scales, log_prior, starts or 2 * size + 1, seed)
    blocks = []
    for first in range(0, count, _BLOCK):
        progress.report("Fitting subjects", first, count)
        blocks.append(search.find_peaks(np.arange(first, min(first + _BLOCK, count))))
    progress.report("Fitting subjects", count, count)
    peaks = Peaks(*(np.concatenate([getattr(block, field.name) for block in blocks]) for field in fields(Peaks)))
    return _add_intervals(search.sharp, peaks)


class _SubjectSearch:
    def __init__(
        self, scored: ScoredModel, scales: Sequence[Scale], log_prior: LogPrior | None, starts: int, seed: int
    ):
        self.scored, self.starts, self.seed = scored, starts, seed
        self.soft = SearchSpace(
            [Link(scale.link.low, scale.link.high) for scale in scales], [scale.size for scale in scales], _SOFT
        )
        self.sharp = replace(self.soft, softness=SHARP)

        def make_objective(space: SearchSpace) -> Objective:
            def transform(inputs: Inputs) -> tuple[list[Quantity], Quantity]:
                values = space.trace(inputs)
                return values, log_prior(inputs, values) if log_prior else 0.0

            return scored.objective(transform)

        self.rough, self.fine = make_objective(self.soft), make_objective(self.sharp)
        self.open_ends = np.array([[link.low is None, link.high is None] for link in self.soft.links])

    def find_peaks(self, subjects: np.ndarray) -> Peaks:
        """Climb from several starts, and follow the best to the top, or along a ridge to wherever that leads."""
        points, values = self._run_starts(subjects, self.starts, self.seed)
        best = points[np.arange(len(subjects)), values.argmax(axis=1)]
        # Where most starts end below the best, the surface has several peaks, and the highest may not be among them.
        rugged = np.flatnonzero((values > values.max(axis=1, keepdims=True) - _SAME_MAXIMUM).mean(axis=1) < _AGREEING)
        if rugged.size:
            points, again = self._run_starts(subjects[rugged], _MORE_STARTS * self.starts, self.seed + 1)
            better = again.max(axis=1) > values[rugged].max(axis=1)
            best[rugged[better]] = points[np.arange(len(rugged)), again.argmax(axis=1)][better]
        soft, sharp = self.soft.select(subjects), self.sharp.select(subjects)
        fine = _maximise(self.fine, sharp.to_positions(soft.to_natural(best)), subjects, sharp, _FINE_TOLERANCE)
        if not (fine.values > -np.inf).all():
            failed = int(fine.values.argmin())
            self.scored.explain(subjects[failed], sharp.to_natural(fine.points)[failed])
        position, value, idle = self._snap_to_bounds(fine, subjects)
        lower, upper = sharp.limits
        on_bound = ((position <= lower) & ~self.open_ends[:, 0]) | ((position >= upper) & ~self.open_ends[:, 1])
        information = np.nan_to_num(
            estimate_information(lambda points: self.fine.value_and_grad(points, subjects)[1], position),
            posinf=0,
            neginf=0,
        )
        running = self._find_runaways(position, value, _invert_information(information, on_bound), subjects)
        unbounded = (running != 0) & self.open_ends.any(axis=1)
        error = np.sqrt(np.diagonal(_invert_information(information, on_bound | unbounded), axis1=1, axis2=2))
        error = np.where(on_bound | (running != 0) | (error > _LARGEST_ERROR), np.nan, error)
        return Peaks(position, error, running, on_bound & ~idle, fine.converged | unbounded.any(axis=1), value)

    def _run_starts(self, subjects: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The points (subjects, starts, parameters) that searches end at, and their values."""
        starts = self._choose_starts(subjects, count, seed)
        ends = _maximise(
            self.rough, starts.reshape(-1, starts.shape[2]), subjects.repeat(count), self.soft, _ROUGH_TOLERANCE
        )
        return ends.points.reshape(starts.shape), ends.values.reshape(starts.shape[:2])

    def _choose_starts(self, subjects: np.ndarray, count: int, seed: int) -> np.ndarray:
        """For each subject, the best point in each of several regions, so that the starts are good and far apart."""
        size = len(self.soft.links)
        each = _CANDIDATES_PER_PARAMETER * size
        for _ in range(_SCREENINGS):
            cube = draw_quasi_random(count * each, size, np.random.default_rng(seed))
            anchors = cube[:count]
            region = np.linalg.norm(cube[:, np.newaxis] - anchors, axis=2).argmin(axis=1)
            points = self.soft.spread_starts(cube)
            values = self.rough.values(np.broadcast_to(points, (len(subjects), *points.shape)), subjects)
            values = np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)
            if (values.max(axis=1) > -np.inf).all():
                break
            each *= _MORE_CANDIDATES  # most of the range is ruled out for someone
        members = [np.flatnonzero(region == number) for number in range(count)]
        return np.asarray(points[np.stack([some[values[:, some].argmax(axis=1)] for some in members], axis=1)])

    def _snap_to_bounds(self, best: Maxima, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Put an estimate on a closed bound that fits as well, and say which estimates have no effect at all.

        Open-ended ones go first, so that someone who chooses at random always gets an inverse temperature of 0.
        """
        position, value, size = best.points.copy(), best.values.copy(), best.points.shape[1]
        idle = np.zeros(position.shape, bool)
        usual = self.sharp.spread_starts(np.full((1, size), _USUAL_QUANTILE))[0]
        for column in np.argsort(~self.open_ends.any(axis=1), kind="stable"):
            ends = [
                limit[column]
                for limit, is_open in zip(self.sharp.limits, self.open_ends[column], strict=True)
                if not is_open
            ]
            tried = np.repeat(position[:, np.newaxis], len(ends) + 1, axis=1)
            tried[:, :, column] = [*ends, usual[column]]
            values = self.fine.values(tried, subjects)
            as_good = values >= value[:, np.newaxis] - _TIE
            idle[:, column] = as_good.all(axis=1)
            for at in reversed(range(len(ends))):
                position[as_good[:, at], column], value[as_good[:, at]] = ends[at], values[as_good[:, at], at]
        return position, value, idle

    def _find_runaways(
        self, position: np.ndarray, value: np.ndarray, covariance: np.ndarray, subjects: np.ndarray
    ) -> np.ndarray:
        """Try each open-ended estimate much larger, the others free to follow. If that is no worse, it has no end."""
        running = np.zeros(position.shape, np.int8)
        (lower, upper), size = self.sharp.limits, position.shape[1]
        is_bounded = ~self.open_ends.any(axis=1)
        vast = np.maximum(-lower, upper) - np.log(FARTHEST / _VAST)
        for column in np.flatnonzero(~is_bounded):
            outward = np.where(position[:, column] < 0, -1, 1)
            # Along the ridge, and straight out, and last back at a usual size.
            along = covariance[:, :, column] / np.maximum(covariance[:, [column], column], np.finfo(float).tiny)
            steps = np.stack([along, np.broadcast_to(np.eye(size)[column], along.shape)], axis=1)
            probes = np.clip(position[:, np.newaxis] + _PROBE * outward[:, None, None] * steps, lower, upper)
            back = position.copy()
            back[:, column] = self.sharp.spread_starts(np.full((1, size), 0.5))[0, column]
            if not self.open_ends[column].all():
                back[:, column] -= outward * _PROBE
            values = self.fine.values(np.concatenate([probes, back[:, np.newaxis]], axis=1), subjects)
            values = np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)
            matters = (values[:, 2] < value - _NO_WORSE) & (np.abs(position[:, column]) > np.abs(back[:, column]))
            loose = (covariance[:, column, column] > _LOOSE_VARIANCE) | (
                values[:, :2].max(axis=1) > value - _LOOSE_LOSS
            )
            # Ridges on which two parameters grow together are too narrow to probe, but nothing else leads this far out.
            is_vast = matters & (np.abs(position[:, column]) > vast[column])
            running[is_vast, column] = outward[is_vast]
            if not (suspects := np.flatnonzero(matters & loose)).size:
                continue
            starts = probes[suspects, values[suspects, :2].argmax(axis=1)]
            pinned = np.arange(size) == column
            far = _maximise(self.fine, starts, subjects[suspects], self.sharp, _PROFILE_TOLERANCE, pinned)
            endless = far.values >= value[suspects] - _NO_WORSE
            who, moved = suspects[endless], (far.points - position[suspects])[endless]
            running[who, column] = outward[who]
            dragged = is_bounded & (moved * np.sign(position[who]) > _PROBE / 3) & (np.abs(position[who]) > _NEAR_END)
            running[who] = np.where(dragged, np.sign(moved), running[who])
        return running


def _maximise(
    objective: Objective,
    starts: np.ndarray,
    subjects: np.ndarray,
    space: SearchSpace,
    tolerance: float,
    pinned: np.ndarray | bool = False,
) -> Maxima:
    latest = [np.empty(0), subjects]

    def function(points: np.ndarray, problems: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if problems is not latest[0]:
            latest[:] = problems, subjects[problems]
        return objective.value_and_grad(points, latest[1])

    lower, upper = (np.where(pinned, starts, limit) for limit in space.limits)
    return maximise(function, starts, lower, upper, tolerance)


def _invert_information(information: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The inverse information among the parameters that are not held; a flat direction gets a vast variance."""
    both_free = ~held[:, :, np.newaxis] & ~held[:, np.newaxis]
    sizes, directions = np.linalg.eigh(np.where(both_free, information, np.eye(held.shape[1])))
    scaled = directions / np.maximum(sizes, _LEAST_INFORMATION)[:, np.newaxis]
    return np.asarray(both_free * (scaled @ directions.transpose(0, 2, 1)))


def _add_intervals(space: SearchSpace, peaks: Peaks) -> SubjectEstimates:
    """Wald intervals on the link scale, so that they stay within the range."""
    reached = space.to_natural(peaks.position)
    estimate, lower, upper = reached.copy(), np.empty_like(reached), np.empty_like(reached)
    with np.errstate(all="ignore"):
        for column, (link, size) in enumerate(zip(space.links, space.sizes, strict=True)):
            derivative = size * np.cosh(peaks.position[:, column]) if link.is_identity else 1
            centre, half = link.linked(reached[:, column]), Z_95 * derivative * peaks.error[:, column]
            lower[:, column], upper[:, column] = link.natural(centre - half), link.natural(centre + half)
            running = peaks.running[:, column]
            estimate[:, column] = np.where(running, link.natural(running * np.inf), reached[:, column])
    undetermined = np.isnan(peaks.error) & ~peaks.on_bound & (peaks.running == 0)
    on_bound = peaks.on_bound | ((peaks.running != 0) & np.isfinite(estimate))
    return SubjectEstimates(reached, estimate, lower, upper, on_bound, undetermined, peaks.converged)

"""The posterior of the group's spreads, from its gradient at a few points along each axis (after Rue et al., 2009).

It is far from normal with few subjects or a spread near 0, and the coefficients' uncertainty changes with it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from deltarule.inference.pooled.gaussians import clip_eigenvalues, symmetrise
from deltarule.inference.pooled.guessing_odds import redraw_guessing
from deltarule.inference.pooled.mixed_model import MixedModel

DRAWS = 4000
_NEAR, _FAR = 1.5, 4.0  # in standard deviations
_GRID = np.linspace(-12, 8, 801)
_TAIL = _NEAR, 2.5, 4.0, 8.0
_LONGEST_AXIS = 0.7
_LOOSE = 0.2  # the posterior sd of a log spread, beyond which its tail towards 0 is explored too
_LEAST_FALL = 0.05  # of the gradient from one point to the next, so that the density has a peak
_MOST_UNDONE = 0.85  # of the likelihood's part in that fall, as the coefficients follow; their pull is noisy
_LEAST_TAIL_SLOPE = 0.3
_MOST_SKEW = 3  # times the axis's length; more than this is noise
_LEAST_EIGENVALUE = 0.3  # of the correlations that remain between the axes
_MOST_PROFILES = 60  # the rest, which are correlations, are taken to be normal


@dataclass(frozen=True)
class Point:
    """The model at some spreads. It shares its error with the `baseline`, at the mode's; without one it has none.

    Skewed likelihoods tie a mean to a spread, which no Gaussian site can say. `pull`, the gradient that new sites gave
    the coefficients, measures that tie. Since a Hessian is symmetric, it also gives what the spreads' gradient gains as
    the coefficients follow.
    """

    model: MixedModel
    baseline: MixedModel | None
    pull: np.ndarray | None = None

    def compute_gain(self) -> float:
        """In log density, by the coefficients' following."""
        return 0.0 if self.pull is None else float(self.pull @ self.model.covariance @ self.pull / 2)


class Survey:
    """Points along each axis, by their distance from the mode. The axes stay close to the spreads themselves.

    `visit` takes the number of an axis, the axis, the curvature expected along it, and a distance.
    """

    def __init__(self, mode: MixedModel, visit: Callable[[int, np.ndarray, float, float], Point]) -> None:
        curvature = mode.differentiate()[1]
        sizes = 1 / np.sqrt(np.diag(curvature))
        self.axes = _invert_root(curvature * np.outer(sizes, sizes)) * np.minimum(sizes, _LONGEST_AXIS)
        self.curvature = self.axes @ curvature @ self.axes.T  # as the sites foretell it
        self.points: dict[int, dict[float, Point]] = {}
        sds = {spread.position for spread in mode.hierarchy.spreads}
        for at, axis in enumerate(self.axes):
            if at in sds or len(self.axes) <= _MOST_PROFILES:
                steps = [-_FAR, -_NEAR, _NEAR] if at in sds and axis[at] > _LOOSE else [-_NEAR, _NEAR]
                self.points[at] = {step: visit(at, axis, self.curvature[at, at], step) for step in steps}


class SpreadPosterior:
    """`mode` is at the survey's own spreads, and may have better sites.

    Attributes:
        widening: Of each spread's posterior, beyond what the sites foretold.
    """

    def __init__(self, mode: MixedModel, survey: Survey) -> None:
        self.mode, self.axes, self._profiles = mode, survey.axes, []
        duals, changes = np.linalg.inv(self.axes).T, survey.curvature.copy()  # gradients along one axis alone
        for at, axis in enumerate(self.axes):
            if at in survey.points:
                by_step = survey.points[at] | {0.0: Point(mode, None)}
                steps, points = np.array(sorted(by_step)), [by_step[step] for step in sorted(by_step)]
                slopes = np.array([_find_slope(mode, by_step[step], step, axis, duals[at]) for step in steps])
                changes[at] = self.axes @ (slopes[-3] - slopes[-1]) / (2 * _NEAR)
                tail = [_measure_prior_change(mode, axis, _NEAR, step) for step in _TAIL] if len(steps) > 3 else None
                pairs = [(point.model, point.baseline or mode) for point in points]
                self._profiles.append(_Profile(steps, slopes @ axis, axis, pairs, tail))
            else:
                steps, slope = np.array([-_NEAR, 0, _NEAR]), mode.gradient @ axis
                self._profiles.append(_Profile(steps, slope - changes[at, at] * steps, axis, [(mode, mode)] * 3, None))
        scales = np.sqrt(np.maximum(np.diag(changes), _LEAST_FALL))
        self.widening = np.sqrt(np.diag(survey.curvature)) / scales
        correlations = symmetrise(changes) / np.outer(scales, scales)
        np.fill_diagonal(correlations, 1)
        mixing = _invert_root(clip_eigenvalues(correlations, _LEAST_EIGENVALUE, np.inf))
        self._mixing = mixing * scales[:, np.newaxis] / scales

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and spreads, each (draws, size). Every margin is stratified, so that quantiles are steady."""
        mode, shares = self.mode, (np.arange(DRAWS) + 0.5) / DRAWS
        steps = np.reshape([own.find_quantiles(rng.permutation(shares)) for own in self._profiles], (-1, DRAWS))
        centres = steps.mean(axis=1, keepdims=True)
        steps = centres + self._mixing.T @ (steps - centres)
        means, log_stretch = np.tile(mode.coefficients, (DRAWS, 1)), np.zeros((DRAWS, len(mode.coefficients)))
        for own, profile in zip(steps, self._profiles, strict=True):
            moved, stretched = profile.interpolate_coefficients(own)
            means, log_stretch = means + moved, log_stretch + stretched
        normals = rng.permuted(np.tile(special.ndtri(shares), (len(mode.coefficients), 1)), axis=1).T
        coefficients = normals @ np.linalg.cholesky(mode.covariance).T
        if mode.hierarchy.guessing:
            coefficients = redraw_guessing(mode, coefficients, rng)
        return means + coefficients * np.exp(log_stretch), mode.spreads + steps.T @ self.axes

    def find_beyond(self) -> np.ndarray:
        """The move of the spreads to the posterior's peak, along the axes on which that lies beyond the survey."""
        peaks = np.array([_GRID[own.log_density.argmax()] for own in self._profiles])
        is_beyond = [not own.steps[0] <= peak <= own.steps[-1] for own, peak in zip(self._profiles, peaks, strict=True)]
        return np.asarray(np.clip(np.where(is_beyond, peaks, 0), -_FAR, _FAR) @ self.axes)

    def log_density(self, spreads: np.ndarray) -> float:
        steps = np.linalg.solve(self.axes.T, spreads - self.mode.spreads)
        heights = (np.interp(step, _GRID, own.log_density) for step, own in zip(steps, self._profiles, strict=True))
        return float(sum(heights) - np.linalg.slogdet(self._mixing @ self.axes)[1])


class _Profile:
    """Along one axis, from the log density's `slopes` at some `steps`. The last three are centred on the mode.

    `models` are those at the steps, each with its baseline. `tail` is how the prior's slope changes from the last
    step to those of `_TAIL`.
    """

    def __init__(
        self,
        steps: np.ndarray,
        slopes: np.ndarray,
        axis: np.ndarray,
        models: list[tuple[MixedModel, MixedModel]],
        tail: list[float] | None,
    ) -> None:
        self.steps = steps
        self._moves = np.array([model.coefficients - base.coefficients for model, base in models])
        self._stretches = np.log([np.diag(model.covariance) / np.diag(base.covariance) for model, base in models]) / 2
        # The slope of a log-gamma density, through three points. That family holds the normal and both usual skews.
        before, after = np.maximum(-np.diff(slopes[-3:]), _LEAST_FALL)
        limit = _MOST_SKEW * np.abs(axis).max()
        skew = np.clip(np.log(after / before) / _NEAR, -limit, limit) or 1e-9
        shape = np.expm1(skew * steps[-3:])
        steepness = (before + after) / (shape[2] - shape[0])
        curve = (slopes[-3:] + steepness * shape).mean() - steepness * np.expm1(skew * _GRID)
        if len(steps) > 3:  # towards a spread of 0 it levels off sooner
            outer = np.interp(_GRID, steps[:2], [max(slopes[0], _LEAST_TAIL_SLOPE), np.interp(-_NEAR, _GRID, curve)])
            curve = np.where(_GRID < -_NEAR, outer, curve)
        if tail:  # where the data say little, it is the prior that keeps a spread from growing
            highest = np.interp(_NEAR, _GRID, curve) + np.interp(_GRID, _TAIL, tail)
            curve = np.where(_GRID > _NEAR, np.minimum(curve, highest), curve)
        spacing, heights = _GRID[1] - _GRID[0], np.cumsum(curve) - curve / 2
        heights = (heights - heights.max()) * spacing
        self.log_density = heights - np.log(np.exp(heights).sum() * spacing)

    def find_quantiles(self, shares: np.ndarray) -> np.ndarray:
        density = np.exp(self.log_density)
        return np.asarray(np.interp(shares, (np.cumsum(density) - density / 2) / density.sum(), _GRID))

    def interpolate_coefficients(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the coefficients' means, and the logarithms of their standard deviations, move."""
        weights = np.column_stack([np.interp(steps, self.steps, row) for row in np.eye(len(self.steps))])
        weights[:, -1] += np.clip(steps - _NEAR, 0, _NEAR) / _NEAR  # carried on in a straight line, for a while
        return weights @ self._moves, weights @ self._stretches


def _find_slope(mode: MixedModel, point: Point, step: float, axis: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """The spreads' gradient at a point, with the coefficients following."""
    slope = point.model.gradient + mode.gradient - (point.baseline or mode).gradient
    if point.pull is None:
        return np.asarray(slope)
    of_prior = -_measure_prior_change(mode, axis, 0, step)
    fall = max(((mode.gradient - slope) @ axis - of_prior) * np.sign(step), 0)
    gain = min(2 * point.compute_gain() / abs(step), _MOST_UNDONE * fall)  # it grows with the square of the step
    return np.asarray(slope + np.sign(step) * gain * dual)


def _measure_prior_change(mode: MixedModel, axis: np.ndarray, start: float, end: float) -> float:
    """Of the log prior's slope along the axis, from one step to another."""
    first, second = (mode.differentiate_prior(mode.spreads + step * axis) for step in (start, end))
    return float((second - first) @ axis)


def _invert_root(matrix: np.ndarray) -> np.ndarray:
    """The symmetric one, which stays closest to the coordinates, along which the skew lies."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors / np.sqrt(values)) @ vectors.T)

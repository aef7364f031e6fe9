"""The posterior of the group's spreads, from its slope at a few points along each axis.

It is far from normal with few subjects or a spread near 0, and the coefficients' uncertainty changes with it.
"""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from deltarule.inference.pooled.mixed_model import MixedModel

_NEAR, _FAR = 1.5, 4.0  # in standard deviations
_GRID = np.linspace(-12, 8, 801)
DRAWS = 4000


class SpreadPosterior:
    """Taken as independent along axes that remove its correlations at the `mode`. `model_at` runs an E step."""

    def __init__(self, mode: MixedModel, model_at: Callable[[np.ndarray], MixedModel]) -> None:
        self.mode = mode
        self.axes = np.empty((0, 0))
        self._profiles: list[_Profile] = []
        if len(mode.spreads):
            curvature = mode.spread_derivatives()[1]
            sizes = 1 / np.sqrt(np.diag(curvature))
            values, vectors = np.linalg.eigh(curvature * np.outer(sizes, sizes))
            # The symmetric root stays close to the coordinates, along which the skew lies.
            self.axes = (vectors / np.sqrt(values)) @ vectors.T * np.minimum(sizes, 0.7)
            self._profiles = [_Profile(mode, axis, model_at) for axis in self.axes]

    def draws(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and spreads, each (draws, size). Every margin is stratified, so that quantiles are steady."""
        shares = (np.arange(DRAWS) + 0.5) / DRAWS
        spreads, means = np.tile(self.mode.spreads, (DRAWS, 1)), np.tile(self.mode.coefficients, (DRAWS, 1))
        log_stretch = np.zeros_like(means)
        for axis, profile in zip(self.axes, self._profiles, strict=True):
            steps = profile.quantiles(rng.permutation(shares))
            moved, stretched = profile.coefficients_at(steps)
            spreads, means, log_stretch = spreads + np.outer(steps, axis), means + moved, log_stretch + stretched
        quantiles = np.array([NormalDist().inv_cdf(share) for share in shares])
        normals = np.column_stack([rng.permutation(quantiles) for _ in self.mode.coefficients])
        return means + normals @ np.linalg.cholesky(self.mode.covariance).T * np.exp(log_stretch), spreads

    def log_density(self, spreads: np.ndarray) -> float:
        steps = np.linalg.solve(self.axes.T, spreads - self.mode.spreads)
        heights = [
            np.interp(step, _GRID, profile.log_density) for step, profile in zip(steps, self._profiles, strict=True)
        ]
        return float(sum(heights) - np.linalg.slogdet(self.axes)[1])


class _Profile:
    def __init__(self, mode: MixedModel, axis: np.ndarray, model_at: Callable[[np.ndarray], MixedModel]) -> None:
        size = np.abs(axis[: len(mode.hierarchy.spreads)]).max()
        is_loose = bool(size > 0.2)
        self.mode, self.steps = mode, np.array([-_FAR, -_NEAR, 0, _NEAR][not is_loose :])
        self.models = [model_at(mode.spreads + step * axis) if step else mode for step in self.steps]
        slopes = np.array([model.spread_derivatives()[0] @ axis for model in self.models])
        # The slope of a log-gamma density, through three points. That family holds the normal and both usual skews.
        rise, fall = np.maximum(-np.diff(slopes[-3:]), 0.05)
        limit = 3 * np.abs(axis).max()  # more skew than this is noise
        skew = np.clip(np.log(fall / rise) / _NEAR, -limit, limit) or 1e-9
        shape = np.expm1(skew * self.steps[-3:])
        steepness = (rise + fall) / (shape[2] - shape[0])
        curve = (slopes[-3:] + steepness * shape).mean() - steepness * np.expm1(skew * _GRID)
        if is_loose:  # towards a spread of 0 it levels off sooner
            outer = np.interp(_GRID, self.steps[:2], [max(slopes[0], 0.3), np.interp(-_NEAR, _GRID, curve)])
            curve = np.where(_GRID < -_NEAR, outer, curve)
        heights = np.cumsum(curve) - curve / 2
        heights = (heights - heights.max()) * (spacing := _GRID[1] - _GRID[0])
        self.log_density = heights - np.log(np.exp(heights).sum() * spacing)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        density = np.exp(self.log_density)
        return np.interp(shares, (np.cumsum(density) - density / 2) / density.sum(), _GRID)

    def coefficients_at(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the coefficients' means, and the logarithms of their standard deviations, move."""
        moves = [model.coefficients - self.mode.coefficients for model in self.models]
        stretches = [np.log(np.diag(model.covariance) / np.diag(self.mode.covariance)) / 2 for model in self.models]
        beyond = np.clip(steps - _NEAR, 0, _NEAR)[:, np.newaxis] / _NEAR  # carried on in a straight line, for a while
        moved, stretched = (
            np.column_stack([np.interp(steps, self.steps, column) for column in np.transpose(known)])
            + beyond * known[-1]
            for known in (moves, stretches)
        )
        return moved, stretched

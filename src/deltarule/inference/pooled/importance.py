"""The E step: each subject's posterior under a Gaussian prior, by importance sampling."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from deltarule.engine.objective import Objective
from deltarule.inference.optimiser import spread_points
from deltarule.inference.pooled.gaussians import Gaussians, Sites, dot, symmetric, times, with_eigenvalues_between

# Draws come from the expected posterior, from a wider copy of it, and from the prior, which bounds the weights.
_SHARES = np.array([5, 2, 1]) / 8
_NUMBERS_AT_A_TIME = 400_000
_DISTRUST = 8  # the regression's misfit has heavy tails, so a sample understates it
# A subject with fewer effective draws than this share, once the proposals have adapted, gets four times as many.
_LEAST_SHARE, _CALLS_TO_ADAPT = 0.2, 3


@dataclass(frozen=True)
class Draws:
    """Weighted draws (subjects, draws, parameters) for some subjects."""

    points: np.ndarray
    weights: np.ndarray  # each row adds up to 1
    log_evidence: np.ndarray
    slopes: np.ndarray | None

    @property
    def ess(self) -> np.ndarray:
        return 1 / dot(self.weights, self.weights)

    @property
    def pareto_k(self) -> np.ndarray:
        """The shape of the weights' tail, by Hill's estimator. Above 0.7 their mean cannot be trusted."""
        tail = min(self.weights.shape[1] // 5, int(3 * self.weights.shape[1] ** 0.5))
        largest = np.log(np.maximum(np.partition(self.weights, -tail - 1, axis=1)[:, -tail - 1 :], 1e-300))
        return largest[:, 1:].mean(axis=1) - largest[:, 0]

    def mean_of(self, values: np.ndarray) -> np.ndarray:
        return (self.weights[:, np.newaxis] @ values)[:, 0]

    def fitted(self, expected: Gaussians) -> tuple[Gaussians, np.ndarray, np.ndarray]:
        """The draws' mean and covariance, the trust in them from 0 to 1, and their weighted deviations.

        With few effective draws the covariance leans on the `expected` one.
        """
        mean = self.mean_of(self.points)
        deviations = self.points - mean[:, np.newaxis]
        weighted = (deviations * self.weights[:, :, np.newaxis]).mT
        trust = np.minimum(self.ess / (5 * mean.shape[1] + 5), 0.999)[:, np.newaxis, np.newaxis]
        return (
            Gaussians(mean, symmetric(trust * (weighted @ deviations) + (1 - trust) * expected.covariance)),
            trust,
            weighted,
        )


class Sampler:
    """The same evenly spread normal points serve every call, turned differently for each subject.

    So the E step is a smooth function of the group's parameters, and its errors cancel between subjects.
    """

    def __init__(self, objective: Objective, subjects: int, seed: int) -> None:
        self.objective, self.size, self.seed = objective, objective.size, seed
        turns, triangles = np.linalg.qr(np.random.default_rng([seed, 2]).normal(size=(subjects, self.size, self.size)))
        self._turns = turns * np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, np.newaxis]
        self._hard, self._calls = np.zeros(subjects, bool), 0

    def blocks(self, subjects: np.ndarray, draws: int) -> Iterator[np.ndarray]:
        step = max(1, _NUMBERS_AT_A_TIME // (draws * self.size))
        return (subjects[first : first + step] for first in range(0, len(subjects), step))

    def draw(self, subjects: np.ndarray, prior: Gaussians, expected: Gaussians, count: int, slopes: bool) -> Draws:
        widths = np.array([1.05, 1.2 + 1.2 / self.size**0.5])
        near, far = _normal_points(count, self.size, tuple(widths), self.seed)
        root, prior_root = np.linalg.cholesky(expected.covariance), np.linalg.cholesky(prior.covariance)
        points = np.concatenate(
            [
                expected.mean[:, np.newaxis] + near @ (root @ self._turns[subjects]).mT,
                prior.mean[:, np.newaxis] + far @ (prior_root @ self._turns[subjects]).mT,
            ],
            axis=1,
        )
        values, gradients = (
            self.objective.value_and_grad(points, subjects)
            if slopes
            else (self.objective.values(points, subjects), None)
        )
        with np.errstate(all="ignore"):
            from_expected, from_prior = (
                _distances(points, expected.mean, root),
                _distances(points, prior.mean, prior_root),
            )
            narrowing = np.log(np.diagonal(prior_root / root, axis1=1, axis2=2)).sum(axis=1, keepdims=True) + from_prior
            crowding = _SHARES[2]  # the proposal's density over the prior's
            for share, width in zip(_SHARES, widths, strict=False):
                crowding = crowding + share / width**self.size * np.exp(
                    np.minimum(narrowing - from_expected / width**2, 600)
                )
            if gradients is not None and not np.isfinite(gradients.sum()):
                usable = np.isfinite(gradients).all(axis=2)
                values, gradients = np.where(usable, values, -np.inf), np.where(usable[:, :, np.newaxis], gradients, 0)
            values = np.where(values < np.inf, np.maximum(values, -1e200), -1e200) - np.log(crowding)
            top = values.max(axis=1, keepdims=True)
            weights = np.exp(values - top)
            total = weights.sum(axis=1, keepdims=True)
            return Draws(points, weights / total, (top + np.log(total / count))[:, 0], gradients)

    def sites(self, prior: Gaussians, earlier: Sites, count: int) -> Sites:
        """New stand-ins for everyone's likelihood, which give the right posterior mean and covariance under `prior`."""
        found = Sites(np.empty_like(earlier.precision), np.empty_like(earlier.shift))
        expected = earlier.posterior(prior)
        for is_hard in (False, True):
            own_count = count * (4 if is_hard else 1)
            for some in self.blocks(np.flatnonzero(self._hard == is_hard), own_count):
                draws = self.draw(some, prior[some], expected[some], own_count, slopes=True)
                found.precision[some], found.shift[some] = _site(draws, prior[some], expected[some], earlier[some])
                if self._calls >= _CALLS_TO_ADAPT:
                    self._hard[some] |= draws.ess < _LEAST_SHARE * count
        self._calls += 1
        return found


def _site(draws: Draws, prior: Gaussians, expected: Gaussians, earlier: Sites) -> tuple[np.ndarray, np.ndarray]:
    """Match the posterior's moments, with the gradients at the draws as control variates.

    By Stein's identity, a regression of the gradient on the draws gives the same site as their moments do. It stays
    precise where the prior is far narrower than the likelihood, as when a spread collapses, and the moments do not.
    But it is noisy where the likelihood is far from Gaussian, and wrong where that jumps. So it counts for less the
    worse it fits, and is kept within sampling error of the moments.
    """
    assert draws.slopes is not None
    moments, trust, weighted = draws.fitted(expected)
    variances, axes = np.linalg.eigh(moments.covariance)
    variances = np.maximum(variances, 1e-14)
    sizes, sums = np.sqrt(variances), variances[:, :, np.newaxis] + variances[:, np.newaxis]
    slopes = np.clip(draws.slopes, -1e12, 1e12) @ axes
    slope = draws.mean_of(slopes)
    crossed = axes.mT @ (trust * (weighted @ slopes) - (1 - trust) * expected.covariance @ earlier.precision @ axes)
    precision = -(crossed + crossed.mT) / sums
    misfit = np.maximum(draws.mean_of(slopes**2) - slope**2 - times(precision**2, variances), 0) * variances * _DISTRUST
    pair_misfit = misfit[:, :, np.newaxis] * variances[:, np.newaxis]

    # Along the posterior's own axes and in its own units, its precision should be the identity and its slope zero.
    prior_precision, units = np.linalg.inv(prior.covariance), sizes[:, :, np.newaxis] * sizes[:, np.newaxis]
    excess = (precision + axes.mT @ prior_precision @ axes) * units - np.eye(len(sizes.T))
    pull = (slope - times(axes.mT @ prior_precision, moments.mean - prior.mean)) * sizes
    error = (3 / np.sqrt(draws.ess))[:, np.newaxis]
    reach = 1 + error * (1 + 0.3 * np.sqrt(len(sizes.T)))
    kept = with_eigenvalues_between(excess / (1 + (pair_misfit + pair_misfit.mT) / sums), 1 / reach - 1, reach - 1)
    precision = symmetric(axes @ (precision + (kept - excess) / units) @ axes.mT)
    slope = times(axes, slope + (np.clip(pull / (1 + misfit), -error, error) - pull) / sizes)
    return precision, slope + times(precision, moments.mean)


def _distances(points: np.ndarray, mean: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Half the squared Mahalanobis distance."""
    inverse = np.linalg.inv(root)
    return ((inverse @ points.mT - times(inverse, mean)[:, :, np.newaxis]) ** 2).sum(axis=1) / 2


@lru_cache(maxsize=16)
def _normal_points(count: int, size: int, widths: tuple[float, float], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Mirrored pairs: those for the expected posterior, already widened, and those for the prior."""
    rng, parts = np.random.default_rng([seed, 3]), []
    for share, width in zip(_SHARES, (*widths, 1.0), strict=True):
        half = width * np.vectorize(NormalDist().inv_cdf)(spread_points(int(count * share) // 2, size, rng))
        parts.append(np.concatenate([half, -half]))
    return np.concatenate(parts[:2]), parts[2]

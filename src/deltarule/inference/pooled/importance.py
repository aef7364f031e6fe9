"""The E step: each subject's posterior under a Gaussian prior, by importance sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy import special

from deltarule.core.parallel import run_in_threads
from deltarule.engine.objective import Objective
from deltarule.inference.optimiser import draw_quasi_random
from deltarule.inference.pooled.gaussians import Gaussians, Sites, dot, symmetric, times, with_eigenvalues_between

# Draws come from the expected posterior, from a tempered one that reaches along curved ridges, and from the prior,
# which bounds the weights.
_SHARES = np.array([4, 3, 1]) / 8
_TEMPERING, _PRIOR_IN_TAILS = 0.08, 0.7
_SETS = 41
_TRIALS_A_PASS = 10_000_000  # up to here, draws beyond the least number cost little
_NUMBERS_AT_A_TIME = 60_000
_DISTRUST = 8  # the regression's misfit has heavy tails, so a sample understates it
# A subject with fewer effective draws than this share gets four times as many.
_LEAST_SHARE = 0.1
_LEAST_DRAWS = 64  # for each parameter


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
    """The same evenly spread normal points serve every call, shifted and turned differently for each subject.

    So the E step is a smooth function of the group's parameters, and its errors cancel between subjects.
    """

    def __init__(self, objective: Objective, seed: int) -> None:
        self.objective, self.size, self.seed = objective, objective.size, seed
        subjects = objective.everyone.size
        # More parameters leave more corners to miss, and with few subjects less of the error cancels.
        wanted = max(8 * self.size**3, 8192 // subjects)
        self.count = 16 * (
            max(_LEAST_DRAWS * self.size, min(wanted, _TRIALS_A_PASS // objective.everyone.trials, 2048)) // 16
        )
        turns, triangles = np.linalg.qr(np.random.default_rng([seed, 2]).normal(size=(subjects, self.size, self.size)))
        self._turns = turns * np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, np.newaxis]
        self._hard = np.zeros(subjects, bool)

    def in_blocks(self, work: Callable[[np.ndarray], None], subjects: np.ndarray, count: int) -> None:
        """`work` on a few subjects at a time, on all cores, so that their `count` draws each stay in the cache."""
        step = max(1, _NUMBERS_AT_A_TIME // (count * self.size))
        run_in_threads(
            work, [subjects[first : first + step] for first in range(0, len(subjects), step)], self.objective.cores
        )

    def draw(self, subjects: np.ndarray, prior: Gaussians, expected: Gaussians, count: int, slopes: bool) -> Draws:
        tempered = _TEMPERING * np.linalg.inv(expected.covariance) + (_PRIOR_IN_TAILS - _TEMPERING) * np.linalg.inv(
            prior.covariance
        )
        means = expected.mean, expected.mean, prior.mean
        roots = [
            np.linalg.cholesky(c) for c in (expected.covariance, symmetric(np.linalg.inv(tempered)), prior.covariance)
        ]
        normals = [sets[subjects % _SETS] for sets in _normal_points(count, self.size, self.seed)]
        turned = [
            mean[:, np.newaxis] + z @ (root @ self._turns[subjects]).mT
            for mean, root, z in zip(means, roots, normals, strict=True)
        ]
        points = np.concatenate(turned, axis=1)
        if slopes:
            values, gradients = self.objective.value_and_grad(points, subjects)
        else:
            values, gradients = self.objective.values(points, subjects), None
        with np.errstate(all="ignore"):
            *proposals, of_prior = (_log_density(points, mean, root) for mean, root in zip(means, roots, strict=True))
            crowding = _SHARES[2]  # the proposal's density over the prior's
            for share, log_density in zip(_SHARES, proposals, strict=False):
                crowding = crowding + share * np.exp(np.minimum(log_density - of_prior, 600))
            if gradients is not None and not np.isfinite(gradients.sum()):
                usable = np.isfinite(gradients).all(axis=2)
                values, gradients = np.where(usable, values, -np.inf), np.where(usable[:, :, np.newaxis], gradients, 0)
            values = np.where(values < np.inf, np.maximum(values, -1e200), -1e200) - np.log(crowding)
            top = values.max(axis=1, keepdims=True)
            weights = np.exp(values - top)
            total = weights.sum(axis=1, keepdims=True)
            return Draws(points, weights / total, (top + np.log(total / count))[:, 0], gradients)

    def sites(self, prior: Gaussians, earlier: Sites, is_rough: bool) -> Sites:
        """New stand-ins for everyone's likelihood, which give the right posterior mean and covariance under `prior`.

        Rough ones, from few draws, serve while the group is still far from its estimates.
        """
        found = Sites(np.empty_like(earlier.precision), np.empty_like(earlier.shift))
        expected = earlier.posterior(prior)

        def update(count: int, some: np.ndarray) -> None:
            draws = self.draw(some, prior[some], expected[some], count, slopes=True)
            found.precision[some], found.shift[some] = _site(draws, prior[some], expected[some], earlier[some])
            if not is_rough:
                self._hard[some] |= draws.ess < _LEAST_SHARE * self.count

        for is_hard, count in ((False, _LEAST_DRAWS * self.size if is_rough else self.count), (True, 4 * self.count)):
            self.in_blocks(partial(update, count), np.flatnonzero(self._hard == is_hard), count)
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
    root, identity = np.linalg.cholesky(moments.covariance), np.eye(moments.mean.shape[1])
    # In the posterior's own units, where its precision should be the identity and its mean slope zero.
    slopes = np.clip(draws.slopes, -1e12, 1e12) @ root
    slope, inverse = draws.mean_of(slopes), np.linalg.inv(root)
    bends = -inverse @ (trust * (weighted @ slopes) - (1 - trust) * expected.covariance @ earlier.precision @ root)
    squares = (slopes * draws.weights[:, :, np.newaxis]).mT @ slopes - slope[:, :, np.newaxis] * slope[:, np.newaxis]
    misfits, axes = np.linalg.eigh(squares - bends.mT @ bends)
    misfits = np.maximum(misfits, 1e-30) * _DISTRUST
    # Along the misfit's axes, each cross term has two estimates; the one from the smoother slope counts for more.
    sums = misfits[:, :, np.newaxis] + misfits[:, np.newaxis]
    halves = axes.mT @ bends @ axes * misfits[:, :, np.newaxis] / sums
    precision, slope, basis = halves + halves.mT, times(axes.mT, slope), root @ axes
    pair_misfits = 2 * misfits[:, :, np.newaxis] * misfits[:, np.newaxis] / sums

    to_prior = np.linalg.solve(prior.covariance, basis)
    excess = precision + symmetric(basis.mT @ to_prior) - identity
    pull = slope - times(to_prior.mT, moments.mean - prior.mean)
    error = (3 / np.sqrt(draws.ess))[:, np.newaxis]
    reach = 1 + error * (1 + 0.3 * np.sqrt(len(identity)))
    precision = precision + with_eigenvalues_between(excess / (1 + pair_misfits), 1 / reach - 1, reach - 1) - excess
    slope = slope + np.clip(pull / (1 + misfits), -error, error) - pull
    back = inverse.mT @ axes
    precision = symmetric(back @ precision @ back.mT)
    return precision, times(back, slope) + times(precision, moments.mean)


def _log_density(points: np.ndarray, mean: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Of a Gaussian, but for a constant."""
    inverse = np.linalg.inv(root)
    standard = inverse @ points.mT - times(inverse, mean)[:, :, np.newaxis]
    return -0.5 * (standard**2).sum(axis=1) - np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1, keepdims=True)


@lru_cache(maxsize=4)
def _normal_points(count: int, size: int, seed: int) -> list[np.ndarray]:
    """For each part of the proposal, several sets of mirrored pairs: (sets, draws, parameters)."""
    rng, parts = np.random.default_rng([seed, 3]), []
    for share in _SHARES:
        half = special.ndtri((draw_quasi_random(int(count * share) // 2, size, rng) + rng.random((_SETS, 1, size))) % 1)
        parts.append(np.concatenate([half, -half], axis=1))
    return parts

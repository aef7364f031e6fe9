"""A quick pooled fit, for comparing hundreds of models or many starts: variational EM, then importance sampling.

The group is `em`'s without formulas: normal on the link scale, beside a class of guessers. Each unit's posterior is a
Gaussian that takes natural-gradient steps (Khan & Lin, 2017), with the gradient and the curvature averaged over a few
fixed points of it. So a start from a neighbouring model needs few steps, and kinks and ridges are smoothed over.
Everything is in standard units, in which a parameter's default prior has centre 0 and width 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import special

from deltarule.core.parallel import using_one_blas_thread
from deltarule.engine.objective import Inputs, Transform
from deltarule.inference.pooled.gaussians import Gaussians, dot, multiply, sum_log_diagonal, symmetrise
from deltarule.inference.pooled.mixed_model import mix_classes
from deltarule.inference.scales import Scale
from deltarule.rules import Quantity

FIRST_SD, FIRST_VARIANCE = 0.4, 0.01  # where a group's spread starts, and a unit's posterior
_MOST_STEPS, _FIRST_STEPS = 40, 4
_PATIENCE, _SETTLED = 3, 0.15  # so many steps must gain this much in the bound, for each root of the number of units
_HOPE = 3  # a fit is given up if this many times that gain would not reach its rival
_DAMPING = 0.7  # the weight of a step's new curvature
_LEAST_CURVATURE = -0.4  # as a share of the group's precision: a posterior may be wider than the group, within limits
_FALL_ALLOWED = 0.2  # a step that lowers a unit's bound by more is undone
_SHRINKAGE, _GROWTH, _SLOWEST_PACE = 0.4, 1.5, 0.25  # of steps, after a fall and after a rise
_LONGEST_MOVE, _MOST_SD_CHANGE, _MOST_LENGTHENING = 0.6, 1.4, 4  # in one step
_SD_PRIOR = 2 / 3  # the scale of `em`'s half-normal prior
_LARGEST_GRADIENT, _IMPOSSIBLE = 1e8, -1e100
_FIRST_SHARE, _MOST_SHARE = 0.01, 0.5  # of guessers; with more, a poor model would explain no one
_ROTATIONS = 31
_CORRELATIONS = np.tanh(np.linspace(-2, 2, 16))  # those that are tried, to 0.96 either way
_DEGREES, _WIDENING = 6, 1.1  # of Student's t, which importance draws come from
_NUMBERS_AT_A_TIME = 200_000


class Surface(Protocol):
    """Log-likelihoods at points (units, draws, size), as an `Objective` gives them."""

    def values(self, inputs: np.ndarray, subjects: np.ndarray) -> np.ndarray: ...
    def value_and_grad(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Group:
    mean: np.ndarray
    sd: np.ndarray
    guessers: float = _FIRST_SHARE

    def mix(self, evidence: np.ndarray, guessing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's log evidence in either class, and the probability that it guesses."""
        return mix_classes(evidence, guessing, special.logit(self.guessers))


@dataclass(frozen=True)
class QuickFit:
    group: Group
    posteriors: Gaussians
    mean_covariance: np.ndarray  # of the group's mean
    bound: float  # below the log evidence of all units


def make_gaussians(means: np.ndarray, variances: np.ndarray | float = FIRST_VARIANCE) -> Gaussians:
    """One for each row of `means`, without correlations."""
    return Gaussians(means, np.broadcast_to(variances, means.shape)[:, np.newaxis] * np.eye(means.shape[1]))


def make_transform(scales: Sequence[Scale]) -> Transform:
    def transform(inputs: Inputs) -> tuple[list[Quantity], Quantity]:
        values = [
            scale.link.with_own_bounds(np.mean).to_natural(
                inputs.constant(scale.centre) + inputs.constant(scale.width) * x
            )
            for scale, x in zip(scales, inputs.free(len(scales)), strict=True)
        ]
        return values, 0.0

    return transform


@using_one_blas_thread()
def fit_quickly(
    objective: Surface,
    group: Group,
    start: Gaussians,
    guessing: np.ndarray,
    holds_group: bool = False,
    rival: float = -np.inf,
) -> QuickFit:
    """From these posteriors, which had best be narrow. `guessing` is each unit's log evidence as a guesser.

    It stops early once its bound has no hope of reaching the `rival` one.
    """
    count, size = start.mean.shape
    normals, totals, mean_covariance = _make_cubature(count, size), list[float](), np.zeros((size, size))
    place = _expand(objective, start.mean, start.precision, normals)
    pace, reach = 1.0, np.ones(count)  # the share of a full step that the group takes, and that each unit does
    for step in range(_MOST_STEPS):
        bounds = place.compute_bounds(group)
        evidence, guesses = group.mix(bounds, guessing)
        totals.append(float(evidence.sum()))
        if step > _FIRST_STEPS and _is_over(totals, _SETTLED * np.sqrt(count), rival):
            break
        curvatures, axes = np.linalg.eigh(place.curvature * np.outer(group.sd, group.sd))
        curvature = _assemble(np.maximum(curvatures, _LEAST_CURVATURE), axes / group.sd[:, np.newaxis])
        if not holds_group:
            follows = np.ones(count)  # at first, or a poor start would make everyone a guesser
            if step >= _FIRST_STEPS:
                follows = 1 - guesses
                share = (guesses.sum() + _FIRST_SHARE) / (count + 1)
                group = replace(group, guessers=min(float(share), _MOST_SHARE))
            if step:
                pace = float(np.clip(pace * (_SHRINKAGE if totals[-1] < totals[-2] else _GROWTH), _SLOWEST_PACE, 1))
            covariance = _assemble(1 / (1 + np.maximum(curvatures, 0)), axes * group.sd[:, np.newaxis])
            move, mean_covariance = _move_mean(group, place, covariance, follows)
            sd = group.sd * _rescale_spreads(group, place, follows) ** pace if step else group.sd
            group = replace(group, mean=group.mean + pace * move, sd=sd)
        tried = _expand(objective, *_take_step(place, curvature, group, reach), normals)
        is_better = tried.compute_bounds(group) > place.compute_bounds(group) - _FALL_ALLOWED
        place = place.replace_where(is_better, tried)
        reach = np.where(is_better, np.minimum(_GROWTH * reach, 1.0), reach * _SHRINKAGE)
    posteriors = Gaussians(place.mean, symmetrise(np.linalg.inv(place.precision)))
    return QuickFit(group, posteriors, mean_covariance, totals[-1])


@using_one_blas_thread()
def estimate_evidence(objective: Surface, fit: QuickFit, draws: int, seed: int) -> np.ndarray:
    """Each unit's log evidence as a follower of the model."""
    count, size = fit.posteriors.mean.shape
    rng, evidence = np.random.default_rng(seed), np.empty(count)
    for units in np.array_split(np.arange(count), min(count, 1 + count * draws * size // _NUMBERS_AT_A_TIME)):
        points, log_weights = _draw_points(fit.posteriors[units], fit.group, draws, rng)
        values = np.nan_to_num(objective.values(points, units), nan=_IMPOSSIBLE, neginf=_IMPOSSIBLE)
        evidence[units] = special.logsumexp(values + log_weights, axis=1)
    return evidence


def allow_for_correlation(fit: QuickFit, evidence: np.ndarray, guessing: np.ndarray) -> np.ndarray:
    """Each unit's log evidence, with the likeliest correlation between two parameters if that pays its way by BIC.

    Otherwise a further mechanism could win by standing in for the correlation. `evidence` is that as a follower.
    """
    group, (count, size) = fit.group, fit.posteriors.mean.shape
    best, guesses = group.mix(evidence, guessing)
    if size < 2:
        return best
    means, covariances = (
        (fit.posteriors.mean - group.mean) / group.sd,
        fit.posteriors.covariance / np.outer(group.sd, group.sd),
    )
    follows = (1 - guesses)[:, np.newaxis, np.newaxis]
    scores = follows * (covariances + means[:, :, np.newaxis] * means[:, np.newaxis])
    tests = np.triu(scores.sum(axis=0) ** 2 / (scores**2).sum(axis=0), 1)
    pair = list(np.unravel_index(np.nan_to_num(tests).argmax(), tests.shape))
    means, covariances = means[:, pair], covariances[:, pair][:, :, pair]
    cost = np.log(count) / 2 + np.log(math.comb(size, 2))
    for correlation in _CORRELATIONS:
        # The mean, over a unit's posterior, of the correlated density over the independent one.
        change = np.linalg.inv([[1, correlation], [correlation, 1]]) - np.eye(2)
        stretch = np.eye(2) + covariances @ change
        squares = dot(means @ change, multiply(np.linalg.inv(stretch), means))
        gains = -(np.linalg.slogdet(stretch)[1] + squares + np.log1p(-(correlation**2))) / 2
        other = group.mix(evidence + gains, guessing)[0] - cost / count
        if other.sum() > best.sum():
            best = other
    return best


def _draw_points(
    posteriors: Gaussians, group: Group, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Heavy-tailed points (units, draws, size) in mirrored pairs, with log weights that stand for the group."""
    count, size = posteriors.mean.shape
    half = rng.standard_normal((count, draws // 2, size))
    half *= np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (count, draws // 2, 1)))
    log_density = (
        special.gammaln((_DEGREES + size) / 2)
        - special.gammaln(_DEGREES / 2)
        - size / 2 * np.log(_DEGREES / 2 * _WIDENING**2)
        - (_DEGREES + size) / 2 * np.log1p(dot(half, half) / _DEGREES)
        - np.linalg.slogdet(posteriors.covariance)[1][:, np.newaxis] / 2
    )
    points = posteriors.locate(_WIDENING * np.concatenate([half, -half], axis=1))
    standard = (points - group.mean) / group.sd
    log_prior = -dot(standard, standard) / 2 - np.log(group.sd).sum()
    return points, log_prior - np.tile(log_density, 2) - np.log(points.shape[1])


def _is_over(totals: list[float], tolerance: float, rival: float) -> bool:
    """Whether the bound has settled, or has no hope. It may waver, since the cubature is not exact."""
    best = max(totals)
    gain = best - max(totals[:-_PATIENCE])
    return (gain < tolerance or best + _HOPE * gain < rival) and totals[-1] > best - tolerance


def _make_cubature(count: int, size: int) -> np.ndarray:
    """Mirrored points with a normal's mean and covariance (Arasaratnam & Haykin, 2009), turned in several ways."""
    rotations = np.linalg.qr(np.random.default_rng(0).standard_normal((_ROTATIONS, size, size)))[0]
    return np.asarray(np.sqrt(size) * np.concatenate([rotations, -rotations], axis=1))[np.arange(count) % _ROTATIONS]


@dataclass(frozen=True)
class _Expansion:
    """Each unit's posterior; and its log-likelihood, gradient and minus its Hessian, averaged over that."""

    mean: np.ndarray
    precision: np.ndarray
    variances: np.ndarray
    entropy: np.ndarray  # without its constant
    values: np.ndarray
    gradients: np.ndarray
    curvature: np.ndarray

    def measure_squares(self, group: Group) -> np.ndarray:
        """The mean squared distance from the group's mean, in its spreads."""
        return np.asarray((self.variances + (self.mean - group.mean) ** 2) / group.sd**2)

    def compute_bounds(self, group: Group) -> np.ndarray:
        """The lower bound of each unit's log evidence."""
        log_prior = -((self.measure_squares(group) - 1) / 2 + np.log(group.sd)).sum(axis=1)
        return np.asarray(self.values + log_prior + self.entropy)

    def replace_where(self, condition: np.ndarray, other: "_Expansion") -> "_Expansion":
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return _Expansion(*(np.where(condition, new.T, old.T).T for new, old in pairs))


def _expand(objective: Surface, mean: np.ndarray, precision: np.ndarray, normals: np.ndarray) -> _Expansion:
    """The Hessian comes from the gradients, by Stein's identity."""
    root = np.linalg.cholesky(precision)
    inverse_root = np.linalg.inv(root)
    values, gradients = objective.value_and_grad(mean[:, np.newaxis] + normals @ inverse_root)
    values = np.nan_to_num(values, nan=_IMPOSSIBLE, neginf=_IMPOSSIBLE)
    gradients = np.clip(np.nan_to_num(gradients), -_LARGEST_GRADIENT, _LARGEST_GRADIENT)
    hessian = symmetrise(gradients.mT @ normals @ root.mT) / normals.shape[1]
    variances, entropy = (inverse_root**2).sum(axis=1), -sum_log_diagonal(root)
    return _Expansion(mean, precision, variances, entropy, values.mean(axis=1), gradients.mean(axis=1), -hessian)


def _take_step(
    place: _Expansion, curvature: np.ndarray, group: Group, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """New means, by Newton's step, and precisions that are part of the way to what the curvature says."""
    share = _DAMPING * reach[:, np.newaxis, np.newaxis]
    precision = place.precision + share * (curvature + np.diag(group.sd**-2) - place.precision)
    gradients = place.gradients - (place.mean - group.mean) / group.sd**2
    moves = np.linalg.solve(precision, gradients[:, :, np.newaxis])[:, :, 0]
    return place.mean + reach[:, np.newaxis] * _shorten(moves), precision


def _move_mean(
    group: Group, place: _Expansion, covariance: np.ndarray, follows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's step with the units free to follow, and the mean's posterior covariance."""
    precision = group.sd**-2
    moves = _shorten(multiply(covariance, place.gradients - precision * (place.mean - group.mean)))
    gradient = precision * (follows @ (place.mean + moves - group.mean)) - group.mean
    shrunk = np.tensordot(follows, covariance, 1) * np.outer(precision, precision)
    mean_covariance = np.linalg.inv(np.diag(1 + follows.sum() * precision) - shrunk)
    return _shorten(mean_covariance @ gradient), mean_covariance


def _rescale_spreads(group: Group, place: _Expansion, follows: np.ndarray) -> np.ndarray:
    """EM's step, lengthened as far as the data leave a unit's value open (Salakhutdinov & Roweis, 2003)."""
    ratio = (follows @ place.measure_squares(group) + 1) / (follows.sum() + (group.sd / _SD_PRIOR) ** 2)
    open_share = np.minimum(follows @ place.variances / group.sd**2 / (follows.sum() + 1), 1 - 1 / _MOST_LENGTHENING)
    return np.asarray(np.clip(ratio ** (0.5 / (1 - open_share)), 1 / _MOST_SD_CHANGE, _MOST_SD_CHANGE))


def _assemble(values: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.asarray((axes * values[:, np.newaxis]) @ axes.mT)


def _shorten(moves: np.ndarray) -> np.ndarray:
    return np.asarray(moves / np.maximum(np.abs(moves).max(axis=-1, keepdims=True) / _LONGEST_MOVE, 1))

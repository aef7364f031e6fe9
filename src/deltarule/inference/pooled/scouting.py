"""Where `em` starts with a rich model: the best of many quick variational fits of the group.

Such a model's mechanisms can share out the work in several ways, each of which is a mode of the whole group. `em` stays
in the one where it starts, and nothing near that shows the others. The first fits start far apart, and the later ones
from the best so far with some of its values changed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from deltarule.core import progress
from deltarule.engine.running import SINGLE_LANES
from deltarule.inference.pooled.gaussians import Sites, multiply
from deltarule.inference.pooled.importance import Likelihoods
from deltarule.inference.pooled.variational import (
    FIRST_SD,
    Group,
    QuickFit,
    estimate_evidence,
    fit_quickly,
    make_gaussians,
)

_SPREAD_OUT, _REDRAWN, _FINALISTS = 6, 10, 3  # fits; only the last are of everyone
_MOST_UNITS = 128
_SCATTER, _SHARE_REDRAWN = 0.7, 0.4
# Losses of log evidence for each unit, beside the best fit's: one that two fits of the same mode can show; one that a
# lower bound can make up; and one that shows that a fit never got going.
_ALIKE, _SLACK, _STALLED = 0.15, 0.3, 10.0
_APART = 2.0  # in standard deviations
_DRAWS = 256


@dataclass(frozen=True)
class _Scout:
    fit: QuickFit
    evidence: np.ndarray  # of each unit, as a follower of the model
    total: float  # with the guessers


@dataclass(frozen=True)
class _Sample:
    """Some units, with their log evidence as guessers. Their likelihoods may be rounded."""

    likelihoods: Likelihoods
    units: np.ndarray
    guessing: np.ndarray

    def values(self, inputs: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        return self.likelihoods.evaluate_draws(inputs, self.units[subjects], False)[0]

    def value_and_grad(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = inputs.shape[1]
        padding = -count % SINGLE_LANES if self.likelihoods.rounds else 0
        padded = np.pad(inputs, ((0, 0), (0, padding), (0, 0)), "edge")
        values, gradients = self.likelihoods.differentiate_draws(padded, self.units)
        return values[:, :count], gradients[:, :count]

    def scout(self, group: Group, rivals: list[_Scout], seed: int) -> _Scout:
        count, bound = len(self.units), max((own.fit.bound for own in rivals), default=-np.inf)
        start = make_gaussians(np.tile(group.mean, (count, 1)))
        fit = fit_quickly(self, group, start, self.guessing, rival=bound - _SLACK * count)
        evidence = estimate_evidence(self, fit, _DRAWS, seed)
        return _Scout(fit, evidence, float(fit.group.mix(evidence, self.guessing)[0].sum()))


def scout_modes(likelihoods: Likelihoods, guessing: np.ndarray, seed: int) -> tuple[Sites, np.ndarray]:
    """Sites that give the best fit's posteriors, and which coefficients are far from there in one about as good.

    `guessing` is each unit's log evidence as a guesser.
    """
    rng, count, size = np.random.default_rng([seed, 5]), len(guessing), likelihoods.objective.size
    some = np.sort(rng.permutation(count)[:_MOST_UNITS])
    sample, scouts = _Sample(likelihoods, some, guessing[some]), list[_Scout]()
    for number, centre in enumerate(_propose_starts(scouts, size, rng)):
        progress.report("Looking for the group's modes", number, 1 + _SPREAD_OUT + _REDRAWN + size)
        scouts.append(sample.scout(Group(centre, np.full(size, FIRST_SD)), scouts, seed))
        scouts.sort(key=lambda own: -own.total)
    is_disputed = _measure_distances(_list_within(scouts, _ALIKE)).max(axis=0) > _APART
    if len(some) < count:
        everyone = _Sample(likelihoods, np.arange(count), guessing)
        scouts = [everyone.scout(own.fit.group, [], seed) for own in scouts[:_FINALISTS]]
    best = max(scouts, key=lambda own: own.total)
    group = make_gaussians(np.tile(best.fit.group.mean, (count, 1)), best.fit.group.sd**2)
    posteriors = best.fit.posteriors
    gradient = multiply(posteriors.precision, posteriors.mean - group.mean)
    return Sites.fit(posteriors.precision - group.precision, gradient, group, best.evidence), is_disputed


def _propose_starts(scouts: list[_Scout], size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """`scouts` is kept up to date meanwhile, with the best first."""
    yield np.zeros(size)
    levels = _SCATTER * special.ndtri((np.arange(_SPREAD_OUT) + 0.5) / _SPREAD_OUT)
    yield from rng.permuted(np.tile(levels, (size, 1)), axis=1).T  # a Latin hypercube
    if _have_one_mode(scouts):
        return
    for _ in range(_REDRAWN):
        yield np.where(rng.random(size) < _SHARE_REDRAWN, rng.normal(0, _SCATTER, size), scouts[0].fit.group.mean)
    for at in range(size):  # another fit may have this value right, and the rest wrong
        started = _list_within(scouts, _STALLED)
        if (is_apart := _measure_distances(started)[:, at] > _APART).any():
            best, other = (started[number].fit.group.mean for number in (0, is_apart.argmax()))
            yield np.where(np.arange(size) == at, other, best)


def _list_within(scouts: list[_Scout], loss: float) -> list[_Scout]:
    """The best, which comes first, and those that lose no more than this for each unit."""
    return [own for own in scouts if own.total >= scouts[0].total - loss * len(own.evidence)]


def _have_one_mode(scouts: list[_Scout]) -> bool:
    started = _list_within(scouts, _STALLED)
    return 2 * len(started) > len(scouts) and bool(_measure_distances(started).max() < _APART / 2)


def _measure_distances(scouts: list[_Scout]) -> np.ndarray:
    """From the first's group to each one's, (scouts, coefficients), in the sd of a difference between their members."""
    means = np.array([own.fit.group.mean for own in scouts])
    variances = np.array([own.fit.group.sd**2 + np.diag(own.fit.mean_covariance) for own in scouts])
    return np.asarray(np.abs(means - means[0]) / np.sqrt(variances + variances[0]))

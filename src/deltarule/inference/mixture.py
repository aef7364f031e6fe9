"""Shares of people, from several models fitted together as a mixture (Piray et al., 2019).

A model that was fitted to everyone has stretched to cover those who do not follow it, so its evidence for them says
little. Here each model's means and spreads are estimated again, from its own followers. Each subject's evidence is a
Gaussian function of each mean and spread, as `em` left it, so no trials are needed.

Nested models leave several modes, between which a chain would not pass. So subjects join one at a time in a particle
filter (Fearnhead, 2004), with the means and spreads summed out, and Gibbs sweeps then renew the particles.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

# The changes in a log spread that are summed over. They are finest near the fit's own.
LOG_SD_CHANGES = np.array([-3, -1.6, -0.8, -0.35, -0.12, 0, 0.12, 0.35, 0.8, 1.5, 2.3])
# Of the Dirichlet prior on the shares. Under 1, a model that adds nothing is left empty (Rousseau & Mengersen, 2011).
CONCENTRATION = 0.2
_PARTICLES = 400
_FIRST_RENEWAL, _RENEWAL_GROWTH = 8, 1.5  # in subjects
_SWEEPS, _LAST_SWEEPS = 2, 12


@dataclass(frozen=True)
class Component:
    """One model, in standard units, as the tables that a fit saves.

    Attributes:
        subjects: A row for each: the `log_evidence` at the fit's means and spreads. Then for each parameter, by
            number: its `gradient_0` in the mean, minus its second derivative `weight_0`, a `steeper_0` one that
            keeps it within reach of what the trials allow, and the spread `sd_0`.
        priors: A row for each parameter: the `mean`, as a change from the fit's, its `precision`, and the log
            probability `mass_0`, `mass_1`, ... of each change in the spread.
    """

    subjects: pd.DataFrame
    priors: pd.DataFrame

    @classmethod
    def without_parameters(cls, log_evidence: pd.Series) -> "Component":
        return cls(log_evidence.to_frame("log_evidence"), pd.DataFrame(columns=["mean", "precision"], dtype=float))


def sample_counts(components: Sequence[Component], rng: np.random.Generator) -> np.ndarray:
    """Posterior draws (draws, models) of how many subjects follow each model."""
    order = rng.permutation(len(components[0].subjects))
    mixture = _Particles([Component(component.subjects.iloc[order], component.priors) for component in components], rng)
    renewal = _FIRST_RENEWAL
    for subject in range(len(order)):
        mixture.add(subject)
        if subject + 1 >= renewal and subject + 1 < len(order):
            for _ in range(_SWEEPS):
                mixture.sweep(subject + 1)
            renewal = int(renewal * _RENEWAL_GROWTH)
    return np.concatenate([mixture.sweep(len(order)) for _ in range(_LAST_SWEEPS)])


class _Particles:
    """The models' parameters are stacked. A particle has, for each and at each spread, a quadratic in its mean."""

    def __init__(self, components: Sequence[Component], rng: np.random.Generator) -> None:
        self.rng, self.evidence = rng, np.column_stack([own.subjects["log_evidence"] for own in components])
        self.model_of = np.concatenate([np.full(len(own.priors), at) for at, own in enumerate(components)])
        self.membership = np.eye(len(components))[self.model_of]
        self.terms = np.concatenate([_expand(own) for own in components], axis=2)  # (3, subjects, parameters, spreads)
        self.prior = np.concatenate([_expand_prior(own) for own in components], axis=1)[:, np.newaxis]
        self.sums, self.counts = self.prior.repeat(_PARTICLES, axis=1), np.zeros((_PARTICLES, len(components)))
        self.totals, self.log_weights = _sum_out(self.sums), np.zeros(_PARTICLES)

    def add(self, subject: int) -> None:
        sums = self.sums + self.terms[:, np.newaxis, subject]
        totals = _sum_out(sums)
        odds = self.evidence[subject] + np.log(CONCENTRATION + self.counts) + (totals - self.totals) @ self.membership
        models = self._choose(odds)
        self.counts[np.arange(_PARTICLES), models] += 1
        has_joined = models[:, np.newaxis] == self.model_of
        self.sums[:, has_joined], self.totals[has_joined] = sums[:, has_joined], totals[has_joined]
        self.log_weights += _log_sum(odds)
        if 1 / (special.softmax(self.log_weights) ** 2).sum() < _PARTICLES / 2:
            self._resample()

    def sweep(self, subjects: int) -> np.ndarray:
        """Draw the spreads, means and shares, and then who follows which model. Returns the counts."""
        self._resample()
        spreads, parameters = self._choose(_integrate(self.sums)), np.arange(len(self.model_of))
        _, shift, precision = np.take_along_axis(self.sums, spreads[np.newaxis, ..., np.newaxis], axis=3)[..., 0]
        means = shift / precision + self.rng.normal(size=shift.shape) / np.sqrt(precision)
        powers = np.stack([np.ones_like(means), means, -(means**2) / 2])
        picked = powers[..., np.newaxis] * (spreads[..., np.newaxis] == np.arange(len(LOG_SD_CHANGES)))
        odds = self.evidence[:subjects] + np.log(self.rng.gamma(CONCENTRATION + self.counts) + 1e-300)[:, np.newaxis]
        own = [parameters[self.model_of == model] for model in range(odds.shape[2])]
        for model, some in enumerate(own):
            odds[..., model] += np.tensordot(picked[:, :, some], self.terms[:, :subjects, some], ([0, 2, 3], [0, 2, 3]))
        models = self._choose(odds)
        for model, some in enumerate(own):
            follows = 1.0 * (models == model)
            self.counts[:, model] = follows.sum(axis=1)
            added = np.tensordot(follows, self.terms[:, :subjects, some], (1, 1)).swapaxes(0, 1)
            self.sums[:, :, some] = self.prior[:, :, some] + added
        self.totals = _sum_out(self.sums)
        return self.counts.copy()

    def _choose(self, log_odds: np.ndarray) -> np.ndarray:
        below = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True)).cumsum(axis=-1)
        return np.asarray((below < self.rng.random((*below.shape[:-1], 1)) * below[..., -1:]).sum(axis=-1))

    def _resample(self) -> None:
        points = (np.arange(_PARTICLES) + self.rng.random()) / _PARTICLES
        kept = np.searchsorted(special.softmax(self.log_weights).cumsum()[:-1], points)
        self.sums, self.counts, self.totals = self.sums[:, kept], self.counts[kept], self.totals[kept]
        self.log_weights = np.zeros(_PARTICLES)


def _expand(component: Component) -> np.ndarray:
    """At each spread: when the mean moves by x, log evidence changes by `height + shift*x - precision*x**2/2`."""
    gradients, weights, steeper, sds = (
        component.subjects[[f"{name}_{at}" for at in range(len(component.priors))]].to_numpy(float)[..., np.newaxis]
        for name in ("gradient", "weight", "steeper", "sd")
    )
    added = sds**2 * np.expm1(2 * LOG_SD_CHANGES)
    volume, stretch = (np.maximum(1 + own * added, np.exp(2 * LOG_SD_CHANGES.min())) for own in (weights, steeper))
    return np.stack([(gradients**2 * added / stretch - np.log(volume)) / 2, gradients / stretch, steeper / stretch])


def _expand_prior(component: Component) -> np.ndarray:
    mean, precision = (component.priors[[name]].to_numpy(float) for name in ("mean", "precision"))
    masses = component.priors.reindex(columns=[f"mass_{at}" for at in range(len(LOG_SD_CHANGES))]).to_numpy(float)
    return np.stack(np.broadcast_arrays(masses, mean * precision, precision))


def _integrate(sums: np.ndarray) -> np.ndarray:
    height, shift, precision = sums
    return np.asarray(height + (shift * shift / precision - np.log(precision)) / 2)


def _sum_out(sums: np.ndarray) -> np.ndarray:
    return _log_sum(_integrate(sums))


def _log_sum(logarithms: np.ndarray) -> np.ndarray:
    """SciPy's takes ten times as long on arrays this small."""
    top = logarithms.max(axis=-1)
    return np.asarray(top + np.log(np.exp(logarithms - top[..., np.newaxis]).sum(axis=-1)))

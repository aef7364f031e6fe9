"""From the group's mode to the posterior of its spreads, with more draws wherever its shape shows them to be needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from deltarule.core import progress
from deltarule.inference.pooled.expectation import UnitSampler, round_count
from deltarule.inference.pooled.gaussians import Gaussians, Sites
from deltarule.inference.pooled.iteration import Mode, average_sites, find_mode, refine_mode
from deltarule.inference.pooled.mixed_model import MixedModel
from deltarule.inference.pooled.spread_posterior import Point, SpreadPosterior, Survey

_FEWER_TO_EXPLORE = 4  # than the mode's draws, since the noise cancels
# Units x the posterior variance of a log spread, which is 0.5 if they are measured exactly. Beyond this they say so
# little that the bias of few draws would rival it.
_VAGUE = 4.0
_NOISY = 0.1  # the Monte Carlo error of a spread with the usual draws, beyond which differences are noisy too
_MOST_MOVES = 2
_SURPRISE = 0.5  # the share by which a fall in the slope may differ from what the sites foretold
_TOO_FLAT = 0.3  # a share of the expected fall
_SWEEPS, _MOST_EFFORT = 2, 3  # of new draws at a wider spread; the second is a multiple of the usual draws
_SEARCH = 2  # sweeps that a search for peaks costs, with the sweep that takes them in
_AFFORDABLE = 5e9  # in draws x trials x coefficients, for all the new draws at wider spreads: a few seconds


def explore_spreads(mode: Mode, sampler: UnitSampler) -> tuple[Mode, SpreadPosterior]:
    """On a plateau the steps are so short that they pass for rest. The posterior then lies beyond the points that were
    surveyed, and the search goes on from there.
    """
    for _ in range(_MOST_MOVES):
        mode, posterior = _survey(mode, sampler)
        if not (mode.converged and (beyond := posterior.find_beyond()).any()):
            return mode, posterior
        mode = find_mode(mode.model.refit(mode.model.spreads + beyond), sampler)
    mode, posterior = _survey(mode, sampler)
    return replace(mode, error=np.inf) if posterior.find_beyond().any() else mode, posterior


def _survey(mode: Mode, sampler: UnitSampler) -> tuple[Mode, SpreadPosterior]:
    survey = Survey(mode.model, _Visitor(mode, sampler).visit)
    posterior = SpreadPosterior(mode.model, survey)
    refined = refine_mode(mode, sampler, posterior.widening)
    return refined, posterior if refined.model is mode.model else SpreadPosterior(refined.model, survey)


class _Visitor:
    """The spreads that bear directly on the units get an E step at each point; for the others the sites serve.

    They do not where they show little of the expected curvature, as for a group's own spread when many have an excess.
    """

    def __init__(self, mode: Mode, sampler: UnitSampler) -> None:
        self._mode, self._sampler, self._budget = mode, sampler, _AFFORDABLE
        model, hierarchy = mode.model, mode.model.hierarchy
        self._direct = (hierarchy.sessions if model.sessions else hierarchy.subjects).sds
        self._is_vague = len(sampler.everyone) * model.spread_sds**2 > _VAGUE
        self._count = min(mode.count, _MOST_EFFORT * sampler.usual_count)
        self._is_noisy = mode.errors * np.sqrt(mode.averaged * mode.count / sampler.usual_count) > _NOISY
        self._frozen = cache(self._freeze_draws)

    def visit(self, at: int, axis: np.ndarray, curvature: float, step: float) -> Point:
        model = self._mode.model
        progress.report("Exploring the spreads", at, model.hierarchy.n_spreads)
        held = model.refit(model.spreads + step * axis)
        foretold = (held.gradient - model.gradient) @ axis
        if at not in self._direct and -foretold / step > _TOO_FLAT * curvature:
            return Point(held, model)
        move_sites, baseline = self._frozen(bool(self._is_vague[at]))
        moved = held.refit(sites=move_sites(held.cavities))
        found = (moved.gradient - baseline.gradient) @ axis
        is_surprising = abs(found - foretold) > _SURPRISE * abs(foretold)
        may_have_peaks = bool(self._is_vague[at] and self._sampler.peaks.has_two.any())
        cost = (_SWEEPS + may_have_peaks * _SEARCH) * self._count * self._sampler.work
        if step > 0 and (self._is_noisy[at] or is_surprising or may_have_peaks) and cost <= self._budget:
            self._budget -= cost
            return Point(self._draw_afresh(moved, may_have_peaks), None)
        start = held.coefficients + baseline.coefficients - model.coefficients
        return Point(moved, baseline, moved.compute_pull(start))

    def _freeze_draws(self, are_many: bool) -> tuple[Callable[[Gaussians], Sites], MixedModel]:
        """Their E step, and the model that it gives at the mode."""
        model, sampler = self._mode.model, self._sampler
        least, share = (2, self._mode.count) if are_many else (1, sampler.usual_count)
        count = max(least * sampler.least_count, round_count(share / _FEWER_TO_EXPLORE))
        move_sites = sampler.freeze_draws(model.cavities, model.sites, count)
        return move_sites, model.refit(sites=move_sites(model.cavities))

    def _draw_afresh(self, model: MixedModel, may_have_peaks: bool) -> MixedModel:
        """Likelihoods far from Gaussian have tails and peaks, which a wider spread opens and moved draws miss."""
        sampler, count = self._sampler.fork(), self._count
        if may_have_peaks:
            sampler.look_for_peaks(model.cavities, model.sites)
            model = average_sites(model, sampler, count, 0, 1)
        return average_sites(model, sampler, count, 0, _SWEEPS)

"""Empirical Bayes by an accelerated Monte Carlo EM.

The E step summarises each subject's likelihood as a Gaussian that gives the right posterior moments, and the M step
takes a Newton step in the mixed model that those make. It has the fixed point of plain EM, and reaches it in about ten
steps where that can take hundreds.
"""

from dataclasses import dataclass

import numpy as np

from deltarule.core import progress
from deltarule.engine.objective import Inputs, Objective
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.optimiser import draw_quasi_random, estimate_information, maximise
from deltarule.inference.pooled.gaussians import Gaussians, Sites, dot, times, with_eigenvalues_between
from deltarule.inference.pooled.hierarchy import Hierarchy
from deltarule.inference.pooled.importance import Sampler
from deltarule.inference.pooled.mixed_model import MixedModel
from deltarule.inference.pooled.spread_posterior import SpreadPosterior
from deltarule.inference.pooled.subject_posteriors import SubjectPosteriors, subject_posteriors
from deltarule.rules import Quantity

MOST_STEPS = 60
_SETTLED, _NEARLY_SETTLED = 0.1, 0.7  # a step, in posterior standard deviations
_LONGEST_STEP = 0.7
_TITLE = "Fitting the group"


@dataclass(frozen=True)
class Empirical:
    coefficients: np.ndarray  # draws
    spreads: np.ndarray
    sites: Sites
    prior: Gaussians  # each subject's, given the others
    subjects: SubjectPosteriors
    marginal_likelihood: float
    log_evidence: float
    converged: bool


def fit_empirically(scored: ScoredModel, hierarchy: Hierarchy, seed: int) -> Empirical:
    objective = _objective(scored, hierarchy)
    steps = _Steps(hierarchy, Sampler(objective, seed))
    mode, converged = steps.to_the_mode(_first_sites(scored, hierarchy, objective, seed))
    posterior = SpreadPosterior(mode, lambda spreads: steps.moved(mode, spreads))
    coefficients, spreads = posterior.draws(np.random.default_rng([seed, 4]))

    # Subjects are shrunk by the spreads' mean variance, which with few of them is well above the mode's.
    typical = spreads.mean(axis=0)
    sds = slice(len(hierarchy.spreads))
    typical[sds] = np.log(np.exp(2 * spreads[:, sds]).mean(axis=0)) / 2
    last = steps.moved(mode, typical)
    concave = MixedModel(hierarchy, typical, last.concave_sites(), last.coefficients)
    prior = concave.left_out()
    subjects = subject_posteriors(steps.sampler, hierarchy, prior, concave.sites.posterior(prior))
    for lost in np.flatnonzero(subjects.log_evidence < -1e100)[:1]:
        scored.explain(lost, subjects.mean[lost])
    marginal, joint = concave.log_evidences(prior, subjects.log_evidence, last.covariance)
    progress.report(_TITLE, 1, 1)
    return Empirical(
        coefficients,
        spreads,
        concave.sites,
        prior,
        subjects,
        marginal,
        joint - posterior.log_density(typical),
        converged,
    )


def predictive_density(scored: ScoredModel, hierarchy: Hierarchy, early: Empirical, seed: int) -> np.ndarray:
    """The log density of each subject's trials beyond those that `early` was fitted to."""
    sampler = Sampler(_objective(scored, hierarchy), seed)
    whole = subject_posteriors(sampler, hierarchy, early.prior, early.sites.posterior(early.prior))
    return whole.log_evidence - early.subjects.log_evidence


def _objective(scored: ScoredModel, hierarchy: Hierarchy) -> Objective:
    def transform(inputs: Inputs) -> tuple[list[Quantity], Quantity]:
        return hierarchy.with_numbers(inputs.constant).natural(inputs.free(len(hierarchy.names))), 0.0

    return scored.objective(transform)


class _Steps:
    def __init__(self, hierarchy: Hierarchy, sampler: Sampler) -> None:
        self.hierarchy, self.sampler, self.taken = hierarchy, sampler, 0

    def to_the_mode(self, sites: Sites) -> tuple[MixedModel, bool]:
        hierarchy = self.hierarchy
        spreads = np.r_[
            np.full(len(hierarchy.spreads), np.log(0.5)), np.zeros(hierarchy.n_spreads - len(hierarchy.spreads))
        ]
        model = MixedModel(hierarchy, spreads, sites, np.zeros(hierarchy.n_coefficients))
        for _ in range(3):
            model = MixedModel(hierarchy, spreads, sites, model.coefficients)
        coefficients = slice(hierarchy.n_coefficients)
        gains, last_move = np.ones(hierarchy.n_coefficients + len(spreads)), np.inf
        is_rough = True
        for step in range(MOST_STEPS):
            new = self.moved(model, spreads, is_rough)
            move = new.coefficients - model.coefficients
            sizes = np.sqrt(np.diag(new.covariance))
            if len(spreads):
                slope, bends = new.spread_derivatives()
                move, sizes = np.r_[move, np.linalg.solve(bends, slope)], np.r_[sizes, np.diag(bends) ** -0.5]
            if np.abs(move / sizes).max() < _SETTLED and not is_rough:
                return new, True
            is_rough = is_rough and np.abs(move / sizes).max() > _NEARLY_SETTLED and step < MOST_STEPS // 4
            # A step much like the last one was too short, and one that undoes it too long.
            repeated = np.where(np.abs(move / sizes) > _SETTLED / 2, move / (last_move + 1e-300), 0)
            gains, last_move = np.clip(gains / np.clip(1 - repeated, 0.6, 2), 0.1, 4), move
            gains[coefficients] = np.minimum(gains[coefficients], 1)
            spreads = spreads + np.clip(gains * move, -_LONGEST_STEP, _LONGEST_STEP)[coefficients.stop :]
            share = gains[coefficients].min()
            blend = model.concave_sites().towards(new.concave_sites(), share)
            model = new if share == 1 else MixedModel(hierarchy, new.spreads, blend, model.coefficients)
        return new, False

    def moved(self, model: MixedModel, spreads: np.ndarray, is_rough: bool = False) -> MixedModel:
        """The mixed model after an E step at other spreads."""
        self.taken += 1
        progress.report(_TITLE, self.taken, max(self.taken + 3, 12 + 2 * len(spreads)))
        guess = MixedModel(self.hierarchy, spreads, model.concave_sites(), model.coefficients)
        sites = self.sampler.sites(guess.left_out(), guess.sites, is_rough)
        return MixedModel(self.hierarchy, spreads, sites, guess.coefficients)


def _first_sites(scored: ScoredModel, hierarchy: Hierarchy, objective: Objective, seed: int) -> Sites:
    """Each subject's likelihood expanded where it and the default prior peak."""
    count, size = len(scored.data.subjects), objective.size
    for tries in (16 * size, 256 * size):
        points = (draw_quasi_random(tries, size, np.random.default_rng(seed)) - 0.5) * (3 if tries == 16 * size else 8)
        values = objective.values(np.broadcast_to(points, (count, tries, size))) - dot(points, points) / 2
        values = np.where(values < np.inf, values, -np.inf)
        if (values.max(axis=1) > -np.inf).all():
            break

    def posterior(x: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, slope = objective.value_and_grad(x, subjects)
        return value - dot(x, x) / 2, slope - x

    peaks = maximise(posterior, points[values.argmax(axis=1)], np.full(size, -30), np.full(size, 30), 1e-2)
    for lost in np.flatnonzero(peaks.values == -np.inf)[:1]:
        natural = hierarchy.of(np.array([lost])).natural(list(peaks.points[lost, :, np.newaxis, np.newaxis]))
        scored.explain(lost, np.ravel(natural))
    bends = np.nan_to_num(
        estimate_information(lambda x: objective.value_and_grad(x)[1], peaks.points), posinf=0, neginf=0
    )
    precision = with_eigenvalues_between(bends, 0, 1e8)
    return Sites(precision, peaks.points + times(precision, peaks.points))

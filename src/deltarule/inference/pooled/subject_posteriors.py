"""Each subject's posterior mean and interval from importance sampling, with more draws where the weights are poor."""

from dataclasses import dataclass

import numpy as np

from deltarule.core import progress
from deltarule.inference.pooled.gaussians import Gaussians, dot
from deltarule.inference.pooled.hierarchy import Hierarchy
from deltarule.inference.pooled.importance import Sampler

WANTED_ESS, LEAST_ESS, MOST_PARETO_K = 300, 100, 0.7
_ROUNDS = 3  # each with four times the draws of the one before


@dataclass(frozen=True)
class SubjectPosteriors:
    """The first four are arrays (subjects, parameters), on the natural scale."""

    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    log_evidence: np.ndarray
    ess: np.ndarray
    pareto_k: np.ndarray

    @property
    def reliable(self) -> np.ndarray:
        return (self.ess >= LEAST_ESS) & (self.pareto_k <= MOST_PARETO_K)


def subject_posteriors(
    sampler: Sampler, hierarchy: Hierarchy, prior: Gaussians, expected: Gaussians
) -> SubjectPosteriors:
    subjects, count = np.arange(len(prior.mean)), 4 * sampler.count
    found = SubjectPosteriors(*np.empty((4, *prior.mean.shape)), *np.empty((3, len(subjects))))
    expected = Gaussians(expected.mean.copy(), expected.covariance.copy())

    def update(some: np.ndarray) -> None:
        progress.report("Estimating subjects", some[0], len(prior.mean))
        draws = sampler.draw(some, prior[some], expected[some], count, slopes=False)
        better = draws.fitted(expected[some])[0]
        expected.mean[some], expected.covariance[some] = better.mean, better.covariance
        found.log_evidence[some], found.ess[some], found.pareto_k[some] = draws.log_evidence, draws.ess, draws.pareto_k
        natural = hierarchy.of(some).natural(list(np.ascontiguousarray(np.moveaxis(draws.points, 2, 0))))
        for column, values in enumerate(natural):
            mean = found.mean[some, column] = dot(draws.weights, values)
            found.sd[some, column] = np.sqrt(dot(draws.weights, (values - mean[:, np.newaxis]) ** 2))
            found.lower[some, column], found.upper[some, column] = _interval(values, draws.weights)

    for _ in range(_ROUNDS):
        sampler.in_blocks(update, subjects, count)
        subjects, count = np.flatnonzero((found.ess < max(WANTED_ESS, sampler.count / 2)) | ~found.reliable), 4 * count
    return found


def _interval(values: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    order, rows = values.argsort(axis=1), np.arange(len(values))
    below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    return [values[rows, order[rows, (below < share).sum(axis=1)]] for share in (0.025, 0.975)]

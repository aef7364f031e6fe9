"""The M step: with a Gaussian stand-in for each subject's likelihood, the group is a linear mixed model."""

from functools import cached_property

import numpy as np

from deltarule.inference.pooled.gaussians import Gaussians, Sites, symmetric, times, with_eigenvalues_between
from deltarule.inference.pooled.hierarchy import Hierarchy

_STEP = 1e-4
_LEAST_BEND = 0.2  # a prior with straight tails on the link scale still bounds a coefficient
_LONGEST_STEP = 1.0  # in standard units; the sites say little about what lies further off
_LEAST_VARIANCE = 1e-10  # given to shared parameters, so that every covariance has an inverse


def covariance_at(hierarchy: Hierarchy, spreads: np.ndarray) -> np.ndarray:
    factor = np.array(hierarchy.factor(list(spreads)), float).reshape(len(hierarchy.names), -1)
    return factor @ factor.T + _LEAST_VARIANCE * np.eye(len(factor))


class MixedModel:
    """The group at fixed `spreads`, with the coefficients integrated out. Their prior is expanded around `near`."""

    def __init__(self, hierarchy: Hierarchy, spreads: np.ndarray, sites: Sites, near: np.ndarray) -> None:
        self.hierarchy, self.spreads, self.sites = hierarchy, spreads, sites
        self.between = covariance_at(hierarchy, spreads)
        self._of_mean = sites.blurred(self.between)
        design = hierarchy.design
        flat = design.reshape(-1, design.shape[2])
        information = flat.T @ (self._of_mean.precision @ design).reshape(flat.shape)
        below, here, above = (
            np.array(hierarchy.log_prior_of_coefficients(list(near + step))) for step in (-1e-3, 0, 1e-3)
        )
        bends = np.maximum((2 * here - below - above) / 1e-6, _LEAST_BEND)
        slope = flat.T @ self._of_mean.slope(design @ near).ravel() + (above - below) / 2e-3
        self.covariance = np.linalg.inv(with_eigenvalues_between(symmetric(information), 0, np.inf) + np.diag(bends))
        step = self.covariance @ slope
        self.coefficients = near + step * min(1, _LONGEST_STEP / max(np.abs(step).max(), 1e-300))
        self.means = design @ self.coefficients
        self._residuals = self._of_mean.slope(self.means)

    @cached_property
    def _mean_covariance(self) -> np.ndarray:
        return self.hierarchy.design @ self.covariance @ self.hierarchy.design.mT

    def left_out(self) -> Gaussians:
        """What the other subjects predict for each one. As that subject's prior, it counts no data twice."""
        doubt = self._mean_covariance
        doubt = symmetric(np.linalg.solve(np.eye(len(self.between)) - doubt @ self._of_mean.precision, doubt))
        return Gaussians(self.means - times(doubt, self._residuals), self.between + doubt)

    def concave_sites(self) -> Sites:
        """The sites without negative curvature, and so safe at other spreads. They give the same means here."""
        precision = with_eigenvalues_between(self.sites.precision, 0, np.inf)
        return Sites(precision, self._residuals + times(precision, self.means + self._residuals @ self.between))

    def spread_derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The slope of the spreads' log posterior, and an estimate of its curvature that is always positive."""
        hierarchy, spreads, weights = self.hierarchy, self.spreads, self._of_mean.precision
        steps = _STEP * np.eye(len(spreads))
        changes = np.array(
            [covariance_at(hierarchy, spreads + s) - covariance_at(hierarchy, spreads - s) for s in steps]
        )
        changes = changes.reshape(len(spreads), -1) / (2 * _STEP)
        weights = weights - weights @ self._mean_covariance @ weights
        surprise = self._residuals[:, :, np.newaxis] * self._residuals[:, np.newaxis] - weights
        scores = surprise.reshape(len(weights), -1) @ changes.T / 2
        pairs = np.tensordot(weights, weights, (0, 0)).transpose(0, 2, 1, 3).reshape(changes.shape[1], -1)
        centred = scores - scores.mean(axis=0)
        information = (changes @ pairs @ changes.T / 2 + centred.T @ centred) / 2

        here = hierarchy.log_prior_of_spreads(list(spreads))
        below, above = (hierarchy.log_prior_of_spreads(list((spreads + sign * steps).T)) for sign in (-1, 1))
        bends = np.maximum((2 * here - below - above) / _STEP**2, 0.05)
        slope = scores.sum(axis=0)
        # Where a variance is pushed towards 0, its logarithm bends by twice that push.
        bends[: len(hierarchy.spreads)] += np.maximum(-2 * slope[: len(hierarchy.spreads)], 0)
        return slope + (above - below) / (2 * _STEP), with_eigenvalues_between(information, 0, np.inf) + np.diag(bends)

    def log_evidences(self, prior: Gaussians, evidence: np.ndarray, covariance: np.ndarray) -> tuple[float, float]:
        """The log marginal likelihood here, and the log density of the data and these spreads.

        `evidence` is each subject's true log evidence under `prior`, which fixes the heights of the sites, and
        `covariance` is the coefficients'.
        """
        here = Gaussians(self.means, np.broadcast_to(self.between, self.sites.precision.shape))
        marginal = float((evidence - self.sites.log_evidence(prior) + self.sites.log_evidence(here)).sum())
        priors = sum(self.hierarchy.log_prior_of_coefficients(list(self.coefficients)))
        priors += self.hierarchy.log_prior_of_spreads(list(self.spreads))
        return marginal, marginal + float(priors) + float(np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2

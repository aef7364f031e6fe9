"""Stacks of small Gaussians, one for each subject."""

from dataclasses import dataclass

import numpy as np


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def symmetric(matrices: np.ndarray) -> np.ndarray:
    return (matrices + matrices.mT) / 2


def with_eigenvalues_between(matrices: np.ndarray, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    # Adding only the change leaves a matrix that needs none exactly as it was.
    return matrices + (vectors * (np.clip(values, low, high) - values)[..., np.newaxis, :]) @ vectors.mT


@dataclass(frozen=True)
class Gaussians:
    mean: np.ndarray
    covariance: np.ndarray

    def __getitem__(self, subjects: np.ndarray | slice) -> "Gaussians":
        return Gaussians(self.mean[subjects], self.covariance[subjects])


@dataclass(frozen=True)
class Sites:
    """Stand-ins for the subjects' log-likelihoods: `shift @ x - x @ precision @ x / 2`. A precision may be negative."""

    precision: np.ndarray
    shift: np.ndarray

    def __getitem__(self, subjects: np.ndarray | slice) -> "Sites":
        return Sites(self.precision[subjects], self.shift[subjects])

    def towards(self, other: "Sites", share: float) -> "Sites":
        return Sites(
            self.precision + share * (other.precision - self.precision), self.shift + share * (other.shift - self.shift)
        )

    def slope(self, x: np.ndarray) -> np.ndarray:
        return self.shift - times(self.precision, x)

    def blurred(self, covariance: np.ndarray) -> "Sites":
        """As functions of the mean of a Gaussian with this covariance, from which x is drawn."""
        shrink = np.linalg.inv(np.eye(self.shift.shape[1]) + self.precision @ covariance)
        return Sites(symmetric(shrink @ self.precision), times(shrink, self.shift))

    def posterior(self, prior: Gaussians) -> Gaussians:
        covariance = np.linalg.solve(np.eye(self.shift.shape[1]) + prior.covariance @ self.precision, prior.covariance)
        return Gaussians(prior.mean + times(covariance, self.slope(prior.mean)), symmetric(covariance))

    def log_evidence(self, prior: Gaussians) -> np.ndarray:
        """The logarithm of the mean of exp(site) under the prior."""
        slope = self.slope(prior.mean)
        stretch = np.linalg.slogdet(np.eye(self.shift.shape[1]) + prior.covariance @ self.precision)[1]
        return (dot(prior.mean, self.shift + slope) + dot(slope, self.posterior(prior).mean - prior.mean) - stretch) / 2

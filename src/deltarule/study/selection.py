"""Random-effects selection: each subject may follow another model (Stephan et al., 2009; Rigoux et al., 2014)."""

import numpy as np
from scipy import special

_MOST_ITERATIONS, _TOLERANCE = 20_000, 1e-8  # of the variational updates; the tolerance is for each subject
_QUANTILES = 2000  # of the midpoint rule that integrates over a gamma variable


def estimate_frequencies(log_evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From an array (subjects, models): each model's share of people, and its protected exceedance probability."""
    subjects, models = log_evidence.shape
    log_evidence = log_evidence - special.logsumexp(log_evidence, axis=1, keepdims=True)
    counts = np.ones(models)
    for _ in range(_MOST_ITERATIONS):
        expected_logs = special.digamma(counts) - special.digamma(counts.sum())
        weights = np.exp(log_evidence + expected_logs)
        totals = weights.sum(axis=1, keepdims=True)
        counts, previous = 1 + (weights / totals).sum(axis=0), counts
        if np.abs(counts - previous).max() < _TOLERANCE * subjects:
            break
    # The free energy of that account, against the one in which all models are equally common.
    divergence = (
        special.gammaln(counts.sum())
        - special.gammaln(counts).sum()
        - special.gammaln(models)
        + (counts - 1) @ expected_logs
    )
    chance = special.expit(-subjects * np.log(models) - (np.log(totals).sum() - divergence))
    return counts / counts.sum(), (1 - chance) * _compute_exceedance(counts) + chance / models


def _compute_exceedance(counts: np.ndarray) -> np.ndarray:
    """The probability that each share of a Dirichlet is the largest, as that of the largest of independent gammas."""
    quantiles = special.gammaincinv(counts[:, np.newaxis], (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    below = special.gammainc(counts[:, np.newaxis, np.newaxis], quantiles)
    largest = np.where(np.eye(len(counts), dtype=bool)[:, :, np.newaxis], 1, below).prod(axis=0).mean(axis=1)
    return np.asarray(largest / largest.sum())

"""Random-effects selection: each subject may follow another model (Stephan et al., 2009; Rigoux et al., 2014)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from deltarule.inference.mixture import CONCENTRATION, Component, sample_counts

_MOST_ITERATIONS, _TOLERANCE = 20_000, 1e-8  # of the variational updates; the tolerance is for each subject
_GUESSING_MARGIN = np.log(10)  # someone whom guessing explains this much better than every model follows none of them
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


def estimate_shares(components: Sequence[Component], seed: int) -> pd.DataFrame:
    """The same, with intervals, from pooled fits that are refitted together as a mixture.

    A share is its posterior median, since there is often a second mode, scaled so that all add up to 1.
    """
    evidence = np.column_stack([component.subjects["log_evidence"] for component in components])
    if all("log_guessing" in component.subjects for component in components):  # else one of them is for guessers
        follows = components[0].subjects["log_guessing"] < evidence.max(axis=1) + _GUESSING_MARGIN
        components = (
            [Component(own.subjects[follows], own.priors) for own in components] if follows.any() else components
        )
    rng = np.random.default_rng(seed)
    counts = sample_counts(components, rng)
    subjects, models = counts[0].sum(), len(components)
    shares = rng.gamma(CONCENTRATION + counts)
    shares /= shares.sum(axis=1, keepdims=True)
    # The Bayes factor for equal shares is the posterior mean of the ratio of the two priors on who follows what.
    unequal = (special.gammaln(CONCENTRATION + counts) - special.gammaln(CONCENTRATION)).sum(axis=1)
    unequal += special.gammaln(models * CONCENTRATION) - special.gammaln(models * CONCENTRATION + subjects)
    chance = special.expit(special.logsumexp(-subjects * np.log(models) - unequal) - np.log(len(counts)))
    exceedance = np.bincount(shares.argmax(axis=1), minlength=models) / len(shares)
    lower, median, upper = np.quantile(shares, [0.025, 0.5, 0.975], axis=0)
    columns = {"frequency": median / median.sum(), "frequency_lower": lower, "frequency_upper": upper}
    return pd.DataFrame(columns | {"protected_exceedance": (1 - chance) * exceedance + chance / models})

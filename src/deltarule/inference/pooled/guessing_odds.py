"""The posterior of the odds of guessing. With few guessers it is far from the normal that Laplace's method gives."""

import numpy as np
from scipy import special

from deltarule.inference.optimiser import draw_quasi_random
from deltarule.inference.pooled.hierarchy import GUESSING_EFFECTS, GUESSING_PRIOR, to_slice
from deltarule.inference.pooled.mixed_model import MixedModel

_CANDIDATES = 256  # for each coefficient
_WIDENING = 1.4  # of the proposal, so that it covers the long tail towards no guessers
_NUMBERS_AT_A_TIME = 200_000
_LARGEST_LOG_RATIO = 300


def redraw_guessing(model: MixedModel, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Normal draws of the coefficients around 0, with the guessers' replaced by importance resampling (Rubin, 1988).

    What they share with the other coefficients and the spreads is kept, and only their own part is redrawn.
    """
    hierarchy, own = model.hierarchy, to_slice(model.hierarchy.guessing)
    information, size = np.linalg.inv(model.covariance)[own], len(hierarchy.guessing)
    covariance = np.linalg.inv(information[:, own])
    normals = special.ndtri(draw_quasi_random(_CANDIDATES * size, size, rng))
    offsets = _WIDENING * normals @ np.linalg.cholesky(covariance).T
    candidates = model.coefficients[own] + offsets
    log_weights = (normals**2).sum(axis=1) / 2 + GUESSING_PRIOR.log_density(candidates[:, 0])
    log_weights += GUESSING_EFFECTS.log_density(candidates[:, 1:]).sum(axis=1)
    design = hierarchy.guessing_design[:, own]
    ratios = np.exp(np.clip(model.evidence - model.rival, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))[:, np.newaxis]
    for some in np.array_split(np.arange(len(design)), -(-len(design) * len(candidates) // _NUMBERS_AT_A_TIME)):
        odds = np.exp(design[some] @ candidates.T)
        log_weights += np.log((ratios[some] + odds) / (1 + odds)).sum(axis=0)
    picks = np.searchsorted(special.softmax(log_weights).cumsum()[:-1], (np.arange(len(draws)) + 0.5) / len(draws))
    redrawn = draws.copy()
    redrawn[:, own] += offsets[rng.permutation(picks)] - draws @ information.T @ covariance
    return redrawn

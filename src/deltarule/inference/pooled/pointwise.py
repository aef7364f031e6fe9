"""Each subject's log-likelihood at each draw of the group, for leaving subjects out (Merkle et al., 2019).

Given a subject's own parameters, leaving that subject out would change their posterior too much for importance
sampling. So those parameters are integrated out, by Gaussian sites that are fitted where the posterior lies.
"""

import numpy as np

from deltarule.inference.pooled.gaussians import Sites
from deltarule.inference.pooled.hierarchy import Hierarchy
from deltarule.inference.pooled.levels import Level, stack_matrix
from deltarule.inference.pooled.mixed_model import fold_sessions, mix_classes

_NUMBERS_AT_A_TIME = 500_000


def compute_pointwise(
    hierarchy: Hierarchy, sites: Sites, rival: np.ndarray | None, coefficients: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """From draws (draws, size) of all the coefficients and of the spreads, an array (draws, subjects)."""
    parts, sites = [], Sites(*(part[:, np.newaxis] for part in vars(sites).values()))
    blocks = -(-len(spreads) * len(hierarchy.units) * hierarchy.size**2 // _NUMBERS_AT_A_TIME)
    for some in np.array_split(np.arange(len(spreads)), min(blocks, len(spreads))):
        of_subjects = sites
        if hierarchy.loadings is not None:
            of_sessions = sites.integrate(_factor_draws(hierarchy.sessions, spreads[some]))[0]
            of_subjects = fold_sessions(of_sessions, hierarchy.loadings[:, np.newaxis], hierarchy.units)
        of_means = of_subjects.integrate(_factor_draws(hierarchy.subjects, spreads[some]))[0]
        evidence = of_means.evaluate((hierarchy.design @ coefficients[some].T).mT)[0].T
        parts.append(mix_classes(evidence, rival, coefficients[some] @ hierarchy.guessing_design.T)[0])
    return np.concatenate(parts)


def _factor_draws(level: Level, spreads: np.ndarray) -> np.ndarray:
    """(members or 1, draws, size, size)."""
    own = list(spreads.T)
    sds = level.list_sds(own, lambda multipliers: multipliers[:, np.newaxis])
    stacked = np.stack(np.broadcast_arrays(np.empty((1, len(spreads))), *sds)[1:], axis=-1)
    return np.asarray(stacked[..., np.newaxis] * stack_matrix(level.factor_correlations(own)))

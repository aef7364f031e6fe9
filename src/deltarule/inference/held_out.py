"""How well a model that was fitted to each subject's earlier trials predicts the later ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deltarule.inference.fitting import Origin, estimates_of, hierarchy_of, prepared
from deltarule.inference.pooled.em import fit_empirically, predictive_density
from deltarule.inference.tables import subject_index

EARLY_SHARE = 0.75


def later_trials_density(origin: Origin) -> pd.Series:
    """Each subject's log density.

    A pooled fit averages over its posterior, by `em`; an unpooled one uses its estimates. An unbounded estimate gives
    NaN, since the density would only say where the search had stopped.
    """
    whole = prepared(origin.model, origin.data, origin.request)
    lengths = np.ceil(EARLY_SHARE * np.diff(origin.data.offsets)).astype(np.int64)
    early = replace(whole, scored=whole.scored.shortened(lengths))
    if origin.request.is_pooled and whole.scored.names:
        hierarchy = hierarchy_of(early)[1]
        density = predictive_density(
            whole.scored, hierarchy, fit_empirically(early.scored, hierarchy, origin.request.seed), origin.request.seed
        )
    else:
        found = estimates_of(early)[1]
        point = found.point
        density = np.nan_to_num(
            whole.scored.natural.values(point) - early.scored.natural.values(point), nan=-np.inf, neginf=-np.inf
        )
        density[np.isinf(found.estimate).any(axis=1)] = np.nan
    return pd.Series(density, subject_index(origin.data))

"""What a fit was made from. It is never saved, since it holds the model's code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltarule.data import Trials
from deltarule.inference.methods import get_method, prepare_problem
from deltarule.inference.options import FitOptions
from deltarule.inference.tables import index_subjects
from deltarule.language.model import Model

EARLY_SHARE = 0.75


@dataclass(frozen=True)
class Origin:
    model: Model
    data: Trials
    options: FitOptions
    point: np.ndarray  # the finite values (subjects, parameters) at which the fit ended


def score_later_trials(origin: Origin) -> pd.Series:
    """Each subject's log density for the later trials, from a fit to the earlier ones."""
    problem = prepare_problem(origin.model, origin.data, origin.options)
    lengths = np.ceil(EARLY_SHARE * np.diff(origin.data.offsets)).astype(np.int64)
    densities = get_method(origin.options.method).score_later_trials(problem, lengths)
    return pd.Series(densities, index_subjects(origin.data))

"""What is known of each subject, kept with a fit for its figures and checks."""

from contextlib import suppress

import pandas as pd

from deltarule.core.errors import InputError
from deltarule.inference.covariates import Covariates
from deltarule.inference.formulas import list_columns
from deltarule.inference.pooled.problem import PooledProblem
from deltarule.inference.problem import Problem
from deltarule.inference.tables import index_subjects

MOST_GROUPS = 8  # that a figure or a check tells apart


def tabulate_covariates(problem: Problem) -> pd.DataFrame | None:
    """The formulas' columns that are constant within subjects, and any called `group`. Groups are categorical."""
    covariates = Covariates(problem.scored.data, problem.options.covariates)
    columns: dict[str, object] = {}
    for design in dict.fromkeys(problem.designs.values()) if isinstance(problem, PooledProblem) else ():
        columns |= {name: pd.Categorical(labels, design.factors[name]) for name, labels in design.groups.items()}
        for name in list_columns(*design.formula.fixed):
            if name not in columns and not covariates.changes(name):
                columns[name] = covariates.label_subjects(name).astype(float)
    with suppress(InputError):  # a column that is incomplete is no grouping
        if "group" not in columns and covariates.has("group") and not covariates.changes("group"):
            columns["group"] = pd.Categorical(covariates.label_subjects("group"))
    return pd.DataFrame(columns, index_subjects(problem.scored.data)) if columns else None


def find_grouping(covariates: pd.DataFrame | None) -> pd.Series | None:
    """The first column that sorts subjects into a few groups."""
    columns = () if covariates is None else covariates.select_dtypes("category").items()
    return next((column for _, column in columns if 1 < len(column.cat.categories) <= MOST_GROUPS), None)

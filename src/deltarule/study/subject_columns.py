"""What is known of each subject, kept with a fit for its figures and checks."""

import re
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.inference.covariates import Covariates
from deltarule.inference.formulas import list_columns
from deltarule.inference.pooled.problem import PooledProblem
from deltarule.inference.problem import Problem
from deltarule.inference.tables import index_subjects

MOST_GROUPS = 8  # that a figure or a check tells apart
_NAMES_GROUPS = re.compile("group|grp|diagnos|cond|cohort|site|genotype|treatment", re.IGNORECASE)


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


def doubt_effects(
    covariates: pd.DataFrame | None, tested: Sequence[tuple[str, str]], shared: Sequence[str]
) -> list[str]:
    """A warning for each tested effect that is probably not what the user takes it for."""
    warnings = []
    numbers = pd.DataFrame() if covariates is None else covariates.select_dtypes("number")
    for column, values in numbers.items():
        are_codes = values.nunique() <= MOST_GROUPS and (values % 1 == 0).all()
        if are_codes and _NAMES_GROUPS.search(str(column)) and any(term == column for _, term in tested):
            warnings.append(
                f'"{column}" holds numbers, so it was fitted as a straight line through them. If they are codes for '
                f"groups, write factor({column}) in the formula."
            )
    if names := dict.fromkeys(name for name, _ in tested if {name, name.partition("[")[0]} & set(shared)):
        warnings.append(
            f"The effects on {join_words(names)} take subjects not to differ in it. If they do, the intervals are too "
            f"narrow, and effects are found that are not there. To test them, leave it out of {spell_option('shared')}."
        )
    return warnings


def find_grouping(covariates: pd.DataFrame | None) -> pd.Series | None:
    """The first column that sorts subjects into a few groups."""
    columns = () if covariates is None else covariates.select_dtypes("category").items()
    return next((column for _, column in columns if 1 < len(column.cat.categories) <= MOST_GROUPS), None)

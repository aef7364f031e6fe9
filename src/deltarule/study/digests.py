"""Small tables that a report draws from a fit."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from deltarule.inference.estimates import Z_95
from deltarule.study.estimating import tabulate_conditions
from deltarule.study.subject_columns import find_grouping
from deltarule.study.summary import format_estimate

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

_FEWEST_TO_CORRELATE = 10


def tabulate_effects(fit: Fit) -> pd.DataFrame:
    """Each contrast and slope that the formulas asked about, with a two-sided `p` and Holm's (1979) `adjusted` one.

    A `factor` has a `contrast`, and a slope only its `term`. The tail is that of a normal distribution through the
    estimate and the end of its interval that is nearer to zero.
    """
    if fit.contrasts is None:
        return pd.DataFrame()
    factors = "|".join(map(re.escape, fit.contrasts["factor"].unique()))
    is_contrast = re.compile(rf"((C|factor)\(`?)?({factors})`?\)?(\[[^\]]*\])?").fullmatch
    tested = [(name, term) for name, term in fit.settings["tested"] if not is_contrast(term)]
    slopes = fit.group[pd.MultiIndex.from_frame(fit.group[["parameter", "term"]]).isin(tested)]
    parts = [part for part in (fit.contrasts[fit.contrasts["given"] == ""], slopes) if len(part)]
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts, ignore_index=True).dropna(subset="lower")
    table = table.reindex(columns=["parameter", "factor", "contrast", "term", "estimate", "lower", "upper"])
    nearer = table["lower"].where(table["estimate"] > 0, table["upper"])
    p = 2 * special.ndtr(-Z_95 * abs(table["estimate"] / (table["estimate"] - nearer)))
    ordered = p.sort_values()
    return table.assign(p=p, adjusted=(ordered * np.arange(len(p), 0, -1)).cummax().clip(upper=1))


def tabulate_group_medians(fit: Fit) -> pd.DataFrame:
    """As text: a row for each parameter and each of its conditions, and a column for each group."""
    rows = fit.group[fit.group["term"].str.match(r"(median|share)\[")]
    if len(conditions := tabulate_conditions(fit)):
        within = conditions.assign(parameter=conditions["expression"], term="median[" + conditions["group"] + "]")
        rows = pd.concat([within, rows])
    cells: dict[str, dict[str, str]] = {}
    grouping = find_grouping(fit.covariates)
    sizes = {} if grouping is None else grouping.value_counts().to_dict()
    for row in rows.itertuples():
        name, group = row.parameter, row.term.partition("[")[2][:-1]
        text = "{} ({})".format(*format_estimate(row))
        if row.term.startswith("share"):
            name = f"share of {name}"
        cells.setdefault(name, {})[f"{group} (n = {sizes[group]:,})" if group in sizes else group] = text
    return pd.DataFrame.from_dict(cells, orient="index").fillna("").rename_axis("parameter")


def find_followers(fit: Fit) -> pd.Series:
    """Whether each subject more probably follows the model than guesses."""
    return ~(fit.subjects.reindex(columns=["probability_guessing"])["probability_guessing"] > 0.5)


def correlate_estimates(fit: Fit) -> pd.DataFrame:
    """Rank correlations between followers' estimates, below the diagonal. It is empty where they would mean little."""
    estimates = fit.subjects.loc[find_followers(fit), fit.settings["parameters"]].dropna()
    estimates = estimates[[name for name in estimates if name.partition("[")[0] not in fit.settings["shared"]]]
    if len(estimates) < _FEWEST_TO_CORRELATE or estimates.shape[1] < 2:
        return pd.DataFrame()
    matrix = estimates.rank().corr()
    return matrix.where(np.tri(len(matrix), k=-1, dtype=bool)).iloc[1:, :-1].rename_axis("parameter")


def list_covariate_effects(fit: Fit) -> list[tuple[str, str]]:
    """The parameters, and the numbers describing subjects that they were tested against."""
    numbers = [] if fit.covariates is None else list(fit.covariates.select_dtypes("number"))
    pairs = (
        (name, column)
        for tested, term in fit.settings["tested"]
        for name in fit.settings["parameters"]
        for column in numbers
        if tested in (name, name.rpartition("[")[0]) and re.search(rf"(?<![\w.]){re.escape(column)}(?![\w.])", term)
    )
    return list(dict.fromkeys(pairs))


def tabulate_parameters(fit: Fit) -> pd.DataFrame:
    """What each parameter means, and its range or where it was held."""
    settings, meanings = fit.settings, fit.settings["meanings"]
    rows = {}
    for name, ends in zip(settings["parameters"], settings["bounds"], strict=True):
        low, high = (end if isinstance(end, str) or end is None else f"{end:g}" for end in ends)
        rows[name] = f"fitted, from {low or '-inf'} to {high or 'inf'}"
    for name, value in settings["held"].items():
        rows[name] = f"same as {value}" if isinstance(value, str) else f"held at {value:g}"
    cells = [(name, meanings.get(name.partition("[")[0], ""), status) for name, status in rows.items()]
    return pd.DataFrame(cells, columns=["parameter", "meaning", "here"])

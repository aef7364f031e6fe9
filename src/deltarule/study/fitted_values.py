"""Parameter values that a fit makes plausible, to simulate from."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError
from deltarule.inference.estimates import Z_95
from deltarule.language.links import Link
from deltarule.language.model import Model, get_parameters, split_entry

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

_SURELY_GUESSING = 0.9  # short of this, a subject is simulated well enough as a weak learner


def find_guessers(fit: Fit) -> np.ndarray:
    """Whether each subject almost surely guessed. If all did, none is set apart."""
    guesses: np.ndarray = fit.subjects.reindex(columns=["probability_guessing"]).to_numpy()[:, 0] > _SURELY_GUESSING
    return np.zeros_like(guesses) if guesses.all() else guesses


def find_usable_subjects(fit: Fit) -> np.ndarray:
    """The positions of the subjects who follow the model, and whose estimates are all finite."""
    is_finite = np.isfinite(fit.subjects[fit.settings["parameters"]].to_numpy(float)).all(axis=1)
    usable = np.flatnonzero(is_finite & ~find_guessers(fit))
    if not usable.size:
        raise InputError(f"No subject has finite estimates in this fit of {fit.model}. Fit it with the method em.")
    return usable


def list_links(fit: Fit) -> list[Link]:
    """Each parameter's, by its own range. A bound that the data gave is left open."""
    return [Link(*(None if isinstance(end, str) else end for end in ends)) for ends in fit.settings["bounds"]]


def draw_parameters(fit: Fit, subjects: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each of these positions: a draw from that subject's posterior, or from an unpooled fit the estimates.

    Posterior means alone would differ less than the people do. Without draws, a posterior is taken as normal on the
    link scale, with the fit's interval.
    """
    rows, columns = fit.subjects.iloc[subjects], {}
    posterior = fit.draws.get("posterior")
    which = rng.integers(2**31, size=len(subjects))
    for name, (low, high) in zip(fit.settings["parameters"], fit.settings["bounds"], strict=True):
        columns[name] = rows[name].to_numpy()
        if posterior:
            draws = posterior[name].reshape(-1, len(fit.subjects))
            columns[name] = draws[which % len(draws), subjects]
        elif fit.is_pooled and not isinstance(low, str) and not isinstance(high, str):
            link = Link(low, high)
            with np.errstate(all="ignore"):
                lower, upper = (link.to_linked(rows[f"{name}_{end}"].to_numpy()) for end in ("lower", "upper"))
                drawn = link.to_natural((lower + upper + (upper - lower) * rng.normal(size=len(rows)) / Z_95) / 2)
            columns[name] = np.where(np.isfinite(upper - lower), drawn, columns[name])
    return pd.DataFrame(columns, index=range(len(subjects)))


def pick_one_condition(params: pd.DataFrame, model: Model, rng: np.random.Generator) -> pd.DataFrame:
    """Where a fit has a value for each condition and the model just one, each subject takes one at random."""
    for name, (_, param) in get_parameters(model).items():
        cells = [column for column in params if column != name == split_entry(column)[0]]
        if cells and not (param.per or param.conditions):
            drawn = params[cells].to_numpy()[np.arange(len(params)), rng.integers(len(cells), size=len(params))]
            params = params.drop(columns=cells).assign(**{name: drawn})
    return params

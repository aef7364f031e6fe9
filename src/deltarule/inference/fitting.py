"""One model fitted to one data set, by any method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, check_whole, counted, listing, suggestion
from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel, TrialValues
from deltarule.inference.estimates import Estimates
from deltarule.inference.identifiability import flat_directions
from deltarule.inference.priors import priors_for
from deltarule.inference.scales import scales_of
from deltarule.inference.tables import subject_index, trial_table
from deltarule.inference.unpooled import fit_unpooled
from deltarule.language.model import Model, name_of, variant
from deltarule.results.fit import Fit

METHODS = ("ml", "map")


@dataclass(frozen=True)
class Request:
    """The arguments of `dr.fit`."""

    method: str
    fixed: Mapping[str, Any] = field(default_factory=dict)
    priors: Any = None
    by: Mapping[str, str | Sequence[str]] | None = None
    starts: int | None = None
    seed: int = 0
    cores: int | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            near, methods = suggestion(str(self.method), METHODS), listing(METHODS, last="or")
            raise InputError(f'There is no method "{self.method}".{near} Use {methods}.')
        if self.priors and self.method == "ml":
            raise InputError('The method ml uses no priors. Drop them, or use the method "map".')
        check_whole("seed", self.seed, 0)
        if self.starts is not None:
            check_whole("starts", self.starts, 1, 1000)


def prepared(model: Model, data: Trials, request: Request) -> ScoredModel:
    """The model traced against the data. Most bad input shows here, before any long work."""
    return ScoredModel(variant(model, hold=request.fixed, by=request.by), data, request.cores)


def fit_model(scored: ScoredModel, request: Request) -> Fit:
    scales = scales_of(scored)
    priors = priors_for(scored.binding, scales, request.priors) if request.method == "map" else None
    found = fit_unpooled(scored, scales, priors, request.starts, request.seed)
    flats = flat_directions(scored, scales, found.point)
    flat = [name for group in flats for name in group.parameters]

    values = scored.trial_values(found.point)
    subjects = _subject_table(scored, found, values, flat)
    group = found.group.copy()
    group.loc[group["parameter"].isin(flat), ["lower", "upper"]] = np.nan
    reading = _reading(scored, values, int(subjects["n_trials"].sum()))
    probability = np.exp(values.log_likelihood, out=values.log_likelihood)
    return Fit(
        model=name_of(scored.model),
        method=request.method,
        subjects=subjects,
        group=group,
        trials=trial_table(scored.data, {**values.columns, "probability": probability}),
        warnings=(*map(str, flats), *found.warnings, *_shortcomings(subjects)),
        criteria=_criteria(subjects, len(scored.names)) | found.criteria,
        reading=reading,
        settings={
            "version": version("deltarule"),
            "seed": int(request.seed),
            "parameters": scored.names,
            "unidentified": flat,
            "held": _held(scored),
            "priors": found.priors,
            "read": scored.data.settings,
        },
    )


def _subject_table(scored: ScoredModel, found: Estimates, values: TrialValues, flat: list[str]) -> pd.DataFrame:
    starts, is_scored = scored.data.offsets[:-1], ~np.isnan(values.log_likelihood)
    n_trials = np.add.reduceat(is_scored, starts, dtype=np.int64)
    if not n_trials.any():
        raise InputError(
            f"{scored.data.name}: no trial can be scored, since each lacks a value that the model needs"
            f"{f' ({listing(values.cut_short)})' * bool(values.cut_short)}."
        )
    totals = scored.natural.values(found.point)
    for subject in np.flatnonzero(~np.isfinite(totals))[:1]:
        scored.explain(subject, found.point[subject])
    columns = dict(zip(scored.names, np.where(n_trials[:, np.newaxis] > 0, found.estimate, np.nan).T, strict=True))
    for name, lower, upper in zip(scored.names, found.lower.T, found.upper.T, strict=True):
        hidden = (n_trials == 0) | (name in flat)
        columns |= {f"{name}_lower": np.where(hidden, np.nan, lower), f"{name}_upper": np.where(hidden, np.nan, upper)}
    columns |= {"log_likelihood": totals, "n_trials": n_trials, "converged": found.converged & (n_trials > 0)}
    return pd.DataFrame(columns | found.columns, subject_index(scored.data))


def _shortcomings(subjects: pd.DataFrame) -> list[str]:
    empty = subjects["n_trials"] == 0
    cases = [
        (empty, "had no trial that could be scored, and no estimates"),
        (~subjects["converged"] & ~empty, "did not converge"),
    ]
    return [
        f"{counted(int(who.sum()), 'subject')} {what}: {listing(subjects.index[who], most=6)}."
        for who, what in cases
        if who.any()
    ]


def _criteria(subjects: pd.DataFrame, size: int) -> dict[str, float]:
    trials, total = subjects["n_trials"].to_numpy(), float(subjects["log_likelihood"].sum())
    trials = trials[trials > 0]
    aic, bic = 2 * size * len(trials) - 2 * total, size * float(np.log(trials).sum()) - 2 * total
    return {"n_parameters": size, "log_likelihood": total, "aic": aic, "bic": bic}


def _held(scored: ScoredModel) -> dict[str, float | str]:
    entries = [entry for name in scored.binding.parameters for entry in scored.binding.entries(name)]
    return {
        entry.name: entry.held if isinstance(entry.held, str | int | float) else "tied"
        for entry in entries
        if entry.held is not None
    }


def _reading(scored: ScoredModel, values: TrialValues, trials_scored: int) -> dict[str, Any]:
    data, binding = scored.data, scored.binding
    chosen = {}
    for column, levels in binding.choices.items():
        codes = data.codes(column, levels, response=True)
        chosen[column] = dict(zip(levels, np.bincount(codes + 1, minlength=len(levels) + 1)[1:].tolist(), strict=True))
    resets = {column for state in binding.states.values() for column in state.resets if column != "never"}
    resets |= set(data.reset if data.reset is not None else ["session"] * data.has("session"))
    return {
        "source": data.name,
        "trials": len(data),
        "scored": trials_scored,
        "columns": data.roles_read() | {name: data.column_of(name) for name in binding.read if data.has(name)},
        "chosen": chosen,
        "cut_short": values.cut_short,
        "resets": [] if data.reset == () else sorted(resets),
    }

"""One model fitted to one data set, by any method."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, counted, listing
from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel, TrialValues
from deltarule.inference.covariates import Covariates
from deltarule.inference.estimates import Estimates
from deltarule.inference.formulas import Design, formulas_for
from deltarule.inference.identifiability import flat_directions
from deltarule.inference.pooled.hierarchy import Hierarchy
from deltarule.inference.pooled.methods import fit_pooled
from deltarule.inference.priors import priors_for, published_scales
from deltarule.inference.request import Request
from deltarule.inference.scales import Scale, scales_of
from deltarule.inference.tables import subject_index, trial_table
from deltarule.inference.unpooled import fit_unpooled
from deltarule.language.model import Model, name_of, unknown_parameter, variant
from deltarule.results.fit import Fit


@dataclass(frozen=True)
class Prepared:
    """A model traced against the data, with its formulas. Most bad input shows in making one, before any long work."""

    scored: ScoredModel
    designs: dict[str, Design]
    request: Request


def prepared(model: Model, data: Trials, request: Request) -> Prepared:
    model = variant(model.for_data(data), hold=request.fixed, by=request.by)
    if not request.is_pooled:
        return Prepared(ScoredModel(model, data, request.cores), {}, request)
    covariates = Covariates(data, request.covariates)
    for column in request.reference:
        covariates.check(column)
    formulas = formulas_for(model, request.formulas, covariates)
    designs = {name: Design(name, formula, data, covariates, request.reference) for name, formula in formulas.items()}
    scored = ScoredModel(
        variant(model, by={name: formula.within for name, formula in formulas.items()}), data, request.cores
    )
    free = [name for entry in scored.binding.free for name in (entry.parameter, entry.across_cells)]
    for name in set(request.shared) - set(free):
        raise unknown_parameter(model, name, dict.fromkeys(free))
    return Prepared(scored, designs, request)


def estimates_of(ready: Prepared) -> tuple[list[Scale], Estimates]:
    scored, request = ready.scored, ready.request
    scales = published_scales(scored.binding, scored.data) if request.published_priors else scales_of(scored)
    priors = priors_for(scored.binding, scales, request.priors, request.published_priors)
    if not (request.is_pooled and scales):
        return scales, fit_unpooled(
            scored, scales, priors if request.method == "map" else None, request.starts, request.seed
        )
    hierarchy = Hierarchy(scales, priors, len(scored.data.subjects), ready.designs, request.shared, request.correlate)
    return scales, fit_pooled(scored, hierarchy, request)


def fit_model(ready: Prepared) -> Fit:
    scored, request = ready.scored, ready.request
    scales, found = estimates_of(ready)
    flats = flat_directions(scored, scales, found.point)
    flat = [name for group in flats for name in group.parameters]

    values = scored.trial_values(found.point)
    subjects = _subject_table(scored, found, values, flat)
    unidentified = {
        name for entry in scored.binding.free if entry.name in flat for name in (entry.name, entry.across_cells)
    }
    reading = _reading(scored, values, int(subjects["n_trials"].sum()))
    probability = np.exp(values.log_likelihood, out=values.log_likelihood)
    return Fit(
        model=name_of(scored.model),
        method=request.method,
        subjects=subjects,
        group=_without_intervals(found.group, unidentified),
        contrasts=None if found.contrasts is None else _without_intervals(found.contrasts, unidentified),
        draws=found.draws,
        trials=trial_table(scored.data, {**values.columns, "probability": probability}),
        warnings=(*map(str, flats), *found.warnings, *_shortcomings(subjects)),
        criteria=_criteria(subjects, found, request),
        reading=reading,
        settings={
            "version": version("deltarule"),
            "seed": int(request.seed),
            "parameters": scored.names,
            "unidentified": flat,
            "held": _held(scored),
            "priors": found.priors,
            "formulas": [design.title.strip('"') for design in ready.designs.values()],
            "shared": list(request.shared),
            "sampler": found.sampler,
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


def _without_intervals(table: pd.DataFrame, parameters: set[str]) -> pd.DataFrame:
    columns = table.columns.intersection(["lower", "upper", "probability_positive"])
    return table.assign(**{name: table[name].mask(table["parameter"].isin(parameters)) for name in columns})


def _criteria(subjects: pd.DataFrame, found: Estimates, request: Request) -> dict[str, float]:
    """A pooled fit counts the group's parameters and all the trials; an unpooled one adds up its subjects' criteria."""
    total, trials = float(subjects["log_likelihood"].sum()), subjects["n_trials"].to_numpy()
    criteria = {"n_parameters": found.point.shape[1], "log_likelihood": total}
    if request.is_pooled:
        criteria, trials = criteria | {"log_evidence": total} | found.criteria, trials.sum(keepdims=True)
    size, deviance, trials = criteria["n_parameters"], -2 * criteria["log_likelihood"], trials[trials > 0]
    return criteria | {"aic": deviance + 2 * size * len(trials), "bic": deviance + size * float(np.log(trials).sum())}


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

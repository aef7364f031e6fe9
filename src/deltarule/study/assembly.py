"""A method's estimates made into a `Fit`: its tables, its criteria and the record of how the data were read."""

import hashlib
import inspect
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, pluralise
from deltarule.engine.scoring import ScoredModel, TrialValues
from deltarule.inference.estimates import Estimates
from deltarule.inference.formulas import DesignMatrix
from deltarule.inference.identifiability import find_flat_directions
from deltarule.inference.methods import get_method
from deltarule.inference.options import FitOptions
from deltarule.inference.scales import Scale
from deltarule.inference.tables import index_subjects, restore_input_order, tabulate_trials
from deltarule.language.declarations import Smallest
from deltarule.language.model import flatten_entries, get_name
from deltarule.study.fit import Fit
from deltarule.study.regressors import MOST_TRIALS_AT_GROUP


def assemble_fit(
    scored: ScoredModel, request: FitOptions, designs: Mapping[str, DesignMatrix], scales: list[Scale], found: Estimates
) -> Fit:
    flats = find_flat_directions(scored, scales, found.point)
    flat = [name for group in flats for name in group.parameters]

    values = scored.trial_values(found.point)
    subjects = _subject_table(scored, found, values, flat)
    unidentified = {
        name for entry in scored.binding.free if entry.name in flat for name in (entry.name, entry.across_cells)
    }
    reading = _reading(scored, values, int(subjects["n_trials"].sum()))
    added = _model_columns(values)
    trials = tabulate_trials(scored.data, added)
    reading["model_columns"] = dict(zip(added, trials.columns[-len(added) :], strict=True))
    at_group = None
    if len(trials) <= MOST_TRIALS_AT_GROUP:
        typical = restore_input_order(scored.data, _model_columns(scored.trial_values(found.typical)))
        at_group = typical.rename(columns=reading["model_columns"])
    return Fit(
        model=get_name(scored.model),
        method=request.method,
        subjects=subjects,
        group=_without_intervals(found.group, unidentified),
        contrasts=None if found.contrasts is None else _without_intervals(found.contrasts, unidentified),
        draws=found.draws,
        trials=trials,
        at_group=at_group,
        warnings=(*map(str, flats), *found.warnings, *_shortcomings(subjects)),
        criteria=_criteria(subjects, found, request),
        reading=reading,
        settings={
            "version": version("deltarule"),
            "seed": int(request.seed),
            "parameters": scored.names,
            "bounds": [[_bound(end) for end in (e.param.low, e.param.high)] for e in scored.binding.free],
            "description": inspect.cleandoc(type(scored.model).__doc__ or ""),
            "unidentified": flat,
            "held": _held(scored),
            "fixed": {
                name: x if isinstance(x, str) else float(x) for name, x in flatten_entries(request.fixed).items()
            },
            "priors": found.priors,
            "formulas": [design.title.strip('"') for design in designs.values()],
            "shared": list(request.shared),
            "sampler": found.sampler,
            "read": scored.data.settings,
        },
    )


def _model_columns(values: TrialValues) -> dict[str, np.ndarray]:
    """The probability comes last, and takes over the log-likelihoods' memory."""
    with np.errstate(over="ignore"):
        probability = np.exp(values.log_likelihood, out=values.log_likelihood)
    recorded = {"recorded_probability" if name == "probability" else name: own for name, own in values.columns.items()}
    return recorded | {"probability": probability}


def _bound(end: object) -> float | str | None:
    return None if end is None else str(end) if isinstance(end, Smallest) else float(end)  # type: ignore[arg-type]


def _checksum(scored: ScoredModel, values: TrialValues) -> str:
    """The same for two fits just where they scored the same responses on the same trials, in any order of subjects."""
    data, sums = scored.data, []
    weights = np.sqrt(np.arange(2, len(data) + 2) - data.offsets[:-1].repeat(np.diff(data.offsets)))
    weights[np.isnan(values.log_likelihood)] = 0
    for name in scored.binding.responses:
        numbers = data.codes(name, data.levels(name, True), True) if data.is_text(name) else data.numbers(name, True)
        sums.append(np.add.reduceat(np.nan_to_num((numbers + np.pi) * weights, copy=False), data.offsets[:-1]))
    order = np.argsort(data.subjects)
    return hashlib.sha256(repr(sorted(data.subjects)).encode() + np.sort(sums, axis=0)[:, order].tobytes()).hexdigest()


def _subject_table(scored: ScoredModel, found: Estimates, values: TrialValues, flat: list[str]) -> pd.DataFrame:
    starts, is_scored = scored.data.offsets[:-1], ~np.isnan(values.log_likelihood)
    n_trials = np.add.reduceat(is_scored, starts, dtype=np.int64)
    if not n_trials.any():
        raise InputError(
            f"{scored.data.name}: no trial can be scored, since each lacks a value that the model needs"
            f"{f' ({join_words(values.cut_short)})' * bool(values.cut_short)}."
        )
    totals = scored.natural.values(found.point)
    for subject in np.flatnonzero(~np.isfinite(totals))[:1]:
        scored.explain(subject, found.point[subject])
    columns = dict(zip(scored.names, np.where(n_trials[:, np.newaxis] > 0, found.estimate, np.nan).T, strict=True))
    for name, lower, upper in zip(scored.names, found.lower.T, found.upper.T, strict=True):
        hidden = (n_trials == 0) | (name in flat)
        columns |= {f"{name}_lower": np.where(hidden, np.nan, lower), f"{name}_upper": np.where(hidden, np.nan, upper)}
    columns |= {"log_likelihood": totals, "n_trials": n_trials, "converged": found.converged & (n_trials > 0)}
    return pd.DataFrame(columns | found.columns, index_subjects(scored.data))


def _shortcomings(subjects: pd.DataFrame) -> list[str]:
    empty = subjects["n_trials"] == 0
    cases = [
        (empty, "had no trial that could be scored, and no estimates"),
        (~subjects["converged"] & ~empty, "did not converge"),
    ]
    return [
        f"{pluralise(int(who.sum()), 'subject')} {what}: {join_words(subjects.index[who], most=6)}."
        for who, what in cases
        if who.any()
    ]


def _without_intervals(table: pd.DataFrame, parameters: set[str]) -> pd.DataFrame:
    columns = table.columns.intersection(["lower", "upper", "probability_positive"])
    return table.assign(**{name: table[name].mask(table["parameter"].isin(parameters)) for name in columns})


def _criteria(subjects: pd.DataFrame, found: Estimates, request: FitOptions) -> dict[str, float]:
    """A pooled fit counts the group's parameters and all the trials; an unpooled one adds up its subjects' criteria."""
    total, trials = float(subjects["log_likelihood"].sum()), subjects["n_trials"].to_numpy()
    criteria = {"n_parameters": found.point.shape[1], "log_likelihood": total}
    if get_method(request.method).is_pooled:
        criteria, trials = criteria | found.criteria, trials.sum(keepdims=True)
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
        "responses": sorted(binding.responses),
        "checksum": _checksum(scored, values),
        "chosen": chosen,
        "cut_short": values.cut_short,
        "resets": [] if data.reset == () else sorted(resets),
    }

"""Recovery studies: simulate from known models and parameters, fit, and see whether they come back."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, check_whole, join_words, suggest
from deltarule.core.executors import stream_jobs
from deltarule.core.labels import to_label
from deltarule.data import read
from deltarule.engine.task_tracing import list_options, sort_options
from deltarule.inference.methods import get_method, prepare_problem
from deltarule.inference.options import FitOptions
from deltarule.language.failures import list_user_classes
from deltarule.language.model import Model, Task, get_name, get_parameters, list_free_parameters, split_entry, variant
from deltarule.simulation.studies import simulate_study
from deltarule.study.checkpoints import Checkpoints
from deltarule.study.comparison import evidence_by_subject
from deltarule.study.fit import Fit
from deltarule.study.fitted_values import drawn_for, usable_subjects
from deltarule.study.recovery import Recovery

MOST_STUDIES = 100_000


@dataclass(frozen=True)
class Study:
    """One simulated study of one model, to which every model is fitted."""

    models: Sequence[Model]
    requests: Sequence[FitOptions]
    task: Task
    simulated: int  # which of the models
    params: Any
    subjects: int
    trials: int | None
    replicate: int
    seed: int


def recover(
    models: Sequence[Model],
    requests: Sequence[FitOptions],
    task: Task,
    params: Any,
    subjects: Sequence[int],
    trials: Sequence[int | None],
    replicates: int,
    seed: int,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Recovery:
    names = [get_name(model) for model in models]
    if len(set(names)) < len(names) or not names:
        raise InputError("Give one or more models, each with a name of its own; dr.variant(model, name) renames one.")
    check_whole("replicates", replicates, 1, MOST_STUDIES // max(1, len(models) * len(subjects) * len(trials)))
    for name, sizes in (("subjects", subjects), ("trials", trials)):
        for size in (size for size in sizes if size is not None):
            check_whole(name, size, 1)
    sources = _sources(models, params)
    requests = [
        replace(request, fixed={**source.settings["fixed"], **request.fixed}) if isinstance(source, Fit) else request
        for request, source in zip(requests, sources, strict=True)
    ]
    studies = [
        Study(models, requests, task, at, sources[at], people, length, replicate, seed)
        for replicate, people, length, at in itertools.product(
            range(1, replicates + 1), dict.fromkeys(subjects), dict.fromkeys(trials), range(len(models))
        )
    ]
    kept = Checkpoints(None if checkpoint is None else Path(checkpoint), (models, requests, task, sources, seed))
    keys = [f"{study.simulated}-{study.subjects}-{study.trials}-{study.replicate}" for study in studies]
    results = {key: found for key in keys if (found := kept.read(key)) is not None}
    waiting = [(key, study) for key, study in zip(keys, studies, strict=True) if key not in results]
    travelling = list_user_classes(*models, task)
    for number, found in stream_jobs(_run, [(study,) for _, study in waiting], executor, "Recovering", travelling):
        results[waiting[number][0]] = found
        kept.write(waiting[number][0], found)
    every = pd.concat([results[key] for key in keys], ignore_index=True)
    is_estimate = every["parameter"] != ""
    estimates = every[is_estimate].drop(columns=["fitted", "score"]).rename(columns={"simulated": "model"})
    scores = every[~is_estimate].drop(columns=["parameter", "true", "estimate", "lower", "upper"])
    return Recovery(
        get_name(task), requests[0].method, seed, estimates.reset_index(drop=True), scores.reset_index(drop=True)
    )


def _run(study: Study) -> pd.DataFrame:
    """Rows for the simulated model's estimates, and (with no parameter) for each model's score, for each subject."""
    entropy = [study.seed, study.simulated, study.subjects, study.trials or 0, study.replicate]
    rng = np.random.default_rng(entropy)
    params, seed = study.params, int(rng.integers(2**31))
    if isinstance(params, Fit):
        params = drawn_for(params, rng.choice(usable_subjects(params), study.subjects), rng)
        params = _in_one_condition(params, study.models[study.simulated], rng)
    elif isinstance(params, pd.DataFrame):
        again = len(params) < study.subjects
        params = params.iloc[rng.choice(len(params), study.subjects, replace=again)].reset_index(drop=True)
        params = params.drop(columns="subject", errors="ignore")
    own_request = study.requests[study.simulated]
    model = variant(study.models[study.simulated], hold=own_request.fixed)
    table, truth = simulate_study(
        model, study.task, params, study.subjects, study.trials, seed, own_request.cores, fill=True
    )
    data = read(table)
    if options := _options_of(study.task.played_by(model), table):
        data = read(data, options=options)
    lengths = np.diff(data.offsets)
    parts: list[dict[str, Any]] = []
    for at, (model, request) in enumerate(zip(study.models, study.requests, strict=True)):
        ready = prepare_problem(model, data, replace(request, seed=seed))
        found, names = get_method(request.method).estimate(ready, None), ready.scored.names
        fitted = (
            found.columns["log_evidence"]
            if "log_evidence" in found.criteria
            else ready.scored.natural.values(found.point)
        )
        score = evidence_by_subject(fitted, lengths, len(names), found.criteria.get("log_evidence"))
        parts.append({"fitted": get_name(model), "parameter": "", "score": score})
        for column, name in enumerate(names if at == study.simulated else ()):
            ends = {part: getattr(found, part)[:, column] for part in ("estimate", "lower", "upper")}
            parts.append({"parameter": name, "true": truth[name].to_numpy(), **ends})
    design: dict[str, Any] = {
        "subjects": study.subjects,
        "trials": study.trials or int(lengths.max()),
        "replicate": study.replicate,
    }
    design |= {"simulated": get_name(study.models[study.simulated]), "subject": np.arange(1, len(lengths) + 1)}
    rows = pd.concat([pd.DataFrame(design | part) for part in parts], ignore_index=True)
    return rows.reindex(columns=[*design, "fitted", "score", "parameter", "true", "estimate", "lower", "upper"])


def _in_one_condition(params: pd.DataFrame, model: Model, rng: np.random.Generator) -> pd.DataFrame:
    """Where a fit has a value for each condition and the model just one, each subject takes one at random."""
    for name, (_, param) in get_parameters(model).items():
        cells = [column for column in params if column != name == split_entry(column)[0]]
        if cells and not (param.per or param.conditions):
            drawn = params[cells].to_numpy()[np.arange(len(params)), rng.integers(len(cells), size=len(params))]
            params = params.drop(columns=cells).assign(**{name: drawn})
    return params


def _options_of(task: Task, table: pd.DataFrame) -> tuple[str, ...] | None:
    """The task's options, where the choices use their codes: in a small study, some may never have been chosen."""
    options = list_options(task)
    is_short = "choice" in table and set(map(to_label, table["choice"].dropna().unique())) < set(options)
    return sort_options(options) if is_short else None


def _sources(models: Sequence[Model], params: Any) -> list[Any]:
    """What each model's parameters are drawn from."""
    names = [get_name(model) for model in models]
    if isinstance(params, Fit) or (isinstance(params, list | tuple) and all(isinstance(fit, Fit) for fit in params)):
        fits = [params] if isinstance(params, Fit) else params
        params = {names[0]: fits[0]} if len(names) == len(fits) == 1 else {fit.model: fit for fit in fits}
    if not isinstance(params, Mapping):
        return [params] * len(models)
    known = [name for model in models for name in get_parameters(model)]
    by_model = {name: value for name, value in params.items() if name in names and name not in known}
    common = {name: value for name, value in params.items() if name not in by_model}
    for name in common:
        if split_entry(name)[0] not in known:
            near = suggest(name, [*known, *names])
            raise InputError(
                f'params names "{name}", which is no model here ({join_words(names)}) and no parameter of one.{near}'
            )
    anywhere, sources = {name for model in models for name in list_free_parameters(model)}, []
    for name, model in zip(names, models, strict=True):
        # A parameter that some model fits is not forced on the models that hold it.
        takes = {*list_free_parameters(model), *(get_parameters(model).keys() - anywhere)}
        own, shared = (
            by_model.get(name, {}),
            {key: value for key, value in common.items() if split_entry(key)[0] in takes},
        )
        if isinstance(own, Fit):
            own = replace(own, trials=own.trials.iloc[:0], at_group=None, origin=None)  # what workers need not be sent
        sources.append(shared | dict(own) if isinstance(own, Mapping) else own)
    return sources

"""Recovery studies: simulate from known models and parameters, fit, and see whether they come back."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, check_whole, join_words, suggest
from deltarule.files.inputs import note_input
from deltarule.inference.methods import get_method, prepare_problem
from deltarule.inference.options import FitOptions
from deltarule.inference.problem import Problem
from deltarule.language.failures import list_user_classes
from deltarule.language.model import (
    Model,
    Task,
    free_fitted_parameters,
    get_name,
    get_parameters,
    list_free_parameters,
    split_entry,
    variant,
)
from deltarule.simulation.studies import SimulatedStudy, simulate_study
from deltarule.study.checkpoints import Checkpoint, compute_fingerprint, run_resumably
from deltarule.study.comparison import apportion_evidence
from deltarule.study.fit import Fit
from deltarule.study.fitted_values import draw_parameters, find_usable_subjects, pick_one_condition
from deltarule.study.recovery import Recovery
from deltarule.study.simulated import MOST_STUDIES, fingerprint_study, read_simulated


@dataclass(frozen=True)
class RecoveryJob:
    """One simulated study of one model, to which every model is fitted."""

    models: Sequence[Model]
    options: Sequence[FitOptions]
    task: Task
    simulated: int  # which of the models
    params: Any
    subjects: int
    trials: int | None
    replicate: int
    seed: int


def recover(
    models: Sequence[Model],
    options: Sequence[FitOptions],
    task: Task,
    params: Any,
    subjects: Sequence[int],
    trials: Sequence[int | None],
    replicates: int,
    seed: int,
    executor: Any = None,
    folder: Path | None = None,
) -> Recovery:
    names = [get_name(model) for model in models]
    if len(set(names)) < len(names):
        raise InputError("Give each model a name of its own; dr.variant(model, name) renames one.")
    check_whole("replicates", replicates, 1, MOST_STUDIES // (len(models) * len(subjects) * len(trials)))
    sources = _find_sources(models, params)
    options = [
        replace(own, fixed={**source.settings["fixed"], **own.fixed}) if isinstance(source, Fit) else own
        for own, source in zip(options, sources, strict=True)
    ]
    sizes = itertools.product(range(1, replicates + 1), subjects, trials, range(len(models)))
    studies = {
        f"{at}-{people}-{length}-{replicate}": RecoveryJob(
            models, options, task, at, sources[at], people, length, replicate, seed
        )
        for replicate, people, length, at in sizes
    }
    checkpoint = None
    if folder:
        compiled = [fingerprint_study(*_prepare(study)) for study in studies.values() if study.replicate == 1]
        checkpoint = Checkpoint(folder, compute_fingerprint(models, options, sources, seed, compiled))
    every = run_resumably(_run, studies, checkpoint, executor, "Recovering", list_user_classes(*models, task))
    is_estimate = every["parameter"] != ""
    estimates = every[is_estimate].drop(columns=["fitted", "score"]).rename(columns={"simulated": "model"})
    scores = every[~is_estimate].drop(columns=["parameter", "true", "estimate", "lower", "upper"])
    return Recovery(
        get_name(task), options[0].method, seed, estimates.reset_index(drop=True), scores.reset_index(drop=True)
    )


def _prepare(study: RecoveryJob) -> tuple[SimulatedStudy, list[Problem]]:
    """Simulate the study, and set each model against it."""
    entropy = [study.seed, study.simulated, study.subjects, study.trials or 0, study.replicate]
    rng = np.random.default_rng(entropy)
    params, seed = study.params, int(rng.integers(2**31))
    if isinstance(params, Fit):
        params = draw_parameters(params, rng.choice(find_usable_subjects(params), study.subjects), rng)
        params = pick_one_condition(params, study.models[study.simulated], rng)
    elif isinstance(params, pd.DataFrame):
        again = len(params) < study.subjects
        params = params.iloc[rng.choice(len(params), study.subjects, replace=again)].reset_index(drop=True)
        params = params.drop(columns="subject", errors="ignore")
    own = study.options[study.simulated]
    model = variant(study.models[study.simulated], hold=own.fixed)
    model = model if own.published_priors else free_fitted_parameters(model)
    simulated = simulate_study(model, study.task, params, study.subjects, study.trials, seed, own.cores, fill=True)
    data = read_simulated(simulated.trials, study.task.played_by(model))
    pairs = zip(study.models, study.options, strict=True)
    return simulated, [prepare_problem(model, data, replace(own, seed=seed)) for model, own in pairs]


def _run(study: RecoveryJob) -> pd.DataFrame:
    """Rows for the simulated model's estimates, and (with no parameter) for each model's score, for each subject."""
    simulated, problems = _prepare(study)
    lengths = np.diff(problems[0].scored.data.offsets)
    parts: list[dict[str, Any]] = []
    for at, (model, problem) in enumerate(zip(study.models, problems, strict=True)):
        method, names = get_method(problem.options.method), problem.scored.names
        estimates = method.estimate(problem, None)
        fitted = (
            estimates.columns["log_evidence"] if method.is_pooled else problem.scored.natural.values(estimates.point)
        )
        score = apportion_evidence(fitted, lengths, len(names), estimates.criteria.get("log_evidence"))
        parts.append({"fitted": get_name(model), "parameter": "", "score": score})
        if at == study.simulated:
            for name, *values in zip(names, estimates.estimate.T, estimates.lower.T, estimates.upper.T, strict=True):
                ends = dict(zip(("estimate", "lower", "upper"), values, strict=True))
                parts.append({"parameter": name, "true": simulated.truth[name].to_numpy(), **ends})
    design: dict[str, Any] = {
        "subjects": study.subjects,
        "trials": study.trials or int(lengths.max()),
        "replicate": study.replicate,
    }
    design |= {"simulated": get_name(study.models[study.simulated]), "subject": np.arange(1, len(lengths) + 1)}
    rows = pd.concat([pd.DataFrame(design | part) for part in parts], ignore_index=True)
    return rows.reindex(columns=[*design, "fitted", "score", "parameter", "true", "estimate", "lower", "upper"])


def _find_sources(models: Sequence[Model], params: Any) -> list[Any]:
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
            note_input(*own.inputs)
            own = replace(own, trials=own.trials.iloc[:0], at_group=None, origin=None)  # what workers need not be sent
        sources.append(shared | dict(own) if isinstance(own, Mapping) else own)
    return sources

"""Power by simulation: plant an effect in many studies, analyse each by default, and count those that find it."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import check_whole
from deltarule.files.inputs import note_input
from deltarule.inference.methods import get_method, prepare_problem
from deltarule.inference.options import FitOptions
from deltarule.inference.problem import Problem
from deltarule.language.failures import list_user_classes
from deltarule.language.model import Model, Task, get_name, get_parameters, split_entry, variant
from deltarule.simulation.studies import SimulatedStudy, simulate_study
from deltarule.study.checkpoints import Checkpoint, compute_fingerprint, run_resumably
from deltarule.study.effects import PREDICTOR, Effect, Kind, centre_population, convert_personal_sd
from deltarule.study.fit import Fit
from deltarule.study.population import check_parameter, describe_population
from deltarule.study.power import Power
from deltarule.study.simulated import MOST_STUDIES, fingerprint_study, read_simulated

FEWEST_SUBJECTS = 4


@dataclass(frozen=True)
class Plan:
    """What the user says of the effect and the people. `dr.power` explains each."""

    kind: Kind
    parameter: str
    size: Any
    personal_sd: float | None
    params: Mapping[str, Any]
    spread: Mapping[str, Any]
    pilot: Fit | None


@dataclass(frozen=True)
class PowerJob:
    """One simulated study and its analysis."""

    model: Model
    task: Task
    options: FitOptions
    effect: Effect
    subjects: int
    trials: int | None
    replicate: int


def estimate_power(
    model: Model,
    task: Task,
    options: FitOptions,
    plan: Plan,
    subjects: Sequence[int],
    trials: Sequence[int | None],
    replicates: int,
    executor: Any = None,
    folder: Path | None = None,
) -> Power:
    check_whole("subjects", min(subjects), FEWEST_SUBJECTS)
    check_whole("replicates", replicates, 1, MOST_STUDIES // (len(subjects) * len(trials)))
    named = [plan.parameter, *plan.params, *plan.spread]
    if plan.pilot is not None:
        note_input(*plan.pilot.inputs)
        options = replace(options, fixed={**plan.pilot.settings["fixed"], **options.fixed})
    model = variant(model, free={split_entry(name)[0] for name in named} & get_parameters(model).keys())
    options = replace(options, formulas=[f"{split_entry(plan.parameter)[0]} ~ {PREDICTOR}"])
    effect = _plan_effect(variant(model, hold=options.fixed), task, trials[0], plan)
    jobs = {
        f"{people}-{length}-{replicate}": PowerJob(model, task, options, effect, people, length, replicate)
        for replicate, people, length in itertools.product(range(1, replicates + 1), subjects, trials)
    }
    checkpoint = None
    if folder:
        compiled = [fingerprint_study(*_prepare(job)) for job in jobs.values() if job.replicate == 1]
        checkpoint = Checkpoint(folder, compute_fingerprint(model, options, effect, compiled))
    studies = run_resumably(_run, jobs, checkpoint, executor, "Simulating studies", list_user_classes(model, task))
    sign = np.sign(studies["lower"]).where(studies["lower"] * studies["upper"] > 0, 0)
    is_opposite = sign * effect.size < 0
    return Power(
        model=get_name(model),
        task=get_name(task),
        effect=effect.describe(),
        design=effect.kind,
        seed=options.seed,
        population=effect.population.tabulate(),
        studies=studies.assign(found=(sign != 0) & ~is_opposite, wrong_sign=is_opposite),
    )


def _plan_effect(model: Model, task: Task, trials: int | None, plan: Plan) -> Effect:
    population = describe_population(model, task, trials, plan.params, plan.pilot)
    for name in (plan.parameter, *plan.spread):
        check_parameter(model, name, population.names)
    population, size = centre_population(population, plan.kind, plan.parameter, plan.size)
    for name, spread in plan.spread.items():
        population = population.with_spread(name, spread)
    personal_sd = convert_personal_sd(population, plan.kind, plan.parameter, plan.personal_sd)
    return Effect(plan.kind, plan.parameter, size, personal_sd, population)


def _prepare(job: PowerJob) -> tuple[SimulatedStudy, list[Problem]]:
    """Within subjects, each condition is a session in which the task and the learner start afresh."""
    rng = np.random.default_rng([job.options.seed, job.subjects, job.trials or 0, job.replicate])
    (params, predictor), seed = job.effect.draw_people(job.subjects, rng), int(rng.integers(2**31))
    model = variant(job.model, hold=job.options.fixed)
    simulated = simulate_study(model, job.task, params, len(params), job.trials, seed, job.options.cores, fill=False)
    table, players = simulated.trials, pd.factorize(simulated.trials["subject"])[0]
    table = table.assign(subject=players % job.subjects + 1, **{PREDICTOR: predictor[players]})
    if job.effect.kind == "within":
        own = table["session"].rank(method="dense").astype(int) if "session" in table else pd.Series(1, table.index)
        table["session"] = own + own.max() * (players // job.subjects)
    data = read_simulated(table, job.task.played_by(model))
    return simulated, [prepare_problem(job.model, data, replace(job.options, seed=seed))]


def _run(job: PowerJob) -> pd.DataFrame:
    """One row: the contrast in the parameter's own units, or a covariate's slope on the link scale."""
    simulated, (problem,) = _prepare(job)
    estimates = get_method(problem.options.method).estimate(problem, None)
    table = estimates.group[estimates.group["term"] == PREDICTOR]
    if job.effect.kind != "correlation" and estimates.contrasts is not None:
        table = estimates.contrasts
    length = job.trials or int(simulated.trials["subject"].value_counts().max())
    design = {"subjects": job.subjects, "trials": length, "replicate": job.replicate}
    row = table[table["parameter"] == job.effect.parameter].iloc[0]
    return pd.DataFrame([design | {name: row[name] for name in ("estimate", "lower", "upper")}])

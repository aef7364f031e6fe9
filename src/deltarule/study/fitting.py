"""Models fitted to one data set, by any method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.executors import run_jobs
from deltarule.data import Trials
from deltarule.inference.methods import get_method, prepare_problem
from deltarule.inference.options import FitOptions
from deltarule.inference.problem import Problem
from deltarule.inference.tables import index_subjects
from deltarule.language.failures import list_user_classes
from deltarule.language.model import Model
from deltarule.study.assembly import assemble_fit
from deltarule.study.fit import Fit

EARLY_SHARE = 0.75


@dataclass(frozen=True)
class Origin:
    """What a fit was made from, and the finite values (subjects, parameters) at which it ended."""

    model: Model
    data: Trials
    request: FitOptions
    point: np.ndarray


def fit_all(models: Sequence[Model], data: Trials, requests: Sequence[FitOptions], executor: Any = None) -> list[Fit]:
    """An executor gets whole fits, unless the method shares out its own work."""
    problems = [prepare_problem(model, data, request) for model, request in zip(models, requests, strict=True)]
    if executor is None or get_method(requests[0].method).uses_executor:
        results = run_jobs(_fit_problem, [(problem, executor) for problem in problems], None, "Fitting models")
    else:
        jobs = [(model, data, request) for model, request in zip(models, requests, strict=True)]
        results = run_jobs(_fit_elsewhere, jobs, executor, "Fitting models", list_user_classes(*models))
    return [
        replace(fit, origin=Origin(model, data, request, point))
        for (fit, point), model, request in zip(results, models, requests, strict=True)
    ]


def score_later_trials(origin: Origin) -> pd.Series:
    """Each subject's log density for the later trials, from a fit to the earlier ones."""
    problem = prepare_problem(origin.model, origin.data, origin.request)
    lengths = np.ceil(EARLY_SHARE * np.diff(origin.data.offsets)).astype(np.int64)
    return pd.Series(
        get_method(origin.request.method).score_later_trials(problem, lengths), index_subjects(origin.data)
    )


def _fit_elsewhere(model: Model, data: Trials, request: FitOptions) -> tuple[Fit, np.ndarray]:
    return _fit_problem(prepare_problem(model, data, request), None)


def _fit_problem(problem: Problem, executor: Any) -> tuple[Fit, np.ndarray]:
    estimates = get_method(problem.options.method).estimate(problem, executor)
    return assemble_fit(problem.scored, problem.options, problem.designs, problem.scales, estimates), estimates.point

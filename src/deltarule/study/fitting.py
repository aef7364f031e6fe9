"""Models fitted to one data set, by any method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.core.executors import run_jobs
from deltarule.data import Trials
from deltarule.files.inputs import list_inputs
from deltarule.inference.methods import get_method, prepare_problem
from deltarule.inference.options import FitOptions
from deltarule.inference.pooled.group_tables import name_groups
from deltarule.inference.pooled.problem import PooledProblem
from deltarule.inference.problem import Problem
from deltarule.language.failures import list_user_classes
from deltarule.language.model import Model
from deltarule.study.assembly import assemble_fit
from deltarule.study.estimating import estimate_expressions, evaluate_expression
from deltarule.study.fit import Fit
from deltarule.study.origin import Origin
from deltarule.study.repeating import record_call


def fit_all(models: Sequence[Model], data: Trials, options: Sequence[FitOptions], executor: Any = None) -> list[Fit]:
    """An executor gets whole fits, unless the method shares out its own work."""
    jobs = [(model, data, own) for model, own in zip(models, options, strict=True)]
    problems = [prepare_problem(*job) for job in jobs]
    for problem in problems:
        _check_expressions(problem)
    if executor is None or get_method(options[0].method).uses_executor:
        results = run_jobs(_fit_problem, [(problem, executor) for problem in problems], None, "Fitting models")
    else:
        results = run_jobs(_fit_elsewhere, jobs, executor, "Fitting models", list_user_classes(*models))
    return [
        replace(
            fit, settings=fit.settings | {"call": record_call(*job)}, origin=Origin(*job, point), inputs=list_inputs()
        )
        for (fit, point), job in zip(results, jobs, strict=True)
    ]


def _fit_elsewhere(model: Model, data: Trials, options: FitOptions) -> tuple[Fit, np.ndarray]:
    return _fit_problem(prepare_problem(model, data, options), None)


def _fit_problem(problem: Problem, executor: Any) -> tuple[Fit, np.ndarray]:
    estimates = get_method(problem.options.method).estimate(problem, executor)
    fit = assemble_fit(problem, estimates)
    if problem.options.estimate:
        fit = replace(fit, estimates=estimate_expressions(fit, problem.options.estimate))
    return fit, estimates.point


def _check_expressions(problem: Problem) -> None:
    """A slip in one must not cost the fit."""
    binding = problem.scored.binding
    entries = [entry for parameter in binding.parameters for entry in binding.entries(parameter)]
    names = {name: np.nan for entry in entries for name in (entry.across_cells, entry.name)}
    if isinstance(problem, PooledProblem) and problem.options.estimate:
        names |= {f"{name}[{group}]": np.nan for name in names for group in name_groups(problem.hierarchy).values()}
    for expression in problem.options.estimate:
        evaluate_expression(expression, names)

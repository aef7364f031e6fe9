"""The public functions. They turn names and paths into models and trials, and hand over."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from deltarule.catalogue.lookup import model_from, task_from
from deltarule.core.errors import check_whole
from deltarule.data import read
from deltarule.inference import fitting, likelihood, simulated
from deltarule.inference.parameter_values import Params
from deltarule.language import model as language
from deltarule.language.model import Model, Task
from deltarule.results.fit import Fit

# A class, an instance, a catalogue name ("delta"), one with parameters freed ("delta+lapse"), or "file.py:Class".
AnyModel = Model | type[Model] | str
AnyTask = Task | type[Task] | str
Conditions = Mapping[str, str | Sequence[str]]


def fit(
    model: AnyModel,
    data: Any,
    method: str = "ml",
    *,
    fixed: Mapping[str, Any] | None = None,
    priors: Any = None,
    by: Conditions | None = None,
    starts: int | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> Fit:
    """Estimate a model's parameters from trials.

    Args:
        data: A path, several paths, a pandas or Polars table, or what `read` returned.
        method: "ml" (maximum likelihood) or "map" (with priors), for each subject alone.
        fixed: Parameters to hold at a number, or to tie to the parameter named.
        priors: A distribution for any parameter, in place of its default prior.
        by: Parameters that differ between a subject's conditions, and the column that gives those.
        starts: How many searches each subject gets. The default grows with the number of parameters.
        seed: The same seed gives the same result, on any number of cores.
        cores: How many to use; by default, all.
    """
    request = fitting.Request(method, fixed or {}, priors, by, starts, seed, cores)
    return fitting.fit_model(fitting.prepared(model_from(model), read(data), request), request)


class Likelihood(likelihood.CompiledLikelihood):
    """A model's log-likelihood and gradient, compiled once, for use in any optimiser or sampler.

    Attributes:
        subjects: The rows of `theta`, in order of first appearance.
        parameters: Its columns, as declared.
    """

    def __init__(self, model: AnyModel, data: Any, cores: int | None = None, *, by: Conditions | None = None) -> None:
        super().__init__(variant(model, by=by), read(data), cores)


def log_likelihood(
    model: AnyModel, data: Any, params: Params, *, by: Conditions | None = None, cores: int | None = None
) -> pd.Series:
    """Each subject's log-likelihood. `params` is a dict of numbers, or a table indexed by subject."""
    return likelihood.log_likelihood(variant(model, by=by), read(data), params, cores)


def interpret(model: AnyModel, data: Any, params: Params, *, by: Conditions | None = None) -> pd.DataFrame:
    """Run `step` on plain numbers, trial by trial, so that `print` and breakpoints work in it. It is slow.

    Returns the trial-by-trial table, with each trial's `log_likelihood`.
    """
    return likelihood.interpreted(variant(model, by=by), read(data), params)


def simulate(
    model: AnyModel,
    task: AnyTask,
    params: Params | None = None,
    subjects: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> pd.DataFrame:
    """Let a model play a task. The result is a table that `fit` takes as it is.

    Args:
        params: For each parameter a number, one for each subject, or a distribution; or a table indexed by subject.
            Without it, each subject gets plausible values. Values that were drawn appear in `true_NAME` columns.
        subjects: By default 100, unless `params` or the task says.
        trials: For each subject; by default 200, unless the task says.
    """
    check_whole("seed", seed, 0)
    return simulated.simulate(model_from(model), task_from(task), params, subjects, trials, seed, cores)


def variant(
    model: AnyModel,
    name: str | None = None,
    *,
    free: Sequence[str] = (),
    hold: Mapping[str, Any] | None = None,
    by: Conditions | None = None,
    rename: Mapping[str, str] | None = None,
) -> Model:
    """A model under another `name`, with parameters freed, held or tied, split by condition, or renamed."""
    return language.variant(model_from(model), name, free=free, hold=hold, by=by, rename=rename)

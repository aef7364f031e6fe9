"""The public functions. They turn names and paths into models and trials, and hand over."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from deltarule.catalogue.lookup import choose_task, resolve_model
from deltarule.core.errors import check_whole
from deltarule.data import Trials, read
from deltarule.inference import likelihood
from deltarule.inference.options import FitOptions, names_published_priors
from deltarule.inference.parameter_values import Params
from deltarule.language import model as language
from deltarule.language.model import Model, Task
from deltarule.simulation import studies as simulated
from deltarule.study import fitting
from deltarule.study.recovery import Recovery
from deltarule.study.sharing import shared_among

# A class, an instance, a catalogue name ("delta"), one with parameters freed ("delta+lapse"), or "file.py:Class".
AnyModel = Model | type[Model] | str
AnyTask = Task | type[Task] | str
Conditions = Mapping[str, str | Sequence[str]]


def fit(
    model: AnyModel | Sequence[AnyModel],
    data: Any,
    method: str = "em",
    *,
    fixed: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | str | None = None,
    formulas: str | Sequence[str] | None = None,
    reference: Mapping[str, object] | None = None,
    covariates: Any = None,
    shared: str | Sequence[str] | None = None,
    correlate: bool = False,
    by: Conditions | None = None,
    starts: int | None = None,
    chains: int = FitOptions.chains,
    warmup: int = FitOptions.warmup,
    draws: int = FitOptions.draws,
    remedies: int = FitOptions.remedies,
    seed: int = 0,
    cores: int | None = None,
    executor: Any = None,
) -> Any:
    """Estimate a model's parameters from trials. Returns a `Fit`, or for a list of models a list of them.

    Args:
        data: A path, several paths, a pandas or Polars table, or what `read` returned.
        method: "em" (empirical Bayes) or "nuts" (the full posterior), which pool the subjects; or "ml" (maximum
            likelihood) or "map" (with priors), for each subject alone.
        fixed: Parameters to hold at a number, or to tie to the parameter named.
        priors: A distribution for any of `NAME`, `NAME:sd` and `NAME:effects`; or "hbayesdm".
        formulas: Such as "learning_rate ~ group + drug". "~ group" is for every parameter.
        reference: The level of a column that the others are measured from, such as {"group": "control"}.
        covariates: A file or table with a row for each subject, whose columns formulas may use.
        shared: Parameters that have one value for all subjects.
        correlate: Estimate the correlations between subjects' parameters.
        by: Parameters that differ between a subject's conditions, and the column that gives those.
        starts: For ml and map, the searches that each subject gets. The default grows with the number of parameters.
        chains: For nuts.
        warmup: The draws that tune each chain, and are left out.
        draws: The draws kept from each chain.
        remedies: How often nuts may sample on, or start again with smaller steps, when its checks fail.
        seed: The same seed gives the same result, on any number of cores.
        cores: How many to use; by default, all.
        executor: A `concurrent.futures` executor or a Dask client, which gets the models or the chains.
    """
    request = FitOptions(
        method=method,
        fixed=fixed or {},
        priors=priors if isinstance(priors, Mapping) else {},
        published_priors=names_published_priors(priors),
        by=by or {},
        formulas=_several(formulas),
        reference=reference or {},
        covariates=covariates,
        shared=_several(shared),
        correlate=correlate,
        starts=starts,
        chains=chains,
        warmup=warmup,
        draws=draws,
        remedies=remedies,
        seed=seed,
        cores=cores,
    )
    models = _models(model)
    fits = fitting.fit_all(models, read(data), shared_among(models, request), executor)
    return fits if isinstance(model, list | tuple) else fits[0]


def recover(
    models: AnyModel | Sequence[AnyModel],
    task: Any = None,
    params: Any = None,
    method: str = "em",
    subjects: int | Sequence[int] = 100,
    trials: int | Sequence[int] | None = None,
    seed: int = 0,
    *,
    replicates: int = 1,
    fixed: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | str | None = None,
    starts: int | None = None,
    cores: int | None = None,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Recovery:
    """Simulate from each model, fit every model, and see whether the parameters and the models come back.

    Args:
        task: A task, or a file or table with a schedule as `Bandit` takes it. By default, the first model's own.
        params: What to simulate: values or distributions by parameter, a table, or a fit; or a dict of those by model.
            What is not given is drawn from the prior.
        subjects: In each study. Several numbers show how many are enough.
        trials: For each subject, or several numbers; by default 200, unless the task says.
        replicates: Studies for each model and size.
        executor: A `concurrent.futures` executor or a Dask client, which gets the studies.
        checkpoint: A folder that keeps each finished study, so that the same call goes on where it stopped.
    """
    from deltarule.study import recovering as recovery

    found = _models(models)
    stated = priors if isinstance(priors, Mapping) else {}
    request = FitOptions(
        method, fixed or {}, stated, names_published_priors(priors), starts=starts, seed=seed, cores=cores
    )
    sizes: list[list[Any]] = [list(size) if isinstance(size, Iterable) else [size] for size in (subjects, trials)]
    played = choose_task(task, found[0])
    return recovery.recover(
        found, shared_among(found, request), played, params, sizes[0], sizes[1], replicates, seed, executor, checkpoint
    )


def _models(given: AnyModel | Sequence[AnyModel]) -> list[Model]:
    return [resolve_model(model) for model in (given if isinstance(given, list | tuple) else [given])]


def _against(model: AnyModel, data: Any, by: Conditions | None) -> tuple[Model, Trials]:
    found, trials = resolve_model(model), read(data)
    return language.variant(found.for_data(trials), by=by), trials


def _several(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


class Likelihood(likelihood.CompiledLikelihood):
    """A model's log-likelihood and gradient, compiled once, for use in any optimiser or sampler.

    Attributes:
        subjects: The rows of `theta`, in order of first appearance.
        parameters: Its columns, as declared.
    """

    def __init__(self, model: AnyModel, data: Any, cores: int | None = None, *, by: Conditions | None = None) -> None:
        super().__init__(*_against(model, data, by), cores)


def log_likelihood(
    model: AnyModel, data: Any, params: Params, *, by: Conditions | None = None, cores: int | None = None
) -> pd.Series:
    """Each subject's log-likelihood. `params` is a dict of numbers, or a table indexed by subject."""
    return likelihood.log_likelihood(*_against(model, data, by), params, cores)


def interpret(model: AnyModel, data: Any, params: Params, *, by: Conditions | None = None) -> pd.DataFrame:
    """Run `step` on plain numbers, trial by trial, so that `print` and breakpoints work in it. It is slow.

    Returns the trial-by-trial table, with each trial's `log_likelihood`.
    """
    return likelihood.interpret_trials(*_against(model, data, by), params)


def simulate(
    model: AnyModel,
    task: AnyTask | None = None,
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
    return simulated.simulate(resolve_model(model), choose_task(task, model), params, subjects, trials, seed, cores)


def variant(
    model: AnyModel,
    name: str | None = None,
    *,
    free: Sequence[str] = (),
    hold: Mapping[str, Any] | None = None,
    by: Conditions | None = None,
    rename: Mapping[str, str] | None = None,
    reset: str | None = None,
) -> Model:
    """A model under another `name`, with parameters freed, held or tied, split by condition, or renamed.

    With `reset`, every state starts afresh where that column changes.
    """
    return language.variant(resolve_model(model), name, free=free, hold=hold, by=by, rename=rename, reset=reset)

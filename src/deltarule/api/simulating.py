"""Simulated studies, the recovery of their parameters and models, and their power."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from deltarule.api.arguments import AnyModel, Priors, check_dict, parse_params, resolve_models, split_priors
from deltarule.catalogue.lookup import choose_task, resolve_model
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, check_whole
from deltarule.display.result import check_result
from deltarule.files.csv import INPUTS
from deltarule.files.inputs import list_inputs, recording_inputs
from deltarule.files.saving import as_path
from deltarule.inference.options import FitOptions
from deltarule.inference.parameter_values import Params
from deltarule.simulation import studies
from deltarule.study.fit import Fit
from deltarule.study.power import Power
from deltarule.study.recipes import build_task
from deltarule.study.recovery import Recovery

_USUAL_SIZES = (30, 60, 120)


@recording_inputs()
def simulate(
    model: AnyModel,
    task: Any = None,
    params: Params | None = None,
    subjects: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> pd.DataFrame:
    """Let a model play a task.

    Args:
        model: A name, a class or an instance.
        task: The same, or a file or table with a bandit's schedule. By default, the model's usual task.
        params: For each parameter a number, one for each subject, or a distribution; or a table indexed by subject.
            Without it, each subject gets plausible values.
        subjects: By default 100, unless `params` or the task says.
        trials: For each subject; by default 200, unless the task says.
        seed: The same seed gives the same trials, on any number of cores.
        cores: How many to use; by default, all.

    Returns:
        A table that `fit` takes as it is. Values that were drawn appear in `true_NAME` columns.

    Example:
        >>> truth = {"learning_rate": dr.Beta(2, 2), "inverse_temperature": 5}
        >>> trials = dr.simulate("delta", "bandit", truth, subjects=3, trials=10)
        >>> len(trials), trials["true_learning_rate"].nunique()
        (30, 3)
    """
    check_whole("seed", seed, 0)
    learner, played = resolve_model(model), choose_task(task, model)
    table = studies.simulate(learner, played, parse_params(params), subjects, trials, seed, cores)
    if inputs := list_inputs():
        table.attrs[INPUTS] = sorted(map(str, inputs))
    return table


@recording_inputs()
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
    priors: Priors | None = None,
    starts: int | None = None,
    cores: int | None = None,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Recovery:
    """Simulate from each model, fit every model, and see whether the parameters and the models come back.

    Args:
        models: One or several, each a name, a class or an instance.
        task: A task, or a file or table with a schedule as `Bandit` takes it. By default, the first model's own.
        params: What to simulate: values or distributions by parameter, a table, or a fit; or a dict of those by model.
            What is not given is drawn from the prior.
        method: As in `fit`.
        subjects: In each study. Several numbers show how many are enough.
        trials: For each subject, or several numbers; by default 200, unless the task says.
        seed: The same seed gives the same result.
        replicates: Studies for each model and size.
        fixed: Parameters to hold, both in simulating and in fitting.
        priors: As in `fit`.
        starts: As in `fit`.
        cores: How many to use; by default, all.
        executor: A `concurrent.futures` executor or a Dask client, which gets the studies.
        checkpoint: A folder that keeps each finished study, so that the same call goes on where it stopped.

    Returns:
        The estimates beside the truth, and the tables that sum them up.

    Example:
        >>> recovery = dr.recover("delta", "reversing_bandit", method="map", subjects=30)
        >>> bool(recovery.parameters["rank_correlation"].min() > 0.5)
        True
    """
    from deltarule.study import recovering
    from deltarule.study.sharing import share_options

    learners, (stated, is_published) = resolve_models(models), split_priors(priors)
    held = check_dict("fixed", fixed, {"learning_rate": 0.3})
    options = FitOptions(method, held, stated, is_published, starts=starts, seed=seed, cores=cores)
    return recovering.recover(
        learners,
        share_options(learners, options),
        choose_task(None, learners[0]) if task is None else build_task(task),
        parse_params(params),
        _list_sizes("subjects", subjects),
        [None] if trials is None else _list_sizes("trials", trials),
        replicates,
        seed,
        executor,
        None if checkpoint is None else as_path(checkpoint),
    )


@recording_inputs()
def power(
    model: AnyModel,
    task: Any = None,
    *,
    between: Mapping[str, Any] | None = None,
    within: Mapping[str, Any] | None = None,
    correlation: Mapping[str, float] | None = None,
    subjects: int | Sequence[int] | None = None,
    trials: int | Sequence[int] | None = None,
    replicates: int = 200,
    params: Mapping[str, Any] | None = None,
    spread: Mapping[str, float] | None = None,
    personal_sd: float | None = None,
    pilot: Fit | None = None,
    fixed: Mapping[str, Any] | None = None,
    priors: Priors | None = None,
    seed: int = 0,
    cores: int | None = None,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Power:
    """Estimate the chance that a planned study finds an effect, by simulating many and fitting each by default.

    Give one effect on one parameter, as `between`, `within` or `correlation`. A study finds it if the 95% interval
    excludes zero on the effect's side; where the effect is zero, on either side.

    Args:
        model: A name, a class or an instance.
        task: A task, or a file or table with a schedule as `Bandit` takes it. By default, the model's own.
        between: The medians of two equal groups, as in `{"learning_rate": (0.3, 0.4)}`. One number is a change from
            the parameter's median.
        within: Likewise for two conditions, which everyone does in two sessions.
        correlation: With a covariate, on the parameter's link scale, as in `{"learning_rate": 0.3}`.
        subjects: In all, in each study; by default 30, 60 and 120.
        trials: For each subject in each condition, or several numbers; by default 200, unless the task says.
        replicates: Studies for each size. 200 give the power to within about 6 points.
        params: For any parameter, its median; or a distribution, whose median and spread on the link scale are used.
            What is not given comes from the pilot, or else from the middle of the prior.
        spread: For any parameter, its standard deviation between people, in its own units.
        personal_sd: With `within`, the standard deviation of people's own changes, in the parameter's units for a
            typical person. By default it is half the spread between people, on the link scale.
        pilot: A fit by em or nuts, which supplies the medians, the spreads within its groups, and their correlations.
        fixed: Parameters to hold, both in simulating and in fitting.
        priors: As in `fit`.
        seed: The same seed gives the same result.
        cores: How many to use; by default, all.
        executor: A `concurrent.futures` executor or a Dask client, which gets the studies.
        checkpoint: A folder that keeps each finished study, so that the same call goes on where it stopped.

    Returns:
        The power at each size, with its uncertainty.

    Example:
        >>> result = dr.power("delta", between={"learning_rate": (0.1, 0.7)}, subjects=40, trials=100, replicates=2)
        >>> result.effect
        'a difference in learning_rate between two equal groups, from 0.1 to 0.7'
    """
    from deltarule.study.powering import Plan, estimate_power

    example = {"learning_rate": 0.1}
    given: dict[Any, Any] = {"between": between, "within": within, "correlation": correlation}
    effects = [(kind, *item) for kind, own in given.items() for item in check_dict(kind, own, example).items()]
    if len(effects) != 1:
        raise InputError(
            f"Give one effect on one parameter, as in {spell_option('between', {'learning_rate': [0.3, 0.4]})} for two "
            f"groups, {spell_option('within')} for two conditions, or {spell_option('correlation')} for a covariate."
        )
    if pilot is not None:
        check_result(pilot, "Fit", "dr.fit or dr.load")
    params, spread = parse_params(check_dict("params", params, example)), check_dict("spread", spread, example)
    learner, (stated, is_published) = resolve_model(model), split_priors(priors)
    return estimate_power(
        learner,
        choose_task(None, learner) if task is None else build_task(task),
        FitOptions("em", check_dict("fixed", fixed, example), stated, is_published, seed=seed, cores=cores),
        Plan(*effects[0], personal_sd, params, spread, pilot),
        _list_sizes("subjects", _USUAL_SIZES if subjects is None else subjects),
        [None] if trials is None else _list_sizes("trials", trials),
        replicates,
        executor,
        None if checkpoint is None else as_path(checkpoint),
    )


def _list_sizes(name: str, given: int | Sequence[int]) -> list[int]:
    sizes: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not sizes:
        raise InputError(f"{name} is empty; give one or more whole numbers.")
    for size in sizes:
        check_whole(name, size, 1)
    return list(dict.fromkeys(sizes))

"""Fitting, and the likelihood at given values."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack, overload

import pandas as pd

from deltarule.api.arguments import (
    AnyModel,
    Conditions,
    Priors,
    check_conditions,
    check_dict,
    list_texts,
    resolve_models,
    split_priors,
)
from deltarule.catalogue.lookup import resolve_model
from deltarule.data import Trials, read
from deltarule.files.inputs import recording_inputs
from deltarule.inference import likelihood
from deltarule.inference.options import FitOptions
from deltarule.inference.parameter_values import Params
from deltarule.language.model import Model, variant
from deltarule.study.fit import Fit
from deltarule.study.fitting import fit_all
from deltarule.study.readings.questions import check_reading
from deltarule.study.sharing import share_options


class FitKeywords(TypedDict, total=False):
    """The keywords of `fit`, so that its overloads need not repeat them."""

    fixed: Mapping[str, Any] | None
    priors: Priors | None
    formulas: str | Sequence[str] | None
    reference: Mapping[str, object] | None
    covariates: Any
    shared: str | Sequence[str] | None
    correlate: bool
    guessers: bool | None
    equal_spreads: bool
    estimate: str | Sequence[str] | None
    by: Conditions | None
    starts: int | None
    chains: int
    warmup: int
    draws: int
    remedies: int
    ask: bool
    seed: int
    cores: int | None
    executor: Any


@overload
def fit(model: AnyModel, data: Any, method: str = ..., **options: Unpack[FitKeywords]) -> Fit: ...
@overload
def fit(
    model: list[Any] | tuple[AnyModel, ...], data: Any, method: str = ..., **options: Unpack[FitKeywords]
) -> list[Fit]: ...
@recording_inputs()
def fit(
    model: AnyModel | Sequence[AnyModel],
    data: Any,
    method: str = "em",
    *,
    fixed: Mapping[str, Any] | None = None,
    priors: Priors | None = None,
    formulas: str | Sequence[str] | None = None,
    reference: Mapping[str, object] | None = None,
    covariates: Any = None,
    shared: str | Sequence[str] | None = None,
    correlate: bool = False,
    guessers: bool | None = None,
    equal_spreads: bool = False,
    estimate: str | Sequence[str] | None = None,
    by: Conditions | None = None,
    starts: int | None = None,
    chains: int = FitOptions.chains,
    warmup: int = FitOptions.warmup,
    draws: int = FitOptions.draws,
    remedies: int = FitOptions.remedies,
    ask: bool = True,
    seed: int = 0,
    cores: int | None = None,
    executor: Any = None,
) -> Fit | list[Fit]:
    """Estimate a model's parameters from trials.

    Args:
        model: A name, a class or an instance; or a list of them. An option that names a parameter goes to the models
            that have it.
        data: A path, several paths, a pandas or Polars table, or what `read` returned.
        method: "em" (empirical Bayes) or "nuts" (the full posterior), which pool the subjects; or "ml" (maximum
            likelihood) or "map" (with priors), for each subject alone.
        fixed: Parameters to hold at a number, or to tie to the parameter named.
        priors: A distribution for any of `NAME`, `NAME:sd` and `NAME:effects`; or "hbayesdm"; or a pair of
            "hbayesdm" and the distributions that differ from it.
        formulas: Such as "learning_rate ~ group + drug". "~ group" is for every parameter. "(1|session)" and
            "(1|site)" add levels. A term tested on one parameter is allowed for on the others, unless "NAME ~ 1".
        reference: The level of a column that the others are measured from, such as {"group": "control"}.
        covariates: A file or table with a row for each subject, whose columns formulas may use.
        shared: Parameters that have one value for all subjects.
        correlate: Estimate the correlations between subjects' parameters.
        guessers: Whether people who choose at random or keep to one key are a class of their own. By default they are,
            in pooled fits of choices, except under hBayesDM's priors without a formula.
        equal_spreads: Take the spread between subjects to be the same in every group.
        estimate: Expressions for `Fit.estimate`, whose results are then summarised and saved with the fit.
        by: Parameters that differ between a subject's conditions, and the column that gives those.
        starts: For ml and map, the searches in each round. The default grows with the number of parameters.
        chains: For nuts.
        warmup: The draws that tune each chain, and are left out.
        draws: The draws kept from each chain.
        remedies: How often a fit that fails its checks is tried again: em hands over to nuts, and nuts samples on or
            takes smaller steps.
        ask: First try the other readings that the trials' columns allow, and stop with a question if one fits
            decisively better.
        seed: The same seed gives the same result, on any number of cores.
        cores: How many to use; by default, all.
        executor: A `concurrent.futures` executor or a Dask client, which gets the models or the chains.

    Returns:
        A `Fit`, or for a list of models a list of them.

    Example:
        >>> trials = dr.simulate("delta", "reversing_bandit", {"learning_rate": 0.3, "inverse_temperature": 5})
        >>> medians = dr.fit("delta", trials).group.query("term == 'median'").set_index("parameter")
        >>> print(f"{medians.loc['learning_rate', 'estimate']:.1f}")
        0.3
    """
    stated, is_published = split_priors(priors)
    options = FitOptions(
        method=method,
        fixed=check_dict("fixed", fixed, {"learning_rate": 0.3}),
        priors=stated,
        published_priors=is_published,
        by=check_conditions(by),
        formulas=list_texts("formulas", formulas),
        reference=check_dict("reference", reference, {"group": "control"}),
        covariates=covariates,
        shared=list_texts("shared", shared),
        correlate=correlate,
        guessers=guessers,
        equal_spreads=equal_spreads,
        estimate=list_texts("estimate", estimate),
        starts=starts,
        chains=chains,
        warmup=warmup,
        draws=draws,
        remedies=remedies,
        seed=seed,
        cores=cores,
    )
    models = resolve_models(model)
    trials, shares = read(data), share_options(models, options)
    if ask:
        check_reading(models, trials, shares)
    fits = fit_all(models, trials, shares, executor)
    return fits if isinstance(model, list | tuple) else fits[0]


class Likelihood(likelihood.CompiledLikelihood):
    """A model's log-likelihood and gradient, compiled once, for use in any optimiser or sampler.

    Args:
        model: A name, a class or an instance.
        data: As in `fit`.
        cores: How many to use; by default, all.
        by: Parameters that differ between a subject's conditions, and the column that gives those.

    Attributes:
        subjects: The rows of `theta`, in order of first appearance.
        parameters: Its columns, as declared.

    Example:
        >>> likelihood = dr.Likelihood("delta", dr.simulate("delta", subjects=3))
        >>> values, gradients = likelihood.value_and_grad(np.tile([0.3, 4.0], (3, 1)))
        >>> values.shape, gradients.shape
        ((3,), (3, 2))
    """

    def __init__(self, model: AnyModel, data: Any, cores: int | None = None, *, by: Conditions | None = None) -> None:
        super().__init__(*_resolve(model, data, by), cores)


def log_likelihood(
    model: AnyModel, data: Any, params: Params, *, by: Conditions | None = None, cores: int | None = None
) -> pd.Series:
    """Score trials at given values of the parameters.

    Args:
        model: A name, a class or an instance.
        data: As in `fit`.
        params: A dict of numbers, or a table indexed by subject.
        by: Parameters that differ between a subject's conditions, and the column that gives those.
        cores: How many to use; by default, all.

    Returns:
        Each subject's log-likelihood.

    Example:
        >>> trials = dr.simulate("delta", subjects=2, trials=10)
        >>> guessing = dr.log_likelihood("delta", trials, {"learning_rate": 0.3, "inverse_temperature": 0})
        >>> np.allclose(guessing, 10 * np.log(0.5))
        True
    """
    return likelihood.log_likelihood(*_resolve(model, data, by), params, cores)


def interpret(model: AnyModel, data: Any, params: Params, *, by: Conditions | None = None) -> pd.DataFrame:
    """Run `step` on plain numbers, trial by trial, so that `print` and breakpoints work in it. It is slow.

    Args:
        model: A name, a class or an instance.
        data: As in `fit`.
        params: A dict of numbers, or a table indexed by subject.
        by: Parameters that differ between a subject's conditions, and the column that gives those.

    Returns:
        The trial-by-trial table, with each trial's `log_likelihood`.

    Example:
        >>> trials = pd.DataFrame({"subject": 1, "choice": [1, 1, 2], "reward": [1, 1, 0]})
        >>> dr.interpret("delta", trials, {"learning_rate": 0.5, "inverse_temperature": 2})["error"].tolist()
        [1.0, 0.5, 0.0]
    """
    return likelihood.interpret_trials(*_resolve(model, data, by), params)


def _resolve(model: AnyModel, data: Any, by: Conditions | None) -> tuple[Model, Trials]:
    learner, trials = resolve_model(model), read(data)
    return variant(learner.for_data(trials), by=check_conditions(by)), trials

"""The people of a planned study: their parameters are jointly normal on the link scale, as the group model has it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.inference.estimates import Z_95
from deltarule.language.binding import Entry
from deltarule.language.links import Link
from deltarule.language.model import (
    Model,
    Task,
    explain_unknown_parameter,
    flatten_entries,
    get_name,
    get_parameters,
    list_free_parameters,
    split_entry,
)
from deltarule.simulation.studies import simulate_study
from deltarule.study.fit import Fit
from deltarule.study.fitted_values import draw_parameters, find_usable_subjects, pick_one_condition

_SAMPLE = 2000  # people, from whom medians and spreads are taken
_NODES = 61  # of Gauss-Hermite quadrature
_WIDEST = 5.0  # on a logit or log scale, a larger sd leaves hardly anyone between the extremes


@dataclass(frozen=True)
class Population:
    """`means` and `sds` are on the link scale, in the order of `names`."""

    names: list[str]
    links: list[Link]
    means: np.ndarray
    sds: np.ndarray
    correlations: np.ndarray

    def draw_scores(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Standard scores (people, parameters)."""
        return rng.multivariate_normal(np.zeros(len(self.names)), self.correlations, count)

    def to_natural(self, linked: np.ndarray) -> pd.DataFrame:
        columns = zip(self.names, self.links, linked.T, strict=True)
        return pd.DataFrame({name: link.to_natural(values) for name, link, values in columns})

    def to_linked(self, name: str, value: object) -> float:
        link = self.links[self.names.index(name)]
        low, high = -np.inf if link.low is None else link.low, np.inf if link.high is None else link.high
        if not isinstance(value, Real) or not low < float(value) < high:
            raise InputError(f"{name} cannot be {value!r:.40} here; give a number strictly between {low} and {high}.")
        return float(link.to_linked(float(value)))

    def with_median(self, name: str, linked: float) -> "Population":
        return replace(self, means=np.where(np.array(self.names) == name, linked, self.means))

    def with_spread(self, name: str, spread: object) -> "Population":
        """`spread` is the standard deviation between people, in the parameter's own units."""
        at = self.names.index(name)
        link, mean = self.links[at], self.means[at]
        most = np.inf if link.is_identity else _measure_spread(link, mean, _WIDEST)
        if not isinstance(spread, Real) or not 0 <= float(spread) < most:
            limit = "" if link.is_identity else f" to {most:.2g}, since its median is {link.to_natural(mean):.3g}"
            raise InputError(f"The spread of {name} is {spread!r:.40}; give a standard deviation from 0{limit}.")
        sd = float(spread)
        if sd and not link.is_identity:
            sd = optimize.brentq(lambda x: _measure_spread(link, mean, x) - float(spread), 0, _WIDEST)
        return replace(self, sds=np.where(np.array(self.names) == name, sd, self.sds))

    def tabulate(self) -> pd.DataFrame:
        """In each parameter's own units: the median, the sd, and the range that 95% of people fall in."""
        table = self.to_natural(self.means + self.sds * np.array([[0], [-Z_95], [Z_95]])).T
        table.columns = ["median", "lower", "upper"]
        table.insert(1, "sd", list(map(_measure_spread, self.links, self.means, self.sds)))
        return table.rename_axis("parameter")


def describe_population(
    model: Model, task: Task, trials: int | None, params: Mapping[str, Any], pilot: Fit | None
) -> Population:
    """From `params` where they say, then from the pilot, and otherwise from the middle of the priors."""
    params = flatten_entries(params)
    medians = {name: value for name, value in params.items() if isinstance(value, Real)}
    sources = {name: value for name, value in params.items() if name not in medians}
    covariates = None
    if pilot is not None:
        drawn, covariates = _draw_from_pilot(pilot, model)
        sources = drawn | sources
    sample = simulate_study(model, task, sources, _SAMPLE, trials, 0, None, fill=True)
    names, links = list(sample.truth), [_make_link(entry) for entry in sample.simulation.binding.free]
    if not names:
        raise InputError(f"{get_name(model)} has no free parameter in which to look for an effect.")
    with np.errstate(divide="ignore"):
        linked = np.column_stack([link.to_linked(sample.truth[name]) for name, link in zip(names, links, strict=True)])
    is_inside = np.isfinite(linked).all(axis=1)
    linked = linked[is_inside]
    residuals = linked - linked.mean(axis=0)
    if covariates is not None:
        residuals = _remove_covariates(residuals, covariates[is_inside])
    correlations = np.atleast_2d(np.corrcoef(residuals.T)) if pilot else np.eye(len(names))
    population = Population(names, links, np.median(linked, axis=0), residuals.std(axis=0), correlations)
    for name, median in medians.items():
        check_parameter(model, name, names)
        population = population.with_median(name, population.to_linked(name, median))
    return population


def check_parameter(model: Model, name: str, free: Sequence[str]) -> None:
    if name not in free:
        if entries := [entry for entry in free if entry.startswith(f"{name}[")]:
            raise InputError(f"{name} has several entries. Name one: {join_words(entries, last='or')}.")
        if name in get_parameters(model):
            raise InputError(f"{name} is held, so people cannot differ in it. Take it out of {spell_option('fixed')}.")
        raise explain_unknown_parameter(model, name, free)


def _draw_from_pilot(pilot: Fit, model: Model) -> tuple[dict[str, np.ndarray], pd.DataFrame | None]:
    """Parameters of people like the pilot's, and their covariates."""
    if not pilot.is_pooled:
        raise InputError(
            f"The pilot was fitted by {pilot.method}, whose estimates spread more than people do. Fit it with em."
        )
    subjects, rng = np.resize(find_usable_subjects(pilot), _SAMPLE), np.random.default_rng(0)
    drawn = pick_one_condition(draw_parameters(pilot, subjects, rng), model, rng)
    free = list_free_parameters(model)
    if others := [name for name in drawn if split_entry(name)[0] not in get_parameters(model)]:
        raise InputError(
            f"The pilot is a fit of {pilot.model}, and {get_name(model)} has no {join_words(others, last='or')}. "
            "Plan with the pilot's model, or fit the pilot again."
        )
    columns = {name: drawn[name].to_numpy() for name in drawn if split_entry(name)[0] in free}
    return columns, None if pilot.covariates is None else pilot.covariates.iloc[subjects]


def _make_link(entry: Entry) -> Link:
    """A bound that the data would give is left open."""
    return Link(*(end if isinstance(end, Real) else None for end in (entry.param.low, entry.param.high)))


def _measure_spread(link: Link, mean: float, sd: float) -> float:
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    values = link.to_natural(mean + sd * nodes)
    return float(np.sqrt(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)))


def _remove_covariates(values: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
    """The differences between a pilot's groups are no part of the spread within them."""
    design = pd.get_dummies(covariates).to_numpy(float)
    design = design - design.mean(axis=0)
    return np.asarray(values - design @ np.linalg.lstsq(design, values, rcond=None)[0])

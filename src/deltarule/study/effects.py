"""The effects that a study can be planned for, and how each moves its people's parameters."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.language.links import Link
from deltarule.study.population import Population

Kind: TypeAlias = Literal["between", "within", "correlation"]
PREDICTOR = "planned_predictor"  # the simulated trials' column of groups, conditions or scores
_USUAL_PERSONAL_SD = 0.5  # of the spread between people


@dataclass(frozen=True)
class Effect:
    """`size` is a correlation, or a difference on the link scale; so is `personal_sd`."""

    kind: Kind
    parameter: str
    size: float
    personal_sd: float
    population: Population  # midway between the groups or conditions

    def draw_people(self, count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
        """Parameters and the predictor, with a row for each person; or within subjects, for each in each condition."""
        population = self.population
        at, scores = population.names.index(self.parameter), population.draw_scores(count, rng)
        linked = population.means + population.sds * scores
        if self.kind == "correlation":
            predictor = self.size * scores[:, at] + np.sqrt(1 - self.size**2) * rng.normal(size=count)
            return population.to_natural(linked), predictor
        if self.kind == "between":
            is_second = np.arange(count) % 2
            linked[:, at] += self.size * (is_second - 0.5)
        else:
            is_second, linked = np.arange(2).repeat(count), np.tile(linked, (2, 1))
            linked[:, at] += np.tile(rng.normal(self.size, self.personal_sd, count), 2) * (is_second - 0.5)
        return population.to_natural(linked), np.where(is_second, "second", "first")

    def describe(self) -> str:
        if self.kind == "correlation":
            return f"a correlation of {self.size:g} between {self.parameter} and a covariate"
        link, middle = _locate(self.population, self.parameter)
        first, second = link.to_natural(middle + self.size * np.array([-0.5, 0.5]))
        if self.kind == "between":
            return f"a difference in {self.parameter} between two equal groups, from {first:.3g} to {second:.3g}"
        personal = self.personal_sd * np.exp(link.log_jacobian(middle))
        return (
            f"a change in {self.parameter} between two conditions, from {first:.3g} to {second:.3g}, which varies "
            f"between people with an sd of {personal:.2g}"
        )


def centre_population(population: Population, kind: Kind, name: str, given: Any) -> tuple[Population, float]:
    """The population midway between the two values, and the effect's size. One number is a change from the median."""
    if kind == "correlation":
        if not isinstance(given, Real) or not -1 < float(given) < 1:
            raise InputError(f"The correlation is {given!r:.40}; give a number between -1 and 1.")
        return population, float(given)
    if isinstance(given, Real):
        link, middle = _locate(population, name)
        given = float(link.to_natural(middle)), float(link.to_natural(middle) + given)
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise InputError(
            f"The effect on {name} is {given!r:.40}. Give its two values, as in "
            f"{spell_option(kind, {'learning_rate': [0.3, 0.4]})}, or one number for a change from its median."
        )
    first, second = (population.to_linked(name, value) for value in given)
    return population.with_median(name, (first + second) / 2), second - first


def convert_personal_sd(population: Population, kind: Kind, name: str, given: object) -> float:
    """From the parameter's own units, for a typical person, to the link scale."""
    if given is None:
        return _USUAL_PERSONAL_SD * float(population.sds[population.names.index(name)]) if kind == "within" else 0.0
    if kind != "within":
        raise InputError(f"{spell_option('personal_sd')} is for an effect within subjects. Leave it out.")
    if not isinstance(given, Real) or not 0 <= float(given) < np.inf:
        raise InputError(f"personal_sd is {given!r:.40}; give a standard deviation, from 0.")
    link, middle = _locate(population, name)
    return float(given) / float(np.exp(link.log_jacobian(middle)))


def _locate(population: Population, name: str) -> tuple[Link, float]:
    at = population.names.index(name)
    return population.links[at], float(population.means[at])

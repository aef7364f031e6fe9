"""The ways in which a grammar's numbers choose among candidates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name
from deltarule.core.numbers import check_number

Choice = TypeVar("Choice")
_MOST_NOISE = 1e6


@dataclass(frozen=True)
class Theory:
    """`noise` is the usual evaluation noise. `floor` and `exponential` act on a weight once it has its noise."""

    name: str
    title: str
    strategy: str
    noise: float
    floor: float = -np.inf

    @property
    def ranked(self) -> bool:
        return self.strategy == "OptimalityTheory"

    @property
    def maxent(self) -> bool:
        return self.strategy.endswith("MaximumEntropy")

    @property
    def exponential(self) -> bool:
        return self.strategy.startswith("Exponential")

    @property
    def start(self) -> float:
        return 0.0 if self.maxent or self.exponential else 100.0

    @property
    def number(self) -> str:
        """What a constraint's number is called."""
        return "ranking value" if self.ranked else "weight"

    def transform_weights(self, weights: np.ndarray) -> np.ndarray:
        effective: np.ndarray = np.exp(weights) if self.exponential else np.maximum(weights, self.floor)
        return effective

    def check_noise(self, noise: float | None) -> float:
        return self.noise if noise is None else check_number("noise", noise, 0, _MOST_NOISE)


THEORIES = {
    theory.name: theory
    for theory in (
        Theory("ot", "Optimality Theory", "OptimalityTheory", 0.0),
        Theory("stochastic_ot", "Stochastic OT", "OptimalityTheory", 2.0),
        Theory("hg", "Harmonic Grammar", "HarmonicGrammar", 0.0),
        Theory("noisy_hg", "Noisy Harmonic Grammar", "HarmonicGrammar", 2.0),
        Theory("maxent", "MaxEnt", "MaximumEntropy", 0.0),
        Theory("linear_ot", "Linear OT", "LinearOT", 2.0, floor=0.0),
        Theory("positive_hg", "Positive HG", "PositiveHG", 2.0, floor=1.0),
        Theory("exponential_hg", "Exponential HG", "ExponentialHG", 2.0),
        Theory("exponential_maxent", "Exponential MaxEnt", "ExponentialMaximumEntropy", 0.0),
    )
}
# Praat evaluates with noise, so its names mean the noisy theory of each pair.
STRATEGIES = {theory.strategy: theory for theory in THEORIES.values()}


def find_theory(name: str) -> Theory:
    return find_choice("theory", name, THEORIES, STRATEGIES)


def find_choice(option: str, name: str, choices: Mapping[str, Choice], aliases: Mapping[str, Choice] = {}) -> Choice:
    """The choice of that name, whatever its case and punctuation."""
    for known, choice in {**choices, **aliases}.items():
        if fold_name(known) == fold_name(str(name)):
            return choice
    known = join_words(choices, most=20, last="or")
    raise InputError(f'There is no {option} "{name}".{suggest(str(name), choices)} It can be {known}.')

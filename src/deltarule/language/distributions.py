"""Distributions, for measured responses (`trial.observe`) and for priors."""

import math
import re
from contextlib import suppress
from dataclasses import KW_ONLY, astuple, dataclass, fields
from numbers import Real
from typing import ClassVar, Protocol

import numpy as np

from deltarule.core.errors import InputError, join_words
from deltarule.language.maths import log_gamma, logistic, softplus
from deltarule.rules import Quantity

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_GAMMA_TRIES = 8  # each is accepted with probability above 0.95


class Noise(Protocol):
    """Independent standard random numbers, a new one at each call."""

    def uniform(self) -> Quantity: ...
    def normal(self) -> Quantity: ...


class Distribution:
    support: ClassVar[str] = "any number"
    positive_arguments: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name in self.positive_arguments:
            value = getattr(self, name)
            if type(value) in (int, float) and not value > 0:
                raise InputError(f"{type(self).__name__}: {name} is {value}; it must be above 0.")

    def allows(self, x: Quantity) -> Quantity:
        """Whether `x` is a possible value, whatever the parameters."""
        return True

    def log_density(self, x: Quantity) -> Quantity:
        raise NotImplementedError

    def draw(self, noise: Noise) -> Quantity:
        raise NotImplementedError

    def __str__(self) -> str:
        numbers = [f"{value:.4g}" for value in astuple(self) if isinstance(value, Real)]  # type: ignore[call-overload]
        return f"{type(self).__name__}({', '.join(numbers)})"


@dataclass(frozen=True)
class Normal(Distribution):
    mean: Quantity
    sd: Quantity
    positive_arguments = ("sd",)

    def log_density(self, x: Quantity) -> Quantity:
        return -0.5 * ((x - self.mean) * (1 / self.sd)) ** 2 - (np.log(self.sd) + _HALF_LOG_TWO_PI)

    def draw(self, noise: Noise) -> Quantity:
        return self.mean + self.sd * noise.normal()


@dataclass(frozen=True)
class LogNormal(Distribution):
    """A positive number whose logarithm is normal with this `mean` and `sd`."""

    mean: Quantity
    sd: Quantity
    support = "a number above 0"
    positive_arguments = ("sd",)

    def allows(self, x: Quantity) -> Quantity:
        return x > 0

    def log_density(self, x: Quantity) -> Quantity:
        return Normal(self.mean, self.sd).log_density(np.log(x)) - np.log(x)

    def draw(self, noise: Noise) -> Quantity:
        return np.exp(Normal(self.mean, self.sd).draw(noise))


@dataclass(frozen=True)
class Gamma(Distribution):
    shape: Quantity
    scale: Quantity
    support = "a number above 0"
    positive_arguments = ("shape", "scale")

    def allows(self, x: Quantity) -> Quantity:
        return x > 0

    def log_density(self, x: Quantity) -> Quantity:
        normaliser = log_gamma(self.shape) + self.shape * np.log(self.scale)
        return _times_log(self.shape - 1, x) - x / self.scale - normaliser

    def draw(self, noise: Noise) -> Quantity:
        return self.scale * np.exp(_log_gamma_draw(self.shape, noise))


@dataclass(frozen=True)
class Beta(Distribution):
    a: Quantity
    b: Quantity
    support = "a number strictly between 0 and 1"
    positive_arguments = ("a", "b")

    def allows(self, x: Quantity) -> Quantity:
        return (x > 0) & (x < 1)

    def log_density(self, x: Quantity) -> Quantity:
        normaliser = log_gamma(self.a) + log_gamma(self.b) - log_gamma(self.a + self.b)
        return _times_log(self.a - 1, x) + _times_log(self.b - 1, 1 - x) - normaliser

    def draw(self, noise: Noise) -> Quantity:
        share = logistic(_log_gamma_draw(self.a, noise) - _log_gamma_draw(self.b, noise))
        return np.clip(share, 1e-300, 1 - 2**-53)  # rounding must not put it on an end


@dataclass(frozen=True)
class Bernoulli(Distribution):
    """1 with probability `p`, else 0. Give `logit=` instead where `p` comes close to 0 or 1."""

    p: Quantity = None
    _: KW_ONLY
    logit: Quantity = None
    support = "0 or 1"

    def __post_init__(self) -> None:
        if (self.p is None) == (self.logit is None):
            raise InputError("Bernoulli takes a probability or logit=, and not both.")

    def allows(self, x: Quantity) -> Quantity:
        return (x == 0) | (x == 1)

    def log_density(self, x: Quantity) -> Quantity:
        if self.p is None:
            return -softplus(np.where(x == 1, -self.logit, self.logit))
        probability = np.where(x == 1, self.p, 1 - self.p)
        return np.log(np.where(probability > 1, -1.0, probability))

    def draw(self, noise: Noise) -> Quantity:
        return np.where(noise.uniform() < (logistic(self.logit) if self.p is None else self.p), 1.0, 0.0)


@dataclass(frozen=True)
class HalfNormal(Distribution):
    sd: Quantity
    support = "a number from 0"
    positive_arguments = ("sd",)

    def allows(self, x: Quantity) -> Quantity:
        return x >= 0

    def log_density(self, x: Quantity) -> Quantity:
        return Normal(0.0, self.sd).log_density(x) + math.log(2)

    def draw(self, noise: Noise) -> Quantity:
        return self.sd * abs(noise.normal())


@dataclass(frozen=True)
class HalfCauchy(Distribution):
    scale: Quantity
    support = "a number from 0"
    positive_arguments = ("scale",)

    def allows(self, x: Quantity) -> Quantity:
        return x >= 0

    def log_density(self, x: Quantity) -> Quantity:
        return -np.log1p((x / self.scale) ** 2) - np.log(self.scale * (math.pi / 2))

    def draw(self, noise: Noise) -> Quantity:
        return self.scale * np.tan(noise.uniform() * (math.pi / 2))


@dataclass(frozen=True)
class Exponential(Distribution):
    """`least` plus an exponential amount with the mean `scale`."""

    scale: Quantity
    least: Quantity = 0.0
    support = "a number from its least value"
    positive_arguments = ("scale",)

    def allows(self, x: Quantity) -> Quantity:
        return x >= self.least

    def log_density(self, x: Quantity) -> Quantity:
        return (self.least - x) / self.scale - np.log(self.scale)

    def draw(self, noise: Noise) -> Quantity:
        return self.least - self.scale * np.log1p(-noise.uniform())


@dataclass(frozen=True)
class Uniform(Distribution):
    low: Quantity = 0.0
    high: Quantity = 1.0
    support = "a number within its range"

    def __post_init__(self) -> None:
        if type(self.low) in (int, float) and type(self.high) in (int, float) and not self.low < self.high:
            raise InputError(f"Uniform({self.low}, {self.high}): the first number must be below the second.")

    def allows(self, x: Quantity) -> Quantity:
        return (x >= self.low) & (x <= self.high)

    def log_density(self, x: Quantity) -> Quantity:
        return 0 * x - np.log(self.high - self.low)

    def draw(self, noise: Noise) -> Quantity:
        return self.low + (self.high - self.low) * noise.uniform()


@dataclass(frozen=True)
class Wiener:
    """The drift diffusion model with unit noise (Ratcliff, 1978), for `trial.observe(("choice", "rt"), ...)`.

    Args:
        drift: Towards the second option, as `x` is in `trial.choose([0, x])`.
        boundary: The distance between the two boundaries.
        non_decision_time: The part of the response time that is not spent deciding.
        start: Where evidence begins, from 0 (the first option's boundary) to 1 (the second's).
    """

    drift: Quantity
    boundary: Quantity
    non_decision_time: Quantity = 0.0
    start: Quantity = 0.5

    def __post_init__(self) -> None:
        if type(self.boundary) in (int, float) and not self.boundary > 0:
            raise InputError(f"Wiener: boundary is {self.boundary}; it must be above 0.")
        if type(self.start) in (int, float) and not 0 < self.start < 1:
            raise InputError(f"Wiener: start is {self.start}; it must be between 0 and 1.")


@dataclass(frozen=True)
class NumpyNoise:
    """Arrays of this shape from a generator."""

    rng: np.random.Generator
    shape: int | tuple[int, ...]

    def uniform(self) -> np.ndarray:
        return self.rng.random(self.shape)

    def normal(self) -> np.ndarray:
        return self.rng.standard_normal(self.shape)


def parse_distribution(value: object, purpose: str) -> Distribution:
    """A distribution as it is, or as typed on the command line: `Beta(2, 2)`."""
    if isinstance(value, Distribution):
        return value
    kinds = {
        kind.__name__.casefold(): kind
        for kind in (Normal, LogNormal, Gamma, Exponential, Beta, HalfNormal, HalfCauchy, Uniform)
    }
    match = re.fullmatch(r"\s*(?:dr\.)?(\w+)\s*\((.*)\)\s*", str(value))
    if match and (kind := kinds.get(match[1].casefold().replace("_", ""))):
        with suppress(ValueError, TypeError):
            numbers = [float(number) for number in match[2].split(",")]
            if all(map(math.isfinite, numbers)):
                return kind(*numbers)
    forms = join_words(
        (f"{kind.__name__}({', '.join(field.name for field in fields(kind))})" for kind in kinds.values()), last="or"
    )
    raise InputError(f"{purpose} is {value!r}, which is not a distribution. Write {forms}, with numbers that suit it.")


def _times_log(factor: Quantity, x: Quantity) -> Quantity:
    """factor * log(x), which is 0 where both are 0."""
    return factor * np.log(np.where((factor == 0) & (x == 0), 1.0, x))


def _log_gamma_draw(shape: Quantity, noise: Noise) -> Quantity:
    """The logarithm of a standard gamma variate, by Marsaglia and Tsang (2000) with a fixed number of tries."""
    d = shape + 2 / 3
    accepted: Quantity = 1.0
    for _ in range(_GAMMA_TRIES):
        z = noise.normal()
        v = np.maximum(1 + z / np.sqrt(9 * d), 1e-50) ** 3
        accepted = np.where(np.log(noise.uniform()) < z * z / 2 + d * (1 - v + np.log(v)), v, accepted)
    return np.log(d * accepted) + np.log(noise.uniform()) / shape

"""Distributions, for measured responses (`trial.observe`) and for priors."""

import math
import re
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real
from typing import ClassVar, Protocol

import numpy as np

from deltarule.core.errors import InputError, join_words
from deltarule.language.maths import log_gamma, logistic, softplus
from deltarule.rules import Quantity

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_GAMMA_TRIES = 8  # each is accepted with probability above 0.95


class UndrawableError(InputError):
    """A model can score its responses, but cannot draw them."""


class Noise(Protocol):
    """Independent standard random numbers, a new one at each call."""

    def uniform(self) -> Quantity: ...
    def normal(self) -> Quantity: ...


class Distribution:
    """A distribution of one number. Its arguments may be numbers or, inside `step`, anything that is computed there.

    For one of your own, write `log_density`, and `draw` if it is to be simulated, with what `step` may contain. If
    some values are impossible, say so in `allows`, and in words in `support`.

    Example:
        >>> class Laplace(dr.Distribution):
        ...     def __init__(self, centre, scale):
        ...         self.centre, self.scale = centre, scale
        ...
        ...     def log_density(self, x):
        ...         return -abs(x - self.centre) / self.scale - np.log(2 * self.scale)
        ...
        ...     def draw(self, noise):
        ...         return self.centre + self.scale * np.log(noise.uniform() / noise.uniform())
        >>> print(np.exp(Laplace(0, 1).log_density(0)))
        0.5
    """

    support: ClassVar[str] = "any number"
    positive_arguments: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name in self.positive_arguments:
            value = getattr(self, name)
            if type(value) in (int, float) and not value > 0:
                raise InputError(f"{type(self).__name__}: {name} is {value}; it must be above 0.")

    def allows(self, x: Quantity) -> Quantity:
        """Whether `x` is a possible value, whatever the parameters.

        Args:
            x: A number, or an array of them.
        """
        return True

    def log_density(self, x: Quantity) -> Quantity:
        """The logarithm of the density, or of the probability, at `x`.

        Args:
            x: A value that the distribution `allows`, or an array of them.
        """
        raise InputError(f"{type(self).__name__} cannot be scored. Add a method `def log_density(self, x):`.")

    def draw(self, noise: Noise) -> Quantity:
        """A random value.

        Args:
            noise: Gives a new standard random number at each call of its `uniform()` or `normal()`.
        """
        raise UndrawableError(f"{type(self).__name__} cannot be simulated. Add a method `def draw(self, noise):`.")

    def __str__(self) -> str:
        numbers = [f"{value:.4g}" for value in vars(self).values() if isinstance(value, Real)]
        return f"{type(self).__name__}({', '.join(numbers)})"


@dataclass(frozen=True)
class Normal(Distribution):
    """The normal distribution.

    Args:
        mean: Its mean.
        sd: Its standard deviation.

    Example:
        >>> print(np.exp(dr.Normal(0, 1).log_density(0)).round(4))
        0.3989
    """

    mean: Quantity
    sd: Quantity
    positive_arguments = ("sd",)

    def log_density(self, x: Quantity) -> Quantity:
        return -0.5 * ((x - self.mean) * (1 / self.sd)) ** 2 - (np.log(self.sd) + _HALF_LOG_TWO_PI)

    def draw(self, noise: Noise) -> Quantity:
        return self.mean + self.sd * noise.normal()


@dataclass(frozen=True)
class StudentT(Distribution):
    """Student's t distribution: a normal one with heavier tails, so that a few wild responses count for little.

    Args:
        df: Its degrees of freedom. At 1 it is Cauchy's, 4 is a usual robust choice, and above 30 it is nearly normal.
        centre: Its median.
        scale: Its width, which is the standard deviation where `df` is large.

    Example:
        >>> print(np.exp(dr.StudentT(4, 0, 1).log_density(0)).round(4))
        0.375
    """

    df: Quantity
    centre: Quantity = 0.0
    scale: Quantity = 1.0
    positive_arguments = ("df", "scale")

    def log_density(self, x: Quantity) -> Quantity:
        power = (self.df + 1) / 2
        normaliser = log_gamma(self.df / 2) - log_gamma(power) + np.log(self.scale * np.sqrt(math.pi * self.df))
        return -power * np.log1p((x - self.centre) ** 2 * (1 / (self.df * self.scale**2))) - normaliser

    def draw(self, noise: Noise) -> Quantity:
        precision = np.exp(_draw_log_gamma(self.df / 2, noise)) / (self.df / 2)
        return self.centre + self.scale * noise.normal() / np.sqrt(precision)


@dataclass(frozen=True)
class LogNormal(Distribution):
    """A positive number whose logarithm is normal.

    Args:
        mean: The logarithm's mean.
        sd: The logarithm's standard deviation.

    Example:
        >>> print(np.exp(dr.LogNormal(0, 1).log_density(1)).round(4))
        0.3989
    """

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
    """The gamma distribution, whose mean is shape x scale.

    Args:
        shape: Above 1, the density is 0 at 0.
        scale: 1 over the rate, which Stan and R take in its place.

    Example:
        >>> print(np.exp(dr.Gamma(2, 1).log_density(1)).round(4))
        0.3679
    """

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
        return self.scale * np.exp(_draw_log_gamma(self.shape, noise))


@dataclass(frozen=True)
class Beta(Distribution):
    """The beta distribution, between 0 and 1, whose mean is a / (a + b).

    Args:
        a: The weight towards 1.
        b: The weight towards 0.

    Example:
        >>> print(np.exp(dr.Beta(2, 2).log_density(0.5)).round(4))
        1.5
    """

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
        share = logistic(_draw_log_gamma(self.a, noise) - _draw_log_gamma(self.b, noise))
        return np.clip(share, 1e-300, 1 - 2**-53)  # rounding must not put it on an end


@dataclass(frozen=True)
class Bernoulli(Distribution):
    """1 with some probability, else 0.

    Args:
        p: The probability of 1.
        logit: Its log odds, instead. They are more exact where `p` comes close to 0 or 1.

    Example:
        >>> print(np.exp(dr.Bernoulli(0.8).log_density(0)).round(4))
        0.2
    """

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
    """The size of a normal number with mean 0.

    Args:
        sd: The standard deviation of that normal number.

    Example:
        >>> print(np.exp(dr.HalfNormal(1).log_density(0)).round(4))
        0.7979
    """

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
    """The size of a Cauchy number centred on 0. It has a heavy tail.

    Args:
        scale: Its median.

    Example:
        >>> print(np.exp(dr.HalfCauchy(1).log_density(0)).round(4))
        0.6366
    """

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
    """`least` plus an exponential amount.

    Args:
        scale: The mean of that amount: 1 over the rate.
        least: The smallest possible value.

    Example:
        >>> print(np.exp(dr.Exponential(2).log_density(0)).round(4))
        0.5
    """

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
    """Every value within a range is as likely.

    Args:
        low: The smallest value.
        high: The largest.

    Example:
        >>> print(np.exp(dr.Uniform(0, 4).log_density(1)).round(4))
        0.25
    """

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
class NumpyNoise:
    """Arrays of this shape from a generator."""

    rng: np.random.Generator
    shape: int | tuple[int, ...]

    def uniform(self) -> np.ndarray:
        return self.rng.random(self.shape)

    def normal(self) -> np.ndarray:
        return self.rng.standard_normal(self.shape)


# Those that can be typed as text.
_PRIOR_FAMILIES = (Normal, StudentT, LogNormal, Gamma, Exponential, Beta, HalfNormal, HalfCauchy, Uniform)


def parse_distribution(value: object, purpose: str) -> Distribution:
    """A distribution as it is, or as typed on the command line: `Beta(2, 2)`."""
    if isinstance(value, Distribution):
        return value
    kinds = {kind.__name__.casefold(): kind for kind in _PRIOR_FAMILIES}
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


def _draw_log_gamma(shape: Quantity, noise: Noise) -> Quantity:
    """The logarithm of a standard gamma variate, by Marsaglia and Tsang (2000) with a fixed number of tries."""
    d = shape + 2 / 3
    accepted: Quantity = 1.0
    for _ in range(_GAMMA_TRIES):
        z = noise.normal()
        v = np.maximum(1 + z / np.sqrt(9 * d), 1e-50) ** 3
        accepted = np.where(np.log(noise.uniform()) < z * z / 2 + d * (1 - v + np.log(v)), v, accepted)
    return np.log(d * accepted) + np.log(noise.uniform()) / shape

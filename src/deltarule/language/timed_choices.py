"""Distributions of a choice together with its response time, and the contaminants among such responses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deltarule.core.errors import InputError
from deltarule.language.distributions import Distribution, Noise
from deltarule.language.maths import known
from deltarule.rules import Quantity

# Given a value for each option, or one for all, returns those of the options on offer.
Narrow = Callable[[Quantity], list[Quantity]]
# A contaminant's time has the Lomax distribution. This one has a mean of 2 s, is nearly flat among fast guesses, and
# falls more slowly than any decision's, so it takes in the lapses at both ends.
_STRAY_SHAPE, _STRAY_SECONDS = 3, 4.0


class TimedChoice(Distribution):
    """The joint distribution of a choice and its time, for `trial.observe(("choice", "rt"), ...)`.

    A value is a pair: the choice's place among the options on offer, from 0, and the time. Subclass it as you would
    `dr.Distribution`, and set `n_options` if it is not 2.

    Example:
        >>> class Unhurried(dr.TimedChoice):
        ...     def log_density(self, x):
        ...         choice, time = x
        ...         return np.log(0.5) - time
        ...
        ...     def draw(self, noise):
        ...         return noise.uniform() < 0.5, -np.log(noise.uniform())
        >>> print(np.exp(Unhurried().log_density((1, 0.0))))
        0.5
    """

    support = "a response time above 0"

    @property
    def n_options(self) -> int:
        """How many options it decides among."""
        return 2

    def allows(self, x: Quantity) -> Quantity:
        return x[1] > 0

    def density(self, x: Quantity) -> Quantity:
        """The density itself, for mixtures. Replace it where that is quicker than its logarithm.

        Args:
            x: The choice's place and the time.
        """
        return np.exp(self.log_density(x))

    def keep_offered(self, narrow: Narrow) -> Self:
        """The distribution for just the options on offer. By default it is already that.

        Args:
            narrow: Takes a value for each option, and returns those of the options on offer.
        """
        return self


@dataclass(frozen=True)
class Contaminated(TimedChoice):
    """A decision process, except for a share of responses that are stray presses (Ratcliff & Tuerlinckx, 2002).

    A stray press is any option on offer, at a time with density 0.75 / (1 + seconds / 4)^4.

    Args:
        process: The distribution of the other responses, such as `dr.Wiener`.
        share: From 0 to 1.

    Example:
        >>> process = dr.Wiener(drift=1, boundary=1.5, non_decision_time=0.3)
        >>> print(dr.Contaminated(process, 0.02).density((0, 0.05)).round(4))
        0.0071
    """

    process: TimedChoice
    share: Quantity

    def __post_init__(self) -> None:
        if not isinstance(self.process, TimedChoice):
            raise InputError(f"Contaminated needs a choice with its time, such as dr.Wiener; got {self.process!r:.60}.")
        if type(self.share) in (int, float) and not 0 <= self.share <= 1:
            raise InputError(f"Contaminated: share is {self.share}; it must be from 0 to 1.")

    @property
    def n_options(self) -> int:
        return self.process.n_options

    def allows(self, x: Quantity) -> Quantity:
        # A key that was already on its way down can be timed at 0.
        return self.process.allows(x) if known(self.share) == 0 else x[1] >= 0

    def keep_offered(self, narrow: Narrow) -> Self:
        return replace(self, process=self.process.keep_offered(narrow))

    def density(self, x: Quantity) -> Quantity:
        stray = (_STRAY_SHAPE / _STRAY_SECONDS / self.n_options) / (1 + x[1] / _STRAY_SECONDS) ** (_STRAY_SHAPE + 1)
        return (1 - self.share) * self.process.density(x) + self.share * stray

    def log_density(self, x: Quantity) -> Quantity:
        return self.process.log_density(x) if known(self.share) == 0 else np.log(self.density(x))

    def draw(self, noise: Noise) -> Quantity:
        choice, time = self.process.draw(noise)
        is_stray = noise.uniform() < self.share
        stray_choice = np.floor(noise.uniform() * self.n_options)
        stray_time = _STRAY_SECONDS * np.expm1(-np.log1p(-noise.uniform()) / _STRAY_SHAPE)
        return np.where(is_stray, stray_choice, choice), np.where(is_stray, stray_time, time)


def split_decision_time(time: Quantity, non_decision_time: Quantity) -> tuple[Quantity, Quantity]:
    """Whether any time is left for deciding, and how much. Where none is, a harmless 1."""
    is_possible = time > non_decision_time
    return is_possible, np.where(is_possible, time - non_decision_time, 1.0)


def put_winner_first(choice: Quantity, values: Sequence[Quantity]) -> list[Quantity]:
    """The chosen option's value, and then the others'."""
    winner, losers = values[0], []
    for place, value in enumerate(values[1:], start=1):
        losers.append(np.where(choice == place, values[0], value))
        winner = np.where(choice == place, value, winner)
    return [winner, *losers]


def draw_inverse_gaussian(variance: Quantity, noise: Noise) -> Quantity:
    """With mean 1, by Michael, Schucany and Haas (1976)."""
    half = variance * noise.normal() ** 2 / 2
    large = 1 + half + np.sqrt(half * (2 + half))
    return np.where(noise.uniform() * (1 + large) < 1, large, 1 / large)

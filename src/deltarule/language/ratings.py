"""Ratings on a scale: each stands for an interval of an unseen normal number, and the ends' intervals are open."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deltarule.core.errors import InputError
from deltarule.language.distributions import Distribution, Noise, Normal
from deltarule.language.maths import measure_normal_tail
from deltarule.rules import Quantity

_MOST_STEPS = 1000  # a finer scale is a slider, whose last digits mean nothing
_STEPS_OF_A_SHORT_SCALE = 100  # with no data to ask, for one such as 0 to 1
_ROUNDING = 1e-6  # of a step


class RatingScale(NamedTuple):
    low: float
    high: float
    step: float | None = None


@dataclass(frozen=True)
class Rating(Distribution):
    """A normal number that is rounded to a scale's steps, and held within its ends (Tobin, 1958).

    So it has probabilities and not densities, and someone who never varies cannot gain without limit. Ratings that
    have no steps, and do not pile up at an end, are plain normal numbers. So are simulated ones without a `scale`.

    Args:
        mean: The mean of the unseen number.
        sd: Its standard deviation.
        scale: The lowest rating and the highest, and perhaps the step. `trial.observe` finds what is not given from
            everyone's ratings.

    Example:
        >>> print(np.exp(dr.Rating(10, 1, scale=(0, 10, 1)).log_density(10)).round(4))
        0.6915
    """

    mean: Quantity
    sd: Quantity
    scale: Any = None
    positive_arguments = ("sd",)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "scale", check_scale(self.scale))

    @property
    def support(self) -> str:  # type: ignore[override]
        return f"a rating from {self.scale.low:g} to {self.scale.high:g}" if self.scale else "any number"

    def allows(self, x: Quantity) -> Quantity:
        return True if self.scale is None else (x >= self.scale.low) & (x <= self.scale.high)

    def log_density(self, x: Quantity) -> Quantity:
        if self.scale is None:
            return Normal(self.mean, self.sd).log_density(x)
        low, high, step = complete_scale(self.scale, None)
        x = self._round(x)
        is_lowest, is_highest = x < low + step / 2, x > high - step / 2
        # The interval is mirrored so that it lies towards the upper tail, where the digits are.
        away = np.where(is_lowest | (np.logical_not(is_highest) & (x < self.mean)), self.mean - x, x - self.mean)
        near, far = ((away + edge) * (1 / self.sd) for edge in (-step / 2, step / 2))
        nearest = np.where(near > 0, near, 0.0)
        near_tail, far_tail = (measure_normal_tail(z, nearest)[1] for z in (near, far))
        mass = np.where(near > 0, near_tail, 1 - near_tail) - np.where(is_lowest | is_highest, 0.0, far_tail)
        return np.log(mass) - 0.5 * nearest**2

    def draw(self, noise: Noise) -> Quantity:
        unseen = Normal(self.mean, self.sd).draw(noise)
        return unseen if self.scale is None else np.clip(self._round(unseen), self.scale.low, self.scale.high)

    def _round(self, x: Quantity) -> Quantity:
        low, _, step = complete_scale(self.scale, None)
        return low + step * np.rint((x - low) / step)


def check_scale(given: Any) -> RatingScale | None:
    """From a pair or a triple of numbers, or from text such as 0,10."""
    if given is None or isinstance(given, RatingScale):
        return given
    try:
        scale = RatingScale(*map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        scale = RatingScale(math.nan, math.nan)
    span = scale.high - scale.low
    if not 0 < span < math.inf or not (scale.step is None or (scale.step > 0 and _is_whole(span / scale.step))):
        raise InputError(
            f"The scale is {given!r:.40}. Give the lowest rating and the highest, and perhaps a step that leads from "
            "one to the other, as in 0,10 or 1,7,0.5."
        )
    return scale


def complete_scale(stated: RatingScale, ratings: np.ndarray | None) -> tuple[float, float, float]:
    """With a step: the stated one, or else that of the ratings, or else a usual one."""
    low, high, step = stated
    if step is None and ratings is not None:
        within = ratings[(ratings >= low) & (ratings <= high)]
        step = _find_step(np.union1d(within, [low, high])) or (high - low) / _MOST_STEPS
    if step is None:
        step = 1.0 if high - low > 1 and _is_whole(high - low) else (high - low) / _STEPS_OF_A_SHORT_SCALE
    return low, high, step


def find_scale(stated: RatingScale | None, ratings: np.ndarray | None) -> RatingScale | None:
    """`ratings` are everyone's, with NaN where none was given. Numbers that are on no scale give None."""
    if stated is not None:
        return RatingScale(*complete_scale(stated, ratings))
    if ratings is None:
        return None
    values, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
    if len(values) < 2:  # one answer tells nothing of the scale, so it is an ordinary step of 1
        return RatingScale(float(values[0]) - 1, float(values[0]) + 1, 1.0) if len(values) else None
    if _find_step(values) is None and counts[0] == counts[-1] == 1:
        return None
    return find_scale(RatingScale(float(values[0]), float(values[-1])), values)


def _find_step(values: np.ndarray) -> float | None:
    """The largest step that reaches all of these sorted, distinct values, unless it is too fine."""
    span = float(values[-1] - values[0])
    shares = (values - values[0]) / span
    if len(values) <= _MOST_STEPS + 1:
        for count in range(len(values) - 1, _MOST_STEPS + 1):
            if _is_whole(shares * count):
                step = span / count
                # Answers of 1, 5 and 9 alone do not show that the whole numbers between them were barred.
                return 1.0 if len(values) <= 3 and _is_whole(step) else step
    return None


def _is_whole(x: Quantity) -> bool:
    return bool(np.all(np.abs(x - np.rint(x)) < _ROUNDING))

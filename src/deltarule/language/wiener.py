"""A choice and its response time, as the first passage of a drifting Wiener process through one of two boundaries.

The model is Ratcliff's (1978), and the density is computed by the two series of Navarro and Fuss (2009).
"""

import math
from dataclasses import dataclass

import numpy as np

from deltarule.core.errors import InputError
from deltarule.language.distributions import Noise
from deltarule.language.maths import exp_falling, known
from deltarule.language.timed_choices import TimedChoice, draw_inverse_gaussian, split_decision_time
from deltarule.rules import Quantity

_SHORT = 0.35  # below this standard time the first series is used; either leaves out less than 1e-13 of the density
_EXACT_TERMS = 16
_LEAST_PULL = 0.3  # the closed forms lose digits near 0, where the tail of the sum hardly depends on the drift


@dataclass(frozen=True)
class Wiener(TimedChoice):
    """The drift diffusion model with unit noise (Ratcliff, 1978), for `trial.observe(("choice", "rt"), ...)`.

    Args:
        drift: Towards the second option, as `x` is in `trial.choose([0, x])`.
        boundary: The distance between the two boundaries.
        non_decision_time: The part of the response time that is not spent deciding.
        start: Where evidence begins, from 0 (the first option's boundary) to 1 (the second's).
        drift_sd: The standard deviation of the drift from trial to trial, which makes errors slow.

    Example:
        >>> class Diffusion(dr.Model):
        ...     drift = dr.Param()
        ...
        ...     def step(self, trial):
        ...         trial.observe(("choice", "rt"), dr.Wiener(self.drift, boundary=1.5, non_decision_time=0.3))
        >>> trials = dr.simulate(Diffusion, "bandit", {"drift": 1}, subjects=2)
        >>> print(trials["rt"].min() > 0.3)
        True
    """

    drift: Quantity
    boundary: Quantity
    non_decision_time: Quantity = 0.0
    start: Quantity = 0.5
    drift_sd: Quantity = 0.0
    positive_arguments = ("boundary",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.start) in (int, float) and not 0 < self.start < 1:
            raise InputError(f"Wiener: start is {self.start}; it must be between 0 and 1.")
        if type(self.drift_sd) in (int, float) and not self.drift_sd >= 0:
            raise InputError(f"Wiener: drift_sd is {self.drift_sd}; it must be 0 or more.")

    def log_density(self, x: Quantity) -> Quantity:
        is_possible, exponent, factor = self._split_density(*x)
        return np.where(is_possible, exponent + np.log(factor), -np.inf)

    def density(self, x: Quantity) -> Quantity:
        is_possible, exponent, factor = self._split_density(*x)
        return np.where(is_possible, np.exp(exponent) * factor, 0.0)

    def draw(self, noise: Noise) -> Quantity:
        drift = self.drift + self.drift_sd * noise.normal()
        pull = 2 * np.maximum(abs(drift * self.boundary), 1e-100)
        with_drift = np.expm1(-pull * np.where(drift > 0, self.start, 1 - self.start)) / np.expm1(-pull)
        is_second = noise.uniform() < np.where(drift > 0, with_drift, 1 - with_drift)
        standard = _draw_standard_time(pull / 2, np.where(is_second, self.start, 1 - self.start), noise)
        return np.where(is_second, 1.0, 0.0), self.non_decision_time + standard * self.boundary**2

    def _split_density(self, choice: Quantity, response_time: Quantity) -> tuple[Quantity, Quantity, Quantity]:
        """Whether it is above 0, and then its exponent and its factor.

        These are Navarro and Fuss's (2009) two series, with their terms as powers of one or two exponentials.
        """
        is_possible, time = split_decision_time(response_time, self.non_decision_time)
        is_second = choice == 1
        w = np.where(is_second, 1 - self.start, self.start)
        per_area = 1 / self.boundary**2
        standard = time * per_area
        is_short, rate = standard < _SHORT, 1 / standard

        fading = -(math.pi**2) / 2 * standard
        a = exp_falling(np.where(is_short, -2 * (1 - w) * rate, fading))
        cube = a**3
        b = cube if known(self.start) == 0.5 else exp_falling(-2 * (1 + w) * rate)
        images = w + (w - 2) * a + b * ((w + 2) + (w - 4) * cube + (w + 4) * a * b**2)
        short = images * rate * np.sqrt(rate * (0.5 / math.pi))

        sine, cosine = np.sin(math.pi * self.start), np.sin(math.pi * (0.5 - self.start))
        even = np.where(is_second, -cosine, cosine) * (4 * cube + (32 * cosine**2 - 16) * cube**4 * cube)
        long = math.pi * sine * (1 + (12 * cosine**2 - 3) * (cube * a) ** 2 + even)

        # The drift enters only by an exponential factor, whose mean over a normal drift has a closed form.
        towards, distance = np.where(is_second, self.drift, -self.drift), self.boundary * w
        shrinkage = 1 / (1 + self.drift_sd**2 * time)
        exponent = (towards * (distance - 0.5 * towards * time) + 0.5 * (self.drift_sd * distance) ** 2) * shrinkage
        exponent = exponent + np.where(is_short, -0.5 * w**2 * rate, fading)
        return is_possible, exponent, np.where(is_short, short, long) * per_area * np.sqrt(shrinkage)


def _draw_standard_time(pull: Quantity, room: Quantity, noise: Noise) -> Quantity:
    """The time to one boundary, given that it is reached, with `room` to the other.

    Its Laplace transform is a product over k, which makes it a sum of exponentials that may each be 0. The first terms
    are drawn exactly, and the small rest as an inverse Gaussian of the same mean and variance.
    """
    safe = np.maximum(pull, _LEAST_PULL)
    (whole_mean, whole_variance), (part_mean, part_variance) = _sum_tail(safe, 1.0), _sum_tail(safe, room)
    mean = np.maximum(whole_mean - part_mean, 1e-30)
    time = mean * draw_inverse_gaussian(np.maximum(whole_variance - part_variance, 1e-60) / mean**2, noise)
    for k in range(1, _EXACT_TERMS + 1):
        scale = _compute_scale(k, pull, 1.0)
        is_there = np.maximum(1 - _compute_scale(k, pull, room) / scale, 1e-300)
        time = time + scale * np.maximum(np.log(is_there / (1 - noise.uniform())), 0.0)
    return time


def _compute_scale(k: int, pull: Quantity, width: Quantity) -> Quantity:
    return 2 * width**2 / ((pull * width) ** 2 + (k * math.pi) ** 2)


def _sum_tail(pull: Quantity, width: Quantity) -> tuple[Quantity, Quantity]:
    """The sums of `_scale` and of its square beyond the exact terms."""
    x = pull * width
    ratio = x / np.tanh(x)
    scales = [_compute_scale(k, pull, width) for k in range(1, _EXACT_TERMS + 1)]
    squares = (ratio + ratio**2 - x**2 - 2) / pull**4
    return (ratio - 1) / pull**2 - sum(scales), squares - sum(scale**2 for scale in scales)

"""A choice and its response time, as the first passage of a drifting Wiener process through one of two boundaries.

The model is Ratcliff's (1978), and the density is computed by the two series of Navarro and Fuss (2009).
"""

import math
from dataclasses import dataclass

import numpy as np

from deltarule.language.choice_rules import ChoiceRule, Ratio
from deltarule.language.distributions import Distribution, Noise, Wiener
from deltarule.language.maths import exp_falling, known
from deltarule.rules import Quantity

_SHORT = 0.35  # below this standard time the first series is used; either leaves out less than 1e-13 of the density
_EXACT_TERMS = 16
_LEAST_PULL = 0.3  # the closed forms lose digits near 0, where the tail of the sum hardly depends on the drift


def make_boundary_rule(process: Wiener) -> ChoiceRule:
    """Which boundary is reached, whenever that is."""
    pull = 2 * np.maximum(abs(process.drift * process.boundary), 1e-100)
    head_start = np.where(process.drift > 0, process.start, 1 - process.start)
    with_drift = np.expm1(-pull * head_start) / np.expm1(-pull)
    second = np.where(process.drift > 0, with_drift, 1 - with_drift)
    return Ratio([1 - second, second], 1.0)


@dataclass(frozen=True)
class Passage(Distribution):
    """The response time for one boundary. Its density is joint with that choice; its draws are given the choice."""

    process: Wiener
    is_second: Quantity
    support = "a response time above 0"

    def allows(self, x: Quantity) -> Quantity:
        return x > 0

    @property
    def _distance(self) -> Quantity:
        return np.where(self.is_second, 1 - self.process.start, self.process.start)

    def log_density(self, x: Quantity) -> Quantity:
        """Navarro and Fuss's (2009) two series, with their terms as powers of one or two exponentials."""
        process, w = self.process, self._distance
        is_possible = x > process.non_decision_time
        time = np.where(is_possible, x - process.non_decision_time, 1.0)
        per_area = 1 / process.boundary**2
        standard = time * per_area
        is_short, rate = standard < _SHORT, 1 / standard

        fading = -(math.pi**2) / 2 * standard
        a = exp_falling(np.where(is_short, -2 * (1 - w) * rate, fading))
        cube = a**3
        b = cube if known(process.start) == 0.5 else exp_falling(-2 * (1 + w) * rate)
        images = w + (w - 2) * a + b * ((w + 2) + (w - 4) * cube + (w + 4) * a * b**2)
        short = images * rate * np.sqrt(rate * (0.5 / math.pi))

        sine, cosine = np.sin(math.pi * process.start), np.sin(math.pi * (0.5 - process.start))
        even = np.where(self.is_second, -cosine, cosine) * (4 * cube + (32 * cosine**2 - 16) * cube**4 * cube)
        long = math.pi * sine * (1 + (12 * cosine**2 - 3) * (cube * a) ** 2 + even)

        towards = np.where(self.is_second, process.drift, -process.drift)
        exponent = towards * (process.boundary * w - 0.5 * towards * time)
        exponent = exponent + np.where(is_short, -0.5 * w**2 * rate, fading)
        return np.where(is_possible, exponent + np.log(np.where(is_short, short, long) * per_area), -np.inf)

    def draw(self, noise: Noise) -> Quantity:
        """The time's Laplace transform is a product over k, which makes it a sum of exponentials that may each be 0.

        The first terms are drawn exactly, and the small rest as an inverse Gaussian of the same mean and variance.
        """
        pull, room = abs(self.process.drift * self.process.boundary), 1 - self._distance
        safe = np.maximum(pull, _LEAST_PULL)
        (whole_mean, whole_variance), (part_mean, part_variance) = _sum_tail(safe, 1.0), _sum_tail(safe, room)
        mean = np.maximum(whole_mean - part_mean, 1e-30)
        time = mean * _draw_inverse_gaussian(np.maximum(whole_variance - part_variance, 1e-60) / mean**2, noise)
        for k in range(1, _EXACT_TERMS + 1):
            scale = _compute_scale(k, pull, 1.0)
            is_there = np.maximum(1 - _compute_scale(k, pull, room) / scale, 1e-300)
            time = time + scale * np.maximum(np.log(is_there / (1 - noise.uniform())), 0.0)
        return self.process.non_decision_time + time * self.process.boundary**2


def _compute_scale(k: int, pull: Quantity, width: Quantity) -> Quantity:
    return 2 * width**2 / ((pull * width) ** 2 + (k * math.pi) ** 2)


def _sum_tail(pull: Quantity, width: Quantity) -> tuple[Quantity, Quantity]:
    """The sums of `_scale` and of its square beyond the exact terms."""
    x = pull * width
    ratio = x / np.tanh(x)
    scales = [_compute_scale(k, pull, width) for k in range(1, _EXACT_TERMS + 1)]
    squares = (ratio + ratio**2 - x**2 - 2) / pull**4
    return (ratio - 1) / pull**2 - sum(scales), squares - sum(scale**2 for scale in scales)


def _draw_inverse_gaussian(variance: Quantity, noise: Noise) -> Quantity:
    """With mean 1, by Michael, Schucany and Haas (1976)."""
    half = variance * noise.normal() ** 2 / 2
    large = 1 + half + np.sqrt(half * (2 + half))
    return np.where(noise.uniform() * (1 + large) < 1, large, 1 / large)

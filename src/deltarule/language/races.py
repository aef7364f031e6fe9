"""Races: each option gathers evidence on its own, and the first to reach a threshold is chosen.

A race's density is the winner's density, times the chance that every other option is still running.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from deltarule.core.errors import InputError
from deltarule.language.distributions import Distribution, Noise
from deltarule.language.maths import erfcx, exp_falling, measure_normal_tail, normal_cdf
from deltarule.language.timed_choices import (
    Narrow,
    TimedChoice,
    draw_inverse_gaussian,
    put_winner_first,
    split_decision_time,
)
from deltarule.rules import Quantity

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_LEAST_DRIFT = 1e-9  # the mean time is the threshold over the drift
_NEWTON_STEPS = 6  # enough for double precision, from the start used


class _Wald:
    """A diffusion of unit noise on its way to one threshold, at some time (Wald, 1947; Tillman et al., 2020).

    With `rescale`, `running` is short of a factor exp(`exponent`), which keeps it from underflowing.
    """

    def __init__(self, drift: Quantity, threshold: Quantity, time: Quantity, rescale: bool = False) -> None:
        per_spread = 1 / np.sqrt(2 * time)
        past, image = (drift * time - threshold) * per_spread, (drift * time + threshold) * per_spread
        is_due = past > 0
        self.exponent = np.where(is_due, -(past**2), 0.0) if rescale else 0.0
        height = exp_falling(np.where(is_due, 0.0, -(past**2)) if rescale else -(past**2))
        tail = 0.5 * height * erfcx(np.where(is_due, past, -past))
        image_tail = 0.5 * height * erfcx(np.where(image < 0, -image, image))
        ever = exp_falling(np.where(image < 0, 2 * drift * threshold, 0.0))
        returned = np.where(image < 0, ever - image_tail, image_tail)
        self.running = np.where(is_due, tail, 1 - tail) - returned
        self.finished = np.where(is_due, 1 - tail, tail) + returned
        self.density = height * (threshold * per_spread**3 * (2 / math.sqrt(math.pi)))


@dataclass(frozen=True)
class Race(TimedChoice):
    """Racing diffusions of unit noise (Tillman et al., 2020), for `trial.observe(("choice", "rt"), ...)`.

    If every drift is negative the race may never end, and it cannot be simulated.

    Args:
        drifts: One for every option, as in `trial.choose`. Only those on offer run.
        threshold: The evidence that a response needs: one number, or one for every option.
        non_decision_time: The part of the response time that is not spent deciding.

    Example:
        >>> print(dr.Race([1.0, 2.0, 0.5], threshold=1.5, non_decision_time=0.2).density((1, 0.8)).round(4))
        0.8652
    """

    drifts: Quantity
    threshold: Quantity
    non_decision_time: Quantity = 0.0
    positive_arguments = ("threshold",)

    def __post_init__(self) -> None:
        _check_race(self, self.drifts)

    @property
    def n_options(self) -> int:
        return len(self.drifts)

    def keep_offered(self, narrow: Narrow) -> Self:
        return replace(self, drifts=narrow(self.drifts), threshold=narrow(self.threshold))

    def log_density(self, x: Quantity) -> Quantity:
        is_possible, time = split_decision_time(x[1], self.non_decision_time)
        (drift, threshold), *losers = _order_racers(x[0], self.drifts, self.threshold)
        exponent = (drift * time - threshold) ** 2 * (-0.5 / time)
        factor = threshold / (_ROOT_TWO_PI * time * np.sqrt(time))
        for loser in (_Wald(own_drift, own_threshold, time, rescale=True) for own_drift, own_threshold in losers):
            exponent, factor = exponent + loser.exponent, factor * loser.running
        return np.where(is_possible, exponent + np.log(factor), -np.inf)

    def draw(self, noise: Noise) -> Quantity:
        racers = zip(self.drifts, _repeat_for_each(self.threshold, self.n_options), strict=True)
        return _find_winner([_draw_passage(*racer, noise) for racer in racers], self.non_decision_time)


@dataclass(frozen=True)
class WinAllRace(TimedChoice):
    """Each option has several diffusions, and wins once all of them have finished (van Ravenzwaaij et al., 2020).

    Args:
        drifts: For each option on offer, in that order, a list of drifts. The lists are equally long.
        threshold: The evidence that each diffusion needs.
        non_decision_time: The part of the response time that is not spent deciding.

    Example:
        >>> print(dr.WinAllRace([[1.0], [2.0], [0.5]], 1.5, 0.2).density((1, 0.8)).round(4))
        0.8652
    """

    drifts: Sequence[Sequence[Quantity]]
    threshold: Quantity
    non_decision_time: Quantity = 0.0
    positive_arguments = ("threshold",)

    def __post_init__(self) -> None:
        _check_race(self, self.drifts)
        if not all(map(_is_several, self.drifts)) or len(set(map(len, self.drifts))) != 1:
            raise InputError("WinAllRace needs a list of drifts for each option on offer, all equally long.")

    @property
    def n_options(self) -> int:
        return len(self.drifts)

    def density(self, x: Quantity) -> Quantity:
        is_possible, time = split_decision_time(x[1], self.non_decision_time)
        teams = _order_racers(x[0], *zip(*self.drifts, strict=True))
        (first, *others), *losers = ([_Wald(drift, self.threshold, time) for drift in team] for team in teams)
        density, finished = first.density, first.finished
        for racer in others:
            density, finished = density * racer.finished + finished * racer.density, finished * racer.finished
        for *earlier, last in losers:
            # A sum of positive terms, where 1 less a product would lose the tail.
            density = density * reduce(lambda rest, racer: racer.running + racer.finished * rest, earlier, last.running)
        return np.where(is_possible, density, 0.0)

    def log_density(self, x: Quantity) -> Quantity:
        return np.log(self.density(x))

    def draw(self, noise: Noise) -> Quantity:
        teams = [[_draw_passage(drift, self.threshold, noise) for drift in team] for team in self.drifts]
        return _find_winner([reduce(np.maximum, team) for team in teams], self.non_decision_time)


class _Ballistic:
    """A linear ballistic accumulator at some time. Its `density` and `running` each come as an exponent and a factor.

    The drift that would just reach the threshold by then lies between `low` and `high`, as standard scores.
    """

    def __init__(self, drift: Quantity, threshold: Quantity, sd: Quantity, reach: Quantity, time: Quantity) -> None:
        low, high = ((distance / time - drift) / sd for distance in (threshold - reach, threshold))
        is_early, is_late = low > 0, high < 0
        nearest = np.where(is_early, low, np.where(is_late, high, 0.0))
        (low_height, low_tail), (high_height, high_tail) = (measure_normal_tail(z, nearest) for z in (low, high))
        exponent, positive = -0.5 * nearest**2, normal_cdf(drift / sd)
        mass = np.where(is_early, low_tail - high_tail, np.where(is_late, high_tail, 1 - high_tail) - low_tail)
        self.density = exponent, (drift * mass + sd * (low_height - high_height)) / (reach * positive)

        # The normal distribution function integrates to max(z, 0) + height - |z| tail.
        width = reach / (time * sd)
        curved = ((high_height - abs(high) * high_tail) - (low_height - abs(low) * low_tail)) / width
        late = curved - measure_normal_tail(-drift / sd, np.where(is_late, high, 0.0))[1]
        due = high / width + curved - normal_cdf(-drift / sd)
        running = np.where(is_early, positive + exp_falling(exponent) * curved, np.where(is_late, late, due))
        self.running = np.where(is_late, exponent, 0.0), running / positive


@dataclass(frozen=True)
class LBA(TimedChoice):
    """The linear ballistic accumulator (Brown & Heathcote, 2008), for `trial.observe(("choice", "rt"), ...)`.

    Each option's evidence starts anywhere from 0 to `start_range`, and rises in a straight line. Its slope is normal,
    but truncated to be positive, so that every race ends.

    Args:
        drifts: The mean of that normal distribution for every option, as in `trial.choose`. Only those on offer run.
        threshold: The evidence that a response needs: one number, or one for every option. Fit its distance above
            `start_range`, which it must not be below.
        start_range: The highest starting point.
        non_decision_time: The part of the response time that is not spent deciding.
        drift_sd: The normal distribution's sd: one number, or one for every option. It sets the scale of the rest.

    Example:
        >>> print(dr.LBA([1.0, 2.5], threshold=1.5, start_range=0.5, non_decision_time=0.2).density((1, 0.7)).round(4))
        1.7552
    """

    drifts: Quantity
    threshold: Quantity
    start_range: Quantity
    non_decision_time: Quantity = 0.0
    drift_sd: Quantity = 1.0
    positive_arguments = ("threshold", "start_range", "drift_sd")

    def __post_init__(self) -> None:
        _check_race(self, self.drifts)
        if {type(self.threshold), type(self.start_range)} <= {int, float} and self.threshold < self.start_range:
            raise InputError(f"LBA: threshold is {self.threshold}; it must not be below start_range.")

    @property
    def n_options(self) -> int:
        return len(self.drifts)

    def keep_offered(self, narrow: Narrow) -> Self:
        each = {name: narrow(getattr(self, name)) for name in ("drifts", "threshold", "drift_sd")}
        return replace(self, **each)

    def log_density(self, x: Quantity) -> Quantity:
        is_possible, time = split_decision_time(x[1], self.non_decision_time)
        racers = _order_racers(x[0], self.drifts, self.threshold, self.drift_sd)
        winner, *losers = (_Ballistic(drift, threshold, sd, self.start_range, time) for drift, threshold, sd in racers)
        exponents, factors = zip(winner.density, *(loser.running for loser in losers), strict=True)
        for _, threshold, _ in racers:
            is_possible = is_possible & (threshold >= self.start_range)
        return np.where(is_possible, sum(exponents) + np.log(math.prod(factors)), -np.inf)

    def draw(self, noise: Noise) -> Quantity:
        each = (_repeat_for_each(own, self.n_options) for own in (self.drifts, self.threshold, self.drift_sd))
        times = [
            (threshold - self.start_range * noise.uniform()) / (drift + sd * _draw_normal_above(-drift / sd, noise))
            for drift, threshold, sd in zip(*each, strict=True)
        ]
        return _find_winner(times, self.non_decision_time)


def _check_race(race: Distribution, drifts: Quantity) -> None:
    Distribution.__post_init__(race)
    if not _is_several(drifts):
        raise InputError(f"{type(race).__name__} needs a drift for every option, as a list or an array.")


def _is_several(value: Quantity) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _repeat_for_each(value: Quantity, count: int) -> list[Quantity]:
    return list(value) if _is_several(value) else [value] * count


def _order_racers(choice: Quantity, drifts: Quantity, *others: Quantity) -> list[tuple[Quantity, ...]]:
    """Each option's arguments, with the chosen one's first."""
    columns = (put_winner_first(choice, _repeat_for_each(own, len(drifts))) for own in (drifts, *others))
    return list(zip(*columns, strict=True))


def _find_winner(times: Sequence[Quantity], non_decision_time: Quantity) -> tuple[Quantity, Quantity]:
    winner: Quantity = 0.0
    best = times[0]
    for place, time in enumerate(times[1:], start=1):
        winner, best = np.where(time < best, place, winner), np.where(time < best, time, best)
    return winner, non_decision_time + best


def _draw_passage(drift: Quantity, threshold: Quantity, noise: Noise) -> Quantity:
    """Against its drift, a diffusion arrives only with some probability, but then as fast as with it."""
    speed = np.maximum(abs(drift), _LEAST_DRIFT)
    time = threshold / speed * draw_inverse_gaussian(1 / (threshold * speed), noise)
    return np.where(noise.uniform() < exp_falling(2 * threshold * np.minimum(drift, 0.0)), time, np.inf)


def _draw_normal_above(least: Quantity, noise: Noise) -> Quantity:
    """By inversion, with Newton's method on the logarithm of the smaller tail, which is concave."""
    share, whole = noise.uniform(), normal_cdf(-least)
    above, below = (1 - share) * whole, normal_cdf(least) + share * whole
    target = np.log(np.minimum(above, below))
    z = np.sqrt(-2 * target)  # never too small
    for _ in range(_NEWTON_STEPS):
        tail = 0.5 * erfcx(abs(z) / math.sqrt(2))
        z = z + (np.log(tail) - 0.5 * z**2 - target) * tail * _ROOT_TWO_PI
    return np.where(above < below, z, -z)

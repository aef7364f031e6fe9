"""Learning curves for one rate or many, by the delta rule (Widrow & Hoff, 1960; Bush & Mosteller, 1955)."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from deltarule.core.errors import InputError, check_whole
from deltarule.core.numbers import check_array, check_number
from deltarule.curves.rates import MOST_VALUES, Rates, map_rates
from deltarule.rules import Quantity, delta_rule

USUAL_WIN_RATE, USUAL_TRIALS = 0.7, 100
LARGEST_OUTCOME = 1e150  # so that errors and their squares stay finite
_WORTH_COMPILING = 20_000  # fewer updates take Python less time than loading a kernel takes


def learning_curve(outcomes: ArrayLike, learning_rate: Rates, initial: float = 0.0) -> np.ndarray:
    """The expectation before each trial, under expectation += learning_rate x (outcome - expectation).

    Args:
        outcomes: A number for each trial.
        learning_rate: From 0 to 1; or "mean" for the rate 1/t, which gives the mean of the outcomes so far; or a
            schedule, such as `lambda t: 1 / t` or "1/sqrt(t)", from t = 1. A list or an array gives a row for each.
        initial: The expectation before the first trial.

    Returns:
        An array with an entry for each trial.

    Example:
        >>> dr.learning_curve([1, 1, 0, 1], 0.5).tolist()
        [0.0, 0.5, 0.75, 0.375]
        >>> dr.learning_curve([1, 0, 1, 1], lambda t: 1 / t).round(3).tolist()
        [0.0, 1.0, 0.5, 0.667]
    """
    seen = check_array("outcomes", outcomes)
    if seen.ndim != 1:
        raise InputError(f"outcomes has shape {seen.shape}; give one number for each trial, as in [1, 0, 1].")
    if max(np.abs(seen).max(initial=0), abs(check_number("initial", initial))) > LARGEST_OUTCOME:
        raise InputError(f"Outcomes and the initial value must be within ±{LARGEST_OUTCOME:g}. Rescale them.")
    of_constants = partial(_follow_constants, seen, initial=float(initial))
    return map_rates(learning_rate, len(seen), of_constants, partial(follow_schedule, seen, initial=float(initial)))


def slot_machine(win_rate: float = USUAL_WIN_RATE, trials: int = USUAL_TRIALS, seed: int = 0) -> np.ndarray:
    """Draw a series of wins and losses.

    Args:
        win_rate: The probability of a win on each trial.
        trials: How many to draw.
        seed: The same seed gives the same outcomes.

    Returns:
        An array with 1 for a win and 0 for a loss.

    Example:
        >>> dr.slot_machine(win_rate=1, trials=3).tolist()
        [1.0, 1.0, 1.0]
    """
    check_number("win_rate", win_rate, 0, 1)
    check_whole("trials", trials, 1, MOST_VALUES)
    check_whole("seed", seed, 0)
    return (np.random.default_rng(seed).random(trials) < win_rate).astype(float)


def follow_schedule(outcomes: np.ndarray, schedule: np.ndarray, initial: float) -> np.ndarray:
    """The curve with a rate for each trial. The compiled route gives the same digits."""
    if len(outcomes) >= _WORTH_COMPILING:
        return _follow_in_lanes(np.column_stack([outcomes, schedule]), None, initial).ravel()
    values = [initial]
    for outcome, rate in zip(outcomes.tolist(), schedule.tolist(), strict=True):
        values.append(delta_rule(values[-1], outcome, rate))
    return np.array(values[:-1])


def _follow_constants(outcomes: np.ndarray, rates: np.ndarray, initial: float) -> np.ndarray:
    """A row for each rate, where NaN stands for the running mean."""
    is_mean = np.isnan(rates)
    if len(rates) * len(outcomes) < _WORTH_COMPILING:
        of_mean = _compute_mean_rate(np.arange(len(outcomes)))
        schedules = np.where(is_mean[:, np.newaxis], of_mean, rates[:, np.newaxis])
        return np.reshape([follow_schedule(outcomes, row, initial) for row in schedules], (len(rates), len(outcomes)))
    if len(rates) == 1 and is_mean.all():
        return _follow_in_lanes(outcomes, None, initial)
    curves = _follow_in_lanes(outcomes, np.nan_to_num(rates), initial)
    if is_mean.any():
        curves[is_mean] = _follow_in_lanes(outcomes, None, initial)
    return curves


def _compute_mean_rate(position: Quantity) -> Quantity:
    return 1 / (position + 1)


def _follow_in_lanes(rows: np.ndarray, rates: np.ndarray | None, initial: float) -> np.ndarray:
    """A curve for each of `rates`. Without them, the rate is beside the outcome in each of `rows`, or else is 1/t."""
    from deltarule.core.parallel import count_cores
    from deltarule.engine.graph import node
    from deltarule.engine.group import Layout
    from deltarule.engine.kernels import emit_trials_kernel
    from deltarule.engine.recurrence import POSITION, Recurrence
    from deltarule.engine.running import Job, compile_kernel

    constant, start = node("parameter", key="rate"), node("parameter", key="initial")
    outcome, scheduled, carried = (
        node("feed", key="outcome"),
        node("feed", key="rate"),
        node("state", key="expectation"),
    )
    feeds = (outcome,) if rows.ndim == 1 else (outcome, scheduled)
    varying = _compute_mean_rate(POSITION) if rows.ndim == 1 else scheduled
    value = POSITION.equals(0).select(start, carried)
    update = delta_rule(value, outcome, varying if rates is None else constant)
    recurrence = Recurrence({carried: 0.0}, {carried: update}, (), {})
    kernel = compile_kernel(emit_trials_kernel, Layout((constant, start), (), feeds), recurrence, (value,))
    curves = np.empty((1 if rates is None else len(rates), len(rows)))
    inputs = np.full((len(curves), 2), initial)
    inputs[:, 0] = 0 if rates is None else rates
    job = Job(np.array([0, len(rows)]), np.zeros(1, np.int64), rows, np.empty(0))
    job.run(kernel, inputs, curves, curves.size, len(curves), count_cores(None))
    return curves

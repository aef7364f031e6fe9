"""Learning curves for one rate or many, by the delta rule (Widrow & Hoff, 1960; Bush & Mosteller, 1955)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from deltarule.core.errors import InputError, check_whole
from deltarule.core.numbers import check_array, check_number
from deltarule.rules import Quantity, delta_rule

Rate: TypeAlias = float | Literal["mean"]
Rates: TypeAlias = Rate | Sequence[Rate] | np.ndarray

USUAL_WIN_RATE, USUAL_TRIALS = 0.7, 100
MOST_VALUES = 250_000_000  # rates times trials; 2 GB
LARGEST_OUTCOME = 1e150  # so that errors and their squares stay finite
_WORTH_COMPILING = 20_000  # fewer updates take Python less time than loading a kernel takes


def learning_curve(outcomes: ArrayLike, learning_rate: Rates, initial: float = 0.0) -> np.ndarray:
    """The expectation before each trial, under expectation += learning_rate x (outcome - expectation).

    Args:
        outcomes: A number for each trial.
        learning_rate: From 0 to 1, or "mean" for the rate 1/t, which gives the mean of the outcomes so far. A list of
            rates gives a row for each.
        initial: The expectation before the first trial.

    Returns:
        An array with an entry for each trial.

    Example:
        >>> dr.learning_curve([1, 1, 0, 1], 0.5).tolist()
        [0.0, 0.5, 0.75, 0.375]
    """
    seen = check_array("outcomes", outcomes)
    if seen.ndim != 1:
        raise InputError(f"outcomes has shape {seen.shape}; give one number for each trial, as in [1, 0, 1].")
    if max(np.abs(seen).max(initial=0), abs(check_number("initial", initial))) > LARGEST_OUTCOME:
        raise InputError(f"Outcomes and the initial value must be within ±{LARGEST_OUTCOME:g}. Rescale them.")
    rates = check_rates(learning_rate, len(seen))
    is_mean = np.isnan(rates).ravel()
    curves = _compute_curves(seen, None if is_mean.all() else np.nan_to_num(rates).ravel(), float(initial))
    if is_mean.all() and len(is_mean) != 1:
        curves = curves.repeat(len(is_mean), axis=0)
    elif is_mean.any() and not is_mean.all():
        curves[is_mean] = _compute_curves(seen, None, float(initial))
    return curves.reshape(*rates.shape, len(seen))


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


def list_rates(learning_rate: Rates) -> list[Rate]:
    """One rate or several, as a list."""
    return ["mean" if math.isnan(rate) else rate for rate in check_rates(learning_rate).ravel().tolist()]


def check_rates(learning_rate: Any, trials: int = 1) -> np.ndarray:
    """One rate or a row of them, with NaN for "mean"."""

    def check(rate: Any) -> float:
        if not isinstance(rate, str):
            return check_number("learning_rate", rate, 0, 1)
        if rate != "mean":
            raise InputError(f'learning_rate is "{rate:.60}"; it must be a number from 0 to 1, or "mean".')
        return np.nan

    given = learning_rate.tolist() if isinstance(learning_rate, np.ndarray) else learning_rate
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    rates = np.array(check(given) if is_one else [check(rate) for rate in given], float)
    if rates.size * trials > MOST_VALUES:
        raise InputError(
            f"{rates.size:,} rates over {trials:,} trials are {rates.size * trials:,} values, and the limit is "
            f"{MOST_VALUES:,}. Take fewer rates at a time."
        )
    return rates


def _compute_mean_rate(position: Quantity) -> Quantity:
    return 1 / (position + 1)


def _compute_curves(outcomes: np.ndarray, rates: np.ndarray | None, initial: float) -> np.ndarray:
    """A row for each rate; without `rates`, one row for the running mean. Both routes give the same digits."""
    curves = np.empty((1 if rates is None else len(rates), len(outcomes)))
    if curves.size >= _WORTH_COMPILING:
        _fill_in_lanes(curves, outcomes, rates, initial)
        return curves
    for curve, rate in zip(curves, [None] if rates is None else rates.tolist(), strict=True):
        values = [initial]
        for position, outcome in enumerate(outcomes.tolist()):
            values.append(delta_rule(values[-1], outcome, _compute_mean_rate(position) if rate is None else rate))
        curve[:] = values[:-1]
    return curves


def _fill_in_lanes(curves: np.ndarray, outcomes: np.ndarray, rates: np.ndarray | None, initial: float) -> None:
    from deltarule.core.parallel import count_cores
    from deltarule.engine.graph import node
    from deltarule.engine.group import Layout
    from deltarule.engine.kernels import emit_trials_kernel
    from deltarule.engine.recurrence import POSITION, Recurrence
    from deltarule.engine.running import Job, compile_kernel

    rate, start = node("parameter", key="rate"), node("parameter", key="initial")
    outcome, carried = node("feed", key="outcome"), node("state", key="expectation")
    value = POSITION.equals(0).select(start, carried)
    update = delta_rule(value, outcome, _compute_mean_rate(POSITION) if rates is None else rate)
    recurrence = Recurrence({carried: 0.0}, {carried: update}, (), {})
    kernel = compile_kernel(emit_trials_kernel, Layout((rate, start), (), (outcome,)), recurrence, (value,))
    inputs = np.full((len(curves), 2), initial)
    inputs[:, 0] = 0 if rates is None else rates
    job = Job(np.array([0, len(outcomes)]), np.zeros(1, np.int64), outcomes, np.empty(0))
    job.run(kernel, inputs, curves, curves.size, len(curves), count_cores(None))

"""Learning rates: a constant, "mean" for 1/t, or a schedule, which is any function or formula of the trial t."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np

from deltarule.core.errors import InputError
from deltarule.core.numbers import check_number

Schedule: TypeAlias = Callable[[int], float] | str
Rate: TypeAlias = float | Schedule
Rates: TypeAlias = Rate | Sequence[Rate] | np.ndarray

MOST_VALUES = 250_000_000  # rates times trials; 2 GB


def is_schedule(rate: object) -> bool:
    return callable(rate) or (isinstance(rate, str) and re.search(r"\bt\b", rate) is not None)


def list_rates(learning_rate: object) -> tuple[list[Rate], bool]:
    """The rates, checked, and whether one was given alone."""
    given = learning_rate.tolist() if isinstance(learning_rate, np.ndarray) else learning_rate
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [_check_rate(given)], True
    return [_check_rate(rate) for rate in given], False


def name_rates(rates: Sequence[Rate]) -> list[str]:
    """A function goes by its own name, or by its place in the list if it has none to itself."""
    names = [getattr(rate, "__name__", "") if callable(rate) else str(rate) for rate in rates]
    for at, rate in enumerate(rates):
        if callable(rate) and (not names[at].isidentifier() or names.count(names[at]) > 1):
            names[at] = f"schedule {at + 1}"
    return names


def code_rates(rates: Sequence[Rate]) -> np.ndarray:
    """The constants as they are, and NaN for the others."""
    return np.array([rate if isinstance(rate, float) else math.nan for rate in rates])


def map_rates(
    learning_rate: Rates,
    trials: int,
    of_constants: Callable[[np.ndarray], np.ndarray],
    of_schedule: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """A curve for one rate, or a row for each of several.

    `of_constants` makes the rows of all the constant rates and "mean" at once, from `code_rates`.
    `of_schedule` makes one row, from a rate for each trial.
    """
    rates, is_one = list_rates(learning_rate)
    if len(rates) * trials > MOST_VALUES:
        raise InputError(
            f"{len(rates):,} rates over {trials:,} trials are {len(rates) * trials:,} values, and the limit is "
            f"{MOST_VALUES:,}. Take fewer rates at a time."
        )
    is_constant = np.array([not is_schedule(rate) for rate in rates], bool)
    if is_constant.all():
        curves = of_constants(code_rates(rates))
    else:
        curves = np.empty((len(rates), trials))
        curves[is_constant] = of_constants(code_rates(rates)[is_constant])
        for curve, rate in zip(curves, rates, strict=True):
            if not isinstance(rate, float) and is_schedule(rate):
                curve[:] = of_schedule(_evaluate_schedule(rate, trials))
    return curves.reshape(trials) if is_one else curves


def _check_rate(rate: object) -> Rate:
    if callable(rate):
        return rate
    if not isinstance(rate, str):
        return float(check_number("learning_rate", rate, 0, 1))
    if rate != "mean" and not is_schedule(rate):
        raise InputError(
            f'learning_rate is "{rate:.60}"; it must be a number from 0 to 1, "mean", or a formula of t such as "1/t".'
        )
    return rate


def _evaluate_schedule(schedule: Schedule, trials: int) -> np.ndarray:
    """The rate on each trial, from t = 1."""
    if not trials:
        return np.empty(0)
    if isinstance(schedule, str):
        rates = _evaluate_formula(schedule, trials)
    else:
        rates = np.fromiter((_call_schedule(schedule, trial) for trial in range(1, trials + 1)), float, trials)
    if (is_outside := ~((rates >= 0) & (rates <= 1))).any():
        at = int(is_outside.argmax())
        raise InputError(
            f"The learning rate is {rates[at]:g} at t = {at + 1:,}; it must be from 0 to 1 on every trial."
        )
    return rates


def _call_schedule(schedule: Callable[[int], object], trial: int) -> float:
    try:
        rate = schedule(trial)
        if isinstance(rate, float | Real | np.ndarray):  # np.where gives an array even for one number
            return float(rate)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The learning rate fails at t = {trial:,}: {error}. It gets the trial's number, from 1, and gives a rate."
        ) from error
    raise InputError(f"The learning rate is {rate!r:.60} at t = {trial:,}; it must be a number from 0 to 1.")


def _evaluate_formula(formula: str, trials: int) -> np.ndarray:
    """In the language of a trial file's derived columns, which is never run as Python."""
    import pandas as pd

    from deltarule.data import read

    table = pd.DataFrame({"t": np.arange(1, trials + 1)})
    try:
        return read(table, derive={"rate": formula.replace("^", "**")}).numbers("rate")
    except InputError:
        raise InputError(
            f'The learning rate "{formula:.60}" cannot be worked out for every t from 1. A formula has t, numbers, '
            "+ - * / ^, sqrt, exp, log, min, max and where, as in 1/t or max(0.1, 1/sqrt(t))."
        ) from None

"""What several families of models share: kinds of parameter, codings of outcomes, and settings."""

from collections.abc import Callable, Mapping
from functools import wraps
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError
from deltarule.language.declarations import Column, Param
from deltarule.language.distributions import Beta, Distribution
from deltarule.language.model import Model, variant
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity

SECONDS = Column(values=lambda x: np.full(len(x), np.median(x) < 50), meaning="seconds (divide milliseconds by 1000)")


def share(meaning: str, default: float | str | None = None, typical: Distribution | None = None) -> Param:
    """A parameter from 0 to 1, here and in hBayesDM."""
    return Param(0, 1, default=default, typical=typical, hbayesdm=Published(0, 1), meaning=meaning)


def lapse_rate(default: float | None = None) -> Param:
    meaning = "the share of choices that are made at random"
    return Param(0, 1, default=default, prior=Beta(1.2, 6), hbayesdm=Published(0, 1), meaning=meaning)


def zero_or_one(meaning: str) -> Column:
    return Column(values=(0, 1), meaning=meaning)


def wins_and_losses() -> Column:
    """Outcomes that are read by their sign. Codes such as 1 and 2 would all be wins."""
    return Column(
        values=lambda x: (x == x.max()) | (x.min() <= 0), meaning="a number above 0 for a win, and 0 or less otherwise"
    )


def net_outcome(trial: Trial) -> Quantity:
    """A loss may be written with either sign."""
    return trial.gain - abs(trial.loss)


def number(name: str, value: Any, low: float = -np.inf, high: float = np.inf, *, above: bool = False) -> float:
    """A setting that must be a number within a range, and with `above` not at its low end."""
    if (
        not isinstance(value, Real)
        or not np.isfinite(x := float(value))
        or not low <= x <= high
        or (above and x == low)
    ):
        ends = [f" {'above' if above else 'from'} {low:g}"] * (low > -np.inf) + [f" up to {high:g}"] * (high < np.inf)
        raise InputError(f"The setting {name} is {value!r}; it must be a number{''.join(ends)}.")
    return x


def numbers(name: str, values: Any, count: int, low: float = -np.inf, high: float = np.inf) -> list[float]:
    """A setting with several numbers. One stands for all."""
    listed = [values] * count if np.ndim(values) == 0 else list(values)
    if len(listed) != count:
        raise InputError(f"The setting {name} has {len(listed)} numbers, and needs {count}.")
    return [number(name, value, low, high) for value in listed]


def column_names(name: str, given: Any) -> tuple[str, ...]:
    """A setting that lists columns, as a list or with commas."""
    names = tuple(str(part).strip() for part in (given.split(",") if isinstance(given, str) else given))
    if len(names) < 2 or len(set(names)) < len(names) or not all(names):
        raise InputError(f"The setting {name} is {given!r}; it must name two or more columns, as in left,right.")
    return names


def named(
    family: Callable[..., Model], summary: str = "", *, task: str | None = None, **changes: Any
) -> Callable[..., Model]:
    """A member of a family, made by `variant` from the user's settings, with its own summary or usual task."""

    @wraps(family, updated=())
    def member(**settings: Any) -> Model:
        model = variant(family(**settings), **changes)
        vars(model).update({"_summary": summary} | ({"usual_task": task} if task else {}))
        return model

    return member


def study(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A schedule from arrays (subjects, trials)."""
    subjects, trials = next(iter(columns.values())).shape
    ids = np.repeat(np.arange(1, subjects + 1), trials)
    return pd.DataFrame({"subject": ids} | {name: values.ravel() for name, values in columns.items()})


def in_shuffled_rounds(kinds: int, subjects: int, trials: int, rng: np.random.Generator, each: int = 1) -> np.ndarray:
    """(subjects, trials) of indices. Every round has each kind `each` times, in an order of its own."""
    rounds = -(-trials // (kinds * each))
    return (rng.random((subjects, rounds, kinds * each)).argsort() % kinds).reshape(subjects, -1)[:, :trials]


def drifted(rates: Quantity, trial: Any, sd: float, low: float = 0.0, high: float = 1.0) -> Quantity:
    """Each rate after a normal step, bouncing off the ends."""
    moved = (rates + np.stack([trial.normal(0, sd) for _ in rates]) - low) / (high - low)
    return low + (high - low) * (1 - abs(moved % 2 - 1))

"""Checks of the settings that the catalogue's models and tasks take."""

from numbers import Real
from typing import Any

import numpy as np

from deltarule.core.errors import InputError


def check_number(name: str, value: Any, low: float = -np.inf, high: float = np.inf, *, above: bool = False) -> float:
    """A setting that must be a number within a range, and with `above` not at its low end."""
    if (
        not isinstance(value, Real)
        or not np.isfinite(x := float(value))
        or not low <= x <= high
        or (above and x == low)
    ):
        start = f" {'above' if above else 'from'} {low:g}" if low > -np.inf else ""
        end = f" up to {high:g}" if high < np.inf else ""
        raise InputError(f"The setting {name} is {value!r}; it must be a number{start}{end}.")
    return x


def check_numbers(name: str, values: Any, count: int, low: float = -np.inf, high: float = np.inf) -> list[float]:
    """A setting with several numbers. One stands for all."""
    listed = [values] * count if np.ndim(values) == 0 else list(values)
    if len(listed) != count:
        raise InputError(f"The setting {name} has {len(listed)} numbers, and needs {count}.")
    return [check_number(name, value, low, high) for value in listed]


def split_column_names(name: str, given: Any) -> tuple[str, ...]:
    """A setting that lists columns, as a list or with commas."""
    names = tuple(str(part).strip() for part in (given.split(",") if isinstance(given, str) else given))
    if len(names) < 2 or len(set(names)) < len(names) or not all(names):
        raise InputError(f"The setting {name} is {given!r}; it must name two or more columns, as in left,right.")
    return names

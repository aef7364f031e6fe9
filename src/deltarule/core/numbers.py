"""Numbers and arrays as users pass them, checked."""

import math
from numbers import Real
from typing import Any

import numpy as np

from deltarule.core.errors import InputError


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: bool = True) -> float:
    """A finite number between `low` and `high`, which are themselves allowed only with `ends`."""
    is_number = isinstance(value, Real) and math.isfinite(value)
    if not (is_number and (low <= value <= high if ends else low < value < high)):
        limits = []
        if math.isfinite(low):
            limits.append(f"{'at least' if ends else 'above'} {low:g}")
        if math.isfinite(high):
            limits.append(f"{'at most' if ends else 'below'} {high:g}")
        shown = value if isinstance(value, Real) else f"{value!r:.60}"
        raise InputError(f"{name} is {shown}; it must be a number that is {' and '.join(limits) or 'finite'}.")
    return float(value)


def check_array(name: str, values: Any, low: float = -math.inf) -> np.ndarray:
    """A new array of finite floats, none of them below `low`."""
    try:
        array = np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be numbers, in rows of equal length; got {values!r:.60}.") from None
    if not (is_good := np.isfinite(array) & (array >= low)).all():
        place = np.unravel_index(is_good.argmin(), array.shape)
        check_number(f"{name}{list(map(int, place)) or ''}", float(array[place]), low)
    return array

"""The learning rules, each written once.

They are plain arithmetic without branches, so that a model's `step`, NumPy and Numba can all call them.
"""

from typing import Any

# A number, an array of numbers, or a symbol that stands for either while a model is compiled.
Quantity = Any


def delta_rule(value: Quantity, target: Quantity, rate: Quantity) -> Quantity:
    """Move `value` towards `target` by the fraction `rate` of the error."""
    return value + rate * (target - value)

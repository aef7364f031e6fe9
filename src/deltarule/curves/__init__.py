"""The delta rule on a slot machine: what it learns trial by trial, and what theory says of that."""

from deltarule.curves.comparison import Curves, compare_rates
from deltarule.curves.learning import learning_curve, slot_machine
from deltarule.curves.theory import best_rate, curve_error, curve_variance, expected_curve, stationary_variance

__all__ = [
    "Curves",
    "best_rate",
    "compare_rates",
    "curve_error",
    "curve_variance",
    "expected_curve",
    "learning_curve",
    "slot_machine",
    "stationary_variance",
]

"""What several tasks share: schedules in shuffled rounds, and rates that drift."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from deltarule.rules import Quantity


def build_schedule(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A schedule from arrays (subjects, trials)."""
    subjects, trials = next(iter(columns.values())).shape
    ids = np.repeat(np.arange(1, subjects + 1), trials)
    return pd.DataFrame({"subject": ids} | {name: values.ravel() for name, values in columns.items()})


def shuffle_in_rounds(kinds: int, subjects: int, trials: int, rng: np.random.Generator, each: int = 1) -> np.ndarray:
    """(subjects, trials) of indices. Every round has each kind `each` times, in an order of its own."""
    rounds = -(-trials // (kinds * each))
    return (rng.random((subjects, rounds, kinds * each)).argsort() % kinds).reshape(subjects, -1)[:, :trials]


def drift_rates(rates: Quantity, trial: Any, sd: float, low: float = 0.0, high: float = 1.0) -> Quantity:
    """Each rate after a normal step, bouncing off the ends."""
    moved = (rates + np.stack([trial.normal(0, sd) for _ in rates]) - low) / (high - low)
    return low + (high - low) * (1 - abs(moved % 2 - 1))

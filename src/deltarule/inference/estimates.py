"""What a fitting method hands back."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Estimates:
    """The first five are arrays (subjects, parameters). `point` is finite, and is where the model is evaluated."""

    point: np.ndarray
    typical: np.ndarray  # the group's median, for everyone
    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    converged: np.ndarray
    group: pd.DataFrame
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # more for the table of subjects
    warnings: list[str] = field(default_factory=list)
    criteria: dict[str, float] = field(default_factory=dict)
    priors: dict[str, str] = field(default_factory=dict)
    contrasts: pd.DataFrame | None = None
    draws: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)  # by ArviZ's group and variable
    sampler: dict[str, float] = field(default_factory=dict)

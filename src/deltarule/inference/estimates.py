"""What a fitting method hands back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from deltarule.engine.scoring import TrialValues
    from deltarule.inference.mixture import Component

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
    sessions: pd.DataFrame | None = None
    medians: pd.DataFrame | None = None  # draws, indexed by group
    component: Component | None = None
    tested: list[tuple[str, str]] = field(default_factory=list)  # the parameters and terms that formulas asked about
    method: str | None = None  # the one that made them, if the one asked for handed over
    # Where parameters change within subjects in ways that `point` cannot hold. It takes whether to use the group's.
    compute_trials: Callable[[bool], TrialValues] | None = None

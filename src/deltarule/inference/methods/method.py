"""What makes a method of inference."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from deltarule.data import Trials
from deltarule.inference.estimates import Estimates
from deltarule.inference.options import FitOptions
from deltarule.inference.problem import Problem
from deltarule.language.model import Model

Prepared = TypeVar("Prepared", bound=Problem)
COMMON_OPTIONS = ("method", "fixed", "by", "seed", "cores")
PRIOR_OPTIONS = ("priors", "published_priors")


@dataclass(frozen=True)
class Method(Generic[Prepared]):
    """Whatever depends on the method asks its record, and never tests its name.

    Attributes:
        title: Completes "fitted by ...".
        is_pooled: Whether subjects inform each other. Pooled fits give log evidence, and the others BIC.
        options: The fields of `FitOptions` that it takes, beyond the common ones.
        prose: Its sentences in a methods paragraph. What they cite is in `study/references.toml`.
        prepare: Checks the options against a model and trials.
        estimate: Takes that problem, and an executor or None.
        score_later_trials: Takes a problem and how many of each subject's trials to fit. Returns the log density of
            each subject's other trials.
        uses_executor: Whether `estimate` shares out its own work. If not, an executor gets whole fits.
    """

    name: str
    title: str
    is_pooled: bool
    options: tuple[str, ...]
    prose: str
    prepare: Callable[[Model, Trials, FitOptions], Prepared]
    estimate: Callable[[Prepared, Any], Estimates]
    score_later_trials: Callable[[Prepared, np.ndarray], np.ndarray]
    uses_executor: bool = False

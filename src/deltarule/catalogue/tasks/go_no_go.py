"""The go/no-go task that crosses action with valence."""

import numpy as np
import pandas as pd

from deltarule.catalogue.settings import check_number
from deltarule.catalogue.tasks.parts import build_schedule, shuffle_in_rounds
from deltarule.language.model import USUAL_SUBJECTS, Task
from deltarule.language.task_trial import TaskTrial


class GoNoGo(Task):
    """Four cues: go to win, no-go to win, go to avoid a loss, no-go to avoid one (Guitart-Masip et al., 2012).

    It shows `cue` (1 to 4, in that order), waits for `keyPressed` and shows `outcome` (-1, 0 or 1), for 240 trials.

    Args:
        validity: How often the right response gets the better outcome, and the wrong one the worse.

    Example:
        >>> trials = dr.simulate("gng_m1", dr.tasks.GoNoGo(validity=0.7), subjects=2)
        >>> sorted(set(trials["outcome"]))
        [-1, 0, 1]
    """

    options = (0, 1)

    def __init__(self, validity: float = 0.8) -> None:
        self.validity = check_number("validity", validity, 0, 1)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        return build_schedule({"cue": 1 + shuffle_in_rounds(4, subjects or USUAL_SUBJECTS, trials or 240, rng, each=5)})

    def step(self, trial: TaskTrial) -> None:
        is_right = trial.response("keyPressed") == trial.cue % 2
        better = trial.bernoulli(np.where(is_right, self.validity, 1 - self.validity))
        trial.show(outcome=better - (trial.cue > 2))

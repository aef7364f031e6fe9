"""The probabilistic selection task."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltarule.catalogue.settings import check_numbers
from deltarule.catalogue.tasks.parts import build_schedule, shuffle_in_rounds
from deltarule.language.model import USUAL_SUBJECTS, Task
from deltarule.language.task_trial import TaskTrial


class ProbabilisticSelection(Task):
    """Three pairs of symbols, in each of which the first is rewarded more often (Frank et al., 2004).

    It shows the pair as `type` (12, 34 or 56) and as `cond` (1 to 3), how often it has come up as `iter`, its win
    rate as `prob`, and `reward` (0 or 1), for 240 trials.

    Args:
        win_rates: How often the first symbol of each pair is rewarded. The second is rewarded the rest of the time.

    Example:
        >>> trials = dr.simulate("pst_Q", dr.tasks.ProbabilisticSelection([0.9, 0.8, 0.7]), subjects=2)
        >>> sorted(set(trials["type"]))
        [12, 34, 56]
    """

    def __init__(self, win_rates: Sequence[float] = (0.8, 0.7, 0.6)) -> None:
        self.win_rates = np.array(check_numbers("win_rates", win_rates, 3, 0, 1))

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        pair = shuffle_in_rounds(3, subjects or USUAL_SUBJECTS, trials or 240, rng)
        seen = np.broadcast_to(1 + np.arange(pair.shape[1]) // 3, pair.shape)
        return build_schedule({"type": 12 + 22 * pair, "cond": pair + 1, "iter": seen, "prob": self.win_rates[pair]})

    def step(self, trial: TaskTrial) -> None:
        trial.show(reward=trial.bernoulli(np.where(trial.response() == 0, trial.prob, 1 - trial.prob)))

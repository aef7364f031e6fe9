"""Short games that call for exploration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltarule.catalogue.settings import check_number, check_numbers
from deltarule.core.errors import check_whole
from deltarule.language.declarations import State
from deltarule.language.model import Task
from deltarule.language.task_trial import TaskTrial


class ShortGames(Task):
    """Two arms with normal payoffs, whose means are drawn anew for each short block (Gershman, 2018).

    It shows `block` and `reward`, for 200 trials.

    Args:
        prior_variance: The variance of the arms' means around 0, or one for each arm. An arm with 0 always pays 0.
        reward_variance: The variance of a payoff around its mean.
        block_length: Trials in a block.

    Example:
        >>> trials = dr.simulate("kalman", dr.tasks.ShortGames(block_length=20), subjects=2)
        >>> trials["block"].nunique()
        10
    """

    _means = State(0.0, per="option")

    def __init__(
        self, prior_variance: float | Sequence[float] = 100, reward_variance: float = 10, block_length: int = 10
    ) -> None:
        check_whole("block_length", block_length, 1)
        self.spreads = np.sqrt(check_numbers("prior_variance", prior_variance, 2, 0))
        self.noise = np.sqrt(check_number("reward_variance", reward_variance, 0)) * (self.spreads > 0)
        self.block_length = block_length

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame({"block": 1 + np.arange(trials or 200) // self.block_length})

    def step(self, trial: TaskTrial) -> None:
        fresh = np.stack([trial.normal(0, spread) for spread in self.spreads])
        self._means = np.where(trial.starts("block"), fresh, self._means)
        arm = trial.response()
        trial.show(reward=trial.normal(self._means[arm], self.noise[arm]))

"""Probabilistic reversal learning."""

import numpy as np
import pandas as pd

from deltarule.catalogue.settings import check_number
from deltarule.core.errors import check_whole
from deltarule.language.declarations import State
from deltarule.language.model import Task
from deltarule.language.task_trial import TaskTrial


class Reversal(Task):
    """Two options, whose fortunes reverse once the learner has found the better one (Cools et al., 2002).

    It shows `block`, `better` (1 or 2) and `outcome` (1 or -1), for 100 trials a block.

    Args:
        win_rate: How often the better option wins, and the other loses.
        criterion: After this many choices of the better option in a row, a reversal may come.
        reversal_rate: Its probability on each such trial.
        blocks: Each block has new options, of which either may be the better.

    Example:
        >>> trials = dr.simulate("prl_rp_multipleB", dr.tasks.Reversal(blocks=2), subjects=2)
        >>> len(trials)
        400
    """

    _better = State(0, reset="block")
    _streak = State(0, reset="block")

    def __init__(self, win_rate: float = 0.8, criterion: int = 4, reversal_rate: float = 0.25, blocks: int = 1) -> None:
        check_whole("criterion", criterion, 0)
        check_whole("blocks", blocks, 1)
        self.win_rate = check_number("win_rate", win_rate, 0, 1)
        self.reversal_rate = check_number("reversal_rate", reversal_rate, 0, 1)
        self.criterion, self.blocks = criterion, blocks

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        length = trials or 100 * self.blocks
        return pd.DataFrame({"block": 1 + np.arange(length) * self.blocks // length})

    def step(self, trial: TaskTrial) -> None:
        better = np.where(trial.starts("block"), trial.integer(2), self._better)
        is_right = trial.response() == better
        wins = trial.bernoulli(np.where(is_right, self.win_rate, 1 - self.win_rate))
        trial.show(better=better + 1, outcome=2 * wins - 1)
        streak = np.where(is_right, self._streak + 1, 0)
        reverses = (streak >= self.criterion) & (trial.uniform() < self.reversal_rate)
        self._better, self._streak = np.where(reverses, 1 - better, better), np.where(reverses, 0, streak)

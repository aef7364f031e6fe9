"""Tasks whose odds are stable at first and then volatile."""

import copy

import numpy as np
import pandas as pd

from deltarule.catalogue.settings import check_number
from deltarule.core.errors import check_whole
from deltarule.language.model import Model, Task
from deltarule.language.task_trial import TaskTrial


class Volatile(Task):
    """One of two things happens at a stable rate for half the trials, and then at a rate that keeps reversing."""

    usual_trials = 180

    def __init__(self, stable_rate: float = 0.75, volatile_rate: float = 0.8, reverse_every: int = 20) -> None:
        check_whole("reverse_every", reverse_every, 1)
        self.stable_rate = check_number("stable_rate", stable_rate, 0, 1)
        self.volatile_rate = check_number("volatile_rate", volatile_rate, 0, 1)
        self.reverse_every = reverse_every

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        length = trials or self.usual_trials
        since = np.arange(length) - length // 2
        volatile = np.where(since // self.reverse_every % 2, self.volatile_rate, 1 - self.volatile_rate)
        phase = pd.Categorical(np.where(since < 0, "stable", "volatile"))
        return pd.DataFrame({"phase": phase, "_rate": np.where(since < 0, self.stable_rate, volatile)})


class VolatileAversive(Volatile):
    """Blue or orange brings a punishment of a size on show, at stable and then volatile odds (Browning et al., 2015).

    It shows `phase`, `bluePunish` and `orangePunish` (1 to 99) and `outcome`, for 180 trials. The outcome is 1 if blue
    was the punished colour; for a model that sets `learns_from_own_choice`, 1 if the chosen colour was.

    Args:
        stable_rate: How often blue is the punished colour in the first half.
        volatile_rate: In the second half, how often one colour is.
        reverse_every: That colour changes after each run of this many trials.

    Example:
        >>> trials = dr.simulate("alt_delta", dr.tasks.VolatileAversive(reverse_every=30), subjects=2)
        >>> sorted(set(trials["phase"]))
        ['stable', 'volatile']
    """

    _of_choice = False

    def played_by(self, model: Model) -> Task:
        task = copy.copy(self)
        task._of_choice = getattr(model, "learns_from_own_choice", False)
        return task

    def step(self, trial: TaskTrial) -> None:
        trial.show(bluePunish=1 + trial.integer(99), orangePunish=1 + trial.integer(99))
        is_blue = trial.bernoulli(trial["_rate"])
        trial.show(outcome=is_blue != trial.response() if self._of_choice else is_blue)


class VolatileSequence(Volatile):
    """A sequence of 0s and 1s to predict, at stable and then volatile odds (Behrens et al., 2007).

    It shows `phase` and the input `u`, for 320 trials.

    Args:
        stable_rate: How often the input is 1 in the first half.
        volatile_rate: In the second half, how often it has one of its values.
        reverse_every: That value changes after each run of this many trials.

    Example:
        >>> trials = dr.simulate("hgf_ibrb", dr.tasks.VolatileSequence(stable_rate=0.9), subjects=2)
        >>> len(trials)
        640
    """

    options = (0, 1)
    usual_trials = 320

    def step(self, trial: TaskTrial) -> None:
        trial.show(u=trial.bernoulli(trial["_rate"]))

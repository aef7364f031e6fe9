"""The two-step task."""

import copy

import numpy as np

from deltarule.catalogue.settings import check_number
from deltarule.catalogue.tasks.parts import drift_rates
from deltarule.language.declarations import State
from deltarule.language.model import Model, Task
from deltarule.language.task_trial import TaskTrial

_RATE_RANGE = 0.25, 0.75


class TwoStep(Task):
    """A first choice usually leads to one of two states, where a second pays at a drifting rate (Daw et al., 2011).

    Its columns are `choice1`, `state2`, `choice2` (each 1 or 2), `reward` (0 or 1) and `left_option`. For a model that
    declares a `level2_choice` column they are `level1_choice`, `level2_state`, `level2_choice` (1 to 4) and `reward`.

    Args:
        trans_prob: How often the first choice leads to the state with its own number.
        drift: The standard deviation of each win rate's step after a trial. Rates stay within 0.25 to 0.75.

    Example:
        >>> trials = dr.simulate("two_step", dr.tasks.TwoStep(trans_prob=1), subjects=2)
        >>> trials["state2"].equals(trials["choice1"])
        True
    """

    _win_rates = State(0.0, per=4)
    _in_levels = False

    def __init__(self, trans_prob: float = 0.7, drift: float = 0.025) -> None:
        self.trans_prob, self.drift = check_number("trans_prob", trans_prob, 0, 1), check_number("drift", drift, 0)

    def played_by(self, model: Model) -> Task:
        task = copy.copy(self)
        task._in_levels = hasattr(model, "level2_choice")
        return task

    def step(self, trial: TaskTrial) -> None:
        rates = np.where(trial.index == 0, np.stack([trial.uniform(*_RATE_RANGE) for _ in range(4)]), self._win_rates)
        first = trial.response("level1_choice" if self._in_levels else "choice1")
        state = np.where(trial.bernoulli(self.trans_prob), first, 1 - first)
        if self._in_levels:
            trial.show(level2_state=state + 1, reward=trial.bernoulli(rates[trial.response("level2_choice")]))
        else:
            reward = trial.bernoulli(rates[2 * state + trial.response("choice2")])
            trial.show(state2=state + 1, reward=reward, left_option=1 + trial.integer(2))
        self._win_rates = drift_rates(rates, trial, self.drift, *_RATE_RANGE)

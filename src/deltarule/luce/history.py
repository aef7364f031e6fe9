"""A linear learner's record of trials, replayed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from deltarule.core.errors import InputError, check_whole
from deltarule.luce.choice import RationalAction, as_agent, read_by_action
from deltarule.luce.learners import LinearLearner


@dataclass(frozen=True, eq=False)
class TrialRecord:
    """One trial of a history.

    Attributes:
        chosen: The action's name, or its position from 0.
        reinforcement: What every action received on that trial.
        state: The row of the scores in which the choice was made.

    Example:
        >>> dr.luce.TrialRecord("left", {"left": 1, "right": 0}).chosen
        'left'
    """

    chosen: Any
    reinforcement: Any
    state: int = 0

    def __post_init__(self) -> None:
        actions, values = read_by_action("reinforcement", self.reinforcement)
        object.__setattr__(self, "reinforcement", actions.label(values))


class ChoiceSequence:
    """A learner taken through a history: step i uses the reinforcement of record i, not the learner's own.

    Trial 0 is the initial agent. For constant reinforcement, which needs no history, use `LinearLearner.iterate`.

    Args:
        learner: It gives the retention.
        initial: The agent before the first trial, or its scores.
        history: A `TrialRecord` for each trial.

    Example:
        >>> history = [dr.luce.TrialRecord(chosen=0, reinforcement=[4, 0])]
        >>> sequence = dr.luce.ChoiceSequence(dr.luce.LinearLearner(0.5, [0, 0]), [2, 2], history)
        >>> round(sequence.probability(trial=1, action=0), 2)
        0.75
    """

    def __init__(self, learner: LinearLearner, initial: RationalAction, history: Iterable[TrialRecord] = ()) -> None:
        self.learner, self.initial, self.history = learner, as_agent(initial), tuple(history)
        self._agents, self._scores = [self.initial], []
        for number, record in enumerate(self.history, start=1):
            if not isinstance(record, TrialRecord):
                raise InputError(f"Trial {number} is {record!r:.60}; write TrialRecord(chosen, reinforcement).")
            try:
                self._scores.append(self._agents[-1].log_probability(record.chosen, record.state))
                self._agents.append(learner.update(self._agents[-1], record.reinforcement))
            except InputError as error:
                raise InputError(f"Trial {number}: {error}") from None

    def __len__(self) -> int:
        return len(self.history)

    def at(self, trial: int) -> RationalAction:
        """The agent after that many trials.

        Args:
            trial: From 0, which is before any learning.
        """
        check_whole("trial", trial, 0, len(self))
        return self._agents[trial]

    def probability(self, trial: int, action: Any, state: int = 0) -> float:
        """The probability of an action after that many trials.

        Args:
            trial: From 0, which is before any learning.
            action: Its name, or its position from 0.
            state: The row of the scores, from 0.
        """
        return math.exp(self.at(trial).log_probability(action, state))

    @property
    def log_likelihood(self) -> float:
        """Of all the choices, each scored before its own update."""
        return math.fsum(self._scores)

"""A linear learner's record of trials, replayed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from deltarule.core.errors import InputError, check_whole
from deltarule.luce.choice import RationalAction, as_agent, by_action
from deltarule.luce.learners import LinearLearner


@dataclass(frozen=True, eq=False)
class TrialRecord:
    """The action `chosen` in a `state`, and the `reinforcement` that every action received on that trial."""

    chosen: Any
    reinforcement: Any
    state: int = 0

    def __post_init__(self) -> None:
        actions, values = by_action("reinforcement", self.reinforcement)
        object.__setattr__(self, "reinforcement", actions.shown(values))


class ChoiceSequence:
    """A learner taken through a history: step i uses the reinforcement of record i, not the learner's own.

    Trial 0 is the initial agent. For constant reinforcement, which needs no history, use `LinearLearner.iterate`.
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
        """The agent after that many trials."""
        check_whole("trial", trial, 0, len(self))
        return self._agents[trial]

    def probability(self, trial: int, action: Any, state: int = 0) -> float:
        """The probability of an action after that many trials."""
        return math.exp(self.at(trial).log_probability(action, state))

    @property
    def log_likelihood(self) -> float:
        """Of all the choices, each scored before its own update."""
        return math.fsum(self._scores)

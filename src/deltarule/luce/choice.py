"""Scores, and the choice probabilities that follow from their ratios: the choice rule of Luce (1959)."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from deltarule.core.errors import InputError, join_words, pluralise
from deltarule.core.numbers import check_array


@dataclass(frozen=True)
class Actions:
    """How many actions there are, and their names if they were given as a dict's keys."""

    count: int
    names: tuple[Hashable, ...] | None = None

    def locate(self, action: Any) -> int:
        if self.names is not None and action in self.names:
            return self.names.index(action)
        if self.names is None and isinstance(action, Integral) and 0 <= int(action) < self.count:
            return int(action)
        known = join_words(map(repr, self.names)) if self.names else f"numbered from 0 to {self.count - 1}"
        raise InputError(f"There is no action {action!r}. The actions are {known}.")

    def indicate(self, action: Any) -> np.ndarray:
        return np.where(np.arange(self.count) == self.locate(action), 1.0, 0.0)

    def label(self, values: np.ndarray) -> Any:
        """An array with the actions last, in the form that the user gave."""
        return values.copy() if self.names is None else dict(zip(self.names, values.T.tolist(), strict=True))

    def align(self, what: str, given: Any) -> np.ndarray:
        """A number from 0 for each of these actions, in their order."""
        actions, values = read_by_action(what, given)
        if actions.count != self.count or values.ndim != 1:
            raise InputError(f"{what} has shape {values.shape}; give one number for {pluralise(self.count, 'action')}.")
        return values if actions.names is None else values[np.argsort([self.locate(a) for a in actions.names])]


def read_by_action(what: str, given: Any, low: float = 0.0) -> tuple[Actions, np.ndarray]:
    """From a list, a table of states by actions, or a dict by action. A pandas Series with names counts as a dict."""
    if hasattr(given, "keys") and np.ndim(given) == 1 and all(isinstance(name, str) for name in given.index):
        given = dict(given)
    names = tuple(given) if isinstance(given, Mapping) else None
    values = check_array(what, given if names is None else list(given.values()), low)
    values = values if names is None else values.T
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"{what} has shape {values.shape}; give a number for each action, or a row for each state.")
    return Actions(values.shape[-1], names), values


class RationalAction:
    """A score from 0 for each action, which is chosen with probability score / total.

    Args:
        scores: A list, a table with a row for each state, or a dict by action. Results take the same form.

    Example:
        >>> dr.luce.RationalAction({"left": 4, "right": 1}).policy
        {'left': 0.8, 'right': 0.2}
    """

    def __init__(self, scores: Any) -> None:
        self.actions, self.values = read_by_action("scores", scores)
        self._logs: np.ndarray | None = None

    @classmethod
    def from_log_scores(cls, log_scores: Any) -> RationalAction:
        """The scores exp(log_scores), whose policy is the softmax, even where they are too large to write down."""
        return cls.from_logs(*read_by_action("log_scores", log_scores, -np.inf))

    @classmethod
    def from_values(cls, actions: Actions, values: np.ndarray) -> RationalAction:
        agent = cls(values)
        agent.actions = actions
        return agent

    @classmethod
    def from_logs(cls, actions: Actions, logs: np.ndarray) -> RationalAction:
        agent = cls.__new__(cls)
        with np.errstate(over="ignore"):
            agent.actions, agent.values, agent._logs = actions, np.exp(logs), logs
        return agent

    @property
    def logs(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.values) if self._logs is None else self._logs

    @property
    def scores(self) -> Any:
        return self.actions.label(self.values)

    @property
    def log_scores(self) -> Any:
        return self.actions.label(self.logs)

    @property
    def total(self) -> Any:
        """The sum of the scores, for each state."""
        return self.values.sum(axis=-1)

    @property
    def policy(self) -> Any:
        """Each action's probability. Where a state's total is 0, they are all 0."""
        return self.actions.label(self._normalise())

    def restricted(self, subset: Iterable[Any]) -> RationalAction:
        """The same scores with only these actions on offer, in this order.

        Args:
            subset: The actions to keep.
        """
        kept = [self.actions.locate(action) for action in subset]
        if not kept or len(set(kept)) < len(kept):
            raise InputError("A subset needs at least one action, and each only once.")
        actions = Actions(len(kept), self.actions.names and tuple(self.actions.names[at] for at in kept))
        if self._logs is None:
            return self.from_values(actions, self.values[..., kept])
        return self.from_logs(actions, self._logs[..., kept])

    def log_probability(self, action: Any, state: int = 0) -> float:
        """The log of an action's probability: minus infinity where its score is 0.

        Args:
            action: Its name, or its position from 0.
            state: The row of the scores, from 0.
        """
        logs = self._pick_row(self.logs, state)
        own = logs[self.actions.locate(action)]
        return float(own if own == -np.inf else own - np.logaddexp.reduce(logs))

    def sample(self, rng: np.random.Generator, state: int = 0) -> Any:
        """An action drawn from the policy.

        Args:
            rng: A NumPy generator.
            state: The row of the scores, from 0.
        """
        probabilities = self._pick_row(self._normalise(), state)
        if not probabilities.any():
            raise InputError(f"Every score in state {state} is 0, so no action can be drawn there.")
        position = int(rng.choice(self.actions.count, p=probabilities))
        return position if self.actions.names is None else self.actions.names[position]

    def __repr__(self) -> str:
        return f"RationalAction({self.scores if self.actions.names else self.values.tolist()})"

    def _normalise(self) -> np.ndarray:
        # Scaling by the largest first keeps the total from overflowing.
        if self._logs is None:
            top = self.values.max(axis=-1, keepdims=True)
            weights = self.values / np.where(top > 0, top, 1)
        else:
            top = self._logs.max(axis=-1, keepdims=True)
            weights = np.exp(self._logs - np.where(top > -np.inf, top, 0))
        policy: np.ndarray = weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1)
        return policy

    @staticmethod
    def _pick_row(table: np.ndarray, state: int) -> np.ndarray:
        rows = np.atleast_2d(table)
        if not (isinstance(state, Integral) and 0 <= state < len(rows)):
            raise InputError(f"There is no state {state!r}. The states are numbered from 0 to {len(rows) - 1}.")
        return rows[state]


def as_agent(agent: Any) -> RationalAction:
    """A rational action as it is, or from its scores."""
    return agent if isinstance(agent, RationalAction) else RationalAction(agent)

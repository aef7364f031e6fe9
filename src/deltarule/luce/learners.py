"""The alpha model, and the two that are called the beta model (Luce, 1959; Bush & Mosteller, 1955)."""

import math
from typing import Any

from deltarule.core.errors import InputError, check_whole
from deltarule.core.numbers import check_number
from deltarule.luce.choice import RationalAction, as_agent, read_by_action
from deltarule.rules import bush_mosteller, luce_alpha, luce_beta

_MOST_STEPS = 10**18


class LinearLearner:
    """The alpha model: every score becomes retention x score + (1 - retention) x its action's reinforcement.

    Args:
        retention: The share of a score that is kept, strictly between 0 and 1. A larger one learns more slowly.
        reinforcement: A number from 0 for each action.
        learning_rate: Instead of `retention`: 1 minus it.

    Example:
        >>> dr.luce.LinearLearner(0.5, [4, 0]).update([2, 2]).scores.tolist()
        [3.0, 1.0]
    """

    def __init__(
        self, retention: float | None = None, reinforcement: Any = None, *, learning_rate: float | None = None
    ) -> None:
        if (retention is None) == (learning_rate is None) or reinforcement is None:
            raise InputError(
                "A LinearLearner takes a reinforcement, and one of retention and learning_rate (1 - retention)."
            )
        if learning_rate is not None:
            retention = 1 - check_number("learning_rate", learning_rate, 0, 1, ends=False)
        self.retention = check_number("retention", retention, 0, 1, ends=False)
        actions, values = read_by_action("reinforcement", reinforcement)
        self.reinforcement = actions.label(values)

    @property
    def learning_rate(self) -> float:
        return 1 - self.retention

    def update(self, agent: RationalAction, reinforcement: Any = None) -> RationalAction:
        """The agent after one step, with this trial's `reinforcement` or else the learner's own.

        Args:
            agent: A `RationalAction`, or its scores.
            reinforcement: A number from 0 for each action.
        """
        return _blend(agent, self.reinforcement if reinforcement is None else reinforcement, self.retention)

    def iterate(self, agent: RationalAction, n: int) -> RationalAction:
        """The agent after `n` steps. They amount to one step that retains retention^n, so any number is as quick.

        Args:
            agent: A `RationalAction`, or its scores.
            n: How many steps.
        """
        check_whole("n", n, 0, _MOST_STEPS)
        return _blend(agent, self.reinforcement, self.retention**n)

    closed_form = iterate

    def limit(self, agent: RationalAction) -> RationalAction:
        """Where the steps lead: every state's scores are the reinforcement, so choices match it in proportion.

        Args:
            agent: A `RationalAction`, or its scores.
        """
        return _blend(agent, self.reinforcement, 0.0)

    def __repr__(self) -> str:
        return f"LinearLearner({self.retention}, {self.reinforcement})"


class BetaModel:
    """Bush and Mosteller's linear operator on probabilities: P = (1 - rate) x P + rate x [the action was chosen].

    Args:
        rate: A learning rate, strictly between 0 and 1.

    Example:
        >>> dr.luce.BetaModel(0.5).update([0.5, 0.5], chosen=0).tolist()
        [0.75, 0.25]
    """

    def __init__(self, rate: float) -> None:
        self.rate = check_number("rate", rate, 0, 1, ends=False)

    def update(self, probabilities: Any, chosen: Any) -> Any:
        """The probabilities after one choice. They are not rescaled to sum to 1.

        Args:
            probabilities: A list, or a dict by action.
            chosen: The action's name, or its position from 0.
        """
        actions, values = read_by_action("probabilities", probabilities)
        return actions.label(bush_mosteller(values, actions.indicate(chosen), self.rate))

    def iterate(self, probabilities: Any, chosen: Any, n: int) -> Any:
        """The probabilities after the same choice `n` times.

        Args:
            probabilities: A list, or a dict by action.
            chosen: The action's name, or its position from 0.
            n: How many steps.
        """
        check_whole("n", n, 0, _MOST_STEPS)
        actions, values = read_by_action("probabilities", probabilities)
        rate = -math.expm1(n * math.log1p(-self.rate))
        return actions.label(bush_mosteller(values, actions.indicate(chosen), rate))

    def __repr__(self) -> str:
        return f"BetaModel({self.rate})"


class MultiplicativeLearner:
    """Luce's own beta model: the chosen action's score is multiplied by a factor, and the others stay.

    Args:
        factor: Above 0. It applies to a rewarded choice.
        penalty_factor: For an unrewarded choice; by default the same.

    Example:
        >>> dr.luce.MultiplicativeLearner(3).update([1, 1], chosen=0).policy.round(2).tolist()
        [0.75, 0.25]
    """

    def __init__(self, factor: float, penalty_factor: float | None = None) -> None:
        self.factor = check_number("factor", factor, 0, ends=False)
        self.penalty_factor = check_number(
            "penalty_factor", factor if penalty_factor is None else penalty_factor, 0, ends=False
        )

    def update(self, agent: RationalAction, chosen: Any, rewarded: bool = True) -> RationalAction:
        """The agent after one choice.

        Args:
            agent: A `RationalAction`, or its scores.
            chosen: The action's name, or its position from 0.
            rewarded: Whether `factor` applies, and not `penalty_factor`.
        """
        return self.iterate(agent, chosen, 1, rewarded)

    def iterate(self, agent: RationalAction, chosen: Any, n: int, rewarded: bool = True) -> RationalAction:
        """The agent after the same choice and outcome `n` times.

        Args:
            agent: A `RationalAction`, or its scores.
            chosen: The action's name, or its position from 0.
            n: How many steps.
            rewarded: Whether `factor` applies, and not `penalty_factor`.
        """
        check_whole("n", n, 0, _MOST_STEPS)
        agent, log_factor = as_agent(agent), n * math.log(self.factor if rewarded else self.penalty_factor)
        return agent.from_logs(agent.actions, luce_beta(agent.logs, agent.actions.indicate(chosen), log_factor))

    def __repr__(self) -> str:
        return f"MultiplicativeLearner({self.factor}, {self.penalty_factor})"


def _blend(agent: RationalAction, reinforcement: Any, retention: float) -> RationalAction:
    agent = as_agent(agent)
    received = agent.actions.align("reinforcement", reinforcement)
    return agent.from_values(agent.actions, luce_alpha(agent.values, received, retention))

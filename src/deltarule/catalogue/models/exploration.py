"""Exploration guided by uncertainty."""

from collections.abc import Sequence

import numpy as np

from deltarule.catalogue.settings import check_number, check_numbers
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import LogNormal, Normal
from deltarule.language.maths import normal_cdf
from deltarule.language.model import Model
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


class Explorer(Model):
    """A Kalman filter for arms that do not drift. It starts afresh in each block, if there are blocks."""

    required_columns = ("choice", "reward")
    usual_task = "short_games"

    block = Column(optional=True)
    mean = State(0.0, per="option", reset="block")

    def __init__(self, prior_variance: float | Sequence[float] = 100, reward_variance: float = 10) -> None:
        variances = np.array(check_numbers("prior_variance", prior_variance, np.size(prior_variance), 0))
        self.prior_variance = prior_variance
        self.reward_variance = check_number("reward_variance", reward_variance, 0, above=True)
        self.variance: Quantity = State(variances, per="option", reset="block")

    def learn(self, trial: Trial, arm: Quantity) -> None:
        rate = self.variance[arm] / (self.variance[arm] + self.reward_variance)
        trial.record(expected=self.mean[arm], error=trial.reward - self.mean[arm], rate=rate)
        self.mean[arm] = delta_rule(self.mean[arm], trial.reward, rate)
        self.variance[arm] *= 1 - rate


class DirectedAndRandom(Explorer):
    """A Kalman filter over two arms, with directed and random exploration (Gershman, 2018).

        lead = mean[1] - mean[2],  relative = sqrt(variance[1]) - sqrt(variance[2]),  total = sqrt(their sum)
        P(first arm) = normal_cdf(value_weight x lead + directed_weight x relative + random_weight x lead / total)
        chosen:  rate = variance / (variance + reward_variance)
                 mean += rate x (reward - mean),  variance -= rate x variance

    Columns: `choice` and `reward`. If there is a block column, the filter starts afresh in each block.

    Args:
        prior_variance: Your task's variance of the arms' means around 0, or one for each arm.
        reward_variance: Your task's variance of a payoff around its mean.
    """

    value_weight = Param(typical=Normal(0.08, 0.03), meaning="the weight of the difference in means")
    directed_weight = Param(typical=Normal(0.08, 0.04), meaning="the pull towards the less known arm")
    random_weight = Param(
        unit="none", typical=Normal(0.6, 0.25), meaning="the weight of that difference over the total uncertainty"
    )

    def step(self, trial: Trial) -> None:
        lead, total = self.mean[0] - self.mean[1], np.sqrt(self.variance[0] + self.variance[1])
        relative = np.sqrt(self.variance[0]) - np.sqrt(self.variance[1])
        trial.record(relative_uncertainty=relative, total_uncertainty=total)
        index = self.value_weight * lead + self.directed_weight * relative + self.random_weight * (lead / total)
        rarer = normal_cdf(np.where(index > 0, -index, index))
        first_two = np.where(index > 0, np.stack([1 - rarer, rarer]), np.stack([rarer, 1 - rarer]))
        self.learn(trial, trial.choose(probabilities=first_two))


class UncertaintyBonus(Explorer):
    """A Kalman filter over any number of arms, with a bonus for uncertainty (Daw et al., 2006; Gershman, 2018).

        P(choice) = softmax(inverse_temperature x (mean + bonus x sqrt(variance)))
        chosen:  rate = variance / (variance + reward_variance)
                 mean += rate x (reward - mean),  variance -= rate x variance

    Columns: `choice` and `reward`. If there is a block column, the filter starts afresh in each block.

    Args:
        prior_variance: Your task's variance of the arms' means around 0, or one for each arm.
        reward_variance: Your task's variance of a payoff around its mean.
    """

    inverse_temperature = Param(
        0, None, unit="1/reward", typical=LogNormal(-1.2, 0.4), meaning="how closely choices follow values"
    )
    bonus = Param(unit="none", typical=Normal(0.7, 0.4), meaning="what a standard deviation of uncertainty is worth")

    def step(self, trial: Trial) -> None:
        self.learn(trial, trial.choose(self.inverse_temperature * (self.mean + self.bonus * np.sqrt(self.variance))))

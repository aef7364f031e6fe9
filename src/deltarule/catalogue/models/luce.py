"""The linear and multiplicative learners of mathematical psychology, as models to simulate and fit."""

import numpy as np

from deltarule.catalogue.models.parts import declare_lapse
from deltarule.core.advice import spell_option
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import LogNormal
from deltarule.language.model import Model
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, bush_mosteller, luce_alpha, luce_beta


def _mark_chosen(trial: Trial, choice: Quantity) -> Quantity:
    return 1.0 * (np.arange(len(trial.options)) == choice)


def _lacks(trial: Trial, column: str) -> bool:
    """Whether there is no such column at all, as opposed to no value on this trial."""
    return trial.has(column) is False


class LuceAlpha(Model):
    """Every score moves towards its reinforcement, and choices follow the scores' ratios (Luce, 1959).

        P(choice) = score / the sum of the scores
        every option:  score = retention x score + (1 - retention) x reinforcement

    Columns: `choice`, and reward_1, reward_2, ... for the options in order. Without those, the chosen option is
    reinforced by the `reward` and the rest by 0. No reinforcement may be negative.
    """

    required_columns = ("choice", "reward")

    retention = Param(0, 1, meaning="the share of a score that is kept; the learning rate is 1 minus this")
    initial_score = Param(0, None, default=1, unit="reward", meaning="every option's score before learning")
    lapse = declare_lapse(default=0)

    score = State(initial_score, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose(scores=self.score, lapse=self.lapse)
        if _lacks(trial, "reward_1"):
            reinforcement = _mark_chosen(trial, choice) * trial.reward
        else:
            reinforcement = np.stack([trial[f"reward_{at + 1}"] for at in range(len(trial.options))])
        trial.require(
            reinforcement >= 0, f"The reward there is negative; shift them all with {spell_option('derive')}."
        )
        self.score = luce_alpha(self.score, reinforcement, self.retention)


class BushMosteller(Model):
    """The probability of the option chosen moves towards 1, and the others towards 0 (Bush & Mosteller, 1955).

        P(option) += rate x ([it was chosen] - P(option)), from equal probabilities
        rate = learning_rate, or nonreward_rate where the reward is 0 or less

    Columns: `choice`, and optionally reward. By default the two rates are one, so the reward makes no difference. Free
    nonreward_rate, or hold it at 0, for a learner that comes to prefer what pays.
    """

    required_columns = ("choice",)

    learning_rate = Param(0, 1, meaning="the share of the way to certainty that a choice moves its option")
    nonreward_rate = Param(0, 1, default="learning_rate", meaning="the same, for a choice that was not rewarded")
    lapse = declare_lapse(default=0)

    propensity = State(1.0, per="option")  # the probability times the number of options

    def step(self, trial: Trial) -> None:
        count = len(trial.options)
        probability = self.propensity / count
        choice = trial.choose(probabilities=probability, lapse=self.lapse)
        is_rewarded = _lacks(trial, "reward") or trial.reward > 0
        rate = np.where(is_rewarded, self.learning_rate, self.nonreward_rate)
        self.propensity = count * bush_mosteller(probability, _mark_chosen(trial, choice), rate)


class LuceBeta(Model):
    """The chosen option's score is multiplied by a factor that depends on the outcome (Luce, 1959).

        P(choice) = score / the sum of the scores, from equal scores
        chosen:  score x= reward_factor where the reward is above 0, else penalty_factor

    Columns: `choice` and `reward`.
    """

    required_columns = ("choice", "reward")

    reward_factor = Param(0, None, unit="none", prior=LogNormal(0.2, 0.5), meaning="above 1, a reward strengthens")
    penalty_factor = Param(0, None, unit="none", prior=LogNormal(-0.2, 0.5), meaning="below 1, no reward weakens")
    lapse = declare_lapse(default=0)

    log_score = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose(self.log_score, lapse=self.lapse)
        log_factor = np.where(trial.reward > 0, np.log(self.reward_factor), np.log(self.penalty_factor))
        self.log_score = luce_beta(self.log_score, _mark_chosen(trial, choice), log_factor)

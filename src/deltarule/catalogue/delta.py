"""The delta rule with a softmax choice, and the parts that laboratories add to it."""

import numpy as np

from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Beta
from deltarule.language.model import Model
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule


class Delta(Model):
    """The chosen option's value moves towards the reward (Rescorla & Wagner, 1972; Sutton & Barto, 2018).

        P(choice) = (1 - lapse) softmax(inverse_temperature x value + stickiness x chosen last time) + lapse / options
        chosen:    value += rate x (reward - value), at loss_rate if that error is negative, else learning_rate
        the rest:  value += forgetting x (initial_value - value)

    Columns: choice and reward. Where there is a stimulus column, each stimulus has its own values.
    """

    learning_rate = Param(0, 1, meaning="the share of an error that is learnt")
    inverse_temperature = Param(0, None, unit="1/reward", meaning="how closely choices follow values; 0 is chance")
    initial_value = Param(None, None, default=0, unit="reward", meaning="every option's value before learning")
    loss_rate = Param(0, 1, default="learning_rate", meaning="the learning rate when the reward is less than expected")
    lapse = Param(0, 1, default=0, prior=Beta(1.2, 6), meaning="the share of choices that are made at random")
    stickiness = Param(None, None, default=0, unit="none", meaning="the pull to repeat the last choice, in log odds")
    forgetting = Param(0, 1, default=0, meaning="how fast unchosen values return to the initial value")

    stimulus = Column(optional=True)
    value = State(initial_value, per=("stimulus", "option"))
    _last_choice = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        value = self.value[trial.stimulus]
        choice = trial.choose(self.inverse_temperature * value + self.stickiness * self._last_choice, lapse=self.lapse)
        self._last_choice = np.arange(len(value)) == choice

        expected = value[choice]
        error = trial.reward - expected
        trial.record(expected=expected, error=error)
        value[:] = delta_rule(value, self.initial_value, self.forgetting)
        value[choice] = delta_rule(expected, trial.reward, np.where(error < 0, self.loss_rate, self.learning_rate))

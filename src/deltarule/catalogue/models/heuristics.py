"""Ways of choosing that learn no values, against which learners are judged."""

import numpy as np

from deltarule.catalogue.models.parts import declare_lapse, declare_wins_and_losses
from deltarule.language.declarations import Param, State
from deltarule.language.model import Model
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule


class Random(Model):
    """Random responding, with a bias for the first option (Wilson & Collins, 2019).

        P(first option) = bias;  the others share the rest equally

    Columns: `choice`.
    """

    required_columns = ("choice",)
    usual_task = "bandit"

    bias = Param(0, 1, meaning="the probability of the first option")

    def step(self, trial: Trial) -> None:
        others = len(trial.options) - 1
        trial.choose(probabilities=[self.bias, *[(1 - self.bias) / others] * others])


class WinStayLoseShift(Model):
    """Repeat a choice that won and leave one that did not, with lapses (Wilson & Collins, 2019).

        plan = the last choice after a reward above 0, else any other;  any option on the first trial
        P(choice) = (1 - lapse) x plan + lapse / options

    Columns: `choice` and `reward`.
    """

    required_columns = ("choice", "reward")
    usual_task = "bandit"

    lapse = declare_lapse(prior=None)
    reward = declare_wins_and_losses()
    plan = State(1.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose(scores=self.plan, lapse=self.lapse)
        self.plan = (np.arange(len(self.plan)) == choice) == (trial.reward > 0)


class ChoiceKernel(Model):
    """Choices follow a fading average of earlier choices, whatever they paid (Wilson & Collins, 2019).

        P(choice) = softmax(stickiness x kernel)
        every option:  kernel += kernel_rate x ((1 if chosen, else 0) - kernel)

    Columns: `choice`.
    """

    required_columns = ("choice",)
    usual_task = "bandit"

    kernel_rate = Param(0, 1, meaning="how fast the kernel follows choices")
    stickiness = Param(0, None, unit="none", meaning="the pull to repeat choices, in log odds")
    kernel = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose(self.stickiness * self.kernel)
        trial.record(expected=self.kernel[choice], error=1 - self.kernel[choice])
        self.kernel = delta_rule(self.kernel, np.arange(len(self.kernel)) == choice, self.kernel_rate)

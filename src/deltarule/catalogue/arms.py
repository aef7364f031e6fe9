"""Learners of slot machines, under hBayesDM's names."""

from deltarule.language.declarations import Param, State
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule


class ArmsDelta(Model):
    """The delta rule with a softmax choice (Erev et al., 2010; Hertwig et al., 2004)."""

    A = Param(0, 1, hbayesdm=Published(0, 1), meaning="learning rate")
    tau = Param(0, None, unit="1/reward", hbayesdm=Published(0, 5), meaning="inverse temperature")
    value = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose(self.tau * self.value)
        trial.record(expected=self.value[choice], error=trial.reward - self.value[choice])
        self.value[choice] = delta_rule(self.value[choice], trial.reward, self.A)

"""The Iowa gambling task, and its models."""

import numpy as np

from deltarule.language.declarations import Param, State
from deltarule.language.distributions import HalfCauchy
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule


class OutcomeRepresentation(Model):
    """Outcome-representation learning: each deck's value, frequency of wins and recency (Haines et al., 2018)."""

    Arew = Param(0, 1, hbayesdm=Published(0, 1), meaning="learning rate after a net gain")
    Apun = Param(0, 1, hbayesdm=Published(0, 1), meaning="learning rate after a net loss")
    K = Param(0, 5, hbayesdm=Published(0, 5), meaning="how fast perseverance fades")
    betaF = Param(unit="none", hbayesdm=Published(sd=HalfCauchy(1)), meaning="weight of the frequency of wins")
    betaP = Param(unit="none", hbayesdm=Published(sd=HalfCauchy(1)), meaning="weight of perseverance")
    value = State(0.0, per="option")
    frequency = State(0.0, per="option")
    perseverance = State(0.0, per="option")

    def __init__(self, payscale: float = 100) -> None:
        self.payscale = payscale

    def step(self, trial: Trial) -> None:
        logits = self.value + self.betaF * self.frequency + self.betaP * self.perseverance
        deck = trial.choose(logits, options=[1, 2, 3, 4])
        chosen = np.arange(4) == deck
        self.perseverance = np.where(chosen, 1.0, self.perseverance) * 3**-self.K

        net = (trial.gain - abs(trial.loss)) / self.payscale
        rate, other_rate = np.where(net >= 0, self.Arew, self.Apun), np.where(net >= 0, self.Apun, self.Arew)
        trial.record(expected=self.value[deck], error=net - self.value[deck])
        self.value = delta_rule(self.value, net, np.where(chosen, rate, 0.0))
        target = np.where(chosen, np.sign(net), -np.sign(net) / 3)
        self.frequency = delta_rule(self.frequency, target, np.where(chosen, rate, other_rate))

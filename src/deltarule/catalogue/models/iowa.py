"""Models of the Iowa gambling task."""

import numpy as np

from deltarule.catalogue.models.parts import declare_share, read_net_outcome
from deltarule.catalogue.settings import check_number
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import Beta, HalfCauchy, LogNormal, Normal
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule

_DECKS = (1, 2, 3, 4)


class Gambler(Model):
    """Money counts in units of `payscale`."""

    required_columns = ("choice", "gain", "loss")
    usual_task = "iowa_gambling"

    def __init__(self, payscale: float = 100) -> None:
        self.payscale = check_number("payscale", payscale, 0, above=True)

    def read_net(self, trial: Trial) -> Quantity:
        return read_net_outcome(trial) / self.payscale


def _declare_weight(meaning: str, typical: Normal) -> Param:
    return Param(unit="none", typical=typical, hbayesdm=Published(sd=HalfCauchy(1)), meaning=meaning)


class ProspectValence(Gambler):
    """Prospect-valence learning, by the delta rule (Ahn et al., 2008).

        net = (gain - |loss|) / payscale,  utility = net^alpha for a gain, -lambda x |net|^alpha for a loss
        P(choice) = softmax((3^cons - 1) x value)
        chosen:  value += A x (utility - value)

    Columns: `choice` (1 to 4), `gain` and `loss`.
    """

    A = declare_share("learning rate", typical=Beta(2, 5))
    alpha = Param(0, 2, typical=LogNormal(-0.8, 0.4), hbayesdm=Published(0, 2), meaning="the curvature of utility")
    cons = Param(0, 5, typical=LogNormal(-0.2, 0.3), hbayesdm=Published(0, 5), meaning="consistency of choices")
    lambda_ = Param(0, None, unit="none", hbayesdm=Published(0, 10), meaning="loss aversion")
    value = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        deck = trial.choose((3**self.cons - 1) * self.compute_attraction(), options=_DECKS)
        net = self.read_net(trial)
        # The power is taken of the data's logarithm, so that a net outcome of 0 has no utility even at alpha = 0.
        size = np.exp(self.alpha * np.log(np.where(net == 0, 1.0, abs(net))))
        utility = size * np.where(net < 0, -self.lambda_, np.sign(net))
        trial.record(expected=self.value[deck], utility=utility, error=utility - self.value[deck])
        self.learn(deck, net, utility)

    def compute_attraction(self) -> Quantity:
        return self.value

    def learn(self, deck: Quantity, net: Quantity, utility: Quantity) -> None:
        self.value[deck] = delta_rule(self.value[deck], utility, self.A)


class ProspectDecay(ProspectValence):
    """Prospect-valence learning, in which every deck's value fades (Ahn et al., 2014).

        net = (gain - |loss|) / payscale,  utility = net^alpha for a gain, -lambda x |net|^alpha for a loss
        P(choice) = softmax((3^cons - 1) x value)
        every deck:  value = A x value;  then the chosen one:  value += utility

    Columns: `choice` (1 to 4), `gain` and `loss`.
    """

    A = declare_share("the share of a value that outlasts a trial")

    def learn(self, deck: Quantity, net: Quantity, utility: Quantity) -> None:
        self.value *= self.A
        self.value[deck] += utility


class ValuePlusPerseverance(ProspectValence):
    """Prospect-valence learning, mixed with a tendency to stay or switch (Worthy et al., 2013).

        net = (gain - |loss|) / payscale,  utility = net^alpha for a gain, -lambda x |net|^alpha for a loss
        P(choice) = softmax((3^cons - 1) x (w x value + (1 - w) x perseverance))
        every deck:  perseverance = K x perseverance
        chosen:      perseverance += epN after a net loss, else epP;  value += A x (utility - value)

    Choices depend on cons, w, epP and epN only through three products, so no data can tell all four apart. To
    interpret them, hold one, such as w at 0.5.

    Columns: `choice` (1 to 4), `gain` and `loss`.
    """

    epP = _declare_weight("the push to stay after a net gain", Normal(0.5, 0.5))
    epN = _declare_weight("the push to stay after a net loss", Normal(-0.5, 0.5))
    K = declare_share("the share of perseverance that outlasts a trial")
    w = declare_share("the weight of value against perseverance")
    perseverance = State(0.0, per="option")

    def compute_attraction(self) -> Quantity:
        return self.w * self.value + (1 - self.w) * self.perseverance

    def learn(self, deck: Quantity, net: Quantity, utility: Quantity) -> None:
        self.perseverance *= self.K
        self.perseverance[deck] += np.where(net >= 0, self.epP, self.epN)
        super().learn(deck, net, utility)


class OutcomeRepresentation(Gambler):
    """Outcome-representation learning: each deck's value, frequency of wins and recency (Haines et al., 2018).

        net = (gain - |loss|) / payscale;  rate, other_rate = Arew, Apun, or after a net loss Apun, Arew
        P(choice) = softmax(value + betaF x frequency + betaP x perseverance)
        chosen:      value += rate x (net - value),  frequency += rate x (sign(net) - frequency),  perseverance = 1
        the rest:    frequency += other_rate x (-sign(net) / 3 - frequency)
        every deck:  perseverance = perseverance / 3^K

    Columns: `choice` (1 to 4), `gain` and `loss`.
    """

    Arew = declare_share("learning rate after a net gain", typical=Beta(3, 9))
    Apun = declare_share("learning rate after a net loss", typical=Beta(2, 16))
    K = Param(0, 5, typical=LogNormal(-0.7, 0.5), hbayesdm=Published(0, 5), meaning="how fast perseverance fades")
    betaF = _declare_weight("the weight of the frequency of wins", Normal(1.5, 1))
    betaP = _declare_weight("the weight of perseverance", Normal(0.5, 1.5))
    value = State(0.0, per="option")
    frequency = State(0.0, per="option")
    perseverance = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        deck = trial.choose(self.value + self.betaF * self.frequency + self.betaP * self.perseverance, options=_DECKS)
        net, chosen = self.read_net(trial), np.arange(4) == deck
        rate, other_rate = np.where(net >= 0, self.Arew, self.Apun), np.where(net >= 0, self.Apun, self.Arew)
        trial.record(
            expected=self.value[deck], error=net - self.value[deck], frequency_error=np.sign(net) - self.frequency[deck]
        )
        self.value[deck] = delta_rule(self.value[deck], net, rate)
        target = np.where(chosen, np.sign(net), -np.sign(net) * (1 / 3))
        self.frequency = delta_rule(self.frequency, target, np.where(chosen, rate, other_rate))
        self.perseverance = np.where(chosen, 1.0, self.perseverance) * 3**-self.K

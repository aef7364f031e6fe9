"""Models of the responder in the ultimatum game."""

import numpy as np

from deltarule.catalogue.models.parts import declare_share
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import Beta, LogNormal
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


def _declare_aversion(meaning: str, cap: float, typical: LogNormal) -> Param:
    return Param(0, None, unit="none", typical=typical, hbayesdm=Published(0, cap), meaning=meaning)


class Responder(Model):
    """Accepts an offer by its utility, given a norm that starts at an equal share."""

    required_columns = ("offer", "accept")
    usual_task = "ultimatum"

    norm = State("initial_norm")

    def respond(self, trial: Trial, utility: Quantity, tau: Quantity) -> None:
        trial.record(expected=self.norm, error=trial.offer - self.norm, utility=utility)
        trial.choose([0, tau * utility], column="accept", options=(0, 1))


def _declare_tau() -> Param:
    return Param(0, None, typical=LogNormal(-0.3, 0.4), hbayesdm=Published(0, 10), meaning="inverse temperature")


def _declare_norm() -> Param:
    return Param(default=10, meaning="the offer that is expected at first")


class NormDelta(Responder):
    """Offers below a norm arouse envy, and the norm follows the offers by the delta rule (Gu et al., 2015).

        P(accept) = logistic(tau x (offer - alpha x max(norm - offer, 0)))
        norm += ep x (offer - norm)

    Columns: `offer` (out of 20; for another total, hold initial_norm at half of it) and `accept` (1 or 0).
    """

    alpha = _declare_aversion("envy", 20, LogNormal(0.8, 0.5))
    tau = _declare_tau()
    ep = declare_share("how fast the norm adapts", typical=Beta(2, 14))
    initial_norm = _declare_norm()

    def step(self, trial: Trial) -> None:
        self.respond(trial, trial.offer - self.alpha * np.maximum(self.norm - trial.offer, 0), self.tau)
        self.norm = delta_rule(self.norm, trial.offer, self.ep)


class NormBayes(Responder):
    """An ideal observer's norm: the mean of the offers so far, with four imagined at first (Xiang et al., 2013).

        norm += (offer - norm) / (4 + the number of offers, this one included)
        P(accept) = logistic(tau x (offer - alpha x max(norm - offer, 0) - beta x max(offer - norm, 0)))

    Columns: `offer` (out of 20; for another total, hold initial_norm at half of it) and `accept` (1 or 0).
    """

    alpha = _declare_aversion("envy", 20, LogNormal(0.8, 0.5))
    beta = _declare_aversion("guilt", 10, LogNormal(-0.7, 0.5))
    tau = _declare_tau()
    initial_norm = _declare_norm()
    _offers = State(4.0)

    def step(self, trial: Trial) -> None:
        norm = delta_rule(self.norm, trial.offer, 1 / (self._offers + 1))
        envy, guilt = np.maximum(norm - trial.offer, 0), np.maximum(trial.offer - norm, 0)
        self.respond(trial, trial.offer - self.alpha * envy - self.beta * guilt, self.tau)
        self.norm, self._offers = norm, self._offers + 1

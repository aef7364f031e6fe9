"""The ultimatum game from the responder's side, and its models."""

import numpy as np
import pandas as pd

from deltarule.catalogue.parts import number, share, study
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import Beta, LogNormal
from deltarule.language.model import USUAL_SUBJECTS, Model, Task
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


class Ultimatum(Task):
    """Offers of a share of 20, to accept or reject, whose mean changes halfway (Xiang et al., 2013).

    It shows `offer`, a whole number, for 60 trials.

    Args:
        first_mean: The mean offer in the first half.
        second_mean: In the second half.
        sd: The offers' standard deviation.
    """

    options = (0, 1)

    def __init__(self, first_mean: float = 4, second_mean: float = 8, sd: float = 1.5) -> None:
        self.means = number("first_mean", first_mean, 0, 20), number("second_mean", second_mean, 0, 20)
        self.sd = number("sd", sd, 0)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        length = trials or 60
        means = np.where(np.arange(length) < length / 2, *self.means)
        offers = rng.normal(means, self.sd, (subjects or USUAL_SUBJECTS, length))
        return study({"offer": offers.round().clip(0, 20).astype(int)})


def _aversion(meaning: str, cap: float, typical: LogNormal) -> Param:
    return Param(0, None, unit="none", typical=typical, hbayesdm=Published(0, cap), meaning=meaning)


class Responder(Model):
    """Accepts an offer by its utility, given a norm that starts at an equal share."""

    usual_task = "ultimatum"

    norm = State("initial_norm")

    def respond(self, trial: Trial, utility: Quantity, tau: Quantity) -> None:
        trial.record(expected=self.norm, error=trial.offer - self.norm, utility=utility)
        trial.choose([0, tau * utility], column="accept", options=(0, 1))


def _inverse_temperature() -> Param:
    return Param(0, None, typical=LogNormal(-0.3, 0.4), hbayesdm=Published(0, 10), meaning="inverse temperature")


def _initial_norm() -> Param:
    return Param(default=10, meaning="the offer that is expected at first")


class NormDelta(Responder):
    """Offers below a norm arouse envy, and the norm follows the offers by the delta rule (Gu et al., 2015).

        P(accept) = logistic(tau x (offer - alpha x max(norm - offer, 0)))
        norm += ep x (offer - norm)

    Columns: `offer` (out of 20; for another total, hold initial_norm at half of it) and `accept` (1 or 0).
    """

    alpha = _aversion("envy", 20, LogNormal(0.8, 0.5))
    tau = _inverse_temperature()
    ep = share("how fast the norm adapts", typical=Beta(2, 14))
    initial_norm = _initial_norm()

    def step(self, trial: Trial) -> None:
        self.respond(trial, trial.offer - self.alpha * np.maximum(self.norm - trial.offer, 0), self.tau)
        self.norm = delta_rule(self.norm, trial.offer, self.ep)


class NormBayes(Responder):
    """An ideal observer's norm: the mean of the offers so far, with four imagined at first (Xiang et al., 2013).

        norm += (offer - norm) / (4 + the number of offers, this one included)
        P(accept) = logistic(tau x (offer - alpha x max(norm - offer, 0) - beta x max(offer - norm, 0)))

    Columns: `offer` (out of 20; for another total, hold initial_norm at half of it) and `accept` (1 or 0).
    """

    alpha = _aversion("envy", 20, LogNormal(0.8, 0.5))
    beta = _aversion("guilt", 10, LogNormal(-0.7, 0.5))
    tau = _inverse_temperature()
    initial_norm = _initial_norm()
    _offers = State(4.0)

    def step(self, trial: Trial) -> None:
        norm = delta_rule(self.norm, trial.offer, 1 / (self._offers + 1))
        envy, guilt = np.maximum(norm - trial.offer, 0), np.maximum(trial.offer - norm, 0)
        self.respond(trial, trial.offer - self.alpha * envy - self.beta * guilt, self.tau)
        self.norm, self._offers = norm, self._offers + 1

"""Models of choices and response times in the probabilistic selection task."""

import numpy as np

from deltarule.catalogue.models.parts import SECONDS, declare_binary, declare_contaminant, declare_share
from deltarule.catalogue.settings import check_number
from deltarule.language.declarations import Column, Param, State, smallest
from deltarule.language.distributions import Beta, LogNormal, Normal, Uniform
from deltarule.language.maths import known
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.timed_choices import Contaminated
from deltarule.language.trial import Trial
from deltarule.language.wiener import Wiener
from deltarule.rules import Quantity, delta_rule


class SymbolValues(Model):
    """A value for each of six symbols, which are shown in pairs (Frank et al., 2007).

        P(first symbol) = logistic(beta x (value[first] - value[second]))
        chosen:  value += rate x (reward - value),  at alpha, or alpha_neg for a negative error and else alpha_pos

    Columns: `type` (the two symbols as digits, as in 12), `choice` (1 for the first, 0 for the second) and `reward`.
    """

    required_columns = ("type", "choice", "reward")
    usual_task = "probabilistic_selection"

    alpha_pos = declare_share("learning rate", typical=Beta(2, 5))
    alpha_neg = declare_share("learning rate after a negative error", typical=Beta(2, 5))
    beta = Param(0, None, unit="1/reward", hbayesdm=Published(0, 10), meaning="inverse temperature")
    type = Column(
        values=lambda x: np.isin(x // 10, range(1, 7)) & np.isin(x % 10, range(1, 7)),
        meaning="two digits from 1 to 6, one for each symbol shown",
    )
    _value = State(0.0, per=6)

    def step(self, trial: Trial) -> None:
        first, second = trial.type // 10 - 1, trial.type % 10 - 1
        trial.record(first_value=self._value[first], second_value=self._value[second])
        side = trial.choose([self.beta * (self._value[first] - self._value[second]), 0], options=(1, 0))
        symbol = np.where(side == 0, first, second)
        expected = np.where(side == 0, self._value[first], self._value[second])
        trial.record(expected=expected, error=trial.reward - expected)
        rate = np.where(trial.reward >= expected, self.alpha_pos, self.alpha_neg)
        self._value[symbol] = delta_rule(expected, trial.reward, rate)


def _declare_boundary() -> Param:
    meaning = "the distance between the boundaries"
    return Param(0, None, unit="none", typical=LogNormal(0.5, 0.2), hbayesdm=Published(0, None), meaning=meaning)


def _declare_tau(shortest: float) -> Param:
    typical, published = Uniform(shortest + 0.1, shortest + 0.3), Published(shortest, smallest("RT"))
    meaning = "non-decision time, in seconds"
    return Param(shortest, None, unit="seconds", typical=typical, hbayesdm=published, meaning=meaning)


def _declare_drift(meaning: str, typical: Normal) -> Param:
    return Param(unit="none", typical=typical, hbayesdm=Published(), meaning=meaning)


class Diffusing(Model):
    """No decision takes less than `RTbound` seconds."""

    usual_task = "probabilistic_selection"

    RT = SECONDS

    def __init__(self, RTbound: float = 0.1) -> None:
        self.tau = _declare_tau(check_number("RTbound", RTbound, 0))
        self.contaminant = declare_contaminant()

    def respond(self, trial: Trial, drift: Quantity, boundary: Quantity) -> Quantity:
        """The drift is towards choice 1."""
        trial.record(drift=drift, boundary=boundary)
        process = Contaminated(Wiener(-drift, boundary, self.tau), self.contaminant)
        return trial.observe(("choice", "RT"), process, options=(1, 2))[0]


class PairDrifts(Diffusing):
    """A drift diffusion model with a drift for each of three pairs, and no learning (Pedersen et al., 2017).

        choice and RT ~ Wiener(drift = d1, d2 or d3 towards choice 1, boundary = a, non-decision time = tau)
        A share, contaminant, are stray presses (Ratcliff & Tuerlinckx, 2002). hBayesDM has none.

    Columns: `cond` (the pair, 1 to 3), `choice` (1 for the better symbol, 2 for the other) and `RT` (seconds).
    """

    required_columns = ("cond", "choice", "RT")

    a = _declare_boundary()
    tau = _declare_tau(0.1)
    d1 = _declare_drift("drift in pair 1", Normal(0.9, 0.3))
    d2 = _declare_drift("drift in pair 2", Normal(0.6, 0.3))
    d3 = _declare_drift("drift in pair 3", Normal(0.3, 0.3))
    cond = Column(levels=(1, 2, 3))

    def step(self, trial: Trial) -> None:
        self.respond(trial, np.stack([self.d1, self.d2, self.d3])[trial.cond], self.a)


class LearntDrift(Diffusing):
    """The difference between a pair's learnt values drives a drift diffusion process (Pedersen et al., 2017).

        choice and RT ~ Wiener(drift = v x (Q1 - Q2) towards choice 1, boundary = a x (iter / 10)^bp,
                               non-decision time = tau)
        chosen:  Q += rate x (feedback - Q),  at alpha, or alpha_pos for a positive error and else alpha_neg
        A share, contaminant, are stray presses (Ratcliff & Tuerlinckx, 2002). hBayesDM has none.

    Columns: `cond` (the pair), `choice` (1 for the better symbol, 2 for the other), `RT` (seconds) and `feedback`
    (0 or 1). Where bp is fitted, also `iter` (how often the pair has been shown, from 1).
    """

    required_columns = ("cond", "choice", "RT", "feedback")

    a = _declare_boundary()
    bp = Param(
        unit="none",
        typical=Normal(0, 0.08),
        hbayesdm=Published(-0.3, 0.3),
        meaning="how the boundary grows with practice",
    )
    tau = _declare_tau(0.1)
    v = _declare_drift("drift for each unit of difference in value", Normal(2.5, 0.7))
    alpha_pos = declare_share("learning rate", typical=Beta(2, 12))
    alpha_neg = declare_share("learning rate after a negative error", typical=Beta(2, 12))
    feedback = declare_binary("no reward or a reward")
    iter = Column(values=lambda x: x > 0, meaning="a count from 1")

    def __init__(self, RTbound: float = 0.1, initQ: float = 0.5) -> None:
        super().__init__(RTbound)
        self._value: Quantity = State(check_number("initQ", initQ), per=("cond", 2))

    def step(self, trial: Trial) -> None:
        values = self._value[trial.cond]
        trial.record(Q1=values[0], Q2=values[1])
        practice = 1.0 if known(self.bp) == 0 else np.exp(self.bp * np.log(trial.iter / 10))
        choice = self.respond(trial, self.v * (values[0] - values[1]), self.a * practice)
        expected = values[choice]
        trial.record(expected=expected, error=trial.feedback - expected)
        rate = np.where(trial.feedback > expected, self.alpha_pos, self.alpha_neg)
        values[choice] = delta_rule(expected, trial.feedback, rate)

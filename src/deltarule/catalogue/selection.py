"""The probabilistic selection task, and its models of choices and of response times."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltarule.catalogue.parts import SECONDS, in_shuffled_rounds, number, numbers, share, study, zero_or_one
from deltarule.language.declarations import Column, Param, State, smallest
from deltarule.language.distributions import Beta, LogNormal, Normal, Uniform, Wiener
from deltarule.language.maths import known
from deltarule.language.model import USUAL_SUBJECTS, Model, Task
from deltarule.language.published import Published
from deltarule.language.task_trial import TaskTrial
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


class ProbabilisticSelection(Task):
    """Three pairs of symbols, in each of which the first is rewarded more often (Frank et al., 2004).

    It shows the pair as `type` (12, 34 or 56) and as `cond` (1 to 3), how often it has come up as `iter`, its win
    rate as `prob`, and `reward` (0 or 1), for 240 trials.

    Args:
        win_rates: How often the first symbol of each pair is rewarded. The second is rewarded the rest of the time.
    """

    def __init__(self, win_rates: Sequence[float] = (0.8, 0.7, 0.6)) -> None:
        self.win_rates = np.array(numbers("win_rates", win_rates, 3, 0, 1))

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        pair = in_shuffled_rounds(3, subjects or USUAL_SUBJECTS, trials or 240, rng)
        seen = np.broadcast_to(1 + np.arange(pair.shape[1]) // 3, pair.shape)
        return study({"type": 12 + 22 * pair, "cond": pair + 1, "iter": seen, "prob": self.win_rates[pair]})

    def step(self, trial: TaskTrial) -> None:
        trial.show(reward=trial.bernoulli(np.where(trial.response() == 0, trial.prob, 1 - trial.prob)))


class SymbolValues(Model):
    """A value for each of six symbols, which are shown in pairs (Frank et al., 2007).

        P(first symbol) = logistic(beta x (value[first] - value[second]))
        chosen:  value += rate x (reward - value),  at alpha, or alpha_neg for a negative error and else alpha_pos

    Columns: `type` (the two symbols as digits, as in 12), `choice` (1 for the first, 0 for the second) and `reward`.
    """

    usual_task = "probabilistic_selection"

    alpha_pos = share("learning rate", typical=Beta(2, 5))
    alpha_neg = share("learning rate after a negative error", typical=Beta(2, 5))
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


def _boundary() -> Param:
    meaning = "the distance between the boundaries"
    return Param(0, None, unit="none", typical=LogNormal(0.5, 0.2), hbayesdm=Published(0, None), meaning=meaning)


def _non_decision_time(shortest: float) -> Param:
    typical, published = Uniform(shortest + 0.1, shortest + 0.3), Published(shortest, smallest("RT"))
    return Param(shortest, smallest("RT"), typical=typical, hbayesdm=published, meaning="non-decision time, in seconds")


def _drift(meaning: str, typical: Normal) -> Param:
    return Param(unit="none", typical=typical, hbayesdm=Published(), meaning=meaning)


class Diffusing(Model):
    """No decision takes less than `RTbound` seconds."""

    usual_task = "probabilistic_selection"

    RT = SECONDS

    def __init__(self, RTbound: float = 0.1) -> None:
        self.tau = _non_decision_time(number("RTbound", RTbound, 0))

    def respond(self, trial: Trial, drift: Quantity, boundary: Quantity) -> Quantity:
        """The drift is towards choice 1."""
        trial.record(drift=drift, boundary=boundary)
        return trial.observe(("choice", "RT"), Wiener(-drift, boundary, self.tau), options=(1, 2))[0]


class PairDrifts(Diffusing):
    """A drift diffusion model with a drift for each of three pairs, and no learning (Pedersen et al., 2017).

        choice and RT ~ Wiener(drift = d1, d2 or d3 towards choice 1, boundary = a, non-decision time = tau)

    Columns: `cond` (the pair, 1 to 3), `choice` (1 for the better symbol, 2 for the other) and `RT` (seconds).
    """

    a = _boundary()
    tau = _non_decision_time(0.1)
    d1 = _drift("drift in pair 1", Normal(0.9, 0.3))
    d2 = _drift("drift in pair 2", Normal(0.6, 0.3))
    d3 = _drift("drift in pair 3", Normal(0.3, 0.3))
    cond = Column(levels=(1, 2, 3))

    def step(self, trial: Trial) -> None:
        self.respond(trial, np.stack([self.d1, self.d2, self.d3])[trial.cond], self.a)


class LearntDrift(Diffusing):
    """The difference between a pair's learnt values drives a drift diffusion process (Pedersen et al., 2017).

        choice and RT ~ Wiener(drift = v x (Q1 - Q2) towards choice 1, boundary = a x (iter / 10)^bp,
                               non-decision time = tau)
        chosen:  Q += rate x (feedback - Q),  at alpha, or alpha_pos for a positive error and else alpha_neg

    Columns: `cond` (the pair), `choice` (1 for the better symbol, 2 for the other), `RT` (seconds) and `feedback`
    (0 or 1). Where bp is fitted, also `iter` (how often the pair has been shown, from 1).
    """

    a = _boundary()
    bp = Param(
        unit="none",
        typical=Normal(0, 0.08),
        hbayesdm=Published(-0.3, 0.3),
        meaning="how the boundary grows with practice",
    )
    tau = _non_decision_time(0.1)
    v = _drift("drift for each unit of difference in value", Normal(2.5, 0.7))
    alpha_pos = share("learning rate", typical=Beta(2, 12))
    alpha_neg = share("learning rate after a negative error", typical=Beta(2, 12))
    feedback = zero_or_one("no reward or a reward")
    iter = Column(values=lambda x: x > 0, meaning="a count from 1")

    def __init__(self, RTbound: float = 0.1, initQ: float = 0.5) -> None:
        super().__init__(RTbound)
        self._value = State(number("initQ", initQ), per=("cond", 2))

    def step(self, trial: Trial) -> None:
        values = self._value[trial.cond]  # type: ignore[index]
        trial.record(Q1=values[0], Q2=values[1])
        practice = 1.0 if known(self.bp) == 0 else np.exp(self.bp * np.log(trial.iter / 10))
        choice = self.respond(trial, self.v * (values[0] - values[1]), self.a * practice)
        expected = values[choice]
        trial.record(expected=expected, error=trial.feedback - expected)
        rate = np.where(trial.feedback > expected, self.alpha_pos, self.alpha_neg)
        values[choice] = delta_rule(expected, trial.feedback, rate)

"""Learners of slot machines, under hBayesDM's names."""

from typing import Any

import numpy as np

from deltarule.catalogue.models.parts import declare_lapse, declare_share, read_net_outcome
from deltarule.core.errors import check_whole
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Beta, Distribution, HalfCauchy, LogNormal, Normal
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


class Arms(Model):
    """A model with `Narm` arms, numbered from 1. Without `Narm`, the data say how many."""

    required_columns: tuple[str, ...] = ("choice", "gain", "loss")
    usual_task = "gain_loss_bandit"

    def __init__(self, Narm: int | None = None) -> None:
        if Narm is not None:
            check_whole("Narm", Narm, 2, 1000)
        self.Narm = Narm

    def pull(self, trial: Trial, logits: Quantity, lapse: Quantity = 0.0) -> Quantity:
        count, codes = self.Narm, trial.options
        if count is None and codes[0] == "1" and all(map(str.isdigit, codes)):
            highest = max(map(int, codes))
            count = highest if highest <= 2 * len(codes) else None  # a gap is an arm that nobody chose
        return trial.choose(logits, options=range(1, count + 1) if count else None, lapse=lapse)


class ArmsDelta(Arms):
    """The delta rule with a softmax choice, on gains and losses (Rescorla & Wagner, 1972).

        P(choice) = softmax(tau x value)
        chosen:  value += A x (gain - |loss| - value)

    Columns: `choice`, `gain` and `loss`.
    """

    A = declare_share("learning rate")
    tau = Param(
        0, None, unit="1/reward", typical=LogNormal(1, 0.5), hbayesdm=Published(0, 5), meaning="inverse temperature"
    )
    value = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        arm = self.pull(trial, self.tau * self.value)
        outcome = self.read_outcome(trial)
        trial.record(expected=self.value[arm], error=outcome - self.value[arm])
        self.value[arm] = delta_rule(self.value[arm], outcome, self.A)

    def read_outcome(self, trial: Trial) -> Quantity:
        return read_net_outcome(trial)


class TwoArmsDelta(ArmsDelta):
    """The delta rule with a softmax choice (Rescorla & Wagner, 1972).

        P(choice) = softmax(tau x value)
        chosen:  value += A x (outcome - value)

    Columns: `choice` and `outcome`, which is taken as it is.
    """

    required_columns = ("choice", "outcome")
    usual_task = "win_loss_bandit"

    outcome = Column(signed=True)

    def read_outcome(self, trial: Trial) -> Quantity:
        return trial.outcome


def _declare_sensitivity(meaning: str) -> Param:
    return Param(0, None, typical=LogNormal(1.6, 0.5), hbayesdm=Published(0, 30), meaning=meaning)


class RewardAndPunishment(Arms):
    """Each arm has a value for rewards and another for punishments (Seymour et al., 2012; Aylward et al., 2019).

        P(choice) = (1 - xi) softmax(reward_value + punishment_value) + xi / arms
        chosen:    reward_value += Arew x (R x gain - reward_value)
                   punishment_value += Apun x (-P x |loss| - punishment_value)
        the rest:  reward_value -= d x reward_value,  punishment_value -= d_pun x punishment_value

    Columns: `choice`, `gain` and `loss`.
    """

    Arew = declare_share("learning rate for rewards")
    Apun = declare_share("learning rate for punishments")
    R = _declare_sensitivity("sensitivity to reward")
    P = _declare_sensitivity("sensitivity to punishment")
    xi = declare_lapse(hbayesdm=Published(0, 1))
    d = declare_share("how fast unchosen arms' reward values fade", default="Arew")
    d_pun = declare_share("how fast their punishment values fade", default="Apun")
    reward_value = State(0.0, per="option")
    punishment_value = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        arm = self.pull(trial, self.reward_value + self.punishment_value, self.xi)
        reward, punishment = self.R * trial.gain, -self.P * abs(trial.loss)
        errors = reward - self.reward_value[arm], punishment - self.punishment_value[arm]
        expected = self.reward_value[arm] + self.punishment_value[arm]
        trial.record(expected=expected, error=sum(errors), reward_error=errors[0], punishment_error=errors[1])
        chosen = np.arange(len(self.reward_value)) == arm
        for values, felt, rate, fading in (
            (self.reward_value, reward, self.Arew, self.d),
            (self.punishment_value, punishment, self.Apun, self.d_pun),
        ):
            values[:] = delta_rule(values, np.where(chosen, felt, 0.0), np.where(chosen, rate, fading))


def _declare_param(cap: float, typical: Distribution, meaning: str, **own: Any) -> Param:
    return Param(typical=typical, hbayesdm=Published(0, cap, sd=HalfCauchy(5)), meaning=meaning, **own)


class DriftingKalman(Arms):
    """A Kalman filter for arms whose payoffs drift, on gains and losses (Daw et al., 2006).

        P(choice) = softmax(beta x mean)
        chosen:     rate = variance / (variance + noise_sd^2)
                    mean += rate x (gain - |loss| - mean),  variance -= rate x variance
        every arm:  mean += (1 - lambda) x (theta - mean),  variance = lambda^2 x variance + sD^2

    Columns: `choice`, `gain` and `loss`.
    """

    usual_task = "restless_bandit"

    # Where the noise dwarfs the payoffs, beta and the variances trade off without end, so they get priors of their own.
    _spread = LogNormal(1, 2)

    lambda_ = _declare_param(1, Beta(20, 2), "the share of a mean that outlasts a trial", low=0, high=1)
    theta = _declare_param(100, Normal(50, 8), "the payoff that means drift towards", unit="reward")
    beta = _declare_param(1, LogNormal(-1.9, 0.4), "inverse temperature", low=0, unit="none", prior=LogNormal(-1, 2))
    mu0 = _declare_param(100, Normal(60, 10), "every arm's mean at first", unit="reward")
    s0 = _declare_param(
        15, LogNormal(1.5, 0.4), "the standard deviation of that belief", low=0, unit="none", prior=_spread
    )
    sD = _declare_param(
        15, LogNormal(1, 0.4), "the standard deviation of a trial's drift", low=0, unit="none", prior=_spread
    )
    noise_sd = Param(0, None, default=4, unit="reward", meaning="the standard deviation of a payoff around its mean")
    mean = State(mu0, per="option")
    variance = State(lambda s0: s0**2, per="option")

    def step(self, trial: Trial) -> None:
        arm = self.pull(trial, self.beta * self.mean)
        outcome, rate = self.read_outcome(trial), self.variance[arm] / (self.variance[arm] + self.noise_sd**2)
        trial.record(expected=self.mean[arm], error=outcome - self.mean[arm], rate=rate)
        self.mean[arm] = delta_rule(self.mean[arm], outcome, rate)
        self.variance[arm] *= 1 - rate
        self.mean = delta_rule(self.mean, self.theta, 1 - self.lambda_)
        self.variance = self.lambda_**2 * self.variance + self.sD**2

    def read_outcome(self, trial: Trial) -> Quantity:
        return read_net_outcome(trial)


class PointsKalman(DriftingKalman):
    """A Kalman filter for arms whose payoffs drift between 1 and 100 points (Daw et al., 2006).

        P(choice) = softmax(beta x mean)
        chosen:     rate = variance / (variance + noise_sd^2)
                    mean += rate x (outcome - mean),  variance -= rate x variance
        every arm:  mean += (1 - lambda) x (theta - mean),  variance = lambda^2 x variance + sD^2

    Columns: `choice` and `outcome` (1 to 100).
    """

    required_columns = ("choice", "outcome")

    outcome = Column(values=lambda x: (x >= 1) & (x <= 100), meaning="points from 1 to 100")

    def read_outcome(self, trial: Trial) -> Quantity:
        return trial.outcome

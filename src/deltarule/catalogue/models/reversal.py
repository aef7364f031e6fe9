"""Models of probabilistic reversal learning."""

import numpy as np

from deltarule.catalogue.models.parts import declare_share, declare_wins_and_losses
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import HalfCauchy, Normal
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


def _declare_beta() -> Param:
    return Param(0, None, unit="none", typical=Normal(2, 0.7), hbayesdm=Published(0, 10), meaning="inverse temperature")


class RewardPunishmentRates(Model):
    """Wins and losses teach at different rates (den Ouden et al., 2013).

        P(choice) = softmax(beta x value)
        chosen:  value += rate x (sign(outcome) - value),  at Arew if the outcome is above 0, else Apun

    Columns: `choice` and `outcome`, of which only the sign counts.
    """

    required_columns = ("choice", "outcome")
    usual_task = "reversal"

    Apun = declare_share("learning rate after a loss")
    Arew = declare_share("learning rate after a win")
    beta = _declare_beta()
    outcome = declare_wins_and_losses(signed=True)
    value = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose(self.beta * self.value)
        sign, expected = np.sign(trial.outcome), self.value[choice]
        trial.record(expected=expected, error=sign - expected)
        trial.record(ev_c=expected, ev_nc=_average_others(self.value, choice), pe=sign - expected)
        self.value[choice] = delta_rule(expected, sign, np.where(sign > 0, self.Arew, self.Apun))


class ExperienceWeighted(Model):
    """Experience-weighted attraction: the more an option has been tried, the less it learns (den Ouden et al., 2013).

        P(choice) = softmax(beta x value)
        chosen:  value = (phi x experience x value + sign(outcome)) / (rho x experience + 1)
                 experience = rho x experience + 1

    Columns: `choice` and `outcome`, of which only the sign counts.
    """

    required_columns = ("choice", "outcome")
    usual_task = "reversal"

    phi = declare_share("the share of past payoffs that is kept")
    rho = declare_share("the share of experience that is kept")
    beta = _declare_beta()
    outcome = declare_wins_and_losses(signed=True)
    value = State(0.0, per="option")
    experience = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose(self.beta * self.value)
        sign, expected, experience = np.sign(trial.outcome), self.value[choice], self.experience[choice]
        trial.record(expected=expected, error=sign - expected, ev_c=expected, ev_nc=_average_others(self.value, choice))
        trial.record(ew_c=experience, ew_nc=_average_others(self.experience, choice))
        self.experience[choice] = self.rho * experience + 1
        self.value[choice] = (self.phi * experience * expected + sign) / (self.rho * experience + 1)


class Fictitious(Model):
    """The option that was not chosen is taken to have paid the opposite (Gläscher et al., 2009).

        P(first option) = logistic(beta x (value[first] - value[second] - alpha))
        chosen:     value += rate x (sign(outcome) - value)
        the other:  value += rate x (-sign(outcome) - value)
        The rate is eta, or eta_neg if the chosen option's error is negative and eta_pos otherwise.

    Columns: `choice` (two options) and `outcome`, of which only the sign counts; a loss must be negative.
    """

    required_columns = ("choice", "outcome")
    usual_task = "reversal"

    eta_pos = declare_share("learning rate")
    eta_neg = declare_share("learning rate after a negative error")
    alpha = Param(
        unit="none",
        typical=Normal(0, 0.2),
        hbayesdm=Published(sd=HalfCauchy(1)),
        meaning="the difference in value at which both options are as likely",
    )
    beta = _declare_beta()
    outcome = Column(
        values=lambda x: (x == x.max()) | (x.min() < 0), meaning="a positive number for a win and a negative for a loss"
    )
    value = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = trial.choose([self.beta * (self.value[0] - self.value[1] - self.alpha), 0])
        sign, expected, other = np.sign(trial.outcome), self.value[choice], self.value[1 - choice]
        error, other_error = sign - expected, -sign - other
        trial.record(expected=expected, error=error)
        trial.record(ev_c=expected, ev_nc=other, pe_c=error, pe_nc=other_error, dv=error - other_error)
        rate = np.where(error >= 0, self.eta_pos, self.eta_neg)
        self.value = delta_rule(self.value, np.where(np.arange(2) == choice, sign, -sign), rate)


def _average_others(values: Quantity, choice: Quantity) -> Quantity:
    """With two options, the other one's; with more, their mean."""
    return np.sum(np.where(np.arange(len(values)) == choice, 0.0, values)) / (len(values) - 1)

"""Models of learning which option brings a punishment."""

import numpy as np

from deltarule.catalogue.models.parts import declare_binary, declare_share
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import LogNormal
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


class Avoider(Model):
    """Avoids the option whose punishment, weighed by its distorted probability, is larger."""

    required_columns = ("choice", "bluePunish", "orangePunish", "outcome")
    usual_task = "volatile_aversive"

    A = declare_share("learning rate")
    beta = Param(0, None, typical=LogNormal(-2.3, 0.4), hbayesdm=Published(0, 20), meaning="inverse temperature")
    gamma = Param(
        0,
        None,
        unit="none",
        hbayesdm=Published(0, 10),
        meaning="risk preference: above 1, probabilities count for more",
    )

    def distort(self, probability: Quantity) -> Quantity:
        return np.clip(self.gamma * (probability - 0.5) + 0.5, 0, 1)

    def avoid(self, trial: Trial, costs: Quantity) -> Quantity:
        return trial.choose([self.beta * (costs[1] - costs[0]), 0], options=(1, 2))


class SharedProbability(Avoider):
    """One learnt probability that blue, and not orange, is punished (Browning et al., 2015).

        f(p) = gamma x (p - 0.5) + 0.5,  kept within 0 to 1
        P(choice) = softmax(-beta x (f(p) x bluePunish, f(1 - p) x orangePunish))
        p += A x (outcome - p),  from 0.5

    Columns: `choice` (1 for blue, 2 for orange), `bluePunish`, `orangePunish` and `outcome` (1 if blue was the
    punished colour, whichever was chosen; else 0).
    """

    outcome = declare_binary("orange or blue was the punished colour")
    blue_probability = State(0.5)

    def step(self, trial: Trial) -> None:
        blue = self.distort(self.blue_probability)
        self.avoid(trial, [blue * trial.bluePunish, (1 - blue) * trial.orangePunish])
        trial.record(expected=self.blue_probability, error=trial.outcome - self.blue_probability)
        self.blue_probability = delta_rule(self.blue_probability, trial.outcome, self.A)


class StoredCosts(Avoider):
    """Each colour keeps the cost that it had when it was last chosen (after Browning et al., 2015).

        f(p) = gamma x (p - 0.5) + 0.5,  kept within 0 to 1
        P(choice) = softmax(-beta x cost)
        chosen:  p += A x (outcome - p),  from 0;  then cost = f(p) x its punishment on this trial

    The sizes on offer play no part in the choice that they belong to; alt_delta uses them.

    Columns: `choice` (1 for blue, 2 for orange), `bluePunish`, `orangePunish` and `outcome` (1 if the choice was
    punished, else 0).
    """

    learns_from_own_choice = True
    outcome = declare_binary("not punished or punished")
    punishment_probability = State(0.0, per="option")
    cost = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = self.avoid(trial, self.cost)
        size = np.where(choice == 0, trial.bluePunish, trial.orangePunish)
        expected = self.punishment_probability[choice]
        trial.record(expected=expected, error=trial.outcome - expected)
        self.punishment_probability[choice] = learnt = delta_rule(expected, trial.outcome, self.A)
        self.cost[choice] = self.distort(learnt) * size

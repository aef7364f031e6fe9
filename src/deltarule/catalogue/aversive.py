"""Learning which option brings a punishment while the odds are stable or volatile, and its models."""

import copy

import numpy as np
import pandas as pd

from deltarule.catalogue.parts import number, share, zero_or_one
from deltarule.core.errors import check_whole
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import LogNormal
from deltarule.language.model import Model, Task
from deltarule.language.published import Published
from deltarule.language.task_trial import TaskTrial
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


class Volatile(Task):
    """One of two things happens at a stable rate for half the trials, and then at a rate that keeps reversing."""

    usual_trials = 180

    def __init__(self, stable_rate: float = 0.75, volatile_rate: float = 0.8, reverse_every: int = 20) -> None:
        check_whole("reverse_every", reverse_every, 1)
        self.stable_rate = number("stable_rate", stable_rate, 0, 1)
        self.volatile_rate = number("volatile_rate", volatile_rate, 0, 1)
        self.reverse_every = reverse_every

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        length = trials or self.usual_trials
        since = np.arange(length) - length // 2
        volatile = np.where(since // self.reverse_every % 2, self.volatile_rate, 1 - self.volatile_rate)
        phase = pd.Categorical(np.where(since < 0, "stable", "volatile"))
        return pd.DataFrame({"phase": phase, "_rate": np.where(since < 0, self.stable_rate, volatile)})


class VolatileAversive(Volatile):
    """Blue or orange brings a punishment of a size on show, at stable and then volatile odds (Browning et al., 2015).

    It shows `phase`, `bluePunish` and `orangePunish` (1 to 99) and `outcome`, for 180 trials. The outcome is 1 if blue
    was the punished colour; for a model that sets `learns_from_own_choice`, 1 if the chosen colour was.

    Args:
        stable_rate: How often blue is the punished colour in the first half.
        volatile_rate: In the second half, how often one colour is.
        reverse_every: That colour changes after each run of this many trials.
    """

    _of_choice = False

    def played_by(self, model: Model) -> Task:
        task = copy.copy(self)
        task._of_choice = getattr(model, "learns_from_own_choice", False)
        return task

    def step(self, trial: TaskTrial) -> None:
        trial.show(bluePunish=1 + trial.integer(99), orangePunish=1 + trial.integer(99))
        is_blue = trial.bernoulli(trial["_rate"])
        trial.show(outcome=is_blue != trial.response() if self._of_choice else is_blue)


class Avoider(Model):
    """Avoids the option whose punishment, weighed by its distorted probability, is larger."""

    usual_task = "volatile_aversive"

    A = share("learning rate")
    beta = Param(0, None, typical=LogNormal(-2.3, 0.4), hbayesdm=Published(0, 20), meaning="inverse temperature")
    gamma = Param(
        0,
        None,
        unit="none",
        hbayesdm=Published(0, 10),
        meaning="risk preference: above 1, probabilities count for more",
    )

    def weighed(self, probability: Quantity) -> Quantity:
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

    outcome = zero_or_one("orange or blue was the punished colour")
    blue_probability = State(0.5)

    def step(self, trial: Trial) -> None:
        blue = self.weighed(self.blue_probability)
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
    outcome = zero_or_one("not punished or punished")
    punishment_probability = State(0.0, per="option")
    cost = State(0.0, per="option")

    def step(self, trial: Trial) -> None:
        choice = self.avoid(trial, self.cost)
        size = np.where(choice == 0, trial.bluePunish, trial.orangePunish)
        expected = self.punishment_probability[choice]
        trial.record(expected=expected, error=trial.outcome - expected)
        self.punishment_probability[choice] = learnt = delta_rule(expected, trial.outcome, self.A)
        self.cost[choice] = self.weighed(learnt) * size

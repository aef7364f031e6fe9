"""Slot machines from particular studies."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from deltarule.catalogue.settings import check_number, check_numbers, split_column_names
from deltarule.catalogue.tasks.parts import build_schedule, drift_rates, shuffle_in_rounds
from deltarule.core.advice import advise
from deltarule.core.errors import InputError, check_whole
from deltarule.language.declarations import State
from deltarule.language.model import USUAL_SUBJECTS, Model, Task, get_name
from deltarule.language.task_trial import TaskTrial
from deltarule.rules import delta_rule

_HIGHEST_RATE = 0.7


class GainLossBandit(Task):
    """Each arm may bring a gain, a loss, both or neither, at rates that drift apart (Seymour et al., 2012).

    It shows `gain` (0 or 1), `loss` (0 or -1) and their sum as `reward`, for 200 trials.

    Args:
        Narm: The number of arms.
        drift: The standard deviation of each rate's step after a trial. Rates stay within 0 to 0.7.

    Example:
        >>> trials = dr.simulate("banditNarm_lapse", dr.tasks.GainLossBandit(Narm=3), subjects=2)
        >>> sorted(set(trials["loss"]))
        [-1, 0]
    """

    _rates = State(0.0, per=(2, "option"))

    def __init__(self, Narm: int = 4, drift: float = 0.04) -> None:
        check_whole("Narm", Narm, 2, 100)
        self.options, self.drift = Narm, check_number("drift", drift, 0)

    def step(self, trial: TaskTrial) -> None:
        arm, paid = trial.response(), {}
        for name, sign, rates in zip(("gain", "loss"), (1, -1), self._rates, strict=True):
            now = np.where(trial.index == 0, np.stack([trial.uniform(0, _HIGHEST_RATE) for _ in rates]), rates)
            paid[name] = sign * trial.bernoulli(now[arm])
            rates[:] = drift_rates(now, trial, self.drift, 0, _HIGHEST_RATE)
        trial.show(**paid, reward=sum(paid.values()))


class RestlessBandit(Task):
    """Arms that pay 1 to 100 points, around means that wander and are drawn back to 50 (Daw et al., 2006).

    It shows the points as `outcome`, and again as `gain` with a `loss` of 0, for 300 trials.

    Args:
        Narm: The number of arms.
        retention: The share of a mean's distance from 50 that outlasts a trial.
        drift: The standard deviation of a mean's step.
        sd: The standard deviation of a payoff around its mean.

    Example:
        >>> trials = dr.simulate("banditNarm_kalman_filter", dr.tasks.RestlessBandit(Narm=3), subjects=2)
        >>> len(trials)
        600
    """

    _means = State(0.0, per="option")

    def __init__(self, Narm: int = 4, retention: float = 0.9836, drift: float = 2.8, sd: float = 4) -> None:
        check_whole("Narm", Narm, 2, 100)
        self.options, self.retention = Narm, check_number("retention", retention, 0, 1)
        self.drift, self.sd = check_number("drift", drift, 0), check_number("sd", sd, 0)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame(index=range(trials or 300))

    def step(self, trial: TaskTrial) -> None:
        means = np.where(trial.index == 0, np.stack([trial.uniform(20, 80) for _ in self._means]), self._means)
        points = np.clip(np.rint(trial.normal(means[trial.response()], self.sd)), 1, 100)
        trial.show(outcome=points, gain=points, loss=0)
        steps = np.stack([trial.normal(0, self.drift) for _ in means])
        self._means = delta_rule(means, 50, 1 - self.retention) + steps


class Pairs(Task):
    """Several options, shown two at a time, with both payoffs revealed (Fontanesi et al., 2019).

    It shows the options on offer, `reward` and `forgone_reward`, for 240 trials. Every pair comes up equally often,
    either way round.

    Args:
        means: Each option's mean payoff.
        sd: The standard deviation of a payoff.
        offered: The names of the two columns for the options on offer.

    Example:
        >>> model = dr.model("delta", offered="left,right")
        >>> trials = dr.simulate(model, dr.tasks.Pairs([30, 40, 50]), subjects=2)
        >>> sorted(set(trials["left"]))
        [1, 2, 3]
    """

    def __init__(
        self, means: Sequence[float] = (36, 40, 50, 54), sd: float = 5, offered: str | Sequence[str] = ("left", "right")
    ) -> None:
        self.means, self.sd = np.array(check_numbers("means", means, np.size(means))), check_number("sd", sd, 0)
        self.options, self.offered = len(self.means), split_column_names("offered", offered)
        if len(self.offered) != 2 or len(self.means) < 2:
            raise InputError("The task pairs needs two or more means, and two names in offered.")

    def played_by(self, model: Model) -> Task:
        if getattr(model, "offered", self.offered) is None:
            names = ",".join(self.offered)
            fix = advise(f"Add --set offered={names}", f'Set it up with dr.model(..., offered="{names}")')
            raise InputError(f"{get_name(model)} must be told which options are on offer. {fix}.")
        return self

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        pairs = np.array(list(combinations(range(1, len(self.means) + 1), 2)))
        pairs = np.concatenate([pairs, pairs[:, ::-1]])
        shown = pairs[shuffle_in_rounds(len(pairs), subjects or USUAL_SUBJECTS, trials or 240, rng)]
        return build_schedule(dict(zip(self.offered, shown.transpose(2, 0, 1), strict=True)))

    def step(self, trial: TaskTrial) -> None:
        choice = trial.response()
        other = sum(trial[name] - 1 for name in self.offered) - choice
        reward, forgone = (trial.normal(self.means[option], self.sd) for option in (choice, other))
        trial.show(reward=reward, forgone_reward=forgone)

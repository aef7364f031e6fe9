"""Slot machines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.tasks.parts import drift_rates
from deltarule.core.advice import reading_another_table
from deltarule.core.errors import InputError, pluralise
from deltarule.data import read
from deltarule.files.inputs import recording_inputs
from deltarule.language.declarations import State
from deltarule.language.model import Task
from deltarule.language.task_trial import TaskTrial


class Bandit(Task):
    """Arms that pay at fixed, reversing or drifting rates, or as a table says.

    Args:
        win_rates: Each arm's probability of a win. The default is two arms, at 0.2 and 0.8.
        means: Instead of wins and losses, each arm pays a normal amount with this mean.
        sd: That amount's standard deviation.
        payoffs: What a loss and a win pay.
        reverse_every: The arms swap, first with last, after each run of this many trials. A `block` column counts them.
        drift: The standard deviation of a random step that each arm takes after each trial. Rates stay within 0 to 1.
        schedule: A file or a table with a row for each trial, and what each arm pays in `reward_1`, `reward_2`, ...
            or its probability of a win in `win_rate_1`, `win_rate_2`, ... If it has several subjects, each simulated
            subject gets one's schedule, in turn.
        full_feedback: Also show what every arm paid, as `reward_1`, `reward_2`, ... and with two arms the
            other's as `forgone_reward`.

    Example:
        >>> trials = dr.simulate("delta", dr.tasks.Bandit([0.3, 0.7], payoffs=(-1, 1)), subjects=2)
        >>> sorted(set(trials["reward"]))
        [-1, 1]
    """

    def __init__(
        self,
        win_rates: Sequence[float] | None = None,
        *,
        means: Sequence[float] | None = None,
        sd: float = 1.0,
        payoffs: tuple[float, float] = (0, 1),
        reverse_every: int | None = None,
        drift: float = 0.0,
        schedule: Any = None,
        full_feedback: bool = False,
    ) -> None:
        if sum(given is not None for given in (win_rates, means, schedule)) > 1:
            raise InputError("Bandit takes one of win_rates, means and schedule.")
        if schedule is not None and (reverse_every or drift):
            raise InputError("A Bandit with a schedule neither reverses nor drifts; put that in the schedule.")
        if reverse_every is not None and (not isinstance(reverse_every, int | np.integer) or reverse_every < 1):
            raise InputError(f"Bandit: reverse_every is {reverse_every!r}; it must be a whole number of trials from 1.")
        if not (drift >= 0 and sd >= 0 and np.shape(payoffs) == (2,)):
            raise InputError("Bandit: drift and sd must be 0 or more, and payoffs a pair such as (0, 1).")
        self.sd, self.payoffs, self.full_feedback = sd, payoffs, full_feedback
        self.reverse_every, self.drift = reverse_every, drift
        self.planned, self.has_win_rates = None, means is None
        if schedule is not None:
            with recording_inputs() as files:
                self.planned, self.has_win_rates = _read_schedule(schedule)
            self._input_files = tuple(sorted(files))
            arms = self.planned.filter(like="_arm_").to_numpy()
        else:
            arms = np.array([next(given for given in (means, win_rates, (0.2, 0.8)) if given is not None)], float)
        if arms.ndim != 2 or arms.shape[1] < 2 or not np.isfinite(arms).all():
            raise InputError("A Bandit needs a number for each of two or more arms, as in win_rates=[0.2, 0.8].")
        if self.has_win_rates and (outside := arms[(arms < 0) | (arms > 1)]).size:
            raise InputError(f"Bandit: a win rate is {outside[0]:g}; it must be between 0 and 1.")
        self.options = arms.shape[1]
        self.arms = State(arms[0], per="option", reset="never")

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame | None:
        if self.planned is None:
            return None
        people = [rows[:trials] for rows in self.planned.groupby("subject").indices.values()]
        if trials and (longest := max(map(len, people))) < trials:
            raise InputError(f"The schedule has {pluralise(longest, 'trial')}, fewer than the {trials:,} asked for.")
        if len(people) == 1:
            return self.planned.take(people[0]).drop(columns="subject")
        chosen = [people[number % len(people)] for number in range(subjects or len(people))]
        ids = np.repeat(np.arange(1, len(chosen) + 1), list(map(len, chosen)))
        return self.planned.take(np.concatenate(chosen)).assign(subject=ids)

    def step(self, trial: TaskTrial) -> None:
        arms: Any = self.arms
        if self.planned is not None:
            arms = np.stack([trial[f"_arm_{arm}"] for arm in range(len(arms))])
        if self.reverse_every:
            reversals = trial.index // self.reverse_every
            trial.show(block=reversals + 1)
            arms = np.where(reversals % 2 == 1, arms[::-1], arms)
        if self.full_feedback:
            paid = np.stack([self._pay(arm, trial) for arm in arms])
            trial.show(reward=paid[trial.response()], **{f"reward_{at}": x for at, x in enumerate(paid, start=1)})
            if len(paid) == 2:
                trial.show(forgone_reward=paid[1 - trial.response()])
        else:
            trial.show(reward=self._pay(arms[trial.response()], trial))
        if self.drift:
            if self.has_win_rates:
                self.arms = drift_rates(self.arms, trial, self.drift)
            else:
                self.arms = self.arms + np.stack([trial.normal(0, self.drift) for _ in arms])

    def _pay(self, arm: Any, trial: TaskTrial) -> Any:
        if self.has_win_rates:
            return np.where(trial.bernoulli(arm), self.payoffs[1], self.payoffs[0])
        return arm if self.planned is not None else trial.normal(arm, self.sd)


@reading_another_table()
def _read_schedule(source: Any) -> tuple[pd.DataFrame, bool]:
    """The arms' columns, in trial order, and whether they are win rates."""
    data = read(source)
    stem = next((stem for stem in ("reward", "win_rate") if data.has(f"{stem}_1")), None)
    if stem is None:
        raise InputError(
            f"{data.name}: a schedule needs columns reward_1, reward_2, ... or win_rate_1, win_rate_2, ..."
        )
    columns: dict[str, np.ndarray] = {"subject": np.repeat(np.arange(len(data.subjects)), np.diff(data.offsets))}
    while data.has(name := f"{stem}_{len(columns)}"):
        values = columns[f"_arm_{len(columns) - 1}"] = data.numbers(name)
        if np.isnan(values).any():
            raise InputError(f'{data.locate(int(np.isnan(values).argmax()))}, column "{name}": the value is missing.')
    return pd.DataFrame(columns), stem == "win_rate"

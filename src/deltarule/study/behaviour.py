"""Summaries of behaviour that need no model, worked out alike for real and for simulated subjects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deltarule.data import Trials

_MOST_BINS, _MOST_OPTIONS = 20, 8
_LENGTH_QUANTILE = 0.75  # curves end where a quarter of the subjects still have trials
_LEAST_LOSSES = 0.05  # with a smaller share of rewards at or below 0, wins are those above the median


@dataclass(frozen=True)
class Measure:
    """The mean of `values` within each of some cells of trials. A trial's cell is -1 where it has none."""

    check: str
    levels: Sequence[str]
    cells: np.ndarray
    values: np.ndarray

    def average_by_subject(self, offsets: np.ndarray) -> np.ndarray:
        """(subjects, levels), NaN where a subject has no trial in a cell."""
        used, size = (self.cells >= 0) & ~np.isnan(self.values), len(self.levels)
        places = (np.arange(len(offsets) - 1).repeat(np.diff(offsets)) * size + self.cells)[used]
        sums, counts = (
            np.bincount(places, weights, (len(offsets) - 1) * size) for weights in (self.values[used], None)
        )
        means: np.ndarray = np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)
        return means.reshape(-1, size)


class Measures:
    """What to measure is settled from the real trials, so that simulated ones are cut at the same places."""

    def __init__(self, data: Trials, choices: Mapping[str, Sequence[str]], measured: Sequence[str]) -> None:
        self.choices, self.measured = choices, measured
        self.length = int(np.quantile(np.diff(data.offsets), _LENGTH_QUANTILE))
        self.width = -(-self.length // _MOST_BINS)
        self.threshold: float | None = None
        if (rewards := _read_rewards(data)) is not None:
            is_known = ~np.isnan(rewards)
            for column, options in choices.items():
                is_known &= data.codes(column, options, response=True) >= 0
            if is_known.any():
                self.threshold = _choose_win_threshold(rewards[is_known])

    def measure(self, data: Trials, labels: Mapping[str, Sequence[str]]) -> Iterator[Measure]:
        """`labels` are how these trials write each choice's options."""
        rewards = None if self.threshold is None else _read_rewards(data)
        for column in self.measured:
            yield self.bin_by_trial(data, f"{column} by trial", data.numbers(column, response=True))
        if not self.choices:
            return
        (column, options), *_ = self.choices.items()
        chosen = data.codes(column, labels[column], response=True)
        if rewards is not None:
            yield self.bin_by_trial(data, "reward by trial", np.where(chosen < 0, np.nan, rewards))
        if len(options) <= _MOST_OPTIONS:
            for at, option in enumerate(options):
                yield Measure("share of choices", [option], np.where(chosen < 0, -1, 0), 1.0 * (chosen == at))
        if rewards is not None:
            yield from self._measure_repeats(data, labels, chosen, rewards)

    def bin_by_trial(self, data: Trials, check: str, values: np.ndarray) -> Measure:
        position = np.arange(len(data)) - data.offsets[:-1].repeat(np.diff(data.offsets))
        firsts = range(0, self.length, self.width)
        middles = [f"{(first + min(first + self.width, self.length) + 1) / 2:g}" for first in firsts]
        return Measure(check, middles, np.where(position < self.length, position // self.width, -1), values)

    def _measure_repeats(
        self, data: Trials, labels: Mapping[str, Sequence[str]], chosen: np.ndarray, rewards: np.ndarray
    ) -> Iterator[Measure]:
        previous = _find_previous_trials(data)
        answered = np.all([data.codes(name, labels[name], response=True) >= 0 for name in self.choices], axis=0)
        usable = (previous >= 0) & answered & (answered & ~np.isnan(rewards))[previous]
        lost, stayed = (rewards <= self.threshold)[previous], 1.0 * (chosen == chosen[previous])
        words = (
            ["a win", "a loss"] if self.threshold == 0 else [f"over {self.threshold:g}", f"{self.threshold:g} or less"]
        )
        yield Measure("repeating a choice after", words, np.where(usable, lost, -1), stayed)
        if (reached := _find_second_states(data, labels)) is not None and len(labels[next(iter(self.choices))]) == 2:
            matches = reached == chosen
            rare = (matches != (matches[answered].mean() > 0.5))[previous]
            levels = [
                f"{outcome}, {transition}"
                for outcome in ("rewarded", "unrewarded")
                for transition in ("common", "rare")
            ]
            yield Measure("repeating the first choice after", levels, np.where(usable, 2 * lost + rare, -1), stayed)


def _read_rewards(data: Trials) -> np.ndarray | None:
    if data.has("reward") and not data.is_text("reward"):
        return data.numbers("reward")
    return data.numbers("gain") - abs(data.numbers("loss")) if data.has("gain") and data.has("loss") else None


def _choose_win_threshold(rewards: np.ndarray) -> float:
    if rewards.min() <= 0 < rewards.max() and (rewards <= 0).mean() > _LEAST_LOSSES:
        return 0.0
    median = float(np.median(rewards))
    return median if median < rewards.max() else float(rewards.min())


def _find_previous_trials(data: Trials) -> np.ndarray:
    """Each trial's predecessor since learning last started afresh, with the same stimulus if there is one; else -1."""
    runs = np.cumsum(data.resets())
    if stimulus := next((name for name in ("stimulus", "cue", "type", "cond") if data.has(name)), None):
        runs = runs + np.cumsum(data.starts("block")) if data.has("block") else runs
        runs = runs * (len(data.levels(stimulus)) + 1) + data.codes(stimulus, data.levels(stimulus))
    order, previous = np.argsort(runs, kind="stable"), np.full(len(data), -1)
    previous[order[1:]] = np.where(runs[order[1:]] == runs[order[:-1]], order[:-1], -1)
    return previous


def _find_second_states(data: Trials, labels: Mapping[str, Sequence[str]]) -> np.ndarray | None:
    """In a two-step task, the state that the first choice led to, as 0 or 1."""
    if "level2_choice" in labels:
        return data.codes("level2_choice", labels["level2_choice"], response=True) // 2
    if len(labels) == 2 and data.has("state2") and not data.is_text("state2"):
        return np.asarray(data.numbers("state2") == np.nanmax(data.numbers("state2")))
    return None

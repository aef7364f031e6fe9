"""Summaries of behaviour that need no model, worked out alike for real and for simulated subjects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from deltarule.data import Trials
from deltarule.language.binding import Binding
from deltarule.study.records import CURVE

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)  # of response times, as in Ratcliff & Tuerlinckx (2002)
_MOST_BINS, _MOST_OPTIONS, _MOST_CURVES, _MOST_CUES, _MOST_TIMED_OPTIONS = 20, 8, 4, 24, 4
_FEWEST_TIMES = 5  # of one subject, for quantiles
_LENGTH_QUANTILE = 0.75  # curves end where a quarter of the runs still have trials
_LEAST_LOSSES = 0.05  # with a smaller share of rewards at or below 0, wins are those above the median
_STREAKS = {"once": 1, "twice": 2, "3-5 times": 3, "6+ times": 6}
_STIMULI = ("cues", "stimulus", "cue", "type", "cond")


@dataclass(frozen=True)
class Measure:
    """The mean of `values`, or some quantiles, within each of some cells of trials. Other trials have the cell -1."""

    check: str
    cells: np.ndarray
    names: Sequence[str]  # of the cells
    values: np.ndarray
    quantiles: Sequence[float] = ()

    @property
    def levels(self) -> list[str]:
        return [f"{share:.0%}" for share in self.quantiles] or list(self.names)

    def summarise(self, owners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays (owners, levels): each owner's figure, NaN without enough trials; and the number of trials."""
        used, size = (self.cells >= 0) & ~np.isnan(self.values), len(self.names)
        places, values = (owners * size + self.cells)[used], self.values[used]
        counts = np.bincount(places, minlength=count * size)
        if not self.quantiles:
            sums = np.bincount(places, values, count * size)
            means = np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)
            return means.reshape(count, size), counts.reshape(count, size)
        ordered = np.append(values[np.lexsort([values, places])], np.nan)
        ranks = (np.cumsum(counts) - counts)[:, np.newaxis] + np.outer(counts, self.quantiles).astype(np.int64)
        counts = np.broadcast_to(counts[:, np.newaxis], ranks.shape)
        return np.where(counts >= _FEWEST_TIMES, ordered[ranks], np.nan), counts


@dataclass(frozen=True)
class History:
    """Real or simulated trials, and what a summary may depend on: all that came before a response.

    Attributes:
        responses: For each response, the index of the option or the number. NaN is missing, or not to be counted.
        stimulus: The column that says what was shown, if there is one.
        resets: The columns at whose changes the model's states start afresh, beside the trials' own resets.
    """

    data: Trials
    responses: Mapping[str, np.ndarray]
    stimulus: str | None
    resets: Sequence[str] = ()

    @cached_property
    def rewards(self) -> np.ndarray | None:
        data = self.data
        if data.has("reward") and not data.is_text("reward"):
            return data.numbers("reward")
        return data.numbers("gain") - abs(data.numbers("loss")) if data.has("gain") and data.has("loss") else None

    @cached_property
    def stimuli(self) -> tuple[np.ndarray, list[str]]:
        """Each trial's code, and the labels. Compounds of the same cues are one, however they are written."""
        data = self.data
        if self.stimulus is None:
            return np.zeros(len(data), np.int64), [""]
        labels = list(data.levels(self.stimulus))
        codes = data.codes(self.stimulus, labels)
        if self.stimulus != "cues":
            return codes, labels
        names, (present, rows) = np.array(data.cue_names()), np.unique(codes, return_index=True)
        for code, row in zip(present[present >= 0], rows[present >= 0], strict=True):
            labels[code] = ("" if max(map(len, names)) == 1 else " + ").join(names[data.cues()[row] > 0])
        merged, compounds = pd.factorize(np.array(labels, object))
        return np.append(merged, -1)[codes], list(compounds)

    @cached_property
    def runs(self) -> np.ndarray:
        """A number for each stimulus between one fresh start and the next."""
        starts = np.any([self.data.resets(), *map(self.data.starts, self.resets)], axis=0)
        codes, labels = self.stimuli
        return np.asarray(np.cumsum(starts) * (len(labels) + 1) + codes)

    @cached_property
    def previous(self) -> np.ndarray:
        """The trial before each in its run, or -1."""
        order, previous = self._order, np.full(len(self.data), -1)
        previous[order[1:]] = np.where(self.runs[order[1:]] == self.runs[order[:-1]], order[:-1], -1)
        return previous

    @cached_property
    def position(self) -> np.ndarray:
        """In the run, from 0."""
        return self.count_since(self.previous < 0)

    def count_since(self, marks: np.ndarray) -> np.ndarray:
        """The trials of the run since the last marked one. The first of each run must be marked."""
        steps, counts = np.arange(len(marks)), np.empty(len(marks), np.int64)
        counts[self._order] = steps - np.maximum.accumulate(np.where(marks[self._order], steps, 0))
        return counts

    def sum_earlier(self, values: np.ndarray) -> np.ndarray:
        """Over the earlier trials of the run."""
        before, sums = np.cumsum(values[self._order]) - values[self._order], np.empty(len(values))
        sums[self._order] = before - before[np.arange(len(values)) - self.position[self._order]]
        return sums

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.runs, kind="stable")


@dataclass(frozen=True)
class Summary:
    """A measure that awaits the responses in one column: their own values, or whether they are among the `targets`."""

    check: str
    column: str
    cells: np.ndarray
    names: Sequence[str]
    targets: Sequence[np.ndarray | int] = ()
    quantiles: Sequence[float] = ()
    choosing: tuple[str, int] | None = None  # a column and an option, if only the trials with that choice count

    def ask(self, responses: Mapping[str, np.ndarray]) -> Measure:
        values = responses[self.column]
        if self.choosing:
            values = np.where(responses[self.choosing[0]] == self.choosing[1], values, np.nan)
        if self.targets:
            values = np.where(np.isnan(values), np.nan, np.any([values == target for target in self.targets], axis=0))
        return Measure(self.check, self.cells, self.names, values, self.quantiles)


def read_history(data: Trials, binding: Binding, labels: Mapping[str, Sequence[str]], shared_with: Trials) -> History:
    """`labels` are how these trials write each choice's options. Only columns that `shared_with` has too are used."""
    responses = {column: data.numbers(column, response=True) for column in sorted(binding.responses - labels.keys())}
    for column, options in labels.items():
        codes = data.codes(column, options, response=True)
        responses[column] = np.where(codes < 0, np.nan, codes)
    names = [*filter(None, [binding.structure.problem]), *_STIMULI]
    names.sort(key=lambda name: name not in binding.read)
    stimulus = next((name for name in names if data.has(name) and shared_with.has(name)), None)
    resets = {column for state in binding.states.values() for column in state.resets if column != "never"}
    return History(
        data, responses, stimulus, [name for name in sorted(resets) if data.has(name) and shared_with.has(name)]
    )


class Questions:
    """What to measure is settled from the real trials, so that simulated ones are cut at the same places.

    Args:
        good_options: The options that are better in the long run, where the task is known to have such.
        is_played: Whether simulated responses have their own consequences, and so their own rewards.
    """

    def __init__(self, real: History, binding: Binding, good_options: Sequence[int], is_played: bool) -> None:
        self.choices, self.good_options = binding.choices, good_options
        self.measured = [column for column in real.responses if column not in self.choices]
        self.is_timed = {column: bool(self.choices) or _is_time(real.data, column) for column in self.measured}
        answered = np.any([~np.isnan(values) for values in real.responses.values()], axis=0)
        codes, labels = real.stimuli
        counts = np.bincount(codes[answered & (codes >= 0)], minlength=len(labels))
        self.stimuli = [labels[at] for at in np.sort(np.argsort(-counts, kind="stable")[:_MOST_CUES]) if counts[at]]
        self.length = int(np.quantile(np.unique(real.runs, return_counts=True)[1], _LENGTH_QUANTILE))
        self.threshold: float | None = None
        if real.rewards is not None and (is_known := answered & ~np.isnan(real.rewards)).any():
            self.threshold = _choose_win_threshold(real.rewards[is_known])
        self.is_played = is_played

    def list_for(self, history: History) -> Iterator[Summary]:
        for column in self.measured:
            yield from self._ask_times(history, column) if self.is_timed[column] else self._ask_ratings(history, column)
        if self.choices:
            yield from self._ask_choices(history)
            yield from self._ask_repeats(history)

    def measure_rewards(self, history: History) -> Iterator[Measure]:
        """Rewards depend on responses only where the model played."""
        if self.is_played and self.choices and self.threshold is not None and history.rewards is not None:
            rewards = np.where(np.isnan(history.responses[next(iter(self.choices))]), np.nan, history.rewards)
            for question in self._ask_curves(history, "reward", "reward", split=not self._is_binary):
                yield question.ask({"reward": rewards})

    @property
    def _is_binary(self) -> bool:
        return len(next(iter(self.choices.values()))) == 2

    def _ask_curves(
        self, history: History, title: str, column: str, targets: Sequence[np.ndarray | int] = (), split: bool = False
    ) -> Iterator[Summary]:
        """Within each run. With `split`, a few stimuli get a curve each."""
        width = -(-self.length // _MOST_BINS)
        names = [f"{(first + min(first + width, self.length) + 1) / 2:g}" for first in range(0, self.length, width)]
        bins = np.where(history.position < self.length, history.position // width, -1)
        if history.stimulus is None or len(self.stimuli) == 1:
            yield Summary(f"{title} {CURVE}", column, bins, names, targets)
        elif not split or len(self.stimuli) > _MOST_CURVES:
            yield Summary(f"each stimulus: {title} {CURVE}", column, bins, names, targets)
        else:
            shown, noun = self._code_stimuli(history), "" if history.stimulus == "cues" else f"{history.stimulus} "
            for at, label in enumerate(self.stimuli):
                yield Summary(
                    f"{noun}{label}: {title} {CURVE}", column, np.where(shown == at, bins, -1), names, targets
                )

    def _ask_ratings(self, history: History, column: str) -> Iterator[Summary]:
        if len(self.stimuli) > 1:
            noun = "cue" if history.stimulus == "cues" else history.stimulus
            yield Summary(f"{column} by {noun}", column, self._code_stimuli(history), self.stimuli)
        yield from self._ask_curves(history, column, column, split=True)

    def _ask_times(self, history: History, column: str) -> Iterator[Summary]:
        yield from self._ask_curves(history, column, column)
        choice, options = next(iter(self.choices.items()), ("", ()))
        if not 0 < len(options) <= _MOST_TIMED_OPTIONS:
            yield Summary(f"quantiles of {column}", column, np.zeros(len(history.data), np.int64), [""], (), QUANTILES)
            return
        for at, option in enumerate(options):
            check, cells = f"quantiles of {column}, choosing {option}", np.zeros(len(history.data), np.int64)
            yield Summary(check, column, cells, [""], (), QUANTILES, (choice, at))

    def _ask_choices(self, history: History) -> Iterator[Summary]:
        column, options = next(iter(self.choices.items()))
        if self.good_options:
            yield from self._ask_curves(history, "good decks", column, self.good_options)
        elif self._is_binary and 1 < len(self.stimuli) <= _MOST_CURVES:
            yield from self._ask_curves(history, f"choosing {options[1]}", column, [1], split=True)
        elif not self.is_played and self.threshold is not None and len(options) <= _MOST_OPTIONS:
            best = _find_best_so_far(history, column, len(options))
            for question in self._ask_curves(history, "best option so far", column, [best]):
                yield Summary(question.check, column, np.where(best < 0, -1, question.cells), question.names, [best])
        shown = [(1, options[1])] if self._is_binary else list(enumerate(options))  # of two, one says it all
        for at, option in shown if len(options) <= _MOST_OPTIONS else ():
            yield Summary("share of choices", column, np.zeros(len(history.data), np.int64), [option], [at])

    def _ask_repeats(self, history: History) -> Iterator[Summary]:
        column, previous = next(iter(self.choices)), history.previous
        chosen = history.responses[column]
        answered = np.all([~np.isnan(history.responses[name]) for name in self.choices], axis=0)
        usable, last = (previous >= 0) & answered & answered[previous], [chosen[previous]]
        streaks = 1 + history.count_since((previous < 0) | (chosen != chosen[previous]))
        cells = np.searchsorted(list(_STREAKS.values()), streaks, side="right") - 1
        yield Summary("repeating a choice made", column, np.where(usable, cells[previous], -1), list(_STREAKS), last)
        if self.threshold is None or history.rewards is None:
            return
        usable &= ~np.isnan(history.rewards)[previous]
        lost, limit = (history.rewards <= self.threshold)[previous], self.threshold
        names = ["a win", "a loss"] if limit == 0 else [f"over {limit:g}", f"{limit:g} or less"]
        yield Summary("repeating a choice after", column, np.where(usable, lost, -1), names, last)
        if self._is_binary and (reached := _find_second_states(history)) is not None:
            matches = reached == chosen
            rare = (matches != (matches[answered].mean() > 0.5))[previous]
            names = [f"{outcome}, {way}" for outcome in ("rewarded", "unrewarded") for way in ("common", "rare")]
            cells = np.where(usable, 2 * lost + rare, -1)
            yield Summary("repeating the first choice after", column, cells, names, last)

    def _code_stimuli(self, history: History) -> np.ndarray:
        codes, labels = history.stimuli
        return np.asarray(np.append(pd.Index(self.stimuli).get_indexer(labels), -1)[codes])


def _is_time(data: Trials, column: str) -> bool:
    return data.has("rt") and data.column_of("rt") == data.column_of(column)


def _choose_win_threshold(rewards: np.ndarray) -> float:
    if rewards.min() <= 0 < rewards.max() and (rewards <= 0).mean() > _LEAST_LOSSES:
        return 0.0
    median = float(np.median(rewards))
    return median if median < rewards.max() else float(rewards.min())


def _find_best_so_far(history: History, column: str, count: int) -> np.ndarray:
    """Of two or more options that were tried earlier in the run, the one that paid most on average; else -1."""
    assert history.rewards is not None
    means = np.empty((count, len(history.data)))
    for at in range(count):
        is_tried = (history.responses[column] == at) & ~np.isnan(history.rewards)
        times, total = history.sum_earlier(1.0 * is_tried), history.sum_earlier(np.where(is_tried, history.rewards, 0))
        means[at] = np.where(times > 0, total / np.maximum(times, 1), -np.inf)
    is_clear = (np.isfinite(means).sum(axis=0) > 1) & ((means == means.max(axis=0)).sum(axis=0) == 1)
    return np.where(is_clear, means.argmax(axis=0), -1)


def _find_second_states(history: History) -> np.ndarray | None:
    """In a two-step task, the state that the first choice led to, as 0 or 1."""
    data = history.data
    if "level2_choice" in history.responses:
        return np.asarray(history.responses["level2_choice"] // 2)
    if len(history.responses) == 2 and data.has("state2") and not data.is_text("state2"):
        return np.asarray(data.numbers("state2") == np.nanmax(data.numbers("state2")))
    return None

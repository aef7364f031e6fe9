"""Traces a task, and lets a model read what the task shows as if it were a file's columns."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, pluralise, suggest
from deltarule.core.labels import to_label
from deltarule.core.structure import Structure
from deltarule.data import Trials, read
from deltarule.engine.feeds import RecordedFeeds
from deltarule.engine.graph import NAN, TRUE, Node, as_index, node, real
from deltarule.engine.paths import Outputs
from deltarule.engine.recurrence import POSITION, Recurrence
from deltarule.engine.symbols import Scalar
from deltarule.engine.tracing import SymbolicRow, trace_step
from deltarule.language.binding import Binding
from deltarule.language.dataset import Feed
from deltarule.language.model import Task, get_name
from deltarule.language.row import Outcome
from deltarule.language.task_trial import TaskTrial

# For each response: the labels of a choice's options, or None for a measurement.
Responses = Mapping[str, tuple[str, ...] | None]


@dataclass(frozen=True)
class Shown:
    """A simulated column. With `labels`, the value is an index into them."""

    value: Node
    present: Node = TRUE
    labels: tuple[str, ...] | None = None


class NoiseFeeds:
    """Random numbers as columns of the data, which NumPy fills in. Paths exclude each other, so they share them."""

    def __init__(self, *owner: str) -> None:
        self._owner, self._counts = owner, defaultdict[str, Iterator[int]](itertools.count)

    def uniform(self) -> Scalar:
        return self._make_feed("uniform")

    def normal(self) -> Scalar:
        return self._make_feed("normal")

    def _make_feed(self, kind: str) -> Scalar:
        return Scalar(node("feed", key=(kind, next(self._counts[kind]), *self._owner)))


def list_options(task: Task) -> tuple[str, ...]:
    listed = range(1, task.options + 1) if isinstance(task.options, int | np.integer) else task.options
    options = tuple(map(to_label, listed))
    if len(set(options)) != len(options) or len(options) < 2:
        raise InputError(f"{get_name(task)}.options is {task.options!r}; give a number from 2, or distinct labels.")
    return options


def await_response(column: str, labels: tuple[str, ...] | None) -> Node:
    """Stands for a response until the model's draw takes its place."""
    return node("response", key=column, span=(0, len(labels) - 1) if labels else None)


class TracedTask:
    """What a task shows, given the kinds of the model's responses. Any other response is taken for a choice."""

    def __init__(self, task: Task, schedule: Trials, planned: RecordedFeeds, responses: Responses) -> None:
        self.asked: dict[str, tuple[str, ...] | None] = {}
        self._words: dict[str, dict[str, int]] = defaultdict(dict)
        binding = Binding(task, schedule, list_options(task))

        def read_response(column: str) -> Scalar:
            self.asked[column] = responses.get(column, binding.options)
            labels = self.asked[column]
            if labels and set(labels) == set(binding.options):  # the model may have them in another order
                places = {at: binding.options.index(option) for at, option in enumerate(labels)}
                return Scalar(as_index(_look_up(await_response(column, labels), places), len(labels))[0])
            return Scalar(await_response(column, labels))

        trace = trace_step(
            binding,
            planned,
            "task",
            lambda row, outcome: TaskTrial(binding, row, outcome, NoiseFeeds("task"), read_response),
            self._trace_shown,
        )
        self.recurrence, self.sound = trace.recurrence, trace.outputs["sound"]
        self.shown: dict[str, Shown] = {}
        for name in (key[1] for key in trace.outputs if isinstance(key, tuple) and key[0] == "value"):
            labels = tuple(self._words[name]) or (binding.levels(name) if name in binding.columns else None)
            self.shown[name] = Shown(trace.outputs["value", name], trace.outputs["present", name], labels)

    def _trace_shown(self, row: SymbolicRow, outcome: Outcome) -> Outputs:
        outputs: dict[Hashable, Node] = {"sound": row.path.sound}
        for name, value in outcome.records.items():
            if isinstance(value, str):
                entries = {name: real(self._words[name].setdefault(value, len(self._words[name])))}
            elif value.ndim:
                entries = {f"{name}_{at}": entry for at, entry in enumerate(value.nodes.flat, start=1)}
            else:
                entries = {name: value.node}
            for column, entry in entries.items():
                outputs |= {("value", column): real(entry), ("present", column): TRUE}
        return outputs


class Stage:
    """The `Dataset` and the `Feeds` of a simulated model: the task's columns, its schedule, and the responses.

    `pilot` is a table from a run of the task. It settles names and levels by the same rules as for any file.
    """

    reset = None
    structure = Structure()
    original: Trials | None = None

    def __init__(
        self,
        task: Task,
        shown: Mapping[str, Shown],
        planned: RecordedFeeds,
        schedule: Trials,
        pilot: Trials,
        options: tuple[str, ...] | None,
    ) -> None:
        self.options = options
        self.name, self.task_options = f"the task {get_name(task)}", list_options(task)
        self.shown, self.planned, self.schedule, self.pilot = dict(shown), planned, schedule, pilot
        self.binding: Binding | None = None
        self.responses: dict[str, tuple[str, ...] | None] = {}
        self.supposed: list[str] = []  # absent columns that `step` asked about, taken for responses yet to come
        self.absent: set[str] = set()
        self.indexed: set[Feed] = set()
        self.memory = Recurrence({}, {}, (), {})

    def has(self, name: str) -> bool:
        if self._is_response(name) or self.pilot.has(name):
            return True
        could_be_response = self.binding and name not in self.absent and not self.binding.is_index(name)
        if could_be_response and name not in ("cues", "cue", *self.supposed):
            self.supposed.append(name)
        return name in self.supposed

    def column_of(self, name: str) -> str:
        if self._is_response(name) or name in self.supposed:
            return name
        if not self.pilot.has(name):
            columns = [column for column in self.pilot.columns if column not in ("subject", "trial")]
            raise InputError(
                f'The model needs a column "{name}", which {self.name} does not show.{suggest(name, columns)} '
                f"It shows {join_words(columns) or 'nothing'}."
            )
        return self.pilot.column_of(name)

    def is_text(self, name: str) -> bool:
        return not self._is_response(name) and name not in self.supposed and self._get_holder(name).is_text(name)

    def levels(self, name: str, response: bool = False) -> tuple[str, ...]:
        if self._is_response(name):
            return self.responses.get(name) or self.choice_levels(name)
        if self._shows_options(name):
            return ()
        shown = self.shown.get(self.column_of(name))
        return sort_options(shown.labels) if shown and shown.labels else self._get_holder(name).levels(name)

    def choice_levels(self, name: str) -> tuple[str, ...]:
        return sort_options(self.task_options)

    def cue_names(self) -> tuple[str, ...]:
        self.column_of("cues")
        return self.schedule.cue_names()

    def present(self, feed: Feed) -> Node:
        if self._is_response(feed.column) or feed.column in self.supposed:
            return TRUE
        shown = self.shown.get(self.column_of(feed.column))
        return shown.present if shown else self.planned.present(feed)

    def value(self, feed: Feed) -> Node:
        if feed.kind == "cycle":
            return self.planned.value(feed)
        if feed.kind == "resets":
            sessions = self.value(Feed("starts", "session")) if "session" in self.shown else 0
            return self.planned.value(feed) + sessions
        if self._is_response(feed.column) or feed.column in self.supposed:
            if feed.response and (feed.kind == "index" or feed.column not in self.responses):
                self.responses[feed.column] = feed.levels or None
            labels = self.responses.get(feed.column)
            return self._read(Shown(await_response(feed.column, labels), TRUE, labels), feed)
        column = self.column_of(feed.column)
        if column not in self.shown:
            return self.planned.value(feed)
        if self._shows_options(feed.column):
            by_label = set(feed.levels) == set(self.task_options)
            self.shown[column] = replace(self.shown[column], labels=self.task_options if by_label else feed.levels)
        return self._mark_starts(column) if feed.kind == "starts" else self._read(self.shown[column], feed)

    def check_options(self, model: object, options: Sequence[str]) -> None:
        if len(options) != len(self.task_options):
            raise InputError(
                f"{get_name(model)} chooses among {pluralise(len(options), 'option')}, and {self.name} has "
                f"{len(self.task_options)}."
            )

    def _is_response(self, name: str) -> bool:
        return name in self.responses or bool(self.binding and name in self.binding.responses)

    def _shows_options(self, name: str) -> bool:
        """A task deals in indices, so that is what it shows where the model expects an option."""
        declaration = self.binding.columns.get(name) if self.binding else None
        return bool(declaration and declaration.levels == "option" and self.column_of(name) in self.shown)

    def _get_holder(self, name: str) -> Trials:
        return self.pilot if self.column_of(name) in self.shown else self.schedule

    def _read(self, shown: Shown, feed: Feed) -> Node:
        if feed.kind == "number":
            return _look_up(shown.value, dict(enumerate(_parse_numbers(shown.labels)))) if shown.labels else shown.value
        places: dict[float, float]
        if shown.labels:
            places = {at: feed.index_of(level) for at, level in enumerate(shown.labels)}
        else:
            self.indexed.add(feed)
            places = {number: at for at, number in enumerate(_parse_numbers(feed.levels)) if not np.isnan(number)}
        return as_index(_look_up(shown.value, places), len(feed.levels))[0]

    def _mark_starts(self, column: str) -> Node:
        previous = node("state", key=("previous", column))
        self.memory |= Recurrence({previous: 0.0}, {previous: self.shown[column].value}, (), {})
        return real(POSITION.equals(0) | ~previous.equals(self.shown[column].value))


@lru_cache(maxsize=64)
def sort_options(labels: tuple[str, ...]) -> tuple[str, ...]:
    """So that a model means the same by an index when it is simulated as when it is fitted to the result."""
    return read(pd.DataFrame({"subject": 1, "label": labels})).levels("label")


def _parse_numbers(labels: Sequence[str]) -> list[float]:
    return list(map(float, pd.to_numeric(np.array(labels, object), errors="coerce")))


def _look_up(key: Node, table: Mapping[float, float] | Mapping[int, int] | Mapping[int, float]) -> Node:
    shifts = {value - known for known, value in table.items()}
    if len(shifts) == 1:
        return key + shifts.pop()
    result = NAN
    for known, value in table.items():
        result = key.equals(known).select(value, result)
    return result

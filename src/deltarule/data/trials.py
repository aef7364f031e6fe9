"""Checked trials, in order, whose columns are converted when a model first asks for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.core.errors import join_words, pluralise
from deltarule.core.labels import to_label
from deltarule.data.levels import Levels, changes, check_choices, cues_of, ids_of, levels_of, word_key
from deltarule.data.ordering import stage
from deltarule.data.roles import ORDER_ROLES
from deltarule.data.settings import Settings
from deltarule.data.sheet import Sheet, option
from deltarule.files.tables.column import MISSING_WORDS, Cells, Indices, narrow

T = TypeVar("T")


class Trials:
    """What `read` returns.

    Arrays are read-only and in trial order: subject by subject, as they first appear, and each one's trials in order.
    A `name` is a role or a column. With `response=True`, bare missing codes apply, as they always do to `choice` and
    `rt`.
    """

    def __init__(
        self,
        sheet: Sheet,
        settings: Settings,
        subjects: tuple[str, ...],
        offsets: Indices,
        order: Indices | None,
        counts: dict[str, Indices] | None = None,
    ) -> None:
        self._sheet = sheet
        self._settings = settings
        self._subjects = subjects
        self._offsets = _read_only(offsets.astype(np.int64))
        self._order = None if order is None else _read_only(order.astype(np.int64, copy=False))
        self._counts_in_whole = counts or {}
        self._cache: dict[tuple[object, ...], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        parts = (self._sheet, self._settings, self._subjects, self._offsets, self._order, self._counts_in_whole)
        return Trials, parts

    def __len__(self) -> int:
        return len(self._sheet)

    def __repr__(self) -> str:
        return f"<{pluralise(len(self), 'trial')} of {pluralise(len(self.subjects), 'subject')} from {self.name}>"

    @property
    def subjects(self) -> tuple[str, ...]:
        """The ids, in order of first appearance."""
        return self._subjects

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Where each subject's trials begin, and last the number of trials."""
        return self._offsets

    @property
    def order(self) -> NDArray[np.int64]:
        """For each position in trial order, the row of `table()`."""
        return _read_only(np.arange(len(self), dtype=np.int64)) if self._order is None else self._order

    @property
    def name(self) -> str:
        """The files, for messages."""
        return self._sheet.name

    @property
    def inputs(self) -> frozenset[Path]:
        """The files that the trials were read from, which no result that is made from them will replace."""
        return self._sheet.inputs

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the input's columns and the derived ones."""
        return tuple(self._sheet.columns)

    @property
    def options(self) -> tuple[str, ...] | None:
        """The labels of the options, if the user listed them."""
        return self._settings.options

    @property
    def reset(self) -> tuple[str, ...] | None:
        """The columns to reset at, if the user gave any; empty for `never`."""
        return self._settings.reset

    @property
    def settings(self) -> dict[str, Any]:
        """The options that were given to `read`, as plain values."""
        return self._settings.arguments()

    def table(self) -> pd.DataFrame:
        """The rows that were kept, in the input's order and under its names. Text is categorical."""
        subject = self.column_of("subject")
        columns = {
            name: _as_text(column) if name == subject else _as_series(self._sheet.cleaned(name))
            for name, column in self._sheet.columns.items()
        }
        return pd.DataFrame(columns, copy=False)

    def has(self, name: str) -> bool:
        """Whether there is such a role or column."""
        return self._sheet.find(name) is not None

    def column_of(self, name: str) -> str:
        """The input's column behind a role or a name."""
        return self._sheet.require(name)

    def roles_read(self) -> dict[str, str]:
        """The columns that gave the subjects and the order, by role."""
        return {role: column for role in ORDER_ROLES if (column := self._sheet.find_if_plain(role)) is not None}

    def locate(self, position: int) -> str:
        """Where the trial at this position in trial order came from: `trials.csv, line 48`."""
        return self._sheet.locate(position if self._order is None else int(self._order[position]))

    def is_text(self, name: str) -> bool:
        """Whether there are words in the column, and no numbers."""
        cells = self._sheet.cleaned(self.column_of(name))
        return bool(cells.words.any() and np.isnan(cells.numbers).all())

    def numbers(self, name: str, response: bool = False) -> NDArray[np.float64]:
        """The column's numbers, with NaN where one is missing."""
        column, response = self._resolve(name, response)
        return self._cached(("numbers", column, response), lambda: self._ordered(self._sheet.numbers(column, response)))

    def levels(self, name: str, response: bool = False) -> tuple[str, ...]:
        """The column's distinct values in the whole data set, as sorted labels."""
        return self._levels(*self._resolve(name, response)).labels

    def choice_levels(self, name: str) -> tuple[str, ...]:
        """The options in a column of choices, once it is clear that every value is one."""
        column = self.column_of(name)
        levels = self._levels(column, True)
        self._cached(("checked", column), lambda: check_choices(self._sheet, name, levels, self._counts(column)))
        return levels.labels

    def codes(self, name: str, levels: Sequence[str], response: bool = False) -> NDArray[np.int32]:
        """Each trial's index into `levels`, or -1 where the value is missing."""
        column, response = self._resolve(name, response)
        return self._cached(("codes", column, tuple(levels), response), lambda: self._codes(column, levels, response))

    def cue_names(self) -> tuple[str, ...]:
        """The cues of the whole data set, sorted."""
        return self._cues()[0]

    def cues(self) -> NDArray[np.uint8]:
        """A row for each trial, with 1 for each cue that is present."""
        cells = self._sheet.columns[self.column_of("cues")]
        return self._cached(("cues",), lambda: self._ordered(cells.per_row(self._cues()[1])))

    def starts(self, name: str) -> NDArray[np.bool_]:
        """True on a subject's first trial and wherever the column changes. A new session also starts a block."""
        column = self.column_of(name)
        return self._cached(("starts", column), lambda: self._starts(column))

    def resets(self) -> NDArray[np.bool_]:
        """True where learning starts afresh: with each subject, and each session unless the user said otherwise."""
        names = self.reset if self.reset is not None else ["session"] * self.has("session")
        return _read_only(np.logical_or.reduce([self.starts(name) for name in ("subject", *names)]))

    def take(self, subjects: Sequence[int]) -> "Trials":
        """The subjects at these positions, in that order. Levels and cues remain those of the whole data set."""
        chosen = np.arange(len(self.subjects))[np.asarray(subjects, np.int64)]
        lengths = np.diff(self.offsets)[chosen]
        offsets = np.append(0, np.cumsum(lengths))
        rows = np.repeat(self.offsets[chosen] - offsets[:-1], lengths) + np.arange(offsets[-1])
        if self._order is not None:
            rows = self._order[rows]
        order = None
        if (rows[1:] < rows[:-1]).any():
            rows, order = np.sort(rows), np.argsort(np.argsort(rows, kind="stable"))
        counts = {name: self._counts(name) for name, cells in self._sheet.columns.items() if cells.codes is not None}
        ids = tuple(self.subjects[index] for index in chosen)
        return Trials(self._sheet.take(rows), self._settings, ids, offsets, order, counts)

    def reopened(self, further: Settings) -> tuple[Sheet, Settings]:
        """For `read`: the rows, and these trials' settings with further ones added."""
        own = self._settings
        conditions = [condition for condition in (own.where, further.where) if condition]
        settings = Settings(
            own.columns | further.columns,
            own.missing + further.missing,
            further.options or own.options,
            own.reset if further.reset is None else further.reset,
            "({}) and ({})".format(*conditions) if len(conditions) > 1 else next(iter(conditions), None),
            own.derive | further.derive,
        )
        columns = {name: column.pruned() for name, column in self._sheet.columns.items()}
        return replace(self._sheet, columns=columns), settings

    def _cached(self, key: tuple[object, ...], compute: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def _resolve(self, name: str, response: bool) -> tuple[str, bool]:
        column = self.column_of(name)
        return column, response or self._sheet.is_response(column)

    def _ordered(self, per_row: NDArray[Any]) -> NDArray[Any]:
        return _read_only(per_row if self._order is None else per_row[self._order])

    def _counts(self, column: str) -> Indices:
        """How many rows of the whole data set each entry has."""
        if column in self._counts_in_whole:
            return self._counts_in_whole[column]
        cells = self._sheet.columns[column]
        if (codes := cells.codes) is None:
            return np.ones(len(cells), np.int8)
        return self._cached(("counts", column), lambda: np.bincount(codes, minlength=len(cells.numbers)))

    def _levels(self, column: str, response: bool) -> Levels:
        def compute() -> Levels:
            if column != self.column_of("subject"):
                return levels_of(self._sheet.cleaned(column, response), response)
            of_entry, ids = pd.factorize(np.array(self._sheet.columns[column].spellings(), object), sort=True)
            return Levels(tuple(ids), np.empty(0), narrow(of_entry, len(ids)))

        return self._cached(("levels", column, response), compute)

    def _codes(self, column: str, levels: Sequence[str], response: bool) -> NDArray[np.int32]:
        own, cells, unknown = self._levels(column, response), self._sheet.columns[column], -2
        loosely = {word_key(to_label(level)): index for index, level in enumerate(levels)}
        exactly = {str(level): index for index, level in enumerate(levels)}
        indices = [exactly.get(value, loosely.get(word_key(value), unknown)) for value in own.labels]
        codes = cells.per_row(np.array([*indices, -1], np.int32)[own.of_entry])
        if unknown in indices and codes.min(initial=0) == unknown:
            row = int(codes.argmin())
            raise self._sheet.bad_cell(
                column,
                row,
                f"expected {join_words(levels, last='or')}.\nIf it marks a missed trial, add "
                f"{option('missing', column, cells.cell(row)[:60])}. If it is an option, list them all with --options.",
            )
        return self._ordered(codes)

    def _cues(self) -> tuple[tuple[str, ...], NDArray[np.uint8]]:
        column = self.column_of("cues")
        return self._cached(("cue names",), lambda: cues_of(self._sheet.cleaned(column), self.name))

    def _starts(self, column: str) -> NDArray[np.bool_]:
        starts = np.zeros(len(self), bool)
        starts[self.offsets[:-1]] = True
        if column == self.column_of("subject") or not len(self):
            return _read_only(starts)
        role = next((role for role in ("session", "block") if self._sheet.find_if_plain(role) == column), None)
        codes = stage(self._sheet, role) if role else None
        if codes is None:
            codes = self._sheet.columns[column].per_row(self._levels(column, False).of_entry)
        starts |= changes(self._ordered(codes))
        if role == "block" and self.has("session"):
            starts |= self.starts("session")
        return _read_only(starts)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def _as_text(column: Cells) -> pd.Categorical:
    names, codes = ids_of(column)
    return pd.Categorical.from_codes(codes, names)


def _as_series(column: Cells) -> NDArray[Any] | pd.Categorical:
    numbers = column.numbers
    is_code = column.matching("0[0-9]+|[0-9]{16,}")  # as a number, 007 would lose its zeros
    if (column.words & ~column.written_as(MISSING_WORDS, any_case=True)).any() or is_code.any():
        text = _as_text(column.without(column.missing))
        return text.remove_categories([""]) if "" in text.categories else text
    if (np.abs(numbers) < 2**53).all() and (numbers == np.floor(numbers)).all():
        return column.per_row(numbers.astype(np.int64))
    return column.per_row(numbers.copy())

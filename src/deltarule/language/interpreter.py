"""Runs `step` trial by trial on plain numbers, so that `print` and breakpoints work. It is the engine's oracle."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from deltarule.core.errors import InputError
from deltarule.language.binding import Binding
from deltarule.language.codings import check_codings
from deltarule.language.dataset import Feed, Recorded
from deltarule.language.plain import Number, to_plain
from deltarule.language.row import Outcome
from deltarule.language.stepping import Stepper
from deltarule.language.trial import Trial
from deltarule.rules import Quantity


class PlainRow:
    def __init__(self, values: Callable[[Feed], np.ndarray], at: int, position: int, state: Mapping[str, Any]) -> None:
        self._values, self._at, self._state = values, at, state
        self.position = Number(position)

    def read(self, feed: Feed) -> Quantity:
        value = self._values(feed)[self._at]
        return Index(value, feed) if feed.kind == "index" else Number(value)

    def has(self, feed: Feed) -> Quantity:
        return Number(not feed.is_missing(self._values(feed)[self._at]))

    def wrap(self, value: Any) -> Quantity:
        return to_plain(value)

    def recall(self, name: str, initial: Quantity, afresh: Quantity) -> Quantity:
        return (initial if afresh or name not in self._state else self._state[name]).copy()

    def insist(self, condition: Quantity, problem: Callable[[], str]) -> None:
        if not condition:
            raise InputError(f"{problem()}.")


class Index(Number):
    """An index into a column's levels. Compared with a word, it looks the word up."""

    def __new__(cls, value: float, feed: Feed) -> "Index":
        return super().__new__(cls, value)

    def __init__(self, value: float, feed: Feed) -> None:
        self._feed = feed

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        inputs = tuple(self._feed.index_of(value) if isinstance(value, str) else value for value in inputs)
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __repr__(self) -> str:
        return str(self.__index__())


def interpret(
    binding: Binding, data: Recorded, subject: int, free: Mapping[str, float]
) -> Iterator[tuple[PlainRow, Outcome]]:
    """What each of one subject's trials comes to, at these values of the free parameters."""
    stepper, values = Stepper(binding), cache(lambda feed: feed.values(data))
    numbers = {name: Number(value) for name, value in free.items()}
    state: dict[str, Quantity] = {}
    for position, at in enumerate(range(data.offsets[subject], data.offsets[subject + 1])):
        row = PlainRow(values, at, position, state)
        try:
            with np.errstate(all="ignore"):
                outcome = stepper.run(row, numbers, partial(Trial, binding, row))
        except InputError as error:
            if str(error).startswith(data.name):
                raise
            raise InputError(f"{data.locate(at)}: {error}") from error
        if subject == 0 and at == data.offsets[1] - 1:  # by now, the columns that `step` reads are known
            check_codings(binding, data)
        state = outcome.after
        yield row, outcome

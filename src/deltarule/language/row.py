"""Where a trial's values come from: plain numbers in the interpreter, symbols in the engine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NoReturn, Protocol

import numpy as np

from deltarule.language.dataset import Feed
from deltarule.language.distributions import Distribution
from deltarule.language.timed_choices import TimedChoice
from deltarule.rules import Quantity


class Row(Protocol):
    @property
    def position(self) -> Quantity:
        """The trial's place among the subject's trials, from 0."""

    def read(self, feed: Feed) -> Quantity: ...

    def has(self, feed: Feed) -> Quantity: ...

    def wrap(self, value: Any) -> Quantity:
        """A number, or any nesting of numbers, as the kind of value that `step` works with."""

    def recall(self, name: str, initial: Quantity, afresh: Quantity) -> Quantity:
        """A state as the previous trial left it, or `initial` on the first trial and where `afresh` holds."""

    def insist(self, condition: Quantity, problem: Callable[[], str]) -> None:
        """Where `condition` fails, the data and the model contradict each other, as `problem` says."""


@dataclass
class Outcome:
    """What one run of `step` came to."""

    scores: dict[str, Quantity] = field(default_factory=dict)  # log probabilities, by response
    # What the responses were predicted by: a measurement's distribution, or a choice's weights and options on offer.
    distributions: dict[str, Distribution] = field(default_factory=dict)
    choice_rules: dict[str, tuple[list[Quantity], list[Quantity]]] = field(default_factory=dict)
    timed_choices: dict[tuple[str, str], tuple[TimedChoice, list[Quantity]]] = field(default_factory=dict)
    # For each scored choice: how many options were on offer, and the place of the chosen one among them.
    offers: dict[str, tuple[Quantity, Quantity]] = field(default_factory=dict)
    required: list[tuple[Quantity, str]] = field(default_factory=list)  # conditions, and the reasons for them
    records: dict[str, Quantity] = field(default_factory=dict)
    drawn: dict[str, Quantity] = field(default_factory=dict)  # responses in a simulation
    cut_by: str | None = None  # the column whose missing value ended the trial
    before: dict[str, Quantity] = field(default_factory=dict)
    after: dict[str, Quantity] = field(default_factory=dict)

    @property
    def allowed(self) -> Quantity:
        return reduce(np.logical_and, (condition for condition, _ in self.required), True)

    @property
    def is_scored(self) -> Quantity:
        return bool(self.scores) or np.logical_not(self.allowed)

    @property
    def log_likelihood(self) -> Quantity:
        return np.where(self.allowed, sum(self.scores.values(), 0.0), -np.inf)


class CutShort(BaseException):
    """`step` needed a missing value, or asked to end. That acts as a `return`. Users' `except` must not catch it."""

    def __init__(self, column: str | None) -> None:
        self.column = column


_OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"]
_USES = [*_OPERATORS, *(f"r{name}" for name in _OPERATORS), "lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert"]
_USES += ["bool", "float", "index", "array", "array_ufunc", "array_function"]


class NotANumber:
    """A value on which any arithmetic calls `refuse`."""

    def refuse(self) -> NoReturn:
        raise NotImplementedError


for _use in _USES:
    setattr(NotANumber, f"__{_use}__", lambda self, *_, **__: self.refuse())


class Missing(NotANumber):
    """A response that was not given. The trial goes on until `step` uses it."""

    def __init__(self, column: str) -> None:
        self.column = column

    def refuse(self) -> NoReturn:
        raise CutShort(self.column)

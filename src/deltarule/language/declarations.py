"""What a model or a task declares above its `step`: parameters, states and columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from deltarule.core.errors import InputError

if TYPE_CHECKING:
    from deltarule.language.distributions import Distribution
    from deltarule.language.published import Published


@dataclass(frozen=True)
class Smallest:
    """A bound that is each subject's smallest value in a column."""

    column: str

    def __str__(self) -> str:
        return f"smallest {self.column}"


def smallest(column: str) -> Smallest:
    """A parameter's bound taken from each subject's data.

    Args:
        column: The column, usually of response times.

    Returns:
        A bound for `dr.Param`: each subject's smallest value there.

    Example:
        >>> dr.Param(0, dr.smallest("rt")).range
        '0 to smallest rt'
    """
    return Smallest(column)


class Declaration:
    attribute = "?"

    def __set_name__(self, owner: type, name: str) -> None:
        object.__setattr__(self, "attribute", name)  # so that a copy, as sent to another process, still knows it

    if TYPE_CHECKING:  # inside `step`, a declared name holds numbers

        def __get__(self, instance: object, owner: type | None = None) -> Any: ...
        def __set__(self, instance: object, value: Any) -> None: ...


@dataclass(frozen=True, eq=False)
class Param(Declaration):
    """A parameter of a model.

    Args:
        low: Its lower bound. `None` is an open end.
        high: Its upper bound, likewise.
        default: Makes it optional: held at this number, or tied to the parameter of this name, until freed.
            With `per`, a dict holds just the entries that it names.
        fitted: With a `default`: fits estimate it all the same, unless it is fixed or the priors are hBayesDM's. The
            default then serves only where values are given without it.
        per: One value for each cue ("cue"), option ("option") or value of a column, or this many; `step` sees an
            array. A dict names the entries itself, each with a `Param` that gives its range and priors.
        by: One value for each of a subject's conditions, given by these columns; `step` sees the trial's own.
        unit: "reward" or "1/reward", so that the default prior and the starts follow the rewards' scale; "none"
            for a pure number of about 1, such as log odds; "seconds" for a part of a response time. Without it, an
            open range takes its scale from the data.
        prior: A distribution that replaces the default prior.
        typical: A distribution that simulations draw from when they are given no values. Fits do not use it.
        hbayesdm: The bounds and priors that `priors="hbayesdm"` restores.
        name: Its public name, if not the attribute's.
        meaning: A few words for `deltarule models`.

    Example:
        >>> class Lapsing(dr.Model):
        ...     lapse = dr.Param(0, 1, default=0, prior=dr.Beta(1.2, 6))
        >>> Lapsing.lapse.range
        '0 to 1'
    """

    low: float | Smallest | None = None
    high: float | Smallest | None = None
    _: KW_ONLY
    default: float | str | Mapping[str, float] | None = None
    fitted: bool = False
    per: str | int | Mapping[Any, Param] | None = None
    by: str | tuple[str, ...] = ()
    unit: str | None = None
    prior: Distribution | None = None
    typical: Distribution | None = None
    hbayesdm: Published | None = None
    name: str | None = None
    meaning: str = ""

    def __post_init__(self) -> None:
        for end, infinity in (("low", -math.inf), ("high", math.inf)):
            bound = getattr(self, end)
            if not isinstance(bound, Real | Smallest | None) or bound != bound:
                raise InputError(f"dr.Param: the {end} bound is {bound!r}; give a number, None or dr.smallest(column).")
            if bound == infinity:
                object.__setattr__(self, end, None)
        if isinstance(self.low, Real) and isinstance(self.high, Real) and self.high <= self.low:
            raise InputError(f"dr.Param({self.low}, {self.high}): the low bound must be below the high one.")
        if self.unit not in (None, "reward", "1/reward", "seconds", "none"):
            raise InputError(
                f'dr.Param: the unit is {self.unit!r}; it may be "reward", "1/reward", "seconds" or "none".'
            )
        if isinstance(self.per, Integral):
            object.__setattr__(self, "per", int(self.per))
        is_empty = self.per is not None and (self.per < 1 if isinstance(self.per, int) else self.per in ("", {}))
        if is_empty or not isinstance(self.per, str | int | Mapping | None):
            raise InputError(
                f'dr.Param: per is {self.per!r}; give "option", "cue", a column, a whole number from 1, or a dict.'
            )

    @property
    def conditions(self) -> tuple[str, ...]:
        return (self.by,) if isinstance(self.by, str) else tuple(self.by)

    @property
    def range(self) -> str:
        ends = (-math.inf if self.low is None else self.low, math.inf if self.high is None else self.high)
        return " to ".join(str(end).removesuffix(".0") for end in ends)


@dataclass(frozen=True, eq=False)
class State(Declaration):
    """What is learnt, carried from one trial to the next.

    Args:
        initial: A number, an array, a parameter, or a function of the parameters.
        per: "option", "cue", a column's name, a whole number, or a tuple of these.
        reset: The column, or columns, at whose changes it starts afresh; "never" carries it across sessions too.
            A column that is declared optional counts only where the data have it.

    Example:
        >>> class Counting(dr.Model):
        ...     chosen = dr.State(0.0, per="option")
        ...
        ...     def step(self, trial):
        ...         self.chosen[trial.choose([0, 0])] += 1
        >>> trials = pd.DataFrame({"subject": 1, "choice": [1, 1, 2]})
        >>> dr.interpret(Counting, trials, {})["chosen[1]"].tolist()
        [0.0, 1.0, 2.0]
    """

    initial: Any = 0.0
    per: str | int | tuple[str | int, ...] | None = None
    reset: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        for axis in self.axes:
            if not (isinstance(axis, str) or (isinstance(axis, Integral) and axis > 0)):
                raise InputError(f'dr.State: per has {axis!r}; give "option", "cue", a column or a whole number.')

    @property
    def axes(self) -> tuple[str | int, ...]:
        if self.per is None:
            return ()
        return tuple(self.per) if isinstance(self.per, tuple | list) else (self.per,)

    @property
    def resets(self) -> tuple[str, ...]:
        return (self.reset,) if isinstance(self.reset, str) else tuple(self.reset or ())


@dataclass(frozen=True, eq=False)
class Column(Declaration):
    """A column that reaches `step` as an index from 0 into its levels, or with `values` as its checked number.

    Args:
        levels: "option", another axis's name, or the values themselves in order. By default, its own sorted values.
        optional: Data may lack the column; it then has one level.
        values: The numbers that it may hold, or a function that says of an array which ones are fine. Data that
            are coded otherwise are refused.
        meaning: What those numbers stand for, for the message.
        signed: The model is made for losses below 0, so a fit to outcomes of 0 and 1 asks whether that is meant.

    Example:
        >>> reward = dr.Column(values=(0, 1), meaning="a loss or a win")
        >>> reward.allows(np.array([1, -1]))
        array([ True, False])
    """

    levels: str | Sequence[object] | None = None
    _: KW_ONLY
    optional: bool = False
    values: Sequence[float] | Callable[[np.ndarray], np.ndarray] | None = None
    meaning: str = ""
    signed: bool = False

    def __post_init__(self) -> None:
        if self.is_number and (self.levels is not None or self.optional):
            raise InputError("dr.Column: values= is for a column of numbers, and levels and optional for an index.")

    @property
    def is_number(self) -> bool:
        return self.values is not None or self.signed

    def allows(self, numbers: np.ndarray) -> np.ndarray:
        """Which of these numbers the column may hold.

        Args:
            numbers: The column's values.
        """
        if self.values is None:
            return np.ones(len(numbers), bool)
        return np.asarray(self.values(numbers) if callable(self.values) else np.isin(numbers, self.values), bool)

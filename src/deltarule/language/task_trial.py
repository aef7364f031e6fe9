"""The `trial` that a task's `step` receives."""

import itertools
from collections.abc import Callable

import numpy as np

from deltarule.language.binding import Binding
from deltarule.language.distributions import Noise
from deltarule.language.row import Outcome, Row
from deltarule.language.trial import Columns
from deltarule.rules import Quantity


class TaskTrial(Columns):
    """One trial, from the experimenter's side. `trial.NAME` is a column of the task's schedule."""

    def __init__(
        self, binding: Binding, row: Row, outcome: Outcome, noise: Noise, response: Callable[[str], Quantity]
    ) -> None:
        super().__init__(binding, row, outcome)
        self._noise, self._response = noise, response

    def response(self, column: str = "choice") -> Quantity:
        """The learner's response: a choice as its index from 0, a measurement as its number."""
        return self._response(column)

    def show(self, **values: Quantity) -> None:
        """Fill columns of this trial with numbers or words. The model may use what does not depend on its response."""
        for name, value in values.items():
            self._outcome.records[name] = value if isinstance(value, str) else self._row.wrap(value).copy()

    def bernoulli(self, p: Quantity) -> Quantity:
        """1 with probability `p`, else 0. As in `normal` and `uniform`, an array gets a draw for each entry."""
        return np.where(self._draw_each(self._noise.uniform, p) < self._row.wrap(p), 1.0, 0.0)

    def normal(self, mean: Quantity = 0.0, sd: Quantity = 1.0) -> Quantity:
        return mean + sd * self._draw_each(self._noise.normal, mean, sd)

    def uniform(self, low: Quantity = 0.0, high: Quantity = 1.0) -> Quantity:
        return low + (high - low) * self._draw_each(self._noise.uniform, low, high)

    def integer(self, count: int) -> Quantity:
        """One of 0, 1, ..., count - 1, each as likely."""
        return np.floor(self._noise.uniform() * count)

    def categorical(self, weights: Quantity) -> Quantity:
        """An index from 0, with probability proportional to its weight."""
        edges = list(itertools.accumulate(self._row.wrap(weights)))
        point = self._noise.uniform() * edges[-1]
        return sum(1.0 * (point >= edge) for edge in edges[:-1])

    def _draw_each(self, draw: Callable[[], Quantity], *arguments: Quantity) -> Quantity:
        shape = np.broadcast_shapes(*(self._row.wrap(argument).shape for argument in arguments))
        return self._row.wrap([draw() for _ in np.ndindex(*shape)]).reshape(shape) if shape else draw()

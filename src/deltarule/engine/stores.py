"""Where a symbolic array's entries are kept: in registers, in a table in memory, or nowhere until asked for.

A store is read and written through a view, which gives each of its axes a position, a node or a range of positions.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from deltarule.engine.graph import TRUE, ZERO, Node, apply, node, real

View = tuple[int | Node | range, ...]

_select = np.frompyfunc(lambda condition, a, b: apply("select", condition, a, b), 3, 1)


def view_whole(shape: Sequence[int]) -> View:
    return tuple(map(range, shape))


def get_shape(view: View) -> tuple[int, ...]:
    return tuple(len(part) for part in view if isinstance(part, range))


class Store(Protocol):
    shape: tuple[int, ...]
    addressed: tuple[int, ...]  # the axes along which only single entries can be reached

    def read(self, view: View) -> np.ndarray: ...
    def write(self, view: View, nodes: np.ndarray) -> None: ...
    def copy(self) -> Store: ...


class Registers:
    """A node for every entry. An index that is not known in advance is compared with each position."""

    addressed: tuple[int, ...] = ()

    def __init__(self, nodes: np.ndarray) -> None:
        self.nodes, self.shape = nodes, nodes.shape

    def read(self, view: View) -> np.ndarray:
        key: Any = (*map(_as_slice, view), ...)
        nodes: np.ndarray = self.nodes[key]
        for axis, part in enumerate(view):
            if isinstance(part, Node):
                layers = np.moveaxis(nodes, axis, 0)[:, np.newaxis]
                *others, last = _list_positions(part) if nodes.strides[axis] else [0]
                picked = layers[last]
                for position in reversed(others):
                    picked = _select(part.equals(position), layers[position], picked)
                nodes = np.moveaxis(picked, 0, axis)
        return nodes.reshape(get_shape(view))

    def write(self, view: View, nodes: np.ndarray) -> None:
        self.nodes = self.nodes.copy()
        for place in itertools.product(*(_list_positions(part) if isinstance(part, Node) else [part] for part in view)):
            hit = TRUE
            for part, position in zip(view, place, strict=True):
                hit &= part.equals(position) if isinstance(part, Node) else TRUE  # type: ignore[arg-type]
            target = (*(at if isinstance(at, int) else _as_slice(at) for at in place), ...)
            self.nodes[target] = _select(hit, nodes, self.nodes[target])

    def copy(self) -> Registers:
        return Registers(self.nodes)


class WholeAxis(BaseException):
    """`step` works on all of an axis that was to be addressed, so the trace must start again without that."""

    def __init__(self, table: object, axis: int) -> None:
        self.table, self.axis = table, axis


class MemoryTable:
    """A large state. A trial loads only the rows that it addresses, and stores those that it changed.

    Each row ends in a stamp, and counts as `initial` unless that equals `epoch`. So the table is never cleared.
    """

    def __init__(self, name: object, addressed: tuple[int, ...], initial: Store, epoch: Node) -> None:
        self.name, self.addressed, self.initial, self.epoch = name, addressed, initial, epoch
        self.shape = initial.shape
        self.row_shape = tuple(size for axis, size in enumerate(self.shape) if axis not in addressed)
        self.written: dict[Node, tuple[View, np.ndarray]] = {}  # by address, the latest last

    def row(self, place: View) -> np.ndarray:
        """The row that a view addresses, as it now stands."""
        address = self.address(place)
        *cells, stamp = (node("load", (address,), (self.name, cell)) for cell in range(math.prod(self.row_shape) + 1))
        row_view = tuple(place[axis] if axis in self.addressed else range(n) for axis, n in enumerate(self.shape))
        row: np.ndarray = _select(stamp.equals(self.epoch), cells, self.initial.read(row_view).ravel())
        for other, (_, newer) in self.written.items():
            row = _select(address.equals(other), newer, row)
        return row

    def address(self, view: View) -> Node:
        address = ZERO
        for axis in self.addressed:
            part = view[axis]
            if not isinstance(part, Node):
                raise WholeAxis(self.name, axis)
            address = address * self.shape[axis] + part
        return address

    def read(self, view: View) -> np.ndarray:
        return Registers(self.row(view).reshape(self.row_shape)).read(self._drop_addressed(view))

    def write(self, view: View, nodes: np.ndarray) -> None:
        row = Registers(self.row(view).reshape(self.row_shape))
        row.write(self._drop_addressed(view), nodes)
        self.written.pop(self.address(view), None)
        self.written[self.address(view)] = view, np.array([real(cell) for cell in row.nodes.flat])

    def copy(self) -> MemoryTable:
        twin = MemoryTable(self.name, self.addressed, self.initial, self.epoch)
        twin.written = dict(self.written)
        return twin

    def _drop_addressed(self, view: View) -> View:
        return tuple(part for axis, part in enumerate(view) if axis not in self.addressed)


class Deferred:
    """An elementwise function of tables, worked out only for the entries that are read.

    So `trial.choose(beta * self.value, among=[left, right])` touches two entries of a thousand.
    """

    def __init__(self, read: Callable[[View], np.ndarray], shape: tuple[int, ...], addressed: tuple[int, ...]) -> None:
        self.read, self.shape, self.addressed = read, shape, addressed

    def write(self, view: View, nodes: np.ndarray) -> None:
        self.read(view_whole(self.shape))  # raises WholeAxis, after which nothing here is deferred

    def copy(self) -> Deferred:
        return self


def _list_positions(index: Node) -> range:
    assert index.span
    return range(index.span[0], index.span[1] + 1)


def _as_slice(part: int | Node | range) -> slice:
    """A view's part as a slice that keeps the axis; a node keeps all of it."""
    if isinstance(part, range):
        return slice(part.start, None if part.stop < 0 else part.stop, part.step) if part else slice(0)
    return slice(None) if isinstance(part, Node) else slice(part, part + 1)

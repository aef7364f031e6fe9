"""What one trial does to a subject's state, as graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from deltarule.engine.graph import Node, node, walk

POSITION = node("position", span=(0, 2**40))
# Above any that earlier subjects in the same lane have used, by at least their number of trials.
EPOCH = node("epoch", span=(1, 2**52))
_PER_TRIAL = ("feed", "state", "load", "position", "epoch", "adjoint")


def changes_between_trials(source: Node) -> bool:
    return source.op in _PER_TRIAL


@dataclass(frozen=True)
class Write:
    table: object
    address: Node
    cells: tuple[Node, ...]  # the whole row, with its stamp last


@dataclass(frozen=True)
class Recurrence:
    """`load` nodes see the tables as the trial found them; the writes follow, in order, when it ends."""

    initial: Mapping[Node, float]  # by `state` node
    updates: Mapping[Node, Node]
    writes: tuple[Write, ...]
    tables: Mapping[object, tuple[int, int]]  # rows, and cells in a row

    def __hash__(self) -> int:
        return hash((*self.updates.items(), *self.writes))

    def __or__(self, other: Recurrence) -> Recurrence:
        return Recurrence(
            {**self.initial, **other.initial},
            {**self.updates, **other.updates},
            self.writes + other.writes,
            {**self.tables, **other.tables},
        )

    @property
    def roots(self) -> list[Node]:
        return [*self.updates.values(), *(part for write in self.writes for part in (write.address, *write.cells))]

    def rewrite(self, rewrite: Callable[[Node], Node]) -> Recurrence:
        updates = {state: rewrite(update) for state, update in self.updates.items()}
        writes = [Write(w.table, rewrite(w.address), tuple(map(rewrite, w.cells))) for w in self.writes]
        return Recurrence(self.initial, updates, tuple(writes), self.tables)

    def origins(self, carried: Node) -> list[Node]:
        """What an earlier trial may have left in a `state` or a `load`."""
        if carried.op == "state":
            return [self.updates[carried]]
        return [write.cells[carried.key[1]] for write in self.writes if write.table == carried.key[0]]

    def needed_for(self, outputs: Iterable[Node]) -> Recurrence:
        """Without the states and tables that cannot reach the outputs."""
        seen: set[Node] = set()
        waiting = list(outputs)
        tables: set[object] = set()
        while waiting:
            reached = walk(waiting, stop=seen)
            seen.update(reached)
            tables.update(source.key[0] for source in reached if source.op == "load")
            waiting = [self.updates[source] for source in reached if source.op == "state"]
            waiting += [part for w in self.writes if w.table in tables for part in (w.address, *w.cells)]
            waiting = [root for root in waiting if root not in seen]
        return Recurrence(
            {state: value for state, value in self.initial.items() if state in seen},
            {state: update for state, update in self.updates.items() if state in seen},
            tuple(write for write in self.writes if write.table in tables),
            {name: size for name, size in self.tables.items() if name in tables},
        )

    def spread(self, order: list[Node], marks: Callable[[Node, set[Node]], bool]) -> set[Node]:
        """The nodes that `marks` picks, given those picked so far, when a mark also carries over to later trials."""
        marked: set[Node] = set()
        while True:
            count = len(marked)
            for current in order:
                carried = current.op in ("state", "load")
                if not marked.isdisjoint(self.origins(current)) if carried else marks(current, marked):
                    marked.add(current)
            if len(marked) == count:
                return marked

"""Kernels for Monte Carlo draws: sixteen points of one subject at a time, with the trials in single precision.

The lanes share their data and their tables' rows, so nothing is gathered. Links, priors and the total stay in double
precision. Not every model survives the rounding, so whoever uses these kernels compares them with the exact ones.
"""

from collections.abc import Iterable, Mapping

from deltarule.engine.emitting import Known
from deltarule.engine.graph import Node, walk
from deltarule.engine.group import Group, Kernel, Layout
from deltarule.engine.ir import Function, Value, Variable
from deltarule.engine.kernels import emit_gradient_kernel, emit_total_kernel
from deltarule.engine.machine import is_x86
from deltarule.engine.recurrence import Recurrence
from deltarule.engine.running import SINGLE_LANES

_FLUSH_TO_ZERO = 0x8040  # the bits of x86's control register that take subnormal results and arguments as 0


def emit_single_total(layout: Layout, recurrence: Recurrence, score: Node, once: Node, _: int) -> Function:
    return emit_total_kernel(layout, recurrence, score, once, SINGLE_LANES, _SingleKernel)


def emit_single_gradient(layout: Layout, recurrence: Recurrence, score: Node, once: Node, _: int) -> Function:
    return emit_gradient_kernel(layout, recurrence, score, once, SINGLE_LANES, _SingleKernel)


def can_share_rows(recurrence: Recurrence, score: Node) -> bool:
    """Whether the data alone decide which rows of the tables a trial touches."""
    order = walk([score, *recurrence.roots])
    addresses = [write.address for write in recurrence.writes] + [part.args[0] for part in order if part.op == "load"]
    if not addresses:
        return True
    of_inputs = recurrence.spread(order, lambda part, marked: part.op == "input" or not marked.isdisjoint(part.args))
    return of_inputs.isdisjoint(addresses)


class _SingleKernel(Kernel):
    """`repeats`, and where each call begins, must be multiples of the lanes."""

    element, taped_sources = "float", ("state", "load")

    def __init__(self, layout: Layout, recurrence: Recurrence, outputs: Iterable[Node], lanes: int) -> None:
        super().__init__(layout, recurrence, outputs, lanes)
        self.derived = set(self.varying)  # nothing here rounds as Python would, so all of it may fuse

    def convert(self, value: Value) -> Value:
        return value.to_single()

    def _begin(self) -> None:
        """A fading trace soon becomes subnormal in single precision, which on Intel's processors is very slow."""
        if is_x86():
            self._control = Variable(self.code.constant("i32", 0))
            self.code.call("void", "llvm.x86.sse.stmxcsr", self._control.slot)
            self.code.call("void", "llvm.x86.sse.ldmxcsr", Variable(self._control.get() | _FLUSH_TO_ZERO).slot)

    def _make_group(self, problems: list[Value]) -> Group:
        return _SingleGroup(self, problems, [problems[0] / self.repeats] * len(problems))

    def _finish(self, status: int) -> None:
        if is_x86():
            self.code.call("void", "llvm.x86.sse.ldmxcsr", self._control.slot)
        super()._finish(status)


class _SingleGroup(Group):
    """There is one table for all lanes, whose cells are vectors."""

    def visit(self, position: Value) -> Known:
        feeds, needed = self.kernel.layout.feeds, set(self.kernel.order)
        row, known = self._rows[0].at(position * len(feeds)), super().visit(position)
        for column, feed in enumerate(feeds):
            if feed in needed:
                known[feed] = self.code.broadcast(row.at(column).load().to_single())
        return known

    def locate_rows(self, table: list[Value], name: object, address: Value) -> list[Value]:
        row = address.lane(0).cast("fptosi", "i64")
        return [table[0].at(row * self.kernel.recurrence.tables[name][1], self.kernel.vector)]

    def load_cells(self, rows: list[Value], cells: Iterable[int]) -> dict[int, Value]:
        return {cell: rows[0].at(cell, self.kernel.vector).load(self.kernel.vector) for cell in cells}

    def store_cells(self, rows: list[Value], cells: Mapping[int, Value]) -> None:
        for cell, value in cells.items():
            rows[0].at(cell, self.kernel.vector).store(value)

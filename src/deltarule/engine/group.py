"""The frame that every kernel shares: problems are taken a group at a time, one to a lane.

A problem is one subject with one set of inputs. A kernel is called as

    kernel(job, inputs, out, out_stride, repeats, first, last)

and solves problems `first` to `last`, of which each `repeats` in a row belong to one line of the job's plan.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from deltarule.engine.emitting import Known, begin_kernel, emit_graph
from deltarule.engine.graph import Node, find_descendants, walk
from deltarule.engine.ir import Value, Variable
from deltarule.engine.recurrence import EPOCH, POSITION, Recurrence, changes_between_trials
from deltarule.engine.rows import load_columns, store_columns

# The job is an array of whole numbers and addresses, and so is each line of its plan.
# A caller may lend `room` bytes at `workspace` for the tape. The kernel writes how many it wanted in `tape_size`.
JOB = ("plan", "rows", "constants", "longest", "workspace", "room", "tape_size")
PLAN = ("slot", "subject", "first_row", "length", "first_out")

_BEYOND_ANY_LENGTH = 2.0**60


@dataclass(frozen=True)
class Layout:
    """Which node each column of a kernel's three arrays holds."""

    inputs: tuple[Node, ...]  # a row for each problem
    constants: tuple[Node, ...]  # for each subject
    feeds: tuple[Node, ...]  # for each trial


class Kernel:
    """A kernel being written. `outputs` are all the nodes that it will compute apart from the recurrence."""

    element = "double"  # of whatever changes between trials
    taped_sources: tuple[str, ...] = ("feed", "state", "load")

    def __init__(self, layout: Layout, recurrence: Recurrence, outputs: Iterable[Node], lanes: int) -> None:
        self.layout, self.recurrence = layout, recurrence
        self.code, self.vector = begin_kernel(lanes), f"<{lanes} x {self.element}>"
        self._begin()
        job, self._inputs, self.out, self.out_stride, self.repeats, self._first, self._last = self.code.arguments
        types = {name: "i64" if name in ("longest", "room", "tape_size") else "ptr" for name in JOB}
        self._job = {name: job.at(at, "i64").load(types[name]) for at, name in enumerate(JOB)}
        self._tape_size = job.at(JOB.index("tape_size"), "i64")
        self.order = walk([*outputs, *recurrence.roots])
        self.varying = find_descendants(self.order, changes_between_trials)
        self.derived: set[Node] = set()  # nodes of the gradient, which need not round exactly as Python would
        self._memory: list[Value] = []
        self.tables = {name: self.allocate_table(name) for name in recurrence.tables}

    def real(self, number: float) -> Value:
        return self.code.constant(self.vector, number)

    def convert(self, value: Value) -> Value:
        """To the precision of the trials."""
        return value

    def allocate(self, vectors: Value, zeroed: bool) -> Value:
        """Aligned memory for this many vectors, until the kernel returns."""
        code = self.code
        size = (vectors + 1) * (8 * code.lanes)
        block = code.call("ptr", "calloc", size, code.whole(1)) if zeroed else code.call("ptr", "malloc", size)
        address = block.cast("ptrtoint", "i64")
        with code.rarely_if(address.equals(0)):
            self._finish(1)
        self._memory.append(block)
        return block.at((0 - address) & (8 * code.lanes - 1), "i8")

    def allocate_tape(self, vectors: Value) -> Value:
        """In the caller's workspace, if it fits: the system takes longer to clear a long tape than we do to fill it."""
        width = 8 * self.code.lanes
        size, workspace = (vectors + 1) * width, self._job["workspace"]
        with self.code.rarely_if(~size.equals(self._job["tape_size"])):
            self._tape_size.store(size)
        fits = size <= self._job["room"]
        aligned = workspace.at((0 - workspace.cast("ptrtoint", "i64")) & (width - 1), "i8")
        return fits.select(aligned, self.allocate(fits.select(0, vectors), zeroed=False))

    def allocate_table(self, name: object) -> list[Value]:
        """A zeroed table for each lane."""
        rows, cells = self.recurrence.tables[name]
        start = self.allocate(self.code.whole(rows * cells), zeroed=True)
        return [start.at(lane * rows * cells) for lane in range(self.code.lanes)]

    @property
    def longest(self) -> Value:
        """The number of trials of the job's longest subject."""
        return self._job["longest"]

    @contextmanager
    def groups(self) -> Iterator["Group"]:
        epoch = Variable(self.code.whole(1))
        with self.code.counting(self._first, self._last, self.code.lanes) as start:
            # Lanes beyond the last problem repeat it.
            problems = [(start + lane).intrinsic("smin", self._last - 1) for lane in range(self.code.lanes)]
            group = self._make_group(problems)
            group.known[EPOCH] = self.convert(self.code.broadcast(epoch.get()))
            epoch.set(epoch.get() + group.trials)
            yield group
        self._finish(0)

    def _begin(self) -> None:
        """Runs before anything else."""

    def _make_group(self, problems: list[Value]) -> "Group":
        return Group(self, problems, [problem / self.repeats for problem in problems])

    def _finish(self, status: int) -> None:
        for block in self._memory:
            self.code.call("void", "free", block)
        self.code.finish(self.code.whole(status))


class Group:
    """The problems in the lanes. Lanes whose subject has finished run on through whatever rows come next.

    What is the same on every trial is in `steady`, and again in `known`, in the precision of the trials.
    """

    def __init__(self, kernel: Kernel, problems: list[Value], lines: list[Value]) -> None:
        self.kernel, self.code, layout = kernel, kernel.code, kernel.layout
        self.repeat = [problem - line * kernel.repeats for problem, line in zip(problems, lines, strict=True)]
        self._plan = [kernel._job["plan"].at(line * len(PLAN), "i64") for line in lines]
        self.slots = [slot * kernel.repeats + at for slot, at in zip(self.read_plan("slot"), self.repeat, strict=True)]
        self.trials = reduce(lambda a, b: a.intrinsic("smax", b), self.read_plan("length"))
        self.lengths = self.code.gather([length.cast("sitofp", "double") for length in self.read_plan("length")])
        self._rows = [kernel._job["rows"].at(first * len(layout.feeds)) for first in self.read_plan("first_row")]
        self.steady: Known = {}
        self._load(self.steady, layout.inputs, [kernel._inputs.at(slot * len(layout.inputs)) for slot in self.slots])
        constants = [kernel._job["constants"].at(at * len(layout.constants)) for at in self.read_plan("subject")]
        self._load(self.steady, layout.constants, constants)
        with self.code.seldom_run():
            self.compute([part for part in kernel.order if part not in kernel.varying], self.steady)
        self.known: Known = {part: kernel.convert(value) for part, value in self.steady.items()}
        self.states = {state: Variable(kernel.real(x)) for state, x in kernel.recurrence.initial.items()}

    def read_plan(self, name: str) -> list[Value]:
        return [line.at(PLAN.index(name), "i64").load("i64") for line in self._plan]

    def visit(self, position: Value) -> Known:
        """What is known of a trial in either pass, without a tape."""
        return self.known | {POSITION: self.kernel.convert(self.code.broadcast(position))}

    @contextmanager
    def trial(self, position: Value) -> Iterator[Known]:
        """Gives a trial's data and state, and afterwards moves the state on."""
        recurrence = self.kernel.recurrence
        known = self.visit(position) | {state: variable.get() for state, variable in self.states.items()}
        if "feed" in self.kernel.taped_sources:
            feeds = self.kernel.layout.feeds
            self._load(known, feeds, [row.at(position * len(feeds)) for row in self._rows])
        yield known
        self.compute(recurrence.roots, known)
        for state, update in recurrence.updates.items():
            self.states[state].set(known[update])
        for write in recurrence.writes:
            rows = self.locate_rows(self.kernel.tables[write.table], write.table, known[write.address])
            self.store_cells(rows, {cell: known[value] for cell, value in enumerate(write.cells)})

    def compute(self, roots: Sequence[Node], known: Known) -> list[Value]:
        return emit_graph(self.code, roots, known, self.kernel.derived, self._load_row)

    def _load_row(self, cell: Node, known: Known) -> None:
        """Load all that the kernel uses of this cell's row."""
        name = cell.key[0]
        loads = [x for x in self.kernel.order if x.op == "load" and x.args == cell.args and x.key[0] == name]
        rows = self.locate_rows(self.kernel.tables[name], name, known[cell.args[0]])
        cells = self.load_cells(rows, (load.key[1] for load in loads))
        known.update({load: cells[load.key[1]] for load in loads})

    def locate_rows(self, table: list[Value], name: object, address: Value) -> list[Value]:
        offsets = (address * self.kernel.recurrence.tables[name][1]).cast("fptosi", address.of("i32"))
        return [start.at(offsets.lane(lane).cast("zext", "i64")) for lane, start in enumerate(table)]

    def load_cells(self, rows: list[Value], cells: Iterable[int]) -> dict[int, Value]:
        return load_columns(rows, cells)

    def store_cells(self, rows: list[Value], cells: Mapping[int, Value]) -> None:
        store_columns(rows, cells)

    def run_in_stretches(self, backwards: bool, body: Callable[[Value], None], at_end: Callable[[Value], None]) -> None:
        """Run `body` on each trial, pausing for `at_end` where some lanes' subjects end, so that it needs no mask."""
        code = self.code
        now = Variable(self.trials if backwards else code.whole(0))
        with code.repeating(lambda: now.get() > 0 if backwards else now.get() < self.trials):
            here = code.broadcast(now.get())
            if backwards:
                at_end(self.lengths.equals(here))
                stop = _reduce_lanes("fmax", (self.lengths < here).select(self.lengths, 0))
            else:
                stop = _reduce_lanes("fmin", (self.lengths > here).select(self.lengths, _BEYOND_ANY_LENGTH))
            with code.counting(now.get(), stop, -1 if backwards else 1) as count:
                body(count - 1 if backwards else count)
            if not backwards:
                at_end(self.lengths.equals(code.broadcast(stop)))
            now.set(stop)

    def _load(self, known: Known, sources: Sequence[Node], rows: list[Value]) -> None:
        needed = set(self.kernel.order)
        columns = load_columns(rows, (column for column, source in enumerate(sources) if source in needed))
        known.update({sources[column]: value for column, value in columns.items()})


def _reduce_lanes(which: str, vector: Value) -> Value:
    name = f"llvm.vector.reduce.{which}.v{vector.code.lanes}f64"
    return vector.code.call("double", name, vector).cast("fptosi", "i64")

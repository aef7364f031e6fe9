"""The three kernels: a total over the trials, that total with its gradient, and values for every trial."""

from collections import defaultdict
from collections.abc import Sequence

from deltarule.engine.differentiate import Backward, adjoint, differentiate_trial, written_adjoint
from deltarule.engine.emitting import MAY_FUSE, Known
from deltarule.engine.graph import ZERO, Node, find_descendants, walk
from deltarule.engine.group import Group, Kernel, Layout
from deltarule.engine.ir import Function, Value, Variable
from deltarule.engine.logarithms import Terms, Total, split_logarithms
from deltarule.engine.operations import OPERATIONS
from deltarule.engine.recurrence import POSITION, Recurrence, changes_between_trials
from deltarule.engine.rows import store_columns


def emit_total_kernel(
    layout: Layout, recurrence: Recurrence, score: Node, once: Node, lanes: int, frame: type[Kernel] = Kernel
) -> Function:
    """Writes `once` plus the sum of `score`, for each problem."""
    terms = _split_score(score)
    kernel = frame(layout, recurrence.needed_for([score]), [*terms.nodes, once], lanes)
    with kernel.groups() as group:
        total, result = Total(kernel.code, terms), Variable(kernel.code.real(0))

        def forward(position: Value) -> None:
            with group.trial(position) as known:
                parts = group.compute(terms.nodes, known)
            total.add(*parts)

        group.run_in_stretches(False, forward, lambda ended: result.set(ended.select(total.value(), result.get())))
        store_columns([kernel.out.at(slot) for slot in group.slots], {0: result.get() + group.steady[once]})
    return kernel.code


def emit_gradient_kernel(
    layout: Layout, recurrence: Recurrence, score: Node, once: Node, lanes: int, frame: type[Kernel] = Kernel
) -> Function:
    """Writes the same totals and, `out_stride` further on, their gradients.

    The forward pass only learns, and tapes what it saw. The backward pass scores each trial and sums the gradient.
    """
    recurrence, terms = recurrence.needed_for([score]), _split_score(score)
    back = differentiate_trial(recurrence, score, once, list(layout.inputs))
    addresses = [load.args[0] for load in back.loads] + [write.address for write in recurrence.writes]
    going_back = [*terms.nodes, *back.states.values(), *back.loads.values(), *back.sums.values(), *addresses]
    kernel = frame(layout, recurrence, [*going_back, *back.gradient, once], lanes)
    code = kernel.code
    kernel.derived |= set(kernel.order) - set(walk([*terms.nodes, score, once, *recurrence.roots]))
    taped = choose_taped(kernel, going_back, recurrence.roots)
    tape = kernel.allocate_tape(kernel.longest * len(taped))
    adjoint_tables = {name: kernel.allocate_table(name) for name in recurrence.tables}

    with kernel.groups() as group:
        with code.counting(0, group.trials) as position, group.trial(position) as known:
            for at, value in enumerate(group.compute(taped, known)):
                tape.at(position * len(taped) + at, kernel.vector).store(value)

        total = Total(code, terms)
        carried = {source: Variable(kernel.real(0)) for source in [*back.states, *back.sums]}

        def step_back(position: Value) -> None:
            known = group.visit(position) | {adjoint(state): carried[state].get() for state in back.states}
            for at, part in enumerate(taped):
                known[part] = tape.at(position * len(taped) + at, kernel.vector).load(kernel.vector)
            parts = group.compute(terms.nodes, known)
            pull_back_through_tables(group, back, adjoint_tables, known)
            for state, derivative in zip(back.states, group.compute(list(back.states.values()), known), strict=True):
                carried[state].set(derivative)
            for end, derivative in zip(back.sums, group.compute(list(back.sums.values()), known), strict=True):
                code.flags = MAY_FUSE
                carried[end].set(carried[end].get() + derivative)
                code.flags = ""
            total.add(*parts)

        def begin(lanes: Value) -> None:
            total.restart(lanes)
            for variable in carried.values():
                variable.set(lanes.select(0, variable.get()))

        group.run_in_stretches(True, step_back, begin)
        store_columns([kernel.out.at(slot) for slot in group.slots], {0: total.value() + group.steady[once]})
        sums = {adjoint(end): carried[end].get().to_double() for end in back.sums}
        with code.seldom_run():
            gradient = group.compute(back.gradient, group.steady | sums)
        rows = [kernel.out.at(kernel.out_stride + slot * len(gradient)) for slot in group.slots]
        store_columns(rows, dict(enumerate(gradient)))
    return code


def choose_taped(kernel: Kernel, going_back: Sequence[Node], going_forward: Sequence[Node]) -> list[Node]:
    """What the backward pass reads from the tape: each trial's sources, and what would be costly to compute again."""
    costly = {x for x in walk(going_forward) if x.op in OPERATIONS and OPERATIONS[x.op].costly} & kernel.varying
    tapeable = costly | {source for source in kernel.order if source.op in kernel.taped_sources}
    needed = [*going_back, *(arg for part in walk(going_back, stop=tapeable) for arg in part.args)]
    return [part for part in dict.fromkeys(needed) if part in tapeable]


def pull_back_through_tables(group: Group, back: Backward, tables: dict[object, list[Value]], known: Known) -> None:
    """A write takes its row's adjoint and leaves zero; a load adds to its row's.

    A row's first load finds a stale stamp and so adds zero, which leaves the tables clean for the next group.
    """
    writes = group.kernel.recurrence.writes
    loads: dict[tuple[object, Node], dict[int, Node]] = defaultdict(dict)
    for load, derivative in back.loads.items():
        loads[load.key[0], load.args[0]][load.key[1]] = derivative
    places = dict.fromkeys([*loads, *((write.table, write.address) for write in writes)])
    rows = {(name, at): group.locate_rows(tables[name], name, *group.compute([at], known)) for name, at in places}
    # Where a trial touches one row of a table, that row's adjoint is simply replaced.
    replaced = {(write.table, write.address) for write in writes if sum(name == write.table for name, _ in places) == 1}
    for write in reversed(writes):
        place, cells = (write.table, write.address), range(len(write.cells) - 1)
        known.update({written_adjoint(write, cell): x for cell, x in group.load_cells(rows[place], cells).items()})
        if place in replaced:
            loads[place] = {cell: loads[place].get(cell, ZERO) for cell in cells}
        else:
            group.store_cells(rows[place], dict.fromkeys(cells, group.kernel.real(0)))
    for place, derivatives in loads.items():
        running = known[POSITION] < group.kernel.convert(group.lengths)
        values = [running.select(value, 0) for value in group.compute(list(derivatives.values()), known)]
        if place not in replaced:
            earlier = group.load_cells(rows[place], derivatives)
            values = [value + earlier[cell] for cell, value in zip(derivatives, values, strict=True)]
        group.store_cells(rows[place], dict(zip(derivatives, values, strict=True)))


def emit_trials_kernel(layout: Layout, recurrence: Recurrence, outputs: Sequence[Node], lanes: int) -> Function:
    """Writes each output's value on every trial, each output `out_stride` further on than the one before."""
    kernel = Kernel(layout, recurrence.needed_for(outputs), outputs, lanes)
    code = kernel.code
    discard = kernel.allocate(code.whole(1), zeroed=False)
    with kernel.groups() as group:
        lengths = group.read_plan("length")
        starts = [
            kernel.out.at(first * kernel.repeats + repeat * length)
            for first, repeat, length in zip(group.read_plan("first_out"), group.repeat, lengths, strict=True)
        ]
        with code.counting(0, group.trials) as position, group.trial(position) as known:
            for column, value in enumerate(group.compute(outputs, known)):
                at = position + kernel.out_stride * column
                rows = [(position < n).select(start.at(at), discard) for start, n in zip(starts, lengths, strict=True)]
                store_columns(rows, {0: value})
    return code


def _split_score(score: Node) -> Terms:
    return split_logarithms(score, find_descendants(walk([score]), changes_between_trials))

"""A kernel that deals trials from urns, with a run of its own in each lane, and sums the outputs over the runs.

Neither the orders nor the runs' values ever reach memory.
"""

from collections.abc import Sequence

import numpy as np

from deltarule.engine.emitting import begin_kernel, emit_graph
from deltarule.engine.graph import Node, find_descendants, walk
from deltarule.engine.group import Layout
from deltarule.engine.ir import Function, Value, Variable
from deltarule.engine.recurrence import Recurrence, changes_between_trials
from deltarule.engine.running import LANES, compile_kernel, get_address
from deltarule.engine.vector_maths import ONE_BITS

# An urn is filled `refills` times with `size` trials, of the kinds that its lines of the items give.
URN = ("first_item", "items", "size", "refills", "is_random")
_SEEDS = 2  # rows of a run's random state
_SMALL_GRAPH = 200  # nodes, up to which vectors of twice the width pay


class Dealer:
    """Runs a recurrence without tables.

    Args:
        rows: (kinds of trial, steps in a trial, feeds).
        is_wide: Whether there will be enough runs to fill wider vectors, which a small model then gets.
    """

    def __init__(
        self, layout: Layout, recurrence: Recurrence, outputs: tuple[Node, ...], rows: np.ndarray, is_wide: bool
    ) -> None:
        self.lanes = LANES * (2 if is_wide and len(walk([*outputs, *recurrence.roots])) < _SMALL_GRAPH else 1)
        self._kernel = compile_kernel(_emit_dealer, layout, recurrence, outputs, self.lanes)
        self._rows, self._outputs = np.ascontiguousarray(rows, float), len(outputs)

    def run(
        self, urns: np.ndarray, items: np.ndarray, inputs: np.ndarray, states: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sums (outputs, trials) at each trial's first step, and the states (states, runs) that are left.

        Args:
            urns: A row of `URN` for each.
            items: A row for each: a kind of trial, and how many its urn holds of that kind and of those before.
            inputs: (inputs, runs), or one column for all runs. `states` is (states, runs).
        """
        runs, trials = states.shape[1], int(urns[:, 2] @ urns[:, 3])
        width = -(-runs // self.lanes) * self.lanes
        cells = np.zeros((_SEEDS + len(inputs) + len(states), width))
        cells[:_SEEDS, :runs] = rng.bit_generator.random_raw((runs, _SEEDS)).T.view(float)
        cells[_SEEDS : _SEEDS + len(inputs), :runs], cells[len(cells) - len(states) :, :runs] = inputs, states
        edges = np.empty(urns[:, 1].max() * self.lanes)
        sums = np.zeros((trials, self._rows.shape[1], self._outputs))
        urns, items = np.ascontiguousarray(urns, np.int64), np.ascontiguousarray(items, np.int64)
        job = np.array([*map(get_address, (urns, items, self._rows, edges)), len(urns)], np.int64)
        self._kernel.function(
            get_address(job), get_address(cells), get_address(sums), width, self._rows.shape[1], 0, runs
        )
        return sums[:, 0].T, cells[len(cells) - len(states) :, :runs]


def _emit_dealer(layout: Layout, recurrence: Recurrence, outputs: Sequence[Node], lanes: int, _: int) -> Function:
    code = begin_kernel(lanes)
    job, cells, sums, width, steps, first, last = code.arguments
    urns, items, rows, edges = (job.at(at, "i64").load("ptr") for at in range(4))
    order = walk([*outputs, *recurrence.roots])
    varying = find_descendants(order, changes_between_trials)

    with code.counting(first, last, lanes) as start:
        places = [cells.at(start + width * row) for row in range(_SEEDS + len(layout.inputs) + len(recurrence.updates))]
        seeds = [Variable(place.load(code.vector).bits()) for place in places[:_SEEDS]]
        fixed = {source: places[_SEEDS + at].load(code.vector) for at, source in enumerate(layout.inputs)}
        emit_graph(code, [part for part in order if part not in varying], fixed)
        homes = dict(zip(recurrence.updates, places[_SEEDS + len(layout.inputs) :], strict=True))
        states = {state: Variable(home.load(code.vector)) for state, home in homes.items()}
        is_running = code.number_lanes() < code.broadcast(last - start)
        written = Variable(code.whole(0))

        with code.counting(0, job.at(4, "i64").load("i64")) as urn:
            first_item, count, size, refills, is_random = (
                urns.at(urn * len(URN) + at, "i64").load("i64") for at in range(len(URN))
            )
            own = items.at(first_item * 2, "i64")
            with code.counting(0, refills):
                with code.counting(0, count) as item:
                    edges.at(item, code.vector).store(code.broadcast(own.at(item * 2 + 1, "i64").load("i64")))
                with code.counting(size, code.whole(0), -1) as left:
                    chosen = _draw_item(edges, count, _draw_uniform(*seeds) * code.broadcast(left * is_random))
                    with code.counting(0, steps) as step:
                        feeds = [Variable(code.real(0)) for _ in layout.feeds]
                        with code.counting(0, count) as item:
                            row = rows.at((own.at(item * 2, "i64").load("i64") * steps + step) * len(feeds))
                            is_chosen = chosen.equals(code.broadcast(item))
                            for at, feed in enumerate(feeds):
                                feed.set(is_chosen.select(code.broadcast(row.at(at).load()), feed.get()))
                        known = fixed | {state: variable.get() for state, variable in states.items()}
                        known |= {source: feed.get() for source, feed in zip(layout.feeds, feeds, strict=True)}
                        emit_graph(code, order, known)
                        for at, output in enumerate(outputs):
                            total = sums.at(written.get() + at)
                            total.store(total.load() + _sum_lanes(is_running.select(known[output], 0)))
                        written.set(written.get() + len(outputs))
                        for state, update in recurrence.updates.items():
                            states[state].set(known[update])
        for state, home in homes.items():
            home.store(states[state].get())
    code.finish(code.whole(0))
    return code


def _draw_uniform(older: Variable, newer: Variable) -> Value:
    """From 0 to below 1, by xorshift128+ (Vigna, 2017)."""
    a, b = older.get(), newer.get()
    mixed = a ^ (a << 23)
    older.set(b)
    newer.set(mixed ^ b ^ (mixed >> 18) ^ (b >> 5))
    return (((a + b) >> 12) | ONE_BITS).from_bits() - 1


def _draw_item(edges: Value, count: Value, point: Value) -> Value:
    """Takes the trial at `point` out of each lane's urn, and gives its item's number."""
    code = edges.code
    chosen = Variable(code.real(0))
    with code.counting(0, count) as item:
        edge = edges.at(item, code.vector).load(code.vector)
        is_before = point < edge
        edges.at(item, code.vector).store(is_before.select(edge - 1, edge))
        chosen.set(is_before.select(chosen.get(), chosen.get() + 1))
    return chosen.get()


def _sum_lanes(vector: Value) -> Value:
    size = vector.code.lanes
    while size := size // 2:
        vector = vector.shuffle(vector, range(size)) + vector.shuffle(vector, range(size, 2 * size))
    return vector.lane(0)

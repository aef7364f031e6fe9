"""A model with hundreds of parameters that all subjects share, such as a network's weights.

The usual kernels give each lane its own parameters and its own gradient, in registers. For so many, that takes longer
to compile than to train. Here a weight is one number in memory, and its derivative is summed in memory too.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from deltarule.engine.differentiate import Backward, adjoint, differentiate_trial
from deltarule.engine.emitting import MAY_FUSE, Known
from deltarule.engine.feeds import RecordedFeeds, pack_rows
from deltarule.engine.graph import ZERO, Node, find_descendants, node, walk
from deltarule.engine.group import Group, Kernel, Layout
from deltarule.engine.ir import Function, Value, Variable
from deltarule.engine.kernels import choose_taped, pull_back_through_tables
from deltarule.engine.recurrence import POSITION, Recurrence
from deltarule.engine.rows import store_columns
from deltarule.engine.running import LANES, Job, compile_kernel, get_address
from deltarule.engine.symbols import to_node
from deltarule.engine.tracing import Trace, parameter, trace_step
from deltarule.language.binding import Binding, bind_columns
from deltarule.language.dataset import Recorded
from deltarule.language.model import Model
from deltarule.language.trial import Trial

# In place of `out`, the kernel is given these: whether to go back through the trials, and the addresses of arrays.
_CALL = ("goes_back", "weights", "scores", "sums", "own_gradient")
_LENGTH = node("length")
_VECTOR_BYTES = 8 * LANES
_ONES = np.ones(LANES)


class CompiledNetwork:
    """`step` must keep its states finite on any row, and read only columns that have no missing values.

    Args:
        example: Any trials with the columns that the model reads.
        own: The parameter, if any, of which each subject has its own values. All the others are weights.
    """

    def __init__(self, model: Model, example: Recorded, own: str | None = None) -> None:
        def trace_score(binding: Binding) -> Trace:
            return trace_step(
                binding,
                RecordedFeeds(example),
                "model",
                lambda row, outcome: Trial(binding, row, outcome),
                lambda _, outcome: {"score": to_node(outcome.log_likelihood)},
            )

        trace = bind_columns(model, example, trace_score)
        weights = tuple(parameter(entry.name) for entry in trace.binding.free if entry.parameter != own)
        owned = tuple(parameter(entry.name) for entry in trace.binding.free if entry.parameter == own)
        score = trace.outputs["score"]
        recurrence = trace.recurrence.needed_for([score])
        self.feeds = tuple(source for source in walk([score, *recurrence.roots]) if source.op == "feed")
        self.kernel = compile_kernel(_emit_network, Layout(owned, (), self.feeds), recurrence, score, weights)
        self.n_weights, self.n_own = len(weights), len(owned)

    def pack(self, columns: Mapping[str, np.ndarray], offsets: np.ndarray) -> np.ndarray:
        """The rows for a `Batch`, from the numbers and indices that `step` reads."""
        return pack_rows(self.feeds, lambda source: columns[source.key.column], offsets)


class Batch:
    """Some subjects, by position, to be run again and again. Each can stop early, after its entry in `lengths`.

    Its methods take the `weights` in the order declared, and a row of `own` for each of its subjects.
    """

    def __init__(
        self,
        network: CompiledNetwork,
        rows: np.ndarray,
        offsets: np.ndarray,
        subjects: np.ndarray,
        lengths: np.ndarray | None = None,
    ) -> None:
        self._kernel, self._size = network.kernel, len(subjects)
        spare = np.zeros(-len(subjects) % LANES, np.int64)  # subjects without trials fill the last group's lanes
        firsts = np.append(offsets[subjects], spare)
        lengths = np.append((np.diff(offsets) if lengths is None else lengths)[subjects], spare)
        self._job = Job(firsts, np.arange(len(firsts)), rows, np.empty(0), lengths)
        self._own, self._own_gradient = np.zeros((2, len(firsts), network.n_own))
        self._weights, self._scores = np.empty(network.n_weights), np.empty(self._job.trials)
        room = np.empty((network.n_weights + 1) * LANES)
        start = -get_address(room) % _VECTOR_BYTES // room.itemsize  # a sum across two lines of the cache is slow
        self._sums = room[start:][: network.n_weights * LANES].reshape(-1, LANES)
        addresses = [*map(get_address, (self._weights, self._scores, self._sums, self._own_gradient))]
        self._calls = [np.array([goes_back, *addresses], np.int64) for goes_back in (False, True)]

    def score(self, weights: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The log probability of each trial, one subject after another."""
        self._run(False, weights, own)
        return self._scores.copy()

    def differentiate(self, weights: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the total score, for `weights` and for `own`."""
        self._sums.fill(0)
        self._run(True, weights, own)
        return self._sums @ _ONES, self._own_gradient[: self._size].copy()

    def _run(self, goes_back: bool, weights: np.ndarray, own: np.ndarray) -> None:
        self._weights[:], self._own[: self._size] = weights, own
        self._job.run(self._kernel, self._own, self._calls[goes_back], self._job.size, 1, cores=1)


class _NetworkKernel:
    """One forward pass serves both scoring and training, which halves the code."""

    def __init__(
        self, layout: Layout, recurrence: Recurrence, score: Node, weights: Sequence[Node], lanes: int
    ) -> None:
        # A lane's score counts only until its subject ends. Until the pass is back there, its adjoints are exactly 0.
        counted = (POSITION < _LENGTH).select(score, 0)
        self.back: Backward = differentiate_trial(
            recurrence, counted, ZERO, [*weights, *layout.inputs], each_trial=True
        )
        addresses = [load.args[0] for load in self.back.loads] + [write.address for write in recurrence.writes]
        going_back = [*self.back.states.values(), *self.back.loads.values(), *self.back.sums.values(), *addresses]
        self.kernel = kernel = Kernel(layout, recurrence, [score, *going_back], lanes)
        kernel.derived = set(kernel.order)
        kernel.varying |= find_descendants(kernel.order, {*weights, _LENGTH}.__contains__)
        self.code, self.score = kernel.code, score
        self.places = {weight: at for at, weight in enumerate(weights)}
        self.goes_back = kernel.out.load("i64") > 0
        self.arrays = {name: kernel.out.at(at, "i64").load("ptr") for at, name in enumerate(_CALL) if at}
        self.taped = choose_taped(kernel, going_back, [score, *recurrence.roots])
        self.tape = kernel.allocate_tape(self.goes_back.select(kernel.longest, self.code.whole(1)) * len(self.taped))
        self.adjoint_tables = {name: kernel.allocate_table(name) for name in recurrence.tables}
        self.discard = kernel.allocate(self.code.whole(1), zeroed=False)

    def go_forward(self, group: Group) -> None:
        code, ends = self.code, list(zip(group.read_plan("first_out"), group.read_plan("length"), strict=True))
        with code.counting(0, group.trials) as position:
            with group.trial(position) as known:
                *kept, score = self._compute(group, [*self.taped, self.score], known)
                self._compute(group, self.kernel.recurrence.roots, known)
            row = self.tape.at(self.goes_back.select(position, code.whole(0)) * len(kept), code.vector)
            for at, value in enumerate(kept):
                row.at(at, code.vector).store(value)
            with code.only_if(~self.goes_back):
                scores = self.arrays["scores"].at(position)
                store_columns([(position < n).select(scores.at(first), self.discard) for first, n in ends], {0: score})

    def go_back(self, group: Group) -> None:
        code, back, owned = self.code, self.back, self.kernel.layout.inputs
        carried = {source: Variable(code.real(0)) for source in [*back.states, *owned]}
        with code.counting(group.trials, code.whole(0), -1) as count:
            known = {**group.known, **{adjoint(state): carried[state].get() for state in back.states}}
            known |= {POSITION: code.broadcast(count - 1), _LENGTH: group.lengths}
            row = self.tape.at((count - 1) * len(self.taped), code.vector)
            known |= {part: row.at(at, code.vector).load(code.vector) for at, part in enumerate(self.taped)}
            if self.adjoint_tables:
                known |= {weight: self._load_weight(weight) for weight in self.places}
                pull_back_through_tables(group, back, self.adjoint_tables, known)
            for state, derivative in back.states.items():
                carried[state].set(*self._compute(group, [derivative], known))
            for source in [*self.places, *owned]:
                (term,) = self._compute(group, [back.sums.get(source, ZERO)], known)
                total = carried[source].slot if source in carried else self._locate_sum(source)
                code.flags = MAY_FUSE
                total.store(total.load(code.vector) + term)
                code.flags = ""
        rows = [self.arrays["own_gradient"].at(slot * len(owned)) for slot in group.slots]
        store_columns(rows, {at: carried[source].get() for at, source in enumerate(owned)})

    def _compute(self, group: Group, roots: Sequence[Node], known: Known) -> list[Value]:
        """A weight is loaded just before its first use, or LLVM would copy them all to the stack."""
        for part in walk(roots, stop=known):
            if part in self.places:
                known[part] = self._load_weight(part)
            else:
                group.compute([part], known)
        return [known[root] for root in roots]

    def _load_weight(self, weight: Node) -> Value:
        return self.code.broadcast(self.arrays["weights"].at(self.places[weight]).load())

    def _locate_sum(self, weight: Node) -> Value:
        return self.arrays["sums"].at(self.places[weight], self.code.vector)


def _emit_network(layout: Layout, recurrence: Recurrence, score: Node, weights: Sequence[Node], lanes: int) -> Function:
    writer = _NetworkKernel(layout, recurrence, score, weights, lanes)
    with writer.kernel.groups() as group:
        writer.go_forward(group)
        with writer.code.only_if(writer.goes_back):
            writer.go_back(group)
    return writer.code

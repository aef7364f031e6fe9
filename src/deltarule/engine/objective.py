"""A compiled function of each subject's inputs: the log-likelihood, under any link and with any prior."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from deltarule.engine.graph import Node, make_substitution, node, real
from deltarule.engine.group import Layout
from deltarule.engine.kernels import emit_gradient_kernel, emit_total_kernel
from deltarule.engine.recurrence import Recurrence
from deltarule.engine.running import Compiled, Job, compile_kernel
from deltarule.engine.symbols import Scalar, to_symbolic
from deltarule.rules import Quantity


class Inputs:
    """Hands a transform the symbols that it works on."""

    def __init__(self, subjects: int) -> None:
        self.subjects = subjects
        self.nodes: list[Node] = []
        self.constants: list[np.ndarray] = []

    def free(self, count: int) -> list[Quantity]:
        """The next columns of the array that the objective is called with."""
        self.nodes += [node("input", key=len(self.nodes) + at) for at in range(count)]
        return self.symbols[len(self.nodes) - count :]

    @property
    def symbols(self) -> list[Quantity]:
        return [Scalar(source) for source in self.nodes]

    def constant(self, values: float | np.ndarray) -> Quantity:
        """A number, or one for each subject, that is kept out of the code, so that other data can reuse that."""
        self.constants.append(np.broadcast_to(values, self.subjects))
        return Scalar(node("given", key=len(self.constants) - 1))


# Returns the free parameters on their natural scale, and a term to add to each subject's log-likelihood.
Transform = Callable[[Inputs], tuple[Sequence[Quantity], Quantity]]


class Objective:
    """Called with an array (subjects, inputs), or (subjects, repeats, inputs) for several points for each subject.

    `subjects` gives each row's subject by position, where the rows are not simply everyone.
    """

    def __init__(
        self,
        recurrence: Recurrence,
        score: Node,
        parameters: Sequence[Node],
        transform: Transform,
        feeds: tuple[Node, ...],
        rows: np.ndarray,
        offsets: np.ndarray,
        lengths: np.ndarray | None,
        cores: int,
    ) -> None:
        inputs = Inputs(len(offsets) - 1)
        values, once = transform(inputs)
        substitute = make_substitution(
            {old: _node(new).apply("finite") for old, new in zip(parameters, values, strict=True)}
        )
        given = tuple(node("given", key=at) for at in range(len(inputs.constants)))
        self.size, self.cores = len(inputs.nodes), cores
        self.parts = (
            Layout(tuple(inputs.nodes), given, feeds),
            recurrence.mapped(substitute),
            substitute(score),
            _node(once),
        )
        constants = np.column_stack([np.empty((inputs.subjects, 0)), *inputs.constants]).copy(order="C")
        self._job_for = partial(Job, offsets, rows=rows, constants=constants, lengths=lengths)
        self.everyone = self._job_for(np.arange(inputs.subjects))
        self._latest: tuple[np.ndarray | None, Job] = None, self.everyone

    def values(self, inputs: np.ndarray, subjects: np.ndarray | None = None) -> np.ndarray:
        return self._run(self._total, 1, inputs, subjects).reshape(inputs.shape[:-1])

    def value_and_grad(self, inputs: np.ndarray, subjects: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        out = self._run(self.gradient_kernel, 1 + self.size, inputs, subjects)
        problems = len(out) // (1 + self.size)
        return out[:problems].reshape(inputs.shape[:-1]), out[problems:].reshape(inputs.shape)

    @cached_property
    def _total(self) -> Compiled:
        return compile_kernel(emit_total_kernel, *self.parts)

    @cached_property
    def gradient_kernel(self) -> Compiled:
        return compile_kernel(emit_gradient_kernel, *self.parts)

    def _run(self, kernel: Compiled, width: int, inputs: np.ndarray, subjects: np.ndarray | None) -> np.ndarray:
        latest, job = (None, self.everyone) if subjects is None else self._latest
        if latest is not subjects and subjects is not None:
            job = self._job_for(subjects)
            self._latest = subjects, job
        repeats = inputs.shape[1] if inputs.ndim == 3 else 1
        if inputs.ndim > 3 or len(inputs) != job.size or inputs.shape[-1] != self.size:
            raise ValueError(f"expected {job.size} rows of {self.size} inputs, and got shape {inputs.shape}")
        out = np.empty(job.size * repeats * width)
        job.run(kernel, np.ascontiguousarray(inputs, float), out, job.size * repeats, repeats, self.cores)
        return out


def _node(value: Quantity) -> Node:
    return real(to_symbolic(value).nodes.item())

"""A hierarchical model's whole log density as one C function, so that a sampler never calls back into Python."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltarule.engine.ir import Function, Value, Variable, write_module
from deltarule.engine.machine import choose_processor, compile_library
from deltarule.engine.objective import Objective
from deltarule.engine.running import LANES, get_address

_TERM_FIELDS = ("kernel", "job", "inputs", "out", "rows", "width", "places", "starts", "sets")


@dataclass(frozen=True)
class DensityTerm:
    """The sum of an objective over its rows.

    Attributes:
        places: For each row and input, the entry of the position that it reads.
        starts: If given, the rows from each start to the next are summed apart, and the term adds up the softplus of
            those sums. That is a mixture of two, where a sum is the log odds of one of them.
    """

    objective: Objective
    places: np.ndarray
    starts: np.ndarray | None = None


class Density:
    """The sum of some terms, at a position of this `size`. One instance serves one chain at a time.

    Attributes:
        log_density: The address of `int (size, position, gradient, value, context)`, which returns 0 if all is finite.
        expand: The address of `int (size, size, position, out, context)`, which copies a draw and counts it.
        context: The address that both take last: the count of draws, and then each term's fields.
    """

    def __init__(self, terms: Sequence[DensityTerm], size: int) -> None:
        self.size, fields = size, [0]
        self._kept_alive: list[object] = []
        for term in terms:
            (rows, width), kernel = term.places.shape, term.objective.gradient_kernel
            starts = np.array([0, rows] if term.starts is None else term.starts, np.int64)
            inputs, out, places = (
                np.empty(rows * width),
                np.empty(rows * (width + 1)),
                term.places.astype(np.int64, "C"),
            )
            fields += [
                kernel.library.address("kernel"),
                term.objective.everyone.address,
                get_address(inputs),
                get_address(out),
            ]
            fields += [rows, width, get_address(places), get_address(starts), len(starts) - 1]
            self._kept_alive += [term, kernel, inputs, out, places, starts]
        self._context = np.array(fields, np.int64)
        are_mixtures = [term.starts is not None for term in terms]
        library = compile_library(write_module([_emit_log_density(are_mixtures), _emit_expand()]), choose_processor())
        self.log_density, self.expand = library.address("log_density"), library.address("expand")
        self.context = get_address(self._context)
        self._kept_alive.append(library)

    @property
    def draws(self) -> int:
        return int(self._context[0])


def _emit_log_density(are_mixtures: Sequence[bool]) -> Function:
    code = Function("log_density", "i64", ["i64", "ptr", "ptr", "ptr", "ptr"], LANES)
    size, position, gradient, value, context = code.arguments
    zero = code.constant("double", 0)
    with code.counting(0, size) as at:
        gradient.at(at).store(zero)
    total = Variable(zero)
    for number, is_mixture in enumerate(are_mixtures):
        _emit_term(context.at(1 + number * len(_TERM_FIELDS), "i64"), is_mixture, position, gradient, total)
    value.store(total.get())
    with code.counting(0, size) as at:
        total.set(total.get() + gradient.at(at).load())
    code.finish((abs(total.get()) < np.inf).select(code.whole(0), 1))
    return code


def _emit_term(fields: Value, is_mixture: bool, position: Value, gradient: Value, total: Variable) -> None:
    code = fields.code
    kernel, job, inputs, out, rows, width, places, starts, sets = (
        fields.at(at, "i64").load("i64" if name in ("rows", "width", "sets") else "ptr")
        for at, name in enumerate(_TERM_FIELDS)
    )
    with code.counting(0, rows * width) as at:
        inputs.at(at).store(position.at(places.at(at, "i64").load("i64")).load())
    arguments = job, inputs, out, rows, code.whole(1), code.whole(0), rows
    failed = code.compute("i64", f"call i64 {kernel.name}({', '.join(map(str, arguments))})")
    with code.rarely_if(failed > 0):
        code.finish(code.whole(-1))
    with code.counting(0, sets) as number:
        first, last = (starts.at(number + step, "i64").load("i64") for step in (0, 1))
        running = Variable(code.constant("double", 0))
        with code.counting(first, last) as row:
            running.set(running.get() + out.at(row).load())
        summed, weight = running.get(), code.constant("double", 1)
        if is_mixture:
            small = code.call("double", "llvm.exp.f64", -abs(summed))
            weight = (summed > 0).select(weight, small) / (1 + small)
            summed = (summed > 0).select(summed, 0) + code.call("double", "llvm.log.f64", 1 + small)
        total.set(total.get() + summed)
        with code.counting(first * width, last * width) as at:
            target = gradient.at(places.at(at, "i64").load("i64"))
            target.store(target.load() + weight * out.at(rows + at).load())


def _emit_expand() -> Function:
    code = Function("expand", "i64", ["i64", "i64", "ptr", "ptr", "ptr"], LANES)
    size, _, position, out, draws = code.arguments
    with code.counting(0, size) as at:
        out.at(at).store(position.at(at).load())
    draws.store(draws.load("i64") + 1)
    code.finish(code.whole(0))
    return code

"""A hierarchical model's whole log density as one C function, so that a sampler never calls back into Python."""

import numpy as np

from deltarule.engine.ir import Function, Value, Variable, module_text
from deltarule.engine.machine import compiled, processor
from deltarule.engine.objective import Objective
from deltarule.engine.running import LANES, address

_CONTEXT = ("kernel", "job", "inputs", "out", "subjects", "common", "own", "draws")


class Density:
    """The sum of an objective over the subjects, whose first `common` inputs are the same for all of them.

    A position holds the common inputs, and then each subject's own. One instance serves one chain at a time.

    Attributes:
        log_density: The address of `int (size, position, gradient, value, context)`, which returns 0 if all is finite.
        expand: The address of `int (size, size, position, out, context)`, which copies a draw and counts it.
        context: The address that both take last.
    """

    def __init__(self, objective: Objective, common: int) -> None:
        subjects, kernel = objective.everyone.size, objective.gradient_kernel
        self.size = common + subjects * (objective.size - common)
        inputs, out = np.empty((subjects, objective.size)), np.empty(subjects * (objective.size + 1))
        fields = [kernel.library.address("kernel"), objective.everyone.address, address(inputs), address(out)]
        self._context = np.array([*fields, subjects, common, objective.size - common, 0], np.int64)
        library = compiled(module_text([_log_density(), _expand()]), processor())
        self.log_density, self.expand = library.address("log_density"), library.address("expand")
        self.context = address(self._context)
        self._kept_alive = objective, kernel, library, inputs, out

    @property
    def draws(self) -> int:
        return int(self._context[_CONTEXT.index("draws")])


def _log_density() -> Function:
    code = Function("log_density", "i64", ["i64", "ptr", "ptr", "ptr", "ptr"], LANES)
    _, position, gradient, value, context = code.arguments
    kernel, job, inputs, out = (context.at(at, "i64").load("ptr") for at in range(4))
    subjects, common, own = (context.at(at, "i64").load("i64") for at in range(4, 7))
    width, zero = common + own, code.constant("double", 0)

    def place(subject: Value, column: Value) -> Value:
        return (column < common).select(column, column + subject * own)

    with code.counting(0, subjects) as subject, code.counting(0, width) as column:
        inputs.at(subject * width + column).store(position.at(place(subject, column)).load())
    arguments = job, inputs, out, subjects, code.whole(1), code.whole(0), subjects
    failed = code.compute("i64", f"call i64 {kernel.name}({', '.join(map(str, arguments))})")
    with code.rarely_if(failed > 0):
        code.finish(code.whole(-1))

    total, check = Variable(zero), Variable(zero)
    with code.counting(0, common) as column:
        gradient.at(column).store(zero)
    with code.counting(0, subjects) as subject:
        total.set(total.get() + out.at(subject).load())
        with code.counting(0, width) as column:
            slope, target = out.at(subjects + subject * width + column).load(), gradient.at(place(subject, column))
            target.store((column < common).select(target.load() + slope, slope))
            check.set(check.get() + slope)
    value.store(total.get())
    code.finish((abs(total.get() + check.get()) < np.inf).select(code.whole(0), 1))
    return code


def _expand() -> Function:
    code = Function("expand", "i64", ["i64", "i64", "ptr", "ptr", "ptr"], LANES)
    size, _, position, out, context = code.arguments
    with code.counting(0, size) as at:
        out.at(at).store(position.at(at).load())
    draws = context.at(_CONTEXT.index("draws"), "i64")
    draws.store(draws.load("i64") + 1)
    code.finish(code.whole(0))
    return code

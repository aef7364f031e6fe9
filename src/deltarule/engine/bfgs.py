"""One step of projected BFGS, as compiled code that is told the function's value and answers with the next point.

The update, its first scaling and the backtracking line search follow Nocedal & Wright (2006, Numerical Optimization,
chapters 3 and 6), and its later scaling Oren & Luenberger (1974, Management Science 20, 845-862). Bounds are kept by
projection (Bertsekas 1982, SIAM J. Control Optim. 20, 221-246). A vector here holds the coordinates of one problem, so
the code is compiled once for each number of coordinates.
"""

import math
from collections.abc import Callable

import numpy as np

from deltarule.engine.ir import Function, Value, Variable

_LONGEST_STEP = 2.0  # in any coordinate
_ARMIJO = 1e-4  # the share of the promised gain that a step must make
_LEAST_SHRINK, _MOST_SHRINK = 0.5, 0.1  # of a rejected step
_SHORTEST_STEP = 1e-12
_IDLE_STEPS = 8  # steps without progress, as at a kink, after which a problem counts as solved
_ROUNDING = 1e-15  # relative to the value: a gain that it cannot show
_LEAST_COSINE = 1e-10  # between a step and the change in gradient, for the update to be safe
_UNDERFLOW = 1e-200
_GROWTH = 3  # of steps, where the surface curves upwards
_MOST_SCALING = 10  # where it curves less than was thought
_SPARE_STEPS = 3  # a stretch is this many steps, and one for each coordinate, since BFGS needs those to learn a ridge


def describe_problem(size: int) -> np.dtype:
    """The record of what is asked and what has been reached. `point` begins as the start, and the results as 0.

    A search has converged when its projected gradient is within `tolerance`, or a stretch gains under `least_gain`.
    """
    vectors = [(name, float, (size,)) for name in ("point", "lower", "upper")]
    numbers = ("tolerance", "least_gain", "most_evaluations", "value", "evaluations", "converged")
    return np.dtype([*vectors, *((name, float) for name in numbers)])


def describe_memory(size: int) -> np.dtype:
    """The record of what a search remembers between steps. It needs no initial values."""
    vectors = [(name, float, (size,)) for name in ("gradient", "free")]
    numbers = [(name, float) for name in ("length", "idle", "is_scaled", "value_before_stretch", "end_of_stretch")]
    return np.dtype([*vectors, *numbers, ("inverse_hessian", float, (size, size))])


class Record:
    """Reads and writes the fields of a NumPy record at an address: the first of an array, or another by number."""

    def __init__(self, array: Value, layout: np.dtype, number: Value | int = 0) -> None:
        self.start, self._layout = array.at(number * layout.itemsize, "i8"), layout

    def locate(self, name: str) -> Value:
        assert self._layout.fields
        return self.start.at(self._layout.fields[name][1], "i8")

    def __getitem__(self, name: str) -> Value:
        return self.locate(name).load(self.start.code.vector if self._layout[name].shape else "double")

    def __setitem__(self, name: str, value: Value | float) -> None:
        self.locate(name).store(value if isinstance(value, Value) else self.start.code.constant("double", value))


def emit_step(size: int) -> Function:
    """`i1 step(problem, memory, trial, value, gradient)`, which says whether the search has ended.

    It takes the value and gradient at `trial`, which is at first the start, and writes the next point to try there.
    """
    code = Function("step", "i1", ["ptr", "ptr", "ptr", "double", "ptr"], size, prefix="internal")
    problem_at, memory_at, trial_at, value, gradient_at = code.arguments
    search = _Search(code, Record(problem_at, describe_problem(size)), Record(memory_at, describe_memory(size)))
    trial, gradient = trial_at.load(code.vector), gradient_at.load(code.vector)
    is_usable = abs(value + _sum(gradient)) < math.inf
    value, gradient = is_usable.select(value, -math.inf), is_usable.select(gradient, 0)

    is_first = search.problem["evaluations"].equals(0)
    search.problem["evaluations"] += 1
    with code.only_if(is_first):
        search.begin(value, gradient)
    with code.only_if(~is_first):
        search.judge_trial(trial, value, gradient)
    search.hold_at_bounds()
    search.end_if_solved()
    trial_at.store(search.propose_trial())
    code.finish(code.constant("i1", False))
    return code


class _Search:
    """Emits the parts of a step. The inverse Hessian is that of minus the function, so it is positive definite."""

    def __init__(self, code: Function, problem: Record, memory: Record) -> None:
        self.code, self.problem, self.memory = code, problem, memory
        self.inverse = _SymmetricMatrix(memory.locate("inverse_hessian"))

    def begin(self, value: Value, gradient: Value) -> None:
        problem, memory = self.problem, self.memory
        problem["value"], memory["gradient"], memory["free"] = value, gradient, self.code.real(1)
        memory["length"], memory["idle"], memory["is_scaled"] = 1, 0, 0
        self.inverse.set_to_identity(times=1 / _maximum(_largest(abs(gradient)), 1))
        self._begin_stretch()

    def judge_trial(self, trial: Value, value: Value, gradient: Value) -> None:
        """Move to the trial point if it gained enough, and otherwise shorten the step."""
        code, problem, memory = self.code, self.problem, self.memory
        moved, gain = trial - problem["point"], value - problem["value"]
        promised = _sum(moved * memory["gradient"])
        is_accepted = (gain >= _ARMIJO * promised) & (gain >= 0)
        rounding = _ROUNDING * (1 + abs(problem["value"]))
        has_progressed = gain > _maximum(problem["tolerance"] * problem["tolerance"], rounding)
        had_its_chance = is_accepted | (abs(promised) < rounding)
        memory["idle"] = has_progressed.select(0, memory["idle"] + _count(had_its_chance))
        with code.only_if(~is_accepted):
            to_top_of_parabola = 0.5 * promised / (promised - gain)
            memory["length"] *= _minimum(_maximum(to_top_of_parabola, _MOST_SHRINK), _LEAST_SHRINK)
        with code.only_if(is_accepted):
            self._update_inverse(moved, (memory["gradient"] - gradient) * memory["free"])
            problem["point"], problem["value"] = trial, value
            memory["gradient"], memory["length"] = gradient, 1

    def hold_at_bounds(self) -> None:
        """A coordinate that presses on a bound is held, and no longer coupled to the others."""
        code, problem, gradient = self.code, self.problem, self.memory["gradient"]
        presses_down = (problem["point"] <= problem["lower"]) & (gradient <= 0)
        presses_up = (problem["point"] >= problem["upper"]) & (gradient >= 0)
        free = (presses_down | presses_up).select(0, 1)
        with code.only_if((free < self.memory["free"]).any()):
            self.inverse.change_rows(lambda at, row: _mark(at).select(row, row * free * _repeat_entry(free, at)))
        self.memory["free"] = free

    def end_if_solved(self) -> None:
        code, problem, memory = self.code, self.problem, self.memory
        is_level = _largest(abs(memory["gradient"] * memory["free"])) <= problem["tolerance"]
        is_stuck = (memory["idle"] >= _IDLE_STEPS) | (memory["length"] < _SHORTEST_STEP)
        ends_stretch = problem["evaluations"] >= memory["end_of_stretch"]
        is_crawling = ends_stretch & (problem["value"] - memory["value_before_stretch"] < problem["least_gain"])
        is_solved = is_level | is_stuck | is_crawling
        with code.only_if(is_solved | (problem["evaluations"] >= problem["most_evaluations"])):
            problem["converged"] = _count(is_solved & (problem["value"] > -math.inf))
            code.finish(code.constant("i1", True))
        with code.only_if(ends_stretch):
            self._begin_stretch()

    def propose_trial(self) -> Value:
        problem, memory = self.problem, self.memory
        direction = self.inverse.multiply(memory["gradient"] * memory["free"])
        stride = memory["length"] * _minimum(_LONGEST_STEP / _largest(abs(direction)), 1)
        trial = problem["point"] + self.code.broadcast(stride) * direction
        return _minimum(_maximum(trial, problem["lower"]), problem["upper"])

    def _begin_stretch(self) -> None:
        self.memory["value_before_stretch"] = self.problem["value"]
        self.memory["end_of_stretch"] = self.problem["evaluations"] + (self.code.lanes + _SPARE_STEPS)

    def _update_inverse(self, s: Value, y: Value) -> None:
        """Nocedal & Wright's (6.17) and (6.20). Where the surface curves upwards, take longer steps instead."""
        code = self.code
        sy, yy = _sum(s * y), _sum(y * y)
        is_concave = (sy > _LEAST_COSINE * (yy * _sum(s * s)).intrinsic("sqrt")) & (sy > _UNDERFLOW)
        with code.only_if(~is_concave):
            self.inverse.change_rows(lambda _, row: row * _GROWTH)
        with code.only_if(is_concave):
            with code.only_if(self.memory["is_scaled"].equals(0)):
                self.inverse.set_to_identity(times=sy / yy)
                self.memory["is_scaled"] = 1
            hy, rho = self.inverse.multiply(y), 1 / sy
            scaling = code.broadcast(_minimum(_maximum(sy / _sum(y * hy), 1), _MOST_SCALING))
            hy *= scaling
            # The update is the symmetric product of this vector and s.
            half = (s * code.broadcast(0.5 * (1 + rho * _sum(y * hy))) - hy) * code.broadcast(rho)
            self.inverse.change_rows(
                lambda at, row: row * scaling + (_repeat_entry(half, at) * s + _repeat_entry(s, at) * half)
            )


class _SymmetricMatrix:
    """A matrix in memory, worked on a row at a time."""

    def __init__(self, start: Value) -> None:
        self.code, self._start, self._size = start.code, start, start.code.whole(start.code.lanes)

    def change_rows(self, change: Callable[[Value, Value], Value]) -> None:
        """`change` takes a row's number and the row."""
        with self.code.counting(0, self._size) as at:
            row = self._start.at(at * self._size)
            row.store(change(at, row.load(self.code.vector)))

    def set_to_identity(self, times: Value) -> None:
        self.change_rows(lambda at, _: _mark(at).select(self.code.broadcast(times), 0))

    def multiply(self, vector: Value) -> Value:
        product = Variable(self.code.real(0))
        with self.code.counting(0, self._size) as at:
            row = self._start.at(at * self._size).load(self.code.vector)
            product.set(product.get() + row * _repeat_entry(vector, at))
        return product.get()


def _repeat_entry(vector: Value, at: Value) -> Value:
    return vector.code.broadcast(vector.code.compute("double", f"extractelement {vector}, {at}"))


def _mark(at: Value) -> Value:
    """A vector that is true at this entry alone."""
    return at.code.number_lanes().equals(at.code.broadcast(at))


def _count(truth: Value) -> Value:
    return truth.cast("uitofp", "double")


def _sum(vector: Value) -> Value:
    code = vector.code
    return code.call("double", f"llvm.vector.reduce.fadd.v{code.lanes}f64", code.constant("double", -0.0), vector)


def _largest(vector: Value) -> Value:
    return vector.code.call("double", f"llvm.vector.reduce.fmax.v{vector.code.lanes}f64", vector)


def _maximum(value: Value, least: Value | float) -> Value:
    """NaN gives `least`."""
    return (value > least).select(value, least)


def _minimum(value: Value, most: Value | float) -> Value:
    return (value < most).select(value, most)

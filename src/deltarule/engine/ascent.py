"""Runs many BFGS searches: on a compiled objective, with no return to Python between steps, or on a Python function."""

import ctypes
import threading
import time
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from deltarule.core.parallel import run_in_threads
from deltarule.engine.bfgs import Record, describe_memory, describe_problem, emit_step
from deltarule.engine.group import JOB, PLAN
from deltarule.engine.ir import Function, Value, Variable, write_module
from deltarule.engine.machine import Processor, choose_processor, compile_library
from deltarule.engine.objective import Objective
from deltarule.engine.running import LANES, Compiled, get_address

# Given points (problems, coordinates) and the problems' numbers, returns their values and gradients.
ValueAndGradient = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_PAUSE_AFTER = 0.02  # seconds of compiled work, so that Ctrl-C is heard
_TRIALS_BEFORE_TIMING = 20_000  # in each lane, before the first pause
_WORTH_A_THREAD = 5_000  # trials, summed over the problems
_IDLE = -1  # in place of a lane's problem
_FINISHED, _PAUSED, _OUT_OF_MEMORY = range(3)


def solve_with_function(function: ValueAndGradient, problems: np.ndarray) -> None:
    """Solve an array of `describe_problem` records in place, with one call of `function` for each step of them all."""
    size = problems["point"].shape[1]
    step_all = _compile_driver(_emit_step_all, size, choose_processor())
    memories, has_ended = np.empty(len(problems), describe_memory(size)), np.empty(len(problems), np.int64)
    active, trials = np.arange(len(problems), dtype=np.int64), problems["point"].copy()
    while active.size:
        values, gradients = (np.ascontiguousarray(part, float) for part in function(trials.copy(), active))
        if values.shape != active.shape or gradients.shape != trials.shape:
            raise ValueError(f"got values {values.shape} and gradients {gradients.shape} for points {trials.shape}")
        arrays = active, problems, memories, trials, values, gradients, has_ended
        if step_all.function(len(active), *map(get_address, arrays)):
            going_on = has_ended[: len(active)] == 0
            active, trials = active[going_on], trials[going_on]


def solve_with_objective(
    objective: Objective, subjects: np.ndarray, problems: np.ndarray, report: Callable[[float], None] | None
) -> None:
    """Solve the problems in place, each on its subject's trials. `report` is told the share that has been begun.

    A lane whose search has ended takes the next problem from a queue that all threads share. No search depends on
    its neighbours, so the results do not depend on the number of threads.
    """
    if problems.dtype != describe_problem(objective.size) or len(problems) != len(subjects):
        raise ValueError(f"expected {len(subjects)} problems of {objective.size} coordinates")
    if not len(problems):
        return
    job, kernel = objective.make_job(subjects), objective.gradient_kernel
    run_lanes = _compile_driver(_emit_run_lanes, objective.size, choose_processor())
    taken, stop = np.zeros(1, np.int64), threading.Event()

    def search() -> None:
        lanes = np.zeros(1, _describe_lanes(objective.size))
        lanes["problem"] = _IDLE
        arguments = kernel.library.address("kernel"), job.address, job.size, *map(get_address, (taken, problems, lanes))
        steps = 1 + _TRIALS_BEFORE_TIMING * job.size // max(job.trials, 1)
        workspace = np.empty(0, np.uint8)
        while not stop.is_set():
            began = time.perf_counter()
            status = run_lanes.function(*arguments, steps, get_address(workspace), workspace.size)
            if status == _OUT_OF_MEMORY:
                raise MemoryError("There is not enough memory for the model's working space.")
            if status == _FINISHED:
                return
            steps = 1 + int(steps * _PAUSE_AFTER / (time.perf_counter() - began))
            if (tape_size := lanes["job"][0, JOB.index("tape_size")]) > workspace.size:
                workspace = np.empty(tape_size, np.uint8)
            if report:
                report(min(int(taken[0]), job.size) / job.size)

    def work(_thread: int) -> None:
        try:
            search()
        except BaseException:
            stop.set()  # or the other threads would empty the queue first
            raise

    threads = min(objective.cores, -(-job.size // LANES), 1 + job.trials // _WORTH_A_THREAD)
    try:
        run_in_threads(work, range(threads), threads)
    finally:
        stop.set()


@lru_cache(maxsize=32)
def _compile_driver(emit_driver: Callable[[int], Function], size: int, target: Processor) -> Compiled:
    driver = emit_driver(size)
    library = compile_library(write_module([driver, emit_step(size)]), target)
    types = [ctypes.c_void_p if argument.type == "ptr" else ctypes.c_int64 for argument in driver.arguments]
    return Compiled(library, ctypes.CFUNCTYPE(ctypes.c_int64, *types)(library.address(driver.name)))


def _emit_step_all(size: int) -> Function:
    """Takes one step in each active problem, and returns how many of them have ended."""
    code = Function("step_all", "i64", ["i64", *["ptr"] * 7], size)
    count, active, problems, memories, trials, values, gradients, has_ended = code.arguments
    ended = Variable(code.whole(0))
    with code.counting(0, count) as row:
        number = active.at(row, "i64").load("i64")
        is_last = code.call(
            "i1",
            "step",
            Record(problems, describe_problem(size), number).start,
            Record(memories, describe_memory(size), number).start,
            trials.at(row * size),
            values.at(row).load(),
            gradients.at(row * size),
        ).cast("zext", "i64")
        has_ended.at(row, "i64").store(is_last)
        ended.set(ended.get() + is_last)
    code.finish(ended.get())
    return code


def _describe_lanes(size: int) -> np.dtype:
    """One thread's searches, with the job, inputs and outputs of the kernel that evaluates them."""
    return np.dtype(
        [
            ("problem", np.int64, LANES),
            ("job", np.int64, len(JOB)),
            ("plan", np.int64, (LANES, len(PLAN))),
            ("trials", float, (LANES, size)),
            ("values", float, LANES),
            ("gradients", float, (LANES, size)),  # a kernel writes them straight after the values
            ("memories", describe_memory(size), LANES),
        ]
    )


def _emit_run_lanes(size: int) -> Function:
    """Fills the idle lanes, evaluates all, and steps each, until the queue and the lanes are empty or `steps` is up."""
    code = Function("run_lanes", "i64", ["ptr", "ptr", "i64", "ptr", "ptr", "ptr", "i64", "ptr", "i64"], size)
    kernel, job, count, taken, problems, lanes_at, steps, workspace, room = code.arguments
    lanes, width = Record(lanes_at, _describe_lanes(size)), code.whole(LANES)
    own_job, own_plan, trials, values = map(lanes.locate, ("job", "plan", "trials", "values"))
    # The queue is the job's plan. The lanes' own job is the same, but for a plan of just their lines.
    queue = job.at(JOB.index("plan"), "i64").load("ptr")
    _copy_words(job, own_job, len(JOB))
    for name, own in (("plan", own_plan), ("workspace", workspace), ("room", room)):
        own_job.at(JOB.index(name), "i64").store(own)

    def take_problem(lane: Value) -> Value:
        """Returns its number. With none left, the lane idles on the last line's trials, which are the fewest."""
        place = code.compute("i64", f"atomicrmw add {taken}, i64 1 monotonic")
        own_line = own_plan.at(lane * len(PLAN), "i64")
        _copy_words(queue.at(place.intrinsic("smin", count - 1) * len(PLAN), "i64"), own_line, len(PLAN))
        slot = own_line.at(PLAN.index("slot"), "i64")
        number = slot.load("i64")
        slot.store(lane)
        with code.only_if(place < count):
            trials.at(lane * size).store(Record(problems, describe_problem(size), number)["point"])
        return (place < count).select(number, _IDLE)

    with code.counting(0, steps):
        is_busy = Variable(code.constant("i1", False))
        with code.counting(0, width) as lane:
            occupant = lanes.locate("problem").at(lane, "i64")
            with code.only_if(occupant.load("i64").equals(_IDLE)):
                occupant.store(take_problem(lane))
            is_busy.set(is_busy.get() | (occupant.load("i64") > _IDLE))
        with code.rarely_if(~is_busy.get()):
            code.finish(code.whole(_FINISHED))

        arguments = own_job, trials, values, width, code.whole(1), code.whole(0), width
        failed = code.compute("i64", f"call i64 {kernel.name}({', '.join(map(str, arguments))})")
        with code.rarely_if(failed > 0):
            code.finish(code.whole(_OUT_OF_MEMORY))

        with code.counting(0, width) as lane:
            occupant = lanes.locate("problem").at(lane, "i64")
            number = occupant.load("i64")
            with code.only_if(number > _IDLE):
                is_last = code.call(
                    "i1",
                    "step",
                    Record(problems, describe_problem(size), number).start,
                    Record(lanes.locate("memories"), describe_memory(size), lane).start,
                    trials.at(lane * size),
                    values.at(lane).load(),
                    lanes.locate("gradients").at(lane * size),
                )
                occupant.store(is_last.select(_IDLE, number))
    code.finish(code.whole(_PAUSED))
    return code


def _copy_words(source: Value, target: Value, count: int) -> None:
    target.store(source.load(f"<{count} x i64>"))

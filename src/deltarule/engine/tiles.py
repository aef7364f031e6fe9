"""Kernels that take sparse events through a tile: a few columns of a large matrix, side by side in one vector.

A tile has a row for each cue. The rows of frequent cues stay in the cache, and an event's error stays in registers.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from deltarule.engine.ir import Function, Value, Variable, write_module
from deltarule.engine.machine import Processor, choose_processor, compile_library
from deltarule.engine.running import Compiled, get_address
from deltarule.rules import gradient_step

# "forward": the columns are outcomes, from `first_column` on.
# "vectors": the columns are dimensions, and an event's target is the sum of its outcomes' rows of `table`.
# "backward": the columns are cues, the events run from last to first, and the weights gather in `table`.
Direction: TypeAlias = Literal["forward", "vectors", "backward"]

# The job holds the addresses of these. `rates` has two columns: for an outcome that occurs, and for one that does not.
JOB = ("rates", "cue_offsets", "outcome_offsets", "cues", "outcomes", "saliences", "tile", "table")
_CACHE_LINE = 64  # bytes
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_double, *[ctypes.c_int64] * 3)


def allocate_tile(rows: int, width: int) -> np.ndarray:
    """Zeros, with each row starting a cache line."""
    block = np.zeros(rows * width + _CACHE_LINE // 8)
    start = -get_address(block) % _CACHE_LINE // 8
    return block[start : start + rows * width].reshape(rows, width)


def compile_tile_kernel(direction: Direction, width: int) -> Callable[[list[np.ndarray], float, int, int], None]:
    """A function of the arrays of `JOB`, the asymptote, the first column, and the first event to learn from."""
    kernel = _compile(direction, width, choose_processor())

    def run(arrays: list[np.ndarray], asymptote: float, first_column: int, first_event: int) -> None:
        job = np.array(list(map(get_address, arrays)), np.int64)
        if first_event < len(arrays[0]):
            kernel.function(get_address(job), asymptote, first_column, first_event, len(arrays[0]))

    return run


@lru_cache(maxsize=8)
def _compile(direction: Direction, width: int, target: Processor) -> Compiled:
    library = compile_library(write_module([_emit_tile_kernel(direction, width)]), target)
    return Compiled(library, _SIGNATURE(library.address("kernel")))


def _emit_tile_kernel(direction: Direction, width: int) -> Function:
    code = Function("kernel", "i64", ["ptr", "double", "i64", "i64", "i64"], width)
    job, asymptote, first_column, first, last = code.arguments
    arrays = {name: job.at(at, "i64").load("ptr") for at, name in enumerate(JOB)}
    tile, table, vector, spread = arrays["tile"], arrays["table"], code.vector, code.broadcast

    def load_index(name: str, at: Value) -> Value:
        return code.compute("i32", f"load i32, {arrays[name].at(at, 'i32')}, align 4").cast("zext", "i64")

    @contextmanager
    def loop_over(kind: str, event: Value) -> Iterator[Value]:
        start, stop = load_index(f"{kind}_offsets", event), load_index(f"{kind}_offsets", event + 1)
        with code.only_if(start < stop), code.counting(start, stop) as at:
            yield load_index(f"{kind}s", at)

    def add(row: Value, factor: Value, change: Value) -> None:
        row.store(factor.times_plus(change, row.load(vector)))

    is_backward = direction == "backward"
    with code.counting(last - 1, first - 1, -1) if is_backward else code.counting(first, last) as event:
        on, off = (spread(arrays["rates"].at(event * 2 + at).load()) for at in (0, 1))
        total = Variable(code.real(0))
        with loop_over("cue", event) as cue:
            row = tile.at(cue, vector).load(vector)
            if is_backward:
                total.set(spread(arrays["saliences"].at(cue).load()).times_plus(row, total.get()))
            else:
                total.set(total.get() + row)
        change = Variable(gradient_step(-0.0, off, 0, total.get()))
        with loop_over("outcome", event) as outcome:
            if is_backward:
                add(table.at(outcome, vector), on * spread(asymptote), total.get())
            elif direction == "vectors":
                change.set(on.times_plus(table.at(outcome, vector).load(vector), change.get()))
            else:
                with code.rarely_if((outcome >= first_column) & (outcome < first_column + width)):
                    columns = code.number_lanes()
                    learnt = gradient_step(-0.0, on, spread(asymptote), total.get())
                    change.set(columns.equals(spread(outcome - first_column)).select(learnt, change.get()))
        with loop_over("cue", event) as cue:
            factor = code.real(1) if is_backward else spread(arrays["saliences"].at(cue).load())
            add(tile.at(cue, vector), factor, change.get())
    code.finish(code.whole(0))
    return code

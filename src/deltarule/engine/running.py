"""Calls compiled kernels: which subject goes in which lane, and which groups go to which thread."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from deltarule.core.parallel import run_in_threads
from deltarule.engine.group import JOB, PLAN, Layout
from deltarule.engine.ir import Function, write_module
from deltarule.engine.machine import Library, Processor, choose_processor, compile_library
from deltarule.engine.recurrence import Recurrence

LANES = 8  # on narrower processors each vector is several registers, which hides latency as well as any other width
SINGLE_LANES = 2 * LANES  # in single precision
# In trials. A piece is big enough to be worth waking a thread for, and small enough that Ctrl-C is heard at once.
_SMALLEST_PIECE, _LARGEST_PIECE = 50_000, 1_000_000
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 4)

Writer = Callable[..., Function]


@dataclass(frozen=True)
class Compiled:
    library: Library
    function: Callable[..., int]


def compile_kernel(writer: Writer, layout: Layout, recurrence: Recurrence, *outputs: Any) -> Compiled:
    return _compile_for(choose_processor(), writer, layout, recurrence, outputs)


@lru_cache(maxsize=32)
def _compile_for(target: Processor, writer: Writer, layout: Layout, recurrence: Recurrence, outputs: Any) -> Compiled:
    library = compile_library(write_module([writer(layout, recurrence, *outputs, LANES)]), target)
    return Compiled(library, _SIGNATURE(library.address("kernel")))


class Job:
    """Some subjects, by position and with repeats allowed, and the arrays that a kernel needs to run them.

    With `lengths`, one for every subject there is, each runs only that many trials.
    """

    def __init__(
        self,
        offsets: np.ndarray,
        subjects: np.ndarray,
        rows: np.ndarray,
        constants: np.ndarray,
        lengths: np.ndarray | None = None,
    ) -> None:
        first_rows = offsets[subjects]
        lengths = offsets[subjects + 1] - first_rows if lengths is None else lengths[subjects]
        ends = np.cumsum(lengths)
        self.size, self.trials = len(subjects), int(ends[-1]) if len(subjects) else 0
        columns = {"slot": np.arange(self.size), "subject": subjects, "first_row": first_rows, "length": lengths}
        columns["first_out"] = ends - lengths
        plan = np.empty((self.size, len(PLAN)), np.int64)
        for at, name in enumerate(PLAN):
            plan[:, at] = columns[name]
        longest = int(lengths.max(initial=0))
        if self.trials != longest * self.size:
            plan = plan[np.argsort(-lengths, kind="stable")]  # a group takes as long as its longest subject
        self._arrays = {"plan": plan, "rows": rows, "constants": constants}
        fields = {"longest": longest} | {name: get_address(array) for name, array in self._arrays.items()}
        self._fields = np.array([fields.get(name, 0) for name in JOB], np.int64)
        self.address = get_address(self._fields)

    def run(self, kernel: Compiled, inputs: np.ndarray, out: np.ndarray, stride: int, repeats: int, cores: int) -> None:
        problems, work = self.size * repeats, self.trials * repeats
        arguments = (self.address, get_address(inputs), get_address(out), stride, repeats)
        if not problems:
            return
        if work < (2 * _SMALLEST_PIECE if cores > 1 else _LARGEST_PIECE):
            failures: Sequence[int] = [kernel.function(*arguments, 0, problems)]
        else:
            piece = min(max(work // (4 * cores), _SMALLEST_PIECE), _LARGEST_PIECE)
            step = -(-problems * piece // (work * SINGLE_LANES)) * SINGLE_LANES
            failures = run_in_threads(
                lambda first: kernel.function(*arguments, first, min(first + step, problems)),
                range(0, problems, step),
                cores,
            )
        if any(failures):
            raise MemoryError("There is not enough memory for the model's working space.")


def get_address(array: np.ndarray) -> int:
    # Going through the buffer is several times quicker than `array.ctypes`, which counts in a call of 10 microseconds.
    if array.size and array.flags.writeable:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data

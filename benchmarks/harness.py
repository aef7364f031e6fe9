"""What the benchmarks share: timing side by side, fresh processes, and one form of table."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

# The simulated studies are the tests' own.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

_CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("|", time.perf_counter() - start, "|", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def reference_data():
    if "DELTARULE_REFERENCE_DATA" not in os.environ:
        sys.exit("Set DELTARULE_REFERENCE_DATA to the folder of published data.")
    return Path(os.environ["DELTARULE_REFERENCE_DATA"])


def use_cores(count):
    """Keep every thread of this process, and its children, to that many cores, where the system allows it."""
    threadpool_limits(count)  # or SciPy's idle threads would fight it for the core
    for thread in os.listdir("/proc/self/task") if _CORES else ():  # noqa: PTH208
        os.sched_setaffinity(int(thread), _CORES[-count:])


@contextmanager
def all_cores():
    use_cores(len(_CORES))
    yield
    use_cores(1)


def race(*racers, seconds=1.0, rounds=3):
    """Each function's best time. They take turns, so that a busy moment falls on all of them alike."""
    best = [float("inf")] * len(racers)
    for _ in range(rounds):
        for lane, racer in enumerate(racers):
            stop = time.perf_counter() + seconds / rounds / len(racers)
            while True:
                start = time.perf_counter()
                racer()
                best[lane] = min(best[lane], time.perf_counter() - start)
                if time.perf_counter() > stop:
                    break
    return best


def in_fresh_process(*arguments, **environment):
    """Run Python with these arguments. Returns its output, its seconds and its peak memory in bytes."""
    # A child's peak memory starts from its parent's, so a small process stands between.
    command = [sys.executable, "-S", "-c", _WATCHER, sys.executable, *map(str, arguments)]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment, check=True)
    output, seconds, memory = run.stdout.rsplit("|", 2)
    return output, float(seconds), int(memory) * (1 if sys.platform == "darwin" else 1024)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)):
        if seconds >= size:
            return f"{seconds / (size or 1e-9):.3g} {unit}"
    raise ValueError(seconds)


def table(title, *columns):
    """Print a Markdown table's head, and return a function that prints a row."""

    def row(*cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
    return row

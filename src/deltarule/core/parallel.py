"""Threads for compiled code, which does not hold Python's lock."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

from deltarule.core.errors import check_whole

Piece = TypeVar("Piece")
Returned = TypeVar("Returned")

_pools: dict[int, ThreadPoolExecutor] = {}  # by process, since a forked child inherits no threads


def count_cores(cores: int | None) -> int:
    """`cores`, or by default all that this process may use."""
    if cores is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_whole("cores", cores, 1)
    return int(cores)


@contextmanager
def using_one_blas_thread() -> Iterator[None]:
    """Our matrices are small, so BLAS's own threads would only spin, on cores that the user may not have given us."""
    with _find_thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _find_thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def run_in_threads(work: Callable[[Piece], Returned], pieces: Sequence[Piece], cores: int) -> list[Returned]:
    """`work` on each piece. The calling thread takes its share, so Ctrl-C is heard after at most one piece."""
    results: list[Returned | None] = [None] * len(pieces)
    waiting, stop = iter(range(len(pieces))), threading.Event()

    def take_pieces() -> None:
        try:
            for number in waiting:
                if stop.is_set():
                    return
                results[number] = work(pieces[number])
        except BaseException:
            stop.set()
            raise

    if os.getpid() not in _pools:
        _pools[os.getpid()] = ThreadPoolExecutor(max_workers=os.cpu_count(), thread_name_prefix="deltarule")
    helpers = [_pools[os.getpid()].submit(take_pieces) for _ in range(min(cores, len(pieces)) - 1)]
    try:
        take_pieces()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        stop.set()
    return cast(list[Returned], results)

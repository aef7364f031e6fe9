"""Fills a weight matrix a tile at a time, each tile going through all the events."""

import threading
from collections.abc import Callable

import numpy as np

from deltarule.core import progress
from deltarule.core.parallel import run_in_threads
from deltarule.engine.tiles import Direction, allocate_tile, compile_tile_kernel
from deltarule.ndl.spool import Spool

_WIDTHS = (32, 16, 8)
_WORKING_BYTES = 48 << 20  # for all the threads' tiles together
_ROWS_AT_A_TIME = 128  # of a tile that is being transposed, so that they stay in the first-level cache


def learn_forward(
    matrix: np.ndarray,
    spool: Spool,
    saliences: np.ndarray,
    asymptote: float,
    cores: int,
    first_events: list[int] | None = None,
    vectors: np.ndarray | None = None,
) -> None:
    """Learn in place, a tile of outcomes at a time; or with `vectors` (outcomes, dimensions), of dimensions."""

    def learn(columns: slice, tile: np.ndarray, table: np.ndarray, run: Callable[[int], None]) -> None:
        own, count = matrix[columns], columns.stop - columns.start
        parts = [slice(first, first + _ROWS_AT_A_TIME) for first in range(0, len(tile), _ROWS_AT_A_TIME)]
        first_event = first_events[columns.start] if first_events else 0
        if not first_event:  # or the outcomes are new, and their weights 0
            for part in parts:
                tile[part, :count] = own[:, part].T
        if vectors is not None:
            table[:, :count] = vectors[:, columns]
        run(first_event)
        for part in parts:
            own[:, part] = tile[part, :count].T

    direction: Direction = "forward" if vectors is None else "vectors"
    _learn_in_tiles(
        direction, len(matrix), 0 if vectors is None else len(vectors), learn, spool, saliences, asymptote, cores
    )


def learn_backward(matrix: np.ndarray, spool: Spool, saliences: np.ndarray, asymptote: float, cores: int) -> None:
    """With one rate the rule is linear, so an event's lasting effect can be found from the events after it.

    Going from the last event to the first, the tile holds what becomes of a change to each cue's weight by the end.
    The cost then depends on the number of cues, and not of outcomes.
    """

    def learn(columns: slice, tile: np.ndarray, table: np.ndarray, run: Callable[[int], None]) -> None:
        np.fill_diagonal(tile[columns], 1)
        run(0)
        matrix[:, columns] = table[:, : columns.stop - columns.start]

    _learn_in_tiles("backward", matrix.shape[1], len(matrix), learn, spool, saliences, asymptote, cores)


def _learn_in_tiles(
    direction: Direction,
    columns: int,
    table_rows: int,
    learn: Callable[[slice, np.ndarray, np.ndarray, Callable[[int], None]], None],
    spool: Spool,
    saliences: np.ndarray,
    asymptote: float,
    cores: int,
) -> None:
    """Tiles are independent, so they go to threads. Neither their width nor their thread changes a result."""
    column_bytes = 8 * (len(saliences) + table_rows)
    fitting = (n for n in _WIDTHS if n * column_bytes * cores <= _WORKING_BYTES and n < 2 * columns)
    width = next(fitting, _WIDTHS[-1])
    cores = max(min(cores, _WORKING_BYTES // (width * column_bytes)), 1)
    kernel, own, stopped = compile_tile_kernel(direction, width), threading.local(), threading.Event()
    firsts, done = range(0, columns, width), []

    def work(first: int) -> None:
        if not hasattr(own, "tiles"):
            own.tiles = allocate_tile(len(saliences), width), allocate_tile(table_rows, width)
        tile, table = own.tiles
        tile[:], table[:] = 0, 0

        def run(first_event: int) -> None:
            for arrays, skipped in spool.read(first_event, direction == "backward"):
                if not stopped.is_set():
                    kernel([*arrays, saliences, tile, table], asymptote, first, skipped)

        learn(slice(first, min(first + width, columns)), tile, table, run)
        done.append(first)
        progress.report("Learning", len(done), len(firsts))

    try:
        run_in_threads(work, firsts, cores)
    finally:
        stopped.set()
    progress.report("Learning", 1, 1)

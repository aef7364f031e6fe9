"""Events ready to be learnt from, kept so that each tile can go through them. Memory holds only the first few."""

import itertools
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np

from deltarule.core.errors import InputError
from deltarule.files.saving import explaining_write_errors
from deltarule.ndl.reading import EventBatch

MOST_IN_MEMORY = 8 << 20
_STABLE_SHARE = 2  # a step that corrects more than twice its error leaves a larger one
_ROUNDING = 1e-12


class _Entry(NamedTuple):
    end: int  # the number of events up to and with these
    sizes: list[int]
    place: np.ndarray | int  # the bytes, or where they are in the file


class Spool:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._stack, self._lock, self._kept = ExitStack(), threading.Lock(), 0
        self._file: IO[bytes] | None = None
        self.events = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def add(self, batch: EventBatch, rates: np.ndarray) -> None:
        parts = [rates, batch.cues.offsets, batch.outcomes.offsets, batch.cues.numbers, batch.outcomes.numbers]
        content = np.concatenate([part.ravel().view(np.uint8) for part in parts])
        self.events, self._kept = self.events + len(rates), self._kept + len(content)
        place: np.ndarray | int = content
        if self._kept > MOST_IN_MEMORY:
            with explaining_write_errors(Path(tempfile.gettempdir())):
                self._file = self._file or self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                place = self._file.tell()
                self._file.write(content.data)
                self._file.flush()
        self._entries.append(_Entry(self.events, [part.nbytes for part in parts], place))

    def read(self, first: int = 0, backward: bool = False) -> Iterator[tuple[list[np.ndarray], int]]:
        """From event `first` on: each batch's arrays, as a kernel takes them, and how many of its events to skip."""
        for end, sizes, place in reversed(self._entries) if backward else self._entries:
            if end <= first:
                continue
            content = self._read_back(place, sum(sizes)) if isinstance(place, int) else place
            ends = itertools.accumulate(sizes)
            rates, *lists = (content[stop - size : stop] for size, stop in zip(sizes, ends, strict=True))
            rates = rates.view(float).reshape(-1, 2)
            yield [rates, *(part.view(np.int32) for part in lists)], max(first - (end - len(rates)), 0)

    def _read_back(self, place: int, size: int) -> np.ndarray:
        assert self._file
        with self._lock:
            self._file.seek(place)
            return np.frombuffer(self._file.read(size), np.uint8)


def compute_rates(batch: EventBatch, loads: np.ndarray, on: float, off: float, fix: str) -> np.ndarray:
    """(events, 2): the rates at which one step does all that an event's repeats would.

    A step leaves 1 - rate x load of the event's error, where the load sums salience x input squared over its cues.
    """
    if max(on, off) * loads.max() > _STABLE_SHARE + _ROUNDING:
        at = int(loads.argmax())
        raise InputError(
            f"{batch.locate(at)}: this event corrects {max(on, off) * loads[at]:.3g} times its error, and above 2 the "
            f"error grows each time, so learning can diverge. Lower {fix} by a factor of "
            f"{np.ceil(max(on, off) * loads[at] * 50) / 100:g} or more."
        )
    rates = np.tile([on, off], (len(loads), 1))
    if (is_repeated := (batch.counts > 1) & (loads > 0)).any():
        load, counts = loads[is_repeated, np.newaxis], batch.counts[is_repeated, np.newaxis]
        shares = np.minimum(rates[is_repeated] * load, _STABLE_SHARE)
        gentle = -np.expm1(counts * np.log1p(-np.minimum(shares, 0.5)))  # keeps a small share's digits
        rates[is_repeated] = np.where(shares < 0.5, gentle, 1 - (1 - shares) ** counts) / load
    return rates

"""Which files a result was made from, so that saving it cannot replace one.

Readers note each file as they open it, so it does not matter whether a folder, a pattern or a link named it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_recordings: ContextVar[tuple[set[Path], ...]] = ContextVar("recordings", default=())


@contextmanager
def recording_inputs() -> Iterator[set[Path]]:
    """Collect the files that are read within the block. It also serves as a decorator, and may be nested."""
    paths: set[Path] = set()
    token = _recordings.set((*_recordings.get(), paths))
    try:
        yield paths
    finally:
        _recordings.reset(token)


def note_input(*paths: str | os.PathLike[str]) -> None:
    """Count these files among the inputs of whatever is being made."""
    for recording in _recordings.get():
        recording.update(Path(path).absolute() for path in paths)


def list_inputs() -> frozenset[Path]:
    """The files noted since the outermost recording began."""
    return frozenset().union(*_recordings.get())

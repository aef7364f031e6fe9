"""The command that is running, so that its results can say how to make them again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_words: ContextVar[tuple[str, ...]] = ContextVar("command", default=())


@contextmanager
def recording_command(words: Sequence[str]) -> Iterator[None]:
    token = _words.set(tuple(words))
    try:
        yield
    finally:
        _words.reset(token)


def get_command() -> tuple[str, ...]:
    """The words after `deltarule`; none in Python."""
    return _words.get()

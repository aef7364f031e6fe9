"""Long work says how far it is; whoever called it decides whether to show that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Told the stage's title, how much of it is done, and its total.
Listener = Callable[[str, float, float], None]

_SHARE_OF_A_STAGE = 0.9  # a part may have further stages, so that no stage alone completes it
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(title: str, done: float, total: float) -> None:
    listener = _listener.get()
    if listener:
        listener(title, done, total)


@contextmanager
def as_part(title: str, number: int, parts: int) -> Iterator[None]:
    """Whatever is reported inside counts as this one of several parts, so that there is one bar for them all."""
    outer, furthest = _listener.get(), 0.0

    def report_within(_: str, done: float, total: float) -> None:
        nonlocal furthest
        furthest = max(furthest, _SHARE_OF_A_STAGE * done / total)
        if outer:
            outer(title, number + furthest, parts)

    report_within(title, 0, 1)
    with reporting_to(report_within):
        yield

"""Progress, on standard error. Work that ends within a moment shows none."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from deltarule.core.progress import reporting_to

_QUIET_SECONDS, _SECONDS_BETWEEN_LINES = 0.7, 5.0


class _Display:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self.next_shown = 0.0
        self.bar: Any = None

    def __call__(self, title: str, done: float, total: float) -> None:
        self.next_shown = self.next_shown or time.monotonic() + _QUIET_SECONDS
        if done >= total:
            self.clear()
        elif not done or time.monotonic() < self.next_shown:
            return
        elif sys.stderr.isatty():
            self.bar = self.bar or _start_bar()
            self.bar.update(self.bar.task_ids[0], description=title, completed=done, total=total)
        else:
            print(f"{title}: {done / total:.0%}", file=sys.stderr, flush=True)
            self.next_shown = time.monotonic() + _SECONDS_BETWEEN_LINES

    def clear(self) -> None:
        if self.bar:
            self.bar.stop()
            self.bar = None


@contextmanager
def showing_progress() -> Iterator[None]:
    display = _Display()
    with reporting_to(display), ExitStack() as stack:
        stack.callback(display.clear)
        yield


def _start_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    bar.start()
    return bar

"""What `recover` and `power` share."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from deltarule.core.errors import InputError

Sizes = Annotated[list[str] | None, Parameter(consume_multiple=True)]
_CHECKPOINT = ".deltarule-checkpoint"


def parse_sizes(option: str, given: list[str] | None) -> list[int] | None:
    words = [word.strip() for text in given or () for word in text.split(",")]
    if not all(word.isdecimal() for word in words):
        raise InputError(f"{option} takes whole numbers, such as {option} 50 100 200.")
    return list(map(int, words)) or None


@contextmanager
def resuming(out: Path, scheduler: str | None) -> Iterator[tuple[Path, Any]]:
    """A folder for the studies that have finished, and an executor or None. The folder goes if the block succeeds."""
    from deltarule.core.executors import connecting_to
    from deltarule.files.saving import as_path

    checkpoint = as_path(out) / _CHECKPOINT
    with connecting_to(scheduler) as executor:
        yield checkpoint, executor
    shutil.rmtree(checkpoint, ignore_errors=True)

"""Results never take the place of each other, or of the files that they come from, even with `--force`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from deltarule.core.errors import InputError


def refuse_shared_folder(models: Sequence[str]) -> None:
    """Some file systems ignore letter case."""
    if len({name.casefold() for name in models}) < len(models):
        raise InputError("Two of the models have the same name, so their results would share a folder.")


def refuse_sources(written: Iterable[Path], sources: Iterable[object]) -> None:
    """Any of `sources` that is not a file's name, such as a number or None, is passed over."""
    existing = [path for path in written if path.exists()]
    for source in (one for one in sources if isinstance(one, str | Path)):
        if os.path.isfile(source) and any(path.samefile(source) for path in existing):  # noqa: PTH113 (it never raises)
            raise InputError(f"The results would replace {source}, which they come from. Write them somewhere else.")

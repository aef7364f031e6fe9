"""Files are written as drafts and then moved into place, so that a failure or a kill leaves the old ones whole."""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deltarule.core.errors import InputError
from deltarule.core.interrupts import deferring_interrupts

_DRAFT = ".deltarule-draft-"
# A finished set of files waits under this name while they are moved into place, with a list of the files to remove.
_ARRIVING, _OUTDATED = ".deltarule-arriving", ".outdated"


@contextmanager
def drafting_for(folder: Path) -> Iterator[Path]:
    """An empty folder on the same disk, from which a move takes one step. It is locked while its run lives."""
    from filelock import FileLock

    place = find_existing(folder)
    draft = place / f"{_DRAFT}{secrets.token_hex(4)}"
    lock = FileLock(draft / "lock")
    try:
        with locking_saves():
            for abandoned in (*place.glob(f"{_DRAFT}*"), *place.parent.glob(f"{_DRAFT}*")):
                with suppress(OSError):  # the lock is still held, or the draft is someone else's
                    with FileLock(abandoned / "lock", blocking=False):
                        pass
                    shutil.rmtree(abandoned)
            (draft / "files").mkdir(parents=True)
            lock.acquire()
        yield draft / "files"
    finally:
        with deferring_interrupts():
            lock.release()
            shutil.rmtree(draft, ignore_errors=True)


def move_draft(draft: Path, folder: Path, outdated: Iterable[str]) -> None:
    """Once the first file has moved the rest are bound to follow: after a kill, at the next use of the folder."""
    (draft / _OUTDATED).write_text(json.dumps(list(outdated)), encoding="ascii")
    with deferring_interrupts():
        folder.mkdir(parents=True, exist_ok=True)
        draft.rename(folder / _ARRIVING)
        _move_arrivals(folder)


def finish_saving(folder: Path) -> None:
    """Complete a save that a kill cut short, if there is one."""
    if os.path.isdir(folder / _ARRIVING) and os.access(folder, os.W_OK):  # noqa: PTH112 (unlike Path's, it never raises)
        with locking_saves(), deferring_interrupts():
            _move_arrivals(folder)


@contextmanager
def locking_saves() -> Iterator[None]:
    """One of this user's runs at a time. The system releases the lock of a process that is killed."""
    from filelock import FileLock

    user = os.getuid() if hasattr(os, "getuid") else "own"
    with FileLock(Path(tempfile.gettempdir(), f"deltarule-{user}.lock"), is_singleton=True):
        yield


def find_existing(path: Path) -> Path:
    """The path itself, or the nearest folder above it that exists."""
    places = (path.absolute(), *path.absolute().parents)
    return next(place for place in places if os.path.exists(place))  # noqa: PTH110 (unlike Path's, it never raises)


def _move_arrivals(folder: Path) -> None:
    arriving = folder / _ARRIVING
    try:
        if (arriving / _OUTDATED).is_file():
            for name in json.loads((arriving / _OUTDATED).read_bytes()):
                target = folder / name
                if target.parent.resolve().is_relative_to(folder.resolve()):
                    target.unlink(missing_ok=True)
            (arriving / _OUTDATED).unlink()
        for path in [path for path in arriving.rglob("*") if path.is_file()]:
            target = folder / path.relative_to(arriving)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    except PermissionError as error:
        raise InputError(
            f"{error.filename2 or error.filename} cannot be replaced. Close the program that has it open; the new "
            f"results are kept, and will move into place when deltarule next uses {folder}."
        ) from None
    shutil.rmtree(arriving, ignore_errors=True)

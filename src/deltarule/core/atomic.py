"""Writes that either happen whole or leave what was there before, and replace results only when asked to."""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deltarule.core.errors import InputError

# A finished set of files waits under this name while they are moved into place, with a list of the files to remove.
_ARRIVING, _OUTDATED = ".arriving", ".outdated"


def refuse_existing(folder: Path, paths: Iterable[Path], force: bool) -> None:
    """Check, before any work, that results can go in this folder and would replace nothing unasked."""
    check_writable(folder)
    finish_update(folder)
    _check_absent(folder, paths, force)


def refuse_file(path: Path, force: bool) -> None:
    check_writable(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Choose another name, or add --force (force=True) to replace it.")


def check_writable(folder: Path) -> None:
    existing = _nearest_existing(folder)
    if not existing.is_dir():
        raise InputError(f"Cannot write to {folder}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is read-only.")


@contextmanager
def updating_folder(folder: Path, force: bool, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """A draft folder to fill. If the block ends well, its files move to the same places in `folder`.

    The `outdated` files go, and anything else in `folder` stays as it is. Once the first file has moved, the update is
    bound to finish: after a kill, at the next use of the folder.
    """
    with _draft_beside(folder) as draft:
        yield draft
        new = {path.relative_to(draft) for path in draft.rglob("*") if path.is_file()}
        stale = {path.relative_to(folder) for path in outdated} - new
        (draft / _OUTDATED).write_text(json.dumps(list(map(str, stale))))
        with _alone():
            _move_in(folder)
            _check_absent(folder, (folder / path for path in new | stale), force)  # another run may have finished first
            for path in new:
                check_writable((folder / path).parent)
                refuse_file(folder / path, force=True)
            folder.mkdir(parents=True, exist_ok=True)
            draft.rename(folder / _ARRIVING)
            try:
                _move_in(folder)
            except KeyboardInterrupt:
                _move_in(folder)
                raise


def finish_update(folder: Path) -> None:
    """Complete an update that a kill cut short, if there is one."""
    if (folder / _ARRIVING).is_dir() and os.access(folder, os.W_OK):
        with _alone():
            _move_in(folder)


@contextmanager
def writing_file(path: Path, force: bool = True) -> Iterator[Path]:
    """A draft of a file that the user named. Its folder is made, and trouble becomes an `InputError`."""
    refuse_file(path, force)
    with _draft_beside(path.parent) as draft:
        yield draft / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        with _alone():
            refuse_file(path, force)
            (draft / path.name).replace(path)


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A draft of one of our own files, which takes `path`'s place if the block ends well."""
    draft = path.with_name(f"{_draft_name()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}.") from None


@contextmanager
def _draft_beside(folder: Path) -> Iterator[Path]:
    """On the same disk, so that moving a file from it takes one step."""
    check_writable(folder)
    draft = _nearest_existing(folder) / _draft_name()
    try:
        with write_errors(folder):
            draft.mkdir()
            yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_in(folder: Path) -> None:
    arriving = folder / _ARRIVING
    if (arriving / _OUTDATED).is_file():
        for name in json.loads((arriving / _OUTDATED).read_text()):
            if (stale := folder / name).resolve().is_relative_to(folder.resolve()):
                stale.unlink(missing_ok=True)
        (arriving / _OUTDATED).unlink()
    for path in [path for path in arriving.rglob("*") if path.is_file()]:
        (place := folder / path.relative_to(arriving)).parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)
    shutil.rmtree(arriving, ignore_errors=True)


def _check_absent(folder: Path, paths: Iterable[Path], force: bool) -> None:
    if not force and (found := sorted(path for path in paths if path.exists())):
        raise InputError(
            f"{folder} already holds results ({found[0].relative_to(folder)}). Choose another folder, or add --force "
            "(force=True in Python) to replace them."
        )


@contextmanager
def _alone() -> Iterator[None]:
    """One of this user's runs at a time. The system releases the lock of a process that is killed."""
    from filelock import FileLock

    with FileLock(Path(tempfile.gettempdir(), f"deltarule-{os.getuid() if hasattr(os, 'getuid') else 'own'}.lock")):
        yield


def _nearest_existing(path: Path) -> Path:
    places = (path.absolute(), *path.absolute().parents)
    return next(place for place in places if os.path.exists(place))  # noqa: PTH110 (unlike Path's, it never raises)


def _draft_name() -> str:
    return f".draft-{os.getpid()}-{secrets.token_hex(4)}"

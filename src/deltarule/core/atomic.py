"""Writes that either happen whole or leave what was there before."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deltarule.core.errors import InputError


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A draft to write, which takes `path`'s place if the block ends well."""
    draft = path.with_name(f"{_draft_name()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def updating_folder(folder: Path, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """A draft folder to fill. If the block ends well, its files move to the same places in `folder`, all together.

    The `outdated` files go too. Anything else in `folder` stays as it is.
    """
    check_writable(folder)
    draft = _nearest_existing(folder) / _draft_name()
    with write_errors(folder):
        draft.mkdir()
        try:
            yield draft
            with _uninterrupted():
                written = {folder / path.relative_to(draft): path for path in draft.rglob("*") if path.is_file()}
                for path, new in written.items():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    new.replace(path)
                for path in set(outdated) - written.keys():
                    path.unlink(missing_ok=True)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def writing_file(path: Path) -> Iterator[Path]:
    """`replacing_file` for a file that the user named: its folder is made, and trouble becomes an `InputError`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write.")
    with updating_folder(path.parent) as draft:
        yield draft / path.name


def check_writable(folder: Path) -> None:
    existing = _nearest_existing(folder)
    if not existing.is_dir():
        raise InputError(f"Cannot write to {folder}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is read-only.")


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}.") from None


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path.absolute(), *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110 (it never raises)


def _draft_name() -> str:
    return f".draft-{os.getpid()}-{secrets.token_hex(4)}"


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits until the block has ended."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or previous is None:
        yield
        return
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if heard:
            signal.raise_signal(signal.SIGINT)

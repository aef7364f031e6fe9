"""The one way to write what users keep. A save happens whole or not at all, and never replaces one of its inputs.

In a folder of results deltarule chooses the names, so it replaces only files that it wrote itself. A file that the user
names is replaced whoever wrote it, but only by `force`.
"""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.core.interrupts import deferring_interrupts
from deltarule.files.drafts import drafting_for, find_existing, finish_saving, locking_saves, move_draft
from deltarule.files.inputs import list_inputs
from deltarule.files.ownership import Manifests, compute_checksum, is_signed, write_manifest
from deltarule.files.paths import expand_home

Writer = Callable[[Path], object]
# By path within the folder. None is a file that these results lack, so that one from earlier results must go.
Files = Mapping[str, Writer | None]
_LONGEST_NAME = 255  # in bytes, on every usual file system
_LONGEST_WINDOWS_PATH = 247  # of a folder; 259 for a file, unless an administrator has allowed long paths


def as_path(path: object, verb: str = "write") -> Path:
    """A path that the user gave."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise InputError(f"Expected the name of a file or folder to {verb}, and got {path!r:.60}.")
    return Path(expand_home(os.fspath(path)))


def save_folder(folder: Path, files: Files, force: bool, inputs: Collection[Path] = ()) -> list[Path]:
    """Write a set of results, and return their paths. Anything else in the folder stays as it is."""
    writers = {name: write for name, write in files.items() if write}
    lacking = files.keys() - writers.keys()
    check_folder(folder, writers, force, inputs, lacking)
    with explaining_write_errors(folder), drafting_for(folder) as draft:
        for name, write in writers.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            write(draft / name)
        checksums = {name: compute_checksum(draft / name) for name in writers}
        with locking_saves():
            outdated = check_folder(folder, writers, force, inputs, lacking)  # another run may have finished first
            kept = {name: checksum for name, checksum in Manifests().read(folder).items() if name not in outdated}
            write_manifest(draft, kept | checksums)
            move_draft(draft, folder, outdated)
    return [folder / name for name in writers]


def check_folder(
    folder: Path, names: Collection[str], force: bool, inputs: Collection[Path] = (), lacking: Iterable[str] = ()
) -> list[str]:
    """Refuse, before any long work, what `save_folder` would. Returns those of the `lacking` files that must go."""
    if len({name.casefold() for name in names}) < len(names):  # some file systems ignore letter case
        raise InputError(f"Two of the results would have the same name in {folder}. Give each model its own name.")
    if outside := [name for name in names if Path(name).anchor or ".." in Path(name).parts]:
        raise InputError(f'"{outside[0]}" would lie outside {folder}. Give the model a plain name.')
    with explaining_write_errors(folder), locking_saves():  # or it might see another run's files half moved
        _check_writable(folder)
        finish_saving(folder)
        for name in names:
            _check_names(Path(name))
        for parent in {(folder / name).parent for name in names}:
            _check_writable(parent)
        manifests = Manifests()
        replaced = [folder / name for name in names if os.path.lexists(folder / name)]
        outdated = [name for name in lacking if manifests.is_unchanged(folder / name)]
        affected = [*replaced, *(folder / name for name in outdated)]
        _refuse_inputs(affected, inputs)
        for path in replaced:
            _refuse_foreign(path, manifests)
        if affected and not force:
            raise InputError(
                f"{folder} already holds results ({affected[0].relative_to(folder)}). Choose another folder, or add "
                f"{spell_option('force', True)} to replace them."
            )
        for path in affected:
            _refuse_open(path)
    return outdated


def save_files(files: Mapping[Path, Writer], force: bool, inputs: Collection[Path] = ()) -> None:
    """Write one file that the user named, or several in one folder."""
    for path in files:
        check_file(path, force, inputs)
    first = next(iter(files))
    with explaining_write_errors(first), drafting_for(first.parent) as draft:
        for path, write in files.items():
            write(draft / path.name)
        with locking_saves(), deferring_interrupts():
            for path in files:
                check_file(path, force, inputs)
            first.parent.mkdir(parents=True, exist_ok=True)
            for path in files:
                (draft / path.name).replace(path)


def save_signed(path: Path, write: Writer, force: bool = False, inputs: Collection[Path] = ()) -> None:
    """Write a page or a figure. One that deltarule made is replaced without `force`, as when a cell is rerun."""
    with explaining_write_errors(path):
        is_ours = path.is_file() and is_signed(path)
    save_files({path: write}, force or is_ours, inputs)


def check_file(path: Path, force: bool, inputs: Collection[Path] = ()) -> None:
    """Refuse, before any long work, what `save_files` would."""
    with explaining_write_errors(path):
        _check_names(path)
        _check_writable(path.parent)
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the name of a file to write.")
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"{path} is a device or a pipe; give the name of a file to write.")
        _refuse_inputs([path], inputs)
        if not force:
            raise InputError(
                f"{path} already exists. Choose another name, or add {spell_option('force', True)} to replace it."
            )
        _refuse_open(path)


def _check_writable(folder: Path) -> None:
    _check_names(folder)
    existing = find_existing(folder)
    if not existing.is_dir():
        raise InputError(f"Cannot write to {folder}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is read-only.")


def _check_names(path: Path) -> None:
    for name in path.parts:
        if len(os.fsencode(name)) > _LONGEST_NAME:
            raise InputError(f'Cannot write to "{name[:40]}...": a name can have at most {_LONGEST_NAME} characters.')


def _refuse_inputs(paths: Collection[Path], inputs: Collection[Path]) -> None:
    """Files are compared by identity, which sees through links and letter case."""
    if not paths:
        return
    identities = {_identify(path) for path in paths} - {None}
    for source in sorted({*inputs, *list_inputs()}):
        if _identify(source) in identities:
            raise InputError(f"The results would replace {source}, which they come from. Write them somewhere else.")


def _identify(path: Path) -> tuple[int, int] | Path | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        # Some network and cloud drives on Windows give every file the number 0.
        return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
    return None


def _refuse_foreign(path: Path, manifests: Manifests) -> None:
    if path.is_file() and manifests.find_checksums(path):
        _refuse_open(path)  # some programs do not even let it be read
    if manifests.is_unchanged(path):
        return
    if manifests.find_checksums(path):
        reason = "it has been changed since deltarule wrote it"
    elif path.is_file() and is_signed(path):
        return
    else:
        reason = "deltarule has no record of writing it"
    raise InputError(f"The results would replace {path}, and {reason}. Choose another folder, or move that file.")


def _refuse_open(path: Path) -> None:
    """On Windows a file that Excel shows cannot be opened for writing, nor replaced."""
    try:
        path.open("r+b").close()
    except PermissionError:
        raise InputError(f"{path} is open in another program, or is read-only. Close it, and try again.") from None


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = error.strerror or error
        is_long = max(len(str(error.filename)), len(str(error.filename2))) > _LONGEST_WINDOWS_PATH
        if sys.platform == "win32" and isinstance(error, FileNotFoundError) and is_long:
            problem = "the files' paths would be too long for Windows. Choose a folder nearer the top of the disk"
        raise InputError(f"Cannot write to {path}: {problem}.") from None

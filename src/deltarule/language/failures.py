"""Errors inside a user's `step`, told with the user's own line."""

import inspect
import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from deltarule.core.errors import InputError
from deltarule.language.distributions import UndrawableError
from deltarule.language.model import get_name

_PACKAGE = Path(__file__).parents[1]
_MACHINERY = tuple(str(_PACKAGE / part) for part in ("language", "engine", "core", "data", "inference", "rules.py"))
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")
_CATALOGUE = str(_PACKAGE / "catalogue")


def is_user_file(filename: str) -> bool:
    return not filename.startswith(_MACHINERY + _LIBRARIES + (_CATALOGUE,))


def list_user_classes(*things: object) -> list[type]:
    """The classes of these things, and their bases, that are in the user's own files."""
    kinds = {kind: inspect.getmodule(kind) for thing in things for kind in type(thing).__mro__}
    files = {kind: getattr(module, "__file__", None) for kind, module in kinds.items()}
    return [kind for kind, file in files.items() if file and is_user_file(file) and not file.startswith(str(_PACKAGE))]


def quote_line(filename: str, number: int) -> str:
    return f"{Path(filename).name}, line {number}: {linecache.getline(filename, number).strip()}".rstrip(": ")


def find_user_line(frames: Iterable[tuple[FrameType, int]]) -> str | None:
    """The first of these frames that a user wrote."""
    for frame, number in frames:
        if is_user_file(frame.f_code.co_filename):
            return quote_line(frame.f_code.co_filename, number)
    return None


def find_current_user_line() -> str | None:
    return find_user_line(traceback.walk_stack(sys._getframe()))


@contextmanager
def pointing_at_user_code(model: object) -> Iterator[None]:
    """Turn whatever goes wrong inside into an `InputError` that shows the innermost line that the user wrote."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == "BdbQuit":  # leaving the debugger is no fault of the model
            raise
        line = find_user_line(reversed(list(traceback.walk_tb(error.__traceback__))))
        if isinstance(error, InputError) and line is None:
            raise
        cause = error.__cause__ if isinstance(error.__cause__, InputError) else error
        problem = str(cause) if isinstance(cause, InputError) else f"{type(error).__name__}: {error}"
        if isinstance(error, AssertionError):
            problem = "step cannot assert. Write trial.require(condition) instead."
        kind = UndrawableError if isinstance(cause, UndrawableError) else InputError
        raise kind(f"{problem}\n  in {get_name(model)}{f', {line}' if line else ''}") from error

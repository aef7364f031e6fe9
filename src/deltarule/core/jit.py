"""Numba, for loops that are not trial models.

Numba's own `cache=True` misses edits to the files that a function calls into, and fails when no folder is writable.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.extending import register_jitable

from deltarule.core.cache import cache_folder, load_code, save_code

Function = TypeVar("Function", bound=Callable[..., Any])
_RULES = Path(__file__).parents[1] / "rules.py"
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "forceinline": True,
    "no_cfunc_wrapper": True,
}


def jit(function: Function) -> Function:
    """Compile on first use, without Python's lock, and keep the code on disk.

    The function may call other compiled functions of its own folder, and the functions of `rules.py` as they are.
    Division by zero gives infinity or NaN, as in NumPy. It must make no arrays of its own, since references are not
    counted: counting them would take most of a tight loop's time.
    """
    for module in filter(None, map(inspect.getmodule, list(function.__globals__.values()))):
        if module.__name__ == "deltarule.rules":
            _allow_calls_to(module)
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _DiskCache(function)
    compiled: Function = dispatcher
    return compiled


@cache
def _allow_calls_to(module: ModuleType) -> None:
    for _, rule in inspect.getmembers(module, inspect.isfunction):
        register_jitable(rule)


class _DiskCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        code = load_code(self._locate(sig, target_context.codegen()))
        return code and CompileResult._rebuild(target_context, *pickle.loads(code))  # type: ignore[no-untyped-call]

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:
            save_code(self._locate(sig, cres.codegen), dumps(cres._reduce()))  # type: ignore[no-untyped-call]

    def _locate(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        versions = sys.version, numba.__version__, codegen.magic_tuple(), _hash_sources(Path(inspect.getfile(function)))
        identity = repr((function.__module__, function.__qualname__, captured, signature, versions))
        return cache_folder() / f"{hashlib.sha256(identity.encode()).hexdigest()}.loop"


@cache
def _hash_sources(file: Path) -> str:
    files = [_RULES, Path(__file__), *sorted(file.parent.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

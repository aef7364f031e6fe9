"""`step` is traced a few times, not run on every trial. This refuses what that would silently freeze."""

import dis
import inspect
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from deltarule.core.errors import InputError
from deltarule.language.failures import is_user_file, quote_line
from deltarule.language.model import get_attributes, get_name

_CHANGEABLE = (list, dict, set, np.ndarray, int, float, Iterator)


@contextmanager
def leaving_no_trace(model: object) -> Iterator[None]:
    """Refuse a model that draws its own random numbers, or that changes anything but its states inside this block."""
    before = _take_snapshot(model)
    yield
    for name, value in _take_snapshot(model).items():
        if before.get(name) != value:
            raise InputError(
                f"{get_name(model)}: step changes {name}, which a compiled model cannot carry from trial to trial. "
                "Keep what is remembered in a dr.State, and report values with trial.record(...)."
            )


def _take_snapshot(model: object) -> dict[str, bytes]:
    snapshot: dict[str, bytes] = {}
    for line, name, value in _list_references(model):
        if _is_random(value):
            raise InputError(
                "step draws random numbers of its own, which would be drawn once and then frozen. A model's chance "
                "belongs in trial.choose or trial.observe, and a task's in trial.bernoulli, trial.normal and the like."
                f"\n  in {get_name(model)}, {line}"
            )
        if isinstance(value, _CHANGEABLE) or is_user_file(_get_source_file(type(value))):
            with suppress(Exception):  # what cannot be pickled is left to the check that two traces agree
                snapshot.setdefault(f"{name} ({line})", pickle.dumps(getattr(value, "__dict__", value)))
    return snapshot


def _list_references(model: object) -> Iterator[tuple[str, str, Any]]:
    """The line, name and value of each global and attribute that the user's `step`, or a helper of it, mentions."""
    own = get_attributes(model)
    waiting, seen = [own["step"]], set()
    while waiting:
        function = waiting.pop()
        function = getattr(function, "__func__", None) or getattr(function, "fget", function)
        if (
            not isinstance(function, FunctionType)
            or function in seen
            or not is_user_file(function.__code__.co_filename)
        ):
            continue
        seen.add(function)
        waiting += [vars(owner).get(function.__name__) for owner in type(model).__mro__]  # reached through super()
        scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        previous: Any = None
        for instruction in _list_instructions(function.__code__):
            name, value = instruction.argval, None
            if instruction.opname.endswith(("_GLOBAL", "_DEREF")):
                value = scope.get(name)
            elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                value = getattr(previous, name, None) if isinstance(previous, ModuleType) else own.get(name)
            if value is not None:
                number = instruction.positions and instruction.positions.lineno
                yield quote_line(function.__code__.co_filename, number or 0), name, value
                waiting.append(value)
            previous = value


def _list_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _list_instructions(inner)


def _is_random(value: object) -> bool:
    owner = getattr(value, "__self__", value) if callable(value) else value
    generators = (np.random.Generator, np.random.RandomState, random.Random)
    return isinstance(owner, generators) or any(
        owner is source for source in (random, np.random, np.random.default_rng)
    )


def _get_source_file(kind: type) -> str:
    return getattr(inspect.getmodule(kind), "__file__", None) or "<frozen>"

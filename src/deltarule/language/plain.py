"""The interpreter's numbers: floats and NumPy arrays that follow the same few conventions as compiled code.

Dividing by zero gives infinity, conditions count as 0 and 1, and a whole number may be used as an index.
"""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from deltarule.language.row import NotANumber

LOGICAL = {np.bitwise_and: np.logical_and, np.bitwise_or: np.logical_or, np.bitwise_xor: np.logical_xor}
LOGICAL[np.invert] = np.logical_not  # type: ignore[index, assignment]


def to_plain(value: Any) -> Any:
    if isinstance(value, NotANumber):
        value.refuse()
    if isinstance(value, Vector):
        return value
    array = np.array(_unwrap(value), dtype=float)
    return Number(array) if array.ndim == 0 else array.view(Vector)


def _unwrap(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    if isinstance(value, Vector):
        return value.view(np.ndarray)
    return np.float64(value) if isinstance(value, Number) else value


def _wrap(result: Any) -> Any:
    if isinstance(result, np.ndarray) and result.ndim:
        return result.view(Vector)
    return Number(result) if isinstance(result, np.generic | np.ndarray) else result


class _Conventions:
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (), **options: Any) -> Any:
        if any(isinstance(value, NotANumber) for value in inputs):
            return NotImplemented
        numbers = [np.asarray(_unwrap(value), dtype=float) for value in inputs]
        result = _wrap(getattr(LOGICAL.get(ufunc, ufunc), method)(*numbers, **options))  # type: ignore[call-overload]
        if out and isinstance(out[0], Vector):
            out[0][...] = result
            return out[0]
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if any(issubclass(kind, NotANumber) for kind in types):
            return NotImplemented
        if function is np.choose:
            return to_plain(args[1])[args[0]]
        if function is np.take:
            return to_plain(args[0])[args[1]]
        return _wrap(function(*_unwrap(args), **{name: _unwrap(value) for name, value in options.items()}))


class Number(_Conventions, NDArrayOperatorsMixin, float):  # type: ignore[misc]
    shape, ndim = (), 0

    def __index__(self) -> int:
        if not self.is_integer():
            raise IndexError(f"the index {float(self)} is not a whole number")
        return int(float(self))

    def __hash__(self) -> int:
        return float.__hash__(self)

    def copy(self) -> "Number":
        return self

    def setflags(self, write: bool) -> None:
        """A number cannot be changed in place anyway."""


class Vector(_Conventions, np.ndarray):
    def __getitem__(self, key: Any) -> Any:
        return _wrap(self.view(np.ndarray)[_as_index(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.view(np.ndarray)[_as_index(key)] = value

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def __str__(self) -> str:
        return str(self.view(np.ndarray))


def _as_index(key: Any) -> Any:
    if isinstance(key, list | tuple):
        return type(key)(map(_as_index, key))
    if isinstance(key, Vector):
        return key.view(np.ndarray) if key.dtype.kind != "f" else [Number(item).__index__() for item in key]
    return Number(key).__index__() if isinstance(key, float) else key

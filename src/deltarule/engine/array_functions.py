"""NumPy's functions of whole arrays, for symbols."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from deltarule.core.errors import InputError
from deltarule.engine.graph import ZERO, Node, apply, real
from deltarule.engine.symbols import FUNCTIONS, Array, Scalar, Symbol, map_entries, reduce_entries, to_symbolic

# These only move entries about, add and multiply, so NumPy's own code runs on arrays of nodes.
# For each: how many of its first arguments are arrays.
_REARRANGING = dict.fromkeys(["transpose", "reshape", "ravel", "squeeze", "expand_dims", "flip", "broadcast_to"], 1)
_COPYING = dict.fromkeys(["roll", "tile", "repeat", "diag", "diagonal", "trace", "cumsum", "cumprod", "diff"], 1)
_COPYING |= dict.fromkeys(["copy", "atleast_1d", "atleast_2d", "triu", "tril"], 1)
_COPYING |= dict.fromkeys(["append", "dot", "matmul", "inner", "outer", "kron"], 2)


def _call_on_nodes(name: str, arrays: int, *args: Any, **options: Any) -> Symbol:
    given = [np.asarray(np.frompyfunc(real, 1, 1)(to_symbolic(arg).nodes)) for arg in args[:arrays]]
    result = np.asarray(getattr(np, name)(*given, *args[arrays:], **options))
    return map_entries(real, np.asarray(np.frompyfunc(real, 1, 1)(result)))  # NumPy fills some results with plain zeros


def _rearrange(name: str, values: Any, *args: Any, **options: Any) -> Scalar | Array:
    result = to_symbolic(getattr(np, name)(to_symbolic(values).nodes, *args, **options))
    result.setflags(write=False)  # NumPy's would be a view, and a change to this copy would be lost
    return result


def _join(name: str, parts: Any, *args: Any, **options: Any) -> Symbol:
    return to_symbolic(getattr(np, name)([to_symbolic(part).nodes for part in parts], *args, **options))


def _where(condition: Any, *arms: Any) -> Symbol:
    if len(arms) != 2:
        raise InputError("np.where can be compiled only with three arguments: np.where(condition, a, b).")
    return map_entries(partial(apply, "select"), condition, *arms)


def _mean(values: Any, axis: Any = None, keepdims: bool = False) -> Any:
    total = reduce_entries("add", values, axis, keepdims)
    return total / (to_symbolic(values).size // total.size)


def _variance(values: Any, axis: Any = None, ddof: int = 0) -> Any:
    squares = reduce_entries("add", (values - _mean(values, axis, keepdims=True)) ** 2, axis)
    return squares / (to_symbolic(values).size // squares.size - ddof)


def _argmax(values: Any, axis: int | None = None) -> Symbol:
    def find_first_largest(nodes: np.ndarray) -> np.ndarray:
        largest, position = nodes[0], ZERO
        for other, value in enumerate(nodes[1:], start=1):
            largest, position = (value > largest).select(value, largest), (value > largest).select(other, position)
        return np.array(position)

    nodes = to_symbolic(values).nodes
    return to_symbolic(
        find_first_largest(nodes.ravel()) if axis is None else np.apply_along_axis(find_first_largest, axis, nodes)
    )


def _sort(values: Any) -> Symbol:
    entries = list(values)
    for end in reversed(range(len(entries))):
        for at in range(end):
            a, b = entries[at : at + 2]
            entries[at : at + 2] = _where(a > b, b, a), _where(a > b, a, b)
    return to_symbolic(entries)


def _clip(values: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, bound in ((np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)):
        values = values if bound is None else limit(values, bound)
    return values


def _fill_like(like: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Symbol:
    return _rearrange("broadcast_to", fill_value, like.shape if shape is None else shape).copy()


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        default = _where(condition, choice, default)
    return default


def _call_on_constants(function: Callable[..., Any], *args: Any, **options: Any) -> Symbol:
    """Any other function, as long as it is given only settings, whose values are known."""

    def to_numbers(value: Any) -> Any:
        if not isinstance(value, Scalar | Array):
            return value
        nodes: list[Node] = list(value.nodes.flat)
        if any(node.op != "constant" for node in nodes):
            raise InputError(
                f"{function.__module__.replace('numpy', 'np')}.{function.__name__} cannot be compiled. Write it with "
                "arithmetic, np.where, np.sum, np.max or @."
            )
        return np.reshape([node.key for node in nodes], value.shape)

    return to_symbolic(function(*map(to_numbers, args), **{name: to_numbers(value) for name, value in options.items()}))


FUNCTIONS.update(
    {
        "": _call_on_constants,
        **{name: partial(_rearrange, name) for name in _REARRANGING},
        **{name: partial(_call_on_nodes, name, arrays) for name, arrays in _COPYING.items()},
        **{name: partial(_join, name) for name in ("concatenate", "stack", "hstack", "vstack", "column_stack")},
        **dict.fromkeys(("max", "amax"), partial(reduce_entries, "maximum")),
        **dict.fromkeys(("min", "amin"), partial(reduce_entries, "minimum")),
        **dict.fromkeys(("round", "around"), lambda x, decimals=0: np.rint(x * 10.0**decimals) / 10.0**decimals),
        **dict.fromkeys(("zeros_like", "empty_like"), lambda like, **options: _fill_like(like, 0.0, **options)),
        "ones_like": lambda like, **options: _fill_like(like, 1.0, **options),
        "full_like": _fill_like,
        "where": _where,
        "select": _select,
        "sum": partial(reduce_entries, "add"),
        "prod": partial(reduce_entries, "multiply"),
        "any": lambda values, **options: reduce_entries("logical_or", to_symbolic(values) != 0, **options),
        "all": lambda values, **options: reduce_entries("logical_and", to_symbolic(values) != 0, **options),
        "count_nonzero": lambda values, **options: reduce_entries("add", values != 0, **options),
        "mean": _mean,
        "average": lambda values, weights=None: _mean(values) if weights is None else values @ weights / sum(weights),
        "var": _variance,
        "std": lambda *args, **options: np.sqrt(_variance(*args, **options)),
        "norm": lambda values: np.sqrt(reduce_entries("add", values * values)),
        "ptp": lambda values: reduce_entries("maximum", values) - reduce_entries("minimum", values),
        "argmax": _argmax,
        "argmin": lambda values, axis=None: _argmax(-values, axis),
        "sort": _sort,
        "clip": _clip,
        "isclose": lambda a, b, rtol=1e-5, atol=1e-8: abs(a - b) <= atol + rtol * abs(b),
        "choose": lambda index, choices: to_symbolic(choices)[index],  # type: ignore[index]
        "take": lambda values, index: to_symbolic(values)[index],  # type: ignore[index]
        "shape": lambda values: values.shape,
        "size": lambda values: values.size,
        "ndim": lambda values: values.ndim,
    }
)

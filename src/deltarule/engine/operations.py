"""Everything the engine can compute: for each operation, its value, its vector code and its derivatives."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from deltarule.engine import vector_maths
from deltarule.engine.ir import Value
from deltarule.language import maths


@dataclass(frozen=True)
class Operation:
    """`partials` takes the result's node and the arguments' nodes; without it the operation is a step function.

    A `wild` operation can turn finite numbers into infinity or NaN. A `costly` one is worth remembering.
    """

    value: Callable[..., Any]
    code: Callable[..., Value]
    partials: Callable[..., tuple[Any, ...]] | None = None
    truth: bool = False
    wild: bool = False
    costly: bool = False


def _define_transcendental(value: Any, code: Any, partials: Any) -> Operation:
    return Operation(value, code, partials, wild=True, costly=True)


def _in_double(code: Callable[..., Value]) -> Callable[..., Value]:
    """For code that is written for double precision alone."""

    def emit(*arguments: Value) -> Value:
        result = arguments[0].code.inline_or_call(code, *(argument.to_double() for argument in arguments))
        return result.to_single() if arguments[0].is_single else result

    return emit


def _define_intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda x: x.intrinsic(name)


def _differentiate_power(y: Any, x: Any, p: Any) -> tuple[Any, Any]:
    # At x = 0 the partial in x is finite only for p >= 1; it is taken as 0 where it is not, and so is that in p.
    at_zero = x.equals(0)
    return at_zero.select(p.equals(1).select(1, 0), p * y / x), at_zero.select(0, y * x.apply("log"))


OPERATIONS = {
    "add": Operation(operator.add, operator.add, lambda y, a, b: (1, 1)),
    "subtract": Operation(operator.sub, operator.sub, lambda y, a, b: (1, -1)),
    "multiply": Operation(operator.mul, operator.mul, lambda y, a, b: (b, a)),
    "negative": Operation(operator.neg, operator.neg, lambda y, x: (-1,)),
    "absolute": Operation(abs, abs, lambda y, x: ((x > 0).select(1, (x < 0).select(-1, 0)),)),
    "floor": Operation(np.floor, _define_intrinsic("floor")),
    "rint": Operation(np.rint, _define_intrinsic("rint")),
    "divide": _define_transcendental(operator.truediv, operator.truediv, lambda y, a, b: (1 / b, -y * (1 / b))),
    "sqrt": _define_transcendental(np.sqrt, _define_intrinsic("sqrt"), lambda y, x: (x.equals(0).select(0, 0.5 / y),)),
    "exp": _define_transcendental(np.exp, _in_double(vector_maths.exp), lambda y, x: (y,)),
    "expm1": _define_transcendental(np.expm1, _in_double(vector_maths.expm1), lambda y, x: (y + 1,)),
    "log": _define_transcendental(np.log, _in_double(vector_maths.log), lambda y, x: (1 / x,)),
    "log1p": _define_transcendental(np.log1p, _in_double(vector_maths.log1p), lambda y, x: (1 / (1 + x),)),
    "power": _define_transcendental(np.power, _in_double(vector_maths.power), _differentiate_power),
    "exp_falling": Operation(
        np.exp, lambda x: x.code.inline_or_call(vector_maths.exp_falling, x), lambda y, x: (y,), costly=True
    ),
    "tanh": Operation(np.tanh, _in_double(vector_maths.tanh), lambda y, x: (1 - y * y,), costly=True),
    "squash": Operation(
        maths.squash,
        lambda x: x / x.times_plus(x, 1).intrinsic("sqrt"),
        lambda y, x: ((1 - y * y) * (1 - y * y).apply("absolute").apply("sqrt").apply("finite"),),
        costly=True,
    ),
    "erfc": Operation(
        math.erfc,
        _in_double(vector_maths.erfc),
        lambda y, x: ((-x * x).apply("exp_falling") * (-2 / math.sqrt(math.pi)),),
        costly=True,
    ),
    "scaled_erfc": _define_transcendental(
        maths.erfcx, _in_double(vector_maths.erfcx), lambda y, x: (2 * x * y - 2 / math.sqrt(math.pi),)
    ),
    "sin": Operation(np.sin, _define_intrinsic("sin"), lambda y, x: (x.apply("cos"),), costly=True),
    "cos": Operation(np.cos, _define_intrinsic("cos"), lambda y, x: (-x.apply("sin"),), costly=True),
    "less": Operation(operator.lt, operator.lt, truth=True),
    "less_equal": Operation(operator.le, operator.le, truth=True),
    "equal": Operation(operator.eq, Value.equals, truth=True),
    "and": Operation(np.logical_and, operator.and_, truth=True),
    "or": Operation(np.logical_or, operator.or_, truth=True),
    "not": Operation(np.logical_not, operator.invert, truth=True),
    # Its derivative is a select too, not a product, so that the arm not taken cannot leak NaN.
    "select": Operation(np.where, Value.select, lambda y, condition, a, b: (None, condition, ~condition)),
    # A product that is exactly 0 where its first factor is, whatever the second.
    "scale": Operation(lambda a, b: a and a * b, lambda a, b: a.equals(0).select(0, a * b)),
    # Two promises about a value: that it is finite, and that it is one of a few whole numbers.
    "finite": Operation(lambda x: x, lambda x: x, lambda y, x: (1,)),
    "index": Operation(lambda x: x, lambda x: x),
}

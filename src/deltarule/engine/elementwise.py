"""NumPy's and SciPy's functions of single numbers, in terms of the engine's operations."""

import math
from collections.abc import Callable
from functools import partial

from deltarule.core.errors import InputError
from deltarule.engine.graph import NAN, ONE, Node, apply, real, truth
from deltarule.engine.operations import OPERATIONS

# The Stirling series for log gamma, in odd powers of 1 / x. From x = 10 it is exact to double precision.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
_STIRLING_FROM = 10


def _is_nan(x: Node) -> Node:
    return ~x.equals(x)


def _pick_extreme(larger: bool, a: Node, b: Node) -> Node:
    """The larger or the smaller, or NaN if either is."""
    if a.op == "constant":
        a, b = b, a
    keep_second = a <= b if larger else a >= b
    return (keep_second | _is_nan(b)).select(b, a)


def _truncate(x: Node) -> Node:
    return (x < 0).select(-(-x).apply("floor"), x.apply("floor"))


def _remainder(a: Node, b: Node) -> Node:
    return a - b * (a / b).apply("floor")


def _log_add_exp(a: Node, b: Node) -> Node:
    high, low = (a > b).select(a, b), (a > b).select(b, a)
    return high.equals(-math.inf).select(high, high + (low - high).apply("exp_falling").apply("log1p"))


def _logistic(x: Node) -> Node:
    small = (x > 0).select(-x, x).apply("exp_falling")
    return (x > 0).select(1, small) / (1 + small)


def _log_gamma(x: Node) -> Node:
    small = x < _STIRLING_FROM
    z = small.select(x + _STIRLING_FROM, x)
    steps = small.select(math.prod((x + step for step in range(_STIRLING_FROM)), start=ONE), 1)
    inverse = 1 / z
    series = real(_STIRLING[-1])
    for coefficient in _STIRLING[-2::-1]:
        series = series * (inverse * inverse) + coefficient
    stirling = (z - 0.5) * z.apply("log") - z + 0.5 * math.log(2 * math.pi) + series * inverse
    return (x > 0).select(stirling - steps.apply("log"), NAN)


FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{name: partial(apply, name) for name in OPERATIONS},
    **{f"{kind}_{name}": partial(apply, name) for kind in ("logical", "bitwise") for name in ("and", "or")},
    **dict.fromkeys(("logical_not", "invert"), partial(apply, "not")),
    **dict.fromkeys(("logical_xor", "bitwise_xor"), lambda a, b: truth(a).select(~truth(b), truth(b))),
    **dict.fromkeys(("positive", "conjugate"), real),
    **dict.fromkeys(("log_gamma", "gammaln"), _log_gamma),
    "float_power": partial(apply, "power"),
    "fabs": partial(apply, "absolute"),
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "not_equal": lambda a, b: ~a.equals(b),
    "maximum": partial(_pick_extreme, True),
    "minimum": partial(_pick_extreme, False),
    "fmax": lambda a, b: ((a > b) | _is_nan(b)).select(a, b),
    "fmin": lambda a, b: ((a < b) | _is_nan(b)).select(a, b),
    "sign": lambda x: (x > 0).select(1, (x < 0).select(-1, x.equals(0).select(0, NAN))),
    "heaviside": lambda x, at_zero: x.equals(0).select(at_zero, real(x > 0)),
    "copysign": lambda x, sign: (sign < 0).select(-x.apply("absolute"), x.apply("absolute")),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "hypot": lambda a, b: (a * a + b * b).apply("sqrt"),
    "ceil": lambda x: -(-x).apply("floor"),
    "trunc": _truncate,
    "floor_divide": lambda a, b: (a / b).apply("floor"),
    "remainder": _remainder,
    "exp2": lambda x: apply("power", 2, x),
    "log2": lambda x: x.apply("log") / math.log(2),
    "log10": lambda x: x.apply("log") / math.log(10),
    "logaddexp": _log_add_exp,
    "sinh": lambda x: (x.apply("expm1") - (-x).apply("expm1")) / 2,
    "cosh": lambda x: (x.apply("exp") + (-x).apply("exp")) / 2,
    "arctanh": lambda x: (x.apply("log1p") - (-x).apply("log1p")) / 2,
    "tan": lambda x: x.apply("sin") / x.apply("cos"),
    "isnan": _is_nan,
    "isinf": lambda x: x.apply("absolute").equals(math.inf),
    "isfinite": lambda x: x.apply("absolute") < math.inf,
    "expit": _logistic,
    "log_expit": lambda x: -_log_add_exp(real(0), -x),
    "logit": lambda p: (p / (1 - p)).apply("log"),
    "erf": lambda x: 1 - x.apply("erfc"),
    "ndtr": lambda x: (x * -math.sqrt(0.5)).apply("erfc") / 2,
}


def function(name: str) -> Callable[..., Node]:
    if name not in FUNCTIONS:
        raise InputError(f"{name} cannot be compiled. Write it with arithmetic, np.exp, np.log, np.sqrt and np.where.")
    return FUNCTIONS[name]

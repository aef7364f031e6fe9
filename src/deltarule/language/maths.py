"""Functions that NumPy lacks, for numbers and for symbols alike. The engine registers its forms of the first four."""

import math
from functools import singledispatch

import numpy as np

from deltarule.rules import Quantity

_erfc = np.vectorize(math.erfc, otypes=[float])
_log_gamma = np.vectorize(lambda x: math.lgamma(x) if 0 < x < 1e300 else math.nan, otypes=[float])


@singledispatch
def known(x: Quantity) -> float | None:
    """The number that `x` is sure to be, if there is one."""
    return float(x)


@singledispatch
def exp_falling(x: Quantity) -> Quantity:
    """`exp(x)` for x <= 0. It cannot overflow, so the compiled form is shorter."""
    return np.exp(x)


@singledispatch
def erfc(x: Quantity) -> Quantity:
    return _erfc(x)[()]


@singledispatch
def log_gamma(x: Quantity) -> Quantity:
    """The logarithm of the gamma function, for x > 0."""
    return _log_gamma(x)[()]


def logistic(x: Quantity) -> Quantity:
    """1 / (1 + exp(-x)), without overflow."""
    small = exp_falling(np.where(x > 0, -x, x))
    return np.where(x > 0, 1.0, small) / (1 + small)


def softplus(x: Quantity) -> Quantity:
    """log(1 + exp(x)), without overflow."""
    return np.where(x > 0, x, 0.0) + np.log1p(exp_falling(np.where(x > 0, -x, x)))


def normal_cdf(x: Quantity) -> Quantity:
    return 0.5 * erfc(-x / math.sqrt(2))


def softmax(logits: Quantity) -> Quantity:
    """Probabilities proportional to exp(logits)."""
    weights = exp_falling(logits - np.max(logits))
    return weights * (1 / np.sum(weights))

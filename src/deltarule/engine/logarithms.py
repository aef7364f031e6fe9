"""A sum of logarithms over the trials is the logarithm of a product, which costs one multiplication a trial."""

import itertools
import math
from collections.abc import Container
from dataclasses import dataclass
from functools import cache

from deltarule.engine import vector_maths
from deltarule.engine.graph import ONE, ZERO, Node
from deltarule.engine.ir import Function, Value, Variable

_SAFE = 1e150  # the product of two such numbers does not overflow
_MOST_TERMS = 9  # each takes a register
_DEEPEST_SPLIT = 60  # keeps clear of Python's limit on recursion


@dataclass(frozen=True)
class Terms:
    """rest + sum(log(x) for x in above) - sum(log(x) for x in below)"""

    rest: Node
    above: tuple[Node, ...] = ()
    below: tuple[Node, ...] = ()

    def __neg__(self) -> "Terms":
        return Terms(-self.rest, self.below, self.above)

    def __add__(self, other: "Terms") -> "Terms":
        return Terms(self.rest + other.rest, self.above + other.above, self.below + other.below)

    @property
    def nodes(self) -> list[Node]:
        return [self.rest, *self.above, *self.below]


def split_logarithms(score: Node, varying: Container[Node]) -> Terms:
    @cache
    def split(part: Node, depth: int) -> Terms:
        if part not in varying or depth > _DEEPEST_SPLIT:
            return Terms(part)
        if part.op == "log":
            return Terms(ZERO, part.args)
        if part.op not in ("add", "subtract", "negative", "select"):
            return Terms(part)
        *others, b = (split(arg, depth + 1) for arg in part.args)
        if not any(terms.above or terms.below for terms in (*others, b)):
            return Terms(part)
        if part.op == "select":
            a, choose = others[1], part.args[0].select
            above, below = (
                tuple(itertools.starmap(choose, itertools.zip_longest(x, y, fillvalue=ONE)))
                for x, y in ((a.above, b.above), (a.below, b.below))
            )
            return Terms(choose(a.rest, b.rest), above, below)
        return -b if part.op == "negative" else others[0] + (b if part.op == "add" else -b)

    terms = split(score, 0)
    return terms if len(terms.nodes) <= _MOST_TERMS else Terms(score)


class Total:
    """The running sum of a trial's `Terms`, in a kernel."""

    def __init__(self, code: Function, terms: Terms) -> None:
        self.code = code
        self.signs = [1] * len(terms.above) + [-1] * len(terms.below)
        self.sum, self.products = Variable(code.real(0)), [Variable(code.real(1)) for _ in self.signs]

    def add(self, *parts: Value) -> None:
        """The values of `Terms.nodes`. Whatever their precision, the sum's is double."""
        rest, *factors = (part.to_double() for part in parts)
        self.sum.set(self.sum.get() + rest)
        if not factors:
            return
        before = [product.get() for product in self.products]
        safe = self.code.real(0).equals(0)
        for product, old, factor in zip(self.products, before, factors, strict=True):
            product.set(new := old * factor)
            safe = safe & (new > 1 / _SAFE) & (new < _SAFE)
        # A lane whose product is about to leave the range of floats, or met 0 or NaN, takes its logarithms now.
        with self.code.rarely_if((~safe).any()):
            taken = self._sum_logarithms(before) + self._sum_logarithms(factors)
            self.sum.set(self.sum.get() + safe.select(0, taken))
            self.restart(~safe, keep_sum=True)

    def restart(self, lanes: Value, keep_sum: bool = False) -> None:
        for product in self.products:
            product.set(lanes.select(1, product.get()))
        if not keep_sum:
            self.sum.set(lanes.select(0, self.sum.get()))

    def value(self) -> Value:
        return self.sum.get() + self._sum_logarithms([product.get() for product in self.products])

    def _sum_logarithms(self, numbers: list[Value]) -> Value:
        total = self.code.real(0)
        for sign, number in zip(self.signs, numbers, strict=True):
            total = total + self.code.call_helper(vector_maths.log, number) * math.copysign(1, sign)
        return total

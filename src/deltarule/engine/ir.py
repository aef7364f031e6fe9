"""Writes LLVM's text form, with Python's operators for arithmetic.

llvmlite's own builder takes several times as long as LLVM then takes to compile a small kernel.
"""

from __future__ import annotations

import ctypes
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

_MOST_COPIES = 64  # of one piece of inline code, since LLVM's time grows with the square of a loop's length


def _get_element(type: str) -> str:
    return type.rstrip(">").rpartition(" ")[2]


def _define_arithmetic(real: str, whole: str, swapped: bool = False) -> Callable[[Value, Value | float], Value]:
    def operate(self: Value, other: Value | float) -> Value:
        a, b = (self.like(other), self) if swapped else (self, self.like(other))
        instruction = f"{real}{self.code.flags}" if self.is_real else whole
        return self.code.compute(self.type, f"{instruction} {a}, {b.name}")

    return operate


def _define_comparison(real: str, whole: str) -> Callable[[Value, Value | float], Value]:
    def compare(self: Value, other: Value | float) -> Value:
        instruction = f"fcmp {real}" if self.is_real else f"icmp {whole}"
        return self.code.compute(self.of("i1"), f"{instruction} {self}, {self.like(other).name}")

    return compare


class Value:
    """A register or a constant: one number, or one for each lane."""

    def __init__(self, code: Function, type: str, name: str) -> None:
        self.code, self.type, self.name = code, type, name
        self.is_single = "float" in type
        self.is_real = self.is_single or "double" in type

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__, __radd__ = _define_arithmetic("fadd", "add"), _define_arithmetic("fadd", "add", swapped=True)
    __sub__, __rsub__ = _define_arithmetic("fsub", "sub"), _define_arithmetic("fsub", "sub", swapped=True)
    __mul__, __rmul__ = _define_arithmetic("fmul", "mul"), _define_arithmetic("fmul", "mul", swapped=True)
    __truediv__, __rtruediv__ = _define_arithmetic("fdiv", "udiv"), _define_arithmetic("fdiv", "udiv", swapped=True)
    __and__, __or__, __xor__ = (
        _define_arithmetic("", "and"),
        _define_arithmetic("", "or"),
        _define_arithmetic("", "xor"),
    )
    __lshift__, __rshift__ = _define_arithmetic("", "shl"), _define_arithmetic("", "lshr")
    __lt__, __le__ = _define_comparison("olt", "slt"), _define_comparison("ole", "sle")
    __gt__, __ge__ = _define_comparison("ogt", "sgt"), _define_comparison("oge", "sge")
    equals = _define_comparison("oeq", "eq")

    def __neg__(self) -> Value:
        return self.code.compute(self.type, f"fneg {self}")

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    @property
    def element(self) -> str:
        return _get_element(self.type)

    def of(self, element: str) -> str:
        """The type with this shape and those elements."""
        return f"{self.type.partition(' x ')[0]} x {element}>" if self.type[0] == "<" else element

    def like(self, other: Value | float) -> Value:
        return other if isinstance(other, Value) else self.code.constant(self.type, other)

    def select(self, if_true: Value | float, if_false: Value | float) -> Value:
        model = next((arm for arm in (if_true, if_false) if isinstance(arm, Value)), self.code.real(0))
        return self.code.compute(model.type, f"select {self}, {model.like(if_true)}, {model.like(if_false)}")

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        suffix = re.sub(r"<(\d+) x (.*)>", r"v\1\2", self.type).replace("double", "f64").replace("float", "f32")
        return self.code.call(self.type, f"llvm.{name}.{suffix}", self, *map(self.like, others))

    def times_plus(self, factor: Value | float, term: Value | float) -> Value:
        """self * factor + term, in one rounding where the processor can."""
        return self.intrinsic("fmuladd", factor, term)

    def cast(self, instruction: str, type: str) -> Value:
        return self.code.compute(type, f"{instruction} {self} to {type}")

    def bits(self) -> Value:
        return self.cast("bitcast", self.of("i32" if self.is_single else "i64"))

    def from_bits(self) -> Value:
        return self.cast("bitcast", self.of("float" if "i32" in self.type else "double"))

    def to_single(self) -> Value:
        return self.cast("fptrunc", self.of("float")) if "double" in self.type else self

    def to_double(self) -> Value:
        return self.cast("fpext", self.of("double")) if self.is_single else self

    def any(self) -> Value:
        return ~self.cast("bitcast", f"i{self.code.lanes}").equals(0)

    def lane(self, number: int) -> Value:
        return self.code.compute(self.element, f"extractelement {self}, i32 {number}")

    def shuffle(self, other: Value, order: Sequence[int]) -> Value:
        mask = f"<{len(order)} x i32> <{', '.join(f'i32 {index}' for index in order)}>"
        return self.code.compute(f"<{len(order)} x {self.element}>", f"shufflevector {self}, {other}, {mask}")

    def at(self, index: Value | int, element: str = "double") -> Value:
        """A pointer `index` elements further on."""
        return self.code.compute("ptr", f"getelementptr {element}, {self}, {self.code.whole(index)}")

    def load(self, type: str = "double") -> Value:
        return self.code.compute(type, f"load {type}, {self}, align 8")

    def store(self, value: Value) -> None:
        self.code.lines.append(f"store {value}, {self}, align 8")


class Variable:
    """A value that changes from one turn of a loop to the next. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        code, self.type = initial.code, initial.type
        self.slot = Value(code, "ptr", code.new_name())
        code.slots.append(f"{self.slot.name} = alloca {self.type}")
        self.set(initial)

    def get(self) -> Value:
        return self.slot.load(self.type)

    def set(self, value: Value) -> None:
        self.slot.store(value)


class Function:
    """One function, written from top to bottom."""

    def __init__(self, name: str, returns: str, argument_types: Sequence[str], lanes: int, prefix: str = "") -> None:
        self.name, self.returns, self.lanes, self.prefix = name, returns, lanes, prefix
        self.vector = f"<{lanes} x double>"
        self.arguments = [Value(self, type, f"%a{number}") for number, type in enumerate(argument_types)]
        self.slots: list[str] = []
        self.lines: list[str] = []
        self.called: dict[str, str] = {}
        self.helpers: dict[str, Function] = {}
        self._copies: Counter[Callable[..., Value]] = Counter()
        self._is_seldom_run = False
        self.flags = ""  # fast-math flags for the arithmetic that follows
        self._names = 0

    def new_name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def compute(self, type: str, instruction: str) -> Value:
        value = Value(self, type, self.new_name())
        self.lines.append(f"{value.name} = {instruction}")
        return value

    def constant(self, type: str, number: float) -> Value:
        element = _get_element(type)
        if element in ("double", "float"):
            number = ctypes.c_float(number).value if element == "float" else number  # LLVM will not round it
            text = f"0x{struct.pack('>d', number).hex()}"
        else:
            text = ("true" if number else "false") if element == "i1" else str(int(number))
        return Value(self, type, f"splat ({element} {text})" if type[0] == "<" else text)

    def real(self, number: float) -> Value:
        return self.constant(self.vector, number)

    def whole(self, number: Value | int) -> Value:
        return number if isinstance(number, Value) else self.constant("i64", number)

    def gather(self, scalars: Sequence[Value]) -> Value:
        """One vector from a scalar for each lane."""
        vector = Value(self, f"<{self.lanes} x {scalars[0].type}>", "poison")
        for lane, scalar in enumerate(scalars):
            vector = self.compute(vector.type, f"insertelement {vector}, {scalar}, i32 {lane}")
        return vector

    def number_lanes(self) -> Value:
        return self.gather([self.constant("double", lane) for lane in range(self.lanes)])

    def broadcast(self, scalar: Value) -> Value:
        first = self.gather([scalar if scalar.is_real else scalar.cast("sitofp", "double")])
        return first.shuffle(first, [0] * self.lanes)

    def call(self, returns: str, name: str, *arguments: Value) -> Value:
        self.called[name] = f"declare {returns} @{name}({', '.join(argument.type for argument in arguments)})"
        instruction = f"call {returns} @{name}({', '.join(map(str, arguments))})"
        if returns == "void":
            self.lines.append(instruction)
            return Value(self, returns, "")
        return self.compute(returns, instruction)

    def call_helper(self, emit: Callable[..., Value], *arguments: Value) -> Value:
        """`emit(*arguments)`, as a call to the one copy of that code."""
        name, type = f"{emit.__name__}_{arguments[0].element}", arguments[0].type
        if name not in self.helpers:
            helper = self.helpers[name] = Function(name, type, [type] * len(arguments), self.lanes, prefix="internal")
            helper.finish(emit(*helper.arguments))
        return self.call(type, name, *arguments)

    def inline_or_call(self, emit: Callable[..., Value], *arguments: Value) -> Value:
        """`emit(*arguments)`, inline unless it is seldom run or has many copies already."""
        if self._is_seldom_run or self._copies[emit] == _MOST_COPIES:
            return self.call_helper(emit, *arguments)
        self._copies[emit] += 1
        return emit(*arguments)

    @contextmanager
    def seldom_run(self) -> Iterator[None]:
        """For code whose time to compile matters more than its time to run."""
        self._is_seldom_run = True
        yield
        self._is_seldom_run = False

    def finish(self, value: Value) -> None:
        self.lines.append(f"ret {value}")

    def rarely_if(self, condition: Value) -> AbstractContextManager[None]:
        return self.only_if(condition, hint=", !prof !0")

    @contextmanager
    def only_if(self, condition: Value, hint: str = "") -> Iterator[None]:
        inside, after = self.new_name(), self.new_name()
        self.lines += [f"br {condition}, label {inside}, label {after}{hint}", f"{inside[1:]}:"]
        yield
        if not self.lines[-1].startswith("ret "):
            self.lines.append(f"br label {after}")
        self.lines.append(f"{after[1:]}:")

    @contextmanager
    def repeating(self, again: Callable[[], Value]) -> Iterator[None]:
        """Run the body once, and then for as long as `again` holds."""
        top, after = self.new_name(), self.new_name()
        self.lines += [f"br label {top}", f"{top[1:]}:"]
        yield
        self.lines.append(f"br {again()}, label {top}, label {after}")
        self.lines.append(f"{after[1:]}:")

    @contextmanager
    def counting(self, start: Value | int, stop: Value, step: int = 1) -> Iterator[Value]:
        """Like `for count in range(start, stop, step)`, for a range that is not empty."""
        counter = Variable(self.whole(start))
        with self.repeating(lambda: counter.get() < stop if step > 0 else counter.get() > stop):
            count = counter.get()
            yield count
            counter.set(count + step)

    def text(self) -> str:
        head = f"define {self.prefix} {self.returns} @{self.name}({', '.join(map(str, self.arguments))}) #0 {{"
        return "\n".join([head, "entry:", *self.slots, *self.lines, "}"])


def write_module(functions: Sequence[Function]) -> str:
    helpers = {name: helper for function in functions for name, helper in function.helpers.items()}
    functions = [*functions, *helpers.values()]
    defined = {function.name for function in functions}
    called = {name: line for function in functions for name, line in function.called.items() if name not in defined}
    return "\n".join(
        [
            *(function.text() for function in functions),
            *called.values(),
            # Without the widths, LLVM splits 512-bit vectors in two on some processors that have them.
            # Without the alignment, vectors that it spills to the stack straddle cache lines.
            'attributes #0 = { nounwind alignstack=64 "prefer-vector-width"="512" "min-legal-vector-width"="512" }',
            '!0 = !{!"branch_weights", i32 1, i32 10000}',
        ]
    )

"""The small language of `where` and `derive`. Expressions are parsed and walked, never run as Python."""

import ast
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name, to_label
from deltarule.data.levels import levels_of
from deltarule.data.sheet import Sheet, equal_to_any
from deltarule.files.tables.column import Cells, Floats, Mask

MOST_CHARACTERS = 100_000
_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_ORDERINGS: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "min": np.minimum,
    "max": np.maximum,
}
_PANDAS_SYNTAX = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|(&&?|\|\|?|~)""")
_LOGIC = {"&": " and ", "|": " or ", "~": " not "}


def rows_where(sheet: Sheet, condition: str, derived: Mapping[str, str]) -> Mask:
    """The rows that meet a condition, which may name columns that are still to be derived."""
    evaluator = _Evaluator(sheet, "--where", condition, tuple(derived.items()), filtering=True)
    return evaluator.evaluate(evaluator.truth, np.ones(len(sheet), bool)) == 1


def derive(sheet: Sheet, name: str, expression: str) -> Cells:
    """A new column."""
    evaluator = _Evaluator(sheet, f"--derive {name}", expression, (), filtering=False)
    column = evaluator.evaluate(evaluator.value, np.ones(len(sheet), bool))
    return Cells.from_numbers(column.per_row(column.numbers)) if column.text is None else column.pruned()


@dataclass(frozen=True)
class _Evaluator:
    """Each method gets the rows whose result counts, so that text in the others is no error."""

    sheet: Sheet
    flag: str
    text: str
    derived: tuple[tuple[str, str], ...]
    filtering: bool
    """In a filter, a comparison with a missing value is false, as in pandas. In a new column it is missing."""

    def evaluate(self, method: Callable[[ast.expr, Mask], Any], rows: Mask) -> Any:
        if len(self.text) > MOST_CHARACTERS:
            raise self.error(f"it is longer than {MOST_CHARACTERS:,} characters.")
        try:
            tree = ast.parse(_PANDAS_SYNTAX.sub(_as_python, self.text).strip(), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.error("this is not an expression. Compare with ==, and put words in quotes.") from None
        try:
            with np.errstate(all="ignore"):
                return method(tree.body, rows)
        except RecursionError:
            raise self.error("it is nested too deeply. Use `in [...]` for a long list.") from None

    def error(self, complaint: str) -> InputError:
        return InputError(f'{self.flag} "{self.text[:200]}": {complaint}')

    def value(self, node: ast.expr, rows: Mask) -> Cells:
        if (name := _name(node)) is not None:
            return self.definition(name, rows) or self.sheet.cleaned(self.column(name))
        match node:
            case ast.Constant(value=str() | int() | float() | None as constant):
                return Cells.constant(str(constant), len(self.sheet))
            case ast.IfExp(test, yes, no) | ast.Call(func=ast.Name(id="where"), args=[test, yes, no], keywords=[]):
                return self.either(test, yes, no, rows)
        return Cells(self.calculation(node, rows).astype(np.float64, copy=False))

    def calculation(self, node: ast.expr, rows: Mask) -> Any:
        match node:
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)](self.number(left, rows), self.number(right, rows))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self.number(operand, rows) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - self.truth(operand, rows)
            case ast.BoolOp(operator, operands):
                return self.logic(operands, 0 if isinstance(operator, ast.And) else 1, rows)
            case ast.Compare(first, operators, others):
                pairs = zip([first, *others], operators, others, strict=False)
                return functools.reduce(np.minimum, (self.comparison(*pair, rows) for pair in pairs))
            case (
                ast.Call(func=ast.Name(id="isna" | "notna" as test), args=[operand], keywords=[])
                | ast.Call(func=ast.Attribute(value=operand, attr="isna" | "notna" as test), args=[], keywords=[])
            ):
                column = self.value(operand, rows)
                return column.per_row(column.missing == (test == "isna"))
            case ast.Call(func=ast.Name(id=function), args=arguments, keywords=[]) if (
                function in _FUNCTIONS and len(arguments) == _FUNCTIONS[function].nin
            ):
                return _FUNCTIONS[function](*(self.number(argument, rows) for argument in arguments))
        raise self.error(
            f"{ast.unparse(node)} cannot be used. Expressions have columns, numbers, quoted words, arithmetic, "
            f"comparisons, and, or, not, in, where(condition, a, b), isna, notna, {join_words(_FUNCTIONS)}."
        )

    def column(self, name: str) -> str:
        if (column := self.sheet.find(name)) is None:
            raise self.error(
                f'{self.sheet.name} has no column "{name}".{suggest(name, self.sheet.columns)} '
                f"If it is a word to compare with, put it in quotes: '{name}'."
            )
        return column

    def definition(self, name: str, rows: Mask) -> Cells | None:
        for index, (defined, text) in enumerate(self.derived):
            if fold_name(defined) == fold_name(name):
                inner = replace(
                    self, flag=f"--derive {defined}", text=text, derived=self.derived[:index], filtering=False
                )
                return inner.evaluate(inner.value, rows)
        return None

    def file_column(self, node: ast.expr) -> str | None:
        """The input's column, if this is the name of one."""
        name = _name(node)
        if name is None or any(fold_name(defined) == fold_name(name) for defined, _ in self.derived):
            return None
        return self.column(name)

    def number(self, node: ast.expr, rows: Mask) -> Floats:
        if (name := self.file_column(node)) is not None:
            return self.sheet.numbers(name, among=rows)
        column = self.value(node, rows)
        if (column.per_row(column.words) & rows).any():
            raise self.error(f"{ast.unparse(node)} is text, where a number is needed.")
        return column.per_row(column.numbers)

    def truth(self, node: ast.expr, rows: Mask) -> Floats:
        """1, 0, or NaN for unknown."""
        return np.abs(np.sign(self.number(node, rows)))

    def logic(self, operands: list[ast.expr], decisive: int, rows: Mask) -> Floats:
        result = np.full(len(self.sheet), 1.0 - decisive)
        for operand in operands:
            undecided = result != decisive
            truth = self.truth(operand, rows & undecided)
            result = np.where(undecided & (truth != 1 - decisive), truth, result)
        return result

    def either(self, test: ast.expr, yes: ast.expr, no: ast.expr, rows: Mask) -> Cells:
        truth, count = self.truth(test, rows), len(self.sheet)
        parts = [self.value(no, rows & (truth == 0)), self.value(yes, rows & (truth == 1)), Cells.constant("", 1)]
        chosen = np.where(np.isnan(truth), 2 * count, np.arange(count) + count * (truth == 1))
        return Cells.joined(parts).take(chosen)

    def comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, rows: Mask) -> Floats:
        if type(operator) in _ORDERINGS:
            a, b = self.number(left, rows), self.number(right, rows)
            holds, unknown = _ORDERINGS[type(operator)](a, b), np.isnan(a) | np.isnan(b)
        else:
            if _constants(left) is not None:
                left, right = right, left
            if (constants := _constants(right)) is not None:
                holds, unknown = self.is_among(left, constants, rows)
            elif isinstance(operator, ast.Eq | ast.NotEq):
                both = Cells.joined([self.value(left, rows), self.value(right, rows)])
                a, b = np.split(both.per_row(levels_of(both).of_entry), 2)
                unknown = (a < 0) | (b < 0)
                holds = (a == b) & ~unknown
            else:
                raise self.error("`in` needs a list of numbers or quoted words, such as [1, 2].")
            if isinstance(operator, ast.NotEq | ast.NotIn | ast.IsNot):
                holds = ~holds
        return np.where(unknown & (not self.filtering), np.nan, holds)

    def is_among(self, node: ast.expr, constants: list[Any], rows: Mask) -> tuple[Mask, Mask]:
        column, name = self.value(node, rows), self.file_column(node)
        written = column if name is None else self.sheet.columns[name]  # so that a missing code can be named
        if name is not None and name == self.sheet.find("subject"):  # ids are text: '007' is not '7', nor 'NA' missing
            found = np.isin(written.spellings(), [text for text in constants if isinstance(text, str)])
            found |= np.isin(written.numbers, [number for number in constants if isinstance(number, int | float)])
            return written.per_row(found), np.zeros(len(written), bool)
        found = equal_to_any(written, [to_label(constant) for constant in constants])
        if "" in constants or None in constants:
            found |= column.missing
            return column.per_row(found), np.zeros(len(column), bool)
        return column.per_row(found), column.per_row(column.missing & ~found)


def _as_python(match: re.Match[str]) -> str:
    quoted, backticked, logic = match.groups()
    if logic:
        return _LOGIC[logic[0]]
    return quoted or f"_column[{backticked!r}]"


def _name(node: ast.expr) -> str | None:
    """The column that a node names: `rt`, `key_resp.rt`, or any text in backticks."""
    match node:
        case ast.Name(id=name) | ast.Subscript(value=ast.Name(id="_column"), slice=ast.Constant(value=str(name))):
            return name
        case ast.Attribute(value=owner, attr=part) if (prefix := _name(owner)) is not None:
            return f"{prefix}.{part}"
    return None


def _constants(node: ast.expr) -> list[Any] | None:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
    return list(value) if isinstance(value, list | tuple | set) else [value]

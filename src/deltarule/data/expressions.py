"""The small language of `where`, `derive` and `exclude`. Expressions are parsed and walked, never run as Python."""

import ast
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name, to_label
from deltarule.data.levels import find_ids, find_levels
from deltarule.data.roles import match_spelling
from deltarule.data.sheet import TrialSheet, match_codes
from deltarule.files.tables.column import Cells, Floats, Indices, Mask

T = TypeVar("T")

MOST_CHARACTERS = 100_000
_SHOWN_CHARACTERS = 200
_MOST_SUGGESTIONS = 2000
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
_SUMMARIES = {"mean": "mean", "median": "median", "sum": "sum", "sd": "std", "count": "count"}  # with pandas' names
_PANDAS_SYNTAX = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|(&&?|\|\|?|~)""")
_LOGIC = {"&": " and ", "|": " or ", "~": " not "}


def select_rows(sheet: TrialSheet, condition: str, derived: Mapping[str, str], option: str = "where") -> Mask:
    """The rows that meet a condition, which may name columns that are still to be derived."""
    evaluator = _Evaluator(_drop_future_roles(sheet), None, condition, tuple(derived.items()), option=option)
    kept: Mask = evaluator.evaluate(evaluator.compute_truth, np.ones(len(sheet), bool)) == 1
    return kept


def derive(sheet: TrialSheet, name: str, expression: str) -> Cells:
    """A new column."""
    evaluator = _Evaluator(_drop_future_roles(sheet), name, expression, ())
    column = evaluator.evaluate(evaluator.compute_column, np.ones(len(sheet), bool))
    return Cells.from_numbers(column.per_row(column.numbers)) if column.text is None else column.prune()


def select_subjects(sheet: TrialSheet, condition: str, subject: Indices) -> tuple[Mask, dict[str, Floats]]:
    """The rows of the subjects who meet a condition, and for each summary in it, such as `mean(rt)`, each row's."""
    evaluator = _Evaluator(sheet, None, condition, (), subject)
    met: Mask = evaluator.evaluate(evaluator.compute_truth, np.ones(len(sheet), bool)) == 1
    counts = np.bincount(subject, met)
    if ((counts > 0) & (counts < np.bincount(subject))).any():
        raise evaluator.refuse(
            f"it holds for only some of a subject's trials. Use {join_words(_SUMMARIES, last='or')}, as in "
            f'"mean(correct) < 0.55", or leave out single trials with {spell_option("where")}.'
        )
    return met, evaluator.summaries


@dataclass(frozen=True)
class _Evaluator:
    """Each method gets the rows whose result counts, so that text in the others is no error."""

    sheet: TrialSheet
    name: str | None
    """That of the new column, or None for a filter."""
    text: str
    derived: tuple[tuple[str, str], ...]
    subject: Indices | None = None
    """Each row's subject, in a condition on subjects."""
    summaries: dict[str, Floats] = field(default_factory=dict)
    option: str = "where"

    def evaluate(self, method: Callable[[ast.expr, Mask], T], rows: Mask) -> T:
        if len(self.text) > MOST_CHARACTERS:
            raise self.refuse(f"it is longer than {MOST_CHARACTERS:,} characters.")
        try:
            tree = ast.parse(_PANDAS_SYNTAX.sub(_translate_pandas_syntax, self.text).strip(), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.refuse("this is not an expression. Compare with ==, and put words in quotes.") from None
        try:
            with np.errstate(all="ignore"):
                return method(tree.body, rows)
        except RecursionError:
            raise self.refuse("it is nested too deeply. Use `in [...]` for a long list.") from None

    def refuse(self, complaint: str) -> InputError:
        text = self.text[:_SHOWN_CHARACTERS]
        option = spell_option(self.option, text) if self.name is None else spell_option("derive", {self.name: text})
        if self.subject is not None:
            option = spell_option("exclude", text)
        return InputError(f"{option}: {complaint}")

    def compute_column(self, node: ast.expr, rows: Mask) -> Cells:
        if (name := _parse_name(node)) is not None:
            return self.expand_derived(name, rows) or self.sheet.blank_missing(self.find_column(name))
        match node:
            case ast.Constant(value=str() | int() | float() | None as constant):
                return Cells.repeat(str(constant), len(self.sheet))
            case ast.IfExp(test, yes, no) | ast.Call(func=ast.Name(id="where"), args=[test, yes, no], keywords=[]):
                return self.choose(test, yes, no, rows)
        return Cells(self.calculate(node, rows).astype(np.float64, copy=False))

    def calculate(self, node: ast.expr, rows: Mask) -> Any:
        match node:
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)](self.compute_numbers(left, rows), self.compute_numbers(right, rows))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self.compute_numbers(operand, rows) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - self.compute_truth(operand, rows)
            case ast.BoolOp(operator, operands):
                return self.combine_truths(operands, 0 if isinstance(operator, ast.And) else 1, rows)
            case ast.Compare(first, operators, others):
                pairs = zip([first, *others], operators, others, strict=False)
                return functools.reduce(np.minimum, (self.compare(*pair, rows) for pair in pairs))
            case (
                ast.Call(func=ast.Name(id="isna" | "notna" as test), args=[operand], keywords=[])
                | ast.Call(func=ast.Attribute(value=operand, attr="isna" | "notna" as test), args=[], keywords=[])
            ):
                column = self.compute_column(operand, rows)
                return column.per_row(column.missing == (test == "isna"))
            case ast.Call(func=ast.Name(id=function), args=[operand], keywords=[]) if function in _SUMMARIES and (
                self.subject is not None or self.name is not None
            ):
                return self.summaries.setdefault(ast.unparse(node), self.summarise(function, operand))
            case ast.Call(func=ast.Name(id=function), args=arguments, keywords=[]) if (
                function in _FUNCTIONS and len(arguments) == _FUNCTIONS[function].nin
            ):
                return _FUNCTIONS[function](*(self.compute_numbers(argument, rows) for argument in arguments))
        raise self.refuse(
            f"{ast.unparse(node)} cannot be used. Expressions have columns, numbers, quoted words, arithmetic, "
            f"comparisons, and, or, not, in, where(condition, a, b), isna, notna, {join_words(_FUNCTIONS)}."
        )

    def summarise(self, function: str, node: ast.expr) -> Floats:
        """For each row, a summary of its subject's values, without the missing ones."""
        # With a name, a comparison with a missing value is missing, as in a derived column.
        inner, rows = replace(self, name=function), np.ones(len(self.sheet), bool)
        if function == "count":
            column = inner.compute_column(node, rows)
            values = column.per_row(np.where(column.missing, np.nan, 1))
        else:
            values = inner.compute_numbers(node, rows)
        if (subject := self.subject) is None:
            subject = find_ids(self.sheet.columns[self.sheet.require("subject")])[1]
        summary: Floats = pd.Series(values).groupby(subject).transform(_SUMMARIES[function]).to_numpy(np.float64)
        return summary

    def check_words(self, name: str, constants: list[Any]) -> None:
        """A misspelt word would keep or drop the wrong rows in silence."""
        cells, is_subject = self.sheet.columns[name], name == self.sheet.find_if_unambiguous("subject")
        for constant in constants:
            word = Cells.from_cells([str(constant)])
            if (is_subject or word.words[0]) and not word.missing[0] and not match_codes(cells, word.cells()).any():
                values = [] if cells.text is None else list(dict.fromkeys(filter(None, cells.spell_entries())))
                raise self.refuse(
                    f'no row of {self.sheet.name} has "{constant}" in column "{name}".'
                    f"{suggest(str(constant), values[:_MOST_SUGGESTIONS])} It holds {join_words(values) or 'numbers'}. "
                    "Correct the word, or leave it out."
                )

    def find_column(self, name: str) -> str:
        if (column := self.sheet.find(name)) is None:
            raise self.refuse(
                f'{self.sheet.name} has no column "{name}".{suggest(name, self.sheet.columns)} '
                f"If it is a word to compare with, put it in quotes: '{name}'."
            )
        return column

    def expand_derived(self, name: str, rows: Mask) -> Cells | None:
        for index, (defined, text) in enumerate(self.derived):
            if fold_name(defined) == fold_name(name):
                inner = _Evaluator(self.sheet, defined, text, self.derived[:index])
                return inner.evaluate(inner.compute_column, rows)
        return None

    def find_file_column(self, node: ast.expr) -> str | None:
        """The input's column, if this is the name of one."""
        name = _parse_name(node)
        if name is None or any(fold_name(defined) == fold_name(name) for defined, _ in self.derived):
            return None
        return self.find_column(name)

    def compute_numbers(self, node: ast.expr, rows: Mask) -> Floats:
        if (name := self.find_file_column(node)) is not None:
            return self.sheet.numbers(name, among=rows)
        column = self.compute_column(node, rows)
        if (column.per_row(column.words) & rows).any():
            raise self.refuse(f"{ast.unparse(node)} is text, where a number is needed.")
        return column.per_row(column.numbers)

    def compute_truth(self, node: ast.expr, rows: Mask) -> Floats:
        """1, 0, or NaN for unknown."""
        truth: Floats = np.abs(np.sign(self.compute_numbers(node, rows)))
        return truth

    def combine_truths(self, operands: list[ast.expr], decisive: int, rows: Mask) -> Floats:
        result = np.full(len(self.sheet), 1.0 - decisive)
        for operand in operands:
            undecided = result != decisive
            truth = self.compute_truth(operand, rows & undecided)
            result = np.where(undecided & (truth != 1 - decisive), truth, result)
        return result

    def choose(self, test: ast.expr, yes: ast.expr, no: ast.expr, rows: Mask) -> Cells:
        truth, count = self.compute_truth(test, rows), len(self.sheet)
        parts = [
            self.compute_column(no, rows & (truth == 0)),
            self.compute_column(yes, rows & (truth == 1)),
            Cells.repeat("", 1),
        ]
        chosen = np.where(np.isnan(truth), 2 * count, np.arange(count) + count * (truth == 1))
        return Cells.concatenate(parts).take(chosen)

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, rows: Mask) -> Floats:
        if type(operator) in _ORDERINGS:
            a, b = self.compute_numbers(left, rows), self.compute_numbers(right, rows)
            holds, unknown = _ORDERINGS[type(operator)](a, b), np.isnan(a) | np.isnan(b)
        else:
            if _parse_constants(left) is not None:
                left, right = right, left
            if (constants := _parse_constants(right)) is not None:
                holds, unknown = self.match_constants(left, constants, rows)
            elif isinstance(operator, ast.Eq | ast.NotEq):
                both = Cells.concatenate([self.compute_column(left, rows), self.compute_column(right, rows)])
                a, b = np.split(both.per_row(find_levels(both).of_entry), 2)
                unknown = (a < 0) | (b < 0)
                holds = (a == b) & ~unknown
            else:
                raise self.refuse("`in` needs a list of numbers or quoted words, such as [1, 2].")
            if isinstance(operator, ast.NotEq | ast.NotIn | ast.IsNot):
                holds = ~holds
        if self.name is None:  # in a filter, a comparison with a missing value is false, as in pandas
            return np.asarray(holds, np.float64)
        return np.where(unknown, np.nan, holds)

    def match_constants(self, node: ast.expr, constants: list[Any], rows: Mask) -> tuple[Mask, Mask]:
        column, name = self.compute_column(node, rows), self.find_file_column(node)
        written = column if name is None else self.sheet.columns[name]  # so that a missing code can be named
        if name is not None and self.name is None:
            self.check_words(name, constants)
        if name is not None and name == self.sheet.find("subject"):  # ids are text: '007' is not '7', nor 'NA' missing
            matches = np.isin(written.spell_entries(), [text for text in constants if isinstance(text, str)])
            matches |= np.isin(written.numbers, [number for number in constants if isinstance(number, int | float)])
            return written.per_row(matches), np.zeros(len(written), bool)
        matches = match_codes(written, [to_label(constant) for constant in constants])
        if "" in constants or None in constants:
            matches |= column.missing
            return column.per_row(matches), np.zeros(len(column), bool)
        return column.per_row(matches), column.per_row(column.missing & ~matches)


def _drop_future_roles(sheet: TrialSheet) -> TrialSheet:
    """Until the column that is to play a role has been derived, the role means the column that it usually does."""
    given = {role: name for role, name in sheet.given.items() if not name or match_spelling(name, sheet.columns)}
    return replace(sheet, given=given)


def _translate_pandas_syntax(match: re.Match[str]) -> str:
    quoted, backticked, logic = match.groups()
    if logic:
        return _LOGIC[logic[0]]
    return quoted or f"_column[{backticked!r}]"


def _parse_name(node: ast.expr) -> str | None:
    """The column that a node names: `rt`, `key_resp.rt`, or any text in backticks."""
    match node:
        case ast.Name(id=name) | ast.Subscript(value=ast.Name(id="_column"), slice=ast.Constant(value=str(name))):
            return name
        case ast.Attribute(value=owner, attr=part) if (prefix := _parse_name(owner)) is not None:
            return f"{prefix}.{part}"
    return None


def _parse_constants(node: ast.expr) -> list[Any] | None:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
    return list(value) if isinstance(value, list | tuple | set) else [value]

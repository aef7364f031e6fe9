"""Any function of the group's parameters, such as the difference between two learning rates, with its interval."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, suggest

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\[[^\]]*\])*(?![\w\[]|\s*\()")
NAMED_GROUPS = "as named"  # in place of the group, where an expression names its own
_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "logit": lambda x: np.log(x / (1 - x)),
}


def list_names(expression: str) -> list[str]:
    """The parameters in an expression, such as `lapse` and `learning_rate[on]`."""
    return _NAME.findall(expression)


def estimate_expressions(fit: Fit, expressions: Sequence[str]) -> pd.DataFrame:
    if fit.medians is None:
        raise InputError(
            f"This fit of {fit.model} holds no draws of the group's parameters to estimate from. Fit it again with "
            "the method em or nuts."
        )
    values: dict[str, Any] = {name: column.to_numpy() for name, column in fit.medians.items()}
    for name, held in fit.settings["held"].items():
        values[name] = values.get(held, np.nan) if isinstance(held, str) else held
    tables = [_summarise_draws(text, _draw_expression(text, values, fit.medians.index)) for text in expressions]
    return pd.concat(tables, ignore_index=True)


def tabulate_conditions(fit: Fit) -> pd.DataFrame:
    """The median in each condition that was tested within subjects, for each group. It is empty if none was."""
    overall = set(fit.group.loc[fit.group["term"] == "median", "parameter"])
    columns = () if fit.medians is None else fit.medians.items()
    tables = [_summarise_draws(str(name), draws) for name, draws in columns if name not in overall]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _draw_expression(expression: str, values: Mapping[str, Any], groups: pd.Index) -> pd.Series:
    """Every group's draws come in the same order, so one group's value can stand beside another's."""
    names = set(list_names(expression))
    of_groups = {
        f"{name}[{group}]": np.tile(np.broadcast_to(value, len(groups))[groups == group], groups.nunique())
        for group in groups.unique()
        for name, value in values.items()
        if f"{name}[{group}]" in names - set(values)
    }
    draws = pd.Series(evaluate_expression(expression, {**values, **of_groups}), groups)
    if not np.isfinite(draws).all():
        raise InputError(f'"{expression}" is not a number for some plausible values of the parameters.')
    if of_groups and names == set(of_groups):  # so it is the same in every group
        return draws[groups == groups[0]].rename({groups[0]: NAMED_GROUPS})
    return draws


def _summarise_draws(expression: str, draws: pd.Series) -> pd.DataFrame:
    by_group = draws.groupby("group", sort=False)
    columns = {"estimate": by_group.mean(), "lower": by_group.quantile(0.025), "upper": by_group.quantile(0.975)}
    table = pd.DataFrame(columns | {"probability_positive": (draws > 0).groupby("group", sort=False).mean()})
    return table.reset_index().assign(expression=expression)[["expression", "group", *table]]


def evaluate_expression(expression: str, values: Mapping[str, Any]) -> Any:
    names = list_names(expression)
    if unknown := [name for name in names if name not in values]:
        raise InputError(
            f'"{expression}": there is no parameter "{unknown[0]}".{suggest(unknown[0], values)} There are '
            f"{join_words(values, most=30)}."
        )

    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=code) if code.startswith("_"):
                return values[names[int(code[1:])]]
            case ast.Constant(value=int() | float() as number):
                return np.float64(number)
            case ast.BinOp(left=left, op=operation, right=right):
                return _OPERATIONS[type(operation)](evaluate(left), evaluate(right))
            case ast.UnaryOp(op=operation, operand=operand):
                return _OPERATIONS[type(operation)](evaluate(operand))
            case ast.Call(func=ast.Name(id=function), args=[argument], keywords=[]):
                return _OPERATIONS[function](evaluate(argument))
        raise SyntaxError

    coded = _NAME.sub(lambda name: f"_{names.index(name[0])}", expression).replace("^", "**")
    try:
        with np.errstate(all="ignore"):
            return evaluate(ast.parse(coded.strip(), mode="eval").body)
    except (SyntaxError, KeyError, ValueError, RecursionError):
        functions = join_words(name for name in _OPERATIONS if isinstance(name, str))
        raise InputError(
            f'"{expression}" cannot be read. Use parameters, numbers, + - * / ** and brackets, and {functions}.'
        ) from None

"""Options that several commands share, and the reading of NAME=VALUE."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import deltarule as dr
from deltarule.core.errors import InputError

# An option that may be given several times, with a value that may begin with a minus sign.
Repeated = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Reading the trials")
@dataclass(frozen=True)
class Reading:
    column: Repeated = None
    """ROLE=NAME: read a role, such as subject or reward, from this column. ROLE= ignores it."""
    missing: Repeated = None
    """CODE marks a missed response; COLUMN=CODE marks a missing value in that column."""
    options: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """A,B,C: every option's code, in order."""
    reset: Repeated = None
    """Learning starts afresh where this column changes, or `never`. The default is each session."""
    where: str | None = None
    """Keep only the rows where this holds, such as "rt > 0.15"."""
    derive: Repeated = None
    """NAME=EXPRESSION: add a column, such as "reward=gain + loss"."""
    encoding: str | None = None
    """That of text files, such as windows-1250. By default it is detected."""

    def read(self, sources: Sequence[object]) -> "dr.Trials":
        return dr.read(
            list(sources),
            columns=pairs("--column", self.column),
            missing=self.missing,
            options=self.options.split(",") if self.options else None,
            reset=[name for names in self.reset for name in names.split(",")] if self.reset else None,
            where=self.where,
            derive=pairs("--derive", self.derive),
            encoding=self.encoding,
        )


def pairs(option: str, given: Iterable[str] | None) -> dict[str, str]:
    by_name: dict[str, str] = {}
    for text in given or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f'{option} takes NAME=VALUE, and got "{text}".')
        if by_name.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} two values, {by_name[name]} and {value}.")
    return by_name


def values(option: str, given: Iterable[str] | None) -> dict[str, Any]:
    """`pairs`, with numbers, lists of numbers, true and false as such, and anything else as text."""
    return {name: literal(text) for name, text in pairs(option, given).items()}


def literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.casefold() in ("true", "false") else text)
    except (ValueError, SyntaxError, TypeError):
        return text

"""The reading options, checked and brought to one form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from deltarule.core.errors import InputError
from deltarule.core.labels import to_label


@dataclass(frozen=True)
class Settings:
    """What the user said about how to read the trials."""

    columns: dict[str, str]
    missing: tuple[tuple[str, str], ...]
    """Pairs of a column and a code. A bare code, which is for responses, has an empty column."""
    options: tuple[str, ...] | None
    reset: tuple[str, ...] | None
    where: str | None
    derive: dict[str, str]

    @classmethod
    def checked(cls, columns: Any, missing: Any, options: Any, reset: Any, where: Any, derive: Any) -> Self:
        """From the arguments of `read`."""
        if where is not None and not isinstance(where, str):
            raise InputError(f'where must be text, such as "rt > 0.15", but is a {type(where).__name__}.')
        return cls(
            _names("columns", columns, '{"subject": "pid"}'),
            _missing(missing),
            None if options is None else _options(options),
            None if reset is None else _reset(reset),
            where,
            _names("derive", derive, '{"reward": "gain + loss"}'),
        )

    def arguments(self) -> dict[str, Any]:
        """Those that were given, as plain values that `read` accepts and JSON can hold."""
        arguments = {
            "columns": dict(self.columns),
            "missing": [f"{name}={code}" if name or "=" in code else code for name, code in self.missing],
            "options": list(self.options or ()),
            "reset": "never" if self.reset == () else list(self.reset or ()),
            "where": self.where,
            "derive": dict(self.derive),
        }
        return {name: value for name, value in arguments.items() if value}


def _items(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _names(argument: str, value: object, example: str) -> dict[str, str]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputError(f"{argument} must be a dictionary, such as {example}, but is {value!r}.")
    if any(not str(name).strip() for name in value):
        raise InputError(f"{argument} has an entry without a name. Write it like {example}.")
    return {str(name).strip(): "" if text is None else str(text).strip() for name, text in value.items()}


def _missing(missing: object) -> tuple[tuple[str, str], ...]:
    if missing is None:
        return ()
    if isinstance(missing, Mapping):
        return tuple((str(name), to_label(code)) for name, codes in missing.items() for code in _items(codes))
    pairs = (str(item).split("=", 1) if "=" in str(item) else ("", item) for item in _items(missing))
    return tuple((name.strip(), to_label(code)) for name, code in pairs)


def _options(options: object) -> tuple[str, ...]:
    labels = tuple(map(to_label, options.split(",") if isinstance(options, str) else _items(options)))
    if len(labels) < 2 or "" in labels or len(set(labels)) < len(labels):
        raise InputError(
            f"The options must be two or more different codes, as in --options 1,2,3, but are {options!r}."
        )
    return labels


def _reset(reset: object) -> tuple[str, ...]:
    names = tuple(name.strip() for item in _items(reset) for name in str(item).split(","))
    if "never" not in map(str.lower, names):
        return names
    if len(names) > 1:
        raise InputError("--reset never cannot be combined with a column to reset at. Give one or the other.")
    return ()

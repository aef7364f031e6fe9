"""The reading options, checked and brought to one form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.core.labels import to_label


@dataclass(frozen=True)
class ReadSettings:
    """What the user said about how to read the trials."""

    columns: dict[str, str]
    missing: tuple[tuple[str, str], ...]
    """Pairs of a column and a code. A bare code, which is for responses, has an empty column."""
    options: tuple[str, ...] | None
    reset: tuple[str, ...] | None
    where: str | None
    derive: dict[str, str]
    encoding: str | None

    @classmethod
    def parse(
        cls,
        columns: object,
        missing: object,
        options: object,
        reset: object,
        where: object,
        derive: object,
        encoding: object,
    ) -> Self:
        """From the arguments of `read`."""
        if where is not None and not isinstance(where, str):
            raise InputError(f'where must be text, such as "rt > 0.15", but is a {type(where).__name__}.')
        return cls(
            _parse_names("columns", columns, '{"subject": "pid"}'),
            _parse_missing(missing),
            None if options is None else _parse_options(options),
            None if reset is None else _parse_reset(reset),
            where,
            _parse_names("derive", derive, '{"reward": "gain + loss"}'),
            None if encoding is None else _parse_encoding(encoding),
        )

    def to_arguments(self) -> dict[str, Any]:
        """Those that were given, as plain values that `read` accepts and JSON can hold."""
        arguments = {
            "columns": dict(self.columns),
            "missing": [f"{name}={code}" if name or "=" in code else code for name, code in self.missing],
            "options": list(self.options or ()),
            "reset": "never" if self.reset == () else list(self.reset or ()),
            "where": self.where,
            "derive": dict(self.derive),
            "encoding": self.encoding,
        }
        return {name: value for name, value in arguments.items() if value}

    def combine(self, further: Self) -> Self:
        """These settings, with further ones added."""
        if further.encoding not in (None, self.encoding):
            raise InputError("These trials are decoded already. Give the encoding when you read their file.")
        where = f"({self.where}) and ({further.where})" if self.where and further.where else self.where or further.where
        return replace(
            self,
            columns=self.columns | further.columns,
            missing=self.missing + further.missing,
            options=further.options or self.options,
            reset=self.reset if further.reset is None else further.reset,
            where=where,
            derive=self.derive | further.derive,
        )


def _parse_encoding(encoding: object) -> str:
    try:
        "text".encode(str(encoding))
    except (LookupError, ValueError):
        example = spell_option("encoding", "windows-1250")
        raise InputError(f'There is no text encoding "{encoding}". Name one as in {example}.') from None
    return str(encoding)


def _list_items(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _parse_names(argument: str, value: object, example: str) -> dict[str, str]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputError(f"{argument} must be a dictionary, such as {example}, but is {value!r}.")
    if any(not str(name).strip() for name in value):
        raise InputError(f"{argument} has an entry without a name. Write it like {example}.")
    return {str(name).strip(): "" if text is None else str(text).strip() for name, text in value.items()}


def _parse_missing(missing: object) -> tuple[tuple[str, str], ...]:
    if missing is None:
        return ()
    if isinstance(missing, Mapping):
        return tuple((str(name), to_label(code)) for name, codes in missing.items() for code in _list_items(codes))
    pairs = (str(item).split("=", 1) if "=" in str(item) else ("", item) for item in _list_items(missing))
    return tuple((name.strip(), to_label(code)) for name, code in pairs)


def _parse_options(options: object) -> tuple[str, ...]:
    labels = tuple(map(to_label, options.split(",") if isinstance(options, str) else _list_items(options)))
    if len(labels) < 2 or "" in labels or len(set(labels)) < len(labels):
        example = spell_option("options", (1, 2, 3))
        raise InputError(f"The options must be two or more different codes, as in {example}, but are {options!r}.")
    return labels


def _parse_reset(reset: object) -> tuple[str, ...]:
    names = tuple(name.strip() for item in _list_items(reset) for name in str(item).split(","))
    if "never" not in map(str.lower, names):
        return names
    if len(names) > 1:
        raise InputError(
            f"{spell_option('reset', 'never')} cannot be combined with a column to reset at. Give only one."
        )
    return ()

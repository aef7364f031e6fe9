"""The one error that bad input raises, and help with wording it."""

import difflib
from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """Something the user gave cannot be used. The message says where, what and how to fix it.

    Example:
        >>> try:
        ...     dr.model("delt")
        ... except dr.InputError as error:
        ...     print(error)
        There is no model "delt". Did you mean "delta"? ...
    """


def join_words(items: Iterable[object], most: int = 12, last: str = "and") -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """` Did you mean "x"?` for the known name nearest to `name`, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=cutoff)
    return f' Did you mean "{by_lower_case[near[0]]}"?' if near else ""


def check_whole(name: str, value: object, least: int, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < least or (most is not None and int(value) > most):
        limit = "" if most is None else f" to {most:,}"
        raise InputError(f"{name} is {value!r}; it must be a whole number from {least}{limit}.")


def pluralise(count: int, noun: str) -> str:
    """`1 trial`, `4,934 trials`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""With several models, an option that names a parameter or a setting goes to those that have it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from deltarule.core.errors import InputError, join_words, suggest

Value = TypeVar("Value")


def route_options(
    option: str, given: Mapping[str, Value], takers: Sequence[Collection[str]], to_name: Callable[[str], str] = str
) -> list[dict[str, Value]]:
    """For each taker, the entries whose name it has. An entry that nobody takes is an error.

    `option` is how the user spelt the option, and `to_name` finds the name in a key such as `salience[A]`.
    """
    known = list(dict.fromkeys(name for taker in takers for name in taker))
    if unknown := [name for name in map(to_name, given) if name not in known]:
        choices = f"It can be {join_words(known, most=30, last='or')}." if known else "There are none to give."
        raise InputError(f'{option.rstrip("=")}: there is no "{unknown[0]}".{suggest(unknown[0], known)} {choices}')
    return [{key: value for key, value in given.items() if to_name(key) in taker} for taker in takers]

"""Praat's text files are streams of strings, numbers and <choices>; labels, comments and line breaks mean nothing."""

import itertools
import math
import re

from deltarule.core.errors import InputError
from deltarule.core.labels import NUMBER

# What is skipped, and then one token. The last token is empty.
_TOKEN = re.compile(r"""(?:\s++|![^\n]*+|(?!\.\d)[^\s"<\d+\-]\S*+)*+("(?:[^"]++|"")*+"|<[^>]*+>|\S*+)""")
_REAL = re.compile(f"({NUMBER})(?:/({NUMBER})|(%))?")


class PraatTokens:
    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self.tokens: list[str] = _TOKEN.findall(text)
        self.taken = 0

    def locate(self, position: int) -> str:
        """Where the token at this position stands."""
        match = next(itertools.islice(_TOKEN.finditer(self.text), position, None))
        line = self.text.count("\n", 0, min(match.start(1), len(self.text.rstrip()))) + 1
        return f"{self.name}, line {line}"

    def take_string(self, what: str) -> str:
        token = self._take()
        if len(token) < 2 or token[0] != '"' or token[-1] != '"':
            raise self.explain_unexpected(f"{what}, in quotes")
        return token[1:-1].replace('""', '"')

    def take_choice(self, what: str) -> str:
        token = self._take()
        if not (token.startswith("<") and token.endswith(">")):
            raise self.explain_unexpected(what)
        return token[1:-1]

    def take_number(self, what: str, low: float = -1e100, high: float = 1e100) -> float:
        number = _parse_real(self._take())
        if not low <= number <= high:
            raise self.explain_unexpected(what)
        return number

    def take_whole(self, what: str, low: int = 0, high: float = math.inf) -> int:
        number = self.take_number(what, low, min(high, len(self.text)))
        if not number.is_integer():
            raise self.explain_unexpected(what)
        return int(number)

    def take_numbers(self, count: int, what: str, largest: float) -> list[float]:
        try:
            numbers = list(map(float, self.tokens[self.taken : self.taken + count]))
        except ValueError:
            numbers = []
        if len(numbers) < count or not math.hypot(*numbers) <= largest:
            first = self.taken
            try:
                return [self.take_number(what, -largest, largest) for _ in range(count)]
            except InputError:
                self._refuse_word(first, what)
                raise
        self.taken += count
        return numbers

    def explain_unexpected(self, what: str) -> InputError:
        """About the token just taken."""
        at = self.taken - 1
        if not self.tokens[at]:
            return InputError(f"{self.locate(at)}: the file ends before {what}. Check the counts, or save it again.")
        return InputError(
            f"{self.locate(at)}: found {self.tokens[at][:40]}, expected {what}. Correct it, or look above it for a "
            "count that is wrong or a value that is missing or is not a number."
        )

    def _refuse_word(self, first: int, what: str) -> None:
        """A bare word is skipped as a label, so one on the line of a row that came up short is the likely cause."""
        matches = itertools.islice(_TOKEN.finditer(self.text), first, self.taken)
        for at, match in enumerate(matches, first):
            if word := re.split("[\n!]", self.text[match.start() : match.start(1)])[0].strip():
                raise InputError(f'{self.locate(at - 1)}: found "{word[:40]}", expected {what}. Write a whole number.')

    def _take(self) -> str:
        self.taken += 1
        return self.tokens[self.taken - 1]


def _parse_real(token: str) -> float:
    match = _REAL.fullmatch(token)
    divisor = 0.0 if match is None else 100.0 if match[3] else float(match[2] or 1)
    return float(match[1]) / divisor if match and divisor else math.nan

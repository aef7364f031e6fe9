"""Reads one phase, such as `10AB+/10C-`."""

import re
from typing import NoReturn

from deltarule.conditioning.design import MOST_TRIALS, Order, Phase, TrialType
from deltarule.core.errors import InputError

_MINUS = "-\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}"  # word processors change a typed one
_SPACE = re.compile(r"\s*")
_RANDOM = re.compile(r"rand\s*(?=/|$)", re.IGNORECASE)
_COUNT = re.compile(r"([0-9]*)\s*")
_CUE = re.compile(r"([^\W\d_])|\(\s*([^\W\d]\w*)\s*\)")
_WORD = re.compile(r"[^\W\d_]?[a-z]{3}")
_SIGN = re.compile(rf"\s*([{_MINUS}+]?)\s*")
_SHOWN = 40  # characters on either side of a mistake


class Cell:
    """The part of a line that holds one phase. `place` says where the line is from."""

    def __init__(self, line: str, start: int, end: int, place: str) -> None:
        self.line, self.at, self.end, self.place = line, start, end, place

    def phase(self, order: Order) -> Phase:
        items = []
        self._take(_SPACE)
        while self.at < self.end:
            if self._take(_RANDOM):
                order = "random"
            else:
                items.append((self._count(), self._trial()))
            if self.at < self.end:
                if self.line[self.at] != "/":
                    self._fail('"/" before the next kind of trial, or "|" before the next phase')
                self.at += 1
                self._take(_SPACE)
                if self.at == self.end:
                    self._fail('a trial such as 10A+ after "/"')
        return Phase(tuple(item for item in items if item[0]), order)

    def _count(self) -> int:
        start, match = self.at, self._take(_COUNT)
        digits = match[1] if match else ""
        if len(digits) > 18:
            self._refuse(f"that is more than the limit of {MOST_TRIALS:,} (10 million) trials.", start)
        return int(digits or 1)

    def _trial(self) -> TrialType:
        cues: list[str] = []
        while True:
            start = self.at
            if _WORD.match(self.line, start, self.end):
                self._refuse("each letter is a cue. Put a longer name in brackets, as in 10(tone)(light)+.", start)
            if not (match := self._take(_CUE)):
                break
            name = match[1] or match[2]
            cues.append(name.upper() if len(name) == 1 else name)
            if cues[-1] in cues[:-1]:
                self._refuse(f"the cue {cues[-1]} is in this trial twice.", start)
        if self.line.startswith("(", self.at, self.end):
            self._refuse('a name in brackets is one word and ends with ")", as in (tone).', self.at)
        if not cues:
            self._fail("a cue: a letter, or a name in brackets such as (tone)")
        sign = self._take(_SIGN)
        return TrialType(tuple(sorted(cues)), float(bool(sign and sign[1] == "+")))

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.line, self.at, self.end):
            self.at = match.end()
        return match

    def _fail(self, expected: str) -> NoReturn:
        found = f'"{self.line[self.at]}"' if self.at < len(self.line) else "nothing"
        self._refuse(f"found {found}, expected {expected}.", self.at)

    def _refuse(self, problem: str, at: int) -> NoReturn:
        first = max(at - _SHOWN, 0)
        shown = re.sub(r"\s", " ", self.line[first : at + _SHOWN])
        raise InputError(f"{self.place}, character {at + 1}: {problem}\n    {shown}\n    {' ' * (at - first)}^")


def phases_in(line: str, place: str, order: Order, start: int = 0) -> list[Phase]:
    """The phases that `|` separates, from the character at `start` on."""
    phases = []
    for part in line[start:].split("|"):
        phases.append(Cell(line, start, start + len(part), place).phase(order))
        start += len(part) + 1
    return phases

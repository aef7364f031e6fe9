"""Reads one phase, such as PALMS's `rand/10AB+/10C-` or calmr's `!10AB>(US)/10C`."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal, NoReturn, TypeAlias

from deltarule.catalogue.designs.design import MOST_CUES, MOST_PERIODS, MOST_TRIALS, SHORT_CUE, Period, Phase, TrialType
from deltarule.core.errors import InputError
from deltarule.core.labels import DASHES, NUMBER

Order: TypeAlias = Literal["listed", "interleaved", "random"]
Notation: TypeAlias = Literal["palms", "calmr"]

_MINUS = f"-{DASHES}"
_PALMS_SETTINGS = {"beta": "learning_rate", "lambda": "asymptote", "lamda": "asymptote"}
_SPACE = re.compile(r"[\s!]*")
_RANDOM = re.compile(r"rand\s*(?=/|$)", re.IGNORECASE)
_CONTEXT = re.compile(rf"context\s*=\s*(?:\(?([^\W\d]\w+)\)?|({SHORT_CUE}))\s*", re.IGNORECASE)
_SETTING = re.compile(r"([a-z_]{2,}(?:\.[^=/\s]+)?)\s*=\s*", re.IGNORECASE)
_NUMBER = re.compile(rf"({NUMBER})\s*")
_COUNT = re.compile(r"(#?)([0-9]*)\s*")
_MARKS = re.compile(r"[#!]*")
_CUE = re.compile(rf"({SHORT_CUE})|\(\s*([^\W\d]\w*)\s*\)")
_EMPTY = re.compile(r"\(\s*\)#?")
_WORD = re.compile(r"[^\W\d_]?[a-z]{3}")
_THEN = re.compile(r"\s*>\s*")
_SIGN = re.compile(rf"\s*(\+\+?(?:\{{({NUMBER})\}})?|[{_MINUS}])")
_MOST_DIGITS = 18  # a longer count might not fit in 64 bits
_ABBREVIATIONS = "CS|US|CTX|ITI"
_SHOWN = 40  # characters on either side of a mistake


@dataclass(frozen=True)
class Conventions:
    """How to read a design. Both notations take each other's marks, so they differ only in order and in case."""

    notation: Notation
    order: Order | None
    outcome: str
    context: str | None
    configural: bool


@dataclass(frozen=True)
class PhaseText:
    """The part of a line that holds one phase. `place` says where the line is from."""

    line: str
    start: int
    end: int
    place: str

    @property
    def text(self) -> str:
        return self.line[self.start : self.end].strip()

    def detect_notations(self, outcome: str) -> set[Notation]:
        """Those whose marks it has."""
        marks: dict[Notation, str] = {
            "palms": rf"[{_MINUS}+'^]|(^|/)\s*(rand\s*(/|$)|(beta|lamb?da)\s*=)",
            "calmr": rf"[>!#]|\(\s*{re.escape(outcome)}\s*\)",
        }
        trials = re.sub(rf"=\s*{NUMBER}", "=", self.text)
        return {name for name, pattern in marks.items() if re.search(pattern, trials, re.IGNORECASE)}

    def find_words(self) -> list[str]:
        """The usual abbreviations that it has outside brackets, where each letter is a cue."""
        letters = re.sub(r"\([^)]*\)|[\w.]+\s*=", " ", self.text)
        return re.findall(_ABBREVIATIONS, letters.upper())

    def parse(self, conventions: Conventions) -> Phase:
        return _PhaseReader(self, conventions).parse()

    def refuse(self, problem: str, at: int) -> NoReturn:
        first = max(at - _SHOWN, 0)
        shown = re.sub(r"\s", " ", self.line[first : at + _SHOWN])
        raise InputError(f"{self.place}, character {at + 1}: {problem}\n    {shown}\n    {' ' * (at - first)}^")


def split_phases(line: str, place: str, start: int = 0) -> list[PhaseText]:
    """The phases that `|` separates, from the character at `start` on."""
    cells, line = [], line.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    for part in line[start:].split("|"):
        cells.append(PhaseText(line, start, start + len(part), place))
        start += len(part) + 1
    return cells


class _PhaseReader:
    def __init__(self, cell: PhaseText, conventions: Conventions) -> None:
        self.cell, self.conventions, self.at = cell, conventions, cell.start

    def parse(self) -> Phase:
        conventions, context, order = self.conventions, self.conventions.context, self.conventions.order
        items, settings = [], dict[str, float]()
        self._take(_SPACE)
        while self.at < self.cell.end:
            if self._take(_RANDOM):
                order = "random"
            elif match := self._take(_CONTEXT):
                context = self._fold_case(match[1] or match[2])
            elif match := self._take(_SETTING):
                name, number = _PALMS_SETTINGS.get(match[1].lower(), match[1]), self._take(_NUMBER)
                if not (number and math.isfinite(float(number[1]))):
                    self._fail("a number such as 0.5")
                if settings.setdefault(name, float(number[1])) != float(number[1]):
                    self.cell.refuse(f"this phase has already set {match[1]}.", match.start())
            else:
                items.append(self._read_item())
            self._close_item()
        is_marked, changed = "!" in self.cell.text, tuple(sorted(settings.items()))
        if changed or context or conventions.configural:
            items = [
                (n, replace(kind, settings=changed).add_cues(context, conventions.configural)) for n, kind in items
            ]
        interleaved = order == "interleaved" if order else is_marked or conventions.notation == "calmr"
        return Phase.arrange(items, interleaved, is_marked or order == "random")

    def _close_item(self) -> None:
        self._take(_SPACE)
        if self.at < self.cell.end:
            if self.cell.line[self.at] != "/":
                self._fail('"/" before the next kind of trial, or "|" before the next phase')
            self.at += 1
            self._take(_SPACE)
            if self.at == self.cell.end and self.conventions.notation == "palms":  # calmr allows it
                self._fail('a trial such as 10A+ after "/"')

    def _read_item(self) -> tuple[int, TrialType]:
        start, count = self.at, self._take(_COUNT)
        digits = count[2] if count else ""
        if len(digits) > _MOST_DIGITS:
            self.cell.refuse(f"that is more than the limit of {MOST_TRIALS:,} (10 million) trials.", start)
        periods = [self._read_period()]
        while self._take(_THEN):
            periods.append(self._read_period())
            if len(periods) > MOST_PERIODS:
                self.cell.refuse(f"a trial may have up to {MOST_PERIODS} periods.", start)
        sign = self._take(_SIGN)
        is_probe = "#" in self.cell.line[start : self.at]
        if not sign:
            is_named = self.conventions.notation == "calmr" or any(period.has_outcome for period in periods)
            kind = TrialType(tuple(periods), is_probe=is_probe, outcome=self.conventions.outcome if is_named else None)
            return int(digits or 1), kind
        if any(period.has_outcome for period in periods):
            self.cell.refuse(
                f"write the outcome as a sign or as ({self.conventions.outcome}), not both.", sign.start(1)
            )
        if not math.isfinite(magnitude := float(sign[2] or 1)):
            self.cell.refuse("that outcome is too large.", sign.start(2))
        if sign[1].startswith("+"):
            periods.append(Period((), True))
        return int(digits or 1), TrialType(tuple(periods), magnitude, is_probe, sign[1].startswith("++"))

    def _read_period(self) -> Period:
        names: list[str] = []
        outcome = self.conventions.outcome.casefold()
        while self._take(_MARKS):
            start = self.at
            if not names and self._take(_EMPTY):
                return Period(())
            if _WORD.match(self.cell.line, start, self.cell.end):
                self.cell.refuse("each letter is a cue. Put a longer name in brackets, as in 10(tone)(light)+.", start)
            if not (match := self._take(_CUE)):
                break
            names.append(self._fold_case(match[1] or match[2]))
            if len(names) > MOST_CUES + 1:  # one may be the outcome
                self.cell.refuse(f"a design may have up to {MOST_CUES} cues.", start)
            if names[-1] in names[:-1]:
                self.cell.refuse(f"the cue {names[-1]} is in this trial twice.", start)
            if names[-1].casefold().startswith(f"{outcome}_"):
                self.cell.refuse("these models have one outcome. Give it a size with a sign, as in 10A+{0.5}.", start)
        if self.cell.line.startswith("(", self.at, self.cell.end):
            self.cell.refuse('a name in brackets is one word and ends with ")", as in (tone).', self.at)
        if not names:
            self._fail("a cue: a letter, or a name in brackets such as (tone)")
        cues = sorted(name for name in names if name.casefold() != outcome)
        if "US" in self.cell.line[max(self.at - 2, self.cell.start) : self.at] and self.conventions.notation == "calmr":
            self.cell.refuse("this reads as the cues U and S. For the outcome, write (US).", self.at - 2)
        return Period(tuple(cues), len(cues) < len(names))

    def _fold_case(self, written: str) -> str:
        return written.upper() if self.conventions.notation == "palms" and re.fullmatch(SHORT_CUE, written) else written

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.cell.line, self.at, self.cell.end):
            self.at = match.end()
        return match

    def _fail(self, expected: str) -> NoReturn:
        character = f'"{self.cell.line[self.at]}"' if self.at < len(self.cell.line) else "nothing"
        self.cell.refuse(f"found {character}, expected {expected}.", self.at)

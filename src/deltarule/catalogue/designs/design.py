"""What an experiment presents, whichever notation it was written in."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deltarule.core.errors import InputError

MOST_TRIALS = 10_000_000
MOST_CUES = 100
MOST_CHARACTERS = 1_000_000
MOST_PERIODS = 12
SHORT_CUE = r"[^\W\d_]'*(?:\^[0-9]+)?"  # A, A' and A^12 need no brackets


class Period(NamedTuple):
    cues: tuple[str, ...]  # sorted
    has_outcome: bool = False


class Step(NamedTuple):
    """One call of a model's `step`, and so one row of a trial file."""

    cues: tuple[str, ...]
    reward: float  # the outcome comes in this period or the next
    together: bool  # it comes in this one
    follows: bool  # this is not the trial's first period
    continues: bool  # nor its last


TIMING = Step._fields[2:]


@dataclass(frozen=True)
class TrialType:
    """`A+` is two periods: the cue, and then the outcome.

    Attributes:
        settings: The parameters that its phase changes, and their values.
        outcome: The outcome's name, if it was written as a stimulus and not as a sign.
    """

    periods: tuple[Period, ...]
    magnitude: float = 1.0
    is_probe: bool = False
    is_doubled: bool = False
    settings: tuple[tuple[str, float], ...] = ()
    outcome: str | None = field(default=None, compare=False)

    @cached_property
    def cues(self) -> tuple[str, ...]:
        return tuple(sorted({cue for period in self.periods for cue in period.cues}))

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """One for each period, except that an outcome at the very end is just the reward of the period before."""
        periods = self.periods
        is_merged = len(periods) > 1 and periods[-1] == Period((), True) and not periods[-2].has_outcome
        last = len(periods) - (2 if is_merged else 1)
        steps = []
        for at, (cues, together) in enumerate(periods[: last + 1]):
            is_rewarded = any(period.has_outcome for period in periods[at : at + 2])
            steps.append(Step(cues, self.magnitude if is_rewarded else 0.0, together, at > 0, at < last))
        return tuple(steps)

    @property
    def is_serial(self) -> bool:
        return len(self.steps) > 1

    def add_cues(self, context: str | None, configural: bool) -> "TrialType":
        """With a context beside the cues, and with a cue of its own for each compound."""

        def extend(cues: tuple[str, ...]) -> tuple[str, ...]:
            present = sorted({*cues, context} if context else cues)
            if configural and len(present) > 1:
                present.append(name_configural_cue(present))
            return tuple(sorted(present))

        kept = len(self.steps)
        periods = [period._replace(cues=extend(period.cues)) for period in self.periods[:kept]]
        return replace(self, periods=(*periods, *self.periods[kept:]))

    def __str__(self) -> str:
        mark = "#" if self.is_probe else ""
        if self.outcome:
            outcome = _bracket(self.outcome)
            return mark + ">".join(write_cues(cues) + (outcome if has else "") or "()" for cues, has in self.periods)
        if self.periods[-1].has_outcome:
            sign = ("++" if self.is_doubled else "+") + ("" if self.magnitude == 1 else f"{{{self.magnitude:g}}}")
        else:
            sign = "" if self.is_probe else "-"
        return mark + ">".join(write_cues(step.cues) or "()" for step in self.steps) + sign


def write_cues(cues: tuple[str, ...]) -> str:
    """A compound as a design would have it."""
    return "".join(_bracket(cue) for cue in cues if not list_elements(cue))


def name_configural_cue(elements: list[str]) -> str:
    return f"q({' '.join(elements) if any(_bracket(cue) != cue for cue in elements) else ''.join(elements)})"


def list_elements(cue: str) -> list[str]:
    """The cues whose compound a configural cue stands for; none for any other cue."""
    if not cue.startswith("q("):
        return []
    return cue[2:-1].split() if " " in cue else re.findall(SHORT_CUE, cue[2:-1])


def _bracket(cue: str) -> str:
    return cue if re.fullmatch(SHORT_CUE, cue) else f"({cue})"


@dataclass(frozen=True)
class Phase:
    """The trials are dealt into `blocks` equal blocks. Within each they run as listed, or at random."""

    items: tuple[tuple[int, TrialType], ...]  # how many of which
    blocks: int = 1
    is_random: bool = False

    @classmethod
    def arrange(cls, items: list[tuple[int, TrialType]], interleaved: bool, shuffled: bool) -> "Phase":
        items = [item for item in items if item[0]]
        matters = len({kind for _, kind in items}) > 1 and not all(kind.is_probe for _, kind in items)
        blocks = math.gcd(*(count for count, _ in items)) if interleaved and matters else 1
        return cls(tuple(items), blocks, shuffled and matters)

    @cached_property
    def length(self) -> int:
        return sum(count for count, _ in self.items)

    def __str__(self) -> str:
        settings = [f"{name}={value:g}" for _, kind in self.items[:1] for name, value in kind.settings]
        text = "/".join(settings + [f"{count}{kind}" for count, kind in self.items])
        return ("!" if self.blocks > 1 or self.items[0][1].outcome else "rand/") + text if self.is_random else text


@dataclass(frozen=True)
class Design:
    """Each group starts afresh, and carries what it has learnt from one phase to the next.

    Attributes:
        averages_phases: After a random phase, every run goes on from the mean of the runs' states, as in PALMS.
        keys: For each group of a PALMS file, the `@` lines above it.
        notes: Where the text may not mean what its writer meant.
    """

    groups: Mapping[str, tuple[Phase, ...]]
    averages_phases: bool = False
    keys: Mapping[str, Mapping[str, str]] | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        total = sum(map(self.count_trials, self.groups))
        if not total:
            raise InputError('The design has no trials. Write one such as "10A+ | 10AB+".')
        if total > MOST_TRIALS:
            raise InputError(f"The design has {total:,} trials, and the limit is {MOST_TRIALS:,} (10 million).")
        if not 0 < len(self.cues) <= MOST_CUES:
            raise InputError(f"The design has {len(self.cues):,} cues, and needs from 1 to {MOST_CUES}.")

    @cached_property
    def types(self) -> dict[TrialType, int]:
        """The kinds of trial, numbered as they first appear."""
        kinds = (kind for phases in self.groups.values() for phase in phases for _, kind in phase.items)
        return {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}

    @cached_property
    def shuffled_types(self) -> list[TrialType]:
        """The kinds of trial that appear in a random phase."""
        phases = (phase for phases in self.groups.values() for phase in phases if phase.is_random)
        return sorted({kind for phase in phases for _, kind in phase.items}, key=self.types.__getitem__)

    @cached_property
    def most_steps(self) -> int:
        return max(len(kind.steps) for kind in self.types)

    @cached_property
    def cues(self) -> tuple[str, ...]:
        return tuple(sorted({cue for kind in self.types for cue in kind.cues}))

    @cached_property
    def timing(self) -> tuple[str, ...]:
        """The columns, besides cues and reward, that it takes to describe these trials."""
        return tuple(name for name in TIMING if any(getattr(step, name) for kind in self.types for step in kind.steps))

    def count_trials(self, group: str) -> int:
        return sum(phase.length for phase in self.groups[group])

    def order_trials(self, group: str, rng: np.random.Generator | None = None) -> np.ndarray:
        """The number of each trial's kind. Without `rng`, nothing is shuffled."""
        parts = [np.empty(0, np.intp)]
        for phase in (phase for phase in self.groups[group] if phase.length):
            block = np.repeat([self.types[x] for _, x in phase.items], [n // phase.blocks for n, _ in phase.items])
            blocks = np.tile(block, (phase.blocks, 1))
            parts.append((rng.permuted(blocks, axis=1) if rng and phase.is_random else blocks).ravel())
        return np.concatenate(parts)

    def number_phases(self, group: str) -> np.ndarray:
        """Each trial's phase, from 1."""
        lengths = [phase.length for phase in self.groups[group]]
        return np.repeat(np.arange(1, len(lengths) + 1), lengths)

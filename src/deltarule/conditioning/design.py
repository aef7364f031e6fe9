"""What an experiment presents, whichever notation it was written in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError

MOST_TRIALS = 10_000_000
MOST_CUES = 100

Order: TypeAlias = Literal["listed", "interleaved", "random"]


@dataclass(frozen=True)
class TrialType:
    cues: tuple[str, ...]  # sorted
    reward: float

    def __str__(self) -> str:
        return "".join(cue if len(cue) == 1 else f"({cue})" for cue in self.cues) + ("+" if self.reward else "-")


@dataclass(frozen=True)
class Phase:
    items: tuple[tuple[int, TrialType], ...]  # how many of which
    order: Order = "listed"

    @cached_property
    def length(self) -> int:
        return sum(count for count, _ in self.items)

    @property
    def is_random(self) -> bool:
        return self.order == "random" and len({kind for _, kind in self.items}) > 1

    def __str__(self) -> str:
        return "/".join(["rand"] * self.is_random + [f"{count}{kind}" for count, kind in self.items])


@dataclass(frozen=True)
class Design:
    """Each group starts afresh, and carries what it has learnt from one phase to the next."""

    groups: Mapping[str, tuple[Phase, ...]]

    def __post_init__(self) -> None:
        total = sum(map(self.length, self.groups))
        if not total:
            raise InputError('The design has no trials. Write one such as "10A+ | 10AB+".')
        if total > MOST_TRIALS:
            raise InputError(f"The design has {total:,} trials, and the limit is {MOST_TRIALS:,} (10 million).")
        if len(self.cues) > MOST_CUES:
            raise InputError(f"The design has {len(self.cues):,} cues, and the limit is {MOST_CUES}.")

    @cached_property
    def types(self) -> dict[TrialType, int]:
        """The kinds of trial, numbered as they first appear."""
        kinds = (kind for phases in self.groups.values() for phase in phases for _, kind in phase.items)
        return {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}

    @cached_property
    def cues(self) -> tuple[str, ...]:
        return tuple(sorted({cue for kind in self.types for cue in kind.cues}))

    def length(self, group: str) -> int:
        return sum(phase.length for phase in self.groups[group])

    def type_table(self) -> pd.DataFrame:
        """A row for each kind of trial, as a trial file would have it."""
        if all(len(cue) == 1 and cue.isupper() for cue in self.cues):
            cells = ["".join(kind.cues) for kind in self.types]
        else:  # a lone name in capitals gets a separator too, or its letters would be read as cues
            cells = [
                "+".join(kind.cues) + "+" * (len(kind.cues) == 1 and kind.cues[0].isupper()) for kind in self.types
            ]
        return pd.DataFrame({"cues": cells, "reward": [kind.reward for kind in self.types]})

    def sequences(self, group: str, runs: int, rng: np.random.Generator) -> np.ndarray:
        """The number of each trial's kind, with a row for each run."""
        kinds, first = np.empty((runs, self.length(group)), np.intp), 0
        for phase in (phase for phase in self.groups[group] if phase.length):
            counts = np.array([count for count, _ in phase.items])
            blocks = math.gcd(*counts) if phase.order == "interleaved" else 1
            own = kinds[:, first : first + phase.length]
            own[:] = np.tile(np.repeat([self.types[kind] for _, kind in phase.items], counts // blocks), blocks)
            if phase.is_random:
                rng.permuted(own, axis=1, out=own)
            first += phase.length
        return kinds

    def phase_numbers(self, group: str) -> np.ndarray:
        """Each trial's phase, from 1."""
        lengths = [phase.length for phase in self.groups[group]]
        return np.repeat(np.arange(1, len(lengths) + 1), lengths)

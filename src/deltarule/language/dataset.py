"""What a model needs from trials, whether they come from a file or from a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, cast

import numpy as np

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import to_label
from deltarule.core.structure import Structure


class Dataset(Protocol):
    """The facts about a study's columns that shape a model."""

    @property
    def name(self) -> str: ...
    @property
    def options(self) -> tuple[str, ...] | None: ...
    @property
    def reset(self) -> tuple[str, ...] | None: ...
    def has(self, name: str) -> bool: ...
    def column_of(self, name: str) -> str: ...
    def is_text(self, name: str) -> bool: ...
    def levels(self, name: str, response: bool = False) -> tuple[str, ...]: ...
    def choice_levels(self, name: str) -> tuple[str, ...]: ...
    def cue_names(self) -> tuple[str, ...]: ...


class Recorded(Dataset, Protocol):
    """A study whose values are all there, in trial order."""

    @property
    def subjects(self) -> tuple[str, ...]: ...
    @property
    def offsets(self) -> np.ndarray: ...
    def numbers(self, name: str, response: bool = False) -> np.ndarray: ...
    def codes(self, name: str, levels: Sequence[str], response: bool = False) -> np.ndarray: ...
    def cues(self) -> np.ndarray: ...
    def starts(self, name: str) -> np.ndarray: ...
    def resets(self) -> np.ndarray: ...
    def locate(self, position: int) -> str: ...


def get_structure(data: Dataset) -> Structure:
    """Only trials that were read, or that copy such, have any."""
    return getattr(data, "structure", Structure())


def get_recorded(data: Dataset) -> Recorded | None:
    """The trials themselves, or for a simulation the real ones that it copies, if any."""
    return cast(Recorded | None, getattr(data, "original", data))


@dataclass(frozen=True)
class Feed:
    """One number for each trial, worked out from the data.

    The kinds are a column's `number`, its `index` into `levels`, whether the `cue` in `levels` is present, whether a
    column `starts` a new run of values, whether the data's own `resets` fall on the trial, and the numbers in
    `levels` taken in a `cycle` through each subject's trials.
    """

    kind: Literal["number", "index", "cue", "starts", "resets", "cycle"]
    column: str = ""
    levels: tuple[str, ...] = ()
    response: bool = False

    def values(self, data: Recorded) -> np.ndarray:
        match self.kind:
            case "number":
                return data.numbers(self.column, self.response)
            case "index":
                return data.codes(self.column, self.levels, self.response)
            case "cue":
                return data.cues()[:, data.cue_names().index(self.levels[0])]
            case "starts":
                return data.starts(self.column)
            case "resets":
                return data.resets()
            case "cycle":
                position = np.arange(data.offsets[-1]) - np.repeat(data.offsets[:-1], np.diff(data.offsets))
                return np.asarray(np.array(self.levels, float)[position % len(self.levels)])

    def is_missing(self, values: np.ndarray) -> np.ndarray:
        return values < 0 if self.kind == "index" else np.isnan(values)

    def index_of(self, word: str) -> int:
        for index, level in enumerate(self.levels):
            if level.casefold() == to_label(word).casefold():
                return index
        raise InputError(
            f'The column "{self.column}" never has the value "{word}".{suggest(word, self.levels)} It has '
            f"{join_words(self.levels)}. If these data just lack it, declare {self.column} = dr.Column(levels=[...])."
        )

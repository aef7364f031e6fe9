"""A design's kinds of trial, offered to a model as if they were the rows of a trial file."""

from collections.abc import Sequence

import numpy as np

from deltarule.catalogue.designs.design import Design, Step
from deltarule.core.errors import InputError


class Steps:
    """Every kind gets as many rows as the longest, and one more kind follows, whose rows are all idle.

    Attributes:
        shape: Kinds, and rows for each.
        is_idle: For each row, whether nothing is learnt on it: a probe, or padding.
    """

    name, options, reset, subjects = "the design", None, (), ("",)

    def __init__(self, design: Design, scales_rewards: bool) -> None:
        """With `scales_rewards`, a phase's asymptote multiplies its rewards, for a model that has none."""
        self._design, self._rows, idle = design, list[Step](), []
        self.shape = (len(design.types) + 1, design.most_steps)
        for kind in [*design.types, None]:
            size = dict(kind.settings).get("asymptote", 1) if kind and scales_rewards else 1
            steps = [step._replace(reward=step.reward * size) for step in kind.steps] if kind else []
            self._rows += steps + [Step((), 0, False, False, False)] * (self.shape[1] - len(steps))
            idle += [not kind or kind.is_probe or at >= len(steps) for at in range(self.shape[1])]
        self.is_idle, self.offsets = np.array(idle), np.array([0, len(idle)])
        self._cues = np.array([[cue in row.cues for cue in design.cues] for row in self._rows])

    def has(self, name: str) -> bool:
        return name in ("cues", "reward", *self._design.timing)

    def column_of(self, name: str) -> str:
        if not self.has(name):
            raise InputError(f'It needs the column "{name}".')
        return name

    def is_text(self, name: str) -> bool:
        return self.column_of(name) == "cues"

    def levels(self, name: str, response: bool = False) -> tuple[str, ...]:
        return tuple(sorted(set(filter(None, self._list_labels(name)))))

    choice_levels = levels

    def cue_names(self) -> tuple[str, ...]:
        return self._design.cues

    def numbers(self, name: str, response: bool = False) -> np.ndarray:
        return np.array([getattr(row, name) for row in self._rows], float)

    def codes(self, name: str, levels: Sequence[str], response: bool = False) -> np.ndarray:
        index = {level: at for at, level in enumerate(levels)}
        return np.array([index.get(text, -1) for text in self._list_labels(name)])

    def cues(self) -> np.ndarray:
        return self._cues

    def starts(self, name: str) -> np.ndarray:
        raise InputError(f'It asks where "{name}" changes.')

    def resets(self) -> np.ndarray:
        return np.zeros(len(self._rows), bool)

    def locate(self, position: int) -> str:
        return self.name

    def _list_labels(self, name: str) -> list[str]:
        return ["+".join(row.cues) if self.is_text(name) else f"{getattr(row, name):g}" for row in self._rows]

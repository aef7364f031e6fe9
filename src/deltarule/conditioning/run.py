"""What a model learnt from a design."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.conditioning.design import Design
from deltarule.conditioning.learner import Key
from deltarule.core.atomic import updating_folder
from deltarule.core.csv import write_csv
from deltarule.core.errors import counted
from deltarule.results.fit import refuse_results
from deltarule.results.summary import aligned

TABLES = ("strengths", "trials", "final")
FIGURE = "strengths.png"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A trial's values are those from before its learning. Where the order is random, they are means over `runs`.

    Attributes:
        params: The values that were used, with a parameter's name where another is tied to it.
        values: For each group, an array with a row for each of `keys`, and a column for each trial and one more.
    """

    model: str
    design: Design
    params: Mapping[str, float | str]
    runs: int
    keys: Sequence[Key]
    strength: str
    values: Mapping[str, np.ndarray]

    @cached_property
    def strengths(self) -> pd.DataFrame:
        """A row for each group, trial and cue: its `strength`, and whatever else the model keeps for each cue."""
        cues, index = self.design.cues, self._index
        table = index.take(np.arange(len(index)).repeat(len(cues))).reset_index(drop=True)
        table["cue"] = pd.Categorical.from_codes(np.tile(np.arange(len(cues), dtype=np.int8), len(index)), cues)
        for name in dict.fromkeys([self.strength, *(name for name, cue in self.keys if cue is not None)]):
            by_group = [self.by_cue(group, name)[:, :-1].T.ravel() for group in self.values]
            table["strength" if name == self.strength else name] = np.concatenate(by_group)
        return table

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each group and trial, with the model's single numbers, such as its prediction and its error."""
        rows = {name: at for at, (name, cue) in enumerate(self.keys) if cue is None}
        return self._index.assign(
            **{name: np.concatenate([own[at, :-1] for own in self.values.values()]) for name, at in rows.items()}
        )

    @cached_property
    def final(self) -> pd.DataFrame:
        """The strengths after the last trial: a row for each group, and a column for each cue."""
        rows = [self.by_cue(group)[:, -1] for group in self.values]
        return pd.DataFrame(rows, pd.Index(list(self.values), name="group"), list(self.design.cues))

    def by_cue(self, group: str, name: str | None = None) -> np.ndarray:
        """(cues, trials + 1): a group's strengths, or another quantity, before each trial and after the last."""
        first = self.keys.index((name or self.strength, self.design.cues[0]))
        return self.values[group][first : first + len(self.design.cues)]

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of the strengths, with a panel for each group. With a `path`, it is saved there too."""
        from deltarule.report.conditioning import plot_strengths

        return plot_strengths(self, path)

    def save(self, folder: str | os.PathLike[str], force: bool = False) -> None:
        """Write the tables as CSV files, and the figure. Only `force` replaces results already there."""
        refuse_results(Path(folder), force, files_in(Path(folder)))
        with updating_folder(Path(folder)) as draft:
            self.write(draft)

    def write(self, folder: Path) -> None:
        """The files of `save`, straight into a folder."""
        folder.mkdir(exist_ok=True)
        for name in TABLES:
            write_csv(getattr(self, name), folder / f"{name}.csv")
        self.plot(folder / FIGURE)

    def summary(self) -> str:
        """What the command line prints."""
        values = ", ".join(f"{name}={x if isinstance(x, str) else format(x, 'g')}" for name, x in self.params.items())
        rows = [(str(group), *(f"{x: .4f}" for x in row)) for group, row in self.final.iterrows()]
        mean = f", as means over {counted(self.runs, 'random order')}" * (self.runs > 1)
        head = textwrap.fill(f"{self.model}: {values}", 100, subsequent_indent="    ")
        table = aligned([("group", *(f" {cue}" for cue in self.design.cues)), *rows])
        return f"{head}\n\nStrengths after the last trial{mean}:\n{table}"

    def __repr__(self) -> str:
        return self.summary()

    @cached_property
    def _index(self) -> pd.DataFrame:
        design, lengths = self.design, [self.design.length(group) for group in self.values]
        kinds = []
        for group, phases in design.groups.items():
            is_random = np.repeat([phase.is_random for phase in phases], [phase.length for phase in phases])
            kinds.append(
                np.where(is_random, len(design.types), design.sequences(group, 1, np.random.default_rng(0))[0])
            )
        labels = pd.Categorical.from_codes(np.concatenate(kinds), [*map(str, design.types), "random"])
        return pd.DataFrame(
            {
                "group": pd.Categorical.from_codes(np.repeat(np.arange(len(lengths)), lengths), list(self.values)),
                "phase": np.concatenate([design.phase_numbers(group) for group in self.values]).astype(np.int32),
                "trial": np.concatenate([np.arange(1, length + 1, dtype=np.int32) for length in lengths]),
                "trial_type": labels.remove_unused_categories(),
            }
        )


def files_in(folder: Path) -> list[Path]:
    return [folder / name for name in (*(f"{table}.csv" for table in TABLES), FIGURE)]

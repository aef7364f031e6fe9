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

from deltarule.catalogue.designs.design import Design
from deltarule.conditioning.learner import Key, probe_key
from deltarule.core.atomic import refuse_existing, updating_folder
from deltarule.core.errors import pluralise
from deltarule.display.text import align_columns
from deltarule.files.csv import write_csv

TABLES = ("strengths", "trials", "final", "probes")
FIGURE, REPORT = "strengths.png", "report.html"
_MOST_PRINTED_PROBES = 40


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A trial's values are those from before its learning. Where the order is random, they are means over `runs`.

    Attributes:
        group_params: The values that each group had, with a parameter's name where another is tied to it.
        values: For each group, an array with a row for each of `keys`, and a column for each trial and one more.
        notes: What the user should know of how the design was read.
    """

    model: str
    design: Design
    group_params: Mapping[str, Mapping[str, float | str]]
    runs: int
    keys: Sequence[Key]
    strength: str
    values: Mapping[str, np.ndarray]
    notes: Sequence[str]

    @property
    def params(self) -> Mapping[str, float | str]:
        """The values that were used; the first group's, if a PALMS file gives its groups different ones."""
        return next(iter(self.group_params.values()))

    @cached_property
    def strengths(self) -> pd.DataFrame:
        """A row for each group, trial and cue: its `strength`, and whatever else the model keeps for each cue."""
        cues, index = self.design.cues, self._index
        table = index.take(np.arange(len(index)).repeat(len(cues))).reset_index(drop=True)
        table["cue"] = pd.Categorical.from_codes(np.tile(np.arange(len(cues), dtype=np.int8), len(index)), cues)
        for name in self.quantities:
            by_group = [self.by_cue(group, name)[:, :-1].T.ravel() for group in self.values]
            table["strength" if name == self.strength else name] = np.concatenate(by_group)
        return table

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each group and trial, with the model's single numbers, such as its prediction and its error."""
        rows = {name: at for at, (name, cue) in enumerate(self.keys) if cue is None and not name.startswith("_")}
        return self._index.assign(
            **{name: np.concatenate([own[at, :-1] for own in self.values.values()]) for name, at in rows.items()}
        )

    @cached_property
    def final(self) -> pd.DataFrame:
        """The strengths after the last trial: a row for each group, and a column for each cue."""
        rows = [self.by_cue(group)[:, -1] for group in self.values]
        return pd.DataFrame(rows, pd.Index(list(self.values), name="group"), list(self.design.cues))

    @cached_property
    def probes(self) -> pd.DataFrame:
        """The `response` to each probe. Probes of one kind that are shuffled into one block all get their mean."""
        design, rows = self.design, []
        for group, phases in design.groups.items():
            kinds, ends = design.sequence(group), np.cumsum([phase.length for phase in phases])
            for number, (phase, end) in enumerate(zip(phases, ends, strict=True), start=1):
                own = slice(end - phase.length, end)
                for kind in dict.fromkeys(kind for _, kind in phase.items if kind.is_probe):
                    key = probe_key(design.types[kind]) if phase.is_random else ("expected", None)
                    values, is_own = self.values[group][self.keys.index(key), own], kinds[own] == design.types[kind]
                    responses = values[is_own]
                    if phase.is_random:
                        each = len(responses) // phase.blocks
                        responses = (values.reshape(phase.blocks, -1).sum(axis=1) / each).repeat(each)
                    rows += [(group, number, str(kind), at, x) for at, x in enumerate(responses, start=1)]
        return pd.DataFrame(rows, columns=["group", "phase", "probe", "presentation", "response"])

    def by_cue(self, group: str, name: str | None = None) -> np.ndarray:
        """(cues, trials + 1): a group's strengths, or another quantity, before each trial and after the last."""
        first = self.keys.index((name or self.strength, self.design.cues[0]))
        return self.values[group][first : first + len(self.design.cues)]

    @property
    def quantities(self) -> list[str]:
        """The names of what the model keeps for each cue, the strength first."""
        return list(dict.fromkeys([self.strength, *(name for name, cue in self.keys if cue is not None)]))

    def plot(
        self, path: str | os.PathLike[str] | None = None, *, show: str = "strength", beside: Sequence[Run] = ()
    ) -> Any:
        """A Matplotlib figure with a panel for each group. With a `path`, it is saved there too.

        Args:
            show: What to draw for each cue, such as "associability".
            beside: Other models' runs of the same design, to draw side by side.
        """
        from deltarule.conditioning.figures import plot_runs

        return plot_runs([self, *beside], show, path)

    def report(self, path: str | os.PathLike[str], *, beside: Sequence[Run] = ()) -> None:
        """Write one self-contained page, with any other models' runs of the same design side by side."""
        from deltarule.conditioning.figures import page_of

        page_of([self, *beside]).save(path)

    def save(self, folder: str | os.PathLike[str], force: bool = False) -> None:
        """Write the tables as CSV files, the figure and the report. Only `force` replaces results already there."""
        refuse_existing(Path(folder), [*files_in(Path(folder)), Path(folder) / REPORT], force)
        with updating_folder(Path(folder), force) as draft:
            self.write(draft)
            self.report(draft / REPORT)

    def write(self, folder: Path) -> None:
        """The tables and the figure, straight into a folder."""
        folder.mkdir(exist_ok=True)
        for name in TABLES:
            write_csv(getattr(self, name), folder / f"{name}.csv")
        self.plot(folder / FIGURE)

    def summary(self) -> str:
        """What the command line prints."""
        rows = [(str(group), *(f"{x: .4f}" for x in row)) for group, row in self.final.iterrows()]
        mean = f", as means over {pluralise(self.runs, 'random order')}" * (self.runs > 1)
        heads = (textwrap.fill(line, 100, subsequent_indent="    ") for line in self.settings())
        table = align_columns([("group", *(f" {cue}" for cue in self.design.cues)), *rows])
        parts = ["\n".join(heads), f"Strengths after the last trial{mean}:\n{table}"]
        last = self.last_probes()
        if 0 < len(last) <= _MOST_PRINTED_PROBES:
            rows = [(group, str(phase), probe, f"{x: .4f}") for group, phase, probe, x in last.itertuples(index=False)]
            parts.append(f"Responses to probes:\n{align_columns([('group', 'phase', 'probe', ' response'), *rows])}")
        return "\n\n".join(parts)

    def settings(self) -> list[str]:
        """The model and its values, and then those of any group that has others."""
        lines = [f"{self.model}: {described(self.params)}"]
        for group, own in self.group_params.items():
            if others := {name: value for name, value in own.items() if value != self.params.get(name)}:
                lines.append(f"For {group}: {described(others)}")
        return lines

    def last_probes(self) -> pd.DataFrame:
        """Each probe's last presentation in each phase."""
        return self.probes.drop_duplicates(["group", "phase", "probe"], keep="last").drop(columns="presentation")

    def __repr__(self) -> str:
        return self.summary()

    @cached_property
    def _index(self) -> pd.DataFrame:
        design, lengths = self.design, [self.design.length(group) for group in self.values]
        kinds = []
        for group, phases in design.groups.items():
            is_random = np.repeat([phase.is_random for phase in phases], [phase.length for phase in phases])
            kinds.append(np.where(is_random, len(design.types), design.sequence(group)))
        labels = pd.Categorical([*map(str, design.types), "random"]).take(np.concatenate(kinds))
        return pd.DataFrame(
            {
                "group": pd.Categorical.from_codes(np.repeat(np.arange(len(lengths)), lengths), list(self.values)),
                "phase": np.concatenate([design.phase_numbers(group) for group in self.values]).astype(np.int32),
                "trial": np.concatenate([np.arange(1, length + 1, dtype=np.int32) for length in lengths]),
                "trial_type": labels.remove_unused_categories(),
            }
        )


def described(params: Mapping[str, float | str]) -> str:
    """`salience=0.2, learning_rate=1`, with the entries of a parameter listed only where they differ."""
    entries: dict[str, dict[str, float | str]] = {}
    for name, value in params.items():
        entries.setdefault(name.partition("[")[0], {})[name] = value
    shown: dict[str, float | str] = {}
    for name, own in entries.items():
        shown |= own if len(set(own.values())) > 1 or len(own) == 1 else {name: next(iter(own.values()))}
    return ", ".join(f"{name}={x if isinstance(x, str) else format(x, 'g')}" for name, x in shown.items())


def files_in(folder: Path) -> list[Path]:
    return [folder / name for name in (*(f"{table}.csv" for table in TABLES), FIGURE)]

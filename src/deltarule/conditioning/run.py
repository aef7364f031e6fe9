"""What a model learnt from a design."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.design import Design, TrialType
from deltarule.conditioning.learner import Key, name_probe
from deltarule.conditioning.periods import TRACKED, PeriodMeans, Track, average_at_outcome, list_tracks, tabulate_tracks
from deltarule.conditioning.wording import describe_values
from deltarule.core.errors import InputError, pluralise
from deltarule.display.result import Result
from deltarule.display.text import align_columns, wrap_text
from deltarule.files.inputs import note_input, recording_inputs
from deltarule.files.saving import Writer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from deltarule.display.page import Page

_MOST_PRINTED_PROBES = 40
_FIGURES = {"strength": "strengths.png", "response": "responses.png", "error": "errors.png", "probes": "probes.png"}


@dataclass(frozen=True, eq=False, repr=False)
class Run(Result):
    """What one model learnt from a design, as `dr.condition` returns it.

    A trial's values are those from before its learning. Where the order is random, they are means over `runs`.

    Attributes:
        model: Its name.
        design: The groups and their phases.
        group_params: The values that each group had, with a parameter's name where another is tied to it.
        runs: How many random orders were averaged.
        keys: Each quantity's name, and the cue that it belongs to, if any.
        strength: The name of the quantity that is the cues' strength.
        values: For each group, an array with a row for each of `keys`, and a column for each trial and one more.
        notes: What the user should know of how the design was read.
        initial: The strengths that cues were given to start with.

    Example:
        >>> run = dr.condition("2A+ | 1#A")
        >>> run.probes["response"].round(2).tolist()
        [0.36]
    """

    model: str
    design: Design
    group_params: Mapping[str, Mapping[str, float | str]]
    runs: int
    keys: Sequence[Key]
    strength: str
    values: Mapping[str, np.ndarray]
    notes: Sequence[str]
    initial: Mapping[str, float]
    _measure_periods: Callable[[], Mapping[str, PeriodMeans]] | None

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
        """A row for each group and trial, with the model's single numbers, such as its prediction and its error.

        Where a trial has several periods, those two are of the period that the outcome follows.
        """
        rows = {name: at for at, (name, cue) in enumerate(self.keys) if cue is None and not name.startswith("_")}
        columns = {name: [own[at, :-1] for own in self.values.values()] for name, at in rows.items()}
        if self.design.most_steps > 1 and self.has_periods:
            for name in columns.keys() & TRACKED:
                columns[name] = [
                    average_at_outcome(tracks, name, self.design.count_trials(group))
                    for group, tracks in self.tracks.items()
                ]
        return self._index.assign(**{name: np.concatenate(parts) for name, parts in columns.items()})

    @cached_property
    def periods(self) -> pd.DataFrame:
        """A row for each group, trial, kind of trial and period: its `cues`, the prediction and the error.

        In a random phase, the values are means over the `share` of the orders that have that kind on that trial.
        """
        tables = [tabulate_tracks(group, tracks) for group, tracks in self.tracks.items() if tracks]
        return pd.concat(tables, ignore_index=True).astype(dict.fromkeys(["group", "trial_type", "cues"], "category"))

    @property
    def has_periods(self) -> bool:
        """False where the design is too large for `periods`."""
        return self._measure_periods is not None

    @cached_property
    def tracks(self) -> dict[str, list[Track]]:
        """The same as `periods`, as arrays by group."""
        if self._measure_periods is None:
            raise InputError("The design is too large to follow each kind of trial. Use fewer trials, or fewer kinds.")
        if self._needs_periods:
            means = self._measure_periods()
        else:
            rows = {name: at for at, (name, cue) in enumerate(self.keys) if cue is None}
            means = {
                group: {(name, 0, None): own[at] for name, at in rows.items()} for group, own in self.values.items()
            }
        return {group: list_tracks(self.design, group, means[group]) for group in self.values}

    @cached_property
    def final(self) -> pd.DataFrame:
        """The strengths after the last trial: a row for each group, and a column for each cue."""
        rows = [self.by_cue(group)[:, -1] for group in self.values]
        return pd.DataFrame(rows, pd.Index(list(self.values), name="group"), list(self.design.cues))

    @cached_property
    def probes(self) -> pd.DataFrame:
        """The `response` to each probe, or to each of its periods.

        Probes of one kind that are shuffled into one block all get their mean.
        """
        design, rows = self.design, []
        for group, phases in design.groups.items():
            kinds, ends = design.order_trials(group), np.cumsum([phase.length for phase in phases])
            for number, (phase, end) in enumerate(zip(phases, ends, strict=True), start=1):
                own = slice(end - phase.length, end)
                for kind in dict.fromkeys(kind for _, kind in phase.items if kind.is_probe):
                    for label, values in self._list_responses(group, number, kind).items():
                        responses = values[own][kinds[own] == design.types[kind]]
                        if phase.is_random:
                            each = len(responses) // phase.blocks
                            responses = (values[own].reshape(phase.blocks, -1).sum(axis=1) / each).repeat(each)
                        rows += [(group, number, label, at, x) for at, x in enumerate(responses, start=1)]
        return pd.DataFrame(rows, columns=["group", "phase", "probe", "presentation", "response"])

    def by_cue(self, group: str, name: str | None = None) -> np.ndarray:
        """An array with a row for each cue: its strength before each trial, and after the last.

        Args:
            group: The group's name.
            name: Another of `quantities`, to give in place of the strength.
        """
        first = self.keys.index((name or self.strength, self.design.cues[0]))
        return self.values[group][first : first + len(self.design.cues)]

    @property
    def quantities(self) -> list[str]:
        """The names of what the model keeps for each cue, the strength first."""
        return list(dict.fromkeys([self.strength, *(name for name, cue in self.keys if cue is not None)]))

    @property
    def last_probes(self) -> pd.DataFrame:
        """Each probe's last presentation in each phase."""
        return self.probes.drop_duplicates(["group", "phase", "probe"], keep="last").drop(columns="presentation")

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        show: str = "strength",
        beside: Sequence[Run] = (),
        force: bool = False,
    ) -> Figure:
        """A Matplotlib figure with a panel for each group.

        Args:
            path: A file to save it in too.
            show: "strength", or another quantity for each cue, such as "associability"; or "response" or "error", for
                each kind of trial and each period; or "probes".
            beside: Other models' runs of the same design, to draw side by side.
            force: Replace a file of that name that is not one of deltarule's figures.
        """
        return Runs([self, *beside]).plot(path, show=show, force=force)

    def tables(self) -> dict[str, pd.DataFrame | None]:
        periods = self.periods if self._needs_periods and self.has_periods else None
        tables = {"strengths": self.strengths, "trials": self.trials, "final": self.final, "probes": self.probes}
        return {**tables, "periods": periods}

    def summary(self) -> str:
        return Runs([self]).summary()

    def _list_responses(self, group: str, phase: int, probe: TrialType) -> dict[str, np.ndarray]:
        """By period, on each of the group's trials. Random orders that have another kind of trial there count as 0."""
        if not (probe.is_serial and self.has_periods):
            is_random = self.design.groups[group][phase - 1].is_random
            key = name_probe(self.design.types[probe]) if is_random else ("expected", None)
            return {str(probe): self.values[group][self.keys.index(key)]}
        count = self.design.count_trials(group)
        return {
            track.label: np.bincount(track.trials, track.share * track.values["expected"], count)
            for track in self.tracks[group]
            if (track.phase, track.kind) == (phase, probe)
        }

    def _summarise(self) -> str:
        rows = [(str(group), *(f"{x: .4f}" for x in row)) for group, row in self.final.iterrows()]
        mean = f", as means over {pluralise(self.runs, 'random order')}" if self.runs > 1 else ""
        heads = (wrap_text(line, indent="    ") for line in self.describe_params())
        table = align_columns([("group", *(f" {cue}" for cue in self.design.cues)), *rows])
        parts = ["\n".join(heads), f"Strengths after the last trial{mean}:\n{table}"]
        last = self.last_probes[["group", "phase", "probe", "response"]]
        if 0 < len(last) <= _MOST_PRINTED_PROBES:
            rows = [(group, str(phase), probe, f"{x: .4f}") for group, phase, probe, x in last.itertuples(index=False)]
            parts.append(f"Responses to probes:\n{align_columns([('group', 'phase', 'probe', ' response'), *rows])}")
        return "\n\n".join(parts)

    def describe_params(self) -> list[str]:
        """The model and its values, and then those of any group that has others."""
        lines = [f"{self.model}: {describe_values(self.params)}"]
        for group, own in self.group_params.items():
            if others := {name: value for name, value in own.items() if value != self.params.get(name)}:
                lines.append(f"For {group}: {describe_values(others)}")
        if self.initial:
            lines.append(f"Initial strengths: {describe_values(self.initial)}")
        return lines

    def list_figures(self) -> list[str]:
        """What `plot` can show that tells something of this design, besides the quantities for each cue."""
        is_useful = {
            "response": self.has_periods,
            "error": self.has_periods and self.design.most_steps > 1 and ("error", None) in self.keys,
            "probes": any(kind.is_probe for kind in self.design.types),
        }
        return [name for name, wanted in is_useful.items() if wanted]

    def __getstate__(self) -> dict[str, object]:
        """Compiled models cannot be pickled, so what they have still to give is measured first."""
        if not self.has_periods:
            return vars(self)
        return vars(self) | {"tracks": self.tracks, "_measure_periods": dict}

    @property
    def _needs_periods(self) -> bool:
        """Otherwise `trials` holds them all."""
        return self.design.most_steps > 1 or bool(self.design.shuffled_types)

    def _list_files(self) -> dict[str, Writer | None]:
        shown = ["strength", *self.list_figures()]
        figures = {
            file: partial(self._write_figure, name) if name in shown else None for name, file in _FIGURES.items()
        }
        return {**super()._list_files(), **figures}

    def _write_figure(self, show: str, path: Path) -> None:
        from deltarule.display.style import write_figure

        write_figure(self.plot(show=show), path)

    def _build_page(self) -> Page:
        return Runs([self])._build_page()

    @cached_property
    def _index(self) -> pd.DataFrame:
        design, lengths = self.design, [self.design.count_trials(group) for group in self.values]
        kinds = []
        for group, phases in design.groups.items():
            is_random = np.repeat([phase.is_random for phase in phases], [phase.length for phase in phases])
            kinds.append(np.where(is_random, len(design.types), design.order_trials(group)))
        labels = pd.Categorical([*map(str, design.types), "random"]).take(np.concatenate(kinds))
        return pd.DataFrame(
            {
                "group": pd.Categorical.from_codes(np.repeat(np.arange(len(lengths)), lengths), list(self.values)),
                "phase": np.concatenate([design.number_phases(group) for group in self.values]).astype(np.int32),
                "trial": np.concatenate([np.arange(1, length + 1, dtype=np.int32) for length in lengths]),
                "trial_type": labels.remove_unused_categories(),
            }
        )


@dataclass(frozen=True, eq=False, repr=False)
class Runs(Result):
    """Several models' runs of one design. `save` gives each model a folder, and the report has them side by side.

    Attributes:
        runs: In order. `result[0]` and `result["pearce"]` pick one.

    Example:
        >>> runs = dr.conditioning.Runs([dr.condition("10AB+", model) for model in ("mackintosh", "pearce")])
        >>> runs["pearce"].final.shape
        (1, 2)
    """

    runs: Sequence[Run]

    def __post_init__(self) -> None:
        if not (self.runs and all(isinstance(run, Run) and run.design.groups == self.design.groups for run in self)):
            raise InputError("Only runs of the same design, from dr.condition, can be shown side by side.")
        object.__setattr__(self, "inputs", self.inputs.union(*(run.inputs for run in self)))

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, model: int | str) -> Run:
        return {run.model: run for run in self}[model] if isinstance(model, str) else self.runs[model]

    @property
    def design(self) -> Design:
        """The one that all the models ran."""
        return self.runs[0].design

    @property
    def notes(self) -> list[str]:
        """What the user should know of how the design was read."""
        return list(dict.fromkeys(note for run in self for note in run.notes))

    @property
    def final(self) -> pd.DataFrame:
        """The strengths after the last trial: a row for each model and group, and a column for each cue."""
        return pd.concat([run.final for run in self], keys=[run.model for run in self], names=["model"])

    @property
    def last_probes(self) -> pd.DataFrame:
        """The response to each probe at its last presentation in each phase, with a column for each model."""
        responses = [run.last_probes.set_index(["group", "phase", "probe"])["response"] for run in self]
        return pd.concat(responses, axis=1, keys=[run.model for run in self])

    @recording_inputs()
    def plot(
        self, path: str | os.PathLike[str] | None = None, *, show: str = "strength", force: bool = False
    ) -> Figure:
        """A Matplotlib figure with a panel for each group, and a column for each model.

        Args:
            path: A file to save it in too.
            show: "strength", or another quantity for each cue, such as "associability"; or "response" or "error", for
                each kind of trial and each period; or "probes".
            force: Replace a file of that name that is not one of deltarule's figures.
        """
        from deltarule.conditioning.figures import plot_runs

        note_input(*self.inputs)
        return plot_runs(self.runs, show, path, force)

    def summary(self) -> str:
        return "\n\n".join([*(run._summarise() for run in self), *(wrap_text(f"Note: {note}") for note in self.notes)])

    def _list_files(self) -> dict[str, Writer | None]:
        check_distinct([run.model for run in self])
        return {f"{run.model}/{name}": write for run in self for name, write in run._list_files().items()}

    def _build_page(self) -> Page:
        from deltarule.conditioning.page import build_page

        return build_page(self)


def check_distinct(models: Sequence[str]) -> None:
    """Each model gets a folder of its name, and some file systems ignore letter case."""
    folded = [name.casefold() for name in models]
    if twice := [name for name in models if folded.count(name.casefold()) > 1]:
        raise InputError(f'Two of the models are called "{twice[0]}". Give each its own name.')

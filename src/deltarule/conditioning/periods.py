"""Predictions and errors by kind of trial, and by period within the trial."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.design import Design, TrialType, write_cues

TRACKED = ("expected", "error", "cue_error", "correction")
# A quantity's name, a period from 0, and the number of a shuffled kind of trial, or None for whichever kind comes.
# With a kind, the quantity counts as 0 in the orders that have another kind there; "share" is 1 in the rest.
PeriodKey = tuple[str, int, int | None]
PeriodMeans = Mapping[PeriodKey, np.ndarray]


class Track(NamedTuple):
    """One period of one kind of trial, over the trials of a phase on which it came.

    Attributes:
        period: From 0.
        trials: From 0, within the group.
        share: Of the random orders that have this kind on each of those trials.
        values: The means over those orders, by name.
    """

    phase: int
    kind: TrialType
    period: int
    trials: np.ndarray
    share: np.ndarray
    values: dict[str, np.ndarray]

    @property
    def cues(self) -> str:
        return write_cues(self.kind.steps[self.period].cues) or "()"

    @property
    def period_name(self) -> str:
        """Its cues, if those tell the trial's periods apart."""
        steps = self.kind.steps
        return self.cues if len({step.cues for step in steps}) == len(steps) else f"period {self.period + 1}"

    @property
    def label(self) -> str:
        return f"{self.kind}: {self.period_name}" if self.kind.is_serial else str(self.kind)

    @property
    def meets_outcome(self) -> bool:
        """Whether the outcome follows this period or, on a trial without one, would have."""
        rewarded = [at for at, step in enumerate(self.kind.steps) if step.reward]
        return self.period == min(rewarded, default=len(self.kind.steps) - 1)


def list_tracks(design: Design, group: str, means: PeriodMeans) -> list[Track]:
    names = [name for name in TRACKED if (name, 0, None) in means]
    order, tracks, start = design.order_trials(group), [], 0
    for number, phase in enumerate(design.groups[group], start=1):
        own = slice(start, start + phase.length)
        for kind in dict.fromkeys(kind for _, kind in phase.items):
            key = design.types[kind] if phase.is_random else None
            shares = means["share", 0, key][own] if phase.is_random else order[own] == design.types[kind]
            places = np.flatnonzero(shares)
            trials, share = start + places, shares[places].astype(float)
            for period in range(len(kind.steps)):
                values = {name: means[name, period, key][trials] / share for name in names}
                tracks.append(Track(number, kind, period, trials, share, values))
        start = own.stop
    return tracks


def average_at_outcome(tracks: Sequence[Track], name: str, trials: int) -> np.ndarray:
    """A quantity on each trial, in the period that the outcome follows."""
    means = np.zeros(trials)
    for track in tracks:
        if track.meets_outcome:
            means[track.trials] += track.share * track.values[name]
    return means


def tabulate_tracks(group: str, tracks: Sequence[Track]) -> pd.DataFrame:
    """In the order of the trials. A probe has no outcome, and so no error."""
    lengths = [len(track.trials) for track in tracks]
    table = pd.DataFrame(
        {
            "phase": np.repeat([track.phase for track in tracks], lengths),
            "trial": np.concatenate([track.trials for track in tracks]) + 1,
            "trial_type": pd.Categorical([str(track.kind) for track in tracks]).repeat(lengths),
            "period": np.repeat([track.period + 1 for track in tracks], lengths),
            "cues": pd.Categorical([track.cues for track in tracks]).repeat(lengths),
            "share": np.concatenate([track.share for track in tracks]),
        }
    )
    is_probe = np.repeat([track.kind.is_probe for track in tracks], lengths)
    for name in tracks[0].values:
        values = np.concatenate([track.values[name] for track in tracks])
        table[name] = values if name == "expected" else np.where(is_probe, np.nan, values)
    table.insert(0, "group", pd.Categorical([group]).repeat(len(table)))
    return table.sort_values("trial", kind="stable")

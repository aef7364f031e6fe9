"""The Rescorla-Wagner weights after a corpus of events (Rescorla & Wagner, 1972; Baayen et al., 2011)."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deltarule.core.errors import InputError, join_words, pluralise
from deltarule.core.numbers import check_number
from deltarule.core.parallel import count_cores
from deltarule.files.inputs import recording_inputs
from deltarule.files.text import read_text
from deltarule.ndl.reading import EventBatch, EventReader
from deltarule.ndl.spool import Spool, compute_rates
from deltarule.ndl.tiling import learn_backward, learn_forward
from deltarule.ndl.weights import AXES, allocate_matrix, check_size, label_matrix, list_names, opening_matrix

MOST_ASYMPTOTE = 1e100  # so that no weight overflows
_BACKWARD_COST = 1.5  # of a cue when learning backwards, against an outcome when learning forwards


@recording_inputs()
def train(
    events: Any,
    salience: float | Mapping[str, float] = 0.1,
    learning_rate: float = 0.1,
    extinction_rate: float | None = None,
    asymptote: float = 1.0,
    weights: Any = None,
    cores: int | None = None,
    *,
    remove_duplicates: bool | None = None,
    outcomes: Iterable[str] | Path | None = None,
    header: bool | None = None,
) -> xr.DataArray:
    """The weights (outcomes, cues) after learning from each event in turn.

    Args:
        events: An event file or several, a table with the columns cues and outcomes, or pairs of lists of names.
        salience: Alpha: one number, or a dict by cue.
        learning_rate: Beta for the outcomes that occur in an event.
        extinction_rate: Beta for those that do not; by default the same.
        asymptote: Lambda.
        weights: Earlier weights to go on from, or their file. They are left as they are.
        cores: How many to use; by default, all.
        remove_duplicates: Whether a cue that is in an event twice counts once (True) or twice (False).
        outcomes: Learn only these: names, or the `Path` of a file with one on each line.
        header: Whether a file's first line is a header. By default it is if it says cues and outcomes.

    Returns:
        An xarray with the axes outcomes and cues, each in order of first occurrence.

    Example:
        >>> events = [("a_b", "x"), ("a", "y")]
        >>> dr.ndl.train(events).sel(outcomes="x").round(4).values.tolist()
        [0.0099, 0.01]
    """
    on = check_number("learning_rate", learning_rate, 0)
    off = on if extinction_rate is None else check_number("extinction_rate", extinction_rate, 0)
    asymptote, cores = check_number("asymptote", asymptote, -MOST_ASYMPTOTE, MOST_ASYMPTOTE), count_cores(cores)
    saliences = Saliences(salience)
    with nullcontext() if weights is None else opening_matrix(weights, AXES) as start, Spool() as spool:
        wanted = OutcomeFilter(outcomes)
        if start is not None and outcomes is not None:
            start = start.isel(outcomes=[name in wanted.names for name in list_names(start, "outcomes")])
        reader = EventReader(
            events, remove_duplicates, header, list_names(start, "cues"), list_names(start, "outcomes")
        )
        first_events = [0] * len(reader.outcomes)
        for batch in reader.read_batches():
            batch = wanted.apply(batch, reader)
            check_size((len(wanted.list_kept(reader)), len(reader.cues)), AXES)
            loads = saliences.compute_loads(batch, reader)
            # Outcomes are numbered as they first occur, and one's weights stay at 0 until then.
            highest = np.maximum.accumulate(batch.outcomes.numbers)
            firsts = highest.searchsorted(np.arange(len(first_events), len(wanted.list_kept(reader))))
            first_events += (spool.events + batch.outcomes.events[firsts]).tolist()
            spool.add(batch, compute_rates(batch, loads, on, off, "the salience or the rates"))
        names = {"outcomes": wanted.require_kept(reader), "cues": reader.cues}
        matrix = allocate_matrix((len(names["outcomes"]), len(reader.cues)), AXES, start)
        if on == off and start is None and matrix.shape[0] > _BACKWARD_COST * matrix.shape[1]:
            learn_backward(matrix, spool, saliences.values, asymptote, cores)
        else:
            learn_forward(matrix, spool, saliences.values, asymptote, cores, first_events)
        settings = {"event_path": reader.name, "number_events": reader.total, "betas": (on, off), "lambda": asymptote}
        settings |= wanted.describe(reader)
        alpha = salience if isinstance(salience, Real) else "varying"
        return label_matrix(matrix, names, settings | {"alpha": alpha, "function": "deltarule.ndl.train"}, start)


class Saliences:
    """Each cue's salience, by its number, as the cues come to be known."""

    def __init__(self, given: float | Mapping[str, float]) -> None:
        given = dict(given) if isinstance(given, pd.Series) else given
        self._given = given if isinstance(given, Mapping) else check_number("salience", given, 0)
        self.values = np.empty(0)

    def compute_loads(self, batch: EventBatch, reader: EventReader) -> np.ndarray:
        """For each event, the sum of salience x input squared."""
        if not isinstance(self._given, Mapping):
            self.values = np.full(len(reader.cues), self._given)
        elif new := list(reader.cues)[len(self.values) :]:
            self.values = np.append(self.values, [self._look_up(cue, self._given) for cue in new])
        own = self.values[batch.cues.numbers]
        if reader.remove_duplicates is False:
            own *= 2 * batch.cues.count_repeats() + 1  # the first n odd numbers sum to n squared
        return np.bincount(batch.cues.events, own, len(batch.counts))

    def _look_up(self, cue: str, given: Mapping[str, float]) -> float:
        try:
            return check_number(f'The salience of "{cue}"', given[cue], 0)
        except KeyError:
            raise InputError(f'The cue "{cue}" has no salience. A defaultdict gives one to all not listed.') from None


class OutcomeFilter:
    """Numbers afresh the outcomes that are to be learnt, where those are not all."""

    def __init__(self, names: Iterable[str] | Path | None) -> None:
        if isinstance(names, Path):
            names = [line.strip() for line in read_text(names).splitlines()]
        self._is_all = names is None
        self.names = dict.fromkeys([names] if isinstance(names, str) else map(str, () if names is None else names))
        self._kept: list[str] = []
        self._numbers = np.empty(0, np.int32)

    def apply(self, batch: EventBatch, reader: EventReader) -> EventBatch:
        if self._is_all:
            return batch
        new = list(reader.outcomes)[len(self._numbers) :]
        is_kept = np.array([name in self.names for name in new], bool)
        numbers = np.where(is_kept, len(self._kept) + np.cumsum(is_kept) - 1, -1)
        self._numbers = np.append(self._numbers, numbers).astype(np.int32)
        self._kept += [name for name in new if name in self.names]
        renumbered = batch.outcomes._replace(numbers=self._numbers[batch.outcomes.numbers])
        return replace(batch, outcomes=renumbered.select(renumbered.numbers >= 0))

    def list_kept(self, reader: EventReader) -> Any:
        return reader.outcomes if self._is_all else self._kept

    def describe(self, reader: EventReader) -> dict[str, str]:
        """What was left out, as an attribute of the weights."""
        if self._is_all:
            return {}
        text = f"Kept {len(self._kept):,} of {pluralise(len(reader.outcomes), 'outcome')}."
        if absent := [repr(name) for name in self.names if name and name not in reader.outcomes]:
            text += f" Asked for, but in no event: {join_words(absent)}."
        return {"filter": text}

    def require_kept(self, reader: EventReader) -> Any:
        """`list_kept`, once all the events have been read."""
        if not (self.list_kept(reader) and reader.cues):
            lack = "cues" if not reader.cues else "outcomes" if self._is_all else "outcomes that were asked for"
            raise InputError(f"There are no {lack} in {reader.name}, so there is nothing to learn.")
        return self.list_kept(reader)

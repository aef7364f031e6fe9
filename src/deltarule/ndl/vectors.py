"""The Widrow-Hoff rule: the same learning, where cues or outcomes stand for vectors of real numbers.

It is the least-mean-squares rule of Widrow & Hoff (1960).
"""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from deltarule.core import progress
from deltarule.core.errors import InputError
from deltarule.core.numbers import check_array, check_number
from deltarule.core.parallel import count_cores
from deltarule.files.inputs import recording_inputs
from deltarule.files.tables import read_table
from deltarule.ndl.learning import Saliences, train
from deltarule.ndl.reading import EventBatch, EventReader, Lists, refuse_unknown
from deltarule.ndl.spool import Spool, compute_rates
from deltarule.ndl.tiling import learn_forward
from deltarule.ndl.weights import allocate_matrix, check_size, label_matrix, list_names, opening_matrix

_BLOCK = 64  # events whose steps one triangular system settles
_VALUES_AT_A_TIME = 1_000_000


@recording_inputs()
def widrow_hoff(
    events: Any,
    learning_rate: float = 0.01,
    *,
    cue_vectors: Any = None,
    outcome_vectors: Any = None,
    weights: Any = None,
    cores: int | None = None,
    remove_duplicates: bool | None = None,
    header: bool | None = None,
) -> xr.DataArray:
    """The weights after W += learning_rate x (y - W x) x' for each event in turn.

    Args:
        events: An event file or several, a table with the columns cues and outcomes, or pairs of lists of names.
        learning_rate: The one rate, eta.
        cue_vectors: A row for each cue, as an xarray, a pandas table indexed by name, or a file of either. An event's
            x is the sum of its cues' rows; without them, 1 for each cue present.
        outcome_vectors: The same for y.
        weights: Earlier weights to go on from, or their file.
        cores: How many to use; by default, all.
        remove_duplicates: Whether a cue that is in an event twice counts once (True) or twice (False).
        header: Whether a file's first line is a header. By default it is if it says cues and outcomes.

    Returns:
        An xarray of outcomes, or their dimensions, by cues, or their dimensions.

    Example:
        >>> meanings = pd.DataFrame([[1.0, 2.0]], index=["x"])
        >>> dr.ndl.widrow_hoff([("a", "x")], 0.5, outcome_vectors=meanings).values.tolist()
        [[0.5], [1.0]]
    """
    rate, cores = check_number("learning_rate", learning_rate, 0), count_cores(cores)
    if cue_vectors is None and outcome_vectors is None:
        return train(events, 1, rate, None, 1, weights, cores, remove_duplicates=remove_duplicates, header=header)
    inputs, targets = _read_vectors(cue_vectors, "cue"), _read_vectors(outcome_vectors, "outcome")
    axes = [name if own is None else str(own.dims[1]) for name, own in (("outcomes", targets), ("cues", inputs))]
    with nullcontext() if weights is None else opening_matrix(weights, axes) as start, Spool() as spool:
        cues = list_names(start if inputs is None else inputs, "cues")
        outcomes = list_names(start if targets is None else targets, "outcomes")
        reader = EventReader(events, remove_duplicates, header, cues, outcomes, sums_outcomes=targets is not None)
        names: dict[str, Any] = {axes[0]: reader.outcomes, axes[1]: reader.cues}
        for axis, own in ((axis, own) for axis, own in zip(axes, (targets, inputs), strict=True) if own is not None):
            names[axis] = own[axis].to_numpy()
            if start is not None and list_names(start, axis) != list_names(own, axis):
                raise InputError(f"The weights and the vectors must have the same {axis}, in the same order.")
        ones = Saliences(1)
        for batch in reader.read_batches():
            if targets is not None:
                refuse_unknown(batch, batch.outcomes, reader.outcomes, len(targets), 'the outcome "{}" has no vector.')
            if inputs is not None:
                refuse_unknown(batch, batch.cues, reader.cues, len(inputs), 'the cue "{}" has no vector.')
            check_size(list(map(len, names.values())), axes)
            loads = (
                ones.compute_loads(batch, reader)
                if inputs is None
                else _compute_squared_lengths(batch, inputs.to_numpy())
            )
            spool.add(batch, compute_rates(batch, loads, rate, rate, "the learning rate"))
        matrix = allocate_matrix((len(names[axes[0]]), len(names[axes[1]])), axes, start)
        table = None if targets is None else targets.to_numpy()
        if not matrix.size:
            raise InputError(f"There is nothing to learn, since {reader.name} lacks either cues or outcomes.")
        if inputs is None:
            learn_forward(matrix, spool, ones.values, 1, cores, vectors=table)
        else:
            _learn_in_blocks(matrix, spool, inputs.to_numpy(), table)
        settings = {"event_path": reader.name, "number_events": reader.total, "eta": rate}
        return label_matrix(matrix, names, settings | {"function": "deltarule.ndl.widrow_hoff"}, start)


def _read_vectors(source: Any, kind: str) -> xr.DataArray | None:
    axes = (f"{kind}s", f"{kind}_vector_dimensions")
    if source is None:
        return None
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() != ".nc":
        table = read_table(Path(source), [kind, "word"])
        names, *columns = table.columns
        source = pd.DataFrame(
            np.array([own.per_row(own.numbers) for own in columns]).T, names.cells(), table.header[1:]
        )
    if isinstance(source, pd.DataFrame):
        source = xr.DataArray(source.to_numpy(), list(zip(axes, map(list, source.axes), strict=True)))
    with opening_matrix(source, axes) as vectors:
        return vectors.copy(data=check_array(f"{kind}_vectors", vectors))


def _compute_squared_lengths(batch: EventBatch, inputs: np.ndarray) -> np.ndarray:
    present, step = batch.cues.to_matrix(len(inputs)), max(_VALUES_AT_A_TIME // inputs.shape[1], 1)
    parts = (present[first : first + step] @ inputs for first in range(0, present.shape[0], step))
    return np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])


def _learn_in_blocks(matrix: np.ndarray, spool: Spool, inputs: np.ndarray, targets: np.ndarray | None) -> None:
    """Within a block, each event's error is the one at the block's start, less what the earlier events have taught."""
    done, step = 0, _VALUES_AT_A_TIME // max(_BLOCK, matrix.shape[1]) + 1
    for (rates, cue_offsets, outcome_offsets, cues, outcomes), _ in spool.read():
        present = Lists(cue_offsets, cues).to_matrix(len(inputs))
        occurring = Lists(outcome_offsets, outcomes).to_matrix(len(matrix if targets is None else targets))
        for block in (slice(first, first + _BLOCK) for first in range(0, len(rates), _BLOCK)):
            x, rate = present[block] @ inputs, rates[block, :1]
            carried = np.eye(len(x)) + np.tril(rate * (x @ x.T), -1)
            steps = (np.linalg.inv(carried).T * rate) @ x
            taught = occurring[block].T @ steps if targets is None else (occurring[block] @ targets).T @ steps
            for rows in (slice(first, first + step) for first in range(0, len(matrix), step)):
                matrix[rows] += taught[rows] - (matrix[rows] @ x.T) @ steps
            progress.report("Learning", done := done + len(x), spool.events)

"""What weights make of events."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr

from deltarule.core import progress
from deltarule.files.inputs import list_inputs, recording_inputs
from deltarule.ndl.reading import Batch, Lists, Reader, refuse_unknown
from deltarule.ndl.weights import AXES, INPUTS, check_size, labelled, names_on, new_matrix, reading, row_blocks

_OUTCOMES_AT_A_TIME = 32
_UNKNOWN = (
    'the weights have no cue "{}". To give such cues no weight, add --ignore-missing-cues (ignore_missing_cues=True '
    "in Python)."
)


@recording_inputs()
def activate(
    events: Any,
    weights: Any,
    *,
    ignore_missing_cues: bool = False,
    remove_duplicates: bool | None = None,
    header: bool | None = None,
) -> xr.DataArray:
    """The activations (outcomes, events): each outcome's summed weights from each event's cues.

    An event with a frequency gets one column, as does any other. The events are labelled with their line numbers.

    Args:
        weights: What `train` returned, or its file. The other arguments are as for `train`.
        ignore_missing_cues: Give no weight to cues that were never learnt, which are otherwise refused.
    """
    with reading(weights, AXES) as matrix:
        reader = _reader(events, matrix, remove_duplicates, header)
        batches, lines = [], list[int]()
        for batch, present in _present(reader, matrix, ignore_missing_cues):
            batches.append((slice(len(lines), len(lines) + len(batch.lines)), present))
            lines += batch.lines.tolist()
            check_size((len(matrix), len(lines)), ("outcomes", "events"))
        found = new_matrix((len(matrix), len(lines)), ("outcomes", "events"))
        for rows, block in row_blocks(matrix, _OUTCOMES_AT_A_TIME):
            by_cue = np.ascontiguousarray(block.T)
            for columns, present in batches:
                found[rows, columns] = (present @ by_cue).T
            progress.report("Activating", rows.stop, len(matrix))
        return labelled(found, {"outcomes": names_on(matrix, "outcomes"), "events": lines}, {})


@recording_inputs()
def predict(
    events: Any,
    weights: Any,
    *,
    ignore_missing_cues: bool = False,
    remove_duplicates: bool | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """A row for each event, without the whole matrix of `activate`, whose arguments these are.

    The columns are `line`, `cues`, `outcomes`, `frequency`, the summed `activation` of the event's own outcomes, the
    `best` outcome of all, its `best_activation`, and whether that is one of the event's own (`correct`).
    """
    tables = []
    with reading(weights, AXES) as matrix:
        reader = _reader(events, matrix, remove_duplicates, header)
        for batch, present in _present(reader, matrix, ignore_missing_cues):
            count, owners, own = len(batch.lines), batch.outcomes.events, batch.outcomes.numbers
            activation, highest, best = np.zeros(count), np.full(count, -np.inf), np.zeros(count, int)
            for rows, block in row_blocks(matrix, _OUTCOMES_AT_A_TIME):
                found = present @ np.ascontiguousarray(block.T)
                is_here = (own >= rows.start) & (own < rows.stop)
                np.add.at(activation, owners[is_here], found[owners[is_here], own[is_here] - rows.start])
                leaders = found.argmax(axis=1)
                is_higher = (top := found[np.arange(count), leaders]) > highest
                highest[is_higher], best[is_higher] = top[is_higher], rows.start + leaders[is_higher]
            columns = {
                "line": batch.lines,
                "cues": _joined(batch.cues, reader.cues),
                "outcomes": _joined(batch.outcomes, reader.outcomes),
                "frequency": batch.counts.astype(np.int64),
                "activation": activation,
                "best": pa.array(list(reader.outcomes)).take(best),
                "best_activation": highest,
                "correct": np.bincount(owners, own == best[owners], count) > 0,
            }
            tables.append(pa.table(columns))
    table = pa.concat_tables(tables).to_pandas()
    table.attrs[INPUTS] = sorted(map(str, list_inputs()))
    return table


def _reader(events: Any, matrix: xr.DataArray, remove_duplicates: bool | None, header: bool | None) -> Reader:
    return Reader(events, remove_duplicates, header, names_on(matrix, "cues"), names_on(matrix, "outcomes"))


def _present(reader: Reader, matrix: xr.DataArray, ignore_missing_cues: bool) -> Iterator[tuple[Batch, Any]]:
    """Each batch, with its sparse matrix of events by the weights' cues."""
    known = matrix.shape[1]
    for batch in reader.batches():
        if not ignore_missing_cues:
            refuse_unknown(batch, batch.cues, reader.cues, known, _UNKNOWN)
        yield batch, batch.cues.keeping(batch.cues.numbers < known).matrix(known)


def _joined(lists: Lists, names: dict[str, int]) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, pa.array(list(names)).take(lists.numbers)), "_")

"""The model's own columns in the trial-by-trial table, for the interpreter and the engine alike."""

import math

import numpy as np

from deltarule.language.binding import Binding
from deltarule.language.dataset import Feed
from deltarule.language.row import Outcome, Row
from deltarule.rules import Quantity

MOST_SHOWN_ENTRIES = 64


def list_state_columns(binding: Binding, row: Row, outcome: Outcome) -> dict[str, Quantity]:
    """The states before the trial. Of a table by stimulus, or any such column, just the trial's own row."""
    columns: dict[str, Quantity] = {}
    for name, state in binding.states.items():
        values, present = outcome.before[name], row.wrap(True)
        axes = state.axes or values.shape
        key, labels = [], []
        for axis in axes:
            if isinstance(axis, str) and binding.lacks(axis):
                key.append(row.wrap(0))
            elif isinstance(axis, str) and _is_given(binding, axis):
                feed = Feed("index", axis, binding.levels(axis))
                key.append(row.read(feed))
                present = present & row.has(feed)
            else:
                key.append(slice(None))
                labels.append(binding.levels(axis))
        if not name.startswith("_") and math.prod(map(len, labels)) <= MOST_SHOWN_ENTRIES:
            shown = np.where(present, values[tuple(key)] if key else values, np.nan)
            columns |= _split_entries(name, shown, labels)
    return columns


def list_record_columns(binding: Binding, outcome: Outcome) -> dict[str, Quantity]:
    """What `step` recorded. An array gets a column for each entry, named by option or cue where its size fits."""
    axes = [binding.levels("cue")] if "cues" in binding.read else []
    axes += [binding.guessed_options] if binding.guessed_options else []
    columns: dict[str, Quantity] = {}
    for name, values in outcome.records.items():
        labels = [next((axis for axis in axes if len(axis) == size), binding.levels(size)) for size in values.shape]
        columns |= _split_entries(name, values, labels)
    return columns


def _is_given(binding: Binding, axis: str) -> bool:
    is_shared = axis == "option" or (axis == "cue" and binding.data.has("cues"))
    return not is_shared and axis not in binding.responses and binding.data.has(axis)


def _split_entries(name: str, values: Quantity, labels: list[tuple[str, ...]]) -> dict[str, Quantity]:
    if not labels:
        return {name: values}
    return {
        f"{name}[{','.join(axis[at] for axis, at in zip(labels, place, strict=True))}]": values[place]
        for place in np.ndindex(*values.shape)
    }

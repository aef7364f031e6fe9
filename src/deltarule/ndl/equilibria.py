"""The weights at which learning from a corpus would settle (Danks, 2003)."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from deltarule.core import progress
from deltarule.core.numbers import check_number
from deltarule.files.inputs import recording_inputs
from deltarule.ndl.learning import MOST_ASYMPTOTE, OutcomeFilter, Saliences
from deltarule.ndl.reading import EventReader
from deltarule.ndl.weights import AXES, allocate_matrix, check_size, label_matrix

_SQUARES_HELD = 4  # matrices of cues by cues, at the height of the decomposition
_ROWS_AT_A_TIME = 256


@recording_inputs()
def equilibrium(
    events: Any,
    salience: float | Mapping[str, float] = 0.1,
    asymptote: float = 1.0,
    *,
    remove_duplicates: bool | None = None,
    outcomes: Iterable[str] | Path | None = None,
    header: bool | None = None,
) -> xr.DataArray:
    """The weights (outcomes, cues) whose expected change is zero, with one rate for all outcomes.

    These are least squares, so the events' order plays no part. Where some cues only ever occur together, they are
    the solution that learning from zero tends to: the smallest, with each cue's share following its salience.

    Args:
        events: An event file or several, a table with the columns cues and outcomes, or pairs of lists of names.
        salience: Alpha: one number, or a dict by cue.
        asymptote: Lambda.
        remove_duplicates: Whether a cue that is in an event twice counts once (True) or twice (False).
        outcomes: Learn only these: names, or the `Path` of a file with one on each line.
        header: Whether a file's first line is a header. By default it is if it says cues and outcomes.

    Returns:
        The weights, as from `train`.

    Example:
        >>> events = [("a_b", "x"), ("a", "y")]
        >>> dr.ndl.equilibrium(events).sel(outcomes="y").round(6).values.tolist()
        [1.0, -1.0]
    """
    from scipy.sparse import csr_array

    asymptote = check_number("asymptote", asymptote, -MOST_ASYMPTOTE, MOST_ASYMPTOTE)
    saliences, wanted = Saliences(salience), OutcomeFilter(outcomes)
    reader = EventReader(events, remove_duplicates, header)
    together, paired = csr_array((0, 0)), csr_array((0, 0))  # the counts of cues with cues, and of outcomes with cues
    for batch in reader.read_batches():
        batch = wanted.apply(batch, reader)
        saliences.compute_loads(batch, reader)
        shape = len(wanted.list_kept(reader)), len(reader.cues)
        check_size(shape, AXES)
        check_size((shape[1], shape[1]), ("cues", "cues"), _SQUARES_HELD)
        present = batch.cues.to_matrix(shape[1])
        counted = csr_array(present * batch.counts[:, np.newaxis])
        together.resize((shape[1], shape[1]))
        paired.resize(shape)
        together, paired = together + present.T @ counted, paired + batch.outcomes.to_matrix(shape[0]).T @ counted
    names = {"outcomes": wanted.require_kept(reader), "cues": reader.cues}
    inverse = _invert_scaled(together.toarray(), np.sqrt(saliences.values))
    matrix = allocate_matrix(paired.shape, AXES)
    for first in range(0, len(matrix), _ROWS_AT_A_TIME):
        matrix[first : first + _ROWS_AT_A_TIME] = asymptote * paired[first : first + _ROWS_AT_A_TIME] @ inverse
        progress.report("Solving", first + _ROWS_AT_A_TIME, len(matrix))
    settings = {"event_path": reader.name, "number_events": reader.total, "lambda": asymptote}
    return label_matrix(matrix, names, settings | wanted.describe(reader) | {"function": "deltarule.ndl.equilibrium"})


def _invert_scaled(together: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """D (D G D)+ D, where D has `scale` on its diagonal. `together` is used up."""
    from scipy.linalg import eigh

    together *= scale
    together *= scale[:, np.newaxis]
    eigenvalues, eigenvectors = eigh(together.T, overwrite_a=True, check_finite=False, driver="evd")
    is_real = eigenvalues > eigenvalues[-1] * len(eigenvalues) * np.finfo(float).eps
    eigenvectors *= scale[:, np.newaxis]
    eigenvectors *= is_real / np.sqrt(np.where(is_real, eigenvalues, 1))
    inverse: np.ndarray = eigenvectors @ eigenvectors.T
    return inverse

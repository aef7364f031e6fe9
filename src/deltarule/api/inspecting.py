"""A first look at a file of trials."""

import os
from typing import Any

from deltarule.api.arguments import AnyModel
from deltarule.data import read
from deltarule.files.inputs import recording_inputs
from deltarule.study.readings.inspection import Inspection, inspect_trials


@recording_inputs()
def inspect(data: Any, model: AnyModel | None = None, *, source: Any = None) -> Inspection:
    """Show what was read, what each other column might be, and the fit that the data suggest.

    Args:
        data: A path, several paths, a pandas or Polars table, or what `read` returned.
        model: The model that you mean to fit. By default, one that suits the columns.
        source: The paths to name in the suggested command, where `data` was read already.

    Returns:
        An `Inspection`, whose `options` can be passed to `read`.

    Example:
        >>> trials = dr.simulate("kalman", "short_games", subjects=8)
        >>> dr.inspect(trials).options
        {'reset': ('block',)}
    """
    given = data if source is None else source
    paths = given if isinstance(given, list | tuple) else [given]
    return inspect_trials(read(data), [os.fspath(path) for path in paths if isinstance(path, str | os.PathLike)], model)

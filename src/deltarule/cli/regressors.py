"""`deltarule regressors`."""

from pathlib import Path
from typing import Literal

import deltarule as dr
from deltarule.cli.options import parse_literal
from deltarule.core.errors import pluralise


def regressors(
    fit: Path,
    /,
    *,
    name: list[str],
    out: Path,
    format: Literal["bids", "fsl", "csv"] = "bids",
    at: Literal["subject", "group"] = "subject",
    onset: str = "onset",
    duration: str | None = None,
    task: str = "learning",
    no_centre: bool = False,
    force: bool = False,
) -> None:
    """Write a fit's trial-by-trial values as regressors for fMRI or EEG.

    Args:
        fit: The folder of a fit, such as results/delta.
        name: A value that the model recorded, such as error, or a state. Repeat it for several.
        out: The folder for the files.
        format: BIDS events files, FSL's three-column files, or one table of the input's rows, which needs no onsets.
        at: Use each subject's own estimates, or the group's for everyone.
        onset: The column of times, in seconds from the start of each run.
        duration: A column or a number of seconds; by default the column duration, or 0.
        task: The task's label in the files' names.
        no_centre: Leave each run's mean in the regressors.
        force: Replace regressors that deltarule wrote there earlier.
    """
    lasting = None if duration is None else parse_literal(duration)
    written = dr.load(fit).save_events(
        out, name, format, at=at, onset=onset, duration=lasting, task=task, centre=not no_centre, force=force
    )
    if format == "csv":
        print(f"Wrote {written[0]}")
    else:
        print(f"Wrote {pluralise(len(written), 'file')} to {out}, such as {written[0].name}")

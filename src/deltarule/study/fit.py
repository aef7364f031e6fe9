"""A fitted model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.atomic import finish_update, refuse_existing, updating_folder
from deltarule.core.errors import InputError, join_words
from deltarule.files.csv import write_csv
from deltarule.study.regressors import event_files, regressors
from deltarule.study.summary import summary

ARCHIVE = "fit.nc"
TABLES = ("subjects", "group", "contrasts", "trials")


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Estimates, and what is needed to judge them. Intervals are 95%.

    Attributes:
        subjects: A row for each subject, indexed by id: the estimates, their intervals and how well they fit.
        group: The group's estimates, a row for each parameter and term.
        trials: The input's rows, with the state before each trial, what `step` recorded, and the `probability` of
            what was observed.
        warnings: Whatever should give pause before the estimates are trusted.
        criteria: The number of parameters, the log-likelihood, and the figures that models are compared by.
        reading: What each column was read as, and counts of the choices and of the trials that were cut short.
        settings: The version, the seed, the priors and the other options of the fit.
        contrasts: With a formula, the difference between every pair of groups or conditions, on the natural scale.
        draws: For `nuts`, the `posterior` and the `sample_stats`: arrays (chains, draws) or (chains, draws, subjects).
    """

    model: str
    method: str
    subjects: pd.DataFrame
    group: pd.DataFrame
    trials: pd.DataFrame
    warnings: tuple[str, ...]
    criteria: Mapping[str, float]
    reading: Mapping[str, Any]
    settings: Mapping[str, Any]
    contrasts: pd.DataFrame | None = None
    draws: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    at_group: pd.DataFrame | None = None  # the model's columns of `trials`, at the group's medians
    origin: Any = None  # the model and data themselves, which are not saved

    @property
    def is_pooled(self) -> bool:
        return self.method in ("em", "nuts")

    def summary(self) -> str:
        """What the command line prints."""
        return summary(self)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from deltarule.study.notebook import fit_as_html

        return fit_as_html(self)

    def report(self, path: str | os.PathLike[str], task: Any = None) -> None:
        """Write one self-contained HTML page. `task` is for its predictive check, as in `dr.predictive_check`."""
        from deltarule.study.page import write_report

        write_report([self], path, task)

    def regressors(self, names: str | Sequence[str], at: str = "subject") -> pd.DataFrame:
        """Recorded values or states for each of the input's rows, at each subject's estimates or at the "group"'s."""
        return regressors(self, [names] if isinstance(names, str) else names, at)

    def save_events(
        self,
        folder: str | os.PathLike[str],
        names: str | Sequence[str],
        format: str = "bids",
        *,
        at: str = "subject",
        onset: str = "onset",
        duration: str | float | None = None,
        task: str = "learning",
        centre: bool = True,
        force: bool = False,
    ) -> list[Path]:
        """Write regressors as BIDS events files or FSL's three-column files, for each subject and run.

        Args:
            onset: The column of times, in seconds from the start of each run.
            duration: A column or a number of seconds; by default the column `duration`, or 0.
            task: The task's label in the files' names.
            centre: Take each run's mean from each regressor.
        """
        folder, names = Path(folder), [names] if isinstance(names, str) else names
        files = event_files(self, names, at, format, onset, duration, task, centre)
        refuse_existing(folder, [folder / path for path in files], force)
        with updating_folder(folder, force) as draft:
            for path, text in files.items():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                (draft / path).write_text(text, encoding="utf-8")
        return [folder / path for path in files]

    def save(self, folder: str | os.PathLike[str], force: bool = False) -> None:
        """Write the tables as CSV files, and `fit.nc` for `dr.load`. Only `force` replaces results already there."""
        folder = Path(folder)
        refuse_existing(folder, files_in(folder), force)
        with updating_folder(folder, force, outdated=files_in(folder)) as draft:
            self.write(draft)

    def write(self, folder: Path) -> None:
        """The files of `save`, straight into a folder."""
        from deltarule.study.archive import write_archive

        folder.mkdir(exist_ok=True)
        stored = (*TABLES, "at_group")
        tables = {name: table for name in stored if (table := getattr(self, name)) is not None}
        for name in tables.keys() & TABLES:
            write_csv(tables[name], folder / f"{name}.csv")
        rest = {
            part.name: getattr(self, part.name)
            for part in fields(self)
            if part.name not in (*stored, "draws", "origin")
        }
        write_archive(folder / ARCHIVE, tables, rest, self.draws)


def load(source: str | os.PathLike[str]) -> Fit:
    """A saved fit, from its folder or its `fit.nc`. Nothing in the file is run."""
    from deltarule.study.archive import read_archive

    path = Path(source)
    for folder in (path, path.parent):
        finish_update(folder)
    found = [path] if path.is_file() else list(path.glob(ARCHIVE)) or _archives_below(path)
    if len(found) > 1:
        raise InputError(
            f"{path} holds several fits. Name one: {join_words((one.parent for one in found), last='or')}."
        )
    if not found:
        raise InputError(f"{path} holds no saved fit: there is no {ARCHIVE} in it.")
    tables, rest, draws = read_archive(found[0])
    return Fit(**{**rest, "warnings": tuple(rest["warnings"])}, **tables, draws=draws)


def files_in(folder: Path) -> list[Path]:
    """Where a fit that was saved in this folder has its files."""
    return [folder / name for name in (ARCHIVE, *(f"{table}.csv" for table in TABLES))]


def _archives_below(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"*/{ARCHIVE}") if not path.parent.name.startswith("."))

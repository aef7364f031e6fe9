"""A fitted model, and how it is saved and loaded. Nothing here imports the engine until it is needed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words
from deltarule.display.result import Result
from deltarule.files.drafts import finish_saving
from deltarule.files.inputs import note_input
from deltarule.files.saving import Writer, as_path, save_folder
from deltarule.study.estimating import estimate_expressions
from deltarule.study.records import (
    ARCHIVE,
    ARCHIVED_TABLES,
    FILES,
    OPTIONAL_FILES,
    OPTIONAL_TABLES,
    TABLES,
    Criteria,
    FitSettings,
    ReadingRecord,
)
from deltarule.study.regressors import list_regressor_files, tabulate_regressors
from deltarule.study.summary import summarise_fit, summarise_fit_as_html

if TYPE_CHECKING:
    from deltarule.display.page import Page
    from deltarule.inference.methods.method import Method
    from deltarule.study.origin import Origin


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """Estimates, and what is needed to judge them. Intervals are 95%.

    Attributes:
        model: The model's name.
        method: The name of the method of inference.
        subjects: A row for each subject, indexed by id: the estimates, their intervals and how well they fit.
        group: The group's estimates, a row for each parameter and term.
        trials: The input's rows, with the state before each trial, what `step` recorded, and the `probability` of
            what was observed.
        warnings: Whatever should give pause before the estimates are trusted.
        criteria: The number of parameters, the log-likelihood, and the figures that models are compared by.
        reading: What each column was read as, and counts of the choices and of the trials that were cut short.
        settings: The version, the seed, the priors and the other options of the fit.
        contrasts: With a formula, the difference between every pair of groups or conditions, on the natural scale.
        sessions: With `(1|session)`, a row for each session of each subject.
        estimates: What `estimate` gives for the expressions that `dr.fit` was asked for.
        covariates: A row for each subject: the groups and numbers that describe them in the formulas, and any `group`.
        medians: For pooled fits, draws of each group's median of each parameter, indexed by group.
        evidence_terms: For pooled fits, how each subject's evidence depends on the group, which `dr.compare` uses.
        evidence_priors: The group's priors, for the same purpose.
        draws: For `nuts`, the `posterior` and the `sample_stats`: arrays (chains, draws) or (chains, draws, subjects).
        at_group: The model's columns of `trials`, at the group's medians.
        origin: The model and the trials themselves. They are not saved, so a loaded fit has None.

    Example:
        >>> fit = dr.fit("delta", dr.simulate("delta", subjects=5), method="map")
        >>> fit.group["parameter"].tolist()
        ['learning_rate', 'inverse_temperature']
        >>> [path.name for path in fit.save("results")]
        ['subjects.csv', 'group.csv', 'trials.csv', 'fit.nc']
    """

    saves_report = False

    model: str
    method: str
    subjects: pd.DataFrame
    group: pd.DataFrame
    trials: pd.DataFrame
    warnings: tuple[str, ...]
    criteria: Criteria
    reading: ReadingRecord
    settings: FitSettings
    contrasts: pd.DataFrame | None = None
    sessions: pd.DataFrame | None = None
    estimates: pd.DataFrame | None = None
    covariates: pd.DataFrame | None = None
    medians: pd.DataFrame | None = None
    evidence_terms: pd.DataFrame | None = None
    evidence_priors: pd.DataFrame | None = None
    draws: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    at_group: pd.DataFrame | None = None
    origin: Origin | None = None

    @property
    def method_record(self) -> Method[Any]:
        """The method's title, and its sentences for a paper."""
        from deltarule.inference.methods import get_method

        return get_method(self.method)

    @property
    def is_pooled(self) -> bool:
        """Whether the subjects informed each other's estimates."""
        return self.method_record.is_pooled

    def summary(self) -> str:
        """What the command line prints."""
        return summarise_fit(self)

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """The tables that `save` writes, by name."""
        return {name: getattr(self, name) for name in (*TABLES, *OPTIONAL_TABLES)}

    def report(self, path: str | os.PathLike[str], task: Any = None, *, force: bool = False) -> None:
        """Write one self-contained HTML page, with a predictive check.

        Args:
            path: The file to write. An earlier report of that name is replaced.
            task: What the model plays in the check, as in `dr.predictive_check`.
            force: Replace any other file of that name too.
        """
        from deltarule.study.analysis import analyse_fits

        path = as_path(path)
        analyse_fits([self], task).report(path, force=force)

    def estimate(self, expression: str) -> pd.DataFrame:
        """A function of the typical subject's parameters, with its 95% interval: a row for each group.

        Args:
            expression: Such as "learning_rate - loss_rate", or "learning_rate[on] / learning_rate[off]". One that
                names its groups, as "learning_rate[patient] / learning_rate[control]" does, gets one row.
        """
        if not isinstance(expression, str):
            raise InputError(f'estimate takes a text such as "learning_rate - loss_rate", and got {expression!r:.60}.')
        return estimate_expressions(self, [expression])

    def regressors(self, names: str | Sequence[str], at: str = "subject") -> pd.DataFrame:
        """A table of the model's values for each of the input's rows.

        Args:
            names: States, or values that `step` recorded.
            at: Use each "subject"'s own estimates, or the "group"'s for everyone.
        """
        return tabulate_regressors(self, names, at)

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
        """Write regressors for imaging software, and return the files' paths.

        Args:
            folder: It is made if need be. Files in it that deltarule did not write are never replaced.
            names: States, or values that `step` recorded.
            format: "bids" events files or "fsl" three-column files, for each subject and run; or one "csv" table.
                The first two come with a table of the labels that ids got in the files' names.
            at: Use each "subject"'s own estimates, or the "group"'s for everyone.
            onset: The column of times, in seconds from the start of each run.
            duration: A column or a number of seconds; by default the column `duration`, or 0.
            task: The task's label in the files' names.
            centre: Take each run's mean from each regressor.
            force: Replace earlier regressors.
        """
        files = list_regressor_files(self, names, at, format, onset, duration, task, centre)
        return save_folder(as_path(folder), files, force, self.inputs)

    def _repr_html_(self) -> str:
        return summarise_fit_as_html(self)

    def _list_files(self) -> dict[str, Writer | None]:
        return super()._list_files() | {ARCHIVE: self._write_archive, "checks.csv": None}

    def _build_page(self) -> Page:
        from deltarule.study.analysis import analyse_fits

        return analyse_fits([self])._build_page()

    def _write_archive(self, path: Path) -> None:
        from deltarule.study.archive import write_archive

        tables = self.tables() | {name: getattr(self, name) for name in ARCHIVED_TABLES}
        records = {
            "model": self.model,
            "method": self.method,
            "warnings": self.warnings,
            "criteria": self.criteria,
            "reading": self.reading,
            "settings": self.settings,
            "inputs": sorted(map(str, self.inputs)),
        }
        write_archive(path, {name: table for name, table in tables.items() if table is not None}, records, self.draws)


def load(source: str | os.PathLike[str]) -> Fit:
    """Open a saved fit. Nothing in the file is run.

    Args:
        source: The fit's folder, its `fit.nc`, or a folder of results that holds one fit.

    Returns:
        The fit. What is made from it never replaces its files, nor those that it was fitted to.

    Example:
        >>> paths = dr.fit("delta", dr.simulate("delta", subjects=5), method="map").save("results")
        >>> dr.load("results").model
        'delta'
    """
    from deltarule.study.archive import explaining_damage, read_archive

    path = _find_archive(as_path(source, "open"))
    with explaining_damage(path):
        tables, records, draws = read_archive(path)
        inputs = [path, *(path.with_name(name) for name in (*FILES, *OPTIONAL_FILES)), *map(Path, records["inputs"])]
        note_input(*inputs)
        return Fit(
            model=records["model"],
            method=records["method"],
            subjects=tables["subjects"],
            group=tables["group"],
            trials=tables["trials"],
            warnings=tuple(records["warnings"]),
            criteria=records["criteria"],
            reading=records["reading"],
            settings=records["settings"],
            contrasts=tables.get("contrasts"),
            sessions=tables.get("sessions"),
            estimates=tables.get("estimates"),
            covariates=tables.get("covariates"),
            medians=tables.get("medians"),
            evidence_terms=tables.get("evidence_terms"),
            evidence_priors=tables.get("evidence_priors"),
            draws=draws,
            at_group=tables.get("at_group"),
            inputs=frozenset(file.absolute() for file in inputs),
        )


def _find_archive(path: Path) -> Path:
    for folder in (path, path.parent):
        finish_saving(folder)
    try:
        if path.is_file():
            return path
        archives = list(path.glob(ARCHIVE)) or sorted(path.glob(f"[!.]*/{ARCHIVE}"))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    if len(archives) > 1:
        folders = join_words((archive.parent for archive in archives), last="or")
        raise InputError(f"{path} holds several fits. Name one: {folders}.")
    if not archives:
        raise InputError(f"{path} holds no saved fit: there is no {ARCHIVE} in it.")
    return archives[0]

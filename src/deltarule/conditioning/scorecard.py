"""The table of phenomena by models."""

from __future__ import annotations

import os
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.conditioning.classic import MODELS
from deltarule.conditioning.run import REPORT, described
from deltarule.core.atomic import refuse_existing, updating_folder
from deltarule.display.text import align_columns
from deltarule.files.csv import write_csv

SMALLEST_EFFECT = 0.01
FILES = ("phenomena.csv", "parameters.csv", REPORT)


@dataclass(frozen=True, eq=False, repr=False)
class Phenomena:
    """An effect is the first response less the second, and is shown if it is above 0.01.

    Attributes:
        table: A row for each phenomenon and model: the designs, both responses, the `effect`, whether it is `shown`,
            the `share` of the sampled parameters that show it, and how many `samples` that is of.
        parameters: A row for each model and parameter: its `reference` value, and the range that was sampled.
    """

    table: pd.DataFrame
    parameters: pd.DataFrame
    samples: int

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Phenomena by models, at the reference values."""
        return self._wide("effect")

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Phenomena by models: the share of the parameter range over which the effect is shown."""
        return self._wide("share")

    def report(self, path: str | os.PathLike[str]) -> None:
        from deltarule.conditioning.phenomena_page import page_of

        page_of(self).save(path)

    def save(self, folder: str | os.PathLike[str], force: bool = False) -> None:
        """Write both tables as CSV files, and the report. Only `force` replaces results already there."""
        refuse_existing(Path(folder), [Path(folder) / name for name in FILES], force)
        with updating_folder(Path(folder), force) as draft:
            write_csv(self.table, draft / FILES[0])
            write_csv(self.parameters, draft / FILES[1])
            self.report(draft / REPORT)

    def summary(self) -> str:
        """What the command line prints."""
        head = ("", *self.effects.columns)
        effects = [
            (str(name), *(f"{written(x):>6}{'*' * (x > SMALLEST_EFFECT)}" for x in row))
            for name, row in _rows(self.effects)
        ]
        shares = [(str(name), *("" if np.isnan(x) else f"{x:4.0%}" for x in row)) for name, row in _rows(self.shares)]
        keys = [
            textwrap.fill(f"{label} is {name}: {values}", 100, subsequent_indent="    ")
            for label, name, values in self.legend()
        ]
        return "\n\n".join(
            [
                f"Effects at the reference values (* marks one above {SMALLEST_EFFECT}):\n{align_columns([head, *effects])}",
                f"Share of {self.samples:,} sampled parameter sets that show each:\n{align_columns([head, *shares])}",
                "\n".join(keys),
            ]
        )

    def legend(self) -> list[tuple[str, str, str]]:
        """Each column's heading, its model's name, and its reference values."""
        own = dict(list(self.parameters.groupby("model")))
        return [
            (label, MODELS.get(label, label), described(dict(own[label][["parameter", "reference"]].to_numpy())))
            for label in self.effects.columns
            if label in own
        ]

    def __repr__(self) -> str:
        return self.summary()

    def _wide(self, column: str) -> pd.DataFrame:
        wide = self.table.pivot(index="phenomenon", columns="model", values=column)
        return wide.loc[self.table["phenomenon"].unique(), self.table["model"].unique()]


def written(effect: float) -> str:
    return "diverges" if np.isnan(effect) else "0" if abs(effect) < 5e-4 else f"{effect:.3f}"


def _rows(table: pd.DataFrame) -> zip[tuple[Any, list[float]]]:
    return zip(table.index, table.to_numpy().tolist(), strict=True)

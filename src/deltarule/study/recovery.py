"""A recovery study."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.display.result import Result, check_results_folder
from deltarule.display.text import format_table
from deltarule.inference.methods import get_method
from deltarule.study.sizes import DESIGN

if TYPE_CHECKING:
    from deltarule.display.page import Page

TABLES = ("parameters", "tradeoffs", "confusion", "inversion", "study_confusion", "estimates")
_TIE = 1e-9  # scores that differ by less are equal


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Result):
    """What came back from simulated studies.

    Attributes:
        task: The name of the task that was played.
        method: The name of the method of inference.
        seed: The seed that gives these studies again.
        estimates: A row for each simulated subject and parameter: the `true` value, its estimate and its interval.
        scores: A row for each simulated subject and `fitted` model: its log evidence, or minus half its BIC.

    Example:
        >>> recovery = dr.recover(["delta", "random"], "bandit", method="map", subjects=10, trials=50)
        >>> recovery.confusion.sum(axis=1).round(6).tolist()
        [1.0, 1.0]
    """

    saves_report = False

    task: str
    method: str
    seed: int
    estimates: pd.DataFrame
    scores: pd.DataFrame

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """For each design, model and parameter: how well the estimates follow the truth.

        `correlation`, `bias` and `rmse` leave out the share that is `unbounded`; `coverage` leaves out estimates that
        have no interval.
        """
        rows, keys = [], ["model", "parameter", *DESIGN]
        for key, part in self.estimates.groupby(keys, sort=False):
            finite, bounded = part[np.isfinite(part["estimate"])], part.dropna(subset="lower")
            errors = finite["estimate"] - finite["true"]
            rows.append(
                dict(zip(keys, key, strict=True))
                | {
                    "correlation": _correlate(finite["true"], finite["estimate"]),
                    "rank_correlation": _correlate(part["true"].rank(), part["estimate"].rank()),
                    "bias": errors.mean(),
                    "rmse": np.sqrt((errors**2).mean()),
                    "coverage": bounded["true"].between(bounded["lower"], bounded["upper"]).mean(),
                    "unbounded": 1 - len(finite) / len(part),
                }
            )
        return pd.DataFrame(rows)

    @cached_property
    def tradeoffs(self) -> pd.DataFrame:
        """The rank correlation between the errors in each pair of parameters. Near -1 or 1, they trade off."""
        rows = []
        for key, part in self.estimates.groupby(["model", *DESIGN], sort=False):
            errors = {
                name: (own["estimate"] - own["true"]).rank().to_numpy()
                for name, own in part.groupby("parameter", sort=False)
            }
            names = list(errors)
            rows += [
                (*key, a, b, _correlate(errors[a], errors[b])) for at, a in enumerate(names) for b in names[at + 1 :]
            ]
        return pd.DataFrame(rows, columns=["model", *DESIGN, "first", "second", "correlation"])

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """For each simulated model (rows), the share of subjects whom each fitted model (columns) suits best."""
        return self._count_winners(["replicate", "subject"])

    @cached_property
    def study_confusion(self) -> pd.DataFrame:
        """The same for whole studies: the share of replicates in which each model ranks first."""
        return self._count_winners(["replicate"])

    @cached_property
    def inversion(self) -> pd.DataFrame:
        """For each winning model (columns), the share of its wins that each model had simulated."""
        table = self.confusion
        return table / (table.groupby(DESIGN).transform("sum") if table.index.nlevels > 1 else table.sum())

    @staticmethod
    def check_folder(folder: str | os.PathLike[str], force: bool = False, report: bool = False) -> None:
        """Refuse, before the long work, a folder that `save` would refuse after it.

        Args:
            folder: Where the results will go.
            force: As in `save`.
            report: As in `save`.
        """
        check_results_folder(folder, [f"{name}.csv" for name in TABLES], (), force, report)

    def summary(self) -> str:
        """What the command line prints."""
        parts = [f"Recovery on {self.task}, by {get_method(self.method).title}", format_table(self.parameters)]
        if self.confusion.shape[1] > 1:
            parts += ["The share of simulated subjects whom each model suits best:", format_table(self.confusion)]
        return "\n\n".join(parts)

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """The tables that `save` writes, by name."""
        return {name: getattr(self, name) for name in TABLES}

    def _build_page(self) -> Page:
        from deltarule.study.recovery_page import build_page

        return build_page(self)

    def _count_winners(self, unit: list[str]) -> pd.DataFrame:
        rows, models = [*DESIGN, "simulated"], list(self.scores["fitted"].unique())
        totals = self.scores.groupby([*rows, *unit, "fitted"], sort=False)["score"].sum().unstack("fitted")[models]
        is_best = totals.ge(totals.max(axis=1) - _TIE, axis=0)
        shares = is_best.div(is_best.sum(axis=1), axis=0).groupby(rows).mean()  # ties share the count
        shares = shares.reindex(pd.MultiIndex.from_frame(self.scores[rows].drop_duplicates()))
        return shares.droplevel(DESIGN) if len(shares) == len(models) else shares


def _correlate(a: pd.Series | np.ndarray, b: pd.Series | np.ndarray) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 2 and np.ptp(a) > 0 and np.ptp(b) > 0 else np.nan

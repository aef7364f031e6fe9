"""A predictive check."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from deltarule.display.result import Result
from deltarule.display.text import align_columns, format_interval, format_number, wrap_text

if TYPE_CHECKING:
    from deltarule.display.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Check(Result):
    """Observed behaviour beside the model's.

    Attributes:
        model: The model's name.
        table: A row for each `check`, `group` and `level`: the `observed` mean over subjects, its mean over the
            `simulated` studies, and the range that 95% of those fall in (`lower`, `upper`).
        note: What the model played, or why the check is only one step ahead.
        simulations: The number of simulated studies; 0 for a check one step ahead.

    Example:
        >>> fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=5), method="map")
        >>> dr.predictive_check(fit, "bandit", simulations=20).note
        'The model played the task bandit.'
    """

    model: str
    table: pd.DataFrame
    note: str
    simulations: int

    @property
    def misses(self) -> pd.DataFrame:
        """The rows whose observed value is outside the simulated range. For the true model, about one in twenty is."""
        return self.table[
            (self.table["observed"] < self.table["lower"]) | (self.table["observed"] > self.table["upper"])
        ]

    def verdict(self) -> str:
        """What the model played, and how many of the summaries it reproduced."""
        if not self.simulations:
            return self.note
        return (
            f"{self.note} {len(self.table) - len(self.misses)} of {len(self.table)} observed summaries are within the "
            f"range of 95% of {self.simulations} simulated studies."
        )

    def summary(self) -> str:
        """The verdict, and the rows that are not curves."""
        rows = [
            (
                f"{row.check} {row.level}".strip(),
                row.group,
                format_number(row.observed),
                format_number(row.simulated),
                format_interval(row.lower, row.upper),
            )
            for row in self.table[~self.table["check"].str.endswith("by trial")].itertuples()
        ]
        table = align_columns([("check", "group", "observed", "simulated", "95% range"), *rows]) if rows else ""
        return f"{wrap_text(f'Predictive check of {self.model}. {self.verdict()}')}\n\n{table}".strip()

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """The table that `save` writes."""
        return {"checks": self.table}

    def _build_page(self) -> Page:
        from deltarule.study.page import build_check_page

        return build_check_page(self)

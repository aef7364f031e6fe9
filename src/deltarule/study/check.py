"""A predictive check."""

from dataclasses import dataclass

import pandas as pd

from deltarule.display.text import align_columns, format_interval, format_number, wrap_text


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Observed behaviour beside the model's.

    Attributes:
        table: A row for each `check`, `group` and `level`: the `observed` mean over subjects, its mean over the
            `simulated` studies, and the range that 95% of those fall in (`lower`, `upper`).
        note: What the model played, or why the check is only one step ahead.
        simulations: The number of simulated studies; 0 for a check one step ahead.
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
        if not self.simulations:
            return self.note
        return (
            f"{self.note} {len(self.table) - len(self.misses)} of {len(self.table)} observed summaries are within the "
            f"range of 95% of {self.simulations} simulated studies."
        )

    def summary(self) -> str:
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

    def __repr__(self) -> str:
        return self.summary()

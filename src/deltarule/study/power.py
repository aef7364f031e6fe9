"""A study of power."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.errors import pluralise
from deltarule.display.result import Result, check_results_folder
from deltarule.display.text import align_columns, format_table, wrap_text
from deltarule.inference.estimates import Z_95
from deltarule.study.sizes import DESIGN, USUAL_POWER

if TYPE_CHECKING:
    from deltarule.display.page import Page

TABLES = ("power", "population", "studies")


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """The chance that a planned study finds an effect.

    Attributes:
        model: The model's name.
        task: The name of the task that was played.
        effect: The effect that was planted, in words.
        design: "between" two groups, "within" subjects, or a "correlation".
        seed: The seed that gives these studies again.
        population: For each parameter, in its own units: the simulated people's `median` and `sd`, and the range that
            95% of them fall in. With two groups or conditions, that is midway between them.
        studies: A row for each simulated study: the effect's `estimate` and interval, whether it was `found`, and
            whether the interval excluded zero with the `wrong_sign`. A correlation's estimate is the slope on the link
            scale, for one sd of the covariate.

    Example:
        >>> result = dr.power("delta", between={"learning_rate": (0.1, 0.7)}, subjects=40, trials=100, replicates=2)
        >>> result.table["power"].tolist()
        [1.0]
    """

    model: str
    task: str
    effect: str
    design: str
    seed: int
    population: pd.DataFrame
    studies: pd.DataFrame

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each size: the `power`, its 95% interval from the number of `studies`, and the share `wrong_sign`."""
        by_size = self.studies.groupby(DESIGN)
        power, count = by_size["found"].mean(), by_size.size()
        # Wilson's (1927) interval, which keeps its coverage near 0 and 1.
        centre = (count * power + Z_95**2 / 2) / (count + Z_95**2)
        reach = Z_95 * np.sqrt(count * power * (1 - power) + Z_95**2 / 4) / (count + Z_95**2)
        columns = {"power": power, "lower": (centre - reach).clip(0, power), "upper": (centre + reach).clip(power, 1)}
        return pd.DataFrame(columns | {"wrong_sign": by_size["wrong_sign"].mean(), "studies": count}).reset_index()

    @staticmethod
    def check_folder(folder: str | os.PathLike[str], force: bool = False, report: bool = True) -> None:
        """Refuse, before the long work, a folder that `save` would refuse after it.

        Args:
            folder: Where the results will go.
            force: As in `save`.
            report: As in `save`.
        """
        check_results_folder(folder, [f"{name}.csv" for name in TABLES], (), force, report)

    def verdict(self) -> str:
        """The smallest of the studies that has a power of 80%, or else the best of them."""
        table, aim = self.table, f"{USUAL_POWER:.0%}"
        enough = table[table["power"] >= USUAL_POWER]
        row = enough.iloc[0] if len(enough) else table.loc[table["power"].idxmax()]
        size = f"{pluralise(int(row['subjects']), 'subject')} in all, with {pluralise(int(row['trials']), 'trial')}"
        size += " in each condition" if self.design == "within" else " each"
        figures = f"{row['power']:.0%} ({row['lower']:.0%} to {row['upper']:.0%})"
        if enough.empty:
            return f"No size that was tried reaches a power of {aim}. The best has {size}: {figures}."
        verdict = f"The smallest size tried that reaches a power of {aim} has {size}: {figures}."
        if row["lower"] < USUAL_POWER:
            verdict += f" The interval reaches below {aim}; more replicates would settle it."
        return verdict

    def summary(self) -> str:
        """What the command line prints."""
        return "\n\n".join(
            [
                wrap_text(f"The power to find {self.effect}, with {self.model} on {self.task}"),
                align_columns(self.format_rows()),
                wrap_text(self.verdict()),
                f"The people who were simulated; 95% lie between lower and upper:\n{format_table(self.population)}",
            ]
        )

    def format_rows(self) -> list[tuple[str, ...]]:
        """The table as text, beginning with its header."""
        rows = [
            (f"{row.subjects:,}", f"{row.trials:,}", f"{row.power:.0%}", f"{row.lower:.0%} to {row.upper:.0%}")
            for row in self.table.itertuples()
        ]
        return [("subjects", "trials", "power", "95% interval"), *rows]

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """The tables that `save` writes, by name."""
        return dict(zip(TABLES, (self.table, self.population, self.studies), strict=True))

    def _build_page(self) -> Page:
        from deltarule.study.power_page import build_page

        return build_page(self)

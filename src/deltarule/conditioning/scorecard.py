"""The table of phenomena by models."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.conditioning.classic import MODELS, SMALLEST_EFFECT
from deltarule.conditioning.wording import describe_values, format_effect
from deltarule.display.result import Result
from deltarule.display.text import align_columns, wrap_text

if TYPE_CHECKING:
    from deltarule.display.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Phenomena(Result):
    """Which model shows which effect, as `dr.phenomena` returns it.

    An effect is the first response less the second, and is shown if it is above 0.01.

    Attributes:
        table: A row for each phenomenon and model: the designs, both responses, the `effect`, whether it is `shown`,
            the `share` of the sampled parameters that show it, and how many `samples` that is of.
        parameters: A row for each model and parameter: its `reference` value, and the range that was sampled.
        samples: How many sets of parameters were tried for each model.

    Example:
        >>> result = dr.phenomena("rescorla_wagner", only=True, samples=20)
        >>> result.shares.loc["Latent inhibition"].tolist()
        [0.0]
    """

    table: pd.DataFrame
    parameters: pd.DataFrame
    samples: int

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Phenomena by models, at the reference values."""
        return self._pivot("effect")

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Phenomena by models: the share of the parameter range over which the effect is shown."""
        return self._pivot("share")

    def tables(self) -> dict[str, pd.DataFrame | None]:
        return {"phenomena": self.table, "parameters": self.parameters}

    def summary(self) -> str:
        head = ("", *self.effects.columns)
        effects = [
            (str(name), *(f"{format_effect(x):>6}{'*' if x > SMALLEST_EFFECT else ''}" for x in row))
            for name, row in self.effects.iterrows()
        ]
        shares = [
            (str(name), *("" if np.isnan(x) else f"{x:4.0%}" for x in row)) for name, row in self.shares.iterrows()
        ]
        legend = []
        for label, own in self.parameters.groupby("model", sort=False):
            values = describe_values(dict(zip(own["parameter"], own["reference"], strict=True)))
            legend.append(wrap_text(f"{label} is {MODELS.get(str(label), label)}: {values}", indent="    "))
        return (
            f"Effects at the reference values (* marks one above {SMALLEST_EFFECT}):\n"
            f"{align_columns([head, *effects])}\n\n"
            f"Share of {self.samples:,} sampled parameter sets that show each:\n"
            f"{align_columns([head, *shares])}\n\n" + "\n".join(legend)
        )

    def _build_page(self) -> Page:
        from deltarule.conditioning.phenomena_page import build_page

        return build_page(self)

    def _pivot(self, column: str) -> pd.DataFrame:
        wide = self.table.pivot(index="phenomenon", columns="model", values=column)
        return wide.loc[self.table["phenomenon"].unique(), self.table["model"].unique()]

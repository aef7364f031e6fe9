"""A predictive check."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from deltarule.core.errors import pluralise
from deltarule.display.result import Result
from deltarule.display.text import align_columns, format_interval, format_number, wrap_text
from deltarule.study.records import CURVE

if TYPE_CHECKING:
    from deltarule.display.page import Page

_LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Check(Result):
    """Observed behaviour beside the model's.

    Attributes:
        model: The model's name.
        table: A row for each `check`, `group` and `level`: the `observed` mean over subjects, its mean over the
            `simulated` studies, the range that 95% of those fall in (`lower`, `upper`), and the chance `p` that a
            simulated study lies as far out.
        note: What the model played, or why the check is only one step ahead.
        simulations: The number of simulated studies.
        is_one_step: Whether each response was drawn from the subject's real history.
        doubt: Why a misfit may be the task's and not the model's, if it may.
        is_other_task: Whether the trials show that people played another task than the model did.

    Example:
        >>> fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=5), method="map")
        >>> dr.predictive_check(fit, "bandit", simulations=20).note
        'The model played the task bandit.'
    """

    model: str
    table: pd.DataFrame
    note: str
    simulations: int
    is_one_step: bool = False
    doubt: str = ""
    is_other_task: bool = False

    @cached_property
    def tests(self) -> pd.DataFrame:
        """For each check: `p`, adjusted for all the summaries, and whether the model `fails` it.

        The summaries of one check are combined by Simes's (1986) rule, and the checks by Bonferroni's. So the true
        model fails any of them in at most about one study of twenty.
        """
        by_check = self.table.groupby("check", sort=False)["p"]
        adjusted = self.table["p"] * by_check.transform("size") / by_check.rank(method="max")
        p = (adjusted.groupby(self.table["check"], sort=False).min() * by_check.ngroups).clip(upper=1)
        return pd.DataFrame({"p": p, "fails": p < _LEVEL})

    @property
    def failures(self) -> list[str]:
        """The checks that the model fails."""
        return list(self.tests.index[self.tests["fails"]])

    @property
    def misses(self) -> pd.DataFrame:
        """The rows whose observed value is outside the simulated range. For the true model, about one in twenty is."""
        return self.table[
            (self.table["observed"] < self.table["lower"]) | (self.table["observed"] > self.table["upper"])
        ]

    def verdict(self) -> str:
        """What the model played, which checks it fails, and its clearest miss."""
        result = self.describe_result()
        doubt = self.doubt if self.failures or self.is_other_task else ""
        return f"{self.note} {result[0].upper()}{result[1:]} {doubt}".strip()

    def describe_result(self) -> str:
        """The same without what was played, to end a sentence."""
        count = pluralise(len(self.tests), "check")
        if not self.failures:
            return f"the model passes {'all ' if len(self.tests) > 1 else 'its '}{count} against what the subjects did."
        worst = self.table.loc[self.table.loc[self.table["check"].isin(self.failures), "p"].idxmin()]
        where = f"{worst['check'].replace(CURVE, 'at trial')} {worst['level']}".strip()
        who = "the subjects" if worst["group"] == "everyone" else f"the group {worst['group']}"
        return (
            f"the model fails {len(self.failures)} of {count}: {'; '.join(map(_name_check, self.failures))}. Its "
            f"clearest miss is {where}, which is {format_number(worst['observed'])} for {who}, and "
            f"{format_interval(worst['lower'], worst['upper'])} in 95% of {self.simulations} simulated studies."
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
            for row in self.table[~self.table["check"].str.endswith(CURVE)].itertuples()
        ]
        table = align_columns([("check", "group", "observed", "simulated", "95% range"), *rows]) if rows else ""
        return f"{wrap_text(f'Predictive check of {self.model}. {self.verdict()}')}\n\n{table}".strip()

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """The table that `save` writes."""
        return {"checks": self.table}

    def _build_page(self) -> Page:
        from deltarule.study.page import build_check_page

        return build_check_page(self)


def _name_check(name: str) -> str:
    """Some names run on into their levels, and need an ending without them."""
    return name + {"after": " each outcome", "made": " several times"}.get(name.rpartition(" ")[2], "")

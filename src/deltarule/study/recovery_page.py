"""The report of a recovery study."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from deltarule.core.errors import join_words, pluralise
from deltarule.display.page import Page
from deltarule.inference.methods import get_method
from deltarule.study.figures.recovery import GOOD_CORRELATION, plot_confusion, plot_designs, plot_recovery
from deltarule.study.sizes import DESIGN, select_largest, select_largest_matrix

if TYPE_CHECKING:
    from deltarule.study.recovery import Recovery

_POOR_CORRELATION = 0.6


def build_page(recovery: Recovery) -> Page:
    page = Page(
        "Recovery study",
        f"Task: {recovery.task}; fitted by {get_method(recovery.method).title}; seed {recovery.seed}",
    )
    page.add_heading("Findings")
    page.add_points(_list_findings(recovery))
    _add_results(page, recovery)
    return page


def _add_results(page: Page, recovery: Recovery) -> None:
    if len(recovery.parameters):
        page.add_heading("Parameter recovery")
        page.add_figure(
            plot_recovery(recovery),
            "Each point is a simulated subject. Crosses are estimates beyond the edge, or unbounded.",
        )
        if len(recovery.parameters[DESIGN].drop_duplicates()) > 1:
            page.add_figure(
                plot_designs(recovery), f"Recovery by the size of the study. The grey line is at {GOOD_CORRELATION}."
            )
        table = recovery.parameters.rename(columns={"correlation": "r", "rank_correlation": "rank r"})
        same = [name for name in ("model", *DESIGN) if table[name].nunique() == 1]
        page.add_table(
            table.drop(columns=same),
            "".join(f"{name.capitalize()}: {table[name].iloc[0]}. " for name in same)
            + "Coverage is the share of 95% intervals that hold the truth. These figures hold for this task and these "
            "ranges of values only.",
        )
    if len(recovery.tradeoffs):
        page.add_table(recovery.tradeoffs, "Rank correlations between errors.", folded="Trade-offs between parameters")
    if recovery.confusion.shape[1] > 1:
        page.add_heading("Model recovery")
        page.add_figure(
            plot_confusion(recovery),
            "Shares of simulated subjects. The inversion takes all models to be equally common, and no other to be "
            "possible.",
        )
        page.add_table(recovery.study_confusion, "The share of whole studies in which each model ranks first.")


def _list_findings(recovery: Recovery) -> list[str]:
    findings = []
    parameters = recovery.parameters.groupby(["model", "parameter"], sort=False) if len(recovery.parameters) else ()
    for (model, name), rows in parameters:
        good = rows[rows["rank_correlation"] >= GOOD_CORRELATION].sort_values(DESIGN[::-1])
        row = (good if len(good) else select_largest(rows)).iloc[0]
        if len(good):
            verdict = "is recovered well"
        else:
            verdict = "is recovered poorly" if row["rank_correlation"] < _POOR_CORRELATION else "is recovered in part"
        size = f"{pluralise(row['trials'], 'trial')} and {pluralise(row['subjects'], 'subject')}"
        if np.isfinite(row["rank_correlation"]):
            findings.append(
                f"In {model}, {name} {verdict} with {size}: rank correlation {row['rank_correlation']:.2f}."
            )
    shares = select_largest_matrix(recovery.confusion)
    if len(shares) > 1:
        hits = (f"{shares.loc[name, name]:.0%} of those simulated from {name}" for name in shares)
        findings.append(f"Among subjects, the true model fits best for {join_words(hits)}.")
    return findings

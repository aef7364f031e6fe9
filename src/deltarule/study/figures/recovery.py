"""The figures and the page of a recovery study."""

import os
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deltarule.core.errors import join_words, pluralise
from deltarule.display.page import Page
from deltarule.display.style import FAINT, PALETTE, drawing_panels, shorten, style_series
from deltarule.study.recovery import DESIGN, Recovery
from deltarule.study.summary import METHOD_NAMES

GOOD_CORRELATION = 0.8
_MOST_PANELS, _MOST_POINTS = 18, 1500


def plot_recovery(recovery: Recovery, path: str | os.PathLike[str] | None = None) -> Figure:
    """Estimates against the truth, for each model and parameter, in the largest design."""
    figures = _largest(recovery.parameters).set_index(["model", "parameter"])
    parts = list(_largest(recovery.estimates).groupby(["model", "parameter"], sort=False))[:_MOST_PANELS]
    with drawing_panels(len(parts), 2.8, 2.8, path, columns=3) as axes:
        for panel, ((model, name), rows) in zip(axes, parts, strict=True):
            true, estimates = rows["true"][:_MOST_POINTS], rows["estimate"][:_MOST_POINTS]
            reach = np.ptp(true) or abs(true.iloc[0]) or 1
            edges = true.min() - reach / 2, true.max() + reach / 2
            is_beyond = ~estimates.between(*edges)
            panel.axline((true.iloc[0],) * 2, slope=1, color=FAINT, linewidth=1)
            panel.plot(true[~is_beyond], estimates[~is_beyond], "o", markersize=2.5, alpha=0.6)
            panel.plot(true[is_beyond], estimates[is_beyond].clip(*edges), "x", markersize=4, color=PALETTE[1])
            panel.set_title(
                f"{shorten(model, 30)}\n{shorten(name, 20)}, r = {figures.loc[(model, name), 'correlation']:.2f}",
                fontsize=9,
            )
            panel.set(xlabel="true", ylabel="estimated")
    return axes[0].figure


def plot_confusion(recovery: Recovery, path: str | os.PathLike[str] | None = None) -> Figure:
    """The confusion and inversion matrices, in the largest design."""
    size = 2.7 + 0.35 * recovery.confusion.shape[1]
    titles = "Confusion: each row adds up to 1", "Inversion: each column does"
    with drawing_panels(2, size + 0.5, size, path, columns=2) as axes:
        for panel, title, table in zip(axes, titles, (recovery.confusion, recovery.inversion), strict=True):
            shares = _matrix(table)
            panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            for (row, column), share in np.ndenumerate(shares.fillna(0)):
                panel.text(
                    column, row, f"{share:.2f}", ha="center", va="center", color="white" if share > 0.55 else "black"
                )
            names = [shorten(name, 22) for name in shares.columns]
            panel.set_xticks(range(len(names)), names, rotation=35, ha="right")
            panel.set_yticks(range(len(names)), names)
            panel.set(title=title, xlabel="best model", ylabel="simulated model")
    return axes[0].figure


def plot_designs(recovery: Recovery, path: str | os.PathLike[str] | None = None) -> Figure:
    """How recovery grows with the number of trials and of subjects."""
    table = recovery.parameters
    along, other = DESIGN[::-1] if table["trials"].nunique() > 1 else DESIGN
    parts = list(table.groupby(["model", other], sort=False))[:_MOST_PANELS]
    with drawing_panels(len(parts), 4.2, 3.0, path, columns=2) as axes:
        for panel, ((model, size), rows) in zip(axes, parts, strict=True):
            panel.axhline(GOOD_CORRELATION, color=FAINT, linewidth=1)
            for at, (name, own) in enumerate(rows.sort_values(along).groupby("parameter", sort=False)):
                panel.plot(
                    own[along], own["rank_correlation"], marker="o", label=f" {shorten(name, 24)}", **style_series(at)
                )
            panel.set(
                title=f"{shorten(model, 28)}, {size:,} {other}",
                xlabel=along,
                ylabel="rank correlation",
                ylim=(0, 1.02),
            )
            panel.legend(fontsize=8, loc="lower right")
    return axes[0].figure


def recovery_page(recovery: Recovery) -> Page:
    page = Page(
        "Recovery study",
        f"Task: {recovery.task}; fitted by {METHOD_NAMES[recovery.method]}; seed {recovery.seed}",
    )
    page.heading("Findings")
    page.points(recovery_findings(recovery))
    add_recovery(page, recovery)
    return page


def add_recovery(page: Page, recovery: Recovery) -> None:
    if len(recovery.parameters):
        page.heading("Parameter recovery")
        page.figure(
            plot_recovery(recovery),
            "Each point is a simulated subject. Crosses are estimates beyond the edge, or unbounded.",
        )
        if len(recovery.parameters[DESIGN].drop_duplicates()) > 1:
            page.figure(
                plot_designs(recovery), f"Recovery by the size of the study. The grey line is at {GOOD_CORRELATION}."
            )
        table = recovery.parameters.rename(columns={"correlation": "r", "rank_correlation": "rank r"})
        same = [name for name in ("model", *DESIGN) if table[name].nunique() == 1]
        page.table(
            table.drop(columns=same),
            "".join(f"{name.capitalize()}: {table[name].iloc[0]}. " for name in same)
            + "Coverage is the share of 95% intervals that hold the truth. These figures hold for this task and these "
            "ranges of values only.",
        )
    if len(recovery.tradeoffs):
        page.table(recovery.tradeoffs, "Rank correlations between errors.", folded="Trade-offs between parameters")
    if recovery.confusion.shape[1] > 1:
        page.heading("Model recovery")
        page.figure(
            plot_confusion(recovery),
            "Shares of simulated subjects. The inversion takes all models to be equally common, and no other to be "
            "possible.",
        )
        page.table(recovery.study_confusion, "The share of whole studies in which each model ranks first.")


def recovery_findings(recovery: Recovery) -> list[str]:
    found = []
    for (model, name), rows in (
        recovery.parameters.groupby(["model", "parameter"], sort=False) if len(recovery.parameters) else ()
    ):
        good = rows[rows["rank_correlation"] >= GOOD_CORRELATION].sort_values(DESIGN[::-1])
        row = (good if len(good) else _largest(rows)).iloc[0]
        verdict = (
            "is recovered well"
            if len(good)
            else "is recovered poorly"
            if row["rank_correlation"] < 0.6
            else "is recovered in part"
        )
        size = f"{pluralise(row['trials'], 'trial')} and {pluralise(row['subjects'], 'subject')}"
        if np.isfinite(row["rank_correlation"]):
            found.append(f"In {model}, {name} {verdict} with {size}: rank correlation {row['rank_correlation']:.2f}.")
    shares = _matrix(recovery.confusion)
    if len(shares) > 1:
        hits = (f"{shares.loc[name, name]:.0%} of those simulated from {name}" for name in shares)
        found.append(f"Among subjects, the true model fits best for {join_words(hits)}.")
    return found


def _largest(table: Any) -> pd.DataFrame:
    return table[(table[DESIGN] == table[DESIGN].sort_values(DESIGN).iloc[-1]).all(axis=1)]


def _matrix(table: pd.DataFrame) -> pd.DataFrame:
    return _largest(table.reset_index(DESIGN)).drop(columns=DESIGN) if table.index.nlevels > 1 else table

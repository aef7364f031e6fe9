"""Figures of a fit's estimates."""

import os
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from deltarule.core.errors import InputError, pluralise
from deltarule.display.style import FAINT, INK, PALETTE, drawing, drawing_panels, shorten
from deltarule.study.fit import Fit

_MOST_PANELS, _MOST_NAMED, _MOST_DRAWN = 12, 20, 400


def plot_subjects(fit: Fit, path: str | os.PathLike[str] | None = None) -> Figure:
    """Each subject's estimates and intervals, in order of size, with the group's median and its interval."""
    names = fit.settings["parameters"][:_MOST_PANELS]
    if not names:
        raise InputError(f"{fit.model} has no free parameters, so there is nothing to draw.")
    medians = fit.group[fit.group["term"] == "median"].set_index("parameter")
    with drawing_panels(len(names), 4.2, 2.7, path, columns=2 if len(names) in (2, 4) else 3) as axes:
        for panel, name in zip(axes, names, strict=True):
            rows = fit.subjects[np.isfinite(fit.subjects[name])].sort_values(name)
            places = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), _MOST_DRAWN)).round().astype(int))
            shown = rows.iloc[places]
            panel.vlines(places + 1, shown[f"{name}_lower"], shown[f"{name}_upper"], color=FAINT, linewidth=0.8)
            panel.plot(places + 1, shown[name], "o", markersize=3.5 if len(rows) < 80 else 1.8, color=PALETTE[0])
            if name in medians.index and np.isfinite(medians.loc[name, "estimate"]):
                panel.axhline(medians.loc[name, "estimate"], color=PALETTE[1], linewidth=1)
                if np.isfinite(ends := medians.loc[name, ["lower", "upper"]].to_numpy(float)).all():
                    panel.axhspan(*ends, color=PALETTE[1], alpha=0.15, linewidth=0)
            _fit_to(panel, shown[name], shown[f"{name}_lower"], shown[f"{name}_upper"])
            unbounded = int(np.isinf(fit.subjects[name]).sum())
            panel.set_title(shorten(name))
            panel.set_xlabel(f"subjects in order{f' ({unbounded:,} unbounded, not drawn)' * bool(unbounded)}")
            if len(rows) <= _MOST_NAMED:
                panel.set_xticks(places + 1, [shorten(subject, 10) for subject in shown.index], rotation=90, fontsize=8)
    return axes[0].figure


def plot_contrasts(fit: Fit, path: str | os.PathLike[str] | None = None) -> Figure:
    """The differences between groups and between conditions, with their intervals."""
    if fit.contrasts is None or fit.contrasts.empty:
        raise InputError("This fit has no contrasts. Give it a formula with a group or a condition.")
    parts = list(fit.contrasts[fit.contrasts["given"] == ""].groupby("parameter", sort=False))[:_MOST_PANELS]
    height = 1.0 + 0.3 * min(15, max(len(rows) for _, rows in parts))
    with drawing_panels(len(parts), 4.2, height, path, columns=2) as axes:
        for panel, (name, rows) in zip(axes, parts, strict=True):
            _forest(panel, rows["contrast"][:15], rows["estimate"][:15], rows["lower"][:15], rows["upper"][:15])
            panel.set_title(shorten(name))
    return axes[0].figure


def plot_comparison(comparison: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> Figure:
    """Each model's distance from the best, with two standard errors, and the share of people it suits."""
    is_pooled = comparison["log_evidence"].notna().all()
    with drawing(8.4, 1.3 + 0.35 * len(comparison), path) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        difference, reach = comparison["difference"], 2 * comparison["difference_se"]
        _forest(left, comparison.index, difference, difference - reach, difference + reach)
        left.set_xlabel("log evidence, less the best model's" if is_pooled else "BIC, less the best model's")
        right.barh(range(len(comparison)), comparison["frequency"], height=0.55, color=PALETTE[0])
        right.set(xlim=(0, 1), xlabel=f"estimated share of people, among {pluralise(len(comparison), 'model')}")
    return figure


def _forest(panel: Any, labels: Any, estimates: pd.Series, lower: pd.Series, upper: pd.Series) -> None:
    places = range(len(estimates))
    panel.axvline(0, color=INK, linewidth=0.8, linestyle=":")
    panel.hlines(places, lower, upper, color=PALETTE[0])
    panel.plot(estimates, places, "o", color=PALETTE[0])
    panel.set_yticks(places, [shorten(label, 32) for label in labels])
    panel.set_ylim(len(estimates) - 0.5, -0.5)


def _fit_to(panel: Any, estimates: pd.Series, lower: pd.Series, upper: pd.Series) -> None:
    """A log axis where the estimates span a wide ratio, and limits that a few vast intervals do not stretch."""
    if estimates.empty or not (spread := np.ptp(estimates)):
        return
    if estimates.min() > 0 and estimates.max() > 8 * estimates.median():
        panel.set(yscale="log", ylim=(estimates.min() / 3, estimates.max() * 3))
        panel.yaxis.set(major_locator=LogLocator(), major_formatter=FuncFormatter(lambda x, _: f"{x:g}"))
        panel.yaxis.set_minor_formatter(NullFormatter())
    elif estimates.min() == 0 and estimates.max() > 8 * estimates.median() > 0:
        panel.set_yscale("symlog", linthresh=(linear := 10 ** np.floor(np.log10(estimates.median()))))
        panel.set_ylim(-linear / 10, estimates.max() * 3)
        panel.yaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    elif lower.notna().any():
        reach = 2 * max(spread, (upper - lower).median())
        low, high = min(estimates.min(), lower.min()), max(estimates.max(), upper.max())
        low, high = max(low, estimates.min() - reach), min(high, estimates.max() + reach)
        panel.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))

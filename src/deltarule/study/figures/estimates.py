"""Figures of a fit's estimates."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from deltarule.core.errors import InputError, pluralise
from deltarule.display.result import check_result
from deltarule.display.style import FAINT, INK, PALETTE, drawing, drawing_panels, shorten
from deltarule.study.digests import find_followers, list_covariate_effects
from deltarule.study.subject_columns import find_grouping

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

_MOST_PANELS, _MOST_NAMED, _MOST_DRAWN = 12, 20, 400
_MOST_CONTRASTS, _MOST_SCATTERED = 15, 2000
_CROWD = 150  # with more subjects, points are smaller
_WIDE_RATIO = 8  # of the largest estimate to the median, from which an axis is logarithmic


def plot_subjects(fit: Fit, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """Each subject's estimates and intervals, in order of size, coloured by group, with the median of all.

    Args:
        fit: What `dr.fit` or `dr.load` returned.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=5), method="map")
        >>> figure = dr.plot_subjects(fit, "figure.png")
    """
    check_result(fit, "Fit", "dr.fit")
    names = fit.settings["parameters"][:_MOST_PANELS]
    if not names:
        raise InputError(f"{fit.model} has no free parameters, so there is nothing to draw.")
    medians = fit.group[fit.group["term"] == "median"].set_index("parameter")
    columns = 2 if len(names) in (1, 2, 4) else 3
    with drawing_panels(len(names), 4.2 if columns == 2 else 3.2, 2.6, path, columns, force) as axes:
        for panel, name in zip(axes, names, strict=True):
            rows = fit.subjects[np.isfinite(fit.subjects[name])].sort_values(name)
            places = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), _MOST_DRAWN)).round().astype(int))
            shown = rows.iloc[places]
            panel.vlines(places + 1, shown[f"{name}_lower"], shown[f"{name}_upper"], color=FAINT, linewidth=0.8)
            _draw_subjects(panel, fit, pd.Series(places + 1, shown.index), shown[name])
            if name in medians.index and np.isfinite(medians.loc[name, "estimate"]):
                panel.axhline(medians.loc[name, "estimate"], color=INK, linewidth=1)
                if np.isfinite(ends := medians.loc[name, ["lower", "upper"]].to_numpy(float)).all():
                    panel.axhspan(*ends, color=INK, alpha=0.1, linewidth=0)
            _scale_axis(panel, shown[name], shown[f"{name}_lower"], shown[f"{name}_upper"])
            unbounded = int(np.isinf(fit.subjects[name]).sum())
            panel.set_title(shorten(name))
            panel.set_xlabel(
                f"subjects in order ({unbounded:,} unbounded, not drawn)" if unbounded else "subjects in order"
            )
            if len(rows) <= _MOST_NAMED:
                panel.set_xticks(places + 1, [shorten(subject, 10) for subject in shown.index], rotation=90, fontsize=8)
        _add_legend(axes)
    figure: Figure = axes[0].figure
    return figure


def plot_covariates(fit: Fit, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """Subjects' estimates against each number, such as an age or a score, that a formula tested them on.

    Args:
        fit: A fit with a formula that names a number which describes subjects.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> trials = dr.simulate("delta", "bandit", subjects=10)
        >>> trials["age"] = 20 + trials["subject"].astype(int)
        >>> figure = dr.plot_covariates(dr.fit("delta", trials, formulas="learning_rate ~ age"), "figure.png")
    """
    check_result(fit, "Fit", "dr.fit")
    if fit.covariates is None or not (pairs := list_covariate_effects(fit)[:_MOST_PANELS]):
        raise InputError('This fit tested no number that describes subjects. Give it a formula such as "~ age".')
    rows = fit.subjects.iloc[:: 1 + len(fit.subjects) // _MOST_SCATTERED]
    with drawing_panels(len(pairs), 4.2, 2.8, path, 2, force) as axes:
        for panel, (name, column) in zip(axes, pairs, strict=True):
            numbers, lower, upper = fit.covariates.loc[rows.index, column], rows[f"{name}_lower"], rows[f"{name}_upper"]
            panel.vlines(numbers, lower, upper, color=FAINT, linewidth=0.6)
            _draw_subjects(panel, fit, numbers, rows[name])
            _scale_axis(panel, rows[name], lower, upper)
            panel.set(title=shorten(name), xlabel=shorten(column))
        _add_legend(axes)
    figure: Figure = axes[0].figure
    return figure


def plot_contrasts(fit: Fit, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """The differences between groups and between conditions, with their intervals.

    Args:
        fit: A fit with a formula that names a group or a condition.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> trials = dr.simulate("delta", "bandit", subjects=10)
        >>> trials["group"] = np.where(trials["subject"].astype(int) > 5, "patient", "control")
        >>> fit = dr.fit("delta", trials, formulas="learning_rate ~ group")
        >>> figure = dr.plot_contrasts(fit, "figure.png")
    """
    check_result(fit, "Fit", "dr.fit")
    if fit.contrasts is None or fit.contrasts.empty:
        raise InputError("This fit has no contrasts. Give it a formula with a group or a condition.")
    parts = list(fit.contrasts[fit.contrasts["given"] == ""].groupby("parameter", sort=False))[:_MOST_PANELS]
    height = 1.0 + 0.3 * min(_MOST_CONTRASTS, max(len(rows) for _, rows in parts))
    with drawing_panels(len(parts), 4.2, height, path, 2, force) as axes:
        for panel, (name, rows) in zip(axes, parts, strict=True):
            shown = rows.head(_MOST_CONTRASTS)
            _draw_forest(panel, shown["contrast"], shown["estimate"], shown["lower"], shown["upper"])
            panel.set_title(shorten(name))
    figure: Figure = axes[0].figure
    return figure


def plot_comparison(
    comparison: pd.DataFrame, path: str | os.PathLike[str] | None = None, force: bool = False
) -> Figure:
    """Each model's distance from the best, with two standard errors, and the share of people it suits.

    Args:
        comparison: What `dr.compare` returned.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> comparison = dr.compare(dr.fit(["delta", "random"], dr.simulate("delta", subjects=5), method="map"))
        >>> figure = dr.plot_comparison(comparison, "figure.png")
    """
    if not isinstance(comparison, pd.DataFrame) or "difference_se" not in comparison:
        raise InputError("plot_comparison takes the table that dr.compare returns.")
    is_pooled = comparison["log_evidence"].notna().all()
    with drawing(8.4, 1.3 + 0.35 * len(comparison), path, force) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        difference, reach = comparison["difference"], 2 * comparison["difference_se"]
        _draw_forest(left, comparison.index, difference, difference - reach, difference + reach)
        left.set_xlabel("log evidence, less the best model's" if is_pooled else "BIC, less the best model's")
        right.barh(range(len(comparison)), comparison["frequency"], height=0.55, color=PALETTE[0])
        right.hlines(range(len(comparison)), comparison["frequency_lower"], comparison["frequency_upper"], color=INK)
        right.set(xlim=(0, 1), xlabel=f"estimated share of subjects, among {pluralise(len(comparison), 'model')}")
    return figure


def _draw_subjects(panel: Any, fit: Fit, across: pd.Series, up: pd.Series) -> None:
    """Points in their groups' colours, and crosses for those who probably guessed."""
    grouping, follows = find_grouping(fit.covariates), find_followers(fit)[up.index]
    size = 3.5 if len(up) < _CROWD else 2
    for at, group in enumerate([None] if grouping is None else grouping.cat.categories):
        is_member = pd.Series(True, up.index) if grouping is None else grouping[up.index] == group
        style = {"color": PALETTE[at % len(PALETTE)], "label": None if group is None else f" {shorten(group, 20)}"}
        panel.plot(across[is_member & follows], up[is_member & follows], "o", markersize=size, **style)
        panel.plot(across[is_member & ~follows], up[is_member & ~follows], "x", markersize=4, color=style["color"])


def _add_legend(axes: list[Any]) -> None:
    handles, labels = axes[0].get_legend_handles_labels()
    if handles:
        axes[0].figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 4), markerscale=2)


def _draw_forest(panel: Any, labels: Any, estimates: pd.Series, lower: pd.Series, upper: pd.Series) -> None:
    places = range(len(estimates))
    panel.axvline(0, color=INK, linewidth=0.8, linestyle=":")
    panel.hlines(places, lower, upper, color=PALETTE[0])
    panel.plot(estimates, places, "o", color=PALETTE[0])
    panel.set_yticks(places, [shorten(label, 32) for label in labels])
    panel.set_ylim(len(estimates) - 0.5, -0.5)


def _scale_axis(panel: Any, estimates: pd.Series, lower: pd.Series, upper: pd.Series) -> None:
    """A log axis where the estimates span a wide ratio, and limits that a few vast intervals do not stretch."""
    if estimates.empty or not (spread := np.ptp(estimates)):
        return
    if estimates.min() > 0 and estimates.max() > _WIDE_RATIO * estimates.median():
        panel.set(yscale="log", ylim=(estimates.min() / 3, estimates.max() * 3))
        panel.yaxis.set(major_locator=LogLocator(), major_formatter=FuncFormatter(lambda x, _: f"{x:g}"))
        panel.yaxis.set_minor_formatter(NullFormatter())
    elif estimates.min() == 0 and estimates.max() > _WIDE_RATIO * estimates.median() > 0:
        panel.set_yscale("symlog", linthresh=(linear := 10 ** np.floor(np.log10(estimates.median()))))
        panel.set_ylim(-linear / 10, estimates.max() * 3)
        panel.yaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    elif lower.notna().any():
        reach = 2 * max(spread, (upper - lower).median())
        low, high = min(estimates.min(), lower.min()), max(estimates.max(), upper.max())
        low, high = max(low, estimates.min() - reach), min(high, estimates.max() + reach)
        panel.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))

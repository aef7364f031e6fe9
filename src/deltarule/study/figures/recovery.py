"""The figures of a recovery study."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from deltarule.core.errors import InputError
from deltarule.display.result import check_result
from deltarule.display.style import FAINT, PALETTE, drawing_panels, shorten, style_series
from deltarule.study.sizes import DESIGN, select_largest, select_largest_matrix

if TYPE_CHECKING:
    from deltarule.study.recovery import Recovery

GOOD_CORRELATION = 0.8
_MOST_PANELS, _MOST_POINTS = 18, 1500


def plot_recovery(recovery: Recovery, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """Estimates against the truth, for each model and parameter, in the largest design.

    Args:
        recovery: What `dr.recover` returned.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> recovery = dr.recover(["delta", "random"], "bandit", method="map", subjects=10, trials=[20, 50])
        >>> figure = dr.plot_recovery(recovery, "figure.png")
    """
    _check_estimates(recovery)
    figures = select_largest(recovery.parameters).set_index(["model", "parameter"])
    parts = list(select_largest(recovery.estimates).groupby(["model", "parameter"], sort=False))[:_MOST_PANELS]
    with drawing_panels(len(parts), 2.8, 2.8, path, 3, force) as axes:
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
    figure: Figure = axes[0].figure
    return figure


def plot_confusion(recovery: Recovery, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """The confusion and inversion matrices, in the largest design.

    Args:
        recovery: What `dr.recover` returned.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> recovery = dr.recover(["delta", "random"], "bandit", method="map", subjects=10, trials=[20, 50])
        >>> figure = dr.plot_confusion(recovery, "figure.png")
    """
    check_result(recovery, "Recovery", "dr.recover")
    size = 2.7 + 0.35 * recovery.confusion.shape[1]
    titles = "Confusion: each row adds up to 1", "Inversion: each column does"
    with drawing_panels(2, size + 0.5, size, path, 2, force) as axes:
        for panel, title, table in zip(axes, titles, (recovery.confusion, recovery.inversion), strict=True):
            shares = select_largest_matrix(table)
            panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            for (row, column), share in np.ndenumerate(shares.fillna(0)):
                panel.text(
                    column, row, f"{share:.2f}", ha="center", va="center", color="white" if share > 0.55 else "black"
                )
            names = [shorten(name, 22) for name in shares.columns]
            panel.set_xticks(range(len(names)), names, rotation=35, ha="right")
            panel.set_yticks(range(len(names)), names)
            panel.set(title=title, xlabel="best model", ylabel="simulated model")
    figure: Figure = axes[0].figure
    return figure


def plot_designs(recovery: Recovery, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """How recovery grows with the number of trials and of subjects.

    Args:
        recovery: What `dr.recover` returned.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> recovery = dr.recover(["delta", "random"], "bandit", method="map", subjects=10, trials=[20, 50])
        >>> figure = dr.plot_designs(recovery, "figure.png")
    """
    _check_estimates(recovery)
    table = recovery.parameters
    along, other = DESIGN[::-1] if table["trials"].nunique() > 1 else DESIGN
    parts = list(table.groupby(["model", other], sort=False))[:_MOST_PANELS]
    with drawing_panels(len(parts), 5.2, 3.0, path, 2, force) as axes:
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
                ylim=(min(0, table["rank_correlation"].min() - 0.05), 1.02),
            )
            panel.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    figure: Figure = axes[0].figure
    return figure


def _check_estimates(recovery: Recovery) -> None:
    check_result(recovery, "Recovery", "dr.recover")
    if recovery.estimates.empty:
        raise InputError("These models have no free parameters, so there is nothing to draw.")

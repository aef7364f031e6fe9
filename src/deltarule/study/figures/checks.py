"""The figure of a predictive check."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from deltarule.display.result import check_result
from deltarule.display.style import INK, PALETTE, drawing_panels, shorten

if TYPE_CHECKING:
    from deltarule.study.check import Check


def plot_check(check: Check, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """Observed behaviour as points, and the model's as lines or bars with the range of 95% of its simulations.

    Args:
        check: What `dr.predictive_check` returned.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=5), method="map")
        >>> check = dr.predictive_check(fit, "bandit", simulations=20)
        >>> figure = dr.plot_check(check, "figure.png")
    """
    check_result(check, "Check", "dr.predictive_check")
    parts = list(check.table.groupby("check", sort=False))
    groups = list(check.table["group"].unique())
    with drawing_panels(
        len(parts), {1: 6, 3: 3.1}.get(len(parts), 4.2), 3.0, path, 3 if len(parts) == 3 else 2, force
    ) as axes:
        for panel, (name, rows) in zip(axes, parts, strict=True):
            draw = _draw_curves if name.endswith("by trial") else _draw_bars
            for at, group in enumerate(groups):
                draw(panel, rows[rows["group"] == group], list(rows["level"].unique()), at, len(groups))
            panel.set_title(shorten(name[:1].upper() + name[1:], 50))
        keys: list[Any] = [
            Line2D(
                [], [], marker="o", linestyle="", color=INK, label="observed" if check.simulations else "one step ahead"
            )
        ]
        if check.simulations:
            keys.append(Patch(color=INK, alpha=0.25, label="simulated, with its 95% range"))
        if len(groups) > 1:
            keys += [Patch(color=_pick_colour(at), label=f" {shorten(group, 20)}") for at, group in enumerate(groups)]
        axes[0].figure.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 5))
    figure: Figure = axes[0].figure
    return figure


def _draw_curves(panel: Any, rows: pd.DataFrame, _levels: list[str], at: int, _groups: int) -> None:
    trials, colour = rows["level"].astype(float), _pick_colour(at)
    panel.fill_between(trials, rows["lower"], rows["upper"], color=colour, alpha=0.2, linewidth=0)
    panel.plot(trials, rows["simulated"], color=colour, linewidth=1)
    panel.plot(trials, rows["observed"], "o", color=colour, markersize=4)
    panel.set_xlabel("trial")


def _draw_bars(panel: Any, rows: pd.DataFrame, levels: list[str], at: int, groups: int) -> None:
    panel.use_sticky_edges = False  # or the lowest range would sit on the axis
    width, colour = 0.8 / groups, _pick_colour(at)
    places = np.array([levels.index(level) for level in rows["level"]]) - 0.4 + (at + 0.5) * width
    panel.bar(places - width / 8, rows["upper"] - rows["lower"], width / 2.5, rows["lower"], color=colour, alpha=0.25)
    panel.hlines(rows["simulated"], places - width * 0.325, places + width * 0.075, color=colour, linewidth=1)
    panel.plot(places + width / 5, rows["observed"], "o", color=colour, markersize=5)
    panel.set_xticks(range(len(levels)), [shorten(level, 24).replace(", ", "\n") for level in levels])
    panel.set_xlim(-0.6, len(levels) - 0.4)


def _pick_colour(at: int) -> str:
    return PALETTE[at % len(PALETTE)]

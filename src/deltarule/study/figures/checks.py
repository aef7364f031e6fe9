"""The figure of a predictive check."""

from __future__ import annotations

import os
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from deltarule.display.result import check_result
from deltarule.display.style import INK, PALETTE, drawing_panels, shorten
from deltarule.study.records import CURVE

if TYPE_CHECKING:
    from deltarule.study.check import Check

_MOST_PANELS, _MOST_UPRIGHT = 18, 5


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
    failures, groups = check.failures, list(check.table["group"].unique())
    parts = list(check.table.groupby("check", sort=False))[:_MOST_PANELS]
    columns = 2 if len(parts) in (2, 4) else 3
    with drawing_panels(len(parts), {1: 6, 2: 4.4, 4: 4.4}.get(len(parts), 3.2), 2.7, path, columns, force) as axes:
        for panel, (name, rows) in zip(axes, parts, strict=True):
            draw = _draw_curves if name.endswith(CURVE) else _draw_bars
            for at, group in enumerate(groups):
                draw(panel, rows[rows["group"] == group], list(rows["level"].unique()), at, len(groups))
            if name == "share of choices":
                panel.set_xlabel("option")
            title = shorten(f"Fails: {name}" if name in failures else name[:1].upper() + name[1:], 70)
            panel.set_title(textwrap.fill(title, 36), fontsize=9.5, fontweight="bold" if name in failures else None)
        simulated = "simulated one step ahead" if check.is_one_step else "simulated"
        keys: list[Any] = [
            Line2D([], [], marker="o", linestyle="", color=INK, label="observed"),
            Patch(color=INK, alpha=0.25, label=f"{simulated}, 95% range"),
        ]
        if len(groups) > 1:
            keys += [Patch(color=_pick_colour(at), label=f" {shorten(group, 20)}") for at, group in enumerate(groups)]
        axes[0].figure.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 5))
    figure: Figure = axes[0].figure
    return figure


def _draw_curves(panel: Any, rows: pd.DataFrame, _levels: list[str], at: int, _groups: int) -> None:
    trials, colour = rows["level"].astype(float), _pick_colour(at)
    panel.fill_between(trials, rows["lower"], rows["upper"], color=colour, alpha=0.2, linewidth=0)
    panel.plot(trials, rows["simulated"], color=colour, linewidth=1)
    panel.plot(trials, rows["observed"], "o", color=colour, markersize=3)
    panel.set_xlabel("trial")


def _draw_bars(panel: Any, rows: pd.DataFrame, levels: list[str], at: int, groups: int) -> None:
    panel.use_sticky_edges = False  # or the lowest range would sit on the axis
    width, colour = 0.8 / groups, _pick_colour(at)
    places = np.array([levels.index(level) for level in rows["level"]]) - 0.4 + (at + 0.5) * width
    panel.bar(places - width / 8, rows["upper"] - rows["lower"], width / 2.5, rows["lower"], color=colour, alpha=0.25)
    panel.hlines(rows["simulated"], places - width * 0.325, places + width * 0.075, color=colour, linewidth=1)
    panel.plot(places + width / 5, rows["observed"], "o", color=colour, markersize=4)
    is_crowded = len(levels) > _MOST_UPRIGHT
    labels = [shorten(level, 14) if is_crowded else textwrap.fill(shorten(level, 24), 11) for level in levels]
    panel.set_xticks(range(len(levels)), labels, rotation=90 if is_crowded else 0, fontsize=8)
    margin = 0.6 if len(levels) > 1 else 1.2
    panel.set_xlim(-margin, len(levels) - 1 + margin)


def _pick_colour(at: int) -> str:
    return PALETTE[at % len(PALETTE)]

"""The figures of a conditioning experiment."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.display.style import FAINT, INK, drawing, pick_visible, shorten, style_series

if TYPE_CHECKING:
    from deltarule.conditioning.run import Run

_MOST_PANELS, _MOST_LABELLED_PHASES = 24, 8
_PANEL_WIDTH, _PANEL_HEIGHT = 4.2, 3.2  # inches
_LEGEND_ROWS, _CHARACTERS = 13, 46  # what fits beside a panel, and above it


def plot_runs(
    runs: Sequence[Run], name: str = "strength", path: str | os.PathLike[str] | None = None, force: bool = False
) -> Figure:
    """A panel for each group, with its phases marked; with several runs, a column for each. `path` saves it too."""
    design, first = runs[0].design, runs[0]
    for run in runs:
        if name not in ("strength", *run.quantities):
            known = join_words(run.quantities, last="or")
            raise InputError(f'{run.model} has no "{name}" for each cue.{suggest(name, run.quantities)} Show {known}.')
    groups, cues = list(design.groups)[: max(_MOST_PANELS // len(runs), 1)], design.cues
    columns = len(runs) if runs[1:] else min(len(groups), 2 if len(groups) == 4 else 3)
    rows = math.ceil(len(groups) * len(runs) / columns)
    with drawing(max(_PANEL_WIDTH * columns, 6) + 0.8, _PANEL_HEIGHT * rows + 0.5, path, force) as figure:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
        for axes, (group, run) in zip(panels.flat, [(group, run) for group in groups for run in runs], strict=False):
            _draw_group(axes, run, group, name)
            title = f"{shorten(group, 18)}: {shorten(run.model, 22)}" if runs[1:] else shorten(group)
            axes.set_title(title, pad=18, weight="bold")
        for axes in panels.flat[len(groups) * len(runs) :]:
            axes.remove()
        for axes in panels[:, 0]:
            axes.set_ylabel(label_quantity(name))
        handles = [Line2D([], [], **style_series(at)) for at in range(len(cues))]
        names = [shorten(cue, 20) for cue in cues]
        figure.legend(
            handles, names, title="Cue", loc="outside right center", ncols=math.ceil(len(cues) / (_LEGEND_ROWS * rows))
        )
        notes = [] if runs[1:] else [shorten(first.model)]
        if first.runs > 1:
            notes.append(f"mean of {first.runs:,} random orders")
        if len(groups) < len(design.groups):
            notes.append(f"the first {len(groups)} groups")
        figure.suptitle(", ".join(notes), x=0.01, horizontalalignment="left", color=INK)
    return figure


def label_quantity(name: str) -> str:
    return "Associative strength" if name == "strength" else name.capitalize()


def _draw_group(axes: Axes, run: Run, group: str, name: str) -> None:
    phases = [phase for phase in run.design.groups[group] if phase.length]
    met = {cue for phase in phases for _, kind in phase.items for cue in kind.cues}
    curves = enumerate(run.by_cue(group, None if name == "strength" else name))
    drawn = [(at, row) for at, row in curves if run.design.cues[at] in met or (name == "strength" and row.any())]
    twins: Counter[float] = Counter()
    for at, strengths in drawn:
        shown, style, end = pick_visible(strengths), style_series(at), round(strengths[-1], 3)
        if twins[end]:  # gaps let an earlier cue with the same strength show through
            style["linestyle"] = (0, (3 / twins[end], 6 - 3 / twins[end]))
        twins[end] += 1
        axes.plot(shown, strengths[shown], linewidth=2, **style)
    edges = np.cumsum([0, *(phase.length for phase in phases)])
    axes.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axes.vlines(edges[1:-1], 0, 1, transform=axes.get_xaxis_transform(), color=FAINT, linewidth=0.8, zorder=0)
    if len(phases) <= _MOST_LABELLED_PHASES:
        for phase, start in zip(phases, edges, strict=False):
            if (room := int(_CHARACTERS * phase.length / edges[-1])) > 2:
                place = (start + phase.length / 2, 1.01, shorten(str(phase), room))
                axes.text(*place, transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=9, color=INK)
    axes.set(xlabel="Trials completed", xlim=(0, max(edges[-1], 1)))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))

"""The figure of a conditioning experiment."""

import math
import os
from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from deltarule.conditioning.run import Run
from deltarule.report.style import FAINT, INK, drawing, series_style, shortened, visible_points

_MOST_PANELS, _MOST_LABELLED_PHASES = 24, 8


def plot_strengths(run: Run, path: str | os.PathLike[str] | None = None) -> Figure:
    """A panel for each group, with its phases marked. With a `path`, it is saved there too."""
    groups, cues = list(run.design.groups)[:_MOST_PANELS], run.design.cues
    columns = min(len(groups), 2 if len(groups) == 4 else 3)
    rows = math.ceil(len(groups) / columns)
    with drawing(max(4.2 * columns, 6) + 0.8, 3.2 * rows + 0.5, path) as figure:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
        for axes, group in zip(panels.flat, groups, strict=False):
            _draw_group(axes, run, group)
        for axes in panels.flat[len(groups) :]:
            axes.remove()
        for axes in panels[:, 0]:
            axes.set_ylabel("Associative strength")
        handles = [Line2D([], [], **series_style(at)) for at in range(len(cues))]
        names = [shortened(cue, 20) for cue in cues]
        figure.legend(handles, names, title="Cue", loc="outside right center", ncols=math.ceil(len(cues) / (13 * rows)))
        notes = [f"mean of {run.runs:,} random orders"] * (run.runs > 1)
        notes += [f"the first {len(groups)} groups"] * (len(groups) < len(run.design.groups))
        figure.suptitle(", ".join([shortened(run.model), *notes]), x=0.01, horizontalalignment="left", color=INK)
    return figure


def _draw_group(axes: Axes, run: Run, group: str) -> None:
    phases = [phase for phase in run.design.groups[group] if phase.length]
    met = {cue for phase in phases for _, kind in phase.items for cue in kind.cues}
    drawn = [(at, row) for at, row in enumerate(run.by_cue(group)) if run.design.cues[at] in met or row.any()]
    twins: Counter[float] = Counter()
    for at, strengths in drawn:
        shown, style, end = visible_points(strengths), series_style(at), round(strengths[-1], 3)
        if twins[end]:  # gaps let an earlier cue with the same strength show through
            style["linestyle"] = (0, (3 / twins[end], 6 - 3 / twins[end]))
        twins[end] += 1
        axes.plot(shown, strengths[shown], linewidth=2, **style)
    edges = np.cumsum([0, *(phase.length for phase in phases)])
    axes.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axes.vlines(edges[1:-1], 0, 1, transform=axes.get_xaxis_transform(), color=FAINT, linewidth=0.8, zorder=0)
    if len(phases) <= _MOST_LABELLED_PHASES:
        for phase, start in zip(phases, edges, strict=False):
            if (room := int(46 * phase.length / edges[-1])) > 2:
                place = (start + phase.length / 2, 1.01, shortened(str(phase), room))
                axes.text(*place, transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=9, color=INK)
    axes.set_title(shortened(group), pad=18, weight="bold")
    axes.set(xlabel="Trials completed", xlim=(0, max(edges[-1], 1)))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))

"""The figures and the report of a conditioning experiment."""

import math
import os
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from deltarule.catalogue.designs.design import Design
from deltarule.conditioning.run import Run
from deltarule.core.errors import InputError, join_words, pluralise, suggest
from deltarule.display.page import Page
from deltarule.display.style import FAINT, INK, drawing, pick_visible, shorten, style_series

_MOST_PANELS, _MOST_LABELLED_PHASES, _MODELS_IN_A_FIGURE = 24, 8, 3
_ATTENTION = ("associability", "uncertainty", "variance")  # what models record of how ready a cue is to learn


def page_of(runs: Sequence[Run]) -> Page:
    """Several models' runs of one design."""
    design = _shared_design(runs)
    page = Page(
        "Conditioning experiment", f"{join_words(run.model for run in runs)}; {pluralise(len(design.groups), 'group')}"
    )
    page.warnings("Notes", dict.fromkeys(note for run in runs for note in run.notes))
    page.heading("Design")
    count = max(map(len, design.groups.values()))
    rows = [
        [group, *(shorten(str(phase), 200) for phase in phases), *[""] * (count - len(phases))]
        for group, phases in design.groups.items()
    ]
    said = ["Trial types run as listed, unless they are shuffled (rand, or ! within each block)."]
    if any(phase.blocks > 1 for phases in design.groups.values() for phase in phases):
        said = ["Trial types are interleaved in equal blocks; ! shuffles each block, and rand the whole phase."]
    if runs[0].runs > 1:
        said.append(f"Values are means over {runs[0].runs:,} random orders.")
        said += ["Each phase starts from the mean of the states that the last one left."] * design.averages_phases
    page.grid(["group", *(f"phase {at + 1}" for at in range(count))], rows, " ".join(said))
    for name in ("strength", *_ATTENTION):
        if having := [run for run in runs if name == "strength" or name in run.quantities]:
            page.heading(_title(name))
            for first in range(0, len(having), _MODELS_IN_A_FIGURE):
                figure = plot_runs(having[first : first + _MODELS_IN_A_FIGURE], name)
                page.figure(figure, f"Each cue's {name}, by group. Vertical lines divide the phases.")
    page.heading("After the last trial")
    page.table(pd.concat({run.model: run.final for run in runs}, names=["model"]).round(12), "Each cue's strength.")
    if len(runs[0].probes):
        page.heading("Probes")
        responses = {run.model: run.last_probes().set_index(["group", "phase", "probe"])["response"] for run in runs}
        page.table(pd.DataFrame(responses).round(12), "The response to each probe, at its last showing in the phase.")
    page.heading("Parameters")
    page.points(line for run in runs for line in run.settings())
    return page


def plot_runs(runs: Sequence[Run], name: str = "strength", path: str | os.PathLike[str] | None = None) -> Figure:
    """A panel for each group, with its phases marked; with several runs, a column for each. `path` saves it too."""
    design, first = _shared_design(runs), runs[0]
    for run in (run for run in runs if name not in ("strength", *run.quantities)):
        known = join_words(run.quantities, last="or")
        raise InputError(f'{run.model} has no "{name}" for each cue.{suggest(name, run.quantities)} Show {known}.')
    groups, cues = list(design.groups)[: max(_MOST_PANELS // len(runs), 1)], design.cues
    columns = len(runs) if runs[1:] else min(len(groups), 2 if len(groups) == 4 else 3)
    rows = math.ceil(len(groups) * len(runs) / columns)
    with drawing(max(4.2 * columns, 6) + 0.8, 3.2 * rows + 0.5, path) as figure:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
        for axes, (group, run) in zip(panels.flat, [(group, run) for group in groups for run in runs], strict=False):
            _draw_group(axes, run, group, name)
            title = f"{shorten(group, 18)}: {shorten(run.model, 22)}" if runs[1:] else shorten(group)
            axes.set_title(title, pad=18, weight="bold")
        for axes in panels.flat[len(groups) * len(runs) :]:
            axes.remove()
        for axes in panels[:, 0]:
            axes.set_ylabel(_title(name))
        handles = [Line2D([], [], **style_series(at)) for at in range(len(cues))]
        names = [shorten(cue, 20) for cue in cues]
        figure.legend(handles, names, title="Cue", loc="outside right center", ncols=math.ceil(len(cues) / (13 * rows)))
        notes = [] if runs[1:] else [shorten(first.model)]
        notes += [f"mean of {first.runs:,} random orders"] * (first.runs > 1)
        notes += [f"the first {len(groups)} groups"] * (len(groups) < len(design.groups))
        figure.suptitle(", ".join(notes), x=0.01, horizontalalignment="left", color=INK)
    return figure


def _shared_design(runs: Sequence[Run]) -> Design:
    if not all(isinstance(run, Run) and run.design.groups == runs[0].design.groups for run in runs):
        raise InputError("Only runs of the same design, from dr.condition, can be shown side by side.")
    return runs[0].design


def _title(name: str) -> str:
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
            if (room := int(46 * phase.length / edges[-1])) > 2:
                place = (start + phase.length / 2, 1.01, shorten(str(phase), room))
                axes.text(*place, transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=9, color=INK)
    axes.set(xlabel="Trials completed", xlim=(0, max(edges[-1], 1)))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))

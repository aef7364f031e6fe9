"""The figures of a conditioning experiment."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.display.style import FAINT, INK, PALETTE, drawing, pick_visible, shorten, style_series

if TYPE_CHECKING:
    from deltarule.catalogue.designs.design import Phase
    from deltarule.conditioning.periods import Track
    from deltarule.conditioning.run import Run

_MOST_PANELS, _MOST_LABELLED_PHASES = 24, 8
_PANEL_WIDTH, _PANEL_HEIGHT, _CHARACTER_WIDTH = 4.2, 3.2, 0.08  # inches
_LEGEND_ROWS, _CHARACTERS = 13, 46  # what fits beside a panel, and above it
_MOST_SERIES = 28  # as many as have a look of their own
_MOST_MARKED = 12  # a curve of up to this many trials shows each as a dot
_MOST_BARS = 40
_LABELS = {"strength": "Associative strength", "response": "Response (prediction)", "error": "Prediction error"}

# By label: for each phase, the trials and the values on them.
_LabelledCurves = dict[str, list[tuple[np.ndarray, np.ndarray]]]
_Outline = tuple[float, ...]  # a few numbers by which to tell that two curves lie on each other


def plot_runs(
    runs: Sequence[Run], name: str = "strength", path: str | os.PathLike[str] | None = None, force: bool = False
) -> Figure:
    """A panel for each group, with its phases marked; with several runs, a column for each. `path` saves it too."""
    if name == "probes":
        return _plot_probes(runs, path, force)
    design, name = runs[0].design, "response" if name == "expected" else name
    groups = list(design.groups)[: max(_MOST_PANELS // len(runs), 1)]
    contents = [(group, run) for group in groups for run in runs]
    is_by_cue = {_is_by_cue(run, name) for run in runs} == {True}
    curves = [] if is_by_cue else [_list_curves(run.tracks[group], name) for group, run in contents]
    labels = list(design.cues) if is_by_cue else list(dict.fromkeys(label for own in curves for label in own))
    styles = _style_cues(labels) if is_by_cue else _style_kinds(labels[:_MOST_SERIES])
    columns = len(runs) if len(runs) > 1 else min(len(groups), 2 if len(groups) == 4 else 3)
    rows = math.ceil(len(contents) / columns)
    legend_columns = max(math.ceil(len(styles) / (_LEGEND_ROWS * rows)), 1)
    names = [shorten(label, 20 if is_by_cue else 40) for label in styles]
    legend_width = legend_columns * (0.7 + _CHARACTER_WIDTH * max(map(len, names), default=0))
    with drawing(max(_PANEL_WIDTH * columns, 6) + legend_width, _PANEL_HEIGHT * rows + 0.5, path, force) as figure:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
        for at, (axes, (group, run)) in enumerate(zip(panels.flat, contents, strict=False)):
            phases = [phase for phase in design.groups[group] if phase.length]
            if is_by_cue:
                _draw_cues(axes, run, group, name)
                _mark_phases(axes, phases, "Trials completed", start=0)
            else:
                _draw_kinds(axes, curves[at], styles)
                _mark_phases(axes, phases, "Trial", start=0.5)
            title = f"{shorten(group, 18)}: {shorten(run.model, 22)}" if len(runs) > 1 else shorten(group)
            axes.set_title(title, pad=18, weight="bold")
        for axes in panels.flat[len(contents) :]:
            axes.remove()
        for axes in panels[:, 0]:
            axes.set_ylabel(label_quantity(name))
        handles = [Line2D([], [], **style) for style in styles.values()]
        title = "Cue" if is_by_cue else "Trial type"
        figure.legend(handles, names, title=title, loc="outside right center", ncols=legend_columns)
        _add_heading(figure, runs, groups=(len(groups), len(design.groups)), curves=(len(styles), len(labels)))
    return figure


def label_quantity(name: str) -> str:
    return _LABELS.get(name, name.capitalize())


def _is_by_cue(run: Run, name: str) -> bool:
    by_trial = ["response", "error"] if ("error", None) in run.keys else ["response"]
    known = ["strength", *run.quantities[1:], *by_trial, "probes"]
    if name not in (*known, run.strength):
        raise InputError(f'{run.model} has no "{name}".{suggest(name, known)} Show {join_words(known, last="or")}.')
    return name == "strength" or name in run.quantities


def _add_heading(figure: Figure, runs: Sequence[Run], **counts: tuple[int, int]) -> None:
    """`counts` says how many of each thing are shown, and how many there are."""
    notes = [] if len(runs) > 1 else [shorten(runs[0].model)]
    if runs[0].runs > 1:
        notes.append(f"mean of {runs[0].runs:,} random orders")
    notes += [f"the first {shown} {things}" for things, (shown, total) in counts.items() if shown < total]
    figure.suptitle(", ".join(notes), x=0.01, horizontalalignment="left", color=INK)


def _style_cues(cues: Sequence[str]) -> dict[str, dict[str, Any]]:
    return {cue: style_series(at) for at, cue in enumerate(cues)}


def _style_kinds(labels: Sequence[str]) -> dict[str, dict[str, Any]]:
    styles = _style_cues(labels)
    for label in labels:
        if label.startswith("#"):
            styles[label] |= {"linestyle": "", "marker": "D", "markersize": 6, "markeredgecolor": "white"}
    return styles


def _draw_cues(axes: Axes, run: Run, group: str, name: str) -> None:
    met = {cue for phase in run.design.groups[group] for _, kind in phase.items for cue in kind.cues}
    curves = enumerate(run.by_cue(group, None if name == "strength" else name))
    drawn = [(at, row) for at, row in curves if run.design.cues[at] in met or (name == "strength" and row.any())]
    seen: Counter[_Outline] = Counter()
    for at, strengths in drawn:
        shown = pick_visible(strengths)
        axes.plot(
            shown, strengths[shown], linewidth=2, **style_series(at) | _dash_twins(seen, (round(strengths[-1], 3),))
        )


def _dash_twins(seen: Counter[_Outline], outline: _Outline) -> dict[str, Any]:
    """Gaps let an earlier curve with the same outline show through."""
    earlier = seen[outline]
    seen[outline] += 1
    return {"linestyle": (0, (3 / earlier, 6 - 3 / earlier))} if earlier else {}


def _list_curves(tracks: Sequence[Track], name: str) -> _LabelledCurves:
    curves: _LabelledCurves = {}
    for track in tracks:
        if len(track.trials):
            for label, quantity in _label_track(track, name).items():
                curves.setdefault(label, []).append((track.trials + 1, track.values[quantity]))
    return curves


def _label_track(track: Track, name: str) -> dict[str, str]:
    """The curves that one period gives: their labels, and the quantities that they show."""
    kind, period = track.kind, track.period_name
    if name == "response":
        return {track.label: "expected"}
    if kind.is_probe:
        return {}
    if "cue_error" not in track.values:
        return {f"{kind}: after {period}" if kind.is_serial else str(kind): "error"}
    at_cue = {f"{kind}: at {period}": "cue_error"}
    return at_cue | {f"{kind}: at the outcome": "error"} if track.meets_outcome else at_cue


def _draw_kinds(axes: Axes, curves: _LabelledCurves, styles: Mapping[str, dict[str, Any]]) -> None:
    seen: Counter[_Outline] = Counter()
    for label in (label for label in curves if label in styles):
        trials, values = [], []
        for own_trials, own_values in curves[label]:
            shown = pick_visible(own_values)
            trials += [*own_trials[shown], np.nan]  # a gap between phases
            values += [*own_values[shown], np.nan]
        style = styles[label]
        if "marker" not in style:
            is_short = min(len(own) for own, _ in curves[label]) <= _MOST_MARKED
            outline = (trials[0], round(float(np.nanmean(values)), 3), round(values[-2], 3))
            style = style | _dash_twins(seen, outline) | {"marker": "o" if is_short else "", "markersize": 3}
        axes.plot(trials, values, linewidth=2, label=label, clip_on=False, **style)


def _mark_phases(axes: Axes, phases: Sequence[Phase], label: str, start: float) -> None:
    edges = start + np.cumsum([0, *(phase.length for phase in phases)])
    length, place = max(edges[-1] - start, 1), axes.get_xaxis_transform()
    axes.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axes.vlines(edges[1:-1], 0, 1, transform=place, color=FAINT, linewidth=0.8, zorder=0)
    if len(phases) <= _MOST_LABELLED_PHASES:
        for phase, edge in zip(phases, edges, strict=False):
            if (room := int(_CHARACTERS * phase.length / length)) > 2:
                text = shorten(str(phase), room)
                axes.text(
                    edge + phase.length / 2, 1.01, text, transform=place, ha="center", va="bottom", size=9, color=INK
                )
    axes.set(xlabel=label, xlim=(start, start + length))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def _plot_probes(runs: Sequence[Run], path: str | os.PathLike[str] | None, force: bool) -> Figure:
    """A bar for each probe's last presentation in each phase, with the groups side by side."""
    every = runs[0].last_probes
    if every.empty:
        raise InputError('The design has no probes. Add some, as in "10A+ | 1#A".')
    table = every.head(_MOST_BARS)
    names = table["probe"].map(lambda probe: shorten(probe.removeprefix("#"), 14))
    if table["phase"].nunique() > 1:
        names += "\nphase " + table["phase"].astype(str)
    clusters = table.groupby(["phase", "probe"], sort=True)
    centres, sizes = clusters.ngroup(), clusters["group"].transform("size")
    width = 0.8 / sizes.max()
    places = centres + width * (clusters.cumcount() - (sizes - 1) / 2)
    panel_width = max(3.2, 0.8 * clusters.ngroups, 0.45 * len(table))
    with drawing(max(panel_width * len(runs), 4.5) + 1.5, _PANEL_HEIGHT + 0.3, path, force) as figure:
        panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
        for axes, run in zip(panels, runs, strict=True):
            responses, bars = run.last_probes["response"], {}
            for at, (group, own) in enumerate(table.groupby("group", sort=False)):
                look = {"color": PALETTE[at % len(PALETTE)], "hatch": "//" if at >= len(PALETTE) else None}
                bars[shorten(str(group), 20)] = axes.bar(places[own.index], responses[own.index], width, **look)
            for drawn in bars.values():
                axes.bar_label(drawn, fmt="{:z.2f}", size=8, color=INK)  # or a response of 0 would look like none
            axes.margins(y=0.1)
            axes.axhline(0, color=FAINT, linewidth=0.8)
            axes.set_xticks(centres.drop_duplicates(), names[~centres.duplicated()])
            axes.set(xlabel="Probe", xlim=(-0.7, clusters.ngroups - 0.3))
            if len(runs) > 1:
                axes.set_title(shorten(run.model, 28), weight="bold")
        panels[0].set_ylabel(label_quantity("response"))
        figure.legend(list(bars.values()), list(bars), title="Group", loc="outside right center")
        _add_heading(figure, runs, probes=(len(table), len(every)))
    return figure

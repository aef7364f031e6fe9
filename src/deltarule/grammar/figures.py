"""The figures of a constraint grammar."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter

from deltarule.display.style import FAINT, INK, PALETTE, drawing, shorten, style_series

if TYPE_CHECKING:
    from deltarule.grammar import Grammar, Learning

_MOST_CURVES = 20
_MANY_CANDIDATES, _FEW_TOKENS = 200, 5
_FIRST_BIN, _BINS_PER_DECADE = 30, 5  # of data, over which errors are pooled


def plot_predictions(grammar: Grammar) -> tuple[Figure, str]:
    """Observed against predicted, and a caption."""
    table = grammar.predictions.dropna(subset=["observed", "predicted"])
    table = table.assign(tokens=table.groupby("input")["frequency"].transform("sum"))
    # With a token or two for each of many inputs, as in a wug test, single shares are all 0 or 1.
    is_thin = (
        len(table) > _MANY_CANDIDATES and table["tokens"].median() < _FEW_TOKENS and not (table["frequency"] % 1).any()
    )
    keys = [table[name].round(2) for name in (["predicted"] if is_thin else ["predicted", "observed"])]
    pooled = table.groupby(keys)[["predicted_count", "frequency", "tokens"]].sum()
    caption = "Inputs have few tokens, so a point pools" if is_thin else "A point stands for"
    caption += f" the candidates with the same {'prediction' if is_thin else 'shares'}. Its area grows with their data."
    with drawing(4.8, 4.6) as figure:
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=FAINT, linewidth=1, zorder=0)
        areas = 10 + 170 * pooled["tokens"] / pooled["tokens"].max()
        shares = pooled.div(pooled["tokens"], axis=0)
        axes.scatter(shares["predicted_count"], shares["frequency"], s=areas, alpha=0.55, linewidths=0)
        axes.set(xlabel="Predicted share", ylabel="Observed share", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), aspect=1)
    return figure, caption


def plot_learning(learning: Learning, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """The weights and the error rate as data come in."""
    with drawing(9, 6, path, force) as figure:
        above, below = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
        names = _draw_weights(above, learning)
        _add_legend(figure, names, len(learning.values))
        ends, errors = learning.errors.index.to_numpy(), learning.record.errors.mean(axis=0)[1:]
        groups = np.ceil(
            np.log10(np.maximum(ends, _FIRST_BIN)) * _BINS_PER_DECADE
        )  # single early data would only show 0% and 100%
        pooled = pd.DataFrame({"errors": errors, "data": np.diff(ends, prepend=0)}).groupby(groups).sum()
        edges = np.concatenate([[1], pooled["data"].cumsum()])
        below.stairs(pooled["errors"] / pooled["data"], edges, color=INK, baseline=None, linewidth=1.4)
        below.yaxis.set_major_formatter(PercentFormatter(1))
        below.set(xscale="log", xlabel="Data heard (log scale)", ylabel="Errors", ylim=(0, None))
        below.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def draw_learners(
    learners: Mapping[str, Learning], targets: Mapping[str, pd.Series], path: str | os.PathLike[str] | None, force: bool
) -> Figure:
    """A panel for each learner of the same constraints. `targets` marks weights to compare with, by panel."""
    with drawing(3.4 * len(learners) + 1.2, 3.6, path, force) as figure:
        panels = figure.subplots(1, len(learners), squeeze=False)[0]
        for axes, (title, learning) in zip(panels, learners.items(), strict=True):
            names = _draw_weights(axes, learning, list(learning.weights.index[:_MOST_CURVES]))
            for at, name in enumerate(names if title in targets else ()):
                axes.axhline(targets[title][name], color=PALETTE[at % len(PALETTE)], linewidth=1, linestyle=":")
            axes.set(title=title, xlabel="Data heard")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        _add_legend(figure, names, len(learning.values))
    return figure


def _draw_weights(axes: Axes, learning: Learning, names: list[str] | None = None) -> list[str]:
    """By default, the constraints that moved most, from the highest down."""
    if names is None:
        moved = (learning.history.max() - learning.history.min()).nlargest(_MOST_CURVES).index
        names = list(learning.weights[moved].sort_values(ascending=False).index)
    curves = learning.curves.groupby("constraint")
    for at, name in enumerate(names):
        curve, style = curves.get_group(name).iloc[1:], style_series(at)
        axes.plot(curve["data"], curve["weight"], **style)
        axes.fill_between(curve["data"], curve["lower"], curve["upper"], color=style["color"], alpha=0.15, linewidth=0)
    axes.set_ylabel(learning.theory.number.capitalize())
    axes.margins(x=0)
    return names


def _add_legend(figure: Figure, names: list[str], count: int) -> None:
    handles = [Line2D([], [], **style_series(at)) for at in range(len(names))]
    labels = [shorten(" ".join(name.split()), 28) for name in names]
    title = f"{len(names)} of {count} constraints" if len(names) < count else None
    columns = math.ceil(len(names) / (4 * figure.get_figheight()))
    figure.legend(handles, labels, title=title, loc="outside right center", ncols=columns)

"""The report of which model shows which effect."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from deltarule.conditioning.classic import MODELS, PHENOMENA, SMALLEST_EFFECT
from deltarule.conditioning.wording import format_effect
from deltarule.core.errors import pluralise
from deltarule.display.page import Cell, Page
from deltarule.display.style import INK, drawing, shorten

if TYPE_CHECKING:
    from deltarule.conditioning.scorecard import Phenomena

_DARK = 0.6  # from this share on, a cell is too dark for black text


def build_page(result: Phenomena) -> Page:
    effects = result.effects
    page = Page("Phenomena of conditioning", f"{pluralise(effects.shape[1], 'model')} on {len(effects)} experiments")
    page.add_paragraph(
        f"Each experiment compares two responses. A model shows the effect if the first is more than {SMALLEST_EFFECT} "
        "above the second. The results hold for these designs and trial orders, and are not theorems."
    )
    page.add_heading("At the reference values")
    rows = [
        [name, *(Cell(format_effect(x), "number strong shaded" if x > SMALLEST_EFFECT else "number") for x in row)]
        for name, row in effects.iterrows()
    ]
    page.add_grid(
        ["", *effects.columns], rows, "The first response less the second. Effects that are shown are shaded."
    )
    page.add_heading("Over the parameters' ranges")
    page.add_figure(
        plot_shares(result),
        f"The percentage of {result.samples:,} parameter sets that show each effect, leaving out those with which "
        "learning diverges. A dot marks an effect that is shown at the reference values.",
    )
    page.add_heading("Experiments")
    page.add_grid(
        ["", "first design", "probe", "second design", "probe"],
        PHENOMENA,
        "Trial types are interleaved, without shuffling. +{0.5} is an outcome of half the size. B>A is B and then A "
        "for a model that attends to timing, and a compound for any other.",
    )
    page.add_heading("Models")
    parameters = result.parameters.assign(name=[MODELS.get(label, label) for label in result.parameters["model"]])
    page.add_table(
        parameters[["model", "name", "parameter", "reference", "low", "high", "scale"]],
        "Samples are spread evenly from low to high, on the scale shown. All cues get the same value.",
    )
    return page


def plot_shares(result: Phenomena) -> Figure:
    shares, is_shown = result.shares, result.effects.to_numpy() > SMALLEST_EFFECT
    with drawing(3.4 + 0.6 * shares.shape[1], 8.2) as figure:
        axes = figure.subplots()
        axes.imshow(shares.to_numpy(), cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
        for (row, column), share in np.ndenumerate(shares.to_numpy()):
            mark = " \N{BULLET}" if is_shown[row, column] else ""
            text = "" if np.isnan(share) else f"{100 * share:.0f}{mark}"
            axes.text(column, row, text, ha="center", va="center", size=9, color="white" if share > _DARK else INK)
        names = [shorten(name, 24) for name in shares.columns]
        is_long = max(map(len, names)) > 6
        axes.set_xticks(range(len(names)), names, rotation=45 if is_long else 0, ha="left" if is_long else "center")
        axes.set_yticks(range(len(shares)), shares.index)
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
    return figure

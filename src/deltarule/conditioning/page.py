"""The report of a conditioning experiment."""

from __future__ import annotations

from typing import TYPE_CHECKING

from deltarule.conditioning.figures import plot_runs
from deltarule.core.errors import join_words, pluralise
from deltarule.display.page import Page
from deltarule.display.style import shorten

if TYPE_CHECKING:
    from deltarule.conditioning.run import Runs

_MODELS_IN_A_FIGURE = 3
_ATTENTION = ("associability", "uncertainty", "variance")  # what models record of how ready a cue is to learn
_FIGURES = {  # a heading and a caption for each
    "response": (
        "Responses",
        "The prediction on each kind of trial, before it teaches anything. Vertical lines divide the phases.",
    ),
    "strength": ("Associative strength", "Each cue's strength, by group."),
    **{name: (name.capitalize(), f"Each cue's {name}, by group.") for name in _ATTENTION},
    "error": ("Errors within the trial", "The prediction error in each period of each kind of trial."),
    "probes": ("Probes", "The response to each probe, at its last showing in the phase."),
}
_DECIMALS = 12  # so that a rounding error shows as 0


def build_page(runs: Runs) -> Page:
    models, groups = join_words(run.model for run in runs), pluralise(len(runs.design.groups), "group")
    page = Page("Conditioning experiment", f"{models}; {groups}")
    page.add_warnings("Notes", runs.notes)
    _add_design(page, runs)
    for name, (heading, caption) in _FIGURES.items():
        if having := [run for run in runs if name in ("strength", *run.quantities, *run.list_figures())]:
            page.add_heading(heading)
            together = 1 if name == "error" else _MODELS_IN_A_FIGURE  # models divide their errors differently
            for first in range(0, len(having), together):
                page.add_figure(plot_runs(having[first : first + together], name), caption)
    if len(runs[0].probes):
        page.add_table(runs.last_probes.round(_DECIMALS), "The same responses, as numbers.")
    page.add_heading("After the last trial")
    page.add_table(runs.final.round(_DECIMALS), "Each cue's strength.")
    page.add_heading("Parameters")
    page.add_points(line for run in runs for line in run.describe_params())
    return page


def _add_design(page: Page, runs: Runs) -> None:
    design = runs.design
    count = max(map(len, design.groups.values()))
    rows = [
        [group, *(shorten(str(phase), 200) for phase in phases), *[""] * (count - len(phases))]
        for group, phases in design.groups.items()
    ]
    if any(phase.blocks > 1 for phases in design.groups.values() for phase in phases):
        caption = "Trial types are interleaved in equal blocks; ! shuffles each block, and rand the whole phase."
    else:
        caption = "Trial types run as listed, unless they are shuffled (rand, or ! within each block)."
    if runs[0].runs > 1:
        caption += f" Values are means over {runs[0].runs:,} random orders."
        if design.averages_phases:
            caption += " Each phase starts from the mean of the states that the last one left."
    page.add_heading("Design")
    page.add_grid(["group", *(f"phase {at + 1}" for at in range(count))], rows, caption)

"""The report of a study of power."""

from __future__ import annotations

from importlib.metadata import version
from typing import TYPE_CHECKING

from deltarule.display.page import Page
from deltarule.study.figures.power import plot_power
from deltarule.study.sizes import USUAL_POWER

if TYPE_CHECKING:
    from deltarule.study.power import Power


def build_page(power: Power) -> Page:
    page = Page("Power", f"Model: {power.model}; task: {power.task}; seed {power.seed}")
    page.add_heading("Findings")
    page.add_points([f"The effect sought is {power.effect}.", power.verdict()])
    page.add_figure(plot_power(power), f"Bars are 95% intervals. The grey line is at {USUAL_POWER:.0%}.")
    header, *rows = power.format_rows()
    page.add_grid(header, rows, "Subjects are counted in all, over both groups." if power.design == "between" else "")
    page.add_heading("The people who were simulated")
    page.add_table(
        power.population,
        "In each parameter's own units, before the effect is added; 95% of people lie between lower and upper. The "
        "power holds for people like these, who all follow the model. Recruit more to make up for those who guess.",
    )
    page.add_heading("Methods")
    page.add_paragraph(
        f"Power was estimated by simulation with deltarule {version('deltarule')}. For each size, "
        f"{power.table['studies'].iloc[0]:,} studies were simulated in which the model {power.model} played the task "
        f"{power.task}, with {power.effect}. People's parameters were normal on the link scale. Each study was fitted "
        "by empirical Bayes with the effect as a term of the group model, and counted as finding it if the 95% "
        "interval excluded zero on the side of the true effect."
    )
    return page

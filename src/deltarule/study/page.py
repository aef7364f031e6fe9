"""The report of one or several fits: the page that a supervisor reads."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from deltarule.core.errors import join_words, pluralise
from deltarule.display.page import Page
from deltarule.display.text import format_interval
from deltarule.study import words
from deltarule.study.check import Check
from deltarule.study.comparison import compare
from deltarule.study.figures.checks import plot_check
from deltarule.study.figures.estimates import plot_comparison, plot_contrasts, plot_subjects
from deltarule.study.fit import Fit
from deltarule.study.predictive import predictive_check
from deltarule.study.summary import METHOD_NAMES, reading_lines

IN_FULL = 2  # the best models get figures and a table of subjects; the rest, their group's estimates
_HEADS = {
    "n_parameters": "parameters",
    "aic": "AIC",
    "bic": "BIC",
    "difference": "difference",
    "difference_se": "its SE",
}
_TABLES = {
    "n_parameters|log_likelihood|aic|bic|log_evidence": "For AIC and BIC lower is better; for the others, higher.",
    "difference.*|frequency|protected_exceedance": "Differences are from the first model.",
    "held_out.*": "Higher is better.",
}


def write_report(fits: Fit | Sequence[Fit], path: str | os.PathLike[str], task: Any = None) -> None:
    """Write one self-contained HTML page on one fit or several. `task` is as in `dr.predictive_check`."""
    fits = [fits] if isinstance(fits, Fit) else fits
    comparison = compare(fits)
    fits = ranked(fits)
    study_page(fits, comparison, checks_of(fits, task)).save(path)


def ranked(fits: Sequence[Fit]) -> list[Fit]:
    return sorted(fits, key=lambda fit: -fit.criteria["log_evidence"] if fit.is_pooled else fit.criteria["bic"])


def checks_of(fits: Sequence[Fit], task: Any) -> list[Check]:
    return [predictive_check(fit, task, seed=fit.settings["seed"]) for fit in fits[:IN_FULL] if fit.origin]


def study_page(fits: Sequence[Fit], comparison: pd.DataFrame, checks: Sequence[Check]) -> Page:
    """The fits are best first."""
    best = fits[0]
    what = best.model if len(fits) == 1 else f"{len(fits)} models"
    subtitle = f"{pluralise(len(best.subjects), 'subject')}, fitted by {METHOD_NAMES[best.method]}"
    source = Path(best.reading["source"]).name  # the page gets sent to others, so it leaves out the folder
    page = Page(f"Fit of {what}", f"{source}: {subtitle}")
    page.heading("Findings")
    page.points(words.findings(best, comparison, next(iter(checks), None)))
    page.warnings("Before you trust these results", words.cautions(fits, checks))
    page.heading("The data as read")
    page.points(line.strip() for line in reading_lines(best, source))
    if len(fits) > 1:
        _add_comparison(page, comparison)
    for place, fit in enumerate(fits):
        _add_estimates(page, fit, in_full=place < IN_FULL)
    page.heading("Checks")
    for check in checks:
        page.heading(f"{'Predictive check' if check.simulations else 'One step ahead'}: {check.model}", level=3)
        page.figure(plot_check(check), check.verdict())
    if not checks:
        page.paragraph("A loaded fit holds no model to simulate, so there is no predictive check here.")
    converged = (f"{fit.subjects['converged'].sum():,} in {fit.model}" for fit in fits)
    page.paragraph(
        f"Of {pluralise(len(best.subjects), 'subject')}, the estimates passed their numerical checks for "
        f"{join_words(converged)}."
    )
    page.heading("Methods")
    paragraph, references = words.methods(fits, comparison, checks)
    page.paragraph(paragraph)
    page.points(references)
    return page


def _add_comparison(page: Page, comparison: pd.DataFrame) -> None:
    page.heading("Comparison")
    page.figure(
        plot_comparison(comparison),
        "Lines reach two standard errors each way. The best of these models may still be a poor one.",
    )
    shown = comparison.dropna(axis=1, how="all").round(3)
    heads = {
        name: _HEADS.get(
            name.removeprefix("held_out_subjects_").removeprefix("held_out_trials_"), name.replace("_", " ")
        )
        for name in shown
    }
    for columns, caption in _TABLES.items():
        if len(own := shown.columns[shown.columns.str.fullmatch(columns)]):
            page.table(shown[own].rename(columns=heads), caption)
    page.points(text for column, text in words.CRITERIA.items() if column in shown)


def _add_estimates(page: Page, fit: Fit, in_full: bool) -> None:
    names = fit.settings["parameters"]
    page.heading(f"Estimates: {fit.model}")
    if not names:
        page.paragraph("It has no free parameters.")
        return
    pooled = (
        "The median is on the natural scale. The spread between subjects (sd) and coefficients are on the link scale."
    )
    page.table(_with_intervals(fit.group), pooled if fit.is_pooled else "The median of the subjects' own estimates.")
    if not in_full:
        return
    if fit.contrasts is not None and len(fit.contrasts):
        page.figure(plot_contrasts(fit), "Differences between medians, on the natural scale, with 95% intervals.")
        page.table(_with_intervals(fit.contrasts), folded="Every contrast")
    shrunk = (
        " Pooled estimates are drawn towards the group, so test group differences with a formula and not on these."
        * fit.is_pooled
    )
    page.figure(
        plot_subjects(fit), f"Each subject's estimate and 95% interval; the orange line is the group's median.{shrunk}"
    )
    columns = [*names[:10], "log_likelihood", "n_trials", "converged", *["note"] * ("note" in fit.subjects)]
    page.table(fit.subjects[columns], folded="Every subject")


def _with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(lower=list(map(format_interval, table["lower"], table["upper"]))).drop(columns="upper")
    return table.rename(
        columns={"lower": "95% interval", "probability_positive": "P(above 0)", "r_hat": "R-hat", "ess": "ESS"}
    )

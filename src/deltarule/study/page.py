"""The report of one or several fits: the page that a supervisor reads."""

from __future__ import annotations

from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

import pandas as pd

from deltarule.core.errors import join_words, pluralise
from deltarule.display.page import Page
from deltarule.display.text import format_interval
from deltarule.study import words
from deltarule.study.figures.checks import plot_check
from deltarule.study.figures.estimates import plot_comparison, plot_contrasts, plot_subjects
from deltarule.study.summary import describe_reading, select_main_terms

if TYPE_CHECKING:
    from deltarule.study.analysis import Analysis
    from deltarule.study.check import Check
    from deltarule.study.fit import Fit

_MOST_PARAMETERS = 10  # in the table of subjects
_IN_FULL = 2  # the best models get figures and a table of subjects; the rest, their group's estimates
_HEADS = {
    "n_parameters": "parameters",
    "aic": "AIC",
    "bic": "BIC",
    "log_evidence_error": "its Monte Carlo SE",
    "frequency_lower": "from",
    "frequency_upper": "to",
    "difference": "difference",
    "difference_se": "its SE",
}
_TABLES = {
    "n_parameters|log_likelihood|aic|bic|log_evidence.*": "For AIC and BIC lower is better; for the others, higher.",
    "difference.*|frequency.*|protected_exceedance": "Differences are from the first model.",
    "held_out.*": "Higher is better.",
}


def build_page(analysis: Analysis) -> Page:
    best, count = analysis.best, len(analysis.fits)
    subtitle = f"{_name_source(best)}: {pluralise(len(best.subjects), 'subject')}, fitted by {best.method_record.title}"
    page = Page(f"Fit of {best.model if count == 1 else pluralise(count, 'model')}", subtitle)
    # The sections, in order. One that does not apply adds nothing.
    for add_section in (_add_findings, _add_reading, _add_comparison, _add_estimates, _add_checks, _add_methods):
        add_section(page, analysis)
    return page


def build_check_page(check: Check) -> Page:
    page = Page(f"Predictive check of {check.model}")
    page.figure(plot_check(check), check.verdict())
    page.table(check.table, folded="Every summary")
    return page


def _add_findings(page: Page, analysis: Analysis) -> None:
    page.heading("Findings")
    page.points(words.list_findings(analysis))
    page.warnings("Before you trust these results", words.list_cautions(analysis))


def _add_reading(page: Page, analysis: Analysis) -> None:
    page.heading("The data as read")
    page.points(line.strip() for line in describe_reading(analysis.best, _name_source(analysis.best)))


def _add_comparison(page: Page, analysis: Analysis) -> None:
    if len(comparison := analysis.comparison) == 1:
        return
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


def _add_estimates(page: Page, analysis: Analysis) -> None:
    for place, fit in enumerate(analysis.fits.values()):
        _add_fit(page, fit, in_full=place < _IN_FULL)


def _add_fit(page: Page, fit: Fit, in_full: bool) -> None:
    names = fit.settings["parameters"]
    page.heading(f"Estimates: {fit.model}")
    if not names:
        page.paragraph("It has no free parameters.")
        return
    pooled = (
        "The median is on the natural scale. The spread between subjects (sd) and coefficients are on the link scale."
    )
    main = select_main_terms(fit)
    page.table(_join_intervals(main), pooled if fit.is_pooled else "The median of the subjects' own estimates.")
    if len(main) < len(fit.group):
        others = _join_intervals(fit.group.drop(main.index))
        page.table(others, folded="Each group's own spread, and the terms that were allowed for")
    if fit.estimates is not None:
        page.table(_join_intervals(fit.estimates), "Functions of the typical subject's parameters.")
    if not in_full:
        return
    if fit.contrasts is not None and len(fit.contrasts):
        page.figure(plot_contrasts(fit), "Differences between medians, on the natural scale, with 95% intervals.")
        page.table(_join_intervals(fit.contrasts), folded="Every contrast")
    caption = "Each subject's estimate and 95% interval; the orange line is the group's median."
    if fit.is_pooled:
        caption += " Pooled estimates are drawn towards the group, so test group differences with a formula and not"
        caption += " on these."
    page.figure(plot_subjects(fit), caption)
    columns = [*names[:_MOST_PARAMETERS], "log_likelihood", "n_trials", "probability_guessing", "converged", "note"]
    page.table(fit.subjects.filter(columns), folded="Every subject")
    if fit.sessions is not None:
        ends = fit.sessions.columns.str.endswith(("_lower", "_upper"))
        page.table(fit.sessions.loc[:, ~ends], folded="Every session")


def _add_checks(page: Page, analysis: Analysis) -> None:
    page.heading("Checks")
    for check in analysis.checks.values():
        page.heading(f"{'Predictive check' if check.simulations else 'One step ahead'}: {check.model}", level=3)
        page.figure(plot_check(check), check.verdict())
    if not analysis.best.origin:
        page.paragraph("A loaded fit holds no model to simulate, so there is no predictive check of it here.")
    converged = (f"{fit.subjects['converged'].sum():,} in {fit.model}" for fit in analysis.fits.values())
    page.paragraph(
        f"Of {pluralise(len(analysis.best.subjects), 'subject')}, the estimates passed their numerical checks for "
        f"{join_words(converged)}."
    )


def _add_methods(page: Page, analysis: Analysis) -> None:
    page.heading("Methods")
    paragraph, references = words.describe_methods(analysis)
    page.paragraph(paragraph)
    page.points(references)


def _name_source(fit: Fit) -> str:
    """The page gets sent to others, so it leaves out the folder, whichever system's slashes that has."""
    return fit.reading.get("files") or PureWindowsPath(fit.reading["source"]).name


def _join_intervals(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(lower=list(map(format_interval, table["lower"], table["upper"]))).drop(columns="upper")
    return table.rename(
        columns={"lower": "95% interval", "probability_positive": "P(above 0)", "r_hat": "R-hat", "ess": "ESS"}
    )

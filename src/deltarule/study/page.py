"""The report of one or several fits: the page that a supervisor reads."""

from __future__ import annotations

import re
import textwrap
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

import pandas as pd

from deltarule.core.errors import pluralise
from deltarule.display.page import Page
from deltarule.display.text import format_interval
from deltarule.study import words
from deltarule.study.ceiling.page import add_shortfall
from deltarule.study.digests import (
    correlate_estimates,
    find_followers,
    list_covariate_effects,
    tabulate_group_medians,
    tabulate_parameters,
)
from deltarule.study.figures.checks import plot_check
from deltarule.study.figures.estimates import plot_comparison, plot_contrasts, plot_covariates, plot_subjects
from deltarule.study.references import find_references, format_bibtex, format_reference
from deltarule.study.summary import describe_reading, select_main_terms

if TYPE_CHECKING:
    from deltarule.study.analysis import Analysis
    from deltarule.study.check import Check
    from deltarule.study.fit import Fit

_MOST_PARAMETERS = 10  # in the table of subjects
_HELD_OUT_TRIALS = ["held_out_trials_difference", "held_out_trials_difference_se"]
_HEADS = {
    "n_parameters": "parameters",
    "aic": "AIC",
    "bic": "BIC",
    "log_evidence_error": "its Monte Carlo SE",
    "frequency_lower": "from",
    "frequency_upper": "to",
    "difference": "difference",
    "difference_se": "its SE",
    "ceiling_share": "share of the way to the ceiling",
    "ceiling_share_se": "its SE",
}
_TABLES = {
    "n_parameters|log_likelihood|aic|bic|log_evidence.*": "For AIC and BIC lower is better; for the others, higher.",
    "difference.*|frequency.*|protected_exceedance": "Differences are from the first model.",
    "held_out.*|ceiling.*": "Higher is better.",
}


def build_page(analysis: Analysis) -> Page:
    best, count = analysis.best, len(analysis.fits)
    subtitle = f"{_name_source(best)}: {pluralise(len(best.subjects), 'subject')}, fitted by {best.method_record.title}"
    page = Page(f"Fit of {best.model if count == 1 else pluralise(count, 'model')}", subtitle)
    # The sections, in order. One that does not apply adds nothing.
    sections = (_add_findings, _add_reading, _add_comparison, _add_ceiling, _add_best, _add_others, _add_methods)
    for add_section in sections:
        add_section(page, analysis)
    return page


def build_check_page(check: Check) -> Page:
    page = Page(f"Predictive check of {check.model}")
    _add_check(page, check)
    return page


def _add_findings(page: Page, analysis: Analysis) -> None:
    page.add_heading("Findings")
    page.add_points(words.list_findings(analysis))
    page.add_warnings("Before you trust these results", words.list_cautions(analysis))


def _add_reading(page: Page, analysis: Analysis) -> None:
    page.add_heading("The data as read")
    page.add_points(line.strip() for line in describe_reading(analysis.best, _name_source(analysis.best)))


def _add_comparison(page: Page, analysis: Analysis) -> None:
    if len(comparison := analysis.comparison) == 1:
        return
    page.add_heading("Comparison")
    page.add_figure(
        plot_comparison(comparison),
        "Lines on the left reach two standard errors each way; any on the right are 95% intervals. "
        "The best of these models may still be a poor one.",
    )
    shown = comparison.dropna(axis=1, how="all").round(3)
    heads = {
        name: _HEADS.get(
            name.removeprefix("held_out_subjects_").removeprefix("held_out_trials_"), name.replace("_", " ")
        )
        for name in shown
    }
    criterion = "log_evidence" if analysis.best.is_pooled else "bic"
    direction = "Higher is better." if analysis.best.is_pooled else "For BIC lower is better; for the others, higher."
    ranking = ["n_parameters", criterion, "difference", "difference_se"]
    main = shown.filter([*ranking, *_HELD_OUT_TRIALS, "frequency", "ceiling_share"])
    page.add_table(
        main.rename(columns=heads | {_HELD_OUT_TRIALS[0]: "difference on held-out trials"}),
        f"Differences are from the first model. {direction}",
    )
    with page.folding("Every criterion, and what each leaves out"):
        for columns, caption in _TABLES.items():
            if len(own := shown.columns[shown.columns.str.fullmatch(columns)]):
                page.add_table(shown[own].rename(columns=heads), caption)
        page.add_points(text for column, text in words.CRITERIA.items() if column in shown)


def _add_ceiling(page: Page, analysis: Analysis) -> None:
    if analysis.shortfall:
        add_shortfall(page, analysis.shortfall)


def _add_best(page: Page, analysis: Analysis) -> None:
    best = analysis.best
    page.add_heading(f"The model: {best.model}")
    _add_model(page, best)
    if best.settings["parameters"]:
        page.add_heading("Estimates")
        _add_estimates(page, best)
        _add_subjects(page, best)
    page.add_heading("Predictive check")
    if analysis.best_check:
        _add_check(page, analysis.best_check)
    elif best.origin:
        page.add_paragraph("None was run.")
    else:
        page.add_paragraph(
            "There is no predictive check here: a loaded fit has one only if its model is the catalogue's."
        )


def _add_others(page: Page, analysis: Analysis) -> None:
    if others := list(analysis.fits.items())[1:]:
        page.add_heading("The other models")
    for label, fit in others:
        with page.folding(label):
            _add_model(page, fit)
            if fit.settings["parameters"]:
                _add_estimates(page, fit)
            if label in analysis.checks:
                _add_check(page, analysis.checks[label])


def _add_model(page: Page, fit: Fit) -> None:
    """From the class's docstring: its first paragraph, and the indented ones, which hold equations."""
    headline, *paragraphs = re.split(r"\n\n(?:Args|Example):\n", fit.settings["description"])[0].split("\n\n")
    if text := fit.settings["summary"] or " ".join(headline.split()):
        page.add_paragraph(text)
    if equations := [textwrap.dedent(text) for text in paragraphs if text.startswith(" ")]:
        page.add_code("\n\n".join(equations))
    if len(parameters := tabulate_parameters(fit)):
        page.add_table(parameters)
    if notes := [" ".join(text.split()) for text in paragraphs if not text.startswith(" ")]:
        with page.folding("More on the model"):
            for note in notes:
                page.add_paragraph(note)


def _add_estimates(page: Page, fit: Fit) -> None:
    main, medians = select_main_terms(fit), tabulate_group_medians(fit)
    if len(medians):
        page.add_table(medians, "Each group's median, with its 95% interval.")
    if fit.contrasts is not None and len(fit.contrasts):
        page.add_figure(plot_contrasts(fit), "Differences between medians, with 95% intervals.")
        page.add_table(_join_intervals(fit.contrasts), folded="Every contrast")
    if fit.estimates is not None:
        page.add_table(_join_intervals(fit.estimates), "Functions of the typical subject's parameters.")
    # What the medians and the contrasts have shown is not shown again.
    main = main[~main["term"].str.fullmatch(r"Intercept|share.*|median\[.*|[^:]*\[T\.[^:]*")]
    pooled = (
        "The median is in the parameter's own units. Spreads (sd) and coefficients are on its link scale: by default "
        "the logit between two bounds, and the logarithm beside one."
    )
    page.add_table(_join_intervals(main), pooled if fit.is_pooled else "The median of the subjects' own estimates.")
    if len(main) < len(fit.group):
        others = _join_intervals(fit.group.drop(main.index))
        page.add_table(others, pooled, folded="Every other coefficient and spread")


def _add_subjects(page: Page, fit: Fit) -> None:
    caption = "Each subject's estimate and 95% interval; the line is the median of all."
    if not find_followers(fit).all():
        caption += " Crosses are probable guessers, whose values mean little."
    if fit.is_pooled:
        caption += " Pooled estimates are drawn towards their group, so test differences with a formula, not on these."
    page.add_figure(plot_subjects(fit), caption)
    if list_covariate_effects(fit):
        caption = "Pooled estimates are drawn towards the fitted trend, so it looks tighter here than it is."
        page.add_figure(plot_covariates(fit), caption)
    if len(correlations := correlate_estimates(fit)):
        page.add_table(
            correlations.map(lambda r: "" if pd.isna(r) else f"{r:z.2f}"),
            "Rank correlations between subjects' estimates. They mix true correlations with trade-offs between "
            "parameters; a fit with correlations estimates the true ones.",
        )
    names = fit.settings["parameters"][:_MOST_PARAMETERS]
    subjects = fit.subjects.filter([*names, "log_likelihood", "n_trials", "probability_guessing", "converged", "note"])
    if fit.covariates is not None:
        subjects = pd.concat([fit.covariates, subjects], axis=1)
    passed = f"The estimates passed their numerical checks for {fit.subjects['converged'].sum():,} of them."
    page.add_table(subjects, passed, folded="Every subject")
    if fit.sessions is not None:
        ends = fit.sessions.columns.str.endswith(("_lower", "_upper"))
        page.add_table(fit.sessions.loc[:, ~ends], folded="Every session")


def _add_check(page: Page, check: Check) -> None:
    page.add_paragraph(check.verdict())
    page.add_figure(
        plot_check(check),
        "Means over subjects. One point in twenty may leave its range by chance; a check fails only on misses that "
        "are too large for chance, given the number of points.",
    )
    page.add_table(check.table, folded="Every summary")


def _add_methods(page: Page, analysis: Analysis) -> None:
    page.add_heading("Methods")
    page.add_paragraph(analysis.methods)
    priors = [(label, *item) for label, fit in analysis.fits.items() for item in fit.settings["priors"].items()]
    if priors:
        caption = "NAME:sd is the prior of a spread, and NAME:effects that of a coefficient, both on the link scale."
        page.add_grid(["model", "parameter", "prior"], priors, caption, folded="The priors")
    if references := find_references(analysis.methods):
        page.add_heading("References", level=3)
        page.add_points(map(format_reference, references.values()))
        with page.folding("As BibTeX"):
            page.add_code(format_bibtex(references))
    if analysis.call:
        page.add_heading("To repeat this analysis", level=3)
        page.add_code(analysis.call)


def _name_source(fit: Fit) -> str:
    """The page gets sent to others, so it leaves out the folder, whichever system's slashes that has."""
    return fit.reading.get("files") or PureWindowsPath(fit.reading["source"]).name


def _join_intervals(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(lower=list(map(format_interval, table["lower"], table["upper"]))).drop(columns="upper")
    return table.rename(
        columns={"lower": "95% interval", "probability_positive": "P(above 0)", "r_hat": "R-hat", "ess": "ESS"}
    )

"""A fit in a few lines of text."""

from __future__ import annotations

import sys
from html import escape
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import join_words, pluralise
from deltarule.display.text import align_columns, format_interval, format_number, format_table, wrap_text
from deltarule.study.estimating import tabulate_conditions
from deltarule.study.records import NO_BETTER

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

_MORE_TERMS = "The full table of the group has further spreads, and the terms that were only allowed for."
_LEAST_CONVERGED = 0.5  # of the subjects; a pooled fit whose group has not settled has none
_CRITERIA = {"log_likelihood": "Log-likelihood", "aic": "AIC", "bic": "BIC", "log_evidence": "log evidence"}


def summarise_fit(fit: Fit) -> str:
    criteria = dict(fit.criteria)
    shown = select_main_terms(fit)
    parts = [
        *(wrap_text(f"! {alarm}", "  ") for alarm in list_alarms(fit)),
        f"{fit.model}, fitted by {fit.method_record.title}",
        "\n".join(wrap_text(line, "    ") for line in describe_reading(fit)),
        align_columns(
            [("parameter", "term", "estimate", "95% interval")]
            + [(row.parameter, row.term, *format_estimate(row)) for row in shown.itertuples()]
        ),
        _MORE_TERMS if len(shown) < len(fit.group) else "",
        _format_estimates(tabulate_conditions(fit), "median of"),
        _format_contrasts(fit),
        _format_estimates(fit.estimates, "expression"),
        _describe_sampler(fit),
        ", ".join(f"{title} {criteria[name]:,.1f}" for name, title in _CRITERIA.items() if name in criteria),
        "\n".join(wrap_text(f"! {warning}", "  ") for warning in _list_lesser_warnings(fit)),
    ]
    return "\n\n".join(filter(None, parts))


def summarise_fit_as_html(fit: Fit) -> str:
    """For a notebook. It draws nothing, so it is instant."""
    tables = [
        table for table in (select_main_terms(fit), fit.contrasts, fit.estimates) if table is not None and len(table)
    ]
    parts = [
        *(f"<p><strong>{escape(alarm)}</strong></p>" for alarm in list_alarms(fit)),
        f"<p><strong>{escape(fit.model)}</strong>, fitted by {fit.method_record.title}</p>",
        f"<p>{'<br>'.join(escape(line.strip()) for line in describe_reading(fit))}</p>",
        *(table.to_html(index=False, float_format=format_number, na_rep="", border=0) for table in tables),
        *(
            f'<p style="border-left: 3px solid #D55E00; padding-left: .6em">{escape(text)}</p>'
            for text in _list_lesser_warnings(fit)
        ),
    ]
    # These classes keep Jupyter from reading a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def list_alarms(fit: Fit) -> list[str]:
    """What makes the estimates beside the point, and so is said before them."""
    if at_chance := [warning for warning in fit.warnings if warning.startswith(NO_BETTER)]:
        return at_chance
    share = get_guessers(fit).get("estimate", 0.0)
    if share <= 0.5:
        return []
    return [
        f"Most people do not follow {fit.model}: an estimated {share:.0%} choose at random or keep to one key, and the "
        "estimates describe only the others. Check below that the trials were read as you meant, and try other models."
    ]


def _list_lesser_warnings(fit: Fit) -> list[str]:
    return [warning for warning in fit.warnings if not warning.startswith(NO_BETTER)]


def get_guessers(fit: Fit) -> dict[str, float]:
    """The row of the group's table that has their share. It is empty if the fit had no such class."""
    rows = fit.group[(fit.group["parameter"] == "guessers") & (fit.group["term"] == "share")]
    return dict(rows.iloc[0]) if len(rows) else {}


def select_main_terms(fit: Fit) -> pd.DataFrame:
    """The group's rows, without those that are only there to keep the tested effects honest."""
    group, tested = fit.group, {(name, term) for name, term in fit.settings["tested"]}
    is_asked = group["parameter"].isin({name.partition("[")[0] for name, _ in tested} | {name for name, _ in tested})
    is_main = group["term"].str.fullmatch(r"median|share.*|correlation.*|sd|sd_within|sd\(1\|.*\)")
    is_main |= is_asked & group["term"].str.fullmatch(r"median.*|Intercept|sd\(.*\)")
    return group[is_main | pd.MultiIndex.from_frame(group[["parameter", "term"]]).isin(tested)]


def format_estimate(row: Any) -> tuple[str, str]:
    """A row of the group's table, as its estimate and its interval."""
    if row.parameter == "guessers":
        return f"{row.estimate:.0%}", f"{row.lower:.0%} to {row.upper:.0%}"
    return format_number(row.estimate), format_interval(row.lower, row.upper)


def _format_estimates(table: pd.DataFrame | None, title: str) -> str:
    if table is None or table.empty:
        return ""
    rows = [
        (row.expression, row.group, format_number(row.estimate), format_interval(row.lower, row.upper))
        for row in table.itertuples()
    ]
    return align_columns([(title, "group", "estimate", "95% interval"), *rows])


def _format_contrasts(fit: Fit) -> str:
    if fit.contrasts is None or fit.contrasts.empty:
        return ""
    overall = fit.contrasts[fit.contrasts["given"] == ""].itertuples()
    rows = [
        (row.parameter, row.contrast, format_number(row.estimate), format_interval(row.lower, row.upper))
        for row in overall
    ]
    return align_columns([("parameter", "contrast", "estimate", "95% interval"), *rows])


def _describe_sampler(fit: Fit) -> str:
    if not (sampler := fit.settings["sampler"]):
        return ""
    return (
        f"{pluralise(int(sampler['chains']), 'chain')} of {sampler['draws']:,} draws: "
        f"R-hat at most {sampler['r_hat']:.3f}, effective sample size at least {sampler['ess']:,.0f}, "
        f"{pluralise(int(sampler['divergences']), 'divergence')}"
    )


def describe_reading(fit: Fit, source: str | None = None) -> list[str]:
    """The report, which gives its own `source`, lists every file and subject that was left out."""
    reading, most = fit.reading, 12 if source is None else sys.maxsize
    lines = [
        f"Data: {source or reading['source']}, {pluralise(len(fit.subjects), 'subject')}, "
        f"{pluralise(reading['trials'], 'trial')} ({reading['scored']:,} scored)",
        "  Columns: " + ", ".join(f'{role} from "{column}"' for role, column in reading["columns"].items()),
    ]
    for encoding in dict.fromkeys(reading["encodings"].values()):
        files = (PureWindowsPath(file).name for file, own in reading["encodings"].items() if own == encoding)
        advice = (
            "" if "encoding" in fit.settings["read"] else f". If labels look garbled, use {spell_option('encoding')}"
        )
        lines.append(f"  Encoding: {encoding} for {join_words(files, most=3)}{advice}")
    sheets = [f"{titles} of {PureWindowsPath(file).name}" for file, titles in reading.get("sheets", {}).items()]
    if sheets:
        lines.append(f"  Sheet: {join_words(sheets, most=3)}")
    passed_over = [f"{PureWindowsPath(file).name} ({why})" for file, why in reading.get("passed_over", {}).items()]
    if passed_over:
        lines.append(f"  Passed over {pluralise(len(passed_over), 'file')}: {join_words(passed_over, most=most)}")
    excluded = [f"{subject} ({why})" for subject, why in reading.get("excluded", {}).items()]
    if excluded:
        lines.append(f"  Excluded {pluralise(len(excluded), 'subject')}: {join_words(excluded, most=most)}")
    if unmatched := reading.get("unmatched_codes"):
        lines.append(f"  Given as missing, but matching nothing: {join_words(unmatched)}")
    for column, (low, high) in reading.get("rewards", {}).items():
        lines.append(f"  Rewards ({column}): from {low:g} to {high:g}")
    for column, (low, high, step) in reading.get("scales", {}).items():
        lines.append(f"  Scale ({column}): from {low:g} to {high:g} in steps of {step:g}, open at both ends")
    for column, counts in reading["chosen"].items():
        shares = (f'"{option}" {pluralise(count, "time")}' for option, count in counts.items())
        lines.append(f"  Options ({column}): {join_words(shares, most=8)}")
    for option, title in (("offered", "On offer"), ("payoffs", "Payoffs"), ("unscored", "Learnt from, but not scored")):
        if given := fit.settings["read"].get(option):
            lines.append(f"  {title}: {given if isinstance(given, str) else ', '.join(given)}")
    if reading["cut_short"]:
        cuts = (f"{pluralise(count, 'trial')} by a missing {column}" for column, count in reading["cut_short"].items())
        lines.append(f"  Cut short: {join_words(cuts)}")
    afresh = f"starts afresh at each {join_words(reading['resets'])}" if reading["resets"] else "carries on throughout"
    in_file_order = reading.get("in_file_order", "trial" not in reading["columns"])
    lines.append(f"  Order: {'as in the file' if in_file_order else 'by trial number'}; learning {afresh}")
    return lines


def describe_unconverged(comparison: pd.DataFrame) -> str:
    """A sentence on the models whose place in the order cannot be trusted, if there are any."""
    names = comparison.index[comparison["converged"] < _LEAST_CONVERGED]
    return f"Do not rely on this order: the fit of {join_words(names)} did not converge." if len(names) else ""


def summarise_comparison(table: pd.DataFrame) -> str:
    criterion = "log_evidence" if table["log_evidence"].notna().all() else "bic"
    columns = ["n_parameters", criterion, "difference", "difference_se", "frequency"]
    shown = table[columns].round(3)
    if table["frequency_lower"].notna().all():
        ends = table[["frequency_lower", "frequency_upper"]].itertuples(index=False)
        shown["its 95% interval"] = [f"{lower:.2f} to {upper:.2f}" for lower, upper in ends]
    shown["protected_exceedance"] = table["protected_exceedance"].round(3)
    return "\n\n".join(filter(None, ["Models, best first", format_table(shown), describe_unconverged(table)]))

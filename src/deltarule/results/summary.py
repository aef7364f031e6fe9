"""A fit in a few lines of text."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING

from deltarule.core.errors import counted, listing

if TYPE_CHECKING:
    import pandas as pd

    from deltarule.results.fit import Fit

METHOD_NAMES = {
    "em": "empirical Bayes, subjects pooled",
    "nuts": "NUTS, subjects pooled",
    "ml": "maximum likelihood, each subject alone",
    "map": "maximum a posteriori, each subject alone",
}
_WIDTH = 100


def summary(fit: Fit) -> str:
    figures = {"log_likelihood": "Log-likelihood", "aic": "AIC", "bic": "BIC", "log_evidence": "log evidence"}
    parts = [
        f"{fit.model}, fitted by {METHOD_NAMES[fit.method]}",
        "\n".join(wrapped(line, "    ") for line in reading_lines(fit)),
        aligned(
            [("parameter", "term", "estimate", "95% interval")]
            + [
                (row.parameter, row.term, number(row.estimate), interval(row.lower, row.upper))
                for row in fit.group.itertuples()
            ]
        ),
        _contrasts(fit),
        _sampler(fit),
        ", ".join(f"{title} {fit.criteria[name]:,.1f}" for name, title in figures.items() if name in fit.criteria),
        "\n".join(wrapped(f"! {warning}", "  ") for warning in fit.warnings),
    ]
    return "\n\n".join(filter(None, parts))


def _contrasts(fit: Fit) -> str:
    if fit.contrasts is None or fit.contrasts.empty:
        return ""
    overall = fit.contrasts[fit.contrasts["given"] == ""].itertuples()
    rows = [(row.parameter, row.contrast, number(row.estimate), interval(row.lower, row.upper)) for row in overall]
    return aligned([("parameter", "contrast", "estimate", "95% interval"), *rows])


def _sampler(fit: Fit) -> str:
    if not (sampler := fit.settings["sampler"]):
        return ""
    return (
        f"{counted(sampler['chains'], 'chain')} of {sampler['draws']:,} draws: R-hat at most {sampler['r_hat']:.3f}, "
        f"effective sample size at least {sampler['ess']:,.0f}, {counted(sampler['divergences'], 'divergence')}"
    )


def reading_lines(fit: Fit, source: str | None = None) -> list[str]:
    reading = fit.reading
    lines = [
        f"Data: {source or reading['source']}, {counted(len(fit.subjects), 'subject')}, "
        f"{counted(reading['trials'], 'trial')} ({reading['scored']:,} scored)",
        "  Columns: " + ", ".join(f'{role} from "{column}"' for role, column in reading["columns"].items()),
    ]
    for column, counts in reading["chosen"].items():
        shares = (f'"{option}" {counted(count, "time")}' for option, count in counts.items())
        lines.append(f"  Options ({column}): {listing(shares, most=8)}")
    if reading["cut_short"]:
        cuts = (f"{counted(count, 'trial')} by a missing {column}" for column, count in reading["cut_short"].items())
        lines.append(f"  Cut short: {listing(cuts)}")
    afresh = f"starts afresh at each {listing(reading['resets'])}" if reading["resets"] else "carries on throughout"
    lines.append(
        f"  Order: {'by trial number' if 'trial' in reading['columns'] else 'as in the file'}; learning {afresh}"
    )
    return lines


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:#.3g}".removesuffix(".")


def interval(lower: float, upper: float) -> str:
    return "none" if math.isnan(lower) else f"{number(lower)} to {number(upper)}"


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def tabulated(table: pd.DataFrame) -> str:
    """A named index is the first column."""
    table = table.reset_index() if any(table.index.names) else table
    cells = [
        tuple(("" if math.isnan(x) else number(x)) if isinstance(x, float) else str(x) for x in row)
        for row in table.itertuples(index=False)
    ]
    return aligned([tuple(map(str, table.columns)), *cells])


def comparison_summary(table: pd.DataFrame) -> str:
    criterion = "log_evidence" if table["log_evidence"].notna().all() else "bic"
    shown = table[["n_parameters", criterion, "difference", "difference_se", "frequency", "protected_exceedance"]]
    return f"Models, best first\n\n{tabulated(shown.round(3))}"


def aligned(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

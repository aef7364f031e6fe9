"""The page of a constraint grammar, with its tableaux as linguists draw them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.errors import pluralise
from deltarule.display.page import Cell, Page
from deltarule.grammar.evaluation import strata_of
from deltarule.grammar.figures import plot_learning, plot_predictions
from deltarule.grammar.matrices import dense
from deltarule.grammar.text import shown

if TYPE_CHECKING:
    from deltarule.grammar import Grammar, Learning

_MOST_TABLEAUX, _MOST_CANDIDATES, _MOST_STARS = 100, 20, 5
_ROOM = 68  # characters of constraints' names that fit across the page
_HAND = "\N{WHITE RIGHT POINTING INDEX}"


def build_page(grammar: Grammar, combinations: pd.DataFrame | None = None, learning: Learning | None = None) -> Page:
    page = Page(grammar.title, grammar.score_line)
    page.points(grammar.description)
    page.warnings("Before you trust these numbers", grammar.warnings)
    page.heading(f"{grammar.theory.number.capitalize()}s")
    spread = "lower" in grammar.estimates
    _table(page, grammar.estimates, "Means over the runs; 95% of runs end between lower and upper." * spread)
    if combinations is not None and len(combinations):
        _table(page, combinations, "The data do determine these sums and differences of weights.")
    if learning is not None:
        page.heading("Learning")
        caption = f"Each constraint's {grammar.theory.number}, and the share of data that the learner got wrong."
        page.figure(plot_learning(learning), caption + " Lines are means, and bands hold 95% of the runs." * spread)
    if grammar.tableaux.heard.any():
        page.heading("Observed against predicted")
        page.figure(*plot_predictions(grammar))
        table = grammar.predictions.dropna()
        worst = (table["observed"] - table["predicted"]).abs().nlargest(10).index
        page.table(table.loc[worst], folded="The largest misses")
    _tableaux(page, grammar)
    return page


def _table(page: Page, table: pd.DataFrame, caption: str) -> None:
    styles = ["", *("number" if kind.kind == "f" else "" for kind in table.dtypes)]
    header, *rows = shown(table)
    page.grid(header, [list(map(Cell, row, styles)) for row in rows], caption)


def _tableaux(page: Page, grammar: Grammar) -> None:
    page.heading("Tableaux")
    inputs = len(grammar.tableaux.inputs)
    text = f"{_HAND} marks the likeliest candidate."
    if grammar.theory.ranked:
        text = (
            f"These show the ranking without noise: {_HAND} marks the winner, ! a fatal violation, and shading the "
            "cells that no longer matter. A dashed line stands between constraints that are tied."
        )
    elif np.isfinite(grammar.values).all():
        text += " The penalty is the weighted sum of violations, without noise; harmony is its negative."
    else:
        text += " A weight that the data do not determine is shown as ?."
    if _is_wide(grammar):
        text += " Each tableau has only the constraints that its candidates violate."
    if inputs > _MOST_TABLEAUX:
        text += f" These are the first {_MOST_TABLEAUX} of {inputs:,} inputs; predictions.csv has them all."
    page.paragraph(text)
    observed = grammar.predictions["observed"].to_numpy()
    overt = grammar.tableaux.overt
    forms = np.full(len(grammar.probabilities), -1)
    if overt is not None:
        forms[overt.parses] = np.arange(len(overt.labels)).repeat(np.diff(overt.starts))
        observed = np.where(forms < 0, np.nan, observed[forms])
    for number in range(min(inputs, _MOST_TABLEAUX)):
        _tableau(page, grammar, number, observed, forms)


def _tableau(page: Page, grammar: Grammar, number: int, observed: np.ndarray, forms: np.ndarray) -> None:
    tableaux, theory, weights = grammar.tableaux, grammar.theory, grammar.values
    rows = np.arange(*tableaux.starts[number : number + 2])
    marks, predicted = dense(tableaux.violations[rows]), grammar.probabilities[rows]
    order = np.argsort(-weights, kind="stable")
    order = order[np.count_nonzero(marks, axis=0)[order] > 0] if _is_wide(grammar) else order
    with np.errstate(invalid="ignore"):  # weights that diverge or are undetermined leave no penalty to show
        penalties = None if theory.ranked else np.where(marks != 0, marks * theory.effective(weights), 0).sum(axis=1)
    winners, fatal, idle = _contest(marks, weights) if theory.ranked else _likeliest(marks, predicted)
    interest = np.nan_to_num(predicted) + np.nan_to_num(observed[rows]) + winners
    drawn = np.sort(np.argsort(-interest, kind="stable")[:_MOST_CANDIDATES])

    tied = np.concatenate([[False], weights[order][1:] == weights[order][:-1]])
    lines = ["centre dashed" if theory.ranked and same else "centre ruled" for same in tied]
    figures = {"observed": observed[rows], "predicted": predicted}
    figures = figures if penalties is None or not np.isfinite(weights).all() else {"penalty": penalties, **figures}
    figures = {name: values for name, values in figures.items() if name != "observed" or tableaux.heard.any()}
    header = [Cell(""), Cell(tableaux.inputs[number], "phonetic")]
    header += [Cell(name, "number") for name in figures]
    header += [Cell(tableaux.short_names[at], line) for at, line in zip(order, lines, strict=False)]
    body = [[Cell(""), Cell(theory.number, "quiet"), *[Cell("")] * len(figures)]]
    body[0] += [Cell(_figure(weights[at], "?"), f"{line} quiet") for at, line in zip(order, lines, strict=False)]
    for at in drawn:
        label = tableaux.candidates[rows[at]]
        if tableaux.overt is not None and not tableaux.overt.in_text:
            label = f"{tableaux.overt.labels[forms[rows[at]]]} \N{RIGHTWARDS ARROW} {label}"
        cells = [Cell(_HAND * int(winners[at])), Cell(label, "phonetic" + " strong" * int(winners[at]))]
        cells += [Cell(_figure(values[at], ""), "number") for values in figures.values()]
        for column, line in zip(order, lines, strict=False):
            text = _marks(marks[at, column], fatal[at, column], theory.ranked)
            cells.append(Cell(text, line + " shaded" * int(idle[at, column])))
        body.append(cells)
    notes = [f"The {len(drawn)} likeliest or commonest of {pluralise(len(rows), 'candidate')}."] * (
        len(drawn) < len(rows)
    )
    notes += ["The observed share is that of the overt form."] * (tableaux.overt is not None)
    page.grid(header, body, " ".join(notes))


def _is_wide(grammar: Grammar) -> bool:
    return sum(max(len(name), 5) + 2 for name in grammar.tableaux.short_names) > _ROOM


def _contest(marks: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The winners; for each cell, how many marks a fatal violation takes (else 0); and the cells that are idle."""
    alive, fatal, idle = np.ones(len(marks), bool), np.zeros(marks.shape), np.zeros(marks.shape, bool)
    for stratum in strata_of(weights):
        idle[:, stratum] = (~alive | (alive.sum() == 1))[:, None]
        sums = marks[:, stratum].sum(axis=1)
        least = sums[alive].min()
        for row in np.flatnonzero(alive & (sums > least)):
            running = marks[row, stratum].cumsum()
            at = (running > least).argmax()
            fatal[row, stratum[at]] = max(least + 1 - running[at] + marks[row, stratum[at]], 1)
        alive &= sums == least
    return alive, fatal, idle


def _likeliest(marks: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return predicted >= predicted.max() - 1e-9, np.zeros(marks.shape), np.zeros(marks.shape, bool)


def _marks(count: float, fatal: float, as_stars: bool) -> str:
    if as_stars and count % 1 == 0 and 0 <= count <= _MOST_STARS:
        return (
            "*" * int(fatal) + "!" + "*" * int(count - fatal)
            if 0 < fatal <= count
            else "*" * int(count) + "!" * bool(fatal)
        )
    return (f"{count:g}" if count else "") + "!" * bool(fatal)


def _figure(value: float, unknown: str) -> str:
    return unknown if np.isnan(value) else f"{value:z.2f}".replace("inf", "\N{INFINITY}")

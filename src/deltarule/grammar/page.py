"""The page of a constraint grammar, with its tableaux as linguists draw them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.errors import pluralise
from deltarule.display.page import Cell, Page
from deltarule.grammar.evaluation import find_strata
from deltarule.grammar.figures import plot_learning, plot_predictions
from deltarule.grammar.matrices import densify
from deltarule.grammar.text import format_rows

if TYPE_CHECKING:
    from deltarule.grammar import Grammar, Learning

_MOST_TABLEAUX, _MOST_CANDIDATES, _MOST_STARS, _MOST_MISSES = 100, 20, 5, 10
_TIE = 1e-9  # between probabilities
_ROOM = 68  # characters of constraints' names that fit across the page
_HAND = "\N{WHITE RIGHT POINTING INDEX}"


def build_page(grammar: Grammar, combinations: pd.DataFrame | None = None, learning: Learning | None = None) -> Page:
    page = Page(grammar.title, grammar.score_line)
    page.add_points(grammar.description)
    page.add_warnings("Before you trust these numbers", grammar.warnings)
    page.add_heading(f"{grammar.theory.number.capitalize()}s")
    spread = "lower" in grammar.estimates
    _add_table(
        page, grammar.estimates, "Means over the runs; 95% of runs end between lower and upper." if spread else ""
    )
    if combinations is not None and len(combinations):
        _add_table(page, combinations, "The data do determine these sums and differences of weights.")
    if learning is not None:
        page.add_heading("Learning")
        caption = f"Each constraint's {grammar.theory.number}, and the share of data that the learner got wrong."
        if spread:
            caption += " Lines are means, and bands hold 95% of the runs."
        page.add_figure(plot_learning(learning), caption)
    if grammar.tableaux.heard.any():
        page.add_heading("Observed against predicted")
        page.add_figure(*plot_predictions(grammar))
        table = grammar.predictions.dropna()
        worst = (table["observed"] - table["predicted"]).abs().nlargest(_MOST_MISSES).index
        page.add_table(table.loc[worst], folded="The largest misses")
    _add_tableaux(page, grammar)
    return page


def _add_table(page: Page, table: pd.DataFrame, caption: str) -> None:
    styles = ["", *("number" if kind.kind == "f" else "" for kind in table.dtypes)]
    header, *rows = format_rows(table)
    page.add_grid(header, [list(map(Cell, row, styles)) for row in rows], caption)


def _add_tableaux(page: Page, grammar: Grammar) -> None:
    page.add_heading("Tableaux")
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
    page.add_paragraph(text)
    observed = grammar.predictions["observed"].to_numpy()
    overt = grammar.tableaux.overt
    forms = np.full(len(grammar.probabilities), -1)
    if overt is not None:
        forms[overt.parses] = np.arange(len(overt.labels)).repeat(np.diff(overt.starts))
        observed = np.where(forms < 0, np.nan, observed[forms])
    for number in range(min(inputs, _MOST_TABLEAUX)):
        _add_tableau(page, grammar, number, observed, forms)


def _add_tableau(page: Page, grammar: Grammar, number: int, observed: np.ndarray, forms: np.ndarray) -> None:
    tableaux, theory, weights = grammar.tableaux, grammar.theory, grammar.values
    rows = np.arange(*tableaux.starts[number : number + 2])
    marks, predicted = densify(tableaux.violations[rows]), grammar.probabilities[rows]
    order = np.argsort(-weights, kind="stable")
    order = order[np.count_nonzero(marks, axis=0)[order] > 0] if _is_wide(grammar) else order
    with np.errstate(invalid="ignore"):  # weights that diverge or are undetermined leave no penalty to show
        penalties = (
            None if theory.ranked else np.where(marks != 0, marks * theory.transform_weights(weights), 0).sum(axis=1)
        )
    winners, fatal, idle = _mark_ranked(marks, weights) if theory.ranked else _mark_likeliest(marks, predicted)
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
    body[0] += [Cell(_format_value(weights[at], "?"), f"{line} quiet") for at, line in zip(order, lines, strict=False)]
    for at in drawn:
        label = tableaux.candidates[rows[at]]
        if tableaux.overt is not None and not tableaux.overt.in_text:
            label = f"{tableaux.overt.labels[forms[rows[at]]]} \N{RIGHTWARDS ARROW} {label}"
        cells = [Cell(_HAND if winners[at] else ""), Cell(label, "phonetic strong" if winners[at] else "phonetic")]
        cells += [Cell(_format_value(values[at], ""), "number") for values in figures.values()]
        for column, line in zip(order, lines, strict=False):
            text = _format_marks(marks[at, column], fatal[at, column], theory.ranked)
            cells.append(Cell(text, f"{line} shaded" if idle[at, column] else line))
        body.append(cells)
    notes = []
    if len(drawn) < len(rows):
        notes.append(f"The {len(drawn)} likeliest or commonest of {pluralise(len(rows), 'candidate')}.")
    if tableaux.overt is not None:
        notes.append("The observed share is that of the overt form.")
    page.add_grid(header, body, " ".join(notes))


def _is_wide(grammar: Grammar) -> bool:
    return sum(max(len(name), 5) + 2 for name in grammar.tableaux.short_names) > _ROOM


def _mark_ranked(marks: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The winners; for each cell, how many marks a fatal violation takes (else 0); and the cells that are idle."""
    alive, fatal, idle = np.ones(len(marks), bool), np.zeros(marks.shape), np.zeros(marks.shape, bool)
    for stratum in find_strata(weights):
        idle[:, stratum] = (~alive | (alive.sum() == 1))[:, None]
        sums = marks[:, stratum].sum(axis=1)
        least = sums[alive].min()
        for row in np.flatnonzero(alive & (sums > least)):
            running = marks[row, stratum].cumsum()
            at = (running > least).argmax()
            fatal[row, stratum[at]] = max(least + 1 - running[at] + marks[row, stratum[at]], 1)
        alive &= sums == least
    return alive, fatal, idle


def _mark_likeliest(marks: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return predicted >= predicted.max() - _TIE, np.zeros(marks.shape), np.zeros(marks.shape, bool)


def _format_marks(count: float, fatal: float, as_stars: bool) -> str:
    flag = "!" if fatal else ""
    if not (as_stars and count % 1 == 0 and 0 <= count <= _MOST_STARS):
        return f"{count:g}{flag}" if count else flag
    before = int(fatal if 0 < fatal <= count else count)
    return "*" * before + flag + "*" * (int(count) - before)


def _format_value(value: float, unknown: str) -> str:
    return unknown if np.isnan(value) else f"{value:z.2f}".replace("inf", "\N{INFINITY}")

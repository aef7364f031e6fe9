"""From a running total to each trial's reward."""

from dataclasses import replace

import numpy as np

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.core.labels import to_label
from deltarule.data.levels import find_ids, find_levels, mark_changes
from deltarule.data.sheet import TrialSheet
from deltarule.files.tables.column import Cells, Floats, Indices, Mask

DECIMALS = 9  # a difference of two sums has the rounding error of both
_FEW_FALLS = 0.1  # of the changes


def take_differences(sheet: TrialSheet, name: str, start: float | None) -> TrialSheet:
    """With the column's change since the subject's last row that has a total, as the reward.

    This comes before rows are left out, or a trial would also get the rewards of those dropped before it.
    """
    column = sheet.require(name)
    cells = sheet.blank_missing(column)
    totals = cells.per_row(cells.numbers)
    owner = sheet.find("subject")
    subject = sheet.source_of if owner is None else find_ids(sheet.columns[owner])[1]
    rows = np.flatnonzero(np.isfinite(totals))
    if not len(rows):
        raise sheet.refuse_cell(column, 0, "expected a running total.")
    rows = rows[np.argsort(subject[rows], kind="stable")]
    since_start = totals[rows] - (start or 0)
    first = mark_changes(subject[rows])
    changes = np.diff(since_start, prepend=0)
    afresh = _mark_restarts(sheet, rows, since_start, changes, first)
    if start is None and not afresh.all():
        _check_start(sheet, column, rows[first], since_start[first], changes[~afresh])
    rewards = np.full(len(sheet), np.nan)
    rewards[rows] = np.round(np.where(afresh, since_start, changes), DECIMALS)
    # A cell that held text keeps it, to be refused if it belongs to a trial.
    positions = np.arange(len(sheet))
    both = Cells.concatenate([Cells.from_numbers(rewards), cells])
    result = both.take(np.where(np.isfinite(totals), positions, positions + len(sheet))).prune()
    return replace(sheet, columns=sheet.columns | {column: result}, given=sheet.given | {"reward": column})


def _mark_restarts(sheet: TrialSheet, rows: Indices, totals: Floats, changes: Floats, first: Mask) -> Mask:
    """Where the count begins again: with each subject, and wherever else the totals show that it does."""
    afresh = first.copy()
    for role in ("session", "block"):
        if (column := sheet.find_if_unambiguous(role)) is not None:
            cells = sheet.columns[column]
            starts = mark_changes(cells.per_row(find_levels(cells).of_entry)[rows]) & ~afresh
            if np.abs(totals[starts]).sum() < np.abs(changes[starts]).sum():
                afresh |= starts
    # A total that only rises, but for a few falls back to the start, has new games that no column marks.
    falls, rises = (changes < 0) & ~afresh, (changes > 0) & ~afresh
    if 0 < falls.sum() < _FEW_FALLS * rises.sum() and (np.abs(totals[falls]) <= changes[rises].max()).all():
        afresh |= falls
    return afresh


def _check_start(sheet: TrialSheet, column: str, rows: Indices, first_totals: Floats, changes: Floats) -> None:
    """A first total that no other trial's reward comes near holds a starting sum, such as a loan."""
    low, high = min(changes.min(), 0), max(changes.max(), 0)
    # Where rewards vary finely, the first may well be a little outside the range of the others.
    outside = np.abs(first_totals - np.clip(first_totals, low, high)) > (high - low) / 2
    if outside.any():
        raise sheet.refuse_cell(
            column,
            int(rows[outside.argmax()]),
            f"a subject's first total, but later trials add only {to_label(round(low, DECIMALS))} to "
            f"{to_label(round(high, DECIMALS))}.\nGive the total before the first trial, even if it is 0, as in "
            f"{spell_option('running_total', {column: 2000})}.",
        )


def check_file_order(order: Indices, offsets: Indices, sheet: TrialSheet) -> None:
    """Changes were taken down the file, so each subject's trials must be in that order."""
    backwards = np.setdiff1d(np.flatnonzero(np.diff(order) < 0) + 1, offsets)
    if len(backwards):
        raise InputError(
            f"{sheet.locate(int(order[backwards[0]]))}: the rows are not in the order of the trials, which "
            f"{spell_option('running_total')} needs. Sort them by subject and trial."
        )

"""`read`: the steps from a source to trials."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name
from deltarule.data import expressions, ordering, sources
from deltarule.data.roles import USUAL_NAMES, spelt_like
from deltarule.data.settings import Settings
from deltarule.data.sheet import Sheet
from deltarule.data.trials import Trials
from deltarule.files.inputs import note_input


def read(
    source: Any,
    *,
    columns: Mapping[str, str | None] | None = None,
    missing: Any = None,
    options: Iterable[Any] | None = None,
    reset: str | Iterable[str] | None = None,
    where: str | None = None,
    derive: Mapping[str, str] | None = None,
) -> Trials:
    """Read trials, check them and put them in order.

    Args:
        source: A path, several paths, a folder, a pattern such as `"data/*.csv"`, a pandas or Polars table, or trials
            that were read before.
        columns: The file's column for a role or for a name that a model uses, as in `{"subject": "pid"}`. An empty
            name ignores the role.
        missing: Codes for a missing value. Bare codes (`[-1]`) apply to responses; `{"reward": -99}` or
            `"reward=-99"` names the column.
        options: The codes of the options, in order.
        reset: The columns at whose changes learning starts afresh, or `"never"`. The default is each session.
        where: A condition that rows must meet, such as `"rt > 0.15"`.
        derive: New columns, such as `{"reward": "gain + loss"}`.

    Raises:
        InputError: If the input cannot be read, or could be read in more than one way.
    """
    asked = settings = Settings.checked(columns, missing, options, reset, where, derive)
    if isinstance(source, Trials):
        note_input(*source.inputs)
        if not asked.arguments():
            return source
        sheet, settings = source.reopened(asked)
    else:
        usual = (name for names in USUAL_NAMES.values() for name in names)
        sheet = sources.load(source, [*usual, *filter(None, asked.columns.values())])
    given = {fold_name(role): column for role, column in asked.columns.items()}
    sheet = replace(sheet, given=sheet.given | given, missing=settings.missing, options=settings.options or ())
    _check_names(sheet, asked)
    if asked.where:
        sheet = _filtered(sheet, asked.where, asked.derive)
    for name, expression in asked.derive.items():
        sheet = sheet.with_column(name, expressions.derive(sheet, name, expression))
    sheet = ordering.with_subjects(sheet)
    trials = Trials(sheet, settings, *ordering.arrange(sheet))
    trials.resets()  # a session or reset column that cannot be used is an error now, not in the middle of a fit
    return trials


def _check_names(sheet: Sheet, settings: Settings) -> None:
    """A misspelt name in an option must not pass as if the option had no effect."""
    known = [*sheet.columns, *settings.derive]
    for role, column in settings.columns.items():
        if column and not spelt_like(column, known):
            sheet.require(role)
    named = [("--missing", name) for name, _ in settings.missing if name]
    for flag, name in [*named, *(("--reset", name) for name in settings.reset or ())]:
        if not spelt_like(name, known) and not sheet.given.get(fold_name(name)) and sheet.find(name) is None:
            raise InputError(
                f'{flag}: {sheet.name} has no column "{name}".{suggest(name, known)} '
                f"Its columns are {join_words(known, most=30)}."
            )


def _filtered(sheet: Sheet, condition: str, derived: Mapping[str, str]) -> Sheet:
    kept = expressions.rows_where(sheet, condition, derived)
    if not kept.any():
        raise InputError(f'--where "{condition}": none of the {len(sheet):,} rows of {sheet.name} meets it.')
    if kept.all():
        return sheet
    sheet = sheet.take(np.flatnonzero(kept))
    return replace(sheet, columns={name: column.pruned() for name, column in sheet.columns.items()})

"""`read`: the steps from a source to trials."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name
from deltarule.data import expressions, ordering, sources
from deltarule.data.roles import USUAL_NAMES, match_spelling
from deltarule.data.settings import ReadSettings
from deltarule.data.sheet import SHOWN_COLUMNS, TrialSheet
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
    encoding: str | None = None,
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
        encoding: That of text files, such as `"windows-1250"`. By default it is detected for each file.

    Returns:
        The trials, which any function that takes trials accepts.

    Raises:
        InputError: If the input cannot be read, or could be read in more than one way.

    Example:
        >>> table = pd.DataFrame({"pid": ["a", "a", "b"], "choice": [1, -1, 2], "gain": [5, 0, 10]})
        >>> trials = dr.read(table, columns={"subject": "pid"}, missing=[-1], derive={"reward": "gain / 10"})
        >>> trials.subjects, trials.numbers("reward").tolist()
        (('a', 'b'), [0.5, 0.0, 1.0])
    """
    asked = settings = ReadSettings.parse(columns, missing, options, reset, where, derive, encoding)
    if isinstance(source, Trials):
        note_input(*source.inputs)
        if not asked.to_arguments():
            return source
        sheet, settings = source._sheet.prune(), source._settings.combine(asked)
    else:
        usual = (name for names in USUAL_NAMES.values() for name in names)
        sheet = sources.load_sheet(source, [*usual, *filter(None, asked.columns.values())], asked.encoding)
    given = {fold_name(role): column for role, column in asked.columns.items()}
    sheet = replace(sheet, given=sheet.given | given, missing=settings.missing, options=settings.options or ())
    _check_names(sheet, asked)
    if asked.where:
        sheet = _filter_rows(sheet, asked.where, asked.derive)
    for name, expression in asked.derive.items():
        sheet = sheet.add_column(name, expressions.derive(sheet, name, expression))
    sheet = ordering.add_subject_column(sheet)
    trials = Trials(sheet, settings, *ordering.arrange(sheet))
    trials.resets()  # a session or reset column that cannot be used is an error now, not in the middle of a fit
    return trials


def _check_names(sheet: TrialSheet, settings: ReadSettings) -> None:
    """A misspelt name in an option must not pass as if the option had no effect."""
    known = [*sheet.columns, *settings.derive]
    for role, column in settings.columns.items():
        if column and not match_spelling(column, known):
            sheet.require(role)
    named = [("missing", name) for name, _ in settings.missing if name]
    for option, name in [*named, *(("reset", name) for name in settings.reset or ())]:
        if not match_spelling(name, known) and not sheet.given.get(fold_name(name)) and sheet.find(name) is None:
            raise InputError(
                f'{spell_option(option)}: {sheet.name} has no column "{name}".{suggest(name, known)} '
                f"Its columns are {join_words(known, most=SHOWN_COLUMNS)}."
            )


def _filter_rows(sheet: TrialSheet, condition: str, derived: Mapping[str, str]) -> TrialSheet:
    kept = expressions.select_rows(sheet, condition, derived)
    if not kept.any():
        raise InputError(
            f"{spell_option('where', condition)}: none of the {len(sheet):,} rows of {sheet.name} meets it."
        )
    return sheet if kept.all() else sheet.take(np.flatnonzero(kept)).prune()

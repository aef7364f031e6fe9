"""The stretches of trials that have one vector of coefficients each: subjects, or with `(1|session)` their sessions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words
from deltarule.inference.covariates import Covariates
from deltarule.inference.formulas import SUBJECT, Formula


@dataclass(frozen=True)
class Units:
    """`offsets` are where each begins among the trials. Where the units are the subjects, `column` is None."""

    column: str | None
    offsets: np.ndarray
    subjects: np.ndarray  # each unit's, by position
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def starts(self) -> np.ndarray:
        """Where each subject's units begin, and last the number of units."""
        return np.searchsorted(self.subjects, np.arange(self.subjects[-1] + 2))

    def sum_by_subject(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1]) if self.column else values

    def is_constant(self, values: np.ndarray) -> bool:
        """Whether a value for each trial stays the same within every unit."""
        return bool((values == values[self.offsets[:-1]].repeat(np.diff(self.offsets))).all())


def find_units(formulas: Iterable[Formula], covariates: Covariates) -> Units:
    """A column after `|` is a level below the subject if it changes within subjects, and otherwise one above."""
    data = covariates.data
    columns = dict.fromkeys(term.column for formula in formulas for term in formula.random if term.column != SUBJECT)
    below = [column for column in columns if covariates.changes(column)]
    session = data.column_of("session") if data.has("session") else None
    for column in columns:
        if column not in below and data.has(column) and data.column_of(column) == session:
            raise InputError(
                f"(1|{column}): every subject has one session, so the spread between sessions cannot be told from "
                "that between subjects. Leave the term out."
            )
    if not below:
        return Units(None, data.offsets, np.arange(len(data.subjects)), np.array(data.subjects, object))
    if len(below) > 1:
        terms = join_words(f"(1|{column})" for column in below)
        raise InputError(f"{terms} each change within a subject, and there can be one such level. Keep one of them.")
    (column,) = below
    firsts = np.flatnonzero(data.starts(column))
    subjects = np.searchsorted(data.offsets, firsts, side="right") - 1
    labels = np.array(data.levels(column), object)[covariates.code_trials(column)[firsts]]
    visits = np.cumsum(data.starts("session"))[firsts] if session and data.column_of(column) != session else subjects
    if (again := pd.DataFrame({"visit": visits, "label": labels}).duplicated().to_numpy()).any():
        raise InputError(
            f'(1|{column}): at {data.locate(int(firsts[again][0]))}, {column} "{labels[again][0]}" comes round again. '
            f"A level below the subject must be an unbroken run of trials. For conditions, write ~ {column}."
        )
    return Units(column, np.append(firsts, len(data)), subjects, labels)

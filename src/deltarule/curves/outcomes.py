"""One learner's outcomes, from a file."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from deltarule.core.advice import advise, quote_word
from deltarule.core.errors import InputError, pluralise
from deltarule.core.labels import NUMBER
from deltarule.data import Trials, read
from deltarule.files.text import read_text


def read_outcomes(
    source: str | os.PathLike[str] | Trials, columns: Mapping[str, str] | None, where: str | None
) -> np.ndarray:
    """From bare numbers in a row or a column, or else from the rewards of a trial file."""
    if not isinstance(source, Trials):
        with suppress(InputError):  # `read` takes workbooks too, and says what is wrong with anything else
            text = read_text(Path(source)).strip()
            cells = re.split(r"\s*\n\s*" if "\n" in text else r"\s*[,;]\s*|\s+", text)
            if all(re.fullmatch(NUMBER, cell) for cell in set(cells)):
                return np.array(cells, float)
    trials = read(source, columns=columns, where=where)
    if len(trials.subjects) > 1:
        condition = f"subject == {str(trials.subjects[0])!r}"
        raise InputError(
            f"{trials.name} holds {pluralise(len(trials.subjects), 'subject')}, and a curve follows one. Pick one, "
            f"as in {advise(f'--where {quote_word(condition)}', f'where={condition!r}')}."
        )
    own = [name for name in trials.columns if name not in trials.roles_read().values()]
    column = own[0] if len(own) == 1 and not trials.has("choice") else "reward"
    outcomes = trials.numbers(column)
    if (missing := np.isnan(outcomes)).any():
        raise InputError(
            f'{trials.locate(int(missing.argmax()))}, column "{trials.column_of(column)}": the outcome is missing. '
            f"Fill it in, or leave such trials out with {advise('--where', 'where=')}."
        )
    return outcomes

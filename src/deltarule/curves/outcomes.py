"""One learner's outcomes, from a file."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from deltarule.core.errors import InputError, pluralise
from deltarule.core.labels import NUMBER
from deltarule.data import Trials
from deltarule.files.text import read_text


def read_outcomes(path: Path, read: Callable[[Sequence[Path]], Trials]) -> np.ndarray:
    """From bare numbers in a row or a column, or else from the rewards of the trial file that `read` makes of it."""
    with suppress(InputError):  # `read` takes workbooks too, and says what is wrong with anything else
        text = read_text(path).strip()
        cells = re.split(r"\s*\n\s*" if "\n" in text else r"\s*[,;]\s*|\s+", text)
        if all(re.fullmatch(NUMBER, cell) for cell in set(cells)):
            return np.array(cells, float)
    trials = read([path])
    if len(trials.subjects) > 1:
        raise InputError(
            f"{path} holds {pluralise(len(trials.subjects), 'subject')}, and a curve follows one. Pick one, as in "
            f"""--where "subject == '{trials.subjects[0]}'"."""
        )
    own = [name for name in trials.columns if name not in trials.roles_read().values()]
    column = own[0] if len(own) == 1 and not trials.has("choice") else "reward"
    outcomes = trials.numbers(column)
    if (missing := np.isnan(outcomes)).any():
        raise InputError(
            f'{trials.locate(int(missing.argmax()))}, column "{trials.column_of(column)}": the outcome is missing. '
            "Fill it in, or leave such trials out with --where."
        )
    return outcomes

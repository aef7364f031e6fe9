"""Which column of a table of tableaux holds what, and which numbers each may hold."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from deltarule.core.errors import InputError
from deltarule.core.labels import fold_name
from deltarule.files.tables.layout import THOUSANDS_OR_DECIMAL
from deltarule.grammar.files.listing import check_constraints
from deltarule.grammar.tableaux import LARGEST_FREQUENCY, LARGEST_VIOLATION

LAYOUT = "The columns are input, candidate and frequency, and then one for each constraint."
_FREQUENCY_NAMES = ("frequency", "freq", "probability", "count")
_LIKE_A_FREQUENCY = re.compile("$|[fnp]$|freq|prob|prop|count|obs|token|unnamed")
_LEADING_COLUMNS = 12  # within which the labels and the frequency are looked for

# From a row among some numbers, and a column of the table: where that cell is, and its text.
CellFinder = Callable[[int, int], tuple[str, str]]


@dataclass(frozen=True)
class TableauHeader:
    """Positions of columns, from 0. The input's may follow row numbers, and the candidate's follows it."""

    input: int
    hidden: int | None
    frequency: int
    violations: slice
    constraints: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def labels(self) -> list[int]:
        """The input, the candidate and any hidden structure."""
        return [self.input, self.input + 1] + ([] if self.hidden is None else [self.hidden])

    @property
    def is_outline(self) -> bool:
        """Whether parses follow their form's frequency, as in UR,SR,p,HR, and so may be listed below it."""
        return self.hidden is not None and self.hidden > self.frequency

    def check_frequencies(self, numbers: np.ndarray, find_cell: CellFinder) -> None:
        if not (is_good := (numbers >= 0) & (numbers <= LARGEST_FREQUENCY)).all():
            row = int(is_good.argmin())
            place, text = find_cell(row, self.frequency)
            fix = "Write how often the candidate occurs, 0 or more, or leave the cell blank."
            fix = _advise_on_number(text, numbers[row], LARGEST_FREQUENCY) or fix
            raise InputError(f'{place}, column {self.frequency + 1} (frequency): found "{text}". {fix}')

    def check_violations(self, numbers: np.ndarray, first: int, find_cell: CellFinder) -> None:
        """`numbers` has a column for each of some constraints, from the one numbered `first`."""
        if not (is_good := np.abs(numbers) <= LARGEST_VIOLATION).all():
            row, at = divmod(int(is_good.argmin()), is_good.shape[1])
            place, text = find_cell(row, self.violations.start + first + at)
            fix = "Write the violations as a number or as stars. If the column is not a constraint, delete it."
            fix = _advise_on_number(text, abs(numbers[row, at]), LARGEST_VIOLATION) or fix
            raise InputError(f'{place}, column "{self.constraints[first + at]}": found "{text}". {fix}')


def parse_header(cells: Sequence[str], place: str) -> TableauHeader:
    keys = [fold_name(cell) for cell in cells[:_LEADING_COLUMNS]]
    first = _count_row_labels(keys)
    hidden_names = ("hidden", "hr") if keys[first] == "ur" else ("hidden",)
    hidden = next((at for at, key in enumerate(keys) if key in hidden_names and at - first in (2, 3)), None)
    if hidden == first + 3 and keys[hidden] == "hidden" and not keys[first + 2]:
        hidden = None  # in OTSoft's layout that is a constraint
    frequency = first + (3 if hidden == first + 2 else 2)
    start = first + (3 if hidden is None else 4)
    names = list(cells[start:])
    while names and not names[-1]:
        names.pop()
    if not names:
        raise InputError(f"{place}: no constraint is named. {LAYOUT}")
    check_constraints(names, lambda at: f"{place}, column {start + at + 1}")
    is_expected = _LIKE_A_FREQUENCY.match(keys[frequency])
    misplaced = [cell for cell in cells[first + 1 :] if fold_name(cell) == "input" and keys[first] != "input"]
    misplaced += [cell for cell in cells if fold_name(cell) in _FREQUENCY_NAMES and not is_expected]
    if misplaced:
        raise InputError(f'{place}: the column "{misplaced[0]}" is out of place. {LAYOUT} Move it.')
    note = f'The column "{cells[frequency]}" is read as the frequencies, because of its place. {LAYOUT}'
    violations = slice(start, start + len(names))
    return TableauHeader(first, hidden, frequency, violations, tuple(names), () if is_expected else (note,))


def _count_row_labels(keys: list[str]) -> int:
    """R and pandas save row numbers in columns before the input's."""
    if keys[0] not in ("", "unnamed:0"):
        return 0
    if keys[1:3] == ["ur", "sr"]:
        return 1
    frequency = next((at for at, key in enumerate(keys) if key in _FREQUENCY_NAMES), 0)
    if frequency <= 2 or not keys[frequency - 1]:
        return 0
    return frequency - (3 if keys[frequency - 1] == "hidden" else 2)


def _advise_on_number(text: str, number: float, limit: float) -> str:
    """Nothing, unless the cell is a number that is ambiguous or too large."""
    if math.isnan(number) and re.fullmatch(THOUSANDS_OR_DECIMAL, text):
        return f"Write {re.sub('[.,]', '', text)} or {text.translate(str.maketrans('.,', ',.'))}, whichever is meant."
    return f"The limit is {limit:,.0f}; use a larger unit." if number > limit else ""

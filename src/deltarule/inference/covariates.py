"""What is known about each subject, from the trials' own columns or from a table of subjects."""

from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, pluralise, suggest
from deltarule.core.labels import fold_name, to_label
from deltarule.data import Trials, read


class Covariates:
    """A table of subjects takes precedence over the trials where both have a column."""

    def __init__(self, data: Trials, source: Any = None) -> None:
        self.data, self.table = data, None
        if source is not None:
            if isinstance(source, pd.DataFrame) and source.index.name:
                source = source.reset_index()
            named = data.settings.get("columns", {}).get("subject")
            try:
                self.table = read(source, columns={"subject": named} if named else None)
            except InputError:
                self.table = read(source)
            if len(self.table.subjects) == 1 < len(self.table):
                raise InputError(f"{self.table.name} needs a column of subjects' ids, called subject.")

    def check(self, name: str) -> None:
        if not self._holder(name).has(name):
            known = [*self.data.columns, *(self.table.columns if self.table else ())]
            raise InputError(
                f'There is no column "{name}" for a formula to use.{suggest(name, known)} There are '
                f"{join_words(dict.fromkeys(known))}. A table of subjects can be added with --covariates."
            )

    def changes(self, name: str) -> bool:
        """Whether any subject has more than one value."""
        low, high = _ranges(self._holder(name), name)
        changing = np.flatnonzero(low < high)
        if changing.size and self.table is self._holder(name):
            who = self.table.subjects[changing[0]]
            raise InputError(f'{self.table.name} gives subject "{who}" more than one value of "{name}".')
        return bool(changing.size)

    def of_subjects(self, name: str) -> np.ndarray:
        """Each subject's value, as its label."""
        holder = self._holder(name)
        levels = np.array(holder.levels(name), object)
        is_number = ~np.isnan(pd.to_numeric(levels, errors="coerce"))
        if is_number.sum() > max(3, (~is_number).sum()):
            holder.numbers(name)  # a stray word among numbers is an error, and does not turn them into groups
        codes = np.append(_ranges(holder, name)[1], -1)[self._rows_in(holder)]
        if (lacking := np.flatnonzero(codes < 0)).size:
            who = join_words((f'"{self.data.subjects[at]}"' for at in lacking), most=6)
            raise InputError(
                f'{holder.name} has no "{name}" for {pluralise(len(lacking), "subject")}: {who}. Fill it in, or leave '
                "them out with --where."
            )
        return levels[codes]

    def _holder(self, name: str) -> Trials:
        return self.table if self.table and fold_name(name) in map(fold_name, self.table.columns) else self.data

    def _rows_in(self, holder: Trials) -> np.ndarray:
        rows = pd.Index(holder.subjects).get_indexer(self.data.subjects)
        # A spreadsheet turns 007 into 7, so ids that find no match are compared as numbers, if that is unambiguous.
        theirs, ours = (pd.Index([to_label(name) for name in side.subjects]) for side in (holder, self.data))
        return np.where(rows < 0, theirs.get_indexer(ours), rows) if theirs.is_unique and ours.is_unique else rows


def _ranges(data: Trials, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest code that each subject has; the highest is -1 if the value is always missing."""
    codes, starts = data.codes(name, data.levels(name)), data.offsets[:-1]
    high = np.maximum.reduceat(codes, starts)
    return np.minimum(np.minimum.reduceat(np.where(codes < 0, 2**30, codes), starts), high), high

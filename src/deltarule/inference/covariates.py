"""What is known about each subject, from the trials' own columns or from a table of subjects."""

from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.advice import reading_another_table, spell_option
from deltarule.core.errors import InputError, join_words, pluralise, suggest
from deltarule.core.labels import fold_name, to_label
from deltarule.data import Trials, read

_FEW_NUMBERS = 3  # with more distinct numbers than this, a word among them is a slip and not a group
_STRAY_SHARE = 0.1  # a word that changes in no more of the subjects than this, or of their trials, is a slip


class Covariates:
    """The trials' columns, and those of a table with a row for each subject."""

    def __init__(self, data: Trials, source: Any = None) -> None:
        self.data, self.table = data, None
        if source is not None:
            if isinstance(source, pd.DataFrame) and source.index.name:
                source = source.reset_index()
            named = data.settings.get("columns", {}).get("subject")
            try:
                self.table = read(source, columns={"subject": named} if named else None)
            except InputError:
                with reading_another_table():
                    self.table = read(source)
            if len(self.table.subjects) == 1 < len(self.table):
                raise InputError(f"{self.table.name} needs a column of subjects' ids, called subject.")

    def has(self, name: str) -> bool:
        return self._find_holder(name).has(name)

    def check(self, name: str) -> None:
        if not self.has(name):
            known = [*self.data.columns, *(self.table.columns if self.table else ())]
            raise InputError(
                f'There is no column "{name}" for a formula to use.{suggest(name, known)} There are '
                f"{join_words(dict.fromkeys(known))}. A table of subjects can be added with "
                f"{spell_option('covariates')}."
            )

    def changes(self, name: str) -> bool:
        """Whether any subject has more than one value."""
        holder = self._find_holder(name)
        low, high = _find_ranges(holder, name)
        changing = np.flatnonzero(low < high)
        if changing.size and holder is self.table:
            raise InputError(
                f'{holder.name} gives subject "{holder.subjects[changing[0]]}" more than one value of "{name}".'
            )
        if changing.size and holder.is_text(name):
            self._refuse_slip(name, changing)
        return bool(changing.size)

    def is_number(self, name: str) -> bool:
        holder = self._find_holder(name)
        levels = np.array(holder.levels(name), object)
        if holder is self.table:  # what it says of people who are not in the study does not matter
            levels = levels[pd.Index(levels).isin(self._read_labels(holder, name))]
        is_numeric = ~np.isnan(pd.to_numeric(levels, errors="coerce"))
        if is_numeric.all() or is_numeric.sum() <= max(_FEW_NUMBERS, (~is_numeric).sum()):
            return bool(is_numeric.all())
        if holder is self.table:
            word = levels[is_numeric.argmin()]
            row = int(np.argmax(holder.codes(name, holder.levels(name)) == holder.levels(name).index(word)))
            raise InputError(
                f'{holder.locate(row)}, column "{name}": found "{word}", expected a number. Fill it in, or leave '
                f"that subject out with {self._spell_exclusion(holder.subjects[holder.offsets.searchsorted(row)])}."
            )
        holder.numbers(name)  # it raises, naming the line
        return True

    def label_subjects(self, name: str) -> np.ndarray:
        """Each subject's value, as its label."""
        holder = self._find_holder(name)
        labels = self._read_labels(holder, name)
        if (lacking := np.flatnonzero(labels == "")).size:
            who = join_words((f'"{self.data.subjects[at]}"' for at in lacking), most=6)
            raise InputError(
                f'{holder.name} has no "{name}" for {pluralise(len(lacking), "subject")}: {who}. Fill it in, or leave '
                f"them out, as with {self._spell_exclusion(self.data.subjects[lacking[0]])}."
            )
        if holder is self.table and self.data.has(name):
            own = self._read_labels(self.data, name)
            for at in np.flatnonzero(own != labels):
                if own[at] and own[at].casefold() != labels[at].casefold():
                    raise InputError(
                        f'Subject "{self.data.subjects[at]}" has the {name} "{own[at]}" in {self.data.name}, and '
                        f'"{labels[at]}" in {holder.name}. Correct one of them, or rename one of the columns.'
                    )
        return labels

    def code_trials(self, name: str) -> np.ndarray:
        """Each trial's place among the column's levels."""
        codes = self.data.codes(name, self.data.levels(name))
        self.refuse_missing(name, codes < 0)
        return codes

    def refuse_missing(self, name: str, is_missing: np.ndarray, is_number: bool = False) -> None:
        if not is_missing.any():
            return
        column = self.data.column_of(name)
        advice = f"Fill it in, or leave such rows out with {spell_option('where')}."
        if is_number:  # leaving out a blink would also lose what its trial taught
            quoted = column if column.isidentifier() else f"`{column}`"
            filled = spell_option("derive", {column: f"where(isna({quoted}), mean({quoted}), {quoted})"})
            advice = f"To give such trials their subject's mean, add {filled}"
        raise InputError(
            f'{self.data.locate(int(is_missing.argmax()))}, column "{column}": the value is missing, and a formula '
            f"needs it. {advice}"
        )

    def _refuse_slip(self, name: str, changing: np.ndarray) -> None:
        """One misspelt group would otherwise turn it into a condition within subjects."""
        data, levels = self.data, self.data.levels(name)
        if len(changing) > max(1, _STRAY_SHARE * len(data.subjects)) or len(changing) == len(data.subjects):
            return
        first, last = data.offsets[changing[0] : changing[0] + 2]
        codes = data.codes(name, levels)[first:last]
        usual = np.bincount(codes[codes >= 0]).argmax()
        strays = np.flatnonzero((codes != usual) & (codes >= 0))
        if len(strays) <= _STRAY_SHARE * len(codes):
            raise InputError(
                f'{data.locate(int(first + strays[0]))}, column "{data.column_of(name)}": found '
                f'"{levels[codes[strays[0]]]}", where the other trials of subject "{data.subjects[changing[0]]}" have '
                f'"{levels[usual]}". Is it a slip? Correct it in the file.'
            )

    def _spell_exclusion(self, subject: str) -> str:
        column = self.data.column_of("subject")
        return spell_option("where", f"{column if column.isidentifier() else f'`{column}`'} != {subject!r}")

    def _find_holder(self, name: str) -> Trials:
        return self.table if self.table and fold_name(name) in map(fold_name, self.table.columns) else self.data

    def _read_labels(self, holder: Trials, name: str) -> np.ndarray:
        """Empty where a subject has none."""
        rows = pd.Index(holder.subjects).get_indexer(self.data.subjects)
        if (rows < 0).any():  # a spreadsheet turns 007 into 7, so ids are compared as numbers, if that is unambiguous
            theirs, ours = (pd.Index([to_label(one) for one in side.subjects]) for side in (holder, self.data))
            if theirs.is_unique and ours.is_unique:
                rows = np.where(rows < 0, theirs.get_indexer(ours), rows)
        labels: np.ndarray = np.array([*holder.levels(name), ""], object)[np.append(_find_ranges(holder, name)[1], -1)]
        return np.asarray(labels[rows])


def _find_ranges(data: Trials, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest code that each subject has; the highest is -1 if the value is always missing."""
    codes, starts = data.codes(name, data.levels(name)), data.offsets[:-1]
    high = np.maximum.reduceat(codes, starts)
    return np.minimum(np.minimum.reduceat(np.where(codes < 0, codes.max(), codes), starts), high), high

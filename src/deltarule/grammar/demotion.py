"""Recursive Constraint Demotion: a ranking that picks every winner, or the proof that there is none.

The algorithm is that of Tesar & Smolensky (2000).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, pluralise
from deltarule.display.result import Result
from deltarule.display.text import wrap_text
from deltarule.files.inputs import recording_inputs
from deltarule.grammar.files.reading import read
from deltarule.grammar.matrices import find_largest, sum_groups
from deltarule.grammar.text import quote_names

_TOP, _GAP = 100.0, 20  # the usual noise never crosses such a gap


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Each constraint is as high as it can go.

    Attributes:
        strata: Names, from the highest stratum down.
        unranked: The constraints that were left when none could be placed.
        unexplained: Winners and rivals that were left then: `input`, `winner` and `rival`.
        tied: Winners and rivals with the same violations, which no ranking tells apart.
        notes: How the tableaux were read, where that should be checked.

    Example:
        >>> rows = [["pat", "pat", 75, 0, 1], ["pat", "pa", 25, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "NoCoda"])
        >>> dr.grammar.rank(table, most_frequent=True)
        Stratum 1: Max
        Stratum 2: NoCoda
    """

    saves_report = False
    strata: list[list[str]]
    unranked: list[str]
    unexplained: pd.DataFrame
    tied: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def consistent(self) -> bool:
        """Whether some ranking picks every winner, alone."""
        return bool(self.unexplained.empty and self.tied.empty)

    @property
    def weights(self) -> pd.Series:
        """Ranking values for `predict` or `learn`: 100 for the highest stratum, and 20 less for each one below."""
        levels = {name: _TOP - _GAP * at for at, names in enumerate([*self.strata, self.unranked]) for name in names}
        return pd.Series(levels, name="weight").rename_axis("constraint")

    def summary(self) -> str:
        lines = [f"Stratum {at}: {'; '.join(names)}" for at, names in enumerate(self.strata, 1)]
        if self.unranked:
            lines.append(f"! No ranking fits. Each of {quote_names(self.unranked, 30)} favours a rival in these pairs:")
            lines += _format_pairs(self.unexplained)
        if len(self.tied):
            lines += [
                f"! No constraint tells {pluralise(len(self.tied), 'rival')} from the winner:",
                *_format_pairs(self.tied),
            ]
        return "\n".join([*lines, *(wrap_text(f"! {note}", "  ") for note in self.notes)])

    def tables(self) -> dict[str, pd.DataFrame | None]:
        strata = {name: at for at, names in enumerate(self.strata, 1) for name in names}
        return {
            "ranking": self.weights.to_frame().assign(stratum=pd.Series(strata, dtype="Int64")),
            "unexplained": self.unexplained if len(self.unexplained) else None,
            "tied": self.tied if len(self.tied) else None,
        }


@recording_inputs()
def rank(tableaux: Any, most_frequent: bool = False) -> Ranking:
    """Recursive Constraint Demotion (Tesar & Smolensky, 2000), for data with one winner for each input.

    Args:
        tableaux: A file, a table, a list of them, or what `read` returned.
        most_frequent: Where an input has several attested outputs, take the most frequent, or the first on a tie.

    Returns:
        The strata, or the constraints and the pairs that no ranking settles.

    Example:
        >>> rows = [["pat", "pat", 75, 0, 1], ["pat", "pa", 25, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "NoCoda"])
        >>> dr.grammar.rank(table, most_frequent=True).strata
        [['Max'], ['NoCoda']]
    """
    tableaux = read(tableaux)
    tableaux.require_data()
    if tableaux.overt is not None:
        raise InputError(f"{tableaux.name} has hidden structure, so its winners are unknown. Learn it online instead.")
    attested = sum_groups((tableaux.frequencies > 0).astype(int), tableaux.starts)
    if not most_frequent and (varying := np.flatnonzero(attested > 1)).size:
        inputs = quote_names((tableaux.inputs[at] for at in varying), 4)
        raise InputError(
            f"{tableaux.name} has several attested outputs for {inputs}, and a ranking picks one. Add "
            f"{spell_option('most_frequent', True)} to take the commonest, or use fit or learn."
        )
    winners = find_largest(tableaux.frequencies, tableaux.starts)[tableaux.owners]
    rivals = np.flatnonzero((winners != np.arange(len(winners))) & (attested[tableaux.owners] > 0))
    gaps = sparse.csr_array(tableaux.violations[rivals] - tableaux.violations[winners[rivals]])
    for_winner, for_rival = gaps > 0, gaps < 0
    tied = np.diff(gaps.indptr) == 0
    names, strata = np.array(tableaux.constraints, object), []
    waiting, unplaced = ~tied, np.ones(len(names), bool)
    while (stratum := unplaced & ~(waiting @ for_rival)).any():
        strata.append(names[stratum].tolist())
        waiting, unplaced = waiting & ~(for_winner @ stratum), unplaced & ~stratum

    def list_pairs(rows: np.ndarray) -> pd.DataFrame:
        inputs, labels = tableaux.inputs, tableaux.candidates
        pairs = [(inputs[tableaux.owners[row]], labels[winners[row]], labels[row]) for row in rows]
        return pd.DataFrame(pairs, columns=["input", "winner", "rival"])

    return Ranking(
        strata, names[unplaced].tolist(), list_pairs(rivals[waiting]), list_pairs(rivals[tied]), tableaux.notes
    )


def _format_pairs(table: pd.DataFrame) -> list[str]:
    pairs = (f"{row.input}: {row.winner} over {row.rival}" for row in table.itertuples())
    return [f"  {join_words(pairs, most=10)}"]

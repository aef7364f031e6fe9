"""A grammar as Praat stores it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from deltarule.grammar.theories import Theory

ARROW = r" \-> "  # between an input and its output


@dataclass(frozen=True, eq=False)
class StoredGrammar:
    """Each of `fixed` is a higher and a lower constraint's position."""

    theory: Theory
    weights: np.ndarray
    disharmonies: np.ndarray
    plasticities: np.ndarray
    leak: float = 0.0
    fixed: tuple[tuple[int, int], ...] = ()

    @classmethod
    def from_weights(cls, theory: Theory, weights: np.ndarray) -> StoredGrammar:
        return cls(theory, weights, weights, np.ones(len(weights)))


def find_cycle(fixed: Sequence[tuple[int, int]], constraints: Sequence[str]) -> tuple[int, str] | None:
    """If the fixed rankings cannot all hold: the position of the one that closes a cycle, and what to say."""
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for higher, lower in fixed:
        sorter.add(lower, higher)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        last = max(fixed.index((cycle[at], cycle[at + 1])) for at in range(len(cycle) - 1))
        chain = " >> ".join(f'"{constraints[at]}"' for at in cycle)
        return last, f"the fixed rankings form a cycle, {chain}. Remove one of them."
    return None

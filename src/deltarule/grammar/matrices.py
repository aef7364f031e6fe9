"""Tables of violations, dense or sparse, whose rows fall into consecutive groups such as tableaux.

A grouping is an array of `starts`: where each group begins, and then where the last one ends.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array

BLOCK_CELLS = 200_000  # so many numbers stay in the processor's cache


def compact(matrix: Matrix) -> Matrix:
    """Sparse where that saves memory, unless the table is too small for it to matter."""
    cells = matrix.shape[0] * matrix.shape[1]
    if cells <= BLOCK_CELLS:
        return dense(matrix)
    filled = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
    return dense(matrix) if 12 * filled > 8 * cells else sparse.csr_array(matrix)


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def unequal_rows(first: Matrix, second: Matrix) -> np.ndarray:
    return np.unique((first != second).nonzero()[0])


def blocks(count: int, width: int) -> Iterator[slice]:
    """Stretches of `count` rows, each small enough to hold dense."""
    step = max(BLOCK_CELLS // max(width, 1), width)
    return (slice(first, first + step) for first in range(0, count, step))


def starts_of(sizes: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def sizes_of(starts: np.ndarray) -> np.ndarray:
    return starts[1:] - starts[:-1]


def owners_of(starts: np.ndarray) -> np.ndarray:
    """Each row's group."""
    return np.arange(len(starts) - 1).repeat(sizes_of(starts))


def totals(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, starts[:-1])


def rows_of(starts: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of some groups, and the starts of those groups once they stand alone."""
    sizes = starts[groups + 1] - starts[groups]
    own = starts_of(sizes)
    return np.arange(own[-1]) + (starts[groups] - own[:-1]).repeat(sizes), own


def first_largest(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The row of each group's largest value, and of the first one on a tie."""
    largest = (values == np.maximum.reduceat(values, starts[:-1]).repeat(sizes_of(starts))).nonzero()[0]
    return largest[largest.searchsorted(starts[:-1])]


def log_shares(scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The log of the softmax within each group. A share that rounds to 1 keeps its distance from it."""
    sizes = sizes_of(starts)
    behind = scores - np.maximum.reduceat(scores, starts[:-1]).repeat(sizes)
    best = np.floor(odds := np.exp(behind))
    odds -= best
    ties = totals(best, starts) - 1 if best.sum() > len(sizes) else 0
    behind -= np.log1p(totals(odds, starts) + ties).repeat(sizes)
    return behind


def distinct_tableaux(violations: Matrix, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One copy of each tableau that recurs: the rows kept, their starts, and every row's place among them."""
    everything = np.arange(starts[-1])
    positions = everything - starts[:-1].repeat(sizes_of(starts))
    prints = violations @ np.sin(np.arange(1.0, violations.shape[1] + 1) ** 1.5)
    prints = totals((prints + 0.37) * (prints + np.sqrt(positions + 2.0)), starts)
    _, firsts, kinds = np.unique(prints, return_index=True, return_inverse=True)
    if len(firsts) < 0.8 * len(prints):
        rows, own = rows_of(starts, firsts)
        if (sizes_of(own)[kinds] == sizes_of(starts)).all():
            places = own[kinds].repeat(sizes_of(starts)) + positions
            if not (violations[rows[places]] != violations).sum():  # equal prints are only a strong hint
                return rows, own, places
    return everything, starts, everything

"""Tables of violations, dense or sparse, whose rows fall into consecutive groups such as tableaux.

A grouping is an array of `starts`: where each group begins, and then where the last one ends.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array

BLOCK_CELLS = 200_000  # so many numbers stay in the processor's cache
TINY = 1e-300  # keeps a divisor from being 0
_SPARSE_BYTES, _DENSE_BYTES = 12, 8  # of one number
_MOST_DISTINCT = 0.8  # with a larger share of distinct tableaux, merging the rest would not repay its cost


def compact(matrix: Matrix) -> Matrix:
    """Sparse where that saves memory, unless the table is too small for it to matter."""
    cells = matrix.shape[0] * matrix.shape[1]
    if cells <= BLOCK_CELLS:
        return densify(matrix)
    filled = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
    return densify(matrix) if _SPARSE_BYTES * filled > _DENSE_BYTES * cells else sparse.csr_array(matrix)


def densify(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def find_unequal_rows(first: Matrix, second: Matrix) -> np.ndarray:
    return np.unique((first != second).nonzero()[0])


def split_rows(count: int, width: int) -> Iterator[slice]:
    """Stretches of `count` rows, each small enough to hold dense."""
    step = max(BLOCK_CELLS // max(width, 1), width)
    return (slice(first, first + step) for first in range(0, count, step))


def compute_starts(sizes: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def count_rows(starts: np.ndarray) -> np.ndarray:
    sizes: np.ndarray = starts[1:] - starts[:-1]
    return sizes


def find_groups(starts: np.ndarray) -> np.ndarray:
    """Each row's group."""
    return np.arange(len(starts) - 1).repeat(count_rows(starts))


def sum_groups(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, starts[:-1])


def select_groups(starts: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of some groups, and the starts of those groups once they stand alone."""
    sizes = starts[groups + 1] - starts[groups]
    own = compute_starts(sizes)
    return np.arange(own[-1]) + (starts[groups] - own[:-1]).repeat(sizes), own


def find_largest(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The row of each group's largest value, and of the first one on a tie."""
    largest: np.ndarray = (values == np.maximum.reduceat(values, starts[:-1]).repeat(count_rows(starts))).nonzero()[0]
    return largest[largest.searchsorted(starts[:-1])]


def log_softmax(scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The log of the softmax within each group. A share that rounds to 1 keeps its distance from it."""
    sizes = count_rows(starts)
    behind: np.ndarray = scores - np.maximum.reduceat(scores, starts[:-1]).repeat(sizes)
    best = np.floor(odds := np.exp(behind))
    odds -= best
    ties = sum_groups(best, starts) - 1 if best.sum() > len(sizes) else 0
    behind -= np.log1p(sum_groups(odds, starts) + ties).repeat(sizes)
    return behind


def find_distinct_tableaux(violations: Matrix, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One copy of each tableau that recurs: the rows kept, their starts, and every row's place among them."""
    everything = np.arange(starts[-1])
    positions = everything - starts[:-1].repeat(count_rows(starts))
    # A fingerprint of each tableau. The numbers are arbitrary: they only make it rare for two to agree by chance.
    prints = violations @ np.sin(np.arange(1.0, violations.shape[1] + 1) ** 1.5)
    prints = sum_groups((prints + 0.37) * (prints + np.sqrt(positions + 2.0)), starts)
    _, firsts, kinds = np.unique(prints, return_index=True, return_inverse=True)
    if len(firsts) < _MOST_DISTINCT * len(prints):
        rows, own = select_groups(starts, firsts)
        if (count_rows(own)[kinds] == count_rows(starts)).all():
            places = own[kinds].repeat(count_rows(starts)) + positions
            if not (violations[rows[places]] != violations).sum():  # equal prints are only a strong hint
                return rows, own, places
    return everything, starts, everything

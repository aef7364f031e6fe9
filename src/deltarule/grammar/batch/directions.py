"""Directions in which the weights can move for ever, with the likelihood level or rising.

They follow from the violations alone, and not from where an optimiser went. All are in the problem's `units`, and a
space of directions is a matrix with orthonormal columns.

This is separation, as in logistic regression (Albert & Anderson, 1984). It is decided by least-distance programming
(Lawson & Hanson, 1974).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deltarule.grammar.batch.problem import MaxEntProblem
from deltarule.grammar.matrices import split_rows

NEGLIGIBLE = 1e-7  # what is left of a vector of length 1 when it is really zero
_NULL_EIGENVALUE = 1e-12  # as a share of the largest
_FEASIBLE_RESIDUAL = 1e-10  # a smaller one means that the rows cancel
_CANCELLING_SHARE = 1e-8  # of the largest multiplier, above which a row is one of those that cancel
_GOAL_SLACK, _RISE_SLACK = 1e-3, 1e-6  # how far short of 1 a row may rise: in the working set, and outside it
# How many rows to take at once: so many for each constraint, and so many more. They affect only the speed.
_NULL_SAMPLE, _FIRST_WORKING, _JOINING = (4, 200), (20, 500), (5, 100)


@dataclass(frozen=True, eq=False)
class Separation:
    """The rows whose probability tends to 0, and the shortest direction that takes it there.

    `level` holds the directions that leave the attested rows' odds alone, where they have been worked out.
    """

    vanishing: np.ndarray
    direction: np.ndarray
    level: np.ndarray | None = None


def find_orthogonal(space: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The part of a space that is at right angles to these rows, which are of length 1 or less."""
    projected = rows @ space
    values, vectors = np.linalg.eigh(projected.T @ projected)
    orthogonal: np.ndarray = space @ vectors[:, values <= max(_NULL_EIGENVALUE * values.max(initial=0), NEGLIGIBLE**2)]
    return orthogonal


def find_null_space(problem: MaxEntProblem, rows: np.ndarray, space: np.ndarray | None = None) -> np.ndarray:
    """The directions that change none of these rows' odds."""
    space = np.eye(problem.width) if space is None else space
    rows = rows[problem.references[rows] != rows] if space.size else rows[:0]
    step = 1 + len(rows) // _count_batch(_NULL_SAMPLE, problem.width)  # a thin sample often settles it
    parts = [rows[::step]]
    if step > 1:
        parts += [rows[block] for block in split_rows(len(rows), problem.width)]
    for part in parts:
        if space.size:
            space = find_orthogonal(space, problem.compute_differences(part))
    return space


def find_separation(problem: MaxEntProblem, attested: np.ndarray, bounded: bool) -> Separation:
    vanishing, others = np.zeros(len(attested), bool), np.flatnonzero(~attested)
    if not len(others):
        return Separation(vanishing, np.zeros(problem.width))
    space = find_null_space(problem, np.flatnonzero(attested))
    rising, direction, _ = find_recession_cone(
        lambda at: problem.compute_differences(others[at]), len(others), space, bounded
    )
    vanishing[others[rising]] = True
    return Separation(vanishing, direction, space)


def find_recession_cone(
    rows_at: Callable[[np.ndarray], np.ndarray], count: int, space: np.ndarray, bounded: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Among the directions in `space` along which no row falls (nor, if `bounded`, any weight): which rows can rise?

    Returns those rows, the shortest direction that raises each by 1 or more, and the span of all such directions.
    Either that direction exists, or some rows cancel each other. Those can only stay level, so the space shrinks.
    """
    width = len(space)
    working = np.arange(
        0, count, 1 + count // _count_batch(_FIRST_WORKING, width)
    )  # others join once a direction fails them
    while space.size:
        rows = rows_at(working)
        rows = np.concatenate([rows, np.eye(width)]) if bounded else rows
        goals = (np.arange(len(rows)) < len(working)).astype(float)
        live = np.abs(projected := rows @ space).max(axis=1, initial=0) > NEGLIGIBLE
        shortest, cancelling = _solve_least_distance(projected[live], goals[live])
        if shortest is None:
            space = find_orthogonal(space, rows[live][cancelling])
            continue
        rises = np.empty(count)
        for block in split_rows(count, width):
            part = projected[:count][block] if len(working) == count else rows_at(np.arange(count)[block]) @ space
            rises[block] = np.where(np.abs(part).max(axis=1) > NEGLIGIBLE, part @ shortest, np.inf)
        rises[working] = np.maximum(rises[working], 1)
        if not (failed := np.flatnonzero(rises < 1 - _RISE_SLACK)).size:
            return np.isfinite(rises), space @ shortest, space
        working = np.union1d(working, failed[rises[failed].argsort()[: _count_batch(_JOINING, width)]])
    return np.zeros(count, bool), np.zeros(width), space


def find_growing(rows: np.ndarray, growing: np.ndarray, floored: np.ndarray) -> np.ndarray:
    """Which rows are sure to grow without end, when the `growing` ones do and the `floored` ones cannot fall."""
    from scipy.optimize import nnls

    def is_sum(row: np.ndarray, terms: np.ndarray) -> bool:
        parts, residual = nnls(terms.T, row, maxiter=10 * sum(terms.shape))
        return bool(residual < 10 * NEGLIGIBLE < parts[: len(growing)].sum())

    both = np.concatenate([growing, floored])
    distinct, kinds = np.unique(rows.round(12), axis=0, return_inverse=True)
    return np.array([is_sum(row, growing) or is_sum(row, both) for row in distinct], bool)[kinds]


def _solve_least_distance(rows: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """The shortest z with rows @ z >= goals, or None and rows that cancel. Lawson and Hanson's least distance."""
    if not goals.any():
        return np.zeros(rows.shape[1]), np.zeros(len(rows), bool)
    from scipy.optimize import nnls

    wanted = np.zeros(rows.shape[1] + 1)
    wanted[-1] = 1
    parts, residual = nnls(np.vstack([rows.T, goals]), wanted, maxiter=10 * (len(rows) + len(wanted)))
    if residual > _FEASIBLE_RESIDUAL:
        binding = parts > 0
        shortest = np.linalg.lstsq(rows[binding], goals[binding])[0]
        if (rows @ shortest > goals - _GOAL_SLACK).all():
            return shortest, binding
    return None, parts > _CANCELLING_SHARE * parts.max()


def _count_batch(size: tuple[int, int], width: int) -> int:
    per_constraint, extra = size
    return per_constraint * width + extra

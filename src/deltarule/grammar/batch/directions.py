"""Directions in which the weights can move for ever, with the likelihood level or rising.

They follow from the violations alone, and not from where an optimiser went. All are in the problem's `units`, and a
space of directions is a matrix with orthonormal columns.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deltarule.grammar.batch.problem import Problem
from deltarule.grammar.matrices import blocks

NOTHING = 1e-7  # what is left of a vector of length 1 when it is really zero


@dataclass(frozen=True, eq=False)
class Separation:
    """The rows whose probability tends to 0, and the shortest direction that takes it there.

    `level` holds the directions that leave the attested rows' odds alone, where they have been worked out.
    """

    vanishing: np.ndarray
    direction: np.ndarray
    level: np.ndarray | None = None


def level_within(space: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The part of a space that is at right angles to these rows, which are of length 1 or less."""
    projected = rows @ space
    values, vectors = np.linalg.eigh(projected.T @ projected)
    return space @ vectors[:, values <= max(1e-12 * values.max(initial=0), NOTHING**2)]


def level_space(problem: Problem, rows: np.ndarray, space: np.ndarray | None = None) -> np.ndarray:
    """The directions that change none of these rows' odds."""
    space = np.eye(problem.width) if space is None else space
    rows = rows[problem.references[rows] != rows] if space.size else rows[:0]
    step = 1 + len(rows) // (4 * problem.width + 200)  # a thin sample often settles it
    for part in (rows[::step], *(rows[block] for block in blocks(len(rows) * (step > 1), problem.width))):
        if space.size:
            space = level_within(space, problem.differences(part))
    return space


def separation(problem: Problem, attested: np.ndarray, bounded: bool) -> Separation:
    vanishing, others = np.zeros(len(attested), bool), np.flatnonzero(~attested)
    if not len(others):
        return Separation(vanishing, np.zeros(problem.width))
    space = level_space(problem, np.flatnonzero(attested))
    rising, direction, _ = opening(lambda at: problem.differences(others[at]), len(others), space, bounded)
    vanishing[others[rising]] = True
    return Separation(vanishing, direction, space)


def opening(
    rows_at: Callable[[np.ndarray], np.ndarray], count: int, space: np.ndarray, bounded: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Among the directions in `space` along which no row falls (nor, if `bounded`, any weight): which rows can rise?

    Returns those rows, the shortest direction that raises each by 1 or more, and the span of all such directions.
    Either that direction exists, or some rows cancel each other. Those can only stay level, so the space shrinks.
    """
    width = len(space)
    working = np.arange(0, count, 1 + count // (20 * width + 500))  # others join once a direction fails them
    while space.size:
        rows = rows_at(working)
        rows = np.concatenate([rows, np.eye(width)]) if bounded else rows
        goals = (np.arange(len(rows)) < len(working)).astype(float)
        live = np.abs(projected := rows @ space).max(axis=1, initial=0) > NOTHING
        shortest, cancelling = _shortest(projected[live], goals[live])
        if shortest is None:
            space = level_within(space, rows[live][cancelling])
            continue
        rises = np.empty(count)
        for block in blocks(count, width):
            part = projected[:count][block] if len(working) == count else rows_at(np.arange(count)[block]) @ space
            rises[block] = np.where(np.abs(part).max(axis=1) > NOTHING, part @ shortest, np.inf)
        rises[working] = np.maximum(rises[working], 1)
        if not (failed := np.flatnonzero(rises < 1 - 1e-6)).size:
            return np.isfinite(rises), space @ shortest, space
        working = np.union1d(working, failed[rises[failed].argsort()[: 5 * width + 100]])
    return np.zeros(count, bool), np.zeros(width), space


def must_grow(rows: np.ndarray, growing: np.ndarray, floored: np.ndarray) -> np.ndarray:
    """Which rows are sure to grow without end, when the `growing` ones do and the `floored` ones cannot fall."""
    from scipy.optimize import nnls

    def is_sum(row: np.ndarray, terms: np.ndarray) -> bool:
        parts, residual = nnls(terms.T, row, maxiter=10 * sum(terms.shape))
        return bool(residual < 10 * NOTHING < parts[: len(growing)].sum())

    both = np.concatenate([growing, floored])
    distinct, kinds = np.unique(rows.round(12), axis=0, return_inverse=True)
    return np.array([is_sum(row, growing) or is_sum(row, both) for row in distinct], bool)[kinds]


def _shortest(rows: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """The shortest z with rows @ z >= goals, or None and rows that cancel. Lawson and Hanson's least distance."""
    if not goals.any():
        return np.zeros(rows.shape[1]), np.zeros(len(rows), bool)
    from scipy.optimize import nnls

    wanted = np.zeros(rows.shape[1] + 1)
    wanted[-1] = 1
    parts, residual = nnls(np.vstack([rows.T, goals]), wanted, maxiter=10 * (len(rows) + len(wanted)))
    if residual > 1e-10:
        binding = parts > 0
        shortest = np.linalg.lstsq(rows[binding], goals[binding])[0]
        if (rows @ shortest > goals - 1e-3).all():
            return shortest, binding
    return None, parts > 1e-8 * parts.max()

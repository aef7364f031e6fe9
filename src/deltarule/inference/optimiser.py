"""Projected BFGS for many small problems at once, since a SciPy call for each costs more than its likelihood.

The BFGS update, its first scaling and the backtracking line search follow Nocedal & Wright (2006, Numerical
Optimization, chapters 3 and 6). Bounds are kept by projection (Bertsekas 1982, SIAM J. Control Optim. 20, 221-246).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Given points (problems, coordinates) and the problems' numbers, returns their values and gradients.
Function = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_LONGEST_STEP = 2.0
_IDLE_STEPS = 8  # steps without progress, as at a kink, after which a problem counts as solved
_BASE_STEPS, _STEPS_PER_COORDINATE = 150, 30
_ARMIJO = 1e-4  # the share of the promised gain that a step must make
_LEAST_SHRINK, _MOST_SHRINK = 0.5, 0.1  # of a rejected step
_SHORTEST_STEP = 1e-12
_ROUNDING = 1e-13  # a gain that a log-likelihood cannot show
_LEAST_COSINE = 1e-10  # between a step and the change in gradient, for the update to be safe
_UNDERFLOW = 1e-200
_GROWTH = 3  # of steps, where the surface curves upwards
_RATIO_ITERATIONS = 40


@dataclass(frozen=True)
class Maxima:
    points: np.ndarray
    values: np.ndarray
    converged: np.ndarray


def maximise(
    function: Function, starts: np.ndarray, lower: np.ndarray, upper: np.ndarray, tolerance: float, steps: int = 0
) -> Maxima:
    """Climb from each start until no gradient within the bounds exceeds `tolerance`.

    Each problem keeps its own line search, so a rejected step costs it one turn and holds up no other.
    """
    count, size = starts.shape
    maxima = Maxima(starts.copy(), np.empty(count), np.zeros(count, bool))
    problems: np.ndarray = np.arange(count)
    # Problems go last in every array, so that NumPy's inner loops are long.
    x, low, high = (np.broadcast_to(array, starts.shape).T.copy() for array in (starts, lower, upper))
    value, gradient = _evaluate(function, x, problems)
    identity = np.eye(size)[:, :, np.newaxis]
    inverse = identity / np.maximum(np.abs(gradient).max(axis=0), 1)
    length: np.ndarray = np.ones(count)
    idle: np.ndarray = np.zeros(count)
    fresh: np.ndarray = np.ones(count, bool)
    last_step = steps or _BASE_STEPS + _STEPS_PER_COORDINATE * size

    with np.errstate(all="ignore"):
        for step in range(last_step + 1):
            free = ~(((x <= low) & (gradient <= 0)) | ((x >= high) & (gradient >= 0)))
            projected = gradient * free
            solved = (np.abs(projected).max(axis=0) <= tolerance) | (idle >= _IDLE_STEPS) | (length < _SHORTEST_STEP)
            if step == last_step or np.count_nonzero(solved) * 4 >= len(problems):
                maxima.points[problems], maxima.values[problems] = x.T, value
                maxima.converged[problems] = solved & (value > -np.inf)
                if step == last_step or solved.all():
                    break
                keep = np.flatnonzero(~solved)
                problems, x, low, high, value, gradient, inverse, length, idle, fresh, free, projected, solved = (
                    array.take(keep, axis=-1)
                    for array in (
                        problems,
                        x,
                        low,
                        high,
                        value,
                        gradient,
                        inverse,
                        length,
                        idle,
                        fresh,
                        free,
                        projected,
                        solved,
                    )
                )

            inverse *= (free * free[:, np.newaxis]) | (identity > 0)
            direction = (inverse * projected).sum(axis=1)
            stride = length * np.minimum(1, _LONGEST_STEP / np.abs(direction).max(axis=0))
            trial = np.minimum(np.maximum(x + stride * direction, low), high)
            new_value, new_gradient = _evaluate(function, trial, problems)
            moved, gain = trial - x, new_value - value
            promised = (moved * gradient).sum(axis=0)
            accepted = (gain >= _ARMIJO * promised) & (gain >= 0) & ~solved
            # Back off to the top of the parabola through what is known.
            shrink = np.fmin(np.fmax(0.5 * promised / (promised - gain), _MOST_SHRINK), _LEAST_SHRINK)
            length = np.where(accepted, 1, length * shrink)
            idle = np.where(gain > tolerance**2, 0, idle + (accepted | (np.abs(promised) < _ROUNDING)) + solved)
            inverse, fresh = _update_inverse(
                inverse, moved, (gradient - new_gradient) * free, accepted, fresh, identity
            )
            x, value, gradient = (
                np.where(accepted, *pair) for pair in ((trial, x), (new_value, value), (new_gradient, gradient))
            )
    return maxima


def _evaluate(function: Function, x: np.ndarray, problems: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, gradient = function(x.T, problems)
    gradient = gradient.T.copy()
    with np.errstate(invalid="ignore", over="ignore"):
        usable = np.isfinite(value + gradient.sum(axis=0))
    return (value, gradient) if usable.all() else (np.where(usable, value, -np.inf), np.where(usable, gradient, 0))


def _update_inverse(
    inverse: np.ndarray, s: np.ndarray, y: np.ndarray, accepted: np.ndarray, fresh: np.ndarray, identity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The BFGS update of the inverse Hessian. Where the surface curves upwards, take longer steps instead."""
    sy, yy = (s * y).sum(axis=0), (y * y).sum(axis=0)
    curved = accepted & (sy > _LEAST_COSINE * np.sqrt(yy * (s * s).sum(axis=0))) & (sy > _UNDERFLOW)
    if (first := fresh & curved).any():
        inverse = np.where(first, identity * (sy / yy), inverse)
    weight, y = np.where(curved, 1 / sy, 0), np.where(curved, y, 0)
    pulled = (inverse * y).sum(axis=1)
    half = (s * (0.5 * (1 + weight * (y * pulled).sum(axis=0))) - pulled) * weight
    change = half * s[:, np.newaxis]
    inverse = inverse + change + change.transpose(1, 0, 2)
    return inverse * np.where(accepted & ~curved, _GROWTH, 1), fresh & ~curved


def draw_quasi_random(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Points that cover the unit cube evenly: a shifted Kronecker sequence, which spares importing SciPy's Sobol."""
    ratio = 2.0  # becomes the generalised golden ratio
    for _ in range(_RATIO_ITERATIONS):
        ratio = (1 + ratio) ** (1 / (size + 1))
    return (rng.random(size) + np.arange(count)[:, np.newaxis] / ratio ** np.arange(1, size + 1)) % 1


def estimate_information(
    function: Callable[[np.ndarray], np.ndarray], points: np.ndarray, step: float = 1e-4
) -> np.ndarray:
    """Minus the Hessian at each point, from a function that gives gradients at (problems, repeats, coordinates)."""
    size = points.shape[1]
    gradients = function(points[:, np.newaxis] + step * np.concatenate([np.eye(size), -np.eye(size)]))
    with np.errstate(invalid="ignore"):
        change = (gradients[:, size:] - gradients[:, :size]) / (2 * step)
        return np.asarray((change + change.transpose(0, 2, 1)) / 2)

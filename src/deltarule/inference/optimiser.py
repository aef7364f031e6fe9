"""Projected BFGS for many small problems at once, since a SciPy call for each costs more than its likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Given points (problems, coordinates) and the problems' numbers, returns their values and gradients.
Function = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_LONGEST_STEP = 2.0
_IDLE_STEPS = 8  # steps without progress, as at a kink, after which a problem counts as solved


@dataclass(frozen=True)
class Maxima:
    points: np.ndarray
    values: np.ndarray
    converged: np.ndarray


def maximise(
    function: Function, starts: np.ndarray, lower: np.ndarray, upper: np.ndarray, tolerance: float, steps: int = 0
) -> Maxima:
    """Climb from each start until no slope within the bounds exceeds `tolerance`.

    Each problem keeps its own line search, so a rejected step costs it one turn and holds up no other.
    """
    count, size = starts.shape
    found = Maxima(starts.copy(), np.empty(count), np.zeros(count, bool))
    problems: np.ndarray = np.arange(count)
    # Problems go last in every array, so that NumPy's inner loops are long.
    x, low, high = (np.broadcast_to(array, starts.shape).T.copy() for array in (starts, lower, upper))
    value, slope = _evaluated(function, x, problems)
    identity = np.eye(size)[:, :, np.newaxis]
    inverse = identity / np.maximum(np.abs(slope).max(axis=0), 1)
    length: np.ndarray = np.ones(count)
    idle: np.ndarray = np.zeros(count)
    fresh: np.ndarray = np.ones(count, bool)
    last_step = steps or 150 + 30 * size

    with np.errstate(all="ignore"):
        for step in range(last_step + 1):
            free = ~(((x <= low) & (slope <= 0)) | ((x >= high) & (slope >= 0)))
            uphill = slope * free
            solved = (np.abs(uphill).max(axis=0) <= tolerance) | (idle >= _IDLE_STEPS) | (length < 1e-12)
            if step == last_step or np.count_nonzero(solved) * 4 >= len(problems):
                found.points[problems], found.values[problems] = x.T, value
                found.converged[problems] = solved & (value > -np.inf)
                if step == last_step or solved.all():
                    break
                keep = np.flatnonzero(~solved)
                problems, x, low, high, value, slope, inverse, length, idle, fresh, free, uphill, solved = (
                    array.take(keep, axis=-1)
                    for array in (
                        problems,
                        x,
                        low,
                        high,
                        value,
                        slope,
                        inverse,
                        length,
                        idle,
                        fresh,
                        free,
                        uphill,
                        solved,
                    )
                )

            inverse *= (free * free[:, np.newaxis]) | (identity > 0)
            direction = (inverse * uphill).sum(axis=1)
            stride = length * np.minimum(1, _LONGEST_STEP / np.abs(direction).max(axis=0))
            trial = np.minimum(np.maximum(x + stride * direction, low), high)
            new_value, new_slope = _evaluated(function, trial, problems)
            moved, gain = trial - x, new_value - value
            promised = (moved * slope).sum(axis=0)
            accepted = (gain >= 1e-4 * promised) & (gain >= 0) & ~solved
            # Back off to the top of the parabola through what is known.
            shrink = np.fmin(np.fmax(0.5 * promised / (promised - gain), 0.1), 0.5)
            length = np.where(accepted, 1, length * shrink)
            idle = np.where(gain > tolerance**2, 0, idle + (accepted | (np.abs(promised) < 1e-13)) + solved)
            inverse, fresh = _updated(inverse, moved, (slope - new_slope) * free, accepted, fresh, identity)
            x, value, slope = (
                np.where(accepted, *pair) for pair in ((trial, x), (new_value, value), (new_slope, slope))
            )
    return found


def _evaluated(function: Function, x: np.ndarray, problems: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, slope = function(x.T, problems)
    slope = slope.T.copy()
    with np.errstate(invalid="ignore", over="ignore"):
        usable = np.isfinite(value + slope.sum(axis=0))
    return (value, slope) if usable.all() else (np.where(usable, value, -np.inf), np.where(usable, slope, 0))


def _updated(
    inverse: np.ndarray, s: np.ndarray, y: np.ndarray, accepted: np.ndarray, fresh: np.ndarray, identity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The BFGS update of the inverse curvature. Where the surface curves upwards, take longer steps instead."""
    sy, yy = (s * y).sum(axis=0), (y * y).sum(axis=0)
    curved = accepted & (sy > 1e-10 * np.sqrt(yy * (s * s).sum(axis=0))) & (sy > 1e-200)
    if (first := fresh & curved).any():
        inverse = np.where(first, identity * (sy / yy), inverse)
    weight, y = np.where(curved, 1 / sy, 0), np.where(curved, y, 0)
    pulled = (inverse * y).sum(axis=1)
    half = (s * (0.5 * (1 + weight * (y * pulled).sum(axis=0))) - pulled) * weight
    change = half * s[:, np.newaxis]
    inverse = inverse + change + change.transpose(1, 0, 2)
    return inverse * np.where(accepted & ~curved, 3, 1), fresh & ~curved


def draw_quasi_random(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Points that cover the unit cube evenly: a shifted Kronecker sequence, which spares importing SciPy's Sobol."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (size + 1))
    return (rng.random(size) + np.arange(count)[:, np.newaxis] / ratio ** np.arange(1, size + 1)) % 1


def estimate_information(
    function: Callable[[np.ndarray], np.ndarray], points: np.ndarray, step: float = 1e-4
) -> np.ndarray:
    """Minus the Hessian at each point, from a function that gives gradients at (problems, repeats, coordinates)."""
    size = points.shape[1]
    slopes = function(points[:, np.newaxis] + step * np.concatenate([np.eye(size), -np.eye(size)]))
    with np.errstate(invalid="ignore"):
        change = (slopes[:, size:] - slopes[:, :size]) / (2 * step)
        return (change + change.transpose(0, 2, 1)) / 2

"""Many small maximisations at once, since a SciPy call for each costs more than its likelihood.

The method is projected BFGS; `engine/bfgs.py` has its steps and references.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deltarule.engine.ascent import ValueAndGradient, solve_with_function, solve_with_objective
from deltarule.engine.bfgs import describe_problem
from deltarule.engine.objective import Objective

_BASE_STEPS, _STEPS_PER_COORDINATE = 150, 30
_RATIO_ITERATIONS = 40


@dataclass(frozen=True)
class Maxima:
    points: np.ndarray
    values: np.ndarray
    converged: np.ndarray


def maximise(
    function: ValueAndGradient,
    starts: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    steps: int = 0,
) -> Maxima:
    """Climb from each start until no entry of the gradient that points within the bounds exceeds `tolerance`.

    Each problem keeps its own line search, so a rejected step costs it one turn and holds up no other.
    """
    problems = _pose_problems(starts, lower, upper, tolerance, steps)
    solve_with_function(function, problems)
    return _read_maxima(problems)


def maximise_objective(
    objective: Objective,
    subjects: np.ndarray,
    starts: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    least_gain: float = 0,
    report: Callable[[float], None] | None = None,
) -> Maxima:
    """The same for a compiled objective, on all its cores. `subjects` says whose trials each start is for.

    A search also ends when several steps in a row gain less than `least_gain` together. `report` is told now and then
    what share of the searches have begun.
    """
    problems = _pose_problems(starts, lower, upper, tolerance)
    problems["least_gain"] = least_gain
    solve_with_objective(objective, subjects, problems, report)
    return _read_maxima(problems)


def _pose_problems(
    starts: np.ndarray, lower: np.ndarray, upper: np.ndarray, tolerance: float, steps: int = 0
) -> np.ndarray:
    count, size = starts.shape
    problems = np.zeros(count, describe_problem(size))
    problems["point"], problems["lower"], problems["upper"], problems["tolerance"] = starts, lower, upper, tolerance
    problems["most_evaluations"] = 1 + (steps or _BASE_STEPS + _STEPS_PER_COORDINATE * size)
    return problems


def _read_maxima(problems: np.ndarray) -> Maxima:
    return Maxima(problems["point"].copy(), problems["value"].copy(), problems["converged"] > 0)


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

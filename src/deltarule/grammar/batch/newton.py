"""Newton's method, with the weights kept from going below 0.

Each step maximises the quadratic model within the bounds, and backtracks until Armijo's condition holds. Where the
Hessian is costly, BFGS updates stand in for it (Nocedal & Wright, 2006, chapters 3, 6 and 16). `information` is minus
the Hessian, and `decrement` is the square of Newton's decrement: twice the gain that the model expects.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from deltarule.core import progress
from deltarule.grammar.batch.problem import MaxEntPoint, MaxEntProblem
from deltarule.grammar.files.values import WeightPrior
from deltarule.grammar.matrices import TINY

_MOST_STEPS = 300
_CHEAP_HESSIAN = 50_000_000  # multiplications
_RIDGE = 1e-11  # makes the step unique where the weights are not
_LONGEST_STEP = 30.0  # in harmony; the information says nothing about points so far away
_ARMIJO = 1e-4  # the share of the expected gain that a step must achieve
_MOST_GUESSES = 6  # at which weights are 0, before non-negative least squares decides
_NNLS_PASSES = 30
_BOUND_SLACK = 1e-9  # as a share of the largest gradient
# These are for each token.
_LEAST_INFORMATION = 1e-4  # that the ridge is a share of
_GRADIENT_TOLERANCE = 1e-8
_ROUNDING = 1e-13  # of the objective
_ROUGH_DECREMENT = 0.1  # above it the optimum is too far for BFGS
_LAST_DECREMENT = 1e-14  # an exact Newton step from here reaches rounding error
_NO_DECREMENT, _NO_BFGS_DECREMENT = 1e-19, 1e-12
# A decrement above this share of the one before calls for a new Hessian; or, at rounding error, for stopping.
_SLOW, _STALLED = 0.5, 0.9
# A sample keeps so many rows and tableaux for each constraint, and the start comes from one in so many of those.
_SAMPLE_ROWS, _SAMPLE_TABLEAUX, _START_THINNING = 120, 5, 5
_GENTLE_SD = 100  # of the start's prior, in rough standard errors
_MOST_CORRECTION = 4  # of a sample's information
_STEPS_AHEAD = 5  # what the progress bar guesses


@dataclass(frozen=True, eq=False)
class MaxEntOptimum:
    """`objective` includes the prior. `converged` is the test of the gradient, and not a count of steps."""

    weights: np.ndarray
    point: MaxEntPoint
    objective: float
    converged: bool


def maximise(
    problem: MaxEntProblem, prior: WeightPrior | None, bounded: bool, start: np.ndarray, roughly: bool = False
) -> MaxEntOptimum:
    """Where the Hessian costs far more than the gradient, a sample gives the start and a first Hessian for BFGS."""
    precision, mean = (np.zeros(problem.width),) * 2 if prior is None else (prior.sd**-2.0, prior.mean)
    units, tokens = problem.units, float(problem.counts.sum())

    def evaluate(weights: np.ndarray) -> tuple[MaxEntPoint, float, np.ndarray]:
        point, pull = problem.evaluate(weights), precision * (weights - mean)
        return point, point.log_likelihood - float(pull @ (weights - mean)) / 2, point.gradient - pull

    def compute_information(part: MaxEntProblem, point: MaxEntPoint) -> np.ndarray:
        matrix = problem.compute_information(point) if part is problem else _estimate_information(problem, part, point)
        matrix += np.diag(precision)
        if problem.forms is None:
            return matrix
        values, vectors = np.linalg.eigh(matrix)  # not concave: go uphill along every axis
        definite: np.ndarray = (vectors * np.abs(values)) @ vectors.T
        return definite

    rows = len(problem.counts)
    is_costly = problem.forms is None and rows * problem.width**2 > _CHEAP_HESSIAN
    thinning = min(rows // (_SAMPLE_ROWS * problem.width), len(problem.starts) // (_SAMPLE_TABLEAUX * problem.width))
    sample = problem.sample(thinning) if is_costly and thinning > 1 else None
    if sample:  # it may be separated, so it needs a prior
        gentle = prior or WeightPrior(mean, _GENTLE_SD * (problem.width / tokens) ** 0.5 / units)
        start = maximise(sample.sample(_START_THINNING), gentle, bounded, start, roughly=True).weights
    tolerance = _GRADIENT_TOLERANCE * (tokens * units + precision * np.abs(mean))
    weights, information, decrement = start, None, np.inf
    point, objective, gradient = evaluate(weights)
    for count in range(_MOST_STEPS):
        if information is None:
            information = compute_information(sample or problem, point)
            is_exact = sample is None
        step = _find_step(
            information, gradient, weights if bounded else None, _LEAST_INFORMATION * tokens * units**2 * _RIDGE
        )
        earlier, decrement = decrement, float(gradient @ step)
        negligible = (_NO_DECREMENT if is_exact else _NO_BFGS_DECREMENT) * tokens
        if decrement < negligible and _is_stationary(gradient, weights, bounded, tolerance):
            break
        length = min(1.0, _LONGEST_STEP * (1 + count) / float(np.abs(step * units).max() + TINY))
        rounding = _ROUNDING * (abs(objective) + tokens)
        earlier_objective, earlier_gradient = objective, gradient
        while True:
            point, objective, gradient = evaluate(weights + length * step)
            if not objective < earlier_objective + _ARMIJO * length * decrement - rounding:
                break
            length /= 2
        weights = weights + length * step
        is_done = decrement < _LAST_DECREMENT * tokens or _STALLED * earlier < decrement < rounding
        if (is_exact and is_done) or (roughly and decrement < _ROUGH_DECREMENT * tokens):
            break
        if length < 1 or decrement > _SLOW * earlier:
            information, sample = None, None
        elif not is_costly or decrement > _ROUGH_DECREMENT * tokens or step @ (earlier_gradient - gradient) <= 0:
            information = None
        else:
            information = _update_bfgs(information, step, earlier_gradient - gradient)
            is_exact = False
        progress.report("Fitting", count + 1, count + _STEPS_AHEAD)
    progress.report("Fitting", 1, 1)
    return MaxEntOptimum(weights, point, objective, _is_stationary(gradient, weights, bounded, tolerance))


def _update_bfgs(information: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """`change` is how much the gradient fell over the step."""
    predicted = information @ step
    gained, lost = np.outer(change, change) / (step @ change), np.outer(predicted, predicted) / (step @ predicted)
    updated: np.ndarray = information + gained - lost
    return updated


def _estimate_information(problem: MaxEntProblem, sample: MaxEntProblem, point: MaxEntPoint) -> np.ndarray:
    """The information from a sample, corrected for having too many or too few of each constraint's violations."""
    own = sample.evaluate(point.weights)
    whole, part = np.abs(point.expected @ problem.violations), np.abs(own.expected @ sample.violations)
    scale = np.sqrt(np.clip(whole / np.maximum(part, TINY), 1 / _MOST_CORRECTION, _MOST_CORRECTION))
    information: np.ndarray = sample.compute_information(own) * np.outer(scale, scale)
    return information


def _is_stationary(gradient: np.ndarray, weights: np.ndarray, bounded: bool, tolerance: np.ndarray) -> bool:
    """The conditions of an optimum: no gradient, except one that pushes a weight of 0 downwards."""
    return bool((np.where(bounded & (weights <= 0), gradient, np.abs(gradient)) <= tolerance).all())


def _find_step(
    information: np.ndarray, gradient: np.ndarray, weights: np.ndarray | None, least: np.ndarray
) -> np.ndarray:
    """To the top of the quadratic model; with `weights`, to its top among weights of 0 or more."""
    diagonal = information.diagonal()
    matrix = information + np.diag(_RIDGE * diagonal + least)
    if weights is None:
        return np.linalg.solve(matrix, gradient)
    target = gradient + matrix @ weights
    free = (weights > 0) | (gradient > 0)
    for _ in range(_MOST_GUESSES):  # a guess at which weights are 0 soon corrects itself, as a rule
        step = -weights
        if free.any():
            rows = matrix[free]
            step[free] = lapack.dposv(rows[:, free], gradient[free] + rows @ np.where(free, 0, weights))[1]
        wrong = np.where(free, weights + step < 0, gradient - matrix @ step > _BOUND_SLACK * np.abs(gradient).max())
        if not wrong.any():
            return step
        free ^= wrong
    from scipy.optimize import nnls

    root = np.linalg.cholesky(matrix)
    best = nnls(root.T, np.linalg.solve(root, target), maxiter=_NNLS_PASSES * len(gradient))[0]
    return np.asarray(best - weights)

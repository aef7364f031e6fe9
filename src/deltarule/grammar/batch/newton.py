"""Newton's method, with the weights kept from going below 0."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from deltarule.core import progress
from deltarule.grammar.batch.problem import Point, Problem
from deltarule.grammar.files.values import Prior

_MOST_STEPS = 300
_CHEAP_CURVATURE = 50_000_000  # multiplications
_RIDGE = 1e-11  # makes the step unique where the weights are not
_LONGEST_STEP = 30.0  # in harmony; the curvature says nothing about points so far away


@dataclass(frozen=True, eq=False)
class Optimum:
    """`objective` includes the prior. `converged` is the test of the slope, and not a count of steps."""

    weights: np.ndarray
    point: Point
    objective: float
    converged: bool


def maximise(problem: Problem, prior: Prior | None, bounded: bool, start: np.ndarray, roughly: bool = False) -> Optimum:
    """Where the Hessian costs far more than the slope, a sample gives the start and a first Hessian for BFGS."""
    precision, mean = (np.zeros(problem.width),) * 2 if prior is None else (prior.sd**-2.0, prior.mean)
    units, tokens = problem.units, float(problem.counts.sum())

    def evaluate(weights: np.ndarray) -> tuple[Point, float, np.ndarray]:
        point, pull = problem.at(weights), precision * (weights - mean)
        return point, point.log_likelihood - float(pull @ (weights - mean)) / 2, point.gradient - pull

    def curvature_of(part: Problem, point: Point) -> np.ndarray:
        matrix = (problem.information(point) if part is problem else _estimated(problem, part, point)) + np.diag(
            precision
        )
        if problem.forms is None:
            return matrix
        values, vectors = np.linalg.eigh(matrix)  # not concave: go uphill along every axis
        return (vectors * np.abs(values)) @ vectors.T

    rows = len(problem.counts)
    is_costly = problem.forms is None and rows * problem.width**2 > _CHEAP_CURVATURE
    thinning = min(rows // (120 * problem.width), len(problem.starts) // (5 * problem.width))
    sample = problem.sample(thinning) if is_costly and thinning > 1 else None
    if sample:
        gentle = prior or Prior(mean, 100 * (problem.width / tokens) ** 0.5 / units)  # the sample may be separated
        start = maximise(sample.sample(5), gentle, bounded, start, roughly=True).weights
    tolerance = 1e-8 * (tokens * units + precision * np.abs(mean))
    weights, curvature, promised = start, None, np.inf
    point, objective, slope = evaluate(weights)
    for count in range(_MOST_STEPS):
        if curvature is None:
            curvature = curvature_of(sample or problem, point)
            is_exact = sample is None
        step = _step(curvature, slope, weights if bounded else None, 1e-4 * tokens * units**2 * _RIDGE)
        earlier, promised = promised, float(slope @ step)
        if promised < (1e-19 if is_exact else 1e-12) * tokens and _is_level(slope, weights, bounded, tolerance):
            break
        length = min(1.0, _LONGEST_STEP * (1 + count) / float(np.abs(step * units).max() + 1e-300))
        rounding = 1e-13 * (abs(objective) + tokens)
        while (trial := evaluate(weights + length * step))[1] < objective + 1e-4 * length * promised - rounding:
            length /= 2
        weights, turn = weights + length * step, slope - trial[2]
        point, objective, slope = trial
        is_done = promised < 1e-14 * tokens or 0.9 * earlier < promised < rounding
        if (is_exact and is_done) or (roughly and promised < 0.1 * tokens):
            break
        if length < 1 or promised > 0.5 * earlier:
            curvature, sample = None, None
        elif not is_costly or promised > 0.1 * tokens or step @ turn <= 0:
            curvature = None
        else:
            bent = curvature @ step
            curvature = curvature + np.outer(turn, turn) / (step @ turn) - np.outer(bent, bent) / (step @ bent)
            is_exact = False
        progress.report("Fitting", count + 1, count + 5)
    progress.report("Fitting", 1, 1)
    return Optimum(weights, point, objective, _is_level(slope, weights, bounded, tolerance))


def _estimated(problem: Problem, sample: Problem, point: Point) -> np.ndarray:
    """The information from a sample, corrected for having too many or too few of each constraint's violations."""
    own = sample.at(point.weights)
    whole, part = np.abs(point.expected @ problem.violations), np.abs(own.expected @ sample.violations)
    scale = np.sqrt(np.clip(whole / np.maximum(part, 1e-300), 0.25, 4))
    return sample.information(own) * np.outer(scale, scale)


def _is_level(slope: np.ndarray, weights: np.ndarray, bounded: bool, tolerance: np.ndarray) -> bool:
    """The conditions of an optimum: no slope, except one that pushes a weight of 0 downwards."""
    return bool((np.where(bounded & (weights <= 0), slope, np.abs(slope)) <= tolerance).all())


def _step(curvature: np.ndarray, slope: np.ndarray, weights: np.ndarray | None, least: np.ndarray) -> np.ndarray:
    """To the top of the quadratic model; with `weights`, to its top among weights of 0 or more."""
    diagonal = curvature.diagonal()
    matrix = curvature + np.diag(_RIDGE * diagonal + least)
    if weights is None:
        return np.linalg.solve(matrix, slope)
    target = slope + matrix @ weights
    free = (weights > 0) | (slope > 0)
    for _ in range(6):  # a guess at which weights are 0 soon corrects itself, as a rule
        step = -weights
        if free.any():
            rows = matrix[free]
            step[free] = lapack.dposv(rows[:, free], slope[free] + rows @ np.where(free, 0, weights))[1]
        wrong = np.where(free, weights + step < 0, slope - matrix @ step > 1e-9 * np.abs(slope).max())
        if not wrong.any():
            return step
        free ^= wrong
    from scipy.optimize import nnls

    root = np.linalg.cholesky(matrix)
    return nnls(root.T, np.linalg.solve(root, target), maxiter=30 * len(slope))[0] - weights

"""Log-linear models, in which P(candidate) is the softmax of weights x features, and the updates that fit them.

The Gradual Learning Algorithm (Boersma & Hayes, 2001) is stochastic gradient ascent on such a model (Jäger, 2007).
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deltarule.core.errors import InputError
from deltarule.core.numbers import check_array, check_number
from deltarule.rules import gradient_step

__all__ = ["gla_update", "gradient", "hessian", "log_likelihood", "probabilities", "sga_update"]


def sga_update(weight: ArrayLike, rate: float, observed: ArrayLike, expected: ArrayLike) -> Any:
    """One step of stochastic gradient ascent: weight + rate x (observed - expected), for one weight or an array.

    Features add to a candidate's score. Where they are violations and the weights are penalties, negate both.

    Args:
        weight: One weight, or an array.
        rate: The size of the step.
        observed: The observed candidate's features.
        expected: Their mean under the model.

    Returns:
        The new weight, or weights.

    Example:
        >>> dr.sga_update(1.0, 0.5, observed=1, expected=0.25)
        1.375
    """
    given = {"weight": weight, "observed": observed, "expected": expected}
    start, seen, predicted = arrays = [check_array(name, values) for name, values in given.items()]
    if len({array.shape for array in arrays} - {()}) > 1:
        raise InputError(
            f"The weights have shape {start.shape}, and the features {seen.shape} and {predicted.shape}. "
            "Give one value of each for every weight."
        )
    if len({tuple(values.keys()) for values in given.values() if hasattr(values, "keys")}) > 1:
        raise InputError("The weights and the features have different labels, or another order. Give them the same.")
    with np.errstate(over="ignore", invalid="ignore"):
        updated = gradient_step(start, check_number("rate", rate, 0), seen, predicted)
    if not np.isfinite(updated).all():
        raise InputError(f"Learning diverges: at the rate {rate:g} a weight overflows. Use a smaller rate.")
    return updated if updated.ndim else float(updated)


def gla_update(weight: ArrayLike, rate: float, observed: ArrayLike, hypothesis: ArrayLike) -> Any:
    """One step of the Gradual Learning Algorithm: `sga_update`, with a sampled candidate's counts as the expectation.

    Counts add to a candidate's score. Where they are violations and the weights are penalties, swap the two.

    Args:
        weight: One weight, or an array.
        rate: The size of the step.
        observed: The observed candidate's features.
        hypothesis: The sampled candidate's counts.

    Returns:
        The new weight, or weights.

    Example:
        >>> dr.gla_update(1.0, 0.5, observed=2, hypothesis=1)
        1.5
    """
    for name, given in (("observed", observed), ("hypothesis", hypothesis)):
        counts = check_array(name, given, low=0)
        if (fractions := counts[counts != np.floor(counts)]).size:
            raise InputError(f"{name} has {fractions[0]:g}, and counts are whole numbers. For others, use sga_update.")
    return sga_update(weight, rate, observed, hypothesis)


def probabilities(weights: ArrayLike, features: ArrayLike, offsets: ArrayLike = 0.0) -> np.ndarray:
    """Each candidate's probability.

    Args:
        weights: A number, or one for each feature.
        features: For each candidate, a number or a row.
        offsets: What else adds to each candidate's score.

    Returns:
        An array that sums to 1.

    Example:
        >>> dr.log_linear.probabilities(np.log(3), [1, 0]).round(2).tolist()
        [0.75, 0.25]
    """
    shares: np.ndarray = np.exp(_score_candidates(weights, features, offsets)[1])
    return shares


def log_likelihood(weights: ArrayLike, features: ArrayLike, observed: ArrayLike, offsets: ArrayLike = 0.0) -> float:
    """The log probability of the candidate at the position `observed`, or its mean over a list of positions.

    Args:
        weights: A number, or one for each feature.
        features: For each candidate, a number or a row.
        observed: The observed candidate's position, from 0, or a list of such positions.
        offsets: What else adds to each candidate's score.

    Returns:
        A natural logarithm.

    Example:
        >>> round(dr.log_linear.log_likelihood(0, [1, 0], observed=0), 3)
        -0.693
    """
    log_probabilities = _score_candidates(weights, features, offsets)[1]
    return float(log_probabilities[_check_positions(observed, len(log_probabilities))].mean())


def gradient(weights: ArrayLike, features: ArrayLike, observed: ArrayLike, offsets: ArrayLike = 0.0) -> Any:
    """The gradient of `log_likelihood`: the features observed minus those that the model expects.

    Args:
        weights: A number, or one for each feature.
        features: For each candidate, a number or a row.
        observed: The observed candidate's position, from 0, or a list of such positions.
        offsets: What else adds to each candidate's score.

    Returns:
        A derivative for each weight.

    Example:
        >>> float(dr.log_linear.gradient(0, [1, 0], observed=0))
        0.5
    """
    table, log_probabilities = _score_candidates(weights, features, offsets)
    return table[_check_positions(observed, len(table))].mean(axis=0) - np.exp(log_probabilities) @ table


def hessian(weights: ArrayLike, features: ArrayLike, offsets: ArrayLike = 0.0) -> Any:
    """The Hessian of `log_likelihood`, whatever was observed: minus the features' covariance under the model.

    Args:
        weights: A number, or one for each feature.
        features: For each candidate, a number or a row.
        offsets: What else adds to each candidate's score.

    Returns:
        A second derivative for each pair of weights.

    Example:
        >>> float(dr.log_linear.hessian(0, [1, 0]))
        -0.25
    """
    table, log_probabilities = _score_candidates(weights, features, offsets)
    shares = np.exp(log_probabilities)
    centred = table - shares @ table
    return -(centred.T * shares) @ centred


def _score_candidates(weights: ArrayLike, features: ArrayLike, offsets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The features, and each candidate's log probability."""
    theta, table = check_array("weights", weights), check_array("features", features)
    rest = check_array("offsets", offsets)
    if table.ndim not in (1, 2) or not len(table) or table.shape[1:] != theta.shape:
        raise InputError(
            f"The weights have shape {theta.shape} and the features {table.shape}. Give each candidate a value for "
            "every weight."
        )
    if rest.shape not in ((), table.shape[:1]):
        raise InputError(f"The offsets have shape {rest.shape}; give one for each of the {len(table):,} candidates.")
    with np.errstate(over="ignore", invalid="ignore"):
        scores = check_array("the candidates' scores", np.dot(table, theta) + rest)
    scores -= scores.max()
    return table, scores - np.log(np.exp(scores).sum())


def _check_positions(observed: ArrayLike, candidates: int) -> np.ndarray:
    positions = np.ravel(observed)
    if positions.dtype.kind not in "iu" or not positions.size or positions.min() < 0 or positions.max() >= candidates:
        raise InputError(f"observed is {observed!r:.60}; give a candidate's position, from 0 to {candidates - 1}.")
    return positions

"""What the delta rule does on average, when each trial is won with the same probability.

The expectation is an exponentially weighted moving average of the outcomes, whose moments are in Roberts (1959).
"""

import numpy as np

from deltarule.core.errors import InputError, check_whole
from deltarule.core.numbers import check_number
from deltarule.curves.learning import LARGEST_OUTCOME, follow_schedule
from deltarule.curves.rates import MOST_VALUES, Rates, code_rates, is_schedule, list_rates, map_rates

_MOST_TRIALS = 10**12
_SEARCHED = (1e-15, 1 - 1e-12)  # as near to 0 and 1 as the closed form keeps its digits
_PASSES, _GRID = 5, 201  # each pass narrows the search a hundredfold


def expected_curve(win_rate: float, learning_rate: Rates, trials: int, initial: float = 0.0) -> np.ndarray:
    """The mean of `learning_curve` over all runs: win_rate + (initial - win_rate) x (1 - rate)^t, after t trials.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: As for `dr.learning_curve`.
        trials: How many.
        initial: The expectation before the first trial.

    Returns:
        An array with an entry for each trial.

    Example:
        >>> dr.expected_curve(0.5, 0.5, trials=3).tolist()
        [0.0, 0.25, 0.375]
    """
    check_whole("trials", trials, 1, MOST_VALUES)

    def of_constants(rates: np.ndarray) -> np.ndarray:
        rates, seen = rates[:, np.newaxis], np.arange(trials)
        return np.asarray(np.where(np.isnan(rates), seen == 0, (1 - rates) ** seen))

    remaining = map_rates(learning_rate, trials, of_constants, lambda rates: np.cumprod(np.r_[1, 1 - rates[:-1]]))
    return np.asarray(win_rate + _compute_initial_bias(win_rate, initial) * remaining)


def curve_variance(win_rate: float, learning_rate: Rates, trials: int) -> np.ndarray:
    """The variance of `learning_curve` between runs, before each trial.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: As for `dr.learning_curve`.
        trials: How many.

    Returns:
        An array with an entry for each trial.

    Example:
        >>> dr.curve_variance(0.5, "mean", trials=3).tolist()
        [0.0, 0.25, 0.125]
    """
    check_whole("trials", trials, 1, MOST_VALUES)

    def of_constants(rates: np.ndarray) -> np.ndarray:
        rates, seen = rates[:, np.newaxis], np.arange(trials)
        of_mean = np.where(seen > 0, 1 / np.maximum(seen, 1), 0)
        return np.where(np.isnan(rates), of_mean, _compute_noise_gain(rates) * (1 - (1 - rates) ** (2 * seen)))

    def of_schedule(rates: np.ndarray) -> np.ndarray:
        # variance = (1 - rate)^2 x variance + rate^2 is itself a delta rule, with the rate 1 - (1 - rate)^2.
        return follow_schedule(_compute_noise_gain(rates), rates * (2 - rates), 0.0)

    return np.asarray(_compute_outcome_variance(win_rate) * map_rates(learning_rate, trials, of_constants, of_schedule))


def stationary_variance(win_rate: float, learning_rate: Rates) -> np.ndarray | float:
    """The variance that never dies away: win_rate x (1 - win_rate) x rate / (2 - rate). The running mean has none.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: From 0 to 1, or "mean" for the rate 1/t. A list of rates gives a result for each.

    Returns:
        The variance of the expectation after very many trials.

    Example:
        >>> dr.stationary_variance(0.5, 1)
        0.25
    """
    rates, is_one = list_rates(learning_rate)
    if any(map(is_schedule, rates)):
        raise InputError("A schedule need not settle, so it has no stationary variance. Use dr.curve_variance.")
    variances: np.ndarray = _compute_outcome_variance(win_rate) * np.nan_to_num(_compute_noise_gain(code_rates(rates)))
    return float(variances[0]) if is_one else variances


def curve_error(win_rate: float, learning_rate: Rates, trials: int, initial: float = 0.0) -> np.ndarray:
    """The expected squared distance between `learning_curve` and the win rate, before each trial.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: As for `dr.learning_curve`.
        trials: How many.
        initial: The expectation before the first trial.

    Returns:
        An array with an entry for each trial.

    Example:
        >>> dr.curve_error(0.5, 0.5, trials=2).tolist()
        [0.25, 0.125]
    """
    bias = expected_curve(win_rate, learning_rate, trials, initial) - win_rate
    return np.asarray(bias**2 + curve_variance(win_rate, learning_rate, trials))


def best_rate(win_rate: float, trials: int, initial: float = 0.0, *, final: bool = False) -> float:
    """The constant rate with the least `curve_error`, on average over that many trials.

    Args:
        win_rate: The probability of a win on each trial.
        trials: How many.
        initial: The expectation before the first trial.
        final: Count only the error that is left after the last trial.

    Returns:
        A rate from 0 to 1.

    Example:
        >>> round(dr.best_rate(0.7, trials=1, final=True), 3)
        0.7
    """
    check_whole("trials", trials, 1, _MOST_TRIALS)
    squared_bias, variance = _compute_initial_bias(win_rate, initial) ** 2, _compute_outcome_variance(win_rate)
    if squared_bias == 0 or (trials == 1 and not final):
        return 0.0  # learning could not help
    if variance == 0:
        return 1.0

    def compute_error(rates: np.ndarray) -> np.ndarray:
        log_kept = 2 * np.log1p(-rates)
        left = np.exp(trials * log_kept) if final else np.expm1(trials * log_kept) / np.expm1(log_kept) / trials
        return np.asarray(squared_bias * left + variance * _compute_noise_gain(rates) * (1 - left))

    low, high = _SEARCHED
    for _ in range(_PASSES):  # each pass searches between the neighbours of the last one's best
        rates = np.geomspace(low, high, _GRID)
        best = int(compute_error(rates).argmin())
        low, high = rates[max(best - 1, 0)], rates[min(best + 1, _GRID - 1)]
    return float(rates[best])


def _compute_noise_gain(rates: np.ndarray) -> np.ndarray:
    return np.asarray(rates / (2 - rates))


def _compute_outcome_variance(win_rate: float) -> float:
    return check_number("win_rate", win_rate, 0, 1) * (1 - win_rate)


def _compute_initial_bias(win_rate: float, initial: float) -> float:
    check_number("win_rate", win_rate, 0, 1)
    return check_number("initial", initial, -LARGEST_OUTCOME, LARGEST_OUTCOME) - win_rate

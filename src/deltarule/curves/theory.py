"""What the delta rule does on average, when each trial is won with the same probability.

The expectation is an exponentially weighted moving average of the outcomes, whose moments are in Roberts (1959).
"""

import numpy as np

from deltarule.core.errors import check_whole
from deltarule.core.numbers import check_number
from deltarule.curves.learning import LARGEST_OUTCOME, MOST_VALUES, Rates, check_rates

_MOST_TRIALS = 10**12
_SEARCHED = (1e-15, 1 - 1e-12)  # as near to 0 and 1 as the closed form keeps its digits
_PASSES, _GRID = 5, 201  # each pass narrows the search a hundredfold


def expected_curve(win_rate: float, learning_rate: Rates, trials: int, initial: float = 0.0) -> np.ndarray:
    """The mean of `learning_curve` over all runs: win_rate + (initial - win_rate) x (1 - rate)^t, after t trials.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: From 0 to 1, or "mean" for the rate 1/t. A list of rates gives a result for each.
        trials: How many.
        initial: The expectation before the first trial.

    Returns:
        An array with an entry for each trial.

    Example:
        >>> dr.expected_curve(0.5, 0.5, trials=3).tolist()
        [0.0, 0.25, 0.375]
    """
    rates, seen = _lay_out_grid(learning_rate, trials)
    remaining = np.where(np.isnan(rates), seen == 0, (1 - rates) ** seen)
    return np.asarray(win_rate + _compute_initial_bias(win_rate, initial) * remaining)


def curve_variance(win_rate: float, learning_rate: Rates, trials: int) -> np.ndarray:
    """The variance of `learning_curve` between runs, before each trial.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: From 0 to 1, or "mean" for the rate 1/t. A list of rates gives a result for each.
        trials: How many.

    Returns:
        An array with an entry for each trial.

    Example:
        >>> dr.curve_variance(0.5, "mean", trials=3).tolist()
        [0.0, 0.25, 0.125]
    """
    rates, seen = _lay_out_grid(learning_rate, trials)
    of_mean = np.where(seen > 0, 1 / np.maximum(seen, 1), 0)
    of_constant = _compute_noise_gain(rates) * (1 - (1 - rates) ** (2 * seen))
    return _compute_outcome_variance(win_rate) * np.where(np.isnan(rates), of_mean, of_constant)


def stationary_variance(win_rate: float, learning_rate: Rates) -> np.ndarray | float:
    """The variance that never dies away: win_rate x (1 - win_rate) x rate / (2 - rate). The running mean has none.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: From 0 to 1, or "mean" for the rate 1/t. A list of rates gives a result for each.

    Returns:
        The variance of the expectation after very many trials.

    Example:
        >>> float(dr.stationary_variance(0.5, 1))
        0.25
    """
    gain: np.ndarray = np.nan_to_num(_compute_noise_gain(check_rates(learning_rate)))
    return _compute_outcome_variance(win_rate) * gain


def curve_error(win_rate: float, learning_rate: Rates, trials: int, initial: float = 0.0) -> np.ndarray:
    """The expected squared distance between `learning_curve` and the win rate, before each trial.

    Args:
        win_rate: The probability of a win on each trial.
        learning_rate: From 0 to 1, or "mean" for the rate 1/t. A list of rates gives a result for each.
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


def _lay_out_grid(learning_rate: Rates, trials: int) -> tuple[np.ndarray, np.ndarray]:
    check_whole("trials", trials, 1, MOST_VALUES)
    return check_rates(learning_rate, trials)[..., np.newaxis], np.arange(trials)


def _compute_noise_gain(rates: np.ndarray) -> np.ndarray:
    return np.asarray(rates / (2 - rates))


def _compute_outcome_variance(win_rate: float) -> float:
    return check_number("win_rate", win_rate, 0, 1) * (1 - win_rate)


def _compute_initial_bias(win_rate: float, initial: float) -> float:
    check_number("win_rate", win_rate, 0, 1)
    return check_number("initial", initial, -LARGEST_OUTCOME, LARGEST_OUTCOME) - win_rate

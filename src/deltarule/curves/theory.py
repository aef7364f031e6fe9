"""What the delta rule does on average, when each trial is won with the same probability."""

import numpy as np

from deltarule.core.errors import check_whole
from deltarule.core.numbers import check_number
from deltarule.curves.learning import MOST_VALUES, Rates, checked_rates


def expected_curve(win_rate: float, learning_rate: Rates, trials: int, initial: float = 0.0) -> np.ndarray:
    """The mean of `learning_curve` over all runs: win_rate + (initial - win_rate) x (1 - rate)^t, after t trials."""
    rates, seen = _grid(learning_rate, trials)
    remaining = np.where(np.isnan(rates), seen == 0, (1 - rates) ** seen)
    return win_rate + _bias(win_rate, initial) * remaining


def curve_variance(win_rate: float, learning_rate: Rates, trials: int) -> np.ndarray:
    """The variance of `learning_curve` between runs, before each trial."""
    rates, seen = _grid(learning_rate, trials)
    of_mean = (seen > 0) / np.maximum(seen, 1)
    return _variance(win_rate) * np.where(np.isnan(rates), of_mean, _noise(rates) * (1 - (1 - rates) ** (2 * seen)))


def stationary_variance(win_rate: float, learning_rate: Rates) -> np.ndarray | float:
    """The variance that never dies away: win_rate x (1 - win_rate) x rate / (2 - rate). The running mean has none."""
    return _variance(win_rate) * np.nan_to_num(_noise(checked_rates(learning_rate)))[()]


def curve_error(win_rate: float, learning_rate: Rates, trials: int, initial: float = 0.0) -> np.ndarray:
    """The expected squared distance between `learning_curve` and the win rate, before each trial."""
    bias = expected_curve(win_rate, learning_rate, trials, initial) - win_rate
    return bias**2 + curve_variance(win_rate, learning_rate, trials)


def best_rate(win_rate: float, trials: int, initial: float = 0.0, *, final: bool = False) -> float:
    """The constant rate with the least `curve_error`, on average over that many trials.

    With `final`, only the error that is left after the last of them counts.
    """
    check_whole("trials", trials, 1, 10**12)
    squared_bias, variance = _bias(win_rate, initial) ** 2, _variance(win_rate)
    if squared_bias == 0 or (trials == 1 and not final):
        return 0.0  # learning could not help
    if variance == 0:
        return 1.0

    def error(rates: np.ndarray) -> np.ndarray:
        log_kept = 2 * np.log1p(-rates)
        left = np.exp(trials * log_kept) if final else np.expm1(trials * log_kept) / np.expm1(log_kept) / trials
        return squared_bias * left + variance * _noise(rates) * (1 - left)

    low, high = 1e-15, 1 - 1e-12
    for _ in range(5):  # each pass searches between the neighbours of the last one's best
        rates = np.geomspace(low, high, 201)
        best = int(error(rates).argmin())
        low, high = rates[max(best - 1, 0)], rates[min(best + 1, 200)]
    return float(rates[best])


def _grid(learning_rate: Rates, trials: int) -> tuple[np.ndarray, np.ndarray]:
    check_whole("trials", trials, 1, MOST_VALUES)
    return checked_rates(learning_rate, trials)[..., np.newaxis], np.arange(trials)


def _noise(rates: np.ndarray) -> np.ndarray:
    return rates / (2 - rates)


def _variance(win_rate: float) -> float:
    return check_number("win_rate", win_rate, 0, 1) * (1 - win_rate)


def _bias(win_rate: float, initial: float) -> float:
    return check_number("initial", initial, -1e150, 1e150) - check_number("win_rate", win_rate, 0, 1)

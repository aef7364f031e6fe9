"""The figure of learning curves."""

import os

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from deltarule.core.errors import InputError
from deltarule.curves.learning import Rates, check_rates, learning_curve
from deltarule.curves.theory import curve_variance, expected_curve
from deltarule.display.style import INK, PALETTE, drawing, pick_ramp, pick_visible

_MOST_IN_LEGEND, _MOST_DRAWN, _MOST_WITH_THEORY = 12, 100, 3


def plot_curves(
    outcomes: ArrayLike,
    learning_rate: Rates,
    initial: float = 0.0,
    *,
    win_rate: float | None = None,
    path: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> Figure:
    """A Matplotlib figure of `learning_curve`.

    The true `win_rate` is marked, or without it the mean outcome. With it, up to three rates also get their expected
    curve, and a band of two standard deviations. Of more than 100 rates, 100 are drawn.

    Args:
        outcomes: A number for each trial.
        learning_rate: From 0 to 1, or "mean" for the rate 1/t. A list of rates gives a result for each.
        initial: The expectation before the first trial.
        win_rate: The true probability of a win, if it is known.
        path: A file to save it in too.
        force: Replace a file of that name that is not one of deltarule's figures.

    Returns:
        The figure.

    Example:
        >>> figure = dr.plot_curves(dr.slot_machine(0.7), [0.1, "mean"], win_rate=0.7)
        >>> figure.axes[0].get_xlabel()
        'Trial'
    """
    rates = np.unique(check_rates(learning_rate))
    if not (rates.size and np.size(outcomes)):
        raise InputError("There is nothing to draw. Give at least one outcome and one rate.")
    rates = rates[np.unique(np.linspace(0, len(rates) - 1, _MOST_DRAWN).round().astype(int))]
    constant = rates[~np.isnan(rates)]
    is_few, is_many = len(rates) <= _MOST_WITH_THEORY, len(constant) > _MOST_IN_LEGEND
    scale = ScalarMappable(Normalize(constant[0], constant[-1]), ListedColormap(pick_ramp(256))) if is_many else None
    colours = list(scale.to_rgba(constant) if scale else PALETTE if is_few else pick_ramp(len(constant)))[
        : len(constant)
    ]
    with drawing(8, 4.2, path, force) as figure:
        axes = figure.subplots()
        for value, colour in zip(rates, [*colours, "#000000"], strict=False):
            rate: Rates = "mean" if np.isnan(value) else value
            curve = learning_curve(outcomes, rate, initial)
            shown = pick_visible(curve)
            label = "running mean" if rate == "mean" else None if is_many else f"rate {value:.4g}"
            axes.plot(
                shown + 1, curve[shown], color=colour, label=label, zorder=3 - np.nan_to_num(value), linewidth=1.3
            )
            if is_few and win_rate is not None:
                mean = expected_curve(win_rate, rate, len(curve), initial)[shown]
                spread = 2 * np.sqrt(curve_variance(win_rate, rate, len(curve))[shown])
                low, high = np.clip([mean - spread, mean + spread], min(initial, 0), max(initial, 1))
                axes.plot(shown + 1, mean, color=colour, linestyle=":", linewidth=1.3)
                axes.fill_between(shown + 1, low, high, color=colour, alpha=0.1, linewidth=0)
        if is_few and win_rate is not None:
            axes.plot([], [], color=INK, linestyle=":", label="theory: mean ± 2 SD")
        level = float(np.mean(np.asarray(outcomes, float))) if win_rate is None else win_rate
        name = "mean outcome" if win_rate is None else "true win rate"
        axes.axhline(
            level, color=PALETTE[1] if not is_few else INK, linestyle="--", label=f"{name} {level:.3g}", zorder=4
        )
        axes.set(xlabel="Trial", ylabel="Expectation before the trial")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.margins(x=0.01)
        if scale:
            figure.colorbar(scale, ax=axes, label="Learning rate")
        figure.legend(loc="outside upper left" if is_many else "outside right upper", ncols=2 if is_many else 1)
    return figure

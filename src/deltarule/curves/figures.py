"""The figure of learning curves."""

import itertools
import os
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from deltarule.core.errors import InputError
from deltarule.curves.learning import learning_curve
from deltarule.curves.rates import Rate, Rates, list_rates, name_rates
from deltarule.curves.theory import curve_variance, expected_curve
from deltarule.display.style import INK, PALETTE, drawing, pick_ramp, pick_visible, shorten

_MOST_IN_LEGEND, _MOST_DRAWN, _MOST_WITH_THEORY = 12, 100, 3
_VARYING_COLOURS = ("#000000", "#CC79A7", "#E69F00", "#56B4E9", "#888888")  # none that a constant rate has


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
        learning_rate: As for `dr.learning_curve`.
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
    given, _ = list_rates(learning_rate)
    if not (given and np.size(outcomes)):
        raise InputError("There is nothing to draw. Give at least one outcome and one rate.")
    constant = np.unique([rate for rate in given if isinstance(rate, float)])
    constant = constant[np.linspace(0, len(constant) - 1, min(len(constant), _MOST_DRAWN)).round().astype(int)]
    varying: dict[str, Rate] = {
        name: rate for name, rate in zip(name_rates(given), given, strict=True) if not isinstance(rate, float)
    }
    is_few, is_many = len(constant) + len(varying) <= _MOST_WITH_THEORY, len(constant) > _MOST_IN_LEGEND
    scale = ScalarMappable(Normalize(constant[0], constant[-1]), ListedColormap(pick_ramp(256))) if is_many else None
    colours = scale.to_rgba(constant) if scale else PALETTE if is_few else pick_ramp(len(constant))
    series: list[tuple[Rate, str | None, Any]] = [
        (rate, None if is_many else f"rate {rate:.4g}", colour)
        for rate, colour in zip(constant.tolist(), colours, strict=False)
    ]
    for (name, rate), colour in zip(varying.items(), itertools.cycle(_VARYING_COLOURS), strict=False):
        series.append((rate, "running mean" if name == "mean" else f"rate {shorten(name, 24)}", colour))
    with drawing(8, 4.2, path, force) as figure:
        axes = figure.subplots()
        for rate, label, colour in series:
            curve = learning_curve(outcomes, rate, initial)
            shown = pick_visible(curve)
            layer = 3 - rate if isinstance(rate, float) else 3  # fast rates would hide slow ones
            axes.plot(shown + 1, curve[shown], color=colour, label=label, zorder=layer, linewidth=1.3)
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

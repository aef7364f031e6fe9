"""The figure of a study of power."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from deltarule.display.result import check_result
from deltarule.display.style import FAINT, drawing, style_series
from deltarule.study.sizes import DESIGN, USUAL_POWER

if TYPE_CHECKING:
    from deltarule.study.power import Power


def plot_power(power: Power, path: str | os.PathLike[str] | None = None, force: bool = False) -> Figure:
    """The chance of finding the effect, by the size of the study, with its 95% interval.

    Args:
        power: What `dr.power` returned.
        path: A `.png`, `.svg` or `.pdf` file to save it as. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        The Matplotlib figure.

    Example:
        >>> result = dr.power("delta", between={"learning_rate": (0.1, 0.7)}, subjects=40, trials=100, replicates=2)
        >>> figure = dr.plot_power(result, "figure.png")
    """
    check_result(power, "Power", "dr.power")
    table = power.table
    along, other = DESIGN[::-1] if table["subjects"].nunique() == 1 < len(table) else DESIGN
    with drawing(6.0, 3.4, path, force) as figure:
        panel = figure.add_subplot()
        panel.axhline(USUAL_POWER, color=FAINT, linewidth=1)
        for at, (size, rows) in enumerate(table.groupby(other)):
            # As arrays, since Matplotlib 3.10.0 takes a Series of one row for a number.
            x, y, lower, upper = rows[[along, "power", "lower", "upper"]].to_numpy().T
            label = f"{size:,} {other}"
            panel.errorbar(x, y, [y - lower, upper - y], marker="o", capsize=3, label=label, **style_series(at))
        panel.set(xlabel=along, ylabel="chance of finding the effect", ylim=(0, 1.03))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside right upper")
    return figure

"""What every figure shares. Nothing here touches pyplot, and Matplotlib's settings are left as they were found."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from deltarule.core.errors import InputError, join_words
from deltarule.files.ownership import SIGNATURE
from deltarule.files.saving import as_path, save_signed

# Okabe and Ito's colours, which stay distinct with the usual kinds of colour blindness; their yellow is too pale.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
INK, FAINT = "#333333", "#BBBBBB"
FORMATS = (".png", ".svg", ".pdf")
_DASHES = ("-", "--", ":", "-.")
_MOST_POINTS = 4_000

_SETTINGS: Any = {
    "text.parse_math": False,  # users' names stay as typed, even with $ in them
    "text.usetex": False,
    "font.size": 10,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": INK,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.prop_cycle": cycler(color=PALETTE),
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "svg.hashsalt": "deltarule",  # the same figure gives the same file
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


class ShownFigure(Figure):
    """Notebooks show it, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


@contextmanager
def drawing(
    width: float, height: float, path: str | os.PathLike[str] | None = None, force: bool = False
) -> Iterator[Figure]:
    """A figure, sized in inches, to draw on within the block. With a `path`, it is then saved there."""
    if path is not None:
        check_figure_path(as_path(path))
    with matplotlib.rc_context(_SETTINGS):
        figure = ShownFigure((width, height))
        yield figure
    if path is not None:
        save_signed(as_path(path), partial(write_figure, figure), force)


@contextmanager
def drawing_panels(
    count: int, width: float, height: float, path: str | os.PathLike[str] | None, columns: int, force: bool = False
) -> Iterator[list[Any]]:
    """`drawing`, with this many axes in rows, each of this size."""
    columns = min(count, columns)
    rows = -(-count // columns)
    with drawing(width * columns, height * rows, path, force) as figure:
        yield [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def write_figure(figure: Figure, path: Path) -> None:
    """In the format that the name ends in, and signed, so that a later figure may replace it."""
    with matplotlib.rc_context(_SETTINGS):
        figure.savefig(path, dpi=130, metadata={"Creator": SIGNATURE})


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the name of a figure must end in {join_words(FORMATS, last='or')}.")


def style_series(number: int) -> dict[str, Any]:
    """The look of one of several unordered series. Dashes take over when the colours run out."""
    return {"color": PALETTE[number % len(PALETTE)], "linestyle": _DASHES[number // len(PALETTE) % len(_DASHES)]}


def pick_ramp(count: int) -> Sequence[Any]:
    """Colours for an ordered series, from dark to light."""
    return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.88, count)))


def shorten(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def pick_visible(values: np.ndarray) -> np.ndarray:
    """The positions worth drawing: of a long series, the lowest and the highest in each short stretch."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    width = len(values) // (_MOST_POINTS // 4)
    stretches = values[: len(values) // width * width].reshape(-1, width)
    starts = np.arange(len(stretches)) * width
    ends = [0, *range(stretches.size, len(values)), len(values) - 1]
    return np.unique(np.concatenate([ends, starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]))

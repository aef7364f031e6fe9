"""Cards to sort, which the task and its model share. A deck has a row for each dimension: the pile that matches."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deltarule.core.errors import InputError
from deltarule.files.text import read_text

Cards = str | Path | Sequence[str]

PILES = (1, 2, 3, 4)
DIMENSIONS = ("colour", "form", "number")
_COLOURS, _FORMS = "rgyb", "tsxc"  # of the four key cards: red triangle, green star, yellow cross, blue circle
_WORD = re.compile(r'[^\s,;"]+')


def shuffle_deck(length: int, rng: np.random.Generator) -> np.ndarray:
    """Every combination of colour, form and number once, in a random order, and then again in another."""
    cards = np.array(list(itertools.product(PILES, repeat=len(DIMENSIONS))))
    return np.concatenate([rng.permutation(cards) for _ in range(0, length, len(cards))])[:length].T


def read_deck(cards: Cards) -> np.ndarray:
    """From cards such as `2rc,3bs`, as text or a list, or from the path of an answer sheet."""
    if isinstance(cards, Path) or (isinstance(cards, str) and not re.match(r"\s*\d[A-Za-z]{2}([\s,]|$)", cards)):
        return _read_answer_sheet(Path(cards))
    listed = _WORD.findall(cards) if isinstance(cards, str) else [str(card) for card in np.atleast_1d(cards)]
    listed = [card.lower() for card in listed]
    for card in listed or [""]:
        if not re.fullmatch(f"[1-4][{_COLOURS}][{_FORMS}]", card):
            raise InputError(
                f'The setting cards has "{card}". Write each card as its number, its colour (r, g, y, b) and its form '
                "(t for triangle, s star, x cross, c circle), as in 2rc,3bs."
            )
    return np.array([[_COLOURS.index(card[1]) + 1, _FORMS.index(card[2]) + 1, int(card[0])] for card in listed]).T


def _read_answer_sheet(path: Path) -> np.ndarray:
    """hBayesDM's layout: a column for each card, and the rows Color, Form and Number."""
    if not path.is_file():
        raise InputError(f'The setting cards is "{path}", which is neither a file nor a list of cards such as 2rc,3bs.')
    rows: dict[str, list[int]] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        name, *piles = _WORD.findall(line.lower().replace("color", "colour")) or [""]
        if name in DIMENSIONS:
            if name in rows:
                raise InputError(f"{path}, line {number}: this is a second row for {name}. Keep one of them.")
            if wrong := [pile for pile in piles if pile not in map(str, PILES)]:
                raise InputError(f'{path}, line {number}: found "{wrong[0]}", expected a pile from 1 to 4.')
            rows[name] = list(map(int, piles))
    lengths = [len(rows.get(name, ())) for name in DIMENSIONS]
    if not 0 < min(lengths) == max(lengths):
        raise InputError(
            f"{path}: an answer sheet needs rows that begin with Color, Form and Number, each with the matching pile "
            f"for every card. Here they have {lengths[0]}, {lengths[1]} and {lengths[2]} piles."
        )
    return np.array([rows[name] for name in DIMENSIONS])

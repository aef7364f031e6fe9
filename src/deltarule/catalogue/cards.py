"""Cards to sort, which the task and its model share."""

import re
from collections.abc import Sequence

import numpy as np

from deltarule.core.errors import InputError

PILES = (1, 2, 3, 4)
DIMENSIONS = ("colour", "form", "number")
_COLOURS, _FORMS = "rgyb", "tsxc"  # of the four key cards: red triangle, green star, yellow cross, blue circle
# The test's standard order (Heaton et al., 1993): each of the 64 cards once, as number, colour and form.
STANDARD_DECK = (
    "1gt 4rx 2bt 1rc 4gs 1yx 4bt 3rc 4gx 2yc 1bs 3rt 2bx 1ys 3gt 4bc 2rs 3yc 4rt 1yc 2bs 3gx 2ys 3bt 4rs 2yt 3bx 4rc "
    "2gs 1rx 4gc 1rs 3bc 4yx 1gs 4yt 2bc 3ys 1gc 4bx 1rt 3bs 4yc 2gt 3rs 2yx 1bc 3yt 2gx 4ys 1bt 3gs 2rc 4gt 1bx 3gc "
    "2rx 1yt 3rx 2gc 4bs 3yx 2rt 1gx"
)


def match_piles(cards: str | Sequence[str]) -> np.ndarray:
    """For colour, form and number, the pile that matches each card."""
    listed = re.findall(r"[^\s,]+", cards.lower()) if isinstance(cards, str) else [str(card).lower() for card in cards]
    for card in listed or [""]:
        if not re.fullmatch(f"[1-4][{_COLOURS}][{_FORMS}]", card):
            raise InputError(
                f'The setting cards has "{card}". Write each card as its number, its colour (r, g, y, b) and its form '
                "(t for triangle, s star, x cross, c circle), as in 1gt,4rx,2bt."
            )
    return np.array([[_COLOURS.index(card[1]) + 1, _FORMS.index(card[2]) + 1, int(card[0])] for card in listed]).T

"""The Wisconsin card sorting test, and its model of sequential learning."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltarule.catalogue.parts import share, zero_or_one
from deltarule.core.errors import InputError, check_whole
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Beta, LogNormal
from deltarule.language.model import Model, Task
from deltarule.language.published import Published
from deltarule.language.task_trial import TaskTrial
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule

_PILES = (1, 2, 3, 4)
_DIMENSIONS = ("colour", "form", "number")
_COLOURS, _FORMS = "rgyb", "tsxc"  # of the four key cards: red triangle, green star, yellow cross, blue circle
_FLOOR = 0.0001
# The test's standard order (Heaton et al., 1993): each of the 64 cards once, as number, colour and form.
STANDARD_DECK = (
    "1gt 4rx 2bt 1rc 4gs 1yx 4bt 3rc 4gx 2yc 1bs 3rt 2bx 1ys 3gt 4bc 2rs 3yc 4rt 1yc 2bs 3gx 2ys 3bt 4rs 2yt 3bx 4rc "
    "2gs 1rx 4gc 1rs 3bc 4yx 1gs 4yt 2bc 3ys 1gc 4bx 1rt 3bs 4yc 2gt 3rs 2yx 1bc 3yt 2gx 4ys 1bt 3gs 2rc 4gt 1bx 3gc "
    "2rx 1yt 3rx 2gc 4bs 3yx 2rt 1gx"
)


def matching_piles(cards: str | Sequence[str]) -> np.ndarray:
    """For colour, form and number, the pile that matches each card."""
    listed = re.findall(r"[^\s,]+", cards.lower()) if isinstance(cards, str) else [str(card).lower() for card in cards]
    for card in listed or [""]:
        if not re.fullmatch(f"[1-4][{_COLOURS}][{_FORMS}]", card):
            raise InputError(
                f'The setting cards has "{card}". Write each card as its number, its colour (r, g, y, b) and its form '
                "(t for triangle, s star, x cross, c circle), as in 1gt,4rx,2bt."
            )
    return np.array([[_COLOURS.index(card[1]) + 1, _FORMS.index(card[2]) + 1, int(card[0])] for card in listed]).T


class CardSorting(Task):
    """Sort cards onto four piles by colour, form or number, under a rule that changes unannounced (Berg, 1948).

    It shows the pile that matches the card in `colour`, `form` and `number`, the `rule` (1 to 3, in that order) and
    `outcome` (1 if right, else 0), for 128 trials.

    Args:
        criterion: The rule changes after this many right answers in a row.
        cards: Their order, as in 1gt,4rx (one green triangle, four red crosses). By default the standard one.
    """

    options = _PILES
    _rule = State(0)
    _streak = State(0)

    def __init__(self, criterion: int = 10, cards: str | Sequence[str] | None = None) -> None:
        check_whole("criterion", criterion, 1)
        self.criterion, self.piles = criterion, matching_piles(STANDARD_DECK if cards is None else cards)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame(self.piles.T[np.arange(trials or 128) % self.piles.shape[1]], columns=_DIMENSIONS)

    def step(self, trial: TaskTrial) -> None:
        is_right = trial.response() + 1 == np.stack([trial[name] for name in _DIMENSIONS])[self._rule]
        trial.show(rule=self._rule + 1, outcome=is_right)
        streak = np.where(is_right, self._streak + 1, 0)
        self._rule, self._streak = (self._rule + (streak == self.criterion)) % 3, streak % self.criterion


class SequentialLearning(Model):
    """Attention to colour, form and number shifts towards what explains the feedback (Bishara et al., 2010).

        P(pile) is proportional to the sum of attention^d over the dimensions on which it matches the card
        signal = attention on the dimensions that agree with the feedback, rescaled to sum to 1
        attention += rate x (signal - attention),  at r after a right answer and p after a wrong one

    Probabilities and attention have a floor of 0.0001. Feedback that no rule could have given has likelihood 0; it
    means that the cards were not in the order assumed.

    Columns: `choice` (pile 1 to 4) and `outcome` (1 if right, else 0), with a row for every card dealt. If there are
    columns colour, form and number, each with the pile that matches the card, they replace the order of cards.

    Args:
        cards: Their order, as in 1gt,4rx (one green triangle, four red crosses). By default the standard one.
    """

    usual_task = "card_sorting"

    r = share("how far attention shifts after a right answer", typical=Beta(6, 2))
    p = share("how far it shifts after a wrong one", typical=Beta(4, 3))
    d = Param(
        0, None, unit="none", typical=LogNormal(0, 0.4), hbayesdm=Published(0, 5), meaning="consistency of choices"
    )
    outcome = zero_or_one("wrong or right")
    colour = form = number = Column(values=_PILES, meaning="the pile that matches the card")
    _attention = State(1 / 3, per=3)
    _has_begun = State(0.0)

    def __init__(self, cards: str | Sequence[str] | None = None) -> None:
        self.cards, self._piles = cards, matching_piles(STANDARD_DECK if cards is None else cards).tolist()

    def step(self, trial: Trial) -> None:
        is_listed = all(trial.has(name) is not False for name in _DIMENSIONS)
        piles = np.stack([trial[name] for name in _DIMENSIONS] if is_listed else list(map(trial.in_turn, self._piles)))
        attention = self._attention
        trial.record(**{f"attention_{name}": value for name, value in zip(_DIMENSIONS, attention, strict=True)})
        weights = np.where(self._has_begun, np.exp(self.d * np.log(attention)), attention)
        support = np.stack([np.sum(np.where(piles == pile, weights, 0.0)) for pile in _PILES])
        floored = (1 - 2 * _FLOOR) * support + _FLOOR
        total = (1 - 2 * _FLOOR) * np.sum(weights) + 4 * _FLOOR
        chances = np.where(self._has_begun, floored * (1 / total), np.maximum(support, _FLOOR))
        choice = trial.choose(probabilities=chances, options=_PILES)

        is_matched = piles == choice + 1
        expected = np.sum(np.where(is_matched, attention, 0.0)) / np.sum(attention)
        trial.record(expected=expected, error=trial.outcome - expected)
        signal = np.where(is_matched == trial.outcome, attention, 0.0)
        trial.require(np.sum(signal) > 0)
        shifted = delta_rule(attention, signal * (1 / np.sum(signal)), np.where(trial.outcome == 1, self.r, self.p))
        self._attention, self._has_begun = shifted * ((1 - 2 * _FLOOR) / np.sum(shifted)) + _FLOOR, 1.0

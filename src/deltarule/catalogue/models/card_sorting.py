"""Sequential learning in the Wisconsin card sorting test."""

import numpy as np

from deltarule.catalogue.cards import DIMENSIONS, PILES, Cards, read_deck
from deltarule.catalogue.models.parts import declare_binary, declare_share
from deltarule.core.advice import advise
from deltarule.core.errors import InputError
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Beta, LogNormal
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule

_FLOOR = 0.0001


class SequentialLearning(Model):
    """Attention to colour, form and number shifts towards what explains the feedback (Bishara et al., 2010).

        P(pile) is proportional to the sum of attention^d over the dimensions on which it matches the card
        signal = attention on the dimensions that agree with the feedback, rescaled to sum to 1
        attention += rate x (signal - attention),  at r after a right answer and p after a wrong one

    Probabilities and attention have a floor of 0.0001. Feedback that no rule could have given has likelihood 0; it
    means that the cards were not in the order assumed.

    Columns: `choice` (pile 1 to 4) and `outcome` (1 if right, else 0), with a row for every card dealt. Without the
    setting cards, also `colour`, `form` and `number`, each with the pile that matches the card. Where the trials have
    those three, they are used in any case.

    Args:
        cards: Their order, as in 2rc,3bs (two red circles, three blue stars), or the path of your copy of hBayesDM's
            wcs_answersheet.txt.
    """

    required_columns: tuple[str, ...] = ("choice", "outcome")
    usual_task = "card_sorting"

    r = declare_share("how far attention shifts after a right answer", typical=Beta(6, 2))
    p = declare_share("how far it shifts after a wrong one", typical=Beta(4, 3))
    d = Param(
        0, None, unit="none", typical=LogNormal(0, 0.4), hbayesdm=Published(0, 5), meaning="consistency of choices"
    )
    outcome = declare_binary("wrong or right")
    colour = form = number = Column(values=PILES, meaning="the pile that matches the card")
    _attention = State(1 / 3, per=3)
    _has_begun = State(0.0)

    def __init__(self, cards: Cards | None = None) -> None:
        self.cards, self._deck = cards, [] if cards is None else read_deck(cards).tolist()
        if cards is None:
            self.required_columns += DIMENSIONS

    def step(self, trial: Trial) -> None:
        piles, attention = self._read_card(trial), self._attention
        trial.record(**{f"attention_{name}": value for name, value in zip(DIMENSIONS, attention, strict=True)})
        weights = np.where(self._has_begun, np.exp(self.d * np.log(attention)), attention)
        support = np.stack([np.sum(np.where(piles == pile, weights, 0.0)) for pile in PILES])
        floored = (1 - 2 * _FLOOR) * support + _FLOOR
        total = (1 - 2 * _FLOOR) * np.sum(weights) + 4 * _FLOOR
        chances = np.where(self._has_begun, floored * (1 / total), np.maximum(support, _FLOOR))
        choice = trial.choose(probabilities=chances, options=PILES)

        is_matched = piles == choice + 1
        expected = np.sum(np.where(is_matched, attention, 0.0)) / np.sum(attention)
        trial.record(expected=expected, error=trial.outcome - expected)
        signal = np.where(is_matched == trial.outcome, attention, 0.0)
        trial.require(np.sum(signal) > 0)
        shifted = delta_rule(attention, signal * (1 / np.sum(signal)), np.where(trial.outcome == 1, self.r, self.p))
        self._attention, self._has_begun = shifted * ((1 - 2 * _FLOOR) / np.sum(shifted)) + _FLOOR, 1.0

    def _read_card(self, trial: Trial) -> Quantity:
        """The pile that matches it in each dimension."""
        if all(trial.has(name) is not False for name in DIMENSIONS):
            return np.stack([trial[name] for name in DIMENSIONS])
        if self.cards is None:
            fix = advise("--set cards=wcs_answersheet.txt", 'dr.model("wcs_sql", cards="wcs_answersheet.txt")')
            raise InputError(
                "wcs_sql must know which cards were dealt. Give the trials columns colour, form and number, each with "
                f"the pile that matches the card, or name your own copy of hBayesDM's answer sheet: {fix}. That "
                "setting also takes the cards in order, as in 2rc,3bs."
            )
        return np.stack(list(map(trial.in_turn, self._deck)))

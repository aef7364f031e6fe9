"""Sorting cards by a rule that changes."""

import numpy as np
import pandas as pd

from deltarule.catalogue.cards import DIMENSIONS, PILES, Cards, read_deck, shuffle_deck
from deltarule.core.errors import check_whole
from deltarule.files.inputs import recording_inputs
from deltarule.language.declarations import State
from deltarule.language.model import Task
from deltarule.language.task_trial import TaskTrial


class CardSorting(Task):
    """Sort cards onto four piles by colour, form or number, under a rule that changes unannounced (Berg, 1948).

    It shows the pile that matches the card in `colour`, `form` and `number`, the `rule` (1 to 3, in that order) and
    `outcome` (1 if right, else 0), for 128 trials.

    Args:
        criterion: The rule changes after this many right answers in a row.
        cards: Their order, as in 2rc,3bs (two red circles, three blue stars), or the path of an answer sheet like
            hBayesDM's. By default all 64 cards are shuffled, and everyone gets that order.

    Example:
        >>> trials = dr.simulate("wcs_sql", dr.tasks.CardSorting(criterion=6), subjects=2)
        >>> len(trials)
        256
    """

    options = PILES
    _rule = State(0)
    _streak = State(0)

    def __init__(self, criterion: int = 10, cards: Cards | None = None) -> None:
        check_whole("criterion", criterion, 1)
        with recording_inputs() as files:
            self.criterion, self._deck = criterion, None if cards is None else read_deck(cards)
        self._input_files = tuple(files)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        length = trials or 128
        deck = shuffle_deck(length, rng) if self._deck is None else self._deck
        return pd.DataFrame(deck.T[np.arange(length) % deck.shape[1]], columns=DIMENSIONS)

    def step(self, trial: TaskTrial) -> None:
        is_right = trial.response() + 1 == np.stack([trial[name] for name in DIMENSIONS])[self._rule]
        trial.show(rule=self._rule + 1, outcome=is_right)
        streak = np.where(is_right, self._streak + 1, 0)
        self._rule, self._streak = (self._rule + (streak == self.criterion)) % 3, streak % self.criterion

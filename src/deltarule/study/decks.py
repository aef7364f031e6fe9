"""Decks of cards in a fixed order, as in most versions of the Iowa gambling task, recovered from people's own draws."""

import numpy as np
import pandas as pd

from deltarule.data import Trials
from deltarule.language.binding import Binding
from deltarule.language.declarations import State
from deltarule.language.model import Task
from deltarule.language.task_trial import TaskTrial

_LEAST_AGREEMENT = 0.95  # of the cards that people drew with the commonest at that place in the deck
_FEWEST_DRAWS = 5  # of each card on average, for that agreement to mean anything


class FixedDecks(Task):
    """`cards` has an array (decks, places) for each column shown. A deck starts again after its `lengths`."""

    _drawn = State(0, per="option")

    def __init__(self, cards: dict[str, np.ndarray], lengths: np.ndarray, options: tuple[str, ...]) -> None:
        self.columns, self.options, self.lengths = list(cards), options, lengths
        self.cards = np.array(list(cards.values()))

    def step(self, trial: TaskTrial) -> None:
        deck = trial.response()
        place = self._drawn[deck]
        trial.show(**{name: self.cards[at][deck][place] for at, name in enumerate(self.columns)})
        self._drawn[deck] = (place + 1) % self.lengths[deck]


def recover_decks(data: Trials, binding: Binding) -> FixedDecks | None:
    """None unless nearly everyone's nth card from a deck was the same."""
    columns = [name for name in ("gain", "loss") if data.has(name)]
    if list(binding.choices) != ["choice"] or len(columns) < 2:
        return None
    options = binding.choices["choice"]
    draws = pd.DataFrame({"run": np.cumsum(data.resets()), "deck": data.codes("choice", options, response=True)})
    draws = draws.assign(**{name: data.numbers(name) for name in columns}).query("deck >= 0").dropna()
    draws["place"] = draws.groupby(["run", "deck"]).cumcount()
    counts = draws.groupby(["deck", "place", *columns]).size().rename("count").reset_index()
    cards = counts.sort_values("count", kind="stable").drop_duplicates(["deck", "place"], keep="last")
    is_fixed = cards["count"].sum() >= _LEAST_AGREEMENT * len(draws) and len(draws) >= _FEWEST_DRAWS * len(cards)
    if not is_fixed or cards["deck"].nunique() < len(options):
        return None
    tables = {name: cards.pivot_table(name, "deck", "place", fill_value=0).to_numpy(float) for name in columns}
    return FixedDecks(tables, cards.groupby("deck").size().to_numpy(), options)

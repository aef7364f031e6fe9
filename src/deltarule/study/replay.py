"""The user's own trials as a task, where they say what would have happened after any response."""

import numpy as np
import pandas as pd

from deltarule.data import Trials
from deltarule.language.binding import Binding
from deltarule.language.model import Task
from deltarule.language.task_trial import TaskTrial

_LEAST_AGREEMENT = 0.95  # between the rewards received and those that the columns promise


def tabulate_by_role(data: Trials, names: list[str]) -> pd.DataFrame:
    """The rows in trial order, with each of these columns also under the name that models know it by."""
    table = data.table().take(data.order).reset_index(drop=True)
    return table.assign(**{name: table[data.column_of(name)] for name in ["subject", *names] if data.has(name)})


class Replay(Task):
    """Each simulated subject gets the trials of one real player, in `players`, by position in `offsets`."""

    def __init__(self, data: Trials, binding: Binding, offsets: np.ndarray, players: np.ndarray) -> None:
        self.payoffs = find_payoff_columns(data, binding)
        self.response = next(iter(binding.choices), "")
        self.options = binding.options if binding.choices else 2
        conditions = [column for entry in binding.free for column in entry.param.conditions]
        names = [name for name in dict.fromkeys([*binding.read, *conditions, "session"]) if data.has(name)]
        made_anew = {*binding.responses, "trial", "reward"} if self.payoffs else {*binding.responses, "trial"}
        names = [name for name in names if name not in made_anew]
        table = tabulate_by_role(data, names)[names]
        table = table.assign(**{f"_pays_{at}": data.numbers(name) for at, name in enumerate(self.payoffs)})
        if data.reset is not None:
            table = table.assign(session=np.cumsum(data.resets()))
        lengths = np.diff(offsets)[players]
        rows = np.repeat(offsets[players] - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        self.planned = table.take(rows).assign(subject=np.arange(len(players)).repeat(lengths))

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        return self.planned

    def step(self, trial: TaskTrial) -> None:
        if self.payoffs:
            paid = [trial[f"_pays_{at}"] for at in range(len(self.payoffs))]
            trial.show(reward=np.choose(trial.response(self.response), paid))


def find_payoff_columns(data: Trials, binding: Binding) -> list[str]:
    """The columns that say what each option would have paid, if the rewards received bear them out."""
    if len(binding.choices) != 1 or not data.has("reward") or data.is_text("reward"):
        return []
    ((column, options),) = binding.choices.items()
    for names in ([f"reward_{option}" for option in options], [f"reward_{at + 1}" for at in range(len(options))]):
        if all(data.has(name) and not data.is_text(name) for name in names):
            chosen, received = data.codes(column, options, response=True), data.numbers("reward")
            paid = np.column_stack([data.numbers(name) for name in names])[np.arange(len(data)), chosen]
            if np.isclose(paid, received)[(chosen >= 0) & ~np.isnan(received)].mean() > _LEAST_AGREEMENT:
                return names
    return []


def can_replay(data: Trials, binding: Binding) -> bool:
    """With cues, as in conditioning, what happens does not depend on the response."""
    return "cues" in binding.read or (bool(find_payoff_columns(data, binding)) and "forgone_reward" not in binding.read)

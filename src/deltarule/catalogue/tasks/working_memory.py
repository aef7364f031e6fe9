"""Learning the right action for few or many stimuli at once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltarule.catalogue.tasks.parts import build_schedule, shuffle_in_rounds
from deltarule.core.errors import check_whole
from deltarule.language.model import USUAL_SUBJECTS, Task
from deltarule.language.task_trial import TaskTrial


class WorkingMemory(Task):
    """In each block, find which of three actions is right for each of a few new stimuli (Collins & Frank, 2012).

    It shows `block`, `set_size`, `stimulus`, `correct_action` and `reward` (1 if right, else 0). By default it goes
    through the set sizes three times.

    Args:
        set_sizes: The number of stimuli in each block, in turn.
        repeats: How often a block shows each stimulus.

    Example:
        >>> trials = dr.simulate("rlwm", dr.tasks.WorkingMemory(set_sizes=[2, 4]), subjects=2)
        >>> sorted(set(trials["set_size"]))
        [2, 4]
    """

    options = 3

    def __init__(self, set_sizes: Sequence[int] = (3, 6, 2, 5, 4), repeats: int = 12) -> None:
        self.set_sizes, self.repeats = np.atleast_1d(set_sizes).tolist(), repeats
        check_whole("repeats", repeats, 1)
        for size in self.set_sizes or [0]:
            check_whole("each of set_sizes", size, 1, 1000)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        people, one_round = subjects or USUAL_SUBJECTS, sum(self.set_sizes) * self.repeats
        length, blocks = trials or 3 * one_round, []
        for block, size in enumerate(self.set_sizes * -(-length // one_round), start=1):
            stimulus = shuffle_in_rounds(size, people, size * self.repeats, rng)
            right = np.take_along_axis(rng.integers(3, size=(people, size)), stimulus, axis=1)
            blocks.append(np.stack(np.broadcast_arrays(block, size, stimulus + 1, right + 1)))
        columns = np.concatenate(blocks, axis=2)[:, :, :length]
        return build_schedule(dict(zip(("block", "set_size", "stimulus", "correct_action"), columns, strict=True)))

    def step(self, trial: TaskTrial) -> None:
        trial.show(reward=trial.response() + 1 == trial.correct_action)

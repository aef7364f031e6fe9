"""The Iowa gambling task."""

import numpy as np
import pandas as pd

from deltarule.language.model import Task
from deltarule.language.task_trial import TaskTrial


class IowaGambling(Task):
    """The Iowa gambling task: four decks, of which the two that pay more lose in the long run (Bechara et al., 1994).

    Decks 1 and 2 pay 100 a card and lose 125 on average; decks 3 and 4 pay 50 and lose 25. Losses come on half the
    cards of decks 1 and 3, and on a tenth of the others', at random. It shows `gain`, `loss` and their sum as
    `reward`, for 100 trials.

    Example:
        >>> trials = dr.simulate("igt_orl", dr.tasks.IowaGambling(), subjects=2)
        >>> sorted(set(trials["gain"]))
        [50, 100]
    """

    options = 4
    gain = np.array([100, 100, 50, 50])
    loss_rate = np.array([0.5, 0.1, 0.5, 0.1])
    middle_loss = np.array([250, 1250, 50, 250])
    loss_step = np.array([100, 0, 25, 0])

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame(index=range(trials or 100))

    def step(self, trial: TaskTrial) -> None:
        deck = trial.response()
        size = self.middle_loss[deck] + self.loss_step[deck] * (trial.integer(3) - 1)
        loss = -size * trial.bernoulli(self.loss_rate[deck])
        trial.show(gain=self.gain[deck], loss=loss, reward=self.gain[deck] + loss)

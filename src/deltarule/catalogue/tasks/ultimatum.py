"""The ultimatum game from the responder's side."""

import numpy as np
import pandas as pd

from deltarule.catalogue.settings import check_number
from deltarule.catalogue.tasks.parts import build_schedule
from deltarule.language.model import USUAL_SUBJECTS, Task


class Ultimatum(Task):
    """Offers of a share of 20, to accept or reject, whose mean changes halfway (Xiang et al., 2013).

    It shows `offer`, a whole number, for 60 trials.

    Args:
        first_mean: The mean offer in the first half.
        second_mean: In the second half.
        sd: The offers' standard deviation.

    Example:
        >>> trials = dr.simulate("ug_delta", dr.tasks.Ultimatum(5, 9, sd=0), subjects=2)
        >>> sorted(set(trials["offer"]))
        [5, 9]
    """

    options = (0, 1)

    def __init__(self, first_mean: float = 4, second_mean: float = 8, sd: float = 1.5) -> None:
        self.means = check_number("first_mean", first_mean, 0, 20), check_number("second_mean", second_mean, 0, 20)
        self.sd = check_number("sd", sd, 0)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        length = trials or 60
        means = np.where(np.arange(length) < length / 2, *self.means)
        offers = rng.normal(means, self.sd, (subjects or USUAL_SUBJECTS, length))
        return build_schedule({"offer": offers.round().clip(0, 20).astype(int)})

"""A small study of conditioning, for models that learn about cues."""

import numpy as np
import pandas as pd

from deltarule.catalogue.tasks.parts import build_schedule, shuffle_in_rounds
from deltarule.language.model import USUAL_SUBJECTS, Task


class Blocking(Task):
    """Cue A is rewarded and C is not; then the compounds AB and CD both are, and every cue is tested (Kamin, 1969).

    It shows `phase`, `cues` and `reward` (0 or 1), for 120 trials: a third for each phase.

    Example:
        >>> trials = dr.simulate("rescorla_wagner", dr.tasks.Blocking(), subjects=2)
        >>> sorted(set(trials.query("phase == 2")["cues"]))
        ['AB', 'CD']
    """

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        length = trials or 120
        kind = shuffle_in_rounds(4, subjects or USUAL_SUBJECTS, length, rng)
        phase = np.broadcast_to(3 * np.arange(length) // length, kind.shape)
        cues = np.array([["A", "A", "C", "C"], ["AB", "AB", "CD", "CD"], ["A", "B", "C", "D"]])
        rewards = np.array([[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]])
        return build_schedule({"phase": phase + 1, "cues": cues[phase, kind], "reward": rewards[phase, kind]})

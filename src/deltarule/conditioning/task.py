"""A design as a task, so that simulated people can take part in it."""

from typing import Any

import numpy as np
import pandas as pd

from deltarule.conditioning.design import Order
from deltarule.conditioning.sources import design_from
from deltarule.core.errors import InputError
from deltarule.engine.simulation import MOST_SIMULATED_TRIALS, USUAL_SUBJECTS
from deltarule.language.model import Task


class ConditioningTask(Task):
    """Shows the cues and rewards of a design. Subjects join its groups in turn, each with their own random orders.

    Args:
        design: As for `dr.condition`.
        order: Within a phase: "listed", "interleaved" or "random".
    """

    options = ("no", "yes")

    def __init__(self, design: Any, order: Order = "listed") -> None:
        self.design = design_from(design, order)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        design, count = self.design, subjects or USUAL_SUBJECTS
        groups = [group for group in design.groups if design.length(group)]
        longest = max(map(design.length, groups))
        if trials not in (None, longest):
            raise InputError(
                f"The design settles the number of trials, which is {longest:,}; {trials:,} were asked for."
            )
        if count * longest > MOST_SIMULATED_TRIALS:
            raise InputError(f"That is more than {MOST_SIMULATED_TRIALS:,} trials in all. Use fewer subjects.")
        joined = [groups[subject % len(groups)] for subject in range(count)]
        lengths = list(map(design.length, joined))
        kinds = np.concatenate([design.sequences(group, 1, rng)[0] for group in joined])
        people = {
            "subject": np.repeat(np.arange(1, count + 1), lengths),
            "group": pd.Categorical(joined).repeat(lengths),
            "phase": np.concatenate([design.phase_numbers(group) for group in joined]),
            "trial": np.concatenate([np.arange(1, length + 1) for length in lengths]),
        }
        shown = design.type_table().astype({"cues": "category"}).take(kinds).reset_index(drop=True)
        return pd.DataFrame(people).join(shown)

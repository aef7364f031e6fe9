"""A design as a task, so that simulated people can take part in it."""

import math

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.design import Design
from deltarule.catalogue.designs.notation import Notation, Order
from deltarule.catalogue.designs.sources import read_design
from deltarule.core.errors import InputError
from deltarule.files.inputs import recording_inputs
from deltarule.language.model import USUAL_SUBJECTS, Task

MOST_ROWS = 50_000_000
# Single cues and compounds, each learnt and then reversed, so that every part of a model is put to work.
_REVERSALS = "rand/15A+/15BC+/15C- | rand/15A-/15B-/15C+ | rand/15AB+/15AC-/15B+"


class ConditioningTask(Task):
    """Any conditioning design. Subjects join its groups in turn, each with their own random orders.

    It shows `group`, `phase`, `cues` and `reward`, which is missing on a probe. A design settles its own length.

    Args:
        design: As for `dr.condition`. By default, three phases in which three cues and their compounds are reversed.
        order: Within a phase: listed, interleaved or random. By default, as the notation has it.
        notation: palms or calmr, where the design could be either.
        outcome: The stimulus that is the outcome, in calmr's notation.
        context: A cue to add to every trial.
        configural: Whether each compound has a cue of its own.

    Example:
        >>> task = dr.ConditioningTask("rand/10A+/10B-")
        >>> truth = {"salience": 0.2, "baseline": 10, "sensitivity": 80, "noise": 8}
        >>> len(dr.simulate("rescorla_wagner", task, truth, subjects=3))
        60
    """

    options = ("no", "yes")

    def __init__(
        self,
        design: object = None,
        order: Order | None = None,
        notation: Notation | None = None,
        outcome: str = "US",
        context: str | None = None,
        configural: bool = False,
    ) -> None:
        self._is_given = design is not None
        source = _REVERSALS if design is None else design
        with recording_inputs() as files:
            self.design = read_design(source, order, notation, outcome, context, configural)
        self._input_files = tuple(sorted(files))
        for kind in self.design.types:
            if kind.is_doubled or dict(kind.settings).keys() - {"asymptote"}:
                raise InputError(
                    f"A task shows cues and rewards, and cannot change a learner's parameters as the phase with {kind} "
                    "does. Remove ++ and the phase's settings, or use dr.condition."
                )

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        design, count = self.design, subjects or USUAL_SUBJECTS
        groups = [group for group in design.groups if design.count_trials(group)]
        longest = max(map(design.count_trials, groups))
        if self._is_given and trials not in (None, longest):
            raise InputError(
                f"The design settles the number of trials, which is {longest:,}; {trials:,} were asked for."
            )
        sizes = np.array([len(kind.steps) for kind in design.types])
        if count * (trials or longest) * int(sizes.max()) > MOST_ROWS:
            raise InputError(f"That is more than {MOST_ROWS:,} trials in all. Use fewer subjects.")
        joined = [groups[subject % len(groups)] for subject in range(count)]
        rounds = math.ceil((trials or 1) / longest)  # the default design starts again if more trials are asked for
        orders = [np.concatenate([design.order_trials(group, rng) for _ in range(rounds)])[:trials] for group in joined]
        kinds, lengths = np.concatenate(orders), [sizes[order].sum() for order in orders]
        phases = np.concatenate([np.tile(design.number_phases(group), rounds)[:trials] for group in joined])
        people = {
            "subject": np.repeat(np.arange(1, count + 1), lengths),
            "group": pd.Categorical(joined).repeat(lengths),
            "phase": phases.repeat(sizes[kinds]),
            "trial": np.concatenate([np.arange(1, length + 1) for length in lengths]),
        }
        # From a row of the study to its row among the steps of every kind.
        shifts = np.cumsum(sizes)[kinds] - np.cumsum(sizes[kinds])
        rows = np.arange(sum(lengths)) + shifts.repeat(sizes[kinds])
        return pd.DataFrame(people).join(_tabulate_steps(design).take(rows).reset_index(drop=True))


def _tabulate_steps(design: Design) -> pd.DataFrame:
    """The rows of every kind of trial, as a trial file would have them."""
    are_letters = all(len(cue) == 1 and cue.isupper() for cue in design.cues)
    rows = []
    for kind in design.types:
        for step in kind.steps:
            # A lone name in capitals gets a separator too, or its letters would be read as cues.
            names = f"{step.cues[0]}+" if len(step.cues) == 1 and step.cues[0].isupper() else "+".join(step.cues)
            reward = np.nan if kind.is_probe else step.reward * dict(kind.settings).get("asymptote", 1)
            timing = {name: int(getattr(step, name)) for name in design.timing}
            rows.append({"cues": "".join(step.cues) if are_letters else names, "reward": reward, **timing})
    return pd.DataFrame(rows).astype({"cues": "category"})

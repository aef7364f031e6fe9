"""What studies of recovery and of power share: simulated trials, read and fingerprinted."""

from collections.abc import Sequence

import pandas as pd

from deltarule.core.labels import to_label
from deltarule.data import Trials, read
from deltarule.engine.task_tracing import list_options, sort_options
from deltarule.inference.problem import Problem
from deltarule.language.model import Task
from deltarule.simulation.studies import SimulatedStudy
from deltarule.study.checkpoints import compute_fingerprint

MOST_STUDIES = 100_000


def read_simulated(table: pd.DataFrame, task: Task) -> Trials:
    """With all the task's options: in a small study, some may never have been chosen."""
    options = list_options(task)
    is_short = "choice" in table and set(map(to_label, table["choice"].dropna().unique())) < set(options)
    return read(table, options=sort_options(options) if is_short else None)


def fingerprint_study(simulated: SimulatedStudy, problems: Sequence[Problem]) -> str:
    """What is compiled covers whatever a `step` reads, and the trials cover whatever a task's `schedule` does."""
    scoring = [problem.scored.fingerprint for problem in problems]
    return compute_fingerprint(simulated.simulation.fingerprint, scoring, simulated.trials, simulated.truth)

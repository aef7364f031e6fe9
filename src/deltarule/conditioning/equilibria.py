"""Where Rescorla-Wagner learning settles (Danks, 2003).

The expected change is zero at the weighted least-squares solution for the outcomes in terms of the cues.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.sources import read_design
from deltarule.catalogue.lookup import resolve_model
from deltarule.conditioning.experiment import build_learners, check_params
from deltarule.conditioning.starting import check_initial
from deltarule.language.model import flatten_entries


def equilibrium(
    design: object,
    params: Mapping[str, Any] | None = None,
    *,
    initial: Mapping[str, float] | None = None,
    outcome: str = "US",
    context: str | None = None,
    configural: bool = False,
) -> pd.DataFrame:
    """The Rescorla-Wagner strengths at which the expected change is zero.

    Each phase's trials are mixed in the proportions of their counts, and go on until learning has settled. Where no
    strengths suit every kind of trial, a run keeps wavering around these, the less the smaller the rates.

    Args:
        design: As for `dr.condition`.
        params: Values for the parameters of "rescorla_wagner".
        initial: The strengths that cues start with in every group, as in `{"A": 0.5}`. The others start at 0.
        outcome: The stimulus that is the outcome, in calmr's notation.
        context: A cue to add to every trial.
        configural: Whether each compound has a cue of its own.

    Returns:
        A row for each group, and a column for each cue.

    Example:
        >>> dr.equilibrium("A+/AX-").round(6).to_dict("records")
        [{'A': 1.0, 'X': -1.0}]
    """
    plan = read_design(design, "listed", None, outcome, context, configural)
    learners, _ = build_learners(
        plan, resolve_model("rescorla_wagner"), check_params(params), check_initial(initial, plan)
    )
    rows = []
    for group, learner in learners.items():
        strengths = np.array([learner.initial.get(cue, 0.0) for cue in plan.cues])
        for phase in plan.groups[group]:
            taught = [(n, kind, step) for n, kind in phase.items if not kind.is_probe for step in kind.steps]
            if not taught:
                continue
            settings = flatten_entries(dict(taught[0][1].settings))
            values: dict[str, Any] = {
                name: settings.get(name.partition("[")[0], x) for name, x in learner.params.items()
            }
            values |= settings
            root = np.sqrt([values[f"salience[{cue}]"] for cue in plan.cues])
            on, off = values["learning_rate"], values["extinction_rate"]
            off = on if isinstance(off, str) else off
            present = np.array([np.isin(plan.cues, step.cues) for *_, step in taught])
            rates = [(2 * on if kind.is_doubled else on) if step.reward else off for _, kind, step in taught]
            weights = np.sqrt(np.multiply([count for count, *_ in taught], rates))
            errors = values["asymptote"] * np.array([step.reward for *_, step in taught]) - present @ strengths
            # Of all the least-squares solutions, learning reaches the nearest, in a distance scaled by the saliences.
            strengths += root * np.linalg.lstsq(weights[:, np.newaxis] * present * root, weights * errors)[0]
        rows.append(strengths)
    return pd.DataFrame(rows, pd.Index(list(plan.groups), name="group"), list(plan.cues))

"""Where Rescorla-Wagner learning settles (Danks, 2003)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.sources import read_design
from deltarule.catalogue.lookup import resolve_model
from deltarule.conditioning.experiment import learners_for
from deltarule.language.model import flatten_entries


def equilibrium(
    design: Any,
    params: Mapping[str, Any] | None = None,
    *,
    outcome: str = "US",
    context: str | None = None,
    configural: bool = False,
) -> pd.DataFrame:
    """The Rescorla-Wagner strengths at which the expected change is zero, with a row for each group.

    Each phase's trials are mixed in the proportions of their counts, and go on until learning has settled. Where no
    strengths suit every kind of trial, a run keeps wavering around these, the less the smaller the rates. The
    arguments are those of `dr.condition`.
    """
    plan = read_design(design, "listed", None, outcome, context, configural)
    rows = []
    for group, learner in learners_for(plan, resolve_model("rescorla_wagner"), params)[0].items():
        strengths = np.zeros(len(plan.cues))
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
            weights = np.sqrt([n * (on * (1 + kind.is_doubled) if step.reward else off) for n, kind, step in taught])
            errors = values["asymptote"] * np.array([step.reward for *_, step in taught]) - present @ strengths
            # Of all the least-squares solutions, learning reaches the nearest, in a distance scaled by the saliences.
            strengths += root * np.linalg.lstsq(weights[:, np.newaxis] * present * root, weights * errors)[0]
        rows.append(strengths)
    return pd.DataFrame(rows, pd.Index(list(plan.groups), name="group"), list(plan.cues))

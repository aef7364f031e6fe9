"""Where Rescorla-Wagner learning settles (Danks, 2003)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.lookup import model_from
from deltarule.conditioning.learner import Learner
from deltarule.conditioning.sources import design_from


def equilibrium(design: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """The Rescorla-Wagner strengths at which the expected change is zero, with a row for each group.

    Each phase's trials are mixed in the proportions of their counts, and go on until learning has settled. Where no
    strengths suit every kind of trial, a run keeps wavering around these, the less the smaller the rates.
    """
    plan = design_from(design)
    values: Mapping[str, Any] = Learner(model_from("rescorla_wagner"), plan, params or {}).params
    root = np.sqrt([values[f"salience[{cue}]"] for cue in plan.cues])
    on, off = values["learning_rate"], values["extinction_rate"]
    rows = []
    for phases in plan.groups.values():
        strengths = np.zeros(len(plan.cues))
        for phase in (phase for phase in phases if phase.items):
            present = np.array([np.isin(plan.cues, kind.cues) for _, kind in phase.items])
            rewards = np.array([kind.reward for _, kind in phase.items])
            rates = np.where(rewards == 0, on if isinstance(off, str) else off, on)
            weights = np.sqrt(rates * [count for count, _ in phase.items])
            errors = values["asymptote"] * rewards - present @ strengths
            # Of all the least-squares solutions, learning reaches the nearest, in a distance scaled by the saliences.
            strengths += root * np.linalg.lstsq(weights[:, np.newaxis] * present * root, weights * errors)[0]
        rows.append(strengths)
    return pd.DataFrame(rows, pd.Index(list(plan.groups), name="group"), list(plan.cues))

"""Strengths that cues have before the first trial."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.design import Design
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.numbers import check_number
from deltarule.language.declarations import State
from deltarule.language.model import Model, get_declarations, get_name


def check_initial(initial: object, design: Design) -> dict[str, float]:
    if initial is None:
        return {}
    if not isinstance(initial, Mapping | pd.Series):
        raise InputError(f"initial must be a dict by cue, such as {{'A': 0.5}}; got {initial!r:.60}.")
    strengths = {str(cue): check_number(f"The initial strength of {cue}", x) for cue, x in initial.items()}
    if unknown := [cue for cue in strengths if cue not in design.cues]:
        raise InputError(
            f'{spell_option("initial").rstrip("=")}: the design has no cue "{unknown[0]}".'
            f"{suggest(unknown[0], design.cues)} Its cues are {join_words(design.cues, most=26)}."
        )
    return strengths


def start_from(model: Model, initial: Mapping[str, float], cues: Sequence[str]) -> Model:
    """A copy whose states begin with these strengths. Other cues start as they would have.

    They go to the state called `strength`, or else to the first that has a public name and an entry for each cue. A
    model that keeps its strengths in another form has a method `split_strengths`, which gives its states' first values.
    """
    states = get_declarations(model, State)
    by_cue = [name for name, state in states.items() if state.axes == ("cue",) and not name.startswith("_")]
    name = "strength" if "strength" in by_cue else next(iter(by_cue), None)
    if hasattr(model, "split_strengths"):
        values = model.split_strengths(np.array([initial.get(cue, 0.0) for cue in cues]))
    elif name and isinstance(usual := states[name].initial, int | float):
        values = {name: np.array([initial.get(cue, usual) for cue in cues], float)}
    else:
        raise _explain_failure(get_name(model))
    started = copy.copy(model)
    vars(started).update({name: replace(states[name], initial=value) for name, value in values.items()})
    return started


def check_start(model: str, initial: Mapping[str, float], strengths: Mapping[str, float]) -> None:
    """A model that works its strengths out from other states may not have begun where it was told to."""
    if not np.allclose([strengths[cue] for cue in initial], list(initial.values())):
        raise _explain_failure(model)


def _explain_failure(model: str) -> InputError:
    return InputError(
        f"{model} does not keep each cue's strength in a state that starts from a number, so it cannot be given "
        "others to start from. Begin the design with a phase that trains those cues."
    )

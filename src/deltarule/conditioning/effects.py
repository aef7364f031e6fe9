"""Which model shows which classic effect, and over what share of its parameters' ranges.

The ranges are covered by a Latin hypercube (McKay, Beckman & Conover, 1979), with a set of parameters in each lane.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.design import Design, Phase
from deltarule.catalogue.designs.sources import read_design
from deltarule.catalogue.lookup import resolve_model
from deltarule.conditioning.classic import MODELS, PHENOMENA, SMALLEST_EFFECT
from deltarule.conditioning.learner import MOST_CORRECTION, RESPONSE, RUNAWAY, WORST, Learner
from deltarule.conditioning.scorecard import Phenomena
from deltarule.conditioning.values import get_bounds, get_parameter_name, is_class_default
from deltarule.core import progress
from deltarule.core.advice import advise, spell_option
from deltarule.core.errors import InputError, check_whole
from deltarule.core.numbers import check_number
from deltarule.core.parallel import count_cores, run_in_threads
from deltarule.core.routing import route_options
from deltarule.files.inputs import recording_inputs
from deltarule.language.declarations import Param
from deltarule.language.model import Model, flatten_entries, get_name, get_parameters, split_entry

MOST_SAMPLES = 100_000
_OPEN_RANGE = 10  # an open range runs from the reference value over this, to the value times this

Range = tuple[float, float]


@recording_inputs()
def phenomena(
    models: object = (),
    params: Mapping[str, Any] | None = None,
    *,
    ranges: Mapping[str, Range] | None = None,
    only: bool = False,
    samples: int = 1000,
    seed: int = 0,
    cores: int | None = None,
) -> Phenomena:
    """Run models through 23 classic experiments.

    Args:
        models: One or several, each of which gets a column beside the ten standard models.
        params: Reference values for those of `models` that have the parameter; without `models`, for the ten.
        ranges: The lowest and highest value to sample, by parameter, for the same models. By default, the declared
            bounds; for an open range, from a tenth of the reference value to ten times it.
        only: Leave out the standard models that `models` does not name.
        samples: How many sets of parameters to spread over the ranges.
        seed: The same seed gives the same sets.
        cores: How many to use; by default, all.

    Returns:
        Each model's effects at its reference values, and the share of its parameters' ranges that shows each.

    Example:
        >>> result = dr.phenomena("rescorla_wagner", only=True, samples=20)
        >>> bool(result.effects.loc["Blocking", "RW"] > 0.01)
        True
    """
    check_whole("samples", samples, 1, MOST_SAMPLES)
    check_whole("seed", seed, 0)
    labels = {name: label for label, name in MODELS.items()}
    listed = [resolve_model(one) for one in (models if isinstance(models, list | tuple) else [models])]
    named = {labels.get(get_name(one), get_name(one)): one for one in listed}
    if len(named) < len(listed):
        raise InputError("Two of the models have the same name.")
    if only and not named:
        raise InputError(f"Name the models to show with {advise('--model', 'models=')}.")
    columns = named if only else {label: resolve_model(name) for label, name in MODELS.items()} | named
    given, ranges = flatten_entries(params or {}), dict(ranges or {})
    varied = named or columns
    takers = [get_parameters(model) if label in varied else {} for label, model in columns.items()]
    own_params = route_options(spell_option("params"), given, takers, get_parameter_name)
    own_ranges = route_options(spell_option("ranges"), ranges, takers)
    for name, cue in map(split_entry, given):
        if cue and any(name in taker and taker[name][1].per == "cue" for taker in takers):
            raise InputError(f"The experiments compare cues that are alike, so give {name} one value for all of them.")

    designs = {is_timed: _build_design(is_timed) for is_timed in (False, True)}
    tables, parameters = [], []
    for at, (label, model) in enumerate(columns.items()):
        learner = _build_learner(model, designs, own_params[at])
        rng = np.random.default_rng([seed, zlib.crc32(label.encode())])
        theta, sampled = _sample_parameters(learner, own_ranges[at], samples, rng)
        tables.append(_measure_effects(learner, theta, label, count_cores(cores)))
        parameters += [(label, *row) for row in sampled]
        progress.report("Running the models", at + 1, len(columns))
    were_sampled = {get_parameter_name(name) for label, name, *_ in parameters if label in varied}
    if held := sorted(ranges.keys() - were_sampled):
        raise InputError(f"{held[0]} is held, or plays no part in learning. To vary it, give it a value too.")
    table = pd.concat(tables).sort_index(kind="stable", ignore_index=True)
    names = ["model", "parameter", "reference", "low", "high", "scale"]
    return Phenomena(table, pd.DataFrame(parameters, columns=names), samples)


def _build_design(is_timed: bool) -> Design:
    """Two groups for each phenomenon. For a model that knows nothing of timing, a sequence is a compound."""
    texts = []
    for row in PHENOMENA:
        texts += [f"{row.design_1} | #{row.probe_1}", f"{row.design_2} | #{row.probe_2}"]
    groups = {str(at): text if is_timed else text.replace(">", "") for at, text in enumerate(texts)}
    return read_design(groups, "interleaved", "palms")


def _build_learner(model: Model, designs: Mapping[bool, Design], given: Mapping[str, Any]) -> Learner:
    usual = {**getattr(model, "typical", {}), **getattr(model, "reference", {})}
    values = {}
    for name, (attribute, param) in get_parameters(model).items():
        if param.default is None:
            values[name] = usual.get(name, _find_middle(param))
        elif name in usual and is_class_default(model, attribute, param):
            values[name] = usual[name]
    learner = Learner(model, designs[True], values | dict(given))
    return learner if "follows" in learner.binding.read else Learner(model, designs[False], values | dict(given))


def _find_middle(param: Param) -> float:
    low, high = get_bounds(param)
    if np.isfinite([low, high]).all():
        return (low + high) / 2
    return low + 1 if low >= 0 else min(high - 1, 1)


def _sample_parameters(
    learner: Learner, ranges: Mapping[str, Range], samples: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
    """(free parameters, 1 + samples): the reference values, and then a Latin hypercube.

    All cues get the same value, since the designs compare cues that are meant to be alike.
    """
    theta, rows, drawn = np.repeat(learner.theta[:, np.newaxis], samples + 1, axis=1), [], {}
    for at, entry in enumerate(learner.binding.free):
        if entry.name not in learner.params:
            continue
        name, reference = entry.parameter if entry.param.per == "cue" else entry.name, float(learner.theta[at])
        if name not in drawn:
            low, high, scale = _choose_range(name, entry.param, reference, ranges.get(entry.parameter))
            spread = (rng.permutation(samples) + rng.random(samples)) / samples
            drawn[name] = low * (high / low) ** spread if scale == "log" else low + (high - low) * spread
            rows.append((name, reference, low, high, scale))
        theta[at, 1:] = drawn[name]
    return theta, rows


def _choose_range(name: str, param: Param, reference: float, given: object) -> tuple[float, float, str]:
    low, high = get_bounds(param)
    if given is not None:
        if not isinstance(given, Sequence) or len(given) != 2:
            raise InputError(f"The range of {name} is {given!r}; give its two ends, such as 0.1,0.5.")
        low = check_number(f"The low end of {name}", given[0], low, high)
        return low, check_number(f"The high end of {name}", given[1], low, high), "linear"
    if np.isfinite([low, high]).all():
        return low, high, "linear"
    if not reference:
        return max(low, -1), min(high, 1), "linear"
    ends = sorted([reference / _OPEN_RANGE, reference * _OPEN_RANGE])
    return max(low, ends[0]), min(high, ends[1]), "log"


def _measure_effects(learner: Learner, theta: np.ndarray, label: str, cores: int) -> pd.DataFrame:
    """A row for each phenomenon. The first column of `theta` holds the reference values."""
    dealer, start = learner.build_dealer(theta.shape[1], with_curves=False)
    states = np.broadcast_to(start, (len(start), theta.shape[1]))

    def probe(phases: Sequence[Phase]) -> np.ndarray:
        rng = np.random.default_rng(0)  # nothing is shuffled
        _, final = dealer.run(*learner.fill_urns(phases), theta, states, rng)
        is_stable = (final[WORST] <= MOST_CORRECTION) & (abs(final[RESPONSE]) < RUNAWAY)
        return np.where(is_stable, final[RESPONSE], np.nan)

    responses = np.array(run_in_threads(probe, list(learner.design.groups.values()), cores))
    first, second = responses[::2], responses[1::2]
    effects = first - second
    is_shown, counts = effects > SMALLEST_EFFECT, np.isfinite(effects[:, 1:]).sum(axis=1)
    table = pd.DataFrame(PHENOMENA).rename(columns={"name": "phenomenon"})
    table.insert(1, "model", label)
    table = table.assign(response_1=first[:, 0], response_2=second[:, 0], effect=effects[:, 0], shown=is_shown[:, 0])
    return table.assign(share=is_shown[:, 1:].sum(axis=1) / np.where(counts, counts, np.nan), samples=counts)

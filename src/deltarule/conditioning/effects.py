"""Which model shows which classic effect, and over what share of its parameters' ranges."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.designs.design import Design
from deltarule.catalogue.designs.sources import read_design
from deltarule.catalogue.lookup import resolve_model
from deltarule.conditioning.classic import MODELS, PHENOMENA
from deltarule.conditioning.experiment import RUNAWAY
from deltarule.conditioning.learner import RESPONSE, WORST, Learner
from deltarule.conditioning.scorecard import SMALLEST_EFFECT, Phenomena
from deltarule.conditioning.values import bounds_of
from deltarule.core import progress
from deltarule.core.errors import InputError, check_whole, join_words, suggest
from deltarule.core.numbers import check_number
from deltarule.core.parallel import count_cores, run_in_threads
from deltarule.language.declarations import Param
from deltarule.language.model import Model, flatten_entries, get_name, get_parameters, split_entry

MOST_SAMPLES = 100_000
_OPEN_RANGE = 10  # an open range runs from the reference value over this, to the value times this

Range = tuple[float, float]


def phenomena(
    models: Any = (),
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
    """
    check_whole("samples", samples, 1, MOST_SAMPLES)
    check_whole("seed", seed, 0)
    labels = {name: label for label, name in MODELS.items()}
    listed = [resolve_model(one) for one in (models if isinstance(models, list | tuple) else [models])]
    named = {labels.get(get_name(one), get_name(one)): one for one in listed}
    if len(named) < len(listed) or (only and not named):
        raise InputError("Two of the models have the same name." if named else "Name the models to show with --model.")
    columns = ({} if only else {label: resolve_model(name) for label, name in MODELS.items()}) | named
    given, ranges = flatten_entries(params or {}), dict(ranges or {})
    known = list(dict.fromkeys(name for one in (named or columns).values() for name in get_parameters(one)))
    for name in (name for name in [*(split_entry(key)[0] for key in given), *ranges] if name not in known):
        raise InputError(f'There is no parameter "{name}".{suggest(name, known)} There are {join_words(known, 30)}.')
    for name, cue in map(split_entry, given):
        if cue and any(name in has and has[name][1].per == "cue" for has in map(get_parameters, columns.values())):
            raise InputError(f"The experiments compare cues that are alike, so give {name} one value for all of them.")

    designs = {is_timed: _design(is_timed) for is_timed in (False, True)}
    tables, parameters = {}, []
    for done, (label, model) in enumerate(columns.items(), start=1):
        own = get_parameters(model).keys() if label in (named or columns) else set[str]()
        learner = _learner(model, designs, {key: x for key, x in given.items() if split_entry(key)[0] in own})
        rng = np.random.default_rng([seed, zlib.crc32(label.encode())])
        theta, sampled = _sampled(learner, {name: ranges[name] for name in ranges.keys() & own}, samples, rng)
        tables[label] = _column(learner, theta, count_cores(cores))
        parameters += [(label, *row) for row in sampled]
        progress.report("Running the models", done, len(columns))
    for name in sorted(ranges.keys() - {split_entry(row[1])[0] for row in parameters if row[0] in (named or columns)}):
        raise InputError(f"{name} is held, or plays no part in learning. To vary it, give it a value too.")
    table = pd.concat(tables, names=["model", "row"]).reset_index().sort_values("row", kind="stable")
    table = table[["phenomenon", "model", *table.columns[3:]]].reset_index(drop=True)
    names = ["model", "parameter", "reference", "low", "high", "scale"]
    return Phenomena(table, pd.DataFrame(parameters, columns=names), samples)


def _design(is_timed: bool) -> Design:
    """Two groups for each phenomenon. For a model that knows nothing of timing, a sequence is a compound."""
    texts = [f"{design} | #{probe}" for row in PHENOMENA for design, probe in (row[1:3], row[3:])]
    groups = {str(at): text if is_timed else text.replace(">", "") for at, text in enumerate(texts)}
    return read_design(groups, "interleaved", "palms")


def _learner(model: Model, designs: Mapping[bool, Design], given: Mapping[str, Any]) -> Learner:
    usual = {**getattr(model, "typical", {}), **getattr(model, "reference", {})}
    values = {}
    for name, (attribute, param) in get_parameters(model).items():
        if param.default is None:
            values[name] = usual.get(name, _middle(param))
        elif name in usual and param.default is getattr(getattr(type(model), attribute, None), "default", None):
            values[name] = usual[name]
    learner = Learner(model, designs[True], values | dict(given))
    return learner if "follows" in learner.binding.read else Learner(model, designs[False], values | dict(given))


def _middle(param: Param) -> float:
    low, high = bounds_of(param)
    return (low + high) / 2 if np.isfinite([low, high]).all() else low + 1 if low >= 0 else min(high - 1, 1)


def _sampled(
    learner: Learner, ranges: Mapping[str, Range], samples: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
    """(free parameters, 1 + samples): the reference values, and then a Latin hypercube.

    All cues get the same value, since the designs compare cues that are meant to be alike.
    """
    theta, rows, drawn = np.repeat(learner.theta[:, np.newaxis], samples + 1, axis=1), [], {}
    for at, entry in ((at, x) for at, x in enumerate(learner.binding.free) if x.name in learner.params):
        name, reference = entry.parameter if entry.param.per == "cue" else entry.name, float(learner.theta[at])
        if name not in drawn:
            low, high, scale = _range(name, entry.param, reference, ranges.get(entry.parameter))
            spread = (rng.permutation(samples) + rng.random(samples)) / samples
            drawn[name] = low * (high / low) ** spread if scale == "log" else low + (high - low) * spread
            rows.append((name, reference, low, high, scale))
        theta[at, 1:] = drawn[name]
    return theta, rows


def _range(name: str, param: Param, reference: float, given: Any) -> tuple[float, float, str]:
    low, high = bounds_of(param)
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


def _column(learner: Learner, theta: np.ndarray, cores: int) -> pd.DataFrame:
    dealer, start = learner.dealer(theta.shape[1], with_curves=False)
    states = np.broadcast_to(start, (len(start), theta.shape[1]))

    def responses(phases: Any) -> np.ndarray:
        left = dealer.run(*learner.urns(phases), theta, states, np.random.default_rng(0))[1]  # nothing is shuffled
        return np.where((left[WORST] <= 2) & (abs(left[RESPONSE]) < RUNAWAY), left[RESPONSE], np.nan)

    found = np.array(run_in_threads(responses, list(learner.design.groups.values()), cores))
    effects = found[::2] - found[1::2]
    is_shown, counts = effects > SMALLEST_EFFECT, np.isfinite(effects[:, 1:]).sum(axis=1)
    return (
        pd.DataFrame(PHENOMENA)
        .rename(columns={"name": "phenomenon"})
        .assign(response_1=found[::2, 0], response_2=found[1::2, 0], effect=effects[:, 0], shown=is_shown[:, 0])
        .assign(share=is_shown[:, 1:].sum(axis=1) / np.where(counts, counts, np.nan), samples=counts)
    )

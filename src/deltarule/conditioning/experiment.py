"""Takes a model through every group of a design."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from deltarule.catalogue.lookup import model_from
from deltarule.conditioning.design import Design, Order
from deltarule.conditioning.learner import Learner
from deltarule.conditioning.run import Run
from deltarule.conditioning.sources import design_from
from deltarule.core import progress
from deltarule.core.errors import InputError, check_whole, listing
from deltarule.core.parallel import usable_cores

MOST_RUN_TRIALS = 1_000_000_000  # over all the random orders
MOST_KEPT_VALUES = 250_000_000  # 2 GB
_VALUES_AT_A_TIME = 2_000_000
_RUNAWAY = 1e6  # times the largest reward or parameter


def condition(
    design: Any,
    model: Any = "rescorla_wagner",
    params: Mapping[str, Any] | None = None,
    *,
    order: Order = "listed",
    runs: int = 100,
    seed: int = 0,
    cores: int | None = None,
) -> Run:
    """What a model learns from a conditioning experiment.

    Args:
        design: One group's phases ("10A+ | 10AB+/10C-", or a list), a dict of those by group, a table, or a file.
        model: Any model that reads `trial.cues` and `trial.reward`.
        params: Values by parameter. One for each cue may be a number for all, or a dict by cue.
        order: Within a phase: "listed" (`2A+/2B-` is A A B B), "interleaved" (A B A B) or "random".
        runs: How many random orders to average, where the order is random.
        seed: The same seed gives the same orders.
        cores: How many to use; by default, all.
    """
    check_whole("runs", runs, 1)
    check_whole("seed", seed, 0)
    plan, cores = design_from(design, order), usable_cores(cores)
    repeats = {group: runs if any(p.is_random for p in phases) else 1 for group, phases in plan.groups.items()}
    if (total := sum(count * plan.length(group) for group, count in repeats.items())) > MOST_RUN_TRIALS:
        raise InputError(f"{runs:,} runs come to {total:,} trials, and the limit is {MOST_RUN_TRIALS:,}. Use fewer.")
    learner = Learner(model_from(model), plan, {} if params is None else params)
    if (kept := len(learner.keys) * sum(map(plan.length, plan.groups))) > MOST_KEPT_VALUES:
        raise InputError(
            f"The result would hold {kept:,} values, and the limit is {MOST_KEPT_VALUES:,}. Use fewer trials or cues."
        )
    means = {group: _mean(learner, plan, group, count, seed, cores) for group, count in repeats.items()}
    return Run(learner.name, plan, learner.params, max(repeats.values()), learner.keys, learner.strength, means)


def _mean(learner: Learner, design: Design, group: str, runs: int, seed: int, cores: int) -> np.ndarray:
    """(keys, trials + 1). A group's orders follow from its name, so that other groups make no difference to it."""
    rng = np.random.default_rng([seed, zlib.crc32(group.encode())])
    batch = max(_VALUES_AT_A_TIME // (len(learner.keys) * (design.length(group) + 1)), 1)
    total: Any = 0.0
    for first in range(0, runs, batch):
        sequences = design.sequences(group, min(batch, runs - first), rng)
        values = learner.run(sequences, cores)
        _refuse_divergence(learner, design, group, sequences, values)
        if runs == 1:
            return values[:, 0]
        total += values.sum(axis=1)
        progress.report("Running random orders", first + len(sequences), runs)
    return total / runs


def _refuse_divergence(learner: Learner, design: Design, group: str, sequences: np.ndarray, values: np.ndarray) -> None:
    """A model may record `correction`, the share of its error that a trial removes. Above 2, the error grows."""
    numbers = {name: value for name, value in learner.params.items() if not isinstance(value, str)}
    limit = _RUNAWAY * max([1.0, *map(abs, numbers.values())])
    for (name, cue), own in zip(learner.keys, values, strict=True):
        if (name, cue) == ("correction", None) and (is_bad := own[:, :-1] > 2).any():
            run, trial = np.unravel_index(is_bad.argmax(), is_bad.shape)
            kind = list(design.types)[sequences[run, trial]]
            problem = f"{kind} corrects {own[run, trial]:.3g} times its error, and above 2 the error grows each time"
            break
    else:
        strengths = (own for (name, _), own in zip(learner.keys, values, strict=True) if name == learner.strength)
        wild = next((own for own in strengths if not -limit < own.min() <= own.max() < limit), None)
        if wild is None:
            return
        trial = max((~(np.abs(wild) < limit)).any(axis=0).argmax() - 1, 0)
        problem = "a strength runs away, or is no longer a number"
    at = listing((f"{name} = {value:g}" for name, value in numbers.items()), most=8)
    raise InputError(
        f'Learning diverges in group "{group}", on trial {trial + 1:,}: {problem}. '
        f"{learner.name} ran with {at or 'no parameters'}. Lower the learning rate or the saliences."
    )

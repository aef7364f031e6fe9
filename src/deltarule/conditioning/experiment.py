"""Takes a model through every group of a design."""

import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.designs import palms
from deltarule.catalogue.designs.design import Design, Phase
from deltarule.catalogue.designs.notation import Notation, Order
from deltarule.catalogue.designs.sources import read_design
from deltarule.catalogue.lookup import resolve_model
from deltarule.conditioning.learner import WORST, WORST_KIND, Learner
from deltarule.conditioning.run import Run
from deltarule.core import progress
from deltarule.core.errors import InputError, check_whole, join_words
from deltarule.core.parallel import count_cores, run_in_threads
from deltarule.engine.orders import Dealer
from deltarule.language.model import Model, flatten_entries, get_name, get_parameters, split_entry

USUAL_RUNS = 100
MOST_RUN_TRIALS = 1_000_000_000  # over all the random orders
MOST_KEPT_VALUES = 250_000_000  # 2 GB
RUNAWAY = 1e6  # times the largest reward or parameter
_TRIALS_AT_A_TIME, _MOST_RUNS_AT_A_TIME = 1_000_000, 8_192


def condition(
    design: Any,
    model: Any = None,
    params: Mapping[str, Any] | None = None,
    *,
    notation: Notation | None = None,
    order: Order | None = None,
    outcome: str = "US",
    context: str | None = None,
    configural: bool = False,
    runs: int | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> Run:
    """What a model learns from a conditioning experiment.

    Args:
        design: One group's phases ("10A+ | 10AB+/10C-", or a list), a dict of those by group, a table, or a file.
        model: Any model that reads `trial.cues` and `trial.reward`. By default a PALMS file's, or "rescorla_wagner".
        params: Values by parameter. One for each cue may be a number for all, or a dict by cue.
        notation: "palms" or "calmr", where the design could be either and the two would differ.
        order: Within a phase: "listed" (`2A+/2B-` is A A B B), "interleaved" (A B A B) or "random". By default,
            PALMS's notation is listed and calmr's is interleaved.
        outcome: The stimulus that is the outcome, in calmr's notation.
        context: A cue to add to every trial.
        configural: Whether each compound has a cue of its own.
        runs: How many random orders to average, where the order is random. By default a PALMS file's, or 100.
        seed: The same seed gives the same orders.
        cores: How many to use; by default, all.
    """
    plan = read_design(design, order, notation, outcome, context, configural)
    return run_design(plan, model_for(plan) if model is None else resolve_model(model), params, runs, seed, cores)


def model_for(design: Design) -> Model:
    names = {keys.get("model", "rescorla_wagner") for keys in (design.keys or {"": {}}).values()}
    if len(names) > 1:
        raise InputError(f"The file's groups ask for {join_words(sorted(names))}. Name the models to run with --model.")
    return resolve_model(names.pop())


def run_design(
    design: Design, model: Model, params: Mapping[str, Any] | None, runs: int | None, seed: int, cores: int | None
) -> Run:
    if runs is not None:
        check_whole("runs", runs, 1)
    check_whole("seed", seed, 0)
    repeats = {}
    for group, phases in design.groups.items():
        usual = int((design.keys or {}).get(group, {}).get("num_trials", USUAL_RUNS))
        repeats[group] = (runs or usual) if any(phase.is_random for phase in phases) else 1
    most = max(repeats.values())
    if (total := sum(count * design.length(group) for group, count in repeats.items())) > MOST_RUN_TRIALS:
        raise InputError(f"{most:,} runs come to {total:,} trials, and the limit is {MOST_RUN_TRIALS:,}. Use fewer.")
    learners, notes = learners_for(design, model, params)
    first = next(iter(learners.values()))
    _refuse_lost_outcome(first)
    if (kept := len(first.keys) * sum(map(design.length, design.groups))) > MOST_KEPT_VALUES:
        raise InputError(
            f"The result would hold {kept:,} values, and the limit is {MOST_KEPT_VALUES:,}. Use fewer trials or cues."
        )
    dealers = {learner: learner.dealer(most) for learner in set(learners.values())}
    means = {
        group: _mean(learner, *dealers[learner], group, repeats[group], seed, count_cores(cores))
        for group, learner in learners.items()
    }
    by_group = {group: learner.params for group, learner in learners.items()}
    return Run(first.name, design, by_group, most, first.keys, first.strength, means, notes)


def learners_for(design: Design, model: Model, params: Any) -> tuple[dict[str, Learner], list[str]]:
    """A learner for each group, and what the user should know of the values that a PALMS file led to."""
    params = {} if params is None else params
    if not isinstance(params, Mapping | pd.Series):
        raise InputError(f"params must be a dict such as {{'salience': {{'A': 0.5}}}}; got {params!r:.60}.")
    params = {name: dict(value) if isinstance(value, pd.Series) else value for name, value in params.items()}
    if design.keys is None:
        return dict.fromkeys(design.groups, Learner(model, design, params)), []
    given, name = flatten_entries(params), get_name(model).removesuffix("_palms")
    declared = get_parameters(model)
    made: dict[str, Learner] = {}
    learners, assumed = {}, dict[str, None]()
    for group, keys in design.keys.items():
        values, defaults = palms.parameter_values(keys, declared, design.cues, name in palms.MODELS.values())
        assumed |= dict.fromkeys(x for x in defaults if x not in given)
        values = {key: value for key, value in values.items() if split_entry(key)[0] not in given} | given
        learners[group] = made[repr(values)] = made.get(repr(values)) or Learner(model, design, values)
    notes = []
    if assumed:
        notes.append(
            f"The file does not give {join_words(assumed)}, so the defaults of PALMS's command line were used. "
            "Those of its window differ; to match a result from there, give the values with --param."
        )
    if get_name(model) == "le_pelley":
        notes.append(
            "In le_pelley, uncertainty follows the size of the error. PALMS uses the signed error, which changes "
            "results once a trained cue goes unreinforced; for its numbers, use --model le_pelley_palms."
        )
    return learners, notes


def _refuse_lost_outcome(learner: Learner) -> None:
    """With `10A>(food)` and the outcome left at US, every strength would stay at 0."""
    design = learner.design
    names = {kind.outcome for kind in design.types if any(step.follows for step in kind.steps)} - {None}
    is_rewarded = any(period.has_outcome for kind in design.types for period in kind.periods)
    if names and not is_rewarded and not any(name.startswith("link[") for name, _ in learner.keys):
        raise InputError(
            f"The outcome ({names.pop()}) is nowhere in the design, so {learner.name} has nothing to learn. Say which "
            f"of {join_words(design.cues, last='or')} it is with --outcome (outcome= in Python)."
        )


def _stretches(phases: list[Phase], averages_phases: bool) -> Iterator[list[Phase]]:
    """The runs of a stretch all begin from the same states."""
    stretch: list[Phase] = []
    is_random = False
    for phase in phases:
        if stretch and ((phase.is_random or is_random) if averages_phases else phase.is_random > is_random):
            yield stretch
            stretch, is_random = [], False
        stretch.append(phase)
        is_random |= phase.is_random
    yield stretch


def _mean(
    learner: Learner, dealer: Dealer, states: np.ndarray, group: str, runs: int, seed: int, cores: int
) -> np.ndarray:
    """(keys, trials + 1). A group's orders follow from its name, so that other groups make no difference to it."""
    design, means = learner.design, []
    stretches = list(_stretches([phase for phase in design.groups[group] if phase.length], design.averages_phases))

    def run(
        urns: tuple[np.ndarray, np.ndarray], start: np.ndarray, number: int, piece: range
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([seed, zlib.crc32(group.encode()), number, piece.start])
        sums, left = dealer.run(
            *urns, learner.theta[:, np.newaxis], np.broadcast_to(start, (len(start), len(piece))), rng
        )
        _refuse_overshoot(learner, group, *left[[WORST, WORST_KIND], left[WORST].argmax()])
        with np.errstate(all="ignore"):
            return sums, left.sum(axis=1, keepdims=True)

    for number, phases in enumerate(stretches):
        count = runs if any(phase.is_random for phase in phases) else 1
        size = min(_TRIALS_AT_A_TIME // (1 + sum(phase.length for phase in phases)), _MOST_RUNS_AT_A_TIME)
        size = -(-max(size, 1) // dealer.lanes) * dealer.lanes
        pieces = [range(first, min(first + size, count)) for first in range(0, count, size)]
        work = partial(run, learner.urns(phases, then_look=number == len(stretches) - 1), states, number)
        totals: Any = None
        with np.errstate(all="ignore"):
            for first in range(0, len(pieces), cores):
                for found in run_in_threads(work, pieces[first : first + cores], cores):  # summed in a fixed order
                    totals = found if totals is None else (totals[0] + found[0], totals[1] + found[1])
                progress.report("Running random orders", first + cores, len(pieces))
        means.append(totals[0] if count == 1 else totals[0] / count)
        states = totals[1] / count
    values = np.concatenate(means, axis=1) if means[1:] else means[0]
    _refuse_runaway(learner, group, values)
    return values


def _refuse_overshoot(learner: Learner, group: str, correction: float, number: float) -> None:
    """A model may record `correction`, the share of its error that a trial removes. Above 2, the error grows."""
    if correction > 2:
        design, kind = learner.design, list(learner.design.types)[int(number)]
        if correction == np.inf:
            raise InputError(f'In group "{group}", {kind} is beyond {learner.name}: a trial.require fails there.')
        trial = int((design.sequence(group) == number).argmax())
        phase = design.phase_numbers(group)[trial]
        where = f"in phase {phase}" if design.groups[group][phase - 1].is_random else f"on trial {trial + 1:,}"
        problem = f"{kind} corrects {correction:.3g} times its error, and above 2 the error grows each time"
        raise _divergence(learner, group, f"{where}: {problem}")


def _refuse_runaway(learner: Learner, group: str, values: np.ndarray) -> None:
    sizes = [abs(x) for x in learner.params.values() if not isinstance(x, str)]
    sizes += [abs(x) for kind in learner.design.types for x in (kind.magnitude, *dict(kind.settings).values())]
    limit = RUNAWAY * max(1.0, *sizes)
    for (name, _), own in zip(learner.keys, values, strict=True):
        if name == learner.strength and not -limit < own.min() <= own.max() < limit:
            trial = max((~(np.abs(own) < limit)).argmax(), 1)
            raise _divergence(learner, group, f"on trial {trial:,}: a strength runs away, or is no longer a number")


def _divergence(learner: Learner, group: str, problem: str) -> InputError:
    at = join_words((f"{name} = {x:g}" for name, x in learner.params.items() if not isinstance(x, str)), most=8)
    return InputError(
        f'Learning diverges in group "{group}", {problem}. '
        f"{learner.name} ran with {at or 'no parameters'}. Lower the learning rate or the saliences."
    )

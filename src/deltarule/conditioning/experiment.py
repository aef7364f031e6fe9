"""Takes a model through every group of a design."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.designs import palms
from deltarule.catalogue.designs.design import Design, Phase
from deltarule.catalogue.designs.notation import Notation, Order
from deltarule.catalogue.designs.sources import read_design
from deltarule.catalogue.lookup import list_settings, resolve_model
from deltarule.conditioning.learner import MOST_CORRECTION, RUNAWAY, WORST, WORST_KIND, Learner
from deltarule.conditioning.run import Run, Runs, check_distinct
from deltarule.conditioning.values import get_parameter_name
from deltarule.core import progress
from deltarule.core.advice import advise, spell_option
from deltarule.core.errors import InputError, check_whole, join_words
from deltarule.core.parallel import count_cores, run_in_threads
from deltarule.core.routing import route_options
from deltarule.engine.orders import Dealer
from deltarule.files.inputs import recording_inputs
from deltarule.language.model import Model, flatten_entries, get_name, get_parameters

USUAL_RUNS = 100
MOST_RUN_TRIALS = 1_000_000_000  # over all the random orders
MOST_KEPT_VALUES = 250_000_000  # 2 GB
_TRIALS_AT_A_TIME, _MOST_RUNS_AT_A_TIME = 1_000_000, 8_192


@recording_inputs()
def condition(
    design: object,
    model: object = None,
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

    Returns:
        Each cue's strength on every trial, with the predictions, the errors and the responses to probes.

    Example:
        >>> run = dr.condition({"blocking": "10A+ | 10AB+", "control": "10C+ | 10AB+"})
        >>> run.final["B"].round(2).to_dict()
        {'blocking': 0.05, 'control': 0.5}
    """
    plan = read_design(design, order, notation, outcome, context, configural)
    built = resolve_model(_name_usual_model(plan) if model is None else model)
    return _run_design(plan, built, check_params(params), runs, seed, cores)


@recording_inputs()
def compare_models(
    design: object,
    models: Sequence[object] = (),
    params: Mapping[str, Any] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    notation: Notation | None = None,
    order: Order | None = None,
    outcome: str = "US",
    context: str | None = None,
    configural: bool = False,
    runs: int | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> Runs:
    """What several models learn from one experiment, as `deltarule condition` shows it.

    Args:
        design: As for `dr.condition`.
        models: Names, classes or instances. By default a PALMS file's, or "rescorla_wagner".
        params: Values by parameter. Each goes to the models that have that parameter.
        settings: Such as `{"steps": 8}`. Each goes to the models that have that setting.
        notation: "palms" or "calmr", where the design could be either.
        order: Within a phase: "listed", "interleaved" or "random".
        outcome: The stimulus that is the outcome, in calmr's notation.
        context: A cue to add to every trial.
        configural: Whether each compound has a cue of its own.
        runs: How many random orders to average. All the models get the same ones.
        seed: The same seed gives the same orders.
        cores: How many to use; by default, all.

    Returns:
        A run for each model, to plot and to save side by side.

    Example:
        >>> runs = dr.conditioning.compare_models("20A- | 3A+", ["rescorla_wagner", "pearce_kaye_hall"])
        >>> runs.final["A"].round(2).tolist()
        [0.49, 0.04]
    """
    plan = read_design(design, order, notation, outcome, context, configural)
    sources = (list(models) if isinstance(models, list | tuple) else [models]) or [_name_usual_model(plan)]
    takers = [list_settings(source, Model) for source in sources]
    built = list(map(resolve_model, sources, route_options(spell_option("settings"), settings or {}, takers)))
    check_distinct([get_name(model) for model in built])
    declared = [get_parameters(model) for model in built]
    shares = route_options(spell_option("params"), check_params(params), declared, get_parameter_name)
    return Runs([_run_design(plan, model, own, runs, seed, cores) for model, own in zip(built, shares, strict=True)])


def _name_usual_model(design: Design) -> str:
    names = {keys.get("model", "rescorla_wagner") for keys in (design.keys or {"": {}}).values()}
    if len(names) > 1:
        fix = advise("Name the models to run with --model", "Name the model to run, as the second argument")
        raise InputError(f"The file's groups ask for {join_words(sorted(names))}. {fix}.")
    return names.pop()


def _run_design(
    design: Design, model: Model, params: Mapping[str, Any], runs: int | None, seed: int, cores: int | None
) -> Run:
    if runs is not None:
        check_whole("runs", runs, 1)
    check_whole("seed", seed, 0)
    repeats = {}
    for group, phases in design.groups.items():
        usual = int((design.keys or {}).get(group, {}).get("num_trials", USUAL_RUNS))
        repeats[group] = (runs or usual) if any(phase.is_random for phase in phases) else 1
    most = max(repeats.values())
    if (total := sum(count * design.count_trials(group) for group, count in repeats.items())) > MOST_RUN_TRIALS:
        raise InputError(f"{most:,} runs come to {total:,} trials, and the limit is {MOST_RUN_TRIALS:,}. Use fewer.")
    learners, notes = build_learners(design, model, params)
    first = next(iter(learners.values()))
    _refuse_lost_outcome(first)
    if (kept := len(first.keys) * sum(map(design.count_trials, design.groups))) > MOST_KEPT_VALUES:
        raise InputError(
            f"The result would hold {kept:,} values, and the limit is {MOST_KEPT_VALUES:,}. Use fewer trials or cues."
        )
    dealers = {learner: learner.build_dealer(most) for learner in set(learners.values())}
    means = {
        group: _average_runs(learner, *dealers[learner], group, repeats[group], seed, count_cores(cores))
        for group, learner in learners.items()
    }
    by_group = {group: learner.params for group, learner in learners.items()}
    return Run(first.name, design, by_group, most, first.keys, first.strength, means, notes)


def check_params(params: object) -> dict[str, Any]:
    if params is None:
        return {}
    if not isinstance(params, Mapping | pd.Series):
        raise InputError(f"params must be a dict such as {{'salience': {{'A': 0.5}}}}; got {params!r:.60}.")
    return {str(name): dict(value) if isinstance(value, pd.Series) else value for name, value in params.items()}


def build_learners(design: Design, model: Model, params: Mapping[str, Any]) -> tuple[dict[str, Learner], list[str]]:
    """A learner for each group, and what the user should know of the values that a PALMS file led to."""
    if design.keys is None:
        return dict.fromkeys(design.groups, Learner(model, design, params)), []
    given, name = flatten_entries(params), get_name(model).removesuffix("_palms")
    declared = get_parameters(model)
    made: dict[str, Learner] = {}
    learners, assumed = {}, dict[str, None]()
    for group, keys in design.keys.items():
        values, defaults = palms.translate_keys(keys, declared, design.cues, name in palms.MODELS.values())
        assumed |= dict.fromkeys(x for x in defaults if x not in given)
        values = {key: value for key, value in values.items() if get_parameter_name(key) not in given} | given
        learners[group] = made[repr(values)] = made.get(repr(values)) or Learner(model, design, values)
    notes = []
    if assumed:
        notes.append(
            f"The file does not give {join_words(assumed)}, so the defaults of PALMS's command line were used. "
            f"Those of its window differ; to match a result from there, give the values with {spell_option('params')}."
        )
    if get_name(model) == "le_pelley":
        notes.append(
            "In le_pelley, uncertainty follows the size of the error. PALMS uses the signed error, which changes "
            "results once a trained cue goes unreinforced; for its numbers, use "
            f"{spell_option('model', 'le_pelley_palms')}."
        )
    return learners, notes


def _refuse_lost_outcome(learner: Learner) -> None:
    """With `10A>(food)` and the outcome final at US, every strength would stay at 0."""
    design = learner.design
    names = {kind.outcome for kind in design.types if any(step.follows for step in kind.steps)} - {None}
    is_rewarded = any(period.has_outcome for kind in design.types for period in kind.periods)
    if names and not is_rewarded and not any(name.startswith("link[") for name, _ in learner.keys):
        raise InputError(
            f"The outcome ({names.pop()}) is nowhere in the design, so {learner.name} has nothing to learn. Say which "
            f"of {join_words(design.cues, last='or')} it is with {spell_option('outcome')}."
        )


def _split_stretches(phases: list[Phase], averages_phases: bool) -> Iterator[list[Phase]]:
    """The runs of a stretch all begin from the same states."""
    stretch: list[Phase] = []
    is_random = False
    for phase in phases:
        is_boundary = (phase.is_random or is_random) if averages_phases else (phase.is_random and not is_random)
        if stretch and is_boundary:
            yield stretch
            stretch, is_random = [], False
        stretch.append(phase)
        is_random |= phase.is_random
    yield stretch


def _average_runs(
    learner: Learner, dealer: Dealer, states: np.ndarray, group: str, runs: int, seed: int, cores: int
) -> np.ndarray:
    """(keys, trials + 1). A group's orders follow from its name, so that other groups make no difference to it."""
    design, means = learner.design, []
    stretches = list(
        _split_stretches([phase for phase in design.groups[group] if phase.length], design.averages_phases)
    )

    def run(
        urns: tuple[np.ndarray, np.ndarray], start: np.ndarray, number: int, piece: range
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([seed, zlib.crc32(group.encode()), number, piece.start])
        sums, final = dealer.run(
            *urns, learner.theta[:, np.newaxis], np.broadcast_to(start, (len(start), len(piece))), rng
        )
        _refuse_overshoot(learner, group, *final[[WORST, WORST_KIND], final[WORST].argmax()])
        with np.errstate(all="ignore"):
            return sums, final.sum(axis=1, keepdims=True)

    for number, phases in enumerate(stretches):
        count = runs if any(phase.is_random for phase in phases) else 1
        size = min(_TRIALS_AT_A_TIME // (1 + sum(phase.length for phase in phases)), _MOST_RUNS_AT_A_TIME)
        size = math.ceil(max(size, 1) / dealer.lanes) * dealer.lanes
        pieces = [range(first, min(first + size, count)) for first in range(0, count, size)]
        work = partial(run, learner.fill_urns(phases, is_last=number == len(stretches) - 1), states, number)
        totals: list[np.ndarray] = []
        with np.errstate(all="ignore"):
            for first in range(0, len(pieces), cores):
                for sums in run_in_threads(work, pieces[first : first + cores], cores):  # added in a fixed order
                    totals = list(map(np.add, totals, sums) if totals else sums)
                progress.report("Running random orders", first + cores, len(pieces))
        curves, final_states = totals
        means.append(curves if count == 1 else curves / count)
        states = final_states / count
    values = np.concatenate(means, axis=1) if means[1:] else means[0]
    _refuse_runaway(learner, group, values)
    return values


def _refuse_overshoot(learner: Learner, group: str, correction: float, number: float) -> None:
    """A model may record `correction`, the share of its error that a trial removes. Above 2, the error grows."""
    if correction > MOST_CORRECTION:
        design, kind = learner.design, list(learner.design.types)[int(number)]
        if correction == np.inf:
            raise InputError(f'In group "{group}", {kind} is beyond {learner.name}: a trial.require fails there.')
        trial = int((design.order_trials(group) == number).argmax())
        phase = design.number_phases(group)[trial]
        where = f"in phase {phase}" if design.groups[group][phase - 1].is_random else f"on trial {trial + 1:,}"
        problem = f"{kind} corrects {correction:.3g} times its error, and above 2 the error grows each time"
        raise _explain_divergence(learner, group, f"{where}: {problem}")


def _refuse_runaway(learner: Learner, group: str, values: np.ndarray) -> None:
    sizes = [abs(x) for x in learner.params.values() if not isinstance(x, str)]
    sizes += [abs(x) for kind in learner.design.types for x in (kind.magnitude, *dict(kind.settings).values())]
    limit = RUNAWAY * max(1.0, *sizes)
    for (name, _), own in zip(learner.keys, values, strict=True):
        if name == learner.strength and not -limit < own.min() <= own.max() < limit:
            trial = max((~(np.abs(own) < limit)).argmax(), 1)
            raise _explain_divergence(
                learner, group, f"on trial {trial:,}: a strength runs away, or is no longer a number"
            )


def _explain_divergence(learner: Learner, group: str, problem: str) -> InputError:
    at = join_words((f"{name} = {x:g}" for name, x in learner.params.items() if not isinstance(x, str)), most=8)
    return InputError(
        f'Learning diverges in group "{group}", {problem}. '
        f"{learner.name} ran with {at or 'no parameters'}. Lower the learning rate or the saliences."
    )

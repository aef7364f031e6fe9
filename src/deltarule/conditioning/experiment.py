"""Takes a model through every group of a design."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from deltarule.catalogue.designs import palms
from deltarule.catalogue.designs.design import Design
from deltarule.catalogue.designs.notation import Notation, Order
from deltarule.catalogue.designs.sources import read_design
from deltarule.catalogue.lookup import list_settings, resolve_model
from deltarule.conditioning.averaging import GroupOrders, average_runs, refuse_runaway
from deltarule.conditioning.learner import Learner
from deltarule.conditioning.periods import TRACKED, PeriodMeans
from deltarule.conditioning.run import Run, Runs, check_distinct
from deltarule.conditioning.starting import check_initial, check_start
from deltarule.conditioning.values import get_parameter_name
from deltarule.core.advice import advise, spell_option
from deltarule.core.errors import InputError, check_whole, join_words
from deltarule.core.parallel import count_cores
from deltarule.core.routing import route_options
from deltarule.files.inputs import recording_inputs
from deltarule.language.model import Model, flatten_entries, get_name, get_parameters

USUAL_RUNS = 100
MOST_RUN_TRIALS = 1_000_000_000  # over all the random orders
MOST_KEPT_VALUES = 250_000_000  # 2 GB
_MOST_SHUFFLED_PERIODS = 200  # each adds outputs to compile


@recording_inputs()
def condition(
    design: object,
    model: object = None,
    params: Mapping[str, Any] | None = None,
    *,
    initial: Mapping[str, float] | None = None,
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
        initial: The strengths that cues start with in every group, as in `{"A": 0.5}`.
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
    return _run_design(plan, built, check_params(params), check_initial(initial, plan), runs, seed, cores)


@recording_inputs()
def compare_models(
    design: object,
    models: Sequence[object] = (),
    params: Mapping[str, Any] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    initial: Mapping[str, float] | None = None,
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
        initial: The strengths that cues start with in every group, as in `{"A": 0.5}`.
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
    start = check_initial(initial, plan)
    pairs = zip(built, shares, strict=True)
    return Runs([_run_design(plan, model, own, start, runs, seed, cores) for model, own in pairs])


def _name_usual_model(design: Design) -> str:
    names = {keys.get("model", "rescorla_wagner") for keys in (design.keys or {"": {}}).values()}
    if len(names) > 1:
        fix = advise("Name the models to run with --model", "Name the model to run, as the second argument")
        raise InputError(f"The file's groups ask for {join_words(sorted(names))}. {fix}.")
    return names.pop()


def _run_design(
    design: Design,
    model: Model,
    params: Mapping[str, Any],
    initial: Mapping[str, float],
    runs: int | None,
    seed: int,
    cores: int | None,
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
    learners, notes = build_learners(design, model, params, initial)
    first = next(iter(learners.values()))
    _refuse_lost_outcome(first)
    if (kept := len(first.keys) * sum(map(design.count_trials, design.groups))) > MOST_KEPT_VALUES:
        raise InputError(
            f"The result would hold {kept:,} values, and the limit is {MOST_KEPT_VALUES:,}. Use fewer trials or cues."
        )
    dealers = {learner: learner.build_dealer(most) for learner in set(learners.values())}
    means, orders, threads = {}, {}, count_cores(cores)
    for group, learner in learners.items():
        dealer, states = dealers[learner]
        orders[group] = GroupOrders(group, repeats[group], seed, dealer.lanes)
        means[group] = average_runs(learner, dealer, states, orders[group], threads)
        refuse_runaway(learner, group, means[group])
    can_follow = _can_follow_periods(design)
    if not can_follow:
        notes.append(
            "The design is too large to follow each kind of trial and each period, so those tables and figures are "
            "left out, and a trial's prediction and error are those of its first period."
        )
    measure = partial(_measure_periods, learners, orders, threads) if can_follow else None
    by_group = {group: learner.params for group, learner in learners.items()}
    run = Run(first.name, design, by_group, most, first.keys, first.strength, means, notes, initial, measure)
    if initial:
        check_start(run.model, initial, dict(zip(design.cues, run.by_cue(next(iter(means)))[:, 0], strict=True)))
    return run


def _can_follow_periods(design: Design) -> bool:
    shuffled = sum(len(kind.steps) for kind in design.shuffled_types)
    values = len(TRACKED) * (shuffled + design.most_steps) * sum(map(design.count_trials, design.groups))
    return shuffled <= _MOST_SHUFFLED_PERIODS and values <= MOST_KEPT_VALUES


def _measure_periods(
    learners: Mapping[str, Learner], orders: Mapping[str, GroupOrders], cores: int
) -> dict[str, PeriodMeans]:
    """A second pass through the same orders, so that those who want only strengths do not wait for it."""
    most = max(own.runs for own in orders.values())
    dealers = {learner: learner.build_period_dealer(most) for learner in set(learners.values())}
    means: dict[str, PeriodMeans] = {}
    for group, learner in learners.items():
        dealer, states, keys = dealers[learner]
        rows = zip(keys, average_runs(learner, dealer, states, orders[group], cores), strict=True)
        means[group] = {(name, period, kind): row[1:] if period else row[:-1] for (name, period, kind), row in rows}
    return means


def check_params(params: object) -> dict[str, Any]:
    if params is None:
        return {}
    if not isinstance(params, Mapping | pd.Series):
        raise InputError(f"params must be a dict such as {{'salience': {{'A': 0.5}}}}; got {params!r:.60}.")
    return {str(name): dict(value) if isinstance(value, pd.Series) else value for name, value in params.items()}


def build_learners(
    design: Design, model: Model, params: Mapping[str, Any], initial: Mapping[str, float]
) -> tuple[dict[str, Learner], list[str]]:
    """A learner for each group, and what the user should know of the values that a PALMS file led to."""
    if design.keys is None:
        return dict.fromkeys(design.groups, Learner(model, design, params, initial)), list(design.notes)
    given, name = flatten_entries(params), get_name(model).removesuffix("_palms")
    declared = get_parameters(model)
    made: dict[str, Learner] = {}
    learners, assumed = {}, dict[str, None]()
    for group, keys in design.keys.items():
        values, defaults = palms.translate_keys(keys, declared, design.cues, name in palms.MODELS.values())
        assumed |= dict.fromkeys(x for x in defaults if x not in given)
        values = {key: value for key, value in values.items() if get_parameter_name(key) not in given} | given
        learners[group] = made[repr(values)] = made.get(repr(values)) or Learner(model, design, values, initial)
    notes = list(design.notes)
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

"""Predictive checks: the fitted model plays the task itself, and its behaviour is set beside the people's."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.catalogue.lookup import build_usual_task, resolve_task
from deltarule.catalogue.tasks.bandit import Bandit
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, check_whole, pluralise
from deltarule.data import Trials, read
from deltarule.engine.scoring import ScoredModel
from deltarule.engine.simulation import Likeness, Simulation
from deltarule.files.inputs import note_input, recording_inputs
from deltarule.inference.covariates import Covariates
from deltarule.inference.methods import prepare_problem
from deltarule.language.model import Task, get_name
from deltarule.study.behaviour import Measure, Measures
from deltarule.study.check import Check
from deltarule.study.fitted_values import draw_parameters, find_guessers
from deltarule.study.replay import Replay, can_replay, tabulate_by_role

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

Statistic = Callable[[pd.DataFrame], Any]
_TRIALS_IN_ALL = 1_000_000
_USUAL_SIMULATIONS, _MOST_SIMULATIONS = (20, 200), 100_000
_TRIALS_AT_ONCE = 4_000_000
_MOST_GROUPS = 8
_PARAMETER_STREAM = 6  # keeps these draws apart from others with the same seed


@recording_inputs()
def check_predictions(
    fit: Fit,
    task: Any = None,
    *,
    by: str | None = None,
    statistics: Mapping[str, Statistic] | None = None,
    simulations: int | None = None,
    seed: int = 0,
) -> Check:
    """Wilson & Collins (2019) explain why the model must play. `dr.predictive_check` explains the arguments."""
    note_input(*fit.inputs)
    if (origin := fit.origin) is None:
        raise InputError(
            "A loaded fit holds no model to simulate. Fit it again, and check the fit that dr.fit returns."
        )
    scored = prepare_problem(origin.model, origin.data, origin.options).scored
    data, count = scored.data, len(scored.data.subjects)
    simulations = int(np.clip(_TRIALS_IN_ALL // len(data), *_USUAL_SIMULATIONS)) if simulations is None else simulations
    check_whole("seed", seed, 0)
    check_whole("simulations", simulations, 2, _MOST_SIMULATIONS)
    groups = _sort_into_groups(fit, Covariates(data, origin.options.covariates), by)
    guessers = find_guessers(fit)
    groups[guessers] = np.nan
    groups = groups.remove_unused_categories()
    binding = scored.binding
    measures = Measures(data, binding.choices, sorted(binding.responses - binding.choices.keys()))
    names = [*binding.read, *(column for entry in binding.free for column in entry.param.conditions)]
    statistics = statistics or {}
    at_once = int(np.clip(_TRIALS_AT_ONCE // len(data), 1, simulations))
    simulated, source = [], ""
    for first in range(0, simulations, at_once):
        subjects = np.tile(np.arange(count), min(at_once, simulations - first))
        played, source = _choose_task(scored, task, subjects)
        if played is None:
            if statistics:
                raise InputError(f"Your own statistics need the model to play the task. {source}")
            return _check_one_step_ahead(fit, data, measures, groups, source)
        drawn = draw_parameters(fit, subjects, np.random.default_rng([seed + first, _PARAMETER_STREAM])).to_numpy(float)
        # An unbounded estimate is played at the large value where its search ended.
        theta = np.where(np.isfinite(drawn), drawn, origin.point[subjects])
        try:
            trials, labels = _play(scored, played, subjects, theta, measures.length, seed + first)
        except InputError as error:
            if task is not None:
                raise
            return _check_one_step_ahead(fit, data, measures, groups, f"The model could not play {source}: {error}")
        simulated.append(_summarise(trials, measures.measure(trials, labels), groups, statistics, names))
    observed = _summarise(data, measures.measure(data, binding.choices), groups, statistics, names)[0]
    studies = pd.concat(simulated, axis=1).reindex(observed.index)
    ends = studies.quantile([0.025, 0.975], axis=1).to_numpy()
    table = pd.DataFrame({"observed": observed, "simulated": studies.mean(axis=1), "lower": ends[0], "upper": ends[1]})
    note = f"The model played {source}."
    if guessers.any():
        note += f" The check leaves out {pluralise(int(guessers.sum()), 'guesser')}."
    if fit.sessions is not None:
        note += " Subjects played at their average over sessions."
    return Check(fit.model, table.dropna(subset="observed").reset_index(), note, simulations)


def _choose_task(scored: ScoredModel, task: Any, subjects: np.ndarray) -> tuple[Task | None, str]:
    if task is not None:
        return resolve_task(task), f"the task {task if isinstance(task, str) else get_name(resolve_task(task))}"
    if can_replay(scored.data, scored.binding):
        return Replay(scored.data, scored.binding, subjects), "each subject's own schedule"
    usual = build_usual_task(scored.model)
    if usual is None or isinstance(usual, Bandit):  # bandits differ too much for one to stand in for another
        return (
            None,
            f"The task is not known: name it with {spell_option('task')}, or add columns reward_1, reward_2, ...",
        )
    return usual, f"the catalogue's {get_name(usual)} task (if yours differs, name it with {spell_option('task')})"


def _play(
    scored: ScoredModel, task: Task, subjects: np.ndarray, theta: np.ndarray, length: int, seed: int
) -> tuple[Trials, dict[str, Any]]:
    conditions = [column for entry in scored.binding.free for column in entry.param.conditions]
    if scored.data.has("session") and scored.data.reset is None:
        conditions.append("session")
    like = Likeness(next(iter(scored.binding.choices.values()), ()), scored.data, subjects, conditions)
    simulation = Simulation(scored.model, task, len(subjects), length, seed, scored.cores, like)
    choices = simulation.binding.choices
    if [entry.name for entry in simulation.binding.free] != scored.names:
        raise InputError("its cues or conditions differ from the data's.")
    if list(map(len, choices.values())) != list(map(len, scored.binding.choices.values())):
        raise InputError("it has another number of options than the data.")
    return read(simulation.run(lambda _: theta)), dict(choices)


def _sort_into_groups(fit: Fit, covariates: Covariates, by: str | None) -> pd.Categorical:
    if by is not None:
        covariates.check(by)
        if covariates.changes(by):
            raise InputError(f'"{by}" changes within a subject, so it cannot sort subjects into groups.')
        return pd.Categorical(covariates.label_subjects(by))
    names = [] if fit.contrasts is None else list(fit.contrasts["factor"])
    if covariates.data.has("group"):
        names.append("group")
    for name in names:
        try:
            if not covariates.changes(name) and len(set(groups := covariates.label_subjects(name))) <= _MOST_GROUPS:
                return pd.Categorical(groups)
        except InputError:
            continue  # a column that is incomplete is no grouping
    return pd.Categorical(["everyone"] * len(covariates.data.subjects))


def _summarise(
    data: Trials,
    measures: Iterable[Measure],
    groups: pd.Categorical,
    statistics: Mapping[str, Statistic],
    names: list[str],
) -> pd.DataFrame:
    """A column for each study in these trials, and a row for each check, group and level: the mean over subjects."""
    rows: dict[tuple[str, str, str], Any] = {}
    for measure in measures:
        means = measure.average_by_subject(data.offsets).reshape(-1, len(groups), len(measure.levels))
        for code, group in enumerate(groups.categories):
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a cell may be empty for all
                averages = np.nanmean(means[:, groups.codes == code], axis=1)
            rows |= {(measure.check, group, level): own for level, own in zip(measure.levels, averages.T, strict=True)}
    summaries = pd.DataFrame(rows).T
    if statistics:
        subject = np.arange(len(data.subjects)).repeat(np.diff(data.offsets))
        parts = tabulate_by_role(data, names).groupby(
            [subject // len(groups), np.asarray(groups)[subject % len(groups)]]
        )
        own = {}
        for (study, group), part in parts:
            for name, statistic in statistics.items():
                result = statistic(part)
                for level, value in pd.Series(result, None if np.ndim(result) else [""]).items():
                    own[name, group, str(level), study] = float(value)
        summaries = pd.concat([summaries, pd.Series(own).unstack(sort=False)])
    return summaries.rename_axis(["check", "group", "level"])


def _check_one_step_ahead(fit: Fit, data: Trials, measures: Measures, groups: pd.Categorical, reason: str) -> Check:
    probability = fit.trials[fit.reading["model_columns"]["probability"]].to_numpy()[data.order]
    curve = measures.bin_by_trial(data, "probability of what was observed, by trial", probability)
    table = _summarise(data, [curve], groups, {}, [])[0].rename("observed").dropna().reset_index()
    note = "One step ahead only: predictions use each subject's real history, which flatters perseverating models."
    return Check(fit.model, table.assign(simulated=np.nan, lower=np.nan, upper=np.nan), f"{note} {reason}", 0)

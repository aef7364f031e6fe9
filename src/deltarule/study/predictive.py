"""Predictive checks: the fitted model plays the task itself, and its behaviour is set beside the people's."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from deltarule.catalogue.bandit import Bandit
from deltarule.catalogue.lookup import build_usual_task, resolve_task
from deltarule.core.errors import InputError, check_whole
from deltarule.data import Trials, read
from deltarule.engine.scoring import ScoredModel
from deltarule.engine.simulation import Likeness, Simulation
from deltarule.inference.covariates import Covariates
from deltarule.inference.methods import prepare_problem
from deltarule.language.model import Task, get_name
from deltarule.study.behaviour import Measure, Measures
from deltarule.study.check import Check
from deltarule.study.fit import Fit
from deltarule.study.fitted_values import drawn_for
from deltarule.study.replay import Replay, can_replay, in_role_names

Statistic = Callable[[pd.DataFrame], Any]
_TRIALS_IN_ALL = 1_000_000
_MOST_GROUPS = 8


def predictive_check(
    fit: Fit,
    task: Any = None,
    *,
    by: str | None = None,
    statistics: Statistic | Mapping[str, Statistic] | None = None,
    simulations: int | None = None,
    seed: int = 0,
) -> Check:
    """Simulate the study many times from a fit, and compare learning curves, repeated choices and choice shares.

    Args:
        task: What the model plays. By default it is the trials' own schedule, if they say what every option would have
            paid; or else the task that a catalogue model was made for. Without either, it is only one step ahead.
        by: A column that sorts subjects into groups; by default the first in a formula, or `group`.
        statistics: Functions of a table of trials, by name. Each returns a number or a Series, and is given one group
            of the real or of a simulated study at a time.
        simulations: How many studies; by default from 20 to 200, fewer for larger ones.
    """
    if fit.origin is None:
        raise InputError(
            "A loaded fit holds no model to simulate. Fit it again, and check the fit that dr.fit returns."
        )
    scored = prepare_problem(fit.origin.model, fit.origin.data, fit.origin.request).scored
    data, count = scored.data, len(scored.data.subjects)
    simulations = int(np.clip(_TRIALS_IN_ALL // len(data), 20, 200)) if simulations is None else simulations
    check_whole("simulations", simulations, 2, 100_000)
    groups = _groups(fit, data, by)
    binding = scored.binding
    measures = Measures(data, binding.choices, sorted(binding.responses - binding.choices.keys()))
    names = [*binding.read, *(column for entry in binding.free for column in entry.param.conditions)]
    statistics = {"statistic": statistics} if callable(statistics) else dict(statistics or {})
    at_once = int(np.clip(4 * _TRIALS_IN_ALL // len(data), 1, simulations))
    simulated, source = [], ""
    for first in range(0, simulations, at_once):
        subjects = np.tile(np.arange(count), min(at_once, simulations - first))
        played, source = _task_for(scored, task, subjects)
        if played is None:
            if statistics:
                raise InputError(f"Your own statistics need the model to play the task. {source}")
            return _one_step_ahead(fit, data, measures, groups, source)
        try:
            trials, labels = _play(fit, scored, played, subjects, seed + first)
        except InputError as error:
            if task is not None:
                raise
            return _one_step_ahead(fit, data, measures, groups, f"The model could not play {source}: {error}")
        simulated.append(_summaries(trials, measures.of(trials, labels), groups, statistics, names))
    observed = _summaries(data, measures.of(data, binding.choices), groups, statistics, names)[0]
    studies = pd.concat(simulated, axis=1).reindex(observed.index)
    ends = studies.quantile([0.025, 0.975], axis=1).to_numpy()
    table = pd.DataFrame({"observed": observed, "simulated": studies.mean(axis=1), "lower": ends[0], "upper": ends[1]})
    return Check(fit.model, table.dropna(subset="observed").reset_index(), f"The model played {source}.", simulations)


def _task_for(scored: ScoredModel, task: Any, subjects: np.ndarray) -> tuple[Task | None, str]:
    if task is not None:
        return resolve_task(task), f"the task {task if isinstance(task, str) else get_name(resolve_task(task))}"
    if can_replay(scored.data, scored.binding):
        return Replay(scored.data, scored.binding, subjects), "each subject's own schedule"
    usual = build_usual_task(scored.model)
    if usual is None or isinstance(usual, Bandit):  # bandits differ too much for one to stand in for another
        return None, "The task is not known: name it with --task, or add columns reward_1, reward_2, ..."
    return usual, f"the catalogue's {get_name(usual)} task (if yours differs, name it with --task)"


def _play(fit: Fit, scored: ScoredModel, task: Task, subjects: np.ndarray, seed: int) -> tuple[Trials, dict[str, Any]]:
    drawn = drawn_for(fit, subjects, np.random.default_rng([seed, 6])).to_numpy(float)
    # An unbounded estimate is played at the large value where its search ended.
    theta = np.where(np.isfinite(drawn), drawn, fit.origin.point[subjects])
    length = int(np.quantile(np.diff(scored.data.offsets), 0.75))
    conditions = [column for entry in scored.binding.free for column in entry.param.conditions]
    conditions += ["session"] * (scored.data.has("session") and scored.data.reset is None)
    like = Likeness(next(iter(scored.binding.choices.values()), ()), scored.data, subjects, conditions)
    simulation = Simulation(scored.model, task, len(subjects), length, seed, scored.cores, like)
    choices = simulation.binding.choices
    if [entry.name for entry in simulation.binding.free] != scored.names:
        raise InputError("its cues or conditions differ from the data's.")
    if list(map(len, choices.values())) != list(map(len, scored.binding.choices.values())):
        raise InputError("it has another number of options than the data.")
    return read(simulation.run(lambda _: theta)), dict(choices)


def _groups(fit: Fit, data: Trials, by: str | None) -> pd.Categorical:
    covariates = Covariates(data, fit.origin.request.covariates)
    if by is not None:
        covariates.check(by)
        if covariates.changes(by):
            raise InputError(f'"{by}" changes within a subject, so it cannot sort subjects into groups.')
        return pd.Categorical(covariates.of_subjects(by))
    for name in [*([] if fit.contrasts is None else fit.contrasts["factor"]), *["group"] * data.has("group")]:
        try:
            if not covariates.changes(name) and len(set(groups := covariates.of_subjects(name))) <= _MOST_GROUPS:
                return pd.Categorical(groups)
        except InputError:
            continue  # a column that is incomplete is no grouping
    return pd.Categorical(["everyone"] * len(data.subjects))


def _summaries(
    data: Trials,
    measures: Iterable[Measure],
    groups: pd.Categorical,
    statistics: Mapping[str, Statistic],
    names: list[str],
) -> pd.DataFrame:
    """A column for each study in these trials, and a row for each check, group and level: the mean over subjects."""
    rows: dict[tuple[str, str, str], Any] = {}
    for measure in measures:
        means = measure.by_subject(data.offsets).reshape(-1, len(groups), len(measure.levels))
        for code, group in enumerate(groups.categories):
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a cell may be empty for all
                averages = np.nanmean(means[:, groups.codes == code], axis=1)
            rows |= {(measure.check, group, level): own for level, own in zip(measure.levels, averages.T, strict=True)}
    found = pd.DataFrame(rows).T
    if statistics:
        subject = np.arange(len(data.subjects)).repeat(np.diff(data.offsets))
        parts = in_role_names(data, names).groupby([subject // len(groups), np.asarray(groups)[subject % len(groups)]])
        own = {}
        for (study, group), part in parts:
            for name, statistic in statistics.items():
                result = statistic(part)
                for level, value in pd.Series(result, None if np.ndim(result) else [""]).items():
                    own[name, group, str(level), study] = float(value)
        found = pd.concat([found, pd.Series(own).unstack(sort=False)])
    return found.rename_axis(["check", "group", "level"])


def _one_step_ahead(fit: Fit, data: Trials, measures: Measures, groups: pd.Categorical, reason: str) -> Check:
    probability = fit.trials.iloc[:, -1].to_numpy()[data.order]
    curve = measures.by_trial(data, "probability of what was observed, by trial", probability)
    table = _summaries(data, [curve], groups, {}, [])[0].rename("observed").dropna().reset_index()
    note = "One step ahead only: predictions use each subject's real history, which flatters perseverating models."
    return Check(fit.model, table.assign(simulated=np.nan, lower=np.nan, upper=np.nan), f"{note} {reason}", 0)

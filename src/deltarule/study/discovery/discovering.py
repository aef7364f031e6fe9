"""The whole job: set trials aside, search on the rest, and score what was found on those set aside."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from deltarule.catalogue.lookup import resolve_model
from deltarule.catalogue.mechanisms.writing import CLASS_NAME
from deltarule.core.advice import advising_for, spell_option, spell_options
from deltarule.core.errors import InputError, pluralise
from deltarule.core.executors import run_jobs
from deltarule.data import Trials
from deltarule.inference.options import FitOptions
from deltarule.language.model import Model
from deltarule.study.ceiling.estimating import estimate_ceiling
from deltarule.study.ceiling.result import Ceiling
from deltarule.study.ceiling.shortfall import Shortfall, measure_shortfall
from deltarule.study.checkpoints import Checkpoint, compute_fingerprint
from deltarule.study.discovery.candidates import (
    Candidate,
    Combination,
    Training,
    score_chance,
    score_guessers,
    score_source,
)
from deltarule.study.discovery.discovery import Discovery
from deltarule.study.discovery.fitter import Fitter
from deltarule.study.discovery.scoring import Testing, draw_held_out, predict_held_out, score_held_out, split_trials
from deltarule.study.discovery.search import Search
from deltarule.study.discovery.space import Space
from deltarule.study.discovery.starting import Request, adopt_resets, make_space
from deltarule.study.discovery.tables import (
    Scores,
    find_front,
    name_combination,
    tabulate_mechanisms,
    tabulate_models,
    tabulate_parameters,
)
from deltarule.study.holdout import FEWEST_PARTS, FOLDS, find_parts, mark_held_out
from deltarule.study.readings.questions import check_reading
from deltarule.study.references import find_references, format_reference


def discover_rule(
    data: Trials,
    request: Request,
    *,
    ask: bool,
    held_out: str | None,
    with_ceiling: bool,
    seconds: float,
    seed: int,
    cores: int | None,
    executor: Any,
    folder: Path | None,
) -> Discovery:
    """`dr.discover` explains the arguments."""
    data = adopt_resets(data, request.start)
    parts = find_parts(data, can_mark=False)
    rewards = _list_rewards(data)
    is_held_out = draw_held_out(data, parts, seed) if held_out is None else mark_held_out(data, held_out)
    seen, seen_parts, testing = split_trials(data, parts, is_held_out)
    _refuse_few(data, len(seen_parts), testing)
    if ask:
        learner = request.start if isinstance(request.start, Model) else resolve_model("delta")
        check_reading([learner], seen, [FitOptions(cores=cores)])
    space = make_space(seen, request)
    chance = score_chance(score_source(space.write(()), data, cores))
    plain = score_source(space.write(()), seen, cores)
    training = Training(seen, seen_parts, score_guessers(plain, seen_parts.offsets), seed, cores)
    checkpoint = None
    if folder is not None:
        fingerprint = compute_fingerprint(seen.table(), seen.settings, seen_parts.offsets, plain.fingerprint, seed)
        checkpoint = Checkpoint(folder, fingerprint)
    search = Search(Fitter(space, training, checkpoint, executor, seconds))
    chosen = search.run()

    rule, is_scored = chosen.combination, ~np.isnan(chance)
    in_search = Scores({own: x.evidence for own, x in search.candidates.items()}, int(is_scored[~is_held_out].sum()))
    orders = {
        own: (training, testing, space.write(own), search.candidates[own]) for own in _list_tested(search, chosen)
    }
    totals = run_jobs(score_held_out, list(orders.values()), executor, "Scoring the held-out trials")
    unseen = Scores(dict(zip(orders, totals, strict=True)), int(is_scored[is_held_out].sum()))
    shortfall = None
    if with_ceiling:
        names = {rule: CLASS_NAME}
        names.setdefault(space.start, name_combination(space.start, space))
        predictions = {name: predict_held_out(*orders[own], unseen.totals[own]) for own, name in names.items()}
        ceiling = estimate_ceiling(data, is_held_out, seed, cores, executor)
        shortfall = _set_against(ceiling, predictions, testing.positions, is_scored)
    return Discovery(
        mechanisms=rule,
        name=name_combination(rule, space),
        start=name_combination(space.start, space),
        parameters=tuple(chosen.parameters),
        source=_write_source(space, chosen, data),
        models=tabulate_models(search, chosen, in_search, unseen),
        contributions=tabulate_mechanisms(search, chosen, in_search, unseen),
        typical=tabulate_parameters(search, chosen),
        at_limit=len(chosen.parameters) == space.most_parameters,
        score=unseen.get_mean(rule),
        chance=float(np.nanmean(chance[is_held_out])),
        shortfall=shortfall,
        data=data.name_without_folders,
        reading=data.settings,
        part=parts.noun,
        held_out=_describe_held_out(data, held_out, testing, unseen.choices),
        n_held_out=len(testing.parts),
        untried=space.untried,
        rewards_vary=len(rewards) > 1,
        tangled=chosen.tangled,
        is_complete=search.is_complete,
        seed=seed,
    )


def _list_rewards(data: Trials) -> np.ndarray:
    rewards = np.unique(data.numbers("reward"))
    if np.isnan(rewards).all():
        raise InputError(f'{data.name}, column "{data.column_of("reward")}": it is empty, so nothing can be learnt.')
    return rewards[~np.isnan(rewards)]


def _set_against(
    ceiling: Ceiling, predictions: dict[str, np.ndarray], positions: np.ndarray, is_scored: np.ndarray
) -> Shortfall:
    """`predictions` are of the held-out trials, at these `positions`. A start may score fewer than the ceiling does."""
    in_place = {name: np.full(len(is_scored), np.nan) for name in predictions}
    for name, scores in predictions.items():
        in_place[name][positions] = scores
    top, bottom = np.where(is_scored, [ceiling.log_probabilities, ceiling.chance], np.nan)
    return measure_shortfall(replace(ceiling, log_probabilities=top, chance=bottom), in_place)


def _refuse_few(data: Trials, searched: int, testing: Testing) -> None:
    fewest_tested = FEWEST_PARTS // FOLDS
    if searched < FEWEST_PARTS - fewest_tested or len(testing.parts) < fewest_tested:
        noun = testing.parts.noun
        raise InputError(
            f"{data.name}: that leaves {pluralise(searched, noun)} to search on and {len(testing.parts):,} to score. "
            f"At least {FEWEST_PARTS - fewest_tested} and {fewest_tested} are needed. Mark other trials, or leave "
            f"out {spell_option('held_out')}."
        )


def _list_tested(search: Search, chosen: Candidate) -> list[Combination]:
    space, rule = search.space, chosen.combination
    wanted = [rule, space.start, *(space.drop(rule, name) for name in rule)]
    wanted += [candidate.combination for candidate in find_front(search.list_eligible())]
    return [own for own in dict.fromkeys(wanted) if own is not None and own in search.candidates]


def _write_source(space: Space, chosen: Candidate, data: Trials) -> str:
    origin = (
        f"It was chosen by deltarule {version('deltarule')} on {data.name_without_folders}, so intervals from fitting "
        "it to those trials are optimistic."
    )
    if data.settings:
        with advising_for(command_line=False):
            origin += f" They were read by {spell_options(data.settings)}."
    cited = [
        format_reference(own) for own in find_references(" ".join(space.write(chosen.combination).split())).values()
    ]
    return space.write(chosen.combination, [origin, *(["\n".join(["References:", *cited])] if cited else [])])


def _describe_held_out(data: Trials, column: str | None, testing: Testing, choices: int) -> str:
    parts = pluralise(len(testing.parts), testing.parts.noun)
    if column is None:
        return f"{pluralise(choices, 'choice')} of {parts}, drawn at random"
    return f'{pluralise(choices, "choice")} of {parts}, marked in the column "{data.column_of(column)}"'

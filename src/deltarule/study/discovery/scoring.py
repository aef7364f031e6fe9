"""How well a fitted combination predicts the trials that the search never saw."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from deltarule.core.parallel import using_one_blas_thread
from deltarule.data import Trials
from deltarule.engine.objective import Objective
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.pooled.sequential import allow_for_guessers, match_totals, predict_followers
from deltarule.inference.pooled.variational import (
    QuickFit,
    estimate_evidence,
    fit_quickly,
    make_gaussians,
    make_transform,
)
from deltarule.inference.scales import Scale, find_scales
from deltarule.study.discovery.candidates import Candidate, Training, score_guessers, score_source
from deltarule.study.holdout import FOLDS, Parts, deal_folds, mark_scored

_DRAWS = 1024


@dataclass(frozen=True)
class Testing:
    """The parts that have held-out trials, whole. `known` says where each is among the training parts, or is -1."""

    data: Trials
    parts: Parts
    known: np.ndarray
    is_held_out: np.ndarray  # for each of these trials
    positions: np.ndarray  # of those that are, among all trials


def draw_held_out(data: Trials, parts: Parts, seed: int) -> np.ndarray:
    """A fifth of the parts. People differ greatly in how predictable they are, so it is stratified by switching."""
    choices = data.codes("choice", data.levels("choice", response=True), response=True)
    switching = parts.add_up(np.diff(choices, prepend=-1) != 0) / np.diff(parts.offsets)
    return parts.spread(deal_folds(parts, FOLDS, seed, switching) == 0)


def split_trials(data: Trials, parts: Parts, is_held_out: np.ndarray) -> tuple[Trials, Parts, Testing]:
    """The trials to search on, their parts, and the rest."""
    lengths, held = np.diff(parts.offsets), parts.add_up(is_held_out).astype(np.int64)
    is_tested, is_trained = parts.add_up(is_held_out & mark_scored(data)) > 0, held < lengths
    known = np.where(is_trained, np.cumsum(is_trained) - 1, -1)[is_tested]
    tested = parts.spread(is_tested)
    positions = np.flatnonzero(tested & is_held_out)
    testing = Testing(data.keep(tested), _cut(parts, lengths[is_tested]), known, is_held_out[tested], positions)
    return data.keep(~is_held_out), _cut(parts, (lengths - held)[is_trained]), testing


def score_held_out(training: Training, testing: Testing, source: str, candidate: Candidate) -> np.ndarray:
    """For each tested part, the log probability of its held-out choices, given the group and its other trials."""
    trained, tested = (score_source(source, own.data, training.cores) for own in (training, testing))
    scales = find_scales(trained)  # those that the group was fitted on
    whole = _integrate(tested, testing.parts, scales, candidate, testing.known, training.seed)
    if (testing.known < 0).all():
        return whole
    earlier = _integrate(trained, training.parts, scales, candidate, np.arange(len(training.parts)), training.seed)
    return np.asarray(whole - np.where(testing.known >= 0, earlier[testing.known], 0))


@using_one_blas_thread()
def predict_held_out(
    training: Training, testing: Testing, source: str, candidate: Candidate, totals: np.ndarray
) -> np.ndarray:
    """Those totals choice by choice, for each held-out trial. NaN where none is scored."""
    tested = score_source(source, testing.data, training.cores)
    offsets, is_last = testing.parts.offsets, testing.is_held_out
    if not tested.names:
        return np.asarray(tested.score_trials(np.empty((len(tested.data.subjects), 0)))[is_last])
    scales, group = find_scales(score_source(source, training.data, training.cores)), candidate.group
    transform = make_transform(scales)
    objective, guessing = tested.objective(transform, offsets), score_guessers(tested, offsets)
    posteriors = _infer_parts(objective, guessing, candidate, testing.known).posteriors
    priors = make_gaussians(np.broadcast_to(group.mean, posteriors.mean.shape), group.sd**2)
    scores = predict_followers(tested, transform, offsets, priors, posteriors, training.seed, is_last)
    scores = allow_for_guessers(scores, tested, offsets, np.full(len(totals), special.logit(group.guessers)), is_last)
    return np.asarray(match_totals(np.where(is_last, scores, np.nan), offsets, totals)[is_last])


def _infer_parts(objective: Objective, guessing: np.ndarray, candidate: Candidate, known: np.ndarray) -> QuickFit:
    """The parts' posteriors under the candidate's group."""
    group = candidate.group
    start = make_gaussians(np.where(known[:, np.newaxis] >= 0, candidate.posteriors.mean[known], group.mean))
    return fit_quickly(objective, group, start, guessing, holds_group=True)


def _integrate(
    scored: ScoredModel, parts: Parts, scales: list[Scale], candidate: Candidate, known: np.ndarray, seed: int
) -> np.ndarray:
    objective = scored.objective(make_transform(scales), parts.offsets)
    if not scales:
        return objective.values(np.empty((len(parts), 0)))
    guessing = score_guessers(scored, parts.offsets)
    evidence = estimate_evidence(objective, _infer_parts(objective, guessing, candidate, known), _DRAWS, seed)
    return candidate.group.mix(evidence, guessing)[0]


def _cut(parts: Parts, lengths: np.ndarray) -> Parts:
    return replace(parts, offsets=np.append(0, np.cumsum(lengths)))

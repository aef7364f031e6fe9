"""A learner hears data, one at a time: the Gradual Learning Algorithm (Boersma & Hayes, 2001).

Hidden structure is assigned by robust interpretive parsing (Tesar & Smolensky, 2000) or one of its variants.
"""

from typing import Any, NamedTuple

import numpy as np

from deltarule.core.jit import jit
from deltarule.grammar.online.choosing import Contests, Judge, choose
from deltarule.grammar.online.updating import EDCD, NOTHING_TO_DEMOTE, SGA, UpdateRule, update

NO_PARSING, BEST, SAMPLED, FRESH_NOISE, OVERT = range(5)
PARSINGS = {"best": BEST, "sampled": SAMPLED, "fresh_noise": FRESH_NOISE, "overt": OVERT}


class TrainingData(NamedTuple):
    """What can be heard: `items` are candidates, or with parsing, the contests among overt forms' parses.

    `cumulative` sums their shares, and `guide` says where to start looking in it. The rest are the candidates' inputs,
    and their violations as compressed rows.
    """

    items: np.ndarray
    cumulative: np.ndarray
    guide: np.ndarray
    owners: np.ndarray
    row_starts: np.ndarray
    constraints: np.ndarray
    marks: np.ndarray


class LearningSchedule(NamedTuple):
    """Stretches of data: where each ends, and its plasticity."""

    ends: np.ndarray
    plasticities: np.ndarray
    chews: int
    parsing: int


class LearnerState(NamedTuple):
    """A learner's weights, its record for each stretch, and room to work in."""

    weights: np.ndarray
    history: np.ndarray
    errors: np.ndarray
    offsets: np.ndarray
    observed: np.ndarray
    produced: np.ndarray
    saved: np.ndarray
    scores: np.ndarray
    alive: np.ndarray


@jit
def learn_data(
    contests: Contests,
    data: TrainingData,
    judge: Judge,
    rule: UpdateRule,
    schedule: LearningSchedule,
    run: LearnerState,
    random: Any,
    first: int,
    last: int,
) -> int:
    """Learn from the data numbered `first` to `last`. Returns the candidate that the rule fails on, or -1."""
    weights, offsets, scores, observed, produced = run.weights, run.offsets, run.scores, run.observed, run.produced
    count, is_hidden = len(weights), schedule.parsing != NO_PARSING
    parser = Judge(judge.ranked, schedule.parsing == SAMPLED, judge.exponential, judge.floor, judge.noise)
    fresh = not is_hidden or schedule.parsing == FRESH_NOISE
    may_undo = is_hidden and rule.kind == EDCD and schedule.chews > 1
    stretch = 0
    for datum in range(first, last):
        while schedule.ends[stretch] <= datum:
            stretch += 1
        share = random.random()
        at = np.int64(data.guide[int(share * len(data.guide))])
        while data.cumulative[at] <= share:
            at += 1
        item = adult = data.items[at]
        if is_hidden:
            for k in range(count):
                offsets[k], run.saved[k] = judge.noise * random.standard_normal(), weights[k]
        for chew in range(schedule.chews + may_undo):
            if is_hidden:
                adult = choose(contests, item, parser, weights, offsets, not is_hidden, scores, run.alive, random)
            tableau = data.owners[adult]
            output = choose(contests, tableau, judge, weights, offsets, fresh, scores, run.alive, random)
            is_wrong = output != adult
            if schedule.parsing == OVERT:
                for member in range(contests.starts[item], contests.starts[item + 1]):
                    is_wrong &= contests.members[member] != output
            if not is_wrong and rule.kind != SGA:
                if is_hidden:
                    break
                continue
            if chew == schedule.chews:  # it still loses, so the chewing was in vain
                for k in range(count):
                    weights[k] = run.saved[k]
                break
            run.errors[stretch] += is_wrong and chew == 0
            for k in range(count):
                observed[k], produced[k] = 0.0, 0.0
            for entry in range(data.row_starts[adult], data.row_starts[adult + 1]):
                observed[data.constraints[entry]] = data.marks[entry]
            begin = np.int64(contests.starts[tableau]) if rule.kind == SGA else output
            end = np.int64(contests.starts[tableau + 1]) if rule.kind == SGA else output + 1
            for row in range(begin, end):
                part = scores[row - begin] if rule.kind == SGA else 1.0
                for entry in range(data.row_starts[row], data.row_starts[row + 1]):
                    produced[data.constraints[entry]] += part * data.marks[entry]
            outcome = update(rule, weights, offsets, observed, produced, schedule.plasticities[stretch], random)
            if outcome == NOTHING_TO_DEMOTE:
                return int(adult)
        if datum + 1 == schedule.ends[stretch]:
            for k in range(count):
                run.history[stretch, k] = weights[k]
    return -1

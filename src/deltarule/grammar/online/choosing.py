"""One evaluation: noise is drawn, and a candidate wins (Boersma & Hayes, 2001; Boersma & Pater, 2016)."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from deltarule.core.jit import jit
from deltarule.grammar.matrices import Matrix, compute_starts, count_rows, find_groups, select_groups, sum_groups
from deltarule.grammar.theories import Theory

_MOST_LEVELS = 64
_EVERYONE, _NOBODY, _ONE = ~np.uint64(0), np.uint64(0), np.uint64(1)


class Contests(NamedTuple):
    """Sets of candidates that compete, such as a tableau's or an overt form's.

    A contest has a column for each constraint that tells its members apart, so no other needs noise. A column's
    entries are its violations that are not zero, and its gap is the second member's less the first's. Its masks
    let OT sift 64 members at a time.
    """

    starts: np.ndarray
    members: np.ndarray
    column_starts: np.ndarray
    constraints: np.ndarray
    gaps: np.ndarray
    entry_starts: np.ndarray
    slots: np.ndarray
    marks: np.ndarray
    mask_starts: np.ndarray
    masks: np.ndarray


class Judge(NamedTuple):
    ranked: bool
    maxent: bool
    exponential: bool
    floor: float
    noise: float


def build_judge(theory: Theory, noise: float) -> Judge:
    return Judge(theory.ranked, theory.maxent, theory.exponential, theory.floor, noise)


def build_contests(violations: Matrix, starts: np.ndarray, members: np.ndarray, ranked: bool) -> Contests:
    cells, counts = sparse.csr_array(violations)[members].tocsc(), count_rows(starts)
    contests = find_groups(starts)[cells.indices]
    marks, slots = cells.data, cells.indices - starts[contests]
    is_edge = np.diff(contests, prepend=-1, append=-2) != 0
    is_edge[cells.indptr] = True
    edges = np.flatnonzero(is_edge)
    firsts = edges[:-1]
    is_uneven = np.minimum.reduceat(marks, firsts) != np.maximum.reduceat(marks, firsts)
    columns = np.flatnonzero(is_uneven | (count_rows(edges) < counts[contests[firsts]]))
    columns = columns[contests[firsts[columns]].argsort(kind="stable")]
    owners, (kept, entry_starts) = contests[firsts[columns]], select_groups(edges, columns)
    marks, slots = marks[kept], slots[kept]
    return Contests(
        make_unsigned(starts),
        members.astype(np.int64),
        make_unsigned(compute_starts(np.bincount(owners, minlength=len(counts)))),
        make_unsigned(cells.indptr.searchsorted(firsts[columns], "right") - 1),
        sum_groups(np.where(slots, marks, -marks), entry_starts),
        make_unsigned(entry_starts),
        make_unsigned(slots),
        marks,
        *_build_masks(entry_starts, slots, marks, (counts[owners] + 63) // 64, ranked),
    )


def _build_masks(
    entry_starts: np.ndarray, slots: np.ndarray, marks: np.ndarray, words: np.ndarray, wanted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each column and each number of violations in it, from the fewest up, a bit for each member that has it."""
    values = np.union1d(pd.unique(marks), [0.0])
    if not wanted or len(values) > _MOST_LEVELS:
        return np.zeros(0, np.uint32), np.zeros(0, np.uint64)
    columns, levels, zero = find_groups(entry_starts), values.searchsorted(marks), values.searchsorted(0.0)
    occurs = np.zeros((len(words), len(values)), bool)
    occurs[columns, levels] = occurs[:, zero] = True
    mask_starts = compute_starts(occurs.sum(axis=1) * words)
    places = mask_starts[:-1, None] + (occurs.cumsum(axis=1) - 1) * words[:, None]
    masks, bits = np.zeros(mask_starts[-1], np.uint64), np.uint64(1) << (slots & 63).astype(np.uint64)
    masks[np.arange(words.sum()) + (places[:, zero] - compute_starts(words)[:-1]).repeat(words)] = _EVERYONE
    np.add.at(masks, places[columns, levels] + (slots >> 6), bits)
    np.subtract.at(masks, places[:, zero][columns] + (slots >> 6), bits)
    return make_unsigned(mask_starts), masks


def make_unsigned(indices: np.ndarray) -> np.ndarray:
    """Numba checks every signed index for being negative."""
    return indices.astype(np.uint32)


@jit
def _sift(
    contests: Contests, contest: int, size: int, weights: np.ndarray, offsets: np.ndarray, alive: np.ndarray
) -> int:
    """The slot of the one winner in OT, with a bit for each member; or -1 where constraints or members tie."""
    words, level = (size + 63) >> 6, np.inf
    for word in range(words):
        alive[word] = _EVERYONE
    alive[words - 1] >>= np.uint64(64 * words - size)
    while True:
        top, best, is_tied = -np.inf, np.int64(0), False
        for column in range(contests.column_starts[contest], contests.column_starts[contest + 1]):
            value = weights[contests.constraints[column]] + offsets[contests.constraints[column]]
            if value < level:
                is_tied |= value == top
                best = np.int64(column) if value > top else best
                top = max(top, value)
        if is_tied or top == -np.inf:
            return -1
        level, mask, survivors = top, np.int64(contests.mask_starts[best]) - words, _NOBODY
        while not survivors:
            mask += words
            for word in range(words):
                survivors |= alive[word] & contests.masks[mask + word]
        occupied, last = 0, 0
        for word in range(words):
            alive[word] &= contests.masks[mask + word]
            occupied += alive[word] != _NOBODY
            last = word if alive[word] else last
        if occupied == 1 and not survivors & (survivors - _ONE):
            return 64 * last + math.frexp(np.float64(survivors))[1] - 1


@jit
def choose(
    contests: Contests,
    contest: int,
    judge: Judge,
    weights: np.ndarray,
    offsets: np.ndarray,
    fresh: bool,
    scores: np.ndarray,
    alive: np.ndarray,
    random: Any,
) -> int:
    """The winning candidate. `offsets` is each constraint's noise, drawn here if `fresh`.

    `scores` and `alive` are room to work in. Under MaxEnt, `scores` is left holding the members' probabilities.
    """
    first, size = contests.starts[contest], np.int64(contests.starts[contest + 1]) - contests.starts[contest]
    begin, end = contests.column_starts[contest], contests.column_starts[contest + 1]
    if fresh and judge.noise:
        for column in range(begin, end):
            offsets[contests.constraints[column]] = judge.noise * random.standard_normal()
    if judge.ranked and size == 2:  # the commonest case needs only the highest constraint
        top, gap, is_tied = -np.inf, 0.0, False
        for column in range(begin, end):
            value = weights[contests.constraints[column]] + offsets[contests.constraints[column]]
            is_tied |= value == top
            gap = contests.gaps[column] if value > top else gap
            top = max(top, value)
        if gap and not is_tied:
            return int(contests.members[first + (gap < 0)])
    elif judge.ranked and len(contests.masks):
        winner = _sift(contests, contest, size, weights, offsets, alive)
        if winner >= 0:
            return int(contests.members[first + winner])
    for slot in range(size):
        scores[slot], alive[slot] = 0.0, slot
    level = np.inf
    while size > 1:  # in OT, a round for each stratum from the top; otherwise one round for all the constraints
        top = -np.inf
        if judge.ranked:
            for column in range(begin, end):
                value = weights[contests.constraints[column]] + offsets[contests.constraints[column]]
                top = max(top, value if value < level else -np.inf)
            level = top
        for column in range(begin, end):
            value = weights[contests.constraints[column]] + offsets[contests.constraints[column]]
            if not judge.ranked or value == level:
                value = 1.0 if judge.ranked else math.exp(value) if judge.exponential else max(value, judge.floor)
                for entry in range(contests.entry_starts[column], contests.entry_starts[column + 1]):
                    scores[contests.slots[entry]] += value * contests.marks[entry]
        least = np.inf
        for at in range(size):
            least = min(least, scores[alive[at]])
        if judge.maxent:
            total = 0.0
            for slot in range(size):
                scores[slot] = math.exp(least - scores[slot])
                total += scores[slot]
            left, winner = random.random(), 0
            for slot in range(size):
                scores[slot] /= total
                left -= scores[slot]
                winner += left >= 0
            return int(contests.members[first + min(winner, size - 1)])
        survivors = 0
        for at in range(size):
            member = alive[at]
            alive[survivors] = member
            survivors += not scores[member] > least
            scores[member] = 0.0
        size = survivors
        if top == -np.inf:
            break
    scores[0] = 1.0
    return int(contests.members[first + np.int64(alive[int(random.random() * size) if size > 1 else 0])])


@jit
def tally(
    contests: Contests,
    contest: int,
    judge: Judge,
    weights: np.ndarray,
    offsets: np.ndarray,
    scores: np.ndarray,
    alive: np.ndarray,
    random: Any,
    samples: int,
    wins: np.ndarray,
) -> None:
    """Add to `wins` how many of `samples` evaluations each candidate wins."""
    first = np.int64(contests.starts[contest])
    for _ in range(samples):
        winner = choose(contests, contest, judge, weights, offsets, samples > 0, scores, alive, random)
        if judge.maxent:  # its probabilities are a better estimate than its draw
            for slot in range(contests.starts[contest + 1] - first):
                wins[contests.members[first + slot]] += scores[slot]
        else:
            wins[winner] += 1

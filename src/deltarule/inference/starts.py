"""Where local searches begin. The likelihoods of learning models hide maxima in several kinds of place.

Each function returns an array (subjects, count, parameters) of positions in a search space. Most draw several
candidates for each start and keep the best, since a value costs a hundredth of a search. Moving on from maxima that are
already known is basin hopping (Wales & Doye 1997, J. Phys. Chem. A 101, 5111-5116).
"""

import numpy as np

from deltarule.engine.objective import Objective
from deltarule.inference.optimiser import draw_quasi_random
from deltarule.inference.search_space import SearchSpace

_CANDIDATES_PER_PARAMETER, _MOST_CANDIDATES = 4, 16  # for each start
_CHANCE_OF_AN_END = 0.15  # for each end of a bounded parameter
_WIDE_DECADES = -0.5, 3  # by which all open-ended parameters are multiplied together
_SHORTEST_HOP, _LONGEST_HOP = 0.02, 1  # standard deviations, in the search space
_HOP_ORIGINS = 4  # the highest maxima
_BISECTIONS = 6


class Starts:
    """Proposes starts for some subjects. Random numbers are the same for all, so they cost nothing per subject."""

    def __init__(self, objective: Objective, space: SearchSpace, subjects: np.ndarray, rng: np.random.Generator):
        self.objective, self.space, self.subjects, self.rng = objective, space, subjects, rng
        self.size = len(space.links)
        self.candidates = count_candidates(self.size)
        self.lower, self.upper = space.limits

    def draw_ordinary(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """At plausible values, one from each slice of the range. Also says for whom any such value is impossible."""
        cube = draw_quasi_random(count * self.candidates, self.size, self.rng)
        candidates = self._repeat_for_all(self.space.spread_starts(cube[cube[:, 0].argsort()]))
        values = self._evaluate(candidates)
        return _keep_best(candidates, values, count), np.asarray(np.isneginf(values).any(axis=1))

    def draw_extreme(self, count: int) -> np.ndarray:
        """On bounds and at large weights: a tiny rate with a huge temperature, or a hard rule with lapses."""
        points = self._draw_points(count * self.candidates)
        chance = self.rng.random(points.shape)
        points = np.where(self.space.is_bounded & (chance < _CHANCE_OF_AN_END), self.lower, points)
        points = np.where(self.space.is_bounded & (chance > 1 - _CHANCE_OF_AN_END), self.upper, points)
        points = self.space.magnify(points, self._draw_weights(count))
        return self._screen(self._repeat_for_all(points), count)

    def hop_from(self, maxima: np.ndarray, count: int) -> np.ndarray:
        """Near each subject's `maxima` (subjects, maxima, parameters), the highest first, and at other weights.

        At vast weights the surface is a staircase, on which no gradient leads anywhere; smaller ones smooth it.
        """
        origins = maxima[:, self.rng.integers(_HOP_ORIGINS, size=count)].repeat(self.candidates, axis=1)
        lengths = _SHORTEST_HOP * (_LONGEST_HOP / _SHORTEST_HOP) ** self.rng.random((count, 1))
        hops = self.rng.normal(size=origins.shape[1:]) * lengths.repeat(self.candidates, axis=0)
        factors = self._draw_weights(count) / self.space.measure_weights(origins).max(axis=2, initial=1)
        return self._screen(self.space.magnify(origins + hops, factors), count)

    def borrow_from(self, maxima: np.ndarray, count: int) -> np.ndarray:
        """At other subjects' `maxima` (subjects, parameters). Those who saw the same inputs share narrow peaks."""
        return self._screen(self._repeat_for_all(self.rng.choice(maxima, count * self.candidates)), count)

    def approach_edges(self, count: int) -> np.ndarray:
        """Beside values that the model rules out, where learning nearly diverges and the surface is jagged."""
        points = self._repeat_for_all(self._draw_points(count * self.candidates))
        order = np.argsort(np.isfinite(self._evaluate(points)), axis=1, kind="stable")
        points, half = np.take_along_axis(points, order[:, :, np.newaxis], axis=1), self.candidates // 2
        outside, inside = points[:, :count].repeat(half, axis=1), points[:, -count * half :]
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            is_inside = np.isfinite(self._evaluate(middle))[:, :, np.newaxis]
            inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
        return self._screen(inside, count)

    def _draw_points(self, count: int) -> np.ndarray:
        return self.space.spread_starts(self.rng.random((count, self.size)))

    def _draw_weights(self, count: int) -> np.ndarray:
        """A start's candidates share one, or screening would always choose the mildest."""
        return np.repeat(10 ** self.rng.uniform(*_WIDE_DECADES, count), self.candidates)

    def _repeat_for_all(self, points: np.ndarray) -> np.ndarray:
        return np.broadcast_to(points, (len(self.subjects), *points.shape))

    def _evaluate(self, candidates: np.ndarray) -> np.ndarray:
        values = self.objective.values(candidates, self.subjects)
        return np.where(np.isfinite(values), values, -np.inf)

    def _screen(self, candidates: np.ndarray, count: int) -> np.ndarray:
        return _keep_best(candidates, self._evaluate(candidates), count)


def count_candidates(size: int) -> int:
    return min(_CANDIDATES_PER_PARAMETER * size, _MOST_CANDIDATES)


def _keep_best(candidates: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The best of each of `count` equal runs of candidates."""
    runs = values.reshape(len(values), count, -1)
    best = runs.argmax(axis=2) + runs.shape[2] * np.arange(count)
    return np.asarray(candidates[np.arange(len(values))[:, np.newaxis], best])

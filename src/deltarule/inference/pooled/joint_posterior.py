"""The posterior of the group and all subjects together, in coordinates that make it nearly a standard normal.

Given the group, a subject's position is measured from where `em`'s Gaussian stand-in puts it, in units of that
posterior's width. That is the non-centred form where the data say little and the centred form where they say much.
A spread is sampled on its own scale above a `knee`, and on the log scale below it, which evens out the steepness of
its two tails. These are exact changes of variables, so a poor stand-in costs only speed.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from deltarule.engine.density import Density
from deltarule.engine.objective import Inputs, Objective
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.pooled.gaussians import Sites
from deltarule.inference.pooled.hierarchy import Hierarchy, Matrix
from deltarule.language.maths import softplus
from deltarule.rules import Quantity

_MOST_COUPLED = 10  # parameters; the code for their correlations within a subject grows with the cube of this
_NUMBERS_AT_A_TIME = 200_000


class JointPosterior:
    def __init__(self, scored: ScoredModel, hierarchy: Hierarchy, sites: Sites, knees: np.ndarray) -> None:
        self.scored, self.hierarchy, self.knees = scored, hierarchy, knees
        self.common = hierarchy.n_coefficients + hierarchy.n_spreads
        if len(hierarchy.names) > _MOST_COUPLED:
            # Keep each parameter's own precision, around the same peak.
            peaks = np.linalg.solve(sites.precision + np.eye(len(hierarchy.names)), sites.shift[..., np.newaxis])[
                ..., 0
            ]
            own = np.diagonal(sites.precision, axis1=1, axis2=2)
            sites = Sites(own[:, np.newaxis] * np.eye(len(hierarchy.names)), (own + 1) * peaks)
        self.sites = sites

    def density(self) -> Density:
        return Density(self._objective, self.common)

    def position_of(self, group: np.ndarray) -> np.ndarray:
        """The common part of a position, from the group's coefficients and spreads."""
        position, sds = group.copy(), self._sds
        ratio = np.exp(group[sds]) / self.knees
        position[sds] = ratio + np.log(-np.expm1(-ratio))
        return position

    def group_at(
        self, common: Sequence[Quantity], number: Callable[[float], Quantity] = float
    ) -> tuple[list[Quantity], Quantity]:
        """The reverse of `position_of`, and the logarithm of its slope."""
        group, log_slope = list(common), 0.0
        for at, knee in zip(self._sds, self.knees, strict=True):
            log_ratio = np.log(softplus(common[at]))
            group[at], log_slope = log_ratio + number(np.log(knee)), log_slope - softplus(-common[at]) - log_ratio
        return group, log_slope

    @property
    def _sds(self) -> range:
        return range(self.hierarchy.n_coefficients, self.hierarchy.n_coefficients + len(self.knees))

    def natural(self, positions: np.ndarray) -> np.ndarray:
        """The subjects' parameters (parameters, subjects, draws) from positions (draws, size)."""
        hierarchy, count = self.hierarchy, len(self.sites.shift)
        common = self.group_at(list(np.ascontiguousarray(positions[:, : self.common].T)))[0]
        own = positions[:, self.common :].reshape(len(positions), count, len(hierarchy.random))
        found = np.empty((len(hierarchy.names), count, len(positions)))
        step = max(1, _NUMBERS_AT_A_TIME // (len(positions) * len(hierarchy.names)))
        for some in (slice(first, first + step) for first in range(0, count, step)):
            normals = list(np.ascontiguousarray(own[:, some].T))
            values, _ = self._subject(hierarchy, common, normals, lambda numbers, some=some: numbers[some, np.newaxis])  # type: ignore[misc]
            for row, natural in zip(found, hierarchy.of(some).natural(values), strict=True):
                row[some] = natural
        return found

    @cached_property
    def _objective(self) -> Objective:
        def transform(inputs: Inputs) -> tuple[list[Quantity], Quantity]:
            hierarchy = self.hierarchy.with_numbers(inputs.constant)
            common, log_slope = self.group_at(inputs.free(self.common), inputs.constant)
            normals = inputs.free(len(hierarchy.random))
            values, log_density = self._subject(hierarchy, common, normals, inputs.constant)
            prior = log_slope + sum(hierarchy.log_prior_of_coefficients(common))
            prior += hierarchy.log_prior_of_spreads(common[hierarchy.n_coefficients :])
            return hierarchy.natural(values), log_density + prior * inputs.constant(1 / inputs.subjects)

        return self.scored.objective(transform)

    def _subject(
        self,
        hierarchy: Hierarchy,
        common: Sequence[Quantity],
        normals: Sequence[Quantity],
        given: Callable[[np.ndarray], Quantity],
    ) -> tuple[list[Quantity], Quantity]:
        """A subject's parameters in standard units, and the log density of its position before the data."""

        def entries(array: np.ndarray) -> Matrix:
            return [[given(column) if column.any() else 0.0 for column in row.T] for row in array.transpose(1, 0, 2)]

        size = len(normals)
        means = [_dot(row, common) for row in entries(hierarchy.design)]
        factor, precision = hierarchy.factor(common[hierarchy.n_coefficients :]), entries(self.sites.precision)
        columns = [list(column) for column in zip(*factor, strict=True)]
        slope = [given(shift) - _dot(row, means) for shift, row in zip(self.sites.shift.T, precision, strict=True)]
        pulled = [[_dot(row, column) for row in precision] for column in columns]

        # Cholesky's factor of I + factor' precision factor, and a solve with it in each direction.
        root: Matrix = [[] for _ in range(size)]
        inverses: list[Quantity] = []
        halfway: list[Quantity] = []
        for i in range(size):
            for j in range(i):
                root[i].append(_dot([_dot(columns[i], pulled[j]) - _dot(root[i], root[j])], [inverses[j]]))
            inverses.append(1 / np.sqrt(1 + _dot(columns[i], pulled[i]) - _dot(root[i], root[i])))
            halfway.append((_dot(columns[i], slope) - _dot(root[i], halfway)) * inverses[i])
        effects: list[Quantity] = [0.0] * size
        for i in reversed(range(size)):
            below = _dot([row[i] for row in root[i + 1 :]], effects[i + 1 :])
            effects[i] = (halfway[i] + normals[i] - below) * inverses[i]
        log_density = sum(np.log(inverse) for inverse in inverses) - _dot(effects, effects) / 2
        return [mean + _dot(row, effects) for mean, row in zip(means, factor, strict=True)], log_density


def _dot(a: Sequence[Quantity], b: Sequence[Quantity]) -> Quantity:
    """Over the shorter of the two, and without the terms that are sure to be zero."""
    pairs = [pair for pair in zip(a, b, strict=False) if not any(type(x) is float and x == 0 for x in pair)]
    return sum((x * y for x, y in pairs[1:]), pairs[0][0] * pairs[0][1]) if pairs else 0.0

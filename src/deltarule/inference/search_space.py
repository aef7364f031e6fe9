"""The coordinates that searches move in: the links, bent so that a closed bound lies at a finite distance.

On the link scale a search stalls near a bound, where real optima often lie; on the natural scale it crawls along the
curved ridges of parameters that trade off. A `softness` near 1 is close to the one, and near 0 to the other. These are
Tukey's (1977, Exploratory Data Analysis) started logarithm and started logit, and arcsinh where there is no bound.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deltarule.engine.objective import Inputs
from deltarule.language.links import Link
from deltarule.language.maths import logistic
from deltarule.rules import Quantity

SHARP = 1e-10  # a softness that is as good as the link itself
FARTHEST = 1e8  # where an open range ends, in units of its size
_ROUNDING = 1e-9  # a position this near a limit is on it
_UNBOUNDED_SHRINKAGE = 8  # starts on the whole line keep nearer to 0, since their size is already a wide prior's


@dataclass(frozen=True)
class SearchSpace:
    """`sizes` are the typical distance of each open-ended parameter from its bound, or from 0."""

    links: Sequence[Link]
    sizes: Sequence[float]
    softness: float

    @cached_property
    def is_bounded(self) -> np.ndarray:
        return np.array([link.is_bounded for link in self.links])

    @cached_property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest position of each parameter."""
        lower, upper = zip(*map(self._find_limits, self.links), strict=True)
        return np.array(lower), np.array(upper)

    def select(self, subjects: np.ndarray) -> "SearchSpace":
        """The same space, for arrays whose rows are just these subjects."""
        return replace(self, links=[link.with_own_bounds(lambda bound: bound[subjects]) for link in self.links])

    def to_natural(self, positions: np.ndarray) -> np.ndarray:
        """Parameter values, from an array (subjects, parameters)."""
        return np.stack(self._transform(list(positions.T), self.links, lambda number: number), axis=-1)

    def trace(self, inputs: Inputs) -> list[Quantity]:
        """Parameter values as expressions of an objective's inputs."""
        links = [link.with_own_bounds(inputs.constant) for link in self.links]
        return self._transform(inputs.free(len(links)), links, inputs.constant)

    def to_positions(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `to_natural`."""
        columns = []
        for value, link, size in zip(values.T, self.links, self.sizes, strict=True):
            if link.is_bounded:
                columns.append(self._logit((value - link.low) / (link.high - link.low)))
            elif link.is_identity:
                columns.append(np.arcsinh(value / size))
            else:
                distance = value - (link.low if link.high is None else link.high)
                columns.append(np.sign(distance) * np.log1p(np.abs(distance) / (size * self.softness)))
        lower, upper = self.limits
        positions = np.stack(columns, axis=-1)
        positions = np.where(positions > upper - _ROUNDING, upper, positions)
        return np.where(positions < lower + _ROUNDING, lower, positions)

    def spread_starts(self, cube: np.ndarray, decades: float = 1.2) -> np.ndarray:
        """Points of the unit cube as plausible positions, with open ranges reaching this far around their size."""
        columns, reach = [], 10.0**decades
        for share, link in zip(cube.T, self.links, strict=True):
            if link.is_bounded:
                columns.append(self._logit(np.sin(share * np.pi / 2) ** 2))  # the arcsine law puts more near the ends
            elif link.is_identity:
                columns.append((2 * share - 1) * np.arcsinh(reach / _UNBOUNDED_SHRINKAGE))
            else:
                distance = np.log1p(reach ** (2 * share - 1) / self.softness)
                columns.append(distance if link.high is None else -distance)
        return np.stack(columns, axis=-1)

    def measure_weights(self, positions: np.ndarray) -> np.ndarray:
        """How many times its usual size each open-ended parameter is, and 0 for the others."""
        is_identity = np.array([link.is_identity for link in self.links])
        distances = np.abs(positions)
        weights = np.where(is_identity, np.sinh(distances), np.expm1(distances) * self.softness)
        return np.where(self.is_bounded, 0, weights)

    def magnify(self, positions: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Each open-ended parameter this many times as far from its bound, or from 0. The result is within limits."""
        positions = np.clip(positions, *self.limits)
        for column, link in enumerate(self.links):
            x = positions[..., column]
            if link.is_identity:
                positions[..., column] = np.arcsinh(np.sinh(x) * factors)
            elif not link.is_bounded:
                positions[..., column] = np.sign(x) * np.log1p(np.expm1(np.abs(x)) * factors)
        return np.asarray(np.clip(positions, *self.limits))

    def _logit(self, share: np.ndarray) -> np.ndarray:
        return np.asarray(np.log((share + self.softness) / (1 - share + self.softness)))

    def _find_limits(self, link: Link) -> tuple[float, float]:
        if link.is_bounded:
            end = np.log1p(1 / self.softness)
            return -end, end
        if link.is_identity:
            end = np.log(2 * FARTHEST)
            return -end, end
        end = np.log(FARTHEST / self.softness)
        return (0, end) if link.high is None else (-end, 0)

    def _transform(
        self, positions: list[Quantity], links: Sequence[Link], constant: Callable[[float], Quantity]
    ) -> list[Quantity]:
        values = []
        for x, link, size, end in zip(positions, links, self.sizes, self.limits[1], strict=True):
            if link.is_bounded:
                edge = constant(end)
                values.append(link.between((logistic(x) - logistic(-edge)) / (logistic(edge) - logistic(-edge))))
            elif link.is_identity:
                values.append(constant(size) * np.sinh(x))
            elif link.high is None:
                values.append(link.low + constant(size * self.softness) * np.expm1(x))
            else:
                values.append(link.high - constant(size * self.softness) * np.expm1(-x))
        return values

"""The coordinates that searches move in: the links, bent so that a closed bound lies at a finite distance.

On the link scale a search stalls near a bound, where real optima often lie; on the natural scale it crawls along the
curved ridges of parameters that trade off. A `softness` near 1 is close to the one, and near 0 to the other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltarule.engine.objective import Inputs
from deltarule.language.links import Link
from deltarule.language.maths import logistic
from deltarule.rules import Quantity

SHARP = 1e-10  # as good as the link itself
FARTHEST = 1e8  # in units of an open range's size


@dataclass(frozen=True)
class SearchSpace:
    """`sizes` are the typical distance of each open-ended parameter from its bound, or from 0."""

    links: Sequence[Link]
    sizes: Sequence[float]
    softness: float

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        far, closed = np.log(FARTHEST / self.softness), np.log1p(1 / self.softness)
        limits = [
            (-closed, closed)
            if link.is_bounded
            else (-np.log(2 * FARTHEST), np.log(2 * FARTHEST))
            if link.is_identity
            else (0, far)
            if link.high is None
            else (-far, 0)
            for link in self.links
        ]
        return np.array([low for low, _ in limits]), np.array([high for _, high in limits])

    def of(self, subjects: np.ndarray) -> "SearchSpace":
        """For arrays whose rows are just these subjects."""
        return replace(self, links=[link.with_own_bounds(lambda bound: bound[subjects]) for link in self.links])

    def natural(self, u: np.ndarray) -> np.ndarray:
        """For an array (subjects, parameters)."""
        return np.stack(self._natural(list(u.T), self.links, lambda number: number), axis=-1)

    def symbolic(self, inputs: Inputs) -> list[Quantity]:
        links = [link.with_own_bounds(inputs.constant) for link in self.links]
        return self._natural(inputs.free(len(links)), links, inputs.constant)

    def position(self, values: np.ndarray) -> np.ndarray:
        columns = []
        for value, link, size in zip(values.T, self.links, self.sizes, strict=True):
            if link.is_bounded:
                share = (value - link.low) / (link.high - link.low)
                columns.append(np.log((share + self.softness) / (1 - share + self.softness)))
            elif link.is_identity:
                columns.append(np.arcsinh(value / size))
            else:
                away = value - (link.low if link.high is None else link.high)
                columns.append(np.sign(away) * np.log1p(np.abs(away) / (size * self.softness)))
        lower, upper = self.limits
        u = np.stack(columns, axis=-1)
        return np.where(u < lower + 1e-9, lower, np.where(u > upper - 1e-9, upper, u))

    def starts(self, cube: np.ndarray, decades: float = 1.2) -> np.ndarray:
        """Points of the unit cube as plausible positions, with open ranges reaching this far around their size."""
        columns, reach = [], 10.0**decades
        for share, link in zip(cube.T, self.links, strict=True):
            if link.is_bounded:
                crowded = np.sin(share * np.pi / 2) ** 2  # more of them near the ends
                columns.append(np.log((crowded + self.softness) / (1 - crowded + self.softness)))
            elif link.is_identity:
                columns.append((2 * share - 1) * np.arcsinh(reach / 8))
            else:
                away = np.log1p(reach ** (2 * share - 1) / self.softness)
                columns.append(away if link.high is None else -away)
        return np.stack(columns, axis=-1)

    def _natural(
        self, u: list[Quantity], links: Sequence[Link], constant: Callable[[float], Quantity]
    ) -> list[Quantity]:
        values = []
        for x, link, size, end in zip(u, links, self.sizes, self.limits[1], strict=True):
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

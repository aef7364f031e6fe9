"""Posterior means and intervals of subjects' and sessions' parameters, from draws of their coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deltarule.inference.pooled.gaussians import dot
from deltarule.inference.pooled.hierarchy import Hierarchy, to_slice

INTERVAL = (0.025, 0.975)


@dataclass(frozen=True)
class Summaries:
    """Arrays (subjects or sessions, quantities)."""

    names: list[str]
    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def allocate(cls, names: list[str], count: int) -> "Summaries":
        return cls(names, *np.empty((4, count, len(names))))

    def fill(self, rows: np.ndarray, quantities: Iterator[np.ndarray], weights: np.ndarray | None = None) -> None:
        """From each quantity's draws (rows, draws)."""
        for column, values in enumerate(quantities):
            own = np.broadcast_to(1 / values.shape[1], values.shape) if weights is None else weights
            mean = self.mean[rows, column] = dot(own, values)
            self.sd[rows, column] = np.sqrt(dot(own, (values - mean[:, np.newaxis]) ** 2))
            order, each = values.argsort(axis=1), np.arange(len(values))
            below = np.take_along_axis(own, order, axis=1).cumsum(axis=1)
            ends = (values[each, order[each, (below < share).sum(axis=1)]] for share in INTERVAL)
            self.lower[rows, column], self.upper[rows, column] = ends


def name_subject_quantities(hierarchy: Hierarchy) -> list[str]:
    """The parameters that are reported, and then each subject's slopes."""
    return [reported.name for reported in hierarchy.reported] + [name for name, *_ in _list_slopes(hierarchy)]


def compute_subject_quantities(hierarchy: Hierarchy, draws: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """From draws (subjects, draws, coefficients), in the order of their names."""
    for reported in hierarchy.reported:
        values = dot(draws[..., to_slice(hierarchy.blocks[reported.block].of_subject)], reported.row)
        yield hierarchy.to_natural(reported.block, values, rows)
    for _, column, scale in _list_slopes(hierarchy):
        yield draws[..., column] * scale


def compute_session_quantities(hierarchy: Hierarchy, draws: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Each parameter's average value within the session."""
    for at, block in enumerate(hierarchy.blocks):
        yield hierarchy.to_natural(at, draws[..., block.of_unit[0]], hierarchy.units.subjects[rows])


def _list_slopes(hierarchy: Hierarchy) -> list[tuple[str, int, float]]:
    """For the numbers that were tested within subjects: a name, the coefficient, and its scale."""
    slopes = []
    for block in hierarchy.blocks:
        tested = [tuple(term.factors) for term in block.design.formula.tested]
        for term in block.design.basis.terms[1:]:
            is_number = len(term.factors) == len(term.columns) == 1 and term.name not in block.design.factors
            if is_number and term.factors in tested and not term.name.startswith(("C(", "factor(")):
                name, column = f"{block.name}_slope[{term.name}]", block.of_subject[term.columns[0]]
                slopes.append((name, column, block.width / term.unit))
    return slopes

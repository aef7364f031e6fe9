"""The group: how subjects' parameters depend on its coefficients and spreads, and the priors on those.

Everything is in standard units, in which a parameter's default prior has centre 0 and width 1, so that the units of the
data change nothing. A subject's parameters are `design @ coefficients + factor(spreads) @ standard normals`. The
methods take lists of quantities, and so serve for numbers, for arrays of draws and for the compiler's symbols.
"""

import copy
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltarule.inference.formulas import DesignMatrix
from deltarule.inference.priors import Prior
from deltarule.inference.scales import Scale
from deltarule.rules import Quantity

LKJ_SHAPE = 2.0  # the prior on correlations: mildly against those near -1 and 1
Matrix = list[list[Quantity]]


@dataclass(frozen=True)
class Block:
    """One parameter, over its cells of conditions.

    Its first coefficient is its mean over subjects and cells; the rest go with centred columns divided by `units`.
    """

    name: str
    entries: list[int]
    coefficients: range
    prior: Prior
    centre: Quantity
    width: Quantity
    is_shared: bool
    design: DesignMatrix | None
    means: np.ndarray
    units: np.ndarray

    def standardised(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.means) / self.units


@dataclass(frozen=True)
class Spread:
    """A standard deviation, kept as its logarithm."""

    block: int
    parameter: str
    term: str


class Hierarchy:
    def __init__(
        self,
        scales: Sequence[Scale],
        priors: Sequence[Prior],
        subjects: int,
        designs: Mapping[str, DesignMatrix],
        shared: Collection[str],
        correlate: bool,
    ) -> None:
        self.names = [scale.entry.name for scale in scales]
        self.links = [scale.link for scale in scales]
        self.blocks: list[Block] = []
        for name in dict.fromkeys(scale.entry.across_cells for scale in scales):
            entries = [at for at, scale in enumerate(scales) if scale.entry.across_cells == name]
            scale, prior = scales[entries[0]], priors[entries[0]]
            design = designs.get(scale.entry.parameter)
            means, units = _centring(design)
            first = self.blocks[-1].coefficients.stop if self.blocks else 0
            prior = replace(prior, link=prior.link.with_own_bounds(np.mean))
            is_shared = name in shared or scale.entry.parameter in shared
            coefficients = range(first, first + len(means))
            self.blocks.append(
                Block(name, entries, coefficients, prior, scale.centre, scale.width, is_shared, design, means, units)
            )
        self.design = np.zeros((subjects, len(scales), self.blocks[-1].coefficients.stop))
        for block in self.blocks:
            rows = block.standardised(block.design.matrix) if block.design else 1.0
            self.design[:, block.entries[0] : block.entries[-1] + 1, block.coefficients] = rows
        self.random = [entry for block in self.blocks if not block.is_shared for entry in block.entries]
        self.correlate = correlate and len(self.random) > 1
        self.spreads = [spread for at in range(len(self.blocks)) for spread in self._spreads_of(at)]
        self.n_spreads = len(self.spreads) + self.correlate * math.comb(len(self.random), 2)
        self.n_coefficients = self.design.shape[2]

    def with_numbers(self, change: Callable[[Quantity], Quantity]) -> "Hierarchy":
        """The hierarchy with `change` applied to each number that may depend on the data, but for the design."""
        changed = copy.copy(self)
        changed.links = [link.with_own_bounds(change) for link in self.links]
        changed.blocks = [
            replace(
                block, prior=block.prior.with_numbers(change), centre=change(block.centre), width=change(block.width)
            )
            for block in self.blocks
        ]
        return changed

    def of(self, subjects: np.ndarray | slice) -> "Hierarchy":
        """For arrays whose last axis but one is these subjects."""
        changed = copy.copy(self)
        changed.links = [link.with_own_bounds(lambda bound: bound[subjects, np.newaxis]) for link in self.links]
        return changed

    def natural(self, values: Sequence[Quantity]) -> list[Quantity]:
        return [
            self.links[entry].natural(block.centre + block.width * values[entry])
            for block in self.blocks
            for entry in block.entries
        ]

    def factor(self, spreads: Sequence[Quantity]) -> Matrix:
        """A row for each entry, and a column for each that is not shared. What is sure to be zero is the number 0."""
        rows: Matrix = [[0.0] * len(self.random) for _ in self.names]
        sds = iter([np.exp(spread) for spread in spreads[: len(self.spreads)]])
        if self.correlate:
            for entry, sd, row in zip(self.random, sds, self.correlation_factor(spreads), strict=True):
                rows[entry][: len(row)] = [sd * weight for weight in row]
            return rows
        for block in (block for block in self.blocks if not block.is_shared):
            first, cells = self.random.index(block.entries[0]), len(block.entries)
            own, common = next(sds), 0.0
            if cells > 1:
                # The symmetric root of between**2 * ones + within**2 * identity, which favours no cell.
                between, own = own, next(sds)
                common = between**2 / (np.sqrt(own**2 + cells * between**2) + own)
            for at, entry in enumerate(block.entries):
                rows[entry][first : first + cells] = [own + common if at == cell else common for cell in range(cells)]
        return rows

    def correlation_factor(self, spreads: Sequence[Quantity]) -> Matrix:
        """Lower triangular, with rows of length 1."""
        return [[x / np.sqrt(1 + sum(y**2 for y in row)) for x in (*row, 1.0)] for row in self._leanings(spreads)]

    def log_prior_of_coefficients(self, coefficients: Sequence[Quantity]) -> list[Quantity]:
        """A term for each coefficient."""
        terms = []
        for block in self.blocks:
            mean, *effects = (block.width * coefficients[at] for at in block.coefficients)
            densities = [block.prior.for_group(block.centre + mean), *map(block.prior.effects.log_density, effects)]
            terms += [density + np.log(block.width) for density in densities]
        return terms

    def log_prior_of_spreads(self, spreads: Sequence[Quantity]) -> Quantity:
        total: Quantity = 0.0
        for spread, value in zip(self.spreads, spreads, strict=False):
            block = self.blocks[spread.block]
            total = total + block.prior.sd.log_density(block.width * np.exp(value)) + value + np.log(block.width)
        # In these coordinates the LKJ distribution is a multivariate t for each row.
        power = (len(self.random) + 2 * LKJ_SHAPE - 1) / 2
        for row in self._leanings(spreads)[1:] if self.correlate else ():
            normaliser = math.lgamma(power) - math.lgamma(power - len(row) / 2) - len(row) / 2 * math.log(math.pi)
            total = total + normaliser - power * np.log1p(sum(y**2 for y in row))
        return total

    def _leanings(self, spreads: Sequence[Quantity]) -> Matrix:
        rest = iter(spreads[len(self.spreads) :])
        return [[next(rest) for _ in range(row)] for row in range(len(self.random))]

    def _spreads_of(self, at: int) -> list[Spread]:
        block = self.blocks[at]
        if block.is_shared:
            return []
        if self.correlate:
            return [Spread(at, self.names[entry], "sd") for entry in block.entries]
        return [Spread(at, block.name, term) for term in ("sd", "sd_within")[: len(block.entries)]]


def _centring(design: DesignMatrix | None) -> tuple[np.ndarray, np.ndarray]:
    """An effect's prior is for a change from one group to another, or of two standard deviations in a number."""
    if design is None:
        return np.zeros(1), np.ones(1)
    rows = design.matrix.reshape(-1, design.matrix.shape[2])[:, 1:]
    units = [np.ptp(column) if len(np.unique(column)) == 2 else 2 * column.std() for column in rows.T]
    return np.array([0.0, *rows.mean(axis=0)]), np.array([1.0, *units])

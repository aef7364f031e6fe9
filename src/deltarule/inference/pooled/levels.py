"""The covariance of one level's random effects, as a function of the spreads.

The spreads are one vector: logarithms of standard deviations, effects on those logarithms, and partial correlations on
Fisher's z scale (Lewandowski, Kurowicka & Joe, 2009). Methods that take a list of them serve for numbers, for arrays
of draws and for the compiler's symbols.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from deltarule.language.maths import softplus
from deltarule.rules import Quantity

Matrix = list[list[Quantity]]  # what is sure to be zero is the number 0
_STEP = 1e-5
_NUMBERS_AT_A_TIME = 2_000_000


@dataclass
class Level:
    """The members of a level (subjects, sessions or sites) each have `size` effects.

    Attributes:
        sds: By a spread's position, the effects whose standard deviation it is. Any others are 0.
        ratios: By a spread's position, the standard deviation that it changes, and each member's multiplier.
        correlated: Sets of effects, with the positions of their partial correlations, row by row.
    """

    size: int
    sds: dict[int, list[int]] = field(default_factory=dict)
    ratios: dict[int, tuple[int, np.ndarray]] = field(default_factory=dict)
    correlated: list[tuple[list[int], range]] = field(default_factory=list)

    @property
    def random(self) -> list[int]:
        return sorted(effect for effects in self.sds.values() for effect in effects)

    def list_sds(self, spreads: Sequence[Quantity], given: Callable[[np.ndarray], Quantity]) -> list[Quantity]:
        """`given` takes an array with a number for each member."""
        logarithms = {at: spreads[at] for at in self.sds}
        for at, (target, multipliers) in self.ratios.items():
            logarithms[target] = logarithms[target] + spreads[at] * given(multipliers)
        sds: list[Quantity] = [0.0] * self.size
        for at, effects in self.sds.items():
            sd = np.exp(logarithms[at])
            for effect in effects:
                sds[effect] = sd
        return sds

    def factor_correlations(self, spreads: Sequence[Quantity]) -> Matrix:
        """Cholesky's factor of the effects' correlations."""
        rows: Matrix = [[float(row == column) for column in range(self.size)] for row in range(self.size)]
        for effects, positions in self.correlated:
            partials = iter(spreads[at] for at in positions)
            for number, row in enumerate(effects):
                remaining: Quantity = 1.0
                for column in effects[:number]:
                    partial = next(partials)
                    rows[row][column], remaining = remaining * np.tanh(partial), remaining / np.cosh(partial)
                rows[row][row] = remaining
        return rows

    def score_correlations(self, spreads: Sequence[Quantity]) -> dict[int, Quantity]:
        """Each partial correlation's log prior, by position. Together they make all correlation matrices as likely."""
        terms = {}
        for effects, positions in self.correlated:
            columns = (column for row in range(len(effects)) for column in range(row))
            for at, column in zip(positions, columns, strict=True):
                shape = (len(effects) - column) / 2
                normaliser = math.log(2) + math.lgamma(2 * shape) - 2 * math.lgamma(shape)
                terms[at] = normaliser - shape * (softplus(2 * spreads[at]) + softplus(-2 * spreads[at]))
        return terms

    def compute_factor(self, spreads: np.ndarray) -> np.ndarray:
        """(members, size, size), or with one member if all are alike: a root of the covariance."""
        root = stack_matrix(self.factor_correlations(list(spreads))) if self.correlated else np.eye(self.size)
        factor: np.ndarray = self._compute_sds(spreads)[:, :, np.newaxis] * root
        return factor

    def differentiate(
        self, spreads: np.ndarray, residuals: np.ndarray, weights: np.ndarray, shares: np.ndarray, information: bool
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """Each member's score (members, spreads), and if asked their expected information (Harville, 1977).

        `residuals` and `weights` are the gradient and the information of a member's log evidence in its mean, and
        `shares` say how much each member counts.
        """
        scores, total = np.zeros((len(residuals), len(spreads))), np.zeros((len(spreads), len(spreads)))
        if not self.sds:
            return scores, total
        changes, sds = self._differentiate_correlations(spreads), self._compute_sds(spreads)
        positions = [*changes, *self.ratios]
        sources = [*range(len(changes)), *(list(changes).index(target) for target, _ in self.ratios.values())]
        multipliers = np.ones((len(residuals), len(positions)))
        for column, (_, own) in enumerate(self.ratios.values(), start=len(changes)):
            multipliers[:, column] = own
        stacked = np.array(list(changes.values()))
        residuals, weights = residuals * sds, weights * sds[:, :, np.newaxis] * sds[:, np.newaxis]
        surprise = (residuals[:, :, np.newaxis] * residuals[:, np.newaxis] - weights).reshape(len(weights), -1)
        own_scores = (surprise @ stacked.reshape(len(stacked), -1).T / 2)[:, sources]
        scores[:, positions] = own_scores * multipliers * shares[:, np.newaxis]
        step = max(1, _NUMBERS_AT_A_TIME // (stacked.size + len(positions) ** 2))
        for some in (slice(first, first + step) for first in range(0, len(weights) if information else 0, step)):
            products = np.tensordot(weights[some], stacked, (2, 1)).swapaxes(1, 2)
            flat, turned = (each.reshape(*products.shape[:2], -1) for each in (products, products.mT))
            pairs = (flat @ turned.mT)[:, sources][:, :, sources]
            weighted = multipliers[some] * shares[some, np.newaxis]
            total[np.ix_(positions, positions)] += np.einsum("na,nab,nb->ab", weighted, pairs, multipliers[some]) / 2
        return scores, total

    def _compute_sds(self, spreads: np.ndarray) -> np.ndarray:
        return np.column_stack(np.broadcast_arrays(*self.list_sds(list(spreads), np.asarray)))

    def _differentiate_correlations(self, spreads: np.ndarray) -> dict[int, np.ndarray]:
        """By spread: how the covariance changes, in units of the effects' standard deviations."""
        positions = [at for _, own in self.correlated for at in own]
        correlations, changes = np.eye(self.size), {}
        if positions:
            steps = np.vstack([np.zeros(len(spreads)), _STEP * np.eye(len(spreads))[positions]])
            roots = stack_matrix(self.factor_correlations(list((spreads + steps).T)))
            correlations, *moved = roots @ roots.mT
            changes = {at: (own - correlations) / _STEP for at, own in zip(positions, moved, strict=True)}
        for at, effects in self.sds.items():
            half = np.zeros_like(correlations)
            half[effects] = correlations[effects]
            changes[at] = half + half.T
        return changes


def stack_matrix(rows: Matrix) -> np.ndarray:
    """Entries that are numbers or arrays of draws, as one array with the matrix in its last two axes."""
    entries = np.stack(np.broadcast_arrays(*(entry for row in rows for entry in row)), axis=-1)
    return entries.reshape(*entries.shape[:-1], len(rows), -1)

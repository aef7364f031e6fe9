"""The MaxEnt likelihood of some tableaux, with its gradient and Hessian (Goldwater & Johnson, 2003)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from deltarule.core.errors import InputError
from deltarule.grammar import matrices
from deltarule.grammar.matrices import (
    TINY,
    Matrix,
    compute_starts,
    count_rows,
    densify,
    log_softmax,
    select_groups,
    sum_groups,
)
from deltarule.grammar.tableaux import Tableaux


@dataclass(frozen=True, eq=False)
class MaxEntPoint:
    """`counts` are the frequencies, shared out among parses where structure is hidden."""

    weights: np.ndarray
    log_likelihood: float
    gradient: np.ndarray
    expected: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class MaxEntProblem:
    """Tableaux that all have data.

    With hidden structure, `forms` groups the rows by overt form, and each parse has an equal part of its frequency.
    """

    violations: Matrix
    starts: np.ndarray
    counts: np.ndarray
    forms: np.ndarray | None = None

    @classmethod
    def from_tableaux(cls, tableaux: Tableaux) -> tuple[MaxEntProblem, np.ndarray]:
        """The problem, and each candidate's row in it, or -1 where its input has no data."""
        tableaux.require_data()
        violations, starts, overt = tableaux.violations, tableaux.starts, tableaux.overt
        if overt is None:
            rows, own, places = matrices.find_distinct_tableaux(violations, starts)
            matrix = violations if own is starts else violations[rows]
            problem = cls(matrix, own, np.bincount(places, tableaux.frequencies))
        else:
            if tableaux.forms_overlap:
                raise InputError(
                    f"{tableaux.name}: a batch fit needs each overt form to have one input, and each candidate one "
                    "overt form. Put delimiters such as [ ] around the forms, or learn online."
                )
            forms, counts = len(overt.labels) + np.arange(starts[-1]), np.zeros(starts[-1])
            forms[overt.parses] = matrices.find_groups(overt.starts)
            counts[overt.parses] = (overt.frequencies / count_rows(overt.starts))[forms[overt.parses]]
            rows = np.lexsort((forms, tableaux.owners))
            problem, places = cls(violations[rows], starts, counts[rows], forms[rows]), rows.argsort()
        used = problem.tokens > 0
        if not used.all():
            problem, places = problem.select_rows(used), np.where(used, used.cumsum() - 1, -1)[places]
        if isinstance(problem.violations, np.ndarray):  # so that a constant added to a column costs no digits
            problem = replace(problem, violations=problem.violations - problem.violations[problem.references])
        return problem, places

    @property
    def width(self) -> int:
        return int(self.violations.shape[1])

    @cached_property
    def tokens(self) -> np.ndarray:
        """For each row, its tableau's total frequency."""
        return sum_groups(self.counts, self.starts).repeat(count_rows(self.starts))

    @cached_property
    def references(self) -> np.ndarray:
        """For each row, the most frequent row of its tableau."""
        return matrices.find_largest(self.counts, self.starts).repeat(count_rows(self.starts))

    @cached_property
    def form_starts(self) -> np.ndarray:
        assert self.forms is not None
        return np.flatnonzero(np.diff(self.forms, prepend=-1, append=-1))

    @cached_property
    def units(self) -> np.ndarray:
        """The size of each constraint's violations, so that tolerances mean the same for all."""
        if isinstance(self.violations, np.ndarray):
            largest = np.abs(self.violations).max(axis=0)
        else:
            largest, marks = np.zeros(self.width), self.violations.data
            np.maximum.at(largest, self.violations.indices, np.abs(marks) if marks.min(initial=0) < 0 else marks)
        return np.where(largest > 0, largest, 1.0)

    @cached_property
    def _transposed(self) -> Matrix:
        return self.violations.T

    def select_rows(self, kept: np.ndarray) -> MaxEntProblem:
        """The rows that a mask keeps."""
        sizes = sum_groups(kept.astype(int), self.starts)
        forms = None if self.forms is None else self.forms[kept]
        return MaxEntProblem(self.violations[kept], compute_starts(sizes[sizes > 0]), self.counts[kept], forms)

    def sample(self, step: int) -> MaxEntProblem:
        """One tableau in `step`, weighted to stand for all. They are scattered, since files have regular orders."""
        count = len(self.starts) - 1
        rows, starts = select_groups(self.starts, np.sort(np.random.default_rng(0).permutation(count)[::step]))
        return MaxEntProblem(
            self.violations[rows], starts, self.counts[rows] * self.counts.sum() / self.counts[rows].sum()
        )

    def compute_differences(self, rows: np.ndarray) -> np.ndarray:
        """These rows less their references, in `units` and then at length 1: only their directions matter."""
        gaps = densify(self.violations[rows] - self.violations[self.references[rows]]) / self.units
        directions: np.ndarray = gaps / np.maximum(np.sqrt(np.einsum("ij,ij->i", gaps, gaps)), TINY)[:, None]
        return directions

    def evaluate(self, weights: np.ndarray) -> MaxEntPoint:
        logs = log_softmax(self.violations @ -weights, self.starts)
        counts, terms = self.counts, logs
        if self.forms is not None:
            within = log_softmax(logs, self.form_starts)
            counts = np.exp(within) * sum_groups(counts, self.form_starts).repeat(count_rows(self.form_starts))
            terms = logs - within
        expected = np.exp(logs)
        expected *= self.tokens
        return MaxEntPoint(weights, float(counts @ terms), self._transposed @ (expected - counts), expected, counts)

    def compute_information(self, point: MaxEntPoint) -> np.ndarray:
        """Minus the Hessian of the log-likelihood."""
        whole = self._compute_scatter(point.expected, self.starts)
        return whole if self.forms is None else whole - self._compute_scatter(point.counts, self.form_starts)

    def _compute_scatter(self, masses: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The sum, over groups of rows, of each group's covariance times its mass."""
        scatter = np.zeros((self.width, self.width))
        for rows, own in self._split_groups(starts):
            block, mass = densify(self.violations[rows]), masses[rows]
            shares = mass / np.maximum(sum_groups(mass, own), TINY).repeat(count_rows(own))
            if len(own) * block.size < matrices.BLOCK_CELLS:
                means = sum_groups(block * shares[:, None], own)
            else:
                means = sparse.csr_array((shares, np.arange(len(mass)), own)) @ block
            centred = means.repeat(count_rows(own), axis=0)
            centred -= block
            centred *= np.sqrt(mass)[:, None]
            scatter += centred.T @ centred
        return scatter

    def _split_groups(self, starts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of whole groups that are small enough to hold dense."""
        first = 0
        for rows in matrices.split_rows(int(starts[-1]), self.width):
            last = min(int(starts.searchsorted(rows.stop)), len(starts) - 1)
            if last > first:
                yield slice(starts[first], starts[last]), starts[first : last + 1] - starts[first]
            first = last

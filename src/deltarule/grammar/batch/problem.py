"""The MaxEnt likelihood of some tableaux, with its slope and curvature."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from deltarule.core.errors import InputError
from deltarule.grammar import matrices
from deltarule.grammar.matrices import Matrix, dense, log_shares, rows_of, sizes_of, starts_of, totals
from deltarule.grammar.tableaux import Tableaux


@dataclass(frozen=True, eq=False)
class Point:
    """`counts` are the frequencies, shared out among parses where structure is hidden."""

    weights: np.ndarray
    log_likelihood: float
    gradient: np.ndarray
    expected: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Problem:
    """Tableaux that all have data.

    With hidden structure, `forms` groups the rows by overt form, and each parse has an equal part of its frequency.
    """

    violations: Matrix
    starts: np.ndarray
    counts: np.ndarray
    forms: np.ndarray | None = None

    @classmethod
    def of(cls, tableaux: Tableaux) -> tuple[Problem, np.ndarray]:
        """The problem, and each candidate's row in it, or -1 where its input has no data."""
        tableaux.require_data()
        violations, starts, overt = tableaux.violations, tableaux.starts, tableaux.overt
        if overt is None:
            rows, own, places = matrices.distinct_tableaux(violations, starts)
            matrix = violations if own is starts else violations[rows]
            problem = cls(matrix, own, np.bincount(places, tableaux.frequencies))
        else:
            if tableaux.forms_overlap:
                raise InputError(
                    f"{tableaux.name}: a batch fit needs each overt form to have one input, and each candidate one "
                    "overt form. Put delimiters such as [ ] around the forms, or learn online."
                )
            forms, counts = len(overt.labels) + np.arange(starts[-1]), np.zeros(starts[-1])
            forms[overt.parses] = matrices.owners_of(overt.starts)
            counts[overt.parses] = (overt.frequencies / sizes_of(overt.starts))[forms[overt.parses]]
            rows = np.lexsort((forms, tableaux.owners))
            problem, places = cls(violations[rows], starts, counts[rows], forms[rows]), rows.argsort()
        used = problem.tokens > 0
        if not used.all():
            problem, places = problem.only(used), np.where(used, used.cumsum() - 1, -1)[places]
        if isinstance(problem.violations, np.ndarray):  # so that a constant added to a column costs no digits
            problem = replace(problem, violations=problem.violations - problem.violations[problem.references])
        return problem, places

    @property
    def width(self) -> int:
        return self.violations.shape[1]

    @cached_property
    def tokens(self) -> np.ndarray:
        """For each row, its tableau's total frequency."""
        return totals(self.counts, self.starts).repeat(sizes_of(self.starts))

    @cached_property
    def references(self) -> np.ndarray:
        """For each row, the most frequent row of its tableau."""
        return matrices.first_largest(self.counts, self.starts).repeat(sizes_of(self.starts))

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

    def only(self, kept: np.ndarray) -> Problem:
        """The rows that a mask keeps."""
        sizes = totals(kept.astype(int), self.starts)
        forms = None if self.forms is None else self.forms[kept]
        return Problem(self.violations[kept], starts_of(sizes[sizes > 0]), self.counts[kept], forms)

    def sample(self, step: int) -> Problem:
        """One tableau in `step`, weighted to stand for all. They are scattered, since files have regular orders."""
        count = len(self.starts) - 1
        rows, starts = rows_of(self.starts, np.sort(np.random.default_rng(0).permutation(count)[::step]))
        return Problem(self.violations[rows], starts, self.counts[rows] * self.counts.sum() / self.counts[rows].sum())

    def differences(self, rows: np.ndarray) -> np.ndarray:
        """These rows less their references, in `units` and then at length 1: only their directions matter."""
        gaps = dense(self.violations[rows] - self.violations[self.references[rows]]) / self.units
        return gaps / np.maximum(np.sqrt(np.einsum("ij,ij->i", gaps, gaps)), 1e-300)[:, None]

    def at(self, weights: np.ndarray) -> Point:
        logs = log_shares(self.violations @ -weights, self.starts)
        counts, terms = self.counts, logs
        if self.forms is not None:
            within = log_shares(logs, self.form_starts)
            counts = np.exp(within) * totals(counts, self.form_starts).repeat(sizes_of(self.form_starts))
            terms = logs - within
        expected = np.exp(logs)
        expected *= self.tokens
        return Point(weights, float(counts @ terms), self._transposed @ (expected - counts), expected, counts)

    def information(self, point: Point) -> np.ndarray:
        """Minus the Hessian of the log-likelihood."""
        whole = self._scatter(point.expected, self.starts)
        return whole if self.forms is None else whole - self._scatter(point.counts, self.form_starts)

    def _scatter(self, masses: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The sum, over groups of rows, of each group's covariance times its mass."""
        scatter = np.zeros((self.width, self.width))
        for rows, own in self._stretches(starts):
            block, mass = dense(self.violations[rows]), masses[rows]
            shares = mass / np.maximum(totals(mass, own), 1e-300).repeat(sizes_of(own))
            if len(own) * block.size < 200_000:
                means = totals(block * shares[:, None], own)
            else:
                means = sparse.csr_array((shares, np.arange(len(mass)), own)) @ block
            centred = means.repeat(sizes_of(own), axis=0)
            centred -= block
            centred *= np.sqrt(mass)[:, None]
            scatter += centred.T @ centred
        return scatter

    def _stretches(self, starts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of whole groups that are small enough to hold dense."""
        first = 0
        for rows in matrices.blocks(int(starts[-1]), self.width):
            last = min(int(starts.searchsorted(rows.stop)), len(starts) - 1)
            if last > first:
                yield slice(starts[first], starts[last]), starts[first : last + 1] - starts[first]
            first = last

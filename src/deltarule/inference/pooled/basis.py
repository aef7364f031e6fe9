"""The ways in which a parameter can change within a subject: a basis of centred columns, one set for each term.

A subject has a coefficient for each column. Since the columns are centred, the first coefficient is the subject's
average, and the others are slopes that do not depend on which level is the reference.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import fold_name
from deltarule.inference.formulas import decode_columns, list_columns
from deltarule.inference.pooled.predictors import Predictors, evaluate_terms, is_categorical, measure_unit
from deltarule.inference.pooled.units import Units

if TYPE_CHECKING:
    from formulaic.parser.types import Factor, Term

MOST_CELLS = 24
_SAMPLE_TRIALS = 32  # of a continuous column, enough to tell all the terms in it apart


@dataclass(frozen=True)
class WithinFactor:
    """A factor of a formula that changes within subjects. `values` has a row for each cell, or else for each trial."""

    values: np.ndarray
    is_continuous: bool
    is_by_trial: bool  # whether it changes within a unit too
    unit: float  # what a change of 1 in `values` is, in the column's own unit
    subject_means: np.ndarray  # before any centring; a continuous factor is measured from these
    sample: np.ndarray | None  # its rows for the sample of trials, measured from the mean of those


@dataclass(frozen=True)
class BasisTerm:
    factors: tuple[Factor, ...]
    columns: range
    unit: float

    @property
    def name(self) -> str:
        return decode_columns(":".join(map(str, self.factors))) or "1"


class Basis:
    """For some terms. Discrete columns make cells of conditions; numbers with too many values are continuous.

    Attributes:
        cells: The labels of the discrete columns in each cell.
        terms: Every product of factors that is part of a term. The first is the intercept.
        transform_state: What Formulaic's transforms, such as `center`, learnt from the trials.
    """

    def __init__(self, terms: Sequence[Term], predictors: Predictors, units: Units) -> None:
        self.predictors, self.units, data = predictors, units, predictors.data
        factors = list(dict.fromkeys(factor for term in terms for factor in self.find_within(term)))
        self.discrete, self.continuous = self._sort_columns(factors)
        self.cells = list(itertools.product(*map(data.levels, self.discrete)))
        self._cell_of_trial = self._code_cells(self.discrete)
        self._sample = np.random.default_rng(0).integers(len(data), size=_SAMPLE_TRIALS if self.continuous else 1)
        self.transform_state: dict[str, Any] = {}
        self.factors = {factor: self._encode(factor) for factor in factors}
        subsets = {
            frozenset(subset)
            for term in terms
            for size in range(1, len(term.factors) + 1)
            for subset in itertools.combinations(self.find_within(term), size)
        }
        self.terms = [BasisTerm((), range(1), 1.0)]
        for positions in sorted((sorted(map(factors.index, subset)) for subset in subsets), key=lambda x: (len(x), x)):
            own = [self.factors[factors[at]] for at in positions]
            columns = range(self.size, self.size + math.prod(factor.values.shape[1] for factor in own))
            self.terms.append(
                BasisTerm(tuple(factors[at] for at in positions), columns, math.prod(f.unit for f in own))
            )
        # Each column as a product: which column of each of its factors.
        self._products = [
            tuple(zip(term.factors, picks, strict=True))
            for term in self.terms
            for picks in itertools.product(*(range(self.factors[f].values.shape[1]) for f in term.factors))
        ]
        self._local_products = list(dict.fromkeys(self._split(product)[0] for product in self._products))

    @property
    def size(self) -> int:
        return self.terms[-1].columns.stop

    @property
    def local_size(self) -> int:
        """How many coefficients a unit has: only what changes within it needs one."""
        return len(self._local_products)

    def find_within(self, term: Term) -> list[Factor]:
        return [factor for factor in term.factors if any(map(self.predictors.changes, list_columns(factor)))]

    def tabulate_sample(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Every cell, with each of some trials' continuous values: as a table of the columns, and in this basis."""
        cells, picks = np.indices((len(self.cells), len(self._sample))).reshape(2, -1)
        table = self._tabulate_cells().iloc[cells].reset_index(drop=True)
        for name in self.continuous:
            table[name] = self.predictors.data.numbers(name)[self._sample[picks]]
        values = {
            factor: own.values[cells] if own.sample is None else own.sample[picks]
            for factor, own in self.factors.items()
        }
        return table, _multiply(self._products, values, len(table))

    def average_row(self, labels: Mapping[str, str]) -> np.ndarray:
        """The basis in the cells that have these labels, averaged, and at the mean of the continuous factors."""
        wanted = {fold_name(name): label for name, label in labels.items()}
        cells = [
            at
            for at, cell in enumerate(self.cells)
            if all(wanted.get(fold_name(name), label) == label for name, label in zip(self.discrete, cell, strict=True))
        ]
        values = {
            factor: np.zeros((len(cells), own.values.shape[1])) if own.is_continuous else own.values[cells]
            for factor, own in self.factors.items()
        }
        return np.asarray(_multiply(self._products, values, len(cells)).mean(axis=0))

    def compute_loadings(self) -> np.ndarray:
        """(units, a unit's coefficients, a subject's): what the subject's coefficients imply for each unit."""
        of_units = self._evaluate_at(self.units.offsets[:-1])
        loadings = np.zeros((len(self.units), self.local_size, self.size))
        for column, product in enumerate(self._products):
            by_trial, by_unit = self._split(product)
            loadings[:, self._local_products.index(by_trial), column] = _multiply([by_unit], of_units, len(loadings)).T
        return loadings

    def find_local_columns(self, term: BasisTerm) -> list[int]:
        """A term's places among a unit's coefficients. It has none if some of it is constant within units."""
        products = [self._products[column] for column in term.columns]
        return [self._local_products.index(product) for product in products if product in self._local_products]

    @cached_property
    def local_columns(self) -> list[np.ndarray]:
        """On each trial, the multiplier of each of a unit's coefficients but the first."""
        if self.local_size == 1:
            return []
        values = self._evaluate_at(slice(None))
        return list(_multiply(self._local_products[1:], values, len(self._cell_of_trial)).T)

    @cached_property
    def local_cells(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Where only discrete factors change within units: their distinct rows of multipliers, and each trial's."""
        by_trial = {factor: own for factor, own in self.factors.items() if own.is_by_trial}
        if any(own.is_continuous for own in by_trial.values()):
            return None
        values = {factor: own.values for factor, own in by_trial.items()}
        rows, of_cell = np.unique(_multiply(self._local_products, values, len(self.cells)), axis=0, return_inverse=True)
        return rows, of_cell[self._cell_of_trial]

    def compute_moments(self) -> np.ndarray:
        """(subjects, size, size): the mean over each subject's trials of the products of the columns."""
        offsets = self.predictors.data.offsets
        if self.size == 1:
            return np.ones((len(offsets) - 1, 1, 1))
        rows = _multiply(self._products, self._evaluate_at(slice(None)), offsets[-1])
        return np.array([own.T @ own / len(own) for own in np.split(rows, offsets[1:-1])])

    def _split(self, product: tuple[tuple[Factor, int], ...]) -> list[tuple[tuple[Factor, int], ...]]:
        """The part that changes within units, and the rest."""
        return [tuple(pair for pair in product if self.factors[pair[0]].is_by_trial == kind) for kind in (True, False)]

    def _evaluate_at(self, trials: np.ndarray | slice) -> dict[Factor, np.ndarray]:
        cells = self._cell_of_trial[trials]
        return {factor: own.values[trials if own.is_continuous else cells] for factor, own in self.factors.items()}

    def _sort_columns(self, factors: Sequence[Factor]) -> tuple[list[str], list[str]]:
        predictors, data = self.predictors, self.predictors.data
        for factor in factors:
            if constant := [name for name in list_columns(factor) if not predictors.changes(name)]:
                raise InputError(
                    f"{decode_columns(factor)} mixes {constant[0]} with a column that changes within subjects. Write "
                    f"it as an interaction, or make it a column with {spell_option('derive')}."
                )
        discrete = list_columns(*(factor for factor in factors if is_categorical(factor, predictors)))
        numeric = [name for name in list_columns(*factors) if name not in discrete]
        discrete += [name for name in numeric if not predictors.is_number(name)]
        if (count := math.prod(len(data.levels(name)) for name in discrete)) > MOST_CELLS:
            raise InputError(
                f"{join_words(discrete)} would give each subject {count:,} conditions, and the limit is {MOST_CELLS}. "
                f"Group the values with {spell_option('derive')}, or for sessions write (1|{discrete[0]})."
            )
        for name in sorted(numeric, key=lambda name: len(data.levels(name))):
            if name not in discrete and count * len(data.levels(name)) <= MOST_CELLS:
                discrete, count = [*discrete, name], count * len(data.levels(name))
        columns = list_columns(*factors)
        return [name for name in columns if name in discrete], [name for name in columns if name not in discrete]

    def _code_cells(self, columns: Iterable[str]) -> np.ndarray:
        data = self.predictors.data
        cells = np.zeros(len(data), np.int8)
        for name in columns:
            cells = cells * len(data.levels(name)) + self.predictors.covariates.code_trials(name).astype(np.int8)
        return cells

    def _tabulate_cells(self) -> pd.DataFrame:
        labels = np.array(self.cells, object).reshape(len(self.cells), len(self.discrete))
        columns = {name: self.predictors.convert(name, own) for name, own in zip(self.discrete, labels.T, strict=True)}
        return pd.DataFrame(columns, index=range(len(self.cells)))

    def _encode(self, factor: Factor) -> WithinFactor:
        from formulaic.parser.types import Term

        data, columns = self.predictors.data, list_columns(factor)
        is_continuous, table = any(name in self.continuous for name in columns), self._tabulate_cells()
        if is_continuous:
            table = table.iloc[self._cell_of_trial].reset_index(drop=True)
            table = table.assign(**{name: self.predictors.read_numbers(name) for name in self.continuous})
        values = evaluate_terms([Term([factor])], table, self.transform_state)[0][:, 1:]
        if not np.isfinite(values).all():
            rows = np.isfinite(values).all(axis=1)
            trial = int(np.argmin(rows if is_continuous else rows[self._cell_of_trial]))
            raise InputError(f"{data.locate(trial)}: {decode_columns(factor)} is not a number there.")
        is_by_trial = not all(
            self.units.is_constant(data.numbers(name) if name in self.continuous else self._code_cells([name]))
            for name in columns
        )
        lengths = np.diff(data.offsets)
        of_trials = values if is_continuous else values[self._cell_of_trial]
        means = np.add.reduceat(of_trials, data.offsets[:-1]) / lengths[:, np.newaxis]
        if is_categorical(factor, self.predictors):
            return WithinFactor(code_exchangeably(values), False, is_by_trial, 1.0, means, None)
        centred = values - (means.repeat(lengths, axis=0) if is_continuous else values.mean(axis=0))
        units = np.array([measure_unit(column) for column in centred.T])
        sample = (values[self._sample] - means.mean(axis=0)) / units if is_continuous else None
        return WithinFactor(centred / units, is_continuous, is_by_trial, units[0], means, sample)


def code_exchangeably(columns: np.ndarray) -> np.ndarray:
    """A factor's dummy columns, recoded so that standard normal coefficients favour no level.

    The difference between any two levels then has a standard deviation of 1.
    """
    levels, level_of_row = np.unique(columns, axis=0, return_inverse=True)
    steps = np.eye(len(levels))[::-1, :-1]
    contrasts = np.linalg.qr(steps - steps.mean(axis=0))[0]
    return np.asarray((contrasts * np.sign(contrasts[-1, 0]))[level_of_row] / math.sqrt(2))


def _multiply(products: Sequence[Any], values: Mapping[Factor, np.ndarray], rows: int) -> np.ndarray:
    columns = [reduce(np.multiply, (values[factor][:, at] for factor, at in own), np.ones(rows)) for own in products]
    return np.array(columns).T

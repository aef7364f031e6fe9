"""A formula set against a study: how the group's coefficients give each subject's expected coefficients."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, pluralise
from deltarule.core.labels import to_label
from deltarule.inference.formulas import SUBJECT, Formula, RandomTerm, decode_columns, list_columns
from deltarule.inference.pooled.basis import Basis, code_exchangeably
from deltarule.inference.pooled.predictors import Predictors, apply_spec, evaluate_terms, is_categorical, measure_unit
from deltarule.inference.pooled.units import Units

if TYPE_CHECKING:
    from formulaic.parser.types import Term

MOST_COEFFICIENTS = 50
_DISTINCT_MEANS = 0.1  # subjects' means of a covariate differ if their sd is this much of its unit within subjects
_REDUNDANT = 1e-9  # the share of a column's variance that the earlier ones may leave unexplained


@dataclass(frozen=True)
class Coefficient:
    """One column of the design matrix. It is fitted after taking its `mean` away and dividing by its `unit`."""

    name: str
    term: Term | None
    is_tested: bool
    mean: float
    unit: float


@dataclass(frozen=True)
class SpreadPredictor:
    """Centred columns (subjects, columns) by which the log of a spread may differ, and each group's own row."""

    name: str
    columns: np.ndarray
    groups: dict[str, np.ndarray]
    unit: float


class FormulaDesign:
    """A formula's fixed terms, in the basis of its changes within subjects.

    Attributes:
        matrix: (subjects, basis columns, coefficients), standardised. The first coefficient is the overall mean.
        factors: The labels of each column that sorts subjects or trials into groups, the reference first.
    """

    def __init__(self, title: str, formula: Formula, predictors: Predictors, units: Units) -> None:
        self.title, self.formula, self.predictors = title, formula, predictors
        written = [term for random in formula.random for term in random.terms]
        self.basis = basis = Basis([*formula.fixed, *written], predictors, units)
        self._count = count = len(predictors.data.subjects)
        between = [name for name in list_columns(*formula.fixed) if not predictors.changes(name)]
        self._subjects = pd.DataFrame({name: predictors.read_subjects(name) for name in between}, index=range(count))
        self._sample, rows = basis.tabulate_sample()
        self._to_basis = np.linalg.pinv(rows)
        self.coefficients = [Coefficient("Intercept", None, False, 0.0, 1.0)]
        self.matrix = np.zeros((count, basis.size, 1))
        self.matrix[:, 0] = 1
        if formula.fixed:
            self._add_fixed_terms()
        self._averages: dict[tuple[tuple[str, str], ...], np.ndarray] = {(): self.matrix.mean(axis=0)}

    @cached_property
    def factors(self) -> dict[str, list[str]]:
        factors = [factor for term in self.formula.fixed for factor in term.factors]
        named = list_columns(*(factor for factor in factors if is_categorical(factor, self.predictors)))
        groups = {}
        for name in list_columns(*factors):
            values = self._subjects[name] if name in self._subjects else self._sample[name]
            if isinstance(values.dtype, pd.CategoricalDtype):
                groups[name] = list(values.cat.categories)
            elif name in named or (values.nunique() == 2 and name not in self.basis.continuous):
                groups[name] = [to_label(value) for value in sorted(values.unique())]
        return groups

    @property
    def groups(self) -> dict[str, np.ndarray]:
        """Each subject's label, for the factors that sort subjects."""
        label_subjects = self.predictors.covariates.label_subjects
        return {name: label_subjects(name) for name in self.factors if name in self._subjects}

    def average_row(self, labels: Mapping[str, str]) -> np.ndarray:
        """The mean row of the standardised design matrix, if everyone had these labels."""
        between = tuple((name, label) for name, label in labels.items() if name in self._subjects)
        if between not in self._averages:
            subjects = self._subjects.copy()
            for name, label in between:
                subjects.loc[:, name] = float(label) if subjects[name].dtype == float else label
            values = apply_spec(self._spec, self._cross(subjects))[0]
            self._averages[between] = self._standardise(self._project(values)[..., self._kept]).mean(axis=0)
        return np.asarray(self.basis.average_row(labels) @ self._averages[between])

    def list_between(self) -> list[int]:
        """The coefficients of the terms that are constant within subjects."""
        terms = [coefficient.term for coefficient in self.coefficients]
        return [at for at, term in enumerate(terms) if term and not self.basis.find_within(term)]

    def list_spread_predictors(self) -> list[SpreadPredictor]:
        """One for each column that describes subjects."""
        predictors, numbers = [], self._list_subject_means()
        for name, values in self._subjects.items():
            if name not in self.factors:
                numbers[name] = values.to_numpy()
                continue
            labels = self.groups[name]
            columns = code_exchangeably(pd.Index(self.factors[name]).get_indexer(labels)[:, np.newaxis])
            columns -= columns.mean(axis=0)
            groups = {label: columns[np.argmax(labels == label)] for label in self.factors[name]}
            predictors.append(SpreadPredictor(name, columns, groups, 1.0))
        for name, values in numbers.items():
            unit = measure_unit(values)
            predictors.append(SpreadPredictor(name, (values - values.mean())[:, np.newaxis] / unit, {}, unit))
        return predictors

    def number_clusters(self, random: RandomTerm) -> np.ndarray:
        """For a level above the subject, such as sites: which one each subject belongs to."""
        clusters, labels = pd.factorize(self.predictors.covariates.label_subjects(random.column))
        if len(labels) == 1:
            raise InputError(
                f'(1|{random.column}): there is only one {random.column}, "{labels[0]}", so there is no spread between '
                "them to estimate. Leave the term out."
            )
        if len(labels) == len(clusters):
            raise InputError(
                f"(1|{random.column}): each {random.column} has one subject, so the spread between them cannot be "
                "told from that between subjects. Leave the term out."
            )
        return np.asarray(clusters)

    def check_slopes(self, random: RandomTerm, units: Units) -> None:
        """A random slope needs a term that changes within the level that it is for."""
        for term in random.terms:
            within, name = self.basis.find_within(term), decode_columns(term)
            if random.column == SUBJECT:
                is_possible = len(within) == len(term.factors)
            elif random.column == units.column:
                is_possible = len(within) == len(term.factors) and all(
                    self.basis.factors[f].is_by_trial for f in within
                )
            elif term not in self.formula.fixed:
                raise InputError(f"({name}|{random.column}) needs {name} as a term of its own too. Add it.")
            else:
                clusters = self.number_clusters(random)
                labels = self._subjects[[column for column in list_columns(term) if column in self._subjects]]
                is_possible = bool(within) or (labels.groupby(clusters).nunique() > 1).any(axis=None)
            if not is_possible:
                raise InputError(
                    f"({name}|{random.column}): each {random.column} has only one value of {name}, so it cannot have "
                    f"a slope of its own. Write {name} + (1|{random.column})."
                )

    def _add_fixed_terms(self) -> None:
        state = dict(self.basis.transform_state)
        values, self._spec = evaluate_terms(self.formula.fixed, self._cross(self._subjects), state)
        names = [decode_columns(name) for name in self._spec.column_names]
        if len(names) > MOST_COEFFICIENTS:
            raise InputError(
                f"{self.title} has {pluralise(len(names), 'coefficient')}, and the limit is {MOST_COEFFICIENTS}. "
                "Is one of its columns an id, or a number that was read as text?"
            )
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            who = self.predictors.data.subjects[row // len(self._sample)]
            raise InputError(f'{self.title}: {names[column]} is not a number for subject "{who}".')
        terms = {at: term for term, columns in self._spec.term_indices.items() for at in columns}
        matrix, means = self._project(values), self._list_subject_means()
        for at in range(1, len(names)):
            mean, unit = matrix[:, 0, at].mean(), measure_unit(values[:, at])
            self.coefficients.append(Coefficient(names[at], terms[at], terms[at] in self.formula.tested, mean, unit))
        self.coefficients += [Coefficient(name, None, False, 0.0, measure_unit(own)) for name, own in means.items()]
        self._kept = self._find_independent(self._standardise(matrix))
        self.coefficients = [self.coefficients[at] for at in self._kept]
        self.matrix = self._standardise(matrix[..., self._kept])
        if len(self.list_between()) + 1 >= self._count > 2:
            raise InputError(
                f"{self.title} has as many coefficients as subjects, so groups cannot be told from people."
            )

    def _list_subject_means(self) -> dict[str, np.ndarray]:
        """Without these terms, differences between people would pass for changes within them (Mundlak, 1978)."""
        fixed = {factor for term in self.formula.fixed for factor in term.factors}
        return {
            f"mean({decode_columns(factor)})": own.subject_means[:, 0] - own.subject_means[:, 0].mean()
            for factor, own in self.basis.factors.items()
            if factor in fixed
            and own.subject_means.shape[1] == 1
            and self._count > 2
            and own.subject_means[:, 0].std() > _DISTINCT_MEANS * own.unit
        }

    def _cross(self, subjects: pd.DataFrame) -> pd.DataFrame:
        return subjects.merge(self._sample, how="cross")

    def _project(self, values: np.ndarray) -> np.ndarray:
        """From the design matrix of `_cross`'s rows, to its coordinates in the basis, with the subjects' means."""
        means = list(self._list_subject_means().values())
        matrix = np.zeros((self._count, self.basis.size, values.shape[1] + len(means)))
        matrix[..., : values.shape[1]] = self._to_basis @ values.reshape(self._count, len(self._sample), -1)
        matrix[:, 0, values.shape[1] :] = np.transpose(means)
        return matrix

    def _standardise(self, matrix: np.ndarray) -> np.ndarray:
        matrix = matrix.copy()
        matrix[:, 0] -= [coefficient.mean for coefficient in self.coefficients]
        matrix /= [coefficient.unit for coefficient in self.coefficients]
        return matrix.round(12)  # so that what should be zero is, and costs a sampler nothing

    def _find_independent(self, matrix: np.ndarray) -> list[int]:
        """A tested term that the trials cannot tell from the others is an error; any other is left out."""
        moments = (matrix.mT @ self.basis.compute_moments() @ matrix).mean(axis=0)
        kept = [0]
        for at in sorted(range(1, len(moments)), key=lambda at: not self.coefficients[at].is_tested):
            weights = np.linalg.solve(moments[np.ix_(kept, kept)], moments[kept, at])
            if moments[at, at] - weights @ moments[kept, at] > _REDUNDANT * max(moments[at, at], 1):
                kept.append(at)
            elif self.coefficients[at].is_tested:
                pairs = zip(kept[1:], weights[1:], strict=True)
                twins = [self.coefficients[other].name for other, weight in pairs if abs(weight) > 1e-6]
                problem = (
                    f"cannot be told apart from {join_words(twins)}" if twins else "has no trials: a cell is empty"
                )
                name = self.coefficients[at].name
                raise InputError(f"{self.title}: in these data {name} {problem}. Leave a term out.")
        return sorted(kept)

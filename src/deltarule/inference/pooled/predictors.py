"""The columns that formulas use, typed as numbers or as groups, and Formulaic's evaluation of terms on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name, to_label
from deltarule.inference.covariates import Covariates
from deltarule.inference.formulas import decode_columns, encode_column, list_columns

if TYPE_CHECKING:
    from formulaic import ModelSpec
    from formulaic.parser.types import Factor, Term


class Predictors:
    """`reference` gives the level of a column that the others are measured from, and makes its numbers groups."""

    def __init__(self, covariates: Covariates, reference: Mapping[str, object]) -> None:
        for column in reference:
            covariates.check(column)
        self.covariates, self.data = covariates, covariates.data
        self._reference = {fold_name(column): level for column, level in reference.items()}
        self.changes = cache(covariates.changes)

    def is_number(self, name: str) -> bool:
        return fold_name(name) not in self._reference and self.covariates.is_number(name)

    def read_numbers(self, name: str) -> np.ndarray:
        """A column's value on each trial, where none may be missing."""
        numbers = self.data.numbers(name)
        self.covariates.refuse_missing(name, np.isnan(numbers), is_number=True)
        return numbers

    def read_subjects(self, name: str) -> np.ndarray | pd.Categorical:
        return self.convert(name, self.covariates.label_subjects(name))

    def convert(self, name: str, labels: np.ndarray) -> np.ndarray | pd.Categorical:
        """Labels as numbers, or as groups with the reference first."""
        levels = list(dict.fromkeys(labels.tolist()))
        if len(levels) < 2:
            raise InputError(f'"{name}" is constant (always {levels[0]}), so it can explain nothing.')
        if self.is_number(name):
            return labels.astype(float)
        levels.sort(key=float if self.covariates.is_number(name) else str.casefold)
        if (reference := self._reference.get(fold_name(name))) is not None:
            first = next((level for level in levels if level.casefold() == to_label(reference).casefold()), None)
            if first is None:
                near = suggest(to_label(reference), levels)
                raise InputError(
                    f'The reference "{reference}" is no value of {name}.{near} It has {join_words(levels)}.'
                )
            levels.sort(key=lambda level: level != first)
        return pd.Categorical(labels, levels)


def is_categorical(factor: Factor, predictors: Predictors) -> bool:
    text = str(factor)
    if text.startswith(("C(", "factor(")):
        return True
    return any(text == encode_column(name) and not predictors.is_number(name) for name in list_columns(factor))


def measure_unit(column: np.ndarray) -> float:
    """A prior on an effect is for a change from one of two values to the other, or else of two sds (Gelman, 2008)."""
    low, high = column.min(), column.max()
    is_binary = ((column == low) | (column == high)).all()
    return float(high - low if is_binary else 2 * column.std()) or 1.0


def evaluate_terms(
    terms: Sequence[Term], table: pd.DataFrame, transform_state: dict[str, Any]
) -> tuple[np.ndarray, ModelSpec]:
    """The design matrix, with an intercept first. Transforms use the state given, and add what they learn to it."""
    import formulaic

    spec = formulaic.ModelSpec(formulaic.Formula(["1", *terms]), na_action="ignore", transform_state=transform_state)
    matrix, spec = apply_spec(spec, table)
    transform_state.update(spec.transform_state)
    return matrix, spec


def apply_spec(spec: ModelSpec, table: pd.DataFrame) -> tuple[np.ndarray, ModelSpec]:
    import formulaic

    # Whole numbers name their levels as 2, and not as 2.0.
    whole = {name: int for name, column in table.items() if column.dtype == float and (column % 1 == 0).all()}
    table = table.astype(whole).rename(columns=encode_column)
    try:
        with np.errstate(all="ignore"):
            matrix = spec.get_model_matrix(table, context={"factor": formulaic.transforms.C})
        return np.asarray(matrix, float), matrix.model_spec
    except (formulaic.errors.FormulaicError, ValueError, TypeError) as error:
        problem = decode_columns(str(error).splitlines()[0])
        raise InputError(f'"~ {decode_columns(spec.formula)}" cannot be worked out: {problem}') from None

"""Formulas such as `learning_rate ~ group + drug`: which parameter each is for, and its design matrix."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, pluralise, suggest
from deltarule.core.labels import fold_name, to_label
from deltarule.data import Trials
from deltarule.inference.covariates import Covariates
from deltarule.language.model import Model, explain_unknown_parameter, get_name, get_parameters, list_free_parameters

MOST_CELLS = 24
MOST_COEFFICIENTS = 50


@dataclass(frozen=True)
class Formula:
    """The right-hand side for one parameter. `within` are its columns that change within a subject."""

    text: str
    variables: tuple[str, ...]
    within: tuple[str, ...]


def list_targets(text: str) -> list[str]:
    """The parameters on a formula's left. None means all of them."""
    left, tilde, right = str(text).partition("~")
    if not tilde or not right.strip():
        raise InputError(
            f'The formula "{text}" needs the form "learning_rate ~ group", or "~ group" for every parameter.'
        )
    return [name for name in re.split(r"[+,\s]+", left) if name not in ("", ".")]


def formulas_for(model: Model, texts: Sequence[str], covariates: Covariates) -> dict[str, Formula]:
    """By parameter. One that differs between conditions and has no formula gets a mean for each condition."""
    parameters = {name: param for name, (_, param) in get_parameters(model).items()}
    free = list_free_parameters(model)
    named: dict[str, str] = {}
    for text in texts:
        for name in list_targets(text):
            if name not in parameters:
                raise explain_unknown_parameter(model, name, parameters)
            if name not in free:
                raise InputError(f'{name} is held, so "{text}" cannot apply. Free it: {get_name(model)}+{name}.')
            if named.setdefault(name, text) != text:
                raise InputError(f'{name} has two formulas. Join them with +, as in "{name} ~ group + age".')
    for_all = [text for text in texts if not list_targets(text)]
    if len(for_all) > 1:
        raise InputError('Two formulas are for every parameter. Join them with +, as in "~ group + age".')
    formulas = {}
    for name in free:
        conditions = parameters[name].conditions
        given = named.get(name, next(iter(for_all), "~")).partition("~")[2].strip()
        variables = _variables(given, covariates) if given else ()
        if extra := [column for column in conditions if fold_name(column) not in map(fold_name, variables)]:
            given = " + ".join(filter(None, [given, " * ".join(f"C(`{column}`)" for column in extra)]))
            variables += tuple(extra)
        if given:
            formulas[name] = Formula(
                given, variables, tuple(v for v in variables if covariates.changes(v) or v in extra)
            )
    return formulas


def _variables(text: str, covariates: Covariates) -> tuple[str, ...]:
    import formulaic

    if "|" in text:
        raise InputError(f'"~ {text}": leave out the part with |. Every subject gets random effects without it.')
    try:
        parsed = formulaic.Formula(text)
        # Formulaic does not list what is inside its own transforms, such as center(age).
        arguments = [
            quoted or bare for quoted, bare in re.findall(r"\w\(\s*(?:`([^`]+)`|([^\W\d]\w*)\s*[-+*/,)])", text)
        ]
        variables = sorted({*map(str, parsed.required_variables), *arguments}, key=text.find)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise InputError(f'The formula "~ {text}" cannot be read: {str(error).splitlines()[0]}') from None
    if "1" not in map(str, parsed):
        raise InputError(f'"~ {text}": keep the intercept. contrasts.csv gives each group its own value.')
    for name in variables:
        covariates.check(name)
    return tuple(variables)


class DesignMatrix:
    """One parameter's predictors, for each subject in each of its cells of conditions."""

    def __init__(
        self, parameter: str, formula: Formula, data: Trials, covariates: Covariates, reference: Mapping[str, object]
    ) -> None:
        self.title, self.formula = f'"{parameter} ~ {formula.text}"', formula
        cells = list(itertools.product(*map(data.levels, formula.within)))
        if len(cells) > MOST_CELLS:
            raise InputError(
                f"{self.title}: {join_words(formula.within)} would give each subject {len(cells):,} values of "
                f"{parameter}, and the limit is {MOST_CELLS}. Group the values into a few conditions with --derive."
            )
        self.shape = len(data.subjects), len(cells)
        columns = {}
        for name in formula.variables:
            if name in formula.within:
                values = np.tile([cell[formula.within.index(name)] for cell in cells], self.shape[0])
            else:
                values = covariates.of_subjects(name).repeat(len(cells))
            first = next((level for key, level in reference.items() if fold_name(key) == fold_name(name)), None)
            columns[name] = self._typed(name, values, first)
        self.table = pd.DataFrame(columns, index=range(len(data.subjects) * len(cells)))
        self._spec, matrix = self._built()
        self.terms: list[str] = list(self._spec.column_names)
        self.matrix = matrix.reshape(*self.shape, -1)
        self._check(matrix, data)

    def averaged(self, **levels: object) -> np.ndarray:
        """The mean row of the matrix, if everyone had these values."""
        table = self.table.assign(
            **{name: self.table[name].where(self.table[name] == x, x) for name, x in levels.items()}
        )
        return np.asarray(self._spec.get_model_matrix(table, context={}), float).mean(axis=0)

    @cached_property
    def factors(self) -> dict[str, list[Any]]:
        """The levels of each variable that sorts trials or subjects into groups, the reference first."""
        found = {}
        for name, values in self.table.items():
            is_named = isinstance(values.dtype, pd.CategoricalDtype)
            is_coded = re.search(rf"\bC\(\s*`?{re.escape(name)}\b", self.formula.text) is not None
            if is_named or is_coded or name in self.formula.within or values.nunique() == 2:
                found[name] = list(values.cat.categories) if is_named else sorted(values.unique().tolist())
        return found

    def _typed(self, name: str, values: np.ndarray, reference: object) -> np.ndarray | pd.Categorical:
        levels = list(dict.fromkeys(values.tolist()))
        if len(levels) < 2:
            raise InputError(f'{self.title}: "{name}" is constant (always {levels[0]}), so it can explain nothing.')
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        if reference is None and not np.isnan(numbers).any():
            return numbers
        levels.sort(key=str.casefold if np.isnan(numbers).any() else float)
        if reference is not None:
            first = next((level for level in levels if level.casefold() == to_label(reference).casefold()), None)
            if first is None:
                near = suggest(to_label(reference), levels)
                raise InputError(
                    f'The reference "{reference}" is no value of {name}.{near} It has {join_words(levels)}.'
                )
            levels.sort(key=lambda level: level != first)
        return pd.Categorical(values, levels)

    def _built(self) -> tuple[Any, np.ndarray]:
        import formulaic

        try:
            with np.errstate(all="ignore"):
                matrix = formulaic.model_matrix(self.formula.text, self.table, context={}, na_action="ignore")
            return matrix.model_spec, np.asarray(matrix, float)
        except (formulaic.errors.FormulaicError, ValueError, TypeError) as error:
            raise InputError(f"{self.title} cannot be worked out: {str(error).splitlines()[0]}") from None

    def _check(self, matrix: np.ndarray, data: Trials) -> None:
        if len(self.terms) > MOST_COEFFICIENTS:
            raise InputError(
                f"{self.title} has {pluralise(len(self.terms), 'coefficient')}, and the limit is {MOST_COEFFICIENTS}. "
                "Is one of its columns an id, or a number that was read as text?"
            )
        for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
            who = data.subjects[row // self.shape[1]]
            raise InputError(f'{self.title}: {self.terms[column]} is not a number for subject "{who}".')
        seen = matrix[_cells_with_trials(data, self.formula.within).ravel()]
        centred = seen[:, 1:] - seen[:, 1:].mean(axis=0)
        scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
        for end in range(1, len(self.terms)):
            if np.linalg.matrix_rank(scaled[:, :end], tol=1e-8) < end:
                weights = np.linalg.lstsq(scaled[:, : end - 1], scaled[:, end - 1])[0]
                twins = [term for term, weight in zip(self.terms[1:], weights, strict=False) if abs(weight) > 1e-6]
                problem = f"cannot be told apart from {join_words(twins)}" if twins else "has no subjects to tell it by"
                raise InputError(f"{self.title}: in these data {self.terms[end]} {problem}. Leave a term out.")
        if len(self.terms) > 1 and len(self.terms) >= len(seen) > 2:
            raise InputError(
                f"{self.title} has as many coefficients as subjects, so groups cannot be told from people."
            )


def _cells_with_trials(data: Trials, columns: Sequence[str]) -> np.ndarray:
    place = np.arange(len(data.subjects)).repeat(np.diff(data.offsets))
    cells = len(data.subjects)
    for column in columns:
        codes = data.codes(column, data.levels(column))
        if (codes < 0).any():
            raise InputError(
                f'{data.locate(int(codes.argmin()))}, column "{data.column_of(column)}": the value is missing, and a '
                "formula needs it. Fill it in, or leave such rows out with --where."
            )
        place, cells = place * len(data.levels(column)) + codes, cells * len(data.levels(column))
    return np.bincount(place, minlength=cells) > 0

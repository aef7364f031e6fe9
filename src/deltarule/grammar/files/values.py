"""A number for each constraint, such as a weight or a prior's width, from Python or from a file."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, pluralise, suggest
from deltarule.core.labels import fold_name
from deltarule.core.numbers import check_array, check_number
from deltarule.files.inputs import note_input
from deltarule.files.tables import Rows, read_rows
from deltarule.grammar.files.cells import CellNumbers, read_label
from deltarule.grammar.files.formats import identify_format
from deltarule.grammar.files.reading import read
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.theories import Theory, find_theory

_NARROWEST, _WIDEST = 1e-12, 1e12
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class WeightPrior:
    """Independent Gaussians on the weights."""

    mean: np.ndarray
    sd: np.ndarray


@dataclass(frozen=True, eq=False)
class GivenWeights:
    """With the theory and the noise that they are meant for, where their source says."""

    values: np.ndarray
    theory: Theory | None = None
    noise: float | None = None


def read_prior(tableaux: Tableaux, sd: Any, variance: Any, mean: Any) -> WeightPrior | None:
    sd_option, variance_option, mean_option = map(spell_option, ("prior_sd", "prior_variance", "prior_mean"))
    if sd is not None and variance is not None:
        raise InputError(f"Give the prior's width once: as {sd_option} or as {variance_option}.")
    option, width = ("prior_sd", sd) if variance is None else ("prior_variance", variance)
    if width is None:
        if mean is not None:
            raise InputError(
                f"{mean_option} needs {sd_option} or {variance_option}, to say how firmly weights are held."
            )
        return None
    if isinstance(width, str | os.PathLike):
        if mean is not None:
            raise InputError(f"{width} holds the prior's means, so leave out {mean_option}.")
        if identify_format(Path(width)) == "praat":
            raise InputError(f"{width} is a Praat file. A prior file has a row for each constraint: name, mean, width.")
        means, widths = _parse_values(read_rows(Path(width)), tableaux, {"mean": -math.inf, "width, above 0": 0.0})[0].T
    else:
        widths = align_values(option, width, tableaux)
        means = align_values("prior_mean", 0.0 if mean is None else mean, tableaux)
    for extreme in (widths.min(), widths.max()):
        check_number(option, float(extreme), 0, ends=False)
        check_number(option, float(extreme), _NARROWEST, _WIDEST)
    return WeightPrior(means, widths if variance is None else np.sqrt(widths))


def read_weights(option: str, given: Any, tableaux: Tableaux, default: np.ndarray | None = None) -> GivenWeights:
    """From numbers, a result, a file with a row for each constraint, or a Praat grammar."""
    if isinstance(getattr(given, "theory", None), Theory):
        note_input(*given.inputs)
        return GivenWeights(align_values(option, given.weights, tableaux), given.theory, given.noise)
    if not isinstance(given, str | os.PathLike):
        return GivenWeights(align_values(option, given, tableaux, default))
    if identify_format(Path(given)) == "praat":
        other = read(given)
        assert other.stored is not None
        named = dict(zip(other.constraints, other.stored.weights, strict=True))
        return GivenWeights(align_values(str(given), named, tableaux), other.stored.theory)
    values, extras = _parse_values(read_rows(Path(given)), tableaux, {"weight": -math.inf})
    theory = find_theory(extras["theory"]) if extras.get("theory") else None
    return GivenWeights(values[:, 0].copy(), theory, CellNumbers()[extras["noise"]] if extras.get("noise") else None)


def align_values(option: str, given: Any, tableaux: Tableaux, default: np.ndarray | None = None) -> np.ndarray:
    """From one number for all, a list in the constraints' order, or a mapping from their names."""
    count = len(tableaux.constraints)
    if isinstance(given, Mapping | pd.Series):
        values = np.full(count, math.nan) if default is None else default.copy()
        for name, value in given.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f'{option}: "{name}" is {value}.{_advise_prior()}')
            values[find_constraint(option, name, tableaux)] = check_number(f'{option} of "{name}"', value)
        _require_all(option, values, tableaux)
    else:
        values = check_array(option, given)
        if values.shape not in ((), (count,)):
            raise InputError(f"{option} has {pluralise(values.size, 'number')}; give one, or one for each of {count}.")
    check_number(option, float(np.abs(values).max()), high=_LARGEST)
    return np.full(count, values)


def find_constraint(place: str, name: object, tableaux: Tableaux) -> int:
    """Of a constraint, by its name or its short name."""
    for names in (tableaux.constraints, tableaux.short_names):
        if name in names:
            return names.index(name)
    raise InputError(
        f'{place}: {tableaux.name} has no constraint "{name}".{suggest(str(name), tableaux.constraints)} '
        f"It has {join_words(tableaux.constraints)}."
    )


def _parse_values(sheet: Rows, tableaux: Tableaux, above: Mapping[str, float]) -> tuple[np.ndarray, dict[str, str]]:
    """The numbers that follow each constraint's name, and the first row's cells by their headings."""
    numbers, rows = CellNumbers(sheet.separator == ";"), list(sheet.rows)
    headings: Sequence[str] = ()
    is_named = not rows or read_label(sheet, rows[0][1][0]) in (*tableaux.constraints, *tableaux.short_names)
    if not is_named and all(math.isnan(numbers[cell]) for cell in rows[0][1][1:2]):
        headings = list(map(fold_name, rows.pop(0)[1]))
    values = np.full((len(tableaux.constraints), len(above)), math.nan)
    for line, cells in rows:
        place, name = sheet.locate(line), read_label(sheet, cells[0])
        at = find_constraint(place, name, tableaux)
        if not math.isnan(values[at, 0]):
            raise InputError(f'{place}: the constraint "{name}" is there twice. Delete one of its rows.')
        for column, ((what, low), cell) in enumerate(zip(above.items(), [*cells[1:], "", ""], strict=False)):
            if cell.strip() in ("", "NA") or not low < numbers[cell] < _LARGEST:
                fix = _advise_prior() if "status" in headings else " Write a number there."
                raise InputError(f'{place}: found "{cell.strip()}" for "{name}", expected its {what}.{fix}')
            values[at, column] = numbers[cell]
    _require_all(sheet.name, values[:, 0], tableaux)
    return values, dict(zip(headings, rows[0][1], strict=False))


def _require_all(place: str, values: np.ndarray, tableaux: Tableaux) -> None:
    if absent := [f'"{tableaux.constraints[at]}"' for at in np.flatnonzero(np.isnan(values))]:
        raise InputError(f"{place} has nothing for {join_words(absent)}. Give every constraint its number.")


def _advise_prior() -> str:
    example = spell_option("prior_sd", 10)
    return f" A weight that diverges or is undetermined cannot be used: fit again with a prior, such as {example}."

"""A number for each constraint, such as a weight or a prior's width, from Python or from a file."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words, pluralise, suggest
from deltarule.core.labels import fold_name
from deltarule.core.numbers import check_array, check_number
from deltarule.files.inputs import note_input
from deltarule.grammar.files.cells import Numbers, Sheet, open_file
from deltarule.grammar.files.reading import read
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.theories import Theory, theory_named

_NO_NUMBER = " A weight that diverges or is undetermined cannot be used: fit again with a prior (--prior-sd)."
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent Gaussians on the weights."""

    mean: np.ndarray
    sd: np.ndarray


@dataclass(frozen=True, eq=False)
class Weights:
    """With the theory and the noise that they are meant for, where their source says."""

    values: np.ndarray
    theory: Theory | None = None
    noise: float | None = None


def prior_from(tableaux: Tableaux, sd: Any, variance: Any, mean: Any) -> Prior | None:
    if sd is not None and variance is not None:
        raise InputError("Give the prior's width once: as prior_sd or as prior_variance.")
    option, width = ("prior_sd", sd) if variance is None else ("prior_variance", variance)
    if width is None:
        if mean is not None:
            raise InputError("prior_mean needs prior_sd or prior_variance, to say how firmly the weights are held.")
        return None
    if isinstance(width, str | os.PathLike):
        if mean is not None:
            raise InputError(f"{width} holds the prior's means, so leave out prior_mean.")
        sheet = open_file(Path(width))
        if isinstance(sheet, str):
            raise InputError(f"{width} is a Praat file. A prior file has a row for each constraint: name, mean, width.")
        means, widths = _from_sheet(sheet, tableaux, {"mean": -math.inf, "width, above 0": 0.0})[0].T
    else:
        widths = per_constraint(option, width, tableaux)
        means = per_constraint("prior_mean", 0.0 if mean is None else mean, tableaux)
    for extreme in (widths.min(), widths.max()):
        check_number(option, float(extreme), 0, ends=False)
        check_number(option, float(extreme), 1e-12, 1e12)
    return Prior(means, widths if variance is None else np.sqrt(widths))


def weights_from(option: str, given: Any, tableaux: Tableaux, default: np.ndarray | None = None) -> Weights:
    """From numbers, a result, a file with a row for each constraint, or a Praat grammar."""
    if isinstance(getattr(given, "theory", None), Theory):
        note_input(*given.inputs)
        return Weights(per_constraint(option, given.weights, tableaux), given.theory, given.noise)
    if not isinstance(given, str | os.PathLike):
        return Weights(per_constraint(option, given, tableaux, default))
    sheet = open_file(Path(given))
    if isinstance(sheet, str):
        other = read(given)
        assert other.stored is not None
        named = dict(zip(other.constraints, other.stored.weights, strict=True))
        return Weights(per_constraint(str(given), named, tableaux), other.stored.theory)
    values, extras = _from_sheet(sheet, tableaux, {"weight": -math.inf})
    theory = theory_named(extras["theory"]) if extras.get("theory") else None
    return Weights(values[:, 0].copy(), theory, Numbers()[extras["noise"]] if extras.get("noise") else None)


def per_constraint(option: str, given: Any, tableaux: Tableaux, default: np.ndarray | None = None) -> np.ndarray:
    """From one number for all, a list in the constraints' order, or a mapping from their names."""
    count = len(tableaux.constraints)
    if isinstance(given, Mapping | pd.Series):
        values = np.full(count, math.nan) if default is None else default.copy()
        for name, value in given.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f'{option}: "{name}" is {value}.{_NO_NUMBER}')
            values[position(option, name, tableaux)] = check_number(f'{option} of "{name}"', value)
        _require_all(option, values, tableaux)
    else:
        values = check_array(option, given)
        if values.shape not in ((), (count,)):
            raise InputError(f"{option} has {pluralise(values.size, 'number')}; give one, or one for each of {count}.")
    check_number(option, float(np.abs(values).max()), high=_LARGEST)
    return np.full(count, values)


def position(place: str, name: object, tableaux: Tableaux) -> int:
    """Of a constraint, by its name or its short name."""
    for names in (tableaux.constraints, tableaux.short_names):
        if name in names:
            return names.index(name)
    raise InputError(
        f'{place}: {tableaux.name} has no constraint "{name}".{suggest(str(name), tableaux.constraints)} '
        f"It has {join_words(tableaux.constraints)}."
    )


def _from_sheet(sheet: Sheet, tableaux: Tableaux, above: Mapping[str, float]) -> tuple[np.ndarray, dict[str, str]]:
    """The numbers that follow each constraint's name, and the first row's cells by their headings."""
    numbers, rows = Numbers(sheet.separator == ";"), list(sheet.rows)
    headings: Sequence[str] = ()
    is_named = not rows or sheet.label(rows[0][1][0]) in (*tableaux.constraints, *tableaux.short_names)
    if not is_named and all(math.isnan(numbers[cell]) for cell in rows[0][1][1:2]):
        headings = list(map(fold_name, rows.pop(0)[1]))
    values = np.full((len(tableaux.constraints), len(above)), math.nan)
    for line, cells in rows:
        place, name = sheet.locate(line), sheet.label(cells[0])
        at = position(place, name, tableaux)
        if not math.isnan(values[at, 0]):
            raise InputError(f'{place}: the constraint "{name}" is there twice. Delete one of its rows.')
        for column, ((what, low), cell) in enumerate(zip(above.items(), [*cells[1:], "", ""], strict=False)):
            if cell.strip() in ("", "NA") or not low < numbers[cell] < _LARGEST:
                fix = _NO_NUMBER if "status" in headings else " Write a number there."
                raise InputError(f'{place}: found "{cell.strip()}" for "{name}", expected its {what}.{fix}')
            values[at, column] = numbers[cell]
    _require_all(sheet.name, values[:, 0], tableaux)
    return values, dict(zip(headings, rows[0][1], strict=False))


def _require_all(place: str, values: np.ndarray, tableaux: Tableaux) -> None:
    if absent := [f'"{tableaux.constraints[at]}"' for at in np.flatnonzero(np.isnan(values))]:
        raise InputError(f"{place} has nothing for {join_words(absent)}. Give every constraint its number.")

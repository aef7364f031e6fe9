"""Parameter values as users give them: a dict, or a table with a row for each subject."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from deltarule.core.advice import advise
from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import to_label
from deltarule.data.roles import find_candidates
from deltarule.language.binding import Binding, Entry
from deltarule.language.distributions import Distribution, NumpyNoise
from deltarule.language.model import (
    Model,
    explain_unknown_parameter,
    flatten_entries,
    get_name,
    get_parameters,
    split_entry,
    variant,
)

Params: TypeAlias = Mapping[str, Any] | pd.DataFrame | pd.Series

# Enough draws that a distribution with a few percent of its mass within the range still serves.
_DRAWS_PER_VALUE, _SPARE_DRAWS = 40, 200


class ParameterValues:
    """A dict's values are numbers, sequences with one for each subject, or distributions to draw each subject's from.

    A table's index, or its subject column, gives the subjects. Other columns are ignored, as in `fit.subjects`.
    """

    def __init__(self, model: Model, params: Params) -> None:
        if hasattr(params, "to_pandas"):
            params = params.to_pandas()
        self.subjects: list[str] | None = None
        known = get_parameters(model)
        indexed = isinstance(params, Mapping) and any(isinstance(value, pd.Series) for value in params.values())
        if indexed and all(np.isscalar(value) or isinstance(value, pd.Series) for value in params.values()):
            _check_names(model, params)
            params = pd.DataFrame(dict(params))  # so that the index says whose each value is
        elif indexed and not all(
            v.index.equals(pd.RangeIndex(len(v))) for v in params.values() if isinstance(v, pd.Series)
        ):
            raise InputError("Parameters that are indexed by subject can be mixed only with single numbers.")
        if isinstance(params, pd.DataFrame):
            named_ids = find_candidates("subject", map(str, params), {})
            is_unlabelled = not named_ids and params.index.equals(pd.RangeIndex(len(params)))
            ids = params[named_ids[0]] if named_ids else params.index
            self.subjects = (
                None if is_unlabelled and not params.index.name else [_label_subject(value) for value in ids]
            )
            self.count: int | None = len(params)
            columns = [name for name in map(str, params) if split_entry(name)[0] in known]
            self._given = flatten_entries({name: params[name].to_numpy() for name in columns})
        elif isinstance(params, Mapping | pd.Series):
            self._given = flatten_entries(dict(params))
            self.count = next((len(value) for value in self._given.values() if np.ndim(value) == 1), None)
        else:
            raise InputError(
                f"Parameters must be a dict such as {{'learning_rate': 0.3}}, or a table; got {type(params).__name__}."
            )
        _check_names(model, self._given)
        named = {split_entry(name)[0] for name in self._given}
        # Giving a value to an optional parameter frees it; its other entries stay where they were held.
        self._held = {name: known[name][1].default for name in named}
        self.model = variant(model, free=named)

    def array(
        self,
        binding: Binding,
        subjects: Sequence[str],
        rng: np.random.Generator | None = None,
        otherwise: Callable[[Entry], np.ndarray] | None = None,
    ) -> np.ndarray:
        """(subjects, free parameters). `otherwise` supplies the values that were not given."""
        entries = binding.free
        known = [name for entry in entries for name in (entry.name, entry.across_cells, entry.parameter)]
        for name in self._given:
            if name not in known and (base := split_entry(name)[0]) in (entry.name for entry in entries):
                fix = advise(
                    f"Give just {base}", f'Give just {base}, or use dr.variant(model, by={{"{base}": "COLUMN"}})'
                )
                raise InputError(f"{name} is for one condition, and {base} is a single number here. {fix}.")
            if name not in known:
                raise explain_unknown_parameter(binding.model, name, dict.fromkeys(entry.name for entry in entries))
        given = [self._get_value(entry) for entry in entries]
        given = [
            otherwise(entry) if value is None and otherwise else value
            for entry, value in zip(entries, given, strict=True)
        ]
        if lacking := [entry.name for entry, value in zip(entries, given, strict=True) if value is None]:
            raise InputError(f"{get_name(binding.model)} needs a value for {join_words(lacking)}.")
        rows = self._find_rows(subjects)
        theta = np.empty((len(subjects), len(entries)))
        for column, (entry, value) in enumerate(zip(entries, given, strict=True)):
            if isinstance(value, Distribution) and rng is not None:
                theta[:, column] = draw_within_range(entry, value, len(subjects), rng)
                continue
            try:
                numbers = np.asarray(value, float)
                theta[:, column] = numbers[rows] if numbers.ndim else numbers
            except (ValueError, TypeError, IndexError):
                raise InputError(
                    f"{entry.name} is {value!r}; give a number, or one for each of the {len(subjects):,} subjects."
                ) from None
            if (bad := np.flatnonzero(~_is_within_range(entry, theta[:, column]))).size:
                whose = f' for subject "{subjects[bad[0]]}"' if numbers.ndim else ""
                raise InputError(
                    f"{entry.name} is {theta[bad[0], column]:g}{whose}; it must be a finite number from "
                    f"{entry.param.range}."
                )
        return theta

    def is_drawn(self, name: str) -> bool:
        return isinstance(self._given.get(name, self._given.get(split_entry(name)[0])), Distribution)

    def _get_value(self, entry: Entry) -> Any:
        for name in (entry.name, entry.across_cells, entry.parameter):
            if name in self._given:
                return self._given[name]
        held = self._held.get(entry.parameter)
        if isinstance(held, Mapping):
            return held.get(entry.level or "")
        return held if isinstance(held, Real) else None

    def _find_rows(self, subjects: Sequence[str]) -> np.ndarray | slice:
        if self.subjects is None:
            return slice(None)
        index = pd.Index(self.subjects)
        if not index.is_unique:
            raise InputError(f'The parameters have two rows for subject "{index[index.duplicated()][0]}".')
        rows = index.get_indexer(subjects)
        if (rows < 0).any():
            raise InputError(f'The parameters have no row for subject "{subjects[int(rows.argmin())]}".')
        return np.asarray(rows)


def _check_names(model: Model, names: Iterable[str]) -> None:
    known = get_parameters(model)
    if unknown := {split_entry(name)[0] for name in names} - known.keys():
        raise explain_unknown_parameter(model, min(unknown), known)


def _label_subject(value: object) -> str:
    return value if isinstance(value, str) else to_label(value)


def _is_within_range(entry: Entry, values: np.ndarray) -> np.ndarray:
    low, high = entry.param.low, entry.param.high
    low, high = low if isinstance(low, Real) else -np.inf, high if isinstance(high, Real) else np.inf
    return np.asarray(np.isfinite(values) & (values >= low) & (values <= high))


def draw_within_range(entry: Entry, distribution: Distribution, count: int, rng: np.random.Generator) -> np.ndarray:
    draws = distribution.draw(NumpyNoise(rng, _DRAWS_PER_VALUE * count + _SPARE_DRAWS))
    draws = draws[_is_within_range(entry, draws)]
    if len(draws) < count:
        raise InputError(f"{distribution} lies almost wholly outside {entry.name}'s range, {entry.param.range}.")
    return np.asarray(draws[:count])

"""The parameter values that a model takes through a design."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from deltarule.catalogue.designs.design import Design, TrialType, elements_of
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.numbers import check_number
from deltarule.inference.parameter_values import ParameterValues
from deltarule.language.binding import Binding, Entry
from deltarule.language.declarations import Param
from deltarule.language.model import Model, flatten_entries, get_name, get_parameters, split_entry


def bounds_of(param: Param) -> tuple[float, float]:
    """An open end, or one that depends on the data, is infinite."""
    low, high = param.low, param.high
    return low if isinstance(low, int | float) else -math.inf, high if isinstance(high, int | float) else math.inf


class Values:
    """What was not given comes from the model's `typical` values, and what learning does not use needs no value.

    Attributes:
        model: With every parameter freed that is given a value, here or by a phase.
    """

    def __init__(self, model: Model, design: Design, params: Mapping[str, Any]) -> None:
        self._original, self._declared, self._given = model, get_parameters(model), flatten_entries(params)
        self._typical = getattr(model, "typical", {})
        changed = {name for kind in design.types for name in flatten_entries(dict(kind.settings))}
        changed |= {"learning_rate"} if any(kind.is_doubled for kind in design.types) else set()
        changed -= {"asymptote"} - self._declared.keys()  # the rewards are scaled instead
        self._check([*self._given, *changed], design)
        self._changed = {split_entry(name)[0] for name in changed}
        for name in sorted(self._changed - self._declared.keys()):
            raise InputError(
                f"A phase of the design changes {name}, and {get_name(model)} has no such parameter."
                f"{suggest(name, self._declared)} It has {join_words(self._declared, most=30)}."
            )
        for name, (_, param) in self._declared.items():
            # A phase changes only the parameter that it names, so any that is tied to it gets a value of its own.
            is_needed = name in self._changed or (isinstance(param.default, str) and param.default in self._changed)
            if (is_needed or self._is_typical(name)) and (value := self._usual(name)) is not None:
                self._given.setdefault(name, value)
        self.model = ParameterValues(model, self._given).model

    def settled(self, binding: Binding, used: set[str]) -> tuple[np.ndarray, dict[str, float | str]]:
        """The free parameters as the kernel takes them, and by name all the values that learning may depend on."""
        filled = dict(self._given)
        for entry in (x for x in binding.free if not (filled.keys() & {x.name, x.parameter} or self._is_held(x))):
            if entry.name not in used:
                bounds = (entry.param.low, entry.param.high, 0.0)
                filled[entry.name] = next(bound for bound in bounds if isinstance(bound, int | float))
            elif entry.parameter in self._typical:
                filled[entry.name] = self._typical[entry.parameter]
        theta = ParameterValues(self._original, filled).array(binding, [""])[0]
        free = dict(zip((entry.name for entry in binding.free), theta.tolist(), strict=True))
        for entry in (x for x in binding.free if x.name not in self._given and not self._is_held(x)):
            if elements := elements_of(entry.level or ""):
                free[entry.name] = math.prod(free.get(f"{entry.parameter}[{cue}]", 1) for cue in elements)
        entries = [entry for name in binding.parameters for entry in binding.entries(name)]
        values = {entry.name: free[entry.name] if entry.name in used else entry.held for entry in entries}
        return np.array(list(free.values())), {name: value for name, value in values.items() if value is not None}

    def is_changed(self, entry: Entry) -> bool:
        return entry.parameter in self._changed

    def on_trial(self, entry: Entry, usual: float, kind: TrialType) -> float:
        settings = flatten_entries(dict(kind.settings))
        value = settings.get(entry.name, settings.get(entry.parameter, usual))
        check_number(f"In the phase with {kind}, {entry.name}", value, *bounds_of(entry.param))
        return value * (2 if kind.is_doubled and entry.parameter == "learning_rate" else 1)

    def _usual(self, name: str) -> Any:
        default = self._declared[name][1].default
        if name in self._given:
            return self._given[name]
        if isinstance(default, str) and default in self._declared:
            return self._usual(default)
        return default if isinstance(default, Real) and not self._is_typical(name) else self._typical.get(name)

    def _is_typical(self, name: str) -> bool:
        """Whether a typical value replaces the number at which the class, and not the user, holds it for fits."""
        attribute, param = self._declared[name]
        own = getattr(getattr(type(self._original), attribute, None), "default", None)
        return name in self._typical and isinstance(param.default, Real) and param.default is own

    def _is_held(self, entry: Entry) -> bool:
        held = self._declared[entry.parameter][1].default
        return entry.level in held if isinstance(held, Mapping) else held is not None

    def _check(self, names: list[str], design: Design) -> None:
        for name, cue in map(split_entry, names):
            is_by_cue = name in self._declared and self._declared[name][1].per == "cue"
            if is_by_cue and cue is not None and cue not in design.cues:
                raise InputError(
                    f'{name} is given for the cue "{cue}", which is not in the design.{suggest(cue, design.cues)} '
                    f"Its cues are {join_words(design.cues, most=26)}."
                )

"""The parameter values that a model takes through a design."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from deltarule.catalogue.designs.design import Design, TrialType, list_elements
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.numbers import check_number
from deltarule.inference.parameter_values import ParameterValues
from deltarule.language.binding import Binding, Entry
from deltarule.language.declarations import Param
from deltarule.language.model import Model, flatten_entries, get_name, get_parameters, split_entry


def get_bounds(param: Param) -> tuple[float, float]:
    """An open end, or one that depends on the data, is infinite."""
    low, high = param.low, param.high
    return low if isinstance(low, int | float) else -math.inf, high if isinstance(high, int | float) else math.inf


def get_parameter_name(entry: str) -> str:
    """`salience`, of `salience[A]`."""
    return split_entry(entry)[0]


def is_class_default(model: Model, attribute: str, param: Param) -> bool:
    """Whether it is the model's class, and not the user, that holds the parameter at its default."""
    return param.default is getattr(getattr(type(model), attribute, None), "default", None)


class DesignValues:
    """What was not given comes from the model's `typical` values, and what learning does not use needs no value.

    Attributes:
        model: With every parameter freed that is given a value, here or by a phase.
    """

    def __init__(self, model: Model, design: Design, params: Mapping[str, Any]) -> None:
        self._original, self._declared, self._given = model, get_parameters(model), flatten_entries(params)
        self._typical = getattr(model, "typical", {})
        changed = {name for kind in design.types for name in flatten_entries(dict(kind.settings))}
        if any(kind.is_doubled for kind in design.types):
            changed.add("learning_rate")
        if "asymptote" not in self._declared:
            changed.discard("asymptote")  # the rewards are scaled instead
        self._check_cues([*self._given, *changed], design)
        self._changed = set(map(get_parameter_name, changed))
        if unknown := sorted(self._changed - self._declared.keys()):
            raise InputError(
                f"A phase of the design changes {unknown[0]}, and {get_name(model)} has no such parameter."
                f"{suggest(unknown[0], self._declared)} It has {join_words(self._declared, most=30)}."
            )
        for name, (_, param) in self._declared.items():
            # A phase changes only the parameter that it names, so any that is tied to it gets a value of its own.
            is_needed = name in self._changed or (isinstance(param.default, str) and param.default in self._changed)
            if (is_needed or self._is_typical(name)) and (value := self._find_usual(name)) is not None:
                self._given.setdefault(name, value)
        self.model = ParameterValues(model, self._given).model

    def settle(self, binding: Binding, used: set[str]) -> tuple[np.ndarray, dict[str, float | str]]:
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
            if elements := list_elements(entry.level or ""):
                free[entry.name] = math.prod(free.get(f"{entry.parameter}[{cue}]", 1) for cue in elements)
        entries = [entry for name in binding.parameters for entry in binding.entries(name)]
        values = {entry.name: free[entry.name] if entry.name in used else entry.held for entry in entries}
        return np.array(list(free.values())), {name: value for name, value in values.items() if value is not None}

    def is_changed(self, entry: Entry) -> bool:
        return entry.parameter in self._changed

    def compute_on_trial(self, entry: Entry, usual: float, kind: TrialType) -> float:
        settings = flatten_entries(dict(kind.settings))
        given = settings.get(entry.name, settings.get(entry.parameter, usual))
        value = check_number(f"In the phase with {kind}, {entry.name}", given, *get_bounds(entry.param))
        return 2 * value if kind.is_doubled and entry.parameter == "learning_rate" else value

    def _find_usual(self, name: str) -> Any:
        default = self._declared[name][1].default
        if name in self._given:
            return self._given[name]
        if isinstance(default, str) and default in self._declared:
            return self._find_usual(default)
        return default if isinstance(default, Real) and not self._is_typical(name) else self._typical.get(name)

    def _is_typical(self, name: str) -> bool:
        """Whether a typical value replaces the number at which the class, and not the user, holds it for fits."""
        attribute, param = self._declared[name]
        is_number = isinstance(param.default, Real)
        return name in self._typical and is_number and is_class_default(self._original, attribute, param)

    def _is_held(self, entry: Entry) -> bool:
        held = self._declared[entry.parameter][1].default
        return entry.level in held if isinstance(held, Mapping) else held is not None

    def _check_cues(self, names: list[str], design: Design) -> None:
        for name, cue in map(split_entry, names):
            is_by_cue = name in self._declared and self._declared[name][1].per == "cue"
            if is_by_cue and cue is not None and cue not in design.cues:
                raise InputError(
                    f'{name} is given for the cue "{cue}", which is not in the design.{suggest(cue, design.cues)} '
                    f"Its cues are {join_words(design.cues, most=26)}."
                )

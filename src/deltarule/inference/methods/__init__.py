"""The methods of inference, by name."""

from typing import Any

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.data import Trials
from deltarule.inference.methods.individual import MAP, ML
from deltarule.inference.methods.method import COMMON_OPTIONS, Method
from deltarule.inference.methods.pooled import EM, NUTS
from deltarule.inference.options import FitOptions
from deltarule.inference.problem import Problem
from deltarule.language.model import Model

METHODS: dict[str, Method[Any]] = {method.name: method for method in (EM, NUTS, ML, MAP)}


def get_method(name: object) -> Method[Problem]:
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(
            f'There is no method "{name}".{suggest(str(name), METHODS)} Use {join_words(METHODS, last="or")}.'
        )
    return METHODS[name]


def check_options(options: FitOptions) -> Method[Problem]:
    """The method that the options name, if it takes all the others."""
    method = get_method(options.method)
    if unused := [name for name in options.list_given() if name not in (*COMMON_OPTIONS, *method.options)]:
        takers = [other.name for other in METHODS.values() if unused[0] in other.options]
        advice = f"Drop it, or use {join_words(takers, last='or')}."
        if unused[0] == "formulas":
            advice += f" For a value in each condition, use {spell_option('by', {'NAME': 'COLUMN'})}."
        raise InputError(f'The method {method.name} has no use for "{unused[0].removeprefix("published_")}". {advice}')
    return method


def prepare_problem(model: Model, data: Trials, options: FitOptions) -> Problem:
    return check_options(options).prepare(model, data, options)

"""What the public functions accept, and the messages for anything else."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.inference.options import names_published_priors
from deltarule.language.distributions import parse_distribution
from deltarule.language.model import Model
from deltarule.study.recipes import build_model

# A class, an instance, a catalogue name ("delta"), one with parameters freed ("delta+lapse"), or "file.py:Class".
AnyModel: TypeAlias = Model | type[Model] | str
Conditions: TypeAlias = Mapping[str, str | Sequence[str]]
Priors: TypeAlias = Mapping[str, Any] | str | tuple[str, Mapping[str, Any]]


def list_models(given: AnyModel | Sequence[AnyModel]) -> list[Any]:
    models = list(given) if isinstance(given, list | tuple) else [given]
    if not models:
        raise InputError('The list of models is empty. Give at least one, such as "delta".')
    return models


def resolve_models(given: AnyModel | Sequence[AnyModel]) -> list[Model]:
    return [build_model(model) for model in list_models(given)]


def list_texts(name: str, given: object) -> tuple[str, ...]:
    """An argument that may be one text, several or None."""
    if given is None:
        return ()
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else (given,)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{name} is {given!r:.60}; give text, or a list of texts.")
    return tuple(map(str, texts))


def check_dict(name: str, given: Any, example: Mapping[str, object]) -> Mapping[str, Any]:
    """An argument that may be a dict by name, or None."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise InputError(f"{name} is {given!r:.60}; give a dict, as in {spell_option(name, example)}.")
    return given


def check_conditions(by: Conditions | None) -> Conditions:
    given = check_dict("by", by, {"learning_rate": "drug"})
    return {name: list_texts(f'by["{name}"]', columns) for name, columns in given.items()}


def split_priors(priors: Priors | None) -> tuple[Mapping[str, Any], bool]:
    """The priors that are stated one by one, and whether the others are a published set."""
    name, stated = (priors, None) if isinstance(priors, str) else (None, priors)
    if isinstance(priors, tuple) and len(priors) == 2 and isinstance(priors[0], str):
        name, stated = priors
    return check_dict("priors", stated, {"learning_rate": "Beta(2,2)"}), names_published_priors(name)


def parse_params(params: Any) -> Any:
    """Among values by parameter, text such as "Beta(2,2)" becomes a distribution."""
    if not isinstance(params, Mapping):
        return params
    parsed = {name: parse_params(value) for name, value in params.items()}
    for name, value in params.items():
        if isinstance(value, str) and "(" in value:
            parsed[name] = parse_distribution(value, f"{spell_option('params').rstrip('=')} {name}")
    return parsed

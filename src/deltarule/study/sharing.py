"""With several models, an option that names a parameter goes to those that have it."""

from collections.abc import Sequence
from dataclasses import replace

from deltarule.core.errors import InputError, join_words, suggest
from deltarule.inference.formulas import list_targets
from deltarule.inference.options import FitOptions
from deltarule.language.model import Model, get_name, get_parameters, list_free_parameters, split_entry


def shared_among(models: Sequence[Model], request: FitOptions) -> list[FitOptions]:
    """A request for each model. A prior, a formula or a condition is for those that estimate the parameter."""
    if len(models) == 1:
        return [request]
    declared = [set(get_parameters(model)) for model in models]
    free = [set(list_free_parameters(model)) - request.fixed.keys() for model in models]

    def has(names: list[set[str]], at: int, key: str, verb: str = "estimates") -> bool:
        name, known = split_entry(key.partition(":")[0])[0], set().union(*names)
        if name not in known:
            raise InputError(
                f'None of {join_words(map(get_name, models))} {verb} a parameter "{name}".{suggest(name, known)}'
            )
        return name in names[at]

    def formulas(at: int) -> list[str]:
        targeted = [(name, text) for text in request.formulas for name in list_targets(text)]
        own = [f"{name} ~{text.partition('~')[2]}" for name, text in targeted if has(free, at, name)]
        return [*own, *(text for text in request.formulas if not list_targets(text))]

    return [
        replace(
            request,
            fixed={key: value for key, value in request.fixed.items() if has(declared, at, key, "has")},
            priors={key: value for key, value in request.priors.items() if has(free, at, key)},
            by={key: value for key, value in request.by.items() if has(free, at, key)},
            shared=[key for key in request.shared if has(free, at, key)],
            formulas=formulas(at),
        )
        for at in range(len(models))
    ]

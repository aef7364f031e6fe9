"""With several models, an option that names a parameter goes to those that have it."""

from collections.abc import Sequence
from dataclasses import replace

from deltarule.core.errors import InputError, listing, suggestion
from deltarule.inference.formulas import targets_of
from deltarule.inference.request import Request
from deltarule.language.model import Model, free_parameters, name_of, parameters_of, split_entry


def shared_among(models: Sequence[Model], request: Request) -> list[Request]:
    """A request for each model. A prior, a formula or a condition is for those that estimate the parameter."""
    if len(models) == 1:
        return [request]
    declared = [set(parameters_of(model)) for model in models]
    free = [set(free_parameters(model)) - request.fixed.keys() for model in models]

    def has(names: list[set[str]], at: int, key: str, verb: str = "estimates") -> bool:
        name, known = split_entry(key.partition(":")[0])[0], set().union(*names)
        if name not in known:
            raise InputError(
                f'None of {listing(map(name_of, models))} {verb} a parameter "{name}".{suggestion(name, known)}'
            )
        return name in names[at]

    def formulas(at: int) -> list[str]:
        targeted = [(name, text) for text in request.formulas for name in targets_of(text)]
        own = [f"{name} ~{text.partition('~')[2]}" for name, text in targeted if has(free, at, name)]
        return [*own, *(text for text in request.formulas if not targets_of(text))]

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

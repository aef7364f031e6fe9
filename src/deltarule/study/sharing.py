"""With several models, an option that names a parameter goes to those that have it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from deltarule.core.advice import spell_option
from deltarule.core.routing import route_options
from deltarule.inference.formulas import list_targets
from deltarule.inference.options import FitOptions
from deltarule.language.model import Model, get_parameters, list_free_parameters, split_entry
from deltarule.study.estimating import list_names


def share_options(models: Sequence[Model], options: FitOptions) -> list[FitOptions]:
    """Each model's own. A prior, a formula or a condition is for those that estimate the parameter."""
    if len(models) == 1:
        return [options]
    declared = [list(get_parameters(model)) for model in models]
    free = [[name for name in list_free_parameters(model) if name not in options.fixed] for model in models]

    def route(option: str, given: Mapping[str, Any], takers: list[list[str]]) -> list[dict[str, Any]]:
        return route_options(spell_option(option), given, takers, _find_parameter)

    fixed = route("fixed", options.fixed, declared)
    priors = route("priors", options.priors, free)
    by = route("by", options.by, free)
    shared = route("shared", dict.fromkeys(options.shared), free)
    targeted = [(name, text.partition("~")[2]) for text in options.formulas for name in list_targets(text)]
    targets = route("formulas", dict(targeted), free)
    for_all = [text for text in options.formulas if not list_targets(text)]
    expressions = {text: {_find_parameter(name) for name in list_names(text)} for text in options.estimate}
    route("estimate", dict.fromkeys(set().union(*expressions.values())), declared)
    estimated = {text for text, names in expressions.items() if any(names <= set(own) for own in free)}
    return [
        replace(
            options,
            fixed=fixed[at],
            priors=priors[at],
            by=by[at],
            estimate=[
                text
                for text, names in expressions.items()
                if names <= set((free if text in estimated else declared)[at])
            ],
            shared=list(shared[at]),
            formulas=[*_share_formulas(targeted, targets[at]), *for_all],
        )
        for at in range(len(models))
    ]


def _share_formulas(targeted: Sequence[tuple[str, str]], names: Collection[str]) -> list[str]:
    """A model that lacks a formula's parameter gets the terms on all of its own.

    The models that have it allow for those terms on their other parameters, and would otherwise win by that alone.
    """
    own = [(name, terms) for name, terms in targeted if name in names]
    covered = {"1", *(terms.strip() for _, terms in own)}
    lacking = dict.fromkeys(terms.strip() for _, terms in targeted if terms.strip() not in covered)
    return [*(f"{name} ~{terms}" for name, terms in own), *(f"~ {terms}" for terms in lacking)]


def _find_parameter(key: str) -> str:
    """`salience` in `salience[A]` or `salience:sd`."""
    return split_entry(key.partition(":")[0])[0]

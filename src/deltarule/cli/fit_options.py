"""The options that say how models are fitted, and which of several models each is for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from deltarule.cli.options import Repeated, pairs, shared_out, values
from deltarule.core.errors import InputError

if TYPE_CHECKING:
    from deltarule.inference.request import Request
    from deltarule.language.model import Model


@Parameter(name="*", group="The model")
@dataclass(frozen=True)
class Holding:
    fix: Repeated = None
    """NAME=VALUE holds a parameter; NAME=OTHER ties it to another."""
    set: Repeated = None
    """NAME=VALUE gives a setting of the model's class, or of the task's."""
    prior: Repeated = None
    """NAME=DISTRIBUTION, such as "learning_rate=Beta(2,2)". NAME:sd and NAME:effects are the group's."""
    priors: str | None = None
    """hbayesdm restores that package's bounds and priors."""


@Parameter(name="*", group="Groups and conditions")
@dataclass(frozen=True)
class Grouping:
    formula: Repeated = None
    """Such as "learning_rate ~ group + drug". "~ group" is for every parameter."""
    reference: Repeated = None
    """COLUMN=LEVEL: the level that the others are measured from."""
    covariates: Path | None = None
    """A table with a row for each subject, whose columns formulas may use."""
    correlate: bool = False
    """Estimate the correlations between subjects' parameters."""
    shared: Repeated = None
    """A parameter that has one value for all subjects."""
    by: Repeated = None
    """NAME=COLUMN gives each subject a value of the parameter for each condition, with any method."""


@Parameter(name="*", group="The search")
@dataclass(frozen=True)
class Searching:
    starts: int | None = None
    """For ml and map, the searches for each subject; by default, twice the number of parameters and one more."""
    chains: int | None = None
    """For nuts; by default 4."""
    warmup: int | None = None
    """The draws that tune each chain; by default 400."""
    draws: int | None = None
    """The draws kept from each chain; by default 1000."""
    remedies: int | None = None
    """How often nuts may sample on or start again when its checks fail; by default 3."""


def requests_for(
    models: Sequence[Model], holding: Holding, grouping: Grouping, searching: Searching, **common: Any
) -> list[Request]:
    """An option that names a parameter goes to the models that have it."""
    from deltarule.inference.request import Request, published
    from deltarule.language.model import free_parameters, parameters_of, split_entry

    declared, free = [parameters_of(model) for model in models], [free_parameters(model) for model in models]

    def share(option: str, given: dict[str, Any], needs_free: bool = True) -> list[dict[str, Any]]:
        def key(name: str) -> str:
            return split_entry(name.partition(":")[0])[0]

        # Where no model has the parameter free, those that hold it take the option, and say why it cannot apply.
        anywhere = {name for names in free for name in names}
        takers = [
            [n for n in own if not needs_free or n in own_free or n not in anywhere]
            for own, own_free in zip(declared, free, strict=True)
        ]
        return shared_out(option, given, takers, key)

    options: dict[str, list[Any]] = {
        "fixed": share("--fix", values("--fix", holding.fix), needs_free=False),
        "priors": share("--prior", pairs("--prior", holding.prior)),
        "by": share("--by", pairs("--by", grouping.by)),
        "shared": list(map(tuple, share("--shared", dict.fromkeys(grouping.shared or ())))),
    }
    targeted, general = _formulas(grouping.formula or [])
    formulas = [
        (*general, *(f"{name} ~{right}" for name, right in own.items())) for own in share("--formula", targeted)
    ]
    common |= {name: value for name, value in vars(searching).items() if value is not None}
    common |= {"published_priors": published(holding.priors), "reference": pairs("--reference", grouping.reference)}
    common |= {"covariates": grouping.covariates, "correlate": grouping.correlate}
    return [
        Request(formulas=formulas[at], **{name: shares[at] for name, shares in options.items()}, **common)
        for at in range(len(models))
    ]


def _formulas(texts: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The right-hand side for each parameter that is named, and the formulas that name none."""
    from deltarule.inference.formulas import targets_of

    targeted: dict[str, str] = {}
    for text in texts:
        for name in targets_of(text):
            if name in targeted:
                raise InputError(f'{name} has two formulas. Join them with +, as in "{name} ~ group + age".')
            targeted[name] = text.partition("~")[2]
    return targeted, [text for text in texts if not targets_of(text)]

"""The options that say how models are fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from deltarule.cli.options import Repeated, pairs, shared_out, values

if TYPE_CHECKING:
    from deltarule.inference.options import FitOptions
    from deltarule.language.model import Model, Task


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


def request_from(holding: Holding, grouping: Grouping, searching: Searching, **common: Any) -> FitOptions:
    from deltarule.inference.options import FitOptions, names_published_priors

    return FitOptions(
        fixed=values("--fix", holding.fix),
        priors=pairs("--prior", holding.prior),
        published_priors=names_published_priors(holding.priors),
        by=pairs("--by", grouping.by),
        formulas=grouping.formula or (),
        reference=pairs("--reference", grouping.reference),
        covariates=grouping.covariates,
        shared=grouping.shared or (),
        correlate=grouping.correlate,
        **{name: value for name, value in vars(searching).items() if value is not None},
        **common,
    )


def models_and_task(names: Sequence[str], task: str | None, holding: Holding) -> tuple[list[Model], Task | None]:
    """Each `--set` goes to the models, or the task, whose class takes it."""
    from deltarule.catalogue.lookup import list_settings, resolve_model, resolve_task
    from deltarule.language.model import Model, Task

    takers = [*(list_settings(name, Model) for name in names), list_settings(task, Task) if task else []]
    *of_models, of_task = shared_out("--set", values("--set", holding.set), takers)
    return list(map(resolve_model, names, of_models)), resolve_task(task, of_task) if task else None

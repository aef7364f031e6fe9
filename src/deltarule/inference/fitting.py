"""One model fitted to one data set, by any method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deltarule.core.executors import all_results
from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.assembly import assembled
from deltarule.inference.covariates import Covariates
from deltarule.inference.estimates import Estimates
from deltarule.inference.formulas import Design, formulas_for
from deltarule.inference.pooled.hierarchy import Hierarchy
from deltarule.inference.pooled.methods import fit_pooled
from deltarule.inference.priors import Prior, narrowed, priors_for, published_scales
from deltarule.inference.request import Request
from deltarule.inference.scales import Scale, scales_of
from deltarule.inference.unpooled import fit_unpooled
from deltarule.language.failures import users_classes
from deltarule.language.model import Model, unknown_parameter, variant
from deltarule.results.fit import Fit


@dataclass(frozen=True)
class Prepared:
    """A model traced against the data, with its formulas. Most bad input shows in making one, before any long work."""

    scored: ScoredModel
    designs: dict[str, Design]
    request: Request


@dataclass(frozen=True)
class Origin:
    """What a fit was made from, and the finite values (subjects, parameters) at which it ended."""

    model: Model
    data: Trials
    request: Request
    point: np.ndarray


def prepared(model: Model, data: Trials, request: Request) -> Prepared:
    model = variant(model.for_data(data), hold=request.fixed, by=request.by)
    if not request.is_pooled:
        return Prepared(ScoredModel(model, data, request.cores), {}, request)
    covariates = Covariates(data, request.covariates)
    for column in request.reference:
        covariates.check(column)
    formulas = formulas_for(model, request.formulas, covariates)
    designs = {name: Design(name, formula, data, covariates, request.reference) for name, formula in formulas.items()}
    scored = ScoredModel(
        variant(model, by={name: formula.within for name, formula in formulas.items()}), data, request.cores
    )
    free = [name for entry in scored.binding.free for name in (entry.parameter, entry.across_cells)]
    for name in set(request.shared) - set(free):
        raise unknown_parameter(model, name, dict.fromkeys(free))
    return Prepared(scored, designs, request)


def hierarchy_of(ready: Prepared) -> tuple[list[Scale], Hierarchy]:
    scales, priors = _scales_and_priors(ready)
    count, request = len(ready.scored.data.subjects), ready.request
    return scales, Hierarchy(scales, priors, count, ready.designs, request.shared, request.correlate)


def estimates_of(ready: Prepared, executor: Any = None) -> tuple[list[Scale], Estimates]:
    scored, request = ready.scored, ready.request
    if request.is_pooled and scored.names:
        scales, hierarchy = hierarchy_of(ready)
        return scales, fit_pooled(scored, hierarchy, request, executor)
    scales, priors = _scales_and_priors(ready)
    found = fit_unpooled(scored, scales, priors if request.method == "map" else None, request.starts, request.seed)
    if request.is_pooled:  # with nothing to estimate, the evidence is the likelihood
        totals = scored.natural.values(found.point)
        found = replace(found, columns={"log_evidence": totals}, criteria={"log_evidence": float(totals.sum())})
    return scales, found


def _scales_and_priors(ready: Prepared) -> tuple[list[Scale], list[Prior]]:
    scored, request = ready.scored, ready.request
    scales = published_scales(scored.binding, scored.data) if request.published_priors else scales_of(scored)
    scales = narrowed(scales, request.priors)
    return scales, priors_for(scored.binding, scales, request.priors, request.published_priors)


def fit_all(models: Sequence[Model], data: Trials, requests: Sequence[Request], executor: Any = None) -> list[Fit]:
    """An executor gets whole fits, or under `nuts` their chains."""
    ready = [prepared(model, data, request) for model, request in zip(models, requests, strict=True)]
    if executor is None or requests[0].method == "nuts":
        found = all_results(_fitted, [(one, executor) for one in ready], None, "Fitting models")
    else:
        orders = [(model, data, request) for model, request in zip(models, requests, strict=True)]
        found = all_results(_fitted_elsewhere, orders, executor, "Fitting models", users_classes(*models))
    return [
        replace(fit, origin=Origin(model, data, request, point))
        for (fit, point), model, request in zip(found, models, requests, strict=True)
    ]


def _fitted_elsewhere(model: Model, data: Trials, request: Request) -> tuple[Fit, np.ndarray]:
    return _fitted(prepared(model, data, request), None)


def _fitted(ready: Prepared, executor: Any) -> tuple[Fit, np.ndarray]:
    scales, found = estimates_of(ready, executor)
    return assembled(ready.scored, ready.request, ready.designs, scales, found), found.point

"""The methods `em` and `nuts`, as estimates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.core.errors import pluralise
from deltarule.core.executors import run_jobs
from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.estimates import Estimates
from deltarule.inference.options import FitOptions
from deltarule.inference.pooled import nuts
from deltarule.inference.pooled.em import MOST_STEPS, Empirical, fit_empirically
from deltarule.inference.pooled.gaussians import Sites
from deltarule.inference.pooled.group_tables import contrast_table, group_draws, group_table
from deltarule.inference.pooled.hierarchy import Hierarchy
from deltarule.inference.pooled.joint_posterior import JointPosterior
from deltarule.inference.pooled.nutpie_adapter import Chain
from deltarule.language.failures import list_user_classes
from deltarule.language.model import Model

_FEW_SUBJECTS = 5


def fit_pooled(scored: ScoredModel, hierarchy: Hierarchy, request: FitOptions, executor: Any) -> Estimates:
    empirical = fit_empirically(scored, hierarchy, request.seed)
    found = _from_em(hierarchy, empirical)
    if request.method == "em":
        return replace(found, warnings=_em_warnings(empirical) + found.warnings)
    knees = 1.5 * np.exp(empirical.spreads[:, : len(hierarchy.spreads)]).std(axis=0)
    posterior = JointPosterior(scored, hierarchy, empirical.sites, knees)

    def run(orders: Sequence[nuts.Order]) -> list[Chain]:
        if executor is None:
            return nuts.run_chains(posterior, orders, scored.cores)
        jobs = [(scored.model, scored.data, hierarchy, empirical.sites, knees, order) for order in orders]
        return run_jobs(_chain_elsewhere, jobs, executor, "Sampling", list_user_classes(scored.model))

    options = request.chains, request.warmup, request.draws, request.remedies, request.seed
    return _from_nuts(hierarchy, found, nuts.sample(posterior, empirical, run, *options))


def _chain_elsewhere(
    model: Model, data: Trials, hierarchy: Hierarchy, sites: Sites, knees: np.ndarray, order: nuts.Order
) -> Chain:
    return nuts.run_chains(JointPosterior(ScoredModel(model, data, 1), hierarchy, sites, knees), [order], 1)[0]


def _from_em(hierarchy: Hierarchy, empirical: Empirical) -> Estimates:
    subjects, count = empirical.subjects, len(hierarchy.design)
    warnings = []
    if count < _FEW_SUBJECTS and hierarchy.spreads:
        warnings.append(
            f"With {pluralise(count, 'subject')}, the spread between subjects (sd) rests mostly on its prior."
        )
    priors = {block.name: str(block.prior) for block in hierarchy.blocks}
    priors |= {f"{block.name}:sd": str(block.prior.sd) for block in hierarchy.blocks if not block.is_shared}
    priors |= {f"{block.name}:effects": str(block.prior.effects) for block in hierarchy.blocks if block.design}
    return Estimates(
        subjects.mean,
        _typical(hierarchy, empirical.coefficients),
        subjects.mean,
        subjects.lower,
        subjects.upper,
        subjects.reliable & empirical.converged,
        group_table(group_draws(hierarchy, empirical.coefficients, empirical.spreads)),
        columns=_sds(hierarchy, subjects.sd)
        | {"log_evidence": subjects.log_evidence, "ess": subjects.ess, "pareto_k": subjects.pareto_k},
        warnings=warnings,
        criteria={
            "n_parameters": hierarchy.n_coefficients + hierarchy.n_spreads,
            "log_likelihood": empirical.marginal_likelihood,
            "log_evidence": empirical.log_evidence,
        },
        priors=priors,
        contrasts=contrast_table(hierarchy, empirical.coefficients),
    )


def _em_warnings(empirical: Empirical) -> list[str]:
    if empirical.converged:
        return []
    return [f"The group's estimates had not settled after {MOST_STEPS} steps. Do not report them; try the method nuts."]


def _from_nuts(hierarchy: Hierarchy, start: Estimates, sampled: nuts.Sampled) -> Estimates:
    """The evidence stays em's, since a sampler gives none."""
    draws = sampled.subjects.reshape(*sampled.subjects.shape[:2], -1)
    mean, sd, lower, upper = np.transpose(
        [(own.mean(axis=1), own.std(axis=1), *np.quantile(own, [0.025, 0.975], axis=1)) for own in draws], (1, 2, 0)
    )
    group_is_sound = sampled.mixed(sampled.r_hat, sampled.ess).all() and not sampled.divergences
    diagnostics = {"r_hat": sampled.subject_r_hat, "ess": sampled.subject_ess}
    posterior = {name: np.moveaxis(own, 0, -1) for name, own in zip(hierarchy.names, sampled.subjects, strict=True)}
    posterior |= {f"{parameter}_{term}": values for (parameter, term), values in sampled.group.items()}
    return replace(
        start,
        point=mean,
        typical=_typical(hierarchy, sampled.coefficients),
        estimate=mean,
        lower=lower,
        upper=upper,
        converged=sampled.mixed(*diagnostics.values()) & group_is_sound,
        group=group_table(sampled.group).assign(r_hat=sampled.r_hat, ess=sampled.ess),
        columns=_sds(hierarchy, sd) | {"log_evidence": start.columns["log_evidence"]} | diagnostics,
        warnings=sampled.problems() + start.warnings,
        contrasts=contrast_table(hierarchy, sampled.coefficients),
        draws={"posterior": posterior, "sample_stats": sampled.statistics},
        sampler={
            "chains": len(sampled.coefficients),
            "draws": sampled.coefficients.shape[1],
            "target_acceptance": sampled.acceptance,
            "divergences": sampled.divergences,
            **dict(zip(("r_hat", "ess"), sampled.worst, strict=True)),
        },
    )


def _typical(hierarchy: Hierarchy, coefficients: np.ndarray) -> np.ndarray:
    means = hierarchy.design.mean(axis=0) @ coefficients.reshape(-1, hierarchy.n_coefficients).mean(axis=0)
    return np.column_stack(hierarchy.natural([np.full(len(hierarchy.design), mean) for mean in means]))


def _sds(hierarchy: Hierarchy, sd: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_sd": column for name, column in zip(hierarchy.names, sd.T, strict=True)}

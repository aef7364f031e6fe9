"""`em` and `nuts`: subjects are drawn from a group, whose parameters are estimated with theirs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.core.advice import spell_option
from deltarule.core.executors import run_jobs
from deltarule.data import Trials
from deltarule.inference.estimates import Estimates
from deltarule.inference.identifiability import find_flat_directions
from deltarule.inference.methods.individual import maximise_likelihood, score_at_estimates
from deltarule.inference.methods.method import PRIOR_OPTIONS, Method
from deltarule.inference.options import FitOptions
from deltarule.inference.pooled import em
from deltarule.inference.pooled.joint_posterior import JointPosterior, Reference
from deltarule.inference.pooled.nutpie_adapter import Chain
from deltarule.inference.pooled.nuts import ChainPlan, run_chains, sample_posterior
from deltarule.inference.pooled.problem import PooledProblem, prepare_pooled
from deltarule.inference.pooled.results import collect_em, collect_nuts
from deltarule.language.failures import list_user_classes
from deltarule.language.model import Model

_GROUP_OPTIONS = ("formulas", "reference", "covariates", "shared", "correlate", "guessers", "equal_spreads", "estimate")
MOST_WORK_HANDED_OVER = 400_000  # trials, times the coefficients that each depends on
_REMEDIES_AFTER_HANDING_OVER = 1


def _estimate_by_em(problem: PooledProblem, executor: Any) -> Estimates:
    """Where `em` does not settle, the remedy is `nuts`, if the study is small enough for that to take minutes.

    It is no remedy for parameters that trade off exactly, along which the chains crawl. The fit says which to hold.
    """
    if not problem.scored.names:
        return _score_without_parameters(problem)
    empirical, remedies = em.fit_empirically(problem), problem.options.remedies
    work = len(problem.scored.data) * problem.hierarchy.local_size
    estimates = collect_em(problem, empirical)
    if empirical.mode.converged:
        return estimates
    if any(len(flat.parameters) > 1 for flat in find_flat_directions(problem.scored, problem.scales, estimates.point)):
        return _warn_unsettled(estimates, "Hold the parameters that are not identified, and fit again.")
    if not remedies or work > MOST_WORK_HANDED_OVER:
        return _warn_unsettled(
            estimates, f"Simplify the model, or try {spell_option('method', 'nuts')}, which is slower."
        )
    estimates = _sample_from(empirical, problem, executor, min(remedies - 1, _REMEDIES_AFTER_HANDING_OVER))
    handed_over = "Empirical Bayes did not settle, so these estimates come from the slower method nuts."
    return replace(estimates, method="nuts", warnings=[*estimates.warnings, handed_over])


def _warn_unsettled(estimates: Estimates, fix: str) -> Estimates:
    warning = f"The group's estimates had not settled. Do not report them. {fix}"
    return replace(estimates, warnings=[warning, *estimates.warnings])


def _estimate_by_nuts(problem: PooledProblem, executor: Any) -> Estimates:
    if not problem.scored.names:
        return _score_without_parameters(problem)
    return _sample_from(em.fit_empirically(problem), problem, executor, problem.options.remedies)


def _sample_from(empirical: em.Empirical, problem: PooledProblem, executor: Any, remedies: int) -> Estimates:
    posterior = JointPosterior(problem, Reference.take_from(problem, empirical))

    def run(plans: Sequence[ChainPlan]) -> list[Chain]:
        if executor is None:
            return run_chains(posterior, plans, problem.scored.cores)
        jobs = [(problem.model, problem.scored.data, problem.options, posterior.reference, plan) for plan in plans]
        return run_jobs(_run_chain_elsewhere, jobs, executor, "Sampling", list_user_classes(problem.model))

    sampled = sample_posterior(posterior, empirical, run, replace(problem.options, remedies=remedies))
    return collect_nuts(posterior, empirical, sampled)


def _run_chain_elsewhere(
    model: Model, data: Trials, options: FitOptions, reference: Reference, plan: ChainPlan
) -> Chain:
    return run_chains(JointPosterior(prepare_pooled(model, data, options), reference), [plan], 1)[0]


def _score_without_parameters(problem: PooledProblem) -> Estimates:
    """With nothing to estimate, the evidence is the likelihood."""
    estimates = maximise_likelihood(problem)
    totals = problem.scored.natural.values(estimates.point)
    return replace(estimates, columns={"log_evidence": totals}, criteria={"log_evidence": float(totals.sum())})


def _score_over_posterior(problem: PooledProblem, lengths: np.ndarray) -> np.ndarray:
    if not problem.scored.names:
        return score_at_estimates(maximise_likelihood, problem, lengths)
    return em.score_later_trials(problem, lengths)


EM = Method(
    name="em",
    title="empirical Bayes, subjects pooled",
    is_pooled=True,
    options=(*PRIOR_OPTIONS, *_GROUP_OPTIONS, "remedies"),
    prose=(
        "Subjects' parameters were taken to be normal on the link scale, and estimated with the group's by empirical "
        "Bayes (after Huys et al., 2011), with each subject's posterior found by importance sampling or, where that "
        "failed, by Hamiltonian Monte Carlo. Estimates are posterior means."
    ),
    prepare=prepare_pooled,
    estimate=_estimate_by_em,
    score_later_trials=_score_over_posterior,
)

NUTS = Method(
    name="nuts",
    title="NUTS, subjects pooled",
    is_pooled=True,
    options=(*PRIOR_OPTIONS, *_GROUP_OPTIONS, "chains", "warmup", "draws", "remedies"),
    prose=(
        "Subjects' parameters were taken to be normal on the link scale, and sampled with the group's by the No-U-Turn "
        "sampler (Hoffman & Gelman, 2014) in nutpie. Estimates are posterior means."
    ),
    prepare=prepare_pooled,
    estimate=_estimate_by_nuts,
    score_later_trials=_score_over_posterior,
    uses_executor=True,
)

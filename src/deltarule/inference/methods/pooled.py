"""`em` and `nuts`: subjects are drawn from a group, whose parameters are estimated with theirs."""

from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.inference.estimates import Estimates
from deltarule.inference.methods.individual import maximise_likelihood, score_at_estimates
from deltarule.inference.methods.method import PRIOR_OPTIONS, Method
from deltarule.inference.pooled.em import fit_empirically, predictive_density
from deltarule.inference.pooled.fitting import fit_pooled
from deltarule.inference.pooled.hierarchy import Hierarchy
from deltarule.inference.problem import Problem, prepare_pooled

_GROUP_OPTIONS = (*PRIOR_OPTIONS, "formulas", "reference", "covariates", "shared", "correlate")


def _build_hierarchy(problem: Problem) -> Hierarchy:
    count, options = len(problem.scored.data.subjects), problem.options
    return Hierarchy(problem.scales, problem.priors, count, problem.designs, options.shared, options.correlate)


def _estimate(problem: Problem, executor: Any) -> Estimates:
    if problem.scored.names:
        return fit_pooled(problem.scored, _build_hierarchy(problem), problem.options, executor)
    estimates = maximise_likelihood(problem)  # with nothing to estimate, the evidence is the likelihood
    totals = problem.scored.natural.values(estimates.point)
    return replace(estimates, columns={"log_evidence": totals}, criteria={"log_evidence": float(totals.sum())})


def _score_over_posterior(whole: Problem, lengths: np.ndarray) -> np.ndarray:
    if not whole.scored.names:
        return score_at_estimates(maximise_likelihood, whole, lengths)
    early, seed = replace(whole, scored=whole.scored.shortened(lengths)), whole.options.seed
    hierarchy = _build_hierarchy(early)
    return predictive_density(whole.scored, hierarchy, fit_empirically(early.scored, hierarchy, seed), seed)


EM = Method(
    name="em",
    title="empirical Bayes, subjects pooled",
    is_pooled=True,
    options=_GROUP_OPTIONS,
    prose=(
        "Subjects' parameters were taken to be normal on the link scale, and estimated with the group's by empirical "
        "Bayes (after Huys et al., 2011), with each subject's posterior found by importance sampling. Estimates are "
        "posterior means."
    ),
    references=(
        "Huys, Q. J. M., et al. (2011). Disentangling the roles of approach, activation and valence in instrumental "
        "and Pavlovian responding. PLoS Computational Biology, 7, e1002028.",
    ),
    prepare=prepare_pooled,
    estimate=_estimate,
    score_later_trials=_score_over_posterior,
)

NUTS = Method(
    name="nuts",
    title="NUTS, subjects pooled",
    is_pooled=True,
    options=(*_GROUP_OPTIONS, "chains", "warmup", "draws", "remedies"),
    prose=(
        "Subjects' parameters were taken to be normal on the link scale, and sampled with the group's by the No-U-Turn "
        "sampler (Hoffman & Gelman, 2014) in nutpie. Estimates are posterior means."
    ),
    references=(
        "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler. Journal of Machine Learning Research, 15, "
        "1593-1623.",
    ),
    prepare=prepare_pooled,
    estimate=_estimate,
    score_later_trials=_score_over_posterior,
    uses_executor=True,
)

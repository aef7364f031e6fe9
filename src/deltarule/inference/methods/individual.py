"""`ml` and `map`: each subject is fitted alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from deltarule.inference.estimates import Estimates
from deltarule.inference.methods.method import PRIOR_OPTIONS, Method
from deltarule.inference.problem import Problem, prepare_unpooled
from deltarule.inference.unpooled import fit_unpooled


def maximise_likelihood(problem: Problem, _executor: object = None) -> Estimates:
    return fit_unpooled(problem.scored, problem.scales, None, problem.options.starts, problem.options.seed)


def maximise_posterior(problem: Problem, _executor: object = None) -> Estimates:
    return fit_unpooled(problem.scored, problem.scales, problem.priors, problem.options.starts, problem.options.seed)


def score_at_estimates(estimate: Callable[[Problem], Estimates], whole: Problem, lengths: np.ndarray) -> np.ndarray:
    """An unbounded estimate gives NaN, since the density would only say where the search had stopped."""
    early = replace(whole, scored=whole.scored.shorten(lengths))
    estimates = estimate(early)
    density = whole.scored.natural.values(estimates.point) - early.scored.natural.values(estimates.point)
    density = np.nan_to_num(density, nan=-np.inf, neginf=-np.inf)
    density[np.isinf(estimates.estimate).any(axis=1)] = np.nan
    return np.asarray(density)


ML = Method(
    name="ml",
    title="maximum likelihood, each subject alone",
    is_pooled=False,
    options=("starts",),
    prose=(
        "Each subject's parameters were estimated by maximum likelihood, from several starts, with Wald intervals on "
        "the link scale."
    ),
    prepare=prepare_unpooled,
    estimate=maximise_likelihood,
    score_later_trials=partial(score_at_estimates, maximise_likelihood),
)

MAP = Method(
    name="map",
    title="maximum a posteriori, each subject alone",
    is_pooled=False,
    options=("starts", *PRIOR_OPTIONS),
    prose=(
        "Each subject's parameters were estimated at the maximum of their posterior, with Wald intervals on the link "
        "scale."
    ),
    prepare=prepare_unpooled,
    estimate=maximise_posterior,
    score_later_trials=partial(score_at_estimates, maximise_posterior),
)

"""What `em` and `nuts` found, as `Estimates`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import join_words, pluralise
from deltarule.engine.scoring import TrialValues
from deltarule.inference.estimates import Estimates
from deltarule.inference.pooled import group_tables
from deltarule.inference.pooled.components import describe_component
from deltarule.inference.pooled.em import Empirical, refit_at_draws
from deltarule.inference.pooled.gaussians import multiply
from deltarule.inference.pooled.hierarchy import GUESSING_PRIOR, RATIO_PRIOR, Hierarchy, to_slice
from deltarule.inference.pooled.joint_posterior import JointPosterior
from deltarule.inference.pooled.nuts import Sampled
from deltarule.inference.pooled.pointwise import compute_pointwise
from deltarule.inference.pooled.problem import PooledProblem
from deltarule.inference.pooled.summaries import Summaries
from deltarule.inference.pooled.unit_posteriors import summarise_subjects
from deltarule.inference.tables import index_subjects

_FEW_MEMBERS = 5
_DISAGREEMENT = 1.0  # posterior standard deviations
_GUESSING_DRAWS = 1000


def collect_em(problem: PooledProblem, empirical: Empirical) -> Estimates:
    hierarchy, units, starts = problem.hierarchy, empirical.units, problem.units.starts[:-1]
    subjects, sessions = units.summaries, None
    if problem.units.column:
        subjects, sessions = summarise_subjects(hierarchy, empirical.subjects[0], problem.options.seed), subjects
    group = group_tables.compute_group_draws(hierarchy, empirical.coefficients, empirical.spreads)
    checks = {"ess": np.minimum.reduceat(units.ess, starts), "pareto_k": np.fmax.reduceat(units.pareto_k, starts)}
    converged = np.logical_and.reduceat(units.is_reliable, starts) & empirical.mode.converged
    estimates = _collect(problem, empirical, empirical.coefficients, group, subjects, sessions, units.moments.mean)
    return replace(estimates, converged=converged, columns=estimates.columns | checks)


def collect_nuts(posterior: JointPosterior, empirical: Empirical, sampled: Sampled) -> Estimates:
    """A sampler gives no evidence, so that stays `em`'s, unless the draws show that `em` was wrong."""
    problem, (chains, length, size) = posterior.problem, sampled.positions.shape
    coefficients, spreads = (
        own.reshape(chains * length, own.shape[2]) for own in (sampled.coefficients, sampled.spreads)
    )
    theirs, ours = np.hstack([empirical.coefficients, empirical.spreads]), np.hstack([coefficients, spreads])
    if (np.abs(theirs.mean(axis=0) - ours.mean(axis=0)) > _DISAGREEMENT * ours.std(axis=0)).any():
        empirical = refit_at_draws(problem, empirical, coefficients, spreads)
    pointwise = compute_pointwise(problem.hierarchy, empirical.model.sites, problem.guessing, coefficients, spreads)
    estimates = _collect(
        problem, empirical, sampled.coefficients, sampled.group, sampled.subjects, sampled.sessions, sampled.unit_means
    )
    columns = estimates.columns | vars(sampled.of_subjects)
    if problem.guessing is not None:
        thinned = sampled.positions.reshape(-1, size)[:: max(1, chains * length // _GUESSING_DRAWS)]
        columns["probability_guessing"] = posterior.average_guessing(thinned)
    group_is_sound = sampled.of_group.have_mixed(chains).all() and not sampled.divergences
    draws = sampled.subject_draws | {f"{name}_{term}": values for (name, term), values in sampled.group.items()}
    return replace(
        estimates,
        converged=sampled.of_subjects.have_mixed(chains) & group_is_sound,
        group=estimates.group.assign(**vars(sampled.of_group)),
        columns=columns,
        warnings=sampled.list_problems() + estimates.warnings,
        draws={
            "posterior": draws,
            "sample_stats": sampled.statistics,
            "log_likelihood": {"responses": pointwise.reshape(chains, length, -1)},
        },
        sampler={
            "chains": chains,
            "draws": length,
            "target_acceptance": sampled.acceptance,
            "divergences": sampled.divergences,
            "r_hat": float(sampled.worst.r_hat),
            "ess": float(sampled.worst.ess),
        },
    )


def _collect(
    problem: PooledProblem,
    empirical: Empirical,
    coefficients: np.ndarray,
    group: group_tables.GroupDraws,
    subjects: Summaries,
    sessions: Summaries | None,
    unit_means: np.ndarray,
) -> Estimates:
    hierarchy, model, reported = problem.hierarchy, empirical.model, slice(len(problem.hierarchy.reported))
    evidence, guessing = model.mix(empirical.subjects[1], model.rival)
    columns = {f"{name}_sd": column for name, column in zip(subjects.names[reported], subjects.sd.T, strict=False)}
    columns |= _list_columns(subjects, range(reported.stop, len(subjects.names))) | {"log_evidence": evidence}
    if model.rival is not None:
        columns["probability_guessing"] = guessing
    mean = coefficients.reshape(-1, coefficients.shape[-1]).mean(axis=0)[: hierarchy.n_fixed]
    typical = np.tile(hierarchy.design[..., : hierarchy.n_fixed].mean(axis=0) @ mean, (hierarchy.n_subjects, 1))
    everyone = np.arange(hierarchy.n_subjects)
    medians = [
        hierarchy.to_natural(
            one.block, typical[:, to_slice(hierarchy.blocks[one.block].of_subject)] @ one.row, everyone
        )
        for one in hierarchy.reported
    ]
    if hierarchy.loadings is not None:
        typical = multiply(hierarchy.loadings, typical[problem.units.subjects])
    return Estimates(
        point=subjects.mean[:, reported],
        typical=np.column_stack(medians),
        estimate=subjects.mean[:, reported],
        lower=subjects.lower[:, reported],
        upper=subjects.upper[:, reported],
        converged=np.ones(hierarchy.n_subjects, bool),
        group=group_tables.tabulate_group(group),
        columns=columns,
        warnings=_describe_dispute(empirical.disputed, problem.options.seed) + _list_warnings(hierarchy, group),
        criteria={
            "n_parameters": hierarchy.n_fixed + hierarchy.n_spreads,
            "log_likelihood": model.log_likelihood,
            "log_evidence": empirical.log_evidence,
            "log_evidence_error": float(np.sqrt(empirical.units.evidence_variance.sum())),
        },
        priors=_describe_priors(hierarchy),
        contrasts=group_tables.tabulate_contrasts(hierarchy, coefficients[..., : hierarchy.n_fixed]),
        sessions=sessions and _tabulate_sessions(problem, sessions),
        medians=group_tables.tabulate_medians(hierarchy, coefficients[..., : hierarchy.n_fixed]),
        component=describe_component(model, empirical.ceilings, index_subjects(problem.scored.data)),
        tested=group_tables.list_effects(hierarchy, tested=True),
        compute_trials=None if hierarchy.is_plain else partial(_compute_trials, problem, unit_means, typical),
    )


def _compute_trials(problem: PooledProblem, own: np.ndarray, typical: np.ndarray, at_group: bool) -> TrialValues:
    coefficients = typical if at_group else own
    return problem.plain.compute_trial_values(coefficients, None, problem.hierarchy.transform, problem.units.offsets)


def _list_columns(summaries: Summaries, places: range) -> dict[str, np.ndarray]:
    ends = {"": summaries.mean, "_lower": summaries.lower, "_upper": summaries.upper}
    return {summaries.names[at] + end: values[:, at] for at in places for end, values in ends.items()}


def _tabulate_sessions(problem: PooledProblem, sessions: Summaries) -> pd.DataFrame:
    units = problem.units
    columns = {"subject": np.array(problem.plain.data.subjects, object)[units.subjects], units.column: units.labels}
    table = pd.DataFrame(columns, dtype=str).assign(n_trials=np.diff(units.offsets))
    return pd.concat([table, pd.DataFrame(_list_columns(sessions, range(len(sessions.names))))], axis=1)


def _describe_dispute(names: list[str], seed: int) -> list[str]:
    if not names:
        return []
    return [
        f"Quite different values of {join_words(names)} fit nearly as well, and the intervals do not allow for that. "
        f"Fit again with other seeds, as in {spell_option('seed', seed + 1)}. Keep the fit with the highest log "
        "evidence, and trust only what those near it agree on."
    ]


def _list_warnings(hierarchy: Hierarchy, group: group_tables.GroupDraws) -> list[str]:
    warnings = []
    if hierarchy.n_subjects < _FEW_MEMBERS and hierarchy.spreads:
        subjects = pluralise(hierarchy.n_subjects, "subject")
        warnings.append(f"With {subjects}, the spread between subjects (sd) rests mostly on its prior.")
    terms = {spread.position: spread.term for spread in hierarchy.spreads}
    few = {
        terms[own.spread]: len(own.coefficients) for own in hierarchy.clusters if len(own.coefficients) < _FEW_MEMBERS
    }
    warnings += [f"With only {count} of them, {term} rests mostly on its prior." for term, count in few.items()]
    if unasked := group_tables.find_unasked_effects(hierarchy, group):
        effects = join_words(f"{term} on {name}" for name, term in unasked)
        example = spell_option("formulas", [f"{unasked[0][0]} ~ ..."])
        warnings.append(
            f"There is a clear effect that no formula asked about: {effects}. It has been allowed for, and belongs in "
            f"your report. For its contrasts, add {example}."
        )
    return warnings


def _describe_priors(hierarchy: Hierarchy) -> dict[str, str]:
    blocks = hierarchy.blocks
    priors = {block.name: str(block.prior) for block in blocks}
    priors |= {f"{blocks[spread.block].name}:sd": str(blocks[spread.block].prior.sd) for spread in hierarchy.spreads}
    priors |= {f"{block.name}:effects": str(block.prior.effects) for block in blocks if block.design.formula.fixed}
    if hierarchy.subjects.ratios:
        priors["the log ratio of two groups' spreads"] = str(RATIO_PRIOR)
    if any(level.correlated for level in hierarchy.levels):
        priors["correlations"] = "LKJ(1)"
    if hierarchy.guessing:
        priors["the log odds of guessing"] = str(GUESSING_PRIOR)
    return priors

"""The full posterior by the No-U-Turn sampler (Hoffman & Gelman, 2014): run the chains, check them, and remedy.

The checks are rank-normalised split R-hat and the bulk effective sample size (Vehtari et al., 2021).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltarule.core import progress
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, pluralise
from deltarule.inference.options import FitOptions
from deltarule.inference.pooled.em import Empirical
from deltarule.inference.pooled.group_tables import GroupDraws, compute_group_draws
from deltarule.inference.pooled.joint_posterior import JointPosterior
from deltarule.inference.pooled.nutpie_adapter import Chain, RunningChain
from deltarule.inference.pooled.summaries import (
    Summaries,
    compute_session_quantities,
    compute_subject_quantities,
    name_subject_quantities,
)

MOST_R_HAT, LEAST_ESS_A_CHAIN = 1.01, 100
MOST_STORED_NUMBERS = 1_000_000_000
_ACCEPTANCES = (0.8, 0.95, 0.99)
_START_SCATTER = 0.5  # of subjects and sessions, which start closer in so that no start is impossible
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class ChainPlan:
    start: np.ndarray
    warmup: int
    draws: int
    acceptance: float
    seed: int


@dataclass(frozen=True)
class Diagnostics:
    r_hat: np.ndarray
    ess: np.ndarray

    def have_mixed(self, chains: int) -> np.ndarray:
        return (self.r_hat <= MOST_R_HAT) & (self.ess >= LEAST_ESS_A_CHAIN * chains)


@dataclass(frozen=True)
class Sampled:
    """Draws have the chains and the draws in their first axes. A subject's diagnostics are the worst of its own."""

    positions: np.ndarray
    coefficients: np.ndarray
    spreads: np.ndarray
    group: GroupDraws
    subject_draws: dict[str, np.ndarray]
    subjects: Summaries
    sessions: Summaries | None
    unit_means: np.ndarray  # of the coefficients
    statistics: dict[str, np.ndarray]
    of_group: Diagnostics
    of_subjects: Diagnostics
    acceptance: float

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())

    @property
    def worst(self) -> Diagnostics:
        group, subjects = self.of_group, self.of_subjects
        return Diagnostics(np.r_[group.r_hat, subjects.r_hat].max(), np.r_[group.ess, subjects.ess].min())

    @property
    def has_mixed(self) -> bool:
        return bool(self.worst.have_mixed(len(self.positions)))

    def list_problems(self) -> list[str]:
        problems = []
        if not self.has_mixed:
            problems.append(
                f"The chains have not converged: the worst R-hat is {self.worst.r_hat:.3f} (it should be at most "
                f"{MOST_R_HAT}) and the least effective sample size is {self.worst.ess:.0f} (it should be "
                f"{LEAST_ESS_A_CHAIN} a chain). Do not report these estimates. Raise {spell_option('draws')}, or "
                "simplify the model."
            )
        if self.divergences:
            problems.append(
                f"{pluralise(self.divergences, 'draw')} of {self.statistics['diverging'].size:,} diverged, at a target "
                f"acceptance of {self.acceptance}, so part of the posterior may be missed. Tighter priors often help."
            )
        return problems


def sample_posterior(
    posterior: JointPosterior, start: Empirical, run: Callable[[Sequence[ChainPlan]], list[Chain]], options: FitOptions
) -> Sampled:
    """Divergences get a new run with smaller steps; chains that have not mixed go on for as long again."""
    rng, chains, size = np.random.default_rng([options.seed, 5]), options.chains, posterior.size
    if chains * (options.warmup + options.draws) * size > MOST_STORED_NUMBERS:
        raise InputError(
            f"{chains} chains of {options.warmup + options.draws:,} draws of {size:,} parameters are more than nuts "
            f"can hold ({MOST_STORED_NUMBERS:,} numbers). Use the method em, or fewer draws."
        )
    plans = []
    for at in rng.integers(len(start.spreads), size=chains):  # they start apart, at draws from em's posterior
        group = posterior.locate_group(start.coefficients[at], start.spreads[at])
        position = np.r_[group, _START_SCATTER * rng.normal(size=size - len(group))]
        plans.append(ChainPlan(position, options.warmup, options.draws, _ACCEPTANCES[0], int(rng.integers(2**62))))
    kept = run(plans)
    for _ in range(options.remedies):
        sampled = _check_chains(posterior, kept, plans[0].acceptance)
        stricter = [target for target in _ACCEPTANCES if target > sampled.acceptance and sampled.divergences]
        length = len(kept[0].positions)
        if not stricter and (sampled.has_mixed or 2 * chains * length * size > MOST_STORED_NUMBERS):
            return sampled
        acceptance = stricter[0] if stricter else sampled.acceptance
        plans = [
            ChainPlan(chain.positions[-1].copy(), options.warmup, length, acceptance, int(rng.integers(2**62)))
            for chain in kept
        ]
        del sampled
        kept = run(plans) if stricter else list(map(_join_chains, kept, run(plans)))
    return _check_chains(posterior, kept, plans[0].acceptance)


def run_chains(posterior: JointPosterior, plans: Sequence[ChainPlan], cores: int) -> list[Chain]:
    done: dict[int, Chain] = {}
    running: dict[int, RunningChain] = {}
    each = plans[0].warmup + plans[0].draws
    try:
        while len(done) < len(plans):
            while len(running) < cores and (number := len(done) + len(running)) < len(plans):
                plan = plans[number]
                running[number] = RunningChain(
                    posterior.make_density(), plan.start, plan.warmup, plan.draws, plan.acceptance, plan.seed
                )
            for number, chain in list(running.items()):
                if result := chain.wait(timeout=_POLL_SECONDS):
                    done[number] = result
                    del running[number]
            drawn = each * len(done) + sum(chain.density.draws for chain in running.values())
            progress.report("Sampling", drawn, each * len(plans))
    finally:
        for chain in running.values():
            chain.cancel()
    return [done[number] for number in range(len(plans))]


def _join_chains(first: Chain, second: Chain) -> Chain:
    statistics = {name: np.r_[values, second.statistics[name]] for name, values in first.statistics.items()}
    return replace(first, positions=np.concatenate([first.positions, second.positions]), statistics=statistics)


def _check_chains(posterior: JointPosterior, chains: Sequence[Chain], acceptance: float) -> Sampled:
    hierarchy, units = posterior.hierarchy, posterior.hierarchy.units
    positions = np.stack([chain.positions for chain in chains])
    shape, names, count = positions.shape[:2], name_subject_quantities(hierarchy), hierarchy.n_subjects
    coefficients, spreads = posterior.compute_group(positions)
    subjects, draws = Summaries.allocate(names, count), np.empty((len(names), count, *shape))
    sessions = Summaries.allocate([block.name for block in hierarchy.blocks], len(units)) if units.column else None
    unit_means, worst = (
        np.empty((len(units), hierarchy.local_size)),
        Diagnostics(np.zeros(count), np.full(count, np.inf)),
    )

    def summarise(summaries: Summaries, rows: np.ndarray, whose: np.ndarray, quantities: list[np.ndarray]) -> None:
        summaries.fill(rows, iter(quantities))
        for values in quantities:
            own = _diagnose(values.reshape(len(rows), *shape))
            np.maximum.at(worst.r_hat, whose, own.r_hat)
            np.minimum.at(worst.ess, whose, own.ess)

    for some, of_subjects, of_units in posterior.compute_coefficients(positions.reshape(-1, posterior.size)):
        progress.report("Checking the chains", some[0], len(units))
        unit_means[some], is_first = of_units.mean(axis=1), np.isin(some, units.starts)
        if is_first.any():
            whose = units.subjects[some[is_first]]
            quantities = list(compute_subject_quantities(hierarchy, of_subjects[is_first], whose))
            draws[:, whose] = np.reshape(quantities, (len(names), len(whose), *shape))
            summarise(subjects, whose, whose, quantities)
        if sessions:
            summarise(sessions, some, units.subjects[some], list(compute_session_quantities(hierarchy, of_units, some)))
    group = compute_group_draws(hierarchy, coefficients, spreads)
    return Sampled(
        positions=positions,
        coefficients=coefficients,
        spreads=spreads,
        group=group,
        subject_draws={name: np.moveaxis(own, 0, -1) for name, own in zip(names, draws, strict=True)},
        subjects=subjects,
        sessions=sessions,
        unit_means=unit_means,
        statistics={name: np.stack([chain.statistics[name] for chain in chains]) for name in chains[0].statistics},
        of_group=_diagnose(np.stack(list(group.values()))),
        of_subjects=worst,
        acceptance=acceptance,
    )


def _diagnose(draws: np.ndarray) -> Diagnostics:
    """Of (quantities, chains, draws). One chain counts as two halves."""
    from arviz_stats.base import array_stats

    if draws.shape[1] == 1:
        draws = draws[:, :, : draws.shape[2] // 2 * 2].reshape(len(draws), 2, -1)
    with np.errstate(all="ignore"):
        return Diagnostics(np.nan_to_num(array_stats.rhat(draws), nan=np.inf), np.nan_to_num(array_stats.ess(draws)))

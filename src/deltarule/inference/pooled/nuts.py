"""The full posterior by NUTS: run the chains, check them, and remedy what can be remedied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltarule.core import progress
from deltarule.core.errors import InputError, pluralise
from deltarule.inference.pooled.em import Empirical
from deltarule.inference.pooled.group_tables import group_draws
from deltarule.inference.pooled.joint_posterior import JointPosterior
from deltarule.inference.pooled.nutpie_adapter import Chain, RunningChain

MOST_R_HAT, LEAST_ESS_A_CHAIN = 1.01, 100
MOST_STORED_NUMBERS = 1_000_000_000
_ACCEPTANCES = (0.8, 0.95, 0.99)


@dataclass(frozen=True)
class Order:
    """What one chain is to do."""

    start: np.ndarray
    warmup: int
    draws: int
    acceptance: float
    seed: int


@dataclass(frozen=True)
class Sampled:
    """`r_hat` and `ess` are for `group`'s terms, in order; a subject's are those of its worst parameter."""

    coefficients: np.ndarray  # (chains, draws, size)
    group: dict[tuple[str, str], np.ndarray]
    subjects: np.ndarray  # (parameters, subjects, chains, draws)
    statistics: dict[str, np.ndarray]
    r_hat: np.ndarray
    ess: np.ndarray
    subject_r_hat: np.ndarray
    subject_ess: np.ndarray
    acceptance: float

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())

    @property
    def worst(self) -> tuple[float, float]:
        return float(np.r_[self.r_hat, self.subject_r_hat].max()), float(np.r_[self.ess, self.subject_ess].min())

    def mixed(self, r_hat: np.ndarray | float, ess: np.ndarray | float) -> np.ndarray:
        return np.logical_and(r_hat <= MOST_R_HAT, ess >= LEAST_ESS_A_CHAIN * len(self.coefficients))

    def problems(self) -> list[str]:
        found = []
        if not self.mixed(*self.worst):
            found.append(
                f"The chains have not converged: the worst R-hat is {self.worst[0]:.3f} (it should be at most "
                f"{MOST_R_HAT}) and the least effective sample size is {self.worst[1]:.0f} (it should be "
                f"{LEAST_ESS_A_CHAIN} a chain). Do not report these estimates. Raise --draws, or simplify the model."
            )
        if self.divergences:
            found.append(
                f"{pluralise(self.divergences, 'draw')} of {self.statistics['diverging'].size:,} diverged, at a target "
                f"acceptance of {self.acceptance}, so part of the posterior may be missed. Tighter priors often help."
            )
        return found


def sample(
    posterior: JointPosterior,
    start: Empirical,
    run: Callable[[Sequence[Order]], list[Chain]],
    chains: int,
    warmup: int,
    draws: int,
    remedies: int,
    seed: int,
) -> Sampled:
    """Divergences get a new run with smaller steps; chains that have not mixed go on for as long again."""
    rng = np.random.default_rng([seed, 5])
    size = posterior.common + len(start.sites.shift) * len(posterior.hierarchy.random)
    if chains * (warmup + draws) * size > MOST_STORED_NUMBERS:
        raise InputError(
            f"{chains} chains of {warmup + draws:,} draws of {size:,} parameters are more than nuts can hold "
            f"({MOST_STORED_NUMBERS:,} numbers). Use the method em, or fewer draws."
        )
    group = np.hstack([start.coefficients, start.spreads])
    # Chains start apart, at draws from em's posterior, with the subjects closer in so that no start is impossible.
    starts = [
        np.r_[posterior.position_of(rng.choice(group)), 0.5 * rng.normal(size=size - posterior.common)]
        for _ in range(chains)
    ]
    orders = [Order(point, warmup, draws, _ACCEPTANCES[0], int(rng.integers(2**62))) for point in starts]
    kept = run(orders)
    for _ in range(remedies):
        found = _checked(posterior, kept, orders[0].acceptance)
        stricter = next((target for target in _ACCEPTANCES if target > found.acceptance), None)
        length = len(kept[0].positions)
        is_rerun = bool(found.divergences and stricter)
        if not is_rerun and (found.mixed(*found.worst) or 2 * chains * length * size > MOST_STORED_NUMBERS):
            return found
        changes = {"acceptance": stricter} if is_rerun else {}
        orders = [
            replace(order, start=chain.positions[-1].copy(), draws=length, seed=int(rng.integers(2**62)), **changes)  # type: ignore[arg-type]
            for order, chain in zip(orders, kept, strict=True)
        ]
        del found
        kept = run(orders) if is_rerun else list(map(_joined, kept, run(orders)))
    return _checked(posterior, kept, orders[0].acceptance)


def run_chains(posterior: JointPosterior, orders: Sequence[Order], cores: int) -> list[Chain]:
    done: dict[int, Chain] = {}
    running: dict[int, RunningChain] = {}
    each = orders[0].warmup + orders[0].draws
    try:
        while len(done) < len(orders):
            while len(running) < cores and (number := len(done) + len(running)) < len(orders):
                order = orders[number]
                running[number] = RunningChain(
                    posterior.density(), order.start, order.warmup, order.draws, order.acceptance, order.seed
                )
            for number, chain in list(running.items()):
                if result := chain.result(timeout=0.02):
                    done[number] = result
                    del running[number]
            progress.report(
                "Sampling", each * len(done) + sum(c.density.draws for c in running.values()), each * len(orders)
            )
    finally:
        for chain in running.values():
            chain.cancel()
    return [done[number] for number in range(len(orders))]


def _joined(first: Chain, second: Chain) -> Chain:
    statistics = {name: np.r_[values, second.statistics[name]] for name, values in first.statistics.items()}
    return Chain(np.concatenate([first.positions, second.positions]), statistics)


def _checked(posterior: JointPosterior, chains: Sequence[Chain], acceptance: float) -> Sampled:
    hierarchy = posterior.hierarchy
    common = np.stack([chain.positions[:, : posterior.common] for chain in chains])
    common = np.stack(posterior.group_at(list(np.moveaxis(common, 2, 0)))[0], axis=2)
    coefficients, spreads = np.split(common, [hierarchy.n_coefficients], axis=2)
    group = group_draws(hierarchy, coefficients, spreads)
    subjects = np.empty((len(hierarchy.names), len(hierarchy.design), *common.shape[:2]))
    for number, chain in enumerate(chains):
        subjects[:, :, number] = posterior.natural(chain.positions)
    by_subject = []
    for subject in range(subjects.shape[1]):
        progress.report("Checking the chains", subject, subjects.shape[1])
        by_subject.append(_diagnostics(subjects[:, subject]))
    r_hats, sizes = np.transpose(by_subject, (1, 0, 2))
    statistics = {name: np.stack([chain.statistics[name] for chain in chains]) for name in chains[0].statistics}
    of_group = _diagnostics(np.stack(list(group.values())))
    return Sampled(
        coefficients, group, subjects, statistics, *of_group, r_hats.max(axis=1), sizes.min(axis=1), acceptance
    )


def _diagnostics(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat and bulk ESS of (quantities, chains, draws). One chain counts as two halves."""
    from arviz_stats.base import array_stats

    if draws.shape[1] == 1:
        draws = draws[:, :, : draws.shape[2] // 2 * 2].reshape(len(draws), 2, -1)
    with np.errstate(all="ignore"):
        return np.nan_to_num(array_stats.rhat(draws), nan=np.inf), np.nan_to_num(array_stats.ess(draws))

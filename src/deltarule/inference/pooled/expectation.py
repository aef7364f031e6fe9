"""The E step: draws from each unit's posterior under its cavity, and new sites from them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from deltarule.core.parallel import run_in_threads
from deltarule.inference.pooled.chains import CHAINS, Chains
from deltarule.inference.pooled.draws import Draws, match_moments, normalise_weights
from deltarule.inference.pooled.gaussians import Gaussians, Sites, sum_log_diagonal
from deltarule.inference.pooled.importance import Likelihoods, NormalPoints, Proposal
from deltarule.inference.pooled.peaks import TwoPeaks, find_peaks

# Takes some units, their draws, and the proposal that those came from.
Consumer = Callable[[np.ndarray, Draws, Proposal], None]

DRAWS_A_COEFFICIENT = 32  # the least that a unit gets
_NUMBERS_AT_A_TIME = 60_000  # so that a block's draws stay in the cache
# With fewer effective draws than the first share a unit gets chains, and with more than the second it loses them.
_HARD_SHARE, _EASY_SHARE = 0.04, 0.2
_COST_OF_CHAINS = 4  # chains give one draw for about this many importance draws
_FEWEST_CHAIN_DRAWS = 4 * CHAINS


class UnitSampler:
    """Its random numbers depend on the seed and on how often it has been used, and not on the number of cores."""

    def __init__(self, likelihoods: Likelihoods, seed: int) -> None:
        self.likelihoods, self.seed, self.size = likelihoods, seed, likelihoods.objective.size
        self.everyone = np.arange(len(likelihoods.is_empty))
        self.chains = Chains(likelihoods, len(self.everyone), self.size)
        self.work = likelihoods.objective.everyone.trials * self.size  # of one draw for everyone, roughly
        self.peaks = TwoPeaks.none(len(self.everyone), self.size)
        self._uses = 0

    def look_for_peaks(self, cavities: Gaussians, sites: Sites) -> None:
        """From now on, the draws of a unit with a second peak under these cavities cover both."""
        places, rng = sites.update(cavities)[0].mean, _seed_generator(self.seed, self._uses)
        self.peaks.add(find_peaks(self.likelihoods, cavities, places, rng))

    def draw(
        self,
        units: np.ndarray,
        cavities: Gaussians,
        expected: Gaussians,
        count: int,
        gradients: bool,
        use: Consumer,
        all_hard: bool = False,
    ) -> None:
        """Hand `use` the draws of a few units at a time, on all cores. A unit that proves hard is handed over anew."""
        is_hard = self.chains.is_running | all_hard

        def by_importance(some: np.ndarray, offers: Draws, proposal: Proposal, _: np.random.Generator) -> None:
            is_hard[some] = offers.ess < _HARD_SHARE * count
            use(some, offers, proposal)

        def by_chains(some: np.ndarray, offers: Draws, proposal: Proposal, rng: np.random.Generator) -> None:
            use(some, self.chains.sample(some, proposal, offers, rng), proposal)
            self.chains.is_running[some] = offers.ess < _EASY_SHARE * offers.weights.shape[1]

        before = Gaussians(expected.mean.copy(), expected.covariance.copy())
        fewer = max(count // _COST_OF_CHAINS // CHAINS * CHAINS, _FEWEST_CHAIN_DRAWS)
        for alike in (units[~self.peaks.has_two[units]], units[self.peaks.has_two[units]]):
            self._offer(alike[~is_hard[alike]], cavities, before, count, gradients, by_importance)
            self._offer(alike[is_hard[alike]], cavities, before, fewer, True, by_chains)

    def update_sites(self, cavities: Gaussians, earlier: Sites, count: int) -> Sites:
        """New sites, which give the right posterior mean, covariance and evidence under these cavities."""
        sites = earlier.copy()

        def update(some: np.ndarray, draws: Draws, proposal: Proposal) -> None:
            sites[some] = match_moments(draws, proposal.cavities, proposal.expected, earlier[some])

        self.draw(self.everyone, cavities, earlier.update(cavities)[0], count, True, update)
        return sites

    def freeze_draws(self, cavities: Gaussians, sites: Sites, count: int) -> Callable[[Gaussians], Sites]:
        """A cheap E step for any cavities. It moves one set of draws to them, so its noise cancels in a difference."""
        blocks: list[tuple[np.ndarray, Draws, Proposal, np.ndarray]] = []

        def keep(some: np.ndarray, draws: Draws, proposal: Proposal) -> None:
            with np.errstate(divide="ignore"):
                base = np.log(draws.weights) - draws.log_likelihoods - proposal.cavities.log_density(draws.points)
            blocks.append((some, draws, proposal, base - sum_log_diagonal(proposal.expected.root)[:, np.newaxis]))

        def move(others: Gaussians) -> Sites:
            moved, everyones = sites.copy(), sites.update(others)[0]

            def reweigh(block: tuple[np.ndarray, Draws, Proposal, np.ndarray]) -> Sites:
                some, old, proposal, base = block
                expected, own = everyones[some], others[some]

                def place(at: Gaussians) -> Draws:
                    points = at.locate(proposal.expected.standardise(old.points))
                    values, gradients = self.likelihoods.differentiate(points, some)
                    weights, change, ess = normalise_weights(base + values + own.log_density(points))
                    evidence = old.log_evidence + change + sum_log_diagonal(at.root)
                    ess *= old.ess * (old.weights**2).sum(axis=1)  # less than 1 for chains
                    return Draws(points, weights, values, gradients, evidence, ess)

                draws = place(expected)
                new = match_moments(draws, own, expected, sites[some])
                if proposal.has_peaks:  # draws that were moved can miss a narrow peak
                    unmoved = place(proposal.expected)
                    better = np.flatnonzero(unmoved.ess > draws.ess)
                    new[better] = match_moments(unmoved, own, expected, sites[some])[better]
                return new

            for block, own in zip(blocks, run_in_threads(reweigh, blocks, self._cores), strict=True):
                moved[block[0]] = own  # in order, so that a hard unit's chains come last
            return moved

        self.draw(self.everyone, cavities, sites.update(cavities)[0], count, True, keep)
        return move

    @property
    def _cores(self) -> int:
        return self.likelihoods.objective.cores

    def _offer(
        self,
        units: np.ndarray,
        cavities: Gaussians,
        expected: Gaussians,
        count: int,
        gradients: bool,
        use: Callable[[np.ndarray, Draws, Proposal, np.random.Generator], None],
    ) -> None:
        if not len(units):
            return
        self._uses += 1
        generator = partial(_seed_generator, self.seed, self._uses)
        peaks = [self.peaks.first, self.peaks.second] if self.peaks.has_two[units[0]] else []
        normals = NormalPoints(len(units), count, self.size, bool(peaks), generator(len(self.everyone)))

        def work(numbers: np.ndarray) -> None:
            some = units[numbers]
            proposal = Proposal(cavities[some], expected[some], [peak[some] for peak in peaks])
            points = normals.place(proposal.parts, numbers)
            offers = proposal.weigh(points, *self.likelihoods.evaluate(points, some, gradients))
            use(some, offers, proposal, generator(some[0]))

        blocks = -(-len(units) * count * self.size // _NUMBERS_AT_A_TIME)
        run_in_threads(work, np.array_split(np.arange(len(units)), min(blocks, len(units))), self._cores)


def _seed_generator(*entropy: int) -> np.random.Generator:
    return np.random.default_rng(entropy)

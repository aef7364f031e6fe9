"""How `em` checks itself, and what `nuts` gives ArviZ."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import deltarule as dr
from deltarule.inference.methods import pooled
from deltarule.inference.options import FitOptions
from deltarule.inference.pooled import em, expectation, exploring, iteration, modes, peaks
from deltarule.inference.pooled.draws import estimate_pareto_k
from deltarule.inference.pooled.gaussians import Gaussians, Sites
from deltarule.inference.pooled.problem import prepare_pooled
from deltarule.inference.pooled.spread_posterior import SpreadPosterior


class Level(dr.Model):
    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 1.0))


class Signed(dr.Model):
    """A negative rate with a high temperature does much what a positive one does with a low one."""

    rate = dr.Param(-1, 1)
    beta = dr.Param(0, None, unit="1/reward")
    value = dr.State(0.0, per="option")

    def step(self, trial):
        choice = trial.choose(self.beta * self.value)
        self.value[choice] += self.rate * (trial.reward - self.value[choice])


@pytest.fixture(scope="module")
def y():
    rng = np.random.default_rng(0)
    return rng.normal(1, 1, (30, 1)) + rng.normal(size=(30, 4))


@pytest.fixture(scope="module")
def table(y):
    return pd.DataFrame({"subject": np.arange(len(y)).repeat(y.shape[1]), "y": y.ravel()})


@pytest.fixture
def unsettled(monkeypatch):
    monkeypatch.setattr(iteration, "MOST_STEPS", 1)


def test_em_finds_the_better_of_two_modes():
    """A grid over shared parameters puts 0.9998 of the posterior on a negative rate."""
    fit = dr.fit(Signed, Path(__file__).with_name("two_modes.csv"), ask=False)
    assert fit.group["estimate"][0] < 0
    assert fit.subjects["log_likelihood"].sum() > len(fit.trials) * np.log(0.5) + 5


def test_spreads_that_fit_far_worse_than_the_mode_are_not_trusted(table, monkeypatch):
    draw = SpreadPosterior.draw

    def draw_too_wide(self, rng):
        coefficients, spreads = draw(self, rng)
        return coefficients, spreads + 3

    monkeypatch.setattr(SpreadPosterior, "draw", draw_too_wide)
    assert "had not settled" in dr.fit(Level, table, remedies=0).warnings[0]


def test_subjects_with_two_narrow_peaks_count_for_both():
    """Only the size of `a` is seen, almost exactly, so the group's posterior is that of a folded normal."""

    class Folded(dr.Model):
        a, b, c = (dr.Param(unit="none") for _ in range(3))

        def step(self, trial):
            for column, mean in (("x", np.abs(self.a)), ("y", self.b), ("z", self.c)):
                trial.observe(column, dr.Normal(mean, 0.01))

    x, y, z = np.random.default_rng(0).normal(1.5, 1, (3, 200))
    table = pd.DataFrame({"subject": np.arange(200), "x": np.abs(x), "y": y, "z": z})
    fit = dr.fit(Folded, table, remedies=0, priors={"a": dr.Normal(1.5, 0.5)})
    mean, sd = np.meshgrid(np.linspace(0.5, 2.2, 120), np.linspace(0.6, 1.8, 120))
    density = stats.foldnorm.logpdf(np.abs(x)[:, None, None], mean / sd, scale=sd).sum(axis=0)
    weights = special.softmax(density + stats.norm.logpdf(mean, 1.5, 0.5) + stats.halfnorm.logpdf(sd))
    np.testing.assert_allclose(fit.group["estimate"][:2], [(weights * own).sum() for own in (mean, sd)], atol=0.03)


class Threshold(dr.Model):
    """Most subjects show their level plainly. A few show only whether it is beyond a threshold."""

    level = dr.Param(unit="none")

    def step(self, trial):
        level = trial.scale * self.level
        trial.observe("y", dr.Normal(level if trial.is_plain else 1 / (1 + np.exp(4 * (3 - level))), trial.noise))


def pose_two_modes(scale, cost):
    """A study of 100 like subjects and 3 who each lose `cost` in log-likelihood unless they are far out.

    Also the exact posterior's weight on a wide spread, and the spread's mean. The scale decides where `em` starts.
    """
    like, is_plain = stats.norm.ppf((np.arange(100) + 0.5) / 100), np.arange(103) < 100
    table = pd.DataFrame({"subject": np.arange(103), "y": np.r_[like, 1, 1, 1], "is_plain": 1 * is_plain})
    mean, sd, z = np.linspace(-0.6, 0.8, 29)[:, None], np.linspace(0.005, 2.005, 101), np.linspace(-7, 7, 141)
    misses = special.expit(4 * (3 - mean[..., None] - sd[:, None] * z))
    density = stats.norm.logpdf(like[:, None, None], mean, np.sqrt(1 + sd**2)).sum(axis=0)
    density += 3 * special.logsumexp(-cost * misses**2 - z**2 / 2, axis=-1)
    weights = special.softmax(density + stats.norm.logpdf(mean / scale, 0, 1.5) + stats.halfnorm.logpdf(sd / scale))
    table = table.assign(noise=np.where(is_plain, 1, (2 * cost) ** -0.5), scale=scale)
    return table, weights[:, sd > 0.6].sum(), (weights * sd).sum() / scale


@pytest.mark.parametrize(("scale", "cost", "is_wide"), [(4, 8, 0), (1, 13, 1)])
def test_em_leaves_a_lesser_mode_of_a_spread(scale, cost, is_wide, monkeypatch):
    table, wide, exact = pose_two_modes(scale, cost)
    assert wide == pytest.approx(is_wide, abs=0.05)
    fit = dr.fit(Threshold, table, remedies=0)
    assert fit.subjects["converged"].all()
    assert fit.group["estimate"][1] == pytest.approx(exact, abs=0.08 / scale)
    monkeypatch.setattr(modes, "probe_spreads", lambda mode, sampler: (mode, sampler))
    assert abs(dr.fit(Threshold, table, remedies=0).group["estimate"][1] - exact) > 0.5 / scale


def test_two_modes_of_like_mass_leave_em_unsettled():
    table, wide, _ = pose_two_modes(1, 10.5)
    assert 0.3 < wide < 0.7
    assert "had not settled" in dr.fit(Threshold, table, remedies=0).warnings[0]


def test_a_lone_peak_far_from_the_draws_gets_its_own():
    """Sites that describe only the wrong place would keep the draws there, as at the mouth of a funnel."""

    class Sharp(dr.Model):
        a, b, c = (dr.Param(unit="none") for _ in range(3))

        def step(self, trial):
            for column, mean in (("x", self.a), ("y", self.b), ("z", self.c)):
                trial.observe(column, dr.Normal(mean, 0.001))

    table = pd.DataFrame({"subject": np.arange(4), "x": 0.0, "y": 0.0, "z": 0.0})
    problem, identity = prepare_pooled(Sharp(), dr.read(table), FitOptions()), np.tile(np.eye(3), (4, 1, 1))
    cavities, sampler = Gaussians(np.zeros((4, 3)), identity), em.make_sampler(problem)
    exact = np.full(4, 3 * stats.norm.logpdf(0, 0, problem.hierarchy.blocks[0].width))
    wrong = Sites(10 * identity, np.full((4, 3), 10.0), np.zeros(4), 0 * identity).match_evidence(cavities, exact)
    assert sampler.look_for_peaks(cavities, wrong)
    np.testing.assert_allclose(sampler.update_sites(cavities, wrong, 256).update(cavities)[1], exact, atol=0.2)


def test_a_peak_that_few_starts_reach_is_found_from_other_subjects(monkeypatch):
    """Everyone has a broad peak at 0, and one of like mass in a small well that is 3.5 sd away."""

    class Well(dr.Model):
        a, b = dr.Param(unit="none"), dr.Param(unit="none")

        def step(self, trial):
            depth = np.exp(-((self.a - 2.5) ** 2 + (self.b - 2.5) ** 2) / 0.5)
            trial.observe("y", dr.Normal(depth, 0.25))

    problem = prepare_pooled(Well(), dr.read(pd.DataFrame({"subject": np.arange(60), "y": 1.0})), FitOptions())
    width, flat = problem.hierarchy.blocks[0].width, np.zeros((60, 2, 2))
    cavities = Gaussians(np.zeros((60, 2)), flat + np.eye(2) / width**2)

    def count_found():
        sampler = em.make_sampler(problem)
        sampler.look_for_peaks(cavities, Sites(flat, np.zeros((60, 2)), np.full(60, -7.0), flat))
        return sampler.peaks.has_two.sum()

    assert count_found() == 60
    monkeypatch.setattr(peaks, "_spread_out", lambda points: 0 * points[0])
    assert 0 < count_found() < 30


def test_a_search_that_stopped_on_a_plateau_goes_on(table, y):
    """It is made to stop at a third of the right spread."""
    problem = prepare_pooled(Level(), dr.read(table), FitOptions())
    mode = em.fit_empirically(problem).mode
    stalled = replace(mode, model=mode.model.refit(mode.model.spreads - 1.2))
    mode, posterior = exploring.explore_spreads(stalled, em.make_sampler(problem))
    assert mode.converged
    sd = np.linspace(0.01, 3, 300)
    averages = y.mean(axis=1)
    density = [stats.multivariate_normal(cov=np.eye(30) * (own**2 + 1 / 4) + 1.5**2).logpdf(averages) for own in sd]
    exact = sd @ special.softmax(density + stats.halfnorm.logpdf(sd))
    sds = problem.hierarchy.blocks[0].width * np.exp(posterior.draw(np.random.default_rng(0))[1])
    assert sds.mean() == pytest.approx(exact, abs=0.02)


def test_later_trials_count_both_peaks():
    """The first trial leaves `a` vague, and the second shows its size almost exactly, but not its sign."""

    class Folded(dr.Model):
        a, b, c = (dr.Param(unit="none") for _ in range(3))

        def step(self, trial):
            size = np.abs(self.a) if trial.is_later else self.a
            for column, mean in (("x", size), ("y", self.b), ("z", self.c)):
                trial.observe(column, dr.Normal(mean, 0.01 if trial.is_later else 1.0))

    rng = np.random.default_rng(0)
    own = rng.normal(size=(40, 3))
    seen = np.stack([own + rng.normal(size=own.shape), np.c_[np.abs(own[:, 0]), own[:, 1:]]], axis=1)
    table = pd.DataFrame(seen.reshape(-1, 3), columns=list("xyz")).assign(
        subject=np.arange(80) // 2, is_later=[0, 1] * 40
    )
    problem, lengths = prepare_pooled(Folded(), dr.read(table), FitOptions()), np.ones(40, int)
    early = em.fit_empirically(problem, lengths).subjects[0]
    width = problem.hierarchy.blocks[0].width
    exact = [
        np.logaddexp(
            *stats.multivariate_normal(width * mean, width**2 * covariance).logpdf([point, point * [-1, 1, 1]])
        )
        for mean, covariance, point in zip(early.mean, early.covariance, seen[:, 1], strict=True)
    ]
    is_apart = np.abs(own[:, 0]) > 0.2  # peaks that nearly touch count as one
    np.testing.assert_allclose(em.score_later_trials(problem, lengths)[is_apart], np.array(exact)[is_apart], atol=0.1)


def test_an_unsettled_fit_hands_over_to_nuts(table, unsettled):
    fit = dr.fit(Level, table)
    assert fit.method == "nuts"
    assert "did not settle" in fit.warnings[-1]
    assert fit.subjects["converged"].all()
    assert fit.group["estimate"][0] == pytest.approx(table["y"].mean(), abs=0.05)


def test_parameters_that_trade_off_exactly_are_not_handed_over(table, unsettled):
    class Redundant(dr.Model):
        level, spare = dr.Param(), dr.Param()

        def step(self, trial):
            trial.observe("y", dr.Normal(self.level + self.spare, 1))

    fit = dr.fit(Redundant, table)
    assert fit.method == "em" and "Hold spare fixed" in fit.warnings[0] and not fit.subjects["converged"].any()
    assert "had not settled" in fit.warnings[1] and "nuts" not in " ".join(fit.warnings)
    assert dr.fit(Redundant, table, fixed={"spare": 0}).subjects["converged"].all()


@pytest.mark.parametrize("why", ["no remedies", "too large"])
def test_otherwise_it_is_marked_and_so_is_its_place_in_a_comparison(table, monkeypatch, why):
    sound = dr.fit(Level, table, fixed={"level": 1})
    monkeypatch.setattr(iteration, "MOST_STEPS", 1)
    if why == "too large":
        monkeypatch.setattr(pooled, "MOST_WORK_HANDED_OVER", len(table) - 1)
    fit = dr.fit(Level, table, remedies=0 if why == "no remedies" else 3)
    assert fit.method == "em"
    assert "had not settled" in fit.warnings[0] and 'try method="nuts"' in fit.warnings[0]
    assert not fit.subjects["converged"].any()
    assert dr.compare([fit, sound])["converged"].tolist() == [0, 1]


def test_chains_serve_where_importance_sampling_does_not(table, monkeypatch):
    usual = dr.fit(Level, table)
    monkeypatch.setattr(expectation, "_HARD_SHARE", 2.0)
    monkeypatch.setattr(expectation, "_EASY_SHARE", 3.0)
    by_chains = dr.fit(Level, table, remedies=0)
    assert not by_chains.subjects["level"].equals(usual.subjects["level"])
    np.testing.assert_allclose(by_chains.subjects["level"], usual.subjects["level"], atol=0.1)
    np.testing.assert_allclose(by_chains.group["estimate"], usual.group["estimate"], atol=0.05)


@pytest.mark.parametrize("shape", [0.2, 0.5, 0.9])
def test_pareto_k_is_arvizs(shape):
    from arviz_stats.base import array_stats

    weights = stats.genpareto.rvs(shape, size=(20, 2000), random_state=np.random.default_rng(1))
    ours = estimate_pareto_k(weights / weights.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(ours, array_stats.psislw(-np.log(weights), axis=-1)[1], atol=0.03)
    assert ours.mean() == pytest.approx(shape, abs=0.1)


def test_arviz_leaves_subjects_out(y, table, tmp_path):
    import arviz

    dr.fit(Level, table, method="nuts", chains=2, draws=500, remedies=0).save(tmp_path)
    opened = arviz.from_netcdf(tmp_path / "fit.nc")
    mean, sd = (opened.posterior[name].to_numpy()[..., np.newaxis] for name in ("level_median", "level_sd"))
    averages, trials = y.mean(axis=1), y.shape[1]
    within = stats.norm.logpdf(y, averages[:, np.newaxis]).sum(axis=1) + np.log(2 * np.pi / trials) / 2
    exact = within + stats.norm.logpdf(averages, mean, np.sqrt(sd**2 + 1 / trials))
    np.testing.assert_allclose(opened.log_likelihood["responses"], exact, atol=0.05)
    loo = arviz.loo(opened, pointwise=True)
    by_weights = np.log(1000) - special.logsumexp(-exact, axis=(0, 1))
    np.testing.assert_allclose(loo.loo_i if arviz.__version__ < "1" else loo.elpd_i, by_weights, atol=0.05)
    assert loo.pareto_k.max() < 0.7


@pytest.mark.parametrize("seed", [6, 8, 13])
def test_where_the_data_say_nothing_the_prior_bounds_a_spread(seed):
    """The prior is half-normal with a scale of 1, so 97.5% of it lies under 2.24."""
    table = dr.simulate("random", "bandit", subjects=30, trials=50, seed=seed)
    spreads = dr.fit("delta", table, remedies=0, ask=False).group.query("term == 'sd'")
    assert (spreads["upper"] < 2 * 2.24).all()

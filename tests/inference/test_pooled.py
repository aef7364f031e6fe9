"""`em` and `nuts`, against a model whose posterior can be worked out, and against published fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from usual_studies import agreement, em_calibration, sbc_ranks, uniformity

import deltarule as dr

both_methods = pytest.mark.parametrize("method", ["em", "nuts"])


class Level(dr.Model):
    """By default its mean is N(0, 1.5) and its spread half-normal with sd 1."""

    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 1.0))


def levels(subjects, sd, trials=4):
    rng = np.random.default_rng(subjects)
    y = rng.normal(1, sd, (subjects, 1)) + rng.normal(size=(subjects, trials))
    return pd.DataFrame({"subject": np.arange(subjects).repeat(trials), "y": y.ravel()}), y


def exact(y):
    """On a grid: the 2.5%, mean and 97.5% of the mean and of the spread, each subject's mean, and the log evidence."""
    count, trials = y.shape
    mean, sd = np.meshgrid(np.linspace(-5, 6, 1101), np.linspace(0.002, 4.002, 501), indexing="ij")
    averages, variance = y.mean(axis=1), sd**2 + 1 / trials
    density = (
        -(count * np.log(2 * np.pi * variance) + count * (averages.var() + (averages.mean() - mean) ** 2) / variance)
        / 2
    )
    density += stats.norm.logpdf(mean, 0, 1.5) + stats.halfnorm.logpdf(sd)
    within = stats.norm.logpdf(y, averages[:, None]).sum() + count * np.log(2 * np.pi / trials) / 2
    weights = special.softmax(density)
    summaries = []
    for grid, margin in ((mean[:, 0], weights.sum(axis=1)), (sd[0], weights.sum(axis=0))):
        lower, upper = np.interp([0.025, 0.975], np.cumsum(margin) - margin / 2, grid)
        summaries.append([grid @ margin, lower, upper])
    kept = sd**2 / variance
    subjects = (weights * kept).sum() * averages + (weights * (1 - kept) * mean).sum()
    return np.array(summaries), subjects, special.logsumexp(density) + np.log(0.01 * 0.008) + within


@pytest.mark.parametrize(
    ("method", "subjects", "sd"),
    [
        ("em", 1, 1),
        ("em", 2, 1),
        ("em", 5, 1),
        ("em", 40, 1),
        ("em", 40, 0),
        ("em", 500, 0),
        ("nuts", 2, 1),
        ("nuts", 40, 0),
    ],
)
def test_the_posterior_and_the_evidence_match_the_exact_ones(method, subjects, sd):
    table, y = levels(subjects, sd)
    fit, (group, own, evidence) = dr.fit(Level, table, method=method), exact(y)
    widths = (group[:, [2]] - group[:, [1]]) / 4
    errors = (fit.group[["estimate", "lower", "upper"]].to_numpy() - group) / widths
    assert np.abs(errors[:, 0]).max() < 0.15
    assert np.abs(errors).max() < 0.4
    assert np.abs((fit.subjects["level"] - own) / fit.subjects["level_sd"]).max() < 0.35
    assert fit.criteria["log_evidence"] == pytest.approx(evidence, abs=0.15)
    assert fit.subjects["converged"].all()


def test_a_subjects_evidence_is_its_density_given_the_others():
    table, y = levels(200, 1)
    fit = dr.fit(Level, table)
    mean, sd = fit.group["estimate"]
    expected = stats.multivariate_normal(np.full(4, mean), np.eye(4) + sd**2).logpdf(y)
    assert fit.subjects["log_evidence"].to_numpy() == pytest.approx(expected, abs=0.08)
    assert fit.criteria["log_likelihood"] == pytest.approx(expected.sum(), abs=0.3)
    assert fit.criteria["bic"] == pytest.approx(2 * np.log(800) - 2 * fit.criteria["log_likelihood"])


@both_methods
def test_a_shared_parameter_has_the_pooled_posterior(method):
    table, y = levels(30, 0)
    fit = dr.fit(Level, table, method=method, shared=["level"])
    precision = y.size + 1 / 1.5**2
    expected = stats.norm(y.sum() / precision, precision**-0.5).ppf([0.5, 0.025, 0.975])
    assert fit.group[["estimate", "lower", "upper"]].to_numpy()[0] == pytest.approx(expected, abs=0.02)
    assert fit.subjects["level"].to_numpy() == pytest.approx(expected[0], abs=0.01)


def test_a_users_prior_is_on_the_natural_scale():
    class Coin(dr.Model):
        p = dr.Param(0, 1)

        def step(self, trial):
            trial.observe("y", dr.Bernoulli(self.p))

    table = pd.DataFrame({"subject": np.arange(20) // 10, "y": np.arange(20) % 5 == 0})
    fit = dr.fit(Coin, table, method="nuts", shared="p", priors={"p": dr.Beta(6, 2)}, draws=3000)
    posterior = stats.beta(10, 18)
    assert fit.group.iloc[0, 2:5].tolist() == pytest.approx([posterior.mean(), *posterior.interval(0.95)], abs=0.012)


@both_methods
def test_someone_who_only_ever_chose_one_option_gets_a_finite_estimate(method):
    trials = dr.simulate("delta", "bandit", subjects=5, trials=60)
    trials.loc[trials["subject"] == "3", "choice"] = 2
    subjects = dr.fit("delta", trials, method=method).subjects
    assert subjects["converged"].all()
    assert (subjects["inverse_temperature_lower"] < subjects["inverse_temperature"]).all()
    assert (subjects["inverse_temperature"] < subjects["inverse_temperature_upper"]).all()
    assert subjects["inverse_temperature_upper"].max() < 500


class Undeclared(dr.Model):
    learning_rate, inverse_temperature = dr.Param(0, 1), dr.Param(0, None)
    value = dr.State(0.0, per="option")

    def step(self, trial):
        choice = trial.choose(self.inverse_temperature * self.value)
        self.value[choice] += self.learning_rate * (trial.reward - self.value[choice])


@pytest.mark.parametrize(("model", "tolerance"), [("delta", 0.01), (Undeclared, 0.05)])
@pytest.mark.parametrize("subjects", [2, 30])
def test_rescaling_rewards_rescales_only_the_temperature(model, tolerance, subjects):
    trials = dr.simulate("delta", "reversing_bandit", subjects=subjects, trials=100)
    small, large = (dr.fit(model, trials.assign(reward=trials["reward"] * k)).subjects for k in (1, 100))
    assert large["learning_rate"].to_numpy() == pytest.approx(small["learning_rate"], rel=tolerance)
    assert 100 * large["inverse_temperature"].to_numpy() == pytest.approx(small["inverse_temperature"], rel=tolerance)


@both_methods
def test_the_seed_alone_decides_the_result(method):
    trials = dr.simulate("delta", "bandit", subjects=12, trials=80)
    options = {"draws": 100, "warmup": 100, "remedies": 0} if method == "nuts" else {}
    one, two, other = (dr.fit("delta", trials, method, cores=n, seed=s, **options) for n, s in ((1, 0), (2, 0), (2, 1)))
    pd.testing.assert_frame_equal(one.subjects, two.subjects, check_exact=True)
    assert not one.subjects.equals(other.subjects)


def test_chains_that_have_not_mixed_go_on_or_are_marked():
    table, _ = levels(10, 1)
    short = dr.fit(Level, table, method="nuts", draws=40, remedies=0)
    assert not short.subjects["converged"].any()
    assert "have not converged" in short.warnings[0] and "Raise draws=" in short.warnings[0]
    longer = dr.fit(Level, table, method="nuts", draws=100)
    assert longer.settings["sampler"]["draws"] in (200, 400, 800) and longer.subjects["converged"].all()


def test_divergences_get_smaller_steps_and_then_a_warning():
    class Walled(Level):
        def step(self, trial):
            trial.require(self.level < 1)
            super().step(trial)

    fit = dr.fit(Walled, levels(3, 0)[0], method="nuts", draws=100, warmup=100, chains=2, remedies=2)
    assert fit.settings["sampler"]["target_acceptance"] == 0.99
    assert any("diverged" in warning for warning in fit.warnings)
    assert fit.draws["posterior"]["level"].max() < 1


def test_arviz_opens_the_saved_draws(tmp_path):
    import arviz

    fit = dr.fit(Level, levels(6, 1)[0], method="nuts", chains=2, draws=500, remedies=0)
    fit.save(tmp_path)
    opened = arviz.from_netcdf(tmp_path / "fit.nc")
    assert dict(opened.posterior["level"].sizes) == {"chain": 2, "draw": 500, "subject": 6}
    assert opened.posterior["level"].sel(subject="4").mean().item() == pytest.approx(fit.subjects.loc["4", "level"])
    assert opened.sample_stats["diverging"].dtype == bool
    assert arviz.ess(opened)["level_sd"].item() == pytest.approx(fit.group["ess"][1])
    np.testing.assert_equal(dr.load(tmp_path).draws, fit.draws)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "file"), [("bandit2arm_delta", "bandit2arm"), ("igt_orl", "igt")])
def test_hbayesdms_priors_give_hbayesdms_posterior(reference_data, model, file):
    from arviz_stats.base import array_stats

    data = reference_data / "hbayesdm" / f"{file}_exampleData.txt"
    # A short run understates the error of an sd that has a heavy tail.
    fit = dr.fit(model, data, method="nuts", priors="hbayesdm", draws=6000)
    draws, names = fit.draws["posterior"], fit.settings["parameters"]
    golden = pd.read_csv(reference_data / "hbayesdm" / "posteriors" / f"{model}.csv", dtype={"subjID": str})
    ours = {f"mu_{name}": draws[f"{name}_median"] for name in names}
    # Four subjects leave the last two spreads of igt_orl with tails too heavy to have a usable mean or sd.
    ours |= {f"sigma[{at}]": draws[f"{name}_sd"] for at, name in enumerate(names[:3], start=1)}
    errors = []
    for row in golden[golden["parameter"].isin([*names, *ours])].itertuples():
        own = (
            ours[row.parameter]
            if row.level == "group"
            else draws[row.parameter][..., fit.subjects.index.get_loc(row.subjID)]
        )
        errors.append((own.mean() - row.mean) / np.hypot(row.mcse_mean, array_stats.mcse(own, method="mean")))
        errors.append((own.std() - row.sd) / np.hypot(row.mcse_sd, array_stats.mcse(own, method="sd")))
    assert len(errors) >= 56
    assert np.abs(errors).max() < 4


@pytest.mark.slow
def test_em_is_calibrated_and_agrees_with_nuts():
    shares = em_calibration("delta", 15)
    assert shares["subjects"].between(0.92, 0.98).all()
    assert shares["false effects"].mean() <= 0.14  # 5% of 30 would exceed this once in 60 times
    assert agreement("delta", 1).min() >= 0.98


@pytest.mark.slow
def test_nuts_passes_simulation_based_calibration():
    assert uniformity(sbc_ranks(30)).min() > 0.005


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"learning_rat": dr.Beta(2, 2)}}, 'Did you mean "learning_rate"'),
        ({"priors": {"lapse": dr.Beta(2, 2)}}, "lapse is held"),
        ({"priors": {"inverse_temperature": dr.Beta(2, 2)}}, "does not cover"),
        ({"priors": {"learning_rate": "Beta(2)"}}, "not a distribution"),
        ({"priors": {"learning_rate:spread": "HalfNormal(1)"}}, "learning_rate:sd"),
        ({"priors": "hbayesdm"}, "hBayesDM has no priors for learning_rate"),
        ({"priors": "flat"}, 'no priors called "flat"'),
        ({"shared": ["lapse"]}, 'no parameter "lapse"'),
        ({"chains": 2}, 'em has no use for "chains"'),
        ({"method": "ml", "formulas": "~ block"}, "by={"),
        ({"method": "nuts", "draws": 0}, "draws is 0"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.fit("delta", dr.simulate("delta", "bandit", subjects=3, trials=20), **options)

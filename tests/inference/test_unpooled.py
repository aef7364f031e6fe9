import numba
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import deltarule as dr


class Coin(dr.Model):
    p = dr.Param(0, 1)

    def step(self, trial):
        trial.choose(probabilities=[1 - self.p, self.p], options=[0, 1])


class Gaussian(dr.Model):
    mean, sd = dr.Param(), dr.Param(0, None)

    def step(self, trial):
        trial.observe("y", dr.Normal(self.mean, self.sd))


def coins(*heads, tosses=20):
    choices = [np.arange(tosses) < count for count in heads]
    return pd.DataFrame({"subject": np.repeat(range(len(heads)), tosses), "choice": np.ravel(choices).astype(int)})


def test_estimates_and_intervals_follow_the_closed_form():
    subjects = dr.fit(Coin, coins(5, 20, 0), method="ml").subjects
    half = stats.norm.ppf(0.975) / np.sqrt(20 * 0.25 * 0.75)
    expected = [0.25, *special.expit(special.logit(0.25) + np.array([-half, half]))]
    assert subjects.loc["0", ["p", "p_lower", "p_upper"]].tolist() == pytest.approx(expected, rel=1e-5)
    assert subjects["p"].tolist()[1:] == [1, 0]
    assert subjects[["p_lower", "p_upper"]][1:].isna().all(axis=None)
    assert subjects["note"].tolist() == ["", "p on a bound", "p on a bound"]


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
def test_open_ranges_are_found_in_any_unit(unit):
    y = np.random.default_rng(0).normal(30, 2, (4, 50)) * unit
    subjects = dr.fit(
        Gaussian, pd.DataFrame({"subject": np.repeat(range(4), 50), "y": y.ravel()}), method="ml"
    ).subjects
    assert subjects["mean"].to_numpy() == pytest.approx(y.mean(axis=1), rel=1e-6)
    assert subjects["sd"].to_numpy() == pytest.approx(y.std(axis=1), rel=1e-5)
    width = (subjects["mean_upper"] - subjects["mean"]).to_numpy()
    assert width == pytest.approx(1.959964 * y.std(axis=1) / np.sqrt(50), rel=1e-3)


def test_map_is_the_mode_of_the_posterior():
    fit = dr.fit(Coin, coins(5, 20), method="map", priors={"p": dr.Beta(3, 2)})
    assert fit.subjects["p"].to_numpy() == pytest.approx([7 / 23, 22 / 23], rel=1e-6)
    assert fit.subjects["log_likelihood"].iloc[1] == pytest.approx(20 * np.log(22 / 23), rel=1e-5)


def test_an_estimate_that_runs_away_is_unbounded_and_map_tames_it():
    perfect = pd.DataFrame({"subject": "sure", "choice": [1] + [2] * 30, "reward": [0] + [1] * 30})
    fit = dr.fit("delta", perfect, method="ml")
    assert fit.subjects.loc["sure", "inverse_temperature"] == np.inf
    assert fit.subjects.loc["sure", "log_likelihood"] == pytest.approx(2 * np.log(0.5), abs=1e-4)
    assert np.isnan(fit.subjects.loc["sure", "inverse_temperature_upper"])
    assert "inverse_temperature is unbounded for 1 subject" in fit.summary()
    assert np.isfinite(dr.fit("delta", perfect, method="map").subjects.drop(columns="note").astype(float)).all(
        axis=None
    )


def test_a_subject_without_responses_is_kept_and_named():
    trials = dr.simulate("delta", "bandit", subjects=3, trials=50)
    fit = dr.fit("delta", trials.assign(choice=trials["choice"].where(trials["subject"] != "2")), method="ml")
    assert fit.subjects["n_trials"].tolist() == [50, 0, 50]
    assert fit.subjects["learning_rate"].isna().tolist() == [False, True, False]
    assert "1 subject had no trial that could be scored, and no estimates: 2." in fit.warnings


def test_fits_keep_away_from_what_is_required_and_within_each_subjects_bound():
    class Shifted(dr.Model):
        shift, p = dr.Param(0, dr.smallest("rt")), dr.Param(0, 1)

        def step(self, trial):
            trial.require(self.p < 0.2)
            trial.choose(probabilities=[1 - self.p, self.p])
            trial.observe("rt", dr.Normal(self.shift, 1.0))

    subjects = dr.fit(Shifted, coins(10, 2).assign(rt=np.linspace(0.5, 4.4, 40)), method="ml").subjects
    assert subjects["shift"].tolist() == [0.5, 2.5]
    assert subjects["p"].to_numpy() == pytest.approx([0.2, 0.1], abs=1e-3)


def test_intervals_cover_the_truth():
    truth = {"learning_rate": 0.3, "inverse_temperature": 4.0}
    subjects = dr.fit("delta", dr.simulate("delta", "reversing_bandit", truth, 1000, 300), method="ml").subjects
    for name, value in truth.items():
        assert 0.93 < ((subjects[f"{name}_lower"] < value) & (value < subjects[f"{name}_upper"])).mean() < 0.975


@pytest.mark.parametrize("method", ["ml", "map"])
def test_rescaling_rewards_rescales_only_the_temperature(method):
    trials = dr.simulate("delta", "reversing_bandit", subjects=20)
    small, large = (
        dr.fit("delta", trials.assign(reward=trials["reward"] * k), method=method).subjects for k in (1, 100)
    )
    assert large["learning_rate"].to_numpy() == pytest.approx(small["learning_rate"], rel=1e-4)
    assert large["inverse_temperature"].to_numpy() * 100 == pytest.approx(small["inverse_temperature"], rel=1e-4)


def test_the_result_does_not_depend_on_the_cores():
    trials = dr.simulate("delta", "bandit", subjects=300)
    pd.testing.assert_frame_equal(
        *(dr.fit("delta", trials, method="ml", cores=n).subjects for n in (1, 2)), check_exact=True
    )


@numba.njit
def score_delta_rule(theta, choices, rewards, options):
    """Minus the log-likelihood, and its gradient."""
    rate, temperature = theta
    value, by_rate, loss, gradient = np.zeros(options), np.zeros(options), 0.0, np.zeros(2)
    for trial, choice in enumerate(choices):
        if choice >= 0:
            top, total, sum_by_rate, sum_of_values = max(value), 0.0, 0.0, 0.0
            for option in range(options):
                weight = np.exp(temperature * (value[option] - top))
                total += weight
                sum_by_rate += weight * by_rate[option]
                sum_of_values += weight * value[option]
            loss -= temperature * (value[choice] - top) - np.log(total)
            gradient[0] -= temperature * (by_rate[choice] - sum_by_rate / total)
            gradient[1] -= value[choice] - sum_of_values / total
            error = rewards[trial] - value[choice]
            by_rate[choice] += error - rate * by_rate[choice]
            value[choice] += rate * error
    return loss, gradient


def fit_with_scipy(*data):
    rng = np.random.default_rng(0)
    starts = np.column_stack([rng.uniform(size=8), rng.exponential(5, 8)])
    return -min(optimize.minimize(score_delta_rule, x, data, jac=True, bounds=[(0, 1), (0, None)]).fun for x in starts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "subject", "reward", "missed"),
    [("reversal_zorowitz2023.csv", "subject", "outcome", 0), ("bandit4_bahrami2020.csv", "user", "reward", 4934)],
)
def test_published_data_reach_scipys_best_of_eight_starts(reference_data, file, subject, reward, missed):
    table = pd.read_csv(reference_data / "choice" / file)
    table["choice"] = (table["choice"] - table["choice"].min()).fillna(-1).astype(int)
    people = [rows for _, rows in table.groupby(subject, sort=False)]
    options, largest = table["choice"].max() + 1, table[reward].max()
    theirs = [fit_with_scipy(rows["choice"].to_numpy(), rows[reward].to_numpy() / largest, options) for rows in people]
    fit = dr.fit("delta", reference_data / "choice" / file, method="ml")
    assert (fit.subjects["log_likelihood"].to_numpy() - theirs > -0.01).mean() >= 0.99
    assert np.median(np.abs(fit.subjects["log_likelihood"] - theirs)) < 1e-6
    assert sum(fit.reading["cut_short"].values()) == missed
    temperatures = fit.subjects["inverse_temperature"] * table[reward].max()
    assert np.isinf(temperatures).any()
    assert temperatures[np.isfinite(temperatures)].max() < 1000


def test_a_code_in_the_reward_of_a_missed_trial_changes_nothing():
    trials = dr.simulate("delta", "bandit", subjects=5, trials=60)[["subject", "choice", "reward"]].astype(float)
    trials.loc[::9, ["choice", "reward"]] = np.nan
    empty, coded = (
        dr.fit("delta", data, method="map") for data in (trials, dr.read(trials.fillna(-999), missing=-999))
    )
    pd.testing.assert_frame_equal(empty.subjects, coded.subjects)


def test_a_uniform_prior_narrows_the_range():
    fit = dr.fit(Coin, coins(2, 8, 19), method="map", priors={"p": dr.Uniform(0.25, 0.75)})
    assert fit.subjects["p"].to_numpy() == pytest.approx([0.25, 0.4, 0.75], abs=1e-5)


@pytest.mark.slow
def test_parameters_that_run_away_together_are_both_unbounded(reference_data):
    table = pd.read_csv(reference_data / "choice" / "reversal_zorowitz2023.csv")
    table = table[table["subject"].isin(table["subject"].unique()[:150])]
    fit = dr.fit("delta+lapse+stickiness+loss_rate", table, method="ml")
    estimates = fit.subjects[["inverse_temperature", "stickiness"]].abs().to_numpy()
    assert np.isinf(estimates).all(axis=1).any()
    assert estimates[np.isfinite(estimates)].max() < 5e4

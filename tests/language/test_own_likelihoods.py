"""`trial.score`, distributions of the user's own, Student's t, and parameters with a number of entries."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from support import check_model, random_trials, with_gaps

import deltarule as dr


class Laplace(dr.Distribution):
    def __init__(self, centre):
        self.centre = centre

    def log_density(self, x):
        return -abs(x - self.centre) - np.log(2)


class DrawnLaplace(Laplace):
    def draw(self, noise):
        return self.centre + np.log(noise.uniform() / noise.uniform())


def make_model(respond):
    class Own(dr.Model):
        level = dr.Param(unit="none")

        def step(self, trial):
            respond(trial, self.level)

    return Own


OBSERVED = make_model(lambda trial, level: trial.observe("y", dr.Normal(level, 1.0)))
SCORED = make_model(lambda trial, level: trial.score(dr.Normal(level, 1.0).log_density(trial.y), column="y"))
BARE = make_model(lambda trial, level: trial.score(dr.Normal(level, 1.0).log_density(trial.y)))


@pytest.fixture(scope="module")
def table():
    return dr.simulate(OBSERVED, dr.Task, {"level": dr.Normal(1, 0.5)}, subjects=12, trials=20)


@pytest.mark.parametrize("model", [SCORED, BARE])
def test_a_term_is_fitted_as_the_distribution_is(model, table, tmp_path):
    means = table.groupby("subject", observed=True)["y"].mean().to_numpy()
    assert dr.fit(model, table, "ml").subjects["level"].to_numpy() == pytest.approx(means, abs=1e-4)
    fit = dr.fit(model, table)
    assert fit.criteria["log_evidence"] == pytest.approx(dr.fit(OBSERVED, table).criteria["log_evidence"], abs=1e-6)
    dr.analyse([fit]).save(tmp_path / "results")
    assert (tmp_path / "results" / "report.html").exists()
    for simulate in (lambda: dr.simulate(model, Shown, {"level": 0}), lambda: dr.predictive_check(fit)):
        with pytest.raises(dr.InputError, match=r"trial\.score does not draw"):
            simulate()


class Shown(dr.Task):
    def step(self, trial):
        trial.show(y=trial.bernoulli(0.5))


def test_a_named_term_can_be_compared_with_a_distribution(table):
    fits = [dr.fit(dr.variant(model, name), table, "ml") for model, name in ((OBSERVED, "a"), (SCORED, "b"))]
    assert np.ptp(dr.compare(fits)["bic"]) < 1e-6


def test_terms_add_to_a_choice_and_unscored_trials_have_none():
    def respond(trial, level):
        trial.choose([0, level])
        trial.score(-(level**2) * np.array([1, 2]))
        if trial.reward > 0:
            trial.score(-level)

    model, trials = make_model(respond), pd.DataFrame({"subject": 1, "choice": [1, 2, 2], "reward": [1, 0, 1]})
    found = dr.log_likelihood(model, dr.read(trials, unscored="choice == 1"), {"level": 0.5}).item()
    assert found == pytest.approx(2 * (np.log(dr.logistic(0.5)) - 0.75) - 0.5)
    check_model(model, with_gaps(random_trials(options=2), "reward"))


def test_a_distribution_of_ones_own_scores_and_simulates():
    model = make_model(lambda trial, level: trial.observe("y", DrawnLaplace(level)))
    trials = dr.simulate(model, dr.Task, {"level": 2}, subjects=50, trials=100)
    assert stats.kstest(trials["y"], stats.laplace(2).cdf).pvalue > 0.001
    assert dr.log_likelihood(model, trials, {"level": 1}).sum() == pytest.approx(
        stats.laplace(1).logpdf(trials["y"]).sum()
    )
    undrawn = make_model(lambda trial, level: trial.observe("y", Laplace(level)))
    assert dr.analyse([dr.fit(undrawn, trials, "ml")]).checks == {}
    with pytest.raises(dr.InputError, match=r"Laplace cannot be simulated\. Add a method `def draw"):
        dr.simulate(undrawn, dr.Task, {"level": 2})


@given(st.floats(-1, 9).map(np.exp), st.floats(-3, 3), st.floats(0.1, 5), st.floats(-20, 20).map(np.sinh))
def test_students_t_is_scipys(df, centre, scale, x):
    assert dr.StudentT(df, centre, scale).log_density(x) == pytest.approx(
        stats.t.logpdf(x, df, centre, scale), abs=1e-8
    )


def test_students_t_integrates_to_one_and_compiles_and_simulates():
    assert integrate.quad(lambda x: np.exp(dr.StudentT(2.5, 1, 2).log_density(x)), -np.inf, np.inf)[0] == pytest.approx(
        1
    )
    model = make_model(lambda trial, level: trial.observe("reward", dr.StudentT(5 * level, level, 2 * level)))
    check_model(model, random_trials())
    drawn = dr.simulate(model, dr.Task, {"level": 0.5}, subjects=100, trials=200)["reward"]
    assert stats.kstest(drawn, stats.t(2.5, 0.5, 1).cdf).pvalue > 0.001


def test_a_parameter_with_a_number_of_entries():
    class Polynomial(dr.Model):
        weight = dr.Param(None, None, per=5)

        def step(self, trial):
            trial.observe("y", dr.Normal(sum(own * trial.x**power for power, own in enumerate(self.weight)), 1.0))

    x, y = np.random.default_rng(0).normal(size=(2, 60))
    fit = dr.fit(Polynomial, pd.DataFrame({"subject": 1, "x": x, "y": y}), "ml")
    found = fit.subjects[[f"weight[{power}]" for power in range(5)]].to_numpy()[0]
    assert found == pytest.approx(np.polynomial.polynomial.polyfit(x, y, 4), abs=1e-4)


@pytest.mark.parametrize("per", [0, -1, 2.5, ["a", "b"], {}, ""])
def test_entries_that_make_no_sense_are_refused(per):
    with pytest.raises(dr.InputError, match="per is"):
        dr.Param(per=per)

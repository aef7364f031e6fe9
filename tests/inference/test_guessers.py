"""The class of people who do not follow the model, and the shares of people who follow each."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hard_studies import HARD_STUDIES, clean, draw_people, name_groups, play
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import deltarule as dr
from deltarule.inference.pooled.guessers import score_guessing


def with_guessers(count, seed=0, people=100):
    rng, number = np.random.default_rng(seed), np.arange(people)[:, None]
    rate, temperature = draw_people(rng, people)
    return play(rng, rate, np.where(number < count, -30, temperature), 120, group=name_groups(number < people // 2))


@given(st.lists(st.integers(2, 3), min_size=1, max_size=4))
def test_a_guessers_probabilities_add_up_to_one(options):
    places = np.array(list(itertools.product(*map(range, options))), float)
    offers = [(np.tile(np.array(options, float), len(places)), places.ravel())]
    evidence = score_guessing(offers, np.arange(len(places) + 1) * len(options))
    assert np.exp(evidence).sum() == pytest.approx(1)


@pytest.mark.parametrize("method", ["em", "nuts"])
def test_the_mixture_matches_a_grid(method):
    """With one shared parameter, the posterior has two dimensions."""

    class Obeys(dr.Model):
        obedience = dr.Param(0, 1)

        def step(self, trial):
            trial.choose(probabilities=np.where(np.arange(2) == trial.told, self.obedience, 1 - self.obedience))

    rng, told = np.random.default_rng(0), np.arange(30) % 2
    obeyed = rng.random((60, 30)) < np.where(np.arange(60) < 12, 0.5, 0.8)[:, None]
    choices = np.where(obeyed, told, 1 - told)
    trials = pd.DataFrame({"subject": np.arange(60).repeat(30), "told": np.tile(told, 60), "choice": choices.ravel()})
    fit = dr.fit(Obeys, trials, method, shared="obedience")

    logit, odds = np.meshgrid(np.linspace(0.5, 2.5, 200), np.linspace(-6, 1, 200))
    hits = obeyed.sum(axis=1)[:, None, None]
    follows = hits * special.log_expit(logit) + (30 - hits) * special.log_expit(-logit) + special.log_expit(-odds)
    guesses = np.log(0.75 * 0.5**30) + special.log_expit(odds)  # nobody here is near one key
    density = np.logaddexp(follows, guesses).sum(axis=0) + stats.norm.logpdf(logit, 0, 1.5)
    density += stats.norm.logpdf(odds, -6, 3)
    weights = special.softmax(density)
    for (_, row), grid in zip(fit.group.iterrows(), (logit, odds), strict=True):
        draws = special.expit(rng.choice(grid.ravel(), 40_000, p=weights.ravel()))
        expected = [draws.mean(), *np.quantile(draws, [0.025, 0.975])]
        assert row[["estimate", "lower", "upper"]].tolist() == pytest.approx(expected, abs=0.3 * draws.std())
    probabilities = (weights * special.expit(guesses - follows)).sum(axis=(1, 2))
    assert fit.subjects["probability_guessing"].to_numpy() == pytest.approx(probabilities, abs=0.04)
    assert fit.criteria["log_evidence"] == pytest.approx(special.logsumexp(density) + np.log(2 * 7 / 199**2), abs=0.2)


def test_guessers_are_found_by_group_and_everyone_keeps_a_row():
    trials = with_guessers(20)
    trials.loc[trials["subject"] <= 5, "choice"] = 1
    fit = dr.fit("delta", trials, formulas="~ group")
    shares = fit.group[fit.group["parameter"] == "guessers"].set_index("term")["estimate"]
    assert shares[["share", "share[patient]", "share[control]"]].tolist() == pytest.approx([0.2, 0.4, 0], abs=0.07)
    assert (fit.subjects["probability_guessing"][:20] > 0.5).all()
    assert np.isfinite(fit.subjects["learning_rate_upper"]).all()
    assert "simulated as guessers" in dr.predictive_check(fit, "reversing_bandit", simulations=5).note
    assert "probability_guessing" not in dr.fit("delta", trials, guessers=False).subjects


def test_a_majority_of_guessers_is_said_first():
    assert dr.fit("delta", with_guessers(70)).summary().startswith("! Most people do not follow delta")
    assert dr.fit("delta", with_guessers(30)).summary().startswith("delta")


def test_chance_is_among_the_options_on_offer():
    model = dr.model("delta", offered="left,right")
    trials = dr.simulate(model, params={"learning_rate": 0.3, "inverse_temperature": [0] * 8 + [8] * 22}, trials=150)
    assert (dr.fit(model, trials).subjects["probability_guessing"] > 0.5).tolist() == [True] * 8 + [False] * 22


@pytest.mark.slow
def test_the_class_leaves_clean_studies_as_they_were():
    shifts = []
    for seed in range(8):
        study = clean(np.random.default_rng(seed))
        ours, plain = (study.fit(guessers=own).group.set_index(["parameter", "term"]) for own in (True, False))
        shifts.append(abs(ours["estimate"] - plain["estimate"]) / (plain["upper"] - plain["lower"]) * 3.92)
    assert pd.concat(shifts, axis=1).mean(axis=1).max() < 0.2


@pytest.mark.slow
def test_hard_studies_give_few_false_effects():
    """At a rate of 5%, more than 4 of 33 would happen once in 40 times. The benchmark has 200 of each."""
    assert sum(make(np.random.default_rng(seed)).finds_effect() for make in HARD_STUDIES for seed in range(3)) <= 4


@pytest.mark.slow
@pytest.mark.parametrize(("other", "guessers"), [("random", 30), ("delta+stickiness", 0)])
def test_shares_of_people_are_right_and_survive_saving(other, guessers, tmp_path):
    fits = dr.fit(["delta", other], with_guessers(guessers))
    table = dr.compare(fits, later_trials=False)
    assert table.loc[other, "frequency"] == pytest.approx(guessers / 100, abs=0.08)
    assert table.loc[other, "frequency_lower"] - 1e-3 < guessers / 100 < table.loc[other, "frequency_upper"]
    for number, fit in enumerate(fits):
        fit.save(tmp_path / str(number))
    pd.testing.assert_frame_equal(dr.compare([dr.load(tmp_path / "0"), dr.load(tmp_path / "1")]), table)


def test_a_share_is_put_into_words_only_where_it_is_determined(tmp_path):
    for people, is_stated in ((100, True), (10, False)):
        fits = dr.fit(["delta", "random"], with_guessers(people * 3 // 10, people=people))
        dr.analyse(fits, checks=False).report(tmp_path / "report.html")
        assert ("% of subjects (95% interval" in (tmp_path / "report.html").read_text(encoding="utf-8")) == is_stated


def test_cbms_example_is_reproduced(reference_data):
    fits = dr.fit(["delta", "delta+loss_rate"], reference_data / "choice" / "cbm_example_simulated.csv.gz")
    row = dr.compare(fits, later_trials=False).loc["delta"]
    assert row["frequency_lower"] < 0.2913 < row["frequency_upper"]
    assert row["frequency"] == pytest.approx(0.2913, abs=0.08)

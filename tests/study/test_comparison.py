import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import deltarule as dr
from deltarule.study.selection import estimate_frequencies

NESTED = ["delta", "delta+lapse+stickiness"]
PLAIN = {"learning_rate": dr.Beta(3, 5), "inverse_temperature": dr.LogNormal(1.5, 0.3)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "winner"), [({}, 0), ({"lapse": dr.Beta(3, 17), "stickiness": dr.Normal(0.8, 0.4)}, 1)]
)
def test_the_true_one_of_two_nested_models_wins(more, winner):
    trials = dr.simulate("delta", "reversing_bandit", PLAIN | more, subjects=40, trials=150)
    table = dr.compare(dr.fit(NESTED, trials))
    assert table.index[0] == NESTED[winner]
    assert table["log_evidence"].is_monotonic_decreasing
    assert table["frequency"].iloc[0] > 0.5
    assert table["difference"].tolist() == pytest.approx(table["log_evidence"] - table["log_evidence"].max())
    assert table.loc[NESTED, "n_parameters"].tolist() == [5, 9]
    if winner:
        assert (table.iloc[1][["held_out_subjects_difference", "held_out_trials_difference"]] < 0).all()


def test_unpooled_fits_are_ranked_by_summed_bic():
    trials = dr.simulate("delta", "bandit", PLAIN, subjects=10, trials=100)
    fits = dr.fit(["random", "delta"], trials, method="ml")
    table = dr.compare(fits)
    shares = trials.groupby("subject", sort=False)["choice"].mean().to_numpy() - 1
    chance = np.log(100) + 200 * stats.bernoulli(shares).entropy()
    learning = 2 * np.log(100) - 2 * fits[1].subjects["log_likelihood"].to_numpy()
    assert table["bic"].to_dict() == pytest.approx({"delta": learning.sum(), "random": chance.sum()})
    assert table.loc["random", "difference_se"] == pytest.approx(stats.sem(chance - learning) * 10)
    early, late = (trials[part].groupby("subject")["choice"] for part in (trials["trial"] <= 75, trials["trial"] > 75))
    is_bounded = np.isfinite(
        dr.fit("delta", trials[trials["trial"] <= 75], method="ml").subjects["inverse_temperature"]
    )
    each = [
        stats.bernoulli(early.mean()[name] - 1).logpmf(late.get_group(name) - 1).sum()
        for name in trials["subject"].unique()
    ]
    held_out = np.dot(each, is_bounded)
    assert table.loc["random", "held_out_trials"] == pytest.approx(held_out, rel=1e-5)


def test_held_out_trials_leave_out_a_subject_whose_estimate_is_unbounded():
    class Leaning(dr.Model):
        lean = dr.Param(unit="none")

        def step(self, trial):
            trial.choose(np.array([0, self.lean]))

    choices = {"mixed": [1, 2, 2, 1, 2, 2, 1, 2], "steady until late": [2, 2, 2, 2, 2, 2, 2, 1]}
    trials = pd.DataFrame(choices).melt(var_name="subject", value_name="choice")
    table = dr.compare(dr.fit([Leaning, "random"], trials, method="ml"))
    assert table["held_out_trials"].tolist() == pytest.approx([np.log(1 / 3 * 2 / 3)] * 2, rel=1e-5)


class Level(dr.Model):
    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 1.0))


def test_held_out_trials_are_scored_by_the_posterior_predictive():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 1, (150, 1)) + rng.normal(size=(150, 4))
    trials = pd.DataFrame({"subject": np.arange(150).repeat(4), "y": y.ravel()})
    table = dr.compare(dr.fit([Level, dr.variant(Level, "zero", hold={"level": 0})], trials))
    early = y[:, :3].mean(axis=1)
    kept = 1 - 1 / 3 / early.var(ddof=1)
    expected = stats.norm.logpdf(y[:, 3], kept * early + (1 - kept) * early.mean(), np.sqrt(1 + kept / 3)).sum()
    assert table["held_out_trials"].tolist() == pytest.approx([expected, stats.norm.logpdf(y[:, 3]).sum()], abs=0.3)


def test_random_effects_selection_with_certain_and_with_no_evidence():
    certain = np.repeat(np.eye(2) * 100, [14, 6], axis=0)
    frequencies, exceedance = estimate_frequencies(certain)
    chance = special.expit(20 * np.log(0.5) - special.betaln(15, 7))
    assert frequencies == pytest.approx([15 / 22, 7 / 22])
    assert exceedance[0] == pytest.approx((1 - chance) * stats.beta(15, 7).sf(0.5) + chance / 2, abs=1e-4)
    assert np.ravel(estimate_frequencies(np.zeros((20, 3)))) == pytest.approx(1 / 3, abs=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 5))
def test_selection_ignores_each_subjects_own_offset_and_the_models_order(seed, models):
    rng = np.random.default_rng(seed)
    evidence, order = rng.normal(size=(12, models)) * 3, rng.permutation(models)
    shares = np.array(estimate_frequencies(evidence))
    assert shares.sum(axis=1) == pytest.approx(1)
    assert estimate_frequencies(evidence[:, order] + rng.normal(size=(12, 1)) * 1e4) == pytest.approx(
        shares[:, order], abs=1e-6
    )


def test_fits_to_other_trials_or_responses_are_refused(tmp_path):
    trials = dr.simulate("delta_ddm", subjects=4, trials=40)
    fit = dr.fit("delta", trials, method="ml")
    flipped = trials.assign(choice=trials["choice"].where(trials.index != 7, 3 - trials["choice"]))
    others = {
        "scored 160 trials and delta 150": dr.fit("delta", trials[10:], method="ml"),
        "different subjects, trials or responses": dr.fit("delta", flipped, method="ml"),
        "for choice and rt": dr.fit("delta_ddm", trials, method="ml"),
        "fit both the same way": dr.fit("delta", trials),
    }
    for message, other in others.items():
        with pytest.raises(dr.InputError, match=message):
            dr.compare([fit, other])
    dr.fit("random", trials[::-1], method="ml").save(tmp_path)
    assert set(dr.compare([fit, dr.load(tmp_path)]).index) == {"delta", "random"}

import numpy as np
import pytest

import deltarule as dr

TRUTH = {"learning_rate": dr.Beta(3, 4), "inverse_temperature": dr.LogNormal(1.4, 0.3)}


@pytest.fixture(scope="module")
def trials():
    played = dr.simulate("delta", "reversing_bandit", TRUTH, subjects=30, trials=120)
    return played.assign(group=np.where(played["subject"].astype(int) % 2, "odd", "even"))


def test_observed_summaries_are_means_over_each_groups_subjects(trials):
    check = dr.predictive_check(
        dr.fit("delta", trials),
        "reversing_bandit",
        statistics={"last": lambda t: t["reward"][t["trial"] > 110].mean()},
        simulations=60,
    )
    observed = check.table.set_index(["check", "group", "level"])["observed"].sort_index()
    odd = trials[trials["group"] == "odd"]
    previous = odd.groupby("subject")[["choice", "reward"]].shift()
    stayed = (odd["choice"] == previous["choice"])[previous["reward"] == 0].groupby(odd["subject"]).mean()
    assert observed["repeating a choice after", "odd", "a loss"] == pytest.approx(stayed.mean())
    assert observed["reward by trial", "odd", "3.5"] == pytest.approx(odd["reward"][odd["trial"] <= 6].mean())
    assert observed["share of choices", "odd", "2"] == pytest.approx((odd["choice"] == 2).mean())
    assert observed["last", "odd", ""] == pytest.approx(odd["reward"][odd["trial"] > 110].mean())
    assert len(check.misses) <= 0.15 * len(check.table)


def test_playing_the_task_exposes_a_model_that_only_perseverates(trials):
    fit = dr.fit("choice_kernel", trials)
    assert "One step ahead" in dr.predictive_check(fit).note
    check = dr.predictive_check(fit, "reversing_bandit", simulations=40)
    assert check.table.query("check == 'reward by trial'")["simulated"].to_numpy() == pytest.approx(0.5, abs=0.06)
    assert len(check.misses) > 0.6 * len(check.table)


def test_the_trials_own_schedule_is_replayed():
    task = dr.tasks.Bandit(means=[0, 0], drift=1, sd=0, full_feedback=True)
    played = dr.simulate("delta", task, TRUTH, subjects=6, trials=40).rename(columns={"reward": "Outcome"})
    statistics = {"schedule": len, "reward": lambda t: t["reward"].mean()}
    check = dr.predictive_check(dr.fit("delta", played), statistics=statistics, simulations=50)
    own = check.table.set_index("check")
    assert "own schedule" in check.note
    assert own.loc["schedule", "simulated"] == 240
    best = played[["reward_1", "reward_2"]].max(axis=1).mean()
    assert (
        played[["reward_1", "reward_2"]].mean(axis=None)
        < own.loc["reward", "lower"]
        < own.loc["reward", "upper"]
        < best
    )


def test_ratings_are_checked_on_their_own_cues():
    fit = dr.fit("rescorla_wagner", dr.simulate("rescorla_wagner", subjects=8), method="map")
    check = dr.predictive_check(fit, simulations=60)
    assert set(check.table["check"]) == {"rating by trial"}
    assert len(check.misses) <= 0.2 * len(check.table)


def test_the_two_step_figure_on_published_data(reference_data):
    fit = dr.fit(
        "two_step", dr.read(reference_data / "choice" / "twostep_kool2016.csv", missing=[-1]), method="map", starts=3
    )
    check = dr.predictive_check(fit, simulations=20)
    stay = check.table[check.table["check"] == "repeating the first choice after"]
    assert stay["level"].tolist() == ["rewarded, common", "rewarded, rare", "unrewarded, common", "unrewarded, rare"]
    assert stay["observed"].tolist() == pytest.approx([0.746, 0.701, 0.628, 0.684], abs=0.001)
    assert stay["simulated"].tolist() == pytest.approx(stay["observed"].tolist(), abs=0.04)
    assert "Repeating the first choice after" in [panel.get_title("left") for panel in dr.plot_check(check).axes]


def test_a_task_that_does_not_suit_is_refused(trials, tmp_path):
    fit = dr.fit("delta", trials, method="ml")
    with pytest.raises(dr.InputError, match="another number of options"):
        dr.predictive_check(fit, dr.tasks.Bandit([0.1, 0.2, 0.3]))
    with pytest.raises(dr.InputError, match="changes within a subject"):
        dr.predictive_check(fit, "bandit", by="block")
    fit.save(tmp_path)
    with pytest.raises(dr.InputError, match="loaded fit"):
        dr.predictive_check(dr.load(tmp_path))


def test_conditions_and_held_values_carry_over_to_checks_and_recovery(trials):
    dosed = trials.assign(drug=np.where(trials["trial"] > 60, "on", "off"))
    fit = dr.fit("delta", dosed, formulas="inverse_temperature ~ drug", fixed={"learning_rate": 0.4})
    check = dr.predictive_check(fit, "reversing_bandit", statistics=lambda t: (t["drug"] == "on").mean(), simulations=5)
    assert check.table.query("check == 'statistic'")["simulated"].tolist() == [0.5, 0.5]
    truth = dr.recover("delta", "bandit", fit, "map", subjects=200, trials=20).estimates
    assert set(truth["parameter"]) == {"inverse_temperature"}
    assert truth["true"].median() == pytest.approx(fit.group["estimate"][0], rel=0.15)

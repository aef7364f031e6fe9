"""Non-decision time is pooled in seconds, and stray presses do no harm."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from timed_studies import FAULTS, Bounded, calibrate, fit_fontanesi, read_three_options, shift_copies, study

import deltarule as dr
from deltarule.language.links import SoftFloor


@given(st.floats(-0.2, 3))
def test_the_link_of_a_time_has_its_inverse_and_slope_and_is_straight_above_its_bend(x):
    link = SoftFloor(0.1, knee=0.02)
    assert link.to_linked(link.to_natural(x)) == pytest.approx(x, abs=1e-8)
    slope = (link.to_natural(x + 1e-5) - link.to_natural(x - 1e-5)) / 2e-5
    assert np.exp(link.log_jacobian(x)) == pytest.approx(slope, rel=1e-4)
    assert x < 0.2 or link.to_natural(x) == pytest.approx(x, abs=2e-4)


def get_contrast(fit, name):
    return fit.contrasts.set_index("parameter").loc[name, "estimate"]


@pytest.mark.parametrize("options", [{}, {"fixed": {"contaminant": 0}}, {"priors": "hbayesdm"}])
def test_copies_that_are_slower_by_a_fifth_of_a_second(options, reference_data):
    fit = dr.fit("pstRT_rlddm1", shift_copies(reference_data), formulas="tau ~ group", **options)
    assert get_contrast(fit, "tau") == pytest.approx(0.2, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "fault"), [("delta_ddm", FAULTS[0]), ("delta_ddm", FAULTS[1]), (Bounded, FAULTS[0])])
def test_other_differences_give_no_effect_on_non_decision_time(model, fault):
    found = calibrate(model, fault, studies=5).loc["non_decision_time"]
    assert found["effects"] <= 0.2
    assert 0.9 <= found["covered"] <= 0.99


@pytest.mark.parametrize("method", ["em", "nuts"])
def test_a_fast_condition_does_not_hold_a_slow_one_below_its_bound(method):
    trials, _ = study(FAULTS[0], 0, subjects=12)
    is_slow = trials["trial"] % 2 == 0
    trials = trials.assign(hand=np.where(is_slow, "weak", "strong"), rt=trials["rt"] + 0.3 * is_slow)
    effort = {"chains": 2, "warmup": 150, "draws": 150, "remedies": 0} if method == "nuts" else {}
    fit = dr.fit(Bounded, trials, method, formulas="non_decision_time ~ hand", **effort)
    assert get_contrast(fit, "non_decision_time") == pytest.approx(0.3, abs=0.02)


class Shifted(dr.Model):
    """Its likelihood is highest at the bound, and is 0 just beyond."""

    least = dr.Param(0, dr.smallest("y"))

    def step(self, trial):
        trial.observe("y", dr.Exponential(5.0, self.least))


@pytest.mark.parametrize("priors", [{}, {"least": dr.Beta(1, 2)}, {"least": dr.Uniform(0, 100)}])
def test_any_parameter_with_a_bound_from_the_data_is_pooled_in_its_own_units(priors):
    rng = np.random.default_rng(0)
    least = rng.normal(30, 4, 30)
    y = least[:, np.newaxis] + rng.exponential(5, (30, 20))
    table = pd.DataFrame({"subject": np.arange(60).repeat(20), "y": np.r_[y, y + 10].ravel()})
    fit = dr.fit(Shifted, table.assign(group=np.repeat(["a", "b"], 600)), formulas="~ group", priors=priors)
    assert get_contrast(fit, "least") == pytest.approx(10, abs=0.3)
    # Under a flat prior, the distance below the bound is exponential with mean 5 / 20.
    gaps = np.r_[y, y + 10].min(axis=1) - fit.subjects["least"]
    assert gaps.mean() == pytest.approx(0.25, abs=0.04)
    assert (fit.subjects["least_upper"] <= np.r_[y, y + 10].min(axis=1)).all()


@pytest.mark.parametrize("method", ["ml", "em"])
def test_unscored_trials_set_no_bound(method):
    trials, _ = study(FAULTS[0], 0, subjects=6)
    data = dr.read(trials.assign(rt=trials["rt"].mask(trials["trial"] == 1, 0.16)), unscored="trial == 1")
    assert dr.fit(Bounded, data, method).subjects["non_decision_time"].min() > 0.2


def test_sessions_can_vary_under_a_bound():
    truth = study(FAULTS[0], 0, subjects=12)[1]
    sessions = [dr.simulate(Bounded, "bandit", truth, trials=100, seed=seed).assign(session=seed) for seed in (1, 2)]
    people = dr.fit(Bounded, pd.concat(sessions), formulas="non_decision_time ~ (1|session)").subjects
    errors = (people["non_decision_time"].to_numpy() - truth["non_decision_time"]) / people[
        "non_decision_time_sd"
    ].array
    assert np.abs(errors).max() < 3
    assert people["non_decision_time_sd"].max() < 0.04


@pytest.mark.slow
def test_one_fast_guess_each_leaves_real_estimates_as_they_were(reference_data):
    clean, guessing = (fit_fontanesi(reference_data, guesses) for guesses in (False, True))
    names = ["non_decision_time", "boundary", "drift_scale"]
    assert guessing[names].to_numpy() == pytest.approx(clean[names].to_numpy(), rel=0.03)
    assert guessing["contaminant"] > clean["contaminant"] + 1 / 240


def test_hbayesdms_priors_restore_its_model(reference_data):
    people = shift_copies(reference_data).query("group == 'a'")
    fit = dr.fit("pstRT_ddm", people, priors="hbayesdm")
    assert fit.settings["parameters"] == ["a", "tau", "d1", "d2", "d3"]
    assert "probit" in fit.settings["priors"]["tau"]
    usual = dr.fit("pstRT_ddm", people)
    assert usual.settings["parameters"][-1] == "contaminant"
    assert ["contaminants" in dr.analyse([own], checks=False).methods for own in (fit, usual)] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"fixed": {"contaminant": 0}}])
def test_a_loaded_fit_is_checked_with_its_choices_and_times_drawn_together(options, tmp_path):
    truth = {"learning_rate": 0.3, "drift_scale": 2, "boundary": 1.5, "non_decision_time": 0.3, "start": 0.75}
    trials = dr.simulate("delta_ddm", "bandit", truth, subjects=20, trials=100)[["subject", "choice", "rt", "reward"]]
    dr.fit("delta_ddm+start", trials, **options).save(tmp_path / "fit")
    table = dr.predictive_check(dr.load(tmp_path / "fit"), simulations=50).table
    medians = table[table["check"].str.contains("choosing") & (table["level"] == "50%")]
    assert np.ptp(medians["observed"]) > 0.1
    assert (medians["observed"] - medians["simulated"]).abs().max() < np.ptp(medians["observed"]) / 4


def test_the_share_is_recovered_with_the_rest():
    found = dr.recover("delta_ddm", params={"contaminant": dr.Uniform(0, 0.2)}, subjects=40, trials=300).parameters
    assert found.set_index("parameter").loc[["contaminant", "non_decision_time"], "correlation"].min() > 0.75
    assert "contaminant" in set(dr.recover("delta_race", subjects=4, trials=40, method="map").parameters["parameter"])


@pytest.mark.slow
def test_a_study_of_non_decision_time_can_be_planned():
    plan = {"between": {"non_decision_time": (0.3, 0.4)}, "subjects": 50, "trials": 80, "replicates": 4}
    assert dr.power("delta_ddm", **plan).table["power"].item() == 1


@pytest.mark.slow
def test_a_race_among_three_options_on_real_data(reference_data):
    data = dr.read(read_three_options(reference_data), where="subject <= 6")
    fit = dr.fit("delta_race", data, "map")
    assert fit.subjects["converged"].all()
    table = dr.predictive_check(fit, one_step=True, simulations=10).table
    times = table[table["check"].str.startswith("quantiles of rt")]
    assert len(times) == 5
    assert times["simulated"].to_numpy() == pytest.approx(times["observed"].to_numpy(), rel=0.06)

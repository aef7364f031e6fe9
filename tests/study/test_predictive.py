from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checked_studies import STUDIES, TASK, count_failures
from hard_studies import play

import deltarule as dr
from deltarule.study.players import Players
from deltarule.study.restoring import restore_scoring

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
    assert dr.predictive_check(fit, simulations=5).is_one_step
    check = dr.predictive_check(fit, "reversing_bandit", simulations=40)
    assert check.table.query("check == 'reward by trial'")["simulated"].to_numpy() == pytest.approx(0.5, abs=0.06)
    assert {"reward by trial", "repeating a choice after"} <= set(check.failures)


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


def test_ratings_are_checked_by_cue(deltarule):
    """Negative patterning: people say 9, 9, 1 and 1, where the model can only say about 5."""
    source = Path(__file__).with_name("patterning.csv")
    status, output, _ = deltarule("fit", source, "--model", "rescorla_wagner", "--method", "map", "--out", "out")
    rows = pd.read_csv("out/rescorla_wagner/checks.csv").query("check == 'rating by cue'").set_index("level")
    assert rows["observed"].to_dict() == pytest.approx({"A": 8.9, "B": 8.8, "AB": 0.8, "C": 1.1}, abs=0.06)
    assert (status, "rating by cue" in " ".join(output.split())) == (0, True)
    assert (rows["p"] < 0.01).all()


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.__name__)
def test_the_true_model_passes_and_a_wrong_one_fails(study):
    alarms, catches = (count_failures(study, is_true, 1, simulations=60)["any"] for is_true in (True, False))
    assert (alarms, catches) == (0, 1)


def test_one_step_ahead_the_simulated_repeats_are_the_models_own_probabilities(trials):
    trials = trials.assign(choice=trials["choice"].mask(trials["trial"] % 17 == 0), group="all")
    fit = dr.fit("delta", trials, method="map")
    table = dr.predictive_check(fit, "reversing_bandit", one_step=True, simulations=300).table
    rows = fit.trials.assign(**fit.trials.groupby("subject")[["choice", "reward"]].shift().add_prefix("last_"))
    rows = rows.dropna(subset=["choice", "last_choice"]).query("last_reward == 0")
    repeats = rows["probability"].where(rows["choice"] == rows["last_choice"], 1 - rows["probability"])
    simulated = table.loc[table["level"] == "a loss", "simulated"].item()
    assert simulated == pytest.approx(repeats.groupby(rows["subject"]).mean().mean(), abs=0.003)


def test_times_are_checked_by_quantile_and_choice():
    trials = dr.simulate("delta_ddm", "reversing_bandit", subjects=6, trials=200)
    fit = dr.fit("delta_ddm", trials, method="map")
    times = trials[trials["choice"] == 2].groupby("subject")["rt"]
    expected = [times.quantile(share).mean() for share in (0.1, 0.3, 0.5, 0.7, 0.9)]
    for task in ("reversing_bandit", None):
        table = dr.predictive_check(fit, task, simulations=20).table.query("check == 'quantiles of rt, choosing 2'")
        assert table["observed"].tolist() == pytest.approx(expected, rel=0.03)
        assert table["simulated"].tolist() == pytest.approx(expected, rel=0.1)


def test_curves_run_within_sessions_and_by_stimulus():
    trials = dr.simulate("gng_m1", subjects=12, trials=80)
    player = trials["subject"].astype(int) - 1
    trials = trials.assign(session=player % 2 + 1, subject=player // 2)
    check = dr.predictive_check(dr.fit("gng_m1", trials, method="map"), simulations=20)
    curve = check.table[check.table["check"] == "cue 3: choosing 1 by trial"]
    own = trials[trials["cue"] == 3]
    expected = own["keyPressed"].groupby(own.groupby(["subject", "session"]).cumcount()).mean()
    assert curve["observed"].tolist() == pytest.approx(expected.tolist())
    assert not check.is_one_step


def test_players_have_the_posterior_of_a_linear_model():
    class Line(dr.Model):
        level, slope = dr.Param(unit="none"), dr.Param(unit="none")

        def step(self, trial):
            trial.observe("y", dr.Normal(self.level + self.slope * trial.x, 1.0))

    rng, x = np.random.default_rng(0), np.linspace(1, 2, 20)
    y = rng.normal(size=(200, 1)) + rng.normal(size=(200, 1)) * x + rng.normal(size=(200, 20))
    fit = dr.fit(Line, pd.DataFrame({"subject": np.arange(200).repeat(20), "x": np.tile(x, 200), "y": y.ravel()}))
    drawn = Players(fit, restore_scoring(fit), False).draw(100, rng)
    design, sds = np.column_stack([np.ones(20), x]), fit.group.query("term == 'sd'")["estimate"].to_numpy()
    expected = np.linalg.inv(design.T @ design + np.diag(sds**-2))
    within = drawn - drawn.groupby(drawn.index % 200).transform("mean")
    assert within.cov().to_numpy() == pytest.approx(expected, rel=0.1)


def test_each_session_plays_with_its_own_parameters():
    rng, session = np.random.default_rng(0), np.arange(4).repeat(80)
    trials = play(rng, np.zeros((20, 1)), np.where(session % 2, 2.2, -0.5), 320, session=session)
    fit = dr.fit("delta", trials, formulas="~ (1|session)", guessers=False)

    def by_session(table):
        stays = (table["choice"] == table["choice"].shift())[table["reward"].shift() == 1]
        return stays.groupby(table["session"].astype(int)).mean()

    rows = dr.predictive_check(fit, TASK, statistics=by_session, simulations=20).table.query("check == 'statistic'")
    assert rows["observed"].max() - rows["observed"].min() > 0.25
    assert rows["simulated"].tolist() == pytest.approx(rows["observed"].tolist(), abs=0.05)


def test_guessers_are_simulated_as_guessers():
    rng, kind = np.random.default_rng(0), np.repeat(["learner", "random", "one key"], [30, 5, 5])[:, None]
    trials = play(rng, np.zeros((40, 1)), np.where(kind == "learner", 2, -30), 200, kind=kind)
    trials.loc[trials["kind"] == "one key", "choice"] = 2 - (rng.random(1000) < 0.03)
    for task in (TASK, None):
        table = dr.predictive_check(dr.fit("delta", trials), task, by="kind", simulations=30).table
        simulated = table.set_index(["check", "group", "level"])["simulated"].sort_index()
        assert simulated["share of choices", "one key", "2"] == pytest.approx(0.97, abs=0.015)
        assert simulated["repeating a choice after", "random", "a win"] == pytest.approx(0.5, abs=0.02)


def test_another_task_is_noticed_and_the_model_is_not_blamed(trials, tmp_path):
    unreliable = dr.simulate("gng_m1", dr.tasks.GoNoGo(validity=0.6), subjects=10)
    check = dr.predictive_check(dr.fit("gng_m1", unreliable, method="map"), simulations=20)
    assert (check.is_one_step, check.failures) == (True, [])
    assert "People did not play the catalogue's task go_no_go" in check.note
    dr.fit("delta", trials, method="map").report(tmp_path / "report.html", "bandit")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert "seem not to have played that task" in text
    assert "does not reproduce" not in text


def test_the_iowa_task_is_played_with_the_decks_that_people_drew_from(reference_data):
    trials = pd.read_csv(reference_data / "choice" / "igt_ahn2014.txt", sep="\t")
    fit = dr.fit("igt_pvl_decay", trials, method="map", starts=2)
    check = dr.predictive_check(fit, statistics={"gain": lambda t: t["gain"].agg(["min", "max"])}, simulations=5)
    table, first = check.table.set_index(["check", "group", "level"]).sort_index(), trials.query("trial <= 5")
    assert "the decks that these people drew from" in check.note
    assert table.loc[("gain", "control", "min"), "simulated"] == 40
    assert table.loc[("gain", "control", "max"), "upper"] == 170
    good = (first["choice"] > 2).groupby(first["group"]).mean()
    assert table.loc[("good decks by trial", "heroin", "3"), "observed"] == pytest.approx(good["heroin"])
    trials["gain"] += np.arange(len(trials)) % 7  # no longer fixed decks, and not the catalogue's either
    assert "never occur" in dr.predictive_check(dr.fit("igt_pvl_decay", trials, "map", starts=2), simulations=5).note


@pytest.mark.parametrize("structure", ["conditions", "offers"])
def test_a_loaded_fit_of_a_catalogue_model_gets_the_same_check(structure, trials, tmp_path):
    model, missed = dr.variant(dr.model("delta+forgetting", forget_chosen="after"), "mine"), trials["trial"] % 9 == 0
    table = trials.assign(drug=np.where(trials["trial"] > 60, "on", "off"), pts=10 * trials["reward"])
    table.loc[missed, ["choice", "reward"]] = -1
    if structure == "conditions":
        data = dr.read(table, missing=[-1], where="trial > 2", derive={"reward": "pts / 10"})
        fit = dr.fit(model, data, formulas="learning_rate ~ drug + group", fixed={"forgetting": 0.1})
    else:
        table = table.assign(left=1 + table["trial"] % 2, right=2 - table["trial"] % 2)
        fit = dr.fit(model, dr.read(table, missing=[-1], offered="left,right", unscored="trial < 5"), method="map")
    fit.save(tmp_path)
    for task in (None, "reversing_bandit"):
        fresh, loaded = (dr.predictive_check(one, task, simulations=5) for one in (fit, dr.load(tmp_path)))
        pd.testing.assert_frame_equal(fresh.table, loaded.table)


def test_a_loaded_fit_never_runs_the_file_that_it_names(deltarule, trials):
    Path("delta.py").write_text("import deltarule as dr\nclass Mine(type(dr.model('delta'))): pass\n")
    dr.fit("delta.py:Mine", trials, method="map").save("fit")
    Path("delta.py").write_text("raise SystemExit")
    with pytest.raises(dr.InputError, match="only if its model is from the catalogue"):
        dr.predictive_check(dr.load("fit"))


def test_the_two_step_figure_on_published_data(reference_data):
    fit = dr.fit(
        "two_step", dr.read(reference_data / "choice" / "twostep_kool2016.csv", missing=[-1]), method="map", starts=3
    )
    check = dr.predictive_check(fit, simulations=20)
    stay = check.table[check.table["check"] == "repeating the first choice after"]
    assert stay["level"].tolist() == ["rewarded, common", "rewarded, rare", "unrewarded, common", "unrewarded, rare"]
    assert stay["observed"].tolist() == pytest.approx([0.746, 0.701, 0.628, 0.684], abs=0.001)
    assert stay["simulated"].tolist() == pytest.approx(stay["observed"].tolist(), abs=0.04)
    assert "epeating the first choice" in dr.plot_check(check).axes[-1].get_title("left")


def test_a_task_that_does_not_suit_is_refused(trials):
    fit = dr.fit("delta", trials, method="ml")
    with pytest.raises(dr.InputError, match="another number of options"):
        dr.predictive_check(fit, dr.tasks.Bandit([0.1, 0.2, 0.3]))
    with pytest.raises(dr.InputError, match="changes within a subject"):
        dr.predictive_check(fit, "bandit", by="block")


def test_conditions_and_held_values_carry_over_to_checks_and_recovery(trials):
    dosed = trials.assign(drug=np.where(trials["trial"] > 60, "on", "off"))
    fit = dr.fit("delta", dosed, formulas="inverse_temperature ~ drug", fixed={"learning_rate": 0.4})
    check = dr.predictive_check(fit, "reversing_bandit", statistics=lambda t: (t["drug"] == "on").mean(), simulations=5)
    assert check.table.query("check == 'statistic'")["simulated"].tolist() == [0.5, 0.5]
    truth = dr.recover("delta", "bandit", fit, "map", subjects=200, trials=20).estimates
    assert set(truth["parameter"]) == {"inverse_temperature"}
    assert truth["true"].median() == pytest.approx(fit.group["estimate"][0], rel=0.15)

"""`dr.discover`, on studies whose true rule is known."""

import pickle
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_rules import PEOPLE, simulate_awkward_delta, simulate_rule

import deltarule as dr
from deltarule.study.discovery import fitter

FEW = ["stickiness", "forgetting", "bias"]


@pytest.fixture(scope="module")
def sticky():
    people = PEOPLE | {"stickiness": dr.Normal(1.5, 0.4)}
    return simulate_rule(["delta", "stickiness"], subjects=20, trials=100, people=people)


@pytest.fixture(scope="module")
def found(sticky):
    return dr.discover(sticky, mechanisms=FEW, cores=1)


def search(trials, **options):
    return dr.discover(trials, **{"mechanisms": FEW, "ceiling": False, "cores": 1} | options)


@pytest.mark.slow
def test_the_whole_library_is_searched_and_the_true_rule_found():
    found = dr.discover(simulate_rule(["delta", "forgetting"], subjects=30, trials=120), ceiling=False, cores=1)
    assert found.mechanisms == ("delta", "forgetting")
    assert len(found.contributions) > 20
    assert found.contributions.loc["forgetting", "share_of_resamples"] > 0.8
    assert found.contributions.loc["stickiness", "share_of_resamples"] < 0.2


def test_nothing_is_added_for_people_whom_the_group_model_does_not_describe():
    """Without the correlation between rate and temperature, slow values would win in this study."""
    found = search(simulate_awkward_delta(100, 200, seed=3), mechanisms=["slow_values", "lapse"])
    assert found.mechanisms == ("delta",)


def test_a_rival_takes_the_delta_rules_place():
    people = {"earnings_weight": dr.Normal(2, 0.5), "earnings_decay": 0.05}
    trials = simulate_rule(["cumulative_reward"], subjects=20, people=people)
    assert search(trials, mechanisms="cumulative_reward", most_parameters=2).mechanisms == ("cumulative_reward",)


def test_random_choices_give_nothing():
    found = search(simulate_rule([], subjects=20, trials=100))
    assert (found.mechanisms, found.name) == ((), "chance")
    assert found.score == pytest.approx(np.log(0.5)) == found.chance
    assert "none predicts the choices clearly better than chance" in " ".join(found.summary().split())


@pytest.mark.slow
def test_the_held_out_score_is_near_that_of_the_true_values():
    truth = {"learning_rate": 0.3, "inverse_temperature": 4, "stickiness": 1}
    table = dr.simulate("delta+stickiness", "reversing_bandit", truth, 20, 200).assign(test=lambda t: t["trial"] > 150)
    found = search(table, held_out="test", mechanisms="stickiness")
    true_scores = dr.interpret("delta+stickiness", table, truth)["log_likelihood"]
    assert found.score == pytest.approx(true_scores[table["test"]].mean(), abs=0.01)
    assert found.typical["median"].to_dict() == pytest.approx(truth, rel=0.2)
    assert found.held_out.startswith("1,000 choices of 20 subjects")


@pytest.mark.parametrize("marks", ["subject > 16", "trial > 80"])
def test_held_out_trials_have_no_say_in_the_search(sticky, marks):
    table = sticky.astype({"subject": int, "choice": int}).eval(f"test = {marks}")
    spoilt = table.assign(
        choice=table["choice"].mask(table["test"], np.random.default_rng(0).integers(1, 3, len(table))),
        reward=table["reward"].mask(table["test"], table["trial"] % 3 / 2),
    )
    one, other = (
        search(own, held_out="test", mechanisms=["stickiness", "win_stay_lose_shift"]) for own in (table, spoilt)
    )
    pd.testing.assert_series_equal(one.models["search"], other.models["search"], check_exact=True)
    assert one.source == other.source
    assert other.score < other.chance < one.score - 0.1
    assert "no better than chance" in " ".join(other.summary().split())


def test_a_misread_task_is_asked_about_first():
    games = dr.simulate("delta", "bandit", {"learning_rate": 0.1, "inverse_temperature": 8}, subjects=80, trials=30)
    number = games["subject"].astype(int) - 1
    games = games.assign(subject=number // 4, game=number % 4, trial=games.index % 120)
    games["choice"] = games["choice"].astype(int).where(number % 2 == 0, 3 - games["choice"].astype(int))
    with pytest.raises(dr.InputError, match='start afresh whenever "game" changes'):
        search(games)
    assert search(dr.read(games, reset="game"), mechanisms="forgetting").mechanisms == ("delta",)


class Aroused(dr.Mechanism):
    arousal = dr.Param(unit="none")

    def pull(self, trial, last):
        return self.arousal * trial.pupil * last


def test_a_mechanism_that_would_skip_trials_is_refused(sticky):
    with pytest.raises(dr.InputError, match="Aroused needs a value that is missing"):
        search(sticky.assign(pupil=np.where(sticky["trial"] % 9, 1.0, np.nan)), extra=Aroused)


def test_the_rule_is_the_model_that_made_the_data(found, sticky, tmp_path):
    assert found.mechanisms == ("delta", "stickiness")
    found.save(tmp_path)
    values = {"learning_rate": 0.3, "inverse_temperature": 4, "stickiness": 0.7}
    written = dr.log_likelihood(f"{tmp_path / 'model.py'}:Discovered", sticky, values)
    pd.testing.assert_series_equal(written, dr.log_likelihood("delta+stickiness", sticky, values))
    assert "Lau, B., & Glimcher, P. W. (2005)" in found.model.__doc__
    assert "log odds += stickiness x last" in found.model.__doc__
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("optimistic", "from chance to the ceiling", "What each mechanism adds"))


def test_the_ceiling_is_scored_on_the_same_trials(found):
    scores = found.shortfall.scores["log_probability"]
    assert found.held_out.startswith(f"{found.ceiling.n_trials} choices")
    assert scores["Discovered"] == pytest.approx(found.score)
    assert scores["(chance)"] == pytest.approx(found.chance)


def test_any_executor_and_any_number_of_cores_give_the_same(found, sticky):
    with ThreadPoolExecutor(2) as threads:
        pd.testing.assert_frame_equal(search(sticky, executor=threads).models, found.models, check_exact=True)
    pd.testing.assert_frame_equal(search(sticky, cores=2).models, found.models, check_exact=True)


def test_a_search_that_ran_out_of_time_goes_on_as_advised(found, sticky, deltarule, monkeypatch):
    sticky.to_csv("trials.csv", index=False)
    command = ["discover", "trials.csv", "--mechanism", ",".join(FEW), "--no-ceiling", "--no-report", "--out", "out"]
    status, output, _ = deltarule(*command, "--minutes", 1e-9)
    assert (status, "Time ran out" in output) == (0, True)
    assert list(pd.read_csv("out/models.csv")["model"]) == ["delta", "chance"]

    sources, fit = [], fitter.fit_candidate
    monkeypatch.setattr(fitter, "fit_candidate", lambda *order: sources.append(order[1]) or fit(*order))
    status, output, _ = deltarule(*command, re.search(r"same\s+command\s+with\s+(\S+)", output)[1])
    assert (status, "Time ran out" in output) == (0, False)
    assert "Every option is as likely" not in sources[0] + sources[1]  # the first fits were kept
    assert pd.read_csv("out/models.csv")["search"].to_numpy() == pytest.approx(found.models["search"])
    assert sorted(path.name for path in Path("out").glob("*.*") if path.is_dir()) == []

    advice = shlex.split(output.partition("fit it with ")[2], posix=False)
    assert deltarule("fit", "trials.csv", *advice, "--method", "map", "--no-report", "--out", "fit")[0] == 0
    assert "stickiness" in pd.read_csv("fit/Discovered/subjects.csv")


def test_mechanisms_can_be_kept_left_out_or_limited(sticky):
    assert search(sticky, keep="bias").mechanisms == ("delta", "stickiness", "bias")
    assert "stickiness" not in search(sticky, without="stickiness", mechanisms=["stickiness", "bias"]).mechanisms
    assert len(search(sticky, most_parameters=2, mechanisms="stickiness").parameters) <= 2


def test_a_limit_below_the_start_is_raised_as_advised(sticky):
    with pytest.raises(dr.InputError) as refusal:
        search(sticky, most_parameters=1)
    advised = int(re.search(r"most_parameters=(\d+)", str(refusal.value))[1])
    assert search(sticky, most_parameters=advised).mechanisms == ("delta", "stickiness")


class Twin(dr.Mechanism):
    """Stickiness again, which only the spread between people could tell from it."""

    twin = dr.Param(unit="none", default=0)

    def pull(self, last):
        return self.twin * last


def test_parameters_that_cannot_be_told_apart_are_never_both_chosen(sticky):
    found = search(sticky, mechanisms="stickiness", extra=Twin, start="delta+stickiness", keep="stickiness")
    assert found.mechanisms == ("delta", "stickiness")
    assert found.models.loc["delta+stickiness+Twin", "passed_over"] == "stickiness and twin cannot be told apart"


class Doubled(dr.Mechanism):
    one, other = dr.Param(unit="none", default=0), dr.Param(unit="none", default=0)

    def pull(self, last):
        return (self.one + self.other) * last


def test_a_better_model_that_was_passed_over_is_named(sticky):
    found = search(sticky, mechanisms=Doubled, keep="delta")
    assert found.mechanisms == ("delta",)
    assert "delta+Doubled did better" in " ".join(found.summary().split())


MINE = """
import deltarule as dr

START = 0.5

class Mine(dr.Model):
    rate = dr.Param(0, 1)
    last = dr.State(START, per="option")  # values, under a name that mechanisms use too

    def __init__(self, gain=1):
        self.gain = gain

    def step(self, trial):
        choice = trial.choose(self.gain * self.last)
        self.last[choice] += self.rate * (trial.reward - self.last[choice])
"""


def test_a_users_model_is_kept_whole_and_added_to(sticky, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    others = [name for name in dr.mechanisms().index if name not in ("delta", *FEW)]
    found = search(sticky, start=dr.model(str(tmp_path / "mine.py"), gain=4), mechanisms=None, without=others)
    assert (found.name, found.start) == ("Mine+stickiness", "Mine")
    assert "delta and forgetting could not be added to Mine" in " ".join(found.summary().split())
    (tmp_path / "mine.py").unlink()
    found.save(tmp_path, report=False)
    written = dr.log_likelihood(f"{tmp_path / 'model.py'}:Discovered", sticky, {"rate": 0.3, "stickiness": 0.7})
    values = {"learning_rate": 0.3, "inverse_temperature": 4, "stickiness": 0.7, "initial_value": 0.5}
    pd.testing.assert_series_equal(written, dr.log_likelihood("delta+stickiness+initial_value", sticky, values))


def test_a_search_goes_on_from_an_earlier_rule(found, sticky, tmp_path):
    for start in (found.model, found.name, dr.variant("delta", "renamed", free="stickiness")):
        assert search(sticky, start=start, mechanisms=[]).start == "delta+stickiness"
    latest = pickle.loads(pickle.dumps(found))
    for folder in ("first", "second"):
        latest.save(tmp_path / folder, report=False)
        latest = search(sticky, start=f"{tmp_path / folder / 'model.py'}:Discovered", mechanisms=[])
        assert latest.score == pytest.approx(found.score, abs=0.005)
    assert "class Discovered(EarlierEarlierDiscovered)" in latest.source


def test_a_catalogue_model_can_be_added_to(sticky):
    found = search(sticky, start="delta_from_half", mechanisms="stickiness")
    assert found.parameters == ("learning_rate", "inverse_temperature", "added_stickiness")
    assert 'dr.as_class("delta_from_half")' in found.source


@pytest.mark.slow
def test_stimuli_offers_and_sessions_of_few_subjects():
    rng = np.random.default_rng(0)
    offers = np.array([rng.choice(5, 2, replace=False) + 1 for _ in range(1200)])
    table = pd.DataFrame(offers, columns=["left", "right"]).assign(
        subject=np.arange(1200) // 600,
        session=np.arange(1200) // 100,
        stimulus=rng.integers(2, size=1200),
        choice=np.where(rng.random(1200) < 0.8, *offers.T),
        reward=rng.integers(2, size=1200),
    )
    found = search(dr.read(table, offered=["left", "right"]), mechanisms=["side_bias", "stickiness"])
    assert (found.mechanisms, found.part) == (("side_bias",), "session")
    assert found.score == pytest.approx(0.8 * np.log(0.8) + 0.2 * np.log(0.2), abs=0.08)
    played = dr.simulate(found.model, "pairs", {"side_bias": np.log(4)}, subjects=10)
    assert (played["choice"].astype(int) == played["left"].astype(int)).mean() == pytest.approx(0.8, abs=0.04)
    with pytest.raises(dr.InputError, match="State the offers in the reading"):
        search(table, start=dr.model("delta", offered="left,right"), mechanisms="stickiness")


def test_the_advised_fit_reads_the_trials_as_the_search_did(sticky, deltarule):
    table = sticky.assign(gain=2 * sticky["reward"], loss=-1, game=sticky["trial"] > 50).drop(columns="reward")
    table.assign(choice=table["choice"].astype(int).map({1: "cat", 2: "dog"})).to_csv("trials.csv", index=False)
    options = ["--keep", "delta,bias", "--mechanism", "bias", "--reset", "game", "--no-ceiling", "--no-report"]
    advice = shlex.split(deltarule("discover", "trials.csv", *options, "--out", "out")[1].partition("fit it with ")[2])
    assert deltarule("fit", "trials.csv", *advice, "--method", "map", "--no-report", "--out", "fit")[0] == 0
    fitted = dr.load("fit/Discovered").subjects
    net = dr.read(table.assign(reward=table["gain"] - 1), reset="game")
    values = fitted[["learning_rate", "inverse_temperature", "bias[dog]"]].rename(columns={"bias[dog]": "bias[2]"})
    expected = dr.log_likelihood(dr.combine(["delta", "bias"]), net, values)
    assert fitted["log_likelihood"].to_numpy() == pytest.approx(expected.to_numpy())
    assert 'reset=["game"]' in " ".join(Path("out/model.py").read_text().split()).replace("\\", "")
    assert len(dr.simulate("out/model.py:Discovered", "bandit", subjects=2, trials=5)) == 10


def test_added_mechanisms_start_afresh_where_the_start_does(sticky):
    blocks = sticky.assign(block=sticky["trial"] > 50)
    found = search(blocks, start=dr.variant("delta", reset="block"), mechanisms="stickiness", ask=False)
    assert found.reading == {"reset": ["block"]}


def test_rewards_that_never_vary_and_subjects_without_answers_are_noticed(sticky):
    number = sticky["subject"].astype(int)
    table = sticky.assign(reward=1, test=number > 15, choice=sticky["choice"].where(number < 19))
    found = search(table, held_out="test", mechanisms=[], ask=False)
    assert found.held_out.startswith("300 choices of 3 subjects")
    assert "Every reward is the same" in found.summary()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[t["trial"] <= 10], {}, "200 choices to score, which is too few"),
        (lambda t: t[t["subject"].astype(int) <= 6], {}, "6 subjects in 6 sessions, which is too few"),
        (lambda t: t.rename(columns={"choice": "rating"}), {}, "no column of choices"),
        (lambda t: t.assign(test=t["subject"].astype(int) > 5), {"held_out": "test"}, "leaves 5 subjects to search"),
        (
            lambda t: t.assign(rt=0.4 + t.index % 7 / 10),
            {"start": "delta_ddm", "mechanisms": []},
            "makes one choice in a trial",
        ),
        (lambda t: t, {"start": "delta_from_half"}, "forgetting cannot be added to delta_from_half"),
        (lambda t: t, {"keep": "bias", "without": "bias"}, "both kept and left out"),
        (lambda t: t, {"most_parameters": 1}, "has 2 parameters, and the limit is 1"),
        (lambda t: t.assign(reward=np.nan), {}, "it is empty"),
        (lambda t: t, {"mechanisms": "side_bias"}, "side_bias has no place"),
        (lambda t: t, {"minutes": 0}, "give a number above 0"),
    ],
)
def test_what_cannot_be_searched_is_refused(sticky, change, options, message):
    with pytest.raises(dr.InputError, match=message):
        search(change(sticky), **options)


def test_the_better_option_is_not_taken_for_a_side(reference_data):
    table = pd.read_csv(reference_data / "choice" / "pairs_fontanesi2019.csv").query("participant <= 10")
    table = table.assign(
        choice=table["cor_option"].where(table["accuracy"] == 1, table["inc_option"]),
        reward=table["f_cor"].where(table["accuracy"] == 1, table["f_inc"]),
    )
    with pytest.raises(dr.InputError, match="side_bias has no place"):
        dr.combine("side_bias", dr.read(table, offered=["cor_option", "inc_option"]))
    table[["left", "right"]] = np.random.default_rng(0).permuted(table[["cor_option", "inc_option"]], axis=1)
    assert "side_bias" in dr.combine("side_bias", dr.read(table, offered=["left", "right"])).source


@pytest.mark.slow
def test_real_people_forget_and_repeat(reference_data):
    trials = dr.read(reference_data / "choice" / "reversal_zorowitz2023.csv").take(range(100))
    found = search(trials, mechanisms=["forgetting", "stickiness", "initial_value"])
    assert {"forgetting", "stickiness"} <= set(found.mechanisms)
    gain = found.models.loc["delta"]
    assert gain["held_out_difference"] < -2 * gain["held_out_difference_se"]


def test_a_starts_resets_do_not_replace_those_of_the_sessions(sticky):
    table = sticky.assign(session=1 + (sticky["trial"] > 50), game=1)
    start, values = dr.variant("delta", reset="game"), {"learning_rate": 0.3, "inverse_temperature": 4}
    found = search(table, start=start, mechanisms=[], ask=False)
    as_searched = dr.log_likelihood(found.model, dr.read(table, **found.reading), values)
    pd.testing.assert_series_equal(as_searched, dr.log_likelihood(start, table, values))


def test_offers_that_are_stated_as_advised_reach_the_mechanisms():
    model, truth = dr.model("delta+stickiness", offered="left,right"), {"learning_rate": 0.3, "inverse_temperature": 2}
    table = dr.simulate(model, "pairs", truth | {"stickiness": 1.5}, subjects=20)
    with pytest.raises(dr.InputError, match="State the offers in the reading"):
        search(table, start=dr.model("delta", offered="left,right"), mechanisms="stickiness")
    found = search(dr.read(table, offered=["left", "right"]), mechanisms="stickiness")
    assert "stickiness" in found.mechanisms
    assert found.chance == pytest.approx(np.log(0.5))


class SometimesAroused(Aroused):
    def pull(self, trial, last):
        pupil = 0
        if trial.has("pupil"):
            pupil = trial.pupil
        return self.arousal * pupil * last


def test_a_mechanism_that_tests_for_its_column_as_advised_is_found(sticky):
    table = sticky.assign(pupil=np.where(sticky["trial"] % 9, 1.0, np.nan))
    assert "SometimesAroused" in search(table, mechanisms=SometimesAroused).mechanisms

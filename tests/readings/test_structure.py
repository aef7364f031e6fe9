"""Offers, unscored trials and interleaved problems, stated for any model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from misread_studies import change_sides, give_accuracy, interleave
from support import check_model, with_gaps

import deltarule as dr

PRL = {"Apun": 0.2, "Arew": 0.4, "beta": 2}
DELTA = {"learning_rate": 0.3, "inverse_temperature": 2}


def score(model, trials, params, **options):
    return dr.log_likelihood(model, dr.read(trials, **options), params).sum()


@pytest.mark.parametrize("name", ["prl_rp", "prl_ewa", "prl_fictitious", "win_stay_lose_shift", "kalman_bonus"])
@pytest.mark.parametrize("problems", [3, 9])  # in registers, and in memory
def test_problems_are_learnt_as_by_separate_people(name, problems):
    trials = interleave(0, 3, 60)[0].replace({"reward": {0: -1}})
    trials["x"] = np.random.default_rng(0).integers(problems, size=len(trials))
    likelihood = check_model(name, dr.read(trials, columns={"stimulus": "x"}))[0]
    params = dict.fromkeys(likelihood.parameters, 0.4)
    apart = trials.assign(subject=trials["subject"] * 10 + trials["x"])
    assert score(name, trials, params, columns={"stimulus": "x"}) == pytest.approx(score(name, apart, params))


def test_a_trial_without_its_problem_is_passed_over():
    trials = with_gaps(interleave(0, 3, 60)[0], "x")
    check_model("prl_rp", dr.read(trials, columns={"stimulus": "x"}))
    expected = score("prl_rp", trials.dropna(), PRL, columns={"stimulus": "x"})
    assert score("prl_rp", trials, PRL, columns={"stimulus": "x"}) == pytest.approx(expected)


def test_a_model_that_reads_the_stimulus_keeps_its_own_use_of_it():
    class Scaled(dr.Model):
        value = dr.State(0.0, per="option")

        def step(self, trial):
            self.value[trial.choose(self.value * trial.stimulus)] += 0.1 * trial.reward

    trials = interleave(0, 2, 30)[0]
    expected = score(Scaled, trials.rename(columns={"x": "stimulus"}), {})
    assert score(Scaled, trials, {}, columns={"stimulus": "x"}) == pytest.approx(expected)


def test_offers_equal_problems_where_the_pairs_are_fixed():
    trials, right = change_sides(0, 3, 60)
    picture = trials["x"].where(trials["choice"] == "f", trials["y"])
    by_pair = trials.assign(pair=picture // 2, choice=picture % 2)
    expected = score("prl_rp", by_pair, PRL, columns={"stimulus": "pair"})
    assert score("prl_rp", trials, PRL, **right) == pytest.approx(expected)
    assert score("prl_rp", trials.assign(choice=picture), PRL, offered="x,y") == pytest.approx(expected)
    assert score("prl_rp", trials.replace({"f": "x", "j": "Y"}), PRL, offered=["x", "y"]) == pytest.approx(expected)


def test_a_code_for_a_miss_may_also_be_a_pictures_name():
    trials, right = change_sides(0, 3, 60)
    missed = trials["choice"].mask(trials.index % 7 == 0)
    expected = score("delta", trials.assign(choice=missed), DELTA, **right)
    assert score("delta", trials.assign(choice=missed.fillna("0")), DELTA, missing=0, **right) == pytest.approx(
        expected
    )


PICTURES = st.permutations(["a", "A", "7", "-1", "left"])


@given(st.lists(st.tuples(PICTURES, st.sampled_from([0, 1, 2, None])), min_size=1, max_size=12))
def test_the_chosen_option_is_the_one_in_the_keys_slot(rows):
    table = pd.DataFrame([[1, *shown[:3], key] for shown, key in rows], columns=["subject", "x", "y", "z", "choice"])
    trials = dr.read(table, offered={2: "z", 0: "x", 1: "y"})
    labels = [*trials.levels("choice"), None]
    chosen = [labels[code] for code in trials.codes("choice", labels[:-1])]
    assert chosen == [None if key is None else shown[key] for shown, key in rows]


def test_accuracy_beside_the_correct_option():
    trials, right = give_accuracy(0, 3, 60)
    choices = trials.assign(choice=trials["x"].where(trials["choice"] == 1, 1 - trials["x"]))
    assert score("delta", trials, DELTA, **right) == pytest.approx(score("delta", choices, DELTA))


def test_payoffs_give_the_reward_and_the_forgone_one():
    table = pd.DataFrame({"subject": 1, "choice": ["a", "b", None], "first": [1, 2, 3], "second": [10, 20, 30]})
    trials = dr.read(table, payoffs={"b": "second", "a": "first"})
    assert trials.numbers("reward") == pytest.approx([1, 20, np.nan], nan_ok=True)
    assert trials.numbers("forgone_reward") == pytest.approx([10, 2, np.nan], nan_ok=True)


class Among(dr.Model):
    rate = dr.Param(0, 1)
    value = dr.State(0.0, per="option")
    left, middle, right = (dr.Column(levels="option") for _ in range(3))

    def step(self, trial):
        choice = trial.choose(2 * self.value, among=[trial.left, trial.middle, trial.right], lapse=0.1)
        self.value[choice] += self.rate * (trial.reward - self.value[choice])


def test_an_empty_slot_is_not_on_offer(table):
    trials = table("offered-empty-slot")
    check_model(Among, trials)
    scores = dr.interpret(Among, trials, {"rate": 0})["log_likelihood"]
    assert scores.to_numpy() == pytest.approx(-np.log(trials[["left", "middle", "right"]].count(axis=1).to_numpy()))


@pytest.mark.parametrize("name", ["delta+stickiness+kernel_rate+forgone_rate", "delta_ddm", "prl_rp"])
def test_one_option_teaches_like_a_forced_trial(name):
    trials, right = change_sides(0, 3, 40)
    trials = trials.assign(rt=np.random.default_rng(0).uniform(1, 2, len(trials)), forced=trials.index % 5 == 0)
    alone = trials.assign(
        x=trials["x"].mask(trials["forced"] & (trials["choice"] == "j")),
        y=trials["y"].mask(trials["forced"] & (trials["choice"] == "f")),
    )
    marked = check_model(name, dr.read(with_gaps(trials, "choice"), unscored="forced == 1", **right))[2]
    emptied = check_model(name, dr.read(with_gaps(alone, "choice"), **right))[2]
    if "kernel" not in name:  # a kernel also fades for the option that was passed over
        assert emptied == pytest.approx(marked)


def test_unscored_trials_teach():
    trials = dr.simulate("delta_ddm", subjects=2, trials=30).iloc[:, :5]
    params = {"learning_rate": 0.3, "drift_scale": 2, "boundary": 1.5, "non_decision_time": 0.1}
    each = dr.interpret("delta_ddm", trials, params)["log_likelihood"]
    assert score("delta_ddm", trials, params, unscored="trial <= 10") == pytest.approx(each[trials["trial"] > 10].sum())


def test_the_check_replays_each_subjects_offers():
    trials = dr.simulate(dr.model("delta", offered="left,right"), "pairs", {**DELTA, "inverse_temperature": 0.1}, 6)
    trials = trials.assign(**{f"reward_{at}": mean for at, mean in enumerate([36, 40, 50, 54], 1)})
    trials["reward"] = np.array([36, 40, 50, 54])[trials["choice"] - 1]
    fit = dr.fit("delta", dr.read(trials, offered="left,right"), "map")
    share = {"on offer": lambda rows: ((rows["choice"] == rows["left"]) | (rows["choice"] == rows["right"])).mean()}
    check = dr.predictive_check(fit, statistics=share, simulations=4).table
    assert check.query("check == 'on offer'")["simulated"].item() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"offered": "x,y"}, r'not on offer in x or y.\nIf the choice is a side.*offered=\{"f": "x", "j": "y"\}'),
        ({"offered": "f=x,k=y"}, 'found "j", expected f or k'),
        ({"offered": "f=x,y"}, "all with a code or none"),
        ({"offered": "x"}, "Two or more columns"),
        ({"offered": "f=x"}, "needs two options in it"),
        ({"offered": "f=x,j=z"}, 'no column "z"'),
        ({"payoffs": "x,y"}, "needs a column for each"),
        ({"unscored": "z == 1"}, r'unscored="z == 1"\): the table has no column "z"'),
    ],
)
def test_a_reading_that_cannot_hold_is_refused(options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.read(change_sides(0, 2, 30)[0], **options)

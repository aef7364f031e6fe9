"""The options that a model's messages advise lead to the fit of the clean file."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import deltarule as dr

OPTION = re.compile(r"""--[a-z-]+ (?:"[^"]*"|'[^']*'|[^\s"']*[=\d][^\s"']*?(?=[.,;]?(?:\s|$)))""")


def list_advice(message):
    return [shlex.split(option) for option in OPTION.findall(message)]


@pytest.fixture
def follow(fit):
    """Fits a table with the advice that its first attempt got, and returns that fit."""

    def call(trials, which=0, model="delta", *given):
        trials.to_csv("trials.csv", index=False)
        advice = list_advice(fit("trials.csv", *given, model=model))[which]
        result = fit("trials.csv", *given, *advice, *([] if given else ["--method", "map"]), model=model)
        assert not isinstance(result, str), result
        return result

    return call


def assert_same_fit(fit, model, clean, **options):
    expected = dr.fit(model, clean, "map", **options).criteria["log_likelihood"]
    assert fit.criteria["log_likelihood"] == pytest.approx(expected)


def simulate(model, **options):
    return dr.simulate(model, subjects=3, trials=40, **options).filter(regex="^(?!true_)")


@pytest.mark.parametrize("words", [("correct", "wrong"), ("Win", "loss"), ("rewarded", "unrewarded"), ("yes", "no")])
def test_the_winning_word_becomes_1(words, table, follow):
    trials = table("word-reward-inverted")
    won = trials["feedback"] == "correct"
    assert_same_fit(follow(trials.assign(feedback=np.where(won, *words))), "delta", trials.assign(feedback=1 * won))


def test_no_word_is_guessed_where_the_winner_is_not_plain(table):
    trials = table("word-reward-inverted").replace({"correct": "green", "wrong": "red"})
    with pytest.raises(dr.InputError, match="feedback == 'WORD'"):
        dr.fit("delta", trials)


def test_two_step_without_sides(table, follow, fit, case):
    name = "two-step-wrong-column-named"
    assert 'has no column "left_option"' in fit(case(name), model="two_step")
    with_sides = table(name).assign(left_option=1)
    assert_same_fit(follow(table(name), -1, "two_step"), "two_step", with_sides, fixed={"side_stickiness": 0})


@pytest.mark.parametrize(("model", "codes"), [("prl_fictitious", {-1: 0}), ("prl_fictitious", {-1: 1, 1: 2})])
def test_outcomes_are_recoded_in_their_order(model, codes, follow):
    clean = simulate(model)
    column = "outcome" if "outcome" in clean else "reward"
    assert_same_fit(follow(clean.replace({column: codes}), 0, model), model, clean)


def test_a_code_among_outcomes_is_made_missing(follow):
    clean = simulate("ts_par4")
    gaps = clean.index % 9 == 0
    fit = follow(clean.assign(reward=clean["reward"].mask(gaps, 5)), -1, "ts_par4")
    assert_same_fit(fit, "ts_par4", clean.assign(reward=clean["reward"].mask(gaps)))


def test_a_time_too_short_for_the_model(follow):
    clean = simulate("pstRT_ddm")
    column = "RT" if "RT" in clean else "rt"
    given = "--method", "map", "--priors", "hbayesdm"  # which has no contaminants to take the press
    fit = follow(clean.assign(**{column: clean[column].mask(clean.index == 5, 0.05)}), 0, "pstRT_ddm", *given)
    assert_same_fit(fit, "pstRT_ddm", clean.drop(index=5), priors="hbayesdm")


def test_a_code_among_ratings_is_made_missing(follow, tmp_path):
    (tmp_path / "model.py").write_text(
        "import deltarule as dr\nclass Sure(dr.Model):\n    a = dr.Param(0, None)\n"
        "    def step(self, trial):\n        trial.observe('rating', dr.Beta(self.a, 2))\n"
    )
    clean = pd.DataFrame({"subject": 1, "rating": [0.2, 0.5, np.nan, 0.6, 0.4]})
    fit = follow(clean.fillna(3), 0, "model.py:Sure", "--method", "map")
    assert_same_fit(fit, "model.py:Sure", clean)


def test_the_task_of_pairs_needs_the_offers(deltarule):
    command = ["simulate", "--model", "delta", "--task", "pairs", "--subjects", 2, "--out", "pairs.csv"]
    assert deltarule(*command, *list_advice(deltarule(*command)[2])[0])[0] == 0
    trials = dr.read("pairs.csv", offered="left,right")  # which refuses a choice that was not on offer
    assert len(trials) == 480


def test_a_column_derived_from_the_choice_may_be_the_choice(case, fit):
    derived = [
        "--derive",
        "shape=where(choice==0,left,right)",
        "--column",
        "choice=shape",
        "--set",
        "offered=left,right",
    ]
    assert_same_fit(
        fit(case("side-coded"), *derived, "--method", "map"),
        "delta",
        dr.read(case("side-coded"), offered="0=left,1=right"),
    )

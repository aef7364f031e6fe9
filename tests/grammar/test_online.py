"""Evaluation, online learning and constraint demotion, against Praat's results and closed forms."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import ndtr

import deltarule as dr
from deltarule import grammar

THREE_TO_ONE = pd.DataFrame([["x", "a", 3, 0], ["x", "b", 1, 1]], columns=["input", "output", "frequency", "C"])
STEADY = {"stages": 1, "plasticity_noise": 0}


def tableau(marks, frequencies=0):
    labels = pd.DataFrame({"input": "x", "output": range(len(marks)), "frequency": frequencies})
    return pd.concat([labels, pd.DataFrame(marks).add_prefix("C")], axis=1)


def test_praats_distributions(grammars):
    goldens = pd.read_csv(grammars / "goldens/praat_distributions.csv").rename(columns={"output": "candidate"})
    for (name, strategy, noise), golden in goldens.groupby(["grammar", "strategy", "noise"]):
        both = golden.merge(grammar.predict(grammars / "praat" / name, theory=strategy, noise=noise).predictions)
        expected, tolerance = (both["count"] / both["trials"], 0.01) if noise else (both["exact"], 1e-8)
        assert len(both) == len(golden)
        assert list(both["predicted"]) == approx(list(expected), abs=tolerance), (name, strategy, noise)


def test_closed_forms():
    pair = tableau([[1, 0], [0, 2]])
    for theory, weights, expected in [
        ("stochastic_ot", [100, 102.7], ndtr(2.7 / 8**0.5)),
        ("stochastic_ot", [140, 100], ndtr(-40 / 8**0.5)),
        ("noisy_hg", [3, 2], ndtr(1 / (2 * 5**0.5))),
    ]:
        result = grammar.predict(pair, weights, theory)
        assert (result.probabilities[0], result.evaluation.samples) == (approx(expected, rel=1e-10, abs=0), 0)
    assert grammar.predict(tableau([[1, 1, 0], [0, 0, 1]]), 5, "stochastic_ot").probabilities[0] == approx(1 / 3)
    assert grammar.predict(pair, [2, 0], "maxent", temperature=2).probabilities[0] == approx(1 / (1 + math.e))


@given(st.integers(0, 10**6), st.sampled_from([3, 64, 65, 200]), st.sampled_from([1, 1000]))
def test_stochastic_ot_averages_over_rankings(seed, size, levels):
    marks = np.random.default_rng(seed).integers(-levels, 2 * levels + 1, (size, 3))
    expected = np.zeros(size)
    for order in itertools.permutations(range(3)):
        wins = (marks[:, order] == min(marks[:, order].tolist())).all(axis=1)
        expected += wins / wins.sum() / 6
    found = grammar.predict(
        grammar.read(tableau(marks), sign="positive"), 100, "stochastic_ot", samples=10_000, seed=seed
    ).probabilities
    assert found == approx(expected, abs=0.025)
    assert not found[expected == 0].any()


@given(st.integers(0, 10**6), st.sampled_from(["ot", "hg", "linear_ot", "positive_hg", "maxent"]), st.integers(2, 5))
def test_the_learner_errs_as_often_as_predicted_even_with_ties(seed, theory, size):
    random = np.random.default_rng(seed)
    tableaux, weights = grammar.read(tableau(random.integers(0, 2, (size, 4)), range(size))), random.integers(1, 4, 4)
    frozen = grammar.learn(tableaux, theory, 10_000, seed, noise=0, initial=weights, plasticity=1e-30)
    assert 1 - frozen.record.errors.sum() / 10_000 == approx(frozen.accuracy, abs=0.025)


def test_an_attested_candidate_that_never_wins():
    result = grammar.predict(tableau([[0, 1], [1, 0], [1, 1]], [5, 5, 1]), 100, "stochastic_ot")
    assert result.log_likelihood == -math.inf
    assert 'never chosen in 100,000 samples: "2"' in result.warnings[0]


def test_praats_single_steps(grammars):
    for case in json.loads((grammars / "goldens/praat_steps.json").read_text()):
        arguments = [case[key] for key in ("before", "adult", "learner", "strategy", "rule")]
        settings = {
            "plasticity": case["plasticity"],
            "plasticities": case["constraint_plasticity"],
            "leak": case["leak"],
        }
        settings["fixed"] = [(higher - 1, lower - 1) for higher, lower in case["fixed"]]
        if case["expected"] is None:
            with pytest.raises(dr.InputError, match="nothing to demote"):
                grammar.update(*arguments, **settings)
        else:
            assert grammar.update(*arguments, **settings) == approx(case["expected"], abs=1e-9), case


def test_symmetric_one_moves_any_one_constraint():
    found = {tuple(grammar.update([0] * 3, [1, 0, 1], [0, 2, 1], "hg", "symmetric_one", seed=at)) for at in range(30)}
    assert found == {(-1, 0, 0), (0, 2, 0), (0, 0, 0)}


def test_praats_parsing_steps(grammars):
    from deltarule.grammar.files.praat import add_frequencies, read_objects

    stress = grammar.read(grammars / "praat/metrics.OTGrammar")
    for case in json.loads((grammars / "goldens/praat_parsing_steps.json").read_text()):
        heard = read_objects(f'"ooTextFile" "Distributions" 1 "" 1 "{case["overt"]}" 1', "heard", None)
        learnt = grammar.learn(add_frequencies(stress, heard), "ot", 1, initial=case["before"], **STEADY)
        assert list(learnt.weights) == case["after"]


@given(st.lists(st.tuples(st.floats(-9, 9), st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=5))
def test_the_gla_is_sga_with_weights_and_takes_signs_in_ot(constraints):
    weights, observed, produced = np.array(constraints).T
    for theory in ("maxent", "hg"):
        assert list(grammar.update(weights, observed, produced, theory, plasticity=0.1)) == list(
            dr.sga_update(weights, 0.1, -observed, -produced)
        )
    assert grammar.update(weights, observed, produced, "ot") == approx(weights + np.sign(produced - observed))


@pytest.mark.parametrize("rule", ["symmetric", "sga"])
def test_maxent_learners_reach_the_batch_optimum(rule):
    learnt = grammar.learn(THREE_TO_ONE, "maxent", 100_000, rule=rule, runs=10)
    assert learnt.weights["C"] == approx(math.log(3), abs=0.03)


def test_sga_steps_by_the_exact_expectation():
    learnt = grammar.learn(tableau([[0], [1], [2]], [1, 0, 0]), "maxent", 1, rule="sga", plasticity=0.1, **STEADY)
    assert learnt.weights["C0"] == approx(0.1)


def test_sampled_parses_climb_the_hidden_likelihood(grammars):
    settings = {"initial": [1, 2, 3], "plasticity": 1e-9, "stages": 1}
    learnt = grammar.learn(grammars / "hgr/stress_hidden.txt", "maxent", 400_000, **settings)
    assert (learnt.values - [1, 2, 3]) / 1e-9 / 200_000 == approx([-0.193757, 0.193757, 0.084719], abs=0.01)


def test_parsing_variants():
    rows = [["x", "a", "(a", 1, 1, 0], ["x", "a", "a)", 1, 0, 1]]
    either = pd.DataFrame(rows, columns=["input", "output", "hidden", "frequency", "A", "B"])
    for parsing, errors in [("best", 0), ("fresh_noise", 0.5), ("sampled", 0.5), ("overt", 0)]:
        theory = "maxent" if parsing in ("sampled", "overt") else "stochastic_ot"
        learnt = grammar.learn(either, theory, 10_000, parsing=parsing, plasticity=1e-9)
        assert learnt.record.errors.sum() / 10_000 == approx(errors, abs=0.02)


def test_chewing():
    wrong = tableau([[1, 0], [0, 1]], [1, 0])
    assert list(grammar.learn(wrong, "ot", 1, initial=[105, 100], chews=9, **STEADY).weights) == [102, 103]
    hopeless = pd.DataFrame([["x", "a", "a", 1, 1, 0], ["x", "b", "b", 0, 0, 1], ["x", "c", "c", 0, 0, 0]])
    hopeless.columns = ["input", "output", "hidden", "frequency", "A", "B"]
    assert list(grammar.learn(hopeless, "ot", 1, rule="edcd", initial=[2, 1], chews=3, **STEADY).weights) == [2, 1]


@pytest.mark.parametrize("theory", ["stochastic_ot", "noisy_hg", "maxent"])
def test_finnish_on_praats_schedule(theory, grammars):
    learnt = grammar.learn(grammars / "otsoft/finnish_genitive.txt", theory, runs=5)
    assert learnt.runs["mean_error"].between(0.04, 0.05).all()
    assert learnt.history.iloc[-1].to_dict() == learnt.weights.to_dict()
    assert not any("still moving" in warning for warning in learnt.warnings)


@pytest.mark.parametrize(
    ("theory", "rule", "accuracy", "values", "within"),
    [
        ("stochastic_ot", "symmetric", (0.55, 0.72), [5600] * 5, 100),
        ("stochastic_ot", "magri", (0.999, 1), [107, 95, 85, 75, 63], 2),
        ("stochastic_ot", "demotion_only", (0.999, 1), [100, 88, 77, 67, 56], 2),
        ("stochastic_ot", "edcd", (0.87, 0.91), None, None),
        ("noisy_hg", "symmetric", (0.999, 1), [100, 100, 100, 106, 94], 2),
    ],
)
def test_paters_chain(theory, rule, accuracy, values, within, grammars):
    learnt = grammar.learn(grammars / "otsoft/pater_chain.txt", theory, 100_000, rule=rule, runs=20, **STEADY)
    assert accuracy[0] <= learnt.accuracy <= accuracy[1]
    assert list(learnt.weights) == (approx(values, abs=within) if values else sorted(learnt.weights, reverse=True))
    assert any("still moving" in warning for warning in learnt.warnings) == (accuracy[1] < 0.8)


def test_fixed_rankings_and_the_floor_hold_throughout():
    tableaux = tableau([[1, 0], [0, 1]], [1, 0])
    history = grammar.learn(tableaux, data=2000, fixed="C0 >> C1", initial={"C0": 101}).history
    assert (history["C0"] > history["C1"]).all()
    assert grammar.learn(tableaux, "maxent", 2000, nonnegative=True).history["C0"].min() == 0
    with pytest.raises(dr.InputError, match="form a cycle"):
        grammar.learn(tableaux, fixed=["C0 >> C1", ("C1", "C0")])


def test_a_seed_gives_one_result_on_any_number_of_cores():
    tableaux = tableau(np.eye(3), [3, 2, 1])
    one, two, other = (grammar.learn(tableaux, data=999, seed=s, runs=4, cores=c) for s, c in [(1, 1), (1, 2), (2, 2)])
    assert one.runs.equals(two.runs)
    assert one.runs["C0"].nunique() == 4
    assert not one.history.equals(other.history)
    assert list(one.estimates["sd"]) == approx(list(one.runs[["C0", "C1", "C2"]].std()))


def test_recursive_constraint_demotion(grammars):
    for name, golden in json.loads((grammars / "goldens/rcd.json").read_text()).items():
        ranking = grammar.rank(grammars / name, most_frequent=True)
        found = ranking.consistent, ranking.strata, ranking.unranked, len(ranking.tied), len(ranking.unexplained)
        assert found == tuple(golden.values())
        if ranking.consistent:
            assert grammar.predict(grammars / name, ranking.weights, "stochastic_ot").accuracy == approx(1)


def test_demotion_reports_what_it_cannot_do():
    ranking = grammar.rank(tableau([[1, 1, 0], [2, 0, 0], [0, 2, 0], [0, 0, 1]], [1, 0, 0, 0]))
    assert (ranking.strata, ranking.unranked, list(ranking.unexplained["rival"])) == (
        [["C2"]],
        ["C0", "C1"],
        ["1", "2"],
    )
    with pytest.raises(dr.InputError, match='several attested outputs for "x"'):
        grammar.rank(THREE_TO_ONE)

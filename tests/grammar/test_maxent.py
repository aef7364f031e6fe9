"""Batch fits, against golden values, closed forms and a linear program."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special

import deltarule as dr
from deltarule import grammar


def frame(marks, counts):
    """From arrays of (inputs, candidates, constraints) and (inputs, candidates)."""
    inputs, candidates = np.indices(np.shape(counts)).reshape(2, -1)
    labels = pd.DataFrame({"input": inputs, "output": candidates, "frequency": np.ravel(counts)})
    return pd.concat([labels, pd.DataFrame(np.reshape(marks, (len(labels), -1))).add_prefix("C")], axis=1)


def test_golden_fits(grammars):
    shares = pd.read_csv(grammars / "goldens/maxent_probabilities.csv", keep_default_na=False, na_values={"p_ml": ""})
    for name, golden in json.loads((grammars / "goldens/maxent_fits.json").read_text()).items():
        tableaux = grammar.read(grammars / name)
        fit = grammar.fit(tableaux)
        assert fit.converged, name
        found = list(fit.weights.index), len(tableaux.inputs), len(tableaux.candidates), fit.rank, len(fit.vanishing)
        assert found == tuple(
            golden[key] for key in ("constraints", "inputs", "candidates", "rank", "vanishing_candidates")
        )
        expected = [math.nan if golden[key] is None else golden[key] for key in ("loglik", "aic", "aicc", "bic")]
        assert [fit.log_likelihood, fit.aic, fit.aicc, fit.bic] == approx(expected, abs=1e-6, nan_ok=True), name
        assert grammar.fit(tableaux, allow_negative=True).log_likelihood == approx(golden["loglik_unbounded"], abs=1e-6)
        assert (np.isinf(fit.weights).any(), np.isfinite(fit.weights).all()) == (
            golden["separated"],
            golden["weights_unique"],
        )
        if golden["weights_unique"]:
            assert [*fit.weights, *fit.estimates["se"]] == approx(golden["weights"] + golden["se"], abs=1e-5)
        for prior in golden["priors"]:
            held = grammar.fit(tableaux, prior["sigma"], prior_mean=prior["mu"])
            assert [held.log_likelihood, held.objective] == approx([prior["loglik"], prior["objective"]], abs=1e-6)
            assert list(held.weights) == approx(prior["weights"], abs=1e-5), name
        own = shares[shares["file"] == name].rename(columns={"output": "candidate"})
        for column, result in (("p_ml", fit), ("p_sigma1", grammar.fit(tableaux, 1))):
            both = own.merge(result.predictions, on=["input", "candidate"]).dropna(subset=column)
            assert len(both) == own[column].count() > 0
            assert np.abs(both["predicted"] - both[column]).to_numpy().max() < 1e-5, name


def test_priors(grammars):
    assert grammar.fit(grammars / "csv/base.csv", 1).estimates["se"].iloc[0] == approx(0.718180, abs=1e-6)
    fit = grammar.fit(grammars / "csv/onsets_4.csv", [1, 1, 0.1, 1], prior_mean=[2, 0, 0, 1])
    assert list(fit.weights) == approx([1.170511, 0.829489, 0.249958, 0.889434], abs=1e-6)
    for bias in ("csv/sample_bias.csv", "otsoft/sample_bias.txt"):
        assert grammar.fit(grammars / "csv/sample.csv", grammars / bias).log_likelihood == approx(-1.444646, abs=1e-6)
    as_variances = grammar.fit(grammars / "csv/sample.csv", prior_variance=grammars / bias)
    assert as_variances.objective == approx(grammar.fit(grammars / "csv/sample.csv", 10**0.5).objective)
    with pytest.raises(dr.InputError, match=r'line 1: .* has no constraint "Constraint1"'):
        grammar.fit(grammars / "csv/base.csv", grammars / bias)


def test_the_grammar_tools_published_output(grammars):
    text = (grammars / "goldens/russian_prepositions.grammar_tool_output.txt").read_text()
    fit = grammar.fit(grammars / "otsoft/russian_prepositions.txt", prior_variance=100_000)
    assert list(fit.weights) == approx(list(map(float, re.findall(r"100000.0\)\t(\S+)", text))), abs=0.01)
    predicted = [float(line.split("\t")[3]) for line in text.split("Predicted:")[1].strip().splitlines()]
    assert list(fit.predictions["predicted"]) == approx(predicted, abs=4e-5)
    assert "not whole numbers" in fit.warnings[-1]


def test_only_a_difference_is_determined():
    marks = [[[1, 0, 0], [0, 1, 0]], [[0, 0, 0], [0, 0, 1]], [[0, 0, 0], [1, 0, 0]], [[2, 0, 0], [0, 2, 0]]]
    fit = grammar.fit(frame(marks, [[10, 30], [5, 0], [0, 0], [0, 0]]))
    assert list(fit.estimates["status"]) == ["undetermined", "undetermined", "diverges"]
    assert list(fit.weights) == approx([math.nan, math.nan, math.inf], nan_ok=True)
    assert fit.estimates["se"].isna().all()
    assert list(fit.combinations.loc["C0 - C1"]) == approx([math.log(3), math.sqrt(1 / 10 + 1 / 30)])
    assert list(fit.predictions["predicted"]) == approx([0.25, 0.75, 1, 0, math.nan, math.nan, 0.1, 0.9], nan_ok=True)


def test_a_test_item_is_predicted_where_the_limit_entails_it():
    marks = [[[0, 1, 0], [1, 0, 0]], [[0, 1, 0], [2, 0, 0]], [[0, 2, 0], [1, 0, 0]], [[0, 0, 0], [0, 0, 1]]]
    fit = grammar.fit(frame(marks, [[1, 0], [0, 0], [0, 0], [0, 0]]))
    assert list(fit.probabilities) == approx([1, 0, 1, 0] + [math.nan] * 4, nan_ok=True)


@pytest.mark.parametrize("counts", [[1, 3], [2, 2]])
def test_the_bound_can_settle_twin_constraints(counts):
    fit = grammar.fit(frame([[[0, 0], [1, 1]]], [counts]))
    assert (list(fit.weights), set(fit.estimates["status"])) == ([0, 0], {"at bound"})


@pytest.mark.parametrize(("unit", "offset", "tokens"), [(1e-5, 0, 1), (1e6, 0, 1e-6), (1, 1e8, 1e12)])
def test_units_and_offsets_do_not_matter(unit, offset, tokens):
    fit = grammar.fit(frame([[[offset], [offset + unit]]], [[3 * tokens, tokens]]))
    assert (fit.weights.iloc[0] * unit, fit.converged) == (approx(math.log(3)), True)


def test_a_dominant_candidate_keeps_its_digits():
    assert grammar.predict(frame([[[0], [1]]], [[1, 0]]), [37], "maxent").log_likelihood == approx(
        -math.exp(-37), abs=0, rel=1e-9
    )


def vanishing_by_linear_program(marks, counts, bounded):
    gaps = (marks - marks[np.arange(len(marks)), counts.argmax(axis=1), None]).reshape(counts.size, -1)
    unseen, width = counts.ravel() == 0, gaps.shape[1]
    bounds = [(0 if bounded else None, None)] * width + [(0, 1 if one else 0) for one in unseen]
    rows = np.hstack([-gaps, np.eye(len(gaps))])
    goal = np.r_[np.zeros(width), -np.ones(len(gaps))]
    return optimize.linprog(goal, rows, 0 * unseen, rows[~unseen], 0 * unseen[~unseen], bounds).x[width:] > 0.5


def plain_fit(marks, counts, bounded):
    def loss(weights):
        logs = special.log_softmax(-marks @ weights, axis=1)
        return -(counts * logs).sum(), np.tensordot(counts - counts.sum(axis=1, keepdims=True) * np.exp(logs), marks, 2)

    bounds, options = optimize.Bounds(0 if bounded else -np.inf, np.inf), {"ftol": 1e-15, "gtol": 1e-9}
    return optimize.minimize(loss, np.zeros(marks.shape[2]), jac=True, bounds=bounds, options=options)


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.booleans())
def test_random_tableaux(seed, bounded):
    random = np.random.default_rng(seed)
    marks = random.poisson(0.6, random.integers([1, 2, 1], [9, 6, 12]))
    counts = random.multinomial(random.integers(1, 9), random.dirichlet([0.4] * marks.shape[1], len(marks)))
    fit, plain = grammar.fit(frame(marks, counts), allow_negative=not bounded), plain_fit(marks, counts, bounded)
    assert fit.converged
    assert list(fit.probabilities == 0) == list(vanishing_by_linear_program(marks, counts, bounded))
    assert fit.log_likelihood == approx(-plain.fun, abs=1e-5)
    known = np.isfinite(fit.values)
    assert fit.values[known] == approx(plain.x[known], abs=1e-3)


@pytest.mark.parametrize("tokens", [1, 20])
def test_a_large_sparse_problem(tokens):
    random = np.random.default_rng(0)
    marks = random.poisson(0.15, (4000, 5, 60))
    counts = random.multinomial(tokens, special.softmax(-marks @ random.normal(0.7, 0.6, 60), axis=1))
    marks[:, :, 0] = (counts == 0) & (random.random(counts.shape) < 0.001)  # rare, and never violated by a winner
    fit, plain = grammar.fit(frame(marks, counts)), plain_fit(marks, counts, True)
    assert (fit.converged, fit.weights["C0"], len(fit.vanishing)) == (True, math.inf, marks[:, :, 0].sum())
    assert fit.values[1:] == approx(plain.x[1:], abs=1e-5)


def test_hidden_structure(grammars):
    path = grammars / "hgr/stress_hidden.txt"
    found = [grammar.predict(path, weights, "maxent").log_likelihood for weights in ([0, 0, 0], [1, 1, 1], [1, 2, 3])]
    assert found == approx([-1.386294, -1.006409, -0.518931], abs=1e-6)
    slope = grammar.fit(path).solution.problem.evaluate(np.array([1.0, 2, 3])).gradient
    assert slope == approx([-0.193757, 0.193757, 0.084719], abs=1e-6)
    assert (grammar.fit(path).log_likelihood, grammar.fit(path).weights["Trochee"]) == (approx(0, abs=1e-9), math.inf)
    fit = grammar.fit(path, 1)
    assert list(fit.weights) == approx([0, 0.04538, 0.40551], abs=1e-5)
    assert [fit.log_likelihood, *fit.starts] == approx([-1.201789] + [-1.285038] * 20, abs=1e-6)


def test_comparisons(grammars):
    names = "onsets_2", "onsets_4", "farsi_gouskova_simple", "farsi_gouskova_simple_split", "farsi_fleischhacker"
    two, four, simple, split, other = (grammar.fit(grammars / f"csv/{name}.csv") for name in names)
    test = grammar.likelihood_ratio_test(two, four)
    assert (test.statistic, test.degrees_of_freedom) == approx((60.335259, 2), abs=1e-6)
    assert test.p_value == approx(7.913e-14, rel=1e-3, abs=0)
    test = grammar.likelihood_ratio_test(simple, split)
    assert (test.statistic, test.degrees_of_freedom, test.p_value) == approx((1.562475, 1, 0.211303), abs=1e-6)
    table = grammar.compare({"split": split, "simple": simple})
    assert table["aic_weight"].to_dict() == approx({"simple": (w := special.expit(1 - 1.562475 / 2)), "split": 1 - w})
    for pair, message in [((four, two), "not nested"), ((split, other), "not nested"), ((two, split), "differ at")]:
        with pytest.raises(dr.InputError, match=message):
            grammar.likelihood_ratio_test(*pair)


def test_cross_validation(grammars):
    table = grammar.cross_validate(grammars / "csv/onsets_4.csv", [10, 1])
    assert table[["prior_sd", "held_out"]].to_numpy() == approx(
        np.array([[1, -234.836896], [10, -239.083836]]), abs=1e-6
    )


def test_leaving_out_each_token():
    table = grammar.cross_validate(frame([[[0], [1]]], [[4, 2]]), 1e5, folds=6, hold_out="tokens")
    assert table["held_out"][0] == approx(4 * math.log(3 / 5) + 2 * math.log(1 / 5))

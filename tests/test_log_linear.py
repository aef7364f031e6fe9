"""Properties 29 to 35 of docs/theorems.md."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

import deltarule as dr
from deltarule.log_linear import gradient, hessian, log_likelihood, probabilities

weights = arrays(float, 2, elements=st.floats(-2, 2))
tables = arrays(np.uint8, (3, 2), elements=st.integers(0, 4))
candidates = st.integers(0, 2)
counts = st.integers(0, 255)


def climbed(update, rates, chains, sign=-1, share=0.25):
    """Independent learners' weights, for two candidates with 0 and 1 violations. The second has this `share`."""
    rng, weight = np.random.default_rng(0), np.zeros(chains)
    for rate in rates:
        observed, chance = 1.0 * (rng.random(chains) < share), dr.logistic(-weight)
        if update is dr.gla_update:
            weight = update(weight, rate, *(observed, rng.random(chains) < chance)[::sign])
        else:
            weight = update(weight, rate, sign * observed, sign * chance)
    return weight


@given(st.floats(-10, 10), st.floats(0, 2), counts, counts)
def test_29_gla_is_sga(weight, rate, observed, hypothesis):
    step = dr.gla_update(weight, rate, np.uint8(observed), np.uint8(hypothesis))
    assert step == dr.sga_update(weight, rate, observed, hypothesis) == weight + rate * (observed - hypothesis)
    assert dr.gla_update(weight, rate, observed, observed) == weight


def test_29_example():
    assert dr.gla_update(1, 0.1, np.uint64(0), np.uint64(2)) == approx(0.8, rel=1e-12)


@given(weights, tables, candidates)
def test_30_the_sampled_step_is_unbiased(theta, features, observed):
    shares = probabilities(theta, features)
    sampled = shares @ [dr.gla_update(theta, 0.1, features[observed], row) for row in features]
    assert sampled == approx(dr.sga_update(theta, 0.1, features[observed], shares @ features), abs=1e-12)
    assert sampled == approx(theta + 0.1 * gradient(theta, features, observed), abs=1e-12)


@given(weights, tables.filter(lambda table: (table[0] != table[1]).any()))
def test_31_a_step_on_penalties_favours_what_was_observed(penalties, violations):
    features = -1.0 * violations
    after = dr.sga_update(penalties, 0.01, features[0], features[1])
    assert (after == dr.gla_update(penalties, 0.01, violations[1], violations[0])).all()
    assert np.divide(*probabilities(after, features)[:2]) > np.divide(*probabilities(penalties, features)[:2])


def test_31_the_wrong_sign_runs_away():
    rates = 1 / (10 + np.arange(3000) / 10)
    assert climbed(dr.gla_update, rates, 200).mean() == approx(math.log(3), abs=0.02)
    assert climbed(dr.gla_update, rates, 200, sign=1).mean() < -5


@given(weights, tables, candidates, arrays(float, 3, elements=st.floats(-2, 2)))
def test_32_the_gradient_matches_central_differences(theta, features, observed, offsets):
    sides = [[log_likelihood(theta + h * e, features, observed, offsets) for e in np.eye(2)] for h in (1e-5, -1e-5)]
    assert gradient(theta, features, observed, offsets) == approx(np.subtract(*sides) / 2e-5, abs=1e-7)


def test_32_and_34_example():
    features, offsets = [0, 1, 2], [0.5, 0, -0.5]
    assert log_likelihood(0.3, features, 1, offsets) == approx(-1.111901, abs=1e-6)
    assert gradient(0.3, features, 1, offsets) == approx(0.132452, abs=1e-6)
    assert hessian(0.3, features, offsets) == approx(-0.653524, abs=1e-6)
    assert log_likelihood(0.3, [2], 0) == gradient(0.3, [2], 0) == 0


@given(weights, tables, st.lists(candidates, min_size=1, max_size=8))
def test_33_the_batch_gradient_is_a_difference_of_means(theta, features, data):
    scores = np.exp(features @ theta)
    expected = approx(features[data].mean(axis=0) - scores @ features / scores.sum(), abs=1e-12)
    assert np.mean([gradient(theta, features, one) for one in data], axis=0) == expected
    assert gradient(theta, features, data) == expected


@given(weights, weights, tables, candidates)
def test_34_concavity(a, b, features, observed):
    ends = log_likelihood(a, features, observed) + log_likelihood(b, features, observed)
    assert log_likelihood((a + b) / 2, features, observed) >= ends / 2 - 1e-12
    curvature = hessian(a, features)
    assert curvature == approx(-np.cov(features.T, aweights=probabilities(a, features), ddof=0), abs=1e-12)
    assert np.linalg.eigvalsh(curvature).max() <= 1e-12


def test_35_shrinking_steps_converge():
    early, late = (climbed(dr.sga_update, 8 / (10 + np.arange(steps)), 200) for steps in (200, 3200))
    assert late.mean() == approx(math.log(3), abs=0.01)
    assert late.std() == approx(early.std() / 4, rel=0.25)  # the error falls as the root of the steps


def test_35_a_constant_step_keeps_fluctuating():
    weight = climbed(dr.gla_update, [0.1] * 600, 2000)
    assert (weight.mean(), weight.std()) == approx((1.12, 0.32), abs=0.02)


def test_35_separated_data_drive_the_weight_up_without_end():
    grown = [climbed(dr.sga_update, [1.0] * steps, 1, share=0)[0] for steps in (100, 1000)]
    assert grown == approx(np.log([100, 1000]), abs=0.05)


def test_35_redundant_features_leave_the_weights_to_the_start():
    features = np.array([[0, 0], [1, 1]])
    for start in (0.0, 3.0):
        theta = np.array([start, 0.0])
        for _ in range(100):
            theta = dr.sga_update(theta, 1, [0.75, 0.75], probabilities(theta, features) @ features)
        assert probabilities(theta, features) == approx([0.25, 0.75])
        assert theta[0] - theta[1] == approx(start)


def test_35_hidden_structure_is_not_concave():
    def of_either_parse(weight):
        return math.log(probabilities(weight, [-1, 1, 0])[:2].sum())

    assert of_either_parse(0) < (of_either_parse(-1) + of_either_parse(1)) / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dr.sga_update(0, -0.1, 1, 0), "rate is -0.1"),
        (lambda: dr.sga_update(math.nan, 0.1, 1, 0), "weight is nan"),
        (lambda: dr.sga_update([0, 0], 0.1, [1, 2, 3], 0), "shape"),
        (lambda: dr.sga_update(0, 1e300, 1e300, 0), "diverges"),
        (lambda: dr.gla_update(0, 0.1, -1, 0), "observed is -1"),
        (lambda: dr.gla_update(0, 0.1, 1, 0.5), "whole numbers"),
        (lambda: log_likelihood(0, [0, 1], 2), "from 0 to 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(dr.InputError, match=message):
        call()

"""Ratings as intervals, and how their scale is found."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import check_model, random_trials, with_gaps

import deltarule as dr
from deltarule.language.ratings import find_scale


class Rater(dr.Model):
    level, noise = dr.Param(), dr.Param(0, None)

    def __init__(self, scale=None):
        self.scale = scale

    def step(self, trial):
        trial.observe("rating", dr.Rating(self.level, self.noise, self.scale))


def rate(*ratings):
    return pd.DataFrame({"subject": 1, "rating": ratings})


@given(st.floats(-30, 40), st.floats(-3, 4).map(np.exp))
def test_probabilities_are_the_normals_intervals_and_add_up_to_one(mean, sd):
    ratings = np.arange(1, 7.5, 0.5)
    edges = (np.r_[-np.inf, ratings[1:] - 0.25, np.inf] - mean) / sd
    near, far = np.where(edges[:-1] > -edges[1:], [edges[:-1], edges[1:]], [-edges[1:], -edges[:-1]])
    expected = stats.norm.logsf(near) + np.log(-np.expm1(stats.norm.logsf(far) - stats.norm.logsf(near)))
    found = dr.Rating(mean, sd, (1, 7, 0.5)).log_density(ratings)
    assert found == pytest.approx(expected, abs=1e-8)
    assert special.logsumexp(found) == pytest.approx(0, abs=1e-10)


def test_compiled_values_gradients_and_draws():
    check_model(Rater, with_gaps(random_trials(rating=lambda rng, rows: rng.integers(0, 11, rows)), "rating"))
    drawn = dr.simulate(Rater((1, 5)), dr.Task, {"level": 3.8, "noise": 1.5}, subjects=100, trials=200)["rating"]
    chances = np.diff(stats.norm.cdf([-np.inf, 1.5, 2.5, 3.5, 4.5, np.inf], 3.8, 1.5))
    assert stats.chisquare(np.bincount(drawn)[1:], chances * len(drawn)).pvalue > 0.001


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [
        ([0, 10, 3, 7, np.nan], (0, 10, 1)),
        ([1, 9, 9, 5], (1, 9, 1)),
        ([0, 25, 50, 100], (0, 100, 25)),
        ([-1, -0.3, 0.1 + 0.2, 1], (-1, 1, 0.1)),
        ([0, 1 / 3, 2 / 3, 1], (0, 1, 1 / 3)),
        ([0, 0, np.pi / 4, np.e / 4, 1, 1], (0, 1, 0.001)),  # a slider that people push to its ends
        ([4, 4], (3, 5, 1)),
        (np.random.default_rng(0).normal(size=50), None),
    ],
)
def test_the_scale_is_found(ratings, scale):
    assert find_scale(None, np.array(ratings, float)) == (scale and pytest.approx(scale))


def test_a_stated_scale_moves_the_open_ends_and_refuses_what_is_beyond_them():
    values, normal = {"level": 4, "noise": 2}, stats.norm(4, 2)
    assert dr.log_likelihood(Rater, rate(2, 3), values).item() == pytest.approx(normal.logcdf(2.5) + normal.logsf(2.5))
    inner = np.log(np.diff(normal.cdf([1.5, 2.5, 3.5]))).sum()
    assert dr.log_likelihood(Rater("0,10"), rate(2, 3), values).item() == pytest.approx(inner)
    with pytest.raises(dr.InputError, match=r'needs a rating from 0 to 10.*missing={"rating": "11"}'):
        dr.log_likelihood(Rater((0, 10)), rate(2, 3, 11), values)
    advised = dr.read(rate(2, 3, 11), missing={"rating": "11"})
    assert dr.log_likelihood(Rater((0, 10)), advised, values).item() == pytest.approx(inner)


@pytest.mark.parametrize("scale", [10, (10, 0), (0, 10, 3), (0, 10, 0), "wide", (0, np.inf), (1, 2, 3, 4)])
def test_a_scale_that_is_none_is_refused(scale):
    with pytest.raises(dr.InputError, match="the lowest rating and the highest"):
        dr.model("rescorla_wagner", scale=scale)


def test_numbers_on_no_scale_are_normal():
    numbers = np.random.default_rng(0).normal(size=30)
    found = dr.log_likelihood(Rater, rate(*numbers), {"level": 0.5, "noise": 2}).item()
    assert found == pytest.approx(stats.norm.logpdf(numbers, 0.5, 2).sum())

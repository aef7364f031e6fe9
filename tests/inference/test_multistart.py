import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deltarule as dr
from deltarule.core import progress
from deltarule.inference.search_space import SearchSpace
from deltarule.language.links import Link


def read_people(file, column, count):
    trials = pd.read_csv(file, sep="\t")
    return dr.read(trials[trials[column].isin(trials[column].unique()[:count])])


def score_ridges(x, y):
    """A broad peak of 0 in the middle, and a higher one on the bound x = 1 that few starts lead to."""
    return np.maximum(-4 * (x - 0.4) ** 2 - 4 * (y - 0.5) ** 2, 1 - 2000 * (1 - x) - 30 * (y - 0.8) ** 2)


def score_ripples(x, y):
    """Thousands of narrow peaks, of heights that follow no order."""
    return 5 * (np.sin(300 * x) * np.sin(310 * y) + np.sin(517 * x + 1) * np.sin(701 * y)) - 20


def fit_surface(score, **options):
    class Surface(dr.Model):
        x, y = dr.Param(0, 1), dr.Param(0, 1)

        def step(self, trial):
            # A normal density at its mean is 1 / (sd sqrt(2 pi)).
            trial.observe("z", dr.Normal(0.0, np.exp(-score(self.x, self.y)) / np.sqrt(2 * np.pi)))

    return dr.fit(Surface, pd.DataFrame({"subject": 1, "z": [0.0, 0.0]}), method="ml", **options)


def test_a_higher_maximum_on_a_bound_is_found_although_few_starts_lead_to_it():
    best = fit_surface(score_ridges, starts=6).subjects.iloc[0]
    assert best[["x", "y", "log_likelihood"]].tolist() == pytest.approx([1, 0.8, 2], abs=1e-5)
    assert best["converged"]


def test_a_best_that_was_found_by_luck_is_not_converged_and_the_advice_improves_it():
    fit = fit_surface(score_ripples)
    assert not fit.subjects["converged"].item()
    assert "many maxima" in fit.subjects["note"].item()
    starts = int(re.search(r"starts=(\d+)", " ".join(fit.warnings))[1])
    default, longer = (
        sum(fit_surface(score_ripples, seed=seed, **options).criteria["log_likelihood"] for seed in range(3))
        for options in ({}, {"starts": starts})
    )
    assert longer > default


def test_a_small_corner_of_possible_values_is_found():
    class Cornered(dr.Model):
        p = dr.Param(0, 1)

        def step(self, trial):
            trial.require(abs(self.p - 0.3) < 0.02)
            trial.choose(probabilities=[1 - self.p, self.p], options=[0, 1])

    fit = dr.fit(Cornered, pd.DataFrame({"subject": 1, "choice": [1] * 3 + [0] * 7}), method="ml")
    assert fit.subjects["p"].item() == pytest.approx(0.3)
    assert fit.subjects["converged"].item()


@pytest.mark.parametrize(("lapse", "is_converged"), [(dr.Param(0, 1), False), (0.0, True)])
def test_the_best_step_of_a_staircase_is_not_vouched_for(lapse, is_converged):
    """With lapses the best rule is the plane that sorts most trials rightly, which is NP-hard to find."""

    class Plane(dr.Model):
        weight, slips = dr.Param(per=4), lapse

        def step(self, trial):
            logit = sum(self.weight[at] * trial[f"x{at}"] for at in range(4))
            trial.choose([0, logit], options=[0, 1], lapse=self.slips)

    rng = np.random.default_rng(0)
    trials = pd.DataFrame(rng.normal(size=(100, 4))).add_prefix("x")
    trials = trials.assign(subject=1, choice=1 * ((trials.sum(axis=1) > 0) ^ (rng.random(100) < 0.3)))
    assert dr.fit(Plane, trials, method="ml").subjects["converged"].item() == is_converged


@pytest.mark.slow
def test_real_people_reach_the_optimum_of_a_far_longer_search(reference_data):
    data = read_people(reference_data / "choice" / "igt_steingroever2015.txt", "subjID", 100)
    default, longer = (
        dr.fit("igt_pvl_delta", data, method="ml", **options).subjects["log_likelihood"]
        for options in ({}, {"starts": 50, "seed": 1})
    )
    assert (default > longer - 0.1).mean() >= 0.99


def test_narrow_peaks_beside_a_diverging_filter_are_found(reference_data):
    data = read_people(reference_data / "hbayesdm" / "hgf_ibrb_exampleData.txt", "subjID", 6)
    likelihood, rng = dr.Likelihood("hgf_ibrb", data), np.random.default_rng(0)
    grid = rng.uniform([0, -10, -15, 0], [2, 0, 0, 4], (20_000, 4))
    highest = np.nanmax(likelihood.value(np.broadcast_to(grid, (6, *grid.shape))), axis=1)
    subjects = dr.fit("hgf_ibrb", data, method="ml").subjects
    assert (subjects["log_likelihood"] > highest).all()
    # The first person's searches nearly all agree on a smooth peak, and yet a spike is 2 higher.
    assert not subjects["converged"].any()


def test_a_rugged_search_does_not_depend_on_the_cores_and_reports_steady_progress():
    trials, reports = dr.simulate("delta", "bandit", subjects=30, trials=200), []
    alone = dr.fit("delta+lapse+stickiness", trials, method="ml", cores=1)
    with progress.reporting_to(lambda *report: reports.append(report)):
        shared = dr.fit("delta+lapse+stickiness", trials, method="ml", cores=3)
    pd.testing.assert_frame_equal(alone.subjects, shared.subjects, check_exact=True)
    shares = [done / total for title, done, total in reports if title == "Fitting subjects"]
    assert shares == sorted(shares)
    assert len(set(shares)) > 5


@given(st.integers(0, 10**6), st.floats(0.01, 100))
def test_magnifying_multiplies_each_distance_from_an_open_ranges_bound(seed, factor):
    space = SearchSpace([Link(0.0, 1.0), Link(2.0), Link(None, 1.0), Link()], [1, 3, 0.5, 2], 0.02)
    positions, anchors = space.spread_starts(np.random.default_rng(seed).random((5, 4))), np.array([0, 2, 1, 0])
    magnified = space.magnify(positions, np.full(5, factor))
    before = space.to_natural(positions) - anchors
    assert space.to_natural(magnified) - anchors == pytest.approx(before * [1, factor, factor, factor])
    assert space.measure_weights(positions) == pytest.approx(np.abs(before / space.sizes) * [0, 1, 1, 1])

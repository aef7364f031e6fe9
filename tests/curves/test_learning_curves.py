import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.signal import lfilter

import deltarule as dr
from deltarule.display.style import pick_visible


def test_constant_reward_follows_the_closed_form():
    assert dr.learning_curve(np.ones(30), 0.2) == approx(1 - 0.8 ** np.arange(30), rel=1e-12)


@pytest.mark.parametrize("trials", [0, 1, 50, 25_001])
def test_a_sweep_matches_a_linear_filter_and_the_running_mean(trials):
    outcomes, rates = np.random.default_rng(0).normal(size=trials), np.linspace(0, 1, 11)
    curves = dr.learning_curve(outcomes, [*rates, "mean"], initial=2)
    assert curves.shape == (12, trials)
    for rate, curve in zip(rates, curves, strict=False):
        np.testing.assert_allclose(curve, 2 + lfilter([0, rate], [1, rate - 1], outcomes - 2), atol=1e-12)
    np.testing.assert_allclose(curves[-1], np.r_[2, outcomes.cumsum() / np.arange(1, trials + 1)][:-1], atol=1e-12)


@pytest.mark.parametrize("rate", [0.37, "mean"])
def test_short_and_long_curves_agree_to_the_last_digit(rate):
    outcomes = np.random.default_rng(1).normal(size=30_000)
    assert (dr.learning_curve(outcomes, rate, 0.3)[:100] == dr.learning_curve(outcomes[:100], rate, 0.3)).all()


@given(st.floats(0, 1), st.floats(0, 1) | st.just("mean"), st.floats(-1, 2))
def test_theory_matches_every_possible_run(win_rate, rate, initial):
    runs = np.array(list(itertools.product([0, 1], repeat=5)))
    chances = np.where(runs, win_rate, 1 - win_rate).prod(axis=1)
    curves = np.array([dr.learning_curve(run, rate, initial) for run in runs])
    mean = chances @ curves
    assert dr.expected_curve(win_rate, rate, 5, initial) == approx(mean, abs=1e-12)
    assert dr.curve_variance(win_rate, rate, 5) == approx(chances @ (curves - mean) ** 2, abs=1e-12)
    assert dr.curve_error(win_rate, rate, 5, initial) == approx(chances @ (curves - win_rate) ** 2, abs=1e-12)


def test_the_stationary_variance_is_that_of_a_long_run():
    curves = dr.learning_curve(dr.slot_machine(0.7, 400_000), [0.1, 0.5])[:, 200:]
    assert curves.mean(axis=1) == approx(0.7, abs=0.003)
    assert curves.var(axis=1) == approx(dr.stationary_variance(0.7, [0.1, 0.5]), rel=0.03)
    assert dr.stationary_variance(0.7, "mean") == 0


@given(st.floats(0, 1), st.integers(1, 60), st.floats(0, 1))
def test_no_rate_beats_the_best(win_rate, trials, initial):
    grid = np.linspace(0, 1, 101)
    best = [dr.best_rate(win_rate, trials, initial, final=final) for final in (False, True)]
    errors = dr.curve_error(win_rate, [*best, *grid], trials + 1, initial)
    assert errors[0, :-1].mean() <= errors[:, :-1].mean(axis=1).min() + 1e-12
    assert errors[1, -1] <= errors[:, -1].min() + 1e-12


def test_the_best_rate_for_one_outcome_is_the_win_rate():
    assert dr.best_rate(0.7, 1, final=True) == approx(0.7)  # it minimises (1 - r)^2 0.49 + r^2 0.21


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], 1.5), "learning_rate is 1.5; .* at most 1"),
        (([1], [0.1, -0.1]), "is -0.1"),
        (([1], np.nan), "is nan"),
        (([1], "median"), "mean"),
        (([1, np.nan], 0.1), r"outcomes\[1\] is nan"),
        ((["win"], 0.1), "must be numbers"),
        (([[1, 0]], 0.1), "shape"),
        (([1e308, -1e308], 1), "Rescale"),
        ((np.ones(100_000), np.zeros(3000)), "limit"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(dr.InputError, match=message):
        dr.learning_curve(*arguments)


def test_the_figure_shows_the_curves_and_the_win_rate_and_leaves_matplotlib_alone():
    before, outcomes = matplotlib.rcParams.copy(), dr.slot_machine(0.7, 50)
    lines = {line.get_label(): line for line in dr.plot_curves(outcomes, [0.1, "mean"], win_rate=0.7).axes[0].lines}
    assert (lines["rate 0.1"].get_ydata() == dr.learning_curve(outcomes, 0.1)).all()
    assert lines["running mean"].get_ydata()[-1] == approx(outcomes[:-1].mean())
    assert list(lines["true win rate 0.7"].get_ydata()) == [0.7, 0.7]
    assert matplotlib.rcParams.copy() == before


def test_a_long_series_is_thinned_without_losing_its_peaks():
    values = np.zeros(100_003)
    values[[777, 55_555]] = 1, -1
    assert {0, 777, 55_555, 100_002} <= set(shown := pick_visible(values))
    assert len(shown) < 4000


def test_the_command_draws_once(deltarule, tmp_path):
    status, out, _ = deltarule("curves", "--rate", "0.01:0.99:0.07", "--rate", "mean", "--out", "c.png")
    assert (status, (tmp_path / "c.png").read_bytes()[:4]) == (0, b"\x89PNG")
    assert "0.99" in out
    assert "--force" in deltarule("curves", "--out", "c.png")[2]


@pytest.mark.parametrize(
    "content",
    [
        b"1\n0\n1\n",
        b"1, 0, 1",
        b"\xef\xbb\xbf1\r\n0\r\n\r\n1",
        b"won\n1\n0\n1\n",
        b"Trial;Outcome;rt\n2;0;0,5\n1;1;0,4\n3;1;1\n",
    ],
)
def test_outcomes_come_from_a_file_however_it_was_saved(deltarule, tmp_path, content):
    (tmp_path / "wins.csv").write_bytes(content)
    assert deltarule("curves", "--outcomes", "wins.csv", "--rate", 0.5, "mean", "--out", "c.csv")[0] == 0
    assert pd.read_csv("c.csv").to_numpy().tolist() == [[1, 1, 0, 0], [2, 0, 0.5, 1], [3, 1, 0.25, 0.5]]


def test_one_subject_is_picked_from_a_study(deltarule, tmp_path):
    (tmp_path / "study.csv").write_text("subject,reward\n1,1\n1,0\n2,0\n2,NA\n")
    command = ("curves", "--outcomes", "study.csv", "--out", "c.csv")
    assert """--where "subject == '1'\"""" in deltarule(*command)[2]
    assert "line 5" in deltarule(*command, "--where", "subject == '2'")[2]
    assert deltarule(*command, "--where", "subject == '1'")[0] == 0
    assert pd.read_csv("c.csv")["outcome"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "bad", ["--rate 2", "--rate -0.1", "--rate 1:0:0.1", "--win-rate 70", "--trials 0", "--outcomes no"]
)
def test_the_command_refuses_bad_input(deltarule, tmp_path, bad):
    status, out, errors = deltarule("curves", *bad.split(), "--out", "c.png")
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert bad.split()[1] in errors


def test_curves_never_replace_their_outcomes(deltarule, tmp_path):
    (path := tmp_path / "curves.csv").write_text("1\n0\n")
    assert "which they come from" in deltarule("curves", "--outcomes", path, "--out", "curves.csv", "--force")[2]
    with pytest.raises(dr.InputError, match="which they come from"):
        dr.curves.compare_rates(0.5, path).save(tmp_path, force=True)
    assert path.read_text() == "1\n0\n"

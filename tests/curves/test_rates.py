"""Rates that change from trial to trial."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import deltarule as dr


@pytest.mark.parametrize("rate", [lambda t: 1 / t, "1/t", "t^-1", lambda t: np.where(t > 0, 1 / t, 0)])
def test_one_over_t_gives_the_running_mean(rate):
    assert dr.learning_curve([1, 0, 1, 1], rate) == approx([0, 1, 0.5, 2 / 3])


@pytest.mark.parametrize("trials", [0, 40, 25_000])
def test_schedules_mix_with_constants_and_match_a_plain_loop(trials):
    outcomes, expected = np.random.default_rng(0).normal(size=trials), [0.3]
    for trial, outcome in enumerate(outcomes, start=1):
        expected.append(expected[-1] + max(0.1, 1 / math.sqrt(trial)) * (outcome - expected[-1]))
    rates = [lambda t: max(0.1, 1 / math.sqrt(t)), 0.2, "max(0.1, 1/sqrt(t))", "mean", lambda t: 1 / t]
    curves = dr.learning_curve(outcomes, rates, 0.3)
    np.testing.assert_allclose(curves[[0, 2]], [expected[:-1]] * 2, atol=1e-12)
    assert (curves[1] == dr.learning_curve(outcomes, 0.2, 0.3)).all() and (curves[3] == curves[4]).all()


@given(st.floats(0, 1), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_a_schedule_s_theory_matches_every_possible_run(win_rate, rates):
    def schedule(trial):
        return rates[trial - 1]

    runs = np.array(list(itertools.product([0, 1], repeat=4)))
    chances = np.where(runs, win_rate, 1 - win_rate).prod(axis=1)
    curves = np.array([dr.learning_curve(run, schedule, 0.2) for run in runs])
    assert dr.expected_curve(win_rate, schedule, 4, 0.2) == approx(chances @ curves, abs=1e-12)
    assert dr.curve_error(win_rate, schedule, 4, 0.2) == approx(chances @ (curves - win_rate) ** 2, abs=1e-12)


@pytest.mark.parametrize(
    ("rate", "message"),
    [
        (lambda t: t / 2, "is 1.5 at t = 3"),
        ("t/2", "is 1.5 at t = 3"),
        (lambda t: 1 / (t - 1), "fails at t = 1: division by zero"),
        (lambda: 0.1, "gets the trial's number"),
        (lambda t: None, "is None at t = 1"),
        ("1/(t-1)", "t from 1|at t = 1"),
        ("open('t')", "A formula has t"),
    ],
)
def test_a_bad_schedule_is_refused(rate, message):
    with pytest.raises(dr.InputError, match=message):
        dr.learning_curve([1, 0, 1], rate)


def test_the_command_takes_a_formula(deltarule, tmp_path):
    (tmp_path / "wins.txt").write_text("1 0 1 1")
    status, out, _ = deltarule("curves", "--outcomes", "wins.txt", "--rate", "1/t", "min(0.5, 2/t)", "--out", "c.csv")
    assert status == 0 and "min(0.5, 2/t)" in out
    assert pd.read_csv("c.csv")["rate_1/t"].tolist() == approx([0, 1, 0.5, 2 / 3])


def test_each_schedule_gets_its_own_line():
    figure = dr.plot_curves([1, 0, 1], [lambda t: 1 / t, lambda t: 0.5], win_rate=0.7)
    lines = {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}
    assert [lines[f"rate schedule {at}"][-1] for at in (1, 2)] == [0.5, 0.25]

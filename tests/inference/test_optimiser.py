import _thread
import threading
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import deltarule as dr
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.optimiser import maximise, maximise_objective

LOWER, UPPER = np.array([0.0, 0.0]), np.array([1.0, 50.0])


def make_objective(subjects, trials, cores):
    """Subjects of unequal lengths, so that the lanes' order is not the problems'."""
    table = dr.simulate("delta", "reversing_bandit", subjects=subjects, trials=trials)
    table = table[table["trial"] > pd.factorize(table["subject"])[0] * 7 % 30]
    return ScoredModel(dr.model("delta"), dr.read(table), cores).natural


def check_bounded_quadratic(seed, size):
    rng = np.random.default_rng(seed)
    matrix, target = rng.normal(size=(size + 3, size)), rng.normal(size=size + 3) * 3

    def function(points, _):
        residuals = points @ matrix.T - target
        return -(residuals**2).sum(axis=1) / 2, -residuals @ matrix

    maxima = maximise(function, rng.uniform(-1, 1, (5, size)), -np.ones(size), np.ones(size), 1e-7)
    assert maxima.converged.all()
    assert maxima.values == pytest.approx(-optimize.lsq_linear(matrix, target, (-1, 1), method="bvls").cost, abs=1e-8)


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_bounded_quadratics_are_solved(seed, size):
    check_bounded_quadratic(seed, size)


@pytest.mark.parametrize("size", [9, 33])
def test_problems_wider_than_a_register_are_solved(size):
    check_bounded_quadratic(0, size)


def rosenbrock(points, _):
    return -optimize.rosen(points.T), -np.array([optimize.rosen_der(point) for point in points])


def test_a_curved_valley_is_followed_and_running_out_of_steps_is_not_convergence():
    arguments = rosenbrock, np.array([[-1.2, 1.0], [2.0, -2.0]]), np.full(2, -5), np.full(2, 5), 1e-8
    assert maximise(*arguments).points == pytest.approx(1, abs=1e-6)
    assert not maximise(*arguments, steps=5).converged.any()


def test_a_search_backs_away_from_what_has_no_value_and_cannot_start_there():
    def function(points, _):
        with np.errstate(all="ignore"):
            return np.log(points[:, 0]) - 10 * points[:, 0], 1 / points - 10

    maxima = maximise(function, np.array([[0.9], [-1.0]]), np.array([-5]), np.array([5]), 1e-9)
    assert maxima.points.ravel() == pytest.approx([0.1, -1])
    assert maxima.converged.tolist() == [True, False]
    assert maxima.values[1] == -np.inf


def test_a_function_that_returns_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="for points"):
        maximise(lambda points, _: (points[:, 0], points[:1]), np.zeros((3, 2)), LOWER, UPPER, 1e-6)


@pytest.mark.parametrize(("cores", "count"), [(1, 3), (1, 200), (3, 200)])
def test_the_compiled_search_takes_the_same_steps_as_one_through_python(cores, count):
    objective, rng = make_objective(40, 100, cores), np.random.default_rng(0)
    subjects, starts = rng.integers(40, size=count), rng.uniform(LOWER, UPPER, (count, 2))
    compiled = maximise_objective(objective, subjects, starts, LOWER, UPPER, 1e-6)
    plain = maximise(lambda x, problems: objective.value_and_grad(x, subjects[problems]), starts, LOWER, UPPER, 1e-6)
    np.testing.assert_array_equal(compiled.points, plain.points)
    assert compiled.values == pytest.approx(objective.values(compiled.points, subjects), rel=1e-12)


@pytest.mark.parametrize("cores", [1, 2])
def test_ctrl_c_is_heard_at_once_and_stops_every_thread(cores):
    objective, count, pressed = make_objective(2, 20_000, cores), 50_000, []
    starts = np.random.default_rng(0).uniform(LOWER, UPPER, (count, 2))

    def press():
        pressed.append(time.process_time())
        _thread.interrupt_main()

    timers = iter([threading.Timer(0.1, press)])

    def start_once(_):
        for timer in timers:  # every thread reports
            timer.start()

    with pytest.raises(KeyboardInterrupt):
        maximise_objective(objective, np.arange(count) % 2, starts, LOWER, UPPER, 1e-6, report=start_once)
    time.sleep(0.3)
    assert time.process_time() - pressed[0] < 0.2


def test_a_failure_in_a_helping_thread_stops_the_search():
    objective, count, begun = make_objective(2, 20_000, cores=2), 5_000, []

    def fail_in_helper(share):
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError
        begun.append(share)

    starts = np.random.default_rng(0).uniform(LOWER, UPPER, (count, 2))
    with pytest.raises(MemoryError):
        maximise_objective(objective, np.arange(count) % 2, starts, LOWER, UPPER, 1e-6, report=fail_in_helper)
    assert max(begun, default=0) < 0.5

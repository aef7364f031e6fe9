"""The first-passage distribution, against its defining series and its closed-form moments."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from support import check_model, random_trials, with_gaps

import deltarule as dr


class Diffusion(dr.Model):
    drift = dr.Param()
    boundary = dr.Param(0, None)
    delay = dr.Param(0, dr.smallest("rt"))
    start = dr.Param(0, 1)

    def step(self, trial):
        trial.observe(("choice", "rt"), dr.Wiener(self.drift, self.boundary, self.delay, self.start))


def by_images(time, is_second, drift, boundary, start):
    """The method of images, with far more terms than it needs."""
    drift, distance = (drift, boundary * (1 - start)) if is_second else (-drift, boundary * start)
    time, images = np.asarray(time)[..., None], distance + 2 * boundary * np.arange(-30, 31)
    terms = images / np.sqrt(2 * np.pi * time**3) * np.exp(-(images**2) / (2 * time))
    return (terms * np.exp(drift * distance - drift**2 * time / 2)).sum(axis=-1)


@given(st.floats(0.003, 1.5), st.booleans(), st.floats(-4, 4), st.floats(0.5, 3), st.floats(0.03, 0.97) | st.just(0.5))
def test_the_density_is_the_full_series(standard_time, is_second, drift, boundary, start):
    time = standard_time * boundary**2
    found = dr.Wiener(drift, boundary, 0.0, start).log_density((is_second, time))
    assert found == pytest.approx(np.log(by_images(time, is_second, drift, boundary, start)), abs=1e-10)


@pytest.mark.parametrize(
    ("drift", "boundary", "start"), [(0, 1.5, 0.5), (1.2, 2, 0.5), (-0.8, 1, 0.9), (2, 1.5, 0.05), (12, 3, 0.3)]
)
def test_draws_have_that_density(drift, boundary, start):
    params = {"drift": drift, "boundary": boundary, "delay": 0.2, "start": start}
    trials = dr.simulate(Diffusion, dr.Task(), params, subjects=100, trials=1000)
    grid = np.geomspace(1e-5, 30, 20_000)
    for choice in (1, 2):
        mass = integrate.cumulative_trapezoid(by_images(grid, choice == 2, drift, boundary, start), grid, initial=0)
        times = trials["rt"][trials["choice"] == choice] - 0.2
        assert len(times) / len(trials) == pytest.approx(mass[-1], abs=0.005)
        if len(times) > 100:
            assert stats.kstest(np.interp(times, grid, mass / mass[-1]), "uniform").pvalue > 0.002


def test_compiled_values_and_gradients_with_gaps():
    trials = random_trials(options=2, rt=lambda rng, rows: 0.91 + rng.gamma(1, 0.2, rows))
    check_model(Diffusion, with_gaps(trials, "choice", "rt"))


def test_a_response_before_the_non_decision_time_is_impossible():
    trials = pd.DataFrame({"subject": 1, "choice": [1, 2], "rt": [0.3, 0.6]})
    params = {"drift": 1, "boundary": 1, "delay": 0.3, "start": 0.5}
    assert dr.log_likelihood(Diffusion, trials, params).item() == -np.inf
    with pytest.raises(dr.InputError, match=r'dr\.Wiener needs a response time above 0.*missing={"rt": "-1"}'):
        dr.log_likelihood(Diffusion, trials.assign(rt=[-1, 0.6]), params)
    advised = dr.log_likelihood(Diffusion, dr.read(trials.assign(rt=[-1, 0.6]), missing={"rt": "-1"}), params)
    assert advised.item() == dr.log_likelihood(Diffusion, dr.read(trials[1:], options=[1, 2]), params).item()


def test_it_needs_two_columns():
    class OneColumn(dr.Model):
        def step(self, trial):
            trial.observe("rt", dr.Wiener(1, 1))

    with pytest.raises(dr.InputError, match="scores two columns together"):
        dr.Likelihood(OneColumn, pd.DataFrame({"subject": 1, "choice": [1, 2], "rt": [0.3, 0.6]}))

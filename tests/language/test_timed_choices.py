"""Races, drift variability and contaminants, against SciPy, numerical integration and their own simulations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support import check_model, random_trials, with_gaps

import deltarule as dr
from deltarule.language.distributions import NumpyNoise

TIMES = st.floats(-5, 4.5).map(np.exp)  # from 7 ms to 90 s
PROCESSES = {
    "race": dr.Race([1.0, 2.5, 0.0], [1.2, 1.5, 0.8], 0.2),
    "race against the drift": dr.Race([-0.8, 1.5], 1.0, 0.2),
    "win all": dr.WinAllRace([[2.0, 3.0], [1.0, 2.5], [-0.3, 1.5]], 1.3, 0.2),
    "ballistic": dr.LBA([1.0, 2.5, -1.5], 1.5, 0.7, 0.2, [1.0, 0.6, 1.2]),
    "varying drift": dr.Wiener(1.0, 1.8, 0.2, 0.4, drift_sd=1.5),
    "contaminated": dr.Contaminated(dr.Race([1.0, 2.5, 0.5], 1.2, 0.2), 0.2),
}


def log_integral(log_function, low, high):
    """By Gauss-Legendre quadrature on pieces that shrink towards both ends, where a far tail has all its mass."""
    shares = special.expit(np.linspace(-30, 30, 601))
    edges, (nodes, weights) = low + (high - low) * np.r_[0, shares, 1], np.polynomial.legendre.leggauss(12)
    halves = np.diff(edges)[:, np.newaxis] / 2
    return special.logsumexp(log_function(edges[:-1, np.newaxis] + halves * (nodes + 1)), b=halves * weights)


def log_wald(time, drift, threshold):
    return stats.levy.logpdf(time, scale=threshold**2) + drift * threshold - drift**2 * time / 2


def log_running(time, drift, threshold):
    """The mass of paths that are still below the threshold, by the method of images."""

    def log_paths(gap):
        free = stats.norm.logpdf(threshold - gap, drift * time, np.sqrt(time))
        return free + np.log(-np.expm1(-2 * threshold * gap / time))

    return log_integral(log_paths, 0, threshold + max(-drift * time, 0) + 12 * np.sqrt(time))


def compile_density(make, choice, time, options):
    """The log density from the compiled model, which has its own error function."""

    class Timed(dr.Model):
        one = dr.Param()

        def step(self, trial):
            trial.observe(("choice", "rt"), make(self.one))

    table = pd.DataFrame({"subject": np.arange(len(time)), "choice": choice, "rt": time})
    return dr.Likelihood(Timed, dr.read(table, options=range(options))).value(np.ones((len(time), 1)))


@given(TIMES, st.lists(st.floats(-3, 8), min_size=2, max_size=5), st.floats(0.3, 3), st.integers(0, 4))
def test_a_race_is_a_passage_times_the_others_survival(time, drifts, threshold, choice):
    choice %= len(drifts)
    losers = sum(log_running(time, drift, threshold) for at, drift in enumerate(drifts) if at != choice)
    found = dr.Race(drifts, threshold).log_density((choice, time))
    assert found == pytest.approx(log_wald(time, drifts[choice], threshold) + losers, abs=1e-8)


def test_a_race_matches_scipys_inverse_gaussian():
    time, (first, second) = np.geomspace(0.02, 20, 50), (stats.invgauss(1 / (1.5 * v), scale=1.5**2) for v in (1, 3))
    found = dr.Race([1, 3], 1.5, 0.25).log_density((0, time + 0.25))
    assert found == pytest.approx(first.logpdf(time) + second.logsf(time), abs=1e-8)


@given(st.floats(-3.5, 2).map(np.exp), st.lists(st.floats(-1, 5), min_size=6, max_size=6), st.integers(0, 2))
def test_an_option_wins_when_its_last_racer_finishes(time, drifts, choice):
    teams, expected = np.reshape(drifts, (3, 2)), 0.0
    for at, team in enumerate(teams):
        done = [log_integral(lambda t, drift=drift: log_wald(t, drift, 1.2), 0, time) for drift in team]
        if at == choice:
            expected += np.logaddexp(*(log_wald(time, team[k], 1.2) + done[1 - k] for k in (0, 1)))
        else:
            expected += np.logaddexp(log_running(time, team[0], 1.2), done[0] + log_running(time, team[1], 1.2))
    assert dr.WinAllRace(teams.tolist(), 1.2).log_density((choice, time)) == pytest.approx(expected, abs=1e-8)


@given(TIMES, st.floats(-3, 6), st.floats(-3, 6), st.floats(0.05, 1.5), st.floats(0.01, 1.5), st.floats(0.3, 2))
def test_the_ballistic_accumulator_is_an_average_over_starting_points(time, first, second, reach, gap, sd):
    winner, loser = (stats.truncnorm(-drift / sd, np.inf, drift, sd) for drift in (first, second))
    density = log_integral(lambda way: winner.logpdf(way / time) + np.log(way / time**2), gap, gap + reach)

    def log_slower(slope):  # it is still running if it had further to go than slope x time
        return loser.logpdf(slope) + np.log(np.minimum(gap + reach - slope * time, reach).clip(1e-300))

    edges = np.minimum([0, gap / time, (gap + reach) / time], max(second, 0) + 12 * sd)
    running = special.logsumexp(
        [log_integral(log_slower, *edges[k : k + 2]) for k in (0, 1) if edges[k] < edges[k + 1]]
    )
    found = dr.LBA([first, second], gap + reach, reach, drift_sd=sd).log_density((0, time))
    assert found == pytest.approx(density + running - 2 * np.log(reach), abs=1e-8)


@given(TIMES, st.booleans(), st.floats(-4, 4), st.floats(0.5, 3), st.floats(0.1, 0.9), st.floats(0.05, 2.5))
def test_drift_variability_is_an_average_over_drifts(time, choice, drift, boundary, start, sd):
    def log_joint(own):
        return dr.Wiener(own, boundary, 0.0, start).log_density((choice, time)) + stats.norm.logpdf(own, drift, sd)

    drifts, step = np.linspace(-60, 60, 12_001, retstep=True)
    found = dr.Wiener(drift, boundary, 0.0, start, sd).log_density((choice, time))
    assert found == pytest.approx(special.logsumexp(log_joint(drifts), b=step), abs=1e-8)


def test_contaminants_are_any_option_at_a_lomax_time():
    process, time = dr.Race([1, 2, 3], 1.0, 0.3), np.geomspace(0.01, 500, 40)
    expected = np.logaddexp(
        np.log(0.9) + process.log_density((1, time)), stats.lomax(3, scale=4).logpdf(time) - np.log(30)
    )
    assert dr.Contaminated(process, 0.1).log_density((1, time)) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", PROCESSES)
def test_a_density_integrates_to_one_and_draws_follow_it(name):
    process = PROCESSES[name]
    choices, times = process.draw(NumpyNoise(np.random.default_rng(0), 100_000))
    grid, total = np.sort(np.r_[np.linspace(0, 0.2, 200), 0.2 + np.geomspace(1e-4, 1e6, 20_000)]), 0.0
    for choice in range(process.n_options):

        def density(time, choice=choice):
            return process.density((choice, time))

        mass = sum(integrate.quad(density, *ends, epsabs=1e-11)[0] for ends in ((0, 0.2), (0.2, 3), (3, np.inf)))
        assert stats.binomtest(np.sum(choices == choice), len(choices), mass).pvalue > 0.001
        below = integrate.cumulative_trapezoid(density(grid), grid, initial=0) / mass
        assert stats.kstest(np.interp(times[choices == choice], grid, below), "uniform").pvalue > 0.001
        total += mass
    assert total == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize(
    "make",
    [
        lambda one: dr.Race([6 * one, -2 * one, 0.5 * one], 1.5),
        lambda one: dr.LBA([9 * one, -2 * one, 0.5 * one], 1.5, 0.5),
    ],
)
def test_compiled_densities_keep_their_far_tails(make):
    time, choice = np.geomspace(0.005, 200, 90), np.arange(90) % 3
    expected = make(1.0).log_density((choice, time))
    assert expected.min() < -1000
    assert compile_density(make, choice, time, 3) == pytest.approx(expected, abs=1e-8)


class Racing(dr.Model):
    rate, weight, threshold, share = (dr.Param(0, 1) for _ in range(4))
    value = dr.State(0.0, per="option")

    def __init__(self, kind="race"):
        self.kind = kind

    def step(self, trial):
        drifts = 1 + 3 * self.weight * self.value
        if self.kind == "race":
            process = dr.Race(drifts, self.threshold, 0.2 * self.rate)
        else:
            process = dr.LBA(drifts, self.weight + self.threshold, self.weight, 0.2 * self.rate, 0.3 + self.share)
        choice, _ = trial.observe(("choice", "rt"), dr.Contaminated(process, 0.1 * self.share))
        self.value[choice] += self.rate * (trial.reward - self.value[choice])


@pytest.mark.parametrize("kind", ["race", "ballistic"])
def test_compiled_values_gradients_and_simulations(kind):
    trials = random_trials(rt=lambda rng, rows: rng.gamma(2, 0.4, rows))
    check_model(Racing(kind), with_gaps(trials, "choice", "rt"))
    truth = {"rate": 0.3, "weight": 0.6, "threshold": 0.9, "share": 0.4}
    played = dr.simulate(Racing(kind), dr.tasks.Bandit([0.2, 0.5, 0.8]), truth, subjects=400, trials=50)
    slopes = dr.Likelihood(Racing(kind), played).value_and_grad(np.tile(list(truth.values()), (400, 1)))[1]
    assert (np.abs(stats.ttest_1samp(slopes, 0).statistic) < 3.5).all()  # the score has mean 0 at the truth


def test_only_the_options_on_offer_race():
    class Offered(dr.Model):
        drifts = dr.Param(per="option")

        def step(self, trial):
            trial.observe(("choice", "rt"), dr.Race(self.drifts, [1.0, 2.0, 3.0]))

    table = pd.DataFrame({"subject": 1, "left": [3, 1], "right": [1, 2], "choice": [3, 2], "rt": [0.9, 1.1]})
    found = dr.log_likelihood(Offered, dr.read(table, offered="left,right"), {"drifts": {1: 0.5, 2: 1.5, 3: 2.5}})
    expected = dr.Race([2.5, 0.5], [3, 1]).log_density((0, 0.9)) + dr.Race([0.5, 1.5], [1, 2]).log_density((1, 1.1))
    assert found.item() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda trial: dr.Race(1.0, 1.0), "a drift for every option"),
        (lambda trial: dr.Race([1, 2], -1), "threshold is -1"),
        (lambda trial: dr.Race([1, 2], [1, 2, 3]), "a value for each of the 2 options"),
        (lambda trial: dr.Race([1, 2, 3], 1), "chooses among 3 options"),
        (lambda trial: dr.Race([1, trial.rt], 1), 'depends on the "rt"'),
        (lambda trial: dr.Race([1, trial.reward], 1), 'depends on the "reward"'),
        (lambda trial: dr.LBA([1, 2], 0.5, 1), "must not be below start_range"),
        (lambda trial: dr.Wiener(1, 1, drift_sd=-1), "drift_sd is -1"),
        (lambda trial: dr.Contaminated(dr.Normal(0, 1), 0.1), "a choice with its time"),
        (lambda trial: dr.Contaminated(dr.Wiener(1, 1), 5), "from 0 to 1"),
    ],
)
def test_a_slip_is_named(make, message):
    class Slipping(dr.Model):
        def step(self, trial):
            trial.observe(("choice", "rt"), make(trial))

    with pytest.raises(dr.InputError, match=message):
        dr.Likelihood(Slipping, pd.DataFrame({"subject": 1, "choice": [1, 2], "rt": [0.3, 0.6], "reward": [0, 1]}))

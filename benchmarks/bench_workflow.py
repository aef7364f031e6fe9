"""Wilson & Collins's recovery study beside SciPy around Numba, and what the report costs."""

import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import wilson_collins
from harness import all_cores, duration, in_fresh_process, race, table, use_cores
from scipy.optimize import minimize

import deltarule as dr

TRIALS, SUBJECTS = 1000, 100
# For each model, which of (learning rate, inverse temperature, kernel rate, stickiness) it has.
LEARNERS = {2: [0, 1], 3: [2, 3], 4: [0, 1, 2, 3]}


@numba.njit(fastmath=True)
def play(model, p):
    choices, rewards = np.empty(TRIALS, np.int64), np.empty(TRIALS)
    value, kernel = np.full(2, 0.5), np.zeros(2)
    for t in range(TRIALS):
        second = 1 / (1 + np.exp(-p[1] * (value[1] - value[0]) - p[3] * (kernel[1] - kernel[0])))
        if model == 0:
            second = p[0]
        elif model == 1:
            second = 0.5 if t == 0 else 1 - p[0] / 2 if choices[t - 1] == rewards[t - 1] else p[0] / 2
        c = choices[t] = np.random.random() < second  # noqa: NPY002 (Numba's own generator)
        rewards[t] = np.random.random() < 0.2 + 0.6 * c  # noqa: NPY002
        value[int(c)] += p[0] * (rewards[t] - value[int(c)])
        kernel[0] += p[2] * (1 - c - kernel[0])
        kernel[1] += p[2] * (c - kernel[1])
    return choices, rewards


@numba.njit(fastmath=True)
def learner_loss(free, places, choices, rewards):
    """Minus the log-likelihood, with its analytic gradient."""
    p, slopes, total = np.zeros(4), np.zeros(4), 0.0
    p[places] = free
    value, value_slope, lead, lead_slope = np.full(2, 0.5), np.zeros(2), 0.0, 0.0
    for t in range(TRIALS):
        c = choices[t]
        sign = 2.0 * c - 1
        logit = sign * (p[1] * (value[1] - value[0]) + p[3] * lead)
        odds = np.exp(-abs(logit))
        total += min(logit, 0) - np.log(1 + odds)
        push = sign * (odds if logit > 0 else 1.0) / (1 + odds)
        slopes[0] += push * p[1] * (value_slope[1] - value_slope[0])
        slopes[1] += push * (value[1] - value[0])
        slopes[2] += push * p[3] * lead_slope
        slopes[3] += push * lead
        value_slope[c] += rewards[t] - value[c] - p[0] * value_slope[c]
        value[c] += p[0] * (rewards[t] - value[c])
        lead_slope += sign - lead - p[2] * lead_slope
        lead += p[2] * (sign - lead)
    return -total, -slopes[places]


def draw_parameters(model, least, rng):
    p = np.array([rng.random(), least + rng.exponential(), rng.random(), least + rng.exponential()])
    return p * np.isin(range(4), LEARNERS.get(model, [0]))


def fit_by_scipy(model, choices, rewards, starts, rng):
    """Minus the best log-likelihood. By default, twice as many starts as parameters, and one more."""
    places = LEARNERS[model]
    bounds, arguments = [(0, None if at % 2 else 1) for at in places], (np.array(places), choices, rewards)
    return min(
        minimize(learner_loss, draw_parameters(model, 0, rng)[places], arguments, "L-BFGS-B", True, bounds=bounds).fun
        for _ in range(starts or 2 * len(places) + 1)
    )


def recover_by_scipy(starts):
    """Panel B. The two simple models have closed forms, which a careful user would use."""
    rng, wins = np.random.default_rng(0), np.zeros((5, 5))
    for simulated in range(5):
        for _ in range(SUBJECTS):
            choices, rewards = play(simulated, draw_parameters(simulated, 1, rng))
            shares = choices.mean(), max(0.5, (choices[1:] == (choices[:-1] == rewards[:-1])).mean())
            losses = [-TRIALS * sum(x * np.log(x) for x in (share, 1 - share) if x) for share in shares]
            losses += [fit_by_scipy(model, choices, rewards, starts, rng) for model in LEARNERS]
            wins[simulated, np.argmin(2 * np.array(losses) + np.log(TRIALS) * np.array([1, 1, 2, 2, 4]))] += 1
    return wins / SUBJECTS


def measure_reach(our_starts, their_starts):
    """For each, the share of fits of the largest model that come within 0.1 of the best of a far longer search."""
    rng = np.random.default_rng(1)
    played = [play(model, draw_parameters(model, 1, rng)) for model in range(5) for _ in range(SUBJECTS // 2)]
    choices, rewards = np.concatenate(played, axis=1)
    trials = pd.DataFrame({"subject": np.arange(len(played)).repeat(TRIALS), "choice": choices, "reward": rewards})
    ours, longer = (
        dr.fit("delta_choice_kernel", trials, method="ml", **options).subjects["log_likelihood"].to_numpy()
        for options in ({"starts": our_starts}, {"starts": 20, "seed": 1})
    )
    theirs = [-fit_by_scipy(4, *subject, their_starts, rng) for subject in played]
    return (np.array([ours, theirs]) > np.max([ours, theirs, longer], axis=0) - 0.1).mean(axis=1)


def compare_studies(our_starts, their_starts):
    confusions = {}
    ours, theirs = race(
        lambda: confusions.update(ours=wilson_collins.study(1, cores=1, starts=our_starts).confusion),
        lambda: confusions.update(theirs=recover_by_scipy(their_starts)),
        rounds=2,
    )
    assert np.abs(confusions["ours"].to_numpy() - confusions["theirs"]).max() < 0.2
    reach = " and ".join(f"{share:.1%}" for share in measure_reach(our_starts, their_starts))
    return duration(ours), duration(theirs), f"{theirs / ours:.1f}", reach


use_cores(1)
recover_by_scipy(1)
row = table(
    "Wilson & Collins's study: 500 subjects of 1,000 trials, five models each, one core",
    "Starts",
    "deltarule",
    "SciPy around Numba",
    "Ratio",
    "Largest model's optimum reached",
)
row("the default; SciPy has 5 or 9", *compare_studies(None, None))
row("two a round; SciPy has 5 or 9", *compare_studies(2, None))

row = table(
    "`deltarule fit`, 200 trials each, two cores", "Subjects", "Without the report", "The report adds", "Its size"
)
with all_cores(), tempfile.TemporaryDirectory() as folder:
    for subjects in (100, 1000):
        file, out = Path(folder, "trials.csv"), Path(folder, "out")
        dr.simulate("delta", "reversing_bandit", subjects=subjects).iloc[:, :5].to_csv(file, index=False)
        command = (
            "-m",
            "deltarule",
            "fit",
            file,
            "--model",
            "delta",
            "--task",
            "reversing_bandit",
            "--out",
            out,
            "--force",
        )
        without, whole = (min(in_fresh_process(*command, *more)[1] for _ in range(2)) for more in (["--no-report"], []))
        row(
            f"{subjects:,}",
            duration(without),
            duration(whole - without),
            f"{(out / 'report.html').stat().st_size / 1e6:.2f} MB",
        )

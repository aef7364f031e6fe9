"""Learning curves beside a plain Python loop and SciPy's linear filter. One core."""

import tempfile
from pathlib import Path

import numpy as np
from harness import duration, in_fresh_process, race, table, use_cores

import deltarule as dr


def python_curves(outcomes, rates):
    curves, outcomes = [], outcomes.tolist()
    for rate in rates.tolist():
        value, curve = 0.0, []
        for outcome in outcomes:
            curve.append(value)
            value += rate * (outcome - value)
        curves.append(curve)
    return curves


def filtered_curves(outcomes, rates):
    from scipy.signal import lfilter  # not at the top, where it would count in the memory of child processes

    return [lfilter([0, rate], [1, rate - 1], outcomes) for rate in rates.tolist()]


def sweeps():
    row = table("Learning curves", "rates x trials", "deltarule", "Python loop", "lfilter", "vs loop", "vs lfilter")
    for count, trials in ((1, 100), (1, 1_000_000), (100, 10_000), (1_000, 10_000)):
        outcomes, rates = dr.slot_machine(0.7, trials), np.linspace(0.01, 0.99, count)
        racers = [lambda f=f, o=outcomes, r=rates: f(o, r) for f in (dr.learning_curve, python_curves, filtered_curves)]
        for peer in racers[1:]:
            np.testing.assert_allclose(racers[0](), peer(), atol=1e-12)
        ours, loop, scipy = race(*racers, seconds=2)
        row(
            f"{count:,} x {trials:,}",
            *map(duration, (ours, loop, scipy)),
            f"{loop / ours:.3g}x",
            f"{scipy / ours:.3g}x",
        )


def whole_processes():
    row = table("Whole processes", "job", "time", "peak memory")
    with tempfile.TemporaryDirectory() as folder:
        figure, results = (["--force", "--out", Path(folder) / name] for name in ("curves.png", "run"))
        jobs = {
            "one short curve, in Python": ["-c", "import deltarule as dr; dr.learning_curve([1, 0, 1], 0.1)"],
            "`curves`": ["-m", "deltarule", "curves", *figure],
            "`curves`, 1,000,000 trials": ["-m", "deltarule", "curves", "--trials", 10**6, *figure],
            "`condition`, 20 trials": ["-m", "deltarule", "condition", "10A+ | 10AB+", *results],
            "`condition`, 100,000 trials": ["-m", "deltarule", "condition", "50000A+ | 50000AB+", *results],
            "`condition`, 1,000,000 trials": ["-m", "deltarule", "condition", "500000A+ | 500000AB+", *results],
        }
        for name, arguments in jobs.items():
            seconds, memory = min(in_fresh_process(*arguments)[1:] for _ in range(2))
            row(name, duration(seconds), f"{memory / 1e6:.0f} MB")


if __name__ == "__main__":
    use_cores(1)
    whole_processes()  # first, since a child's peak memory starts from its parent's
    sweeps()

"""Conditioning designs beside Python loops over trials and runs. One core."""

import tempfile
from pathlib import Path

import numpy as np
from harness import duration, in_fresh_process, race, table, use_cores

DESIGN, SALIENCE = "rand/100AB+/100BC-", 0.2


def numpy_loop(runs, rng):
    """As it is usually written: a vector of strengths, and a row of 0 and 1 for each trial's cues."""
    cues, rewards = np.repeat([[1.0, 1, 0], [0, 1, 1]], 100, axis=0), np.repeat([1.0, 0], 100)
    total = np.zeros((200, 3))
    for _ in range(runs):
        strength = np.zeros(3)
        for trial, row in enumerate(rng.permutation(200)):
            total[trial] += strength
            strength += SALIENCE * (rewards[row] - strength @ cues[row]) * cues[row]
    return total / runs


def tight_loop(runs, rng):
    """Python at its fastest: plain floats, and no call into NumPy within a run."""
    kinds, total = np.repeat([0, 1], 100), np.zeros((200, 3))
    for _ in range(runs):
        strength, history = [0.0, 0.0, 0.0], []
        for kind in rng.permutation(kinds).tolist():
            history.append(tuple(strength))
            cues, reward = (((0, 1), 1.0), ((1, 2), 0.0))[kind]
            change = SALIENCE * (reward - strength[cues[0]] - strength[cues[1]])
            for cue in cues:
                strength[cue] += change
        total += history
    return total / runs


def random_orders():
    import deltarule as dr

    row = table("Random orders of 200 trials", "runs", "deltarule", "loop with NumPy", "ratio", "tight loop", "ratio")
    for runs in (1_000, 10_000):
        racers = [
            lambda runs=runs: dr.condition(DESIGN, runs=runs, cores=1).by_cue("group 1")[:, :-1].T,
            lambda runs=runs: numpy_loop(runs, np.random.default_rng(0)),
            lambda runs=runs: tight_loop(runs, np.random.default_rng(0)),
        ]
        for loop in racers[1:]:
            np.testing.assert_allclose(racers[0](), loop(), atol=0.03)
        ours, *loops = race(*racers, rounds=2)
        row(f"{runs:,}", duration(ours), *(cell for x in loops for cell in (duration(x), f"{x / ours:,.0f}x")))

    row = table("100,000 random orders of the same design", "model", "time", "for each trial")
    for model in ("rescorla_wagner", "le_pelley", "pearce", "kalman_conditioning", "temporal_difference"):
        (seconds,) = race(lambda model=model: dr.condition(DESIGN, model, runs=100_000, cores=1), seconds=0.3)
        row(model, duration(seconds), duration(seconds / 2e7))


def whole_processes():
    row = table("Whole processes", "job", "time", "peak memory")
    with tempfile.TemporaryDirectory() as folder:
        out = ["--force", "--out", Path(folder) / "run"]
        jobs = {
            "`condition`, 10,000 random orders, with its report": ["condition", DESIGN, "--runs", 10_000, *out],
            "`phenomena`: 10 models, 23 effects, 1,000 parameter sets": ["phenomena"],
            "`phenomena`, 10,000 parameter sets": ["phenomena", "--samples", 10_000],
        }
        for name, arguments in jobs.items():
            seconds, memory = min(in_fresh_process("-m", "deltarule", *arguments)[1:] for _ in range(2))
            row(name, duration(seconds), f"{memory / 1e6:.0f} MB")


if __name__ == "__main__":
    use_cores(1)
    whole_processes()  # first, since a child's peak memory starts from its parent's
    random_orders()

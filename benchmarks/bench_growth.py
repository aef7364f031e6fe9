"""How `ml` and `map` grow with one subject's trials, with the parameters and with the options."""

import sys
import tempfile
import time

import numpy as np
import pandas as pd
from harness import duration, in_fresh_process, table, use_cores

import deltarule as dr

SIZES = {"trials": (100_000, 1_000_000), "parameters": (31, 61), "options": (50, 500)}
TITLES = {
    "trials": "`ml`, one subject with {:,} trials",
    "parameters": "`map`, 100 subjects of 600 trials, {} parameters",
    "options": "`ml`, 20 subjects of 1,000 trials, {} options",
}


def make_study(kind, size):
    """The trials, and the options of their fit."""
    if kind == "trials":
        truth = {"learning_rate": 0.3, "inverse_temperature": 4}
        return dr.read(dr.simulate("delta", "reversing_bandit", truth, 1, size)), {"method": "ml"}
    if kind == "parameters":
        trials = dr.simulate("delta", "reversing_bandit", subjects=100, trials=600)
        trials["phase"] = "phase" + (trials["trial"] % (size - 1)).astype(str)
        return dr.read(trials), {"method": "map", "by": {"learning_rate": "phase"}}
    rng = np.random.default_rng(0)
    trials = {"subject": np.arange(20).repeat(1000), "choice": rng.integers(size, size=20_000)}
    trials["reward"] = rng.integers(2, size=20_000)
    return dr.read(pd.DataFrame(trials), options=list(range(size))), {"method": "ml"}


def time_two_fits(kind, size):
    data, options = make_study(kind, size)
    for _ in range(2):
        began = time.process_time()
        dr.fit("delta", data, cores=1, **options)
        print(time.process_time() - began)


use_cores(1)
if sys.argv[1:]:
    time_two_fits(sys.argv[1], int(sys.argv[2]))
else:
    row = table("Growth of `ml` and `map`, one core", "Work", "With compiling", "Again", "Peak memory")
    for kind, sizes in SIZES.items():
        for size in sizes:
            with tempfile.TemporaryDirectory() as cache:
                output, _, memory = in_fresh_process(__file__, kind, size, DELTARULE_CACHE=cache)
            times = (duration(float(seconds)) for seconds in output.split())
            row(TITLES[kind].format(size), *times, f"{memory / 1e9:.2f} GB")

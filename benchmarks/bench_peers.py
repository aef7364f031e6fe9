"""`ml` beside cpm-toolbox and aind-dynamic-foraging-models, on the same model and the same simulated trials.

DELTARULE_PEER_PYTHON names a Python that has "cpm-toolbox[numba]" and "aind-dynamic-foraging-models[rl]". Imports and
compiling are left out, for all.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import duration, race, table, use_cores

import deltarule as dr

# The title, the peer, its starts or population, our name for its model, subjects and trials.
RACES = [
    ("cpm-toolbox 0.26, one start (its default)", "cpm", 1, "delta_from_half", 100, 200),
    ("cpm-toolbox 0.26, four starts", "cpm", 4, "delta_from_half", 100, 200),
    ("aind-dynamic-foraging-models, its default population", "aind", 16, "delta", 1, 1000),
    ("aind-dynamic-foraging-models, a quarter of that", "aind", 4, "delta", 1, 1000),
]


def run_peer(peer, trials, effort):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "trials.csv")
        trials.to_csv(file, index=False)
        command = [os.environ.get("DELTARULE_PEER_PYTHON", sys.executable), Path(__file__).with_name("peer_fits.py")]
        output = subprocess.run([*command, peer, file, str(effort)], stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(output.stdout.splitlines()[-1])


use_cores(1)
columns = "Peer", "Subjects x trials", "deltarule", "The peer", "Ratio", "We reach its optimum", "It reaches ours"
row = table("`ml` beside other packages, one core; an optimum is reached to within 0.01", *columns)
for title, peer, effort, model, subjects, length in RACES:
    trials = dr.simulate(model, "reversing_bandit", subjects=subjects, trials=length)[["subject", "choice", "reward"]]
    trials = trials.astype({"choice": int})
    theirs = run_peer(peer, trials, effort)
    fit = partial(dr.fit, model, trials, method="ml", cores=1)
    lead = fit().subjects["log_likelihood"].to_numpy() - theirs["log_likelihoods"]
    assert np.median(np.abs(lead)) < 0.01  # or the two would not be fitting the same model
    (ours,) = race(fit)
    times = duration(ours), duration(theirs["seconds"]), f"{theirs['seconds'] / ours:.0f}"
    row(title, f"{subjects} x {length:,}", *times, f"{np.mean(lead > -0.01):.0%}", f"{np.mean(lead < 0.01):.0%}")

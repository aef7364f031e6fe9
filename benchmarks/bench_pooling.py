"""`em` beside an unpooled SciPy fit, and how `em` and `nuts` grow with the study."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from baselines import scipy_fit
from harness import all_cores, duration, in_fresh_process, race, reference_data, table, use_cores

import deltarule as dr

use_cores(1)
data = dr.read(reference_data() / "choice" / "reversal_zorowitz2023.csv")
columns = data.codes("choice", data.levels("choice")), data.numbers("reward")
scipy = partial(scipy_fit, *(np.split(column.copy(), data.offsets[1:-1]) for column in columns), 3)
ours, theirs = race(partial(dr.fit, "delta", data, cores=1), scipy, seconds=3)
row = table("`em` on 406 people, one core", "deltarule", "SciPy around Numba, unpooled", "Ratio")
row(duration(ours), duration(theirs), f"{theirs / ours:.1f}")

row = table("`deltarule fit --no-report`, 200 trials each, two cores", "Method", "Subjects", "Time", "Peak memory")
with all_cores(), tempfile.TemporaryDirectory() as folder:
    for method, subjects in (("em", 100), ("em", 1000), ("em", 10_000), ("nuts", 100), ("nuts", 1000)):
        file = Path(folder, f"{method}{subjects}.csv")
        dr.simulate("delta", "reversing_bandit", subjects=subjects).iloc[:, :5].to_csv(file, index=False)
        options = "--model", "delta", "--method", method, "--no-report", "--out", file.with_suffix("")
        _, seconds, memory = in_fresh_process("-m", "deltarule", "fit", file, *options)
        row(f"`{method}`", f"{subjects:,}", duration(seconds), f"{memory / 1e9:.2f} GB")

"""Whole commands as a user waits for them, with an empty cache and a full one, beside Python's import of pandas."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import duration, in_fresh_process, reference_data, table

PEOPLE = reference_data() / "choice" / "reversal_zorowitz2023.csv"
FIT = ["fit", PEOPLE, "--model", "delta", "--force"]


def commands(folder):
    row = table("Whole commands, two cores", "Command", "First run", "Later runs", "x `import pandas`")
    pandas = min(in_fresh_process("-c", "import pandas")[1] for _ in range(7))
    row('`python -c "import pandas"`', "", duration(pandas), 1)
    out = ["--out", folder / "out"]
    for number, (name, arguments) in enumerate(
        {
            "`--help`": ["--help"],
            "`fit --no-report`, 406 people": [*FIT, *out, "--no-report"],
            "`fit --no-report --method ml`": [*FIT, *out, "--no-report", "--method", "ml"],
            "`fit`, with its report": [*FIT, *out],
            "`demo`": ["demo", *out, "--force"],
        }.items()
    ):
        cache = str(folder / f"cache{number}")
        first, *later = (in_fresh_process("-m", "deltarule", *arguments, DELTARULE_CACHE=cache)[1] for _ in range(4))
        row(name, duration(first), duration(min(later)), f"{min(later) / pandas:.1f}")


def interruptions(folder):
    row = table("From Ctrl-C to the prompt, the worst of three moments", "Method", "Time")
    file = folder / "large.csv"
    in_fresh_process("-m", "deltarule", "simulate", "--model", "delta", "--subjects", 10_000, "--out", file)
    for method in ("ml", "em", "nuts"):
        command = [sys.executable, "-m", "deltarule", "fit", file, "--model", "delta+lapse+stickiness+forgetting"]
        waits = []
        for moment in (0.8, 1.6, 3):
            with subprocess.Popen(
                [*command, "--method", method, "--out", folder / "never"], stderr=subprocess.PIPE
            ) as run:
                time.sleep(moment)
                run.send_signal(signal.SIGINT)
                start = time.perf_counter()
                run.communicate()
            assert run.returncode == 130
            waits.append(time.perf_counter() - start)
        row(f"`{method}`", duration(max(waits)))


with tempfile.TemporaryDirectory() as temporary:
    commands(Path(temporary))
    interruptions(Path(temporary))

"""`deltarule simulate`."""

from pathlib import Path

import deltarule as dr
from deltarule.cli.options import Repeated, parse_values
from deltarule.core.errors import InputError, pluralise


def simulate(
    *,
    model: str,
    out: Path,
    task: str | None = None,
    param: Repeated = None,
    set: Repeated = None,
    subjects: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    cores: int | None = None,
    force: bool = False,
) -> None:
    """Let a model play a task, and write the trials.

    Args:
        model: A name (delta), or file.py:Class.
        out: The CSV file to write.
        task: A name (bandit), or file.py:Class. By default, the model's usual one.
        param: NAME=VALUE, or NAME=DISTRIBUTION to draw each subject's, such as "learning_rate=Beta(2,2)". Without any,
            each subject gets plausible values.
        set: NAME=VALUE gives a setting of the task or the model, such as win_rates=0.3,0.7.
        subjects: By default 100.
        trials: For each subject; by default 200, unless the task says.
        seed: The same seed gives the same trials.
        cores: How many to use; by default, all.
        force: Replace the file if it exists.
    """
    from deltarule.files.saving import as_path, check_file

    if out.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"Simulated trials are written as CSV. Name the file {out.with_suffix('.csv')}.")
    (learner,), played = dr.set_up(model, task, parse_values("--set", set), usual_task=True)
    check_file(as_path(out), force)
    table = dr.simulate(learner, played, parse_values("--param", param) or None, subjects, trials, seed, cores)
    dr.save_table(table, out, force)
    people = pluralise(table["subject"].nunique(), "subject")
    print(f"Wrote {pluralise(len(table), 'simulated trial')} of {people} to {out}")

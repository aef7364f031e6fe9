"""`deltarule simulate`."""

from pathlib import Path

from deltarule.cli.options import Repeated, parameter_values, shared_out, values
from deltarule.core.atomic import refuse_file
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
    import deltarule as dr
    from deltarule.catalogue.lookup import build_usual_task, list_settings, resolve_model, resolve_task
    from deltarule.core.atomic import writing_file
    from deltarule.files.csv import write_csv
    from deltarule.language.model import Model, Task

    if out.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"Simulated trials are written as CSV. Name the file {out.with_suffix('.csv')}.")
    refuse_file(out, force)
    settings, takes = values("--set", set), list_settings(model, Model)
    learner = resolve_model(model, {name: value for name, value in settings.items() if name in takes})
    if (source := task or learner.usual_task) is None:
        raise InputError(f"{model} has no usual task. Name one with --task; `deltarule models` lists them.")
    of_task = shared_out("--set", settings, [takes, list_settings(source, Task)])[1]
    played = resolve_task(task, of_task) if task else build_usual_task(learner, of_task)
    assert played
    table = dr.simulate(learner, played, parameter_values(param) or None, subjects, trials, seed, cores)
    with writing_file(out, force) as draft:
        write_csv(table, draft)
    print(
        f"Wrote {pluralise(len(table), 'simulated trial')} of {pluralise(table['subject'].nunique(), 'subject')} to {out}"
    )

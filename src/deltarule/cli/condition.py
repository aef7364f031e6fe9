"""`deltarule condition`."""

import sys
from pathlib import Path
from typing import Literal

from deltarule.cli.options import Repeated, shared_out, values
from deltarule.core.overwriting import refuse_shared_folder, refuse_sources


def condition(
    design: list[str],
    /,
    *,
    out: Path,
    model: list[str] | None = None,
    param: Repeated = None,
    set: Repeated = None,
    notation: Literal["palms", "calmr"] | None = None,
    order: Literal["listed", "interleaved", "random"] | None = None,
    outcome: str = "US",
    context: str | None = None,
    configural: bool = False,
    runs: int | None = None,
    seed: int = 0,
    cores: int | None = None,
    no_report: bool = False,
    force: bool = False,
) -> None:
    """Run a conditioning experiment on models, and plot what they learn.

    Args:
        design: A file, or each group in quotes, such as "blocking: 10A+ | 10AB+" "control: 10C+ | 10AB+".
        out: The folder for the results.
        model: A name or file.py:Class; by default a PALMS file's, or rescorla_wagner. Repeat it for several.
        param: NAME=VALUE, such as learning_rate=0.4, salience=0.2 for every cue, or salience.A=0.5 for one.
        set: NAME=VALUE gives a setting of a model, such as steps=8.
        notation: Needed only where the design could be either, and the two would differ.
        order: Of the trials in a phase such as 2A+/2B-. Listed is A A B B, and interleaved is A B A B. By default,
            PALMS's notation is listed and calmr's is interleaved.
        outcome: The stimulus that is the outcome, in calmr's notation.
        context: A cue to add to every trial.
        configural: Give each compound a cue of its own.
        runs: How many random orders to average, where the order is random. By default a PALMS file's, or 100.
        seed: The same seed gives the same orders.
        cores: How many to use; by default, all.
        no_report: Do not write report.html.
        force: Replace results that are already in the folder.
    """
    from deltarule.catalogue.designs.sources import read_design
    from deltarule.catalogue.lookup import list_settings, resolve_model
    from deltarule.conditioning.experiment import model_for, run_design
    from deltarule.conditioning.run import REPORT, files_in
    from deltarule.core.atomic import refuse_existing, updating_folder
    from deltarule.language.model import Model, get_name, get_parameters, split_entry

    plan = read_design("\n".join(design), order, notation, outcome, context, configural)
    names = model or [get_name(model_for(plan))]
    settings = shared_out("--set", values("--set", set), [list_settings(name, Model) for name in names])
    models = list(map(resolve_model, names, settings))
    refuse_shared_folder([get_name(one) for one in models])
    folders = [out / get_name(one) for one in models]
    written = [out / REPORT, *(path for folder in folders for path in files_in(folder))]
    refuse_sources(written, design)
    refuse_existing(out, written, force)
    takers = [get_parameters(one) for one in models]
    shares = shared_out("--param", values("--param", param), takers, lambda name: split_entry(name)[0])
    results = [run_design(plan, one, own, runs, seed, cores) for one, own in zip(models, shares, strict=True)]
    with updating_folder(out, force, outdated=[out / REPORT]) as draft:
        for run in results:
            run.write(draft / run.model)
        if not no_report:
            results[0].report(draft / REPORT, beside=results[1:])
    for note in dict.fromkeys(note for run in results for note in run.notes):
        print(note, file=sys.stderr)
    for run in results:
        print(run.summary(), end="\n\n")
    print(f"Results are in {', '.join(map(str, folders))}" + f"; open {out / REPORT}" * (not no_report))

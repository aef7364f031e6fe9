"""`deltarule condition`."""

from pathlib import Path
from typing import Literal

from deltarule.cli.options import Repeated, parse_values
from deltarule.files.saving import check_folder


def condition(
    design: list[str],
    /,
    *,
    out: Path,
    model: list[str] | None = None,
    param: Repeated = None,
    set: Repeated = None,
    initial: Repeated = None,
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
        initial: CUE=STRENGTH gives a cue a strength to start with, such as A=0.5.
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
    import deltarule as dr

    check_folder(out, [] if no_report else ["report.html"], force)
    results = dr.conditioning.compare_models(
        "\n".join(design),
        model or [],
        parse_values("--param", param),
        settings=parse_values("--set", set),
        initial=parse_values("--initial", initial),
        notation=notation,
        order=order,
        outcome=outcome,
        context=context,
        configural=configural,
        runs=runs,
        seed=seed,
        cores=cores,
    )
    results.save(out, force, report=not no_report)
    folders = ", ".join(str(out / run.model) for run in results)
    page = "" if no_report else f"; open {out / 'report.html'}"
    print(f"{results.summary()}\n\nResults are in {folders}{page}")

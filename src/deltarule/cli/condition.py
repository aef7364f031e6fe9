"""`deltarule condition`."""

from pathlib import Path
from typing import Literal

from deltarule.cli.options import Repeated, shared_out, values
from deltarule.core.errors import InputError


def condition(
    design: list[str],
    /,
    *,
    out: Path,
    model: list[str] | None = None,
    param: Repeated = None,
    order: Literal["listed", "interleaved", "random"] = "listed",
    runs: int = 100,
    seed: int = 0,
    cores: int | None = None,
    force: bool = False,
) -> None:
    """Run a conditioning experiment on a model, and plot what it learns.

    Args:
        design: A file, or each group in quotes, such as "blocking: 10A+ | 10AB+" "control: 10C+ | 10AB+".
        out: The folder for the results.
        model: A name or file.py:Class; by default rescorla_wagner. Repeat it for several.
        param: NAME=VALUE, such as learning_rate=0.4, salience=0.2 for every cue, or salience.A=0.5 for one.
        order: Of the trials in a phase such as 2A+/2B-. Listed is A A B B, and interleaved is A B A B.
        runs: How many random orders to average, where the order is random.
        seed: The same seed gives the same orders.
        cores: How many to use; by default, all.
        force: Replace results that are already in the folder.
    """
    from deltarule import conditioning
    from deltarule.catalogue.lookup import model_from
    from deltarule.conditioning.run import files_in
    from deltarule.core.atomic import updating_folder
    from deltarule.language.model import name_of, parameters_of, split_entry
    from deltarule.results.fit import refuse_results

    models = {name_of(one).casefold(): one for one in map(model_from, model or ["rescorla_wagner"])}
    if len(models) < len(model or ()):
        raise InputError("Two of the models have the same name, so their results would share a folder.")
    folders = [out / name_of(one) for one in models.values()]
    refuse_results(out, force, [path for folder in folders for path in files_in(folder)])
    takers = [parameters_of(one) for one in models.values()]
    shares = shared_out("--param", values("--param", param), takers, lambda name: split_entry(name)[0])
    results = [
        conditioning.condition("\n".join(design), one, own, order=order, runs=runs, seed=seed, cores=cores)
        for one, own in zip(models.values(), shares, strict=True)
    ]
    with updating_folder(out) as draft:
        for run in results:
            run.write(draft / run.model)
    for run in results:
        print(run.summary(), end="\n\n")
    print(f"Results are in {', '.join(map(str, folders))}")

"""`deltarule recover`."""

import shutil
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from deltarule.cli.fit_options import Holding, models_and_task
from deltarule.cli.options import Repeated, pairs, parameter_values, values
from deltarule.core.errors import InputError

Sizes = Annotated[list[str] | None, Parameter(consume_multiple=True)]
_UNFINISHED = ".unfinished"


def recover(
    *,
    model: list[str],
    out: Path,
    task: str | None = None,
    subjects: Sizes = None,
    trials: Sizes = None,
    replicates: int = 1,
    param: Repeated = None,
    like: list[Path] | None = None,
    method: str = "em",
    no_report: bool = False,
    seed: int = 0,
    cores: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    holding: Holding = Holding(),
) -> None:
    """Simulate from models and fit them, to see whether parameters and models can be recovered.

    If it is stopped, the same command goes on from there.

    Args:
        model: A name, or file.py:Class. Repeat it for several.
        out: The folder for the results.
        task: A name, file.py:Class, or a file with reward_1, reward_2, ... By default, the first model's own.
        subjects: In each study; by default 100. Give several to see how many are enough.
        trials: For each subject; by default 200, unless the task says. Give several likewise.
        replicates: Studies for each model and size.
        param: NAME=VALUE or NAME=DISTRIBUTION to simulate. What is not given is drawn from the prior.
        like: The folder of a fit, such as results/delta, to draw that model's parameters from.
        method: em, nuts, ml or map.
        no_report: Leave out the report.
        seed: The same seed gives the same result.
        cores: How many to use; by default, all.
        scheduler: The address of a Dask scheduler, whose workers get the studies.
        force: Replace results that are already in the folder.
    """
    import deltarule as dr
    from deltarule.cli.delivery import REPORT
    from deltarule.core.atomic import refuse_existing, updating_folder
    from deltarule.core.executors import connecting_to
    from deltarule.study.recovery import files_in

    if holding.prior and holding.priors:
        raise InputError("Give --prior or --priors, and not both.")
    models, played = models_and_task(model, task, holding)
    refuse_existing(out, [*files_in(out), out / REPORT], force)
    params = parameter_values(param) | {fit.model: fit for fit in map(dr.load, like or ())}
    with connecting_to(scheduler) as executor:
        found = dr.recover(
            models,
            played,
            params,
            method,
            _sizes("--subjects", subjects) or 100,
            _sizes("--trials", trials) or None,
            seed,
            replicates=replicates,
            fixed=values("--fix", holding.fix),
            priors=holding.priors or pairs("--prior", holding.prior),
            cores=cores,
            executor=executor,
            checkpoint=out / _UNFINISHED,
        )
    with updating_folder(out, force, outdated=[out / REPORT]) as draft:
        found.write(draft)
        if not no_report:
            found.report(draft / REPORT)
    shutil.rmtree(out / _UNFINISHED, ignore_errors=True)
    print(f"{found.summary()}\n\nResults are in {out}")


def _sizes(option: str, given: list[str] | None) -> list[Any]:
    words = [word.strip() for text in given or () for word in text.split(",")]
    if not all(word.isdecimal() for word in words):
        raise InputError(f"{option} takes whole numbers, such as {option} 50 100 200.")
    return list(map(int, words))

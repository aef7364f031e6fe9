"""`deltarule fit`."""

from pathlib import Path

from deltarule.cli.fit_options import Grouping, Holding, Searching, models_and_task, request_from
from deltarule.cli.options import Reading


def fit(
    data: list[Path],
    /,
    *,
    model: list[str],
    out: Path,
    method: str = "em",
    task: str | None = None,
    no_report: bool = False,
    seed: int = 0,
    cores: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    reading: Reading = Reading(),
    holding: Holding = Holding(),
    grouping: Grouping = Grouping(),
    searching: Searching = Searching(),
) -> None:
    """Fit models to trial files, compare them, check them and write a report.

    Args:
        data: One or more trial files, or a folder of them.
        model: A name (delta), one with optional parameters (delta+lapse), or file.py:Class. Repeat it for several.
        out: The folder for the results.
        method: em (empirical Bayes) or nuts (the full posterior) pool the subjects; ml and map fit each alone.
        task: What the models play in the report's predictive checks: a name, file.py:Class, or a file with a schedule.
        no_report: Leave out the report and its checks.
        seed: The same seed gives the same result.
        cores: How many to use; by default, all.
        scheduler: The address of a Dask scheduler, whose workers get the models or the chains.
        force: Replace results that are already in the folder.
    """
    from deltarule.cli.delivery import deliver, refuse_output
    from deltarule.core.executors import connecting_to
    from deltarule.language.model import get_name
    from deltarule.study.fitting import fit_all
    from deltarule.study.sharing import shared_among

    models, played = models_and_task(model, task, holding)
    refuse_output(out, [get_name(one) for one in models], force, sources=[*data, task])
    requests = shared_among(models, request_from(holding, grouping, searching, method=method, seed=seed, cores=cores))
    trials = reading.read(data)
    with connecting_to(scheduler) as executor:
        deliver(fit_all(models, trials, requests, executor), out, force, played, not no_report, executor)

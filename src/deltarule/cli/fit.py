"""`deltarule fit`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from deltarule.cli.fit_options import Grouping, Holding, Searching, requests_for
from deltarule.cli.options import Reading, shared_out, values
from deltarule.core.errors import InputError

if TYPE_CHECKING:
    from deltarule.results.fit import Fit


def fit(
    data: list[Path],
    /,
    *,
    model: list[str],
    out: Path,
    method: str = "em",
    seed: int = 0,
    cores: int | None = None,
    force: bool = False,
    reading: Reading = Reading(),
    holding: Holding = Holding(),
    grouping: Grouping = Grouping(),
    searching: Searching = Searching(),
) -> None:
    """Fit models to trial files.

    Args:
        data: One or more trial files, or a folder of them.
        model: A name (delta), one with optional parameters (delta+lapse), or file.py:Class. Repeat it for several.
        out: The folder for the results.
        method: em (empirical Bayes) or nuts (the full posterior) pool the subjects; ml and map fit each alone.
        seed: The same seed gives the same result.
        cores: How many to use; by default, all.
        force: Replace results that are already in the folder.
    """
    from deltarule.catalogue.lookup import model_from, settings_of
    from deltarule.inference.fitting import fit_model, prepared
    from deltarule.language.model import Model, name_of

    settings = shared_out("--set", values("--set", holding.set), [settings_of(name, Model) for name in model])
    models = [model_from(name, own) for name, own in zip(model, settings, strict=True)]
    refuse_output(out, [name_of(one) for one in models], force)
    requests = requests_for(models, holding, grouping, searching, method=method, seed=seed, cores=cores)
    trials = reading.read(data)
    ready = [prepared(one, trials, request) for one, request in zip(models, requests, strict=True)]
    deliver(list(map(fit_model, ready)), out)


def refuse_output(out: Path, names: Sequence[str], force: bool) -> None:
    from deltarule.results.fit import ARCHIVE, files_in, refuse_results

    if len({name.casefold() for name in names}) < len(names):
        raise InputError("Two of the models have the same name, so their results would share a folder.")
    refuse_results(
        out, force, [*out.glob(f"[!.]*/{ARCHIVE}"), *(path for name in names for path in files_in(out / name))]
    )


def deliver(fits: Sequence[Fit], out: Path | None) -> None:
    """Write the results, all or none, and print their summaries."""
    from deltarule.core.atomic import updating_folder
    from deltarule.results.fit import files_in

    if out is not None:
        with updating_folder(out, outdated=[path for one in fits for path in files_in(out / one.model)]) as draft:
            for one in fits:
                one.write(draft / one.model)
    for one in fits:
        print(one.summary(), end="\n\n")
    if out is not None:
        print(f"Results are in {', '.join(str(out / one.model) for one in fits)}")

"""`deltarule fit`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from deltarule.cli.options import Reading, Repeated, pairs, shared_out, values
from deltarule.core.errors import InputError

if TYPE_CHECKING:
    from deltarule.results.fit import Fit

OfModel = Annotated[Repeated, Parameter(group="The model")]


def fit(
    data: list[Path],
    /,
    *,
    model: list[str],
    out: Path,
    method: str = "ml",
    seed: int = 0,
    cores: int | None = None,
    starts: int | None = None,
    force: bool = False,
    reading: Reading = Reading(),  # noqa: B008 (it is frozen)
    fix: OfModel = None,
    set: OfModel = None,
    prior: OfModel = None,
    by: OfModel = None,
) -> None:
    """Fit models to trial files.

    Args:
        data: One or more trial files, or a folder of them.
        model: A name (delta), one with optional parameters (delta+lapse), or file.py:Class. Repeat it for several.
        out: The folder for the results.
        method: ml (maximum likelihood) or map (with priors).
        seed: The same seed gives the same result.
        cores: How many to use; by default, all.
        starts: Searches for each subject; by default, twice the number of parameters and one more.
        force: Replace results that are already in the folder.
        fix: NAME=VALUE holds a parameter; NAME=OTHER ties it to another.
        set: NAME=VALUE gives a setting of the model's class.
        prior: NAME=DISTRIBUTION, such as "learning_rate=Beta(2,2)".
        by: NAME=COLUMN gives each subject a value of the parameter for each condition.
    """
    from deltarule.catalogue.lookup import model_from, settings_of
    from deltarule.inference.fitting import Request, fit_model, prepared
    from deltarule.language.model import Model, name_of, parameters_of, split_entry

    settings = shared_out("--set", values("--set", set), [settings_of(name, Model) for name in model])
    models = [model_from(name, own) for name, own in zip(model, settings, strict=True)]
    refuse_output(out, [name_of(one) for one in models], force)
    given = {"--fix": values("--fix", fix), "--prior": pairs("--prior", prior), "--by": pairs("--by", by)}
    parameters = [parameters_of(one) for one in models]
    shares = [shared_out(option, own, parameters, lambda name: split_entry(name)[0]) for option, own in given.items()]
    requests = [
        Request(method, held, priors, split, starts, seed, cores) for held, priors, split in zip(*shares, strict=True)
    ]
    trials = reading.read(data)
    ready = [prepared(one, trials, request) for one, request in zip(models, requests, strict=True)]
    deliver([fit_model(one, request) for one, request in zip(ready, requests, strict=True)], out)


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

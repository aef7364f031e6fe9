"""`deltarule phenomena`."""

from pathlib import Path

from deltarule.cli.options import Repeated, parse_values
from deltarule.files.saving import check_folder


def phenomena(
    *,
    model: list[str] | None = None,
    param: Repeated = None,
    range: Repeated = None,
    only: bool = False,
    samples: int = 1000,
    seed: int = 0,
    out: Path | None = None,
    cores: int | None = None,
    force: bool = False,
) -> None:
    """Show which model of conditioning predicts which classic effect.

    Args:
        model: A name or file.py:Class, to get a column beside the ten standard models. Repeat it for several.
        param: NAME=VALUE gives a reference value to the models named with --model, or without any to the ten.
        range: NAME=LOW,HIGH gives the range to sample, for the same models. By default, the declared bounds.
        only: Show only the models named with --model.
        samples: How many sets of parameters to spread over the ranges.
        seed: The same seed gives the same sets.
        out: A folder for the tables and a report.
        cores: How many to use; by default, all.
        force: Replace results that are already in the folder.
    """
    import deltarule as dr

    if out:
        check_folder(out, ["phenomena.csv", "parameters.csv", "report.html"], force)
    result = dr.phenomena(
        model or [],
        parse_values("--param", param),
        ranges=parse_values("--range", range),
        only=only,
        samples=samples,
        seed=seed,
        cores=cores,
    )
    if out:
        result.save(out, force)
    print(result.summary())
    if out:
        print(f"\nResults are in {out}")

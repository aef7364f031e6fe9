"""`deltarule curves`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from deltarule.cli.options import Reading, Repeated
from deltarule.core.atomic import refuse_file, writing_file
from deltarule.core.errors import InputError, pluralise
from deltarule.core.overwriting import refuse_sources

_USUAL_RATES, _MOST_RATES, _MOST_PRINTED = ["0.05", "0.2", "0.6"], 100_000, 20


def curves(
    *,
    out: Path,
    win_rate: float | None = None,
    trials: int | None = None,
    rate: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    initial: float = 0.0,
    outcomes: Path | None = None,
    column: Repeated = None,
    where: str | None = None,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Draw what the delta rule learns about a slot machine, trial by trial.

    Args:
        out: A figure (.png, .svg or .pdf), or the numbers (.csv).
        win_rate: The probability of a win; by default 0.7.
        trials: How many outcomes to draw; by default 100.
        rate: One or more learning rates: a number from 0 to 1, a sweep FIRST:LAST:STEP such as 0.05:0.95:0.1, or
            mean for the rate 1/t. By default 0.05, 0.2 and 0.6.
        initial: The expectation before the first trial.
        outcomes: Read the outcomes from this file: bare numbers, or one subject's trials with a reward column.
        column: reward=NAME reads the outcomes from this column of that file.
        where: Keep only the rows of that file where this holds, such as "subject == 3".
        seed: The same seed gives the same outcomes.
        force: Replace the file if it exists.
    """
    from deltarule.curves import learning_curve, slot_machine

    if out.suffix.lower() not in (".png", ".svg", ".pdf", ".csv"):
        raise InputError(f"{out}: the name must end in .png, .svg or .pdf for a figure, or in .csv for the numbers.")
    refuse_sources([out], [outcomes])
    refuse_file(out, force)
    rates = list(dict.fromkeys(one for text in rate or _USUAL_RATES for one in _rates_in(text)))
    if outcomes is None:
        if column or where:
            raise InputError("--column and --where apply to a file. Name it with --outcomes.")
        win_rate = 0.7 if win_rate is None else win_rate
        seen = slot_machine(win_rate, 100 if trials is None else trials, seed)
    else:
        from deltarule.curves.outcomes import read_outcomes

        if trials is not None:
            raise InputError(f"{outcomes} settles the number of trials. Drop --trials.")
        seen = read_outcomes(outcomes, Reading(column=column, where=where).read)
        if win_rate is not None and not set(seen.tolist()) <= {0, 1}:
            raise InputError(f"--win-rate is for outcomes of 0 and 1, and {outcomes} has others. Drop it.")
    values = learning_curve(seen, rates, initial)
    summary = _summary(seen, rates, values, win_rate, initial)
    with writing_file(out, force) as draft:
        if out.suffix.lower() == ".csv":
            _write_table(draft, seen, rates, values)
        else:
            from deltarule.curves.figures import plot_curves

            plot_curves(seen, rates, initial, win_rate=win_rate, path=draft)
    print(f"{summary}\n\nWrote {out}")


def _rates_in(text: str) -> list[Any]:
    if "," in text and ("." in text or "mean" in text):
        return [rate for part in text.split(",") for rate in _rates_in(part)]
    if text.strip().casefold() == "mean":
        return ["mean"]
    try:
        first, *sweep = map(float, text.split(":"))
        if not sweep:
            return [first]
        last, step = sweep
        if step > 0 and 0 <= (steps := (last - first) / step) < _MOST_RATES:
            return [round(first + at * step, 12) for at in range(int(steps + 1e-9) + 1)]
    except ValueError:
        pass
    raise InputError(
        f'--rate is "{text}". Give a number such as 0.1, mean, or a rising sweep FIRST:LAST:STEP of up to '
        f"{_MOST_RATES:,} rates, such as 0.05:0.95:0.1."
    )


def _summary(seen: Any, rates: list[Any], values: Any, win_rate: float | None, initial: float) -> str:
    from deltarule.curves import best_rate, curve_error, stationary_variance
    from deltarule.display.text import align_columns

    level = seen.mean() if win_rate is None else win_rate
    rows = [
        ("rate", "last expectation", "RMS error", *("expected RMS error", "stationary SD") * (win_rate is not None))
    ]
    for rate, curve in zip(rates[:_MOST_PRINTED], values, strict=False):
        figures = [curve[-1], ((curve - level) ** 2).mean() ** 0.5]
        if win_rate is not None:
            figures += [curve_error(win_rate, rate, len(seen), initial).mean() ** 0.5]
            figures += [stationary_variance(win_rate, rate) ** 0.5]
        rows.append((str(rate), *(f"{figure:.3f}" for figure in figures)))
    target = "that mean" if win_rate is None else f"the true win rate, {win_rate:g}"
    lines = [f"{pluralise(len(seen), 'trial')} with a mean outcome of {seen.mean():.3g}. Errors are from {target}.", ""]
    lines += [align_columns(rows), *[f"and {len(rates) - _MOST_PRINTED:,} more"] * (len(rates) > _MOST_PRINTED)]
    if win_rate is not None:
        best = best_rate(win_rate, len(seen), initial)
        lines += ["", f"The constant rate with the least expected error over these trials is {best:.3g}."]
    return "\n".join(lines)


def _write_table(out: Path, seen: Any, rates: list[Any], values: Any) -> None:
    import pandas as pd

    from deltarule.files.csv import write_csv

    table = pd.DataFrame(values.T, pd.RangeIndex(1, len(seen) + 1, name="trial"), [f"rate_{rate}" for rate in rates])
    table.insert(0, "outcome", seen)
    write_csv(table, out)

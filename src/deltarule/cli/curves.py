"""`deltarule curves`."""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from deltarule.cli.options import ReadingOptions
from deltarule.core.errors import InputError

_USUAL_RATES, _MOST_RATES = ["0.05", "0.2", "0.6"], 100_000
_DECIMALS = 12  # so that a sweep reaches 0.3, and not 0.30000000000000004


def curves(
    *,
    out: Path,
    win_rate: float | None = None,
    trials: int | None = None,
    rate: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    initial: float = 0.0,
    outcomes: Path | None = None,
    seed: int = 0,
    force: bool = False,
    reading: ReadingOptions = ReadingOptions(),
) -> None:
    """Draw what the delta rule learns about a slot machine, trial by trial.

    Args:
        out: A figure (.png, .svg or .pdf), or the numbers (.csv).
        win_rate: The probability of a win; by default 0.7.
        trials: How many outcomes to draw; by default 100.
        rate: One or more learning rates: a number from 0 to 1, a sweep FIRST:LAST:STEP such as 0.05:0.95:0.1,
            mean, or a formula of the trial t such as "1/sqrt(t)". By default 0.05, 0.2 and 0.6.
        initial: The expectation before the first trial.
        outcomes: Read the outcomes from this file: bare numbers, or one subject's trials with a reward column.
        seed: The same seed gives the same outcomes.
        force: Replace the file if it exists.
    """
    import deltarule as dr

    rates = list(dict.fromkeys(one for text in rate or _USUAL_RATES for one in _parse_rates(text)))
    has_options = reading != ReadingOptions()
    if has_options and outcomes is None:
        raise InputError("The options for reading trials apply to a file. Name it with --outcomes.")
    source = reading.read([outcomes]) if has_options else outcomes
    result = dr.curves.compare_rates(rates, source, initial=initial, win_rate=win_rate, trials=trials, seed=seed)
    result.export(out, force)
    print(f"{result.summary()}\n\nWrote {out}")


def _parse_rates(text: str) -> list[float | str]:
    if re.search(r"\bt\b", text):
        return [text]
    if "," in text and ("." in text or "mean" in text):
        return [rate for part in text.split(",") for rate in _parse_rates(part)]
    if text.strip().casefold() == "mean":
        return ["mean"]
    try:
        first, *sweep = map(float, text.split(":"))
        if not sweep:
            return [first]
        last, step = sweep
        if step > 0 and 0 <= (steps := (last - first) / step) < _MOST_RATES:
            return [round(first + at * step, _DECIMALS) for at in range(int(round(steps, 9)) + 1)]
    except ValueError:
        pass
    raise InputError(
        f'--rate is "{text}". Give a number such as 0.1, mean, a formula such as 1/t, or a rising sweep '
        f"FIRST:LAST:STEP of up to {_MOST_RATES:,} rates, such as 0.05:0.95:0.1."
    )

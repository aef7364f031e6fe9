"""A fit's trial-by-trial values as regressors, and as the event files that imaging software reads."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import fold_name
from deltarule.core.numbers import check_number
from deltarule.files.csv import write_csv
from deltarule.files.saving import Writer

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

MOST_TRIALS_AT_GROUP = 2_000_000


def tabulate_regressors(fit: Fit, names: str | Sequence[str], at: str) -> pd.DataFrame:
    names = list(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]
    if at not in ("subject", "group"):
        raise InputError(f'at is {at!r}; it must be "subject" or "group".')
    source = fit.trials if at == "subject" else fit.at_group
    if source is None:
        raise InputError(f"Values at the group's estimates are kept for at most {MOST_TRIALS_AT_GROUP:,} trials.")
    own = fit.reading["model_columns"]
    columns = {"subject": fit.trials[fit.reading["columns"]["subject"]]}
    columns |= {
        role: fit.trials[name] for role in ("session", "block", "trial") if (name := fit.reading["columns"].get(role))
    }
    for name in names:
        if not (matches := [known for known in own if name in (known, known.partition("[")[0])]):
            raise InputError(
                f'{fit.model} has no value "{name}".{suggest(name, own)} It has {join_words(own, most=30)}.'
            )
        columns |= {match: source[own[match]] for match in matches}
    return pd.DataFrame(columns)


def list_regressor_files(
    fit: Fit,
    names: str | Sequence[str],
    at: str,
    form: str,
    onset: str,
    duration: str | float | None,
    task: str,
    centre: bool,
) -> dict[str, Writer]:
    """What writes each file, by its path within the folder for them."""
    if form not in ("bids", "fsl", "csv"):
        raise InputError(f'The format is "{form}"; it must be bids, fsl or csv.')
    values = tabulate_regressors(fit, names, at)
    if form == "csv":
        return {"regressors.csv": partial(write_csv, values)}
    values = values[[name for name in values if name in fit.reading["model_columns"]]]
    if duration is None:
        duration = _find_column(fit, "duration") or 0.0
    if not isinstance(duration, str):
        check_number("duration", duration, 0)
    lasting = _read_seconds(fit, duration, "duration") if isinstance(duration, str) else duration
    timing = pd.DataFrame({"onset": _read_seconds(fit, str(onset), "onset"), "duration": lasting})
    files = {}
    for stem, rows in _split_runs(fit, timing["onset"], _make_label(str(task))):
        events = {name: timing.iloc[rows].assign(modulation=own.iloc[rows]).dropna() for name, own in values.items()}
        happened = timing.iloc[rows][values.iloc[rows].notna().any(axis=1)].dropna()
        if centre:
            events = {
                name: own.assign(modulation=own["modulation"] - own["modulation"].mean())
                for name, own in events.items()
            }
        # The events themselves get a regressor too, or a modulator would take the credit for their mean response.
        events = {"trial": happened.assign(modulation=1.0)} | {
            re.sub(r"\W+", "_", name).strip("_"): own for name, own in events.items()
        }
        if form == "fsl":
            for name, own in events.items():
                text = own.sort_values("onset").to_csv(sep="\t", header=False, index=False, lineterminator="\n")
                files[Path(f"{stem.name}_{name}.txt")] = text or "0\t0\t0\n"
        else:
            table = pd.concat([own.assign(trial_type=name) for name, own in events.items()]).sort_values(
                "onset", kind="stable"
            )
            table = table[["onset", "duration", "trial_type", "modulation"]]
            files[stem.with_name(f"{stem.name}_events.tsv")] = table.to_csv(sep="\t", index=False, lineterminator="\n")
    return {path.as_posix(): partial(Path.write_text, data=text, encoding="utf-8") for path, text in files.items()}


def _split_runs(fit: Fit, onsets: pd.Series, task: str) -> Iterator[tuple[Path, np.ndarray]]:
    """Each run's BIDS path, without its ending, and its rows. Blocks count as runs if their clocks start again."""
    columns = fit.reading["columns"]
    keys = {"sub": columns["subject"], "ses": columns.get("session"), "run": _find_column(fit, "run")}
    keys = {key: name for key, name in keys.items() if name}

    def has_restarts() -> bool:
        order = fit.trials.assign(onset=onsets).dropna(subset="onset")
        steps = [
            name
            for role in ("block", "trial")
            if (name := columns.get(role)) and pd.api.types.is_numeric_dtype(order[name])
        ]
        grouped = order.sort_values(steps, kind="stable").groupby(list(keys.values()), observed=True)
        return bool((grouped["onset"].diff() < 0).any())

    if "run" not in keys and "block" in columns and has_restarts():
        keys["run"] = columns["block"]
    if has_restarts():
        raise InputError(
            "The onsets start again within a subject. Add a column called run that says which scan each is from."
        )
    seen: dict[str, object] = {}
    for key, rows in fit.trials.groupby(list(keys.values()), observed=True, sort=False).indices.items():
        given = dict(zip(keys, key if isinstance(key, tuple) else (key,), strict=True))
        parts = {
            name: f"{name}-{_make_label(re.sub(f'(?i)^{name}[-_]', '', str(value).removesuffix('.0')))}"
            for name, value in given.items()
        }
        folders = [parts[name] for name in ("sub", "ses") if name in parts]
        stem = Path(*folders, "func", "_".join([*folders, f"task-{task}", *([parts["run"]] if "run" in parts else [])]))
        if seen.setdefault(stem.name.casefold(), key) != key:
            raise InputError(
                f"{key!r} and {seen[stem.name.casefold()]!r} would both be {stem.name}, as BIDS keeps only letters and "
                "digits."
            )
        yield stem, rows


def _find_column(fit: Fit, name: str) -> str | None:
    return next((column for column in fit.trials if fold_name(column) == fold_name(name)), None)


def _read_seconds(fit: Fit, name: str, option: str) -> pd.Series:
    if (column := _find_column(fit, name)) is None:
        raise InputError(
            f'The trials have no column "{name}".{suggest(name, fit.trials)} '
            f"Name the column of seconds with {spell_option(option)}."
        )
    if not pd.api.types.is_numeric_dtype(fit.trials[column]):
        raise InputError(f'The column "{column}" has words in it, and should hold seconds.')
    return fit.trials[column]


def _make_label(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", text) or "x"

"""Which of several models accounts best for the same trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words
from deltarule.core.executors import run_jobs
from deltarule.language.failures import list_user_classes
from deltarule.study.fit import Fit
from deltarule.study.fitting import score_later_trials
from deltarule.study.selection import frequencies_and_exceedance

COLUMNS = ["n_parameters", "log_likelihood", "aic", "bic", "log_evidence", "frequency", "protected_exceedance"]


def compare(fits: Sequence[Fit], later_trials: bool = True, executor: Any = None) -> pd.DataFrame:
    """A row for each model, best first: by log evidence where the subjects were pooled, and else by BIC.

    Args:
        fits: Fits to the same trials, either all pooled (em, nuts) or all not (ml, map).
        later_trials: Fit each model again to the first three quarters of everyone's trials, and score the rest.
            Fits that were loaded from files cannot be, and get no such figure.
        executor: For those fits.
    """
    fits = list(fits) if isinstance(fits, Sequence) else [fits]
    _check(fits)
    names = [fit.model for fit in fits]
    names = [
        f"{name} ({names[:at].count(name) + 1})" if names.count(name) > 1 else name for at, name in enumerate(names)
    ]
    table = pd.DataFrame([fit.criteria for fit in fits], pd.Index(names, name="model")).reindex(columns=COLUMNS)
    order = fits[0].subjects.index[fits[0].subjects["n_trials"] > 0]
    evidence = np.column_stack([_subject_evidence(fit)[order] for fit in fits])
    table["frequency"], table["protected_exceedance"] = frequencies_and_exceedance(evidence)
    best = int(evidence.sum(axis=0).argmax())
    table["difference"], table["difference_se"] = _against(evidence * (1 if fits[0].is_pooled else -2), best)

    held_out = {}
    if fits[0].is_pooled:
        held_out["held_out_subjects"] = [fit.subjects["log_evidence"] for fit in fits]
    if later_trials and len(fits) > 1 and all(fit.origin for fit in fits):
        orders = [(fit.origin,) for fit in fits]
        travelling = list_user_classes(*(fit.origin.model for fit in fits))
        held_out["held_out_trials"] = run_jobs(
            score_later_trials, orders, executor, "Holding out later trials", travelling
        )
    for name, densities in held_out.items():
        scores = np.column_stack([density[order] for density in densities])
        if len(scores := scores[~np.isnan(scores).any(axis=1)]):
            table[name] = scores.sum(axis=0)
            table[f"{name}_difference"], table[f"{name}_difference_se"] = _against(scores, best)
    return table.iloc[np.argsort(-evidence.sum(axis=0), kind="stable")]


def evidence_by_subject(fitted: np.ndarray, trials: np.ndarray, size: int, total: float | None) -> np.ndarray:
    """Each subject's part of a model's standing, on the scale of log evidence.

    For an unpooled fit that is minus half the subject's BIC. For a pooled one it is the subject's evidence given the
    others, less an equal share of what the group's parameters cost, so that the parts add up to the `total`.
    """
    if total is None:
        return fitted - size * np.log(np.maximum(trials, 1)) / 2
    return fitted + (total - fitted.sum()) * (trials > 0) / np.count_nonzero(trials)


def _subject_evidence(fit: Fit) -> pd.Series:
    fitted = fit.subjects["log_evidence" if fit.is_pooled else "log_likelihood"].to_numpy()
    size, total = len(fit.settings["parameters"]), fit.criteria.get("log_evidence")
    return pd.Series(evidence_by_subject(fitted, fit.subjects["n_trials"].to_numpy(), size, total), fit.subjects.index)


def _against(scores: np.ndarray, best: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's total less the best model's, and that difference's standard error over subjects."""
    with np.errstate(invalid="ignore"):
        differences = scores - scores[:, [best]] + 0.0
        errors = differences.std(axis=0, ddof=1) if len(scores) > 1 else np.full(scores.shape[1], np.nan)
    return differences.sum(axis=0), errors * np.sqrt(len(scores))


def _check(fits: Sequence[Fit]) -> None:
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise InputError("compare takes a list of fits, as dr.fit and dr.load return them.")
    for fit in fits[1:]:
        if fit.is_pooled != fits[0].is_pooled:
            raise InputError(
                f"{fits[0].model} was fitted by {fits[0].method} and {fit.model} by {fit.method}. Pooled and unpooled "
                "fits are scored differently, so fit both the same way."
            )
        refuse_unlike(fits[0].model, fits[0].reading, fit.model, fit.reading)


def refuse_unlike(first: str, first_reading: Any, second: str, second_reading: Any) -> None:
    if first_reading["checksum"] == second_reading["checksum"]:
        return
    a, b = (join_words(reading["responses"]) for reading in (first_reading, second_reading))
    if len(first_reading["responses"]) != len(second_reading["responses"]):
        problem = f"{first} accounts for {a}, and {second} for {b}"
    elif first_reading["scored"] != second_reading["scored"]:
        problem = f"{first} scored {first_reading['scored']:,} trials and {second} {second_reading['scored']:,}"
    else:
        problem = f"{first} and {second} were fitted to different subjects, trials or responses"
    raise InputError(
        f"{problem}, so their likelihoods cannot be compared. Fit both to the same trials and responses, or fit them "
        "in separate runs."
    )

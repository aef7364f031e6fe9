"""One combination of mechanisms, fitted from a neighbour's fit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltarule.catalogue.mechanisms.writing import load_model
from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.pooled.gaussians import Gaussians
from deltarule.inference.pooled.guessers import score_guessing
from deltarule.inference.pooled.variational import (
    FIRST_SD,
    FIRST_VARIANCE,
    Group,
    allow_for_correlation,
    estimate_evidence,
    fit_quickly,
    make_gaussians,
    make_transform,
)
from deltarule.inference.scales import Scale, find_scales
from deltarule.language.model import free_fitted_parameters
from deltarule.study.holdout import Parts

Combination = tuple[str, ...]
# Reasons to pass one over that the user asked for, and so needs no warning of.
LACKS_KEPT, TOO_LARGE = "it lacks a mechanism that is kept", "too many parameters"
_DRAWS = 512
_MOST_CORRELATION = 0.95  # between two estimates, whose variances are then ten times what they would be alone
# In standard units. A rate that does nothing at 0 starts near 0.05, from where it can still move.
_FARTHEST_START = 2.0


@dataclass(frozen=True)
class Training:
    """The trials that the search sees, with what is the same for every model."""

    data: Trials
    parts: Parts
    guessing: np.ndarray  # each part's log evidence as a guesser
    seed: int
    cores: int | None


@dataclass(frozen=True)
class Candidate:
    """Its table has a row for each part. It is all that a checkpoint keeps, and all that a neighbour starts from."""

    combination: Combination
    table: pd.DataFrame

    @property
    def parameters(self) -> list[str]:
        return [column.removeprefix("mean:") for column in self.table if column.startswith("mean:")]

    @property
    def evidence(self) -> np.ndarray:
        """Each part's, less its share of what a mean and a spread for each parameter cost (Huys et al., 2011)."""
        parts = len(self.table)
        return np.asarray(self.table["evidence"].to_numpy() - len(self.parameters) * np.log(parts) / parts)

    @property
    def tangled(self) -> list[list[str]]:
        """The pairs of parameters whose means can hardly be told apart."""
        pairs: list[list[str]] = json.loads(self.table["tangled"].iloc[0])
        return pairs

    @property
    def bound(self) -> float:
        return float(self.table["bound"].iloc[0])

    @property
    def group(self) -> Group:
        mean, sd = (self._get(kind)[0] for kind in ("group", "spread"))
        return Group(mean, sd, float(self.table["guessers"].iloc[0]))

    @property
    def posteriors(self) -> Gaussians:
        """Narrower than they are, as a fit's start should be."""
        return make_gaussians(self._get("mean"), self._get("variance"))

    def _get(self, kind: str) -> np.ndarray:
        return np.asarray(self.table[[f"{kind}:{name}" for name in self.parameters]].to_numpy(float))


def score_source(source: str, data: Trials, cores: int | None) -> ScoredModel:
    return ScoredModel(free_fitted_parameters(load_model(source)().for_data(data)), data, cores)


def score_guessers(scored: ScoredModel, offsets: np.ndarray) -> np.ndarray:
    return score_guessing(scored.list_offers(), offsets)


def score_chance(scored: ScoredModel) -> np.ndarray:
    """Each trial's log probability for a random choice, or NaN where this model scores none."""
    ((offered, _),) = scored.list_offers()
    return np.asarray(-np.log(offered))


def fit_candidate(
    training: Training, source: str, idle: Mapping[str, float | str], neighbour: pd.DataFrame | None, rival: float
) -> pd.DataFrame:
    """A `Candidate`'s table. Parameters that the neighbour lacks start where they are `idle`, or like the one named."""
    scored = score_source(source, training.data, training.cores)
    scales, count = find_scales(scored), len(training.parts)
    objective = scored.objective(make_transform(scales), training.parts.offsets)
    group, posteriors = _choose_start(
        scales, idle, pd.DataFrame(index=range(count)) if neighbour is None else neighbour
    )
    if not scales:
        chance = objective.values(np.empty((count, 0)))
        return pd.DataFrame({"evidence": chance, "guessers": group.guessers, "tangled": "[]", "bound": chance.sum()})
    fit = fit_quickly(objective, group, posteriors, training.guessing, rival=rival)
    evidence = allow_for_correlation(fit, estimate_evidence(objective, fit, _DRAWS, training.seed), training.guessing)
    tangled = json.dumps(np.array(scored.names)[_find_tangled(fit.mean_covariance)].tolist())
    columns = {"evidence": evidence, "guessers": fit.group.guessers, "tangled": tangled, "bound": fit.bound}
    for at, name in enumerate(scored.names):
        columns[f"mean:{name}"] = fit.posteriors.mean[:, at]
        columns[f"variance:{name}"] = 1 / fit.posteriors.precision[:, at, at]  # given the others
        columns[f"group:{name}"], columns[f"spread:{name}"] = fit.group.mean[at], fit.group.sd[at]
    return pd.DataFrame(columns)


def _find_tangled(covariance: np.ndarray) -> np.ndarray:
    sds = np.sqrt(np.diag(covariance))
    return np.argwhere(np.abs(np.triu(covariance / np.outer(sds, sds), 1)) > _MOST_CORRELATION)


def _choose_start(
    scales: list[Scale], idle: Mapping[str, float | str], neighbour: pd.DataFrame
) -> tuple[Group, Gaussians]:
    starts = np.empty((4, len(neighbour), len(scales)))
    for at, scale in enumerate(scales):
        name, value = scale.entry.name, idle.get(scale.entry.parameter)
        known = next((own for own in (name, value) if f"mean:{own}" in neighbour), None)
        if known is not None:
            starts[:, :, at] = [neighbour[f"{kind}:{known}"] for kind in ("group", "spread", "mean", "variance")]
            continue
        place = 0.0
        if isinstance(value, int | float):
            with np.errstate(divide="ignore"):
                place = (scale.link.to_linked(np.float64(value)) - scale.centre) / scale.width
        place = float(np.clip(place, -_FARTHEST_START, _FARTHEST_START))
        starts[:, :, at] = np.array([[place], [FIRST_SD], [place], [FIRST_VARIANCE]])
    means, spreads, own_means, variances = starts
    return Group(means[0], spreads[0]), make_gaussians(own_means, variances)

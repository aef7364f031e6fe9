"""Who plays in a check: each subject or session, with parameters drawn from the fit, or as a guesser."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.engine.objective import Inputs
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.estimates import Z_95
from deltarule.inference.scales import make_link
from deltarule.language.declarations import Param, Smallest
from deltarule.language.model import Model
from deltarule.language.trial import Trial
from deltarule.rules import Quantity
from deltarule.study.fitted_values import draw_parameters, list_links

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

_STEP = 1e-4  # on the link scale, for second derivatives
_FEWEST_GUESSERS = 0.05  # expected in the study; with fewer, none is simulated
_ONE_KEY = 0.85  # a guesser who made this share of choices with one key keeps to it
_MOST_ON_ONE_KEY = 0.999


class Players:
    """The stretches of trials that have one set of parameters each.

    Attributes:
        model: What plays. If the fit has guessers, it has further parameters that make it guess.
        offsets: Where each player's real trials begin.
        subjects: Each player's subject, by position.
        is_usable: For each subject, whether there are finite values to play with.
    """

    def __init__(self, fit: Fit, scored: ScoredModel, by_session: bool) -> None:
        self._fit, self._scored, data = fit, scored, scored.data
        self.offsets = data.offsets
        if fit.sessions is not None:
            self.offsets = np.append(0, np.cumsum(fit.sessions["n_trials"]))
        elif by_session:
            self.offsets = np.append(np.flatnonzero(data.starts("session")), len(data))
        self.subjects = np.searchsorted(data.offsets, self.offsets[:-1], side="right") - 1

        # An unbounded estimate is played at the large value where its search ended, which is not saved.
        point = fit.origin.point if fit.origin else fit.subjects[scored.names].to_numpy(float)
        self.is_usable = np.isfinite(point).all(axis=1)
        self._point = np.where(self.is_usable[:, np.newaxis], point, point[self.is_usable.argmax()])
        self._links = list_links(fit)
        self._ceilings = _find_ceilings(scored)
        self._posteriors = None
        if fit.sessions is not None:
            self._posteriors = self._approximate_posteriors(self._list_session_intervals(fit.sessions), self.offsets)
        elif fit.is_pooled and scored.names and not fit.draws:
            self._posteriors = self._approximate_posteriors(self._link_intervals(fit.subjects, scored.names), None)

        self.guessing = fit.subjects.reindex(columns=["probability_guessing"]).fillna(0).to_numpy()[:, 0]
        self.has_guessers = bool(self.guessing.sum() >= _FEWEST_GUESSERS)
        self.model = _allow_guessing(scored.model) if self.has_guessers else scored.model

    def __len__(self) -> int:
        return len(self.subjects)

    def draw(self, studies: int, rng: np.random.Generator) -> pd.DataFrame:
        """The model's parameters, with a row for each player in each study."""
        subjects = np.tile(self.subjects, studies)
        if self._posteriors is None:
            drawn = self._draw_subjects(studies, rng)[:, self.subjects]
        else:
            means, factors = self._posteriors
            linked = means + np.einsum("uij,suj->sui", factors, rng.normal(size=(studies, *means.shape)))
            drawn = self._to_natural(linked if self._fit.sessions is not None else linked[:, self.subjects])
        values = drawn.reshape(len(subjects), len(self._links))
        is_within = np.isfinite(values) & (values < self._ceilings[subjects])
        table = pd.DataFrame(np.where(is_within, values, self._point[subjects]), columns=self._scored.names)
        if self.has_guessers:
            guesses = rng.random((studies, len(self.guessing))) < self.guessing
            key, share = self._find_keys()
            table = table.assign(
                guesses=guesses[:, self.subjects].ravel(), guessed_key=key[subjects], guessed_share=share[subjects]
            )
        return table.astype(float)

    def _draw_subjects(self, studies: int, rng: np.random.Generator) -> np.ndarray:
        """From a sampler's own draws; or from an unpooled fit, the estimates."""
        count = len(self._point)
        drawn = draw_parameters(self._fit, np.tile(np.arange(count), studies), rng)
        return np.reshape(drawn.to_numpy(float), (studies, count, len(self._links)))

    def _link_intervals(self, table: pd.DataFrame, names: list[str]) -> np.ndarray:
        """(ends, rows, parameters), NaN where the fit gives none."""
        with np.errstate(all="ignore"):
            ends = [
                [
                    link.to_linked(table[f"{name}_{end}"].to_numpy(float))
                    for name, link in zip(names, self._links, strict=True)
                ]
                for end in ("lower", "upper")
            ]
        return np.array(ends).transpose(0, 2, 1)

    def _list_session_intervals(self, sessions: pd.DataFrame) -> np.ndarray:
        """A session's values are its averages, so conditions that change within it add the subject's differences."""
        entries, data = self._scored.binding.free, self._scored.data
        blocks = np.array([entry.across_cells for entry in entries])
        intervals = self._link_intervals(sessions, list(blocks))
        own = self._to_linked(self._point)
        for at, entry in enumerate(entries):
            if any(np.delete(data.starts(name), self.offsets[:-1]).any() for name in entry.param.conditions):
                intervals[..., at] += (own[:, at] - own[:, blocks == blocks[at]].mean(axis=1))[self.subjects]
        return intervals

    def _approximate_posteriors(
        self, intervals: np.ndarray, offsets: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Normal on the link scale, as means and Cholesky factors: the fit's intervals, with Laplace's correlations.

        Parameters that trade off must be drawn together, or simulated people would vary far more than the fit allows.
        """
        is_known = np.isfinite(intervals).all(axis=0)
        fallback = self._to_linked(self._point if offsets is None else self._point[self.subjects])
        lower, upper = np.where(is_known, intervals, fallback)
        means, sds = (lower + upper) / 2, np.where(is_known, (upper - lower) / (2 * Z_95), 0)
        prior_variances = means.var(axis=0) + (sds**2).mean(axis=0) + _STEP**2
        covariances = np.linalg.inv(self._measure_curvature(means, offsets) + np.diag(1 / prior_variances))
        scales = sds / np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
        return means, scales[..., np.newaxis] * np.linalg.cholesky(covariances)

    def _measure_curvature(self, linked: np.ndarray, offsets: np.ndarray | None) -> np.ndarray:
        """Minus the Hessian of each log-likelihood, without its negative eigenvalues."""
        size = linked.shape[1]
        points = linked[:, np.newaxis] + _STEP * np.concatenate([np.eye(size), -np.eye(size)])

        def to_natural(inputs: Inputs) -> tuple[list[Quantity], Quantity]:
            return [link.to_natural(x) for link, x in zip(self._links, inputs.free(size), strict=True)], 0.0

        gradients = self._scored.objective(to_natural, offsets).value_and_grad(points)[1]
        with np.errstate(all="ignore"):
            hessians = np.nan_to_num((gradients[:, size:] - gradients[:, :size]) / (2 * _STEP), posinf=0, neginf=0)
        values, vectors = np.linalg.eigh((hessians + hessians.transpose(0, 2, 1)) / 2)
        return np.asarray(vectors * np.maximum(values, 0)[:, np.newaxis] @ vectors.transpose(0, 2, 1))

    def _to_linked(self, values: np.ndarray) -> np.ndarray:
        return np.stack([link.to_linked(values[..., at]) for at, link in enumerate(self._links)], axis=-1)

    def _to_natural(self, linked: np.ndarray) -> np.ndarray:
        return np.stack([link.to_natural(linked[..., at]) for at, link in enumerate(self._links)], axis=-1)

    def _find_keys(self) -> tuple[np.ndarray, np.ndarray]:
        """The option that each subject would keep to as a guesser, or -1; and its share of their choices."""
        data, (column, options) = self._scored.data, next(iter(self._scored.binding.choices.items()))
        subject = np.arange(len(data.subjects)).repeat(np.diff(data.offsets))
        chosen = data.codes(column, options, response=True)
        counts = np.zeros((len(data.subjects), len(options)))
        np.add.at(counts, (subject[chosen >= 0], chosen[chosen >= 0]), 1)
        share = counts.max(axis=1) / np.maximum(counts.sum(axis=1), 1)
        return np.where(share > _ONE_KEY, counts.argmax(axis=1), -1), np.minimum(share, _MOST_ON_ONE_KEY)


def _find_ceilings(scored: ScoredModel) -> np.ndarray:
    """(subjects, parameters): the upper bounds that come from each subject's own data, and otherwise infinity."""
    data, entries = scored.data, scored.binding.free
    ceilings = np.full((len(data.subjects), len(entries)), np.inf)
    for at, entry in enumerate(entries):
        if isinstance(entry.param.high, Smallest):
            ceilings[:, at] = make_link(None, entry.param.high, entry, data).high
    return ceilings


class _GuessingTrial:
    """A trial on which a guesser's chances take the place of the model's."""

    def __init__(self, trial: Trial, learner: Any) -> None:
        self._trial, self._learner = trial, learner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trial, name)

    def __getitem__(self, column: str) -> Any:
        return self._trial[column]

    def choose(self, logits: Quantity = None, *, lapse: Quantity = 0.0, **others: Any) -> Quantity:
        learner, others = self._learner, {"logits": logits, **others}
        guesses = learner.guesses > 0
        for name in ("logits", "scores", "probabilities"):
            if (values := others.get(name)) is not None:
                count, share = len(values), learner.guessed_share
                weights = [np.where(learner.guessed_key == at, share * (count - 1), 1 - share) for at in range(count)]
                chances = [weight / sum(weights) for weight in weights]
                guessed = [np.log(chance) for chance in chances] if name == "logits" else chances
                others[name] = [np.where(guesses, own, value) for own, value in zip(guessed, values, strict=True)]
        return self._trial.choose(lapse=np.where(guesses, 0.0, lapse), **others)


def _allow_guessing(model: Model) -> Model:
    def step(learner: Model, trial: Trial) -> None:
        type(model).step(learner, _GuessingTrial(trial, learner))  # type: ignore[arg-type]

    added = {name: Param() for name in ("guesses", "guessed_key", "guessed_share")}
    guessing = copy.copy(model)
    guessing.__class__ = type(type(model).__name__, (type(model),), {"step": step, **added})
    return guessing

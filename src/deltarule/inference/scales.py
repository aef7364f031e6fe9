"""Each free parameter's link, and where on it plausible values lie. Starts and default priors both follow from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deltarule.core.errors import InputError
from deltarule.data import Trials
from deltarule.engine.objective import Inputs
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.optimiser import draw_quasi_random, maximise
from deltarule.inference.search_space import SHARP, SearchSpace
from deltarule.language.binding import Entry
from deltarule.language.declarations import Smallest
from deltarule.language.links import Link
from deltarule.rules import Quantity

_POOLED_SUBJECTS = 48
USUAL_WIDTH, _UNSURE_WIDTH = 1.5, 2.0  # standard deviations on a logit or log scale


@dataclass(frozen=True)
class Scale:
    """By default a parameter is believed to be normal on its link, with this `centre` and `width`."""

    entry: Entry
    link: Link
    centre: float
    width: float

    @property
    def size(self) -> float:
        """How far an open-ended parameter typically is from its bound, or from 0."""
        if self.link.is_identity:
            return self.width
        return float(np.exp(self.centre if self.link.high is None else -self.centre))


def make_link(low: float | Smallest | None, high: float | Smallest | None, entry: Entry, data: Trials) -> Link:
    link = Link(_bound(low, data), _bound(high, data))
    if link.is_bounded and (crossed := np.flatnonzero(link.high <= link.low)).size:
        raise InputError(
            f'{entry.name} runs from {entry.param.range}, which leaves no room for subject "'
            f'{data.subjects[crossed[0]]}". Leave out the trials that are too small, as in --where "rt > 0.15".'
        )
    return link


def derive_scale(
    entry: Entry, link: Link, data: Trials, choices: Mapping[str, Sequence[str]] | None = None
) -> Scale | None:
    """The scale that follows from a parameter's bounds or its unit, if one does."""
    if link.is_bounded:
        return Scale(entry, link, 0.0, USUAL_WIDTH)
    spread = magnitude = 1.0
    if entry.param.unit in ("reward", "1/reward") and data.has("reward") and not data.is_text("reward"):
        rewards = data.numbers("reward")
        for column, options in (choices or {}).items():  # a missed trial's reward may be a mere code
            rewards = np.where(data.codes(column, options, response=True) < 0, np.nan, rewards)
        rewards = rewards[:: 1 + len(rewards) // 1_000_000]
        rewards = rewards[~np.isnan(rewards)]
        if rewards.any():
            magnitude = float(np.sqrt(np.mean(rewards**2)))
            spread = float(rewards.std()) if np.ptp(rewards) else magnitude
    elif entry.param.unit != "none":
        return None
    size = {"reward": magnitude if link.is_identity else spread, "1/reward": 2 / spread, "none": 1.0}[entry.param.unit]
    return Scale(entry, link, 0.0, USUAL_WIDTH * size) if link.is_identity else _beside_bound(entry, link, size)


def find_scales(scored: ScoredModel) -> list[Scale]:
    entries = scored.binding.free
    links = [make_link(entry.param.low, entry.param.high, entry, scored.data) for entry in entries]
    scales = [
        derive_scale(entry, link, scored.data, scored.binding.choices)
        for entry, link in zip(entries, links, strict=True)
    ]
    if None not in scales:
        return scales  # type: ignore[return-value]
    estimates, errors = _pooled(scored, links, scales)
    found = []
    for entry, link, scale, estimate, error in zip(entries, links, scales, estimates, errors, strict=True):
        if scale is None and link.is_identity:
            scale = Scale(entry, link, estimate if error else 0.0, max(2 * abs(estimate), 10 * error) if error else 1.5)
        elif scale is None:
            away = abs(estimate - np.mean(link.low if link.high is None else link.high))
            scale = _beside_bound(entry, link, max(away, error) or 1.0, _UNSURE_WIDTH)
        found.append(scale)
    return found


def _beside_bound(entry: Entry, link: Link, size: float, width: float = USUAL_WIDTH) -> Scale:
    return Scale(entry, link, float(np.log(size)) * (1 if link.high is None else -1), width)


def _bound(bound: float | Smallest | None, data: Trials) -> float | np.ndarray | None:
    if not isinstance(bound, Smallest):
        return bound
    smallest = np.fmin.reduceat(data.numbers(bound.column, response=True), data.offsets[:-1])
    return np.where(np.isnan(smallest), np.fmax.reduce(smallest), smallest)  # a subject with none needs no limit


def _pooled(scored: ScoredModel, links: list[Link], scales: list[Scale | None]) -> tuple[np.ndarray, np.ndarray]:
    """One set of values fitted to everyone, and how far each can move before a subject's fit is half a unit worse.

    Both change in step with the data's units, whatever those are. The second is 0 where no move matters.
    """
    everyone = len(scored.data.subjects)
    subjects = np.unique(np.linspace(0, everyone - 1, _POOLED_SUBJECTS).astype(int))
    sizes = [
        scale.size if scale else 1e-3 if link.is_identity else 1.0 for scale, link in zip(scales, links, strict=True)
    ]
    space = SearchSpace(links, sizes, SHARP)

    def transform(inputs: Inputs) -> tuple[list[Quantity], Quantity]:
        values = space.symbolic(inputs)
        # A light pull keeps bounded parameters off their ends, where the others would stop mattering.
        pull = sum(x**2 for x, link in zip(inputs.symbols, links, strict=True) if link.is_bounded)
        return values, pull * inputs.constant(-0.5 / USUAL_WIDTH**2 / len(subjects))

    objective = scored.objective(transform)

    def for_all(points: np.ndarray) -> np.ndarray:
        return np.broadcast_to(points, (len(subjects), *points.shape))

    def mean_and_slope(points: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = objective.value_and_grad(for_all(points), subjects)
        with np.errstate(all="ignore"):
            return values.mean(axis=0), slopes.mean(axis=0)

    def mean(points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(objective.values(for_all(points), subjects).mean(axis=0), nan=-np.inf, neginf=-np.inf)

    cube = draw_quasi_random(32 * min(len(links), 8), len(links), np.random.default_rng(0))
    points = np.concatenate([space.starts(cube, decades) for decades in (2, 4.5)])
    best = maximise(mean_and_slope, points[np.argsort(-mean(points))[:4]], *space.limits, tolerance=1e-3, steps=80)
    top = int(best.values.argmax())
    values = space.natural(np.broadcast_to(best.points[top], (everyone, len(links))))
    moves = np.logspace(-7, 7, 43)
    errors = np.zeros(len(links))
    for column in (at for at, scale in enumerate(scales) if scale is None):
        moved = np.repeat(values[subjects, np.newaxis], len(moves) + 1, axis=1)
        moved[:, 1:, column] += moves * (1 if links[column].high is None else -1)
        with np.errstate(all="ignore"):
            fits = scored.natural.values(moved, subjects).mean(axis=0)
            losses = np.log(np.maximum.accumulate(np.clip(np.nan_to_num(fits[0] - fits[1:], nan=1e9), 1e-9, 1e9)))
        if losses[-1] > np.log(0.5):
            errors[column] = np.exp(np.interp(np.log(0.5), losses, np.log(moves)))
    return values.mean(axis=0), errors

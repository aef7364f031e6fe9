"""Directions in which the likelihood alone, pooled over subjects, is flat. Priors would hide them.

A model is parameter redundant if the Jacobian of its log probabilities lacks full rank (Catchpole & Morgan 1997,
Biometrika 84, 187-196). The rank is found numerically, from singular values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltarule.core import progress
from deltarule.core.advice import spell_option
from deltarule.core.errors import join_words
from deltarule.core.parallel import using_one_blas_thread
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.scales import Scale

_TITLE = "Checking the parameters"
_TRIALS = 2_000  # about as many as are examined one by one; every subject's total is examined too
_STEP = 1e-5
_WILD_SCORE = 200  # a trial's log probability beyond this shows that learning has diverged
_FARTHEST, _JITTER = 3, 0.4  # how far from ordinary values the test may go, and at random, in a scale's widths
_NO_EFFECT = 1e-7  # the length of a column of the Jacobian that is only rounding
_COUPLED = 1e-5  # the least entry in the projection on the null space that joins two parameters
_MOVES = 1e-3  # the least share that a parameter has in a flat direction for holding it to help
_FLAT = 1e-6  # a singular value of the scaled Jacobian; rounding and the finite step leave about 1e-9


class _Placeholder:
    """Stands for the user's number in advice, where a string would be quoted."""

    def __str__(self) -> str:
        return "VALUE"


@dataclass(frozen=True)
class FlatDirection:
    """Parameters that can move together without changing any prediction, and those of them to hold to stop it."""

    parameters: tuple[str, ...]
    to_hold: tuple[str, ...]

    def __str__(self) -> str:
        fix = spell_option("fixed", dict.fromkeys(self.to_hold, _Placeholder()))
        if len(self.parameters) == 1:
            return (
                f"{self.parameters[0]} has no effect on the likelihood of these data, so they say nothing about it and "
                f"it gets no interval. Hold it fixed ({fix})."
            )
        return (
            f"{join_words(self.parameters, most=30)} are not identified: a change in one can be undone exactly by the "
            f"others, so the data cannot tell them apart and they get no intervals. Hold {join_words(self.to_hold)} "
            f"fixed ({fix}), and the rest can be estimated."
        )


@using_one_blas_thread()
def find_flat_directions(scored: ScoredModel, scales: Sequence[Scale], fitted: np.ndarray) -> list[FlatDirection]:
    """A direction is flat if no trial's log probability changes along it.

    That is tested at ordinary values, since at a special point, such as a rate of 0, anything can look flat. If the
    model rules those out, it is tested near the `fitted` values, an array (subjects, parameters).
    """
    if not scales:
        return []
    rng, size = np.random.default_rng(0), len(scales)
    ordinary = np.array([scale.centre for scale in scales]) + np.zeros((len(fitted), 1))
    widths = np.array([scale.width for scale in scales])
    with np.errstate(all="ignore"):
        linked = np.column_stack([scale.link.to_linked(x) for scale, x in zip(scales, fitted.T, strict=True)])
    near_fit = np.clip(linked, ordinary - _FARTHEST * widths, ordinary + _FARTHEST * widths)
    null = np.eye(size)
    places = ordinary, ordinary, near_fit
    for number, centres in enumerate(places, start=1):
        if not null.size:
            break
        progress.report(_TITLE, number, len(places) + 1)
        # One point for everyone: a direction that is flat for all subjects is then the same direction for each.
        point = np.median(centres, axis=0) + widths * rng.uniform(-_JITTER, _JITTER, size)
        here = _find_null_space(_estimate_jacobian(scored, scales, point, widths))
        if here.shape[1] < null.shape[1]:
            null = here
    progress.report(_TITLE, 1, 1)
    return _group_parameters(null, scored.names)


def _estimate_jacobian(
    scored: ScoredModel, scales: Sequence[Scale], point: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """A row for each trial of some subjects, and for each subject's total, with its derivative along each parameter."""
    count, size = len(scored.data.subjects), len(scales)
    points = point + _STEP * widths * np.concatenate([np.eye(size), -np.eye(size)])
    natural = [
        np.broadcast_to(s.link.to_natural(x[:, np.newaxis]), (2 * size, count))
        for s, x in zip(scales, points.T, strict=True)
    ]
    theta = np.stack(natural, axis=-1)
    with np.errstate(all="ignore"):
        steps = np.einsum("jsj->sj", theta[:size] - theta[size:])
        by_subject = scored.natural.value_and_grad(theta.mean(axis=0))[1] * steps
        by_subject = by_subject * np.isfinite(by_subject).all(axis=1, keepdims=True)
        by_subject = np.nan_to_num(by_subject) / (2 * _STEP)
        # A parameter may matter to a few subjects only, so the one to whom it matters most is examined too.
        spaced = np.linspace(0, count - 1, 2 + _TRIALS * count // len(scored.data)).astype(int)
        some = np.union1d(spaced, np.abs(by_subject).argmax(axis=0))
        scores = scored.compute_trial_values(theta[:, some].reshape(-1, size), np.tile(some, 2 * size)).log_likelihood
        scores = scores.reshape(2, size, -1)
        # Where learning has diverged, differences are too rough to use.
        by_trial = np.subtract(*scores).T[(np.abs(scores) < _WILD_SCORE).all(axis=(0, 1))] / (2 * _STEP)
    rows = np.concatenate([by_trial, by_subject])
    return np.asarray(rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1))


def _find_null_space(jacobian: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(jacobian, axis=0)
    scaled = jacobian / np.where(lengths > _NO_EFFECT, lengths, np.inf)
    _, values, directions = np.linalg.svd(np.linalg.qr(np.vstack([scaled, np.zeros((len(lengths),) * 2)]), mode="r"))
    return directions[values < _FLAT].T


def _group_parameters(null: np.ndarray, names: list[str]) -> list[FlatDirection]:
    linked = np.abs(null @ null.T) > _COUPLED
    for _ in range(len(names).bit_length()):  # the transitive closure, by squaring
        linked = linked @ linked
    groups = []
    for members in dict.fromkeys(tuple(np.flatnonzero(row)) for row in linked if row.any()):
        basis, to_hold = null[list(members)], []
        # Prefer a parameter of its own to one entry of several, and a later one to an earlier.
        for at in sorted(range(len(members)), key=lambda at: ("[" in names[members[at]], -at)):
            if (length := np.linalg.norm(basis[at])) > _MOVES:
                to_hold.append(names[members[at]])
                basis = basis - np.outer(basis @ basis[at], basis[at]) / length**2
        groups.append(FlatDirection(tuple(names[member] for member in members), tuple(to_hold)))
    return groups

"""Monte Carlo EM with expectation propagation's bookkeeping (Wei & Tanner, 1990; Vehtari et al., 2020).

The E step gives each unit a Gaussian site with the right posterior moments, and the M step maximises the mixed model
that those make. It has the fixed point of plain EM, and reaches it in a few steps where that can take hundreds. Each
step has new random numbers, so two in a row show the Monte Carlo error, and the draws grow until that is small.
"""

from dataclasses import dataclass, replace

import numpy as np

from deltarule.core import progress
from deltarule.inference.pooled.expectation import DRAWS_A_COEFFICIENT, UnitSampler
from deltarule.inference.pooled.gaussians import Gaussians
from deltarule.inference.pooled.mixed_model import MixedModel

MOST_STEPS = 30
# In posterior standard deviations.
SETTLED, PRECISE, _MOST_ERROR = 0.12, 0.1, 0.3
_NOISE_ALLOWED = 2.0  # a move within this many of its standard errors may be noise
_NEARLY_SETTLED = 0.7
_LEAST_GAIN = 1.0  # in log evidence
_MOST_GROWTH, _MARGIN = 4, 1.4  # of the draws in one step, and beyond what the error seems to need
_EFFORTS, _CHEAP = (4, 32), 4e8  # they may grow by the first factor, or by the second within this much work a step
_DRAWS_IN_ALL = 8192  # with few units less of the error cancels, and more draws cost little
_LONGEST_STEP = 0.7  # of a spread, in one M step
_MOST_SWINGS, _MOST_AVERAGED = 4, 10  # steps in a row that undo the last, and steps whose sites are then averaged
_NEWTON_STEPS = 3
_MOMENTUM, _DAMPING = 0.6, -0.35  # shares of the last change that are added to the next start
_SLOW = 0.4  # a step that repeats, or undoes, more than this share of the last one
TITLE = "Fitting the group"


@dataclass(frozen=True)
class Mode:
    """Where the iteration ended. The sites came from `count` draws each."""

    model: MixedModel
    count: int
    error: float  # the largest Monte Carlo error of a coefficient or a spread, in posterior standard deviations
    steps: int

    @property
    def converged(self) -> bool:
        return self.steps <= MOST_STEPS and self.error <= _MOST_ERROR


def find_mode(model: MixedModel, sampler: UnitSampler) -> Mode:
    """Steps that keep their direction gain momentum, and lose it when they overshoot (O'Donoghue & Candès, 2015)."""
    least = DRAWS_A_COEFFICIENT * sampler.size
    usual = max(2 * least, _round_count(_DRAWS_IN_ALL / len(sampler.everyone)))
    most = _round_count(np.clip(_CHEAP / sampler.work / usual, *_EFFORTS) * usual)
    before, count, last_count, swings = model, least, least, 0
    last, cavities, position, last_move = model, model.cavities, _locate(model), np.zeros_like(_locate(model))
    for step in range(1, MOST_STEPS + 1):
        progress.report(TITLE, step, max(step + 3, 12))
        new = model.refit(sites=sampler.update_sites(cavities, model.sites, count))
        target, sds, noise = _take_m_step(new, model)
        move, velocity = (_locate(target) - position) / sds, (_locate(target) - _locate(last)) / sds
        error = float(noise.max() * np.sqrt(last_count / (last_count + count)))
        is_moving = np.abs(velocity) > SETTLED + _NOISE_ALLOWED * np.minimum(noise, _NEARLY_SETTLED)
        is_moving &= np.abs(move) > SETTLED
        is_climbing = count == last_count and _has_climbed(before, new)
        before, last_count = new, count
        if count < usual:
            if not (np.abs(move[is_moving]) > _NEARLY_SETTLED).any() or step >= MOST_STEPS // 4:
                count = usual
        elif not (is_moving.any() or is_climbing):
            wanted = count * (error / PRECISE) ** 2
            if wanted <= count or count == most:
                mode = Mode(new, count, error, step)
                return mode if mode.converged else _average_steps(mode, target, sampler)
            count = min(_round_count(np.clip(_MARGIN * wanted, _MARGIN * count, _MOST_GROWTH * count)), most)
        if count > last_count:
            sampler.look_for_peaks(target.cavities, target.sites)
        momentum = _choose_momentum(move[is_moving], last_move[is_moving])
        model, cavities, position = target, target.cavities, _locate(target) + momentum * velocity * sds
        if momentum:
            model = target.refit(position[model.hierarchy.n_coefficients :])
            means = cavities.mean + momentum * (cavities.mean - last.cavities.mean)
            cavities = Gaussians(means, model.cavities.covariance)
        last, last_move = target, move
        swings = swings + 1 if momentum == _DAMPING and count >= usual else 0
        if swings >= _MOST_SWINGS and step >= MOST_STEPS * 2 // 3:
            return _average_steps(Mode(new, min(_MOST_GROWTH * count, most), error, step), target, sampler)
    return Mode(new, count, error, MOST_STEPS + 1)


def _take_m_step(new: MixedModel, old: MixedModel) -> tuple[MixedModel, np.ndarray, np.ndarray]:
    """The best model with the new sites; the posterior sds; and, in those, the noise that the change of sites shows."""
    gradient, curvature, scores = new.differentiate()
    covariance = np.linalg.inv(curvature)
    sds = np.sqrt(np.r_[np.diag(new.covariance), np.diag(covariance)])
    changes = [(new.scores - old.scores) @ new.covariance, (scores - old.differentiate(False)[2]) @ covariance]
    return maximise_spreads(new, gradient, curvature), sds, np.linalg.norm(np.hstack(changes), axis=0) / sds


def _average_steps(mode: Mode, target: MixedModel, sampler: UnitSampler) -> Mode:
    """Where the most draws still leave too much error, average the sites of further steps (Delyon et al., 1999).

    That also ends a swing between two values of a spread that the data hardly determine.
    """
    variances = []
    for averaged in range(2, _MOST_AVERAGED + 1):
        fresh = sampler.update_sites(target.cavities, target.sites, mode.count)
        new = target.refit(sites=target.sites.blend(fresh, 1 / averaged))
        target, sds, change = _take_m_step(new, target)
        variances.append(change**2 * averaged * (averaged - 1))  # of one step
        noise = np.sqrt(np.mean(variances, axis=0))
        mode = replace(mode, model=new, error=float(noise.max() / np.sqrt(averaged)))
        full_move = averaged * np.abs(_locate(target) - _locate(new)) / sds  # or a drift would pass for rest
        if mode.converged and (full_move <= SETTLED + _NOISE_ALLOWED * np.minimum(noise, _NEARLY_SETTLED)).all():
            return mode
    return replace(mode, steps=MOST_STEPS + 1)


def _has_climbed(before: MixedModel, after: MixedModel) -> bool:
    """Along a ridge each step is short, but the subjects' evidence keeps rising by more than its noise."""
    gains = after.mix(after.evidence, after.rival)[0] - before.mix(before.evidence, before.rival)[0]
    return bool(gains.sum() > _LEAST_GAIN + _NOISE_ALLOWED * np.linalg.norm(gains))


def _choose_momentum(move: np.ndarray, last_move: np.ndarray) -> float:
    repeated = move @ last_move / (last_move @ last_move + 1e-300)
    if repeated > _SLOW:
        return _MOMENTUM
    return _DAMPING if repeated < -_SLOW else 0.0


def _locate(model: MixedModel) -> np.ndarray:
    return np.concatenate([model.coefficients, model.spreads])


def maximise_spreads(model: MixedModel, gradient: np.ndarray, curvature: np.ndarray) -> MixedModel:
    """Fisher scoring with the sites held, from this gradient and curvature, and never far from the start."""
    start = model.spreads
    for turn in range(_NEWTON_STEPS if len(start) else 0):
        if turn:
            gradient, curvature, _ = model.differentiate()
        step = np.linalg.solve(curvature, gradient)
        spreads = np.clip(model.spreads + step, start - _LONGEST_STEP, start + _LONGEST_STEP)
        is_last = (np.abs(spreads - model.spreads) * np.sqrt(np.diag(curvature))).max() < _NEARLY_SETTLED
        model = model.refit(spreads)
        if is_last:
            break
    return model


def _round_count(count: float) -> int:
    return 16 * int(count // 16)

"""Rough, quick fits: of any model to a sample, and of one plain learner to many readings of it at once."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from deltarule.data import read
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.optimiser import draw_quasi_random, maximise
from deltarule.inference.scales import find_scales
from deltarule.inference.search_space import SearchSpace
from deltarule.language.declarations import Param, State
from deltarule.language.model import Model
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule
from deltarule.study.readings.alternatives import Reading
from deltarule.study.readings.columns import number_pairs

MOST_SUBJECTS, MOST_TRIALS, MOST_SLOTS = 24, 500, 12
_SOFTNESS = 0.02
_POINTS_PER_PARAMETER, _STEPS_PER_PARAMETER = 6, 6
_TOLERANCE = 0.1  # of the gradient; a tenth of a log unit is of no account here
_NEVER = -1000.0  # the logit of an empty slot


def fit_roughly(scored: ScoredModel) -> np.ndarray:
    """Each subject's highest log-likelihood, as one short climb from the best of a few points finds it."""
    count, size = len(scored.data.subjects), len(scored.names)
    if not size:
        return scored.natural.values(np.empty((count, 0)))
    scales = find_scales(scored)
    space = SearchSpace([scale.link for scale in scales], [scale.size for scale in scales], _SOFTNESS)
    objective = scored.objective(lambda inputs: (space.trace(inputs), 0.0))
    points = space.spread_starts(draw_quasi_random(_POINTS_PER_PARAMETER * size, size, np.random.default_rng(0)))
    # The kernel with the gradient serves here too, since compiling a second would take longer than it saves.
    values = objective.value_and_grad(np.broadcast_to(points, (count, *points.shape)))[0]
    starts = points[np.nan_to_num(values, nan=-np.inf, neginf=-np.inf).argmax(axis=1)]
    lower, upper = space.limits
    return maximise(objective.value_and_grad, starts, lower, upper, _TOLERANCE, _STEPS_PER_PARAMETER * size).values


class Probe(Model):
    """The delta rule on standardised rewards. Columns give each slot's address in one table of values.

    Problems, games and options differ only in those addresses, so one kernel fits every reading.
    """

    rate = Param(0, 1)
    inverse_temperature = Param(0, 20)
    initial_value = Param(-2, 1)
    stickiness = Param(-3, 3)  # of the response itself, which is the same in every reading

    def __init__(self, width: int) -> None:
        self.width = width
        self._lead: Quantity = State(0.0, per=width * MOST_TRIALS)  # over the initial value

    def step(self, trial: Trial) -> None:
        addresses = [trial[f"address{slot}"] for slot in range(self.width)]
        leads = [self._lead[np.maximum(address, 0)] for address in addresses]
        logits = [
            np.where(
                address < 0,
                _NEVER,
                trial.is_free * (self.inverse_temperature * lead + self.stickiness * (trial.previous == slot)),
            )
            for slot, (address, lead) in enumerate(zip(addresses, leads, strict=True))
        ]
        place = trial.choose(logits, options=range(self.width))
        rate = self.rate * trial.teaches
        self._lead[np.choose(place, addresses)] = delta_rule(
            np.choose(place, leads), trial.reward - self.initial_value, rate
        )


def probe_readings(readings: Sequence[Reading], reward: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The probe's log-likelihoods, as an array (readings, subjects). A forced choice counts as made at random."""
    subject, width = np.cumsum(first) - 1, max(reading.slots.shape[1] for reading in readings)
    count = int(subject[-1]) + 1
    teaches = ~np.isnan(reward)
    standard = np.where(teaches, (reward - np.nanmean(reward)) / (np.nanstd(reward) or 1), 0)
    parts = []
    for number, reading in enumerate(readings):
        columns = {
            "subject": number * count + subject,
            "choice": reading.place,
            "previous": np.where(reading.starts, -1, np.roll(reading.place, 1)),
            "is_free": reading.is_free.astype(np.int8),
            "teaches": teaches.astype(np.int8),
            "reward": standard,
        }
        addresses = _assign_addresses(reading, subject, width)
        columns |= {f"address{slot}": addresses[:, slot] for slot in range(width)}
        parts.append({name: values[reading.place >= 0] for name, values in columns.items()})
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    trials = read(table, options=range(width), as_is=list(table))
    totals = np.zeros(len(readings) * count)
    totals[np.array(trials.subjects, int)] = fit_roughly(ScoredModel(_make_probe(width), trials, cores=1))
    return totals.reshape(len(readings), count)


_make_probe = cache(Probe)


def _assign_addresses(reading: Reading, subject: np.ndarray, width: int) -> np.ndarray:
    """Within a subject, a number from 0 for each option of each problem in each game."""
    slots = np.pad(reading.slots, ((0, 0), (0, width - reading.slots.shape[1])), constant_values=-1)
    context = number_pairs(np.cumsum(reading.starts), reading.problem)
    numbers = number_pairs(context.repeat(width), slots.ravel()).reshape(slots.shape)
    lowest = np.minimum.reduceat(numbers.min(axis=1), np.flatnonzero(np.diff(subject, prepend=-1)))
    return np.where(slots < 0, -1, numbers - lowest[subject, np.newaxis])

"""Simulated studies, with parameters that are given or drawn."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from deltarule.engine.simulation import Simulation
from deltarule.inference.parameter_values import ParameterValues, Params, draw_within_range
from deltarule.inference.scales import derive_scale
from deltarule.language.binding import Binding, Entry
from deltarule.language.declarations import Smallest
from deltarule.language.distributions import Beta, NumpyNoise
from deltarule.language.links import Link
from deltarule.language.model import Model, Task

# Stands in for a bound from data that do not exist yet. Such bounds are response times in seconds.
_USUAL_SMALLEST = 0.4
_USUAL_WIDTH = 1.5  # of a default prior, on the link scale
# Plausible choose_values spread over this share of the default prior's width.
_BOUNDED_SPREAD, _UNBOUNDED_SPREAD = 2 / 3, 1 / 3


class SimulatedStudy(NamedTuple):
    trials: pd.DataFrame
    truth: pd.DataFrame  # each subject's parameters
    simulation: Simulation


def simulate(
    model: Model,
    task: Task,
    params: Params | None,
    subjects: int | None,
    trials: int | None,
    seed: int,
    cores: int | None,
) -> pd.DataFrame:
    table, truth, _ = simulate_study(model, task, params, subjects, trials, seed, cores, fill=params is None)
    given = ParameterValues(model, {} if params is None else params)
    lengths = table.groupby("subject", sort=False, observed=True).size().to_numpy()
    drawn = [name for name in truth if params is None or given.is_drawn(name)]
    return table.assign(**{f"true_{name}": truth[name].to_numpy().repeat(lengths) for name in drawn})


def simulate_study(
    model: Model,
    task: Task,
    params: Params | None,
    subjects: int | None,
    trials: int | None,
    seed: int,
    cores: int | None,
    fill: bool,
) -> SimulatedStudy:
    """With `fill`, parameters that are not given get plausible values."""
    given = ParameterValues(model, {} if params is None else params)
    who = given.subjects if given.subjects and subjects in (None, given.count) else subjects
    simulation = Simulation(given.model, task, given.count if who is None else who, trials, seed, cores)
    used: dict[str, np.ndarray] = {}

    def choose_values(binding: Binding) -> np.ndarray:
        rng = np.random.default_rng([seed, 1])
        otherwise = partial(_draw_plausible, simulation=simulation, rng=rng) if fill else None
        theta = given.array(binding, simulation.schedule.subjects, rng, otherwise)
        used.update(zip((entry.name for entry in binding.free), theta.T, strict=True))
        return theta

    return SimulatedStudy(simulation.run(choose_values), pd.DataFrame(used), simulation)


def _draw_plausible(entry: Entry, simulation: Simulation, rng: np.random.Generator) -> np.ndarray:
    """Values from the parameter's own prior, or else from the middle of its default one."""
    param, noise = entry.param, NumpyNoise(rng, len(simulation.schedule.subjects))
    link = Link(*(_USUAL_SMALLEST if isinstance(bound, Smallest) else bound for bound in (param.low, param.high)))
    if param.typical is not None:
        return draw_within_range(entry, param.typical, len(simulation.schedule.subjects), rng)
    if isinstance(param.prior, Beta):
        return np.asarray(link.between(param.prior.draw(noise)))
    if param.prior is not None:
        return draw_within_range(entry, param.prior, len(simulation.schedule.subjects), rng)
    scale = derive_scale(entry, link, simulation.pilot)
    link, centre, width = (scale.link, scale.centre, scale.width) if scale else (link, 0.0, _USUAL_WIDTH)
    spread = _BOUNDED_SPREAD if link.is_bounded else _UNBOUNDED_SPREAD
    return np.asarray(link.to_natural(centre + width * noise.normal() * spread))

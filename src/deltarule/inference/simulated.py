"""Simulated studies, with parameters that are given or drawn."""

import numpy as np
import pandas as pd

from deltarule.engine.simulation import Simulation
from deltarule.inference.parameter_values import ParameterValues, Params, drawn_within_range
from deltarule.inference.scales import declared_scale
from deltarule.language.binding import Binding, Entry
from deltarule.language.declarations import Smallest
from deltarule.language.distributions import Beta, NumpyNoise
from deltarule.language.links import Link
from deltarule.language.model import Model, Task

_USUAL_SMALLEST = (
    0.4  # stands in for a bound from data that do not exist yet; such bounds are response times in seconds
)


def simulate(
    model: Model,
    task: Task,
    params: Params | None,
    subjects: int | None,
    trials: int | None,
    seed: int,
    cores: int | None,
) -> pd.DataFrame:
    given = ParameterValues(model, {} if params is None else params)
    who = given.subjects if given.subjects and subjects in (None, given.count) else subjects
    simulation = Simulation(given.model, task, given.count if who is None else who, trials, seed, cores)
    ids = simulation.schedule.subjects
    used: dict[str, np.ndarray] = {}

    def values(binding: Binding) -> np.ndarray:
        rng = np.random.default_rng([seed, 1])
        if params is None:
            theta = np.array([_plausible(entry, simulation, rng) for entry in binding.free]).reshape(-1, len(ids)).T
        else:
            theta = given.array(binding, ids, rng)
        used.update(zip((entry.name for entry in binding.free), theta.T, strict=True))
        return theta

    table, lengths = simulation.run(values), np.diff(simulation.schedule.offsets)
    drawn = [name for name in used if params is None or given.is_drawn(name)]
    return table.assign(**{f"true_{name}": used[name].repeat(lengths) for name in drawn})


def _plausible(entry: Entry, simulation: Simulation, rng: np.random.Generator) -> np.ndarray:
    """Values from the parameter's own prior, or else from the middle of its default one."""
    param, noise = entry.param, NumpyNoise(rng, len(simulation.schedule.subjects))
    link = Link(*(_USUAL_SMALLEST if isinstance(bound, Smallest) else bound for bound in (param.low, param.high)))
    if param.typical is not None:
        return drawn_within_range(entry, param.typical, len(simulation.schedule.subjects), rng)
    if isinstance(param.prior, Beta):
        return link.between(param.prior.draw(noise))
    if param.prior is not None:
        return drawn_within_range(entry, param.prior, len(simulation.schedule.subjects), rng)
    scale = declared_scale(entry, link, simulation.pilot)
    centre, width = (scale.centre, scale.width) if scale else (0.0, 1.5)
    return link.natural(centre + width * noise.normal() * (2 / 3 if link.is_bounded else 1 / 3))

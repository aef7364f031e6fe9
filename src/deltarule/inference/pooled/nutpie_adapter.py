"""Hands a compiled density to nutpie. Function pointers need its private names, so all use of those is here."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from typing import Any

import numpy as np
import pyarrow

from deltarule.engine.density import Density

# nutpie's names for a draw's statistics, and ArviZ's.
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
}


@dataclass(frozen=True)
class Chain:
    positions: np.ndarray  # (draws, size), without the warm-up
    statistics: dict[str, np.ndarray]


class RunningChain:
    """One chain, on a thread of nutpie's."""

    def __init__(
        self, density: Density, start: np.ndarray, warmup: int, draws: int, acceptance: float, seed: int
    ) -> None:
        nutpie, sizes = _load_extension(), dict[str, int]()
        self.density, self._draws = density, draws
        settings = nutpie.PyNutsSettings.Diag(seed)
        settings.num_chains, settings.num_tune, settings.num_draws = 1, warmup, draws
        settings.target_accept = acceptance
        model = nutpie.PyMcModel(
            nutpie.LogpFunc(density.log_density, density.context, density),
            nutpie.ExpandFunc(density.size, density.size, density.expand, density.context, density),
            nutpie.PyVariable.new_variables(["position"], ["float64"], [(density.size,)], sizes, {}),
            density.size,
            sizes,
            {},
            lambda _seed: start,
            None,
        )
        callback = () if nutpie.__version__ == "0.16.8" else (None, 100)  # later versions take one, and its rate
        progress, storage = nutpie.ProgressType.none(), nutpie.PyStorage.arrow()
        self._sampler = nutpie.PySampler.from_pymc(settings, 1, model, progress, *callback, storage)

    def wait(self, timeout: float) -> Chain | None:
        try:
            self._sampler.wait(timeout)
        except TimeoutError:
            return None
        (draws,), (statistics,) = self._sampler.take_results().get_arrow_trace()
        draws, statistics = (pyarrow.record_batch(batch) for batch in (draws, statistics))
        positions = draws.column("position").flatten().to_numpy().reshape(-1, self.density.size)
        kept = {ours: statistics.column(theirs).to_numpy(zero_copy_only=False) for theirs, ours in _STATISTICS.items()}
        return Chain(positions[-self._draws :].copy(), {name: values[-self._draws :] for name, values in kept.items()})

    def cancel(self) -> None:
        self._sampler.abort()


@cache
def _load_extension() -> Any:
    """nutpie's compiled part alone. Its Python part imports ArviZ, which takes a second and needs a writable home."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package = importlib.util.find_spec("nutpie")
        spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]

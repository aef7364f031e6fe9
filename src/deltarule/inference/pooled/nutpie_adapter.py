"""Hands a compiled density to nutpie. Function pointers need its private names, so all use of those is here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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
        import nutpie

        self.density, self._draws = density, draws
        self._sampler = nutpie.sample(
            _Model(density, start),
            chains=1,
            cores=1,
            tune=warmup,
            draws=draws,
            seed=seed,
            target_accept=acceptance,
            progress_bar=False,
            blocking=False,
            return_raw_trace=True,
        )

    def result(self, timeout: float) -> Chain | None:
        try:
            (draws,), (statistics,) = self._sampler.wait(timeout=timeout).get_arrow_trace()
        except TimeoutError:
            return None
        import pyarrow

        draws, statistics = (pyarrow.record_batch(batch) for batch in (draws, statistics))
        positions = draws.column("position").flatten().to_numpy().reshape(-1, self.density.size)
        kept = {ours: statistics.column(theirs).to_numpy(zero_copy_only=False) for theirs, ours in _STATISTICS.items()}
        return Chain(positions[-self._draws :].copy(), {name: values[-self._draws :] for name, values in kept.items()})

    def cancel(self) -> None:
        self._sampler.cancel()


class _Model:
    """As much of nutpie's `CompiledModel` as `nutpie.sample` uses."""

    def __init__(self, density: Density, start: np.ndarray) -> None:
        self.density, self.start, self.n_dim = density, start, density.size

    def _make_sampler(self, settings: Any, _mean: Any, cores: int, *rest: Any) -> Any:
        from nutpie import _lib

        density, sizes = self.density, dict[str, int]()
        model = _lib.PyMcModel(
            _lib.LogpFunc(density.log_density, density.context, density),
            _lib.ExpandFunc(density.size, density.size, density.expand, density.context, density),
            _lib.PyVariable.new_variables(["position"], ["float64"], [(density.size,)], sizes, {}),
            density.size,
            sizes,
            {},
            lambda _seed: self.start,
            None,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, *rest)

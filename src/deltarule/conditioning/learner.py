"""Any model that reads `trial.cues` and `trial.reward`, compiled for a design's kinds of trial."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from deltarule.conditioning.design import Design
from deltarule.core.errors import InputError, listing, suggestion
from deltarule.data import read
from deltarule.engine.feeds import RecordedFeeds
from deltarule.engine.graph import Node, real, walk
from deltarule.engine.group import Layout
from deltarule.engine.kernels import trials_kernel
from deltarule.engine.paths import Outputs
from deltarule.engine.running import Job, kernel_from
from deltarule.engine.symbols import symbolic
from deltarule.engine.tracing import SymbolicRow, parameter, traced
from deltarule.inference.parameter_values import ParameterValues
from deltarule.language.binding import Binding
from deltarule.language.model import Model, flattened, name_of, parameters_of, split_entry
from deltarule.language.row import Missing, Outcome
from deltarule.language.trial import Trial

# A quantity's name, and the cue that it belongs to, if any.
Key = tuple[str, str | None]


class _Unanswered(Trial):
    """A design asks what is learnt, so responses are neither scored nor drawn."""

    def choose(self, *_: Any, column: str = "choice", **__: Any) -> Missing:
        return Missing(column)

    def observe(self, column: Any, distribution: Any, **_: Any) -> Missing:
        return Missing(str(column))


class Learner:
    """Runs sequences of trials in the engine's lanes.

    Attributes:
        keys: What a run gives for each trial: the states before it, and what `step` recorded.
        strength: The quantity that is the cues' strength: the one of that name, or else the first with an entry a cue.
        params: The values of the parameters that learning depends on.
        theta: The free ones among them, as the kernel takes them.
    """

    def __init__(self, model: Model, design: Design, params: Mapping[str, Any]) -> None:
        self.name, self._cues = name_of(model), design.cues
        given = _given(model, params, design)
        types = read(design.type_table().assign(subject=1, trial=np.arange(len(design.types))))
        binding = self._binding = Binding(ParameterValues(model, given).model, types, None)
        try:
            trace = traced(
                binding, RecordedFeeds(types), "model", lambda row, out: _Unanswered(binding, row, out), self._outputs
            )
        except InputError as error:
            raise InputError(
                f"{self.name} cannot run on a design, which gives only trial.cues and trial.reward. {error}"
            ) from None
        self.keys: list[Key] = list(trace.outputs)
        by_cue = [name for name, cue in self.keys if cue is not None]
        if not by_cue:
            raise InputError(f'{self.name} learns nothing about cues. Declare strength = dr.State(0.0, per="cue").')
        self.strength = "strength" if "strength" in by_cue else by_cue[0]

        nodes = tuple(map(real, trace.outputs.values()))
        recurrence = trace.recurrence.needed_for(nodes)
        used = walk([*nodes, *recurrence.roots])
        feeds = tuple(source for source in used if source.op == "feed")
        self._rows = np.empty((len(design.types), len(feeds)))
        for column, source in enumerate(feeds):
            self._rows[:, column] = source.key.values(types)
        self.theta, self.params = _values(model, binding, given, {x.key for x in used if x.op == "parameter"})
        inputs = tuple(parameter(entry.name) for entry in binding.free)
        self._kernel = kernel_from(trials_kernel, Layout(inputs, (), feeds), recurrence, nodes)

    def run(self, sequences: np.ndarray, cores: int) -> np.ndarray:
        """(keys, runs, trials + 1), for the kinds of trial (runs, trials). The extra trial shows the final states."""
        runs, length = len(sequences), sequences.shape[1] + 1
        kinds = np.zeros((runs, length), np.intp)
        kinds[:, :-1] = sequences
        job = Job(np.arange(runs + 1) * length, np.arange(runs), self._rows.take(kinds.ravel(), axis=0), np.empty(0))
        out = np.empty((len(self.keys), runs, length))
        job.run(self._kernel, np.tile(self.theta, (runs, 1)), out, job.trials, 1, cores)
        return out

    def _outputs(self, row: SymbolicRow, outcome: Outcome) -> Outputs:
        if outcome.cut_by:
            raise InputError(
                f"It learns from its own {outcome.cut_by}; let it play dr.ConditioningTask in dr.simulate."
            )
        states = {
            name: outcome.before[name]
            for name, state in self._binding.states.items()
            if state.axes in ((), ("cue",)) and not name.startswith("_")
        }
        found: dict[Hashable, Node] = {}
        for name, value in (states | outcome.records).items():
            nodes = symbolic(value).nodes
            if nodes.shape == (len(self._cues),):
                found |= {(name, cue): entry for cue, entry in zip(self._cues, nodes, strict=True)}
            elif not nodes.shape:
                found[name, None] = nodes.item()
        return found


def _given(model: Model, params: Mapping[str, Any], design: Design) -> dict[str, Any]:
    if not isinstance(params, Mapping):
        raise InputError(f"params must be a dict such as {{'salience': {{'A': 0.5}}}}; got {params!r:.60}.")
    given, declared = flattened(params), parameters_of(model)
    for name, cue in map(split_entry, given):
        if name in declared and declared[name][1].per == "cue" and cue is not None and cue not in design.cues:
            raise InputError(
                f'{name} is given for the cue "{cue}", which is not in the design.{suggestion(cue, design.cues)} '
                f"Its cues are {listing(design.cues, most=26)}."
            )
    return given


def _values(
    model: Model, binding: Binding, given: dict[str, Any], used: set[str]
) -> tuple[np.ndarray, dict[str, float | str]]:
    """What was not given comes from the model's `typical` values, and what learning does not use needs no value."""
    typical, filled = getattr(model, "typical", {}), dict(given)
    for entry in binding.free:
        if entry.name in given or entry.parameter in given:
            continue
        held = parameters_of(model)[entry.parameter][1].default
        if entry.name not in used:
            bounds = (entry.param.low, entry.param.high, 0.0)
            filled[entry.name] = next(bound for bound in bounds if isinstance(bound, int | float))
        elif entry.parameter in typical and (held is None or (isinstance(held, Mapping) and entry.level not in held)):
            filled[entry.name] = typical[entry.parameter]
    theta = ParameterValues(model, filled).array(binding, [""])[0]
    free = {entry.name: float(value) for entry, value in zip(binding.free, theta, strict=True) if entry.name in used}
    entries = [entry for name in binding.parameters for entry in binding.entries(name)]
    values = {entry.name: free.get(entry.name, entry.held) for entry in entries}
    return theta, {name: value for name, value in values.items() if value is not None}

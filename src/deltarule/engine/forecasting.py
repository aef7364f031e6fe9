"""Responses drawn one step ahead: each from the model's state after the subject's real trials so far."""

from collections.abc import Hashable, Iterator

import numpy as np

from deltarule.engine.feeds import RecordedFeeds, pack_rows
from deltarule.engine.graph import Node, real, walk
from deltarule.engine.group import Layout
from deltarule.engine.kernels import emit_trials_kernel
from deltarule.engine.paths import Outputs
from deltarule.engine.running import Job, compile_kernel
from deltarule.engine.scoring import ScoredModel
from deltarule.engine.symbols import to_node
from deltarule.engine.task_tracing import NoiseFeeds
from deltarule.engine.tracing import SymbolicRow, parameter, trace_step
from deltarule.language.choice_rules import ChoiceRule
from deltarule.language.dataset import Feed
from deltarule.language.distributions import Distribution
from deltarule.language.row import CutShort, Missing, Outcome
from deltarule.language.trial import PlayedTrial
from deltarule.rules import Quantity


class _ForecastTrial(PlayedTrial):
    """Among recorded trials, a played trial draws its response but goes on with the real one, which may be missing."""

    def _get_choice(self, feed: Feed, rule: ChoiceRule, offered: list[Quantity]) -> Quantity:
        if not self._row.has(feed):
            raise CutShort(feed.column)
        return super()._get_choice(feed, rule, offered)

    def _get_measurement(self, feed: Feed, distribution: Distribution) -> Quantity:
        return super()._get_measurement(feed, distribution) if self._row.has(feed) else Missing(feed.column)


def forecast_responses(
    scored: ScoredModel, offsets: np.ndarray, thetas: np.ndarray, rng: np.random.Generator
) -> Iterator[dict[str, np.ndarray]]:
    """For each of `thetas` (units, parameters), every response in trial order: a choice's index, or a number.

    Each unit in `offsets` starts afresh. A response is NaN where the real one is missing, and a trial's second
    response is drawn given its real first one.
    """

    def make_trial(row: SymbolicRow, outcome: Outcome) -> _ForecastTrial:
        return _ForecastTrial(scored.binding, row, outcome, lambda column: NoiseFeeds("model", column))

    def trace_draws(_row: SymbolicRow, outcome: Outcome) -> Outputs:
        outputs: dict[Hashable, Node] = {column: real(to_node(value)) for column, value in outcome.drawn.items()}
        return outputs

    def fill(source: Node) -> np.ndarray:
        if isinstance(source.key, Feed):
            return source.key.values(scored.data)
        return rng.random(len(scored.data)) if source.key[0] == "uniform" else rng.standard_normal(len(scored.data))

    trace = trace_step(scored.binding, RecordedFeeds(scored.data), "model", make_trial, trace_draws)
    nodes = tuple(trace.outputs.values())
    recurrence = trace.recurrence.needed_for(nodes)
    feeds = tuple(source for source in walk([*nodes, *recurrence.roots]) if source.op == "feed")
    layout = Layout(tuple(map(parameter, scored.names)), (), feeds)
    kernel = compile_kernel(emit_trials_kernel, layout, recurrence, nodes)
    for theta in thetas:
        job = Job(offsets, np.arange(len(theta)), pack_rows(feeds, fill, scored.data.offsets), np.empty(0))
        out = np.empty((len(nodes), job.trials))
        job.run(kernel, np.ascontiguousarray(theta, float), out, job.trials, 1, scored.cores)
        yield dict(zip(map(str, trace.outputs), out, strict=True))

"""A study's columns as nodes, and as the one array of rows that kernels read."""

from collections.abc import Callable, Sequence

import numpy as np

from deltarule.engine.graph import TRUE, ZERO, Node, node
from deltarule.engine.recurrence import POSITION
from deltarule.language.dataset import Feed, Recorded


class RecordedFeeds:
    """Code is specialised to the data in one way: a column without missing values is not checked for them."""

    def __init__(self, data: Recorded) -> None:
        self.data = data
        self.presence: set[Node] = set()
        self._nodes: dict[Feed, tuple[Node, Node]] = {}

    def value(self, feed: Feed) -> Node:
        return self._look_up(feed)[0]

    def present(self, feed: Feed) -> Node:
        return self._look_up(feed)[1]

    def _look_up(self, feed: Feed) -> tuple[Node, Node]:
        if feed not in self._nodes:
            self._nodes[feed] = self._make_nodes(feed)
            self.presence.add(self._nodes[feed][1])
        return self._nodes[feed]

    def _make_nodes(self, feed: Feed) -> tuple[Node, Node]:
        values = feed.values(self.data)
        span = None if feed.kind in ("number", "cycle") else (0, len(feed.levels) - 1 if feed.kind == "index" else 1)
        if feed.kind in ("resets", "starts") and np.count_nonzero(values) == len(self.data.subjects):
            return (ZERO if feed.kind == "resets" else POSITION.equals(0).select(1, 0)), TRUE
        if not feed.is_missing(values).any():
            return node("feed", key=feed, span=span), TRUE
        raw = node("feed", key=feed)
        present = raw >= 0 if span else raw.equals(raw)
        # A stand-in of 0 keeps NaN out of the gradient of the path that is not taken.
        value = present.select(raw, 0)
        return (node("index", (value,), span=span) if span else value), present


def pack_rows(sources: Sequence[Node], values: Callable[[Node], np.ndarray], offsets: np.ndarray) -> np.ndarray:
    """A row for each trial, and spare rows for the lanes that run past the last subject's end."""
    trials = offsets[-1]
    rows = np.zeros((trials + np.diff(offsets).max(), len(sources)))
    for column, source in enumerate(sources):
        rows[:trials, column] = values(source)
    return rows

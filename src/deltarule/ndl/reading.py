"""Events with their names numbered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltarule.core.advice import advise
from deltarule.core.errors import InputError
from deltarule.ndl.files import Piece, list_paths, read_pieces


class Lists(NamedTuple):
    """A list of numbers for each event, end to end."""

    offsets: np.ndarray
    numbers: np.ndarray

    @property
    def events(self) -> np.ndarray:
        """The event of each of `numbers`."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def select(self, is_kept: np.ndarray) -> "Lists":
        return Lists(np.append(0, np.cumsum(is_kept))[self.offsets].astype(np.int32), self.numbers[is_kept])

    def to_matrix(self, columns: int) -> Any:
        """Sparse, (events, columns), counting any repeats."""
        from scipy.sparse import csr_array

        shape = (len(self.offsets) - 1, columns)
        return csr_array((np.ones(len(self.numbers)), self.numbers, self.offsets), shape, copy=True)

    def count_repeats(self) -> np.ndarray:
        """How often each of `numbers` has come earlier in its own event."""
        keys = self.events << 32 | self.numbers
        ordered = np.sort(keys)
        earlier = np.zeros(len(keys), np.int64)
        if (is_repeat := ordered[1:] == ordered[:-1]).any():
            places = np.arange(len(keys))
            firsts = np.maximum.accumulate(np.where(np.append(False, is_repeat), 0, places))
            earlier[np.argsort(keys, kind="stable")] = places - firsts
        return earlier


@dataclass(frozen=True)
class EventBatch:
    place: str
    lines: np.ndarray
    cues: Lists
    outcomes: Lists
    counts: np.ndarray

    def locate(self, event: int) -> str:
        return f"{self.place} {self.lines[event]:,}"


class EventReader:
    """Numbers the cues and the outcomes as they first occur, after any that are already known.

    Args:
        remove_duplicates: Whether a cue that is in an event twice counts once. With None, it is refused.
        sums_outcomes: Whether the same choice must be made for outcomes, which otherwise always count once.
    """

    def __init__(
        self,
        source: Any,
        remove_duplicates: bool | None,
        header: bool | None,
        cues: Iterable[str] = (),
        outcomes: Iterable[str] = (),
        sums_outcomes: bool = False,
    ) -> None:
        self._source, self._header = source, header
        self.remove_duplicates, self._sums_outcomes = remove_duplicates, sums_outcomes
        self.cues, self.outcomes = ({name: at for at, name in enumerate(names)} for names in (cues, outcomes))
        self.name = ", ".join(path.name for path in list_paths(source)) or "the events"
        self.total = 0

    def read_batches(self) -> Iterator[EventBatch]:
        for piece in read_pieces(self._source, self._header):
            counts = piece.parse_counts()
            if not (occurs := counts > 0).all():
                parts = (column.filter(occurs) for column in (piece.cues, piece.outcomes, piece.frequencies))
                piece, counts = Piece(piece.place, piece.numbers[occurs], *parts), counts[occurs]
            if len(counts):
                self.total += int(counts.sum())
                cues = self._number_names(piece, "cue", piece.cues, self.cues)
                outcomes = self._number_names(piece, "outcome", piece.outcomes, self.outcomes)
                yield EventBatch(piece.place, piece.numbers, cues, outcomes, counts)
        if not self.total:
            raise InputError(
                f"There are no events in {self.name}." if list_paths(self._source) else "There are no events."
            )

    def _number_names(self, piece: Piece, kind: str, names: pa.ListArray, known: dict[str, int]) -> Lists:
        coded = pc.dictionary_encode(names.flatten())
        own = [known.setdefault(name, len(known)) if name else -1 for name in coded.dictionary.to_pylist()]
        lists = Lists(np.array(names.offsets), np.array(own, np.int32)[coded.indices.to_numpy()])
        if -1 in own:  # an empty field, or a doubled separator
            lists = lists.select(lists.numbers >= 0)
        removes = self.remove_duplicates if kind == "cue" or self._sums_outcomes else True
        if removes is False or np.diff(lists.offsets).max() < 2 or not (repeats := lists.count_repeats()).any():
            return lists
        if removes is None:
            at = (repeats > 0).argmax()
            once = advise("--duplicates once", "remove_duplicates=True")
            each = advise("--duplicates each", "remove_duplicates=False")
            raise InputError(
                f'{piece.place} {piece.numbers[lists.events[at]]:,}: the {kind} "{list(known)[lists.numbers[at]]}" '
                f"is there more than once. To count it once, add {once}; to count it each time, {each}."
            )
        return lists.select(repeats == 0)


def refuse_unknown(batch: EventBatch, lists: Lists, names: dict[str, int], known: int, problem: str) -> None:
    """`problem` has a place for the first name that is not among the `known` first ones."""
    if len(names) > known:
        at = (lists.numbers >= known).argmax()
        raise InputError(f"{batch.locate(lists.events[at])}: {problem.format(list(names)[lists.numbers[at]])}")

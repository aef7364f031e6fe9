"""Moves numbers between vectors and rows in memory, where each lane has a row of its own.

Ordinary loads and shuffles, two columns at a time, are faster than gather instructions, and every processor has them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from deltarule.engine.ir import Value

_PAIR = "<2 x double>"


def load_columns(rows: Sequence[Value], columns: Iterable[int]) -> dict[int, Value]:
    code, loaded = rows[0].code, {}
    for column, is_pair in _pair_columns(columns):
        if is_pair:
            even, odd = (_concatenate([row.at(column).load(_PAIR) for row in rows[side::2]]) for side in (0, 1))
            for side in (0, 1):
                loaded[column + side] = even.shuffle(odd, _interleave(len(rows), side))
        else:
            loaded[column] = code.gather([row.at(column).load() for row in rows])
    return loaded


def store_columns(rows: Sequence[Value], columns: Mapping[int, Value]) -> None:
    for column, is_pair in _pair_columns(columns):
        if is_pair:
            sides = [columns[column].shuffle(columns[column + 1], _interleave(len(rows), side)) for side in (0, 1)]
        for lane, row in enumerate(rows):
            if is_pair:
                start = lane - lane % 2
                row.at(column).store(sides[lane % 2].shuffle(sides[lane % 2], [start, start + 1]))
            else:
                row.at(column).store(columns[column].lane(lane))


def _pair_columns(columns: Iterable[int]) -> Iterator[tuple[int, bool]]:
    waiting = sorted(set(columns), reverse=True)
    while waiting:
        column = waiting.pop()
        is_pair = bool(waiting) and waiting[-1] == column + 1
        if is_pair:
            waiting.pop()
        yield column, is_pair


def _concatenate(parts: list[Value]) -> Value:
    size = 2
    while len(parts) > 1:
        size *= 2
        parts = [a.shuffle(b, range(size)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _interleave(lanes: int, side: int) -> list[int]:
    """Takes the even, or the odd, elements of two vectors in turn."""
    return [start + side + offset for start in range(0, lanes, 2) for offset in (0, lanes)]

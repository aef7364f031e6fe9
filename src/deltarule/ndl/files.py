"""Events as text, a piece at a time: from files, from a table, or from Python's own lists."""

import csv
import itertools
import os
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deltarule.core import progress
from deltarule.core.advice import advise
from deltarule.core.errors import InputError, pluralise
from deltarule.core.labels import NUMBER, TOTALS, fold_name
from deltarule.files.paths import expand_pattern
from deltarule.files.saving import as_path
from deltarule.files.tables import is_frame
from deltarule.files.text import opening, read_text_blocks

LONGEST_LINE = 8 << 20
_BLOCK_BYTES, _PIECE_CHARACTERS, _PIECE_EVENTS = 1 << 20, 1 << 19, 20_000
_ROW_OF_TOTALS = re.compile(rf"({'|'.join(TOTALS)})\t\t\d+\s*")  # a frequency without outcomes, as a spreadsheet adds
_OPENS_QUOTE, _CLOSES_QUOTE = r'\t"[^"\t]*$', r'^[^"\t]*"\t'  # the two halves of a cell that holds a line break
_LARGEST_COUNT = 2.0**53  # floats count exactly up to here
_HEADINGS = (("cues", "cue"), ("outcomes", "outcome"), ("frequency", "freq", "count"))


@dataclass(frozen=True)
class Piece:
    """Some events in order. `cues` and `outcomes` have a list of names for each, and `frequencies` its text."""

    place: str  # what the numbers count, such as "events.tab.gz, line"
    numbers: np.ndarray
    cues: pa.ListArray
    outcomes: pa.ListArray
    frequencies: pa.Array

    def parse_counts(self) -> np.ndarray:
        if self.frequencies.null_count == len(self.numbers):
            return np.ones(len(self.numbers))
        texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(self.frequencies.fill_null("")), "^$", "1")
        is_number = pc.match_substring_regex(texts, f"^{NUMBER}$")
        counts: np.ndarray = pc.if_else(is_number, texts, "-1").cast(pa.float64()).to_numpy()
        if (is_bad := ~((counts >= 0) & (counts < _LARGEST_COUNT) & (counts == np.floor(counts)))).any():
            at = int(is_bad.argmax())
            raise InputError(
                f'{self.place} {self.numbers[at]:,}: the frequency is "{str(texts[at])[:40]}", and must be a whole '
                "number from 0."
            )
        return counts


def list_paths(source: Any) -> list[Path]:
    """The files, if the source is one or several, or patterns."""
    listed = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(one, str | os.PathLike) for one in listed):
        return []
    return [path for one in listed for path in expand_pattern(as_path(one, "read"))]


def read_lines(path: Path, title: str) -> Generator[str, None, None]:
    """The file's text in pieces of whole lines, each without its last line end."""
    with opening(path) as file:
        size, rest = os.fstat(file.fileno()).st_size, ""
        # Decoding takes many times a block's size, and memory is wanted for the weights.
        in_small_blocks: Any = SimpleNamespace(read=lambda most: file.read(min(most, _BLOCK_BYTES)))
        for block in read_text_blocks(in_small_blocks, str(path)):
            for start in range(0, len(block), _PIECE_CHARACTERS):
                lines, end, rest = (rest + block[start : start + _PIECE_CHARACTERS]).rpartition("\n")
                if end:
                    yield lines
                elif len(rest) > LONGEST_LINE:
                    raise InputError(f"{path} has a line of more than {LONGEST_LINE:,} characters. Break it up.")
            if size and file.seekable():
                progress.report(title, os.lseek(file.fileno(), 0, os.SEEK_CUR), size)
        if rest:
            yield rest


def read_pieces(source: Any, header: bool | None) -> Iterator[Piece]:
    if paths := list_paths(source):
        return (piece for path in paths for piece in _read_file(path, header))
    if is_frame(source):
        columns = _find_columns(list(map(str, source.columns)))
        if columns is None:
            raise InputError("A table of events needs the columns cues and outcomes, and may have frequency.")
        return _read_iterable(zip(*(source[source.columns[at]] for at in columns), strict=True))
    if not isinstance(source, Iterable):
        raise InputError(f"Events are a file, a table, or pairs of cues and outcomes; got {source!r:.60}.")
    return _read_iterable(source)


def _find_columns(headings: list[str]) -> list[int] | None:
    keys = [fold_name(heading.strip('" ')) for heading in headings]
    places = [next((at for at, key in enumerate(keys) if key in names), None) for names in _HEADINGS]
    return None if None in places[:2] else [at for at in places if at is not None]


def _read_file(path: Path, header: bool | None) -> Iterator[Piece]:
    place, seen, heading = f"{path}, line", 0, None
    columns: list[int] | None = None
    separator = None
    for text in read_lines(path, f"Reading {path.name}"):
        lines = pc.split_pattern(pa.array([text]), "\n").flatten()
        seen, (lines, numbers) = seen + len(lines), _drop_blank(lines, seen + 1 + np.arange(len(lines)))
        if columns is None and len(lines) and header is not False:
            separator = next((mark for mark in ",;" if _find_columns(lines[0].as_py().split(mark))), None)
        if separator:
            lines, numbers = _drop_blank(_convert_csv(lines, numbers, separator, place), numbers)
        if columns is None and len(lines):
            headings = lines[0].as_py().split("\t")
            named = None if header is False else _find_columns(headings)
            is_quoted = bool(named) and headings[0].startswith('"')  # as R's write.table leaves them
            columns = named or [0, 1]
            if len(columns) == 2 and (not named or len(headings) == 2):
                columns = [*columns, 2]
            named_width = len(headings) if named else 0
            heading = lines[0] if named or header else None
        if heading is not None:  # files that were joined have it more than once
            is_event = pc.not_equal(lines, heading)
            lines, numbers = lines.filter(is_event), numbers[np.asarray(is_event)]
        if columns and len(lines):
            lines = pc.replace_substring_regex(lines, r'(^|\t)"([^\t]*)"', r"\1\2") if is_quoted else lines
            yield _split(lines, numbers, columns, named_width, place)


def _drop_blank(lines: pa.Array, numbers: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    is_filled = pc.not_equal(pc.utf8_trim_whitespace(lines), "")
    return lines.filter(is_filled), numbers[np.asarray(is_filled)]


def _convert_csv(lines: pa.Array, numbers: np.ndarray, separator: str, place: str) -> pa.Array:
    """From the lines of a CSV file. Each is read alone, so that a stray quote cannot swallow the events after it."""
    converted = []
    for number, line in zip(numbers, lines.to_pylist(), strict=True):
        try:
            converted.append("\t".join(next(csv.reader([line], delimiter=separator, strict=True))))
        except csv.Error as error:
            raise InputError(f"{place} {number:,} is not CSV ({error}). Check its quotes, or use tabs.") from None
    return pa.array(converted, pa.string())


def _split(lines: pa.Array, numbers: np.ndarray, columns: list[int], named_width: int, place: str) -> Piece:
    most = max(named_width, len(_HEADINGS))
    fields = pc.split_pattern(lines, "\t")
    sizes, starts = np.diff(fields.offsets), np.asarray(fields.offsets[:-1])
    is_bad = sizes <= max(columns[:2])
    if sizes.max() > most:  # empty columns at the end do no harm
        is_bad |= pc.count_substring(pc.utf8_rtrim_whitespace(lines), "\t").to_numpy() >= most
    if is_bad.any():
        at = int(is_bad.argmax())
        raise InputError(
            f'{place} {numbers[at]:,}: found {pluralise(sizes[at], "column")} in "{lines[at].as_py()[:60]}", expected '
            "cues, a tab and outcomes, and perhaps a tab and a frequency. To make events from running text, use "
            f"`{advise('deltarule ndl events', 'dr.ndl.events')}`."
        )
    _refuse_broken_cell(lines, numbers, sizes < max(sizes.max(), named_width), place)
    if _ROW_OF_TOTALS.fullmatch(lines[-1].as_py()):
        raise InputError(f"{place} {numbers[-1]:,} looks like a row of totals, not an event. Delete it.")
    cues, outcomes, *counts = (fields.values.take(pa.array(starts + at, mask=sizes <= at)) for at in columns)
    names = (pc.split_pattern(cues, "_"), pc.split_pattern(pc.utf8_trim(outcomes, " "), "_"))
    return Piece(place, numbers, *names, counts[0] if counts else pa.nulls(len(lines), pa.string()))


def _refuse_broken_cell(lines: pa.Array, numbers: np.ndarray, is_short: np.ndarray, place: str) -> None:
    """A spreadsheet's cell with a line break would give two events. Any other quote is part of a name, as in pyndl."""
    pairs = np.flatnonzero(is_short[:-1] & is_short[1:])
    for shift, pattern in enumerate((_OPENS_QUOTE, _CLOSES_QUOTE)):
        pairs = pairs[np.asarray(pc.match_substring_regex(lines.take(pairs + shift), pattern))]
    if pairs.size:
        raise InputError(
            f"{place} {numbers[pairs[0]]:,}: a cell in quotes goes on in the next line. Delete its line break; or, if "
            "these are two events, give each its frequency."
        )


def _read_iterable(events: Iterable[Any]) -> Iterator[Piece]:
    numbered = enumerate(events, start=1)
    while batch := list(itertools.islice(numbered, _PIECE_EVENTS)):
        cues, outcomes, counts = zip(*(_parse_event(*pair) for pair in batch), strict=True)
        cue_lists, outcome_lists = (pa.array(column, pa.list_(pa.string())) for column in (cues, outcomes))
        yield Piece(
            "Event", np.array([number for number, _ in batch]), cue_lists, outcome_lists, pa.array(counts, pa.string())
        )


def _parse_event(number: int, event: Any) -> tuple[list[str], list[str], str | None]:
    def list_names(given: Any) -> list[str]:
        if isinstance(given, str):
            return given.split("_")
        listed = given if isinstance(given, Iterable) else [given]
        return [str(name) for name in listed if isinstance(name, str) or str(name) not in ("None", "nan", "<NA>")]

    if not isinstance(event, list | tuple) or len(event) not in (2, 3):
        raise InputError(f'Event {number:,} is {event!r:.60}; expected cues and outcomes, as in (["a", "b"], ["x"]).')
    return list_names(event[0]), list_names(event[1]), str(event[2]) if event[2:] else None

"""Finds the tables in nested data: MATLAB's structs and cells, R's lists, and JSON."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.files.tables.frames import from_frame
from deltarule.files.tables.layout import check_header_width, refuse_headerless
from deltarule.files.tables.request import Request, Score, name_part
from deltarule.files.tables.table import EmptyError, Table

ENTRY = "entry"  # the column that numbers the cells, or the rows of a matrix, that the trials came from
_WHOLE_FILE = "data"
_SHORTEST_RUN = 2


@dataclass(frozen=True)
class _Candidate:
    """A table that could be made, in pieces that are joined only if it is chosen."""

    pieces: list[dict[str, Any]]
    """Each holds columns of one length, and single values that stand for all its rows."""
    score: Score
    """Of the names of its own columns. A value from the struct around it does not count."""
    cells: int
    problem: InputError | None = None
    """Why it cannot be read as it is."""


def read_nested(value: Any, name: str, request: Request) -> list[Table]:
    """The tables that the request names, or else the one that holds the trials. A title is a path, as `data/trials`."""
    try:
        found = _Search(name, request).visit(value, "")
    except RecursionError:
        raise InputError(f"{name} is nested too deeply. Export the trials as CSV.") from None
    if not found:
        raise EmptyError(f"{name} holds no table: no records, columns of one length, or matrix.")
    found = {title or _WHOLE_FILE: candidate for title, candidate in found.items()}
    titles = request.choose_titles({title: candidate.score for title, candidate in found.items()}, name)
    tables = []
    for title in titles:
        if problem := found[title].problem:
            raise problem
        frame = pd.concat([pd.DataFrame(piece) for piece in found[title].pieces], ignore_index=True)
        table = from_frame(frame, name_part(name, title, len(titles)))
        tables.append(replace(table, lines=table.lines + 1, sheet=title if len(found) > 1 else None))
    return tables


@dataclass(frozen=True)
class _Search:
    name: str
    request: Request

    def visit(self, value: Any, title: str) -> dict[str, _Candidate]:
        """The candidates in a value, by title."""
        if isinstance(value, pd.DataFrame):
            return {title: self.offer({str(key): column.array for key, column in value.items()})}
        if isinstance(value, Mapping):
            return self.visit_struct({str(key): _simplify(field) for key, field in value.items()}, title)
        if hasattr(value, "__array__") and value.ndim == 2:  # not a sparse matrix
            return {title: self.offer_matrix(value)}
        if isinstance(value, list) and value:
            return self.visit_list(value, title)
        return {}

    def visit_list(self, items: list[Any], title: str) -> dict[str, _Candidate]:
        if all(isinstance(item, list) and _is_vector(item) and len(item) == len(items[0]) for item in items):
            return {title: self.offer_matrix(np.array(items, object))} if items[0] else {}
        found = self.stack(items, title)
        records = [_flatten(item) for item in items if isinstance(item, Mapping)]
        if names := dict.fromkeys(key for record in records for key in record):
            _keep_better(found, title, self.offer({key: [record.get(key) for record in records] for key in names}))
        return found

    def visit_struct(self, fields: dict[str, Any], title: str) -> dict[str, _Candidate]:
        found: dict[str, _Candidate] = {}
        by_length: dict[int, dict[str, Any]] = defaultdict(dict)
        for key, field in fields.items():
            if _is_vector(field):
                by_length[len(field)][key] = field
            elif not _is_scalar(field):
                found |= self.visit(field, f"{title}/{key}" if title else key)
        for length, columns in by_length.items():
            if length >= _SHORTEST_RUN:
                _keep_better(found, title, replace(self.offer(columns), problem=self.find_uneven(length, fields)))
        for key, candidate in self.split_by_subject(fields, title):
            _keep_better(found, key, candidate)
        if not found:
            return found
        # A single `reward` or `trial` is what a loop left behind, and not a column.
        shared = {key: field for key, field in fields.items() if _is_scalar(field) and not self.is_per_trial(key)}
        return {key: replace(own, pieces=[shared | piece for piece in own.pieces]) for key, own in found.items()}

    def find_uneven(self, length: int, fields: dict[str, Any]) -> InputError | None:
        """A column of trials that is a little shorter or longer than the others cannot be lined up with them."""
        lengths = {key: len(field) for key, field in fields.items() if _is_vector(field) and self.is_per_trial(key)}
        near = {key: own for key, own in lengths.items() if length / 2 < own < 2 * length}
        if len(set(near.values())) < 2:
            return None
        sizes = join_words(f"{key} has {own:,} values" for key, own in near.items())
        return InputError(f"{self.name}: {sizes}. Give each a value for every trial, with NaN where there is none.")

    def split_by_subject(self, fields: dict[str, Any], title: str) -> Iterator[tuple[str, _Candidate]]:
        """From fields that hold a vector for each subject: cells of vectors, or matrices of one shape."""
        by_shape: dict[tuple[int, ...], dict[str, Any]] = defaultdict(dict)
        for key, field in fields.items():
            if isinstance(field, np.ndarray) and field.ndim == 2:
                by_shape[field.shape][key] = field
            elif isinstance(field, list) and not _is_vector(field):
                by_shape[(len(field),)][key] = field
        vectors = {key: field for key, field in fields.items() if _is_vector(field)}
        for shape, group in by_shape.items():
            problem = None
            if len(shape) == 2:
                if len(group) == 1 and not any(map(self.is_per_trial, group)):
                    continue
                axis, problem = self.find_subject_axis(group, vectors)
                group = _cut_padding({key: matrix.T if axis else matrix for key, matrix in group.items()})
                shape = shape[::-1] if axis else shape
            own = {key: vector for key, vector in vectors.items() if len(vector) == shape[0]}
            if not own and not any(_is_vector(item) for field in group.values() for item in field):
                continue  # records or matrices with no ids beside them, which are found already
            group |= {key: vector for key, vector in own.items() if not self.is_per_trial(key)}
            subjects = [{key: field[index] for key, field in group.items()} for index in range(shape[0])]
            for key, candidate in self.stack(subjects, title).items():
                yield key, replace(candidate, problem=problem or candidate.problem)

    def find_subject_axis(self, matrices: dict[str, Any], vectors: dict[str, Any]) -> tuple[int, InputError | None]:
        """0 if each row is a subject, 1 if each column is, and the question to ask if neither is sure."""
        if self.request.subjects_in:
            return int(self.request.subjects_in == "columns"), None
        first = max(matrices.items(), key=lambda pair: self.request.score(pair[:1]))[1]
        rows, columns = first.shape
        ids = {len(vector) for key, vector in vectors.items() if key.lower().startswith(("sub", "id", "particip"))}
        if len(axes := [axis for axis in (0, 1) if first.shape[axis] in ids]) == 1:
            return axes[0], None
        # One subject's neighbouring trials are more alike than neighbouring subjects are.
        if rows < columns and (first[:, 1:] == first[:, :-1]).mean() >= (first[1:] == first[:-1]).mean():
            return 0, None
        return 0, InputError(
            f"{self.name}: {join_words(matrices)} have {rows:,} rows and {columns:,} columns, and either could be the "
            f"subjects.\nIf there are {rows:,} subjects, add {spell_option('subjects_in', 'rows')}. "
            f"If there are {columns:,}, add {spell_option('subjects_in', 'columns')}."
        )

    def stack(self, items: Sequence[Any], title: str) -> dict[str, _Candidate]:
        """The like candidates of all the items, one below another."""
        by_title: dict[str, dict[int, _Candidate]] = defaultdict(dict)
        for number, item in enumerate(items, 1):
            for key, candidate in self.visit(item, title).items():
                by_title[key][number] = candidate
        return {
            key: _Candidate(
                [_number_piece(piece, number) for number, part in parts.items() for piece in part.pieces],
                max(part.score for part in parts.values()),
                sum(part.cells for part in parts.values()),
                next((part.problem for part in parts.values() if part.problem), None),
            )
            for key, parts in by_title.items()
        }

    def offer(self, columns: dict[str, Any]) -> _Candidate:
        return _Candidate([columns], self.request.score(columns), sum(map(len, columns.values())))

    def offer_matrix(self, matrix: Any) -> _Candidate:
        """A row for each trial. R may name the columns, and a cell array may begin with a row of names."""
        values, names = np.asarray(matrix), []
        if hasattr(matrix, "coords") and matrix.dims[1] in matrix.coords:
            names = list(map(str, matrix.coords[matrix.dims[1]].values))
        elif len(values) and all(isinstance(cell, str) for cell in values[0]) and any(self.request.score(values[0])):
            names, values = list(values[0]), values[1:]
        try:
            if not (names := list(self.request.header) or names):
                raise refuse_headerless(self.name, values.shape[1], self.request)
            check_header_width(names, values.shape[1], self.name)
        except InputError as problem:
            return _Candidate([], (0, 0), values.size, problem)
        return self.offer(dict(zip(names, values.T, strict=True)))

    def is_per_trial(self, key: str) -> bool:
        return self.request.score([key])[0] > 0


def _keep_better(found: dict[str, _Candidate], title: str, candidate: _Candidate) -> None:
    if title not in found or (candidate.score, candidate.cells) >= (found[title].score, found[title].cells):
        found[title] = candidate


def _number_piece(piece: dict[str, Any], number: int) -> dict[str, Any]:
    """With the number of its item. In cells within cells, `entry` is the outermost."""
    inner = {f"inner_{key}" if key.replace("inner_", "") == ENTRY else key: column for key, column in piece.items()}
    return {ENTRY: number} | inner


def _cut_padding(matrices: dict[str, Any]) -> dict[str, list[Any]]:
    """Each row, without the NaNs that fill it up to the length of the longest."""
    filled = ~np.all([pd.isna(matrix) for matrix in matrices.values()], axis=0)
    lengths = [len(np.trim_zeros(row, "b")) for row in filled]
    return {key: [row[:end] for row, end in zip(matrix, lengths, strict=True)] for key, matrix in matrices.items()}


def _simplify(value: Any) -> Any:
    """An array of one value is that value, and an empty one, which MATLAB leaves for a missed trial, is missing."""
    if isinstance(value, np.ndarray) and value.size <= 1:
        return value.ravel().tolist()[0] if value.size else None
    if isinstance(value, np.ma.MaskedArray):
        return np.array(value.tolist(), object)
    if isinstance(value, list):
        return [_simplify(item) for item in value]
    return value


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float | np.generic)


def _is_vector(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_scalar, value))
    return isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray) and value.ndim == 1


def _flatten(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """A record's single values. Those of a record within it are named like `response.Q0`."""
    flat: dict[str, Any] = {}
    for key, field in record.items():
        if isinstance(field, Mapping):
            flat |= _flatten(field, f"{prefix}{key}.")
        elif _is_scalar(field := _simplify(field)):
            flat[f"{prefix}{key}"] = field
        elif isinstance(field, list) and len(field) == 1 and _is_scalar(field[0]):
            flat[f"{prefix}{key}"] = field[0]
    return flat

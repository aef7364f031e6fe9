"""Tableaux written for OTSoft, maxent.ot and Praat."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deltarule.core.errors import InputError
from deltarule.core.labels import to_label
from deltarule.files.csv import write_csv
from deltarule.files.saving import Writer
from deltarule.grammar.matrices import Matrix, blocks, dense, owners_of
from deltarule.grammar.stored import ARROW, Stored
from deltarule.grammar.theories import THEORIES

if TYPE_CHECKING:
    from deltarule.grammar.tableaux import Tableaux

_NO_OUTPUT = "∅"


def write_praat_grammar(tableaux: Tableaux, path: Path) -> None:
    _write_praat(path, "OTGrammar 2", _grammar_lines(tableaux))


def beyond_praat(tableaux: Tableaux) -> str:
    """Why Praat cannot hold these violations, if it cannot."""
    matrix = tableaux.violations
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    unfit = (values % 1 != 0) | (values < -32768) | (values > 32767)
    if not unfit.any():
        return ""
    rows, columns = (matrix == (value := values[unfit][0])).nonzero()
    return (
        f'"{tableaux.candidates[rows[0]]}" has {value:g} violations of "{tableaux.constraints[columns[0]]}", and Praat '
        "holds only whole numbers from -32768 to 32767"
    )


def list_writers(tableaux: Tableaux, path: Path) -> dict[Path, Writer]:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return {path: lambda file: _write_table(tableaux, file)}
    if suffix == ".txt":
        return {path: lambda file: _write_lines(file, _otsoft_lines(tableaux))}
    if suffix not in (".otgrammar", ".collection"):
        raise InputError(f"{path}: the name must end in .txt (OTSoft), .csv, .OTGrammar or .Collection (Praat).")
    if reason := beyond_praat(tableaux):
        raise InputError(f"{tableaux.name}: {reason}. Rescale that constraint, or write a .csv file.")
    kind = "PairDistribution" if tableaux.overt is None else "Distributions"
    heard = _pair_lines(tableaux) if tableaux.overt is None else _overt_lines(tableaux)
    if suffix == ".collection":
        name = _quoted(re.sub(r"\W", "_", path.stem))
        lines = ["2", '"OTGrammar 2"', name, *_grammar_lines(tableaux), _quoted(kind), name, *heard]
        return {path: lambda file: _write_praat(file, "Collection", lines)}
    writers: dict[Path, Writer] = {path: lambda file: write_praat_grammar(tableaux, file)}
    if tableaux.heard.any():
        writers[path.with_suffix(f".{kind}")] = lambda file: _write_praat(file, kind, heard)
    return writers


def _write_table(tableaux: Tableaux, path: Path) -> None:
    table = tableaux.table()
    for column in (0, 1):
        table.isetitem(column, table.iloc[:, column].replace("", _NO_OUTPUT))
    write_csv(table, path)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def _write_praat(path: Path, kind: str, lines: Iterable[str]) -> None:
    _write_lines(path, ['File type = "ooTextFile"', f'Object class = "{kind}"', "", *lines])


def _violation_cells(violations: Matrix, zero: str) -> Iterator[list[str]]:
    for rows in blocks(*violations.shape):
        block = dense(violations[rows])
        values = np.unique(block)
        texts = np.array([to_label(value) if value else zero for value in values.tolist()], object)
        yield from texts[values.searchsorted(block)].tolist()


def _otsoft_lines(tableaux: Tableaux) -> Iterator[str]:
    if tableaux.overt is not None:
        raise InputError(f"{tableaux.name} has hidden structure, which OTSoft's files cannot hold. Write a .csv file.")

    def cell(text: str) -> str:
        return re.sub(r"[\t\n\r]", " ", text).strip() or _NO_OUTPUT

    for names in (tableaux.constraints, tableaux.short_names):
        yield "\t".join(["", "", "", *map(cell, names)])
    firsts = dict(zip(tableaux.starts.tolist(), map(cell, tableaux.inputs), strict=False))
    for row, marks in enumerate(_violation_cells(tableaux.violations, "")):
        yield "\t".join(
            [firsts.get(row, ""), cell(tableaux.candidates[row]), to_label(tableaux.frequencies[row]), *marks]
        )


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _grammar_lines(tableaux: Tableaux) -> Iterator[str]:
    stored = tableaux.stored or Stored.plain(THEORIES["stochastic_ot"], np.full(len(tableaux.constraints), 100.0))
    yield from (f"<{stored.theory.strategy}>", f"{to_label(stored.leak)} ! leak", f"{len(stored.weights)} constraints")
    for at, name in enumerate(tableaux.constraints):
        numbers = (to_label(values[at]) for values in (stored.weights, stored.disharmonies, stored.plasticities))
        yield f"constraint [{at + 1}]: {_quoted(name)} {' '.join(numbers)}"
    yield f"\n{len(stored.fixed)} fixed rankings"
    yield from (f"   {higher + 1} {lower + 1}" for higher, lower in stored.fixed)
    yield f"\n{len(tableaux.inputs)} tableaus"
    marks, candidates = _violation_cells(tableaux.violations, "0"), _praat_labels(tableaux)[0]
    for at, name in enumerate(tableaux.inputs):
        own = candidates[tableaux.starts[at] : tableaux.starts[at + 1]]
        yield f"input [{at + 1}]: {_quoted(name)} {len(own)}"
        for number, candidate in enumerate(own, 1):
            yield f"   candidate [{number}]: {_quoted(candidate)} {' '.join(next(marks))}"


def _praat_labels(tableaux: Tableaux) -> tuple[Sequence[str], Sequence[str]]:
    """Candidates and overt forms. Praat looks for a form within the candidates' text, so it must stand out there."""
    overt = tableaux.overt
    if overt is None or overt.in_text:
        return tableaux.candidates, () if overt is None else overt.labels
    inputs = (tableaux.inputs[at] for at in tableaux.heard_inputs)
    forms = [f"|{name}| [{form}]" for name, form in zip(inputs, overt.labels, strict=True)]
    owners = owners_of(overt.starts)[overt.parses.argsort()]
    return [forms[at] + ARROW + parse for at, parse in zip(owners, tableaux.candidates, strict=True)], forms


def _pair_lines(tableaux: Tableaux) -> Iterator[str]:
    yield f"{len(tableaux.candidates)} pairs"
    for at, candidate, frequency in zip(tableaux.owners, tableaux.candidates, tableaux.frequencies, strict=True):
        yield f"{_quoted(tableaux.inputs[at])} {_quoted(candidate)} {to_label(frequency)}"


def _overt_lines(tableaux: Tableaux) -> Iterator[str]:
    yield from ("1 column", '"frequency"', f"{len(tableaux.heard)} rows")
    for form, frequency in zip(_praat_labels(tableaux)[1], tableaux.heard, strict=True):
        yield f"{_quoted(form)} {to_label(frequency)}"

"""Candidates as a file lists them, and their gathering into tableaux."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from deltarule.core.errors import InputError, join_words
from deltarule.grammar.matrices import Matrix, compact, compute_starts, find_unequal_rows
from deltarule.grammar.stored import StoredGrammar
from deltarule.grammar.tableaux import MOST_CONSTRAINTS, Overt, Tableaux


@dataclass(frozen=True, eq=False)
class Listing:
    """A row for each candidate, in the file's order. `locate` says where a row stands."""

    name: str
    constraints: tuple[str, ...]
    short_names: tuple[str, ...]
    inputs: Sequence[str]
    outputs: Sequence[str]
    hidden: Sequence[str] | None
    frequencies: np.ndarray
    violations: Matrix
    locate: Callable[[int], str]
    stored: StoredGrammar | None = None
    notes: tuple[str, ...] = ()


def check_constraints(names: Sequence[str], locate: Callable[[int], str]) -> None:
    if len(names) > MOST_CONSTRAINTS:
        raise InputError(f"{locate(0)}: there are {len(names):,} constraints, and the limit is {MOST_CONSTRAINTS:,}.")
    seen = set()
    for at, name in enumerate(names):
        if not name.strip():
            raise InputError(f"{locate(at)}: this constraint has no name. Name it, or delete it.")
        if name in seen:
            raise InputError(f'{locate(at)}: the constraint "{name}" is there twice. Rename or delete one of them.')
        seen.add(name)


def join_listings(parts: Sequence[Listing]) -> Listing:
    """The rows of several files that have the same constraints."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts[1:]:
        if unshared := sorted(set(first.constraints) ^ set(part.constraints)):
            raise InputError(
                f"{first.name} and {part.name} must have the same constraints; one lacks {join_words(unshared)}."
            )
        if part.stored or first.stored or (part.hidden is None) != (first.hidden is None):
            raise InputError(f"{first.name} and {part.name} are not tables of one kind. Give one of them at a time.")
    starts = compute_starts(np.array([len(part.inputs) for part in parts]))

    def locate(row: int) -> str:
        at = int(starts.searchsorted(row, "right")) - 1
        return parts[at].locate(row - starts[at])

    aligned = [part.violations[:, list(map(part.constraints.index, first.constraints))] for part in parts]
    return Listing(
        join_words(part.name for part in parts),
        first.constraints,
        first.short_names,
        [label for part in parts for label in part.inputs],
        [label for part in parts for label in part.outputs],
        None if first.hidden is None else [label for part in parts for label in part.hidden or ()],
        np.concatenate([part.frequencies for part in parts]),
        sparse.vstack(list(map(sparse.csr_array, aligned)), format="csr"),
        locate,
        notes=tuple(note for part in parts for note in part.notes),
    )


def gather_tableaux(rows: Listing) -> Tableaux:
    """Each input's candidates together, in order of first appearance, and repeated rows as one."""
    if not rows.inputs:
        raise InputError(f"{rows.name} has no candidates. Add a row for each, below the constraints' names.")
    # An accent that was typed in two ways must not split an input.
    owners, input_rows = _number_labels(unicodedata.normalize("NFC", label) for label in rows.inputs)
    if rows.stored is None:
        _refuse_misspelt_input(rows, input_rows, np.bincount(owners))
    outputs = _number_labels(rows.outputs)[0]
    forms = owners * len(owners) + outputs
    keys = (
        forms
        if rows.hidden is None
        else _number_labels(forms.tolist())[0] * len(owners) + _number_labels(rows.hidden)[0]
    )
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    violations = compact(rows.violations)
    repeats = np.flatnonzero(firsts[kinds] != np.arange(len(kinds)))
    if (differing := find_unequal_rows(violations[repeats], violations[firsts[kinds[repeats]]])).size:
        row = repeats[differing[0]]
        raise InputError(
            f'{rows.locate(row)}: the candidate "{rows.outputs[row]}" of "{rows.inputs[row]}" has other violations at '
            f"{rows.locate(firsts[kinds[row]])}. Make them agree, or give the two candidates different labels."
        )
    order = np.lexsort((firsts, owners[firsts]))
    kept = firsts[order]
    frequencies = np.bincount(kinds, rows.frequencies)[order]
    labels = rows.outputs if rows.hidden is None else rows.hidden
    return Tableaux(
        rows.name,
        rows.constraints,
        rows.short_names,
        [rows.inputs[row] for row in input_rows.tolist()],
        compute_starts(np.bincount(owners[kept])),
        [labels[row] for row in kept.tolist()],
        violations if np.array_equal(kept, np.arange(len(kinds))) else violations[kept],
        frequencies if rows.hidden is None else np.zeros(len(kept)),
        None if rows.hidden is None else _gather_overt(rows, kept, forms[kept], frequencies),
        rows.stored,
        rows.notes,
    )


def _refuse_misspelt_input(rows: Listing, input_rows: np.ndarray, sizes: np.ndarray) -> None:
    """Capitals and full stops may mark stress and syllables, but hardly in an input that has only one candidate."""

    def fold(row: int) -> str:
        return unicodedata.normalize("NFKC", rows.inputs[row]).casefold().rstrip(".")

    if sizes.min() > 1:
        return
    spellings = Counter(map(fold, input_rows))
    for row in input_rows[sizes == 1]:
        if spellings[fold(row)] > 1:
            other = next(rows.inputs[at] for at in input_rows if at != row and fold(at) == fold(row))
            raise InputError(
                f'{rows.locate(row)}: the input "{rows.inputs[row]}" has only this candidate. If it is "{other}", '
                "spell it so. If not, give it a rival or delete the row, which says nothing of the grammar."
            )


def _number_labels(labels: Iterable[object]) -> tuple[np.ndarray, np.ndarray]:
    """Each label's number, in order of first appearance, and where each first appears."""
    numbers: dict[object, int] = {}
    codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)
    return codes, np.unique(codes, return_index=True)[1]


def _gather_overt(rows: Listing, kept: np.ndarray, keys: np.ndarray, frequencies: np.ndarray) -> Overt:
    forms, firsts = _number_labels(keys.tolist())
    if (differing := np.flatnonzero(frequencies != frequencies[firsts[forms]])).size:
        at, first = differing[0], firsts[forms[differing[0]]]
        raise InputError(
            f'{rows.locate(kept[at])}: "{rows.outputs[kept[at]]}" has the frequency {frequencies[at]:g} here and '
            f"{frequencies[first]:g} at {rows.locate(kept[first])}. Repeat the overt form's frequency on every parse."
        )
    labels = [rows.outputs[row] for row in kept[firsts].tolist()]
    starts, parses = compute_starts(np.bincount(forms)), forms.argsort(kind="stable")
    return Overt(labels, frequencies[firsts], starts, parses, in_text=False, same_labels=rows.stored is not None)

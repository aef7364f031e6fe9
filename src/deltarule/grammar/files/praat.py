"""Praat's OTGrammar, PairDistribution, Distributions and Collection."""

import re
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from deltarule.core.advice import advise
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.grammar.files.listing import Listing, check_constraints
from deltarule.grammar.files.praat_tokens import PraatTokens
from deltarule.grammar.matrices import BLOCK_CELLS, compute_starts
from deltarule.grammar.stored import ARROW, StoredGrammar, find_cycle
from deltarule.grammar.tableaux import LARGEST_FREQUENCY, LARGEST_VIOLATION, Overt, Tableaux
from deltarule.grammar.theories import STRATEGIES
from deltarule.grammar.writing import label_for_praat

_MOST_SUGGESTED = 5000
_FREQUENCY = "a frequency, which is a number from 0 up"


@dataclass(frozen=True, eq=False)
class PraatFrequencies:
    """Frequencies for a grammar's candidates. A label is an input and an output, or the one text of a row."""

    labels: Sequence[tuple[str, str] | str]
    frequencies: Sequence[float]
    locate: Callable[[int], str]


def read_objects(text: str, name: str, column: int | None) -> list[Listing | PraatFrequencies]:
    tokens = PraatTokens(text, name)
    tokens.take_string("the file type")
    return _read_object(tokens, tokens.take_string("the object's class"), column)


def add_frequencies(tableaux: Tableaux, parts: Sequence[PraatFrequencies]) -> Tableaux:
    """The tableaux with these frequencies added. Labels that are not candidates make them all overt forms."""
    overt = tableaux.overt
    if overt is not None and not overt.same_labels:
        raise InputError(f"{tableaux.name} has overt forms of its own, so it takes no file of frequencies.")
    pairs = tableaux.list_heard()
    rows: dict[tuple[str, str] | str, int] = {pair: row for row, pair in enumerate(pairs)}
    rows |= {ARROW.join(pair): row for row, pair in enumerate(pairs)}
    labels = [label for part in parts for label in part.labels]
    if labels and all(isinstance(label, str) and label not in rows for label in labels):
        tableaux = replace(tableaux, candidates=label_for_praat(tableaux)[0])
        return replace(tableaux, overt=_match_overt(tableaux, parts), frequencies=np.zeros(len(tableaux.candidates)))
    frequencies = tableaux.heard.copy()
    for part in parts:
        for at, (label, frequency) in enumerate(zip(part.labels, part.frequencies, strict=True)):
            if label in rows:
                frequencies[rows[label]] += frequency
            elif frequency:
                text = label if isinstance(label, str) else ARROW.join(label)
                near = suggest(text, map(ARROW.join, pairs[:_MOST_SUGGESTED]), cutoff=0.8)
                raise InputError(
                    f'{part.locate(at)}: "{text}" is not a candidate in {tableaux.name}.{near} Spell it as the grammar '
                    "does, or add it there."
                )
    return tableaux.replace_heard(frequencies)


def _match_overt(tableaux: Tableaux, parts: Sequence[PraatFrequencies]) -> Overt:
    text = "\0".join(tableaux.candidates)
    starts = compute_starts(np.array([len(candidate) + 1 for candidate in tableaux.candidates]))
    frequencies: dict[str, float] = {}
    parses = {}
    for part in parts:
        for at, (label, frequency) in enumerate(zip(map(str, part.labels), part.frequencies, strict=True)):
            if places := [match.start() for match in re.finditer(re.escape(label), text)]:
                parses[label] = np.unique(starts.searchsorted(places, "right") - 1)
                frequencies[label] = frequencies.get(label, 0.0) + frequency
            elif frequency:
                raise InputError(
                    f'{part.locate(at)}: no candidate in {tableaux.name} contains the overt form "{label}". Spell it '
                    "as the grammar does, or add its parses there."
                )
    if not parses:
        raise InputError(f"{parts[0].locate(0)}: no row matches a candidate in {tableaux.name}. Is it the right file?")
    sizes = np.array([len(own) for own in parses.values()])
    members = np.concatenate(list(parses.values()))
    return Overt(list(parses), np.array(list(frequencies.values())), compute_starts(sizes), members, True)


def _read_object(
    tokens: PraatTokens, title: str, column: int | None, is_inner: bool = False
) -> list[Listing | PraatFrequencies]:
    kind, _, version = title.partition(" ")
    if kind == "OTGrammar" and version in ("", "0", "1", "2"):
        return [_read_grammar(tokens, int(version or 0))]
    if kind == "PairDistribution":
        return [_read_pairs(tokens)]
    if kind == "Distributions":
        return [_read_distributions(tokens, column)]
    if kind != "Collection" or is_inner:
        raise InputError(
            f'{tokens.locate(tokens.taken - 1)}: this is a Praat "{title}". Save only an OTGrammar, a '
            "PairDistribution or Distributions."
        )
    objects = []
    for _ in range(tokens.take_whole("the number of objects")):
        title = tokens.take_string("an object's class")
        tokens.take_string("the object's name")
        objects += _read_object(tokens, title, column, is_inner=True)
    return objects


def _read_grammar(tokens: PraatTokens, version: int) -> Listing:
    strategy = tokens.take_choice("a decision strategy, such as <OptimalityTheory>") if version else "OptimalityTheory"
    if strategy not in STRATEGIES:
        raise tokens.explain_unexpected(join_words((f"<{name}>" for name in STRATEGIES), last="or"))
    leak = tokens.take_number("the leak") if version == 2 else 0.0
    names, places, values = [], [], []
    for _ in range(tokens.take_whole("the number of constraints, 1 or more", 1)):
        places.append(tokens.taken)
        names.append(tokens.take_string("a constraint's name"))
        own = tokens.take_number("a ranking value"), tokens.take_number("a disharmony")
        values.append((*own, tokens.take_number("a plasticity") if version == 2 else 1.0))
    check_constraints(names, lambda at: tokens.locate(places[at]))
    weights, disharmonies, plasticities = np.array(values).T.copy()
    stored = StoredGrammar(STRATEGIES[strategy], weights, disharmonies, plasticities, leak, _read_fixed(tokens, names))

    inputs, outputs, parses, rows, done, cells = [], [], [], [], [], array("d")
    for _ in range(tokens.take_whole("the number of tableaux, 1 or more", 1)):
        label = tokens.take_string("an input")
        seen: dict[str, int] = {}
        for _ in range(tokens.take_whole("the number of candidates, 1 or more", 1)):
            rows.append(tokens.taken)
            inputs.append(label)
            outputs.append(tokens.take_string("a candidate"))
            seen[outputs[-1]] = seen.get(outputs[-1], 0) + 1
            parses.append(seen[outputs[-1]])
            cells.extend(tokens.take_numbers(len(names), "a number of violations", LARGEST_VIOLATION))
        if len(cells) > BLOCK_CELLS:
            done.append(sparse.csr_array(np.reshape(cells, (-1, len(names)))))
            cells = array("d")
    matrix = sparse.vstack([*done, sparse.csr_array(np.reshape(cells, (-1, len(names))))], format="csr")
    notes = ("Some violations are fractions. They are kept, though Praat drops the decimals.",)
    return Listing(
        tokens.name,
        tuple(names),
        tuple(names),
        inputs,
        outputs,
        [f"parse {number}" for number in parses] if max(parses) > 1 else None,  # equal labels are one form's parses
        np.zeros(len(rows)),
        matrix,
        lambda row: tokens.locate(rows[row]),
        stored,
        notes if (matrix.data % 1).any() else (),
    )


def _read_fixed(tokens: PraatTokens, names: Sequence[str]) -> tuple[tuple[int, int], ...]:
    count, first = tokens.take_whole("the number of fixed rankings"), tokens.taken
    ends = [
        tokens.take_whole(f"a constraint's number, from 1 to {len(names)}", 1, len(names)) - 1 for _ in range(2 * count)
    ]
    fixed = tuple(zip(ends[::2], ends[1::2], strict=True))
    if cycle := find_cycle(fixed, names):
        raise InputError(f"{tokens.locate(first + 2 * cycle[0])}: {cycle[1]}")
    return fixed


def _read_pairs(tokens: PraatTokens) -> PraatFrequencies:
    count, first = tokens.take_whole("the number of pairs"), tokens.taken
    labels, frequencies = [], []
    for _ in range(count):
        labels.append((tokens.take_string("an input"), tokens.take_string("an output")))
        frequencies.append(tokens.take_number(_FREQUENCY, 0, LARGEST_FREQUENCY))
    return PraatFrequencies(labels, frequencies, lambda at: tokens.locate(first + 3 * at))


def _read_distributions(tokens: PraatTokens, column: int | None) -> PraatFrequencies:
    width = tokens.take_whole("the number of columns, 1 or more", 1)
    if (column is None and width > 1) or (column or 1) > width:
        raise InputError(
            f"{tokens.locate(tokens.taken - 1)}: choose a column of frequencies, from 1 to {width}, with "
            + advise("--column.", "dr.grammar.read(..., column=).")
        )
    for _ in range(width):
        tokens.take_string("a column's label")
    count, first = tokens.take_whole("the number of rows"), tokens.taken
    labels, frequencies = [], []
    for _ in range(count):
        labels.append(tokens.take_string("a row's label"))
        frequencies.append(
            [tokens.take_number(_FREQUENCY, 0, LARGEST_FREQUENCY) for _ in range(width)][(column or 1) - 1]
        )
    return PraatFrequencies(labels, frequencies, lambda at: tokens.locate(first + (width + 1) * at))

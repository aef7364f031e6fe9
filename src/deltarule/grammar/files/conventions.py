"""What other programs and papers mean by a table, put in our terms: frequencies, and violations that are positive."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from deltarule.core.advice import advise
from deltarule.core.errors import InputError
from deltarule.core.labels import fold_name
from deltarule.grammar.files.listing import Listing
from deltarule.grammar.matrices import densify
from deltarule.grammar.text import quote_names

Sign: TypeAlias = Literal["positive", "negative"]

_INPUT_WEIGHT = "tabprob"
_ROUNDING = 1e-12  # as a share: 0.1 x 900 is 90 tokens


def apply_sign(listing: Listing, sign: Sign | None) -> Listing:
    """Harmonic Grammar writes a violation as -1. Unless `sign` says, a table with no positive number is taken so."""
    matrix = sparse.csr_array(listing.violations)
    if sign == "negative":
        return replace(listing, violations=-matrix)
    if sign == "positive" or listing.stored or matrix.data.min(initial=0) == 0:  # Praat has only the one convention
        return listing
    has_negative, has_positive = (
        np.bincount(matrix.indices[cells], minlength=matrix.shape[1]) > 0
        for cells in (matrix.data < 0, matrix.data > 0)
    )
    positive, negative = (
        advise(f"--sign {one}", f'dr.grammar.read(..., sign="{one}")') for one in ("positive", "negative")
    )
    if not has_positive.any():
        note = (
            f"{listing.name} has no positive violations, so -1 is read as one violation, as Harmonic Grammar writes "
            f"it. If the negative numbers are rewards, use {positive}."
        )
        return replace(listing, violations=-matrix, notes=(*listing.notes, note))
    names = [listing.constraints[at] for at in np.flatnonzero(has_negative & ~has_positive)]
    if len(names) > has_positive.sum():
        raise InputError(
            f"{listing.name}: most constraints have only negative numbers ({quote_names(names, 4)}), but some have "
            f"positive ones. If a violation is written -1, use {negative}; if it is written 1, {positive}."
        )
    note = (
        f"The negative numbers of {quote_names(names)} count as rewards. If they are violations, write them with the "
        "same sign as the others."
    )
    return replace(listing, notes=(*listing.notes, note)) if names else listing


def rescale_as_hgr(listing: Listing) -> Listing:
    """HGR gives every input the same weight."""
    shares = _compute_shares(listing)
    if np.allclose(shares, listing.frequencies):
        return listing
    note = 'As in HGR, each input\'s probabilities are rescaled to sum to 1. Head the column "frequency" to keep them.'
    return replace(listing, frequencies=shares, notes=(note,))


def weigh_inputs(listing: Listing) -> Listing | None:
    """A column `tab.prob` says how often each input occurs, on all its rows or on one. None if there is none."""
    kept = [at for at, name in enumerate(listing.constraints) if fold_name(name) != _INPUT_WEIGHT]
    if len(kept) == len(listing.constraints):
        return None
    column = min(set(range(len(listing.constraints))) - set(kept))
    title, given = listing.constraints[column], densify(listing.violations[:, [column]]).ravel()
    if not kept:
        raise InputError(f'{listing.name}: "{title}" holds the inputs\' frequencies, and no constraint is named.')
    weights = pd.Series(given).groupby(np.array(listing.inputs, object)).transform("max").to_numpy()
    if (wrong := np.flatnonzero((given != 0) & (given != weights) | (given < 0))).size:
        row = wrong[0]
        raise InputError(
            f'{listing.locate(row)}, column "{title}": found {given[row]:g}. This column says how often the input '
            f'occurs, so give "{listing.inputs[row]}" one number there, 0 or more.'
        )
    counts = _compute_shares(listing) * weights
    note = f'"{title}" is read as how often each input occurs, and is shared among its candidates by their frequencies.'
    return replace(
        listing,
        constraints=tuple(listing.constraints[at] for at in kept),
        short_names=tuple(listing.short_names[at] for at in kept),
        violations=listing.violations[:, kept],
        frequencies=np.where(np.isclose(counts, counts.round(), _ROUNDING, 0), counts.round(), counts),
        notes=(*listing.notes, note),
    )


def fold_outline(listing: Listing) -> Listing:
    """In the layout UR,SR,p,HR a form and its frequency may stand once, above the rows of its parses."""
    assert listing.hidden is not None
    has_violations = np.diff(sparse.csr_array(listing.violations).indptr) > 0
    rows, outputs, frequencies = [], [], []
    head = None  # the row of the form whose parses these are
    for row, (form, parse) in enumerate(zip(listing.outputs, listing.hidden, strict=True)):
        if form:
            head = row
        elif head is not None and listing.inputs[head] != listing.inputs[row]:
            head = None
        is_heading = (
            form and row + 1 < len(listing.outputs) and not listing.outputs[row + 1] and listing.hidden[row + 1]
        )
        if not parse and (has_violations[row] or (form and not is_heading)):
            raise InputError(
                f"{listing.locate(row)}: there is no parse. Write one in the fourth column, here or below."
            )
        if not parse:
            continue
        if head is None:
            raise InputError(f'{listing.locate(row)}: the parse "{parse}" has no overt form. Write it in column 2.')
        rows.append(row)
        outputs.append(listing.outputs[head])
        frequencies.append(listing.frequencies[row] or listing.frequencies[head])
    return replace(
        listing,
        inputs=[listing.inputs[row] for row in rows],
        outputs=outputs,
        hidden=[listing.hidden[row] for row in rows],
        frequencies=np.array(frequencies),
        violations=listing.violations[rows],
        locate=lambda at: listing.locate(rows[at]),
    )


def _compute_shares(listing: Listing) -> np.ndarray:
    """Each row's frequency as a share of its input's. An overt form counts once, though each parse repeats it."""
    rows = pd.DataFrame({"input": listing.inputs, "output": listing.outputs, "frequency": listing.frequencies})
    counted = rows if listing.hidden is None else rows.drop_duplicates(["input", "output"])
    totals = rows["input"].map(counted.groupby("input")["frequency"].sum()).to_numpy()
    shares: np.ndarray = listing.frequencies / np.where(totals > 0, totals, 1)
    return shares

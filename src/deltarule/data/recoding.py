"""Columns in another coding: words for wins and losses, and response times that carry the choice in their sign."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.data.sheet import TrialSheet, match_codes
from deltarule.files.tables.column import Cells, parse_numbers


def recode(sheet: TrialSheet, name: str, codes: Mapping[str, str]) -> TrialSheet:
    """With new values in place of old ones, all at once. Values that are not named stay."""
    column = sheet.require(name)
    cells = sheet.columns[column]
    written = cells.spell_entries()
    entries = np.array(written, object)
    for old, new in codes.items():
        # Ids are text, in which 007 is not 7.
        is_id = column == sheet.find_if_unambiguous("subject")
        matches = np.array(written) == old if is_id else match_codes(cells, [old])
        if not matches.any():
            values = list(dict.fromkeys(filter(None, written)))
            raise InputError(
                f'{spell_option("recode")}: no row of {sheet.name} has "{old}" in column "{column}".'
                f"{suggest(old, values)} It holds {join_words(values)}."
            )
        entries[matches] = new
    text = pa.array(entries, pa.string())
    # The others keep their numbers, which may have been read with decimal commas.
    numbers = np.where(entries == np.array(written, object), cells.numbers, parse_numbers(text))
    recoded = Cells(numbers, text, cells.per_row(np.arange(len(entries))))
    return replace(sheet, columns=sheet.columns | {column: recoded})


def split_signed_times(sheet: TrialSheet) -> TrialSheet:
    """With each time's size. Without a column of choices, the choice is 0 for a negative time and 1 for a positive."""
    column = sheet.require("rt")
    cells = sheet.blank_missing(column)
    is_negative = cells.numbers < 0
    if not is_negative.any():
        raise InputError(f'{spell_option("signed_rt", True)}: no time in column "{column}" is negative. Leave it out.')
    sizes = replace(cells, numbers=np.abs(cells.numbers))
    sheet = replace(sheet, columns=sheet.columns | {column: sizes})
    if sheet.find("choice") is not None:
        return sheet
    signs = np.where(np.isnan(cells.numbers), np.nan, ~is_negative)
    return sheet.add_column("choice", Cells.from_numbers(cells.per_row(signs)))

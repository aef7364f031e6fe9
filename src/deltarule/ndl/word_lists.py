"""Words with their frequencies, as tokens in a random order.

In the list's own order a word's tokens would all come together, and the weights would mostly reflect the last rows.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from deltarule.core import progress
from deltarule.core.advice import advise
from deltarule.core.errors import InputError, join_words
from deltarule.core.labels import NUMBER, TOTALS, fold_name
from deltarule.files.tables import read_rows
from deltarule.files.tables.workbooks import WORKBOOK_SIGNATURES
from deltarule.files.text import opening
from deltarule.ndl.files import read_lines

MOST_TOKENS = 10**9 - 1  # NumPy's limit for dealing them
_TOKENS_AT_A_TIME = 1_000_000
_WORD_HEADINGS = ("word", "words", "wordform", "form", "spelling", "ortho", "type", "token", "lemma")
_COUNT_HEADINGS = ("frequency", "freq", "count", "freqcount", "tokens", "n")
_OTHER_HEADINGS = ("rank", "id", "index", "item", "length", "len", "letters", "syllables", "rt", "aoa", "zipf")
_FEWEST_RANKS = 5
_ENTRY = re.compile(rf'\S+[\s,;]+"?{NUMBER}"?|{NUMBER}[\s,;]+\S+')
_FEWEST_ENTRIES, _LINES_SAMPLED = 3, 50  # by which a word list is told from text


def refuse_word_list(path: Path) -> None:
    """As running text, a list would give every word once, and its frequency as another word."""
    if not path.is_file():  # a pipe can be read only once
        return
    first, *others = _sample_lines(path)
    headings = _find_headings(re.split("[\t,;]", first.replace('"', "")))
    is_headed = None not in headings and bool(others) and all(re.search(r"\d", line) for line in others)
    if is_headed or (len(others) + 1 >= _FEWEST_ENTRIES and all(map(_ENTRY.fullmatch, others))):
        raise InputError(
            f"{path} looks like a list of words with frequencies. To get each word that many times, in a shuffled "
            f"order, add {advise('--word-list', 'word_list=True')}; to read it as text, "
            f"{advise('--running-text', 'word_list=False')}."
        )


def read_word_list(path: Path) -> Iterator[tuple[str, int]]:
    """Each entry and its frequency: from the columns so headed, or else from the only two, in either order."""
    if path.is_fifo():
        raise InputError(f"{path} is a pipe, and a word list is read twice. Save it as a file first.")
    table = read_rows(path) if _has_cells(path) else None
    if table:
        rows = ((line, [cell.strip() for cell in cells]) for line, cells in table.rows)
    else:  # not CSV, so commas and quotes may be words
        lines = (line for text in read_lines(path, f"Reading {path.name}") for line in text.split("\n"))
        rows = ((at, _split_entry(line)) for at, line in enumerate(lines, 1) if line.strip())
    locate = table.locate if table else lambda line: f"{path}, line {line}"
    top = list(itertools.islice(rows, _LINES_SAMPLED))
    if not top:
        raise InputError(f"{path} is empty.")
    heading = top[0][1]
    word, count = _find_headings(heading)
    if word is not None and count is not None:
        top = top[1:]
    elif any(heading[2:]):
        raise InputError(
            f"{path} has the columns {join_words(heading)}. Head the two that are needed word and frequency."
        )
    else:
        first, second = (sum(cells[at].isdigit() for _, cells in top if len(cells) > 1) for at in (0, 1))
        word, count = (1, 0) if first > second else (0, 1)
        if len(heading) > 1 and re.fullmatch(r"\D+", heading[count]):  # other headings
            top = top[1:]
        _refuse_other_numbers(path, heading[count : count + 1], [cells[count : count + 1] for _, cells in top])
    tokens = 0
    for line, cells in itertools.chain(top, rows):
        text = cells[count] if count < len(cells) else ""
        # 1.000 may be a thousand, and an entry that spills into another cell may have lost digits.
        if not re.fullmatch(r"[0-9]{1,15}(\.0)?", text) or word >= len(cells) or any(cells[max(len(heading), 2) :]):
            raise InputError(
                f'{locate(line)}: found "{" ".join(cells)[:60]}", expected a word and its frequency. That is a count '
                "of tokens: a whole number from 0, without separators. Round frequencies per million first."
            )
        frequency = int(text.removesuffix(".0"))
        if 0 < tokens == frequency and cells[word] in TOTALS and line > _FEWEST_ENTRIES:
            raise InputError(f"{locate(line)} looks like a row of totals, not a word. Delete it.")
        tokens += frequency
        yield cells[word], frequency


def shuffle_tokens(frequencies: Sequence[int], seed: int) -> Iterator[int]:
    """Each position as often as its frequency, with every order equally likely. Memory holds only a handful."""
    total = sum(frequencies)
    if total > MOST_TOKENS:
        raise InputError(
            f"The frequencies total {total:,}, and the limit is {MOST_TOKENS:,} tokens. Divide them all by one number."
        )
    left, random = np.array(frequencies, np.int64), np.random.default_rng(seed)
    for done in range(0, total, _TOKENS_AT_A_TIME):
        dealt = random.multivariate_hypergeometric(left, min(_TOKENS_AT_A_TIME, total - done))
        left -= dealt
        yield from random.permutation(np.arange(len(left)).repeat(dealt)).tolist()
        progress.report("Shuffling", min(done + _TOKENS_AT_A_TIME, total), total)


def _refuse_other_numbers(path: Path, heading: list[str], numbers: list[list[str]]) -> None:
    """Each is a cell, or nothing where its row is too short."""
    are_ranks = len(numbers) >= _FEWEST_RANKS and numbers == [[str(rank)] for rank in range(1, len(numbers) + 1)]
    if are_ranks or any(fold_name(name) in _OTHER_HEADINGS for name in heading):
        what = "count up from 1" if are_ranks else f'are headed "{heading[0]}"'
        raise InputError(
            f"{path}: the numbers {what}, so they do not look like frequencies. Give each word's count of tokens, "
            "with the columns headed word and frequency."
        )


def _has_cells(path: Path) -> bool:
    """Whether it is a workbook, CSV or R's quoted table, and not simply split by tabs or spaces."""
    with opening(path) as file:
        if file.peek(4).startswith(WORKBOOK_SIGNATURES):
            return True
    first = _sample_lines(path)[0]
    return first.startswith('"') and '"\t' in first if "\t" in first else re.search(r"\S[,;] ?\S", first) is not None


def _sample_lines(path: Path) -> list[str]:
    with closing(read_lines(path, f"Reading {path.name}")) as texts:
        lines = (line.strip() for text in texts for line in text.split("\n"))
        return list(itertools.islice(filter(None, lines), _LINES_SAMPLED)) or [""]


def _split_entry(line: str) -> list[str]:
    """Between tabs an entry may have several words."""
    return [cell.strip() for cell in line.split("\t")] if "\t" in line else line.split()


def _find_headings(cells: Sequence[str]) -> tuple[int | None, int | None]:
    keys = [fold_name(cell) for cell in cells]
    word, count = (
        next((keys.index(name) for name in names if name in keys), None) for names in (_WORD_HEADINGS, _COUNT_HEADINGS)
    )
    return word, count

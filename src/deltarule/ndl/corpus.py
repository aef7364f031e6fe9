"""From running text, or a list of words with frequencies, to an event file."""

import gzip
import itertools
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, check_whole, join_words
from deltarule.files.inputs import recording_inputs
from deltarule.files.saving import as_path, save_files
from deltarule.ndl.files import list_paths, read_lines
from deltarule.ndl.word_lists import read_word_list, refuse_word_list, shuffle_tokens
from deltarule.ndl.words import EventFile, WordSplitter

Cues: TypeAlias = Literal["trigrams", "bigrams", "words"]
Unit: TypeAlias = Literal["window", "neighbours", "context"]
Context: TypeAlias = Literal["document", "line"]
Words: TypeAlias = Sequence[str]
ContextFormatter: TypeAlias = Callable[[Iterable[str]], Iterator[str]]  # from words to the lines of their events

MOST_WORDS = 100_000  # in one event
_END_OF_DOCUMENT = re.compile("---end.of.document---|---END.OF.DOCUMENT---")
_LINES_AT_A_TIME = 5_000


@recording_inputs()
def events(
    corpus: Any,
    out: str | os.PathLike[str],
    *,
    cues: Cues = "trigrams",
    unit: Unit | None = None,
    window: int | tuple[int, int] | None = None,
    context: Context = "document",
    lower_case: bool = False,
    allowed_symbols: str | None = None,
    remove_duplicates: bool = True,
    word_list: bool | None = None,
    seed: int = 0,
    force: bool = False,
) -> EventFile:
    """Write the events of a text, or of a list of words with frequencies.

    Args:
        corpus: A text file, or several.
        out: The event file, which is compressed if its name ends in .gz, as pyndl needs.
        cues: The "trigrams" or "bigrams" of an event's words, with the words as its outcomes; or "words".
        unit: What makes an event: a "window" that slides along, a word with its "neighbours" as cues, or a whole
            "context". By default a window, or with word cues the neighbours.
        window: How many words; by default 3. For neighbours, how many before and after; by default (2, 2).
        context: What no event may cross: the end of a "line", or of a "document", which is a file or the text up to
            the mark ---end.of.document---.
        lower_case: Whether to fold capitals.
        allowed_symbols: The characters to keep, such as "a-z'". Any other splits a word. By default, or with
            "all", only # and _ do.
        remove_duplicates: Whether a name is listed only once in an event.
        word_list: Whether the corpus lists words with their frequencies. Each token is then an event, in a shuffled
            order. By default it is text, and one that looks like a list is refused.
        seed: The same seed gives a word list the same order.
        force: Replace `out` if it exists.

    Returns:
        The `count` of events, the characters that were removed, and how many lines gave no event. Print it.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("corpus.txt").write_text("hand in hand")
        >>> dr.ndl.events("corpus.txt", "events.tab.gz", window=1)
        Wrote 3 events to events.tab.gz
    """
    if word_list and (cues == "words" or unit or window is not None):
        raise InputError(
            "In a word list each entry is an event, and its letters are the cues. It has no unit or window."
        )
    check_whole("seed", seed, 0)
    unit = unit or ("neighbours" if cues == "words" else "window")
    for name, value, known in (("cues", cues, Cues), ("unit", unit, Unit), ("context", context, Context)):
        if value not in get_args(known):
            raise InputError(f"{name} is {value!r}; it may be {join_words(get_args(known), last='or')}.")
    paths, out = list_paths(corpus), as_path(out)
    if not paths:
        raise InputError(f"The corpus is a text file, or a list of them; got {corpus!r:.60}.")
    cut, splitter = _build_cutter(unit, window), WordSplitter(lower_case, allowed_symbols)
    format_event: Callable[..., str] = partial(_format_event, cues, remove_duplicates)
    if unit == "window" and window == 1:  # longer events seldom come twice
        format_event = lru_cache(maxsize=1 << 16)(format_event)

    def format_context(words: Iterable[str]) -> Iterator[str]:
        return filter(None, itertools.starmap(format_event, cut(words)))

    if word_list:
        lines = _format_tokens(paths, splitter, format_event, seed)
    else:
        if word_list is None:
            for path in paths:
                refuse_word_list(path)
        format_file = _format_lines if context == "line" else _format_documents
        lines = itertools.chain.from_iterable(format_file(path, splitter, format_context) for path in paths)
    count = 0

    def write(draft: Path) -> None:
        nonlocal count
        with (
            draft.open("wb") as raw,
            gzip.GzipFile("", "wb", 1, raw, mtime=0) if draft.suffix == ".gz" else raw as file,
        ):
            file.write(b"cues\toutcomes\n")
            while some := list(itertools.islice(lines, _LINES_AT_A_TIME)):
                file.write("".join(some).encode())
                count += len(some)
        if not count:
            raise InputError(f"{join_words(paths)} gives no events with these settings.")

    save_files({out: write}, force, paths)
    removed = dict(splitter.removed.most_common())
    return EventFile(out, count, removed, splitter.empty_lines, splitter.empty_documents, splitter.example)


def _format_tokens(
    paths: Sequence[Path], splitter: WordSplitter, format_event: Callable[[Words, Words], str], seed: int
) -> Iterator[str]:
    lines, frequencies = [], []
    for entry, frequency in itertools.chain.from_iterable(map(read_word_list, paths)):
        if not (entry and frequency):
            splitter.count_empty_line(f"{entry} {frequency}")
        elif words := splitter.split(entry):
            lines.append(format_event(words, ()))
            frequencies.append(frequency)
    yield from map(lines.__getitem__, shuffle_tokens(frequencies, seed))


def _format_lines(path: Path, splitter: WordSplitter, format_context: ContextFormatter) -> Iterator[str]:
    for text in read_lines(path, f"Reading {path.name}"):
        for line in text.split("\n"):
            if words := splitter.split(line):
                lines = format_context(words)
                if first := next(lines, None):
                    yield first
                    yield from lines
                else:
                    splitter.count_empty_line(line)


def _format_documents(path: Path, splitter: WordSplitter, format_context: ContextFormatter) -> Iterator[str]:
    def number_documents() -> Iterator[tuple[int, list[str]]]:
        document = 0
        for text in read_lines(path, f"Reading {path.name}"):
            for later, part in enumerate(_END_OF_DOCUMENT.split(text)):
                document += later > 0
                if words := splitter.split(part):
                    yield document, words

    for _, parts in itertools.groupby(number_documents(), itemgetter(0)):
        lines = format_context(itertools.chain.from_iterable(map(itemgetter(1), parts)))
        if first := next(lines, None):
            yield first
            yield from lines
        else:
            splitter.empty_documents += 1


def _build_cutter(unit: Unit, window: Any) -> Callable[[Iterable[str]], Iterator[tuple[Words, Words]]]:
    """From a context's words to its events: the words that are cues, and those that are outcomes."""
    if unit == "context":
        if window is not None:
            raise InputError("A whole context is one event, so it takes no window.")
        return _keep_whole
    if unit == "window":
        check_whole("window", 3 if window is None else window, 1, MOST_WORDS)
        return partial(_slide_window, window or 3)
    sides = (2, 2) if window is None else window if isinstance(window, tuple | list) else (window, window)
    if len(sides) != 2:
        raise InputError(f"window is {window!r}; give the number of words before and after, such as 2,1.")
    for side in sides:
        check_whole("window", side, 0, MOST_WORDS)
    return partial(_pair_with_neighbours, *sides)


def _keep_whole(words: Iterable[str]) -> Iterator[tuple[Words, Words]]:
    if len(own := tuple(itertools.islice(words, MOST_WORDS + 1))) > MOST_WORDS:
        raise InputError(
            f"One event would have more than {MOST_WORDS:,} words. Use {spell_option('context', 'line')}, or a window."
        )
    yield own, own


def _slide_window(size: int, words: Iterable[str]) -> Iterator[tuple[Words, Words]]:
    """With the partial ones at both ends."""
    window: tuple[str, ...] = ()
    for word in words:
        window = (*window[len(window) == size :], word)
        yield window, ()
    while window := window[1:]:
        yield window, ()


def _pair_with_neighbours(before: int, after: int, words: Iterable[str]) -> Iterator[tuple[Words, Words]]:
    words, earlier = iter(words), deque[str](maxlen=before)
    later = deque(itertools.islice(words, after + 1))
    while later:
        word = later.popleft()
        yield (*earlier, *later), (word,)
        earlier.append(word)
        later.extend(itertools.islice(words, 1))


def _format_event(kind: Cues, remove_duplicates: bool, cues: Words, outcomes: Words) -> str:
    """An event as a line of the file, or nothing if it has no cues."""
    if kind != "words":
        outcomes, grams, earlier = cues if cues is outcomes else (*cues, *outcomes), [], ""
        for word in outcomes:
            if earlier and kind == "trigrams":
                grams.append(f"{earlier[-1]}#{word[0]}")
            grams += _list_ngrams(word, 3 if kind == "trigrams" else 2)
            earlier = word
        cues = grams
    if remove_duplicates and len(set(cues)) < len(cues):
        cues = list(dict.fromkeys(cues))
    if remove_duplicates and len(set(outcomes)) < len(outcomes):
        outcomes = list(dict.fromkeys(outcomes))
    return f"{'_'.join(cues)}\t{'_'.join(outcomes)}\n" if cues else ""


@lru_cache(maxsize=1 << 15)
def _list_ngrams(word: str, size: int) -> list[str]:
    marked = f"#{word}#"
    return [marked[at : at + size] for at in range(len(marked) - size + 1)]

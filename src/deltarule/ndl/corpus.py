"""From running text to an event file."""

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
from deltarule.files.saving import as_path, save_files
from deltarule.ndl.files import list_paths, read_lines

Cues: TypeAlias = Literal["trigrams", "bigrams", "words"]
Unit: TypeAlias = Literal["window", "neighbours", "context"]
Context: TypeAlias = Literal["document", "line"]
Words: TypeAlias = Sequence[str]

MOST_WORDS = 100_000  # in one event
_END_OF_DOCUMENT = re.compile("---end.of.document---|---END.OF.DOCUMENT---")
_LINES_AT_A_TIME = 5_000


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
    force: bool = False,
) -> int:
    """Write the events of a text.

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
        allowed_symbols: The characters to keep, such as "a-z'". Any other splits a word. By default, all but # and _.
        remove_duplicates: Whether a name is listed only once in an event.
        force: Replace `out` if it exists.

    Returns:
        The number of events.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("corpus.txt").write_text("hand in hand")
        >>> dr.ndl.events("corpus.txt", "events.tab.gz", window=1)
        3
    """
    unit = unit or ("neighbours" if cues == "words" else "window")
    for name, value, known in (("cues", cues, Cues), ("unit", unit, Unit), ("context", context, Context)):
        if value not in get_args(known):
            raise InputError(f"{name} is {value!r}; it may be {join_words(get_args(known), last='or')}.")
    paths, out = list_paths(corpus), as_path(out)
    if not paths:
        raise InputError(f"The corpus is a text file, or a list of them; got {corpus!r:.60}.")
    cut, words_in = _build_cutter(unit, window), _build_splitter(lower_case, allowed_symbols)
    written: Callable[..., str] = partial(_format_event, cues, remove_duplicates)
    if unit == "window" and window == 1:  # longer events seldom come twice
        written = lru_cache(maxsize=1 << 16)(written)
    contexts = (words for path in paths for words in _read_contexts(path, context, words_in))
    lines = filter(None, itertools.starmap(written, itertools.chain.from_iterable(map(cut, contexts))))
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
    return count


def _build_splitter(lower_case: bool, allowed: str | None) -> Callable[[str], list[str]]:
    try:
        unwanted = re.compile("[#_]" + (f"|[^{allowed}]" if allowed else ""))
    except re.error as error:
        raise InputError(
            f'The allowed symbols "{allowed}" cannot be read ({error.msg}). Write them as in a-z0-9.'
        ) from None
    return lambda line: unwanted.sub(" ", line.lower() if lower_case else line).split()


def _read_contexts(path: Path, context: Context, words_in: Callable[[str], list[str]]) -> Iterator[Iterable[str]]:
    texts = read_lines(path, f"Reading {path.name}")
    if context == "line":
        return (words_in(line) for text in texts for line in text.split("\n"))

    def number_documents() -> Iterator[tuple[int, list[str]]]:
        document = 0
        for text in texts:
            for later, part in enumerate(_END_OF_DOCUMENT.split(text)):
                document += later > 0
                yield document, words_in(part)

    documents = itertools.groupby(number_documents(), itemgetter(0))
    return (itertools.chain.from_iterable(map(itemgetter(1), parts)) for _, parts in documents)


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

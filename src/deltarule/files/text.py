"""Bytes to text."""

import codecs
import gzip
import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deltarule.core.errors import InputError
from deltarule.files.inputs import note_input

BLOCK_BYTES = 8 << 20
MOST_TEXT_BYTES = 16 << 30
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


@contextmanager
def opening(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """The file's bytes, unpacked if it is gzipped. Trouble with reading them becomes an `InputError`."""
    note_input(path)
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: the gzip archive is damaged or cut short. Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_text_blocks(file: io.BufferedIOBase, name: str) -> Iterator[str]:
    """The text of an open file in pieces, so that a large one is never in memory whole. Lines end in `\\n`."""
    encoding, size = "ascii", 0
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    while block := _next_block(file):
        size += len(block)
        if size > MOST_TEXT_BYTES:
            raise InputError(f"{name} holds more than {MOST_TEXT_BYTES >> 30} GB of text. Split it into several files.")
        if encoding == "ascii":  # it is settled by the first block that holds anything else
            encoding = _encoding(block, name)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(block)
        except UnicodeError:
            raise _not_text(name) from None
        if "\0" in text:
            raise _not_text(name)
        yield newlines.decode(text).replace("\ufeff", "")


def read_text(path: Path) -> str:
    """All the text of a file, in whichever usual encoding it was saved, with lines that end in `\\n`."""
    with opening(path) as file:
        return "".join(read_text_blocks(file, str(path)))


def _next_block(file: io.BufferedIOBase) -> bytes:
    block = file.read(BLOCK_BYTES)
    tail = b""
    while not (tail or block)[-4:].isascii() and len(tail) < 4096 and (more := file.read(4)):
        tail += more  # a block must not end within a character
    return block + tail


def _encoding(block: bytes, name: str) -> str:
    if block.isascii():
        return "ascii"
    from charset_normalizer import from_bytes

    # Scores made for prose mislead on a table of codes, so of the encodings that fit, the strictest is taken.
    matches = from_bytes(block, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise _not_text(name)
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark, nor an Excel or Parquet file. "
        "Save it as CSV in UTF-8."
    )

"""Bytes to text. A file is taken for UTF-8; if it is not, chardet says what it is."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deltarule.core.errors import InputError
from deltarule.files.inputs import note_input
from deltarule.files.saving import as_path

BLOCK_BYTES = 8 << 20
MOST_TEXT_BYTES = 16 << 30
MOST_WHOLE_BYTES = 200 << 20  # of a file that must be in memory whole
UTF8 = "utf-8"
_CONTEXT_BYTES = 1000  # before the first byte that is not UTF-8; chardet reads only the start of what it is given
# A few accents in a table of codes are no evidence: chardet then takes one Western file in five for another script,
# with less confidence than this.
_LEAST_CONFIDENCE = 0.06
_WESTERN = "cp1252"


class EncodingError(InputError):
    """A file's bytes are not text in the encoding that was given or detected."""


class Decoder:
    """Decodes one file, block by block. `encoding` is final once the last block is decoded."""

    def __init__(self, name: str, encoding: str | None = None) -> None:
        self.name = name
        self.encoding = codecs.lookup(encoding or UTF8).name
        self._is_settled = encoding is not None
        self._codec = codecs.getincrementaldecoder(self.encoding)()

    def decode(self, block: bytes, is_last: bool) -> str:
        try:
            text = self._codec.decode(block, is_last)
        except UnicodeError as error:
            if self._is_settled or not isinstance(error, UnicodeDecodeError):
                raise self._refuse(f"is not text in {self.encoding}") from None
            self._detect(error.object[max(0, error.start - _CONTEXT_BYTES) :])
            return self.decode(error.object, is_last)
        if "\0" in text:
            raise self._refuse(f"is not text in {self.encoding}")
        self._is_settled = self._is_settled or not text.isascii()
        return text

    def _detect(self, content: bytes) -> None:
        import chardet

        era = chardet.EncodingEra.MODERN_WEB  # without those of DOS and mainframes
        guess = chardet.detect(content, encoding_era=era, prefer_superset=True, compat_names=False)
        if guess["encoding"] is None:
            raise self._refuse("is not text, nor in any other format that is read")
        encoding = guess["encoding"] if guess["confidence"] >= _LEAST_CONFIDENCE else _WESTERN
        self.encoding, self._is_settled = codecs.lookup(encoding).name, True
        self._codec = codecs.getincrementaldecoder(encoding)()

    def _refuse(self, complaint: str) -> EncodingError:
        return EncodingError(f"{self.name} {complaint}. Save it as CSV in UTF-8.")


Bytes = io.BufferedReader | gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile


def unpack(file: io.BufferedReader) -> Bytes:
    """The file itself, or its contents if gzip, bzip2 or xz packed it."""
    start = file.peek(10)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if re.match(rb"BZh\d1AY&SY", start):
        return bz2.BZ2File(file)
    return lzma.LZMAFile(file) if start.startswith(b"\xfd7zXZ") else file


@contextmanager
def opening(path: Path) -> Iterator[Bytes]:
    """The file's bytes, unpacked if it is compressed. Trouble with reading them becomes an `InputError`."""
    path = as_path(path, "read")
    note_input(path)
    try:
        with path.open("rb") as file:
            yield unpack(file)
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"{path}: the compressed file is damaged or cut short. Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_text_blocks(file: io.BufferedIOBase, name: str, decoder: Decoder | None = None) -> Iterator[str]:
    """The text of an open file in pieces, so that a large one is never in memory whole. Lines end in `\\n`."""
    decoder, size = decoder or Decoder(name), 0
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    block = file.read(BLOCK_BYTES)
    while block:
        size += len(block)
        if size > MOST_TEXT_BYTES:
            raise InputError(f"{name} holds more than {MOST_TEXT_BYTES >> 30} GB of text. Split it into several files.")
        following = file.read(BLOCK_BYTES)
        yield newlines.decode(decoder.decode(block, not following), not following).replace("\ufeff", "")
        block = following


def read_text(path: Path) -> str:
    """All the text of a file, in whichever usual encoding it was saved, with lines that end in `\\n`."""
    with opening(path) as file:
        return join_blocks(read_text_blocks(file, str(path)), str(path))


def join_blocks(blocks: Iterable[str], name: str) -> str:
    """The whole text, unless it is past the limit."""
    kept, size = [], 0
    for block in blocks:
        size += len(block)
        _check_whole_size(size, name)
        kept.append(block)
    return "".join(kept)


def read_bytes(file: io.BufferedIOBase, name: str) -> bytes:
    """All the bytes of an open file, unless they are past the limit."""
    content = file.read(MOST_WHOLE_BYTES + 1)
    _check_whole_size(len(content), name)
    return content


def _check_whole_size(size: int, name: str) -> None:
    if size > MOST_WHOLE_BYTES:
        raise InputError(
            f"{name} holds more than {MOST_WHOLE_BYTES >> 20} MB, the limit for this kind of file. "
            "Check that it is the right file, or split it. Trials in CSV files may be larger."
        )

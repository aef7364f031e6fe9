"""Bytes to text. A file is taken for UTF-8; if it is not, chardet says what it is."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deltarule.core.errors import InputError
from deltarule.files.inputs import note_input

BLOCK_BYTES = 8 << 20
MOST_TEXT_BYTES = 16 << 30
UTF8 = "utf-8"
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
            self._detect(error.object)
            return self.decode(error.object, is_last)
        if "\0" in text:
            raise self._refuse(f"is not text in {self.encoding}")
        self._is_settled = self._is_settled or not text.isascii()
        return text

    def _detect(self, content: bytes) -> None:
        import chardet

        # chardet looks only at the start of what it is given, and plain lines tell it nothing.
        sample = b"".join(line for line in io.BytesIO(content) if not line.isascii())
        era = chardet.EncodingEra.MODERN_WEB  # without those of DOS and mainframes
        guess = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)
        if guess["encoding"] is None:
            raise self._refuse("is not text, nor an Excel or Parquet file")
        encoding = guess["encoding"] if guess["confidence"] >= _LEAST_CONFIDENCE else _WESTERN
        self.encoding, self._is_settled = codecs.lookup(encoding).name, True
        self._codec = codecs.getincrementaldecoder(encoding)()

    def _refuse(self, complaint: str) -> EncodingError:
        return EncodingError(f"{self.name} {complaint}. Save it as CSV in UTF-8.")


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
        return "".join(read_text_blocks(file, str(path)))

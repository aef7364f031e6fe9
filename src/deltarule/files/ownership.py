"""Which files deltarule wrote, and so may replace.

A folder of results has a manifest of its files' checksums. A page or a figure saved alone has a signature inside it.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

MANIFEST = ".deltarule.json"
SIGNATURE = "Made by deltarule"
_SIGNED_SUFFIXES = (".html", ".htm", ".png", ".svg", ".pdf")


class Manifests:
    """Reads each folder's manifest once."""

    def __init__(self) -> None:
        self._checksums: dict[Path, dict[str, str]] = {}

    def find_checksums(self, path: Path) -> list[str]:
        """What the manifests of the folders above a file say that it held. Results may be saved inside others."""
        path = path.parent.resolve() / path.name
        entries = (self.read(folder).get(path.relative_to(folder).as_posix()) for folder in path.parents)
        return [entry for entry in entries if entry]

    def is_unchanged(self, path: Path) -> bool:
        """Whether deltarule wrote this file into a folder of results, and it is still as written."""
        checksums = self.find_checksums(path)
        return bool(checksums) and path.is_file() and compute_checksum(path) in checksums

    def read(self, folder: Path) -> dict[str, str]:
        """By each file's path within the folder. A manifest that is absent or damaged claims nothing."""
        if folder not in self._checksums:
            try:
                self._checksums[folder] = dict(json.loads((folder / MANIFEST).read_bytes()))
            except (OSError, ValueError, TypeError):
                self._checksums[folder] = {}
        return self._checksums[folder]


def write_manifest(folder: Path, checksums: Mapping[str, str]) -> None:
    (folder / MANIFEST).write_text(json.dumps(checksums, indent=0, sort_keys=True), encoding="ascii")


def compute_checksum(path: Path) -> str:
    """A folder is checked several times in one run, so a file is read again only if it has been touched."""
    status = path.stat()
    return _hash_file(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=1024)
def _hash_file(path: Path, _version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_signed(path: Path) -> bool:
    """Whether this is a page or a figure that deltarule made."""
    return path.suffix.lower() in _SIGNED_SUFFIXES and SIGNATURE.encode() in path.read_bytes()

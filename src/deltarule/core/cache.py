"""Compiled code kept on disk. A cache that cannot be read or written costs only time."""

import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path

import platformdirs

MOST_CACHED_FILES = 2_000
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("DELTARULE_CACHE") or platformdirs.user_cache_dir("deltarule"))


def load_code(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    # Damaged object code would crash the process, so LLVM sees only what matches its checksum.
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if checksum == _compute_checksum(path, code) else None


def save_code(path: Path, code: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft = path.with_name(f".draft-{secrets.token_hex(4)}-{path.name}")
        try:
            draft.write_bytes(_compute_checksum(path, code) + code)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        kernels = [entry for entry in os.scandir(path.parent) if entry.name.endswith(path.suffix)]
        if len(kernels) > MOST_CACHED_FILES:
            for old in sorted(kernels, key=lambda entry: entry.stat().st_mtime)[: MOST_CACHED_FILES // 2]:
                Path(old).unlink()


def _compute_checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()

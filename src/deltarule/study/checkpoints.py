"""Finished parts of a long study, kept so that it can go on where it stopped."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from types import CodeType

import numpy as np
import pandas as pd
import pyarrow

from deltarule.core.atomic import writing_file
from deltarule.language.model import Model, Task, get_attributes


class Checkpoints:
    """Parts are used again only for the same `study`: the same code, settings, values and version."""

    def __init__(self, folder: Path | None, study: object) -> None:
        self.folder, digest = folder, hashlib.sha256(version("deltarule").encode())
        for piece in _pieces(study) if folder else ():
            digest.update(piece + b"\0")
        self.stem = digest.hexdigest()[:16]

    def read(self, key: str) -> pd.DataFrame | None:
        if self.folder:
            with suppress(OSError, pyarrow.ArrowException):  # a part that is absent or damaged is run again
                return pd.read_parquet(self.folder / f"{self.stem}-{key}.parquet", page_checksum_verification=True)
        return None

    def write(self, key: str, part: pd.DataFrame) -> None:
        if self.folder:
            with writing_file(self.folder / f"{self.stem}-{key}.parquet") as draft:
                part.to_parquet(draft, write_page_checksum=True)


def _pieces(thing: object) -> Iterator[bytes]:
    if isinstance(thing, Model | Task):
        for kind in type(thing).__mro__:
            with suppress(OSError, TypeError):  # a notebook's class has no file; its methods' code still counts
                yield Path(inspect.getfile(kind)).read_bytes()
        thing = {name: value for name, value in get_attributes(thing).items() if not isinstance(value, property)}
    elif is_dataclass(thing) and not isinstance(thing, type):
        yield type(thing).__name__.encode()
        thing = [getattr(thing, field.name) for field in fields(thing) if field.name != "cores"]
    if isinstance(code := getattr(thing, "__code__", thing), CodeType):
        thing = [code.co_code, code.co_consts, code.co_names]
    if isinstance(thing, Mapping | list | tuple):
        for item in thing.items() if isinstance(thing, Mapping) else thing:
            yield from _pieces(item)
    elif isinstance(thing, pd.DataFrame):
        yield repr(list(thing)).encode() + pd.util.hash_pandas_object(thing).to_numpy().tobytes()
    else:
        yield repr(thing.tolist() if isinstance(thing, np.ndarray) else thing).encode()

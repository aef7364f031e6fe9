"""Paths as users give them. Python and the shells of Windows leave `~` and patterns to the program."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import TypeVar

from deltarule.core.errors import InputError

AnyPath = TypeVar("AnyPath", Path, PurePosixPath)
_MOST_DIGITS = 20
_HOME_IN_WORD = re.compile(r"([\w.-]+=){0,2}(?=~[/\\])")  # ~/a, --out=~/a and --set=cards=~/a


def expand_home(text: str) -> str:
    """On Windows, Python would take the `~$book.xlsx` that Excel leaves for the home folder of a user `$book.xlsx`."""
    if os.name == "nt" and not re.match(r"~([/\\]|$)", text):
        return text
    return os.path.expanduser(text)  # noqa: PTH111 (Path's raises for a name such as ~$book.xlsx)


def expand_home_in_word(word: str) -> str:
    """One word of a command, in which a path may follow an option's or a setting's name."""
    start = _HOME_IN_WORD.match(word)
    return start[0] + expand_home(word[start.end() :]) if start else word


def expand_pattern(path: Path) -> list[Path]:
    """The files that match, with `day2` before `day10`. A name that exists, or that is no pattern, stands as it is."""
    if os.path.exists(path):  # noqa: PTH110 (unlike Path's, it never raises)
        return [path]
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
    if files := select_visible(filter(Path.is_file, matches)):
        return files
    if re.search(r"[*?]", str(path)):
        raise InputError(f"No file matches {path}.")
    return [path]


def select_visible(paths: Iterable[AnyPath]) -> list[AnyPath]:
    """Without hidden files, Excel's lock files and a README, and with `day2` before `day10`."""
    return sorted((path for path in paths if not path.name.lower().startswith((".", "~$", "readme"))), key=pad_numbers)


def pad_numbers(path: object) -> str:
    """A key that sorts names by the numbers in them."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_MOST_DIGITS), str(path))

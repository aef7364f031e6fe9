"""Advice is worded for the interface in use: `--fix lapse=0` on the command line, `fixed={"lapse": 0}` in Python."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from deltarule.core.errors import InputError

# The options whose flag is not simply the argument's name.
_FLAGS = {"columns": "column", "fixed": "fix", "formulas": "formula", "params": "param", "priors": "prior"}
_FLAGS |= {"settings": "set", "ranges": "range"}
_ARGUMENTS_OF_READ: tuple[str, ...] = ("columns", "missing", "options", "reset", "where", "derive", "recode")
_ARGUMENTS_OF_READ += ("offered", "payoffs", "unscored")
_ARGUMENTS_OF_READ += ("running_total", "signed_rt", "join_rows", "merge_ids", "exclude", "as_is")
_ARGUMENTS_OF_READ += ("encoding", "sheet", "header", "decimal", "subjects_in")

_on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)


@contextmanager
def advising_for(command_line: bool) -> Iterator[None]:
    token = _on_command_line.set(command_line)
    try:
        yield
    finally:
        _on_command_line.reset(token)


@contextmanager
def reading_another_table() -> Iterator[None]:
    """A command's options for reading apply only to its trials, so faults in any other table must not advise them."""
    try:
        yield
    except InputError as error:
        cause, *fixes = re.split(r"(?<=[.?])\s+(?=[A-Z])", str(error))
        kept = [fix for fix in fixes if " --" not in fix]
        if not is_command_line() or kept == fixes:
            raise
        raise InputError(" ".join([cause, *kept, "Correct this in the file."])) from None


def is_command_line() -> bool:
    return _on_command_line.get()


def advise(command_line: str, python: str) -> str:
    """Whichever wording suits the user, for advice that is more than one option."""
    return command_line if is_command_line() else python


def spell_option(name: str, value: object = None) -> str:
    """An option as the user would type it, from its name and value in Python. Without a value, only its name.

    A dict or a list repeats the flag, a tuple is joined by commas, and True is the bare flag.
    """
    if not is_command_line():
        if name in _ARGUMENTS_OF_READ:
            return f"dr.read(..., {name}={'...' if value is None else _spell_python(value)})"
        return f"{name}=" if value is None else f"{name}={_spell_python(value)}"
    flag = "--" + _FLAGS.get(name, name).replace("_", "-")
    if value is None or value is True:
        return flag
    if isinstance(value, Mapping):
        words = [f"{key}={item}" for key, item in value.items()]
    elif isinstance(value, tuple):
        words = [",".join(map(str, value))]
    else:
        words = list(map(str, value)) if isinstance(value, list) else [str(value)]
    return " ".join(f"{flag} {quote_word(word)}" for word in words)


def spell_options(options: Mapping[str, object]) -> str:
    """Several arguments of `read`, as the user would type them together."""
    if is_command_line():
        return " ".join(spell_option(name, value) for name, value in options.items())
    return f"dr.read(..., {', '.join(f'{name}={_spell_python(value)}' for name, value in options.items())})"


def quote_word(word: str) -> str:
    """One word of a command. Every shell takes double quotes, but only single ones keep `$` and the like as text."""
    if re.fullmatch(r"(?!@)[\w@+=:,./-]+", word):
        return word
    if sys.platform == "win32":
        return _quote_for_windows(word)
    if re.search(r'["$`\\]|!(?!=)', word):
        return "'" + word.replace("'", "'\\''") + "'"
    return f'"{word}"'


def _quote_for_windows(word: str) -> str:
    """The Command Prompt knows only double quotes, within which PowerShell would act on some characters."""
    if re.search('["$`\u201c-\u201e]', word):
        return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", word) + "'"  # PowerShell counts curly quotes too
    return '"' + re.sub(r"\\+$", "/", word) + '"'  # a folder's last backslash would escape the quote


def _spell_python(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_spell_python(key)}: {_spell_python(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_spell_python, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)

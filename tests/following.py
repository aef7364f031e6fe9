"""Meets a message in either interface, and does as it says."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from deltarule.core.advice import advising_for, spell_option, spell_options

DROP = ...  # its repr is the same in every process, as tests' ids must be


@dataclass(frozen=True)
class Filled:
    """A value that the user supplies, where a message shows only the option or a placeholder."""

    value: object
    shown: object = None


def type_options(options):
    with advising_for(command_line=True):
        return shlex.split(spell_options(options))


def follow(message, given, advice, command_line):
    """The options that were given, changed as advised. Each piece of advice must stand in the message."""
    options = dict(given)
    for name, value in advice.items():
        if not isinstance(value, Filled):
            value = Filled(value, None if value is DROP else value)
        with advising_for(command_line):
            spelt = spell_option(name, value.shown)
        assert spelt in " ".join(message.split()) or (value.value is DROP and name in message), message
        options[name] = value.value
    assert command_line or " --" not in message
    return {name: value for name, value in options.items() if value is not DROP}


def write_files(files):
    """Into the current folder. Each is a table, text, bytes, or a function that takes the file's name."""
    for name, content in files.items():
        if isinstance(content, pd.DataFrame):
            content.to_csv(name, index=False)
        elif callable(content):
            content(name)
        else:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)

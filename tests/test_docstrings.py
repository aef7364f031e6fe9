"""Every public function and class documents each argument and its result, and has an example that runs."""

import dataclasses
import doctest
import inspect
import re
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import deltarule as dr


def list_public(module, prefix):
    for name in module.__all__:
        thing = getattr(module, name)
        if isinstance(thing, ModuleType):
            yield from list_public(thing, f"{prefix}.{name}")
        elif callable(thing):
            yield f"{prefix}.{name}", thing


PUBLIC = dict(list_public(dr, "dr"))


def list_methods(kind):
    """Those that deltarule itself defines."""
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("deltarule"):
            yield method


def list_arguments(thing):
    if dataclasses.is_dataclass(thing):
        return [field.name for field in dataclasses.fields(thing) if not field.name.startswith("_")]
    if inspect.isclass(thing) and not inspect.isfunction(thing.__init__):
        return []
    return [name for name in inspect.signature(thing).parameters if name != "self" and not name.startswith("_")]


@pytest.mark.parametrize("name", PUBLIC)
def test_arguments_and_results_are_documented(name):
    thing = PUBLIC[name]
    for part in [thing, *(list_methods(thing) if inspect.isclass(thing) else ())]:
        text = "\n".join(inspect.getdoc(one) or "" for one in getattr(part, "__mro__", [part, object])[:-1])
        missing = [one for one in list_arguments(part) if not re.search(rf"^ +\**{one}:", text, re.MULTILINE)]
        assert text, part
        assert not missing, part
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation not in (None, "None"):
        assert "Returns:" in thing.__doc__


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"dr": dr, "np": np, "pd": pd}, name, None, 0)
    assert example.examples
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example).failed

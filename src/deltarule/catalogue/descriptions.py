"""The catalogue in words, from the classes' own docstrings and declarations."""

import inspect

from deltarule.catalogue.registry import MODELS, TASKS
from deltarule.language.model import Model, Task, parameters_of


def headline(thing: Model | Task) -> str:
    return " ".join(explanation(thing).split("\n\n")[0].split())


def explanation(thing: Model | Task) -> str:
    return inspect.cleandoc(type(thing).__doc__ or "")


def overview() -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The name and headline of each model, and of each task."""
    tasks: list[tuple[str, ...]] = []
    for name, factory in TASKS.items():
        preset = ", ".join(f"{key}={value}" for key, value in getattr(factory, "keywords", {}).items())
        tasks.append((name, f"{type(factory()).__name__} with {preset}." if preset else headline(factory())))
    return [(name, headline(factory())) for name, factory in MODELS.items()], tasks


def parameter_rows(model: Model) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("parameter", "range", "by default", "meaning")]
    for name, (_, param) in parameters_of(model).items():
        held = f"same as {param.default}" if isinstance(param.default, str) else f"held at {param.default}"
        each = f", for each {param.per}" if param.per else ""
        rows.append((name, param.range, f"{'fitted' if param.default is None else held}{each}", param.meaning))
    return rows

"""How a model or a task was named and set up, as plain values that a saved fit keeps."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from deltarule.catalogue.lookup import resolve_model, resolve_task
from deltarule.catalogue.registry import MODELS, TASKS
from deltarule.language.model import Model, Task, variant
from deltarule.study.records import Recipe

UNSAVED = "..."  # stands for a value that is no number or text, such as a table


def build_model(source: object, settings: Mapping[str, Any] | None = None) -> Model:
    """`resolve_model`, and the model remembers how it was made."""
    model = resolve_model(source, settings)
    if not isinstance(source, Model):
        vars(model)["_recipe"] = _write_recipe(source, settings)
    return model


def build_task(source: object, settings: Mapping[str, Any] | None = None) -> Task:
    """`resolve_task`, likewise. One from the catalogue goes by the name that it has there."""
    task = resolve_task(source, settings)
    if not isinstance(source, Task):
        vars(task)["_recipe"] = _write_recipe(source, settings)
    if isinstance(source, str) and source.casefold() in TASKS:
        vars(task)["__name__"] = source
    return task


def vary_model(model: Model, **changes: Any) -> Model:
    """`variant`, with the changes added to the recipe."""
    changed, recipe = variant(model, **changes), get_recipe(model)
    given = to_plain({name: value for name, value in changes.items() if value})
    vars(changed)["_recipe"] = recipe | {"variants": [*recipe["variants"], given]}
    return changed


def get_recipe(built: Model | Task) -> Recipe:
    """Of an instance that the user made, only the class is known."""
    recipe: Recipe = vars(built).get("_recipe") or _write_recipe(type(built), None) | {"is_instance": True}
    return recipe


def rebuild_model(recipe: Recipe) -> Model | None:
    """Only from the catalogue, so that nothing which a saved file names is ever run."""
    name, *freed = (part.strip() for part in recipe["name"].split("+"))
    is_known = name.casefold() in map(str.casefold, MODELS) and all(part.isidentifier() for part in freed)
    if not is_known or recipe["is_code"] or UNSAVED in recipe["settings"].values():
        return None
    model = resolve_model(recipe["name"], recipe["settings"])
    for changes in recipe["variants"]:
        model = variant(model, **changes)
    return model


def to_plain(value: Any) -> Any:
    """What JSON can hold."""

    def convert(thing: object) -> object:
        if isinstance(thing, np.ndarray | np.generic):
            return thing.tolist()
        if isinstance(thing, Mapping):
            return dict(thing)
        return os.fspath(thing) if isinstance(thing, os.PathLike) else UNSAVED

    return json.loads(json.dumps(value, default=convert))


def _write_recipe(source: object, settings: Mapping[str, Any] | None) -> Recipe:
    is_class = isinstance(source, type)
    name = source.__name__ if isinstance(source, type) else to_plain(source)
    return Recipe(name=name, is_code=is_class, is_instance=False, settings=to_plain(settings or {}), variants=[])

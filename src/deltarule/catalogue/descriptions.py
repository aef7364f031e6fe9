"""The catalogue in words, from the classes' own documentation and declarations."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from deltarule.catalogue.registry import MODELS, TASKS
from deltarule.language.declarations import Param, State
from deltarule.language.model import Model, Task, get_declarations, get_own_entries, get_parameters

Rows = list[tuple[str, ...]]


def get_headline(thing: Model | Task) -> str:
    return vars(thing).get("_summary") or " ".join(get_explanation(thing).split("\n\n")[0].split())


def get_explanation(thing: Model | Task) -> str:
    """The docstring of the thing's class, with its arguments called what users call them, and no example."""
    return (
        inspect.cleandoc(type(thing).__doc__ or "").partition("\n\nExample:\n")[0].replace("\nArgs:\n", "\nSettings:\n")
    )


def list_headlines() -> tuple[Rows, Rows]:
    """The name and headline of each model, and of each task."""
    tasks: Rows = []
    for name, factory in TASKS.items():
        preset = ", ".join(f"{key}={value}" for key, value in getattr(factory, "keywords", {}).items())
        tasks.append((name, f"{type(factory()).__name__} with {preset}." if preset else get_headline(factory())))
    return [(name, get_headline(factory())) for name, factory in MODELS.items()], tasks


def list_required_columns(model: Model) -> list[str]:
    """Those that the model declares, and any at which it must start afresh."""
    return list(dict.fromkeys([*model.required_columns, *_list_resets(model)]))


def list_remarks(model: Model, factory: Callable[..., Any] | None = None) -> list[str]:
    """What the docstring of a model's family does not say about this member of it."""
    said = [f"It starts afresh wherever the column {column} changes." for column in _list_resets(model)]
    if factory and (defaults := describe_defaults(factory)):
        said.append(f"Default settings: {defaults}.")
    if isinstance(model.usual_task, str):
        said.append(f"Its usual task is {model.usual_task}.")
    return said


def describe_defaults(factory: Callable[..., Any]) -> str:
    settings = inspect.signature(factory).parameters.values()
    given = [setting for setting in settings if setting.default not in (None, setting.empty)]
    return ", ".join(f"{setting.name}={_spell_value(setting.default)}" for setting in given)


def list_parameter_rows(model: Model) -> Rows:
    """With a column of hBayesDM's ranges, where any differs."""
    public = {attribute: name for name, (attribute, _) in get_parameters(model).items()}
    rows: Rows = [("parameter", "range", "in hBayesDM", "by default", "meaning")]
    for name, (_, whole) in get_parameters(model).items():
        for level, param in (get_own_entries(whole) or {"": whole}).items():
            default = whole.default.get(level) if isinstance(whole.default, dict) and level else whole.default
            held = (
                f"same as {public.get(default, default)}"
                if isinstance(default, str)
                else f"held at {_spell_value(default)}"
            )
            each = f", for each {whole.per}" if isinstance(whole.per, str) else ""
            unless = f"fitted; {_spell_value(default)} where no value is given" if whole.fitted else held
            status = f"{'fitted' if default is None else unless}{each}"
            published = Param(param.hbayesdm.low, param.hbayesdm.high).range if param.hbayesdm else param.range
            differing = published if published != param.range else ""
            rows.append((f"{name}[{level}]" if level else name, param.range, differing, status, whole.meaning))
    return rows if any(row[2] for row in rows[1:]) else [row[:2] + row[3:] for row in rows]


def write_models_page() -> str:
    """The text of docs/models.md."""
    families: dict[str, list[str]] = {}
    for name, factory in MODELS.items():
        families.setdefault(get_explanation(factory()), []).append(name)
    parts = [
        "# The models",
        "`deltarule models NAME` prints any entry of this page, and `deltarule models --markdown` writes all of it. "
        "To fit a parameter that is held, add it to the name (`delta+lapse`); to hold one, use `--fix`; to change a "
        "setting, use `--set`. [Tasks](tasks.md) describes what the models play, and "
        "[Coming from hBayesDM](coming-from-hbayesdm.md) the models under that package's names.",
        _format_table(
            [("model", "what it is"), *((f"[`{name}`](#{name.lower()})", text) for name, text in list_headlines()[0])]
        ),
    ]
    for text, names in families.items():
        is_family = len(names) > 1
        parts += [
            f"## {names[0]} and its relatives" if is_family else f"## {names[0]}",
            *map(_format_paragraph, text.split("\n\n")),
        ]
        for name in names:
            model = MODELS[name]()
            said = [*filter(None, [vars(model).get("_summary")]), *list_remarks(model, MODELS[name])]
            parts += [f"### {name}" if is_family else "", " ".join(said), _format_table(list_parameter_rows(model))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _list_resets(model: Model) -> list[str]:
    columns = dict.fromkeys(column for state in get_declarations(model, State).values() for column in state.resets)
    return [name for name in columns if name != "never" and not getattr(getattr(model, name, None), "optional", False)]


def _spell_value(value: object) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_spell_value, value))
    return f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)


def _format_paragraph(paragraph: str) -> str:
    if paragraph.startswith("Settings:\n"):
        return "Settings:\n\n" + re.sub(r"^    (\w+):", r"- `\1`:", paragraph.partition("\n")[2], flags=re.MULTILINE)
    return f"```text\n{inspect.cleandoc(chr(10) + paragraph)}\n```" if paragraph.startswith("    ") else paragraph


def _format_table(rows: Rows) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ("---",) * len(rows[0]), *rows[1:]])

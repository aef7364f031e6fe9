"""Models and tasks by name: building, varying and describing them."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from deltarule.api.arguments import AnyModel, Conditions, check_conditions, check_dict, list_models, list_texts
from deltarule.catalogue import descriptions
from deltarule.catalogue.lookup import build_usual_task, list_settings, resolve_model, resolve_task
from deltarule.catalogue.registry import MODELS, TASKS
from deltarule.core.advice import advise, spell_option
from deltarule.core.errors import InputError
from deltarule.core.routing import route_options
from deltarule.display.text import align_columns
from deltarule.language import model as language
from deltarule.language.model import Model, Task, list_free_parameters
from deltarule.study.recipes import build_model, build_task, vary_model


def model(name: AnyModel, /, **settings: Any) -> Model:
    """A model with its settings, as `--model` and `--set` give it.

    Args:
        name: A catalogue name, one with optional parameters freed (`"delta+lapse"`), `"file.py:Class"`, or a class.
        **settings: Those of the model's class. `dr.describe(name)` lists them.

    Returns:
        The model, for any function that takes one.

    Example:
        >>> dr.model("igt_orl", payscale=100).payscale
        100.0
    """
    return build_model(name, settings)


def task(name: Any, /, **settings: Any) -> Task:
    """A task with its settings, as `--task` and `--set` give it.

    Args:
        name: A catalogue name, `"file.py:Class"`, a class, or a file or table with a bandit's schedule.
        **settings: Those of the task's class. `dr.describe(name)` lists them.

    Returns:
        The task, for any function that takes one.

    Example:
        >>> three_arms = dr.task("bandit", win_rates=[0.2, 0.5, 0.8])
        >>> dr.simulate("delta", three_arms)["choice"].nunique()
        3
    """
    return build_task(name, settings)


def set_up(
    models: AnyModel | Sequence[AnyModel],
    task: Any = None,
    settings: Mapping[str, Any] | None = None,
    *,
    usual_task: bool = False,
) -> tuple[list[Model], Task | None]:
    """Build several models and a task at once. Each setting goes to those that have it, as with `--set`.

    Args:
        models: One or several, as `dr.model` takes them.
        task: As `dr.task` takes it.
        settings: By name. One that nothing has is an error.
        usual_task: Without a `task`, build the one that the first model usually plays.

    Returns:
        The models, and the task or None.

    Example:
        >>> (orl, delta), _ = dr.set_up(["igt_orl", "delta"], settings={"payscale": 100})
        >>> orl.payscale
        100.0
    """
    names, settings = list_models(models), check_dict("settings", settings, {"payscale": 100})
    takers = [list_settings(name, Model) for name in names]
    built = [
        build_model(name, {key: value for key, value in settings.items() if key in taker})
        for name, taker in zip(names, takers, strict=True)
    ]
    source = built[0].usual_task if task is None and usual_task else task
    takers.append([] if source is None else list_settings(source, Task))
    of_task = route_options(spell_option("settings"), settings, takers)[-1]
    if source is None:
        return built, None
    return built, build_usual_task(built[0], of_task) if task is None else build_task(task, of_task)


def variant(
    model: AnyModel,
    name: str | None = None,
    *,
    free: str | Sequence[str] = (),
    hold: Mapping[str, Any] | None = None,
    by: Conditions | None = None,
    rename: Mapping[str, str] | None = None,
    reset: str | None = None,
) -> Model:
    """A copy of a model with some parameters treated differently.

    Args:
        model: A name, a class or an instance.
        name: What results call it.
        free: Optional parameters to estimate.
        hold: Parameters to hold at a number, or to tie to the parameter named.
        by: Parameters that differ between a subject's conditions, and the columns that give those.
        rename: New public names. The other arguments use the old ones.
        reset: A column at whose changes every state starts afresh.

    Returns:
        The new model.

    Example:
        >>> lapsing = dr.variant("delta", "lapsing", free=["lapse"], hold={"learning_rate": 0.3})
        >>> dr.Likelihood(lapsing, dr.simulate("delta", subjects=2)).parameters
        ['inverse_temperature', 'lapse']
    """
    if not isinstance(name, str | None):
        raise InputError(f'name is {name!r:.60}; give text. To free parameters, write free=["lapse"].')
    return vary_model(
        build_model(model),
        name=name,
        free=list_texts("free", free),
        hold=check_dict("hold", hold, {"learning_rate": 0.3}),
        by=check_conditions(by),
        rename=check_dict("rename", rename, {"learning_rate": "alpha"}),
        reset=reset,
    )


def models() -> pd.DataFrame:
    """The catalogue of models.

    Returns:
        A row for each `model`: its `description`, the `parameters` that it fits by default, its `settings`, and the
        `task` that it usually plays.

    Example:
        >>> dr.models().loc["delta", "parameters"]
        'learning_rate, inverse_temperature'
    """
    rows = []
    for name, headline in descriptions.list_headlines()[0]:
        built = resolve_model(name)
        usual = built.usual_task if isinstance(built.usual_task, str) else ""
        rows.append(
            (name, headline, ", ".join(list_free_parameters(built)), ", ".join(list_settings(name, Model)), usual)
        )
    return pd.DataFrame(rows, columns=["model", "description", "parameters", "settings", "task"]).set_index("model")


def describe(name: str | None = None, *, markdown: bool = False) -> str:
    """What `deltarule models` prints: the list of models and tasks, or one of them in full.

    Args:
        name: A model, a task or `"file.py:Class"`. Without it, all are listed.
        markdown: Describe every model, as one Markdown page.

    Returns:
        The text.

    Example:
        >>> print(dr.describe("delta"))
        delta: The chosen option's value moves towards the reward ...
    """
    if not isinstance(name, str | None):
        raise InputError(f'describe takes the name of a model or a task, such as "delta", and got {name!r:.60}.')
    if markdown and name:
        raise InputError(f"{spell_option('markdown', True)} describes every model. Leave out either it or {name}.")
    if markdown:
        return descriptions.write_models_page().rstrip("\n")
    if name is None:
        lists = zip(("Models", "Tasks"), descriptions.list_headlines(), strict=True)
        sections = [f"{title}\n{textwrap.indent(align_columns(rows), '  ')}" for title, rows in lists]
        sections.append("For one in full: " + advise("deltarule models NAME", 'dr.describe("NAME")'))
        return "\n\n".join(sections)
    is_task = name.casefold() in TASKS
    sections = _describe_model(name) if not is_task or name.casefold() in MODELS else []
    if is_task:
        sections.append(f"The task {name}: {descriptions.get_explanation(resolve_task(name))}")
        if defaults := descriptions.describe_defaults(TASKS[name.casefold()]):
            sections.append(f"Default settings: {defaults}.")
    return "\n\n".join(filter(None, sections))


def _describe_model(name: str) -> list[str]:
    built = resolve_model(name)
    rows, text = descriptions.list_parameter_rows(built), descriptions.get_explanation(built)
    factory = {known.casefold(): factory for known, factory in MODELS.items()}.get(name.casefold().split("+")[0])
    summary = vars(built).get("_summary")
    sections = [f"{name}: {summary}\n\n{text}" if summary else f"{name}: {text}", align_columns(rows)]
    sections.append("\n".join(descriptions.list_remarks(built, factory)))
    free = list_free_parameters(built)
    if optional := [parameter for parameter in language.get_parameters(built) if parameter not in free]:
        sections.append(f"To fit an optional parameter too, add it to the name: {name}+{optional[0]}")
    return sections

"""`deltarule models`."""

import textwrap

from deltarule.core.errors import InputError


def models(name: str | None = None, /, *, markdown: bool = False) -> None:
    """List the models and tasks, or describe one.

    Args:
        name: A model or a task, or file.py:Class.
        markdown: Describe every model, as one Markdown page.
    """
    from deltarule.catalogue import descriptions
    from deltarule.catalogue.lookup import resolve_model, resolve_task
    from deltarule.catalogue.registry import MODELS, TASKS
    from deltarule.display.text import align_columns

    if markdown:
        if name:
            raise InputError(f"--markdown describes every model. Leave out either it or {name}.")
        print(descriptions.models_page(), end="")
        return
    if name is None:
        for title, rows in zip(("Models", "Tasks"), descriptions.overview(), strict=True):
            print(f"{title}\n{textwrap.indent(align_columns(rows), '  ')}\n")
        print("For one in full: deltarule models NAME")
        return

    is_task, sections = name.casefold() in TASKS, []
    if not is_task or name.casefold() in MODELS:
        model = resolve_model(name)
        rows, text = descriptions.parameter_rows(model), descriptions.explanation(model)
        factory = {known.casefold(): factory for known, factory in MODELS.items()}.get(name.casefold().split("+")[0])
        summary = vars(model).get("_summary")
        sections += [f"{name}: {summary}\n\n{text}" if summary else f"{name}: {text}", align_columns(rows)]
        sections.append("\n".join(descriptions.remarks(model, factory)))
        if optional := [row[0] for row in rows[1:] if not row[-2].startswith("fitted")]:
            sections.append(f"To fit an optional parameter too, add it to the name: {name}+{optional[0]}")
    if is_task:
        sections.append(f"The task {name}: {descriptions.explanation(resolve_task(name))}")
        if defaults := descriptions.default_settings(TASKS[name.casefold()]):
            sections.append(f"Default settings: {defaults}.")
    print("\n\n".join(filter(None, sections)))

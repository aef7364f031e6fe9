"""`deltarule models`."""

import textwrap


def models(name: str | None = None, /) -> None:
    """List the models and tasks, or describe one.

    Args:
        name: A model or a task, or file.py:Class.
    """
    from deltarule.catalogue.descriptions import explanation, overview, parameter_rows
    from deltarule.catalogue.lookup import model_from, task_from
    from deltarule.catalogue.registry import MODELS, TASKS
    from deltarule.results.summary import aligned

    if name is None:
        for title, rows in zip(("Models", "Tasks"), overview(), strict=True):
            print(f"{title}\n{textwrap.indent(aligned(rows), '  ')}\n")
        print("For one in full: deltarule models NAME")
    elif name in TASKS and name not in MODELS:
        print(f"{name}: {explanation(task_from(name))}")
    else:
        model = model_from(name)
        rows = parameter_rows(model)
        print(f"{name}: {explanation(model)}\n\n{aligned(rows)}")
        if optional := [row[0] for row in rows[1:] if not row[2].startswith("fitted")]:
            print(f"\nTo fit an optional parameter too, add it to the name: {name}+{optional[0]}")

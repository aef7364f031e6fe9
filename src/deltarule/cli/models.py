"""`deltarule models`."""

import deltarule as dr


def models(name: str | None = None, /, *, markdown: bool = False) -> None:
    """List the models and tasks, or describe one.

    Args:
        name: A model or a task, or file.py:Class.
        markdown: Describe every model, as one Markdown page.
    """
    print(dr.describe(name, markdown=markdown))

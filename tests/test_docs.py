"""The manual's examples run. A page's blocks share an empty folder, and run from top to bottom.

A `python` block is executed; one whose first line is a comment naming a file, such as `# my_models.py`, is saved as
that file too. In a `sh` block, the lines that start with `deltarule` are run. Other blocks are only shown.
"""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@named([page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))])
def test_examples_run(page, deltarule, tmp_path, monkeypatch):
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for number, (language, code) in enumerate(BLOCK.findall(page.read_text(encoding="utf-8"))):
        if language == "python":
            saved_as = re.match(r"# (\w+\.py)\n", code)
            file = tmp_path / (saved_as[1] if saved_as else f"block_{number}.py")
            file.write_text(code, encoding="utf-8")
            exec(compile(code, file, "exec"), vars(module))
        else:
            for line in re.findall(r"^deltarule (.*)", code.replace("\\\n", " "), re.MULTILINE):
                status, _, errors = deltarule(*shlex.split(line, comments=True))
                assert status == 0, f"deltarule {line}\n{errors}"


@named(PAGES)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"`[^`]*`", "", text))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name_and_command():
    import deltarule as dr
    from deltarule.cli import app

    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`dr\.(\w+)`", text)) == {name for name in dr.__all__ if getattr(dr, name)}
    assert set(re.findall(r"`deltarule (\w+)`", text)) == {name for name in app if not name.startswith("-")}


def test_the_python_reference_has_every_public_name():
    import deltarule as dr

    names = re.findall(r"^::: deltarule\.(\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE)
    shown = [getattr(dr, name) for name in names]
    shown += [getattr(module, name) for module in shown if isinstance(module, ModuleType) for name in module.__all__]
    assert [name for name in dr.__all__ if getattr(dr, name) not in shown] == []

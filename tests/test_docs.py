"""The manual's examples run. A page's blocks share an empty folder, and run from top to bottom.

A `python` block is executed; one whose first line is a comment naming a file, such as `# my_models.py`, is saved as
that file too. In a `sh` block, the lines that start with `deltarule` are run. An `output` block quotes what the page
has printed so far: the same words, and the same numbers but for Monte Carlo error. Other blocks are only shown.
"""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SLOW_PAGES = {"ceiling", "discovery", "model-recipes", "phenomena", "recipes", "responses"}
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?")


def is_printed(line, printed):
    """Whatever the spacing. Seeded draws differ between processors, so numbers may be a tenth, or 0.03, apart."""

    def read(number):
        return float(number.replace(",", ""))

    line = " ".join(line.split())
    shown = pytest.approx([read(number) for number in NUMBER.findall(line)], rel=0.1, abs=0.03)
    pattern = f"({NUMBER.pattern})".join(map(re.escape, NUMBER.split(line)))
    return any(list(map(read, found.groups())) == shown for found in re.finditer(pattern, " ".join(printed.split())))


def test_a_quoted_output_must_have_been_printed():
    printed = "rate   0.31 to\n1,204 of 2"
    assert is_printed("rate 0.30 to 1,200", printed)
    assert not is_printed("rate 0.40 to 1,200", printed)
    assert not is_printed("rate -0.30 to 1,200", printed)
    assert not is_printed("ratio 0.30", printed)


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def mark_if_slow(page):
    return pytest.param(page, marks=[pytest.mark.slow] if page.stem in SLOW_PAGES else [])


@named([mark_if_slow(page) for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))])
def test_examples_run(page, deltarule, tmp_path, monkeypatch, capsys):
    module, printed = ModuleType("example"), ""
    monkeypatch.setitem(sys.modules, "example", module)
    for number, (language, code) in enumerate(BLOCK.findall(page.read_text(encoding="utf-8"))):
        if language == "python":
            saved_as = re.match(r"# (\w+\.py)\n", code)
            file = tmp_path / (saved_as[1] if saved_as else f"block_{number}.py")
            file.write_text(code, encoding="utf-8")
            exec(compile(code, file, "exec"), vars(module))
            printed += capsys.readouterr().out
        elif language == "output":
            assert [line for line in code.splitlines() if not is_printed(line, printed)] == [], printed
        else:
            for line in re.findall(r"^deltarule (.*)", code.replace("\\\n", " "), re.MULTILINE):
                status, output, errors = deltarule(*shlex.split(line, comments=True))
                assert status == 0, f"deltarule {line}\n{errors}"
                printed += output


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

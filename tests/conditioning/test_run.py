"""Runs as results: what is saved, and what saving leaves alone."""

from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import deltarule as dr


def test_each_value_and_setting_goes_to_the_models_that_have_it():
    models = ["rescorla_wagner", "temporal_difference"]
    runs = dr.conditioning.compare_models("1A+", models, {"salience.A": 0.5}, settings={"steps": 1})
    assert runs.final["A"].tolist() == approx([0.5, 0.1])
    with pytest.raises(dr.InputError, match=r'params: there is no "salince"\. Did you mean "salience"'):
        dr.conditioning.compare_models("1A+", models, {"salince": 0.5})
    with pytest.raises(dr.InputError, match='Two of the models are called "pearce"'):
        dr.conditioning.compare_models("1A+", ["pearce", "pearce"])


def test_python_saves_what_the_command_does(deltarule):
    assert deltarule("condition", "2A+ | 1#A", "--out", "command", "--no-report")[0] == 0
    written = dr.conditioning.compare_models("2A+ | 1#A").save("python", report=False)
    assert len(written) > 1
    for path in written:
        assert path.read_bytes() == Path("command", *path.parts[1:]).read_bytes()
    assert pd.read_csv("python/rescorla_wagner/probes.csv")["response"].item() == approx(0.36)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("final.csv", lambda run: run.save(".", force=True)),
        ("design.txt", lambda run: run.report("design.txt", force=True)),
        ("design.png", lambda run: run.plot("design.png", force=True)),
        ("report.html", lambda run: dr.conditioning.Runs([run]).save(".", force=True)),
    ],
)
def test_no_save_replaces_the_design(tmp_path, monkeypatch, name, save):
    monkeypatch.chdir(tmp_path)
    text = "group,one\nb,2A+\n" if name.endswith(".csv") else "b: 2A+\n"
    Path(name).write_text(text)
    with pytest.raises(dr.InputError, match="which they come from"):
        save(dr.condition(name))
    assert Path(name).read_text() == text


def test_no_report_replaces_the_model_s_file(tmp_path):
    (path := tmp_path / "mine.py").write_text("import deltarule as dr\nmine = dr.variant('rescorla_wagner', 'mine')\n")
    for result in (dr.condition("A+", dr.model(str(path))), dr.phenomena(str(path), only=True, samples=1)):
        with pytest.raises(dr.InputError, match="which they come from"):
            result.report(path, force=True)

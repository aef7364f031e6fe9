import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr


@pytest.fixture(scope="module")
def trials():
    return dr.simulate("delta", "bandit", subjects=3, trials=20)


@pytest.fixture(scope="module")
def fit(trials):
    return dr.fit("delta", trials, method="map")


def test_a_type_checker_sees_the_names_and_their_results(tmp_path):
    lines = ['reveal_type(dr.fit("delta", "t.csv"))', 'reveal_type(dr.fit(["delta"], "t.csv", seed=1))', "dr.fitt"]
    (tmp_path / "use.py").write_text("\n".join(["import deltarule as dr", *lines, 'dr.fit("delta", "t", sed=1)']))
    # Following every import takes half a minute, and these modules decide the answer.
    followed = "deltarule,deltarule.api.*,deltarule.study.fit,deltarule.language.model"
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nfollow_imports = skip\nignore_missing_imports = True\nno_site_packages = True\n"
        f"[mypy-{followed}]\nfollow_imports = silent\n"
    )
    environment = os.environ | {"MYPYPATH": str(Path(dr.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "use.py"]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert 'use.py:2: note: Revealed type is "deltarule.study.fit.Fit"' in output
    assert 'list[deltarule.study.fit.Fit]"' in output
    assert 'use.py:4: error: Module has no attribute "fitt"' in output
    assert "use.py:5: error" in output


def test_the_overloads_of_fit_have_all_its_keywords():
    import inspect

    from deltarule.api.fitting import FitKeywords

    assert list(inspect.signature(dr.fit).parameters) == ["model", "data", "method", *FitKeywords.__annotations__]


def test_loading_a_fit_for_its_regressors_imports_no_engine(fit, tmp_path):
    fit.save(tmp_path)
    script = (
        "import sys, deltarule as dr; dr.load('.').save_events('.', 'error', 'csv');"
        "sys.exit(sorted({'llvmlite', 'scipy', 'matplotlib', 'jinja2'} & sys.modules.keys()) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).stderr == b""


def test_settings_from_python_equal_those_of_the_command_line(deltarule):
    dr.save_table(dr.simulate("igt_orl", subjects=2, trials=30), "igt.csv")
    options = ["--set", "payscale=10", "--priors", "hbayesdm", "--prior", "K=Normal(1,0.1)", "--method", "map"]
    assert deltarule("fit", "igt.csv", "--model", "igt_orl", *options, "--no-report", "--out", "out")[0] == 0
    priors = ("hbayesdm", {"K": "Normal(1,0.1)"})
    scaled, usual = (
        dr.fit(one, "igt.csv", "map", priors=priors) for one in (dr.model("igt_orl", payscale=10), "igt_orl")
    )
    pd.testing.assert_frame_equal(dr.load("out").subjects, scaled.subjects)
    assert not scaled.subjects.equals(usual.subjects)


def test_an_analysis_ranks_its_fits_and_keeps_those_of_one_name_apart(trials, fit, tmp_path):
    chance = dr.fit("delta", trials, "map", fixed={"learning_rate": 0.01, "inverse_temperature": 0})
    analysis = dr.analyse([chance, fit], checks=False)
    assert analysis.best is min(chance, fit, key=lambda one: one.criteria["bic"])
    analysis.save(tmp_path, report=False)
    assert dr.load(tmp_path / "delta (2)").criteria == fit.criteria


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('dr.fit("delta", trials, fixed=["learning_rate"])', 'give a dict, as in fixed={"learning_rate": 0.3}'),
        ('dr.fit(["delta", "random"], trials, fixed="learning_rate")', "give a dict"),
        ('dr.fit(["delta", "random"], trials, fixed={"learning_rat": 0.3})', 'Did you mean "learning_rate"'),
        ('dr.fit("delta", trials, priors=[dr.Beta(2, 2)])', "give a dict"),
        ('dr.fit("delta", trials, by="block")', "give a dict"),
        ('dr.fit("delta", trials, by={"learning_rate": 3})', "give text"),
        ('dr.fit("delta", trials, formulas={"learning_rate": "block"})', "give text"),
        ('dr.fit("delta", trials, shared=True)', "give text"),
        ("dr.fit([], trials)", "empty"),
        ('dr.fit(trials, "delta")', "Expected a model"),
        ('dr.variant("delta", ["lapse"])', "free="),
        ('dr.variant("delta", hold=["lapse"])', "give a dict"),
        ('dr.model("delta", offerd="a")', 'Did you mean "offered"'),
        ('dr.model(dr.model("delta"), offered="a")', "no setting"),
        ('dr.recover("delta", subjects="10")', "whole number"),
        ('dr.recover("delta", trials=[])', "empty"),
        ('dr.recover("delta", params="results/delta")', "must be a dict"),
        ('dr.recover("delta", checkpoint=True)', "name of a file or folder"),
        ('dr.predictive_check("results/delta")', "Expected a Fit"),
        ("dr.predictive_check([fit])", "Expected a Fit"),
        ('dr.predictive_check(fit, statistics=["mean"])', "give a function"),
        ("dr.predictive_check(fit, seed=-1)", "seed is -1"),
        ('dr.compare(["a", "b"])', "Expected a Fit"),
        ("dr.compare(fit, fit)", "one list"),
        ('dr.write_report("report.html", fit)', "name of a file"),
        ('dr.plot_subjects("results")', "Expected a Fit"),
        ("dr.plot_check(fit)", "Expected a Check"),
        ("dr.plot_recovery(fit)", "Expected a Recovery"),
        ("dr.plot_comparison([fit])", "dr.compare"),
        ("dr.load(fit)", "name of a file"),
        ('dr.load("x" * 300)', "Cannot open|no saved fit"),
        ("fit.save(None)", "name of a file"),
        ('fit.save("x" * 300)', "at most 255"),
        ("fit.regressors(3)", 'no value "3"'),
        ('fit.save_events("events", "error")', "onset="),
        ('fit.save_events("events", "error", onset="trial", duration=-1)', "duration is -1"),
        ('dr.save_table("trials.csv", trials)', "table and then a path"),
    ],
)
def test_a_slip_gets_a_message(trials, fit, call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dr.InputError, match=message):
        eval(call)
    assert not list(tmp_path.iterdir())

"""`deltarule grammar`, and its report."""

import math
import re
import sys
from pathlib import Path
from subprocess import run

import pandas as pd
import pytest

import deltarule as dr

AWKWARD = "I,O,F,*#CCC,NA,<x>&_,=1+1,$a^$\n<b>x,ʃkʰa,30,,1,,,\n,ʔə,10,1,,,,\ny,a,5,,,1,1,\n,b,2,,,,,1\n"
NAMES = ["*#CCC", "NA", "<x>&_", "'=1+1", "$a^$"]


def table(path):
    return pd.read_csv(path, keep_default_na=False)


def test_fit_then_predict(deltarule, written):
    written(AWKWARD, "t.csv")
    status, output, _ = deltarule("grammar", "fit", "t.csv", "--out", "free", "--no-report")
    assert (status, "undetermined" in output, set(table("free/weights.csv")["weight"])) == (0, True, {""})
    status, _, errors = deltarule("grammar", "predict", "t.csv", "--weights", "free/weights.csv", "--out", "no")
    assert (status, "fit again with a prior" in errors, Path("no").exists()) == (2, True, False)

    assert deltarule("grammar", "fit", "t.csv", "--out", "free", "--prior-sd", "5")[0] == 2
    assert deltarule("grammar", "fit", "t.csv", "--out", "free", "--prior-sd", "5", "--force", "--no-report")[0] == 0
    assert list(table("free/weights.csv")["constraint"]) == NAMES
    assert not Path("free/combinations.csv").exists()
    for weights in ("weights.csv", "grammar.OTGrammar"):
        deltarule("grammar", "predict", "t.csv", "--weights", f"free/{weights}", "--out", "p", "--force", "--no-report")
        pd.testing.assert_frame_equal(table("p/predictions.csv"), table("free/predictions.csv"))


def test_learn_keeps_names_as_text(deltarule, written):
    arguments = "--runs", "3", "--data", "2000", "--fixed", "*#CCC >> NA", "--initial", "=1+1=90"
    assert deltarule("grammar", "learn", written(AWKWARD), "--out", "o", *arguments)[0] == 0
    history, page = table("o/history.csv"), Path("o/report.html").read_text(encoding="utf-8")
    assert history.iloc[0].to_dict() == dict(zip(["data", *NAMES], [0, 100, 100, 100, 90, 100], strict=True))
    assert all(text in page for text in ("&lt;x&gt;&amp;_", "&lt;b&gt;x", "ʃkʰa", "*#CCC"))
    assert ("<b>" in page, page.count("<img")) == (False, 2)


def test_a_tableau_is_drawn_as_linguists_draw_it(written, tmp_path):
    source = written("\t\t\tLow\tHigh\nx\twin\t\t2\t1\n\tlose\t\t0\t3\n\tnear\t\t3\t1\n")
    dr.grammar.predict(source, [1, 2], "ot").report(tmp_path / "page.html")
    rows = re.findall("<tr>(.*)</tr>", (tmp_path / "page.html").read_text(encoding="utf-8"))[-3:]
    cells = [
        [text + "#" * ("shaded" in style) for style, text in re.findall("<td(.*?)>(.*?)</td>", row)] for row in rows
    ]
    assert [row[:2] + row[3:] for row in cells] == [
        ["☞", "win", "*", "**"],
        ["", "lose", "**!*", "#"],
        ["", "near", "*", "***!"],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn --theory stochastic", 'Did you mean "stochastic_ot"'),
        ("learn --plasticity 0", "plasticity is 0"),
        ("learn --rule sga", 'needs the theory "maxent"'),
        ("learn --fixed NA>>Coda", 'no constraint "Coda"'),
        ("fit --prior-sd 0", "prior_sd is 0"),
        ("fit --prior-mean 1", "needs --prior-sd"),
        ("predict", "holds no weights"),
        ("predict --weight NA=1 --theory hg", 'nothing for "*#CCC"'),
        ("convert", "must end in"),
    ],
)
def test_bad_options(arguments, message, deltarule, written):
    command, *options = arguments.split()
    status, output, errors = deltarule("grammar", command, written(AWKWARD), "--out", "o", *options)
    assert (status, output, message in errors, Path("o").exists()) == (2, "", True, False), errors


def test_a_fit_needs_no_numba(written):
    code = "import sys, deltarule as dr; print(dr.grammar.fit(sys.argv[1]).weights['C'], 'numba' in sys.modules)"
    path = written("I,O,F,C\nx,a,3,0\nx,b,1,1")
    weight, has_numba = run([sys.executable, "-c", code, path], capture_output=True, text=True).stdout.split()
    assert (float(weight), has_numba) == (pytest.approx(math.log(3)), "False")

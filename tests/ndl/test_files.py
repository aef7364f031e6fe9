"""Events as people save them, and as they mistype them."""

import gzip
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mangling import mangled

import deltarule as dr

TABS = "cues\toutcomes\tfrequency\na_b\tx\t1\na\t,\t1\n"
FROM_R = '"","Cues","Outcomes","Frequency"\n"1","a_b","x",1\n"2","a",",",1\n'
WEIGHTS = np.array([[0.0099, 0.01], [0.01, 0]])


@pytest.mark.parametrize("text", [TABS, FROM_R, "Outcomes;Cues\r\nx;a_b\r\n\r\n,;a\r\n"])
def test_tabs_commas_and_semicolons_give_the_same_weights(tmp_path, text):
    (tmp_path / "events").write_bytes(text.encode())
    weights = dr.ndl.train(tmp_path / "events").to_pandas()
    assert (list(weights.index), list(weights.columns)) == (["x", ","], ["a", "b"])
    assert weights.to_numpy() == pytest.approx(WEIGHTS)


def test_a_stray_quote_gets_its_line(tmp_path):
    (tmp_path / "events.csv").write_text('cues,outcomes\na,x\n"b,y\nc,z\n')
    with pytest.raises(dr.InputError, match="line 3 is not CSV"):
        dr.ndl.train(tmp_path / "events.csv")


def test_a_line_break_in_a_quoted_cell_makes_no_second_event(tmp_path):
    (path := tmp_path / "events.tab").write_text('cues\toutcomes\tfrequency\na\t"x\ny"\t3\n')
    with pytest.raises(dr.InputError, match="line 2: a cell in quotes goes on"):
        dr.ndl.train(path)
    path.write_text('cues\toutcomes\na\t"x\ny"\t3\n')  # words of a text, with their punctuation
    assert dr.ndl.train(path).to_pandas().loc['"x', "a"] == pytest.approx(0.01)


def test_missing_values_are_not_cues_and_a_series_gives_saliences():
    weights = dr.ndl.train([(["None", None, "b", np.nan], "x")], pd.Series({"b": 0.5, "None": 0.2}))
    assert weights.to_pandas().loc["x"].to_dict() == pytest.approx({"None": 0.02, "b": 0.05})


@pytest.mark.parametrize(
    "command",
    [
        "train e.csv --weights w.nc --out w.nc",
        "activate e.csv --weights w.nc --out w.nc",
        "activate e.csv --weights w.nc --out e.csv",
        "events e.csv --out e.csv",
    ],
)
def test_results_never_replace_their_sources(deltarule, command):
    Path("e.csv").write_text(TABS)
    dr.ndl.save(dr.ndl.train("e.csv"), "w.nc")
    status, _, errors = deltarule("ndl", *command.split(), "--force")
    assert (status, "which they come from" in errors, Path("e.csv").read_text()) == (2, True, TABS)
    with pytest.raises(dr.InputError, match="already exists"):
        dr.ndl.save(dr.ndl.train("e.csv", 0.5), "w.nc")
    assert dr.ndl.load("w.nc").to_numpy() == pytest.approx(WEIGHTS)


@pytest.mark.parametrize("content", [TABS.encode(), FROM_R.encode(), gzip.compress(TABS.encode(), mtime=0)], ids=len)
def test_mangled_events_are_learnt_or_refused(tmp_path, content):
    rng, learnt = random.Random(0), 0
    for _ in range(200):
        (tmp_path / "events").write_bytes(mangled(content, rng))
        with suppress(dr.InputError):
            assert np.isfinite(dr.ndl.train(tmp_path / "events", cores=1)).all()
            learnt += 1
    assert learnt < 200


@pytest.mark.parametrize("label", ["Total", "TOTALS", "Grand Total", "sum"])
def test_a_row_of_totals_is_no_event(tmp_path, label):
    (path := tmp_path / "events.tab").write_text(f"cues\toutcomes\tfrequency\ntotal\tx\t2\nb\ty\t3\n{label}\t\t5\n")
    with pytest.raises(dr.InputError, match="line 4 looks like a row of totals"):
        dr.ndl.train(path)


def test_a_row_of_bare_commas_is_no_event(tmp_path):
    (path := tmp_path / "events.csv").write_text(FROM_R + ",,,\n")
    assert int(dr.ndl.train(path).attrs["number_events"]) == 2


@pytest.mark.parametrize("label", ["Total", "TOTALS", "Grand Total", "sum"])
def test_a_row_of_totals_is_no_word(tmp_path, label):
    (path := tmp_path / "list.csv").write_text(f"word,frequency\nhand,3\ntotal,3\nband,1\n{label},7\n")
    with pytest.raises(dr.InputError, match="line 5 looks like a row of totals"):
        dr.ndl.events(path, tmp_path / "events.tab", word_list=True)

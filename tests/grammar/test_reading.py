"""Tableaux as people hand them over, and as they mistype them."""

import io
import math
import random
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from mangling import mangled

import deltarule as dr

CSV = "Input,Output,Frequency,A,B\ni,a,30,,1\ni,b,10,1,1\nj,a,2,,\nj,b,1,,1\n"
HIDDEN = "input,output,hidden,frequency,A,B\ni,a,a1,2,,\ni,a,a2,2,1,\ni,b,b1,1,,1\n"


@pytest.mark.parametrize("order", [[1, 0, 2, 3, 4], [0, 1, 3, 4, 2], [0, 2, 3, 4]])
def test_columns_in_another_order_are_refused(order):
    with pytest.raises(dr.InputError, match="is out of place"):
        dr.grammar.fit(pd.read_csv(io.StringIO(CSV)).iloc[:, order])


def test_a_slip_in_an_inputs_name_does_not_split_it(written):
    with pytest.raises(dr.InputError, match=r'line 2: the input "I" has only this candidate. If it is "i"'):
        dr.grammar.read(written(CSV.replace("i,a", "I,a")))
    accented = CSV.replace("i,a", "\N{LATIN SMALL LETTER I WITH ACUTE},a").replace(
        "i,b", "i\N{COMBINING ACUTE ACCENT},b"
    )
    for text in (accented, CSV.replace("j,", "I,")):
        assert list(dr.grammar.fit(written(text)).weights) == pytest.approx([math.log(3), math.log(2)])


def test_a_table_may_keep_short_names_and_empty_rows():
    text = ",,,Ay,Bee\n,,,A,B\ni,a,30,,1\n,b,10,1,1\n,,,,\nj,a,2,,\n,b,1,,1\n"
    assert list(dr.grammar.fit(pd.read_csv(io.StringIO(text))).weights) == pytest.approx([math.log(3), math.log(2)])
    with pytest.raises(dr.InputError, match='row 5, column "Bee"'):
        dr.grammar.fit(pd.read_csv(io.StringIO(text.replace("1,,1", "1,,x"))))


def test_convert_never_replaces_its_source(deltarule):
    Path("t.csv").write_text(CSV)
    assert (deltarule("grammar", "convert", "t.csv", "--out", "t.csv", "--force")[0], Path("t.csv").read_text()) == (
        2,
        CSV,
    )


def test_a_parse_that_fades_for_ever_means_that_weights_diverge():
    # The best fit needs B + C = log(1.5) / -2 while the unattested "c" vanishes, so C grows and B falls without end.
    rows = [("i", "a", f"a{at}", 2, 0, 0, 0) for at in range(3)]
    rows += [("i", "b", "b", 1, 0, 2, 2), ("i", "c", "c", 0, 0, 0, 2), ("j", "a", "a", 1, 0, 0, 1)]
    rows += [("j", "b", "b0", 1, 2, 0, 0), ("j", "b", "b1", 1, 0, 0, 2), ("j", "b", "b2", 1, 2, 0, 0)]
    table = pd.DataFrame(rows, columns=["input", "output", "hidden", "frequency", *"ABC"])
    fit = dr.grammar.fit(table, allow_negative=True)
    assert list(fit.weights) == [math.inf, -math.inf, math.inf]
    assert fit.log_likelihood == pytest.approx(math.log(4 / 27 / 4), abs=1e-10)
    assert fit.combinations.loc["B + C", "estimate"] == pytest.approx(math.log(1.5) / -2)


def test_a_parse_that_is_rare_at_a_summit_does_not():
    rows = [("i", "a", "a1", 10_001, 0), ("i", "a", "a2", 10_001, 1), ("i", "b", "b", 1, 1), ("j", "a", "a", 1, 0)]
    fit = dr.grammar.fit(pd.DataFrame(rows, columns=["input", "output", "hidden", "frequency", "A"]))
    assert fit.weights["A"] == pytest.approx(math.log(10_000))


def test_a_plateau_gives_no_number():
    # P(a) is a half at any weight.
    rows = [("i", "a", "a0", 4, 0), ("i", "a", "a1", 4, 1), ("i", "b", "b", 0, 0), ("i", "c", "c", 0, 1)]
    table = pd.DataFrame(rows, columns=["input", "output", "hidden", "frequency", "A"])
    fit = dr.grammar.fit(table)
    assert (fit.log_likelihood, fit.weights.isna().all()) == (pytest.approx(4 * math.log(0.5)), True)


def test_a_fit_that_stops_short_gives_no_numbers(monkeypatch):
    monkeypatch.setattr("deltarule.grammar.batch.newton._MOST_STEPS", 1)
    fit = dr.grammar.fit(pd.read_csv(io.StringIO(CSV)))
    assert (fit.converged, fit.weights.isna().all(), set(fit.estimates["status"])) == (False, True, {"not converged"})
    assert "gives no weights" in fit.summary()


def test_collections_within_collections_are_refused(tmp_path):
    (tmp_path / "deep").write_text('"ooTextFile" "Collection" 1 ' + '"Collection" "name" 1 ' * 5000)
    with pytest.raises(dr.InputError, match="Save only an OTGrammar"):
        dr.grammar.read(tmp_path / "deep")


@pytest.mark.parametrize(
    ("text", "suffix"),
    [(CSV, ".txt"), (CSV, ".Collection"), (HIDDEN, ".csv"), (HIDDEN, ".Collection")],
    ids=str.__len__,
)
def test_mangled_tableaux_are_read_or_refused(tmp_path, text, suffix):
    (path,) = dr.grammar.read(pd.read_csv(io.StringIO(text))).save(tmp_path / f"t{suffix}")
    content, rng, read = path.read_bytes(), random.Random(0), 0
    for _ in range(200):
        path.write_bytes(mangled(content, rng))
        with suppress(dr.InputError):
            read += bool(dr.grammar.read(path).candidates)
    assert 0 < read < 200

"""No save replaces what the results came from, and weights saved by earlier releases open whole."""

import math
from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr

CSV = "Input,Output,Frequency,Max,*Coda\npat,pat,30,,1\n,pa,10,1,\nta,ta,9,,\n,tat,1,,1\n"
RELEASED = Path(__file__).parent / "released_weights.csv"


@pytest.fixture(autouse=True)
def tableaux(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(CSV)


def test_weights_of_the_first_release_open_whole():
    result = dr.grammar.predict("t.csv", RELEASED)
    assert (result.theory.name, result.noise) == ("maxent", 0)
    assert result.weights.to_dict() == pytest.approx({"Max": math.log(27), "*Coda": math.log(9)})


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    "use",
    [
        lambda file: dr.grammar.predict("t.csv", file),
        lambda file: dr.grammar.predict("t.csv", dr.grammar.predict("t.csv", file)),
        lambda file: dr.grammar.fit("t.csv", prior_sd=file),
        lambda file: dr.grammar.learn("t.csv", data=10, initial=file),
    ],
    ids=["weights", "a result's weights", "prior", "initial"],
)
def test_a_file_of_numbers_is_never_replaced(use, force):
    dr.grammar.fit("t.csv").save("out", report=False)
    before = Path("out/weights.csv").read_bytes()
    Path("link.csv").symlink_to("out/weights.csv")
    with pytest.raises(dr.InputError, match="which they come from"):
        use("link.csv").save("out", force, report=False)
    assert Path("out/weights.csv").read_bytes() == before


def test_tableaux_that_were_read_earlier_are_never_replaced():
    tableaux = dr.grammar.read("t.csv")
    with pytest.raises(dr.InputError, match="which they come from"):
        tableaux.save("t.csv", force=True)
    with pytest.raises(dr.InputError, match="which they come from"):
        dr.grammar.fit(tableaux).report("t.csv", force=True)
    assert Path("t.csv").read_text() == CSV


def test_rankings_and_tests_are_results():
    dr.grammar.rank("t.csv", most_frequent=True).save("ranked")
    assert pd.read_csv("ranked/ranking.csv").to_numpy().tolist() == [["Max", 100, 1], ["*Coda", 80, 2]]
    fits = {"both": dr.grammar.fit("t.csv"), "one": dr.grammar.fit(pd.read_csv("t.csv").drop(columns="*Coda"))}
    dr.grammar.likelihood_ratio_tests(fits)["one", "both"].save("test")
    assert pd.read_csv("test/test.csv")["statistic"][0] == pytest.approx(2 * (9 * math.log(1.8) + math.log(0.2)))


def test_the_commands_that_only_print(deltarule):
    pd.read_csv("t.csv").drop(columns="*Coda").to_csv("one.csv", index=False)
    assert "t.csv against one.csv: chi-squared 7.3613" in deltarule("grammar", "compare", "t.csv", "one.csv")[1]
    assert deltarule("grammar", "cross-validate", "t.csv", "--prior-sd", 1)[1].split()[6:8] == ["0.000", "1.000"]
    assert "Add --most-frequent " in deltarule("grammar", "rank", "t.csv")[2]
    assert deltarule("grammar", "rank", "t.csv", "--most-frequent")[1].startswith("Stratum 1: Max\n")

"""What the shells of Windows leave to the program, and what its disks do differently."""

import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr
from deltarule.files.paths import expand_home_in_word
from deltarule.files.saving import as_path, check_file, explaining_write_errors

MODEL = """
import deltarule as dr

class Mine(dr.Model):
    bias = dr.Param(-3, 3)
    value = dr.State(0.0, per="option")

    def step(self, trial):
        self.value[trial.choose(self.value)] += self.bias
"""


@pytest.fixture
def home(deltarule, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("Zoë O'Neil")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    for number in (1, 2, 10):
        (folder / f"words{number}.txt").write_text(f"word{number}\n")
        (folder / f"tableau{number}.txt").write_text(f"\t\t\tA\tB\n\t\t\tA\tB\ni{number}\tx\t3\t1\t\n\ty\t1\t\t1\n")
        (folder / f"trials{number}.csv").write_text(f"subject,choice,reward\n{number},1,1\n{number},2,0\n")
    (folder / "mine.py").write_text(MODEL)
    (folder / "design.txt").write_text("Group: 2A+\n")
    return folder


def test_corpora_are_found_by_patterns_in_the_order_of_their_numbers(deltarule, home):
    assert deltarule("ndl", "events", "~/words*.txt", "--window", 1, "--out", "~/all.tab")[0] == 0
    assert pd.read_csv(home / "all.tab", sep="\t")["outcomes"].tolist() == ["word1", "word2", "word10"]
    assert deltarule("ndl", "train", "~/*.tab", "--out=~/weights.nc")[0] == 0
    assert deltarule("ndl", "activate", "~/a?l.tab", "--weights", "~/weights.nc", "--out", "~/a.csv")[0] == 0
    assert len(pd.read_csv(home / "a.csv")) == 3
    assert dr.ndl.load("~/weights.nc").equals(dr.ndl.train("~/*.tab"))
    assert not list(Path().iterdir())


def test_tableaux_are_found_by_patterns(deltarule, home):
    assert deltarule("grammar", "fit", "~/tableau*.txt", "--no-report", "--out", "~/out")[0] == 0
    assert pd.read_csv(home / "out/predictions.csv")["input"].unique().tolist() == ["i1", "i2", "i10"]
    assert "already holds results" in deltarule("grammar", "fit", "absent.txt", "--out", "~/out")[2]


def test_trials_models_and_designs_are_found_at_home(deltarule, home):
    command = ["fit", "~/trials*.csv", "--model", "~/mine.py:Mine", "--method", "map", "--no-report", "--no-questions"]
    assert deltarule(*command, "--out", "~/out")[0] == 0
    assert len(dr.load("~/out/Mine").subjects) == 3
    assert deltarule("condition", "~/design.txt", "--no-report", "--out", "~/run")[0] == 0
    assert list((home / "run").rglob("*.csv"))


@pytest.mark.parametrize(
    "command", ["ndl train --out w.nc", "ndl events --out e.tab", "grammar fit --out o", "inspect"]
)
def test_a_pattern_that_matches_nothing_is_named(deltarule, command):
    assert deltarule(*command.split(), "day*.txt") == (2, "", "deltarule: No file matches day*.txt.\n")


def test_a_file_that_a_pattern_matched_is_not_replaced(deltarule, home):
    status, _, errors = deltarule("ndl", "events", "~/words*.txt", "--out", "~/words2.txt", "--force")
    assert (status, "which they come from" in errors) == (2, True)
    assert (home / "words2.txt").read_text() == "word2\n"


def test_only_a_tilde_that_starts_a_path_is_the_home_folder(home):
    for word in ("~", "~ group", "rate ~ group", "rate=~group", "~$book.xlsx", "a/~/b", "x == '~/'"):
        assert expand_home_in_word(word) == word
    assert expand_home_in_word("--set=cards=~/a.txt") == f"--set=cards={home}/a.txt"
    assert as_path("~$book.xlsx") == Path("~$book.xlsx")
    assert as_path("~") == home


def test_files_are_told_apart_on_a_disk_that_does_not_number_them(tmp_path, monkeypatch):
    source, other, usual = tmp_path / "source.csv", tmp_path / "other.csv", Path.stat
    source.touch()
    other.touch()

    def stat_without_number(path, **options):
        mode, _, *rest = usual(path, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(Path, "stat", stat_without_number)
    check_file(other, True, [source])
    with pytest.raises(dr.InputError, match="which they come from"):
        check_file(source, True, [source])


@pytest.mark.parametrize(("length", "message"), [(260, "too long for Windows"), (100, "No such file")])
def test_a_path_that_is_too_long_for_windows_is_called_so(length, message, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(dr.InputError, match=message), explaining_write_errors(Path("out")):
        raise FileNotFoundError(2, "No such file or directory", "x" * length)

"""Roles, missing values, order, resets, expressions and several files."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from deltarule.core.advice import advising_for
from deltarule.core.errors import InputError
from deltarule.data import read
from deltarule.files.inputs import recording_inputs

nan = np.nan


def frame(**columns):
    """One subject's table, unless `subject` is given."""
    return pd.DataFrame({"subject": "a", **columns})


def test_a_roles_own_name_wins_and_rivals_matter_only_when_needed():
    table = frame(Choice=[1, 2], action=[3, 4], outcome=[0, 1], feedback=["no", "yes"], Reaction_Time=[1, 2])
    data = read(table)
    assert (data.column_of("choice"), data.column_of("rt")) == ("Choice", "Reaction_Time")
    assert data.is_text("feedback") and not data.is_text("outcome")
    with pytest.raises(InputError, match='"outcome" or "feedback"'):
        data.numbers("reward")
    assert list(read(table, columns={"reward": "OUTCOME"}).numbers("reward")) == [0, 1]
    assert not read(table, columns={"rt": None}).has("rt")


@pytest.mark.parametrize(
    "options",
    [{"columns": {"reward": "pionts"}}, {"missing": "pionts=1"}, {"reset": "pionts"}, {"where": "pionts > 1"}],
)
def test_a_misspelt_column_is_named_with_the_nearest(options):
    with pytest.raises(InputError, match=r'no column "pionts"\. Did you mean "points"'):
        read(frame(points=[1, 2]), **options)


@pytest.mark.parametrize("code", [-1, "-1", "-1.0", [-1.0]])
def test_a_bare_missing_code_spares_losses(code):
    data = read(frame(choice=[1, -1, 2], reward=[-1, 0, 1], rating=[1, -1, 2]), missing=code)
    assert list(data.codes("choice", data.choice_levels("choice"))) == [0, -1, 1]
    assert list(data.numbers("reward")) == [-1, 0, 1]
    assert_array_equal(data.numbers("rating", response=True), [1, nan, 2])


def test_text_among_numbers_is_located_and_its_fix_works():
    table = frame(trial=[3, 2, 1], outcome=["1", "timeout", "TRUE"])
    with pytest.raises(
        InputError, match=r'(?s)row 1, column "outcome": found "timeout".*missing={"outcome": "timeout"}'
    ):
        read(table).numbers("reward")
    for missing in ("outcome=timeout", {"reward": ["timeout"]}):
        assert_array_equal(read(table, missing=missing).numbers("reward"), [1, nan, 1])


@pytest.mark.parametrize(
    ("choices", "levels"),
    [
        (["10", "2.0", "2", "NA"], ("2", "10")),
        (["Left", "left ", "RIGHT", "left.", "none"], ("left", "RIGHT")),
        (["caf\xe9", "cafe\u0301", "tea"], ("café", "tea")),
        ([-1, 1, 1], ("-1", "1")),
        ([0, 1, 1, 2, 2], ("0", "1", "2")),
        ([2**60, 2**60 + 1], (str(2**60), str(2**60 + 1))),
    ],
)
def test_options(choices, levels):
    assert read(frame(choice=choices)).choice_levels("choice") == levels


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ([1, 2, -1], "--missing -1"),
        ([1, 2, 99], "--options 1,2,99"),
        ([0, 1, 1, 1, 2, 2, 2], "--missing 0"),
        (["1", "2", "slow"], "--missing slow"),
        (["left", "right", "timeout"], "--missing timeout"),
        ([0.41, 0.52], "response time"),
        (range(400, 460), "response time"),
        ([nan, nan], "every choice is missing"),
    ],
)
def test_doubtful_choices(choices, message):
    with advising_for(command_line=True), pytest.raises(InputError, match=message):
        read(frame(choice=choices)).choice_levels("choice")


def test_a_choice_outside_the_options_is_located():
    data = read(frame(choice=[2, 1, 3]), options=[2.0, 1])
    with pytest.raises(InputError, match='row 2, column "choice": found "3", expected 2 or 1'):
        data.codes("choice", data.options)


@pytest.mark.parametrize(
    ("cells", "names"),
    [(["AB", "B", None], ("A", "B")), (["tone + red light", "tone", ""], ("red light", "tone"))],
)
def test_cues(cells, names):
    data = read(frame(cues=cells))
    assert data.cue_names() == names
    assert data.cues().tolist() == [[1, 1], [0, 1], [0, 0]]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.permutations(range(12)))
def test_unique_trial_numbers_undo_any_shuffle(shuffle):
    table = frame(subject=list("aaaaaaabbbbb"), block=[1, 2] * 6, trial=range(5, 17)).iloc[shuffle]
    data = read(table)
    expected = {"a": list(range(5, 12)), "b": list(range(12, 17))}
    assert data.subjects == tuple(table.subject.unique())
    assert list(data.numbers("trial")) == [trial for subject in data.subjects for trial in expected[subject]]
    assert_array_equal(data.table()["trial"].to_numpy()[data.order], data.numbers("trial"))


def test_sessions_keep_each_subjects_order_of_appearance():
    table = frame(subject=list("aaaabbbb"), session=["pre", "post"] * 2 + ["post", "pre"] * 2, trial=[2, 2, 1, 1] * 2)
    assert list(read(table).order) == [2, 0, 3, 1, 6, 4, 7, 5]


def test_shuffled_numbered_blocks_need_a_decision():
    table = frame(block=[2, 1, 2, 1], trial=[1, 1, 2, 2])
    with pytest.raises(InputError, match=r'derive={"trial": "block \* 10 \+ trial"}'):
        read(table)
    assert list(read(table, derive={"trial": "block * 10 + trial"}).order) == [1, 3, 0, 2]
    assert list(read(table, columns={"trial": ""}).order) == [0, 1, 2, 3]


def test_repeated_trials_name_both_rows():
    with pytest.raises(InputError, match=r"row 2.*repeats the table, row 0"):
        read(frame(trial=[1, 2, 1]))


@pytest.mark.parametrize(
    ("reset", "expected"), [(None, [1, 0, 0, 1, 1]), ("block", [1, 0, 1, 1, 1]), ("never", [1, 0, 0, 0, 1])]
)
def test_resets(reset, expected):
    table = frame(subject=list("aaaab"), session=[1, 1, 1, 2, 2], block=[1, 1, 2, 2, 2])
    assert list(read(table, reset=reset).resets()) == expected


@pytest.mark.parametrize(
    "columns", [{"trial": [1, 2] * 5}, {"pid": [1, 2] * 5}, {"who": list("aaaaabbbbb")}, {"block": [1, 2] * 5}]
)
def test_a_table_that_may_hold_several_people_needs_a_subject(columns):
    with pytest.raises(InputError, match="several people"):
        read(pd.DataFrame(columns))
    assert read(pd.DataFrame(columns), columns={"subject": "", "trial": ""}).subjects == ("1",)


def test_each_file_without_a_subject_column_is_one_subject(tmp_path):
    (tmp_path / "s10.csv").write_text("trial,choice\n1,1\n2,2\n")
    (tmp_path / "s2.tsv").write_text("Choice\tTrial\n3\t1\n")
    for source in (tmp_path, str(tmp_path / "s*"), [tmp_path / "s2.tsv", tmp_path / "s10.csv"]):
        data = read(source)
        assert data.subjects == ("s2", "s10")
        assert list(data.numbers("choice")) == [3, 1, 2]
        assert data.locate(2).endswith("s10.csv, line 3")


@pytest.mark.parametrize("header", ["subject,trial", "subject,choice"])
def test_one_id_in_two_files_needs_a_decision(tmp_path, header):
    for name in ("day1.csv", "day2.csv"):
        (tmp_path / name).write_text(f"{header}\n1,1\n1,2\n")
    with pytest.raises(InputError, match=r'columns={"session": "file"}'):
        read(tmp_path)
    assert list(read(tmp_path, columns={"session": "file"}).resets()) == [1, 0, 1, 0]
    assert read(tmp_path, columns={"subject": "file"}).subjects == ("day1", "day2")


def test_a_column_that_one_file_lacks_is_not_silently_missing(tmp_path):
    (tmp_path / "a.csv").write_text("choice,reward\n1,1\n")
    (tmp_path / "b.csv").write_text("choice,points\n1,1\n")
    with pytest.raises(InputError, match=r'b\.csv has no column "reward"'):
        read(tmp_path).numbers("reward")


EXPORT = frame(
    screen=["intro", "task", "task", "task"], key=["space", "f", None, "j"], rt=["untimed", "0.1", None, "0.5"]
).rename(columns={"key": "resp.key"})


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("screen == 'task' & rt > 0.2", [3]),
        ("screen != 'intro' and not 0.2 < rt < 1", [1, 2]),
        ("resp.key in ['f', 'j']", [1, 3]),
        ("`resp.key` != ''", [0, 1, 3]),
        ("screen == 'task' and ms < 200", [1]),
        ("rt.isna() or subject != 'a'", [2]),
    ],
)
def test_where_drops_rows_before_their_text_matters(where, rows):
    data = read(EXPORT, where=where, derive={"ms": "rt * 1000"} if "ms" in where else None)
    assert [data.locate(position) for position in range(len(data))] == [f"the table, row {row}" for row in rows]


def test_derived_columns_keep_a_miss_a_miss():
    derive = {"left": "resp.key == 'f'", "choice": "where(left, 'left', 'right')", "rt": "abs(-rt) * 10"}
    data = read(EXPORT, where="screen == 'task'", derive=derive)
    assert_array_equal(data.numbers("left"), [1, nan, 0])
    assert list(data.codes("choice", data.choice_levels("choice"))) == [0, -1, 1]
    assert_array_equal(data.numbers("rt"), [1, nan, 5])


@pytest.mark.parametrize("where", ["x = 1", "print(x)", "x.sum() > 0", "x + 'a'", "x > 5", "x in x", "1+" * 5000 + "1"])
def test_bad_conditions(where):
    with pytest.raises(InputError, match="where="):
        read(frame(x=[1, 2]), where=where)


def test_some_subjects_keep_the_options_of_all_and_survive_pickling():
    data = read(frame(subject=list("abcabc"), choice=[0, 1, 2, 0, 1, 1]))
    part = pickle.loads(pickle.dumps(data.take([2, 1])))
    assert (part.subjects, list(part.offsets)) == (("c", "b"), [0, 2, 4])
    assert list(part.codes("choice", part.choice_levels("choice"))) == [2, 1, 1, 1]
    assert part.locate(1) == "the table, row 5"
    assert not part.numbers("choice").flags.writeable


def test_trials_can_be_read_again_with_further_options():
    table = frame(pick=[1, -1, 2], reward=[1.0, 2.0, 3.0])
    data = read(table, columns={"choice": "pick"}, missing={"choice": -1}, reset="never")
    assert read(data) is data
    assert_array_equal(read(data, where="reward > 1").numbers("choice"), [nan, 2])
    assert read(table, **json.loads(json.dumps(data.settings))).table().equals(data.table())


def test_trials_keep_their_files(tmp_path):
    paths = {tmp_path / "a.csv", tmp_path / "b.csv"}
    for path in paths:
        path.write_text("choice\n1\n2\n")
    part = pickle.loads(pickle.dumps(read(tmp_path).take([0])))
    for options in ({}, {"where": "choice > 1"}):
        with recording_inputs() as noted:
            assert read(part, **options).inputs == paths
        assert noted == paths
    assert not read(frame(choice=[1])).inputs

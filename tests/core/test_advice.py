import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import deltarule as dr
from deltarule.core.advice import advising_for, quote_word, spell_option
from deltarule.core.routing import route_options


@pytest.mark.skipif(sys.platform == "win32", reason="reads the advice as a POSIX shell would")
@given(st.text(st.characters(codec="utf-8")))
def test_advice_reads_back_as_the_value_in_either_interface(text):
    assert eval(f"dict({spell_option('fixed', {'lapse': text})})") == {"fixed": {"lapse": text}}
    with advising_for(command_line=True):
        assert shlex.split(spell_option("fixed", {"lapse": text})) == ["--fix", f"lapse={text}"]


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        ("data/a.csv", "data/a.csv"),
        (r"C:\My data\a.csv", r'"C:\My data\a.csv"'),
        ("My data\\", '"My data/"'),
        ("@a", '"@a"'),
        ("group != 'a'", "\"group != 'a'\""),
        ("it's $(calc)", "'it''s $(calc)'"),
    ],
)
def test_advice_is_quoted_for_the_shells_of_windows(word, quoted, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert quote_word(word) == quoted


def test_an_option_goes_to_all_who_take_it_and_must_have_a_taker():
    assert route_options("fixed=", {"a": 1, "b": 2}, [["a"], ["a", "b"], []]) == [{"a": 1}, {"a": 1, "b": 2}, {}]
    with pytest.raises(dr.InputError, match=r'fixed: there is no "laps"\. Did you mean "lapse"'):
        route_options("fixed=", {"laps": 0}, [["lapse"], []])

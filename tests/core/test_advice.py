import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import deltarule as dr
from deltarule.core.advice import advising_for, spell_option
from deltarule.core.routing import route_options


@given(st.text(st.characters(codec="utf-8")))
def test_advice_reads_back_as_the_value_in_either_interface(text):
    assert eval(f"dict({spell_option('fixed', {'lapse': text})})") == {"fixed": {"lapse": text}}
    with advising_for(command_line=True):
        assert shlex.split(spell_option("fixed", {"lapse": text})) == ["--fix", f"lapse={text}"]


def test_an_option_goes_to_all_who_take_it_and_must_have_a_taker():
    assert route_options("fixed=", {"a": 1, "b": 2}, [["a"], ["a", "b"], []]) == [{"a": 1}, {"a": 1, "b": 2}, {}]
    with pytest.raises(dr.InputError, match=r'fixed: there is no "laps"\. Did you mean "lapse"'):
        route_options("fixed=", {"laps": 0}, [["lapse"], []])

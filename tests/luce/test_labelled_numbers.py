"""A pandas Series is never matched by position against other labels."""

from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr


def test_reinforcement_goes_to_the_action_of_its_name():
    learner = dr.luce.LinearLearner(0.5, pd.Series({"b": 1, "a": 0}))
    assert learner.update(dr.luce.RationalAction(pd.Series({"a": 1, "b": 3}))).scores == {"a": 0.5, "b": 2}


def test_features_in_another_order_are_refused():
    weights, observed = pd.Series({"a": 1, "b": 2}), pd.Series({"b": 1, "a": 0})
    with pytest.raises(dr.InputError, match="another order"):
        dr.sga_update(weights, 0.1, observed, 0)
    assert dr.sga_update(weights, 0.1, observed[weights.index], 0) == pytest.approx([1, 2.1])


def test_a_curve_never_replaces_its_outcomes(deltarule):
    Path("o.csv").write_text("1\n0\n")
    assert deltarule("curves", "--outcomes", "o.csv", "--out", "o.csv", "--force")[0] == 2
    assert Path("o.csv").read_text() == "1\n0\n"

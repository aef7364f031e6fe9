"""A model that does no better than chance is the first thing that the summary and the report say."""

import re

import numpy as np
import pytest
from misread_studies import change_sides, give_away

import deltarule as dr


@pytest.mark.parametrize("method", ["em", "map", "ml"])
def test_inverted_rewards(method, table, tmp_path):
    trials = table("word-reward-inverted")
    fit = dr.fit("delta", trials.assign(feedback=trials["feedback"] == "wrong"), method)
    first = " ".join(fit.summary().split("\n\n")[0].split())
    assert "no better than chance" in first
    assert f"chance {len(trials) * np.log(0.5):.1f}" in first
    assert "wrong way round" in first
    assert fit.summary().count("predicts the choices") == 1
    fit.report(tmp_path / "report.html")
    assert "no better than chance" in re.search(r"<li>(.*?)</li>", (tmp_path / "report.html").read_text("utf-8"))[1]


def test_a_pooled_fit_of_guessers():
    trials = give_away(0, inverse_temperature=0)[["subject", "choice", "reward"]]
    assert dr.fit("delta", trials).summary().startswith("! The model predicts the choices no better than chance")


@pytest.mark.parametrize("method", ["em", "map"])
def test_learners_get_no_such_warning(method):
    trials = give_away(0, inverse_temperature=2)[["subject", "choice", "reward"]]
    assert "chance" not in dr.fit("delta", trials, method).summary()


def test_chance_counts_the_options_on_offer_and_the_scored_trials():
    trials, right = change_sides(0, inverse_temperature=0)
    fit = dr.fit("delta", dr.read(trials.assign(y2=trials.index % 4), unscored="y2 == 0", **right), "map")
    assert f"chance {0.75 * len(trials) * np.log(0.5):.1f}" in fit.warnings[0]


def test_the_report_counts_the_files(tmp_path):
    (folder := tmp_path / "Smith and Jones").mkdir()
    for subject, trials in give_away(0, 5)[["subject", "choice", "reward"]].groupby("subject"):
        trials.to_csv(folder / f"p{subject}.csv", index=False)
    dr.fit("delta", folder, "map").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "p0.csv, p1.csv, p2.csv and 2 more" in page
    assert "Smith" not in page

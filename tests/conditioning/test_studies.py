"""Fits, the table of phenomena for a user's model, and the reports."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import deltarule as dr

RESPONSE = {"baseline": 10, "sensitivity": 80, "noise": 4}
MINE = """
import deltarule as dr

class Separate(dr.Model):
    rate = dr.Param(0, 1)
    strength = dr.State(0.0, per="cue")

    def step(self, trial):
        self.strength += self.rate * trial.cues * (trial.reward - self.strength)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("unique_cue", {"salience": 0.2, "configural_salience": 0.15}),
        ("van_hamme_wasserman", {"salience": 0.2, "absent_salience": -0.08}),
        ("pearce", {"learning_rate": 0.25}),
        ("kalman_conditioning", {"prior_variance": 0.3, "diffusion_variance": 0.02}),
        ("temporal_difference", {"learning_rate": 0.15}),
    ],
)
def test_a_hierarchical_fit_recovers_the_group(model, truth):
    trials = dr.simulate(model, "conditioning", truth | RESPONSE, subjects=8)
    medians = dr.fit(model, trials).group.query("term == 'median'").set_index("parameter")["estimate"]
    found = {name: medians.filter(regex=f"^{name}").mean() for name in truth}
    assert found == approx(truth, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("mackintosh", {"learning_rate": 0.3, "attention_rate": 0.2}),
        ("pearce_kaye_hall", {"inhibition_rate": 0.7, "surprise_rate": 0.3}),
        ("le_pelley", {"learning_rate": 0.3, "inhibition_rate": 0.2}),
    ],
)
def test_models_of_attention_are_recovered(model, truth):
    held = {"salience": 0.1} if model == "pearce_kaye_hall" else {"associability": 0.5}
    if model == "le_pelley":
        held |= {"attention_rate": 0.3, "inhibitory_attention_rate": 0.1, "surprise_rate": 0.2}
    trials = dr.simulate(model, "conditioning", truth | held | RESPONSE, subjects=8)
    fit = dr.fit(model, trials, method="map", fixed=held)
    assert fit.subjects[list(truth)].median().to_dict() == approx(truth, rel=0.15)


def test_a_compound_is_one_pattern_however_it_is_spelt():
    data = pd.DataFrame({"subject": 1, "cues": ["AB", "BA", "AB", "A"], "reward": 1, "rating": [1.0, 30, 50, 40]})
    for model, params in (
        ("pearce", {"learning_rate": 0.3}),
        ("unique_cue", {"salience": 0.2, "configural_salience": 0.3}),
    ):
        same = dr.log_likelihood(model, data.replace("BA", "AB"), params | RESPONSE)
        assert dr.log_likelihood(model, data, params | RESPONSE).item() == approx(same.item())


def test_a_user_s_model_gets_a_column(deltarule, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    options = ("--model", "mine.py:Separate", "--model", "rescorla_wagner", "--only", "--param", "rate=0.1")
    status, out, _ = deltarule("phenomena", *options, "--range", "rate=0,0.002", "--out", "table")
    table = pd.read_csv("table/phenomena.csv").set_index(["model", "phenomenon"])
    assert status == 0 and "Separate" in out and "Separate" in (tmp_path / "table/report.html").read_text("utf-8")
    assert table.loc[("Separate", "Acquisition"), "effect"] == approx(1 - 0.9**20)
    assert table.loc[("Separate", "Acquisition"), "share"] == approx(1 - (1 - 0.99 ** (1 / 20)) / 0.002, abs=0.002)
    assert table.xs("Blocking", level=1)["shown"].to_dict() == {"Separate": False, "RW": True}
    assert "--force" in deltarule("phenomena", "--out", "table")[2]
    assert 'Did you mean "rate"' in deltarule("phenomena", *options, "--range", "rat=0,1")[2]


class Overshooting(dr.Model):
    rate = dr.Param(0, 8)
    strength = dr.State(0.0, per="cue")

    def step(self, trial):
        trial.record(correction=self.rate * np.sum(trial.cues))
        self.strength += self.rate * trial.cues * (trial.reward - self.strength @ trial.cues)


def test_samples_that_diverge_are_left_out():
    result = dr.phenomena(Overshooting, only=True, samples=400)
    assert result.table["samples"][[0, 4]].tolist() == [100, 50]
    assert result.effects.isna().all(axis=None) and "diverges" in result.summary()


def test_the_report_has_models_side_by_side(deltarule, tmp_path):
    design = "<b>x: 5A>(US) | !5AB>(US)/5C | 1#B"
    status, out, _ = deltarule("condition", design, "--model", "mackintosh", "--model", "pearce", "--out", "run")
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert status == 0 and "Responses to probes" in out
    assert "<b>x" not in page and "&lt;b&gt;x" in page and page.count("<img") == 4
    assert pd.read_csv("run/pearce/probes.csv")["probe"].tolist() == ["#B"]
    runs = [dr.condition(design, model) for model in ("mackintosh", "le_pelley")]
    panels = runs[0].plot(show="associability", beside=runs[1:]).axes
    assert [panel.lines[0].get_ydata()[0] for panel in panels] == approx([0.4, 0.9])
    with pytest.raises(dr.InputError, match="same design"):
        runs[0].plot(beside=[dr.condition("A+")])


def test_the_command_line_simulates_a_design(deltarule):
    options = ("--task", "conditioning", "--set", "design=2A>B>(US) | 1#A", "--subjects", 1, "--out", "t.csv")
    assert deltarule("simulate", "--model", "temporal_difference", *options)[0] == 0
    table = pd.read_csv("t.csv").fillna(-1)
    assert table[["cues", "reward", "follows"]].to_numpy().tolist() == [["A", 0, 0], ["B", 1, 1]] * 2 + [["A", -1, 0]]

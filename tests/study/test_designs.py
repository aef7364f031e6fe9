"""Group designs as users write them, and what the results then say."""

import re

import numpy as np
import pandas as pd
import pytest

import deltarule as dr


class Level(dr.Model):
    level = dr.Param(None, None)

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 1))


class Line(dr.Model):
    level = dr.Param(None, None)
    slope = dr.Param(None, None)

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level + self.slope * trial.x, 1))


@pytest.fixture(scope="module")
def trials():
    """Patients are higher by 2, and by 2 more on the drug. Nobody's `y` depends on `x` or on `pupil`."""
    rng = np.random.default_rng(0)
    subject, is_on = np.arange(24).repeat(40), np.tile(np.arange(2).repeat(20), 24)
    is_patient = subject % 2
    table = pd.DataFrame({"subject": subject, "x": rng.normal(size=960), "pupil": rng.normal(size=960)})
    return table.assign(
        group=np.where(is_patient, "patient", "control"),
        drug=np.where(is_on, "on", "off"),
        y=2 * is_patient * (1 + is_on) + rng.normal(0, 0.3, 24)[subject] + rng.normal(size=960),
    )


@pytest.fixture(scope="module")
def crossed(trials):
    between = "(level[on][patient] - level[off][patient]) - (level[on][control] - level[off][control])"
    return dr.fit(Level, trials, formulas="level ~ group * drug", estimate=between)


def test_a_formula_does_not_favour_the_model_that_has_its_parameter(trials):
    table = dr.compare(dr.fit([Level, Line], trials.query("drug == 'off'"), formulas="slope ~ group"))
    assert table.index[0] == "Level"
    assert table.loc["Level", "frequency"] > 0.5


def test_a_shared_parameter_keeps_one_value_beside_a_formula(trials):
    fit = dr.fit(Line, trials, formulas="level ~ group", shared="slope")
    assert fit.group.query("parameter == 'slope'")["term"].tolist() == ["median"]
    assert fit.warnings == ()


def test_an_effect_on_a_shared_parameter_gets_a_warning(trials):
    [warning] = dr.fit(Level, trials, formulas="~ group", shared="level").warnings
    assert "intervals are too narrow" in warning


def test_groups_coded_as_numbers_are_pointed_out(trials):
    coded = trials.assign(diagnosis=trials["subject"] % 3 + 1)
    [warning] = dr.fit(Level, coded, formulas="~ diagnosis").warnings
    fit = dr.fit(Level, coded, formulas="~ " + re.search(r"write (\S+)", warning)[1])
    assert fit.warnings == ()
    assert fit.contrasts["contrast"].tolist() == ["2 - 1", "3 - 1", "3 - 2"]


def test_the_advice_on_blinks_keeps_every_trial(trials):
    blinks = trials.assign(pupil=trials["pupil"].mask(trials.index % 10 == 3))
    with pytest.raises(dr.InputError, match="subject's mean") as refusal:
        dr.fit(Level, blinks, formulas="~ pupil")
    data = eval(str(refusal.value).partition(", add ")[2].replace("...", "blinks"))
    means = blinks.groupby("subject")["pupil"].transform("mean")
    assert np.allclose(data.numbers("pupil"), blinks["pupil"].fillna(means))
    assert dr.fit(Level, data, formulas="~ pupil").reading["scored"] == len(trials)


@pytest.mark.parametrize(("task", "inverse_temperature"), [("reversing_bandit", 4), ("short_games", 0.2)])
def test_a_trials_outcome_reaches_learning_but_never_its_choice(task, inverse_temperature):
    """Everyone learns at one rate, whatever the outcome."""
    model = dr.variant("delta", reset="block") if task == "short_games" else "delta"
    played = dr.simulate(model, task, {"learning_rate": 0.4, "inverse_temperature": inverse_temperature}, subjects=15)
    data = dr.read(played.rename(columns={"reward": "points"}), columns={"reward": "points"})
    with pytest.raises(dr.InputError, match='inverse_temperature cannot depend on "points"'):
        dr.fit(model, data, formulas="~ points", ask=False)
    group = dr.fit(model, data, formulas="learning_rate ~ points", ask=False).group
    [effect] = group.query("term == 'points'").itertuples()
    assert effect.parameter == "learning_rate"
    assert effect.lower < 0 < effect.upper


@pytest.mark.parametrize(
    ("column", "reaches_choice"), [("won", False), ("pupil", False), ("noise", True), ("half", True), ("frame", True)]
)
def test_what_goes_with_the_outcome_is_not_added_to_the_choice_unasked(column, reaches_choice):
    rng, truth = np.random.default_rng(0), {"learning_rate": 0.4, "inverse_temperature": 4}
    played = dr.simulate("delta", "reversing_bandit", truth, subjects=15, trials=100)
    noise, is_loss = rng.normal(size=len(played)), rng.random(len(played)) < 0.5
    played = played.assign(won=np.where(played["reward"] > 0, "yes", "no"), pupil=noise + played["reward"], noise=noise)
    played = played.assign(half=played["trial"] > 50, frame=np.where(is_loss, "loss", "gain"))
    if column == "frame":
        played = played.assign(stimulus=played["frame"], reward=played["reward"] - is_loss)
    fit = dr.fit("delta", played, formulas=f"learning_rate ~ {column}", ask=False)
    effects = fit.group[fit.group["term"].str.startswith(column)].set_index("parameter")
    assert ("inverse_temperature" in effects.index) == reaches_choice
    assert effects.loc["learning_rate", "lower"] < 0 < effects.loc["learning_rate", "upper"]


def test_an_empty_cell_is_called_one(trials):
    with pytest.raises(dr.InputError, match=r"group\[T.patient\]:drug\[T.on\] has no trials"):
        dr.fit(Level, trials.query("group == 'control' or drug == 'off'"), formulas="~ group * drug")


def test_an_expression_may_name_its_groups(crossed):
    """The link is the identity, so this difference of differences is the interaction's coefficient."""
    coefficient = crossed.group.set_index("term").loc["group[T.patient]:drug[T.on]"]
    columns = ["estimate", "lower", "upper"]
    assert np.allclose(crossed.estimates[columns], [coefficient[columns].astype(float)])
    assert crossed.estimate("level - level[control]").set_index("group").loc["control", "upper"] == 0


def test_each_cell_has_its_median_and_an_interaction_is_called_one(crossed, trials, tmp_path):
    shown = re.search(r"level\[on\] +patient +(\S+)", crossed.summary())[1]
    assert float(shown) == pytest.approx(trials.query("group == 'patient' and drug == 'on'")["y"].mean(), abs=0.1)
    dr.analyse([crossed], checks=False).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "group and drug interact in level" in page
    assert f"{shown} (" in page


def test_a_fit_in_place_of_parameters_gets_one_line(crossed):
    with pytest.raises(dr.InputError, match=r"^Parameters must be [^\n]*$"):
        dr.simulate("delta", params=crossed)

"""The classical learners as fitted models: their likelihoods, their recovery, and what cannot be identified."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import deltarule as dr
from deltarule.catalogue.models.rescorla_wagner import RescorlaWagner
from deltarule.luce import BetaModel, ChoiceSequence, LinearLearner, MultiplicativeLearner, RationalAction, TrialRecord

DESIGN = "rand/15A+/15BC+/15C- | rand/15A-/15B-/15C+ | rand/15AB+/15AC-/15B+"
SALIENCES = {"salience[A]": 0.3, "salience[B]": 0.1, "salience[C]": 0.2}
RESPONSE = {"baseline": 10, "sensitivity": 80, "noise": 8}
RATING = SALIENCES | RESPONSE


@pytest.fixture(scope="module")
def ratings():
    return dr.simulate("rescorla_wagner", dr.ConditioningTask(DESIGN), RATING, subjects=30)


@pytest.fixture(scope="module")
def choices():
    rng = np.random.default_rng(0)
    paid, chosen = rng.integers(0, 3, (30, 3)), rng.integers(0, 3, 30)
    columns = {"subject": 1, "choice": chosen + 1, "reward": paid[np.arange(30), chosen]}
    return pd.DataFrame(columns | {f"reward_{arm + 1}": paid[:, arm] for arm in range(3)})


def assert_recovered(fit, truth, within, slack=0.0):
    assert fit.settings["unidentified"] == []
    assert fit.subjects[list(truth)].median().to_dict() == approx(truth, rel=within, abs=slack)


@pytest.mark.parametrize("is_full", [True, False])
def test_luce_alpha_is_the_linear_learner(choices, is_full):
    paid = choices.filter(like="reward_").to_numpy()
    paid = paid if is_full else paid * np.eye(3)[choices["choice"] - 1]
    history = map(TrialRecord, choices["choice"] - 1, paid)
    expected = ChoiceSequence(LinearLearner(0.8, [0] * 3), RationalAction([1] * 3), history).log_likelihood
    data = choices.drop(columns="reward") if is_full else choices[["subject", "choice", "reward"]]
    assert dr.log_likelihood("luce_alpha", data, {"retention": 0.8}).item() == approx(expected, rel=1e-12)
    assert dr.interpret("luce_alpha", data, {"retention": 0.8})["log_likelihood"].sum() == approx(expected, rel=1e-12)


def test_luce_alpha_learns_nothing_from_missing_feedback():
    data = pd.DataFrame({"subject": 1, "choice": [1, 2, 1], "reward_1": [np.nan, 3, 0], "reward_2": [np.nan, 0, 0]})
    assert dr.log_likelihood("luce_alpha", data, {"retention": 0.5}).item() == approx(np.log(0.5 * 0.5 * 0.8))


def test_luce_alpha_refuses_a_negative_reward():
    data = pd.DataFrame({"subject": 1, "choice": [1, 2, 1], "reward": [1, -1, 1]})
    with pytest.raises(dr.InputError, match="row 1"):
        dr.fit("luce_alpha", data, method="ml")


@pytest.mark.parametrize("params", [{"learning_rate": 0.1}, {"learning_rate": 0.1, "nonreward_rate": 0.02}])
def test_bush_mosteller_is_the_beta_model(choices, params):
    p, expected = np.ones(3) / 3, 0
    for chosen, reward in zip(choices["choice"] - 1, choices["reward"], strict=True):
        expected += np.log(p[chosen])
        p = BetaModel(0.1 if reward else params.get("nonreward_rate", 0.1)).update(p, chosen)
    data = choices if "nonreward_rate" in params else choices[["subject", "choice"]]
    assert dr.log_likelihood("bush_mosteller", data, params).item() == approx(expected, rel=1e-12)


def test_luce_beta_is_the_multiplicative_learner(choices):
    agent, expected = RationalAction([1] * 3), 0
    for chosen, reward in zip(choices["choice"] - 1, choices["reward"], strict=True):
        expected += agent.log_probability(chosen)
        agent = MultiplicativeLearner(1.3, 0.7).update(agent, chosen, reward > 0)
    found = dr.log_likelihood("luce_beta", choices, {"reward_factor": 1.3, "penalty_factor": 0.7})
    assert found.item() == approx(expected, rel=1e-12)


def test_rescorla_wagner_scores_ratings_and_predictions():
    data = pd.DataFrame({"subject": 1, "cues": ["tone", "tone+light", "light"], "outcome": [1, 1, 0]})
    params = {"salience": {"tone": 0.5, "light": 0.2}, "baseline": -1, "sensitivity": 2}
    levels = -1 + 2 * np.array([0, 0.5, 0.1])
    found = dr.log_likelihood("rescorla_wagner", data.assign(rating=[0, np.nan, 1]), params | {"noise": 1})
    assert found.item() == approx(stats.norm.logcdf(0.5 - levels[0]) + stats.norm.logsf(0.5 - levels[2]))
    answers = dr.read(data.assign(response=["no", "yes", "yes"]))
    for model in ("rescorla_wagner_yes_no", RescorlaWagner().for_data(answers)):
        assert dr.log_likelihood(model, answers, params).item() == approx(-np.log1p(np.exp(levels * [1, -1, -1])).sum())


def test_the_task_puts_subjects_in_groups_and_shuffles_for_each():
    task = dr.ConditioningTask({"a": "2(CS)+ | rand/10(CS)(tone)+/10(tone)-", "b": "3(tone)+"})
    table = dr.simulate("rescorla_wagner_yes_no", task, subjects=3)
    people = [rows for _, rows in table.groupby("subject")]
    assert [(rows["group"].iloc[0], len(rows), rows["reward"].sum()) for rows in people] == [
        ("a", 22, 12),
        ("b", 3, 3),
        ("a", 22, 12),
    ]
    assert people[0]["reward"].tolist() != people[2]["reward"].tolist()
    assert dr.read(table).cue_names() == ("CS", "tone")


def test_ratings_recover_the_saliences(ratings):
    assert_recovered(dr.fit("rescorla_wagner", ratings, method="ml"), RATING, within=0.08)


def test_predictions_recover_the_saliences():
    truth = SALIENCES | {"baseline": -2, "sensitivity": 4}
    trials = dr.simulate("rescorla_wagner_yes_no", dr.ConditioningTask("|".join([DESIGN] * 8)), truth, subjects=30)
    assert_recovered(dr.fit("rescorla_wagner_yes_no", trials, method="ml"), truth, within=0.1)


@pytest.mark.parametrize(
    ("model", "task", "truth"),
    [
        ("luce_alpha", {"full_feedback": True, "reverse_every": 20}, {"retention": 0.8}),
        ("luce_alpha", {"win_rates": [0.5, 0.5]}, {"retention": 0.9}),
        ("bush_mosteller", {}, {"learning_rate": 0.05}),
        ("luce_beta", {"reverse_every": 20}, {"reward_factor": 1.3, "penalty_factor": 0.6}),
    ],
)
def test_choices_recover_luce_s_learners(model, task, truth):
    trials = dr.simulate(model, dr.tasks.Bandit(**task), truth, subjects=60, trials=400)
    assert_recovered(dr.fit(model, trials, method="ml"), truth, within=0.05, slack=0.01)


@pytest.mark.parametrize("method", ["ml", "map"])
def test_salience_times_rate_is_flat_whatever_the_priors(ratings, method):
    fit = dr.fit("rescorla_wagner+learning_rate", ratings.query("subject in ['1', '2', '3']"), method=method)
    flat = [*SALIENCES, "learning_rate"]
    assert fit.settings["unidentified"] == flat
    assert "not identified" in fit.warnings[0] and 'fixed={"learning_rate"' in fit.warnings[0]
    assert fit.subjects[[f"{name}_{end}" for name in flat for end in ("lower", "upper")]].isna().all(axis=None)
    assert fit.group.set_index("parameter").loc[flat, "lower"].isna().all()
    assert fit.subjects["noise_lower"].notna().all()
    assert (fit.subjects["salience[A]"] * fit.subjects["learning_rate"]).median() == approx(0.3, abs=0.06)


def test_holding_the_rate_as_advised_identifies_the_rest(ratings):
    fit = dr.fit("rescorla_wagner+learning_rate", ratings, method="ml", fixed={"learning_rate": 0.5})
    assert_recovered(fit, {name: 2 * value for name, value in SALIENCES.items()}, within=0.08)


def test_two_flat_directions_are_told_apart(ratings):
    fit = dr.fit(
        "rescorla_wagner+learning_rate+extinction_rate+asymptote", ratings.query("subject == '1'"), method="ml"
    )
    scale, rates = (warning for warning in fit.warnings if "not identified" in warning)
    assert scale.startswith("sensitivity and asymptote are") and "Hold asymptote" in scale
    assert rates.startswith("salience[A], salience[B], salience[C], learning_rate and extinction_rate are")


def test_cues_that_always_come_together_are_flat():
    trials = dr.simulate("rescorla_wagner", dr.ConditioningTask("rand/20AB+/5AB-/20C+"), RATING, subjects=3)
    assert dr.fit("rescorla_wagner", trials, method="ml").settings["unidentified"] == ["salience[A]", "salience[B]"]


def test_a_parameter_that_the_data_never_reach_is_named():
    trials = dr.simulate("rescorla_wagner", dr.ConditioningTask("20A+/20B+/20C+"), RATING, subjects=3)
    fit = dr.fit("rescorla_wagner+extinction_rate", trials, method="ml")
    assert fit.settings["unidentified"] == ["extinction_rate"]
    assert "extinction_rate has no effect" in fit.warnings[0]


def test_groups_with_their_own_cues_identify_them_between_them():
    task = dr.ConditioningTask({"a": "20A+ | 20A-", "b": "20B+ | 20B-", "c": "20C+ | 20C-"})
    fit = dr.fit("rescorla_wagner", dr.simulate("rescorla_wagner", task, RATING, subjects=3), method="ml")
    assert fit.settings["unidentified"] == []
    assert fit.subjects.filter(regex=r"salience.*_lower").notna().to_numpy().tolist() == np.eye(3, dtype=bool).tolist()


def test_large_compounds_are_fitted_and_not_called_flat():
    rng, cues = np.random.default_rng(0), list("ABCDEFGHIJ")
    design = "/".join("".join(rng.choice(cues, 6, replace=False)) + rng.choice(["+", "-"]) for _ in range(200))
    truth = {"salience": 0.1, "baseline": 10, "sensitivity": 80, "noise": 3}
    trials = dr.simulate("rescorla_wagner", dr.ConditioningTask(design), truth, subjects=3)
    assert_recovered(dr.fit("rescorla_wagner", trials, method="ml"), {f"salience[{c}]": 0.1 for c in cues}, within=0.15)


def test_cues_that_one_subject_alone_meets_are_not_called_flat():
    designs = {f"group {at}": "rand/50Y+/50Z+" if at == 1 else "rand/50A+/50B+" for at in range(60)}
    trials = dr.simulate("rescorla_wagner", dr.ConditioningTask(designs), {"salience": 0.2} | RESPONSE, subjects=60)
    assert dr.fit("rescorla_wagner", trials, method="map").settings["unidentified"] == []


def test_divergence_elsewhere_does_not_widen_the_flat_direction():
    rng, cues = np.random.default_rng(0), list("ABCDEFGHIJKL")
    design = "/".join("".join(rng.choice(cues, 10, replace=False)) + rng.choice(["+", "-"]) for _ in range(1000))
    trials = dr.simulate("rescorla_wagner", dr.ConditioningTask(design), {"salience": 0.05} | RESPONSE, subjects=1)
    fit = dr.fit("rescorla_wagner+learning_rate", trials, method="ml", starts=2)
    assert fit.settings["unidentified"] == [*(f"salience[{cue}]" for cue in cues), "learning_rate"]


class Sensitive(dr.Model):
    learning_rate = dr.Param(0, 1)
    inverse_temperature = dr.Param(0, None, unit="1/reward")
    sensitivity = dr.Param(0, None)
    value = dr.State(0.0, per="option")

    def step(self, trial):
        choice = trial.choose(self.inverse_temperature * self.value)
        self.value[choice] += self.learning_rate * (self.sensitivity * trial.reward - self.value[choice])


@pytest.mark.parametrize("scale", [1, 1000])
def test_sensitivity_times_temperature_is_flat_at_any_scale_of_reward(scale):
    trials = dr.simulate("delta", "reversing_bandit", {"learning_rate": 0.3, "inverse_temperature": 3}, subjects=5)
    trials["reward"] *= scale
    assert dr.fit(Sensitive, trials, method="map").settings["unidentified"] == ["inverse_temperature", "sensitivity"]
    assert dr.fit("delta", trials, method="map").settings["unidentified"] == []

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deltarule as dr

PARAMS = {"learning_rate": 0.3, "inverse_temperature": 4.0}
AT_RANDOM = {"learning_rate": 0.3, "inverse_temperature": 0.0}


class Reversal(dr.Task):
    options = 2
    good = dr.State(0)

    def step(self, trial):
        choice = trial.response("choice")
        trial.show(reward=trial.bernoulli(0.8 if choice == self.good else 0.2), good=self.good + 1)
        if trial.bernoulli(0.05):
            self.good = 1 - self.good


def test_a_users_task_pays_and_reverses_as_written():
    trials = dr.simulate("delta", Reversal, PARAMS, subjects=200, trials=200)
    paid = trials.groupby(trials["choice"] == trials["good"])["reward"].mean()
    assert paid.to_numpy() == pytest.approx([0.2, 0.8], abs=0.01)
    assert trials.groupby("subject")["good"].diff().abs().mean() == pytest.approx(0.05, abs=0.004)


@pytest.mark.parametrize("more", [{}, {"lapse": 0.3, "stickiness": 1.0}])
def test_choices_follow_the_likelihoods_probabilities(more):
    """If they do, the mean of 1 / probability of what was chosen is the number of options, and the score is 0."""
    params = PARAMS | {"inverse_temperature": 2.0} | more
    trials = dr.simulate("delta", dr.tasks.Bandit([0.2, 0.5, 0.8]), params, subjects=500, trials=100)
    model = "+".join(["delta", *more])
    assert (1 / dr.fit(model, trials, method="ml", fixed=params).trials["probability"]).mean() == pytest.approx(
        3, abs=0.05
    )
    likelihood = dr.Likelihood(model, trials)
    gradients = likelihood.value_and_grad(np.tile([params[name] for name in likelihood.parameters], (500, 1)))[1]
    assert stats.ttest_1samp(gradients, 0).pvalue.min() > 0.001


def test_the_seed_alone_decides_the_trials():
    def run(subjects=600, **options):
        return dr.simulate("delta", "drifting_bandit", PARAMS, subjects, 200, **options)

    pd.testing.assert_frame_equal(run(cores=1), run(cores=2))
    assert run(3)["choice"].tolist() == run()["choice"][:600].tolist()
    assert not run(3).equals(run(3, seed=1))


def test_each_subject_can_have_parameters_of_its_own():
    table = pd.DataFrame({"learning_rate": 0.3, "inverse_temperature": [0.0, 50.0]}, index=["007", "bond"])
    trials = dr.simulate("delta", dr.tasks.Bandit([0, 1]), table, trials=400)
    assert trials.groupby("subject")["reward"].mean().to_dict() == pytest.approx({"007": 0.5, "bond": 1}, abs=0.07)
    drawn = dr.simulate("delta", "bandit", PARAMS | {"learning_rate": dr.Beta(2, 5)}, subjects=500, trials=1)
    assert stats.kstest(drawn["true_learning_rate"], stats.beta(2, 5).cdf).pvalue > 0.001


def test_bandits_reverse_drift_and_pay_as_set():
    task = dr.tasks.Bandit([0, 1], reverse_every=5, payoffs=(-1, 3))
    trials = dr.simulate("delta", task, AT_RANDOM, subjects=3, trials=20)
    assert trials["block"].tolist() == ((trials["trial"] - 1) // 5 + 1).tolist()
    assert trials["reward"].tolist() == np.where((trials["choice"] == 2) == (trials["block"] % 2 == 1), 3, -1).tolist()

    task = dr.tasks.Bandit(means=[10, 20], sd=0, drift=2, full_feedback=True)
    trials = dr.simulate("delta", task, AT_RANDOM, subjects=100, trials=100)
    assert trials.groupby("subject")["reward_2"].diff().std() == pytest.approx(2, rel=0.03)
    assert trials["reward"].equals(trials["reward_1"].where(trials["choice"] == 1, trials["reward_2"]))


def test_a_bandit_follows_a_schedule():
    schedule = pd.DataFrame({"id": [1, 1, 2, 2, 2], "reward_1": [1, 2, 3, 4, 5], "reward_2": [10, 20, 30, 40, 50]})
    trials = dr.simulate("delta", dr.tasks.Bandit(schedule=schedule), AT_RANDOM, subjects=3)
    assert list(trials) == ["subject", "trial", "choice", "reward"]
    assert (trials["reward"] / 10 ** (trials["choice"] - 1)).tolist() == [1, 2, 3, 4, 5, 1, 2]


class Pictures(dr.Task):
    options = ("left", "right")

    def step(self, trial):
        picture = trial.integer(30)
        trial.show(stimulus=picture + 100, frame="gain" if picture < 15 else "loss")
        trial.show(outcome=trial.response() == picture % 2)


def test_the_model_uses_what_was_shown_before_its_response():
    trials = dr.simulate("delta", Pictures, {"learning_rate": 1, "inverse_temperature": 50}, subjects=5, trials=900)
    assert set(trials["choice"]) == {"left", "right"}
    assert (trials["frame"] == "gain").equals(trials["stimulus"] < 115)
    assert trials["outcome"][trials["trial"] > 600].mean() > 0.99


class Offers(dr.Task):
    options = 4

    def step(self, trial):
        left = trial.integer(4)
        trial.show(left=left, right=(left + 1 + trial.categorical([1, 1, 1])) % 4)
        trial.show(state=trial.response() + 1)
        trial.show(reward=trial.response("rating") * 2)


class Rater(dr.Model):
    left, right = dr.Column(levels="option"), dr.Column(levels="option")

    def step(self, trial):
        if trial.has("rating") and not trial.has("absent"):
            trial.choose([0, 100, 200, 300], among=[trial.left, trial.right])
            trial.observe("rating", dr.Normal(trial.state, 1e-9))


def test_several_responses_in_turn_and_options_on_offer():
    trials = dr.simulate(Rater, Offers, {}, subjects=2, trials=50)
    assert trials["choice"].tolist() == trials[["left", "right"]].max(axis=1).tolist()
    assert trials["reward"].to_numpy() == pytest.approx(2 * trials["choice"])


class Seer(dr.Model):
    def step(self, trial):
        trial.choose([0, trial.reward])


class Diverging(dr.Model):
    value = dr.State(1.0, per="option")

    def step(self, trial):
        trial.choose(self.value)
        self.value *= 1e100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dr.simulate(Seer, "bandit", {}), 'depends on the "reward" of the same trial'),
        (lambda: dr.simulate(Rater, "bandit", {}), 'needs a column "left"|waits for'),
        (lambda: dr.simulate(Diverging, "bandit", {}), "cannot play trial 5"),
        (lambda: dr.simulate("delta", "bandit", PARAMS, subjects=0), "subjects is 0"),
        (lambda: dr.simulate("delta", "bandit", PARAMS, 10**6, 10**6), "the most that one simulation runs"),
        (lambda: dr.simulate("delta", "bandid", PARAMS), 'Did you mean "bandit"'),
        (lambda: dr.tasks.Bandit([0.2, 80]), "80; it must be between 0 and 1"),
    ],
)
def test_bad_simulations_are_refused(call, message):
    with pytest.raises(dr.InputError, match=message):
        call()


class Gamble(dr.Task):
    options = ("safe", "risky")

    def step(self, trial):
        trial.show(reward=trial.bernoulli([0.9, 0.1][trial.response()]))


def test_options_keep_their_labels_from_simulation_to_fit_to_check():
    trials = dr.simulate("random", Gamble, {"bias": 0.8}, subjects=10)
    assert trials.groupby("choice")["reward"].mean().to_dict() == pytest.approx({"safe": 0.9, "risky": 0.1}, abs=0.05)
    assert dr.fit("random", trials).group["estimate"][0] == pytest.approx(0.8, abs=0.03)
    for order in (None, ["safe", "risky"]):
        learnt = dr.read(dr.simulate("delta", Gamble, PARAMS, subjects=10), options=order)
        table = dr.predictive_check(dr.fit("delta", learnt), Gamble, simulations=10).table
        share = table[table["check"] == "share of choices"].iloc[0]
        assert share["observed"] == pytest.approx((learnt.table()["choice"] == share["level"]).mean())
        assert share["simulated"] == pytest.approx(share["observed"], abs=0.03)


def test_an_array_gets_a_draw_for_each_entry():
    class Restless(dr.Task):
        means = dr.State(0.0, per="option")

        def step(self, trial):
            trial.show(win=trial.bernoulli([0.25, 0.75]), step=trial.normal(self.means, 1.0))

    trials = dr.simulate("random", Restless, {"bias": 0.5})
    assert (trials["win_1"] > trials["win_2"]).mean() == pytest.approx(0.25 * 0.25, abs=0.006)
    assert trials["step_1"].corr(trials["step_2"]) == pytest.approx(0, abs=0.025)

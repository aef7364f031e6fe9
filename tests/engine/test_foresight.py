"""No model sees the future, whatever its columns are called, and what was on show may be used."""

import numpy as np
import pytest
from support import check_model, random_trials, with_gaps

import deltarule as dr

NUMBERS = {name: lambda rng, n: rng.uniform(0.5, 1, n) for name in ("gain", "loss", "payoff", "stake", "rating", "rt")}
NUMBERS |= {"expectancy": NUMBERS["rating"], "state2": lambda rng, n: rng.integers(1, 3, n)}


def make_trials(options=4):
    return random_trials(
        options=options, subjects=3, trials=60, choice2=lambda rng, n: rng.integers(1, 5, n), **NUMBERS
    )


def make_model(step, **attributes):
    declared = {"rate": dr.Param(0, 1), "value": dr.State(0.0, per="option"), "choice": dr.Column(levels="option")}
    return type("Peek", (dr.Model,), declared | {"step": step} | attributes)


def learn_before_choosing(self, trial):
    self.value *= self.rate
    self.value[trial.choice] += trial.gain - trial.loss
    trial.choose(self.value)


def favour_the_choice(self, trial):
    trial.choose(self.rate * (np.arange(len(self.value)) == trial.choice))


def branch_on_the_choice(self, trial):
    if trial.choice == 0:
        self.value[0] += self.rate
    trial.choose(self.value)


def offer_only_the_choice(self, trial):
    trial.choose(self.rate * self.value, among=[trial.choice])


def offer_the_choice_and_the_next(self, trial):
    trial.choose(self.rate * self.value, among=[trial.choice, (trial.choice + 1) % len(self.value)])


def lapse_by_the_choice(self, trial):
    trial.choose(self.value, lapse=self.rate * (trial.choice == 0))


def use_the_payoff(self, trial):
    choice = trial.choose(self.value * trial.payoff)
    self.value[choice] += self.rate * (trial.payoff - self.value[choice])


def use_the_gain_but_not_the_loss(self, trial):
    choice = trial.choose(self.value * trial.gain)
    self.value[choice] += self.rate * (trial.gain - trial.loss - self.value[choice])


def choose_first_by_the_second_state(self, trial):
    trial.choose(self.rate * (np.arange(len(self.value)) == trial.state2))
    trial.choose(self.value[:4], column="choice2")


def learn_before_predicting(self, trial):
    self.value[0] += self.rate * (trial.reward - self.value[0])
    trial.observe("expectancy", dr.Normal(self.value[0], 1))


def score_only_good_payoffs(self, trial):
    choice = trial.choose(self.value, scored=trial.payoff > 0.7)
    self.value[choice] += self.rate * (trial.payoff - self.value[choice])


def predict_a_rating_from_itself(self, trial):
    trial.choose(self.value)
    trial.observe("rating", dr.Normal(self.rate * trial.rating, 1))


def predict_each_from_the_other(self, trial):
    choice = trial.choose(self.value * trial.rating)
    trial.observe("rating", dr.Normal(self.rate * choice, 1))


def take_the_drift_from_the_time(self, trial):
    trial.observe(("choice", "rt"), dr.Wiener(self.rate / trial.rt, 1), among=[0, 1])


@pytest.mark.parametrize("options", [4, 8])  # in registers, and in memory
@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize(
    ("step", "column"),
    [
        (learn_before_choosing, "choice"),
        (favour_the_choice, "choice"),
        (branch_on_the_choice, "choice"),
        (offer_only_the_choice, "choice"),
        (offer_the_choice_and_the_next, "choice"),
        (lapse_by_the_choice, "choice"),
        (use_the_payoff, "payoff"),
        (use_the_gain_but_not_the_loss, "gain"),
        (choose_first_by_the_second_state, "state2"),
        (learn_before_predicting, "reward"),
        (score_only_good_payoffs, "payoff"),
        (predict_a_rating_from_itself, "rating"),
        (predict_each_from_the_other, "(choice|rating)"),
        (take_the_drift_from_the_time, "(choice|rt)"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_foresight_is_refused(step, column, has_gaps, options):
    trials = with_gaps(make_trials(options), "choice", "payoff", "rating") if has_gaps else make_trials(options)
    with pytest.raises(dr.InputError, match=f'In Peek, the .* depends on the "{column}" of the same trial'):
        dr.Likelihood(make_model(step), trials)


def choose_before_learning(self, trial):
    choice = trial.choose(self.value)
    self.value *= self.rate
    self.value[choice] += trial.gain - trial.loss


def weigh_a_gamble_on_show(self, trial):
    trial.choose([0, trial.gain - self.rate * trial.loss, 0, 0])


def scale_by_the_stake(self, trial):
    choice = trial.choose(trial.stake * self.value)
    self.value[choice] += self.rate * (trial.stake * trial.payoff - self.value[choice])


def rate_the_outcome(self, trial):
    choice = trial.choose(self.value)
    trial.observe("rating", dr.Normal(self.rate * (trial.reward - self.value[choice]), 1))
    self.value[choice] += self.rate * (trial.reward - self.value[choice])


def choose_twice(self, trial):
    first = trial.choose(self.value)
    trial.choose(self.rate * (np.arange(4) == first), column="choice2")


def read_the_offer_from_the_choice(self, trial):
    first = np.where(trial.choice >= 2, 2, 0)
    self.value[trial.choose(self.value, among=[first, first + 1])] += self.rate * trial.payoff


@pytest.mark.parametrize(
    "step",
    [
        choose_before_learning,
        weigh_a_gamble_on_show,
        scale_by_the_stake,
        rate_the_outcome,
        choose_twice,
        read_the_offer_from_the_choice,
    ],
)
def test_what_was_known_may_be_used(step):
    check_model(make_model(step), with_gaps(make_trials(), "choice", "payoff", "rating"))


def test_a_column_can_be_declared_to_be_on_show():
    with pytest.raises(dr.InputError, match=r'on_show = \["payoff"\]'):
        dr.Likelihood(make_model(use_the_payoff), make_trials())
    check_model(make_model(use_the_payoff, on_show=["payoff"]), make_trials())


def test_a_rating_of_cues_comes_before_their_outcome():
    class Early(dr.Model):
        rate = dr.Param(0, 1)
        strength = dr.State(0.0, per="cue")

        def step(self, trial):
            self.strength += self.rate * trial.cues * (trial.reward - self.strength @ trial.cues)
            trial.observe("rating", dr.Normal(self.strength @ trial.cues, 1))

    with pytest.raises(dr.InputError, match='the rating depends on the "reward"'):
        dr.Likelihood(Early, make_trials().assign(cues="AB"))


def test_that_does_not_excuse_a_response():
    with pytest.raises(dr.InputError, match='depends on the "choice"'):
        dr.Likelihood(make_model(learn_before_choosing, on_show=["gain", "loss", "choice"]), make_trials())

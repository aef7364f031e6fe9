"""What cannot be compiled, or would mislead, gets an error with the user's line and the remedy."""

import math
import random
import time

import numpy as np
import pytest
from support import random_trials

import deltarule as dr

TRIALS = random_trials(correct=lambda rng, n: rng.integers(1, 4, n), mood=lambda rng, n: rng.choice(["glad", "sad"], n))
RNG = np.random.default_rng(0)
SEEN = []


def stepping(body):
    class Faulty(dr.Model):
        rate = dr.Param(0, 1)
        value = dr.State(0.0, per="option")
        count = 0
        step = body

    return Faulty


def with_math(self, trial):
    trial.choose(self.value * math.exp(self.rate))


def with_plain_array(self, trial):
    logits = np.zeros(3)
    logits[0] = self.rate
    trial.choose(logits)


def with_own_noise(self, trial):
    trial.choose(self.value + np.random.default_rng().normal())


def with_rare_noise(self, trial):
    if random.random() > 1e-9:
        trial.choose(self.value)


def with_generator(self, trial):
    trial.choose(self.value * (RNG.random() < 2))


def with_clock(self, trial):
    trial.choose(self.value * time.perf_counter_ns())


def with_counter(self, trial):
    self.count += trial.choose(self.value)


def with_list(self, trial):
    SEEN.append(trial.choose(self.value))


def with_raw_comparison(self, trial):
    self.value += trial.choose(self.value) == trial.correct


def with_raw_index(self, trial):
    trial.choose(self.value)
    self.value[trial.correct] += 1


def with_mask(self, trial):
    trial.choose(self.value)
    self.value[0] = np.max(self.value[self.value > self.rate])


def with_many_paths(self, trial):
    trial.choose(self.value)
    for step in range(9):
        if trial.reward * self.value[0] > step:
            self.value[0] += self.rate


def with_endless_loop(self, trial):
    trial.choose(self.value)
    while self.value[0] < self.rate:
        self.value[0] += 0.1


def with_foresight(self, trial):
    trial.choose(self.value * trial.reward)


def with_foresight_in_a_branch(self, trial):
    if trial.reward > 0:
        self.value[0] += self.rate
    trial.choose(self.value)


def with_typo(self, trial):
    choice = trial.choose(self.value)
    self.value[choice] += trial.rewrd


def with_unknown_word(self, trial):
    trial.choose(self.value * (trial.mood == "happy"))


def with_word_as_number(self, trial):
    trial.choose(self.value * trial.mood)


def with_assertion(self, trial):
    trial.choose(self.value)
    assert self.rate > 0.5


def with_wrong_size(self, trial):
    trial.choose([0, self.rate])


def with_unknown_function(self, trial):
    trial.choose(np.nan_to_num(self.value))


def with_caught_error(self, trial):
    try:
        weight = math.exp(self.rate)
    except Exception:
        weight = 0.5
    trial.choose(weight * self.value)


def with_lost_change(self, trial):
    np.asarray(self.value)[trial.choose(self.value)] += 1


def with_isnan(self, trial):
    trial.choose(self.value)
    self.value *= np.isnan(trial.reward)


def with_code_for_index(self, trial):
    self.value += trial.choose(self.value) == 3


def without_a_response(self, trial):
    self.value += trial.reward


def with_changed_parameter(self, trial):
    self.rate *= 0.9


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (with_math, r"np\.exp, not math\.exp.*test_refusals\.py, line \d+: trial\.choose\(self\.value \* math\.exp"),
        (with_plain_array, r"np\.zeros_like.*logits\[0\] = self\.rate"),
        (with_own_noise, r"frozen.*default_rng"),
        (with_rare_noise, r"frozen.*random\.random"),
        (with_generator, r"frozen.*RNG"),
        (with_clock, "something different each time"),
        (with_counter, r"count = dr\.State.*self\.count \+="),
        (with_list, r"changes SEEN.*dr\.State"),
        (with_raw_comparison, r'correct = dr\.Column\(levels="option"\)'),
        (with_raw_index, r"raw column.*dr\.Column"),
        (with_mask, r"np\.where\(mask"),
        (with_many_paths, r"more than 256 paths.*np\.where.*line \d+: if trial\.reward"),
        (with_endless_loop, r"more than 256 paths.*while self\.value"),
        (with_foresight, 'depends on the "reward" of the same trial'),
        (with_foresight_in_a_branch, 'depends on the "reward" of the same trial'),
        (with_typo, r'"rewrd".*"reward"'),
        (with_unknown_word, 'never has the value "happy".*glad and sad'),
        (with_word_as_number, r'"mood": found words.*derive='),
        (with_assertion, r"trial\.require"),
        (with_wrong_size, "among 2 options.*has 3"),
        (with_unknown_function, r"np\.nan_to_num cannot be compiled"),
        (with_caught_error, r"not math\.exp.*weight = math\.exp"),
        (with_lost_change, r"read-only.*np\.asarray"),
        (with_isnan, r'trial\.has\("reward"\)'),
        (with_code_for_index, "never 3: the code 3 is index 2"),
        (without_a_response, "scores nothing"),
        (with_changed_parameter, r"self\.rate, which is not a state"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_refused_with_the_reason(step, message):
    with pytest.raises(dr.InputError, match=f"(?s){message}"):
        dr.Likelihood(stepping(step), TRIALS)


def test_eight_conditions_in_a_row_still_compile():
    def step(self, trial):
        trial.choose(self.value)
        for limit in range(8):
            if trial.reward > limit / 4 - 1:
                self.value[0] += self.rate

    def with_where(self, trial):
        trial.choose(self.value)
        self.value[0] += self.rate * np.sum(trial.reward > np.arange(8) / 4 - 1)

    branching, smooth = (dr.log_likelihood(stepping(body), TRIALS, {"rate": 0.1}) for body in (step, with_where))
    assert branching.to_numpy() == pytest.approx(smooth.to_numpy())


def not_offered(self, trial):
    trial.choose(self.value, among=[0, 1])


def out_of_range(self, trial):
    choice = trial.choose(self.value)
    self.value[choice + 1] += 1


def not_a_number(self, trial):
    trial.choose(np.log(self.value - self.rate))


def impossible_rating(self, trial):
    trial.observe("correct", dr.Bernoulli(self.rate))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (not_offered, r'row \d+: the choice "3" was not on offer'),
        (out_of_range, r"row \d+: IndexError.*self\.value\[choice \+ 1\]"),
        (not_a_number, r'row 0: for subject "s0", Faulty gives no number at rate = 0\.5'),
        (impossible_rating, r'"correct" is [23], but dr\.Bernoulli needs 0 or 1'),
    ],
)
def test_trouble_on_one_trial_names_that_trial(step, message):
    with pytest.raises(dr.InputError, match=f"(?s){message}"):
        dr.log_likelihood(stepping(step), TRIALS, {"rate": 0.5})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rat": 0.5, "inverse_temperature": 1}, 'Did you mean "learning_rate"'),
        ({"learning_rate": 0.5}, "needs a value for inverse_temperature"),
        ({"learning_rate": 1.5, "inverse_temperature": 1}, "1.5; it must be a finite number from 0 to 1"),
        ({"learning_rate": [0.5, 0.2], "inverse_temperature": 1}, "one for each of the 5 subjects"),
        ({"learning_rate": "high", "inverse_temperature": 1}, "give a number"),
    ],
)
def test_bad_parameter_values(params, message):
    with pytest.raises(dr.InputError, match=message):
        dr.log_likelihood("delta", TRIALS, params)

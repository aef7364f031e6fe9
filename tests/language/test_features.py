"""Each part of the language, against a plain loop that says the same."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import check_model, log_softmax, random_trials, with_gaps

import deltarule as dr


def first_subject(table):
    return table[table["subject"] == "s0"].itertuples()


def plain_delta(rows, options, rate, temperature, initial=0, loss=None, lapse=0, sticky=0, forget=0, afresh=()):
    total, values, last, previous = 0.0, {}, np.zeros(options), None
    for row in rows:
        now = [getattr(row, column) for column in afresh]
        if now != previous:
            values, last, previous = {}, np.zeros(options), now
        value = values.setdefault(getattr(row, "stimulus", None), np.full(options, float(initial)))
        if np.isnan(row.choice):
            continue
        choice = int(row.choice) - 1
        total += np.log(
            (1 - lapse) * np.exp(log_softmax(temperature * value + sticky * last))[choice] + lapse / options
        )
        last = np.eye(options)[choice]
        if not np.isnan(row.reward):
            error, own = row.reward - value[choice], rate(row) if callable(rate) else rate
            value += np.where(last, (own if loss is None or error > 0 else loss) * error, forget * (initial - value))
    return total


@pytest.mark.parametrize("stimuli", [0, 3, 40])
def test_delta_with_every_option_and_missing_values(stimuli):
    more = {"stimulus": lambda rng, n: rng.integers(stimuli, size=n)} if stimuli else {}
    table = with_gaps(random_trials(9, 60, **more), "choice", "reward")
    _, theta, values = check_model("delta+initial_value+loss_rate+lapse+stickiness+forgetting", table)
    assert values[0] == pytest.approx(plain_delta(first_subject(table), 3, *theta[0]))


@pytest.mark.parametrize(
    ("reset", "afresh"),
    [(None, ["session"]), ("never", []), ("block", ["session", "block"]), (["session"], ["session"])],
)
@pytest.mark.parametrize("stimuli", [2, 9])
def test_learning_starts_afresh_where_it_should(reset, afresh, stimuli):
    table = random_trials(3, 48, ragged=False, stimulus=lambda rng, n: rng.integers(stimuli, size=n))
    table = table.assign(session=np.arange(144) // 24 % 2, block=np.arange(144) // 8 % 3)
    _, theta, values = check_model("delta+initial_value", dr.read(table, reset=reset))
    assert values[0] == pytest.approx(plain_delta(first_subject(table), 3, *theta[0], afresh=afresh))


def test_a_parameter_differs_between_conditions_while_the_state_carries_on():
    table = random_trials(drug=lambda rng, n: rng.choice(["on", "off"], n))
    likelihood, theta, values = check_model("delta", table, by={"learning_rate": "drug"})
    assert likelihood.parameters == ["learning_rate[off]", "learning_rate[on]", "inverse_temperature"]
    rates = dict(zip(["off", "on"], theta[0], strict=False))
    assert values[0] == pytest.approx(plain_delta(first_subject(table), 3, lambda row: rates[row.drug], theta[0, 2]))


def test_parameters_can_be_held_and_tied():
    table = random_trials()
    model = dr.variant("delta", hold={"inverse_temperature": 2, "forgetting": "learning_rate"})
    likelihood, theta, values = check_model(model, table)
    assert likelihood.parameters == ["learning_rate"]
    assert values[0] == pytest.approx(plain_delta(first_subject(table), 3, theta[0, 0], 2, forget=theta[0, 0]))


class Pairs(dr.Model):
    rate, lambda_ = dr.Param(0, 1), dr.Param(0, None)
    left, right = dr.Column(levels="option"), dr.Column(levels="option")
    value = dr.State(0.0, per="option")

    def step(self, trial):
        choice = trial.choose(self.lambda_ * self.value, among=[trial.left, trial.right])
        other = trial.right if choice == trial.left else trial.left
        self.value[choice] += self.rate * (trial.reward - self.value[choice])
        self.value[other] *= 0.9


@pytest.mark.parametrize("options", [4, 300])
def test_only_the_options_on_offer_compete(options):
    table = random_trials(4, 300, left=lambda rng, n: rng.integers(options, size=n) + 1)
    table["right"] = (table["left"] + np.arange(len(table)) % 3) % options + 1
    table["choice"] = np.where(table["choice"] == 1, table["left"], table["right"])
    likelihood, theta, values = check_model(Pairs, table)
    assert likelihood.parameters == ["rate", "lambda"]
    value, total = np.zeros(options + 1), 0
    for row in first_subject(table):
        other = row.left + row.right - row.choice
        total += log_softmax(theta[0, 1] * value[[row.choice, other]])[0]
        value[row.choice] += theta[0, 0] * (row.reward - value[row.choice])
        value[other] *= 0.9
    assert values[0] == pytest.approx(total)


class TwoStages(dr.Model):
    rate = dr.Param(0, 1)
    first = dr.State(0.0, per="option")
    second = dr.State(0.0, per=("state", "option"))

    def step(self, trial):
        a = trial.choose(self.first, column="choice1")
        b = trial.choose(self.second[trial.state], column="choice2")
        self.first[a] += self.rate * (max(self.second[trial.state]) - self.first[a])
        self.second[trial.state, b] += self.rate * (trial.reward - self.second[trial.state, b])


def test_two_choices_in_a_trial_and_a_bare_missing_code_for_both():
    table = random_trials(
        options=2, choice2=lambda rng, n: rng.choice([1, 2, -1], n), state=lambda rng, n: rng.choice(["x", "y"], n)
    )
    table = table.rename(columns={"choice": "choice1"}).assign(reward=lambda t: np.sign(t["reward"]))
    _, theta, values = check_model(TwoStages, dr.read(table, missing=[-1]))
    first, second, total = np.zeros(2), {"x": np.zeros(2), "y": np.zeros(2)}, 0
    for row in first_subject(table):
        total += log_softmax(first)[row.choice1 - 1]
        if row.choice2 > 0:
            total += log_softmax(second[row.state])[row.choice2 - 1]
            first[row.choice1 - 1] += theta[0, 0] * (second[row.state].max() - first[row.choice1 - 1])
            second[row.state][row.choice2 - 1] += theta[0, 0] * (row.reward - second[row.state][row.choice2 - 1])
    assert values[0] == pytest.approx(total)


class Ratings(dr.Model):
    salience = dr.Param(0, 1, per="cue")
    noise = dr.Param(0, None)
    strength = dr.State(0.0, per="cue")

    def step(self, trial):
        expected = self.strength @ trial.cues
        trial.observe("rating", dr.Normal(expected, self.noise))
        self.strength += self.salience * trial.cues * (trial.reward - expected)


def test_cues_and_a_missing_rating_that_does_not_stop_learning():
    table = random_trials(cues=lambda rng, n: rng.choice(["A", "AB", "B"], n), rating=lambda rng, n: rng.random(n))
    table = with_gaps(table.drop(columns="choice"), "rating", share=0.3)
    likelihood, theta, values = check_model(Ratings, table)
    assert likelihood.parameters == ["salience[A]", "salience[B]", "noise"]
    strength, total = np.zeros(2), 0
    for row in first_subject(table):
        cues = np.array(["A" in row.cues, "B" in row.cues])
        total += np.nan_to_num(stats.norm.logpdf(row.rating, strength @ cues, theta[0, 2]))
        strength += theta[0, :2] * cues * (row.reward - strength @ cues)
    assert values[0] == pytest.approx(total)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (dr.Normal, stats.norm),
        (dr.LogNormal, lambda a, b: stats.lognorm(b, scale=np.exp(a))),
        (dr.Beta, stats.beta),
        (dr.Gamma, lambda a, b: stats.gamma(a, scale=b)),
        (lambda a, b: dr.Exponential(a + b), lambda a, b: stats.expon(scale=a + b)),
        (lambda a, b: dr.HalfNormal(a + b), lambda a, b: stats.halfnorm(scale=a + b)),
        (lambda a, b: dr.HalfCauchy(a + b), lambda a, b: stats.halfcauchy(scale=a + b)),
        (lambda a, b: dr.Bernoulli(a * b), lambda a, b: stats.bernoulli(a * b)),
        (lambda a, b: dr.Bernoulli(logit=a - b), lambda a, b: stats.bernoulli(special.expit(a - b))),
    ],
)
def test_distributions_score_and_draw_as_scipy_does(ours, theirs):
    class Measured(dr.Model):
        a, b = dr.Param(0, None), dr.Param(0, None)

        def step(self, trial):
            trial.observe("y", ours(self.a, self.b))

    reference = theirs(0.6, 0.8)
    drawn = dr.simulate(Measured, dr.Task, {"a": 0.6, "b": 0.8}, subjects=200, trials=100)
    discrete = hasattr(reference, "logpmf") and hasattr(reference.dist, "logpmf")
    if discrete:
        assert stats.binomtest(drawn["y"].sum(), len(drawn), reference.mean()).pvalue > 0.001
    else:
        assert stats.kstest(drawn["y"], reference.cdf).pvalue > 0.001
    _, theta, values = check_model(Measured, drawn[:200], low=0.3)
    fitted = theirs(*theta[0])
    assert values[0] == pytest.approx((fitted.logpmf if discrete else fitted.logpdf)(drawn["y"][:100]).sum())


def model_with(logits=None, **choose):
    class Chooser(dr.Model):
        a, b = dr.Param(0, 1), dr.Param(0, 1)
        table = np.array([[0.5, 1.0, 0.2], [0.1, 0.4, 0.9], [0.3, 0.8, 0.7]])
        v = dr.State([0.3, 0.9, 0.5], per="option")
        last = dr.State(0)

        def step(self, trial):
            given = {name: make(self, trial) for name, make in choose.items()}
            self.last = trial.choose(logits and logits(self, trial), **given)
            self.v[self.last] += self.a * (abs(trial.reward) - self.v[self.last])

    return Chooser


EXPRESSIONS = [
    lambda m, t: m.table @ m.v * m.b + np.dot(m.v, m.table) + m.v.dot(m.table.T),
    lambda m, t: (m.v - m.v.mean()) / np.std(m.v) * m.b + np.var(m.v) * m.v,
    lambda m, t: np.clip(m.v, 0.4, m.b + 0.4) + np.maximum(m.v, m.b) + np.sign(m.v - 0.45),
    lambda m, t: np.array([m.a, 0.0, m.b * m.v[1]]) + np.roll(m.v, 1) + m.v[::-1],
    lambda m, t: [min(m.v), max(m.a, m.b), abs(m.v[0] - m.v[2])],
    lambda m, t: m.b * (np.arange(3) == np.argmax(m.v)) + m.a * (np.arange(3) == m.v.argmin()),
    lambda m, t: m.table[m.last] * m.b + m.table[:, m.last - 1] + np.choose(m.last, [m.a, m.b, 1.0]) * m.v,
    lambda m, t: np.outer(m.v, m.v).sum(axis=0) * m.b + np.diag(m.table) + np.cumsum(m.v),
    lambda m, t: np.concatenate([m.v[:2], [m.b]]) + np.sort(m.v) + (m.v[:, None] * m.table).max(axis=1),
    lambda m, t: special.expit(m.v * m.b) + special.ndtr(m.v) + dr.softmax(m.v) + dr.normal_cdf(m.v * m.a),
    lambda m, t: np.logaddexp(m.v, m.b) + 2**m.v + np.log2(m.v) + np.sin(m.v * m.b) + np.expm1(m.v),
    lambda m, t: m.v * ((m.v[0] > m.a) + (m.v[1] > m.b)) + ((m.v > 0.4) & ~(m.v > 0.8)) + np.any(m.v > 1) * m.v,
    lambda m, t: m.v * (t.index % 3) * m.b + m.v[[2, 0, 1]] + np.ones_like(m.v) * np.prod(m.v) + np.round(m.v, 1),
    lambda m, t: np.where([True, True, t.index >= 0], m.b * m.v, -np.inf),
]


@pytest.mark.parametrize("logits", EXPRESSIONS)
def test_numpy_means_the_same_compiled(logits):
    check_model(model_with(logits), random_trials(3, 20))


def test_scores_follow_the_ratio_rule_and_probabilities_are_taken_as_they_are():
    table = random_trials(1, 4, ragged=False).assign(choice=[1, 2, 3, 1])
    params = {"a": 0, "b": 0.5}
    ratio = dr.log_likelihood(model_with(scores=lambda m, t: m.v), table, params)
    assert ratio.item() == pytest.approx(np.log(np.array([0.3, 0.9, 0.5, 0.3]) / 1.7).sum())
    as_given = dr.log_likelihood(model_with(probabilities=lambda m, t: [0.2, 0.3, m.b]), table, params)
    assert as_given.item() == pytest.approx(np.log([0.2, 0.3, 0.5, 0.2]).sum())
    assert dr.log_likelihood(model_with(scores=lambda m, t: 0 * m.v), table, params).item() == -np.inf


def test_options_in_the_model_fix_the_codes_and_their_order():
    table = random_trials(1, 4, ragged=False).assign(choice=["b", "b", "c", "b"])
    model = model_with(lambda m, t: m.v, options=lambda m, t: ["c", "b", "a"])
    assert dr.log_likelihood(model, table, {"a": 0, "b": 0}).item() == pytest.approx(
        log_softmax([0.3, 0.9, 0.5])[[1, 1, 0, 1]].sum()
    )


class Everyday(dr.Model):
    gain, loss, start = dr.Param(0, 1), dr.Param(0, 1), dr.Param(0, 1)
    value = dr.State(lambda start: start**2, per="option", reset="block")
    count = dr.State(lambda self: self.gain)

    def rate(self, trial, choice):
        return [self.gain, self.loss, 0.5][choice] if trial.frame == "gain" or trial.starts("block") else 0.1

    def step(self, trial):
        choice = trial.choose(self.count * self.value)
        for option in range(3):
            if option == choice and trial.has("reward"):
                self.value[option] += self.rate(trial, choice) * (trial.reward - self.value[option])
        self.count += 0.01
        trial.record(chosen=choice, values=self.value)


def test_helpers_words_lists_loops_and_initial_functions():
    table = with_gaps(
        random_trials(3, 24, ragged=False, frame=lambda rng, n: rng.choice(["Gain", "loss"], n)), "reward"
    )
    table["block"] = np.arange(72) // 8 % 3
    _, theta, values = check_model(Everyday, table)
    gain, loss, start = theta[0]
    total = 0
    for at, row in enumerate(first_subject(table)):
        if at % 8 == 0:
            value = np.full(3, start**2)
        total += log_softmax((gain + 0.01 * at) * value)[row.choice - 1]
        rate = [gain, loss, 0.5][row.choice - 1] if row.frame == "Gain" or at % 8 == 0 else 0.1
        value[row.choice - 1] += rate * np.nan_to_num(row.reward - value[row.choice - 1])
    assert values[0] == pytest.approx(total)


def test_the_trial_table_of_a_fit_is_the_interpreters():
    table = with_gaps(
        random_trials(3, 24, ragged=False, frame=lambda rng, n: rng.choice(["gain", "loss"], n)), "choice"
    )
    table = table.assign(block=1, trial=np.arange(72) % 24).sample(frac=1, random_state=0)
    fit = dr.fit(Everyday, table, method="map")
    expected = dr.interpret(Everyday, table, fit.subjects).drop(columns="log_likelihood")
    assert {"value[1]", "count", "chosen", "values[3]", "probability"} <= set(expected)
    pd.testing.assert_frame_equal(fit.trials[list(expected)], expected, rtol=1e-10)
    assert fit.trials["trial"].tolist() == table["trial"].tolist()


def test_the_interpreter_prints_plain_numbers_on_every_trial(capsys):
    class Talkative(dr.Model):
        value = dr.State(0.0, per="option")

        def step(self, trial):
            choice = trial.choose(self.value)
            self.value[choice] += trial.reward
            print(choice, self.value, f"{trial.reward:.1f}")

    dr.interpret(Talkative, pd.DataFrame({"subject": 1, "choice": [1, 2], "reward": [1, 3]}), {})
    assert capsys.readouterr().out == "0 [1. 0.] 1.0\n1 [1. 3.] 3.0\n"


def test_masks_and_copies_mean_what_they_do_in_numpy():
    class Masking(dr.Model):
        rate, kept = dr.Param(0, 1), dr.Param(0, 1)
        value = dr.State(0.1, per="option")

        def step(self, trial):
            logits = copy.copy(self.value)
            logits[0] += self.rate
            choice = trial.choose(logits)
            others = np.arange(3) != choice
            self.value[others] *= self.kept
            self.value[~others] += self.rate * (trial.reward - self.value[others].mean())
            self.value[self.value > 0.8] = 0.8

    table = random_trials()
    _, theta, values = check_model(Masking, table)
    (rate, kept), value, total = theta[0], np.full(3, 0.1), 0
    for row in first_subject(table):
        total += log_softmax(value + np.array([rate, 0, 0]))[row.choice - 1]
        others = np.arange(3) != row.choice - 1
        value[others] *= kept
        value[~others] += rate * (row.reward - value[others].mean())
        value[value > 0.8] = 0.8
    assert values[0] == pytest.approx(total)


def test_values_that_are_indexed_by_subject_go_to_that_subject():
    table, rates = random_trials(3), pd.Series([0.9, 0.5, 0.1], ["s2", "s1", "s0"])
    expected = dr.log_likelihood("delta", table, {"learning_rate": [0.1, 0.5, 0.9], "inverse_temperature": 2})
    assert dr.log_likelihood("delta", table, {"learning_rate": rates, "inverse_temperature": 2}).equals(expected)
    likelihood = pickle.loads(pickle.dumps(dr.Likelihood("delta", table)))
    assert likelihood.value(pd.DataFrame({"inverse_temperature": 2, "learning_rate": rates})) == pytest.approx(expected)

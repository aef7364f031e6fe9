"""Models without published likelihoods, against plain loops written from their papers' equations."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import log_softmax, random_trials

import deltarule as dr
from deltarule.catalogue.lookup import resolve_model


def one_subject(options=2, **columns):
    return random_trials(1, 60, options, ragged=False, **columns)


def total(model, trials, params, **settings):
    return dr.log_likelihood(resolve_model(model, settings), trials, params).item()


def coins(rng, rows):
    return rng.integers(0, 2, rows)


def pairs(rng, rows):
    return rng.integers(0, 3, rows)


def sometimes(rng, rows):
    return np.where(rng.random(rows) < 0.6, rng.normal(size=rows), np.nan)


def test_random_and_win_stay_lose_shift_have_closed_forms():
    trials = one_subject(reward=coins)
    choice, reward = trials["choice"].to_numpy(), trials["reward"].to_numpy()
    assert total("random", trials, {"bias": 0.3}) == pytest.approx(np.log(np.where(choice == 1, 0.3, 0.7)).sum())
    obeys = (choice[1:] == choice[:-1]) == (reward[:-1] == 1)
    expected = np.log(0.5) + np.log(np.where(obeys, 0.9, 0.1)).sum()
    assert total("win_stay_lose_shift", trials, {"lapse": 0.2}) == pytest.approx(expected)


@given(st.floats(0, 1), st.floats(0, 20), st.floats(0, 1), st.floats(0, 5))
def test_values_from_half_and_the_choice_kernel(rate, beta, kernel_rate, stickiness):
    trials = one_subject(reward=coins)

    def plain(beta, stickiness):
        value, kernel, score = np.full(2, 0.5), np.zeros(2), 0.0
        for choice, reward in zip(trials["choice"] - 1, trials["reward"], strict=True):
            score += log_softmax(beta * value + stickiness * kernel)[choice]
            value[choice] += rate * (reward - value[choice])
            kernel += kernel_rate * (np.eye(2)[choice] - kernel)
        return pytest.approx(score)

    values = {"learning_rate": rate, "inverse_temperature": beta}
    habits = {"kernel_rate": kernel_rate, "stickiness": stickiness}
    assert total("delta_from_half", trials, values) == plain(beta, 0)
    assert total("choice_kernel", trials, habits) == plain(0, stickiness)
    assert total("delta_choice_kernel", trials, values | habits) == plain(beta, stickiness)


def test_confirmation_bias_with_a_kernel_for_each_pair():
    trials = one_subject(stimulus=pairs, forgone_reward=sometimes)
    values, kernels, score = np.zeros((3, 2)), np.zeros((3, 2)), 0.0
    for row in trials.itertuples():
        value, kernel, choice = values[row.stimulus], kernels[row.stimulus], row.choice - 1
        score += log_softmax(2 * value + 0.7 * kernel)[choice]
        error, forgone = row.reward - value[choice], row.forgone_reward - value[1 - choice]
        value[choice] += error * (0.4 if error > 0 else 0.1)
        if not np.isnan(forgone):
            value[1 - choice] += forgone * (0.4 if forgone < 0 else 0.1)
        kernel += 0.3 * (np.eye(2)[choice] - kernel)
    params = {"confirming_rate": 0.4, "disconfirming_rate": 0.1, "inverse_temperature": 2}
    assert total("confirmation_bias", trials, params | {"stickiness": 0.7, "kernel_rate": 0.3}) == pytest.approx(score)


def test_pearce_hall_learns_with_the_associability_from_before_the_trial():
    trials = one_subject(3, reward=coins)
    value, associability, score = np.zeros(3), np.ones(3), 0.0
    for choice, reward in zip(trials["choice"] - 1, trials["reward"], strict=True):
        score += log_softmax(3 * value)[choice]
        error = reward - value[choice]
        value[choice] += 0.6 * associability[choice] * error
        associability[choice] += 0.25 * (abs(error) - associability[choice])
    params = {"learning_rate": 0.6, "inverse_temperature": 3, "associability_rate": 0.25}
    assert total("pearce_hall", trials, params) == pytest.approx(score)


@pytest.mark.parametrize("when", ["never", "before", "after"])
def test_forgetting_of_the_chosen_option(when):
    trials = one_subject(3)
    value, score = np.full(3, 0.2), 0.0
    for choice, reward in zip(trials["choice"] - 1, trials["reward"], strict=True):
        score += log_softmax(2 * value)[choice]
        value += 0.3 * (0.2 - value) * (when == "before")
        value[choice] += 0.5 * (reward - value[choice])
        value += 0.3 * (0.2 - value) * {"never": np.arange(3) != choice, "before": 0, "after": 1}[when]
    params = {"learning_rate": 0.5, "inverse_temperature": 2, "forgetting": 0.3, "initial_value": 0.2}
    assert total("delta", trials, params, forget_chosen=when) == pytest.approx(score)


def test_range_adaptation_with_options_paired_anew():
    rng = np.random.default_rng(4)
    offered = np.array([rng.permutation(6)[:2] + 1 for _ in range(60)])
    trials = one_subject(context=pairs, forgone_reward=sometimes).assign(left=offered[:, 0], right=offered[:, 1])
    trials["choice"] = offered[np.arange(60), trials["choice"] - 1]
    value, high, low, score = np.zeros(7), np.zeros(3), np.zeros(3), 0.0
    for row in trials.itertuples():
        other, at = row.left + row.right - row.choice, row.context
        score += log_softmax(4 * value[[row.choice, other]])[0]
        high[at] += 0.3 * max(np.nanmax([row.reward, row.forgone_reward]) - high[at], 0)
        low[at] += 0.3 * min(np.nanmin([row.reward, row.forgone_reward]) - low[at], 0)
        for option, outcome, rate in ((row.choice, row.reward, 0.5), (other, row.forgone_reward, 0.2)):
            if not np.isnan(outcome):
                value[option] += rate * ((outcome - low[at]) / (1 + high[at] - low[at]) - value[option])
    params = {"learning_rate": 0.5, "forgone_rate": 0.2, "range_rate": 0.3, "inverse_temperature": 4}
    assert total("range_adaptation", trials, params, offered="left,right") == pytest.approx(score)


@pytest.mark.parametrize("prior", [(4.0, 4.0), (4.0, 0.0)])
def test_kalman_exploration_starts_afresh_in_each_block(prior):
    trials = one_subject().assign(block=np.arange(60) // 10)
    probit = bonus = 0.0
    for _, block in trials.groupby("block"):
        mean, variance = np.zeros(2), np.array(prior)
        for arm, reward in zip(block["choice"] - 1, block["reward"], strict=True):
            lead, sd = mean[0] - mean[1], np.sqrt(variance)
            index = 0.3 * lead + 0.2 * (sd[0] - sd[1]) + 0.6 * lead / np.hypot(*sd)
            probit += stats.norm.logcdf(-index if arm else index)
            bonus += log_softmax(1.5 * (mean + 0.4 * sd))[arm]
            gain = variance[arm] / (variance[arm] + 2)
            mean[arm] += gain * (reward - mean[arm])
            variance[arm] *= 1 - gain
    settings = {"prior_variance": prior, "reward_variance": 2}
    weights = {"value_weight": 0.3, "directed_weight": 0.2, "random_weight": 0.6}
    assert total("kalman", trials, weights, **settings) == pytest.approx(probit)
    assert total("kalman_bonus", trials, {"inverse_temperature": 1.5, "bonus": 0.4}, **settings) == pytest.approx(bonus)


def test_the_rlwm_family_learns_from_errors():
    trials = one_subject(3, reward=coins, stimulus=pairs).assign(block=1, set_size=3)
    slow, fast, last, score = np.full((3, 3), 1 / 3), np.full((3, 3), 1 / 3), np.zeros(3), 0.0
    for row in trials.itertuples():
        at, weight = (row.stimulus, row.choice - 1), 0.9 * 2.5 / 3
        policies = [np.exp(log_softmax(8 * (table[at[0]] + 0.1 * last)))[at[1]] for table in (fast, slow)]
        score += np.log(0.95 * np.dot([weight, 1 - weight], policies) + 0.05 / 3)
        fast += 0.2 * (1 / 3 - fast)
        fast[at] += 1 - fast[at] if row.reward else -0.7 * fast[at]
        slow[at] += 0.1 * (1 - slow[at]) if row.reward else 0.5 * 0.1 * (0.25 - slow[at])
        last = np.eye(3)[at[1]]
    params = {"alpha": 0.1, "stickiness": 0.1, "rho": 0.9, "decay": 0.2, "lapse": 0.05, "capacity": 2.5}
    params |= {"inverse_temperature": 8, "memory_error_rate": 0.7, "error_share": 0.5, "error_target": 0.25}
    assert total("rlwm", trials, params) == pytest.approx(score)


def test_a_gaussian_filter_of_four_levels_that_uses_every_earlier_input():
    trials = one_subject(u=coins, y=coins)
    kappa, omega, mean, variance, score = [0.5, 0.8], [-3, -4, -5], np.array([0.5, 1, 1]), np.array([0.1, 1, 1]), 0.0
    for u, y in zip(trials["u"], trials["y"], strict=True):
        score += log_softmax([0, 3 * mean[0]])[y]
        steps = np.exp(np.add(omega, [kappa[0] * mean[1], kappa[1] * mean[2], 0]))
        old, spread, p = mean.copy(), variance + steps, 1 / (1 + np.exp(-mean[0]))
        variance[0] = 1 / (1 / spread[0] + p * (1 - p))
        mean[0] += variance[0] * (u - p)
        for j in (0, 1):
            w, surprise = steps[j] / spread[j], (variance[j] + (mean[j] - old[j]) ** 2) / spread[j] - 1
            variance[j + 1] = 1 / (1 / spread[j + 1] + kappa[j] ** 2 * w * (w + (2 * w - 1) * surprise) / 2)
            mean[j + 1] += variance[j + 1] * kappa[j] * w * surprise / 2
    model = resolve_model("hgf_ibrb", {"L": 4, "input_first": True, "kappa_lower": [0.5, 0], "kappa_upper": [0.5, 2]})
    likelihood = dr.Likelihood(model, trials)
    assert likelihood.parameters == ["kappa[2]", "omega[1]", "omega[2]", "omega[3]", "zeta"]
    assert likelihood.value([[0.8, *omega, 3]]) == pytest.approx([score])


def test_an_arm_that_nobody_chose_still_counts():
    trials = pd.DataFrame({"subject": 1, "choice": [1, 2, 4, 4], "gain": 0, "loss": 0})
    assert total("banditNarm_delta", trials, {"A": 0.5, "tau": 1}) == pytest.approx(4 * np.log(1 / 4))
    assert total("banditNarm_delta", trials, {"A": 0.5, "tau": 1}, Narm=6) == pytest.approx(4 * np.log(1 / 6))


def test_payscale_divides_the_money():
    trials, params = dr.simulate("igt_orl", "iowa_gambling", subjects=1), {"Arew": 0.3, "Apun": 0.1, "K": 1}
    params |= {"betaF": 1, "betaP": -1}
    cents = trials.assign(gain=100 * trials["gain"], loss=-100 * trials["loss"])
    assert total("igt_orl", cents, params, payscale=10_000) == pytest.approx(total("igt_orl", trials, params))


@pytest.mark.parametrize(
    ("name", "column", "recode", "fix"),
    [
        ("prl_fictitious", "outcome", lambda x: (x + 1) // 2, "outcome=2 * (outcome == 1) - 1"),
        ("prl_rp", "outcome", lambda x: (x + 3) // 2, "outcome=(outcome == 2)"),
        ("ts_par7", "reward", lambda x: 2 * x - 1, "reward=(reward == 1)"),
        ("rlwm", "reward", lambda x: 2 * x - 1, "reward=(reward == 1)"),
        ("two_step", "state2", lambda x: x + 1, "state2=(state2 == 3) + 1"),
        ("pearce_hall", "reward", lambda x: 10 * x, "reward=(reward == 10)"),
        ("gng_m1", "outcome", lambda x: x + 1, "outcome=EXPRESSION"),
        ("bandit4arm2_kalman_filter", "outcome", lambda x: x - 50, "outcome=EXPRESSION"),
        ("pstRT_rlddm1", "RT", lambda x: 1000 * x, "RT=EXPRESSION"),
    ],
)
def test_another_coding_is_refused_with_its_line_and_a_fix_that_works(name, column, recode, fix, tmp_path):
    trials = dr.simulate(name, resolve_model(name).usual_task, subjects=2, trials=30)
    trials.assign(**{column: recode(trials[column])}).to_csv(file := tmp_path / "trials.csv", index=False)
    with pytest.raises(dr.InputError, match=rf'trials.csv, line \d+, column "{column}": found') as refusal:
        dr.Likelihood(name, file)
    derive = dict([fix.split("=", 1)])
    assert f"derive={json.dumps(derive)}" in str(refusal.value)
    if "EXPRESSION" not in fix:
        assert dr.Likelihood(name, dr.read(file, derive=derive)).subjects == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("igt_orl", {"payscale": 0}, "payscale is 0; it must be a number above 0"),
        ("ts_par7", {"trans_prob": 70}, "from 0 up to 1"),
        ("banditNarm_lapse", {"Narm": 1}, "Narm"),
        ("hgf_ibrb", {"mu0": [1, 2, 3]}, "has 3 numbers, and needs 2"),
        ("hgf_ibrb", {"kappa_lower": 3}, "above kappa_upper"),
        ("wcs_sql", {"cards": "2rc,5rx"}, '"5rx"'),
        ("delta", {"offered": "left"}, "two or more columns"),
        ("delta", {"forget_chosen": "yes"}, "never, before or after"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(dr.InputError, match=message):
        resolve_model(name, settings)

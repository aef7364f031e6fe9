"""Properties 1 to 28 of docs/theorems.md."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx

import deltarule as dr
from deltarule.luce import BetaModel, ChoiceSequence, LinearLearner, MultiplicativeLearner, RationalAction, TrialRecord

positive = st.floats(1e-3, 1e3)
scores = st.lists(st.just(0.0) | positive, min_size=4, max_size=4).map(np.array)
nonzero = scores.filter(np.any)
tables = st.lists(scores, min_size=1, max_size=3).map(np.array)
distributions = nonzero.map(lambda v: v / v.sum())
rates = st.floats(0.01, 0.99)
actions = st.integers(0, 3)
subsets = st.lists(actions, min_size=1, unique=True)
steps = st.integers(0, 40)
histories = st.lists(st.builds(TrialRecord, actions, scores), max_size=5)
OUT_OF_RANGE = [0, 1, -0.1, 1.5, math.nan, "0.5"]


def close(expected, rel=1e-12):
    return approx(expected, rel=rel, abs=1e-300)


def stepped(learner, agent, n):
    for _ in range(n):
        agent = learner.update(agent)
    return agent


@given(st.lists(st.floats(0, allow_infinity=False), min_size=1, max_size=6))
def test_01_probabilities_lie_between_0_and_1(v):
    policy = RationalAction(v).policy
    assert ((policy >= 0) & (policy <= 1)).all()


@pytest.mark.parametrize("bad", [-1e-9, math.nan, math.inf])
def test_01_bad_scores_are_refused_by_position(bad):
    with pytest.raises(dr.InputError, match=r"scores\[1\] is .*at least 0"):
        RationalAction([1, bad])


@given(st.lists(st.floats(0, allow_infinity=False), min_size=1, max_size=6).filter(any))
def test_02_probabilities_sum_to_1_even_where_the_total_overflows(v):
    assert RationalAction(v).policy.sum() == close(1)


def test_03_a_zero_total_gives_zeros_and_cannot_be_sampled():
    agent = RationalAction([[1, 3], [0, 0]])
    assert agent.policy.tolist() == [[0.25, 0.75], [0, 0]]
    assert agent.log_probability(0, state=1) == -math.inf
    with pytest.raises(dr.InputError, match="state 1"):
        agent.sample(np.random.default_rng(0), state=1)


@given(scores, subsets)
def test_04_odds_do_not_depend_on_the_other_actions(v, subset):
    products = np.outer(RationalAction(v).restricted(subset).policy, v[subset])
    assert products == close(products.T)


@given(scores, subsets, st.integers(1, 4))
def test_05_choice_axiom(v, outer, size):
    inner = outer[:size]
    assume(v[inner].any())
    wide = RationalAction(v).restricted(outer).policy[:size]
    assert wide == close(RationalAction(v).restricted(inner).policy * wide.sum())


@given(tables, positive)
def test_06_ratio_scale(v, factor):
    assert RationalAction(v * factor).policy == close(RationalAction(v).policy)


@given(st.lists(st.floats(-20, 20), min_size=1, max_size=5).map(np.array), st.floats(-1000, 1000))
def test_07_exponential_scores_give_the_softmax(u, shift):
    assert RationalAction(np.exp(u)).policy == close(np.exp(u) / np.exp(u).sum())
    assert RationalAction.from_log_scores(u + shift).policy == close(dr.softmax(u), 1e-9)


@pytest.mark.parametrize("u", [(1000, 1001), (-1001, -1000)])
def test_07_far_from_zero(u):
    assert RationalAction.from_log_scores(u).policy == approx([0.268941, 0.731059], abs=1e-6)


@pytest.mark.parametrize("retention", OUT_OF_RANGE)
def test_08_retention_is_strictly_between_0_and_1(retention):
    with pytest.raises(dr.InputError, match=r"retention is .*above 0 and below 1"):
        LinearLearner(retention, [1, 0])


def test_08_negative_reinforcement_is_refused():
    with pytest.raises(dr.InputError, match=r"reinforcement\[1\] is -1"):
        LinearLearner(0.5, [1, -1])


@given(rates)
def test_09_the_learning_rate_is_the_complement(retention):
    assert 0 < LinearLearner(retention, [1]).learning_rate == 1 - retention < 1


def test_09_retention_is_what_is_kept():
    for learner in (LinearLearner(0.9, [1]), LinearLearner(reinforcement=[1], learning_rate=0.1)):
        assert learner.update(RationalAction([0])).scores == close([0.1])
    with pytest.raises(dr.InputError, match="one of retention and learning_rate"):
        LinearLearner(0.9, [1], learning_rate=0.1)


@given(rates, scores, tables)
def test_10_scores_stay_non_negative(retention, r, v):
    assert (LinearLearner(retention, r).update(RationalAction(v)).scores >= 0).all()


@given(rates, scores, scores, subsets)
def test_11_a_step_keeps_the_choice_axiom(retention, r, v, subset):
    agent, new = LinearLearner(retention, r).update(RationalAction(v)), retention * v + (1 - retention) * r
    assert agent.policy == close(new / (new.sum() or 1))
    assert agent.policy[subset] == close(agent.restricted(subset).policy * agent.policy[subset].sum())


@given(rates, scores, tables, steps)
def test_12_iteration(retention, r, v, n):
    learner, agent = LinearLearner(retention, r), RationalAction(v)
    assert (learner.iterate(agent, 0).scores == v).all()
    assert learner.iterate(agent, n + 1).scores == close(learner.update(learner.iterate(agent, n)).scores, 1e-9)
    assert (learner.iterate(agent, n).scores >= 0).all()
    assert (agent.scores == v).all()


@given(rates, scores, tables, steps)
def test_13_closed_form(retention, r, v, n):
    learner, agent = LinearLearner(retention, r), RationalAction(v)
    expected = close(retention**n * v + (1 - retention**n) * r, 1e-9)
    assert stepped(learner, agent, n).scores == expected
    assert learner.closed_form(agent, n).scores == expected


def test_13_example():
    agent = LinearLearner(0.9, [4, 0]).iterate(RationalAction([1, 3]), 10)
    assert agent.scores == approx([2.953965, 1.046035], abs=1e-6)


@given(rates, scores, scores, steps)
def test_14_convergence_is_geometric(retention, r, v, n):
    learner, agent = LinearLearner(retention, r), RationalAction(v)
    assert abs(stepped(learner, agent, n).scores - r) == approx(retention**n * abs(v - r), rel=1e-9, abs=1e-10)
    assert (learner.iterate(agent, 10**9).scores == r).all()
    assert (learner.limit(agent).scores == r).all()


@given(rates, nonzero, nonzero, steps)
def test_15_the_policy_comes_to_match_the_reinforcement(retention, r, v, n):
    agent = RationalAction(v)
    assert LinearLearner(retention, r).iterate(agent, 10**4).policy == approx(r / r.sum(), abs=1e-12)
    starved = LinearLearner(retention, np.zeros(4))
    assert starved.iterate(agent, n).policy == close(v / v.sum())
    assert not starved.iterate(agent, 10**6).policy.any()


@given(rates, scores, scores)
def test_16_a_step_is_the_delta_rule(retention, r, v):
    assert LinearLearner(retention, r).update(RationalAction(v)).scores == close(v + (1 - retention) * (r - v))


@given(st.floats(0.01, 0.49), st.floats(0.01, 0.49), positive, st.integers(1, 40))
def test_16_a_compound_s_total_strength_is_a_linear_learner(a, b, asymptote, n):
    run = dr.condition(f"{n}AB+", params={"salience": {"A": a, "B": b}, "asymptote": asymptote})
    agent = LinearLearner(1 - a - b, [asymptote]).iterate(RationalAction([0]), n)
    assert run.final.to_numpy().sum() == close(agent.total, 1e-9)


@pytest.mark.parametrize("rate", OUT_OF_RANGE)
def test_17_the_rate_is_strictly_between_0_and_1(rate):
    with pytest.raises(dr.InputError, match="rate is"):
        BetaModel(rate)


@pytest.mark.parametrize("chosen", [2, -1, 0.5, "a"])
def test_17_the_chosen_action_must_exist(chosen):
    with pytest.raises(dr.InputError, match="no action"):
        BetaModel(0.1).update([0.5, 0.5], chosen)


@given(rates, scores, actions)
def test_18_probabilities_stay_non_negative(rate, p, chosen):
    assert (BetaModel(rate).update(p, chosen) >= 0).all()


@given(rates, scores, distributions, actions)
def test_19_the_sum_moves_towards_1(rate, anything, p, chosen):
    assert BetaModel(rate).update(p, chosen).sum() == close(1)
    assert BetaModel(rate).update(anything, chosen).sum() == close((1 - rate) * anything.sum() + rate)


@given(rates, distributions, actions, steps)
def test_20_repeated_choice(rate, p, chosen, n):
    model, now = BetaModel(rate), p
    for _ in range(n):
        now = model.update(now, chosen)
    assert now[chosen] == close(1 - (1 - rate) ** n * (1 - p[chosen]), 1e-9)
    assert model.iterate(p, chosen, n) == approx(now, abs=1e-12)


def test_21_the_linear_operator_does_not_commute_with_restriction():
    model, p = BetaModel(0.1), [0.5, 0.3, 0.2]
    assert model.update(p, 0) == close([0.55, 0.27, 0.18])
    assert RationalAction(model.update(p, 0)).restricted([0, 1]).policy[0] == approx(0.670732, abs=1e-6)
    assert model.update(RationalAction(p).restricted([0, 1]).policy, 0)[0] == close(0.6625)


def test_22_its_order_matters():
    model, p = BetaModel(0.1), {"a": 0.5, "b": 0.5}
    assert model.update(model.update(p, "a"), "b")["a"] == close(0.495)
    assert model.update(model.update(p, "b"), "a")["a"] == close(0.505)


@given(positive, nonzero, subsets)
def test_23_multiplying_commutes_with_restriction(factor, v, subset):
    learner, agent, chosen = MultiplicativeLearner(factor), RationalAction(v), subset[0]
    after, p = learner.update(agent, chosen), v / v.sum()
    assert after.restricted(subset).policy == close(learner.update(agent.restricted(subset), 0).policy)
    assert after.policy == close(p * factor ** (np.arange(4) == chosen) / (1 + (factor - 1) * p[chosen]), 1e-11)
    assert ((after.scores == 0) == (v == 0)).all()


def test_23_example():
    assert MultiplicativeLearner(2).update(RationalAction([0.5, 0.3, 0.2]), 0).policy == close([2 / 3, 0.2, 2 / 15])


@given(scores, st.lists(st.tuples(actions, st.booleans()), max_size=12))
def test_24_its_order_does_not_matter(v, trials):
    learner, expected = MultiplicativeLearner(1.7, 0.6), v.copy()
    for chosen, rewarded in trials:
        expected[chosen] *= 1.7 if rewarded else 0.6
    for order in (trials, sorted(trials)):
        agent = RationalAction(v)
        for chosen, rewarded in order:
            agent = learner.update(agent, chosen, rewarded)
        assert agent.scores == close(expected, 1e-9)


def test_24_many_rewards_do_not_overflow():
    learner, agent = MultiplicativeLearner(2), RationalAction([1, 1])
    for _ in range(10_000):
        agent = learner.update(agent, 0)
    assert agent.policy.tolist() == [1, 0]
    assert agent.log_probability(1) == close(-10_000 * math.log(2), 1e-9)
    assert learner.iterate(agent, 1, 10_000).policy == approx([0.5, 0.5])


@given(rates, scores, scores, st.lists(actions, max_size=8))
def test_25_constant_reinforcement_ignores_the_choices(retention, r, v, choices):
    learner, n = LinearLearner(retention, r), len(choices)
    replayed = ChoiceSequence(learner, RationalAction(v), [TrialRecord(chosen, r) for chosen in choices])
    assert replayed.at(n).scores == close(retention**n * v + (1 - retention**n) * r, 1e-9)


@given(rates, scores, scores, histories)
def test_26_every_trial_s_policy_is_normalised(retention, r, v, history):
    learner = LinearLearner(retention, r)
    sequence = ChoiceSequence(learner, RationalAction(v), history)
    for n in range(len(history) + 1):
        assert sum(sequence.probability(n, action) for action in range(4)) == close(float(sequence.at(n).total > 0))
        constant = learner.iterate(RationalAction(v), n)
        assert constant.policy.sum() == close(float(constant.total > 0))


@given(rates, scores, histories)
def test_27_replay(retention, v, history):
    n = len(history)
    received = sum(retention ** (n - i) * record.reinforcement for i, record in enumerate(history, start=1))
    sequence = ChoiceSequence(LinearLearner(retention, [9] * 4), RationalAction(v), history)
    assert sequence.at(n).scores == close(retention**n * v + (1 - retention) * received, 1e-9)


def test_27_and_28_example():
    history = [TrialRecord(0, [2, 0]), TrialRecord(1, [0, 4])]
    sequence = ChoiceSequence(LinearLearner(0.5, [1, 1]), RationalAction([1, 1]), history)
    assert [sequence.at(n).scores.tolist() for n in (1, 2)] == [[1.5, 0.5], [0.75, 2.25]]
    assert sequence.log_likelihood == approx(-2.079442, abs=1e-6)
    with pytest.raises(dr.InputError, match="trial is 3"):
        sequence.at(3)
    with pytest.raises(dr.InputError, match="reinforcement"):
        TrialRecord(0, [-1, 0])


@given(rates, st.lists(positive, min_size=4, max_size=4).map(np.array), histories)
def test_28_each_choice_is_scored_before_its_update(retention, v, history):
    sequence, expected = ChoiceSequence(LinearLearner(retention, [0] * 4), RationalAction(v), history), 0
    for record in history:
        expected += math.log(v[record.chosen] / v.sum())
        v = retention * v + (1 - retention) * record.reinforcement
    assert sequence.log_likelihood == approx(expected, rel=1e-9, abs=1e-12)


def test_named_actions_are_matched_by_name():
    agent = LinearLearner(0.5, {"right": 0, "left": 4}).update(RationalAction({"left": 2, "right": 2}))
    assert agent.scores == {"left": 3, "right": 1}
    rng = np.random.default_rng(0)
    assert np.mean([agent.sample(rng) == "left" for _ in range(1000)]) == approx(0.75, abs=0.05)
    with pytest.raises(dr.InputError, match="2 actions"):
        LinearLearner(0.5, [1]).update(agent)

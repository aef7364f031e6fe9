"""The ceiling's network against plain NumPy, its gradient against differences, and its inputs against the future."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deltarule as dr
from deltarule.study.ceiling.choices import read_choices
from deltarule.study.ceiling.inputs import Encoding
from deltarule.study.ceiling.training import load_sessions


def make_choices(kind):
    """Three subjects with sessions of unequal length, missed trials, and trials without feedback."""
    rng, count = np.random.default_rng(1), 180
    table = pd.DataFrame({"subject": np.arange(count) // 60, "session": np.cumsum(rng.random(count) < 0.05)})
    table["reward"] = np.where(rng.random(count) < 0.1, np.nan, rng.normal(3, 2, count))
    if kind == "stimuli":
        table = table.assign(stimulus=rng.integers(0, 20, count), choice=rng.integers(1, 3, count).astype(float))
    else:  # the second slot may be empty, or repeat the first
        left, right = rng.integers(1, 6, count), rng.choice([1, 2, 3, 4, 5, np.nan], count)
        choice = np.where((rng.random(count) < 0.5) | np.isnan(right), left, right)
        table = table.assign(left=left, right=right, choice=choice, forgone_reward=rng.normal(3, 2, count))
    table.loc[rng.random(count) < 0.05, "choice"] = np.nan
    return read_choices(dr.read(table, offered="left,right" if kind == "offers" else None))


def run_in_numpy(network, weights, traits, columns, trials):
    """The equations of the network's docstring, for one session."""
    matrices, shape = {}, network.shape
    for name, (outputs, inputs) in network.layers.items():
        own, weights = np.split(weights, [outputs * (inputs + 1)])
        matrices[name] = own.reshape(outputs, -1)

    def layer(name, *inputs):
        return matrices[name] @ np.hstack([*inputs, 1])

    def squash(x):
        return x / np.hypot(1, x)

    def read(prefix):
        return np.array([column[trial] for name, column in columns.items() if name.startswith(prefix)])

    table, context, last, surprise, scores = {}, np.zeros(4), np.zeros(shape.slots), 0.0, []
    for trial in trials:
        items = list(read("row")) if shape.has_offers else [(*read("row"), slot) for slot in range(shape.slots)]
        memory = np.array([table.get(item, np.zeros(shape.memory)) for item in items])
        hidden = squash(layer("hidden", context, read("clue"), traits, last[1:], last @ memory, surprise))
        context = context + (1 + squash(layer("context_gate", hidden))) / 2 * (hidden[:4] - context)
        logits = np.column_stack([memory, last, read("share")]) @ layer("readout", hidden)
        logits += np.append(0, layer("slot_bias", hidden)) + (layer("item_bias")[items] if shape.names_rows else 0)
        offered, choice = logits + (read("offset") if shape.has_offers else 0), columns["choice"][trial]
        scores.append(0 if columns["unscored"][trial] else offered[choice] - np.logaddexp.reduce(offered))
        last, surprise = np.eye(shape.slots)[choice], squash((logits[choice] - logits.mean()) / 2)
        for slot, item in enumerate(items):
            if slot == choice:
                inputs = memory[slot], np.delete(memory, slot, axis=0).mean(axis=0), hidden, read("outcome")
                gate, target = layer("chosen_gate", *inputs), squash(layer("chosen_target", *inputs))
            else:
                gate, target = (
                    layer("unchosen_gate", hidden, read("outcome")),
                    layer("unchosen_target", read("outcome")),
                )
            table[item] = memory[slot] + (1 + squash(gate)) / 2 * (target - memory[slot])
    return scores


@pytest.fixture(scope="module", params=["stimuli", "offers"])
def choices(request):
    return make_choices(request.param)


@pytest.mark.slow
def test_the_compiled_network_and_its_gradient_are_those_of_its_equations(choices):
    rng, encoding = np.random.default_rng(0), Encoding.choose(choices, np.ones(len(choices), bool))
    sessions, columns = load_sessions(choices, encoding, True), encoding.encode(choices, True)[0]
    everyone = rng.permutation(len(sessions.subject))
    assert len(everyone) > 8 and len(everyone) % 8  # a full vector of sessions, and one with spare lanes
    weights, traits = rng.normal(0, 0.5, sessions.compiled.n_weights), rng.normal(size=(len(everyone), 4))

    def score_in_numpy(weights, traits, lengths):
        trials = [range(sessions.offsets[at], sessions.offsets[at] + lengths[at]) for at in everyone]
        runs = zip(traits, trials, strict=True)
        return np.concatenate([run_in_numpy(sessions.network, weights, own, columns, span) for own, span in runs])

    lengths = np.diff(sessions.offsets)
    expected = score_in_numpy(weights, traits, lengths)
    assert sessions.make_batch(everyone).score(weights, traits) == pytest.approx(expected, abs=1e-11)

    lengths = np.maximum(lengths - 3, 1)
    gradient, own_gradient = sessions.make_batch(everyone, lengths).differentiate(weights, traits)
    along, own_along = 1e-6 * rng.normal(size=weights.shape), 1e-6 * rng.normal(size=traits.shape)
    up, down = (score_in_numpy(weights + sign * along, traits + sign * own_along, lengths).sum() for sign in (1, -1))
    assert gradient @ along + (own_gradient * own_along).sum() == pytest.approx((up - down) / 2, rel=1e-6)


@given(st.integers(0, 160))
def test_what_is_known_at_a_choice_does_not_depend_on_it_or_on_anything_later(choices, trial):
    encoding, later = Encoding.choose(choices, np.ones(len(choices), bool)), np.arange(len(choices)) >= trial
    other = np.where(choices.offered[:, 0] == choices.option, choices.offered[:, 1], choices.offered[:, 0])
    changed = replace(
        choices,
        option=np.where(later & (other >= 0), other, choices.option),
        reward=np.where(later, -choices.reward, choices.reward),
        forgone_reward=np.where(later, np.nan, choices.forgone_reward),
    )
    before, after = (encoding.encode(own, False)[0] for own in (choices, changed))
    assert (before["choice"] != after["choice"]).any()
    for name in (name for name in before if not name.startswith(("choice", "outcome"))):
        assert (before[name][: trial + 1] == after[name][: trial + 1]).all(), name

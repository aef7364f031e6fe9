"""Combinations of mechanisms, against one plain loop that states them all, and against the catalogue."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import as_table, check_model, interpreted_totals, log_softmax, random_trials, with_gaps

import deltarule as dr
from deltarule.catalogue.mechanisms.library import MECHANISMS, find_conflict

IDLE = {"kernel_rate": 0.5, "habit_rate": 0.1, "trace_rate": 0.5, "slow_learning_rate": 0.1}
IDLE |= {"switch_rate": 0.5, "richness_rate": 0.5, "earnings_decay": 0.1}
ON_ANY_TASK = [
    name
    for name in MECHANISMS
    if name not in ("range_adaptation", "forgone_rate", "forgone_loss_rate", "side_bias", "key_stickiness")
]


def score_plainly(rows, given, options, usual, span):
    """One person's log-likelihood. A parameter that is not given does nothing."""

    def p(name):
        return given.get(name, IDLE.get(name, 0.0))

    def start():
        names = ["earned", "slow", "trace", "last", "kernel", "habit", "gain", "before", "taught", "chosen", "passed"]
        fresh = {name: np.zeros(options) for name in names}
        return fresh | {"value": np.full(options, p("initial_value")), "attention": np.ones(options), "run": 0}

    memories, total = {}, 0.0
    key, richness, switching, count = np.zeros(options), 0.0, 0.0, 0
    for row in rows.to_dict("records"):
        if np.isnan(row["choice"]):
            continue
        m, c, reward = memories.setdefault(row.get("stimulus"), start()), int(row["choice"]) - 1, row["reward"]
        offered = [int(row["left"]) - 1, int(row["right"]) - 1] if "left" in row else list(range(options))
        stay = p("stickiness") + p("richness_weight") * richness - p("switch_weight") * switching
        stay += p("run_weight") * np.log(1 + m["run"])
        logits = [
            p("inverse_temperature") * m["value"][k]
            + p("slow_value_weight") * m["slow"][k]
            + p("trace_weight") * m["trace"][k]
            + p("earnings_weight") * m["earned"][k] / 10
            + stay * m["last"][k]
            + p("key_stickiness") * key[k]
            + p("kernel_weight") * m["kernel"][k]
            + p("habit_weight") * m["habit"][k]
            + p("win_stay") * m["gain"][k]
            + p("two_back") * m["before"][k]
            + p(f"bias[{k + 1}]")
            + p("side_bias") * (k == offered[0])
            + p("uncertainty_bonus") / (1 + m["chosen"][k]) ** 0.5
            + p("neglect_bonus") * np.log(1 + m["passed"][k])
            + p("cycling") * m["last"][k - 1]
            for k in offered
        ]
        chance = np.exp(log_softmax(np.array(logits) * ((count + 1) / 10) ** (p("settling") / 10)))[offered.index(c)]
        total += np.log((1 - p("lapse")) * chance + p("lapse") / len(offered))

        count, key = count + 1, np.eye(options)[c]
        switching += p("switch_rate") * (1 - m["last"][c] - switching)
        m["run"] = m["run"] + 1 if m["last"][c] else 0
        m["chosen"][c] += 1
        for k in offered:
            m["kernel"][k] += p("kernel_rate") * ((k == c) - m["kernel"][k])
            m["habit"][k] += p("habit_rate") * ((k == c) - m["habit"][k])
            m["passed"][k] = 0 if k == c else m["passed"][k] + 1
            m["before"][k], m["last"][k] = m["last"][k], k == c
        if np.isnan(reward):
            continue

        error = reward - m["value"][c]
        rate = given.get("loss_rate", p("learning_rate")) if error < 0 else p("learning_rate")
        m["value"][c] += rate * m["attention"][c] / (1 + p("rate_decay") * m["taught"][c]) * error
        m["attention"][c] += p("associability_rate") * (abs(error) / span - m["attention"][c])
        m["taught"][c] += 1
        m["slow"][c] += p("slow_learning_rate") * (reward - m["slow"][c])
        richness += p("richness_rate") * (reward - usual - richness)
        for k in set(range(options)) - {c}:
            m["value"][k] += p("forgetting") * (p("initial_value") - m["value"][k])
        for k in offered:
            m["earned"][k] = (1 - p("earnings_decay")) * m["earned"][k] + reward * (k == c)
            m["gain"][k] = (reward - usual) * (k == c)
            m["trace"][k] += p("trace_rate") * (m["gain"][k] - m["trace"][k])
            if k != c:
                m["value"][k] += p("counterfactual_rate") * (2 * usual - reward - m["value"][k])
    return total


def make_trials(task):
    table = random_trials(3, 40, options=4).assign(reward=lambda t: np.where(t["reward"] > 0, 3.0, -1.0))
    rng = np.random.default_rng(3)
    if task == "stimuli":
        table["stimulus"] = rng.integers(1, 4, len(table))
    if task == "offers":
        pair = np.column_stack([table["choice"], (table["choice"] + rng.integers(0, 3, len(table))) % 4 + 1])
        table[["left", "right"]] = rng.permuted(pair, axis=1)
    table = with_gaps(table, "choice", "reward")
    return table, dr.read(table, offered=["left", "right"] if task == "offers" else None)


def score_all_plainly(table, params):
    return [score_plainly(rows, params.loc[name].to_dict(), 4, 1.0, 4.0) for name, rows in table.groupby("subject")]


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("arms", ON_ANY_TASK),
        ("stimuli", [*ON_ANY_TASK, "key_stickiness"]),
        ("offers", [*(name for name in ON_ANY_TASK if name != "cycling"), "side_bias"]),
    ],
)
def test_all_together_equal_a_plain_loop(task, names):
    table, trials = make_trials(task)
    likelihood, theta, values = check_model(dr.combine(names, trials), trials, 0.02, 0.18)
    assert values == pytest.approx(score_all_plainly(table, as_table(likelihood, theta)), rel=1e-10)


@pytest.mark.slow
@settings(max_examples=30)
@given(st.sets(st.sampled_from(ON_ANY_TASK), min_size=1, max_size=5), st.sampled_from(["arms", "stimuli"]))
def test_any_few_equal_the_plain_loop(names, task):
    names |= {needed for name in names for needed in MECHANISMS[name].needs}
    table, trials = make_trials(task)
    model = dr.combine(sorted(names), trials)
    parameters = [name for own in names for name in dr.mechanisms().loc[own, "parameters"].split(", ")]
    parameters = [x for name in parameters for x in (["bias[2]", "bias[3]", "bias[4]"] if name == "bias" else [name])]
    values = np.random.default_rng(0).uniform(0.02, 0.18, (3, len(parameters)))
    params = pd.DataFrame(values, pd.Index(trials.subjects, name="subject"), parameters)
    assert interpreted_totals(model, trials, params) == pytest.approx(score_all_plainly(table, params), rel=1e-10)


@pytest.mark.parametrize(
    ("names", "catalogue"),
    [
        ("delta loss_rate forgetting initial_value lapse stickiness", None),
        ("delta forgone_rate", None),
        ("delta forgone_loss_rate", "delta+forgone_rate+forgone_loss_rate"),
        ("delta associability_rate", "pearce_hall"),
        ("delta range_adaptation forgone_rate", "range_adaptation+forgone_rate"),
    ],
)
def test_combinations_equal_the_catalogue(names, catalogue):
    table = random_trials(3, 40, options=2, forgone_reward=lambda rng, n: rng.integers(0, 2, n))
    table = with_gaps(table.assign(reward=1.0 * (table["reward"] > 0), stimulus=table.index % 2), "forgone_reward")
    model = dr.model(catalogue or names.replace(" ", "+"), kernel_per_stimulus=True)
    parameters = dr.Likelihood(model, table).parameters
    params = dict(zip(parameters, np.linspace(0.2, 0.8, len(parameters)), strict=True))
    combined = dr.log_likelihood(dr.combine(names.split(), table), table, params)
    assert combined.to_numpy() == pytest.approx(interpreted_totals(model, table, params), rel=1e-10)


def test_every_mechanism_cites_a_paper_that_the_references_have():
    from deltarule.study.references import find_references

    for name, row in dr.mechanisms().iterrows():
        assert len(find_references(row["description"])) == len(re.findall(r", \d{4}", row["description"])), name
        assert row["equations"]
        assert not find_conflict([name, *MECHANISMS[name].needs], MECHANISMS)


TIRING = 0.5


def squash(x):
    return x / (1 + x)


class Boredom(dr.Mechanism):
    """Options tire with use, as in "C:\\new" (Nobody, 2020).

    log odds -= boredom x squash(uses)
    """

    boredom = dr.Param(unit="none", default=0, prior=dr.Normal(0, 2))
    uses = dr.State(0.0, per="option")

    def pull(self):
        return -self.boredom * self.measure()

    def follow(self, chosen):
        self.uses += TIRING * chosen

    def measure(self):
        return squash(self.uses)


def test_a_users_mechanism_is_copied_with_what_it_refers_to(tmp_path):
    table = pd.DataFrame({"subject": 1, "choice": [1, 1, 2], "reward": [0, 1, 0]})
    (tmp_path / "model.py").write_text(dr.combine(Boredom).source)
    expected = log_softmax([0, 0])[0] + log_softmax([-2 / 3, 0])[0] + log_softmax([-1, 0])[1]
    model = dr.model(f"{tmp_path / 'model.py'}:Discovered")
    assert dr.log_likelihood(model, table, {"boredom": 2}).item() == pytest.approx(expected)
    assert '"C:\\new"' in model.__doc__
    assert str(type(model).boredom.prior) == str(dr.Normal(0, 2))


def test_the_options_labels_stay_text():
    label = '"}); raise SystemExit #\\'
    table = pd.DataFrame({"subject": 1, "choice": [label, "b"] * 10, "reward": [0, 1] * 10})
    assert dr.Likelihood(dr.combine("bias", table), table).parameters == ["bias[b]"]


class TakesTooMuch(dr.Mechanism):
    def pull(self, reward):
        return reward


class ReturnsEarly(dr.Mechanism):
    def pull(self, trial):
        if trial.index:
            return [0, 1]
        return [0, 0]


class Misspelt(dr.Mechanism):
    def update(self, chosen):
        pass


class Inheriting(Boredom):
    def pull(self):
        return 2 * super().pull()


class Shadowing(dr.Mechanism):
    """Stickiness and a doubled rate, with variables that have the names of the model's own."""

    pull_to_stay = dr.Param(unit="none")

    def pull(self, last):
        last = 2 * last
        logits = self.pull_to_stay * last
        return logits / 2

    def set_rate(self, rate, reward):
        error = reward = self.find_usual()
        rate *= 4 * (error + reward) / 2
        return rate

    def find_usual(self):
        return self.usual_reward


def test_a_mechanisms_variables_are_its_own():
    table = random_trials(options=2).assign(reward=lambda t: 1.0 * (t["reward"] > 0))
    own = {"learning_rate": 0.2, "inverse_temperature": 3, "pull_to_stay": 1}
    expected = dr.log_likelihood(
        "delta+stickiness", table, {"learning_rate": 0.4, "inverse_temperature": 3, "stickiness": 1}
    )
    pd.testing.assert_series_equal(dr.log_likelihood(dr.combine(["delta", Shadowing]), table, own), expected)


def test_a_combination_suits_itself_to_the_trials():
    table, trials = make_trials("offers")
    names, values = ["stickiness", "win_stay_lose_shift"], {"stickiness": 0.7, "win_stay": 0.2}
    held = dr.variant(dr.combine(names), hold={"stickiness": 0.7})
    expected = score_all_plainly(table, pd.DataFrame(values, trials.subjects))
    assert dr.log_likelihood(held, trials, {"win_stay": 0.2}).to_numpy() == pytest.approx(expected)


class Clashing(dr.Mechanism):
    kernel_rate = dr.Param(0, 1)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["forgetting"], "forgetting needs delta"),
        (["delta", "range_adaptation", "initial_value"], "cannot be combined with initial_value"),
        (["side_bias"], "side_bias has no place"),
        (["stickyness"], 'Did you mean "stickiness"'),
        ([dr.Model], "Expected a mechanism"),
        ([TakesTooMuch], 'takes "reward". It may take'),
        ([Misspelt], "Misspelt.update would never run"),
        ([Inheriting], "calls super"),
        ([Shadowing], "Shadowing needs delta"),
        ([ReturnsEarly], "must have one return"),
        (["choice_kernel", Clashing], 'both have a "kernel_rate"'),
    ],
)
def test_what_cannot_be_combined_is_refused(names, message):
    with pytest.raises(dr.InputError, match=message):
        dr.combine(names)


@pytest.mark.parametrize("kind", ["logits", "scores", "probabilities"])
def test_run_with_adds_to_the_log_odds_of_any_choice_rule(kind):
    class Plain(dr.Model):
        def step(self, trial):
            trial.choose(**{kind: np.log([0.2, 0.8]) if kind == "logits" else [0.2, 0.8]}, lapse=0.1)

    class Leaning(Plain):
        last = dr.State(0.0)

        def step(self, trial):
            self.last = trial.run_with(super().step, [np.log(4) * self.last, 0], lapse=0.5)

    table = pd.DataFrame({"subject": 1, "choice": [2, 1]})
    expected = np.log(0.45 * 0.8 + 0.55 / 2) + np.log(0.5)
    assert dr.log_likelihood(Leaning, table, {}).item() == pytest.approx(expected)

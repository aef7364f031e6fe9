"""The ceiling where the truth is known, and models set against it."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import deltarule as dr
from deltarule.inference.options import FitOptions
from deltarule.inference.pooled.em import fit_empirically
from deltarule.inference.pooled.guessers import accumulate_guessing, score_guessing
from deltarule.inference.pooled.problem import prepare_pooled
from deltarule.inference.pooled.sequential import predict_new_subjects
from deltarule.study.ceiling import words
from deltarule.study.ceiling.shortfall import measure_shortfall
from deltarule.study.holdout import Parts, find_replicates

LEARNER = {"learning_rate": 0.3, "inverse_temperature": 5}


class Restless(dr.Model):
    """A delta learner who leaves an option that pays, once it has been chosen five times in a row."""

    value, last, run = dr.State(0.0, per="option"), dr.State(-1.0), dr.State(0.0)
    paid = dr.State(0.0)

    def step(self, trial):
        boredom = 4 * (self.run >= 5) * self.paid * (self.last == np.arange(2))
        choice = trial.choose(5 * self.value - boredom)
        self.value[choice] += 0.3 * (trial.reward - self.value[choice])
        self.run, self.last, self.paid = np.where(choice == self.last, self.run + 1, 1), choice, trial.reward


class Biased(dr.Model):
    bias = dr.Param(None, None, unit="none")

    def step(self, trial):
        trial.choose([0, self.bias])


def simulate(model="delta", params=LEARNER, subjects=30, trials=120):
    table = dr.simulate(model, "reversing_bandit", params, subjects=subjects, trials=trials, seed=1)
    return table[["subject", "choice", "reward"]]


@pytest.fixture(scope="module")
def learners():
    return simulate()


@pytest.fixture(scope="module")
def ceiling(learners):
    return dr.ceiling(learners, cores=1)


@pytest.fixture(scope="module")
def truth(learners):
    return dr.interpret("delta", learners, LEARNER)["log_likelihood"].to_numpy()


def test_the_ceiling_of_a_known_learner_is_just_below_its_own_score(ceiling, truth):
    assert truth.mean() - 0.02 < ceiling.mean < truth.mean()
    assert ceiling.chance == pytest.approx(np.full(3600, np.log(0.5)))
    by_subject = ceiling.log_probabilities.reshape(30, -1).mean(axis=1)
    assert ceiling.subjects["log_probability"].to_numpy() == pytest.approx(by_subject)
    assert ceiling.scores.loc["ceiling", "log_probability_se"] == pytest.approx(stats.sem(by_subject))


def test_random_choices_stay_at_chance_though_each_reward_gives_its_choice_away(learners):
    choice = np.random.default_rng(0).integers(0, 2, len(learners))
    ceiling = dr.ceiling(learners.assign(choice=choice, reward=choice), cores=1)
    assert np.log(0.5) - 0.01 < ceiling.mean < np.log(0.5) + 0.001
    assert "no ceiling to measure" in words.describe_share(measure_shortfall(ceiling, {"coin": ceiling.chance}), "coin")


def test_cores_executors_and_the_order_of_rows_change_nothing(learners):
    table = learners.assign(trial=np.arange(len(learners))).head(1200)
    plain = dr.ceiling(table, cores=1)
    with ThreadPoolExecutor(2) as executor:
        backwards = dr.ceiling(
            table.sort_values(["subject", "trial"], ascending=[True, False]), cores=2, executor=executor
        )
    assert (plain.log_probabilities == backwards.log_probabilities).all()
    assert (backwards.trials.sort_values("trial")["ceiling_probability"] == np.exp(plain.log_probabilities)).all()


@pytest.mark.slow
def test_marked_trials_are_predicted_from_the_persons_other_sessions_and_teach_nothing():
    """Each person opens every session with one key. The first is held out, so only the later ones can say which."""
    index = pd.MultiIndex.from_product(map(range, (30, 9, 4)), names=["subject", "session", "trial"])
    table, rng = index.to_frame(index=False), np.random.default_rng(0)
    table["choice"] = np.where(table["trial"] == 0, table["subject"] % 2, rng.integers(0, 2, len(table)))
    table = table.assign(reward=rng.integers(0, 2, len(table)), test=table["session"] == 0)
    probabilities = np.exp(dr.ceiling(table, held_out="test", networks=1).log_probabilities)
    assert (np.isnan(probabilities) == ~table["test"]).all()
    assert np.median(probabilities[table["test"] & (table["trial"] == 0)]) > 0.75

    # With every held-out session changed from its third trial on, that trial's two options share all the probability.
    later = table["test"] & (table["trial"] >= 2)
    changed = table.assign(choice=table["choice"] ^ later, reward=table["reward"] + 5 * later)
    others = np.exp(dr.ceiling(changed, held_out="test", networks=1).log_probabilities)
    earlier, third = table["test"] & ~later, table["test"] & (table["trial"] == 2)
    assert (others[earlier] == probabilities[earlier]).all()
    assert others[third] + probabilities[third] == pytest.approx(np.ones(30))


@pytest.mark.slow
def test_many_options_with_one_subject():
    rng, count, options = np.random.default_rng(0), 1500, 12
    drawn = pd.Series(rng.integers(0, options, count)).mask((rng.random(count) < 0.7) & (np.arange(count) > 0))
    table = pd.DataFrame({"subject": 1, "session": np.arange(count) // 75, "choice": drawn.ffill(), "reward": 0})
    ceiling = dr.ceiling(table, networks=1, cores=1)
    repeats = table["choice"].diff() == 0
    truth = np.where(np.arange(count) % 75, np.log(0.7 * repeats + 0.3 / options), -np.log(options)).mean()
    assert (ceiling.held_out, ceiling.parts.noun) == ("session", "session")
    assert truth - 0.06 < ceiling.mean < truth


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options", "held_out", "trials", "gru"),
    [
        ("dezfouli2019_depression.csv.gz", {"unscored": "trial == 1"}, "test", 33_524, np.log(0.7612)),
        ("reversal_zorowitz2023.csv", {}, None, 36_540, -0.604),
    ],
)
def test_it_predicts_people_as_well_as_a_gru(reference_data, file, options, held_out, trials, gru):
    ceiling = dr.ceiling(dr.read(reference_data / "choice" / file, **options), held_out=held_out, networks=1, cores=1)
    assert ceiling.n_trials == trials
    assert ceiling.mean > gru


def test_new_subjects_are_predicted_as_by_quadrature():
    table = simulate(Biased, {"bias": dr.Normal(0.5, 1)}, subjects=12, trials=30).astype({"choice": float})
    table.loc[4, "choice"] = np.nan
    problem = prepare_pooled(Biased(), dr.read(table), FitOptions(cores=1))
    cavities, biases = fit_empirically(problem).model.cavities, np.linspace(-10, 10, 2001)[:, np.newaxis]
    expected = []
    for subject, signs in enumerate(2 * table["choice"].to_numpy().reshape(12, -1) - 3):
        mean, sd = cavities.mean[subject, 0], np.sqrt(cavities.covariance[subject, 0, 0])
        scale = problem.hierarchy.compute_natural(np.ones((12, 1)))[subject, 0]
        terms = np.hstack([stats.norm.logpdf(biases, scale * mean, scale * sd), special.log_expit(biases * signs)])
        expected.append(np.diff(special.logsumexp(np.nancumsum(terms, axis=1), axis=0)) + 0 * signs)
    assert predict_new_subjects(problem) == pytest.approx(np.concatenate(expected), abs=0.03, nan_ok=True)


@given(st.lists(st.tuples(st.sampled_from([np.nan, 2, 3]), st.integers(0, 2)), min_size=1, max_size=12))
def test_a_guessers_running_evidence_is_that_of_the_trials_so_far(trials):
    offered, place = np.array([(3, 0), *trials]).T
    offers, whole = [(offered, place % offered)], np.array([0, len(offered)])
    expected = [score_guessing(offers, whole, np.array([length]))[0] for length in range(1, len(offered) + 1)]
    assert accumulate_guessing(*offers[0], 3) == pytest.approx(expected)


@pytest.mark.slow
def test_a_missing_mechanism_shows_after_the_history_that_sets_it_off(deltarule):
    simulate(Restless, {}).to_csv("trials.csv", index=False)
    status, output, errors = deltarule("fit", "trials.csv", "--model", "delta", "--ceiling", "--out", "results")
    assert status == 0, errors
    said = "It falls short most after a run of 5 or more, then a good outcome"
    assert said in " ".join(output.split()) and "less often than the model expects" in " ".join(output.split())
    histories = pd.read_csv("results/histories.csv", index_col=0)
    assert histories["shortfall"].idxmax() == "a run of 5 or more, then a good outcome"
    assert (histories["n_trials"].sum(), histories["share_of_shortfall"].sum()) == pytest.approx((3600, 1), rel=0.02)

    scores, comparison = (pd.read_csv(f"results/{name}.csv", index_col=0) for name in ("ceiling", "comparison"))
    model, top, chance = scores["log_probability"]
    assert model == pytest.approx(comparison.loc["delta", "held_out_subjects"] / 3600, abs=1e-4)
    assert comparison.loc["delta", "ceiling_share"] == pytest.approx((model - chance) / (top - chance))
    report = Path("results/report.html").read_text("utf-8")
    assert said in report and "delta misses much of what can be predicted" in report
    assert "kingma2015" in Path("results/references.bib").read_text("utf-8")


class ByPicture(dr.Model):
    rate = dr.Param(0, 1)
    weight = dr.Param(0, None)
    value = dr.State(0.0, per=("picture", "option"))

    def step(self, trial):
        values = self.value[trial.picture]
        choice = trial.choose(self.weight * values)
        values[choice] += self.rate * (trial.reward - values[choice])


@pytest.mark.slow
def test_a_column_that_the_network_lacks_is_named_and_can_be_given(learners):
    trials = learners[["subject", "choice", "reward"]].copy()
    trials["picture"] = np.random.default_rng(0).choice(["cat", "dog"], len(trials))

    def judge(**reading):
        fit = dr.fit(ByPicture, dr.read(trials, **reading), method="map", ask=False)
        return dr.analyse(fit, checks=False, ceiling=True).shortfall

    blind = judge()
    assert "ByPicture reads picture, which the network does not" in " ".join(words.caution_about(blind))
    assert "columns={'stimulus': 'NAME'}" in " ".join(words.caution_about(blind)).replace('"', "'")
    assert not judge(columns={"stimulus": "picture"}).unseen


@pytest.mark.slow
def test_an_unpooled_fit_gains_nothing_from_having_seen_the_choices(learners, truth):
    fit = dr.fit("delta", learners, method="ml", ask=False)
    analysis = dr.analyse(fit, checks=False, ceiling=True)
    assert (
        analysis.shortfall.scores.loc["delta", "log_probability"] < truth.mean() < fit.criteria["log_likelihood"] / 3600
    )
    assert "dr.analyse([fit_1], ceiling=True)" in analysis.call
    with pytest.raises(dr.InputError, match="A loaded fit cannot be set against the ceiling"):
        dr.analyse(replace(fit, origin=None), ceiling=True)


@pytest.mark.parametrize(
    ("share", "said"),
    [
        (0.5, r"goes 50% of the way from chance to the ceiling \(standard error 0.0 points, over subjects\).$"),
        (1.1, "goes 110% .* It beats the network, whose score is an estimate and not a bound"),
        (-0.2, "no better than chance, and the network does"),
    ],
)
def test_shares_are_put_in_words_and_use_only_the_trials_that_all_scored(ceiling, share, said):
    model = ceiling.chance + share * (ceiling.log_probabilities - ceiling.chance)
    model[::7] = np.nan
    shortfall = measure_shortfall(ceiling, {"mine": model, "whole": ceiling.log_probabilities})
    assert shortfall.scores["share"].tolist() == pytest.approx([share, 1, 1, 0])
    assert re.search(said, words.describe_share(shortfall, "mine"))


def test_the_error_of_a_share_is_the_jackknifes():
    rng = np.random.default_rng(0)
    parts, (above, below) = Parts(np.arange(0, 1001, 5), "subject"), rng.normal([[1], [2]], 1, (2, 1000))
    without = (above.sum() - parts.add_up(above)) / (below.sum() - parts.add_up(below))
    assert parts.divide(above, below) == pytest.approx((above.sum() / below.sum(), without.std() * 199**0.5), rel=0.01)
    alone = find_replicates(dr.read(pd.DataFrame({"subject": [1] * 50})), np.arange(50) >= 30)
    assert (alone.noun, alone.offsets.tolist()) == ("stretch", [0, *range(32, 51, 2)])


@pytest.mark.parametrize(
    ("model", "task", "options", "message"),
    [
        ("delta", "bandit", ["--where", "trial < 20"], "too few to hold any out"),
        ("two_step", None, [], "two_step scores choice1 and choice2. Leave out --ceiling."),
        ("rescorla_wagner", None, [], "The ceiling is for one choice on each trial"),
        ("delta", "pairs", ["--set", "offered=left,right"], "chooses among 2 options.*--offered left,right"),
    ],
)
def test_what_has_no_ceiling_is_refused_before_it_is_fitted(deltarule, monkeypatch, model, task, options, message):
    player = dr.model("delta", offered="left,right") if task == "pairs" else model
    dr.simulate(player, task, subjects=10, trials=60).to_csv("trials.csv", index=False)
    monkeypatch.setattr(dr, "fit", None)
    status, _, errors = deltarule("fit", "trials.csv", "--model", model, "--ceiling", "--out", "results", *options)
    assert status == 2 and re.search(message, errors), errors
    assert not Path("results").exists()


def test_the_command_saves_its_tables_and_its_report(deltarule, learners):
    learners.head(1200).to_csv("trials.csv", index=False)
    _, output, _ = deltarule("ceiling", "trials.csv", "--out", "fresh", "--networks", 1)
    mean = np.log(pd.read_csv("fresh/trials.csv")["ceiling_probability"]).mean()
    assert pd.read_csv("fresh/ceiling.csv")["log_probability"].tolist() == pytest.approx([mean, np.log(0.5)])
    assert f"a probability of {np.exp(mean):.3f}" in " ".join(output.split())
    assert "Dezfouli" in Path("fresh/report.html").read_text("utf-8")

"""The advice of the commands other than `fit`, and of their functions, leads to the result that was meant."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from following import DROP, Filled, type_options, write_files

import deltarule as dr

# Curves

OUTCOMES = pd.DataFrame({"subject": "a", "choice": 1, "reward": [1, 0, 1]})
GAP = pd.DataFrame({"subject": "a", "choice": 1, "reward": [1, None, 0, 1]})
CURVES = {
    "several subjects": (pd.concat([OUTCOMES, OUTCOMES.assign(subject="b")]), {}, {"where": "subject == 'a'"}),
    "a gap": (GAP, {}, {"where": Filled("notna(reward)")}),
    "a number of trials": (OUTCOMES, {"trials": 5}, {"trials": DROP}),
    "no such column": (OUTCOMES.rename(columns={"reward": "x"}), {}, {"columns": Filled({"reward": "x"})}),
    "no file": (OUTCOMES, {"where": "choice == 1"}, {"outcomes": Filled("a.csv")}),
}


@pytest.mark.parametrize("name", CURVES)
def test_curves(name, deltarule):
    table, given, advice = CURVES[name]
    write_files({"a.csv": table})
    given = given if name == "no file" else given | {"outcomes": "a.csv"}
    ((option, value),) = advice.items()
    followed = given | {option: getattr(value, "value", value)}
    followed = {key: value for key, value in followed.items() if value is not DROP}
    with pytest.raises(dr.InputError, match=f"{option}="):
        dr.curves.compare_rates(0.5, **given)
    assert dr.curves.compare_rates(0.5, **followed).values.tolist() == [[0, 0.5, 0.25]]
    command = "curves", "--rate", "0.5", "--out", "o.csv"
    assert type_options({option: None})[0] in deltarule(*command, *type_options(given))[2]
    assert deltarule(*command, *type_options(followed))[0] == 0
    assert pd.read_csv("o.csv").iloc[:, -1].tolist() == [0, 0.5, 0.25]


def test_curves_take_any_advice_of_the_reader(user):
    def call(**options):
        return dr.curves.compare_rates(1, dr.read("a.csv", **options))

    write_files({"a.csv": pd.DataFrame({"subject": 1, "reward": np.cumsum([1, 2] * 15)})})
    curves = user.follow("curves --rate 1 --outcomes a.csv --out o.csv", call, {"running_total": "reward"})
    assert list(curves.outcomes) == [1, 2] * 15


def test_a_win_rate_for_other_outcomes(user):
    write_files({"a.txt": "3 5 4"})
    command, call = "curves --rate 1 --outcomes a.txt --out o.csv", partial(dr.curves.compare_rates, 1, "a.txt")
    assert user.follow(command, call, {"win_rate": DROP}, win_rate=0.5).values.tolist() == [[0, 3, 5]]


# Conditioning

RATES = {"salience": 1, "learning_rate": 0.5, "extinction_rate": 0.5}
CONDITIONING = {  # the design, the advice, and the strength of A at the end
    "PALMS's order": ("g: 2A/2AB", {"notation": "palms"}, 1 / 8),
    "calmr's order": ("g: 2A/2AB", {"notation": "calmr"}, 3 / 16),
    "any order": ("g: 2A/2AB", {"order": Filled("listed")}, 1 / 8),
    "another outcome": ("g: 2A>(food)", {"outcome": Filled("food")}, 1),
}


def condition(user, design, advice, **given):
    write_files({"design.txt": design})
    result = user.follow("condition design.txt --out o", partial(dr.condition, "design.txt"), advice, **given)
    return next(iter(result)) if user.types else result


@pytest.mark.parametrize("name", CONDITIONING)
def test_conditioning(name, user):
    design, advice, strength = CONDITIONING[name]
    run = condition(user, design, advice, params=RATES, initial={"A": 1})
    assert run.final["A"].item() == pytest.approx(strength)


def test_the_values_of_palmss_window(user):
    run = condition(user, "@model=Rescorla Wagner\ng|2A+", {"params": Filled(RATES)})
    assert run.final["A"].item() == pytest.approx(0.75)


def test_palmss_own_hybrid_model(user):
    design = "@model=Le Pelley's Hybrid\ng|5A+|5A-"
    advised = condition(user, design, {"model": "le_pelley_palms"})
    assert advised.model == "le_pelley_palms"
    assert advised.final["A"].item() != pytest.approx(dr.condition(design).final["A"].item())


def test_groups_that_ask_for_different_models(deltarule):
    write_files({"design.txt": "@model=Rescorla Wagner\ng|2A+\n@model=MLAB Model\nh|2A+"})
    assert "Name the models to run with --model" in deltarule("condition", "design.txt", "--out", "o")[2]
    with pytest.raises(dr.InputError, match="as the second argument"):
        dr.condition("design.txt")
    assert list(dr.condition("design.txt", "rescorla_wagner", RATES).final["A"]) == [0.75, 0.75]


def test_a_model_that_palms_lacks():
    with pytest.raises(dr.InputError, match="delete this key and name it with model="):
        dr.condition("@model=pearce;beta=0.5\ng|2A+")
    assert dr.condition("@beta=0.5\ng|2A+", model="pearce").model == "pearce"


def test_phenomena_of_only_some_models(deltarule):
    assert "with --model" in deltarule("phenomena", "--only")[2]
    with pytest.raises(dr.InputError, match="with models="):
        dr.phenomena(only=True)
    printed = deltarule("phenomena", "--only", "--model", "rescorla_wagner", "--samples", 2, "--cores", 1)[1]
    assert printed.strip() == dr.phenomena(models=["rescorla_wagner"], only=True, samples=2, cores=1).summary()
    assert "pearce" not in printed


# Grammars

HEADER = "input,output,frequency,A,B\n"
VARYING = HEADER + "i,a,30,0,0\ni,b,10,1,0\nj,a,2,0,0\nj,b,1,0,1\n"
ODDS = [math.log(3), math.log(2)]
SIGNS = {
    "positive": HEADER + "i,a,30,-1,0\ni,b,10,0,0\nj,a,2,0,-1\nj,b,1,0,0\n",
    "negative": "input,output,frequency,A,B,C\ni,a,30,,,\ni,b,10,-1,,\nj,a,2,,,\nj,b,1,,-1,\nk,a,2,,,1\nk,b,1,,,\n",
}


@pytest.mark.parametrize("sign", SIGNS)
def test_the_sign_of_violations(sign, user):
    def call(**options):
        return dr.grammar.fit(dr.grammar.read("a.csv", **options))

    write_files({"a.csv": SIGNS[sign]})
    weights = user.follow("grammar fit a.csv --out o", call, {"sign": sign}).weights
    assert list(weights)[:2] == pytest.approx(ODDS, abs=1e-5)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({}, {"prior_sd": 10}),
        ({"prior_mean": 0}, {"prior_sd": Filled(10)}),
        ({"prior_mean": 0}, {"prior_variance": Filled(100)}),
        ({"prior_sd": 10, "prior_variance": 3}, {"prior_variance": DROP}),
        ({"prior_sd": "prior.csv", "prior_mean": 3}, {"prior_mean": DROP}),
    ],
    ids=str,
)
def test_a_prior_gives_a_diverging_weight_a_number(given, advice, user):
    write_files({"a.csv": "input,output,frequency,A\ni,a,5,0\ni,b,0,1\n", "prior.csv": "A,0,10\n"})
    command, call = "grammar fit a.csv --out o", partial(dr.grammar.fit, "a.csv")
    weight = user.follow(command, call, advice, **given).weights.item()
    assert 5 / (1 + math.exp(weight)) == pytest.approx(weight / 10**2, abs=1e-6)  # where the gradient is 0


def test_weights_that_diverge_cannot_predict_until_they_have_a_prior():
    table = pd.DataFrame({"input": "i", "output": ["a", "b"], "frequency": [5, 0], "A": [0, 1]})
    with pytest.raises(dr.InputError, match="fit again with a prior, such as prior_sd=10"):
        dr.grammar.predict(table, dr.grammar.fit(table))
    fit = dr.grammar.fit(table, prior_sd=10)
    assert dr.grammar.predict(table, fit).log_likelihood == pytest.approx(-5 * np.log1p(np.exp(-fit.weights.item())))


@pytest.mark.parametrize(
    ("given", "advice"),
    [({"theory": "maxent"}, {"weights": Filled("weights.csv")}), ({"weights": "weights.csv"}, {"theory": "maxent"})],
    ids=str,
)
def test_a_prediction_needs_weights_and_a_theory(given, advice, user):
    write_files({"a.csv": VARYING, "weights.csv": f"A,{ODDS[0]}\nB,{ODDS[1]}\n"})
    command, call = "grammar predict a.csv --out o", partial(dr.grammar.predict, "a.csv")
    table = user.follow(command, call, advice, **given).tables()["predictions"]
    assert list(table["predicted"]) == pytest.approx([3 / 4, 1 / 4, 2 / 3, 1 / 3], abs=1e-5)


def test_a_ranking_of_outputs_that_vary(deltarule):
    write_files({"a.csv": HEADER + "i,a,30,1,0\ni,b,10,0,1\n"})
    assert "Add --most-frequent" in deltarule("grammar", "rank", "a.csv")[2]
    assert deltarule("grammar", "rank", "a.csv", "--most-frequent")[1] == "Stratum 1: B\nStratum 2: A\n"
    with pytest.raises(dr.InputError, match="Add most_frequent=True"):
        dr.grammar.rank("a.csv")
    assert dr.grammar.rank("a.csv", most_frequent=True).summary() == "Stratum 1: B\nStratum 2: A"


def test_a_praat_file_with_several_columns_of_frequencies(user):
    def call(**options):
        return dr.grammar.fit(dr.grammar.read(["a.OTGrammar", "a.Distributions"], **options))

    dr.grammar.read(pd.DataFrame({"input": "i", "output": ["a", "b"], "frequency": 1, "A": [0, 1]})).save("a.OTGrammar")
    write_files({"a.Distributions": '"ooTextFile"\n"Distributions"\n2 "x" "y"\n2\n"a" 2 3\n"b" 1 1\n'})
    command = "grammar fit a.OTGrammar a.Distributions --out o"
    assert user.follow(command, call, {"column": Filled(2)}).weights.item() == pytest.approx(math.log(3), abs=1e-5)


# Corpora and event files

LIST, LONG = "word,frequency\nab,2\ncd,1\n", "a b c\nd e\n"
CORPORA = {  # the text, the options, the advice in each interface, and the outcomes of the events
    "a word list": (LIST, {}, "--word-list", "word_list=True", ["ab", "ab", "cd"]),
    "text like a list": ("a 1\nb 2\nc 3\n", {"window": 1}, "--running-text", "word_list=False", [*"123abc"]),
    "too long an event": (LONG, {"unit": "context"}, "--context line", 'context="line"', ["a_b_c", "d_e"]),
}


def read_outcomes(path):
    return sorted(pd.read_csv(path, sep="\t", dtype=str)["outcomes"])


@pytest.mark.parametrize("name", CORPORA)
def test_corpora(name, deltarule, monkeypatch):
    text, given, typed, python, outcomes = CORPORA[name]
    monkeypatch.setattr("deltarule.ndl.corpus.MOST_WORDS", 4 if "unit" in given else 100)
    write_files({"a.txt": text})
    command = "ndl", "events", "a.txt", "--out", "typed.tab", *type_options(given)
    assert typed in deltarule(*command)[2]
    assert deltarule(*command, *typed.split())[0] == 0
    with pytest.raises(dr.InputError, match=python):
        dr.ndl.events("a.txt", "python.tab", **given)
    dr.ndl.events("a.txt", "python.tab", **given, **eval(f"dict({python})"))
    assert read_outcomes("typed.tab") == read_outcomes("python.tab") == outcomes


EVENTS = {  # the advice in each interface, and the weight from a to x
    "once": ("--duplicates once", "remove_duplicates=True", 0.01),
    "each": ("--duplicates each", "remove_duplicates=False", 0.02),
}


@pytest.mark.parametrize("name", EVENTS)
def test_a_cue_twice_in_an_event(name, deltarule):
    typed, python, weight = EVENTS[name]
    write_files({"a.tab": "cues\toutcomes\na_a\tx\n"})
    assert typed in deltarule("ndl", "train", "a.tab", "--out", "w.nc")[2]
    assert deltarule("ndl", "train", "a.tab", "--out", "w.nc", *typed.split())[0] == 0
    with pytest.raises(dr.InputError, match=python):
        dr.ndl.train("a.tab")
    for weights in (dr.ndl.load("w.nc"), dr.ndl.train("a.tab", **eval(f"dict({python})"))):
        assert weights.item() == pytest.approx(weight)


def test_running_text_in_place_of_events(deltarule):
    write_files({"a.txt": "ab\n"})
    assert "use `deltarule ndl events`" in deltarule("ndl", "train", "a.txt", "--out", "w.nc")[2]
    assert deltarule("ndl", "events", "a.txt", "--window", 1, "--out", "a.tab")[0] == 0
    assert dr.ndl.train("a.tab").sel(outcomes="ab", cues="#ab").item() == pytest.approx(0.01)


def test_a_cue_that_was_never_learnt(deltarule):
    write_files({"a.tab": "cues\toutcomes\na\tx\n", "b.tab": "cues\toutcomes\na_b\tx\n"})
    dr.ndl.save(dr.ndl.train("a.tab"), "w.nc")
    command = "ndl", "activate", "b.tab", "--weights", "w.nc", "--out", "o.nc"
    assert "add --ignore-missing-cues" in deltarule(*command)[2]
    assert deltarule(*command, "--ignore-missing-cues")[0] == 0
    with pytest.raises(dr.InputError, match="add ignore_missing_cues=True"):
        dr.ndl.activate("b.tab", "w.nc")
    assert dr.ndl.activate("b.tab", "w.nc", ignore_missing_cues=True).item() == pytest.approx(0.01)


def test_weights_too_large_for_the_memory(deltarule, monkeypatch):
    events = "".join(f"c{at}\to{at}\n" for at in range(300))
    write_files({"a.tab": "cues\toutcomes\n" + events, "keep.txt": "o1\n"})
    monkeypatch.setattr("deltarule.ndl.weights.measure_free_memory", lambda: 100_000)
    assert "keep with --keep" in deltarule("ndl", "train", "a.tab", "--out", "w.nc")[2]
    assert deltarule("ndl", "train", "a.tab", "--out", "w.nc", "--keep", "keep.txt")[0] == 0
    with pytest.raises(dr.InputError, match="keep with outcomes="):
        dr.ndl.train("a.tab")
    for weights in (dr.ndl.load("w.nc"), dr.ndl.train("a.tab", outcomes=["o1"])):
        assert weights.sum().item() == weights.sel(cues="c1").item() == pytest.approx(0.01)


# Saving and listing


def test_a_file_is_replaced_by_force(deltarule):
    command = "curves", "--rate", 1, "--out", "o.csv", "--trials"
    deltarule(*command, 2)
    assert "add --force" in deltarule(*command, 3)[2] and len(pd.read_csv("o.csv")) == 2
    assert deltarule(*command, 3, "--force")[0] == 0 and len(pd.read_csv("o.csv")) == 3
    with pytest.raises(dr.InputError, match="add force=True"):
        dr.save_table(OUTCOMES, "o.csv")
    dr.save_table(OUTCOMES, "o.csv", force=True)
    assert list(pd.read_csv("o.csv")["reward"]) == [1, 0, 1]


def test_a_folder_is_replaced_by_force(deltarule):
    write_files({"a.csv": VARYING, "b.csv": VARYING.replace("30", "50")})
    options = "--out", "o", "--no-report"
    deltarule("grammar", "fit", "a.csv", *options)
    assert "add --force" in deltarule("grammar", "fit", "b.csv", *options)[2]
    assert deltarule("grammar", "fit", "b.csv", *options, "--force")[0] == 0
    assert pd.read_csv("o/weights.csv")["weight"][0] == pytest.approx(math.log(5), abs=1e-5)
    with pytest.raises(dr.InputError, match="add force=True"):
        dr.grammar.fit("a.csv").save("o", report=False)
    dr.grammar.fit("a.csv").save("o", force=True, report=False)
    assert pd.read_csv("o/weights.csv")["weight"][0] == pytest.approx(math.log(3), abs=1e-5)


def test_one_model_in_full(deltarule):
    assert "For one in full: deltarule models NAME" in deltarule("models")[1]
    assert 'For one in full: dr.describe("NAME")' in dr.describe()
    assert "Leave out either it or delta" in deltarule("models", "delta", "--markdown")[2]
    assert deltarule("models", "delta")[1].strip() == dr.describe("delta")
    assert "learning_rate" in dr.describe("delta")

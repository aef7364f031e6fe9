import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import deltarule as dr


def order_of(design, **options):
    return " ".join(dr.condition(design, **options).trials["trial_type"])


def final(design, *arguments, **options):
    return dr.condition(design, *arguments, **options).final.iloc[0].to_dict()


@pytest.mark.parametrize(
    ("design", "options", "expected"),
    [
        ("2A+/2B", {}, "A+ A+ B- B-"),
        ("2A(US)/2B", {}, "A(US) B A(US) B"),
        ("4A/2B/2#C", {}, "A A B #C A A B #C"),
        ("3A/2B", {}, "A- A- A- B- B-"),
        ("2A/2B", {"notation": "palms"}, "A- A- B- B-"),
        ("2A/2B/", {"notation": "calmr"}, "A B A B"),
        ("2A/2B", {"order": "interleaved"}, "A- B- A- B-"),
        ("2A>(US)/2B", {"order": "listed"}, "A>(US) A>(US) B B"),
        ("A+ | 1#A/1B#", {}, "A+ #A #B"),
        ("b'a^12++/0C+", {}, "A^12B'++"),
        ("1a/1A>(US)", {}, "a A>(US)"),
        ("1(tone)>(food)", {"outcome": "food"}, "(tone)>(food)"),
        ("A+ | context=Y/B-", {"context": "X"}, "AX+ BY-"),
    ],
)
def test_each_notation_keeps_its_meaning(design, options, expected):
    assert order_of(design, **options) == expected


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ("10A/10B", "could be in PALMS's notation or in calmr's.* notation="),
        ("10A+/10B- | 1#A", "could be in PALMS's notation or in calmr's"),
        ("10a | 10A", "small letters"),
        ("10A>(food)", r"The outcome \(US\) is nowhere.* outcome="),
        ("10A>US", r"write \(US\)"),
        ("10A(US)+", "not both"),
        ("2A(US", "character 3"),
        ("2A B>(US)", "character 4"),
        ("10A>(US_a)", "one outcome"),
        ("beta=x/A+", "expected a number"),
        ("beta=2/A+", "learning_rate is 2.0"),
        ("lerning_rate=0.1/A+", 'Did you mean "learning_rate"'),
        ("rand/9ABC+/9A- | salience=0.9/rand/9ABCD+/9A-", r"in phase 2: ABCD\+ corrects 3.6"),
        ("@alpha=lots\ng|A+", 'line 1: alpha is "lots"'),
        ("@alhpa=0.1\ng|A+", 'no key "alhpa"'),
        ("@model=Wagner SOP\ng|A+", "Rescorla Wagner"),
        ("g|A+\n@alpha=0.1", "line 2: an @ line applies to the groups below"),
    ],
)
def test_refusals(design, message):
    with pytest.raises(dr.InputError, match=message):
        dr.condition(design)


def test_a_phase_s_settings_and_double_outcomes():
    params = {"salience": 1, "learning_rate": 0.2}
    assert final("A++", params=params) == approx({"A": 0.4})
    assert final("A+/beta=0.5/lamda = 2/A- | B+", params=params) == approx({"A": 0.8, "B": 0.2})
    assert final("A+ | lambda=0/A+ | salience.B=0.5/B+{3}", params=params) == approx({"A": 0.16, "B": 0.3})
    assert dr.equilibrium("lambda=3/A++/A-/#B", params).iloc[0].tolist() == approx([2, 0])


def test_configural_cues():
    assert final("AB+ | A(tone)+", configural=True)["q(AB)"] == approx(0.04)
    assert dr.equilibrium("A+/B+/AB-", configural=True).iloc[0].to_dict() == approx({"A": 1, "B": 1, "q(AB)": -2})
    design, params = "rand/20A+/20AB-/20ABC+ | #AB", {"salience": {"q(AB)": 0.1, "q(ABC)": 0.1}}
    added = dr.condition(design, params=params, configural=True).probes["response"]
    assert added.item() == approx(dr.condition(design, "unique_cue").probes["response"].item())


def test_a_palms_file(tmp_path):
    (tmp_path / "d.rw").write_bytes(
        b"# comment\r\n@model=Rescorla Wagner\r\n@beta=1;alpha_A'=0.3;alpha_(BA)=0.05;alpha_Z=1;rho=2;num_trials=7;"
        b"configural_cues=False\r\n1: plain|A'+/AB+\r\nwith/conf|AB+|\r\n@alpha=0.4\r\nlater||rand/B+/C-\r\n"
    )
    run = dr.condition(tmp_path / "d.rw")
    assert list(run.final.index) == ["1: plain", "with", "later"] and run.runs == 7
    expected = [[0.1, 0.3, 0.1, 0, 0], [0.1, 0, 0.1, 0, 0.05], [0, 0, 0.4, 0, 0]]
    assert run.final.to_numpy() == approx(np.array(expected))
    assert "defaults of PALMS's command line" in run.notes[0] and "For later: salience" in run.summary()
    assert dr.condition(tmp_path / "d.rw", params={"salience": 0.2}).final.loc["1: plain", "A'"] == approx(0.2)


def test_calmr_s_tables_old_and_new():
    new = pd.DataFrame({"group": ["a", "b"], "P1": ["!4A>(US)/4AB", "4A>(US)/4AB"], "P2": ["1#B", ""]})
    old = new.assign(P1="4A>(US)/4AB", R1=[True, False], R2=False)[["group", "P1", "R1", "P2", "R2"]]
    assert dr.condition(old).final.equals(dr.condition(new).final) and dr.condition(old).runs == 100


def test_a_probe_teaches_nothing_whatever_the_model():
    for model in ("kalman_conditioning", "mackintosh", "pearce"):
        probed = dr.condition("1#A | 3AB+ | 2#AB | 2A-", model)
        assert probed.final.equals(dr.condition("3AB+ | 2A-", model).final)
        assert probed.probes["response"].tolist()[1:] == [dr.condition("3AB+ | AB-", model).trials["expected"][3]] * 2


@pytest.mark.parametrize(
    ("design", "orders"),
    [
        ("rand/2A+/2AB-/B+", set(itertools.permutations(["A+", "A+", "AB-", "AB-", "B+"]))),
        ("!2A(US)/2AB", [a + b for a, b in itertools.product(itertools.permutations(["A+", "AB-"]), repeat=2)]),
    ],
)
def test_random_orders_tend_to_the_mean_of_all_orders(design, orders):
    params = {"salience": 0.5}
    every = dr.condition({str(at): "/".join(order) for at, order in enumerate(orders)}, params=params)
    run = dr.condition(design, params=params, runs=200_000)
    assert run.by_cue("group 1") == approx(np.mean([every.by_cue(group) for group in every.values], axis=0), abs=0.002)


def test_probes_among_shuffled_trials():
    run = dr.condition("!2A>(US)/2#A", params={"salience": 0.5}, runs=50_000)
    assert run.probes["response"].tolist() == approx([0.25, 0.625], abs=0.005)


class Squaring(dr.Model):
    """Ends at the square of its mean, or at the mean of its squares."""

    strength = dr.State(0.0, per="cue")

    def step(self, trial):
        self.strength = np.where(trial.cues[1], self.strength**2, trial.reward)


def test_palms_averages_after_each_phase_and_calmr_at_the_end():
    assert final("rand/A+/A- | B-", Squaring, runs=20_000)["A"] == approx(0.25, abs=0.01)
    assert final("!1A>(US)/1A | 1B", Squaring, runs=20_000)["A"] == approx(0.5, abs=0.01)


def test_a_failed_requirement_gives_the_model_s_reason():
    class Lonely(dr.Model):
        strength = dr.State(0.0, per="cue")

        def step(self, trial):
            trial.require(np.sum(trial.cues) < 2, "It takes one cue at a time.")
            self.strength += trial.cues * trial.reward

    with pytest.raises(dr.InputError, match=r"AB\+ is beyond Lonely\. It takes one cue at a time"):
        dr.condition("A+/AB+", Lonely)


trial = st.tuples(st.sampled_from(["A", "AB", "B>A", "A>AB", "A(US)>B"]), st.sampled_from(["", ">(US)"]))


@settings(max_examples=4)
@pytest.mark.parametrize("model", ["temporal_difference", "calmr_pkh1982", "le_pelley", "pearce", "unique_cue"])
@given(st.lists(trial, min_size=1, max_size=5))
def test_a_design_is_what_the_interpreter_makes_of_its_trial_file(model, trials):
    design = "1A(US)>B/1A>AB/1B>A>(US) | " + " | ".join(f"2{cues}{end}" for cues, end in trials) + " | 1#AB"
    run = dr.condition(design, model)
    values = {name: x for name, x in run.params.items() if not isinstance(x, str)}
    values |= {"baseline": 0, "sensitivity": 1, "noise": 1}
    table = dr.simulate(model, dr.ConditioningTask(design), values, subjects=1)
    assert dr.interpret(model, table, values)["expected"].iloc[-1] == approx(run.probes["response"].item())

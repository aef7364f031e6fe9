import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import deltarule as dr

REFERENCE = {"salience": 0.2, "learning_rate": 0.5, "extinction_rate": 0.4}
V = 1 - 0.9**10
BLOCKING = {"blocking": ["10A+", "10AB+"], "control": ["", "10AB+/5C-"]}


class Kalman(dr.Model):
    noise = dr.Param(0, None)
    weight = dr.State(0.0, per="cue")
    covariance = dr.State(np.eye(2), per=("cue", "cue"))

    def step(self, trial):
        x = trial.cues
        gain = self.covariance @ x / (x @ self.covariance @ x + self.noise)
        self.weight += gain * (trial.reward - x @ self.weight)
        self.covariance -= np.outer(gain, x @ self.covariance)


class Unbounded(dr.Model):
    rate = dr.Param(0, None)
    strength = dr.State(0.0, per="cue")

    def step(self, trial):
        self.strength += self.rate * trial.cues * (trial.reward - self.strength @ trial.cues)


@pytest.mark.parametrize(
    ("design", "cue", "closed_form", "value"),
    [
        ("10A+", "A", V, 0.6513215599),
        ("10A+ | 10A-", "A", V * 0.92**10, 0.2829265656),
        ("10AB+", "B", (1 - 0.8**10) / 2, 0.4463129088),
        ("10A+ | 10AB+", "B", (1 - V) * (1 - 0.8**10) / 2, 0.1556196888),
        ("10A+/10B+ | 10AB+", "A", 0.5 + (V - 0.5) * 0.8**10, 0.5162480288),
    ],
)
def test_closed_forms(design, cue, closed_form, value):
    found = dr.condition(design, params=REFERENCE).final[cue].item()
    assert found == approx(closed_form, rel=1e-12)
    assert found == approx(value, abs=1e-10)


@pytest.mark.parametrize(
    ("trials", "changes", "expected"),
    [
        ("{n}A+/{n}A-", {}, [5 / 9]),
        ("{n}AB+", {"salience": {"A": 0.3, "B": 0.1}}, [3 / 4, 1 / 4]),
        ("{n}A+/{n}AX-", {}, [1, -1]),
        ("{n}AX+/{n}BX-", {}, [2 / 3, -1 / 3, 1 / 3]),
        ("{n}AX+/{n}AX-/{n}BX+/{n}BX-", {}, [5 / 27, 5 / 27, 10 / 27]),
        ("{n}AX+/{n}AX-/{n}BX+/{n}BX-", {"extinction_rate": 0.5}, [1 / 6, 1 / 6, 1 / 3]),
        ("{n}A+/{n}B+/{n}AB-", {}, [5 / 13, 5 / 13]),
        ("{n}A+/{n}B+/{n}AB-", {"extinction_rate": 0.5}, [1 / 3, 1 / 3]),
        ("{n}A+/{n}B+/{n}AB(unique)-", {}, [1, 1, -2]),
        ("80000AC+/20000AC-/30000C+/70000C-", {"extinction_rate": 0.5}, [0.5, 0.3]),
    ],
)
def test_equilibria_are_where_slow_learning_settles(trials, changes, expected):
    design, params = trials.format(n=100_000), REFERENCE | changes
    assert dr.equilibrium(design, params).iloc[0].tolist() == approx(expected, abs=1e-12)
    slow = params | {name: params[name] / 200 for name in ("learning_rate", "extinction_rate")}
    assert dr.condition(design, params=slow, order="interleaved").final.iloc[0].tolist() == approx(expected, abs=2e-3)


def test_an_equilibrium_starts_from_the_phase_before():
    assert dr.equilibrium("A+/B+ | AB+", {"salience.A": 0.3, "salience.B": 0.1}).iloc[0].tolist() == approx(
        [0.25, 0.75]
    )


def test_interleaved_trials_match_the_published_values():
    final = dr.condition("10A+/10AX-", params=REFERENCE, order="interleaved").final
    assert final.iloc[0].tolist() == approx([0.4994087091, -0.2178414510], abs=1e-10)


def test_every_trial_matches_palms(reference_data):
    lines = (reference_data / "conditioning/palms_rw.rw").read_text().splitlines()
    ours = dr.condition("\n".join(line for line in lines if not line.startswith("@")), params=REFERENCE).strengths
    ours = ours[[cue in kind for cue, kind in zip(ours["cue"], ours["trial_type"], strict=True)]]
    ours = ours.set_index(["phase", "group", "cue", ours.groupby(["phase", "group", "cue"]).cumcount() + 1])
    theirs = pd.read_csv(reference_data / "conditioning/palms_rw.csv").query("CS.str.len() == 1")
    theirs = theirs.set_index(["Phase", "Group", "CS", "Trial"])["Assoc"]
    assert ours["strength"].to_dict() == approx(theirs.to_dict(), abs=1e-12)


items = st.tuples(st.integers(1, 4), st.sets(st.sampled_from("ABC"), min_size=1).map(sorted), st.sampled_from("+-"))


@given(st.lists(st.lists(items, max_size=3), max_size=3), st.floats(0, 0.6), st.floats(0, 1), st.floats(-2, 2))
def test_any_design_matches_a_plain_loop(phases, a, off, asymptote):
    phases = [[(1, "ABC", "+")], *phases]
    salience, strength, expected = {"A": a, "B": 0.3, "C": 0.1}, dict.fromkeys("ABC", 0.0), []
    for count, cues, sign in (item for phase in phases for item in phase):
        for _ in range(count):
            expected += strength.values()
            error = asymptote * (sign == "+") - sum(strength[cue] for cue in cues)
            for cue in cues:
                strength[cue] += salience[cue] * (0.7 if sign == "+" else off) * error
    text = " | ".join("/".join(f"{n}{''.join(cues)}{sign}" for n, cues, sign in phase) for phase in phases)
    params = {"salience": salience, "learning_rate": 0.7, "extinction_rate": off, "asymptote": asymptote}
    run = dr.condition(text, params=params)
    assert run.strengths["strength"].tolist() == approx(expected, abs=1e-12)
    assert run.final.iloc[0].to_dict() == approx(strength, abs=1e-12)


def test_random_orders_are_averaged_and_seeded():
    options = {"params": {"salience": 0.5}, "runs": 20_000}
    run = dr.condition("rand/A+/2A-", cores=1, **options)
    assert run.final["A"].item() == approx((0.125 + 0.25 + 0.5) / 3, abs=0.005)
    assert run.final.equals(dr.condition("A+/2A-", order="random", cores=2, **options).final)
    assert not run.final.equals(dr.condition("rand/A+/2A-", seed=1, **options).final)


def test_a_user_s_own_class_runs_on_a_design():
    assert dr.condition("10AB+ | 10A+", Kalman, {"noise": 1}).final.iloc[0].tolist() == approx([120 / 131, 10 / 131])
    with pytest.raises(dr.InputError, match="needs a value for noise"):
        dr.condition("10AB+", Kalman)
    with pytest.raises(dr.InputError, match="delta cannot run on a design"):
        dr.condition("10AB+", "delta")


def test_many_cues_and_long_names():
    final = dr.condition("3ABCDEFG+ | 2(CS)+", params={"salience": 0.1}).final.iloc[0]
    assert final.to_dict() == approx(dict.fromkeys("ABCDEFG", (1 - 0.3**3) / 7) | {"CS": 0.19})
    assert dr.condition("(AB)+/(CS)-").final.iloc[0].to_dict() == {"CS": 0, "AB": 0.2}


def test_held_and_given_values_combine():
    model = dr.variant("rescorla_wagner", hold={"salience.A": 0.5})
    assert dr.condition("A+/B+/C+", model, {"salience.B": 0.4}).final.iloc[0].tolist() == [0.5, 0.4, 0.2]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.txt", b"# Kamin\nblocking: 10A+ | 10AB+\n\ncontrol:  | 10AB+ / 5C-\n"),
        ("d.txt", "blocking|10a+|10ba+\r\ncontrol||10 AB +/5C\N{EN DASH}\r\n".encode("utf-16")),
        ("d.csv", b"\xef\xbb\xbfgroup;P1;P2\nblocking;10A+;10AB+\ncontrol;;10AB+/5C\n"),
    ],
)
def test_a_design_file_gives_the_dict_s_result(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    pd.testing.assert_frame_equal(dr.condition(tmp_path / name).strengths, dr.condition(BLOCKING).strengths)


def test_a_table_gives_the_dict_s_result():
    table = pd.DataFrame({"group": list(BLOCKING), "one": ["10A+", None], "two": ["10AB+", "10AB+/5C-"]})
    assert dr.condition(table).final.equals(dr.condition(BLOCKING).final)


@pytest.mark.parametrize(
    ("design", "character"),
    [("10A+ | 10AB*", 12), ("10A+/", 6), ("10+", 3), ("10A+ 10B-", 6), ("10ABA+", 5), ("2(tone+", 2), ("10tone+", 3),
     ("1.5A+", 2), ("10A10B", 4), ("-3A+", 1), ("10A+-", 5), ("10A+//B-", 6), ("9" * 5000 + "A+", 1)],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_a_malformed_design_is_pointed_at(design, character):
    with pytest.raises(dr.InputError, match=f"character {character}:") as caught:
        dr.condition(design)
    assert str(caught.value).endswith("\n    " + " " * (character - 1) + "^")


@pytest.mark.parametrize(
    ("design", "params", "message"),
    [
        ({"a": ["5A+", "5B?"]}, {}, 'Group "a", phase 2, character 3'),
        ({"a": "6000000A+", "b": "4000001A+"}, {}, "10,000,001 trials"),
        ("", {}, "no trials"),
        ("a: A+\na: B+", {}, "two groups"),
        ({"a": [10]}, {}, "expected phases"),
        ("10A+", {"salience": {"Z": 0.1}}, 'cue "Z"'),
        ("10A+", {"learning_rate": 1.2}, "learning_rate is 1.2"),
        ("10A+", {"salience": -0.1}, r"salience\[A\] is -0.1"),
        ("10A+", {"lerning_rate": 0.1}, 'Did you mean "learning_rate"'),
        ("3A+ | 5ABC+", {"salience": 0.7}, r"diverges .* trial 4: ABC\+ corrects 2.1 times"),
    ],
)
def test_bad_input(design, params, message):
    with pytest.raises(dr.InputError, match=message):
        dr.condition(design, params=params)


def test_overshooting_is_not_divergence():
    assert dr.condition("300ABC+", params={"salience": 0.6}).final.iloc[0].tolist() == approx([1 / 3] * 3)


@pytest.mark.parametrize("trials", [30, 3000])
def test_any_model_s_divergence_is_reported(trials):
    with pytest.raises(dr.InputError, match="diverges"):
        dr.condition(f"{trials}A+", Unbounded, {"rate": 3})


def test_the_command_writes_tables_and_a_figure(deltarule, tmp_path):
    command = ("condition", "=1+1: 10A+ | 10AB+", "$a^$: 10AB+", "--param", "salience.A=0.1", "--out", "run")
    status, out, _ = deltarule(*command, "--param", "salience.B=0.1")
    assert status == 0 and "0.1556" in out
    final = pd.read_csv("run/rescorla_wagner/final.csv", index_col="group")
    assert final["B"].to_dict() == approx({"'=1+1": 0.1556196888, "$a^$": 0.4463129088})
    assert len(pd.read_csv("run/rescorla_wagner/strengths.csv")) == 60
    assert (tmp_path / "run/rescorla_wagner/strengths.png").read_bytes()[:4] == b"\x89PNG"
    assert "--force" in deltarule(*command)[2]


def test_the_command_writes_nothing_after_bad_input(deltarule, tmp_path):
    assert deltarule("condition", "10A+ | 10AB*", "--out", "run")[0] == 2
    assert list(tmp_path.iterdir()) == []


def test_the_figure_ends_at_the_final_strengths():
    run = dr.condition(BLOCKING)
    panel = run.plot().axes[0]
    assert [line.get_ydata()[-1] for line in panel.lines[:2]] == run.final.loc["blocking", ["A", "B"]].tolist()

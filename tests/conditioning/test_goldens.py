import numpy as np
import pandas as pd
import pytest
from pytest import approx

import deltarule as dr

PALMS_COLUMNS = {"Assoc": "strength", "Ve": "excitation", "Vi": "inhibition", "Alpha": "associability"}
PALMS_COLUMNS |= {"Alpha Mack": "associability", "Alpha Hall": "uncertainty"}
CALMR = {
    "Blocking": "10A>(US) | 10AB>(US) | 1#A/1#B",
    "Simultaneous": "6A(US) | 6AB(US) | 1#A/1#B",
    "Inhibition": "8A>(US)/4AB | 3B>(US) | 1#B",
    "Extinction": "6A>(US) | 6A | 1#A",
    "Serial": "6A>B>(US) | 1#A/1#B",
}


def palms_errors(folder, name, model=None):
    """The largest difference in each group, over every column and row of PALMS's export."""
    table, theirs = dr.condition(folder / f"{name}.rw", model).strengths, pd.read_csv(folder / f"{name}.csv")
    columns = {column: ours for column, ours in PALMS_COLUMNS.items() if column in theirs and ours in table}
    errors = {}
    for (phase, group, stimulus), rows in theirs.groupby(["Phase", "Group", "CS"]):
        own = table[(table["phase"] == phase) & (table["group"] == group) & table["cue"].isin(list(stimulus))]
        own = own[own["trial_type"].str.contains(stimulus)].groupby("trial")[list(columns.values())].sum()
        errors[group] = max(errors.get(group, 0), abs(own.to_numpy() - rows[list(columns)].to_numpy()).max())
    return errors


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("palms_rw", None),
        ("palms_pkh", None),
        ("palms_mackintosh_extended", None),
        ("palms_lepelley", "le_pelley_palms"),
    ],
)
def test_palms_files(reference_data, name, model):
    errors = palms_errors(reference_data / "conditioning", name, model)
    assert len(errors) == 5 and max(errors.values()) < 1e-12


def test_the_published_le_pelley_differs_from_palms_only_after_an_omission(reference_data):
    errors = palms_errors(reference_data / "conditioning", "palms_lepelley")
    assert {group for group, error in errors.items() if error > 1e-12} == {"Inhibition", "Extinction"}
    assert "le_pelley_palms" in dr.condition(reference_data / "conditioning/palms_lepelley.rw").notes[0]


@pytest.mark.parametrize("model", ["calmr_rw1972", "calmr_mac1975", "calmr_pkh1982"])
def test_calmr_files(reference_data, model):
    run, theirs = dr.condition(CALMR, model), pd.read_csv(reference_data / f"conditioning/{model}.csv")
    cues = run.strengths.astype({"group": str, "cue": str}).set_index(["group", "trial", "cue"])
    trials = run.trials.astype({"group": str}).set_index(["group", "trial"])
    for row in theirs.itertuples():
        if row.source == "US":
            links = [*cues.loc[[(row.group, row.trial, cue) for cue in "AB"], "from_outcome"], 0]
            alpha = trials.loc[(row.group, row.trial), "outcome_associability"]
        else:
            *links, alpha = cues.loc[row.group, row.trial, row.source][
                ["link[A]", "link[B]", "strength", "associability"]
            ]
        expected = np.array([row.to_A, row.to_B, row.to_US, row.alpha])
        assert np.nanmax(abs(np.array([*links, alpha]) - expected)) < 1e-12, row
        assert trials.loc[(row.group, row.trial), "trial_type"] == row.trial_type


def test_the_one_outcome_model_agrees_with_calmr_on_the_outcome():
    ours = dr.condition(CALMR, params={"salience": 0.4, "learning_rate": 0.4})
    pd.testing.assert_frame_equal(ours.final, dr.condition(CALMR, "calmr_rw1972").final)


@pytest.fixture(scope="module")
def standard():
    return dr.phenomena(samples=50)


def test_every_cell_of_the_phenomena(reference_data, standard):
    theirs = pd.read_csv(reference_data / "conditioning/phenomena.csv")
    pd.testing.assert_frame_equal(standard.table[list(theirs)], theirs, check_dtype=False, rtol=0, atol=1e-12)


def test_shares_agree_with_what_the_equations_forbid_or_force(standard):
    assert standard.shares.loc["Backward blocking"].gt(0).pipe(lambda x: list(x.index[x])) == ["VHW", "Kalman"]
    assert standard.shares.loc["Sensory preconditioning"].eq(0).all()
    assert standard.shares.loc["Conditioned inhibition (summation test)", "Mack"] == 0


RW = {"learning_rate": 0.5, "extinction_rate": 0.4}


@pytest.mark.parametrize(
    ("model", "params", "expected"),
    [
        ("unique_cue", RW, [0.7829388126, 0.1316172527, 0.5168860751, -0.1954450627]),
        ("van_hamme_wasserman", RW, [0.8069412487, 0.1556196888, 0.5657804939, -0.4236685367]),
        ("mackintosh", {}, [0.9997606198, 0.4444293093, 0.3840614767, 0]),
        ("pearce_kaye_hall", {}, [0.7391497677, 0.2715585468, 0.3325186802, -0.0166510776]),
        ("mackintosh_extended", {}, [0.8321859588, 0.1147328918, 0.5412018000, -0.3007206590]),
        ("le_pelley", {}, [0.7746163195, 0.1275373719, 0.5039032386, -0.1970872064]),
        ("pearce", {}, [1.1397435138, 0.2471176962, 0.8101335027, -0.1827875812]),
        ("kalman_conditioning", {}, [0.9340736281, 0.0619668413, 0.8664706743, -0.8003969662]),
        ("temporal_difference", {}, [0.7461284610, 0.1677118535, 0.4330313667, -0.1974111722]),
    ],
)
def test_final_strengths(model, params, expected):
    final = dr.condition({"a": "10A+ | 10AB+", "b": "10A+/10AX-"}, model, params, order="interleaved").final
    assert [*final.loc["a", ["A", "B"]], *final.loc["b", ["A", "X"]]] == approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("model", "params", "design", "expected"),
    [
        ("pearce", {}, "500A+/500AX-", [1, -1 / 3]),
        ("pearce", {"learning_rate": 1, "specificity": 3, "salience": {"A": 0.3, "B": 0.1}}, "AB+", [0.75**1.5, 0.125]),
        ("kalman_conditioning", {"diffusion_variance": 0}, "10AB+ | 10A+", [120 / 131, 10 / 131]),
        ("temporal_difference", {}, "A+", [np.mean(0.1 * 0.882 ** np.arange(4))]),
        ("temporal_difference", {}, "2000A+", [np.mean(0.98 ** np.arange(4))]),
        ("temporal_difference", {}, "2000A>A>(US)", [np.mean(0.98 ** np.arange(4, 8))]),
        ("mlab", {}, "2A+", [0.095 + 0.5 * 0.905 * (0.95 * 0.19 + 0.2 * 0.095 * 0.905)]),
    ],
)
def test_closed_forms(model, params, design, expected):
    assert dr.condition(design, model, params, order="interleaved").final.iloc[0].tolist() == approx(expected)

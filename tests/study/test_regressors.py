from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deltarule as dr


@pytest.fixture(scope="module")
def fit():
    params = pd.DataFrame({"learning_rate": [0.2, 0.6], "inverse_temperature": 4}, index=["sub-01", "p_2"])
    trials = dr.simulate("delta", "reversing_bandit", params, trials=80)
    trials["onset"] = 6.0 * ((trials["trial"] - 1) % 40) + np.random.default_rng(0).uniform(0, 2, 160)
    trials.loc[5, "choice"] = np.nan
    return dr.fit("delta", trials.sample(frac=1, random_state=0), method="map")


def errors_by_hand(trials, rates):
    found = pd.Series(np.nan, trials.index)
    for subject, rows in trials.sort_values("trial").dropna(subset="choice").groupby("subject"):
        value = {1: 0.0, 2: 0.0}
        for row in rows.itertuples():
            found[row.Index] = row.reward - value[row.choice]
            value[row.choice] += rates[subject] * found[row.Index]
    return found.to_numpy()


def test_regressors_follow_the_inputs_rows_at_either_level(fit, tmp_path):
    fit.save(tmp_path)
    own = fit.subjects["learning_rate"]
    for at, rates in (("subject", own), ("group", own * 0 + own.median())):
        table = dr.load(tmp_path).regressors(["error", "value"], at=at)
        assert list(table) == ["subject", "block", "trial", "error", "value[1]", "value[2]"]
        assert table["error"].to_numpy() == pytest.approx(errors_by_hand(fit.trials, rates), nan_ok=True)


@pytest.mark.filterwarnings("ignore:.*Generation of a mask")
def test_nilearn_finds_a_planted_response_to_the_error(fit, deltarule):
    import nibabel
    from nilearn.glm.first_level import FirstLevelModel, compute_regressor

    fit.save("fit")
    assert (
        deltarule("regressors", "fit", "--name", "error", "--format", "bids", "--duration", 1, "--out", "bids")[0] == 0
    )
    assert sorted(path.name for path in Path("bids").rglob("*.tsv"))[::3] == [
        "sub-01_task-learning_run-1_events.tsv",
        "sub-p2_task-learning_run-2_events.tsv",
    ]
    run = fit.trials.query("subject == 'sub-01' and block == 1").dropna(subset="error").sort_values("onset")
    planted = compute_regressor([run["onset"], np.ones(39), 5 + 3 * run["error"]], "glover", np.arange(130) * 2.0)[0]
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 2, 2, 130))
    image = nibabel.Nifti1Image(100 + planted[:, 0] + noise, np.eye(4))
    model = FirstLevelModel(t_r=2.0, mask_img=False, signal_scaling=False, drift_model=None)
    model.fit(image, events="bids/sub-01/func/sub-01_task-learning_run-1_events.tsv")
    assert model.compute_contrast("error", output_type="effect_size").get_fdata() == pytest.approx(3, abs=0.05)


def test_fsl_files_have_three_columns(fit, tmp_path):
    fit.save_events(tmp_path, "error", "fsl", centre=False)
    run = fit.trials.query("subject == 'p_2' and block == 2").sort_values("onset")
    expected = np.column_stack([run["onset"], np.zeros(40), run["error"]])
    assert np.loadtxt(tmp_path / "sub-p2_task-learning_run-2_error.txt") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--name", "eror"], 'Did you mean "error"'), (["--name", "error", "--onset", "onsets"], 'Did you mean "onset"')],
)
def test_bad_requests_write_nothing(fit, deltarule, options, message):
    fit.save("fit")
    status, _, errors = deltarule("regressors", "fit", *options, "--out", "events")
    assert (status, message in errors, Path("events").exists()) == (2, True, False)

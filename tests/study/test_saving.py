import h5py
import pandas as pd
import pytest

import deltarule as dr

IDS = ["007", "NA", "=1+1", "<b>é", "-1"]


@pytest.fixture(scope="module")
def fit():
    params = pd.DataFrame({"learning_rate": 0.3, "inverse_temperature": [0, 2, 4, 8, 99]}, index=IDS)
    trials = dr.simulate("delta", "bandit", params, trials=30)
    return dr.fit("delta", trials.assign(**{"a/b": ["x", None, "@y"] * 50}), method="ml")


def test_a_saved_fit_loads_whole(fit, tmp_path):
    fit.save(tmp_path / "new" / "delta")
    for source in (tmp_path / "new", tmp_path / "new" / "delta", tmp_path / "new" / "delta" / "fit.nc"):
        loaded = dr.load(source)
        for table in ("subjects", "group", "trials"):
            pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table), check_exact=True)
        assert (loaded.summary(), loaded.settings, loaded.warnings) == (fit.summary(), fit.settings, fit.warnings)
    assert list(loaded.subjects.index) == IDS


def test_csv_files_keep_every_digit_and_no_formula(fit, tmp_path):
    fit.save(tmp_path)
    options = {"dtype": str, "keep_default_na": False}
    subjects = pd.read_csv(tmp_path / "subjects.csv", **options)
    assert subjects["subject"].tolist() == ["007", "NA", "'=1+1", "<b>é", "-1"]
    assert list(map(float, subjects["inverse_temperature"])) == fit.subjects["inverse_temperature"].tolist()
    assert pd.read_csv(tmp_path / "trials.csv", **options)["a/b"][:3].tolist() == ["x", "", "'@y"]


def test_saving_replaces_results_only_when_forced_and_spares_other_files(fit, tmp_path):
    fit.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(dr.InputError, match="already holds results"):
        fit.save(tmp_path)
    fit.save(tmp_path, force=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        ".deltarule.json",
        "fit.nc",
        "group.csv",
        "notes.txt",
        "subjects.csv",
        "trials.csv",
    ]


def test_a_failed_save_leaves_the_earlier_one(fit, tmp_path, monkeypatch):
    fit.save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("deltarule.study.archive.write_archive", full_disk)
    with pytest.raises(dr.InputError, match="No space left"):
        dr.fit("delta+lapse", fit.trials, method="ml").save(tmp_path, force=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_damaged_and_later_files_are_refused(fit, tmp_path):
    fit.save(tmp_path)
    whole = (tmp_path / "fit.nc").read_bytes()
    with h5py.File(tmp_path / "fit.nc", "r+") as file:
        file["deltarule"].attrs["format_version"] = 99
    with pytest.raises(dr.InputError, match="later version"):
        dr.load(tmp_path)
    estimates = fit.subjects["log_likelihood"].to_numpy().tobytes()
    for damaged in (whole[: len(whole) // 2], whole.replace(estimates, estimates[::-1])):
        (tmp_path / "fit.nc").write_bytes(damaged)
        with pytest.raises(dr.InputError, match="damaged"):
            dr.load(tmp_path)

"""Models of conditioning, fitted to whole-number ratings of which some never vary."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deltarule as dr

STEADY = Path(__file__).with_name("steady_raters.csv")
MODELS = ["rescorla_wagner", "pearce"]


def test_people_who_never_vary_gain_nothing_above_zero_and_em_settles():
    assert dr.fit("rescorla_wagner", STEADY, "map").subjects["log_likelihood"].max() <= 0
    fit = dr.fit("rescorla_wagner", STEADY)
    assert fit.method == "em"
    assert fit.subjects["converged"].all()


@pytest.mark.slow
def test_models_of_real_ratings_are_compared_and_checked_by_cue(reference_data):
    path = reference_data / "conditioning" / "ratings_spicer2021.csv"
    data = dr.read(path, where="subject <= 108")  # three of these never vary
    analysis = dr.analyse([dr.fit(name, data, "map") for name in MODELS])
    assert len(analysis.comparison) == 2
    assert max(fit.subjects["log_likelihood"].max() for fit in analysis.fits.values()) <= 0
    assert analysis.best.reading["cut_short"] == {}
    assert "Scale (rating): from 0 to 10 in steps of 1" in analysis.best.summary()
    assert "open at both ends (Tobin, 1958)" in analysis.methods
    table = analysis.best_check.table
    by_cue = table[table["check"] == "rating by cue"].set_index("level")
    means = pd.read_csv(path).query("subject <= 108").groupby("cues")["rating"].mean().dropna()
    assert by_cue["observed"].to_dict() == pytest.approx(means.to_dict())
    assert by_cue["simulated"].between(0, 10).all()  # the unseen numbers go far beyond the scale
    assert np.corrcoef(by_cue["observed"], by_cue["simulated"])[0, 1] > 0.9


def test_a_file_without_rewards_is_still_refused():
    with pytest.raises(dr.InputError, match="reward"):
        dr.fit("rescorla_wagner", pd.read_csv(STEADY).drop(columns="reward"), "map")


def test_the_command_line_states_the_scale(deltarule):
    options = "--model", "pearce", "--method", "map", "--set", "scale=-1,11", "--out", "out", "--no-report"
    status, output, errors = deltarule("fit", str(STEADY), *options)
    assert status == 0, errors
    assert "from -1 to 11 in steps of 1" in output


@pytest.mark.slow
def test_the_default_fit_of_real_ratings_converges(reference_data):
    fit = dr.fit("rescorla_wagner", reference_data / "conditioning" / "ratings_spicer2021.csv", remedies=0)
    assert fit.subjects["converged"].all()
    assert fit.subjects["log_likelihood"].max() <= 0

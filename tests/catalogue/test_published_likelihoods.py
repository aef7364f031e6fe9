"""Log-likelihoods that hBayesDM's Stan programs and the models' authors computed."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deltarule as dr
from deltarule.catalogue.lookup import resolve_model
from deltarule.catalogue.registry import HBAYESDM


def example(reference_data, name):
    task = "prl_multipleB" if name.endswith("multipleB") else name if name.startswith("hgf") else name.split("_")[0]
    return reference_data / "hbayesdm" / f"{task}_exampleData.txt"


@pytest.mark.parametrize("name", HBAYESDM)
def test_hbayesdm_log_likelihoods_from_its_files_as_they_are(name, reference_data):
    file = "ts_par4_model_block" if name == "ts_par4" else name
    golden = pd.read_csv(reference_data / "hbayesdm" / "log_likelihood" / f"{file}.csv", dtype={"subjID": str})
    data = dr.read(example(reference_data, name))
    model = resolve_model(
        name, {"cards": reference_data / "hbayesdm" / "wcs_answersheet.txt"} if name == "wcs_sql" else {}
    )
    for _, points in golden.groupby(golden.groupby("subjID").cumcount()):
        points = points.set_index("subjID")
        everyone = points.reindex(data.subjects).fillna(points.iloc[0])
        assert dr.log_likelihood(model, data, everyone)[points.index].to_numpy() == pytest.approx(
            points["log_lik"].to_numpy(), rel=1e-7
        )
    assert dr.Likelihood(model, data).parameters == list(golden.columns[1:-1])


def test_every_file_of_log_likelihoods_has_its_model(reference_data):
    files = {file.stem for file in (reference_data / "hbayesdm" / "log_likelihood").glob("*.csv")}
    assert files - {"ts_par4_model_block"} == set(HBAYESDM)


def stored(reference_data, study, **reading):
    folder = reference_data / "choice"
    return dr.read(folder / f"{study}.csv", **reading), pd.read_csv(folder / f"{study}.fits.csv", index_col="subject")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "study", "reading", "people"),
    [("rlwm", "rlwm_collins2012", {"where": "rt > 0.15"}, 79), ("two_step", "twostep_kool2016", {"missing": -1}, 197)],
)
def test_authors_log_likelihoods_are_reproduced_and_refits_are_as_good(name, study, reading, people, reference_data):
    data, fits = stored(reference_data, study, **reading)
    theirs = fits["log_likelihood"].to_numpy()
    assert len(theirs) == people
    assert dr.log_likelihood(name, data, fits).to_numpy() == pytest.approx(theirs, abs=1e-9)
    refit = dr.fit(name, data.take(range(0, people, 2)), method="ml").subjects["log_likelihood"].to_numpy()
    assert np.mean(refit > theirs[::2] - 1e-3) >= 0.98


@pytest.mark.slow
def test_two_step_by_default_priors_reaches_the_authors_posteriors(reference_data):
    data, fits = stored(reference_data, "twostep_kool2016", missing=-1)
    found = dr.fit("two_step", data, method="map").subjects
    habits = stats.norm(0.15, 1.42).logpdf(found[["stickiness", "side_stickiness"]]).sum(axis=1)
    posterior = found["log_likelihood"] + stats.gamma(4.82, scale=0.88).logpdf(found["beta"]) + habits
    assert np.mean(posterior.to_numpy() > fits["log_posterior"].to_numpy() - 1e-3) >= 0.98


def test_the_fit_of_igt_vpp_says_what_is_not_identified(reference_data):
    fit = dr.fit("igt_vpp", example(reference_data, "igt_vpp"), method="map")
    assert set(fit.settings["unidentified"]) == {"cons", "w", "epP", "epN"}


def test_choices_and_response_times_of_changing_pairs(reference_data):
    derive = {
        "choice": "where(accuracy, cor_option, inc_option)",
        "reward": "where(accuracy, f_cor, f_inc)",
        "forgone_reward": "where(accuracy, f_inc, f_cor)",
    }
    data = dr.read(reference_data / "choice" / "pairs_fontanesi2019.csv", derive=derive, reset="block")
    model = resolve_model("delta_ddm", {"offered": "inc_option,cor_option"})
    fit = dr.fit(model, data, method="map", fixed={"forgone_rate": "learning_rate", "initial_value": 27.5})
    people, trials = fit.subjects, fit.trials
    assert people["converged"].all()
    assert people["n_trials"].sum() == 6464
    # The paper's accuracy of 0.815 follows from the fitted drifts and boundaries, by the closed form.
    boundary = trials["participant"].astype(str).map(people["boundary"])
    assert (1 / (1 + np.exp(-trials["drift"] * boundary))).mean() == pytest.approx(0.815, abs=0.04)

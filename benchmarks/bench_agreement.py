"""The default fit beside a long run of `nuts`, and beside itself with another seed, on published data.

Arguments name the studies to fit, or `halves`. The runs of `nuts` take about an hour in all, and are kept in the
folder `agreement` of deltarule's cache. Delete that after changing a model or a prior.
"""

import sys
import time

import pandas as pd
from harness import duration, reference_data, table
from published_readings import FONTANESI, MILETIC

import deltarule as dr
from deltarule.core.cache import cache_folder

DRAWS, MORE_DRAWS = 1500, 4000
WANTED_ESS, AFFORDABLE = 400, 100  # a run that falls short of the first is made longer, if it took fewer seconds
SDS_IN_AN_INTERVAL = 3.92
# Each study's file, how to read it, and its models, from plain to rich.
STUDIES = {
    "Zorowitz": ("choice/reversal_zorowitz2023.csv", {}, "delta", "delta+loss_rate+stickiness"),
    "Ahn": ("choice/igt_ahn2014.txt", {}, "igt_pvl_delta", "igt_orl"),
    "Steingroever": ("choice/igt_steingroever2015.txt", {}, "igt_pvl_delta", "igt_orl"),
    "Bahrami": ("choice/bandit4_bahrami2020.csv", {}, "delta", "delta+loss_rate+stickiness"),
    "Dezfouli": ("choice/dezfouli2019_depression.csv.gz", {}, "delta", "delta+stickiness+forgetting+kernel_rate"),
    "Kool": ("choice/twostep_kool2016.csv", {"missing": -1}, "two_step"),
    "Collins": ("choice/rlwm_collins2012.csv", {"missing": -1, "reset": "block"}, "delta", "rlwm"),
    "Fontanesi": ("choice/pairs_fontanesi2019.csv", FONTANESI | {"reset": "block_label"}, "delta", "delta_ddm"),
    "Miletić": ("choice/miletic2021_exp1.csv.gz", MILETIC, "delta", "delta_race"),
    "Miller": (
        "choice/miller2022_rat_two_step.csv.gz",
        {"columns": {"choice": "side1"}},
        "delta",
        "delta+stickiness+forgetting+kernel_rate",
    ),
    "Spicer": ("conditioning/ratings_spicer2021.csv", {}, "rescorla_wagner", "pearce"),
}


def fit_timed(model, trials, **options):
    start = time.process_time()
    fit = dr.fit(model, trials, ask=False, remedies=0, cores=1, **options)
    return fit, time.process_time() - start


def read_study(study):
    file, reading, *models = STUDIES[study]
    return dr.read(reference_data() / file, **reading), models


def load_reference(study, model, trials):
    """The group's table from `nuts`, with the `seconds` that it took."""
    path = cache_folder() / "agreement" / f"{study} {model}.csv"
    if not path.exists():
        fit, seconds = fit_timed(model, trials, method="nuts", chains=2, draws=DRAWS)
        if fit.group["ess"].min() < WANTED_ESS and seconds < AFFORDABLE:
            fit, seconds = fit_timed(model, trials, method="nuts", chains=4, draws=MORE_DRAWS)
        path.parent.mkdir(parents=True, exist_ok=True)
        fit.group.assign(seconds=seconds).to_csv(path, index=False)
    return pd.read_csv(path)


def compare_methods(studies):
    heads = "Study", "Model", "`em`", "`nuts`", "Its least ESS", "Distance", "Widths", "Seeds", "Their evidence"
    row = table("Distances are the largest over the group's terms, in posterior sds; times are the processor's", *heads)
    for study in studies:
        trials, models = read_study(study)
        for model in models:
            (em, seconds), (other, _) = (fit_timed(model, trials, seed=seed) for seed in (0, 1))
            nuts = load_reference(study, model, trials)
            widths = nuts["upper"] - nuts["lower"]
            ratios = (em.group["upper"] - em.group["lower"]) / widths
            distance, seeds = (
                (abs(em.group["estimate"] - group["estimate"]) / widths * SDS_IN_AN_INTERVAL).max()
                for group in (nuts, other.group)
            )
            evidence = abs(em.criteria["log_evidence"] - other.criteria["log_evidence"])
            name = f"`{model}`" + ("" if em.subjects["converged"].any() else ", marked as unsettled")
            costs = duration(seconds), duration(nuts["seconds"][0]), f"{nuts['ess'].min():.0f}"
            ranges = f"{ratios.min():.2f} to {ratios.max():.2f}"
            row(study, name, *costs, f"{distance:.2f}", ranges, f"{seeds:.2f}", f"{evidence:.1f}")


def compare_halves():
    """Split-half reliability: a parameter's correlation between the first and the second half of the trials."""
    trials = read_study("Zorowitz")[0].take(range(50)).table()
    people = trials.groupby("subject", observed=True)
    is_late = people.cumcount() >= people["subject"].transform("size") / 2
    trials["half"] = is_late.map({False: "first", True: "second"})
    em, nuts = (
        fit_timed("delta", trials, formulas="~ half", correlate=True, **options)[0].group
        for options in ({}, {"method": "nuts", "draws": MORE_DRAWS})
    )
    heads = "Parameter", "Term", "`em`", "`nuts`", "Its ESS", "Width"
    row = table("The 95% intervals of correlations, for the halves of 50 of Zorowitz's people", *heads)
    for at in em.index[em["term"].str.startswith("correlation")]:
        ours, theirs = em.loc[at], nuts.loc[at]
        intervals = [f"{own['lower']:.2f} to {own['upper']:.2f}" for own in (ours, theirs)]
        width = (ours["upper"] - ours["lower"]) / (theirs["upper"] - theirs["lower"])
        row(ours["parameter"], ours["term"], *intervals, f"{theirs['ess']:.0f}", f"{width:.2f}")


if __name__ == "__main__":
    parts = sys.argv[1:] or [*STUDIES, "halves"]
    if studies := [part for part in parts if part != "halves"]:
        compare_methods(studies)
    if "halves" in parts:
        compare_halves()

"""The default fit beside a long run of `nuts`, and beside itself with another seed, on published data.

Arguments name the studies to fit; all of them take about half an hour.
"""

import sys
import time

from harness import duration, reference_data, table

import deltarule as dr

DRAWS = 1500
# Each study's file, how to read it, and its models, from plain to rich.
STUDIES = {
    "Zorowitz": ("reversal_zorowitz2023.csv", {}, "delta", "delta+loss_rate+stickiness"),
    "Ahn": ("igt_ahn2014.txt", {}, "igt_pvl_delta", "igt_orl"),
    "Steingroever": ("igt_steingroever2015.txt", {}, "igt_pvl_delta", "igt_orl"),
    "Bahrami": ("bandit4_bahrami2020.csv", {}, "delta", "delta+loss_rate+stickiness"),
    "Dezfouli": ("dezfouli2019_depression.csv.gz", {}, "delta", "delta+stickiness+forgetting+kernel_rate"),
    "Kool": ("twostep_kool2016.csv", {"missing": -1}, "two_step"),
    "Collins": ("rlwm_collins2012.csv", {"missing": -1, "reset": "block"}, "delta", "rlwm"),
}


def fit_timed(model, trials, **options):
    start = time.process_time()
    fit = dr.fit(model, trials, ask=False, remedies=0, **options)
    return fit, duration(time.process_time() - start)


heads = "Study", "Model", "`em`", "`nuts`", "Its least ESS", "Distance", "Widths", "Seeds", "Their evidence"
row = table("Distances are the largest over the group's terms, in posterior sds; times are the processor's", *heads)
for study in sys.argv[1:] or STUDIES:
    file, reading, *models = STUDIES[study]
    trials = dr.read(reference_data() / "choice" / file, **reading)
    for model in models:
        (em, quick), (other, _) = (fit_timed(model, trials, seed=seed) for seed in (0, 1))
        nuts, slow = fit_timed(model, trials, method="nuts", chains=2, draws=DRAWS)
        widths = nuts.group["upper"] - nuts.group["lower"]
        ratios = (em.group["upper"] - em.group["lower"]) / widths
        distance, seeds = (
            (abs(em.group["estimate"] - fit.group["estimate"]) / widths * 3.92).max() for fit in (nuts, other)
        )
        evidence = abs(em.criteria["log_evidence"] - other.criteria["log_evidence"])
        figures = f"{distance:.2f}", f"{ratios.min():.2f} to {ratios.max():.2f}", f"{seeds:.2f}", f"{evidence:.1f}"
        name = f"`{model}`" + ("" if em.subjects["converged"].any() else ", marked as unsettled")
        row(study, name, quick, slow, f"{nuts.group['ess'].min():.0f}", *figures)

"""Sessions within animals: agreement with Stan, speed beside it, and the sizes that large laboratories have.

Name the parts to run: agreement, stan, nuts, em. Together they take about half an hour.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import stan
from arviz_stats.base import array_stats
from harness import duration, in_fresh_process, table
from scipy.special import expit

import deltarule as dr

MODEL = "delta+loss_rate+stickiness+forgetting"
# Each parameter's inverse link, and its mean there.
TRUTH = {
    "learning_rate": (expit, 0.0),
    "inverse_temperature": (np.exp, 1.3),
    "loss_rate": (expit, -1.0),
    "stickiness": (np.asarray, 0.4),
    "forgetting": (expit, -1.5),
}
SITE_SD, SUBJECT_SD, SESSION_SD = 0.3, 0.4, 0.3


def simulate(subjects, sessions, trials, sites=0):
    rng, subject = np.random.default_rng(0), np.arange(subjects).repeat(sessions)
    site = subject % max(sites, 1)
    effects = SUBJECT_SD * rng.normal(size=(5, subjects))[:, subject] + SESSION_SD * rng.normal(size=(5, len(subject)))
    if sites:
        effects += SITE_SD * rng.normal(size=(5, sites))[:, site]
    values = {name: link(mean + own) for (name, (link, mean)), own in zip(TRUTH.items(), effects, strict=True)}
    played = dr.simulate(MODEL, "reversing_bandit", values, trials=trials)[["trial", "choice", "reward"]]
    labels = {"site": site, "subject": subject, "session": np.arange(len(subject)) % sessions}
    return played.assign(**{name: own.repeat(trials) + 1 for name, own in labels.items()})


def time_processor(work):
    before = sum(os.times()[:4])
    return work(), sum(os.times()[:4]) - before


def sample_with_stan(trials, sites, chains):
    """The draws of the group's terms, as `fit.draws` names them, the divergences and the processor seconds."""
    first, length = trials[trials["trial"] == 1], int(trials["trial"].max())
    data = {"sites": sites, "subjects": first["subject"].nunique(), "sessions": len(first), "trials": length}
    data |= {"site": first.groupby("subject")["site"].first().to_numpy(), "subject": first["subject"].to_numpy()}
    data |= {"second": trials["choice"].to_numpy(int).reshape(-1, length) - 1}
    data |= {"reward": trials["reward"].to_numpy().reshape(-1, length)}
    data |= {"centre": [0, np.log(2 / trials["reward"].std(ddof=0)), 0, 0, 0]}
    program = stan.compiled("levels")
    options = {"iter_warmup": 400, "iter_sampling": 1000, "seed": 1, "inits": 0.5, "show_progress": False}
    sampled, seconds = time_processor(lambda: program.sample(data, chains=chains, parallel_chains=1, **options))
    terms = {"mu": "median", "subject_sd": "sd", "session_sd": "sd(1|session)", "site_sd": "sd(1|site)"}
    draws = {}
    for theirs, ours in list(terms.items())[: 4 if sites else 3]:
        for (name, (link, _)), own in zip(TRUTH.items(), sampled.stan_variable(theirs).T, strict=True):
            draws[f"{name}_{ours}"] = (link(own) if ours == "median" else own).reshape(chains, -1)
    return draws, int(sampled.divergences.sum()), seconds


def summarise(draws):
    return pd.DataFrame(
        {name: [own.mean(), *np.quantile(own, [0.025, 0.975])] for name, own in draws.items()},
        ["estimate", "lower", "upper"],
    ).T


def differ(ours, reference):
    """The largest distance between estimates in posterior sds, and the range of the ratio of the intervals' widths."""
    ours = ours.set_index(ours["parameter"] + "_" + ours["term"]).loc[reference.index]
    widths = reference["upper"] - reference["lower"]
    ratios = (ours["upper"] - ours["lower"]) / widths
    distance = (abs(ours["estimate"] - reference["estimate"]) / widths * 3.92).max()
    return f"{distance:.2f}", f"{ratios.min():.2f} to {ratios.max():.2f}"


def show_agreement():
    trials, options = simulate(32, 4, 100, sites=8), {"formulas": "~ (1|site) + (1|session)", "guessers": False}
    em, nuts = (dr.fit(MODEL, trials, method, **options) for method in ("em", "nuts"))
    theirs = sample_with_stan(trials, 8, 2)[0]
    row = table("8 sites x 4 subjects x 4 sessions, 20 terms", "Pair", "Largest distance, in sds", "Widths")
    row("`em`, `nuts`", *differ(em.group, summarise({name: nuts.draws["posterior"][name] for name in theirs})))
    row("`nuts`, Stan", *differ(nuts.group, summarise(theirs)))


def race_stan():
    trials, options = simulate(10, 20, 300), {"formulas": "~ (1|session)", "guessers": False, "cores": 1}
    dr.fit(MODEL, trials, "nuts", warmup=20, draws=10, remedies=0, **options)
    fit, ours = time_processor(lambda: dr.fit(MODEL, trials, "nuts", remedies=0, **options))
    draws, divergences, theirs = sample_with_stan(trials, 0, 1)
    row = table(
        "10 animals x 20 sessions x 300 trials", "Sampler", "Chains", "Time", "Least ESS", "Divergences", "ESS/s"
    )
    runs = [
        ("deltarule", fit.draws["posterior"], fit.settings["sampler"]["divergences"], ours),
        ("Stan", draws, divergences, theirs),
    ]
    for name, own, diverged, seconds in runs:
        least = min(float(array_stats.ess(own[term])) for term in draws)
        row(name, len(own["stickiness_sd"]), duration(seconds), f"{least:.0f}", diverged, f"{least / seconds:.3g}")
    print("\nLargest distance and widths:", *differ(fit.group, summarise(draws)))


def run_command(method, sizes):
    heads = "Animals", "Sessions each", "Trials", "Time", "Processor time", "Peak memory", "Converged", "Sampler"
    row = table(f"`deltarule fit --method {method} --no-report`, on all cores", *heads)
    for subjects, sessions, length in sizes:
        with tempfile.TemporaryDirectory() as folder:
            file, out = Path(folder, "trials.parquet"), Path(folder, "out")
            simulate(subjects, sessions, length).to_parquet(file)
            options = "--model", MODEL, "--method", method, "--formula", "~ (1|session)", "--no-report", "--out", out
            command = partial(in_fresh_process, "-m", "deltarule", "fit", file, *options)
            (_, seconds, memory), busy = time_processor(command)
            fit = dr.load(out)
        figures = duration(seconds), duration(busy), f"{memory / 1e9:.1f} GB", f"{fit.subjects['converged'].mean():.0%}"
        row(subjects, sessions, f"{len(fit.trials):,}", *figures, fit.settings["sampler"] or "")


if __name__ == "__main__":
    parts = {
        "agreement": show_agreement,
        "stan": race_stan,
        "nuts": lambda: run_command("nuts", [(29, 40, 650)]),
        "em": lambda: run_command("em", [(61, 13, 650), (61, 130, 650), (614, 13, 650)]),
    }
    for name in sys.argv[1:] or parts:
        parts[name]()

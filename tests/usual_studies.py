"""Simulated studies that meet the group model's assumptions, and how often intervals hold their truth."""

import numpy as np
import pandas as pd
from scipy import special, stats

import deltarule as dr

# The task, and for each parameter its inverse link and the group's mean and spread there.
POPULATIONS = {
    "delta": (
        "reversing_bandit",
        {"learning_rate": (special.expit, -0.6, 0.8), "inverse_temperature": (np.exp, 1.3, 0.5)},
    ),
    "igt_orl": (
        "iowa_gambling",
        {
            "Arew": (special.expit, -1.5, 0.8),
            "Apun": (special.expit, -2.5, 0.7),
            "K": (lambda x: 5 * special.expit(x), -1.8, 0.7),
            "betaF": (lambda x: x, 1.5, 1.2),
            "betaP": (lambda x: x, -0.5, 2.0),
        },
    ),
}


def study(model, seed, subjects=40, trials=100):
    """Two groups that do not differ."""
    rng, (task, population) = np.random.default_rng(seed), POPULATIONS[model]
    truth = pd.DataFrame({name: link(rng.normal(mean, sd, subjects)) for name, (link, mean, sd) in population.items()})
    played = dr.simulate(model, task, truth, trials=trials, seed=seed)
    return played.assign(group=np.where(played["subject"].astype(int) % 2, "a", "b")), truth


def em_calibration(model, studies):
    """By parameter: the shares of subjects' and of the group's intervals that hold the truth, and of false effects."""
    rows = []
    for seed in range(studies):
        trials, truth = study(model, seed)
        fit = dr.fit(model, trials, formulas="~ group", seed=seed)
        group = fit.group.set_index(["parameter", "term"])
        for name, (link, mean, sd) in POPULATIONS[model][1].items():
            bounds = (fit.subjects[f"{name}_{end}"].to_numpy() for end in ("lower", "upper"))
            holds = {
                term: group.loc[(name, term), "lower"] <= value <= group.loc[(name, term), "upper"]
                for term, value in (("median", link(mean)), ("sd", sd), ("group[T.b]", 0))
            }
            covered = truth[name].between(*bounds).mean()
            rows.append(
                (name, covered, holds["median"], holds["sd"], not holds["group[T.b]"], fit.subjects["converged"].mean())
            )
    columns = ["parameter", "subjects", "median", "sd", "false effects", "converged"]
    return pd.DataFrame(rows, columns=columns).groupby("parameter", sort=False).mean()


def agreement(model, studies):
    """The lowest correlation, in any study, between the subjects' estimates by em and by nuts."""
    correlations = []
    for seed in range(studies):
        trials, truth = study(model, seed)
        em, nuts = (dr.fit(model, trials, method=method).subjects[list(truth)] for method in ("em", "nuts"))
        correlations.append(em.corrwith(nuts))
    return pd.DataFrame(correlations).min()


def sbc_ranks(studies, subjects=5, trials=50):
    """Simulation-based calibration (Talts et al., 2018): where a draw from the prior falls among the posterior's."""

    def probit(x):
        return special.expit(0.07056 * x**3 + 1.5976 * x)

    rows = []
    for seed in range(studies):
        rng = np.random.default_rng([seed, 9])
        means, sds = rng.normal(size=2), np.abs(rng.normal(0, 0.2, 2))
        own = probit(rng.normal(means, sds, (subjects, 2))) * [1, 5]
        task = dr.tasks.Bandit([0.3, 0.7], payoffs=(-1, 1))
        played = dr.simulate("bandit2arm_delta", task, {"A": own[:, 0], "tau": own[:, 1]}, trials=trials, seed=seed)
        options = {"chains": 1, "warmup": 250, "draws": 400, "remedies": 0, "seed": seed}
        draws = dr.fit("bandit2arm_delta", played, method="nuts", priors="hbayesdm", **options).draws["posterior"]
        draws = {**draws, "A": draws["A"][..., 0], "tau": draws["tau"][..., 0]}
        truth = {"A_median": probit(means[0]), "tau_median": 5 * probit(means[1]), "A_sd": sds[0], "tau_sd": sds[1]}
        truth |= {"A": own[0, 0], "tau": own[0, 1]}
        rows.append({name: ((draws[name][0, ::4] < value).sum() + rng.random()) / 101 for name, value in truth.items()})
    return pd.DataFrame(rows)


def uniformity(ranks):
    return ranks.apply(lambda column: stats.kstest(column, "uniform").pvalue)

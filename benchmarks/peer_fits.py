"""Fits a file of two-armed trials with another package, and prints its time and log-likelihoods as JSON.

It does not import deltarule, so that it can run in an environment of the peers' own.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd


def fit_with_cpm(table, starts):
    """Its built-in model, which Numba compiles, with the cheaper of its two Hessians. Values start at 0.5."""
    from cpm.applications.reinforcement_learning import RLRW
    from cpm.optimisation import FminBound, minimise

    table = table.assign(response=table["choice"] - 1, observed=table["choice"] - 1, arm_1=1, arm_2=2)
    table = table.assign(reward_1=table["reward"], reward_2=table["reward"]).drop(columns=["choice", "reward"])
    model = RLRW(table[table["subject"] == table["subject"].iloc[0]], 2, [[0.5, 0, 1], [5, 0, 50]])
    model.run()  # compiles it

    np.random.seed(0)  # noqa: NPY002 (it draws its starts from the global generator)
    began = time.process_time()
    search = FminBound(
        model,
        table.groupby("subject", sort=False),
        number_of_starts=starts,
        minimisation=minimise.LogLikelihood.bernoulli,
        hessian="finite_differences",
        approx_grad=True,
    )
    search.optimise(display=False)
    return time.process_time() - began, [-fit["fun"] for fit in search.fit]


def fit_with_aind(table, population):
    """Differential evolution, its only method, on its simplest learner. Values start at 0."""
    from aind_dynamic_foraging_models.generative_model import ForagerQLearning

    began, scores = time.process_time(), []
    for _, rows in table.groupby("subject", sort=False):
        forager = ForagerQLearning(number_of_learning_rate=1, number_of_forget_rate=0, seed=0)
        result, _ = forager.fit(
            rows["choice"].to_numpy() - 1,
            rows["reward"].to_numpy(),
            clamp_params={"biasL": 0},
            DE_kwargs={"workers": 1, "seed": 0, "popsize": population},
        )
        scores.append(result.log_likelihood)
    return time.process_time() - began, scores


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, file, effort = sys.argv[1:]
    seconds, scores = {"cpm": fit_with_cpm, "aind": fit_with_aind}[peer](pd.read_csv(file), int(effort))
    print(json.dumps({"seconds": seconds, "log_likelihoods": [float(score) for score in scores]}))

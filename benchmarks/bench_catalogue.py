"""Every model's compile time and gradient, and four of them beside Stan."""

import os
import re
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import duration, race, table, use_cores
from stan import compiled

import deltarule as dr
from deltarule.catalogue.lookup import build_usual_task
from deltarule.catalogue.registry import MODELS
from deltarule.language.links import ApproximateProbit

SUBJECTS = 100


def study(name, task=None):
    """Trials that the model played, by default on its usual task, and the values that it had."""
    trials = dr.simulate(name, task or build_usual_task(name), subjects=SUBJECTS, cores=1)
    truth = trials.groupby("subject", observed=True, sort=False).first().filter(like="true_")
    return trials, np.ascontiguousarray(truth)


def every_model(cache):
    columns = ("Model", "Parameters", "Trials each", "Trace and compile", "Gradient, ns a trial", "Simulate the study")
    row = table(f"The catalogue: {SUBJECTS} subjects, one core", *columns)
    for name in MODELS:
        trials, theta = study(name)
        data, kernels = dr.read(trials), set(cache.rglob("*"))
        start = time.perf_counter()
        likelihood = dr.Likelihood(name, data, cores=1)
        likelihood.value_and_grad(theta)
        first = duration(time.perf_counter() - start)
        first += " (same code as a model above)" * (kernels == set(cache.rglob("*")))
        (gradient,) = race(partial(likelihood.value_and_grad, theta), seconds=0.06)
        (simulating,) = race(
            partial(dr.simulate, name, build_usual_task(name), subjects=SUBJECTS, cores=1), rounds=1, seconds=0
        )
        each = f"{gradient / len(trials) * 1e9:.1f}"
        row(f"`{name}`", theta.shape[1], len(trials) // SUBJECTS, first, each, duration(simulating))


def by_subject(column):
    return column.to_numpy().reshape(SUBJECTS, -1)


def for_igt_orl(trials, theta):
    """The program is hierarchical, so its density has these priors too. They cost little beside 100 trials each."""
    outcome = by_subject((trials["gain"] + trials["loss"]) / 100)
    data = {"length": [outcome.shape[1]] * SUBJECTS, "deck": by_subject(trials["choice"]), "outcome": outcome}
    z = np.column_stack([ApproximateProbit(0, np.array([1, 1, 5])).to_linked(theta[:, :3]), theta[:, 3:]])
    priors = -0.5 * np.sum(z**2) - 3 * 0.5 / 0.2**2 - 2 * np.log(2)
    return data, {"centre": np.zeros(5), "spread": np.ones(5), "z": z}, priors


def for_igt_orl_vectors(trials, theta):
    return for_igt_orl(trials, theta)[0], {"theta": theta}, 0.0


def for_ts_par7(trials, theta):
    columns = {"first": "level1_choice", "second": "level2_choice", "reward": "reward"}
    return {name: by_subject(trials[column]) for name, column in columns.items()}, {"theta": theta}, 0.0


def for_rlddm(trials, theta):
    columns = {"pair": "cond", "choice": "choice", "feedback": "reward", "rt": "RT"}
    return {name: by_subject(trials[column]) for name, column in columns.items()}, {"theta": theta}, 0.0


def for_race(trials, theta):
    return {name: by_subject(trials[name]) for name in ("choice", "reward", "rt")}, {"theta": theta}, 0.0


def stan_gradient(program, data, point):
    """Seconds for one leapfrog step, by Stan's own clock, with steps so short that it stays at the point."""
    settings = {"chains": 1, "iter_warmup": 0, "iter_sampling": 4, "max_treedepth": 7, "show_progress": False}
    with tempfile.TemporaryDirectory() as folder:
        run = program.sample(data, inits=point, adapt_engaged=False, step_size=1e-9, output_dir=folder, **settings)
        seconds = re.search(r"([\d.]+) seconds \(Sampling\)", next(Path(folder).glob("*.csv")).read_text())[1]
        return float(seconds) / (run.method_variables()["n_leapfrog__"] + 1).sum()


def beside_stan():
    title = f"The gradient beside Stan: {SUBJECTS} subjects, one core, ns a trial"
    row = table(
        title, "Model", "Stan's program", "deltarule", "Stan", "x Stan", "Relative difference in log-likelihood"
    )
    for name, file, form, prepare in (
        ("igt_orl", "igt_orl", "tuned, in scalars", for_igt_orl),
        ("igt_orl", "igt_orl_vectors", "as usually written", for_igt_orl_vectors),
        ("ts_par7", "ts_par7", "tuned, in scalars", for_ts_par7),
        ("pstRT_rlddm1", "pstRT_rlddm1", "tuned, one call of the density", for_rlddm),
        ("delta_race+contaminant", "delta_race", "tuned, in scalars; three options", for_race),
    ):
        task = dr.tasks.Bandit([0.8, 0.25, 0.25]) if prepare is for_race else None
        (trials, theta), program = study(name, task), compiled(file)
        data, point, priors = prepare(trials, theta)
        data |= {"subjects": SUBJECTS, "trials": len(trials) // SUBJECTS}
        likelihood = dr.Likelihood(name, trials, cores=1)
        density = program.log_prob(point, data, jacobian=False, sig_figs=15)["lp__"].item()
        difference = abs((density - priors) / likelihood.value(theta).sum() - 1)
        assert difference < 1e-8, f"{name}: Stan computes something else"
        gradient = partial(likelihood.value_and_grad, theta)
        rounds = [(*race(gradient, seconds=0.2), stan_gradient(program, data, point)) for _ in range(3)]
        ours, theirs = np.min(rounds, axis=0) / len(trials) * 1e9
        row(f"`{name}`", form, f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.0f}", f"{difference:.0e}")


if __name__ == "__main__":
    use_cores(1)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["DELTARULE_CACHE"] = cache
        dr.Likelihood("delta+lapse", dr.simulate("delta+lapse", "bandit")).value_and_grad(np.ones((100, 3)))  # imports
        every_model(Path(cache))
        beside_stan()

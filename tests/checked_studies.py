"""Simulated studies for predictive checks. Each obeys the model that is fitted, or with `is_true` false does not."""

import numpy as np
import pandas as pd
from hard_studies import draw_people, play

import deltarule as dr

PEOPLE, TRIALS = 30, 120
TASK = dr.tasks.Bandit([0.8, 0.2], reverse_every=20)  # what `play` plays


def play_sticky(rng, is_true, **columns):
    return play(rng, *draw_people(rng, PEOPLE), TRIALS, stickiness=0.0 if is_true else 0.5, **columns)


def draw_seed(rng):
    return int(rng.integers(2**31))


def stickiness(rng, is_true):
    """A stickiness of 0.5 is missing from the model, which plays the task."""
    return dr.fit("delta", play_sticky(rng, is_true)), TASK


def stickiness_one_step_ahead(rng, is_true):
    """The same, where the task is not known."""
    return dr.fit("delta", play_sticky(rng, is_true)), None


def stickiness_unpooled(rng, is_true):
    """The same, fitted by `map`, and playing the task."""
    return dr.fit("delta", play_sticky(rng, is_true), method="map"), TASK


def stickiness_in_a_messy_study(rng, is_true):
    """The same by `em`, with two groups, six more people who guess, 5% missed trials and some who leave early."""
    trials = play_sticky(rng, is_true)
    guessers = play(rng, np.zeros((6, 1)), -30, TRIALS, stickiness=[0, 0, 0, 0, 5, 5])
    trials = pd.concat([trials, guessers.assign(subject=guessers["subject"] + PEOPLE)], ignore_index=True)
    trials = trials[(trials["subject"] % 7 > 0) | (trials.index % TRIALS < TRIALS // 2)]
    trials = trials.assign(group=trials["subject"] % 2, choice=trials["choice"].mask(rng.random(len(trials)) < 0.05))
    return dr.fit("delta", trials, formulas="~ group"), TASK


def ratings(rng, is_true):
    """`rescorla_wagner` is fitted to 20 people who, as in `unique_cue`, can learn negative patterning."""
    cues, seed = np.tile(["A", "B", "AB", "C"], 10), draw_seed(rng)

    class Patterning(dr.Task):
        def schedule(self, subjects, trials, rng):
            return pd.DataFrame({"cues": cues, "reward": np.isin(cues, ["A", "B"]).astype(int)})

    truth = {"salience": dr.Beta(4, 12), "baseline": dr.Normal(1, 0.5), "sensitivity": dr.Normal(8, 1), "noise": 1.5}
    model, truth = ("rescorla_wagner", truth) if is_true else ("unique_cue", truth | {"configural_salience": 0.3})
    trials = dr.simulate(model, Patterning, truth, subjects=20, seed=seed)
    return dr.fit("rescorla_wagner", trials), None


def response_times(rng, is_true):
    """20 people's choices of the worse option take 40% longer than the diffusion model allows."""
    trials = dr.simulate("delta_ddm", "bandit", subjects=20, trials=TRIALS, seed=draw_seed(rng))
    trials["rt"] *= np.where((trials["choice"] == 1) & (not is_true), 1.4, 1)
    return dr.fit("delta_ddm", trials, method="map"), "bandit"


def iowa(rng, is_true):
    """`igt_pvl_delta` is fitted to people who also tend to stay with a deck, as in `igt_orl`."""
    sticky = {"Arew": 0.3, "Apun": 0.1, "K": 0.5, "betaF": dr.Normal(1, 0.5), "betaP": dr.Normal(1, 0.5)}
    model, truth = ("igt_pvl_delta", None) if is_true else ("igt_orl", sticky)
    trials = dr.simulate(model, params=truth, subjects=PEOPLE, seed=draw_seed(rng))
    return dr.fit("igt_pvl_delta", trials), None


STUDIES = [
    stickiness,
    stickiness_one_step_ahead,
    stickiness_unpooled,
    stickiness_in_a_messy_study,
    ratings,
    response_times,
    iowa,
]


def count_failures(study, is_true, count, simulations=None):
    """The share of studies in which each check fails, in which `any` does, and in which the `task` is doubted."""
    rows = []
    for number in range(count):
        fit, task = study(np.random.default_rng([number, is_true]), is_true)
        check = dr.predictive_check(fit, task, simulations=simulations, seed=number)
        is_doubted = check.is_other_task or "did not play" in check.note
        rows.append(check.tests["fails"].to_dict() | {"any": bool(check.failures), "task": is_doubted})
    return pd.DataFrame(rows).astype(float).fillna(0).mean()

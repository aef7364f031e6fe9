"""False effects, power and coverage in simulated studies that break a plain group model. It takes about 15 minutes.

Give the number of studies of each kind, and then the parts to run: effects, power, correlations, shares.
"""

import sys

import numpy as np
import pandas as pd
from harness import table

from hard_studies import HARD_STUDIES, clean, draw_people, play, retest  # isort: skip (harness puts it on the path)

import deltarule as dr

PLAIN = {"guessers": False, "equal_spreads": True}  # one normal distribution for everyone


def seed_each(count):
    return map(np.random.default_rng, range(count))


def count_false_effects(count):
    row = table(f"False effects in {count} studies of each kind, by default", "Study", "False effects")
    for make in [clean, *HARD_STUDIES]:
        share = np.mean([make(rng).finds_effect() for rng in seed_each(count)])
        row(make.__doc__ or "Two groups that meet every assumption.", f"{share:.1%}")


def compare_power(count):
    found, shifts = [], []
    for rng in seed_each(count):
        study = clean(rng, effect=0.6)
        ours, without, plain = (
            study.fit(**options).group.set_index(["parameter", "term"])
            for options in ({}, {"guessers": False}, {"formulas": "~ group", **PLAIN})
        )
        found.append([group.loc[study.effect, "lower"] > 0 for group in (ours, plain)])
        shifts.append(abs(ours["estimate"] - without["estimate"]) / (without["upper"] - without["lower"]) * 3.92)
    shifts = pd.concat(shifts, axis=1)
    heads = (
        "Power",
        "Power of the plain model",
        "Mean shift by guessers, worst term",
        "Studies with a shift over 0.2 sd",
    )
    row = table(f"{count} clean studies with a true effect", *heads)
    power = (f"{share:.1%}" for share in np.mean(found, axis=0))
    row(*power, f"{shifts.mean(axis=1).max():.2f} sd", f"{(shifts.max() > 0.2).mean():.0%}")


def cover_correlations(count):
    row = table(f"Test-retest correlations in {count} studies of 50 people", "Truth", "Mean estimate", "Covered")
    for truth in (0, 0.5, 0.9):
        fits = (
            dr.fit("delta", retest(rng, truth), formulas="learning_rate ~ session", correlate=True)
            for rng in seed_each(count)
        )
        rows = pd.concat(fit.group[fit.group["term"] == "correlation[learning_rate[2]]"] for fit in fits)
        row(
            truth, f"{rows['estimate'].mean():.2f}", f"{((rows['lower'] < truth) & (truth < rows['upper'])).mean():.1%}"
        )


def recover_shares(count):
    heads = "Beside `delta`", "True share", "Mean estimate", "Within 0.08", "Covered"
    row, number = table(f"Shares of people in {count} studies of 100", *heads), np.arange(100)[:, None]
    for model, share in (("random", 30), ("delta+stickiness", 0), ("delta+loss_rate", 0), ("delta+stickiness", 40)):
        rows, follows = [], number < share
        for rng in seed_each(count):
            rate, temperature = draw_people(rng, 100)
            if model == "random":
                trials = play(rng, rate, np.where(follows, -30, temperature), 120)
            else:
                trials = play(rng, rate, temperature, 120, stickiness=follows * rng.normal(1.2, 0.3, (100, 1)))
            rows.append(dr.compare(dr.fit(["delta", model], trials), later_trials=False).loc[model])
        rows, truth = pd.DataFrame(rows).round(2), share / 100
        close, covered = (
            abs(rows["frequency"] - truth) <= 0.08,
            rows["frequency_lower"].le(truth) & rows["frequency_upper"].ge(truth),
        )
        row(f"`{model}`", truth, f"{rows['frequency'].mean():.2f}", f"{close.mean():.0%}", f"{covered.mean():.0%}")


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 200
    parts = {
        "effects": lambda: count_false_effects(studies),
        "power": lambda: compare_power(studies),
        "correlations": lambda: cover_correlations(studies),
        "shares": lambda: recover_shares(studies // 5),
    }
    for name in sys.argv[2:] or parts:
        parts[name]()

"""Simulated studies of response times whose groups do not differ in non-decision time, and what pooled fits find."""

import numpy as np
import pandas as pd
from scipy import special

import deltarule as dr

FAULTS = ("unequal boundaries", "fast guesses")


class Bounded(dr.Model):
    """A user's model, without contaminants, whose non-decision time has a bound from the data."""

    learning_rate = dr.Param(0, 1)
    drift_scale = dr.Param(0, None, unit="1/reward")
    boundary = dr.Param(0, None, unit="none")
    non_decision_time = dr.Param(0, dr.smallest("rt"))
    value = dr.State(0.0, per="option")

    def step(self, trial):
        drift = self.drift_scale * (self.value[1] - self.value[0])
        choice, _ = trial.observe(("choice", "rt"), dr.Wiener(drift, self.boundary, self.non_decision_time))
        self.value[choice] += self.learning_rate * (trial.reward - self.value[choice])


def study(fault, seed, subjects=40, trials=120):
    """Group b has boundaries 1.5 times as wide, or else presses at random within 0.2 s on 1% of trials."""
    rng, is_b = np.random.default_rng(seed), np.arange(subjects) % 2 == 1
    truth = pd.DataFrame(
        {
            "learning_rate": special.expit(rng.normal(-1.2, 0.6, subjects)),
            "drift_scale": rng.lognormal(0.9, 0.3, subjects),
            "boundary": rng.lognormal(0.35, 0.15, subjects) * np.where(is_b & (fault == FAULTS[0]), 1.5, 1),
            "non_decision_time": rng.lognormal(np.log(0.35), 0.2, subjects),
        }
    )
    played = dr.simulate("delta_ddm", "bandit", truth, trials=trials, seed=seed, cores=1).filter(regex="^(?!true_)")
    played["group"] = np.where(is_b, "b", "a").repeat(trials)
    if fault == FAULTS[1]:
        # The choices stay, since people learnt from them.
        is_guess = (played["group"] == "b") & (rng.random(len(played)) < 0.01)
        played["rt"] = played["rt"].mask(is_guess, rng.uniform(0.02, 0.2, len(played)))
    return played, truth


def calibrate(model, fault, studies):
    """By parameter: the share of studies with an effect of group, and of subjects' intervals that hold the truth."""
    rows = []
    for seed in range(studies):
        trials, truth = study(fault, seed)
        fit = dr.fit(model, trials, formulas="~ group", seed=seed, cores=1)
        contrasts = fit.contrasts.set_index("parameter")
        for name in truth:
            has_effect = not contrasts.loc[name, "lower"] <= 0 <= contrasts.loc[name, "upper"]
            covered = truth[name].between(*(fit.subjects[f"{name}_{end}"].to_numpy() for end in ("lower", "upper")))
            rows.append((name, has_effect, covered.mean(), fit.subjects["converged"].mean()))
    table = pd.DataFrame(rows, columns=["parameter", "effects", "covered", "converged"])
    return table.groupby("parameter", sort=False).mean()


def shift_copies(folder, seconds=0.2):
    """hBayesDM's people, and as group b the same people with every time longer."""
    people = pd.read_csv(folder / "hbayesdm" / "pstRT_exampleData.txt", sep="\t")
    slower = people.assign(subjID=people["subjID"] + 1000, RT=people["RT"] + seconds)
    return pd.concat([people.assign(group="a"), slower.assign(group="b")], ignore_index=True)


def fit_fontanesi(folder, guesses):
    """The group's medians, where each person's 100th response is, or is not, made a fast guess."""
    table = pd.read_csv(folder / "choice" / "pairs_fontanesi2019.csv")
    table["rt"] = table["rt"].mask((table.groupby("participant").cumcount() == 99) & guesses, 0.1)
    reading = {"offered": "1=cor_option,0=inc_option", "payoffs": "f_cor,f_inc", "reset": "block_label"}
    data = dr.read(table, columns={"choice": "accuracy"}, **reading)
    fit = dr.fit("delta_ddm", data, fixed={"forgone_rate": "learning_rate", "initial_value": 27.5})
    return fit.group.query("term == 'median'").set_index("parameter")["estimate"]


def read_three_options(folder):
    offered = "left=stim_left,mid=stim_mid,right=stim_right"
    path = folder / "choice" / "miletic2021_three_options.csv.gz"
    return dr.read(path, columns={"choice": "response_direction"}, offered=offered)

"""Simulated studies that break a plain group model's assumptions, as real ones do. The effect tested is always zero.

The delta rule is played by plain NumPy, so that its parameters can change on any trial.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

import deltarule as dr

RATE, TEMPERATURE = (-0.6, 0.8), (1.3, 0.5)  # the mean and sd of the logit and of the logarithm


@dataclass
class Study:
    trials: pd.DataFrame
    formula: str
    effect: tuple[str, str]  # its parameter and term in `fit.group`
    model: str = "delta"
    options: dict = field(default_factory=dict)

    def fit(self, **options):
        return dr.fit(self.model, self.trials, **{"formulas": self.formula, **self.options, **options})

    def estimate(self, **options):
        return self.fit(**options).group.set_index(["parameter", "term"]).loc[self.effect]

    def finds_effect(self, **options):
        row = self.estimate(**options)
        return not row["lower"] <= 0 <= row["upper"]


def play(rng, logit_rate, log_temperature, length, session=None, stickiness=0.0, **columns):
    """Two arms that swap every 20 trials. Arguments broadcast to (subjects, length); each session starts afresh."""
    rates, temperatures, _ = np.broadcast_arrays(expit(logit_rate), np.exp(log_temperature), np.empty(length))
    rows, values = np.arange(len(rates)), np.zeros((len(rates), 2))
    choices, rewards = np.zeros((2, *rates.shape), int)
    for trial in range(length):
        if session is not None and trial and session[trial] != session[trial - 1]:
            values[:] = 0
        pull = np.ravel(stickiness) * (2 * choices[:, trial - 1] - 1) if trial else 0
        choice = 1 * (rng.random(len(rows)) < expit(temperatures[:, trial] * (values[:, 1] - values[:, 0]) + pull))
        reward = rng.random(len(rows)) < np.where(choice == trial // 20 % 2, 0.8, 0.2)
        values[rows, choice] += rates[:, trial] * (reward - values[rows, choice])
        choices[:, trial], rewards[:, trial] = choice, reward
    columns = {"subject": rows[:, None] + 1, **columns, "choice": choices + 1, "reward": rewards}
    if session is not None:
        columns["session"] = session
    return pd.DataFrame({name: np.broadcast_to(own, rates.shape).ravel() for name, own in columns.items()})


def draw_people(rng, count):
    return rng.normal(*RATE, (count, 1)), rng.normal(*TEMPERATURE, (count, 1))


def name_groups(is_patient):
    return np.where(is_patient, "patient", "control").reshape(-1, 1)


def clean(rng, effect=0.0, count=60):
    (rate, temperature), is_patient = draw_people(rng, count), np.arange(count)[:, None] % 2
    trials = play(rng, rate + effect * is_patient, temperature, 120, group=name_groups(is_patient))
    return Study(trials, "learning_rate ~ group", ("learning_rate", "group[T.patient]"))


def personal_trends(rng):
    """30 people x 6 days, with personal slopes of sd 0.9 over the range."""
    (rate, temperature), day = draw_people(rng, 30), np.arange(1, 7).repeat(60)
    temperature = temperature + rng.normal(0, 0.9, (30, 1)) * (day - 3.5) / 5
    trials = play(rng, rate, temperature, 360, session=day, day=day)
    return Study(trials, "inverse_temperature ~ day", ("inverse_temperature", "day"))


def personal_drug_effects(rng):
    """Two factors within 30 people, with personal drug effects of sd 0.6."""
    (rate, temperature), cell = draw_people(rng, 30), np.arange(4).repeat(80)
    rate, temperature = (own + rng.normal(0, 0.6, (30, 1)) * (cell // 2 - 0.5) for own in (rate, temperature))
    drug, frame = np.where(cell // 2, "on", "off"), np.where(cell % 2, "loss", "gain")
    trials = play(rng, rate, temperature, 320, session=cell, drug=drug, frame=frame)
    return Study(trials, "~ drug * frame", ("inverse_temperature", "drug[T.on]"))


def another_parameter_differs(rng):
    """`A ~ group` in the Iowa task, where the groups differ only in `cons`."""
    is_patient = np.arange(60) % 2
    truth = {
        "A": expit(rng.normal(-1.5, 0.7, 60)),
        "alpha": 2 * expit(rng.normal(-1, 0.5, 60)),
        "cons": 5 * expit(rng.normal(-0.7 - 0.9 * is_patient, 0.3)),
        "lambda": 10 * expit(rng.normal(-1.8, 0.5, 60)),
    }
    trials = dr.simulate("igt_pvl_delta", params=truth, trials=100, seed=int(rng.integers(2**31)))
    trials["group"] = name_groups(is_patient).repeat(100)
    return Study(trials, "A ~ group", ("A", "group[T.patient]"), "igt_pvl_delta")


def varied_patients(rng):
    """60 controls with a spread of 0.4, and 15 patients with 1.2."""
    is_patient = np.arange(75)[:, None] >= 60
    rate = rng.normal(RATE[0], np.where(is_patient, 1.2, 0.4))
    trials = play(rng, rate, draw_people(rng, 75)[1], 200, group=name_groups(is_patient))
    return Study(trials, "learning_rate ~ group", ("learning_rate", "group[T.patient]"))


def guessers_with_symptoms(rng):
    """15% of 80 people guess, and score 1.5 sd higher on a questionnaire."""
    (rate, temperature), guesses = draw_people(rng, 80), np.arange(80)[:, None] < 12
    score = rng.normal(1.5 * guesses)
    trials = play(rng, rate, np.where(guesses, -30, temperature), 120, score=score)
    return Study(trials, "~ score", ("inverse_temperature", "score"))


def one_key_patients(rng):
    """A quarter of the patients keep to one key, or favour one and choose at random."""
    (rate, temperature), is_patient = draw_people(rng, 80), np.arange(80)[:, None] >= 40
    trials = play(rng, rate, temperature, 120, group=name_groups(is_patient))
    careless = trials["subject"] > 70
    trials.loc[careless, "choice"] = 1 + (rng.random(1200) < np.repeat([0.02, 0.6], 600))
    return Study(trials, "~ group", ("inverse_temperature", "group[T.patient]"))


def skewed_scores(rng):
    """Heavy tails, and a spread that grows with a skewed symptom score."""
    score = rng.exponential(1, (80, 1))
    rate = RATE[0] + 0.3 * (1 + score) * rng.standard_t(4, (80, 1))
    trials = play(rng, rate, draw_people(rng, 80)[1], 160, score=score)
    return Study(trials, "learning_rate ~ score", ("learning_rate", "score"))


def pupil_of_fast_learners(rng):
    """A slow covariate with personal slopes, whose mean is larger in those who learn faster."""
    rate, temperature = draw_people(rng, 40)
    wander = np.cumsum(rng.normal(0, 0.1, (40, 200)), axis=1)
    wander -= wander.mean(axis=1, keepdims=True)
    pupil = 4 + rate + rng.normal(0, 0.3, (40, 1)) + wander
    trials = play(rng, rate + rng.normal(0, 0.6, (40, 1)) * wander, temperature, 200, pupil=pupil)
    return Study(trials, "learning_rate ~ pupil", ("learning_rate", "pupil"))


def drifting_dropouts(rng):
    """People drift from day to day in a random walk, and poor learners drop out early."""
    (rate, temperature), day = draw_people(rng, 30), np.arange(1, 7).repeat(60)
    walk = np.cumsum(rng.normal(0, 0.25, (30, 6)), axis=1)[:, day - 1]
    trials = play(rng, rate, temperature + walk, 360, session=day, day=day)
    last_day = np.where(temperature[:, 0] < TEMPERATURE[0], 3, 6)
    trials = trials[trials["day"] <= last_day[trials["subject"] - 1]]
    return Study(trials, "inverse_temperature ~ day", ("inverse_temperature", "day"))


def varied_drug_responses(rng):
    """Only 12 patients, among 48 people, differ in their response to a drug."""
    (rate, temperature), is_patient, session = draw_people(rng, 48), np.arange(48)[:, None] >= 36, np.arange(240) // 120
    temperature = temperature + rng.normal(0, np.where(is_patient, 0.9, 0.1)) * (session - 0.5)
    drug = np.where(session, "on", "off")
    trials = play(rng, rate, temperature, 240, session=session, group=name_groups(is_patient), drug=drug)
    return Study(trials, "inverse_temperature ~ group * drug", ("inverse_temperature", "group[T.patient]:drug[T.on]"))


def groups_by_site(rng):
    """Patients come from 4 of 8 sites, and the sites differ."""
    (rate, temperature), site = draw_people(rng, 64), np.arange(64)[:, None] // 8
    rate, temperature = (own + rng.normal(0, 0.4, 8)[site] for own in (rate, temperature))
    trials = play(rng, rate, temperature, 120, site=site, group=name_groups(site % 2))
    return Study(trials, "~ group + (1|site)", ("inverse_temperature", "group[T.patient]"))


def retest(rng, correlation):
    """Returns trials of 50 people in two sessions, whose learning rates have this correlation."""
    session = np.arange(240) // 120
    rates = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 50)
    return play(rng, RATE[0] + RATE[1] * rates[:, session], draw_people(rng, 50)[1], 240, session=session + 1)


HARD_STUDIES = [
    personal_trends,
    personal_drug_effects,
    another_parameter_differs,
    varied_patients,
    guessers_with_symptoms,
    one_key_patients,
    skewed_scores,
    pupil_of_fast_learners,
    drifting_dropouts,
    varied_drug_responses,
    groups_by_site,
]

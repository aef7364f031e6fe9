"""A fingerprint follows whatever `step` reads, and nothing else."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import random_trials

import deltarule as dr
from deltarule.catalogue.lookup import resolve_model, resolve_task
from deltarule.engine.scoring import ScoredModel
from deltarule.engine.simulation import Simulation

GLOBALS = {"scale": 1.0, "start": 0.0, "win_rate": 0.5, "bonus": 0}


class Scaled(dr.Model):
    rate = dr.Param(0, 1)
    value = dr.State(lambda: GLOBALS["start"], per="option")

    def step(self, trial):
        choice = trial.choose(self.value)
        self.value[choice] += self.rate * (GLOBALS["scale"] * trial.reward - self.value[choice])


class Coin(dr.Task):
    def schedule(self, subjects, trials, rng):
        return pd.DataFrame({"bonus": np.full(trials, GLOBALS["bonus"])})

    def step(self, trial):
        trial.show(reward=trial.bernoulli(GLOBALS["win_rate"]) + trial.bonus)


def take_fingerprints():
    return ScoredModel(Scaled(), dr.read(random_trials())).fingerprint, Simulation(
        Scaled(), Coin(), 2, 5, 0
    ).fingerprint


@pytest.mark.parametrize("name", GLOBALS)
def test_a_changed_global_changes_the_fingerprints_that_depend_on_it(name, monkeypatch):
    scored, simulated = take_fingerprints()
    assert take_fingerprints() == (scored, simulated)
    monkeypatch.setitem(GLOBALS, name, 0.25)
    new_scored, new_simulated = take_fingerprints()
    assert new_simulated != simulated
    assert (new_scored != scored) == (name in ("scale", "start"))


def test_another_process_gets_the_same_fingerprints():
    code = """
from deltarule import read
from deltarule.catalogue.lookup import build_usual_task, resolve_model
from deltarule.engine.scoring import ScoredModel
from deltarule.engine.simulation import Simulation
for name in ("rlwm", "ts_par7", "pstRT_rlddm1"):
    simulation = Simulation(resolve_model(name), build_usual_task(name), 2, 100, 0)
    print(simulation.fingerprint)
    trials = simulation.run(lambda binding: [[0.3] * len(binding.free)] * 2)
    print(ScoredModel(resolve_model(name), read(trials)).fingerprint)
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}).split()
        for seed in "12"
    )
    assert first == second
    assert len(set(first)) == 6


def test_settings_and_declarations_count():
    models = [resolve_model("delta+forgetting", {"forget_chosen": when}) for when in ("never", "before", "after")]
    assert len({ScoredModel(model, dr.read(random_trials())).fingerprint for model in models}) == 3
    tasks = [resolve_task("bandit", {"drift": drift}) for drift in (0.1, 0.2)]
    assert len({Simulation(Scaled(), task, 2, 5, 0).fingerprint for task in tasks}) == 2
    wider = type("Scaled", (Scaled,), {"rate": dr.Param(0, 2)})
    assert ScoredModel(wider(), dr.read(random_trials())).fingerprint != take_fingerprints()[0]

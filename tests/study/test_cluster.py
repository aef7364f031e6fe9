"""On a real Dask cluster of worker processes on this machine."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr

MINE = """
import deltarule as dr

def nudged(value, target, rate):
    return value + rate * (target - value)

class Mine(dr.Model):
    rate, start = dr.Param(0, 1), dr.Param(0, 1, default=0.5)
    value = dr.State(start, per="option")

    def step(self, trial):
        choice = trial.choose(4 * self.value)
        self.value[choice] = nudged(self.value[choice], trial.reward, self.rate)
"""


@pytest.mark.slow
def test_results_equal_the_local_ones_even_when_a_worker_is_killed(deltarule, tmp_path):
    from distributed import Client, LocalCluster

    Path("mine.py").write_text(MINE)
    trials = dr.simulate("delta", "bandit", subjects=6, trials=60)
    trials.to_csv("trials.csv", index=False)
    models = ["mine.py:Mine", dr.variant("delta+initial_value", reset="subject")]
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(local_directory=tmp_path / "dask", silence_logs=50, **options) as cluster,
        Client(cluster) as client,
    ):
        command = ["fit", "trials.csv", "--model", "mine.py:Mine", "--model", "delta", "--no-report"]
        assert deltarule(*command, "--out", "far", "--scheduler", cluster.scheduler_address)[0] == 0
        assert deltarule(*command, "--out", "near")[0] == 0
        for file in Path("near").rglob("*.csv"):
            assert file.read_bytes() == Path("far", *file.parts[1:]).read_bytes()

        nuts = {"method": "nuts", "chains": 2, "warmup": 100, "draws": 100, "remedies": 0, "formulas": "~ odd"}
        trials["odd"] = trials["subject"].astype(int) % 2
        pd.testing.assert_frame_equal(*(dr.fit(models[0], trials, executor=e, **nuts).group for e in (None, client)))

        plan = {"between": {"rate": 0.2}, "subjects": 6, "trials": 30, "replicates": 2}
        powers = (dr.power(models[0], "bandit", executor=e, **plan).studies for e in (None, client))
        pd.testing.assert_frame_equal(*powers, check_exact=True)

        larger = dr.simulate("delta+stickiness", "bandit", subjects=10, trials=60)
        search = {"start": models[0], "mechanisms": "stickiness", "ceiling": False}
        searches = (dr.discover(larger, executor=e, **search).models for e in (None, client))
        pd.testing.assert_frame_equal(*searches, check_exact=True)

        def kill_a_busy_worker():
            while not (busy := [address for address, tasks in client.processing().items() if tasks]):
                time.sleep(0.01)
            killed.append(client.run(os.getpid, workers=busy[:1])[busy[0]])
            os.kill(killed[0], 9)

        killed, study = [], {"task": "bandit", "subjects": 10, "trials": 50, "replicates": 6, "method": "ml"}
        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        far = dr.recover(models, executor=client, **study)
    assert killed
    near = dr.recover(models, **study)
    pd.testing.assert_frame_equal(far.estimates, near.estimates, check_exact=True)
    pd.testing.assert_frame_equal(far.scores, near.scores, check_exact=True)


def test_any_executor_will_do():
    trials = dr.simulate("delta", "bandit", subjects=6, trials=60)
    with ThreadPoolExecutor(2) as threads:
        fits = dr.fit(["delta", "random"], trials, executor=threads)
    pd.testing.assert_frame_equal(fits[0].subjects, dr.fit("delta", trials).subjects, check_exact=True)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://127.0.0.1"])
def test_an_unreachable_scheduler_gets_a_message(deltarule, monkeypatch, address):
    monkeypatch.setattr("deltarule.core.executors.SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as ours:  # bound, so that nobody else has the port, but not listening
        ours.bind(("127.0.0.1", 0))
        status, _, errors = deltarule(
            "recover", "--model", "delta", "--out", "out", "--scheduler", address.format(port=ours.getsockname()[1])
        )
    assert (status, Path("out").exists()) == (2, False)
    assert "Cannot reach a Dask scheduler" in errors

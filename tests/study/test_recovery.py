import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deltarule as dr
from deltarule.study import recovering as recovery

# Figure 5 of Wilson & Collins (2019), from 100 data sets for each row, in per cent.
PUBLISHED = {
    0: [[100, 0, 0, 0, 0], [1, 99, 0, 0, 0], [34, 12, 54, 0, 0], [35, 9, 0, 54, 1], [14, 4, 26, 26, 30]],
    1: [[97, 3, 0, 0, 0], [4, 96, 0, 0, 0], [6, 0, 94, 0, 0], [6, 0, 1, 93, 0], [3, 0, 10, 15, 72]],
}


@pytest.mark.slow
@pytest.mark.parametrize("least_weight", [0, 1])
def test_wilson_and_collins_confusion_matrices(least_weight):
    models = ["random", "win_stay_lose_shift", "delta_from_half", "choice_kernel", "delta_choice_kernel"]
    params = dict.fromkeys(["bias", "lapse", "learning_rate", "kernel_rate"], dr.Uniform(0, 1))
    params |= dict.fromkeys(["inverse_temperature", "stickiness"], dr.Exponential(1, least_weight))
    result = dr.recover(models, dr.tasks.Bandit([0.2, 0.8]), params, method="ml", subjects=100, trials=1000)
    counts = np.rint(result.confusion.to_numpy() * 100).astype(int).ravel()
    pairs = zip(counts, np.ravel(PUBLISHED[least_weight]), strict=True)
    assert (
        min(stats.fisher_exact([[ours, 100 - ours], [theirs, 100 - theirs]]).pvalue for ours, theirs in pairs)
        > 0.05 / 25
    )
    assert result.inversion.to_numpy() == pytest.approx((result.confusion / result.confusion.sum()).to_numpy())


class Level(dr.Model):
    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 1.0))


def test_recovery_follows_the_theory_of_a_mean_as_trials_grow():
    result = dr.recover(Level, dr.Task, {"level": dr.Normal(0, 0.5)}, "ml", subjects=3000, trials=[4, 36]).parameters
    trials = result["trials"].to_numpy()
    assert result["correlation"].to_numpy() == pytest.approx(np.sqrt(0.25 / (0.25 + 1 / trials)), abs=0.025)
    assert result["rmse"].to_numpy() == pytest.approx(trials**-0.5, rel=0.04)
    assert result["bias"].to_numpy() == pytest.approx(0, abs=0.025)
    assert result["coverage"].to_numpy() == pytest.approx(0.95, abs=0.012)


def test_parameters_drawn_from_a_fit_spread_as_its_population_does():
    fit = dr.fit(Level, dr.simulate(Level, dr.Task, {"level": dr.Normal(2, 0.5)}, subjects=1000, trials=4))
    truth = dr.recover(Level, dr.Task, fit, "ml", subjects=2000, trials=4).estimates["true"]
    assert fit.subjects["level"].std() < 0.4
    assert (truth.mean(), truth.std()) == pytest.approx((2, 0.5), abs=0.06)


def test_learning_rate_and_temperature_trade_off_on_ones_own_schedule():
    schedule = pd.DataFrame({"win_rate_1": [0.3] * 60, "win_rate_2": 0.7})
    result = dr.recover("delta", schedule, {"learning_rate": 0.1, "inverse_temperature": 4}, "ml", subjects=200)
    assert result.parameters["trials"].tolist() == [60, 60]
    assert result.tradeoffs["correlation"].item() < -0.5


def test_a_stopped_study_goes_on_where_it_stopped_and_only_if_it_is_the_same(deltarule, monkeypatch, tmp_path):
    command = [
        "recover",
        "--model",
        "delta",
        "--model",
        "random",
        "--trials",
        "30",
        "60",
        "--subjects",
        "10",
        "--method",
        "map",
    ]
    assert deltarule(*command, "--out", "whole")[0] == 0
    run, calls = recovery._run, []

    def counted(study):
        calls.append(study)
        if len(calls) in (3, 6):
            raise KeyboardInterrupt
        return run(study)

    monkeypatch.setattr(recovery, "_run", counted)
    assert deltarule(*command, "--out", "parts", "--no-report")[0] == 130
    assert deltarule(*command, "--out", "parts", "--no-report", "--param", "bias=0.5")[0] == 130
    assert deltarule(*command, "--out", "parts", "--no-report")[0] == 0
    assert [study.trials for study in calls] == [30, 30, 60, 30, 30, 60, 60, 60]
    assert not (tmp_path / "parts" / ".deltarule-checkpoint").exists()
    for file in (tmp_path / "parts").glob("*.csv"):
        assert file.read_bytes() == (tmp_path / "whole" / file.name).read_bytes()
    assert pd.read_csv("whole/confusion.csv").columns.tolist() == ["subjects", "trials", "simulated", "delta", "random"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"learning_rat": 0.3}}, 'Did you mean "learning_rate"'),
        ({"subjects": [10, 0]}, "subjects is 0"),
        ({"replicates": 10**6}, "replicates"),
    ],
)
def test_bad_studies_are_refused(options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.recover("delta", "bandit", **options)


CHANGING = """
import deltarule as dr
import numpy as np
import pandas as pd

NOISE, RARE, SHIFT = 1.0, 0.0, 0.0

class Mine(dr.Model):
    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level + trial.x + np.where(trial.x > 99, RARE, 0), NOISE))

class Shifted(dr.Task):
    def schedule(self, subjects, trials, rng):
        return pd.DataFrame({"x": SHIFT + np.arange(trials)})
"""


@pytest.mark.parametrize("changed", [None, "NOISE", "RARE", "SHIFT"])
def test_a_checkpoint_is_not_used_once_a_global_has_changed(changed, tmp_path, monkeypatch):
    names, run, calls = {"__name__": "notebook"}, recovery._run, []
    exec(CHANGING, names)
    monkeypatch.setattr(recovery, "_run", lambda job: calls.append(job) or run(job))
    for _ in range(2):
        dr.recover(names["Mine"], names["Shifted"], method="ml", subjects=4, trials=5, checkpoint=tmp_path)
        names[changed] = 2.0
    assert len(calls) == (2 if changed else 1)

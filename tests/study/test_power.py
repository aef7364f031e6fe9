from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import deltarule as dr
from deltarule.study import powering
from deltarule.study.effects import PREDICTOR


class Level(dr.Model):
    """Measured so precisely that the analysis is a t test."""

    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 0.01))


def compute_t_power(shift, degrees):
    return stats.nct.sf(stats.t.ppf(0.975, degrees), degrees, shift)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        ({"between": {"level": (0.3, -0.35)}}, compute_t_power(0.65 / 0.8 * np.sqrt(40 / 4), 38)),
        ({"within": {"level": 0.2}, "personal_sd": 0.6}, compute_t_power(0.2 / 0.6 * np.sqrt(40), 39)),
        ({"correlation": {"level": 0.4}}, stats.norm.cdf(np.arctanh(0.4) * np.sqrt(37) - 1.96)),
        ({"between": {"level": 0}}, 0.05),
    ],
    ids=["between", "within", "correlation", "none"],
)
def test_power_is_that_of_a_t_test(effect, expected, monkeypatch):
    prepare, tested = powering._prepare, []

    def test_too(job):
        simulated, (problem,) = prepare(job)
        people = problem.scored.data.table().groupby(["subject", PREDICTOR], observed=True)["y"].mean().reset_index()
        if "correlation" in effect:
            tested.append(stats.pearsonr(people[PREDICTOR], people["y"]).pvalue)
        else:
            test = stats.ttest_rel if "within" in effect else stats.ttest_ind
            tested.append(test(*(part["y"] for _, part in people.groupby(PREDICTOR, observed=True))).pvalue)
        return simulated, [problem]

    monkeypatch.setattr(powering, "_prepare", test_too)
    result = dr.power(Level, dr.Task, subjects=40, trials=3, spread={"level": 0.8}, replicates=50, **effect)
    found, p = result.studies["found"].to_numpy(), np.array(tested)
    assert found[p < 0.025].all()
    assert not found[p > 0.1].any()
    assert stats.binomtest(found.sum(), 50, expected).pvalue > 0.01
    interval = stats.binomtest(found.sum(), 50).proportion_ci(method="wilson")
    assert result.table.loc[0, ["lower", "upper"]].tolist() == pytest.approx(interval)


def plan(**options):
    """The effect that the studies would get, and many people drawn under it."""

    class Planned(Exception):
        pass

    def stop(job):
        raise Planned(job.effect)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Planned) as stopped:
        patch.setattr(powering, "_run", stop)
        dr.power("delta", "bandit", trials=20, **options)
    people, predictor = stopped.value.args[0].draw_people(100_000, np.random.default_rng(0))
    return people.assign(predictor=predictor)


def test_people_have_the_medians_and_spreads_that_were_asked_for():
    people = plan(
        within={"learning_rate": (0.3, 0.4)},
        personal_sd=0.03,
        params={"inverse_temperature": 5, "stickiness": dr.Normal(1, 0.25)},
        spread={"learning_rate": 0.05, "inverse_temperature": 2},
    )
    first, second = (part.drop(columns="predictor").reset_index(drop=True) for _, part in people.groupby("predictor"))
    expected = {"learning_rate": 0.3, "inverse_temperature": 5, "stickiness": 1}
    assert first.median().to_dict() == pytest.approx(expected, rel=0.02)
    assert second["learning_rate"].median() == pytest.approx(0.4, rel=0.01)
    expected = {"learning_rate": 0.05, "inverse_temperature": 2, "stickiness": 0.25}
    assert ((first + second) / 2).std().to_dict() == pytest.approx(expected, rel=0.04)
    assert (second - first)["learning_rate"].std() == pytest.approx(0.03, rel=0.03)


def test_a_saved_pilot_gives_the_spread_within_its_groups(tmp_path):
    rng, is_patient = np.random.default_rng(0), np.arange(200) % 2
    truth = {"learning_rate": special.expit(rng.normal(-2 + 2 * is_patient, 0.5)), "inverse_temperature": 6}
    trials = dr.simulate("delta", "reversing_bandit", truth, trials=300).assign(group=is_patient.repeat(300))
    dr.fit("delta", trials, formulas="learning_rate ~ group", fixed={"inverse_temperature": 6}).save(tmp_path)
    people = plan(correlation={"learning_rate": -0.3}, pilot=dr.load(tmp_path))
    logits = special.logit(people["learning_rate"])
    assert list(people) == ["learning_rate", "predictor"]
    assert (logits.mean(), logits.std()) == pytest.approx((-1, 0.5), abs=0.1)
    assert logits.corr(people["predictor"]) == pytest.approx(-0.3, abs=0.01)


def test_a_stopped_study_goes_on_where_it_stopped_and_only_if_it_is_the_same(deltarule, monkeypatch):
    command = ["power", "--model=delta", "--task=bandit", "--subjects=8,12", "--trials=40", "--replicates=2"]
    command.append("--between")
    status, output, _ = deltarule(*command, "learning_rate=0.2,0.6", "--out", "whole")
    assert (status, "from 0.2 to 0.6" in output, Path("whole/report.html").exists()) == (0, True, True)
    run, calls = powering._run, []

    def counted(job):
        calls.append((job.subjects, job.replicate))
        if len(calls) in (3, 4):
            raise KeyboardInterrupt
        return run(job)

    monkeypatch.setattr(powering, "_run", counted)
    effects = ["learning_rate=0.2,0.6", "learning_rate=0.2,0.5", "learning_rate=0.2,0.6"]
    assert [deltarule(*command, effect, "--out", "parts", "--no-report")[0] for effect in effects] == [130, 130, 0]
    assert calls == [(8, 1), (12, 1), (8, 2), (8, 1), (8, 2), (12, 2)]
    for name in ("power", "studies", "population"):
        assert Path(f"parts/{name}.csv").read_bytes() == Path(f"whole/{name}.csv").read_bytes()
    monkeypatch.setattr(powering, "_run", run)
    with ThreadPoolExecutor(2) as threads:
        sizes = {"subjects": [8, 12], "trials": 40, "replicates": 2}
        elsewhere = dr.power("delta", "bandit", between={"learning_rate": (0.2, 0.6)}, executor=threads, **sizes)
    pd.testing.assert_frame_equal(elsewhere.studies, pd.read_csv("whole/studies.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give one effect"),
        ({"between": {"learning_rat": 0.1}}, 'Did you mean "learning_rate"'),
        ({"between": {"learning_rate": (0.3, 1.2)}}, "cannot be 1.2 here"),
        ({"within": {"learning_rate": "more"}}, "Give its two values"),
        ({"correlation": {"learning_rate": 30}}, "between -1 and 1"),
        ({"between": {"learning_rate": 0.1}, "spread": {"learning_rate": 0.8}}, "standard deviation from 0 to 0.4"),
        ({"between": {"learning_rate": 0.1}, "personal_sd": 0.1}, "within subjects"),
        ({"between": {"learning_rate": 0.1}, "fixed": {"learning_rate": 0.3}}, "is held"),
        ({"between": {"learning_rate": 0.1}, "subjects": 2}, "subjects is 2"),
    ],
)
def test_bad_plans_are_refused(options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.power("delta", "bandit", trials=10, **options)

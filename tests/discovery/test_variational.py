"""The quick pooled fit, against closed forms, quadrature and `em`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_rules import simulate_rule
from scipy import special, stats

import deltarule as dr
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.pooled.variational import (
    Group,
    allow_for_correlation,
    estimate_evidence,
    fit_quickly,
    make_gaussians,
    make_transform,
)
from deltarule.inference.scales import find_scales
from deltarule.study.discovery.candidates import Candidate
from deltarule.study.discovery.selection import select_simplest


class Level(dr.Model):
    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 1))


def fit(model, table, guessing=-np.inf):
    scored = ScoredModel(model, dr.read(table), 1)
    count, size = len(scored.data.subjects), len(scored.names)
    scales = find_scales(scored)
    objective = scored.objective(make_transform(scales))
    start = make_gaussians(np.zeros((count, size)))
    quick = fit_quickly(objective, Group(np.zeros(size), np.full(size, 0.4)), start, np.full(count, guessing))
    return quick, estimate_evidence(objective, quick, 512, 0), scales


def test_a_normal_model_gives_the_closed_forms():
    rng = np.random.default_rng(0)
    y = rng.normal(1.0, 0.8, (200, 1)) + rng.normal(size=(200, 4))
    quick, evidence, (scale,) = fit(Level(), pd.DataFrame({"subject": np.arange(800) // 4, "y": y.ravel()}))
    mean, sd = scale.width * quick.group.mean[0], scale.width * quick.group.sd[0]
    assert mean == pytest.approx(y.mean(), abs=0.01)
    assert sd == pytest.approx(np.sqrt(y.mean(axis=1).var() - 1 / 4), abs=0.02)
    assert scale.width**2 * quick.mean_covariance[0, 0] == pytest.approx((sd**2 + 1 / 4) / 200, rel=0.05)
    exact = stats.multivariate_normal(np.full(4, mean), np.eye(4) + sd**2).logpdf(y)
    assert evidence == pytest.approx(exact, abs=0.1)
    assert evidence.sum() == pytest.approx(exact.sum(), abs=1)


class TwoLevels(Level):
    other = dr.Param(unit="none")

    def step(self, trial):
        super().step(trial)
        trial.observe("z", dr.Normal(self.other, 1))


@pytest.mark.parametrize("correlation", [0, -0.8])
def test_a_correlation_gains_what_the_closed_form_says(correlation):
    rng = np.random.default_rng(1)
    people = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 100)
    values = people[:, np.newaxis] + rng.normal(size=(100, 5, 2))
    table = pd.DataFrame(values.reshape(-1, 2), columns=["y", "z"]).assign(subject=np.arange(500) // 5)
    quick, evidence, _ = fit(TwoLevels(), table)
    nobody = np.full(100, -np.inf)
    gain = np.sum(allow_for_correlation(quick, evidence, nobody) - quick.group.mix(evidence, nobody)[0])
    exact = -50 * np.log(1 - np.corrcoef(values.mean(axis=1).T)[0, 1] ** 2) - np.log(100) / 2
    assert gain == pytest.approx(max(exact, 0), rel=0.05)


def test_the_delta_rules_evidence_is_that_of_quadrature_and_its_group_that_of_em():
    table = simulate_rule(["delta"], subjects=40, trials=100)
    quick, evidence, scales = fit(dr.model("delta"), table)
    grid = np.stack(np.meshgrid(*[np.linspace(-6, 6, 61)] * 2), axis=-1).reshape(-1, 2)
    points = (quick.group.mean + quick.group.sd * grid).T
    theta = np.column_stack([s.link.to_natural(s.centre + s.width * x) for s, x in zip(scales, points, strict=True)])
    values = dr.Likelihood("delta", table).value(np.broadcast_to(theta, (40, *theta.shape)))
    exact = special.logsumexp(values + special.log_softmax(-(grid**2).sum(axis=1) / 2), axis=1)
    assert evidence == pytest.approx(exact, abs=0.1)
    medians = dr.fit("delta", table, guessers=False).group.query("term == 'median'")
    centre = theta[len(theta) // 2]
    assert (abs(centre - medians["estimate"]) < (medians["upper"] - medians["lower"]) / 4).all()


@given(st.integers(0, 10_000), st.lists(st.integers(0, 4), min_size=1, max_size=8))
def test_the_choice_is_the_simplest_within_a_standard_error(seed, sizes):
    scores = np.random.default_rng(seed).normal(size=(len(sizes), 12)) + np.array(sizes)[:, np.newaxis] / 3
    candidates = [
        Candidate((str(at),), pd.DataFrame({"evidence": own} | {f"mean:{k}": 0.0 for k in range(size)}))
        for at, (own, size) in enumerate(zip(scores, sizes, strict=True))
    ]
    penalised = scores - np.array(sizes)[:, np.newaxis] * np.log(12) / 12
    best = penalised[penalised.sum(axis=1).argmax()]
    near = [at for at, own in enumerate(penalised) if np.mean(best - own) <= stats.sem(best - own)]
    assert select_simplest(candidates) is candidates[min(near, key=lambda at: (sizes[at], -penalised[at].sum()))]

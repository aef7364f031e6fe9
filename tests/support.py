"""Made-up trials, and the checks that any model must pass."""

import numpy as np
import pandas as pd
import pytest

import deltarule as dr


def random_trials(subjects=5, trials=30, options=3, seed=0, ragged=True, **columns):
    """Choices from 1 and normal rewards. Each further column is a function of a generator and the number of rows."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(trials // 2, trials + 1, subjects) if ragged else np.full(subjects, trials)
    rows = lengths.sum()
    return pd.DataFrame(
        {
            "subject": np.repeat([f"s{number}" for number in range(subjects)], lengths),
            "choice": rng.integers(1, options + 1, rows),
            "reward": rng.normal(size=rows),
            **{name: make(rng, rows) for name, make in columns.items()},
        }
    )


def with_gaps(table, *columns, share=0.1, seed=1):
    rng = np.random.default_rng(seed)
    return table.assign(**{name: table[name].where(rng.random(len(table)) > share) for name in columns})


def as_table(likelihood, theta):
    return pd.DataFrame(theta, pd.Index(likelihood.subjects, name="subject"), likelihood.parameters)


def interpreted_totals(model, table, params, **options):
    trials = dr.interpret(model, table, params, **options)
    column = "model_log_likelihood" if "model_log_likelihood" in trials else "log_likelihood"
    return trials.groupby(trials["subject"].astype(str), sort=False)[column].sum().to_numpy()


def finite_differences(likelihood, theta, step=1e-6):
    steps = step * np.eye(theta.shape[1])
    return (likelihood.value(theta[:, None] + steps) - likelihood.value(theta[:, None] - steps)) / (2 * step)


def check_model(model, table, low=0.1, high=0.9, **options):
    """Compiled values equal interpreted ones, and gradients equal finite differences."""
    likelihood = dr.Likelihood(model, table, **options)
    theta = np.random.default_rng(2).uniform(low, high, (len(likelihood.subjects), len(likelihood.parameters)))
    values, gradients = likelihood.value_and_grad(theta)
    expected = interpreted_totals(model, table, as_table(likelihood, theta), **options)
    assert np.isfinite(expected).all()
    assert values == pytest.approx(expected, rel=1e-10, abs=1e-10)
    assert likelihood.value(theta) == pytest.approx(expected, rel=1e-10, abs=1e-10)
    assert gradients == pytest.approx(finite_differences(likelihood, theta), rel=1e-5, abs=1e-6)
    return likelihood, theta, values


def log_softmax(logits):
    shifted = np.asarray(logits, float) - np.max(logits)
    return shifted - np.log(np.exp(shifted).sum())

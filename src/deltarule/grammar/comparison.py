"""Choosing among MaxEnt grammars: information criteria, likelihood-ratio tests and cross-validation.

The criteria and their weights follow Burnham & Anderson (2002), and the test Wilks (1938).
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from deltarule.core import progress
from deltarule.core.errors import InputError, check_whole, pluralise
from deltarule.core.numbers import check_array
from deltarule.display.result import Result
from deltarule.grammar.batch.problem import MaxEntProblem
from deltarule.grammar.batch.solution import solve
from deltarule.grammar.files.reading import read
from deltarule.grammar.files.values import read_prior
from deltarule.grammar.matrices import TINY, densify
from deltarule.grammar.maxent import MaxEntFit
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.text import quote_names

_HIDDEN_STARTS = 5  # of each fit in a cross-validation
_MOST_DEALT = 1e9  # NumPy's limit for dealing tokens
_NULL_EIGENVALUE = 1e-12
_NESTED_RESIDUAL = 1e-5  # what the larger grammar may leave of a constraint, as a share of it


@dataclass(frozen=True, eq=False, repr=False)
class RatioTest(Result):
    """A likelihood-ratio test of two nested MaxEnt grammars.

    Attributes:
        statistic: Twice the gain in log-likelihood.
        degrees_of_freedom: The difference in rank.
        p_value: From the chi-squared distribution.
        warnings: Reasons why it is only approximate.

    Example:
        >>> rows = [["a", "at", 90, 0, 0], ["a", "a", 10, 1, 1], ["o", "ot", 60, 0, 0], ["o", "o", 40, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "Max-stressed"])
        >>> small, large = dr.grammar.fit(table.drop(columns="Max-stressed")), dr.grammar.fit(table)
        >>> dr.grammar.likelihood_ratio_test(small, large).degrees_of_freedom
        1
    """

    saves_report = False
    statistic: float
    degrees_of_freedom: int
    p_value: float
    warnings: tuple[str, ...]

    def summary(self) -> str:
        freedom = f"{pluralise(self.degrees_of_freedom, 'degree')} of freedom"
        line = f"chi-squared {self.statistic:.4f} on {freedom}, p = {self.p_value:.4g}"
        return "\n".join([line, *(f"! {warning}" for warning in self.warnings)])

    def tables(self) -> dict[str, pd.DataFrame | None]:
        row = {"statistic": self.statistic, "degrees_of_freedom": self.degrees_of_freedom, "p_value": self.p_value}
        return {"test": pd.DataFrame([row])}


def compare(fits: Sequence[MaxEntFit] | Mapping[str, MaxEntFit]) -> pd.DataFrame:
    """A row for each fit of the same data, best AIC first.

    Args:
        fits: Results of `fit`, in a list or by name.

    Returns:
        The log-likelihood, AIC, AICc and BIC. A criterion's weights are the models' shares of support.

    Example:
        >>> rows = [["a", "at", 90, 0, 0], ["a", "a", 10, 1, 1], ["o", "ot", 60, 0, 0], ["o", "o", 40, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "Max-stressed"])
        >>> small, large = dr.grammar.fit(table.drop(columns="Max-stressed")), dr.grammar.fit(table)
        >>> dr.grammar.compare({"small": small, "large": large}).index[0]
        'large'
    """
    named = _name_fits(fits)
    table = pd.DataFrame([one.statistics for _, one in named], pd.Index([name for name, _ in named], name="model"))
    table = table[["constraints", "rank", "log_likelihood", "aic", "aicc", "bic"]]
    for name in ("aic", "aicc", "bic"):
        support = np.exp((table[name].min() - table[name]) / 2)
        table[f"{name}_weight"] = support / support.sum(skipna=False)
    return table.sort_values("aic", kind="stable")


def likelihood_ratio_test(smaller: MaxEntFit, larger: MaxEntFit) -> RatioTest:
    """Does the larger grammar fit better than chance would make it? Nesting is judged by violations, not by names.

    Args:
        smaller: A result of `fit`.
        larger: A fit of the same data, whose constraints can do all that the smaller one's can.

    Returns:
        The chi-squared statistic, its degrees of freedom and its p-value.

    Example:
        >>> rows = [["a", "at", 90, 0, 0], ["a", "a", 10, 1, 1], ["o", "ot", 60, 0, 0], ["o", "o", 40, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "Max-stressed"])
        >>> small, large = dr.grammar.fit(table.drop(columns="Max-stressed")), dr.grammar.fit(table)
        >>> round(dr.grammar.likelihood_ratio_test(small, large).statistic, 1)
        25.3
    """
    small, large = _check_fit(smaller).tableaux, _check_fit(larger).tableaux
    rows = _match_rows(small, large)
    if smaller.solution.bounded != larger.solution.bounded:
        raise InputError("One fit allows negative weights and the other does not. Fit both in the same way.")
    if beyond := _find_unnested(small, large.violations[rows], larger.solution.bounded):
        raise InputError(
            f"{small.name} is not nested in {large.name}, whose constraints cannot do the work of "
            f"{quote_names(beyond)}. Give the smaller grammar first, or compare them by AIC or BIC."
        )
    if not (freedom := larger.rank - smaller.rank):
        raise InputError(f"The violations of {small.name} and {large.name} have the same rank, so there is no test.")
    statistic = max(2 * (larger.log_likelihood - smaller.log_likelihood), 0.0)
    cautions = {
        "Weights cannot go below 0, so the p-value may be too large: by half, for one added constraint.": (
            larger.solution.bounded
        ),
        "With a prior the test is only approximate.": smaller.solution.prior or larger.solution.prior,
        "Some weights diverge, so the test is only approximate.": np.isinf([*smaller.values, *larger.values]).any(),
        "With hidden structure the test is only approximate.": small.overt,
        "The frequencies are not whole numbers, and the test assumes counts of tokens.": (small.heard % 1).any(),
    }
    warnings = tuple(text for text, holds in cautions.items() if holds)
    return RatioTest(
        statistic, freedom, float(chdtrc(freedom, statistic)), warnings, inputs=smaller.inputs | larger.inputs
    )


def likelihood_ratio_tests(fits: Sequence[MaxEntFit] | Mapping[str, MaxEntFit]) -> dict[tuple[str, str], RatioTest]:
    """Test every pair of fits of which one is nested in the other.

    Args:
        fits: Results of `fit`, in a list or by name.

    Returns:
        Each test, by the names of its smaller and its larger grammar.

    Example:
        >>> rows = [["a", "at", 90, 0, 0], ["a", "a", 10, 1, 1], ["o", "ot", 60, 0, 0], ["o", "o", 40, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "Max-stressed"])
        >>> small, large = dr.grammar.fit(table.drop(columns="Max-stressed")), dr.grammar.fit(table)
        >>> list(dr.grammar.likelihood_ratio_tests({"large": large, "small": small}))
        [('small', 'large')]
    """
    tests = {}
    for (small_name, smaller), (large_name, larger) in itertools.permutations(_name_fits(fits), 2):
        with suppress(InputError):  # not nested
            tests[small_name, large_name] = likelihood_ratio_test(smaller, larger)
    return tests


def cross_validate(
    tableaux: Any,
    prior_sd: float | Sequence[float] = (0.1, 0.3, 1, 3, 10, 30, 100),
    prior_mean: float | Sequence[float] = 0.0,
    *,
    folds: int = 10,
    hold_out: Literal["inputs", "tokens"] = "inputs",
    allow_negative: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each prior, best first, with the log-likelihood of data that the fit did not see.

    Args:
        tableaux: A file, a table, a list of them, or what `read` returned.
        prior_sd: The standard deviations to try.
        prior_mean: The means to try, each with every standard deviation.
        folds: With no more inputs than this, each input is left out in turn.
        hold_out: Whole "inputs" test new words. "tokens" deals the counts out at random, as maxent.ot does.
        allow_negative: Let weights go below 0.
        seed: The same seed gives the same folds.

    Returns:
        `held_out` is the sum over the folds. `mean_held_out` and `mean_training` are means, as maxent.ot reports them.

    Example:
        >>> table = pd.DataFrame({"input": "pat", "output": ["pat", "pa"], "frequency": [75, 25], "Max": [0, 1]})
        >>> dr.grammar.cross_validate(table, [0.01, 10], hold_out="tokens")["prior_sd"].tolist()
        [10.0, 0.01]
    """
    check_whole("folds", folds, 2)
    check_whole("seed", seed, 0)
    tableaux = read(tableaux)
    tableaux.require_data()
    grid = list(itertools.product(check_array("prior_mean", prior_mean).flat, check_array("prior_sd", prior_sd).flat))
    priors = [read_prior(tableaux, sd, None, mean) for mean, sd in grid]
    if not priors:
        raise InputError("Give at least one prior_sd and one prior_mean to try.")
    scores = []
    for held, count in _deal_folds(tableaux, folds, hold_out, np.random.default_rng(seed)):
        training, test = (
            MaxEntProblem.from_tableaux(tableaux.replace_heard(part))[0] for part in (tableaux.heard - held, held)
        )
        with progress.reporting_to(None):
            optima = [solve(training, prior, not allow_negative, _HIDDEN_STARTS, seed).optimum for prior in priors]
        scores.append([(test.evaluate(one.weights).log_likelihood, one.point.log_likelihood) for one in optima])
        progress.report("Cross-validating", len(scores), count)
    held_out, trained = np.array(scores).T
    table = pd.DataFrame(grid, columns=["prior_mean", "prior_sd"]).assign(
        held_out=held_out.sum(axis=1), mean_held_out=held_out.mean(axis=1), mean_training=trained.mean(axis=1)
    )
    return table.assign(folds=len(scores)).sort_values("held_out", ascending=False, ignore_index=True)


def _deal_folds(
    tableaux: Tableaux, folds: int, hold_out: str, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, int]]:
    """Each fold's frequencies, and how many folds there are."""
    heard = tableaux.heard
    if hold_out == "inputs":
        inputs = random.permutation(np.unique(tableaux.heard_inputs[heard > 0]))
        if (folds := min(folds, len(inputs))) < 2:
            raise InputError(f"{tableaux.name} has data for only one input. Hold out tokens instead.")
        for fold in range(folds):
            yield heard * np.isin(tableaux.heard_inputs, inputs[fold::folds]), folds
    elif hold_out == "tokens":
        if (heard % 1).any() or not folds <= heard.sum() < _MOST_DEALT:
            raise InputError(
                f"{tableaux.name}: holding out tokens needs whole frequencies that total at least {folds}, the number "
                "of folds, and under a billion. Hold out inputs instead."
            )
        left = heard.astype(np.int64)
        for fold in range(folds):
            dealt = random.multivariate_hypergeometric(left, math.ceil(left.sum() / (folds - fold)))
            left -= dealt
            yield dealt.astype(float), folds
    else:
        raise InputError(f'hold_out is {hold_out!r}; it can be "inputs" or "tokens".')


def _name_fits(fits: Sequence[MaxEntFit] | Mapping[str, MaxEntFit]) -> list[tuple[str, MaxEntFit]]:
    """They must be fits of the same data."""
    named = list(fits.items()) if isinstance(fits, Mapping) else [(_check_fit(one).tableaux.name, one) for one in fits]
    if len(named) < 2:
        raise InputError("A comparison needs two fits or more.")
    first, *others = (_check_fit(fit).tableaux for _, fit in named)
    for other in others:
        _match_rows(first, other)
    return named


def _check_fit(fit: object) -> MaxEntFit:
    if not isinstance(fit, MaxEntFit):
        raise InputError(f"Only results of dr.grammar.fit can be compared; got a {type(fit).__name__}.")
    return fit


def _match_rows(first: Tableaux, second: Tableaux) -> np.ndarray:
    """For each of the first's candidates, its row in the second, which must hold the same data in any order."""
    own, other = (list(one.tabulate_labels().itertuples(index=False, name=None)) for one in (first, second))
    if unshared := sorted(set(own) ^ set(other)):
        form, candidate, *_ = unshared[0]
        raise InputError(
            f'{first.name} and {second.name} differ at the candidate "{candidate}" of "{form}". Only '
            "fits of the same inputs, candidates and frequencies can be compared."
        )
    rows = {key: row for row, key in enumerate(other)}
    return np.array([rows[key] for key in own])


def _find_unnested(small: Tableaux, larger: Any, bounded: bool) -> list[str]:
    """The constraints whose effect on the inputs with data is no sum of the larger grammar's."""
    from scipy.optimize import nnls

    both = sparse.hstack([sparse.csr_array(small.violations), sparse.csr_array(larger)], format="csr")
    rows = np.flatnonzero(np.isin(small.owners, small.heard_inputs[small.heard > 0]))
    gaps = both[rows] - both[small.starts[small.owners[rows]]]
    products = densify(gaps.T @ gaps)
    lengths = np.sqrt(np.maximum(products.diagonal(), TINY))
    values, vectors = np.linalg.eigh(products / np.outer(lengths, lengths))
    columns = (vectors * np.sqrt(np.where(values > _NULL_EIGENVALUE, values, 0))).T
    offered = columns[:, len(small.constraints) :]
    offered = offered if bounded else np.hstack([offered, -offered])
    return [name for at, name in enumerate(small.constraints) if nnls(offered, columns[:, at])[1] > _NESTED_RESIDUAL]

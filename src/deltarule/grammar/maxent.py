"""The MaxEnt grammar that fits all the data best."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.core.advice import spell_option
from deltarule.core.errors import check_whole, pluralise
from deltarule.files.inputs import recording_inputs
from deltarule.grammar.batch.problem import MaxEntProblem
from deltarule.grammar.batch.solution import DIVERGES, ESTIMATED, UNDETERMINED, MaxEntSolution, solve
from deltarule.grammar.evaluation import Evaluation, take_log
from deltarule.grammar.files.reading import read
from deltarule.grammar.files.values import read_prior
from deltarule.grammar.matrices import select_groups
from deltarule.grammar.results import Grammar
from deltarule.grammar.text import quote_names
from deltarule.grammar.theories import THEORIES

if TYPE_CHECKING:
    from deltarule.display.page import Page

_MOST_STARTS = 10_000
_SAME_MAXIMUM = 1e-3  # starts whose objectives differ by less reached the same one
_LONGEST_SHOWN = 80  # characters of a combination, in the summary


@dataclass(frozen=True, eq=False, repr=False)
class MaxEntFit(Grammar):
    """Among the `weights`, one that diverges is infinite, and one that the data do not determine is NaN.

    A fit that has not `converged` has no finite weights.

    Attributes:
        solution: The optimum, and the directions that the data leave open.
        places: Each candidate's row in the solution, or -1 where its input has no data.

    Example:
        >>> table = pd.DataFrame({"input": "pat", "output": ["pat", "pa"], "frequency": [75, 25], "Max": [0, 1]})
        >>> dr.grammar.fit(table).estimates.round(3)
                    weight     se     status
        constraint
        Max          1.099  0.231  estimated
    """

    solution: MaxEntSolution
    places: np.ndarray

    @property
    def title(self) -> str:
        return f"MaxEnt, fitted by maximum {'a posteriori' if self.solution.prior else 'likelihood'}"

    @cached_property
    def log_likelihood(self) -> float:
        """Without the prior. Where weights diverge, it is the limit."""
        return self.solution.optimum.point.log_likelihood

    @property
    def objective(self) -> float:
        """The log-likelihood less the prior's penalty."""
        return self.solution.optimum.objective

    @property
    def converged(self) -> bool:
        return self.solution.optimum.converged

    @property
    def rank(self) -> int:
        """How many independent sums of weights affect the inputs that have data."""
        return self.solution.rank

    @property
    def vanishing(self) -> pd.DataFrame:
        """The candidates whose probability tends to 0 as weights diverge."""
        tableaux, vanishing = self.tableaux, self.solution.separation.vanishing
        rows = np.flatnonzero(vanishing[self.places] & (self.places >= 0)).tolist()
        labels = [(tableaux.inputs[tableaux.owners[row]], tableaux.candidates[row]) for row in rows]
        return pd.DataFrame(labels, columns=["input", "candidate"])

    @property
    def starts(self) -> pd.Series:
        """The objective that each start reached, best first. There are several only with hidden structure."""
        return pd.Series(np.sort(self.solution.objectives)[::-1], name="objective")

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Each weight, its standard error, and its `status`, such as estimated, undetermined or diverges."""
        statuses = self.solution.statuses
        errors = np.sqrt(np.where(statuses == ESTIMATED, self.solution.covariance.diagonal(), np.nan))
        return self.weights.to_frame().assign(se=errors, status=statuses)

    @cached_property
    def combinations(self) -> pd.DataFrame:
        """Sums and differences that the data determine, of weights that they do not."""
        rows = self.solution.find_combinations()
        errors = np.sqrt(((rows @ self.solution.covariance) * rows).sum(axis=1))
        names = pd.Index([_format_sum(row, self.tableaux.constraints) for row in rows], name="combination", dtype=str)
        return pd.DataFrame({"estimate": rows @ self.solution.optimum.weights, "se": errors}, names)

    @property
    def statistics(self) -> dict[str, float]:
        """The criteria count every constraint, as maxent.ot's do."""
        count, tokens = len(self.values), float(self.tableaux.heard.sum())
        aic = 2 * count - 2 * self.log_likelihood
        scores = {"constraints": count, "rank": self.rank, "tokens": tokens, **super().statistics, "aic": aic}
        scores["aicc"] = aic + 2 * count * (count + 1) / (tokens - count - 1) if tokens > count + 1 else math.nan
        scores["bic"] = count * math.log(tokens) - 2 * self.log_likelihood
        return scores | ({"objective": self.objective} if self.solution.prior else {})

    @property
    def aic(self) -> float:
        return self.statistics["aic"]

    @property
    def aicc(self) -> float:
        return self.statistics["aicc"]

    @property
    def bic(self) -> float:
        return self.statistics["bic"]

    @cached_property
    def evaluation(self) -> Evaluation:
        """An input without data gets NaN if its prediction turns on what the data leave open."""
        solution, tableaux = self.solution, self.tableaux
        logs = take_log(solution.compute_probabilities())[self.places]
        rows, starts = select_groups(tableaux.starts, np.flatnonzero(self.places[tableaux.starts[:-1]] < 0))
        if len(rows):
            logs[rows] = solution.predict_log_probabilities(tableaux.violations[rows], starts)
        return Evaluation(logs[None])

    @property
    def description(self) -> list[str]:
        prior, line = self.solution.prior, f"Weights {'are 0 or more' if self.solution.bounded else 'may be negative'}"
        if prior is not None:
            mean, sd = (" to ".join(f"{x:g}" for x in sorted({one.min(), one.max()})) for one in (prior.mean, prior.sd))
            line += f"; Gaussian prior with mean {mean} and standard deviation {sd}"
        if self.tableaux.overt is not None:
            line += f"; the best of {pluralise(len(self.starts), 'start')}"
        return [repr(self.tableaux), line]

    @property
    def warnings(self) -> tuple[str, ...]:
        solution, names, warnings = self.solution, self.weights.index, list(super().warnings)
        if not self.converged:
            warnings.append("The fit did not reach an optimum, so it gives no weights. Add a prior, or a firmer one.")
        if (diverging := names[solution.statuses == DIVERGES]).size:
            warnings.append(
                f"No finite weight is best for {quote_names(diverging)}: the fit improves without end as the "
                f"probability of {pluralise(len(self.vanishing), 'candidate')} tends to 0. The log-likelihood and "
                "predictions are the limits."
            )
        if (loose := names[solution.statuses == UNDETERMINED]).size:
            warnings.append(
                f"The data do not determine the weight of {quote_names(loose)}: other values fit exactly as well. The "
                f"violations have rank {self.rank} of {len(names)}."
            )
        if unknown := int(np.isnan(self.probabilities[self.tableaux.starts[:-1]]).sum()):
            warnings.append(
                f"There is no prediction for {pluralise(unknown, 'input')} without data: it turns on those weights."
            )
        if diverging.size or loose.size:
            warnings.append(f"A prior, such as {spell_option('prior_sd', 10)}, gives every weight a number.")
        if solution.prior is not None and self.rank < len(names):
            warnings.append(
                f"The violations have rank {self.rank} of {len(names)}, so some weights rest on the prior as well as "
                "on the data."
            )
        if (worse := self.starts[self.starts < self.starts[0] - _SAME_MAXIMUM]).size:
            warnings.append(
                f"With hidden structure the fit can have several maxima: {len(worse)} of {len(self.starts)} starts "
                f"ended lower, down to {worse.min():.4f} against {self.starts[0]:z.4f}. More starts may find a "
                "better one."
            )
        if (self.tableaux.heard % 1).any():
            warnings.append(
                "The frequencies are not whole numbers. Standard errors, AIC, BIC and tests assume counts of "
                "independent tokens, and mean little for proportions."
            )
        return tuple(warnings)

    def tables(self) -> dict[str, pd.DataFrame | None]:
        return super().tables() | ({"combinations": self.combinations} if len(self.combinations) else {})

    def _list_shown_tables(self) -> list[pd.DataFrame]:
        return [self.estimates, self.combinations[self.combinations.index.str.len() <= _LONGEST_SHOWN]]

    def _build_page(self) -> Page:
        from deltarule.grammar.page import build_page

        return build_page(self, combinations=self.combinations)


@recording_inputs()
def fit(
    tableaux: Any,
    prior_sd: Any = None,
    *,
    prior_mean: Any = None,
    prior_variance: Any = None,
    allow_negative: bool = False,
    starts: int = 20,
    seed: int = 0,
) -> MaxEntFit:
    """The weights that make the frequencies most likely (Goldwater & Johnson, 2003).

    Args:
        tableaux: A file, a table, a list of them, or what `read` returned.
        prior_sd: The standard deviation of a Gaussian prior: a number, one for each constraint, or a file whose rows
            give a constraint's name, mean and standard deviation.
        prior_mean: A number, or one for each constraint; 0 unless given.
        prior_variance: In place of `prior_sd`, for figures that are variances, as the MaxEnt Grammar Tool's are.
        allow_negative: Let a violation count in a candidate's favour.
        starts: With hidden structure, how many random points to start from.
        seed: The same seed gives the same starts.

    Returns:
        The weights with their standard errors, the predictions, and the criteria for comparing grammars.

    Example:
        >>> table = pd.DataFrame({"input": "pat", "output": ["pat", "pa"], "frequency": [75, 25], "Max": [0, 1]})
        >>> dr.grammar.fit(table).weights.round(3).to_dict()  # log(75 / 25)
        {'Max': 1.099}
    """
    check_whole("starts", starts, 1, _MOST_STARTS)
    check_whole("seed", seed, 0)
    tableaux = read(tableaux)
    prior = read_prior(tableaux, prior_sd, prior_variance, prior_mean)
    problem, places = MaxEntProblem.from_tableaux(tableaux)
    solution = solve(problem, prior, not allow_negative, starts, seed)
    return MaxEntFit(tableaux, THEORIES["maxent"], 0.0, solution.weights, solution, places)


def _format_sum(coefficients: np.ndarray, names: tuple[str, ...]) -> str:
    terms = []
    for at in np.flatnonzero(coefficients):
        size = f"{abs(coefficients[at]):.6g}"
        terms.append(f"{'+' if coefficients[at] > 0 else '-'} {'' if size == '1' else f'{size} x '}{names[at]}")
    return " ".join(terms).removeprefix("+ ")

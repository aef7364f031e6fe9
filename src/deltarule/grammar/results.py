"""A grammar together with what it predicts for some tableaux."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.errors import pluralise
from deltarule.display.result import Result
from deltarule.display.text import align_columns, wrap_text
from deltarule.files.saving import Writer
from deltarule.grammar.evaluation import Evaluation, take_log
from deltarule.grammar.stored import StoredGrammar
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.text import format_rows, quote_names
from deltarule.grammar.theories import Theory
from deltarule.grammar.writing import explain_unfit_for_praat, write_praat_grammar

if TYPE_CHECKING:
    from deltarule.display.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Grammar(Result):
    """What `fit`, `learn` and `predict` all return.

    Attributes:
        tableaux: Those that it was made for.
        theory: How its numbers choose among candidates.
        noise: The standard deviation of the evaluation noise.
        values: The `weights`, as an array.

    Example:
        >>> table = pd.DataFrame({"input": "pat", "output": ["pat", "pa"], "frequency": [75, 25], "Max": [0, 1]})
        >>> dr.grammar.fit(table).predictions["predicted"].round(2).tolist()
        [0.75, 0.25]
    """

    tableaux: Tableaux
    theory: Theory
    noise: float
    values: np.ndarray

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def evaluation(self) -> Evaluation:
        raise NotImplementedError

    @property
    def weights(self) -> pd.Series:
        """Each constraint's weight or, in OT, its ranking value."""
        return pd.Series(self.values, pd.Index(self.tableaux.constraints, name="constraint"), name="weight")

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Of each candidate, and so with hidden structure, of each parse."""
        probabilities: np.ndarray = np.exp(self.evaluation.logs).mean(axis=0)
        return probabilities

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each candidate or overt form: its frequency and share of its input, observed and predicted."""
        tableaux = self.tableaux
        table = {
            "input": np.array(tableaux.inputs, object)[tableaux.heard_inputs],
            "candidate": tableaux.candidates if tableaux.overt is None else tableaux.overt.labels,
            "frequency": tableaux.heard,
            "observed": self._observed,
            "predicted": tableaux.sum_parses(self.probabilities),
        }
        return pd.DataFrame(table).assign(predicted_count=self._tokens * table["predicted"])

    @cached_property
    def log_likelihood(self) -> float:
        """Of the frequencies, given their inputs. It never includes a prior."""
        return self._scores["log_likelihood"]

    @property
    def mean_error(self) -> float:
        """The mean distance between observed and predicted shares, over the candidates of inputs that have data."""
        return self._scores["mean_error"]

    @property
    def accuracy(self) -> float:
        """The chance that the grammar's output is the one that was heard."""
        return self._scores["accuracy"]

    @property
    def statistics(self) -> dict[str, float]:
        return {**self._scores, "log_likelihood": self.log_likelihood}

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each constraint, as in weights.csv."""
        return self.weights.to_frame()

    @property
    def warnings(self) -> tuple[str, ...]:
        """Whatever should give pause before the result is trusted."""
        warnings, tableaux = list(self.tableaux.notes), self.tableaux
        if (never := np.flatnonzero((tableaux.sum_parses(self.probabilities) == 0) & (tableaux.heard > 0))).size:
            named = quote_names(self.predictions["candidate"].iloc[never], most=4)
            how = f" in {pluralise(self.evaluation.samples, 'sample')}" if self.evaluation.samples else ""
            if self.log_likelihood == -math.inf:
                warnings.append(f"The log-likelihood is minus infinity: attested, but never chosen{how}: {named}.")
        if tableaux.forms_overlap:
            warnings.append(
                "Some overt forms share candidates or have several inputs. A form is listed under its first input, "
                "with the probabilities of all its parses added, and there is no log-likelihood."
            )
        return tuple(warnings)

    @property
    def description(self) -> list[str]:
        """How the result came about."""
        samples = self.evaluation.samples
        how = f"from {pluralise(samples, 'sample')} for each input that has no exact formula" if samples else "exact"
        return [repr(self.tableaux), f"Evaluation noise {self.noise:g}; probabilities are {how}"]

    @property
    def score_line(self) -> str:
        titles = {"log_likelihood": "log-likelihood", "objective": "with the prior", "aic": "AIC", "aicc": "AICc"}
        titles |= {"bic": "BIC", "mean_error": "mean error", "accuracy": "accuracy"}
        known = {name: value for name, value in self.statistics.items() if not math.isnan(value)}
        line = ", ".join(f"{title} {known[name]:z,.4f}" for name, title in titles.items() if name in known)
        return line[:1].upper() + line[1:]

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """What `save` writes, by name."""
        return {
            "weights": self.estimates.assign(theory=self.theory.name, noise=self.noise),
            "predictions": self.predictions,
            "statistics": pd.DataFrame([self.statistics]),
            **dict.fromkeys(("combinations", "history", "curves", "runs")),
        }

    def summary(self) -> str:
        """What the command line prints."""
        parts = [
            "\n".join(wrap_text(line, "    ") for line in [self.title, *self.description]),
            *(align_columns(format_rows(table)) for table in self._list_shown_tables() if len(table)),
            wrap_text(self.score_line),
            "\n".join(wrap_text(f"! {warning}", "  ") for warning in self.warnings),
        ]
        return "\n\n".join(filter(None, parts))

    def _list_files(self) -> dict[str, Writer | None]:
        """With the grammar for Praat, if Praat can hold it."""
        write = None
        if np.isfinite(self.values).all() and not explain_unfit_for_praat(self.tableaux):
            write = partial(write_praat_grammar, replace(self.tableaux, stored=self._stored))
        return super()._list_files() | {"grammar.OTGrammar": write}

    def _build_page(self) -> Page:
        from deltarule.grammar.page import build_page

        return build_page(self)

    @property
    def _stored(self) -> StoredGrammar:
        stored = self.tableaux.stored or StoredGrammar.from_weights(self.theory, self.values)
        return replace(stored, theory=self.theory, weights=self.values, disharmonies=self.values)

    def _list_shown_tables(self) -> list[pd.DataFrame]:
        return [self.estimates]

    @cached_property
    def _tokens(self) -> np.ndarray:
        """For each thing that can be heard, its input's total frequency; NaN for a test item."""
        inputs = self.tableaux.heard_inputs
        tokens = np.bincount(inputs, self.tableaux.heard)[inputs]
        return np.where(tokens > 0, tokens, np.nan)

    @cached_property
    def _observed(self) -> np.ndarray:
        shares: np.ndarray = self.tableaux.heard / self._tokens
        return shares

    @cached_property
    def _scores(self) -> dict[str, float]:
        logs = self.evaluation.logs
        return self._score(logs[0] if len(logs) == 1 else take_log(self.probabilities))

    def _score(self, logs: np.ndarray) -> dict[str, float]:
        tableaux, heard = self.tableaux, self.tableaux.heard
        if not heard.any() or tableaux.forms_overlap:
            return dict.fromkeys(("log_likelihood", "mean_error", "accuracy"), math.nan)
        if tableaux.overt is not None:
            logs = take_log(tableaux.sum_parses(np.exp(logs)))
        attested, shares = heard > 0, np.exp(logs)
        return {
            "log_likelihood": float(heard[attested] @ logs[attested]),
            "mean_error": float(np.nanmean(np.abs(shares - self._observed))),
            "accuracy": float(heard[attested] @ shares[attested] / heard.sum()),
        }

"""A grammar together with what it predicts for some tableaux."""

from __future__ import annotations

import math
import os
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from deltarule.core.atomic import refuse_existing, updating_folder
from deltarule.core.errors import join_words, pluralise
from deltarule.display.text import align_columns
from deltarule.files.csv import write_csv
from deltarule.grammar.evaluation import Evaluation, logarithm
from deltarule.grammar.files.writing import beyond_praat, write_praat_grammar
from deltarule.grammar.tableaux import Stored, Tableaux
from deltarule.grammar.theories import Theory

REPORT, PRAAT = "report.html", "grammar.OTGrammar"
_TABLES = ("weights", "predictions", "statistics", "combinations", "history", "curves", "runs")


@dataclass(frozen=True, eq=False, repr=False)
class Grammar:
    """What `fit`, `learn` and `predict` all return."""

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
        return np.exp(self.evaluation.logs).mean(axis=0)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each candidate or overt form: its frequency, and its observed and predicted shares of its input."""
        tableaux = self.tableaux
        table = {
            "input": np.array(tableaux.inputs, object)[tableaux.heard_inputs],
            "candidate": tableaux.candidates if tableaux.overt is None else tableaux.overt.labels,
            "frequency": tableaux.heard,
            "observed": self._observed,
            "predicted": tableaux.as_heard(self.probabilities),
        }
        return pd.DataFrame(table)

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
        found, tableaux = list(self.tableaux.notes), self.tableaux
        if (never := np.flatnonzero((tableaux.as_heard(self.probabilities) == 0) & (tableaux.heard > 0))).size:
            named = quoted(self.predictions["candidate"].iloc[never], most=4)
            how = f" in {pluralise(self.evaluation.samples, 'sample')}" if self.evaluation.samples else ""
            if self.log_likelihood == -math.inf:
                found.append(f"The log-likelihood is minus infinity: attested, but never chosen{how}: {named}.")
        if tableaux.forms_overlap:
            found.append(
                "Some overt forms share candidates or have several inputs. A form is listed under its first input, "
                "with the probabilities of all its parses added, and there is no log-likelihood."
            )
        return tuple(found)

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

    def tables(self) -> dict[str, pd.DataFrame]:
        """What `save` writes, by name."""
        return {
            "weights": self.estimates.assign(theory=self.theory.name, noise=self.noise),
            "predictions": self.predictions,
            "statistics": pd.DataFrame([self.statistics]),
        }

    def summary(self) -> str:
        """What the command line prints."""
        parts = [
            "\n".join(textwrap.fill(line, 100, subsequent_indent="    ") for line in [self.title, *self.description]),
            *(align_columns(shown(table)) for table in self._shown_tables() if len(table)),
            textwrap.fill(self.score_line, 100),
            "\n".join(
                textwrap.fill(f"! {warning}", 100, subsequent_indent="  ", break_on_hyphens=False)
                for warning in self.warnings
            ),
        ]
        return "\n\n".join(filter(None, parts))

    def report(self, path: str | os.PathLike[str]) -> None:
        """One self-contained page: the weights, observed against predicted, any learning curves, and the tableaux."""
        from deltarule.grammar.page import grammar_page

        grammar_page(self).save(path)

    def save(self, folder: str | os.PathLike[str], force: bool = False, report: bool = True) -> None:
        """Write the tables as CSV, the report, and the grammar for Praat if Praat can hold it."""
        refuse_existing(Path(folder), files_in(Path(folder)), force)
        with updating_folder(Path(folder), force, files_in(Path(folder))) as draft:
            for name, table in self.tables().items():
                write_csv(table, draft / f"{name}.csv")
            if np.isfinite(self.values).all() and not beyond_praat(self.tableaux):
                write_praat_grammar(replace(self.tableaux, stored=self._stored), draft / PRAAT)
            if report:
                self.report(draft / REPORT)

    def __repr__(self) -> str:
        return self.summary()

    @property
    def _stored(self) -> Stored:
        stored = self.tableaux.stored or Stored.plain(self.theory, self.values)
        return replace(stored, theory=self.theory, weights=self.values, disharmonies=self.values)

    def _shown_tables(self) -> list[pd.DataFrame]:
        return [self.estimates]

    @cached_property
    def _observed(self) -> np.ndarray:
        inputs, heard = self.tableaux.heard_inputs, self.tableaux.heard
        tokens = np.bincount(inputs, heard)[inputs]
        return heard / np.where(tokens > 0, tokens, np.nan)

    @cached_property
    def _scores(self) -> dict[str, float]:
        logs = self.evaluation.logs
        return self._scores_of(logs[0] if len(logs) == 1 else logarithm(self.probabilities))

    def _scores_of(self, logs: np.ndarray) -> dict[str, float]:
        tableaux, heard = self.tableaux, self.tableaux.heard
        if not heard.any() or tableaux.forms_overlap:
            return dict.fromkeys(("log_likelihood", "mean_error", "accuracy"), math.nan)
        if tableaux.overt is not None:
            logs = logarithm(tableaux.as_heard(np.exp(logs)))
        attested, shares = heard > 0, np.exp(logs)
        return {
            "log_likelihood": float(heard[attested] @ logs[attested]),
            "mean_error": float(np.nanmean(np.abs(shares - self._observed))),
            "accuracy": float(heard[attested] @ shares[attested] / heard.sum()),
        }


def files_in(folder: Path) -> list[Path]:
    return [folder / name for name in (*(f"{table}.csv" for table in _TABLES), PRAAT, REPORT)]


def quoted(names: Iterable[object], most: int = 8) -> str:
    return join_words((f'"{name}"' for name in names), most)


def shown(table: pd.DataFrame) -> list[tuple[str, ...]]:
    """The header and the rows as text. Ranking values need their decimals, so all numbers get three."""

    def cell(value: object) -> str:
        if not isinstance(value, float):
            return " ".join(str(value).split())
        return "" if math.isnan(value) else f"{value:z.3g}" if 0 < abs(value) < 0.005 else f"{value:z.3f}"

    table = table.reset_index()
    return [tuple(table.columns), *(tuple(map(cell, row)) for row in table.itertuples(index=False))]

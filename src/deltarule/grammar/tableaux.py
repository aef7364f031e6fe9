"""Tableaux, with what was heard and with the grammar that their file holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, pluralise
from deltarule.files.saving import as_path, save_files
from deltarule.grammar.matrices import Matrix, densify, find_groups, sum_groups
from deltarule.grammar.stored import StoredGrammar
from deltarule.grammar.writing import list_writers

MOST_CONSTRAINTS = 5_000
LARGEST_VIOLATION, LARGEST_FREQUENCY = 1e9, 1e15


@dataclass(frozen=True, eq=False)
class Overt:
    """Forms whose structure is hidden. `parses` lists the candidates of each, grouped by `starts`.

    With `in_text`, as in Praat, a form is a part of its candidates' text, and those may belong to any input. With
    `same_labels`, as Praat also allows, its parses are the candidates of one input that all bear its label.
    """

    labels: Sequence[str]
    frequencies: np.ndarray
    starts: np.ndarray
    parses: np.ndarray
    in_text: bool
    same_labels: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Tableaux:
    """Inputs, their candidates and the candidates' violations. `dr.grammar.read` makes them.

    Attributes:
        name: What messages call them.
        constraints: The constraints' names.
        short_names: OTSoft's abbreviations of them, or else the same.
        inputs: Each input's label.
        candidates: Each candidate's label, input after input.
        overt: With hidden structure, the overt forms and their frequencies.
        stored: The ranking values and settings that a Praat file holds.
        starts: Where each input's candidates begin, and where the last ones end.
        violations: A row for each candidate; sparse where that is smaller.
        frequencies: Of each candidate. With hidden structure they are 0, and `overt` has the data.
        notes: What the reader should be told about how the file was taken.
        files: Those that they were read from, which saving never replaces.

    Example:
        >>> table = pd.DataFrame({"input": "pat", "output": ["pat", "pa"], "frequency": [75, 25], "Max": [0, 1]})
        >>> dr.grammar.read(table).candidates
        ['pat', 'pa']
    """

    name: str
    constraints: tuple[str, ...]
    short_names: tuple[str, ...]
    inputs: Sequence[str]
    starts: np.ndarray
    candidates: Sequence[str]
    violations: Matrix
    frequencies: np.ndarray
    overt: Overt | None = None
    stored: StoredGrammar | None = None
    notes: tuple[str, ...] = ()
    files: frozenset[Path] = frozenset()

    @cached_property
    def owners(self) -> np.ndarray:
        """Each candidate's input."""
        return find_groups(self.starts)

    @property
    def heard(self) -> np.ndarray:
        """The frequency of each thing that can be heard: a candidate, or an overt form."""
        return self.frequencies if self.overt is None else self.overt.frequencies

    @property
    def heard_inputs(self) -> np.ndarray:
        """The input of each thing that can be heard; the first, for a form that has several."""
        return self.owners if self.overt is None else self.owners[self.overt.parses[self.overt.starts[:-1]]]

    @property
    def forms_overlap(self) -> bool:
        """Whether an overt form has several inputs, or a candidate several overt forms."""
        if self.overt is None:
            return False
        last_inputs = self.owners[self.overt.parses[self.overt.starts[1:] - 1]]
        return bool((last_inputs != self.heard_inputs).any() or np.bincount(self.overt.parses).max() > 1)

    def list_heard(self) -> list[tuple[str, str]]:
        """The input and the label of each thing that can be heard."""
        labels = self.candidates if self.overt is None else self.overt.labels
        return [(self.inputs[at], label) for at, label in zip(self.heard_inputs.tolist(), labels, strict=True)]

    def replace_heard(self, frequencies: np.ndarray) -> Tableaux:
        """A copy with other data.

        Args:
            frequencies: One for each thing that can be heard.
        """
        if self.overt is None:
            return replace(self, frequencies=frequencies)
        return replace(self, overt=replace(self.overt, frequencies=frequencies))

    def sum_parses(self, probabilities: np.ndarray) -> np.ndarray:
        """From the candidates' probabilities, those of the things that can be heard.

        Args:
            probabilities: One for each candidate.
        """
        return probabilities if self.overt is None else sum_groups(probabilities[self.overt.parses], self.overt.starts)

    def require_data(self) -> None:
        """Refuse tableaux that have no frequencies."""
        if not self.heard.any():
            fix = "Give its PairDistribution or Distributions file too" if self.stored else "Fill in the third column"
            raise InputError(f"{self.name} has no frequencies, so there is nothing to learn from. {fix}.")

    def table(self) -> pd.DataFrame:
        """A row for each candidate, as a CSV file holds it."""
        violations = pd.DataFrame(densify(self.violations), columns=list(self.constraints))
        return pd.concat([self.tabulate_labels(), violations], axis=1)

    def tabulate_labels(self) -> pd.DataFrame:
        """The table without the violations."""
        inputs = np.array(self.inputs, object)[self.owners]
        labels = {"input": inputs, "candidate": self.candidates, "frequency": self.frequencies}
        if self.overt is not None:
            if self.forms_overlap:
                raise InputError(f"{self.name}: overt forms share candidates or inputs, which only Praat's files hold.")
            forms, frequencies = np.array(self.candidates, object), np.zeros(len(inputs))
            forms[self.overt.parses] = np.array(self.overt.labels, object)[find_groups(self.overt.starts)]
            frequencies[self.overt.parses] = self.overt.frequencies[find_groups(self.overt.starts)]
            labels = {"input": inputs, "output": forms, "hidden": self.candidates, "frequency": frequencies}
        return pd.DataFrame(labels)

    def save(self, path: str | os.PathLike[str], force: bool = False) -> list[Path]:
        """Write a .txt (OTSoft), .csv, .OTGrammar or .Collection file.

        Args:
            path: Its ending chooses the format.
            force: Replace a file that is already there, unless the tableaux came from it.

        Returns:
            The files written: an .OTGrammar has its frequencies in a second file.
        """
        writers = list_writers(self, as_path(path))
        save_files(writers, force, self.files)
        return list(writers)

    def __repr__(self) -> str:
        sizes = [pluralise(len(self.inputs), "input"), pluralise(len(self.candidates), "candidate")]
        sizes += [] if self.overt is None else [pluralise(len(self.overt.labels), "overt form")]
        sizes += [pluralise(len(self.constraints), "constraint"), f"total frequency {self.heard.sum():,.10g}"]
        return f"{self.name}: {', '.join(sizes)}"

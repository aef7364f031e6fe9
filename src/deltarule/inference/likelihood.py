"""The likelihood at parameter values that the user gives."""

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, join_words
from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.parameter_values import ParameterValues, Params
from deltarule.inference.tables import index_subjects, tabulate_trials
from deltarule.language.binding import Binding, bind_columns
from deltarule.language.interpreter import interpret
from deltarule.language.model import Model
from deltarule.language.trial_table import list_record_columns, list_state_columns

_SCORE = ""  # a name that no column of a model can have


class CompiledLikelihood:
    def __init__(self, model: Model, data: Trials, cores: int | None) -> None:
        scored = ScoredModel(model, data, cores)
        self._made_from = model, data, cores
        self.subjects: list[str] = list(data.subjects)
        self.parameters: list[str] = scored.names
        self._objective, self._shape = scored.natural, (len(self.subjects), len(self.parameters))

    def __reduce__(self) -> tuple[type, tuple[Model, Trials, int | None]]:
        """Another process compiles it anew."""
        return type(self), self._made_from

    def value_and_grad(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each subject's log-likelihood and its gradient, for an array (subjects, parameters) on the natural scale.

        With (subjects, points, parameters), several points for each subject. Values are not checked against the
        bounds, and where the model gives no number the result is NaN; `log_likelihood` checks, and says why.

        Args:
            theta: Parameter values, in the order of `subjects` and `parameters`.
        """
        return self._objective.value_and_grad(self._check(theta))

    def value(self, theta: np.ndarray) -> np.ndarray:
        """The same without the gradient, in about half the time.

        Args:
            theta: As for `value_and_grad`.
        """
        return self._objective.values(self._check(theta))

    def _check(self, theta: np.ndarray) -> np.ndarray:
        if isinstance(theta, pd.DataFrame) and set(self.parameters) <= set(theta):
            theta = theta.loc[self.subjects if set(theta.index) == set(self.subjects) else slice(None), self.parameters]
        theta = np.asarray(theta, float)
        if theta.shape != self._shape and (theta.ndim != 3 or theta.shape[::2] != self._shape):
            raise InputError(
                f"theta has shape {theta.shape}, and needs {self._shape}: a row for each subject, and columns for "
                f"{join_words(self.parameters)}."
            )
        return theta


def log_likelihood(model: Model, data: Trials, params: Params, cores: int | None) -> pd.Series:
    given = ParameterValues(model, params)
    scored = ScoredModel(given.model, data, cores)
    theta = given.array(scored.binding, data.subjects)
    values = scored.natural.values(theta)
    if (failed := np.flatnonzero(~(values < np.inf))).size:
        scored.explain(failed[0], theta[failed[0]])
    return pd.Series(values, index_subjects(data), name="log_likelihood")


def interpret_trials(model: Model, data: Trials, params: Params) -> pd.DataFrame:
    given = ParameterValues(model, params)

    def interpret_all(binding: Binding) -> pd.DataFrame:
        names, rows = [entry.name for entry in binding.free], []
        for subject, values in enumerate(given.array(binding, data.subjects)):
            for row, outcome in interpret(binding, data, subject, dict(zip(names, values, strict=True))):
                shown = list_state_columns(binding, row, outcome) | list_record_columns(binding, outcome)
                shown[_SCORE] = outcome.log_likelihood if outcome.is_scored else np.nan
                rows.append({name: float(value) for name, value in shown.items()})
        return pd.DataFrame(rows)

    columns = {name: values.to_numpy() for name, values in bind_columns(given.model, data, interpret_all).items()}
    scores = columns.pop(_SCORE)
    return tabulate_trials(data, {**columns, "probability": np.exp(scores), "log_likelihood": scores})

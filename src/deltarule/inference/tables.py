"""The tables that every method's result has."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltarule.data import Trials


def index_subjects(data: Trials) -> pd.Index:
    return pd.Index(data.subjects, dtype=str, name="subject")


def tabulate_trials(data: Trials, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The input's rows with the model's columns, given in trial order. A name that is taken gets `model_` first."""
    table, added = data.table(), restore_input_order(data, columns)
    taken, names = {name.casefold() for name in table}, []
    for name in columns:
        while name.casefold() in taken:
            name = f"model_{name}"
        taken.add(name.casefold())
        names.append(name)
    return pd.concat([table, added.set_axis(names, axis=1)], axis=1)


def restore_input_order(data: Trials, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    order = data.order
    rows = slice(None) if (order[1:] > order[:-1]).all() else np.argsort(order)
    return pd.DataFrame({name: values[rows] for name, values in columns.items()}, copy=False)

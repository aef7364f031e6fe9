"""The tables that every method's result has."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltarule.data import Trials


def subject_index(data: Trials) -> pd.Index:
    return pd.Index(data.subjects, dtype=str, name="subject")


def trial_table(data: Trials, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The input's rows with the model's columns, given in trial order. A name that is taken gets `model_` first."""
    table, order = data.table(), data.order
    rows = None if (order[1:] > order[:-1]).all() else np.argsort(order)
    taken, added = {name.casefold() for name in table}, {}
    for name, values in columns.items():
        while name.casefold() in taken:
            name = f"model_{name}"
        taken.add(name.casefold())
        added[name] = values if rows is None else values[rows]
    return pd.concat([table, pd.DataFrame(added, copy=False)], axis=1)

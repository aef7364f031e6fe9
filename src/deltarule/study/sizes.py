"""The sizes of simulated studies, as columns of their tables."""

import pandas as pd

DESIGN = ["subjects", "trials"]
USUAL_POWER = 0.8  # that studies aim for


def select_largest(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the largest design."""
    return table[(table[DESIGN] == table[DESIGN].sort_values(DESIGN).iloc[-1]).all(axis=1)]


def select_largest_matrix(table: pd.DataFrame) -> pd.DataFrame:
    """The same of a confusion matrix, which has the designs in its index if there are several."""
    return select_largest(table.reset_index(DESIGN)).drop(columns=DESIGN) if table.index.nlevels > 1 else table

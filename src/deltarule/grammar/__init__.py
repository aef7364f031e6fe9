"""Constraint grammars: Optimality Theory, Harmonic Grammar and MaxEnt. A violation is a positive count."""

from deltarule.grammar.comparison import (
    RatioTest,
    compare,
    cross_validate,
    likelihood_ratio_test,
    likelihood_ratio_tests,
)
from deltarule.grammar.demotion import Ranking, rank
from deltarule.grammar.files.reading import read
from deltarule.grammar.learning import Learning, learn, plot_learners, update
from deltarule.grammar.maxent import MaxEntFit, fit
from deltarule.grammar.prediction import Prediction, predict
from deltarule.grammar.results import Grammar
from deltarule.grammar.tableaux import Tableaux

__all__ = [
    "Grammar",
    "Learning",
    "MaxEntFit",
    "Prediction",
    "Ranking",
    "RatioTest",
    "Tableaux",
    "compare",
    "cross_validate",
    "fit",
    "learn",
    "likelihood_ratio_test",
    "likelihood_ratio_tests",
    "plot_learners",
    "predict",
    "rank",
    "read",
    "update",
]

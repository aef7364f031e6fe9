"""Luce's choice rule (Luce, 1959), and the learners that act on it. Nothing here changes its arguments."""

from deltarule.luce.choice import RationalAction
from deltarule.luce.history import ChoiceSequence, TrialRecord
from deltarule.luce.learners import BetaModel, LinearLearner, MultiplicativeLearner

__all__ = ["BetaModel", "ChoiceSequence", "LinearLearner", "MultiplicativeLearner", "RationalAction", "TrialRecord"]

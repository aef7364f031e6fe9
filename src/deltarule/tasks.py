"""The tasks that come with deltarule."""

from deltarule.catalogue.aversive import VolatileAversive
from deltarule.catalogue.bandit import Bandit
from deltarule.catalogue.blocking import Blocking
from deltarule.catalogue.card_sorting import CardSorting
from deltarule.catalogue.exploration import ShortGames
from deltarule.catalogue.gaussian_filter import VolatileSequence
from deltarule.catalogue.go_no_go import GoNoGo
from deltarule.catalogue.iowa import IowaGambling
from deltarule.catalogue.reversal import Reversal
from deltarule.catalogue.selection import ProbabilisticSelection
from deltarule.catalogue.study_bandits import GainLossBandit, Pairs, RestlessBandit
from deltarule.catalogue.two_step import TwoStep
from deltarule.catalogue.ultimatum import Ultimatum
from deltarule.catalogue.working_memory import WorkingMemory

__all__ = [
    "Bandit",
    "Blocking",
    "CardSorting",
    "GainLossBandit",
    "GoNoGo",
    "IowaGambling",
    "Pairs",
    "ProbabilisticSelection",
    "RestlessBandit",
    "Reversal",
    "ShortGames",
    "TwoStep",
    "Ultimatum",
    "VolatileAversive",
    "VolatileSequence",
    "WorkingMemory",
]

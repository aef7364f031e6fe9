"""The tasks that come with deltarule."""

from deltarule.catalogue.tasks.bandit import Bandit
from deltarule.catalogue.tasks.blocking import Blocking
from deltarule.catalogue.tasks.card_sorting import CardSorting
from deltarule.catalogue.tasks.exploration import ShortGames
from deltarule.catalogue.tasks.go_no_go import GoNoGo
from deltarule.catalogue.tasks.iowa import IowaGambling
from deltarule.catalogue.tasks.reversal import Reversal
from deltarule.catalogue.tasks.selection import ProbabilisticSelection
from deltarule.catalogue.tasks.study_bandits import GainLossBandit, Pairs, RestlessBandit
from deltarule.catalogue.tasks.two_step import TwoStep
from deltarule.catalogue.tasks.ultimatum import Ultimatum
from deltarule.catalogue.tasks.volatile import VolatileAversive, VolatileSequence
from deltarule.catalogue.tasks.working_memory import WorkingMemory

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

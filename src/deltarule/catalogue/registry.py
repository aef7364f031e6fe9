"""The catalogue's names."""

from collections.abc import Callable
from functools import partial

from deltarule.catalogue.aversive import VolatileAversive
from deltarule.catalogue.bandit import Bandit
from deltarule.catalogue.blocking import Blocking
from deltarule.catalogue.card_sorting import CardSorting
from deltarule.catalogue.delta import Delta
from deltarule.catalogue.designs.task import ConditioningTask
from deltarule.catalogue.exploration import ShortGames
from deltarule.catalogue.gaussian_filter import VolatileSequence
from deltarule.catalogue.go_no_go import GoNoGo
from deltarule.catalogue.hbayesdm import HBAYESDM
from deltarule.catalogue.iowa import IowaGambling
from deltarule.catalogue.laboratory import LABORATORY
from deltarule.catalogue.luce import BushMosteller, LuceAlpha, LuceBeta
from deltarule.catalogue.parts import named
from deltarule.catalogue.pavlovian import PAVLOVIAN
from deltarule.catalogue.rescorla_wagner import RescorlaWagner
from deltarule.catalogue.reversal import Reversal
from deltarule.catalogue.selection import ProbabilisticSelection
from deltarule.catalogue.study_bandits import GainLossBandit, Pairs, RestlessBandit
from deltarule.catalogue.two_step import TwoStep
from deltarule.catalogue.ultimatum import Ultimatum
from deltarule.catalogue.working_memory import WorkingMemory
from deltarule.language.model import Model, Task

# Each is called with the user's settings.
MODELS: dict[str, Callable[..., Model]] = {
    "delta": Delta,
    "rescorla_wagner": named(RescorlaWagner, task="blocking"),
    "rescorla_wagner_yes_no": named(
        partial(RescorlaWagner, response="choice"),
        "Rescorla and Wagner's model, for yes/no predictions.",
        task="blocking",
    ),
    **PAVLOVIAN,
    "luce_alpha": named(LuceAlpha, task="bandit"),
    "bush_mosteller": named(BushMosteller, task="bandit"),
    "luce_beta": named(LuceBeta, task="bandit"),
    **LABORATORY,
    **HBAYESDM,
}

TASKS: dict[str, Callable[..., Task]] = {
    "bandit": Bandit,
    "reversing_bandit": partial(Bandit, reverse_every=40),
    "drifting_bandit": partial(Bandit, drift=0.05),
    "win_loss_bandit": partial(Bandit, payoffs=(-1, 1)),
    "full_feedback_bandit": partial(Bandit, full_feedback=True),
    "gain_loss_bandit": GainLossBandit,
    "restless_bandit": RestlessBandit,
    "pairs": Pairs,
    "short_games": ShortGames,
    "iowa_gambling": IowaGambling,
    "reversal": Reversal,
    "reversal_blocks": partial(Reversal, blocks=3),
    "go_no_go": GoNoGo,
    "probabilistic_selection": ProbabilisticSelection,
    "two_step": TwoStep,
    "working_memory": WorkingMemory,
    "ultimatum": Ultimatum,
    "volatile_aversive": VolatileAversive,
    "volatile_sequence": VolatileSequence,
    "card_sorting": CardSorting,
    "blocking": Blocking,
    "conditioning": ConditioningTask,
}

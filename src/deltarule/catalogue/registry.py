"""The catalogue's names."""

from collections.abc import Callable
from functools import partial

from deltarule.catalogue.arms import ArmsDelta
from deltarule.catalogue.bandit import Bandit
from deltarule.catalogue.delta import Delta
from deltarule.catalogue.iowa import OutcomeRepresentation
from deltarule.catalogue.luce import BushMosteller, LuceAlpha, LuceBeta
from deltarule.catalogue.rescorla_wagner import RescorlaWagner
from deltarule.language.model import Model, Task

# Each is called with the user's settings.
MODELS: dict[str, Callable[..., Model]] = {
    "delta": Delta,
    "rescorla_wagner": RescorlaWagner,
    "rescorla_wagner_yes_no": partial(RescorlaWagner, response="choice"),
    "luce_alpha": LuceAlpha,
    "bush_mosteller": BushMosteller,
    "luce_beta": LuceBeta,
    "bandit2arm_delta": ArmsDelta,
    "igt_orl": OutcomeRepresentation,
}

TASKS: dict[str, Callable[..., Task]] = {
    "bandit": Bandit,
    "reversing_bandit": partial(Bandit, reverse_every=40),
    "drifting_bandit": partial(Bandit, drift=0.05),
}

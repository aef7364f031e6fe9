"""Models in common laboratory use, by name."""

from collections.abc import Callable
from functools import partial

from deltarule.catalogue.delta import Delta, DeltaDiffusion, DeltaKernel, PearceHall, RangeAdapting
from deltarule.catalogue.exploration import DirectedAndRandom, UncertaintyBonus
from deltarule.catalogue.heuristics import ChoiceKernel, Random, WinStayLoseShift
from deltarule.catalogue.parts import named
from deltarule.catalogue.two_step import Hybrid
from deltarule.catalogue.working_memory import MemoryAndValues
from deltarule.language.model import Model

_HALF = {"initial_value": 0.5}


def _kalman(summary: str, *without: str) -> Callable[..., Model]:
    return named(DirectedAndRandom, f"A Kalman filter {summary}.", hold={f"{name}_weight": 0 for name in without})


LABORATORY: dict[str, Callable[..., Model]] = {
    "random": Random,
    "win_stay_lose_shift": WinStayLoseShift,
    "choice_kernel": ChoiceKernel,
    "delta_from_half": named(Delta, "The delta rule with values from 0.5 (Wilson & Collins, 2019).", hold=_HALF),
    "delta_choice_kernel": named(
        DeltaKernel,
        "The delta rule with values from 0.5, and a choice kernel (Wilson & Collins, 2019).",
        free=["kernel_rate"],
        hold=_HALF,
    ),
    "risk_sensitive": named(
        Delta,
        "Rates for good and bad news, with values from 0.5 (Niv et al., 2012; Zorowitz et al., 2023).",
        free=["loss_rate"],
        hold=_HALF,
    ),
    "confirmation_bias": named(
        partial(Delta, kernel_per_stimulus=True),
        "News that confirms a choice teaches at its own rate, forgone outcomes too (Palminteri et al., 2017).",
        free=["loss_rate"],
        hold={"forgone_rate": "loss_rate", "forgone_loss_rate": "learning_rate"},
        rename={"learning_rate": "confirming_rate", "loss_rate": "disconfirming_rate"},
    ),
    "pearce_hall": named(
        PearceHall,
        "Surprise raises the learning rate; for rewards from -1 to 1 (Pearce & Hall, 1980; Li et al., 2011).",
        free=["associability_rate"],
    ),
    "range_adaptation": RangeAdapting,
    "delta_ddm": DeltaDiffusion,
    "kalman": DirectedAndRandom,
    "kalman_value": _kalman("that chooses by value alone", "directed", "random"),
    "kalman_ucb": _kalman("with directed exploration: the upper confidence bound", "random"),
    "kalman_thompson": _kalman("with random exploration: Thompson sampling", "value", "directed"),
    "kalman_hybrid": _kalman("with directed exploration and Thompson sampling", "value"),
    "kalman_bonus": UncertaintyBonus,
    "rlwm": MemoryAndValues,
    "two_step": Hybrid,
}

"""The name of every model and task in the catalogue. Each entry is called with the user's settings."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from deltarule.catalogue.designs.task import ConditioningTask
from deltarule.catalogue.models.arms import ArmsDelta, DriftingKalman, PointsKalman, RewardAndPunishment, TwoArmsDelta
from deltarule.catalogue.models.attention import ExtendedMackintosh, LePelley, Mackintosh, Mlab, PearceKayeHall
from deltarule.catalogue.models.aversive import SharedProbability, StoredCosts
from deltarule.catalogue.models.card_sorting import SequentialLearning
from deltarule.catalogue.models.compounds import KalmanConditioning, Pearce, UniqueCue, VanHammeWasserman
from deltarule.catalogue.models.delta import Delta, DeltaKernel, PearceHall, RangeAdapting
from deltarule.catalogue.models.exploration import DirectedAndRandom, UncertaintyBonus
from deltarule.catalogue.models.gaussian_filter import GaussianFilter, SingleGaussianFilter
from deltarule.catalogue.models.go_no_go import Pavlovian
from deltarule.catalogue.models.heuristics import ChoiceKernel, Random, WinStayLoseShift
from deltarule.catalogue.models.iowa import OutcomeRepresentation, ProspectDecay, ProspectValence, ValuePlusPerseverance
from deltarule.catalogue.models.luce import BushMosteller, LuceAlpha, LuceBeta
from deltarule.catalogue.models.rescorla_wagner import RescorlaWagner
from deltarule.catalogue.models.response_times import DeltaDiffusion, DeltaRace
from deltarule.catalogue.models.reversal import ExperienceWeighted, Fictitious, RewardPunishmentRates
from deltarule.catalogue.models.selection import LearntDrift, PairDrifts, SymbolValues
from deltarule.catalogue.models.sequences import (
    CalmrMackintosh,
    CalmrPearceKayeHall,
    CalmrRescorlaWagner,
    TemporalDifference,
)
from deltarule.catalogue.models.two_step import Hybrid, KnownTransitions
from deltarule.catalogue.models.ultimatum import NormBayes, NormDelta
from deltarule.catalogue.models.working_memory import MemoryAndValues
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
from deltarule.language.model import Model, Task, variant


def derive_member(
    family: Callable[..., Model], summary: str = "", *, task: str | None = None, **changes: Any
) -> Callable[..., Model]:
    """A member of a family, made by `variant` from the user's settings, with its own summary or usual task."""

    @wraps(family, updated=())
    def member(**settings: Any) -> Model:
        model = variant(family(**settings), **changes)
        vars(model).update({"_summary": summary} | ({"usual_task": task} if task else {}))
        return model

    return member


_derive_pavlovian = partial(derive_member, task="conditioning")

PAVLOVIAN: dict[str, Callable[..., Model]] = {
    "unique_cue": _derive_pavlovian(UniqueCue),
    "van_hamme_wasserman": _derive_pavlovian(VanHammeWasserman),
    "mackintosh": _derive_pavlovian(Mackintosh),
    "pearce_kaye_hall": _derive_pavlovian(PearceKayeHall),
    "mackintosh_extended": _derive_pavlovian(ExtendedMackintosh),
    "le_pelley": _derive_pavlovian(LePelley),
    "le_pelley_palms": _derive_pavlovian(
        partial(LePelley, signed_error=True), "Le Pelley's hybrid as PALMS computes it (Fixman et al., 2026)."
    ),
    "mlab": _derive_pavlovian(Mlab),
    "pearce": _derive_pavlovian(Pearce),
    "kalman_conditioning": _derive_pavlovian(KalmanConditioning),
    "temporal_difference": _derive_pavlovian(TemporalDifference),
    "calmr_rw1972": _derive_pavlovian(CalmrRescorlaWagner),
    "calmr_mac1975": _derive_pavlovian(CalmrMackintosh),
    "calmr_pkh1982": _derive_pavlovian(CalmrPearceKayeHall),
}


_HALF = {"initial_value": 0.5}


def _derive_kalman(summary: str, *without: str) -> Callable[..., Model]:
    return derive_member(
        DirectedAndRandom, f"A Kalman filter {summary}.", hold={f"{name}_weight": 0 for name in without}
    )


LABORATORY: dict[str, Callable[..., Model]] = {
    "random": Random,
    "win_stay_lose_shift": WinStayLoseShift,
    "choice_kernel": ChoiceKernel,
    "delta_from_half": derive_member(
        Delta, "The delta rule with values from 0.5 (Wilson & Collins, 2019).", hold=_HALF
    ),
    "delta_choice_kernel": derive_member(
        DeltaKernel,
        "The delta rule with values from 0.5, and a choice kernel (Wilson & Collins, 2019).",
        free=["kernel_rate"],
        hold=_HALF,
    ),
    "risk_sensitive": derive_member(
        Delta,
        "Rates for good and bad news, with values from 0.5 (Niv et al., 2012; Zorowitz et al., 2023).",
        free=["loss_rate"],
        hold=_HALF,
    ),
    "confirmation_bias": derive_member(
        partial(Delta, kernel_per_stimulus=True),
        "News that confirms a choice teaches at its own rate, forgone outcomes too (Palminteri et al., 2017).",
        free=["loss_rate"],
        hold={"forgone_rate": "loss_rate", "forgone_loss_rate": "learning_rate"},
        rename={"learning_rate": "confirming_rate", "loss_rate": "disconfirming_rate"},
    ),
    "pearce_hall": derive_member(
        PearceHall,
        "Surprise raises the learning rate; for rewards from -1 to 1 (Pearce & Hall, 1980; Li et al., 2011).",
        free=["associability_rate"],
    ),
    "range_adaptation": RangeAdapting,
    "delta_ddm": DeltaDiffusion,
    "delta_race": DeltaRace,
    "kalman": DirectedAndRandom,
    "kalman_value": _derive_kalman("that chooses by value alone", "directed", "random"),
    "kalman_ucb": _derive_kalman("with directed exploration: the upper confidence bound", "random"),
    "kalman_thompson": _derive_kalman("with random exploration: Thompson sampling", "value", "directed"),
    "kalman_hybrid": _derive_kalman("with directed exploration and Thompson sampling", "value"),
    "kalman_bonus": UncertaintyBonus,
    "rlwm": MemoryAndValues,
    "two_step": Hybrid,
}


def _tie(name: str, first: str, second: str, **held: float) -> dict[str, Any]:
    """Two parameters tied, under a new name."""
    return {"hold": {second: first, **held}, "rename": {first: name}}


def _name_bandits(stem: str, family: Callable[..., Model], arms: str) -> dict[str, Callable[..., Model]]:
    values = f"Reward and punishment values for {arms}"
    return {
        f"{stem}_4par": derive_member(family, f"{values}.", hold={"xi": 0}),
        f"{stem}_lapse": derive_member(family, f"{values}, with lapses."),
        f"{stem}_2par_lapse": derive_member(
            family, f"{values}, with lapses and no sensitivities.", hold={"R": 1, "P": 1}
        ),
        f"{stem}_singleA_lapse": derive_member(
            family, f"{values}, with lapses and one rate.", **_tie("A", "Arew", "Apun")
        ),
        f"{stem}_lapse_decay": derive_member(
            family, f"{values}, with lapses and decay.", free=["d"], hold={"d_pun": "d"}
        ),
    }


_RHO, _ETA = partial(_tie, "rho", "rhoRew", "rhoPun"), partial(_tie, "eta", "eta_pos", "eta_neg")
_ALPHA = partial(_tie, "alpha", "alpha_pos", "alpha_neg")
_BLOCKS: dict[str, Any] = {"reset": "block", "task": "reversal_blocks"}

HBAYESDM: dict[str, Callable[..., Model]] = {
    "alt_delta": SharedProbability,
    "alt_gamma": StoredCosts,
    "bandit2arm_delta": TwoArmsDelta,
    "bandit4arm2_kalman_filter": partial(PointsKalman, Narm=4),
    **_name_bandits("bandit4arm", partial(RewardAndPunishment, Narm=4), "four arms"),
    "banditNarm_delta": ArmsDelta,
    "banditNarm_kalman_filter": DriftingKalman,
    **_name_bandits("banditNarm", RewardAndPunishment, "any number of arms"),
    "gng_m1": derive_member(Pavlovian, "Go/no-go learning with lapses.", **_RHO(b=0, pi=0)),
    "gng_m2": derive_member(Pavlovian, "Go/no-go learning with a go bias.", **_RHO(pi=0)),
    "gng_m3": derive_member(Pavlovian, "Go/no-go learning with go and Pavlovian biases.", **_RHO()),
    "gng_m4": derive_member(Pavlovian, "Go/no-go learning with both biases, and two sensitivities."),
    "hgf_ibrb": GaussianFilter,
    "hgf_ibrb_single": derive_member(
        SingleGaussianFilter, "The Gaussian filter, with hBayesDM's priors for one person."
    ),
    "igt_orl": OutcomeRepresentation,
    "igt_pvl_decay": ProspectDecay,
    "igt_pvl_delta": ProspectValence,
    "igt_vpp": ValuePlusPerseverance,
    "prl_ewa": ExperienceWeighted,
    "prl_fictitious": derive_member(Fictitious, "Fictitious updating.", **_ETA()),
    "prl_fictitious_multipleB": derive_member(
        Fictitious, "Fictitious updating, afresh in each block.", **_ETA(), **_BLOCKS
    ),
    "prl_fictitious_rp": derive_member(Fictitious, "Fictitious updating at two rates."),
    "prl_fictitious_rp_woa": derive_member(
        Fictitious, "Fictitious updating at two rates, without bias.", hold={"alpha": 0}
    ),
    "prl_fictitious_woa": derive_member(Fictitious, "Fictitious updating without bias.", **_ETA(alpha=0)),
    "prl_rp": RewardPunishmentRates,
    "prl_rp_multipleB": derive_member(
        RewardPunishmentRates, "Rates for wins and losses, afresh in each block.", **_BLOCKS
    ),
    "pst_Q": derive_member(SymbolValues, "Probabilistic selection, with one learning rate.", **_ALPHA()),
    "pst_gainloss_Q": derive_member(SymbolValues, "Probabilistic selection, with rates for gains and losses."),
    "pstRT_ddm": PairDrifts,
    "pstRT_rlddm1": derive_member(
        LearntDrift, "Learning and diffusion, with one rate and a fixed boundary.", **_ALPHA(bp=0)
    ),
    "pstRT_rlddm6": derive_member(LearntDrift, "Learning and diffusion, with two rates and a changing boundary."),
    "ts_par4": derive_member(
        KnownTransitions,
        "hBayesDM's two-step hybrid, with one rate and one temperature (Wunderlich et al., 2012).",
        hold={"a2": "a1", "beta2": "beta1", "lambda": 1},
        rename={"a1": "a", "beta1": "beta"},
    ),
    "ts_par6": derive_member(KnownTransitions, "hBayesDM's two-step hybrid, with lambda at 1.", hold={"lambda": 1}),
    "ts_par7": derive_member(KnownTransitions, "hBayesDM's two-step hybrid, with every parameter free."),
    "ug_bayes": NormBayes,
    "ug_delta": NormDelta,
    "wcs_sql": SequentialLearning,
}


# Each is called with the user's settings.
MODELS: dict[str, Callable[..., Model]] = {
    "delta": Delta,
    "rescorla_wagner": derive_member(RescorlaWagner, task="blocking"),
    "rescorla_wagner_yes_no": derive_member(
        partial(RescorlaWagner, response="choice"),
        "Rescorla and Wagner's model, for yes/no predictions.",
        task="blocking",
    ),
    **PAVLOVIAN,
    "luce_alpha": derive_member(LuceAlpha, task="bandit"),
    "bush_mosteller": derive_member(BushMosteller, task="bandit"),
    "luce_beta": derive_member(LuceBeta, task="bandit"),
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

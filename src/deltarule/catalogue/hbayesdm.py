"""hBayesDM's learning models, under its names."""

from collections.abc import Callable
from functools import partial
from typing import Any

from deltarule.catalogue.arms import ArmsDelta, DriftingKalman, PointsKalman, RewardAndPunishment, TwoArmsDelta
from deltarule.catalogue.aversive import SharedProbability, StoredCosts
from deltarule.catalogue.card_sorting import SequentialLearning
from deltarule.catalogue.gaussian_filter import GaussianFilter, SingleGaussianFilter
from deltarule.catalogue.go_no_go import Pavlovian
from deltarule.catalogue.iowa import OutcomeRepresentation, ProspectDecay, ProspectValence, ValuePlusPerseverance
from deltarule.catalogue.parts import named
from deltarule.catalogue.reversal import ExperienceWeighted, Fictitious, RewardPunishmentRates
from deltarule.catalogue.selection import LearntDrift, PairDrifts, SymbolValues
from deltarule.catalogue.two_step import KnownTransitions
from deltarule.catalogue.ultimatum import NormBayes, NormDelta
from deltarule.language.model import Model


def _as_one(name: str, first: str, second: str, **held: float) -> dict[str, Any]:
    """Two parameters tied, under a new name."""
    return {"hold": {second: first, **held}, "rename": {first: name}}


def _bandits(stem: str, family: Callable[..., Model], arms: str) -> dict[str, Callable[..., Model]]:
    values = f"Reward and punishment values for {arms}"
    return {
        f"{stem}_4par": named(family, f"{values}.", hold={"xi": 0}),
        f"{stem}_lapse": named(family, f"{values}, with lapses."),
        f"{stem}_2par_lapse": named(family, f"{values}, with lapses and no sensitivities.", hold={"R": 1, "P": 1}),
        f"{stem}_singleA_lapse": named(family, f"{values}, with lapses and one rate.", **_as_one("A", "Arew", "Apun")),
        f"{stem}_lapse_decay": named(family, f"{values}, with lapses and decay.", free=["d"], hold={"d_pun": "d"}),
    }


_RHO, _ETA = partial(_as_one, "rho", "rhoRew", "rhoPun"), partial(_as_one, "eta", "eta_pos", "eta_neg")
_ALPHA = partial(_as_one, "alpha", "alpha_pos", "alpha_neg")
_BLOCKS: dict[str, Any] = {"reset": "block", "task": "reversal_blocks"}

HBAYESDM: dict[str, Callable[..., Model]] = {
    "alt_delta": SharedProbability,
    "alt_gamma": StoredCosts,
    "bandit2arm_delta": TwoArmsDelta,
    "bandit4arm2_kalman_filter": partial(PointsKalman, Narm=4),
    **_bandits("bandit4arm", partial(RewardAndPunishment, Narm=4), "four arms"),
    "banditNarm_delta": ArmsDelta,
    "banditNarm_kalman_filter": DriftingKalman,
    **_bandits("banditNarm", RewardAndPunishment, "any number of arms"),
    "gng_m1": named(Pavlovian, "Go/no-go learning with lapses.", **_RHO(b=0, pi=0)),
    "gng_m2": named(Pavlovian, "Go/no-go learning with a go bias.", **_RHO(pi=0)),
    "gng_m3": named(Pavlovian, "Go/no-go learning with go and Pavlovian biases.", **_RHO()),
    "gng_m4": named(Pavlovian, "Go/no-go learning with both biases, and two sensitivities."),
    "hgf_ibrb": GaussianFilter,
    "hgf_ibrb_single": named(SingleGaussianFilter, "The Gaussian filter, with hBayesDM's priors for one person."),
    "igt_orl": OutcomeRepresentation,
    "igt_pvl_decay": ProspectDecay,
    "igt_pvl_delta": ProspectValence,
    "igt_vpp": ValuePlusPerseverance,
    "prl_ewa": ExperienceWeighted,
    "prl_fictitious": named(Fictitious, "Fictitious updating.", **_ETA()),
    "prl_fictitious_multipleB": named(Fictitious, "Fictitious updating, afresh in each block.", **_ETA(), **_BLOCKS),
    "prl_fictitious_rp": named(Fictitious, "Fictitious updating at two rates."),
    "prl_fictitious_rp_woa": named(Fictitious, "Fictitious updating at two rates, without bias.", hold={"alpha": 0}),
    "prl_fictitious_woa": named(Fictitious, "Fictitious updating without bias.", **_ETA(alpha=0)),
    "prl_rp": RewardPunishmentRates,
    "prl_rp_multipleB": named(RewardPunishmentRates, "Rates for wins and losses, afresh in each block.", **_BLOCKS),
    "pst_Q": named(SymbolValues, "Probabilistic selection, with one learning rate.", **_ALPHA()),
    "pst_gainloss_Q": named(SymbolValues, "Probabilistic selection, with rates for gains and losses."),
    "pstRT_ddm": PairDrifts,
    "pstRT_rlddm1": named(LearntDrift, "Learning and diffusion, with one rate and a fixed boundary.", **_ALPHA(bp=0)),
    "pstRT_rlddm6": named(LearntDrift, "Learning and diffusion, with two rates and a changing boundary."),
    "ts_par4": named(
        KnownTransitions,
        "hBayesDM's two-step hybrid, with one rate and one temperature.",
        hold={"a2": "a1", "beta2": "beta1", "lambda": 1},
        rename={"a1": "a", "beta1": "beta"},
    ),
    "ts_par6": named(KnownTransitions, "hBayesDM's two-step hybrid, with lambda at 1.", hold={"lambda": 1}),
    "ts_par7": named(KnownTransitions, "hBayesDM's two-step hybrid, with every parameter free."),
    "ug_bayes": NormBayes,
    "ug_delta": NormDelta,
    "wcs_sql": SequentialLearning,
}

"""The names of the models of conditioning that go beyond Rescorla and Wagner's."""

from collections.abc import Callable
from functools import partial

from deltarule.catalogue.attention import ExtendedMackintosh, LePelley, Mackintosh, Mlab, PearceKayeHall
from deltarule.catalogue.compounds import KalmanConditioning, Pearce, UniqueCue, VanHammeWasserman
from deltarule.catalogue.parts import named
from deltarule.catalogue.sequences import CalmrMackintosh, CalmrPearceKayeHall, CalmrRescorlaWagner, TemporalDifference
from deltarule.language.model import Model

_played = partial(named, task="conditioning")

PAVLOVIAN: dict[str, Callable[..., Model]] = {
    "unique_cue": _played(UniqueCue),
    "van_hamme_wasserman": _played(VanHammeWasserman),
    "mackintosh": _played(Mackintosh),
    "pearce_kaye_hall": _played(PearceKayeHall),
    "mackintosh_extended": _played(ExtendedMackintosh),
    "le_pelley": _played(LePelley),
    "le_pelley_palms": _played(partial(LePelley, signed_error=True), "Le Pelley's hybrid as PALMS computes it."),
    "mlab": _played(Mlab),
    "pearce": _played(Pearce),
    "kalman_conditioning": _played(KalmanConditioning),
    "temporal_difference": _played(TemporalDifference),
    "calmr_rw1972": _played(CalmrRescorlaWagner),
    "calmr_mac1975": _played(CalmrMackintosh),
    "calmr_pkh1982": _played(CalmrPearceKayeHall),
}

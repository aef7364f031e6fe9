"""The classic effects of conditioning, and the models that are usually set against them."""

from typing import NamedTuple

SMALLEST_EFFECT = 0.01  # a smaller difference between two responses does not count as showing the effect


class Phenomenon(NamedTuple):
    """It is shown if the response to the first probe, after the first design, is the larger of the two."""

    name: str
    design_1: str
    probe_1: str
    design_2: str
    probe_2: str


def _vary_probe(name: str, design: str, probe_1: str, probe_2: str) -> Phenomenon:
    return Phenomenon(name, design, probe_1, design, probe_2)


def _vary_design(name: str, probe: str, design_1: str, design_2: str) -> Phenomenon:
    return Phenomenon(name, design_1, probe, design_2, probe)


_INHIBITION = "40A+/40AX-"

PHENOMENA = (
    _vary_design("Acquisition", "A", "20A+", "20A-"),
    _vary_design("Extinction", "A", "20A+", "20A+ | 20A-"),
    _vary_design("Partial reinforcement lowers responding", "A", "40A+", "40A+/40A-"),
    _vary_design("Overshadowing", "B", "20B+", "20AB+"),
    _vary_design("Blocking", "B", "20C+ | 20AB+", "20A+ | 20AB+"),
    _vary_design("Unblocking by a larger US", "B", "20A+{0.5} | 20AB+", "20A+ | 20AB+"),
    _vary_probe("Conditioned inhibition (summation test)", f"{_INHIBITION}/40C+", "CY", "CX"),
    Phenomenon("Retardation by an inhibitor", f"{_INHIBITION} | 3Y+", "Y", f"{_INHIBITION} | 3X+", "X"),
    _vary_design("Extinction of inhibition by X alone", "X", f"{_INHIBITION} | 40X-", _INHIBITION),
    _vary_design("Overexpectation", "A", "40A+/40B+", "40A+/40B+ | 20AB+"),
    _vary_design("Superconditioning", "B", f"{_INHIBITION} | 10BX+", f"{_INHIBITION} | 10BY+"),
    _vary_design("Relative validity", "X", "40AX+/40BX-/40AX-/40BX+", "40AX+/40BX-/40AX+/40BX-"),
    _vary_design("Protection from extinction", "B", f"{_INHIBITION}/40B+ | 20BX-", f"{_INHIBITION}/40B+ | 20BY-"),
    _vary_probe("Negative patterning", "200A+/200B+/200AB-", "A", "AB"),
    _vary_probe("Biconditional discrimination", "200AX+/200AY-/200BY+/200BX-", "AX", "BX"),
    _vary_probe("External inhibition", "20A+", "A", "AB"),
    _vary_probe("Summation", "40A+/40B+", "AB", "A"),
    _vary_design("Latent inhibition", "A", "20B- | 3A+", "20A- | 3A+"),
    _vary_design("Hall-Pearce negative transfer", "A", "60B+{0.2} | 10A+", "60A+{0.2} | 10A+"),
    _vary_design("Backward blocking", "B", "20AB+ | 20C+", "20AB+ | 20A+"),
    _vary_design("Recovery from overshadowing", "B", "20AB+ | 20A-", "20AB+ | 20C-"),
    _vary_design("Second-order conditioning", "B", "20A+ | 5B>A-", "20C+ | 5B>A-"),
    _vary_design("Sensory preconditioning", "B", "20AB- | 20A+", "20AB- | 20C+"),
)

# By the heading of their column.
MODELS = {
    "RW": "rescorla_wagner",
    "RW+U": "unique_cue",
    "VHW": "van_hamme_wasserman",
    "Mack": "mackintosh",
    "PKH": "pearce_kaye_hall",
    "MackX": "mackintosh_extended",
    "LeP": "le_pelley",
    "Pearce": "pearce",
    "Kalman": "kalman_conditioning",
    "TD": "temporal_difference",
}

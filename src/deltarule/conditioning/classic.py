"""The classic effects of conditioning, and the models that are usually set against them."""

from typing import NamedTuple


class Phenomenon(NamedTuple):
    """It is shown if the response to the first probe, after the first design, is the larger of the two."""

    name: str
    design_1: str
    probe_1: str
    design_2: str
    probe_2: str


def _after(name: str, design: str, probe_1: str, probe_2: str) -> Phenomenon:
    return Phenomenon(name, design, probe_1, design, probe_2)


def _to(name: str, probe: str, design_1: str, design_2: str) -> Phenomenon:
    return Phenomenon(name, design_1, probe, design_2, probe)


_INHIBITION = "40A+/40AX-"

PHENOMENA = (
    _to("Acquisition", "A", "20A+", "20A-"),
    _to("Extinction", "A", "20A+", "20A+ | 20A-"),
    _to("Partial reinforcement lowers responding", "A", "40A+", "40A+/40A-"),
    _to("Overshadowing", "B", "20B+", "20AB+"),
    _to("Blocking", "B", "20C+ | 20AB+", "20A+ | 20AB+"),
    _to("Unblocking by a larger US", "B", "20A+{0.5} | 20AB+", "20A+ | 20AB+"),
    _after("Conditioned inhibition (summation test)", f"{_INHIBITION}/40C+", "CY", "CX"),
    Phenomenon("Retardation by an inhibitor", f"{_INHIBITION} | 3Y+", "Y", f"{_INHIBITION} | 3X+", "X"),
    _to("Extinction of inhibition by X alone", "X", f"{_INHIBITION} | 40X-", _INHIBITION),
    _to("Overexpectation", "A", "40A+/40B+", "40A+/40B+ | 20AB+"),
    _to("Superconditioning", "B", f"{_INHIBITION} | 10BX+", f"{_INHIBITION} | 10BY+"),
    _to("Relative validity", "X", "40AX+/40BX-/40AX-/40BX+", "40AX+/40BX-/40AX+/40BX-"),
    _to("Protection from extinction", "B", f"{_INHIBITION}/40B+ | 20BX-", f"{_INHIBITION}/40B+ | 20BY-"),
    _after("Negative patterning", "200A+/200B+/200AB-", "A", "AB"),
    _after("Biconditional discrimination", "200AX+/200AY-/200BY+/200BX-", "AX", "BX"),
    _after("External inhibition", "20A+", "A", "AB"),
    _after("Summation", "40A+/40B+", "AB", "A"),
    _to("Latent inhibition", "A", "20B- | 3A+", "20A- | 3A+"),
    _to("Hall-Pearce negative transfer", "A", "60B+{0.2} | 10A+", "60A+{0.2} | 10A+"),
    _to("Backward blocking", "B", "20AB+ | 20C+", "20AB+ | 20A+"),
    _to("Recovery from overshadowing", "B", "20AB+ | 20A-", "20AB+ | 20C-"),
    _to("Second-order conditioning", "B", "20A+ | 5B>A-", "20C+ | 5B>A-"),
    _to("Sensory preconditioning", "B", "20AB- | 20A+", "20AB- | 20C+"),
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

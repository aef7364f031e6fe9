"""Learnt values that drive a choice and its response time."""

from deltarule.catalogue.models.delta import Delta, Offered
from deltarule.catalogue.models.parts import SECONDS, declare_contaminant, declare_non_decision_time
from deltarule.core.errors import InputError
from deltarule.language.declarations import Param
from deltarule.language.distributions import Beta, LogNormal, Normal
from deltarule.language.races import WinAllRace
from deltarule.language.timed_choices import Contaminated
from deltarule.language.trial import Trial
from deltarule.language.wiener import Wiener
from deltarule.rules import Quantity

_MOST_RACING = 6  # options, each with a racer for every other


class DeltaDiffusion(Delta):
    """Learnt values drive a drift diffusion process (Pedersen et al., 2017; Fontanesi et al., 2019).

        drift = drift_scale x the difference in value + stickiness x the difference in kernel
        choice and rt ~ Wiener(drift, boundary, non_decision_time, start, drift_sd)
        A share, contaminant, are stray presses (Ratcliff & Tuerlinckx, 2002).

    Values learn as in delta, whose parts and settings all apply, except lapse. Two options are on offer.

    Columns: `choice`, `rt` (seconds) and `reward`.
    """

    required_columns = ("choice", "rt", "reward")

    inverse_temperature = Param(0, None, unit="1/reward", name="drift_scale", meaning="drift for each unit of value")
    lapse = None
    boundary = Param(0, None, unit="none", typical=LogNormal(0.5, 0.2), meaning="the distance between the boundaries")
    non_decision_time = declare_non_decision_time()
    start = Param(
        0, 1, default=0.5, prior=Beta(5, 5), meaning="where evidence starts; above 0.5 favours the second option"
    )
    drift_sd = Param(0, None, default=0, unit="none", meaning="how much the drift varies from trial to trial")
    contaminant = declare_contaminant()
    rt = SECONDS

    def decide(self, trial: Trial, logits: Quantity, offered: Offered) -> Quantity:
        first, second = (offered[0], offered[-1]) if offered else (0, 1)
        drift = logits[second] - logits[first]
        trial.record(drift=drift)
        process = Wiener(drift, self.boundary, self.non_decision_time, self.start, self.drift_sd)
        return trial.observe(("choice", "rt"), Contaminated(process, self.contaminant), among=offered)[0]


class DeltaRace(Delta):
    """Learnt values drive racing diffusions, one for each option's advantage over another (Miletić et al., 2021).

        drift of i over j = urgency + difference_weight x (value[i] - value[j]) + sum_weight x (value[i] + value[j])
        An option is chosen once all its diffusions, of unit noise, have reached threshold.
        rt = that time + non_decision_time
        A share, contaminant, are stray presses (Ratcliff & Tuerlinckx, 2002).

    Values learn as in delta, whose parts and settings all apply, except lapse. Two to six options are on offer.

    Columns: `choice`, `rt` (seconds) and `reward`.
    """

    required_columns = ("choice", "rt", "reward")

    inverse_temperature = Param(
        0, None, unit="1/reward", name="difference_weight", meaning="drift for each unit of advantage in value"
    )
    lapse = None
    sum_weight = Param(unit="1/reward", typical=Normal(0.4, 0.15), meaning="drift for each unit of the two values' sum")
    urgency = Param(0, None, unit="none", typical=LogNormal(0.7, 0.2), meaning="the drift that needs no evidence")
    threshold = Param(0, None, unit="none", typical=LogNormal(0.6, 0.2), meaning="the evidence that a response needs")
    non_decision_time = declare_non_decision_time()
    contaminant = declare_contaminant()
    rt = SECONDS

    def decide(self, trial: Trial, logits: Quantity, offered: Offered) -> Quantity:
        value, options = self.value[trial.stimulus], offered or list(range(len(logits)))
        if len(options) > _MOST_RACING:
            raise InputError(f"A race has room for {_MOST_RACING} options, and {len(options)} are on offer at once.")
        own = [self.urgency + self.sum_weight * value[option] + logits[option] for option in options]
        rivals = [self.sum_weight * value[option] - logits[option] for option in options]
        drifts = [[drift + rival for j, rival in enumerate(rivals) if j != i] for i, drift in enumerate(own)]
        process = WinAllRace(drifts, self.threshold, self.non_decision_time)
        return trial.observe(("choice", "rt"), Contaminated(process, self.contaminant), among=offered)[0]

"""Models of the go/no-go task that crosses action with valence."""

import numpy as np

from deltarule.catalogue.models.parts import declare_lapse, declare_share
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Beta, HalfCauchy, LogNormal, Normal
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule


def _declare_bias(meaning: str) -> Param:
    published = Published(mean=Normal(0, 10), sd=HalfCauchy(1))
    return Param(unit="none", typical=Normal(0.5, 0.4), hbayesdm=published, meaning=meaning)


def _declare_sensitivity(meaning: str) -> Param:
    return Param(0, None, unit="1/reward", typical=LogNormal(1.5, 0.4), hbayesdm=Published(0, None), meaning=meaning)


class Pavlovian(Model):
    """Instrumental learning with a go bias and a Pavlovian one (Guitart-Masip et al., 2012; Cavanagh et al., 2013).

        Wgo = Qgo + b + pi x SV,  Wnogo = Qnogo,  each for the cue shown
        P(go) = (1 - xi) logistic(Wgo - Wnogo) + xi / 2
        felt = outcome x the sensitivity rho, or rhoRew for an outcome from 0 and rhoPun below
        SV += ep x (felt - SV);  for the action taken,  Q += ep x (felt - Q)

    Columns: `cue`, `keyPressed` (1 for go, 0 for no-go) and `outcome` (-1, 0 or 1).
    """

    required_columns = ("cue", "keyPressed", "outcome")
    usual_task = "go_no_go"

    xi = declare_lapse(hbayesdm=Published(0, 1))
    ep = declare_share("learning rate", typical=Beta(2, 6))
    b = _declare_bias("the bias towards go")
    pi = _declare_bias("the Pavlovian bias: going where a cue promises reward")
    rhoRew = _declare_sensitivity("sensitivity to reward")
    rhoPun = _declare_sensitivity("sensitivity to punishment")
    cue = Column()
    outcome = Column(values=(-1, 0, 1), meaning="a loss, nothing or a win")
    _action_value = State(0.0, per=("cue", 2))
    _cue_value = State(0.0, per="cue")

    def step(self, trial: Trial) -> None:
        values, cue_value = self._action_value[trial.cue], self._cue_value[trial.cue]
        go = values[1] + self.b + self.pi * cue_value
        trial.record(Qgo=values[1], Qnogo=values[0], Wgo=go, Wnogo=values[0], SV=cue_value)
        action = trial.choose([values[0], go], column="keyPressed", options=(0, 1), lapse=self.xi)
        felt = trial.outcome * np.where(trial.outcome >= 0, self.rhoRew, self.rhoPun)
        trial.record(expected=values[action], error=felt - values[action], cue_error=felt - cue_value)
        self._cue_value[trial.cue] = delta_rule(cue_value, felt, self.ep)
        values[action] = delta_rule(values[action], felt, self.ep)

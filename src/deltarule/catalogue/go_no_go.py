"""The go/no-go task that crosses action with valence, and its models."""

import numpy as np
import pandas as pd

from deltarule.catalogue.parts import in_shuffled_rounds, lapse_rate, number, share, study
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Beta, HalfCauchy, LogNormal, Normal
from deltarule.language.model import USUAL_SUBJECTS, Model, Task
from deltarule.language.published import Published
from deltarule.language.task_trial import TaskTrial
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule


class GoNoGo(Task):
    """Four cues: go to win, no-go to win, go to avoid a loss, no-go to avoid one (Guitart-Masip et al., 2012).

    It shows `cue` (1 to 4, in that order), waits for `keyPressed` and shows `outcome` (-1, 0 or 1), for 240 trials.

    Args:
        validity: How often the right response gets the better outcome, and the wrong one the worse.
    """

    options = (0, 1)

    def __init__(self, validity: float = 0.8) -> None:
        self.validity = number("validity", validity, 0, 1)

    def schedule(self, subjects: int | None, trials: int | None, rng: np.random.Generator) -> pd.DataFrame:
        return study({"cue": 1 + in_shuffled_rounds(4, subjects or USUAL_SUBJECTS, trials or 240, rng, each=5)})

    def step(self, trial: TaskTrial) -> None:
        is_right = trial.response("keyPressed") == trial.cue % 2
        better = trial.bernoulli(np.where(is_right, self.validity, 1 - self.validity))
        trial.show(outcome=better - (trial.cue > 2))


def _bias(meaning: str) -> Param:
    published = Published(mean=Normal(0, 10), sd=HalfCauchy(1))
    return Param(unit="none", typical=Normal(0.5, 0.4), hbayesdm=published, meaning=meaning)


def _sensitivity(meaning: str) -> Param:
    return Param(0, None, unit="1/reward", typical=LogNormal(1.5, 0.4), hbayesdm=Published(0, None), meaning=meaning)


class Pavlovian(Model):
    """Instrumental learning with a go bias and a Pavlovian one (Guitart-Masip et al., 2012; Cavanagh et al., 2013).

        Wgo = Qgo + b + pi x SV,  Wnogo = Qnogo,  each for the cue shown
        P(go) = (1 - xi) logistic(Wgo - Wnogo) + xi / 2
        felt = outcome x the sensitivity rho, or rhoRew for an outcome from 0 and rhoPun below
        SV += ep x (felt - SV);  for the action taken,  Q += ep x (felt - Q)

    Columns: `cue`, `keyPressed` (1 for go, 0 for no-go) and `outcome` (-1, 0 or 1).
    """

    usual_task = "go_no_go"

    xi = lapse_rate()
    ep = share("learning rate", typical=Beta(2, 6))
    b = _bias("the bias towards go")
    pi = _bias("the Pavlovian bias: going where a cue promises reward")
    rhoRew = _sensitivity("sensitivity to reward")
    rhoPun = _sensitivity("sensitivity to punishment")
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

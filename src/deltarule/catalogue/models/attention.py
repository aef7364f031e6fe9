"""Models of conditioning in which a cue's associability changes with experience."""

from typing import Any, ClassVar

import numpy as np

from deltarule.catalogue.models.rescorla_wagner import Predicting, declare_asymptote
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import Beta
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, advantage, delta_rule, excitation, rescorla_wagner

_STARTING = "this cue's associability at first"


def clip_present(value: Quantity, changed: Quantity, cues: Quantity, low: Quantity, high: Quantity) -> Quantity:
    """`changed`, kept within bounds, for the cues present; `value` for the others."""
    return np.where(cues, np.clip(changed, low, high), value)


class Mackintosh(Predicting):
    """Attention goes to the cues that predict best, and each cue learns from its own error (Mackintosh, 1975).

        target = asymptote x reward;  others = the summed strength of the other cues present
        each cue present:  strength += associability x rate x (target - strength)
                           associability += attention_rate x (|target - others| - |target - strength|)
        rate = learning_rate, or extinction_rate where the reward is 0

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner.
    """

    associability = Param(0, 1, per="cue", meaning=_STARTING)
    learning_rate = Param(0, 1, meaning="the rate on reinforced trials")
    extinction_rate = Param(0, 1, default="learning_rate", meaning="the rate on unreinforced trials")
    attention_rate = Param(0, 1, typical=Beta(2, 8), meaning="how fast associability changes")
    least_associability = Param(0, 1, default=0.1, meaning="its floor; the ceiling is 1")
    asymptote = declare_asymptote()

    strength = State(0.0, per="cue")
    _attention = State("associability", per="cue")
    typical: ClassVar = {"associability": 0.4, "learning_rate": 0.4, "attention_rate": 0.2}

    def step(self, trial: Trial) -> None:
        cues, own, attention = trial.cues, self.strength, self._attention
        trial.record(associability=attention)
        prediction = own @ cues
        target, _ = self.meet_outcome(trial, prediction)
        rate = np.where(trial.reward == 0, self.extinction_rate, self.learning_rate)
        shifted = attention + self.attention_rate * advantage(target, own, prediction - own)
        self._attention = clip_present(attention, shifted, cues, self.least_associability, 1)
        self.strength = delta_rule(own, target, attention * cues * rate)


class Opposing(Predicting):
    """A cue's strength is its excitation less its inhibition, and neither of those ever falls."""

    excitation = State(0.0, per="cue")
    inhibition = State(0.0, per="cue")

    def split_strengths(self, strengths: np.ndarray) -> dict[str, np.ndarray]:
        """The states with which the cues start at these strengths."""
        return {"excitation": np.maximum(strengths, 0), "inhibition": np.maximum(-strengths, 0)}


class PearceKayeHall(Opposing):
    """Attention goes to the cues whose outcomes surprise (Pearce & Hall, 1980; Pearce, Kaye & Hall, 1982).

        error = asymptote x reward - the summed strength of the cues present;  strength = excitation - inhibition
        each cue present:
            error above 0:  excitation += salience x associability x learning_rate x asymptote x reward
            error below 0:  inhibition += salience x associability x inhibition_rate x |error|
            associability += surprise_rate x (|error| - associability)

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner. A surprise_rate of 1 gives the
    model of 1980. Only salience x rate can be estimated, so fits hold learning_rate at 1.
    """

    salience = Param(0, 1, per="cue", typical=Beta(2, 10), meaning="how fast this cue learns")
    associability = Param(0, 1, per="cue", default=0.9, meaning=_STARTING)
    learning_rate = Param(0, 1, default=1, meaning="the rate of excitation")
    inhibition_rate = Param(0, 1, meaning="the rate of inhibition")
    surprise_rate = Param(0, 1, meaning="how fast associability follows the size of the error")
    asymptote = declare_asymptote()

    _attention = State("associability", per="cue")
    typical: ClassVar = {
        "salience": 0.2,
        "associability": 0.9,
        "learning_rate": 0.3,
        "inhibition_rate": 0.1,
        "surprise_rate": 0.2,
    }

    def step(self, trial: Trial) -> None:
        cues, strength, attention = trial.cues, self.excitation - self.inhibition, self._attention
        trial.record(strength=strength, associability=attention)
        target, error = self.meet_outcome(trial, strength @ cues)
        gain = self.salience * attention * cues
        self.excitation += gain * np.where(error > 0, self.learning_rate * target, 0)
        self.inhibition += gain * np.where(error < 0, self.inhibition_rate * -error, 0)
        self._attention = delta_rule(attention, abs(error), self.surprise_rate * cues)


class ExtendedMackintosh(Opposing):
    """Mackintosh's attention with a shared error, so that cues can become inhibitors (Le Pelley, 2004).

        target = asymptote x reward;  error = target - the summed strength of the cues present
        strength = excitation - inhibition;  others = the summed strength of the other cues present
        each cue present, with the error above 0:
            excitation += associability x learning_rate x (1 - strength) x error
            associability += attention_rate x (|target - others| - |target - strength|)
        with the error below 0:
            inhibition += associability x inhibition_rate x (1 + strength) x |error|
            associability += inhibitory_attention_rate x (|error - others| - |error - strength|)

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner.
    """

    associability = Param(0, 1, per="cue", meaning=_STARTING)
    learning_rate = Param(0, 1, typical=Beta(4, 8), meaning="the rate of excitation")
    inhibition_rate = Param(0, 1, typical=Beta(3, 12), meaning="the rate of inhibition")
    attention_rate = Param(0, 1, typical=Beta(3, 7), meaning="how fast associability changes with excitation")
    inhibitory_attention_rate = Param(0, 1, typical=Beta(2, 12), meaning="and with inhibition")
    least_associability = Param(0, 1, default=0.05, meaning="its floor; the ceiling is 1")
    asymptote = declare_asymptote()

    _attention = State("associability", per="cue")
    typical: ClassVar = {
        "associability": 0.9,
        "learning_rate": 0.3,
        "inhibition_rate": 0.1,
        "attention_rate": 0.3,
        "inhibitory_attention_rate": 0.1,
    }

    def step(self, trial: Trial) -> None:
        self.learn(trial, trial.cues)

    def learn(self, trial: Trial, openness: Quantity) -> Quantity:
        """Returns the error. `openness` multiplies each cue's change in strength, and is 0 for those absent."""
        cues, own, attention = trial.cues, self.excitation - self.inhibition, self._attention
        trial.record(strength=own, associability=attention)
        prediction = own @ cues
        target, error = self.meet_outcome(trial, prediction)
        gain, others = attention * openness, prediction - own
        self.excitation += excitation(gain * self.learning_rate, own, np.maximum(error, 0))
        self.inhibition += excitation(gain * self.inhibition_rate, -own, np.maximum(-error, 0))
        shift = np.where(error > 0, self.attention_rate * advantage(target, own, others), 0)
        shift += np.where(error < 0, self.inhibitory_attention_rate * advantage(error, own, others), 0)
        self._attention = clip_present(attention, attention + shift, cues, self.least_associability, 1)
        return error


class LePelley(ExtendedMackintosh):
    """A hybrid: Mackintosh's attention picks the cue, and Pearce and Hall's sets the pace (Le Pelley, 2004).

        as mackintosh_extended, with each cue's excitation and inhibition growing in proportion to its uncertainty
        each cue present:  uncertainty += surprise_rate x (|error| - uncertainty)

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner.

    Args:
        response: rating, or choice for yes/no predictions. By default, whichever the data have.
        signed_error: Let uncertainty follow the error itself and not its size, as the PALMS simulator does.
    """

    uncertainty = Param(0, 1, per="cue", default=0.9, meaning="this cue's second associability at first")
    surprise_rate = Param(0, 1, typical=Beta(2, 8), meaning="how fast that follows the size of the error")
    least_uncertainty = Param(0, 1, default=0.5, meaning="its floor; the ceiling is 1")

    _surprise = State("uncertainty", per="cue")
    typical: ClassVar = ExtendedMackintosh.typical | {"uncertainty": 0.9, "surprise_rate": 0.15}

    def __init__(self, response: str | None = None, signed_error: bool = False, scale: Any = None) -> None:
        super().__init__(response, scale)
        self.signed_error = bool(signed_error)

    def step(self, trial: Trial) -> None:
        cues, surprise = trial.cues, self._surprise
        trial.record(uncertainty=surprise)
        error = self.learn(trial, surprise * cues)
        moved = delta_rule(surprise, error if self.signed_error else abs(error), self.surprise_rate)
        self._surprise = clip_present(surprise, moved, cues, self.least_uncertainty, 1)


class Mlab(Predicting):
    """Rescorla-Wagner with an associability that fades unless the cue keeps predicting (Fixman et al., 2026).

        each cue present:  associability = retention x associability + sign x its first value x strength x error
                           strength += associability x rate x error
        sign = 1 and rate = learning_rate with a reward; -1 and extinction_rate without

    This is the MLAB model of the PALMS simulator, by Fixman, Abati, Jiménez Nimmo, Lim and Mondragón.

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner.
    """

    associability = Param(0, 1, per="cue", meaning=_STARTING)
    learning_rate = Param(0, 1, meaning="the rate on reinforced trials")
    extinction_rate = Param(0, 1, default="learning_rate", meaning="the rate on unreinforced trials")
    retention = Param(0, 1, default=0.95, meaning="the share of its associability that a cue keeps on each trial")
    least_associability = Param(0, 1, default=0.05, meaning="its floor; the ceiling is 1")
    asymptote = declare_asymptote()

    strength = State(0.0, per="cue")
    _attention = State("associability", per="cue")
    typical: ClassVar = {"associability": 0.2, "learning_rate": 0.5, "extinction_rate": 0.4}

    def step(self, trial: Trial) -> None:
        cues, own, attention = trial.cues, self.strength, self._attention
        trial.record(associability=attention)
        prediction = own @ cues
        target, error = self.meet_outcome(trial, prediction)
        shifted = self.retention * attention + self.associability * own * np.where(target > 0, error, -error)
        self._attention = clip_present(attention, shifted, cues, self.least_associability, 1)
        rate = np.where(trial.reward == 0, self.extinction_rate, self.learning_rate)
        self.strength = rescorla_wagner(own, self._attention * cues, rate, target, prediction)

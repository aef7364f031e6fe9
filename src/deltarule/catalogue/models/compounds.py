"""Models of conditioning in which cues that have appeared together are more than their sum."""

from typing import ClassVar

import numpy as np

from deltarule.catalogue.models.rescorla_wagner import Predicting, RescorlaWagner, declare_asymptote
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import Beta, LogNormal, Uniform
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, gradient_step, rescorla_wagner


class UniqueCue(RescorlaWagner):
    """Rescorla-Wagner, with one more cue for each compound, present only when exactly that is (Rescorla, 1973).

        as rescorla_wagner; a compound's own cue has the salience configural_salience

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner.
    """

    configural_salience = Param(0, 1, typical=Beta(2, 12), meaning="how fast a compound's own cue learns")

    _patterns = State(0.0, per=("cues", "cue"))
    _unique = State(0.0, per="cues")
    typical: ClassVar = RescorlaWagner.typical | {"configural_salience": 0.1}

    def step(self, trial: Trial) -> None:
        cues = trial.cues
        # A file may spell one compound in several ways, so all the entries that hold this pattern count.
        is_same = np.sum(abs(self._patterns - cues), axis=1) == 0
        prediction = self.strength @ cues + np.sum(np.where(is_same, self._unique, 0))
        target, rate = self.learn(trial, prediction)
        salience, unit = self.configural_salience * (np.sum(cues) > 1), trial["cues"]
        trial.record(correction=rate * (self.salience @ cues + salience))
        self._patterns[unit] = cues
        self._unique[unit] = rescorla_wagner(self._unique[unit], salience, rate, target, prediction)


class VanHammeWasserman(RescorlaWagner):
    """A cue that is expected but absent learns the opposite of those present (Van Hamme & Wasserman, 1994).

        as rescorla_wagner, and for each absent cue that has ever appeared with one now present:
        strength += absent_salience x rate x (asymptote x reward - prediction)

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner. Which cues are expected follows
    Dickinson and Burke (1996).
    """

    absent_salience = Param(-1, 0, typical=Uniform(-0.1, -0.01), meaning="the salience of an expected, absent cue")

    _together = State(0.0, per=("cue", "cue"))
    typical: ClassVar = RescorlaWagner.typical | {"absent_salience": -0.1}

    def step(self, trial: Trial) -> None:
        cues = trial.cues
        prediction = self.strength @ cues
        target, rate = self.learn(trial, prediction)
        is_missed = (1 - cues) * (self._together @ cues > 0)
        self.strength = rescorla_wagner(self.strength, self.absent_salience * is_missed, rate, target, prediction)
        self._together = np.maximum(self._together, np.outer(cues, cues))


class Pearce(Predicting):
    """A whole pattern of cues is the unit of learning, and similar patterns generalise (Pearce, 1987, 1994).

        similarity of two patterns = (shared salience / sqrt(salience of one x salience of the other)) ^ specificity
        prediction = the sum, over the patterns met so far, of similarity x weight
        the pattern present:  weight += learning_rate x (asymptote x reward - prediction)

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner. A cue's strength is the
    prediction that it would give alone.
    """

    learning_rate = Param(0, 1, typical=Beta(3, 8), meaning="how fast a pattern learns")
    specificity = Param(0, None, default=2, unit="none", meaning="the larger, the less that patterns generalise")
    salience = Param(0, 1, per="cue", default=1, meaning="this cue's weight in a pattern; only the ratios matter")
    asymptote = declare_asymptote()

    _patterns = State(0.0, per=("cues", "cue"))
    _weight = State(0.0, per="cues")
    typical: ClassVar = {"learning_rate": 0.2}

    def step(self, trial: Trial) -> None:
        cues = trial.cues
        trial.record(strength=np.stack([self._predict(alone) for alone in np.eye(len(cues))]))
        prediction = self._predict(cues)
        target, _ = self.meet_outcome(trial, prediction)
        unit = trial["cues"]
        self._patterns[unit] = cues
        self._weight[unit] = gradient_step(self._weight[unit], self.learning_rate, target, prediction)

    def _predict(self, cues: Quantity) -> Quantity:
        shared = self._patterns @ (self.salience * cues)
        sizes = (self._patterns @ self.salience) * (self.salience @ cues)
        squared_cosine = shared * shared / np.where(shared > 0, sizes, 1)
        return np.where(shared > 0, squared_cosine ** (self.specificity / 2), 0) @ self._weight


class KalmanConditioning(Predicting):
    """The learner tracks how sure it is of each strength, and how they covary (Dayan & Kakade, 2001; Gershman, 2015).

        covariance += diffusion_variance x I;  it starts at prior_variance x I
        gain = covariance @ cues / (cues @ covariance @ cues + noise_variance)
        strength += gain x (asymptote x reward - strength @ cues)
        covariance -= outer(gain, cues @ covariance)

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner. Only the ratios of the variances
    matter, so noise_variance is held at 1.
    """

    prior_variance = Param(0, None, unit="none", typical=LogNormal(-1, 0.7), meaning="of each strength, at first")
    diffusion_variance = Param(
        0, None, prior=LogNormal(-4, 2), typical=LogNormal(-4, 0.7), meaning="of each strength's drift on a trial"
    )
    noise_variance = Param(0, None, default=1, unit="none", meaning="of the reward, given the strengths")
    asymptote = declare_asymptote()

    strength = State(0.0, per="cue")
    _change = State(0.0, per=("cue", "cue"))  # in the covariance, since the start
    typical: ClassVar = {"prior_variance": 1.0, "diffusion_variance": 0.01}

    def step(self, trial: Trial) -> None:
        cues = trial.cues
        identity = np.eye(len(cues))
        covariance = self._change + (self.prior_variance + self.diffusion_variance) * identity
        trial.record(variance=np.diag(covariance))
        prediction = self.strength @ cues
        target, _ = self.meet_outcome(trial, prediction)
        spread = covariance @ cues
        gain = spread / (cues @ spread + self.noise_variance)
        self.strength = gradient_step(self.strength, gain, target, prediction)
        self._change += self.diffusion_variance * identity - np.outer(gain, spread)

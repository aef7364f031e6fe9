"""Rescorla and Wagner's model of conditioning with compounds of cues."""

import copy
from typing import Any, ClassVar, Self

import numpy as np

from deltarule.core.errors import InputError
from deltarule.language.dataset import Dataset
from deltarule.language.declarations import Param, State
from deltarule.language.model import Model
from deltarule.language.ratings import Rating, check_scale
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, rescorla_wagner


def declare_asymptote() -> Param:
    return Param(None, None, default=1, meaning="the total strength that a reward of 1 supports")


class Predicting(Model):
    """The part that models of conditioning share: how a prediction shows in a rating, or in a yes or a no."""

    required_columns: tuple[str, ...] = ("cues", "reward", "rating")

    asymptote: Param
    baseline = Param(None, None, meaning="the rating, or the log odds of yes, when nothing is predicted")
    sensitivity = Param(None, None, meaning="how much a prediction of 1 adds to that")
    noise = Param(0, None, meaning="the sd of a rating before rounding; yes/no predictions have none")

    def __init__(self, response: str | None = None, scale: Any = None) -> None:
        if response not in (None, "rating", "choice"):
            raise InputError(f'The response is {response!r}; it may be "rating", or "choice" for yes/no predictions.')
        self.response, self.scale = response, check_scale(scale)
        if response == "choice":
            self._answer_yes_or_no()

    def for_data(self, data: Dataset) -> Self:
        """The form that suits these trials, unless the user has named the response."""
        if self.response or data.has("rating") or not data.has("choice"):
            return self
        suited = copy.copy(self)
        suited._answer_yes_or_no()
        return suited

    def respond(self, trial: Trial, prediction: Quantity) -> None:
        level = self.baseline + self.sensitivity * prediction
        if self.response == "choice":
            trial.choose([0, level / self.noise])
        else:
            trial.observe("rating", Rating(level, self.noise, self.scale))

    def meet_outcome(self, trial: Trial, prediction: Quantity) -> tuple[Quantity, Quantity]:
        """Respond, and then see the reward. Returns the strength that it supports, and the error."""
        trial.record(expected=prediction)
        self.respond(trial, prediction)
        trial.end_without("reward")  # a test trial
        target = self.asymptote * trial.reward
        trial.record(error=target - prediction)
        return target, target - prediction

    def _answer_yes_or_no(self) -> None:
        self.response, self.required_columns = "choice", ("cues", "reward", "choice")
        self.noise = Param(0, None, default=1, meaning="divides the log odds, so it cannot be told from the other two")


class RescorlaWagner(Predicting):
    """The cues that are present share one prediction error (Rescorla & Wagner, 1972).

        prediction = the summed strength of the cues present
        each cue present:  strength += salience x rate x (asymptote x reward - prediction)
        rate = learning_rate, or extinction_rate where the reward is 0
        rating ~ Normal(baseline + sensitivity x prediction, noise), rounded to the scale and held within it, or
        P(yes) = logistic(baseline + sensitivity x prediction)

    Columns: `cues` (AB, or tone+light), `reward`, and either rating or, with the setting response=choice, a choice
    whose second option is yes. Only salience x rate can be estimated, so the rate is held at 1 and each salience is
    that product. The scale of ratings is found from the data, unless the setting scale gives it, as in 0,10.
    """

    salience = Param(0, 1, per="cue", meaning="how fast this cue learns")
    learning_rate = Param(0, 1, default=1, meaning="the rate on reinforced trials")
    extinction_rate = Param(0, 1, default="learning_rate", meaning="the rate on unreinforced trials")
    asymptote = declare_asymptote()

    strength = State(0.0, per="cue")
    typical: ClassVar = {"salience": 0.2}
    reference: ClassVar = {"learning_rate": 0.5, "extinction_rate": 0.4}  # for the table of phenomena

    def step(self, trial: Trial) -> None:
        self.learn(trial, self.strength @ trial.cues)

    def learn(self, trial: Trial, prediction: Quantity) -> tuple[Quantity, Quantity]:
        """The cues present learn. Returns the target and the rate, for whatever else learns from them."""
        target, _ = self.meet_outcome(trial, prediction)
        salience = self.salience * trial.cues
        rate = np.where(trial.reward == 0, self.extinction_rate, self.learning_rate)
        trial.record(correction=rate * np.sum(salience))
        self.strength = rescorla_wagner(self.strength, salience, rate, target, prediction)
        return target, rate

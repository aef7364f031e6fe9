"""Hybrids of model-based and model-free learning in the two-step task."""

import numpy as np

from deltarule.catalogue.models.parts import declare_binary, declare_share
from deltarule.catalogue.settings import check_number
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Gamma, LogNormal, Normal, Uniform
from deltarule.language.maths import known
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, delta_rule


def plan_values(second_values: Quantity, common: Quantity) -> Quantity:
    """What each first choice is worth to a learner who knows where it leads, and will then choose the best."""
    best = np.stack([np.where(pair[0] > pair[1], pair[0], pair[1]) for pair in second_values])
    return common * best + (1 - common) * best[::-1]


def _declare_stickiness(meaning: str) -> Param:
    return Param(unit="reward", prior=Normal(0.15, 1.42), typical=Normal(0.15, 0.15), meaning=meaning)


def _read_left_option(trial: Trial) -> Quantity:
    try:
        return trial.left_option
    except InputError as error:
        without = spell_option("fixed", {"side_stickiness": 0})
        raise InputError(f"{error} If the sides were not recorded, add {without}.") from None


class Hybrid(Model):
    """Model-based and model-free values are mixed in the two-step task (Daw et al., 2011; Kool et al., 2016).

        planned = p x best second value in the usual state + (1 - p) x best in the other;  p is 0.7, 0.3 or 0.5 as
                  the transitions so far were mostly common, mostly rare or even
        P(choice1) = softmax(beta x (w x planned + (1 - w) x first_value
                                     + stickiness x chosen last time + side_stickiness x on the side chosen last time))
        P(choice2) = softmax(beta x second_value)
        first_error = second_value - first_value,  error = reward - second_value,  of the options chosen
        first_value += alpha x (first_error + lambda x error),  second_value += alpha x error

    A trial with either choice missing is skipped whole. The default priors are the paper's.

    Columns: `choice1`, `state2`, `choice2` (each 1 or 2), `reward` and `left_option` (the first-stage option on the
    left, not needed if side_stickiness is held at 0).
    """

    required_columns = ("choice1", "state2", "choice2", "reward", "left_option")
    usual_task = "two_step"

    beta = Param(0, None, unit="1/reward", prior=Gamma(4.82, 0.88), meaning="inverse temperature")
    alpha = Param(0, 1, prior=Uniform(), meaning="learning rate")
    lambda_ = Param(0, 1, prior=Uniform(), meaning="how much of the second error reaches the first choice")
    w = Param(0, 1, prior=Uniform(), meaning="the weight of planning: 0 is model-free, 1 model-based")
    stickiness = _declare_stickiness("the pull to repeat the first choice")
    side_stickiness = _declare_stickiness("the pull to repeat its side")
    state2 = Column(values=(1, 2), meaning="the state that first choice 1 or 2 usually leads to")
    left_option = Column(values=(1, 2), meaning="the first-stage option on the left")
    first_value = State(0.0, per="option")
    _second_value = State(0.0, per=(2, 2))
    _common_lead = State(0.0)
    _last_choice = State(0.0)  # 1 for the second option, -1 for the first
    _last_side = State(0.0)  # 1 for the right, -1 for the left

    def __init__(self, trans_prob: float = 0.7) -> None:
        self.trans_prob = check_number("trans_prob", trans_prob, 0, 1)

    def step(self, trial: Trial) -> None:
        trial.needs("choice1", "choice2")
        second_is_right = 0 if known(self.side_stickiness) == 0 else 3 - 2 * _read_left_option(trial)
        planned = plan_values(self._second_value, 0.5 + (self.trans_prob - 0.5) * np.sign(self._common_lead))
        mixed = self.w * planned + (1 - self.w) * self.first_value
        habit = self.stickiness * self._last_choice + self.side_stickiness * self._last_side * second_is_right
        trial.record(planned_value=planned)
        first = trial.choose([0, self.beta * (mixed[1] - mixed[0] + habit)], column="choice1", options=(1, 2))
        state = trial.state2 - 1
        values = self._second_value[state]
        second = trial.choose([0, self.beta * (values[1] - values[0])], column="choice2", options=(1, 2))

        expected = values[second]
        error = trial.reward - expected
        trial.record(expected=expected, first_error=expected - self.first_value[first], error=error)
        self.first_value[first] = delta_rule(self.first_value[first], expected + self.lambda_ * error, self.alpha)
        values[second] = delta_rule(expected, trial.reward, self.alpha)
        self._common_lead += np.where(state == first, 1, -1)
        self._last_choice, self._last_side = 2 * first - 1, (2 * first - 1) * second_is_right


def _declare_beta(meaning: str) -> Param:
    return Param(0, None, unit="1/reward", typical=LogNormal(1.3, 0.4), hbayesdm=Published(0, None), meaning=meaning)


class KnownTransitions(Model):
    """The two-step hybrid as hBayesDM has it, with transitions known from the start (Daw et al., 2011).

        planned = trans_prob x best second value in the usual state + (1 - trans_prob) x best in the other
        P(first choice) = softmax(beta1 x (w x planned + (1 - w) x first_value) + pi x chosen last time)
        P(second choice) = softmax(beta2 x second_value), within the state reached
        first_value += a1 x (second_value - first_value)
        second_value += a2 x (reward - second_value)
        first_value += lambda x a1 x (reward - second_value),  with second_value as just changed

    That last step passes back only 1 - a2 of the error; two_step is the published model.

    Columns: `level1_choice` (1 or 2), `level2_choice` (1 or 2 in the first state, 3 or 4 in the second) and `reward`
    (0 or 1).
    """

    required_columns = ("level1_choice", "level2_choice", "reward")
    usual_task = "two_step"

    a1 = declare_share("learning rate at the first stage")
    beta1 = _declare_beta("inverse temperature at the first stage")
    a2 = declare_share("learning rate at the second stage")
    beta2 = _declare_beta("inverse temperature at the second stage")
    pi = Param(
        unit="none", typical=Normal(0.6, 0.4), hbayesdm=Published(0, 5), meaning="the pull to repeat a first choice"
    )
    w = declare_share("the weight of planning: 0 is model-free, 1 model-based")
    lambda_ = declare_share("how much of the second error reaches the first choice")
    level2_choice = Column(levels=(1, 2, 3, 4))
    reward = declare_binary("no reward or a reward")
    first_value = State(0.0, per="option")
    _second_value = State(0.0, per=4)
    _last_choice = State(0.0)  # 1 for the second option, -1 for the first

    def __init__(self, trans_prob: float = 0.7) -> None:
        self.trans_prob = check_number("trans_prob", trans_prob, 0, 1)

    def step(self, trial: Trial) -> None:
        planned = plan_values(self._second_value.reshape(2, 2), self.trans_prob)
        mixed = self.w * planned + (1 - self.w) * self.first_value
        trial.record(planned_value=planned)
        lead = self.beta1 * (mixed[1] - mixed[0]) + self.pi * self._last_choice
        first = trial.choose([0, lead], column="level1_choice", options=(1, 2))
        # A file gives the state away by the second choice; in a simulation the task has to show it.
        in_second = trial.level2_state == 2 if trial.has("level2_state") else trial.level2_choice >= 2
        among = [np.where(in_second, 2, 0), np.where(in_second, 3, 1)]
        second = trial.choose(
            self.beta2 * self._second_value, among=among, column="level2_choice", options=(1, 2, 3, 4)
        )

        expected, before = self._second_value[second], self.first_value[first]
        learnt = delta_rule(expected, trial.reward, self.a2)
        trial.record(expected=expected, first_error=expected - before, error=trial.reward - expected)
        self.first_value[first] = delta_rule(before, expected + self.lambda_ * (trial.reward - learnt), self.a1)
        self._second_value[second] = learnt
        self._last_choice = 2 * first - 1

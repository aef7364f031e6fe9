"""Models of conditioning that attend to the order of events within a trial.

A trial such as `A>B>(US)` is a row for each period of cues. Three optional columns of 0 and 1 tie the rows together.
"""

import copy
from typing import Any, ClassVar, Self, cast

import numpy as np

from deltarule.catalogue.designs.design import MOST_PERIODS
from deltarule.catalogue.models.attention import clip_present
from deltarule.catalogue.models.rescorla_wagner import Predicting, declare_asymptote
from deltarule.core.errors import check_whole
from deltarule.language.dataset import Dataset, Recorded
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import Beta
from deltarule.language.trial import Trial
from deltarule.rules import Quantity, advantage, delta_rule, gradient_step, rescorla_wagner


def read_timing(trial: Trial) -> tuple[Quantity, ...]:
    """Whether the reward comes with the cues, this row goes on from the last one, and the next goes on from it."""
    return tuple(trial[name] if trial.has(name) else 0.0 for name in ("together", "follows", "continues"))


class TemporalDifference(Predicting):
    """TD(lambda), with a feature for each moment since each cue's onset (Sutton & Barto, 1990).

        on each of a period's steps:
            error = reward on leaving the last step + discount x the next step's prediction - this step's
            trace = discount x trace_decay x trace + features;  it starts each trial at 0
            weight += learning_rate x error x trace

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner. Responses and strengths are means
    over a period's steps. A trial of several periods is a row for each, with 1 in the optional column follows on all
    but the first, and in continues on all but the last. It records two parts of the error: `cue_error` as the period's
    cues come and stay, and `error` where the reward comes or the trial ends.

    Args:
        response: rating, or choice for yes/no predictions. By default, whichever the data have.
        steps: In each period.
        periods: The most in a row for which one cue stays on. A design or a trial file that needs more gets more.
    """

    learning_rate = Param(0, 1, typical=Beta(3, 15), meaning="how fast each feature learns")
    discount = Param(0, 1, default=0.98, meaning="what a reward is worth one step earlier")
    trace_decay = Param(0, 1, default=0.9, meaning="lambda: the share of its trace that a feature keeps on each step")
    asymptote = declare_asymptote()

    _age = State(0.0, per="cue")  # the periods for which a cue has been on
    _owed = State(0.0)  # the last step's error, but for the prediction that the next period makes
    _unrecorded = State(0.0)  # the same, unless it has been recorded as the error at the outcome
    typical: ClassVar = {"learning_rate": 0.1, "discount": 0.98, "trace_decay": 0.9}

    def __init__(self, response: str | None = None, steps: int = 4, periods: int = 3, scale: Any = None) -> None:
        super().__init__(response, scale)
        check_whole("steps", steps, 1, 50)
        check_whole("periods", periods, 1, MOST_PERIODS)
        self.steps = steps
        self._make_room(periods)

    def for_data(self, data: Dataset) -> Self:
        """With features enough for the cue that stays on longest."""
        suited = super().for_data(data)
        if data.has("follows") and (longest := _measure_longest_cue(cast(Recorded, data))) > self.periods:
            suited = copy.copy(suited)
            suited._make_room(longest)
        return suited

    def split_strengths(self, strengths: np.ndarray) -> dict[str, np.ndarray]:
        """The states with which the cues start at these strengths."""
        return {"_weight": strengths[:, np.newaxis, np.newaxis] * np.ones((self.periods, self.steps))}

    def _make_room(self, periods: int) -> None:
        self.periods = periods
        self._weight: Quantity = State(0.0, per=("cue", periods, self.steps))
        self._trace: Quantity = State(0.0, per=("cue", periods, self.steps))

    def step(self, trial: Trial) -> None:
        cues, weight = trial.cues, self._weight
        together, follows, continues = read_timing(trial)
        age = self._age * cues * follows
        reason = (
            f"A cue stays on for more than {self.periods} periods. Raise the setting periods, up to {MOST_PERIODS}."
        )
        trial.require(np.max(age) < self.periods, reason)
        active = np.stack([cues * (age == period) for period in range(self.periods)], axis=1)
        features = [active[:, :, np.newaxis] * moment for moment in np.eye(self.steps)]
        trial.record(strength=np.mean(weight[:, 0], axis=1))
        target, _ = self.meet_outcome(trial, np.sum(weight * sum(features)) / self.steps)
        target = target * (1 - together * follows)  # or the period before has had this reward

        trace = self._trace * follows
        onset = self.discount * np.sum(weight * features[0])
        cue_error = self._unrecorded * follows + onset
        weight = weight + self.learning_rate * trace * (self._owed + onset)
        for now, after in zip(features, [*features[1:], None], strict=True):
            trace, prediction = self.discount * self.trace_decay * trace + now, np.sum(weight * now)
            if after is not None:
                better = self.discount * np.sum(weight * after)
                weight = gradient_step(weight, self.learning_rate * trace, better, prediction)
                cue_error = cue_error + better - prediction
        self._weight = gradient_step(weight, self.learning_rate * trace * (1 - continues), target, prediction)
        self._trace, self._owed, self._age = trace, target - prediction, (age + 1) * cues
        is_waiting = continues * (target == 0)
        trial.record(error=(target - prediction) * (1 - is_waiting), cue_error=cue_error)
        self._unrecorded = (target - prediction) * is_waiting


def _measure_longest_cue(data: Recorded) -> int:
    """The most periods in a row of one trial for which a cue stays on, up to the limit."""
    cues = data.cues() != 0
    stays = cues & (data.numbers("follows") == 1)[:, np.newaxis]
    for length in range(1, MOST_PERIODS):
        cues = cues[:-1] & stays[length:]
        if not cues.any():
            return length
    return MOST_PERIODS


class EveryStimulus(Predicting):
    """What calmr's models share: each stimulus learns about every other. The outcome is the last stimulus."""

    associability = Param(0, 1, per="cue", meaning="this cue's, at first")
    outcome_associability = Param(0, 1, default=0.4, meaning="the outcome's, as it learns about the cues")
    learning_rate = Param(0, 1, default=0.4, meaning="the rate of learning that the outcome comes")
    cue_learning_rate = Param(0, 1, per="cue", default=0.4, meaning="and that this cue does")
    extinction_rate = Param(0, 1, default=0.4, meaning="the rate of learning that the outcome does not come")
    cue_extinction_rate = Param(0, 1, per="cue", default=0.4, meaning="and that this cue does not")
    cue_asymptote = Param(None, None, per="cue", default=1, meaning="the total strength that this cue supports")
    asymptote = declare_asymptote()

    strength = State(0.0, per="cue")
    _between = State(0.0, per=("cue", "cue"))
    _from_outcome = State(0.0, per="cue")
    _attention = State("associability", per="cue")
    _outcome_attention = State("outcome_associability")
    _waiting = State(0.0, per="cue")  # a period learns once the next is known
    _waiting_outcome = State(0.0)
    typical: ClassVar = {"associability": 0.4, "learning_rate": 0.4, "extinction_rate": 0.4}

    def step(self, trial: Trial) -> None:
        cues = trial.cues
        trial.record(associability=self._attention, outcome_associability=self._outcome_attention)
        trial.record(link=self._between, from_outcome=self._from_outcome)
        target, _ = self.meet_outcome(trial, self.strength @ cues)
        together, follows, continues = read_timing(trial)
        now, earlier = np.append(cues, together), np.append(self._waiting, self._waiting_outcome) * follows
        outcome = np.append(0 * cues, trial.reward != 0)
        periods = [
            (earlier, np.maximum(earlier, now) * follows),
            (now * (1 - continues), np.maximum(now, outcome) * (1 - continues)),
            (outcome * (1 - continues) * (1 - together),) * 2,
        ]
        links = np.vstack([np.column_stack([self._between, self.strength]), np.append(self._from_outcome, 0)])
        attention = np.append(self._attention, self._outcome_attention)
        asymptotes = np.append(self.cue_asymptote, np.where(trial.reward == 0, self.asymptote, target))
        for present, seen in periods:
            links, attention = self.learn(links, attention, present, seen, asymptotes * seen)
            links = links * (1 - np.eye(len(now)))
        self._between, self.strength, self._from_outcome = links[:-1, :-1], links[:-1, -1], links[-1, :-1]
        self._attention, self._outcome_attention = attention[:-1], attention[-1]
        self._waiting, self._waiting_outcome = cues, together

    def learn(
        self, links: Quantity, attention: Quantity, present: Quantity, seen: Quantity, targets: Quantity
    ) -> tuple[Quantity, Quantity]:
        """The links (from, to) and associabilities after a period. `seen` adds the next period to those `present`."""
        raise NotImplementedError

    def pick_rates(self, is_up: Quantity) -> Quantity:
        up = np.append(self.cue_learning_rate, self.learning_rate)
        return np.where(is_up, up, np.append(self.cue_extinction_rate, self.extinction_rate))


class CalmrRescorlaWagner(EveryStimulus):
    """Rescorla-Wagner as calmr has it: every stimulus present learns about every other (Rescorla & Wagner, 1972).

        target = a stimulus's asymptote if it is in this period or the next, or else 0
        link from each stimulus present += its associability x rate x (target - the summed links from those present)

    Columns: `cues`, `reward`, and a rating or a yes/no choice as for rescorla_wagner. Periods are marked as for
    temporal_difference, and 1 in the optional column together puts the outcome in the same period as the cues.
    """

    def learn(
        self, links: Quantity, attention: Quantity, present: Quantity, seen: Quantity, targets: Quantity
    ) -> tuple[Quantity, Quantity]:
        gain = (attention * present)[:, np.newaxis]
        return rescorla_wagner(links, gain, self.pick_rates(seen), targets, present @ links), attention


class Attending(EveryStimulus):
    outcome_weight = Param(0, 1, default=0.3, meaning="how much errors about the outcome count for attention")
    cue_weight = Param(0, 1, per="cue", default=0.3, meaning="and errors about this cue")
    least_associability = Param(0, 1, default=0.1, meaning="its floor; the ceiling is 1")


class CalmrMackintosh(Attending):
    """Mackintosh's model as calmr has it: every stimulus present learns about every other (Mackintosh, 1975).

        as mackintosh for each link, with the change in associability a weighted sum over all that a stimulus predicts

    Columns: `cues`, `reward`, and a rating or a yes/no choice; periods as for calmr_rw1972.
    """

    attention_rate = Param(0, 1, default=0.2, meaning="how fast associability changes")
    typical: ClassVar = EveryStimulus.typical | {"attention_rate": 0.2}

    def learn(
        self, links: Quantity, attention: Quantity, present: Quantity, seen: Quantity, targets: Quantity
    ) -> tuple[Quantity, Quantity]:
        lead = advantage(targets, links, present @ links - links) @ np.append(self.cue_weight, self.outcome_weight)
        shifted = clip_present(attention, attention + self.attention_rate * lead, present, self.least_associability, 1)
        return delta_rule(links, targets, np.outer(attention * present, self.pick_rates(seen))), shifted


class CalmrPearceKayeHall(Attending):
    """Attention to surprise as calmr has it: every stimulus learns about every other (Pearce, Kaye & Hall, 1982).

        as pearce_kaye_hall for each link, without salience, and with surprise a weighted sum over the other stimuli
        a stimulus of the next period meets no surprise, and so loses associability

    Columns: `cues`, `reward`, and a rating or a yes/no choice; periods as for calmr_rw1972.
    """

    extinction_rate = Param(0, 1, default=0.3, meaning="the rate of inhibition of the outcome")
    cue_extinction_rate = Param(0, 1, per="cue", default=0.3, meaning="and of this cue")
    surprise_rate = Param(0, 1, default=1, meaning="how fast associability follows the size of the errors")
    typical: ClassVar = EveryStimulus.typical | {"extinction_rate": 0.3, "surprise_rate": 1.0}

    def learn(
        self, links: Quantity, attention: Quantity, present: Quantity, seen: Quantity, targets: Quantity
    ) -> tuple[Quantity, Quantity]:
        errors = targets - present @ links
        changes = self.pick_rates(errors > 0) * np.where(errors > 0, targets, errors)
        surprise = (1 - np.eye(len(seen))) @ (np.append(self.cue_weight, self.outcome_weight) * abs(errors))
        moved = delta_rule(attention, surprise * present, self.surprise_rate)
        shifted = clip_present(attention, moved, seen, self.least_associability, 1)
        return links + np.outer(attention * present, changes), shifted

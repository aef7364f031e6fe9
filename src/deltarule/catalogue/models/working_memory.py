"""Working memory beside reinforcement learning."""

import numpy as np

from deltarule.catalogue.models.parts import declare_binary, declare_lapse
from deltarule.language.declarations import Column, Param, State
from deltarule.language.distributions import Beta, Normal
from deltarule.language.maths import softmax
from deltarule.language.model import Model
from deltarule.language.trial import Trial
from deltarule.rules import delta_rule


class MemoryAndValues(Model):
    """Fast, fading, limited working memory beside slow reinforcement learning (Collins & Frank, 2012; Collins, 2025).

        weight = rho x min(1, capacity / set_size);  value and memory start each block at 1 / options
        policy(x) = softmax(inverse_temperature x (x[stimulus] + stickiness x chosen last time))
        P(choice) = (1 - lapse) (weight x policy(memory) + (1 - weight) x policy(value)) + lapse / options
        all of memory:   memory += decay x (1 / options - memory)
        after a reward:  memory = 1,  value += alpha x (1 - value)
        after none:      memory -= memory_error_rate x memory,  value += error_share x alpha x (error_target - value)

    Capacity is fitted as a real number: 3.5 is a memory that has room for three items half the time, else four,
    which the same equation describes. Whole numbers are special cases, at which it can be held.

    Columns: `block`, `set_size`, `stimulus`, `choice` and `reward` (0 or 1).
    """

    required_columns = ("block", "set_size", "stimulus", "choice", "reward")
    usual_task = "working_memory"

    alpha = Param(0, 1, typical=Beta(1.5, 30), meaning="the slow system's learning rate")
    stickiness = Param(-1, 1, typical=Normal(0.02, 0.02), meaning="the pull to repeat the last action")
    rho = Param(0, 1, typical=Beta(12, 2), meaning="reliance on working memory while it has room")
    decay = Param(0, 1, typical=Beta(2, 10), meaning="how fast working memory fades")
    lapse = declare_lapse(typical=Beta(1.5, 50))
    capacity = Param(2, 5, meaning="how many stimuli working memory holds")
    inverse_temperature = Param(0, None, default=25, unit="1/reward", meaning="how closely choices follow values")
    memory_error_rate = Param(0, 1, default=1, meaning="how much working memory learns from an error")
    error_share = Param(0, 1, default=0, meaning="the share of alpha that applies after an error")
    error_target = Param(0, 1, default=0, meaning="what the slow system makes of an error; 1 is pure habit")
    reward = declare_binary("wrong or right")
    set_size = Column(values=lambda x: x >= 1, meaning="the number of stimuli in the block")
    # Both tables hold the distance from 1 / options. Memory's decay is made up for when a stimulus next comes.
    _value = State(0.0, per=("stimulus", "option"), reset="block")
    _memory = State(0.0, per=("stimulus", "option"), reset="block")
    _stored_at = State(0.0, per="stimulus", reset="block")
    _clock = State(0.0, reset="block")
    _last_choice = State(0.0, per="option", reset="block")

    def step(self, trial: Trial) -> None:
        stimulus, chance = trial.stimulus, 1 / len(trial.options)
        value = self._value[stimulus]
        log_kept = np.log(1 - self.decay + 1e-300)  # the same on every trial, so this is cheaper than a power
        memory = self._memory[stimulus] * np.exp(log_kept * (self._clock - self._stored_at[stimulus]))
        weight = self.rho * np.minimum(self.capacity / trial.set_size, 1)
        trial.record(value=value + chance, memory=memory + chance, memory_weight=weight)
        slow, fast = (
            softmax(self.inverse_temperature * (x + self.stickiness * self._last_choice)) for x in (value, memory)
        )
        choice = trial.choose(probabilities=weight * fast + (1 - weight) * slow, lapse=self.lapse)

        won = trial.reward == 1
        trial.record(expected=value[choice] + chance, error=trial.reward - chance - value[choice])
        target, rate = np.where(won, 1, self.error_target), self.alpha * np.where(won, 1, self.error_share)
        value[choice] = delta_rule(value[choice], target - chance, rate)
        memory *= 1 - self.decay
        memory[choice] = delta_rule(memory[choice], trial.reward - chance, np.where(won, 1, self.memory_error_rate))
        self._clock += 1
        self._memory[stimulus], self._stored_at[stimulus] = memory, self._clock
        self._last_choice = np.arange(len(value)) == choice

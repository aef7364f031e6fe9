"""The learning rules, each written once.

They are plain arithmetic without branches, so that a model's `step`, NumPy and Numba can all call them.
"""

from typing import Any

# A number, an array of numbers, or a symbol that stands for either while a model is compiled.
Quantity = Any


def delta_rule(value: Quantity, target: Quantity, rate: Quantity) -> Quantity:
    """Move `value` towards `target` by the fraction `rate` of the error."""
    return value + rate * (target - value)


def gradient_step(weight: Quantity, rate: Quantity, observed: Quantity, expected: Quantity) -> Quantity:
    """Move `weight` by `rate` times the amount by which what was observed exceeds what was expected."""
    return weight + rate * (observed - expected)


def rescorla_wagner(
    strength: Quantity, salience: Quantity, rate: Quantity, asymptote: Quantity, prediction: Quantity
) -> Quantity:
    """A cue's strength after a trial. `prediction` sums the cues present, and an absent cue's `salience` is 0."""
    return gradient_step(strength, salience * rate, asymptote, prediction)


def luce_alpha(score: Quantity, reinforcement: Quantity, retention: Quantity) -> Quantity:
    """The delta rule at the rate 1 - `retention`, in a form that keeps a small retention's digits."""
    return retention * score + (1 - retention) * reinforcement


def bush_mosteller(probability: Quantity, is_chosen: Quantity, rate: Quantity) -> Quantity:
    """The chosen action's probability moves towards 1, and every other towards 0."""
    return delta_rule(probability, is_chosen, rate)


def luce_beta(log_score: Quantity, is_chosen: Quantity, log_factor: Quantity) -> Quantity:
    """The chosen action's score is multiplied by a factor. Logarithms keep a long run from overflowing."""
    return log_score + is_chosen * log_factor


def excitation(rate: Quantity, strength: Quantity, error: Quantity) -> Quantity:
    """Le Pelley's gain in a cue's excitation; with `strength` negated, in its inhibition. `error` is its size."""
    return rate * (1 - strength) * error


def advantage(target: Quantity, own: Quantity, others: Quantity) -> Quantity:
    """How much nearer to the target a cue's own prediction is than that of the other cues (Mackintosh)."""
    return abs(target - others) - abs(target - own)

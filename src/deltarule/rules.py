"""The learning rules, each written once.

They are plain arithmetic without branches, so that a model's `step`, NumPy and Numba can all call them.
"""

from typing import Any

__all__ = [
    "advantage",
    "bush_mosteller",
    "delta_rule",
    "excitation",
    "gradient_step",
    "luce_alpha",
    "luce_beta",
    "rescorla_wagner",
]

# A number, an array of numbers, or a symbol that stands for either while a model is compiled.
Quantity = Any


def delta_rule(value: Quantity, target: Quantity, rate: Quantity) -> Quantity:
    """Move `value` towards `target` by the fraction `rate` of the error.

    Args:
        value: The present estimate.
        target: What it should have been, such as the reward.
        rate: The learning rate.

    Returns:
        The new estimate.

    Example:
        >>> dr.rules.delta_rule(0.5, target=1, rate=0.5)
        0.75
    """
    return value + rate * (target - value)


def gradient_step(weight: Quantity, rate: Quantity, observed: Quantity, expected: Quantity) -> Quantity:
    """Move `weight` by `rate` times the amount by which what was observed exceeds what was expected.

    Args:
        weight: The present weight.
        rate: The learning rate.
        observed: What happened.
        expected: What the weights predicted.

    Returns:
        The new weight.

    Example:
        >>> dr.rules.gradient_step(1.0, rate=0.25, observed=3, expected=1)
        1.5
    """
    return weight + rate * (observed - expected)


def rescorla_wagner(
    strength: Quantity, salience: Quantity, rate: Quantity, asymptote: Quantity, prediction: Quantity
) -> Quantity:
    """A cue's strength after a trial (Rescorla & Wagner, 1972).

    Args:
        strength: Its strength before.
        salience: Its salience, or 0 if it is absent.
        rate: The outcome's learning rate.
        asymptote: The total strength that the outcome supports.
        prediction: The summed strength of the cues present.

    Returns:
        Its new strength.

    Example:
        >>> dr.rules.rescorla_wagner(0.0, salience=0.5, rate=0.5, asymptote=1, prediction=0.5)
        0.125
    """
    return gradient_step(strength, salience * rate, asymptote, prediction)


def luce_alpha(score: Quantity, reinforcement: Quantity, retention: Quantity) -> Quantity:
    """The delta rule at the rate 1 - `retention`, in a form that keeps a small retention's digits (Luce, 1959).

    Args:
        score: An action's score.
        reinforcement: What the action earned.
        retention: The share of the score that is kept.

    Returns:
        The new score.

    Example:
        >>> dr.rules.luce_alpha(1.0, reinforcement=3, retention=0.75)
        1.5
    """
    return retention * score + (1 - retention) * reinforcement


def bush_mosteller(probability: Quantity, is_chosen: Quantity, rate: Quantity) -> Quantity:
    """The chosen action's probability moves towards 1, and every other towards 0 (Bush & Mosteller, 1955).

    Args:
        probability: Each action's probability.
        is_chosen: 1 for the action that was chosen, else 0.
        rate: The share of the way that they move.

    Returns:
        The new probabilities.

    Example:
        >>> dr.rules.bush_mosteller(np.array([0.5, 0.5]), is_chosen=np.array([1, 0]), rate=0.5)
        array([0.75, 0.25])
    """
    return delta_rule(probability, is_chosen, rate)


def luce_beta(log_score: Quantity, is_chosen: Quantity, log_factor: Quantity) -> Quantity:
    """The chosen action's score is multiplied by a factor (Luce, 1959). Logarithms keep it from overflowing.

    Args:
        log_score: The logarithm of an action's score.
        is_chosen: 1 for the action that was chosen, else 0.
        log_factor: The logarithm of the factor.

    Returns:
        The logarithm of the new score.

    Example:
        >>> dr.rules.luce_beta(0.0, is_chosen=1, log_factor=0.5)
        0.5
    """
    return log_score + is_chosen * log_factor


def excitation(rate: Quantity, strength: Quantity, error: Quantity) -> Quantity:
    """The gain in a cue's excitation, or with `strength` negated in its inhibition (Le Pelley, 2004).

    Args:
        rate: The learning rate times the cue's associability.
        strength: The cue's net strength.
        error: The size of the prediction error.

    Returns:
        The amount to add.

    Example:
        >>> dr.rules.excitation(rate=0.5, strength=0.5, error=1)
        0.25
    """
    return rate * (1 - strength) * error


def advantage(target: Quantity, own: Quantity, others: Quantity) -> Quantity:
    """How much nearer to the target a cue's own prediction is than that of the other cues (Mackintosh, 1975).

    Args:
        target: The strength that the outcome supports.
        own: The cue's strength.
        others: The summed strength of the other cues present.

    Returns:
        A positive number if the cue is the better predictor.

    Example:
        >>> dr.rules.advantage(target=1, own=0.75, others=0.25)
        0.5
    """
    return abs(target - others) - abs(target - own)

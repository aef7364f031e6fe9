"""One update. Every rule that moves a constraint by steps does so through `rules.gradient_step`.

The rules are the GLA (Boersma & Hayes, 2001), stochastic gradient ascent (Jäger, 2007), Error-Driven Constraint
Demotion (Tesar & Smolensky, 2000), the calibrated rule (Magri, 2012), and Praat's variants of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from deltarule.core.jit import jit
from deltarule.rules import gradient_step

SYMMETRIC, SGA, SKIPPABLE, ONE, UNCANCELLED, WEIGHTED_ALL, EDCD, VACATION, DEMOTION = range(9)
HIGHEST_DOWN, HIGHEST_DOWN_2012, HIGH_DOWN, MAGRI = range(9, 13)
# Each rule's name here, and in Praat.
RULES = {
    "symmetric": (SYMMETRIC, "Symmetric all"),
    "sga": (SGA, "stochastic gradient ascent"),
    "symmetric_skippable": (SKIPPABLE, "Symmetric all (skippable)"),
    "symmetric_one": (ONE, "Symmetric one"),
    "weighted_uncancelled": (UNCANCELLED, "Weighted uncancelled"),
    "weighted_all": (WEIGHTED_ALL, "Weighted all"),
    "edcd": (EDCD, "EDCD"),
    "edcd_with_vacation": (VACATION, "EDCD with vacation"),
    "demotion_only": (DEMOTION, "Demotion only"),
    "highest_down": (HIGHEST_DOWN, "Weighted all up, highest down"),
    "highest_down_2012": (HIGHEST_DOWN_2012, "Weighted all up, highest down (2012)"),
    "high_down": (HIGH_DOWN, "Weighted all up, high down"),
    "magri": (MAGRI, "Weighted all up, high down (2012)"),
}
MOVED, SKIPPED, NOTHING_TO_DEMOTE = range(3)
_MOST_REPAIR_STEPS = 1e4  # a fixed ranking that is further out of order is mended in one jump
_LEAST_STEP = 1e-15  # as a share of the weight: a smaller one would be lost in rounding


class UpdateRule(NamedTuple):
    """With `by_sign`, as in OT, only the sign of a difference counts. `centred` keeps the weights' mean at 0."""

    kind: int
    by_sign: bool
    centred: bool
    nonnegative: bool
    leak: float
    plasticity_noise: float
    plasticities: np.ndarray
    fixed: np.ndarray


@jit
def update(
    rule: UpdateRule,
    weights: np.ndarray,
    offsets: np.ndarray,
    observed: np.ndarray,
    produced: np.ndarray,
    plasticity: float,
    random: Any,
) -> int:
    """Change `weights`, given the violations of the `observed` form and of the one that the learner `produced`."""
    kind, count = rule.kind, len(weights)
    rate = plasticity * (1 + rule.plasticity_noise * random.standard_normal())
    # `rising` constraints favour the observed form, and `falling` ones the learner's error.
    rising, falling, undominated, best_rising, best_falling = 0, 0, 0, -1, -1
    top_rising, top_falling = -np.inf, -np.inf
    if kind > SGA:
        for k in range(count):
            value = weights[k] + offsets[k]
            if kind == WEIGHTED_ALL:
                rising, falling = rising + (produced[k] > 0), falling + (observed[k] > 0)
            elif produced[k] > observed[k]:
                rising += 1
                if value > top_rising:
                    best_rising, top_rising = k, value
            elif produced[k] < observed[k]:
                falling += 1
                if value > top_falling:
                    best_falling, top_falling = k, value
        for k in range(count):
            undominated += produced[k] < observed[k] and weights[k] + offsets[k] >= top_rising
        if DEMOTION <= kind <= HIGHEST_DOWN_2012 and top_rising > top_falling:
            return NOTHING_TO_DEMOTE
        if (kind in (EDCD, VACATION) and not rising) or (kind >= HIGH_DOWN and not undominated):
            return SKIPPED

    if kind in (EDCD, VACATION):
        pivot, movers = weights[best_rising], 0
        for k in range(count):
            movers += kind == VACATION and produced[k] < observed[k] and weights[k] >= pivot
        for k in range(count):
            if weights[k] < pivot:
                weights[k] = gradient_step(weights[k], rate * rule.plasticities[k] * movers, -1.0, 0.0)
            elif produced[k] < observed[k]:
                weights[k] = gradient_step(pivot, rate * rule.plasticities[k], -1.0, 0.0)
    elif kind == DEMOTION:
        if falling:
            k = best_falling
            weights[k] = gradient_step(weights[k], rate * rule.plasticities[k], -1.0, 0.0)
    elif kind == WEIGHTED_ALL:
        for k in range(count if rising else 0):
            step = rate * rule.plasticities[k]
            if observed[k] > 0:
                marks = 1.0 if rule.by_sign else observed[k]
                weights[k] = gradient_step(weights[k], step * (1 + rule.leak * weights[k]) / falling, -marks, 0.0)
            if produced[k] > 0:
                marks = 1.0 if rule.by_sign else produced[k]
                weights[k] = gradient_step(weights[k], step * (1 - rule.leak * weights[k]) / rising, 0.0, -marks)
    elif rising or kind <= SGA or kind == ONE:
        up, down = 1.0, 1.0
        if kind >= UNCANCELLED:
            up = (undominated if kind >= HIGH_DOWN else 1) / (rising + (kind in (HIGHEST_DOWN_2012, MAGRI)))
            down = 1 / falling if kind == UNCANCELLED else 1.0
        lucky = int(random.random() * count) if kind == ONE else -1
        for k in range(count):
            # Violations count against a form, so its features are their negatives.
            seen, expected = -observed[k], -produced[k]
            sign = np.float64(seen > expected) - np.float64(seen < expected)
            share = up if sign > 0 else down
            if kind == ONE:
                share *= k == lucky
            elif kind >= HIGHEST_DOWN and sign < 0:
                share *= weights[k] + offsets[k] >= top_rising if kind >= HIGH_DOWN else k == best_falling
            if rule.by_sign:
                seen, expected = sign, 0.0
            step = rate * rule.plasticities[k] * share * (1 - sign * rule.leak * weights[k])
            weights[k] = gradient_step(weights[k], step, seen, expected)
        if rule.centred:
            mean = 0.0
            for k in range(count):
                mean += weights[k] / count
            for k in range(count):
                weights[k] -= mean

    unsettled = len(rule.fixed) > 0
    while unsettled:
        unsettled = False
        for pair in range(len(rule.fixed)):
            higher, lower = rule.fixed[pair, 0], rule.fixed[pair, 1]
            while weights[higher] <= weights[lower] and math.isfinite(weights[higher]):
                if weights[lower] - weights[higher] > _MOST_REPAIR_STEPS * plasticity:
                    weights[lower] = weights[higher]
                step = plasticity * (1 + rule.plasticity_noise * random.standard_normal())
                weights[lower] -= max(step, _LEAST_STEP * abs(weights[lower]))
                unsettled = True
    if rule.nonnegative:
        for k in range(count):
            weights[k] = max(weights[k], 0.0)
    return MOVED

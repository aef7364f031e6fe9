"""Parameter values and effects as text, for summaries and pages alike."""

import math
from collections.abc import Mapping


def describe_values(params: Mapping[str, float | str]) -> str:
    """`salience=0.2, learning_rate=1`, with the entries of a parameter listed only where they differ."""
    entries: dict[str, dict[str, float | str]] = {}
    for name, value in params.items():
        entries.setdefault(name.partition("[")[0], {})[name] = value
    shown: dict[str, float | str] = {}
    for name, own in entries.items():
        shown |= own if len(set(own.values())) > 1 or len(own) == 1 else {name: next(iter(own.values()))}
    return ", ".join(f"{name}={x if isinstance(x, str) else format(x, 'g')}" for name, x in shown.items())


def format_effect(effect: float) -> str:
    if math.isnan(effect):
        return "diverges"
    return f"{effect:.3f}" if round(effect, 3) else "0"

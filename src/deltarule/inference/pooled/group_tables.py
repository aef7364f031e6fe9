"""The group's quantities, and contrasts between groups and conditions, from draws of its coefficients and spreads."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltarule.core.labels import to_label
from deltarule.inference.pooled.hierarchy import Block, Hierarchy

_MOST_LEVELS_TO_CROSS = 200


def group_draws(
    hierarchy: Hierarchy, coefficients: np.ndarray, spreads: np.ndarray
) -> dict[tuple[str, str], np.ndarray]:
    """By parameter and term. The arguments have the draws in their first axes."""
    found = {}
    for at, block in enumerate(hierarchy.blocks):
        own = block.width * coefficients[..., block.coefficients]
        found[block.name, "median"] = block.prior.link.natural(block.centre + own[..., 0])
        for number, spread in enumerate(hierarchy.spreads):
            if spread.block == at:
                found[spread.parameter, spread.term] = block.width * np.exp(spreads[..., number])
        if block.design:
            effects = own / block.units
            effects[..., 0] += block.centre - effects @ block.means
            found |= {(block.name, term): effects[..., number] for number, term in enumerate(block.design.terms)}
    if hierarchy.correlate:
        rows = hierarchy.correlation_factor(list(np.moveaxis(spreads, -1, 0)))
        names = [hierarchy.names[entry] for entry in hierarchy.random]
        for (first, a), (second, b) in itertools.combinations(zip(names, rows, strict=True), 2):
            found[first, f"correlation[{second}]"] = sum(x * y for x, y in zip(a, b, strict=False))
    return found


def group_table(draws: Mapping[tuple[str, str], np.ndarray]) -> pd.DataFrame:
    rows = [
        {"parameter": parameter, "term": term, **_summarised(values)} for (parameter, term), values in draws.items()
    ]
    return pd.DataFrame(rows)


def contrast_table(hierarchy: Hierarchy, coefficients: np.ndarray) -> pd.DataFrame | None:
    """Every pair of a factor's levels: averaged over the rest of the design, then at each level of other factors."""
    rows = []
    for block in hierarchy.blocks:
        factors = block.design.factors if block.design else {}
        for factor, levels in factors.items():
            others = {name: values for name, values in factors.items() if name != factor}
            settings = [dict(zip(others, values, strict=True)) for values in itertools.product(*others.values())]
            for given in [{}, *settings] if others and len(settings) * len(levels) <= _MOST_LEVELS_TO_CROSS else [{}]:
                medians = {level: _median(block, coefficients, {factor: level, **given}) for level in levels}
                for second, first in itertools.combinations(levels, 2):
                    difference = medians[first] - medians[second]
                    rows.append(
                        {
                            "parameter": block.name,
                            "factor": factor,
                            "contrast": f"{to_label(first)} - {to_label(second)}",
                            "given": ", ".join(f"{name} = {to_label(level)}" for name, level in given.items()),
                            **_summarised(difference),
                            "probability_positive": (difference > 0).mean(),
                            "first": medians[first].mean(),
                            "second": medians[second].mean(),
                        }
                    )
    columns = ["parameter", "factor", "contrast", "given", "estimate", "lower", "upper", "probability_positive"]
    has_formula = any(block.design for block in hierarchy.blocks)
    return pd.DataFrame(rows, columns=[*columns, "first", "second"]) if has_formula else None


def _median(block: Block, coefficients: np.ndarray, levels: Mapping[str, object]) -> np.ndarray:
    assert block.design
    mean = coefficients[..., block.coefficients] @ block.standardised(block.design.averaged(**levels))
    return block.prior.link.natural(block.centre + block.width * mean)


def _summarised(values: np.ndarray) -> dict[str, float]:
    lower, upper = np.quantile(values, [0.025, 0.975])
    return {"estimate": values.mean(), "lower": lower, "upper": upper}

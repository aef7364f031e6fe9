"""The group's quantities, and contrasts between groups and conditions, from draws of its coefficients and spreads.

The draws may have several first axes, such as chains and draws.
"""

import itertools
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from deltarule.inference.formulas import list_columns
from deltarule.inference.pooled.hierarchy import Block, Hierarchy, to_slice
from deltarule.inference.pooled.levels import stack_matrix
from deltarule.inference.pooled.summaries import INTERVAL

GroupDraws = dict[tuple[str, str], np.ndarray]  # by parameter and term
GUESSERS, EVERYONE = "guessers", "everyone"
_MOST_LEVELS_TO_CROSS = 200
_CLEAR = 0.005  # the posterior probability of the other sign, below which an effect that nobody asked about is named
_CONTRAST_COLUMNS = ["parameter", "factor", "contrast", "given", "estimate", "lower", "upper", "probability_positive"]


def compute_group_draws(hierarchy: Hierarchy, coefficients: np.ndarray, spreads: np.ndarray) -> GroupDraws:
    draws: GroupDraws = {}
    names = name_groups(hierarchy)
    for at, block in enumerate(hierarchy.blocks):
        design = block.design
        draws[block.name, "median"] = _compute_median(block, coefficients, {})
        for factor in design.groups:
            for label in design.factors[factor]:
                draws[block.name, f"median[{names[factor, label]}]"] = _compute_median(
                    block, coefficients, {factor: label}
                )
        for spread in (spread for spread in hierarchy.spreads if spread.block == at):
            sd = draws[block.name, spread.term] = block.width / spread.unit * np.exp(spreads[..., spread.position])
            for predictor, positions in spread.ratios:
                ratios = spreads[..., to_slice(positions)]
                for label, row in predictor.groups.items():
                    draws[block.name, f"{spread.term}[{names[predictor.name, label]}]"] = sd * np.exp(ratios @ row)
                if not predictor.groups:
                    draws[block.name, f"log_{spread.term}:{predictor.name}"] = ratios[..., 0] / predictor.unit
        if design.formula.fixed:
            effects = block.width * coefficients[..., to_slice(block.coefficients)]
            effects = effects / [coefficient.unit for coefficient in design.coefficients]
            effects[..., 0] += block.centre - effects @ [coefficient.mean for coefficient in design.coefficients]
            draws |= {(block.name, own.name): effects[..., number] for number, own in enumerate(design.coefficients)}
    return draws | _compute_correlations(hierarchy, spreads) | _compute_guessers(hierarchy, coefficients)


def name_groups(hierarchy: Hierarchy) -> dict[tuple[str, str], str]:
    """By factor and label: the label, with its factor where it is a number or another factor has it too."""
    groups = dict.fromkeys(
        (factor, label)
        for design in (block.design for block in hierarchy.blocks)
        for factor in design.groups
        for label in design.factors[factor]
    )
    counts = Counter(label for _, label in groups)
    is_alone = len({factor for factor, _ in groups}) == 1
    return {
        (factor, label): label if is_alone or (counts[label] == 1 and not label.isdigit()) else f"{factor}={label}"
        for factor, label in groups
    }


def tabulate_group(draws: GroupDraws) -> pd.DataFrame:
    return pd.DataFrame([{"parameter": name, "term": term, **_summarise(own)} for (name, term), own in draws.items()])


def tabulate_medians(hierarchy: Hierarchy, coefficients: np.ndarray) -> pd.DataFrame:
    """Draws of each group's median of each parameter, on average and in each reported cell: for `Fit.estimate`."""
    coefficients, parts = coefficients.reshape(-1, coefficients.shape[-1]), []
    groups = {name: {factor: label} for (factor, label), name in name_groups(hierarchy).items()}
    for name, labels in (groups or {EVERYONE: {}}).items():
        columns = {block.name: _compute_median(block, coefficients, labels) for block in hierarchy.blocks}
        for reported in hierarchy.reported:
            columns[reported.name] = _compute_median(
                hierarchy.blocks[reported.block], coefficients, labels | reported.cell
            )
        parts.append(pd.DataFrame(columns, pd.Index([name] * len(coefficients), dtype=str, name="group")))
    return pd.concat(parts)


def tabulate_contrasts(hierarchy: Hierarchy, coefficients: np.ndarray) -> pd.DataFrame | None:
    """Every pair of a tested factor's levels: averaged over the rest of the design, then at each level of others."""
    rows = []
    for block in hierarchy.blocks:
        tested = list_columns(*block.design.formula.tested)
        factors = {name: labels for name, labels in block.design.factors.items() if name in tested}
        for factor, labels in factors.items():
            others = {name: own for name, own in factors.items() if name != factor}
            settings = [dict(zip(others, own, strict=True)) for own in itertools.product(*others.values())]
            for given in [{}, *settings] if others and len(settings) * len(labels) <= _MOST_LEVELS_TO_CROSS else [{}]:
                medians = {label: _compute_median(block, coefficients, {factor: label, **given}) for label in labels}
                for second, first in itertools.combinations(labels, 2):
                    difference = medians[first] - medians[second]
                    rows.append(
                        {
                            "parameter": block.name,
                            "factor": factor,
                            "contrast": f"{first} - {second}",
                            "given": ", ".join(f"{name} = {label}" for name, label in given.items()),
                            **_summarise(difference),
                            "probability_positive": (difference > 0).mean(),
                            "first": medians[first].mean(),
                            "second": medians[second].mean(),
                        }
                    )
    if not any(block.design.formula.tested for block in hierarchy.blocks):
        return None
    return pd.DataFrame(rows, columns=[*_CONTRAST_COLUMNS, "first", "second"])


def list_effects(hierarchy: Hierarchy, tested: bool) -> list[tuple[str, str]]:
    """The parameters and terms that the formulas asked about, or else those that were only allowed for."""
    return [
        (block.name, coefficient.name)
        for block in hierarchy.blocks
        for coefficient in block.design.coefficients
        if coefficient.term and coefficient.is_tested == tested
    ]


def find_unasked_effects(hierarchy: Hierarchy, draws: GroupDraws) -> list[tuple[str, str]]:
    return [key for key in list_effects(hierarchy, False) if not _CLEAR < (draws[key] > 0).mean() < 1 - _CLEAR]


def _compute_median(block: Block, coefficients: np.ndarray, labels: Mapping[str, str]) -> np.ndarray:
    mean = coefficients[..., to_slice(block.coefficients)] @ block.design.average_row(labels)
    return np.asarray(block.prior.link.to_natural(block.centre + block.width * mean))


def _compute_correlations(hierarchy: Hierarchy, spreads: np.ndarray) -> GroupDraws:
    """Between subjects' reported values where all are correlated, and otherwise between a parameter's own effects."""
    draws: GroupDraws = {}
    own = list(np.moveaxis(spreads, -1, 0))
    for level, column in zip(hierarchy.levels, ("subject", hierarchy.units.column), strict=True):
        if not level.correlated:
            continue
        sds = level.list_sds(own, lambda _: 0.0)
        factor = stack_matrix(
            [[sd * x for x in row] for sd, row in zip(sds, level.factor_correlations(own), strict=True)]
        )
        if level is hierarchy.subjects and hierarchy.correlates_all:
            rows = {
                one.name: one.row @ factor[..., to_slice(hierarchy.blocks[one.block].of_subject), :]
                for one in hierarchy.reported
            }
            for first, second in itertools.combinations([name for name, row in rows.items() if row.any()], 2):
                draws[first, f"correlation[{second}]"] = _correlate(rows[first], rows[second])
            continue
        for block in hierarchy.blocks:
            basis, effects = block.design.basis, {}
            for term in basis.terms:
                columns = term.columns if level is hierarchy.subjects else basis.find_local_columns(term)
                places = block.of_subject if level is hierarchy.subjects else block.of_unit
                if len(columns) == 1 and any(places[columns[0]] in members for members, _ in level.correlated):
                    effects[term.name] = factor[..., places[columns[0]], :]
            for first, second in itertools.combinations(effects, 2):
                draws[block.name, f"correlation({first},{second}|{column})"] = _correlate(
                    effects[first], effects[second]
                )
    return draws


def _correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray((first * second).sum(axis=-1) / np.sqrt((first**2).sum(axis=-1) * (second**2).sum(axis=-1)))


def _compute_guessers(hierarchy: Hierarchy, coefficients: np.ndarray) -> GroupDraws:
    """The expected share among people like the study's, overall and in each group."""
    if not hierarchy.guessing:
        return {}
    own, names = to_slice(hierarchy.guessing), name_groups(hierarchy)
    rows, row_of_subject = np.unique(hierarchy.guessing_design[:, own], axis=0, return_inverse=True)
    members = {"share": row_of_subject}
    for block in hierarchy.blocks:
        for factor, labels in block.design.groups.items():
            for label in block.design.factors[factor]:
                members[f"share[{names[factor, label]}]"] = row_of_subject[labels == label]
    weights = np.array([np.bincount(some, minlength=len(rows)) / len(some) for some in members.values()])
    flat = coefficients[..., own].reshape(-1, rows.shape[1])
    shares = np.concatenate([special.expit(some @ rows.T) @ weights.T for some in np.array_split(flat, 16)])
    return {(GUESSERS, term): shares[:, at].reshape(coefficients.shape[:-1]) for at, term in enumerate(members)}


def _summarise(values: np.ndarray) -> dict[str, float]:
    lower, upper = np.quantile(values, INTERVAL)
    return {"estimate": values.mean(), "lower": lower, "upper": upper}

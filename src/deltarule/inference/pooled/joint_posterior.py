"""The posterior of the whole mixed model, in coordinates that make it nearly a standard normal.

Given what lies above it, each site, subject and session is measured from where `em`'s Gaussian sites put it, in units
of that posterior's width. That is the non-centred form where the data say little and the centred form where they say
much (Papaspiliopoulos et al., 2007). A standard deviation is sampled on its own scale above a knee, and on the log
scale below it, which evens out the steepness of its two tails. These are exact changes of variables, so a poor site
costs only speed.

Whether a subject guesses is summed out. A guesser's coordinates mean nothing, and get the standard normal that they
would nearly have otherwise (Carlin & Chib, 1995), so the chains pass freely between the two classes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from deltarule.engine.density import Density, DensityTerm
from deltarule.engine.objective import Inputs, Objective, compile_without_trials
from deltarule.inference.pooled.em import Empirical, make_sampler
from deltarule.inference.pooled.gaussians import Sites, multiply
from deltarule.inference.pooled.hierarchy import Clusters, Hierarchy, to_slice
from deltarule.inference.pooled.levels import Level, Matrix
from deltarule.inference.pooled.problem import PooledProblem
from deltarule.language.maths import softplus
from deltarule.rules import Quantity

Given = Callable[[np.ndarray], Quantity]  # takes an array with a number for each unit

_MOST_COUPLED = 16  # coefficients; the code for their correlations within a unit grows with the cube of this
_KNEE = 1.5  # posterior standard deviations
_NUMBERS_AT_A_TIME = 400_000


@dataclass(frozen=True)
class Reference:
    """What the coordinates take from `em`."""

    units: Sites
    subjects: Sites
    knees: np.ndarray
    # For each random effect above the subject, by member: its site's shift, and its information with itself and with
    # each fixed coefficient.
    clusters: list[tuple[np.ndarray, np.ndarray, np.ndarray]]

    @classmethod
    def take_from(cls, problem: PooledProblem, empirical: Empirical) -> "Reference":
        """The sites are fitted once more at the typical spreads, which is where the chains will be."""
        model, hierarchy = empirical.model, problem.hierarchy
        model = model.refit(sites=make_sampler(problem).update_sites(model.cavities, model.sites, empirical.mode.count))
        units = _simplify(model.sites, empirical.units.moments.mean)
        knees = _KNEE * np.exp(empirical.spreads[:, [spread.position for spread in hierarchy.spreads]]).std(axis=0)
        clusters = []
        for own in hierarchy.clusters:
            fixed, members = to_slice(hierarchy.blocks[own.block].coefficients), to_slice(own.coefficients)
            itself, cross = np.diag(model.known_information)[members], model.known_information[members, fixed]
            shift = model.scores[:, members].sum(axis=0) + itself * model.coefficients[members]
            clusters.append((shift + cross @ model.coefficients[fixed], itself, cross))
        return cls(units, _simplify(model.subject_sites, empirical.subjects[0].mean), knees, clusters)


@dataclass(frozen=True)
class Placed:
    """A position as the model sees it, for one unit."""

    subject: list[Quantity]  # coefficients
    unit: list[Quantity]
    log_odds: Quantity  # of following the model, before the data
    own: Quantity  # this unit's part in the log density of its subject's effects, over the standard normal's
    rest: Quantity  # its part in the rest of the log density


class JointPosterior:
    """A position has the fixed coefficients, the spreads, and standard normals for sites, subjects and sessions."""

    def __init__(self, problem: PooledProblem, reference: Reference) -> None:
        self.problem, self.hierarchy, self.reference = problem, problem.hierarchy, reference
        hierarchy, subjects = problem.hierarchy, problem.units.subjects
        self.common = self.size = hierarchy.n_fixed + hierarchy.n_spreads
        places = [np.tile(np.arange(self.common), (len(subjects), 1))]
        groups = [(clusters.members[subjects], 1) for clusters in hierarchy.clusters]
        groups += [
            (subjects, len(hierarchy.subjects.random)),
            (np.arange(len(subjects)), len(hierarchy.sessions.random)),
        ]
        for members, width in groups:
            places.append(self.size + members[:, np.newaxis] * width + np.arange(width))
            self.size += int(members.max() + 1) * width
        self._places = np.hstack(places)

    def make_density(self) -> Density:
        if self.problem.guessing is None:
            return Density([DensityTerm(self._objective, self._places)], self.size)
        odds = DensityTerm(self._objective, self._places, self.problem.units.starts)
        return Density([odds, DensityTerm(self._without_trials, self._places)], self.size)

    def locate_group(self, coefficients: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """The common part of a position."""
        spreads, sds = spreads.copy(), [spread.position for spread in self.hierarchy.spreads]
        ratio = np.exp(spreads[sds]) / self.reference.knees
        spreads[sds] = ratio + np.log(-np.expm1(-ratio))
        return np.concatenate([coefficients[: self.hierarchy.n_fixed], spreads])

    def compute_group(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every coefficient and spread, from positions with the draws in their first axes."""
        hierarchy, flat = self.hierarchy, positions.reshape(-1, self.size)
        common = list(flat[:, : self.common].T)
        coefficients, spreads = common[: hierarchy.n_fixed], self._convert_spreads(common, float)[0]
        for at, (clusters, site) in enumerate(zip(hierarchy.clusters, self.reference.clusters, strict=True)):
            units = np.unique(clusters.members[self.problem.units.subjects], return_index=True)[1]
            normals = flat[:, self._places[units, self.common + at]].T
            coefficients += list(self._place_cluster(clusters, site, common, spreads, normals, _take_rows(units))[0])
        first, second = (
            np.moveaxis(np.reshape(own, (len(own), *positions.shape[:-1])), 0, -1) for own in (coefficients, spreads)
        )
        return first, second

    def compute_coefficients(self, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For a few units at a time: which, and their subjects' and their own draws (units, draws, coefficients)."""
        count = len(self._places)
        blocks = min(count, -(-count * len(positions) * self.hierarchy.size // _NUMBERS_AT_A_TIME))
        common = list(np.ascontiguousarray(positions[:, : self.common].T))
        for units in np.array_split(np.arange(count), blocks):
            normals = list(np.ascontiguousarray(positions[:, self._places[units, self.common :]].T))
            placed = self._place(self.hierarchy, [*common, *normals], _take_rows(units))
            shape = len(units), len(positions)
            subject, unit = ([np.broadcast_to(x, shape) for x in own] for own in (placed.subject, placed.unit))
            yield units, np.stack(subject, axis=-1), np.stack(unit, axis=-1)

    def average_guessing(self, positions: np.ndarray) -> np.ndarray:
        """Each subject's probability of guessing."""
        total = np.zeros(self.hierarchy.n_subjects)
        for some in np.array_split(positions, min(len(positions), -(-len(positions) * self._places.size // 4_000_000))):
            log_odds = self._objective.values(some[:, self._places].swapaxes(0, 1))
            total += special.expit(-self.problem.units.sum_by_subject(log_odds)).sum(axis=1)
        return total / len(positions)

    @cached_property
    def _objective(self) -> Objective:
        def transform(inputs: Inputs) -> tuple[list[Quantity], Quantity]:
            hierarchy, guessing = self.hierarchy.with_numbers(inputs.constant), self.problem.guessing
            placed = self._place(hierarchy, inputs.free(self._places.shape[1]), inputs.constant)
            parameters = hierarchy.trace_parameters(placed.unit, inputs)
            if guessing is None:
                return parameters, placed.own + placed.rest
            share, rival = inputs.constant(self._subject_shares), inputs.constant(guessing[self.problem.units.subjects])
            return parameters, placed.own + share * (placed.log_odds - rival)

        return self.problem.plain.objective(transform, self.problem.units.offsets)

    @cached_property
    def _without_trials(self) -> Objective:
        """The log density if everyone guessed, but for a constant."""

        def trace(inputs: Inputs) -> Quantity:
            hierarchy = self.hierarchy.with_numbers(inputs.constant)
            placed = self._place(hierarchy, inputs.free(self._places.shape[1]), inputs.constant)
            return placed.rest - inputs.constant(self._subject_shares) * softplus(placed.log_odds)

        return compile_without_trials(trace, len(self._places))

    @cached_property
    def _subject_shares(self) -> np.ndarray:
        return _share_out(self.problem.units.subjects)

    def _convert_spreads(
        self, common: Sequence[Quantity], number: Callable[[float], Quantity]
    ) -> tuple[list[Quantity], Quantity]:
        """The spreads, and the logarithm of the Jacobian."""
        spreads, log_jacobian = list(common[self.hierarchy.n_fixed : self.common]), 0.0
        for spread, knee in zip(self.hierarchy.spreads, self.reference.knees, strict=True):
            position = spreads[spread.position]
            log_ratio = np.log(softplus(position))
            spreads[spread.position] = log_ratio + number(np.log(knee))
            log_jacobian = log_jacobian - softplus(-position) - log_ratio
        return spreads, log_jacobian

    def _place(self, hierarchy: Hierarchy, inputs: Sequence[Quantity], given: Given) -> Placed:
        """For symbols or for arrays (units, draws). Each unit works out what lies above it, and counts its share."""
        subjects, count, reference = self.problem.units.subjects, len(self._places), self.reference

        def of_subject(values: np.ndarray) -> Quantity:
            return given(values[subjects])

        def number(value: float) -> Quantity:
            return given(np.full(count, value))

        fixed, normals = inputs[: hierarchy.n_fixed], iter(inputs[self.common :])
        spreads, log_jacobian = self._convert_spreads(inputs, number)
        rest = sum([*hierarchy.score_coefficients(fixed), *hierarchy.score_spreads(spreads)], log_jacobian)
        rest = rest * number(1 / count)
        means = [_dot(row, fixed) for row in _list_entries(hierarchy.design[..., : hierarchy.n_fixed], of_subject)]
        for clusters, site in zip(hierarchy.clusters, reference.clusters, strict=True):
            effect, log_density = self._place_cluster(clusters, site, fixed, spreads, next(normals), given)
            rest = rest + log_density * given(_share_out(clusters.members[subjects]))
            loadings = hierarchy.design[..., to_slice(clusters.coefficients)].sum(axis=2, keepdims=True)
            means = [
                _dot([mean, *row], [1.0, effect])
                for mean, row in zip(means, _list_entries(loadings, of_subject), strict=True)
            ]

        own_normals = [next(normals) for _ in hierarchy.subjects.random]
        subject, own = _place_effects(hierarchy.subjects, spreads, means, reference.subjects, own_normals, of_subject)
        standard, unit = -_dot(own_normals, own_normals) / 2, subject
        if hierarchy.loadings is not None:
            share, own_normals = given(self._subject_shares), list(normals)
            means = [_dot(row, subject) for row in _list_entries(hierarchy.loadings, given)]
            unit, of_session = _place_effects(hierarchy.sessions, spreads, means, reference.units, own_normals, given)
            own, standard = share * own + of_session, share * standard - _dot(own_normals, own_normals) / 2
        (guessing,) = _list_entries(hierarchy.guessing_design[:, np.newaxis, : hierarchy.n_fixed], of_subject)
        return Placed(subject, unit, -_dot(guessing, fixed), own - standard, rest + standard)

    def _place_cluster(
        self,
        clusters: Clusters,
        site: tuple[np.ndarray, ...],
        fixed: Sequence[Quantity],
        spreads: Sequence[Quantity],
        normal: Quantity,
        given: Given,
    ) -> tuple[Quantity, Quantity]:
        shift, itself, cross = (own[clusters.members[self.problem.units.subjects]] for own in site)
        coefficients = fixed[to_slice(self.hierarchy.blocks[clusters.block].coefficients)]
        gradient = given(shift) - _dot([given(column) for column in cross.T], coefficients)
        sd = np.exp(spreads[clusters.spread])
        width = 1 / np.sqrt(1 + sd * sd * given(itself))
        standard = (sd * gradient * width + normal) * width
        return sd * standard, np.log(width) - standard * standard / 2


def _place_effects(
    level: Level,
    spreads: Sequence[Quantity],
    means: Sequence[Quantity],
    sites: Sites,
    normals: Sequence[Quantity],
    given: Given,
) -> tuple[list[Quantity], Quantity]:
    """A member's coefficients, and the log density of its position before the data."""
    size, pairs = len(normals), zip(level.list_sds(spreads, given), level.factor_correlations(spreads), strict=True)
    factor = [[_dot([sd], [row[column]]) for column in level.random] for sd, row in pairs]
    columns, precision = [list(column) for column in zip(*factor, strict=True)], _list_entries(sites.precision, given)
    gradient = [given(shift) - _dot(row, means) for shift, row in zip(sites.shift.T, precision, strict=True)]
    pulled = [[_dot(row, column) for row in precision] for column in columns]

    # Cholesky's factor of I + factor' precision factor, and a solve with it in each direction.
    root: Matrix = [[] for _ in range(size)]
    inverses: list[Quantity] = []
    halfway: list[Quantity] = []
    for i in range(size):
        for j in range(i):
            root[i].append(_dot([_dot(columns[i], pulled[j]) - _dot(root[i], root[j])], [inverses[j]]))
        inverses.append(1 / np.sqrt(1 + _dot(columns[i], pulled[i]) - _dot(root[i], root[i])))
        halfway.append((_dot(columns[i], gradient) - _dot(root[i], halfway)) * inverses[i])
    effects: list[Quantity] = [0.0] * size
    for i in reversed(range(size)):
        below = _dot([row[i] for row in root[i + 1 :]], effects[i + 1 :])
        effects[i] = (halfway[i] + normals[i] - below) * inverses[i]
    log_density = sum(np.log(inverse) for inverse in inverses) - _dot(effects, effects) / 2
    return [mean + _dot(row, effects) for mean, row in zip(means, factor, strict=True)], log_density


def _simplify(sites: Sites, means: np.ndarray) -> Sites:
    """Where there are many coefficients each keeps only its own precision, and its gradient at these means."""
    if means.shape[1] <= _MOST_COUPLED:
        return sites
    precision = sites.precision * np.eye(means.shape[1])
    return replace(sites, precision=precision, shift=sites.evaluate(means)[1] + multiply(precision, means))


def _share_out(members: np.ndarray) -> np.ndarray:
    return np.asarray(1 / np.bincount(members)[members])


def _take_rows(units: np.ndarray) -> Given:
    return lambda values: values[units, np.newaxis]


def _list_entries(matrices: np.ndarray, given: Given) -> Matrix:
    return [[given(entry) if entry.any() else 0.0 for entry in row.T] for row in matrices.transpose(1, 0, 2)]


def _dot(a: Sequence[Quantity], b: Sequence[Quantity]) -> Quantity:
    """Over the shorter of the two, and without the terms that are sure to be zero."""
    pairs = [pair for pair in zip(a, b, strict=False) if not any(type(x) is float and x == 0 for x in pair)]
    return sum((x * y for x, y in pairs[1:]), pairs[0][0] * pairs[0][1]) if pairs else 0.0

"""The group as a mixed model on the link scale (Laird & Ware, 1982), and its priors.

    a subject's coefficients = design @ the group's coefficients + the subject's effects
    a unit's coefficients    = loadings @ the subject's coefficients + the session's effects
    a parameter on a trial   = link⁻¹(centre + width * basis on that trial @ the unit's coefficients)

Everything is in standard units, in which a parameter's default prior has centre 0 and width 1, so that the units of the
data change nothing. The effects of sites are among the group's coefficients, after the fixed ones.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltarule.core.errors import InputError
from deltarule.engine.objective import Inputs
from deltarule.inference.formulas import SUBJECT, RandomTerm, decode_columns
from deltarule.inference.options import FitOptions
from deltarule.inference.pooled.basis import BasisTerm
from deltarule.inference.pooled.design import FormulaDesign, SpreadPredictor
from deltarule.inference.pooled.levels import Level
from deltarule.inference.pooled.units import Units
from deltarule.inference.priors import Prior
from deltarule.inference.scales import Scale, Walls
from deltarule.language.distributions import Normal
from deltarule.language.links import Link
from deltarule.rules import Quantity

# The log odds of guessing, and effects on them. Many studies have no guessers, and a larger share would claim their
# weakest learners; but the prior is wide, with a chance of 1 in 12 for a share above 15%.
GUESSING_PRIOR, GUESSING_EFFECTS = Normal(-6.0, 3.0), Normal(0.0, 2.0)
RATIO_PRIOR = Normal(0.0, 1.0)  # the log of the ratio of two groups' spreads: probably under 7 either way
MOST_SUBJECT_EFFECTS, MOST_CLUSTER_EFFECTS = 200, 1000
_WALL_SOFTNESS, _WALL_MARGIN = 3e-4, 1e-4  # in standard units
_MOST_SELECTED = 4  # with more cells than this, a link on every trial is quicker than selecting among them


@dataclass(frozen=True)
class Block:
    """One parameter, and its places among the group's coefficients, a subject's and a unit's."""

    name: str
    design: FormulaDesign
    prior: Prior
    link: Link
    centre: Quantity
    width: Quantity
    coefficients: range
    of_subject: range
    of_unit: range
    walls: Walls | None


@dataclass(frozen=True)
class Reported:
    """A subject's value of a parameter, on average or in a cell of conditions. `row` weighs its coefficients."""

    name: str
    block: int
    cell: dict[str, str]
    row: np.ndarray


@dataclass(frozen=True)
class Spread:
    """A standard deviation, which is kept as its logarithm, and what changes it."""

    block: int
    term: str
    unit: float
    position: int
    ratios: list[tuple[SpreadPredictor, range]]


@dataclass(frozen=True)
class Clusters:
    """One random effect of a level above the subject: the group's coefficients that hold it, one for each member."""

    block: int
    spread: int
    coefficients: range
    members: np.ndarray  # each subject's


class Hierarchy:
    def __init__(
        self,
        scales: Sequence[Scale],
        priors: Sequence[Prior],
        designs: Mapping[str, FormulaDesign],
        units: Units,
        options: FitOptions,
        has_guessers: bool,
    ) -> None:
        self.units, self.n_subjects = units, len(units.starts) - 1
        self.blocks: list[Block] = []
        self.reported: list[Reported] = []
        self.size = self.local_size = self.n_fixed = self.n_spreads = 0
        for scale, prior in zip(scales, priors, strict=True):
            self._add_entry(scale, prior, designs[scale.entry.parameter])
        if self.size > MOST_SUBJECT_EFFECTS:
            raise InputError(
                f"With their slopes, each subject would have {self.size} coefficients, and the limit is "
                f'{MOST_SUBJECT_EFFECTS}. Leave a term out, or keep it from some parameters with "NAME ~ 1".'
            )
        self.guessing_columns = self._list_guessing_columns() if has_guessers else {}
        self.guessing = range(self.n_fixed, self.n_fixed + len(self.guessing_columns))
        self.n_fixed = self.n_coefficients = self.guessing.stop

        self.spreads: list[Spread] = []
        self.subjects, self.sessions = Level(self.size), Level(self.local_size)
        self.clusters: list[Clusters] = []
        self._cluster_columns: list[np.ndarray] = []
        parameters = {scale.entry.across_cells: scale.entry.parameter for scale in scales}
        for at, block in enumerate(self.blocks):
            if not {block.name, parameters[block.name]} & set(options.shared):
                self._add_random_effects(at, options)
        self.correlates_all = options.correlate
        if options.correlate:
            self._correlate(self.subjects, self.subjects.random)
        self.design, self.guessing_design = self._assemble_designs()
        self.loadings = self._assemble_loadings() if units.column else None

    @property
    def levels(self) -> list[Level]:
        return [self.subjects, self.sessions]

    @property
    def is_plain(self) -> bool:
        """Whether each subject has one value of each parameter."""
        return self.size == len(self.blocks) and self.loadings is None

    def with_numbers(self, change: Callable[[Quantity], Quantity]) -> "Hierarchy":
        """For a kernel over units: with `change` applied to each number that may depend on the data."""
        changed = copy.copy(self)
        changed.blocks = [
            replace(
                block,
                prior=block.prior.with_numbers(change),
                link=block.link.with_own_bounds(lambda bound: change(bound[self.units.subjects])),
                centre=change(block.centre),
                width=change(block.width),
            )
            for block in self.blocks
        ]
        return changed

    def transform(self, inputs: Inputs) -> tuple[list[Quantity], Quantity]:
        """From a unit's coefficients to the parameters on a trial."""
        return self.with_numbers(inputs.constant).trace_parameters(inputs.free(self.local_size), inputs), 0.0

    def trace_parameters(self, coefficients: Sequence[Quantity], inputs: Inputs) -> list[Quantity]:
        values = [_trace_parameter(block, [coefficients[at] for at in block.of_unit], inputs) for block in self.blocks]
        return [_keep_within_walls(block, value, inputs) for block, value in zip(self.blocks, values, strict=True)]

    def to_natural(self, block: int, values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """For an array whose first axis is these subjects."""
        own, shape = self.blocks[block], (-1,) + (1,) * (values.ndim - 1)
        link = own.link.with_own_bounds(lambda bound: bound[subjects].reshape(shape))
        natural = np.asarray(link.to_natural(own.centre + own.width * values))
        if own.walls is None or not self.is_plain:
            return natural
        starts = self.units.offsets[:-1]
        low, high = np.maximum.reduceat(own.walls.low, starts), np.minimum.reduceat(own.walls.high, starts)
        return np.asarray(_clip_inside(own, natural, low[subjects].reshape(shape), high[subjects].reshape(shape)))

    def compute_natural(self, coefficients: np.ndarray) -> np.ndarray:
        """From (units, coefficients) to each unit's average value of each parameter."""
        averages = (coefficients[:, block.of_unit[0]] for block in self.blocks)
        return np.column_stack([self.to_natural(at, own, self.units.subjects) for at, own in enumerate(averages)])

    def score_coefficients(self, coefficients: Sequence[Quantity]) -> list[Quantity]:
        """The log prior of each fixed coefficient."""
        terms = []
        for block in self.blocks:
            mean, *effects = (block.width * coefficients[at] for at in block.coefficients)
            densities = [block.prior.score_mean(block.centre + mean), *map(block.prior.effects.log_density, effects)]
            terms += [density + np.log(block.width) for density in densities]
        for at in self.guessing:
            terms.append(
                (GUESSING_PRIOR if at == self.guessing.start else GUESSING_EFFECTS).log_density(coefficients[at])
            )
        return terms

    def score_spreads(self, spreads: Sequence[Quantity]) -> list[Quantity]:
        """The log prior of each spread."""
        terms = {at: RATIO_PRIOR.log_density(spreads[at]) for at in self.subjects.ratios}
        for spread in self.spreads:
            block, value = self.blocks[spread.block], spreads[spread.position]
            density = block.prior.sd.log_density(block.width * np.exp(value))
            terms[spread.position] = density + value + np.log(block.width)
        for level in self.levels:
            terms |= level.score_correlations(spreads)
        return [terms[at] for at in range(self.n_spreads)]

    def _add_entry(self, scale: Scale, prior: Prior, design: FormulaDesign) -> None:
        entry, basis = scale.entry, design.basis
        if not self.blocks or self.blocks[-1].name != entry.across_cells:
            starts = self.n_fixed, self.size, self.local_size
            self.n_fixed, self.size = self.n_fixed + len(design.coefficients), self.size + basis.size
            self.local_size += basis.local_size
            of_group, of_subject, of_unit = map(range, starts, (self.n_fixed, self.size, self.local_size))
            prior = replace(prior, link=prior.link.with_own_bounds(np.mean))
            link, centre, width, walls = scale.link, scale.centre, scale.width, scale.walls
            self.blocks.append(
                Block(entry.across_cells, design, prior, link, centre, width, of_group, of_subject, of_unit, walls)
            )
        cell = dict(zip(entry.param.conditions, entry.cell, strict=True))
        self.reported.append(Reported(entry.name, len(self.blocks) - 1, cell, basis.average_row(cell)))

    def _list_guessing_columns(self) -> dict[str, np.ndarray]:
        """Whatever is tested between subjects may go with guessing too."""
        columns = {"Intercept": np.ones(self.n_subjects)}
        for design in (block.design for block in self.blocks):
            columns |= {design.coefficients[at].name: design.matrix[:, 0, at] for at in design.list_between()}
        return columns

    def _add_random_effects(self, at: int, options: FitOptions) -> None:
        block = self.blocks[at]
        design, formula = block.design, block.design.formula
        written = [random for random in formula.random if random.column == SUBJECT]
        has_intercept = not written or any(random.has_intercept for random in written)
        predictors = [] if options.equal_spreads else design.list_spread_predictors()
        for term in _select_terms(design, RandomTerm(SUBJECT, formula.sloped, has_intercept, False)):
            name = f"sd({term.name}|subject)" if term.factors else "sd"
            position = self._add_spread(at, name, term.unit, predictors)
            self.subjects.sds[position] = [block.of_subject[column] for column in term.columns]
        for random in written:
            if random.is_correlated and not options.correlate:
                terms = _select_terms(design, random)
                self._correlate(self.subjects, [block.of_subject[column] for term in terms for column in term.columns])
        for random in formula.random:
            if random.column == self.units.column:
                self._add_session_effects(at, random)
            elif random.column != SUBJECT:
                self._add_cluster_effects(at, random)

    def _add_session_effects(self, at: int, random: RandomTerm) -> None:
        block, effects = self.blocks[at], list[int]()
        for term in _select_terms(block.design, random):
            own = [block.of_unit[column] for column in block.design.basis.find_local_columns(term)]
            if own[0] not in self.sessions.random:
                self.sessions.sds[self._add_spread(at, f"sd({term.name}|{random.column})", term.unit, [])] = own
                effects += own
        if random.is_correlated:
            self._correlate(self.sessions, effects)

    def _add_cluster_effects(self, at: int, random: RandomTerm) -> None:
        design = self.blocks[at].design
        members = design.number_clusters(random)
        for column, coefficient in enumerate(design.coefficients):
            if coefficient.term in random.terms if column else random.has_intercept:
                name = coefficient.name if column else "1"
                position = self._add_spread(at, f"sd({name}|{random.column})", coefficient.unit, [])
                coefficients = range(self.n_coefficients, self.n_coefficients + members.max() + 1)
                self.clusters.append(Clusters(at, position, coefficients, members))
                self._cluster_columns.append(design.matrix[:, :, column])
                self.n_coefficients = coefficients.stop
        if self.n_coefficients - self.n_fixed > MOST_CLUSTER_EFFECTS:
            raise InputError(
                f"(1|{decode_columns(random.column)}) has {members.max() + 1:,} members, and the limit for all "
                f'parameters together is {MOST_CLUSTER_EFFECTS:,} such effects. Keep it from some with "NAME ~ 1".'
            )

    def _add_spread(self, block: int, term: str, unit: float, predictors: Sequence[SpreadPredictor]) -> int:
        (position,), ratios = self._reserve_spreads(1), []
        for predictor in predictors:
            ratios.append((predictor, self._reserve_spreads(predictor.columns.shape[1])))
            for at, multipliers in zip(ratios[-1][1], predictor.columns.T, strict=True):
                self.subjects.ratios[at] = position, multipliers
        self.spreads.append(Spread(block, term, unit, position, ratios))
        return position

    def _correlate(self, level: Level, effects: list[int]) -> None:
        if len(effects) > 1:
            level.correlated.append((effects, self._reserve_spreads(math.comb(len(effects), 2))))

    def _reserve_spreads(self, count: int) -> range:
        self.n_spreads += count
        return range(self.n_spreads - count, self.n_spreads)

    def _assemble_designs(self) -> tuple[np.ndarray, np.ndarray]:
        design = np.zeros((self.n_subjects, self.size, self.n_coefficients))
        for block in self.blocks:
            design[:, to_slice(block.of_subject), to_slice(block.coefficients)] = block.design.matrix
        for clusters, columns in zip(self.clusters, self._cluster_columns, strict=True):
            rows = to_slice(self.blocks[clusters.block].of_subject)
            design[np.arange(self.n_subjects), rows, clusters.coefficients.start + clusters.members] = columns
        guessing = np.zeros((self.n_subjects, self.n_coefficients))
        for at, column in zip(self.guessing, self.guessing_columns.values(), strict=True):
            guessing[:, at] = column
        return design, guessing

    def _assemble_loadings(self) -> np.ndarray:
        loadings = np.zeros((len(self.units), self.local_size, self.size))
        for block in self.blocks:
            loadings[:, to_slice(block.of_unit), to_slice(block.of_subject)] = block.design.basis.compute_loadings()
        return loadings


def to_slice(places: range) -> slice:
    return slice(places.start, places.stop)


def _select_terms(design: FormulaDesign, random: RandomTerm) -> list[BasisTerm]:
    """The basis terms that are part of a random term."""
    intercept, *slopes = design.basis.terms
    chosen = [term for term in slopes if any(set(term.factors) <= set(own.factors) for own in random.terms)]
    return [intercept, *chosen] if random.has_intercept else chosen


def _keep_within_walls(block: Block, value: Quantity, inputs: Inputs) -> Quantity:
    """Beyond a wall the log-likelihood falls steeply but smoothly, so that gradients lead back."""
    if block.walls is None:
        return value
    low, high = (inputs.column(end) if np.isfinite(end).any() else end[0] for end in vars(block.walls).values())
    inside = _clip_inside(block, value, low, high)
    inputs.add_to_each_trial(-0.5 * ((value - inside) * (1 / (_WALL_SOFTNESS * block.width))) ** 2)
    return inside


def _clip_inside(block: Block, value: Quantity, low: Quantity, high: Quantity) -> Quantity:
    """Not quite onto a wall, where a likelihood may be 0."""
    return np.minimum(np.maximum(value, low + _WALL_MARGIN * block.width), high - _WALL_MARGIN * block.width)


def _trace_parameter(block: Block, coefficients: list[Quantity], inputs: Inputs) -> Quantity:
    def combine(multipliers: Sequence[Quantity]) -> Quantity:
        slopes = (block.width * slope * x for slope, x in zip(coefficients[1:], multipliers, strict=True))
        return block.link.to_natural(sum(slopes, block.centre + block.width * coefficients[0]))

    basis = block.design.basis
    if basis.local_size == 1 or basis.local_cells is None or len(basis.local_cells[0]) > _MOST_SELECTED:
        return combine([inputs.column(column) for column in basis.local_columns])
    rows, cell = basis.local_cells[0], inputs.column(basis.local_cells[1])
    value, *others = (combine([inputs.constant(multiplier) for multiplier in row[1:]]) for row in rows)
    for number, other in enumerate(others, start=1):
        value = np.where(cell == number, other, value)
    return value

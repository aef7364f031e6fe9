"""Takes a learner through one group's phases, and averages over the random orders."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from deltarule.catalogue.designs.design import Phase
from deltarule.conditioning.learner import MOST_CORRECTION, RUNAWAY, WORST, WORST_KIND, Learner
from deltarule.core import progress
from deltarule.core.errors import InputError, join_words
from deltarule.core.parallel import run_in_threads
from deltarule.engine.orders import Dealer

_TRIALS_AT_A_TIME, _MOST_RUNS_AT_A_TIME = 1_000_000, 8_192


@dataclass(frozen=True)
class GroupOrders:
    """What settles a group's random orders. They follow from its name, so other groups make no difference to them.

    Attributes:
        lanes: The runs are dealt in pieces, of a multiple of this many.
    """

    group: str
    runs: int
    seed: int
    lanes: int


def _split_stretches(phases: list[Phase], averages_phases: bool) -> Iterator[list[Phase]]:
    """The runs of a stretch all begin from the same states."""
    stretch: list[Phase] = []
    is_random = False
    for phase in phases:
        is_boundary = (phase.is_random or is_random) if averages_phases else (phase.is_random and not is_random)
        if stretch and is_boundary:
            yield stretch
            stretch, is_random = [], False
        stretch.append(phase)
        is_random |= phase.is_random
    yield stretch


def average_runs(learner: Learner, dealer: Dealer, states: np.ndarray, orders: GroupOrders, cores: int) -> np.ndarray:
    """The means of the dealer's outputs, with a column for each trial and one more."""
    design, group, means = learner.design, orders.group, []
    stretches = list(
        _split_stretches([phase for phase in design.groups[group] if phase.length], design.averages_phases)
    )

    def run(
        urns: tuple[np.ndarray, np.ndarray], start: np.ndarray, number: int, piece: range
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([orders.seed, zlib.crc32(group.encode()), number, piece.start])
        sums, final = dealer.run(
            *urns, learner.theta[:, np.newaxis], np.broadcast_to(start, (len(start), len(piece))), rng
        )
        _refuse_overshoot(learner, group, *final[[WORST, WORST_KIND], final[WORST].argmax()])
        with np.errstate(all="ignore"):
            return sums, final.sum(axis=1, keepdims=True)

    for number, phases in enumerate(stretches):
        count = orders.runs if any(phase.is_random for phase in phases) else 1
        size = min(_TRIALS_AT_A_TIME // (1 + sum(phase.length for phase in phases)), _MOST_RUNS_AT_A_TIME)
        size = math.ceil(max(size, 1) / orders.lanes) * orders.lanes
        pieces = [range(first, min(first + size, count)) for first in range(0, count, size)]
        work = partial(run, learner.fill_urns(phases, is_last=number == len(stretches) - 1), states, number)
        totals: list[np.ndarray] = []
        with np.errstate(all="ignore"):
            for first in range(0, len(pieces), cores):
                for sums in run_in_threads(work, pieces[first : first + cores], cores):  # added in a fixed order
                    totals = list(map(np.add, totals, sums) if totals else sums)
                progress.report("Running random orders", first + cores, len(pieces))
        curves, final_states = totals
        means.append(curves if count == 1 else curves / count)
        states = final_states / count
    return np.concatenate(means, axis=1) if len(means) > 1 else means[0]


def _refuse_overshoot(learner: Learner, group: str, correction: float, number: float) -> None:
    """A model may record `correction`, the share of its error that a trial removes. Above 2, the error grows."""
    if correction > MOST_CORRECTION:
        design, kind = learner.design, list(learner.design.types)[int(number)]
        if correction == np.inf:
            raise InputError(f'In group "{group}", {kind} is beyond {learner.name}. {" ".join(learner.reasons)}')
        trial = int((design.order_trials(group) == number).argmax())
        phase = design.number_phases(group)[trial]
        where = f"in phase {phase}" if design.groups[group][phase - 1].is_random else f"on trial {trial + 1:,}"
        problem = f"{kind} corrects {correction:.3g} times its error, and above 2 the error grows each time"
        raise _explain_divergence(learner, group, f"{where}: {problem}")


def refuse_runaway(learner: Learner, group: str, values: np.ndarray) -> None:
    sizes = [abs(x) for x in learner.params.values() if not isinstance(x, str)]
    sizes += [abs(x) for kind in learner.design.types for x in (kind.magnitude, *dict(kind.settings).values())]
    limit = RUNAWAY * max(1.0, *sizes, *map(abs, learner.initial.values()))
    for (name, _), own in zip(learner.keys, values, strict=True):
        if name == learner.strength and not -limit < own.min() <= own.max() < limit:
            trial = max((~(np.abs(own) < limit)).argmax(), 1)
            raise _explain_divergence(
                learner, group, f"on trial {trial:,}: a strength runs away, or is no longer a number"
            )


def _explain_divergence(learner: Learner, group: str, problem: str) -> InputError:
    at = join_words((f"{name} = {x:g}" for name, x in learner.params.items() if not isinstance(x, str)), most=8)
    return InputError(
        f'Learning diverges in group "{group}", {problem}. '
        f"{learner.name} ran with {at or 'no parameters'}. Lower the learning rate or the saliences."
    )

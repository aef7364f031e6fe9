"""Probabilities that have no closed form, by Monte Carlo."""

import numpy as np

from deltarule.core import progress
from deltarule.core.parallel import run_in_threads
from deltarule.grammar.matrices import Matrix, count_rows
from deltarule.grammar.online.choosing import build_contests, build_judge, tally
from deltarule.grammar.theories import Theory

_PIECES = 64  # each has its own random numbers, so the result does not depend on the cores
_SAMPLES_AT_A_TIME = 1_000_000  # so that Ctrl-C is heard


def make_generator(seed: int, *stream: int) -> np.random.Generator:
    """Random numbers that depend only on the seed and on what they are for."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=stream)))


def sample_shares(
    violations: Matrix,
    starts: np.ndarray,
    theory: Theory,
    noise: float,
    grammars: np.ndarray,
    samples: int,
    seed: int,
    cores: int,
) -> np.ndarray:
    """(grammars, candidates): each candidate's share of `samples` evaluations of its tableau."""
    contests, judge = (
        build_contests(violations, starts, np.arange(starts[-1]), theory.ranked),
        build_judge(theory, noise),
    )
    wins, size = np.zeros((len(grammars), starts[-1])), int(count_rows(starts).max())
    tableaux = np.array_split(np.arange(len(starts) - 1), min(len(starts) - 1, _PIECES // len(grammars) + 1))
    pieces = [(run, part) for run in range(len(grammars)) for part in range(len(tableaux))]

    def work(number: int) -> None:
        run, part = pieces[number]
        room = np.zeros(grammars.shape[1]), np.zeros(size), np.zeros(size, np.uint64)
        random = make_generator(seed, run, part)
        for tableau in tableaux[part].tolist():
            for done in range(0, samples, _SAMPLES_AT_A_TIME):
                count = min(samples - done, _SAMPLES_AT_A_TIME)
                tally(contests, tableau, judge, grammars[run], *room, random, count, wins[run])
        progress.report("Sampling", number, len(pieces))

    run_in_threads(work, range(len(pieces)), cores)
    progress.report("Sampling", 1, 1)
    return wins / samples

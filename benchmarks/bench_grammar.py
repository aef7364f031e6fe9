"""Constraint grammars: online learning against Praat, and batch MaxEnt against SciPy's L-BFGS-B. One core."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
from harness import duration, in_fresh_process, race, reference_data, table, use_cores
from parselmouth.praat import call
from scipy import optimize, sparse

import deltarule as dr

DATA = reference_data() / "grammars"
# A ranking that gives a plain trochaic language, from which the large grammar's data are made.
TROCHEES = [120, 70, 60, 110, 130, 50, 40, 100, 30, 90, 20, 80]


def simulated(inputs, candidates=10, constraints=100):
    """As in a real grammar, a few constraints are violated often and most rarely, and they come in related families."""
    random, rows = np.random.default_rng(0), inputs * candidates
    rates = 0.5 / np.arange(1, constraints + 1) ** 0.5
    marks = np.empty((rows, constraints), np.int8)
    for at, rate in enumerate(rates):
        general = marks[:, at // 4] * (random.random(rows) < 0.25) if at >= 20 and at % 2 else 0
        marks[:, at] = general + random.poisson(rate / 5 if np.ndim(general) else rate, rows)
    weights = random.exponential(1.0, constraints) * (random.random(constraints) < 0.85)
    odds = np.exp(-(sparse.csr_array(marks) @ weights)).reshape(inputs, candidates)
    counts = random.multinomial(20, odds / odds.sum(axis=1, keepdims=True)).ravel()
    labels = {"input": np.arange(rows) // candidates, "output": np.arange(rows) % candidates, "frequency": counts}
    return pd.concat([pd.DataFrame(labels), pd.DataFrame(marks).add_prefix("C")], axis=1)


def lbfgs(violations, starts, counts, **options):
    sizes, firsts = np.diff(starts), starts[:-1]
    tokens, observed = np.add.reduceat(counts, firsts), counts @ violations

    def loss(weights):
        harmony = violations @ -weights
        top = np.maximum.reduceat(harmony, firsts)
        odds = np.exp(harmony - top.repeat(sizes))
        total = np.add.reduceat(odds, firsts)
        expected = (odds * (tokens / total).repeat(sizes)) @ violations
        return observed @ weights + tokens @ (top + np.log(total)), observed - expected

    start, bounds = np.zeros(violations.shape[1]), optimize.Bounds(0, np.inf)
    return -optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).fun


def best_peer(violations, tableaux, goal):
    """L-BFGS-B at its fastest: with its best memory, and the loosest stop that still reaches the goal."""
    peers = []
    for memory in (10, 50):
        for ftol in 10.0 ** -np.arange(9, 17):
            peer = partial(lbfgs, violations, tableaux.starts, tableaux.frequencies, maxcor=memory, ftol=ftol, gtol=0)
            if peer() > goal:
                peers.append(peer)
                break
    return peers[np.argmin(race(*peers, seconds=0.1, rounds=2))]


def batch(large):
    columns = (
        "Data",
        "Within",
        "L-BFGS-B, NumPy",
        "L-BFGS-B, sparse",
        "deltarule",
        "Ratios",
        "deltarule with standard errors",
    )
    row = table("Batch MaxEnt", *columns)
    cases = [("Hungarian", DATA / "otsoft/hungarian_wug.txt", 1e-6), ("Shona", DATA / "csv/shona.csv", 1e-4)]
    for name, source, tolerance in [*cases, ("100,000 candidates x 100 constraints", large, 1e-6)]:
        tableaux = dr.grammar.read(source)
        fit, compressed = partial(dr.grammar.fit, tableaux), sparse.csr_array(tableaux.violations)
        assert fit().converged
        goal = fit().log_likelihood - tolerance
        peers = [best_peer(violations, tableaux, goal) for violations in (compressed.toarray(), compressed)]
        *theirs, ours, whole = race(*peers, fit, lambda fit=fit: fit().estimates, seconds=2.5)
        ratios = ", ".join(f"{seconds / ours:.1f}x" for seconds in theirs)
        row(name, f"{tolerance:g}", *map(duration, [*theirs, ours]), ratios, duration(whole))


def praat_learner(paths, data):
    grammar, heard = (parselmouth.read(str(path)) for path in paths)
    schedule = 2.0, "Symmetric all", "yes", 1.0, data // 4, 0.1, 4, 0.1, 1

    def learn():
        learner = grammar.copy()
        if heard.class_name == "PairDistribution":
            call([learner, heard], "Learn", *schedule[:2], *schedule[3:8], "yes", 1)
        else:
            call([learner, heard], "Learn from partial outputs", 1, *schedule[:2], *schedule[3:8], "yes", 1, 0)
        return [call(learner, "Get ranking value", at + 1) for at in range(call(learner, "Get number of constraints"))]

    return learn


def stress_files(folder):
    """The large grammar with a language to learn, as whole structures and as overt forms."""
    grammar = DATA / "praat/metrics.OTGrammar"
    spoken = dr.grammar.predict(grammar, TROCHEES, "ot").predictions.query("predicted > 0")
    pairs = [f'"{row.input}" "{row.candidate}" {row.predicted}' for row in spoken.itertuples()]
    forms = [f'"{row.candidate.partition("]")[0]}]" {row.predicted}' for row in spoken.itertuples()]
    (folder / "pairs").write_text("\n".join([f'"ooTextFile"\n"PairDistribution"\n{len(pairs)}', *pairs, ""]))
    (folder / "forms").write_text("\n".join([f'"ooTextFile"\n"Distributions"\n1 ""\n{len(forms)}', *forms, ""]))
    return [grammar, folder / "pairs"], [grammar, folder / "forms"]


def online(folder):
    columns = "Work", "Praat", "deltarule", "Ratio", "Mean error, Praat", "Mean error, deltarule"
    row = table("The Gradual Learning Algorithm, on Praat's schedule", *columns)
    finnish, (pairs, forms) = (
        [DATA / "praat/finnish.OTGrammar", DATA / "praat/finnish.PairDistribution"],
        stress_files(folder),
    )
    for name, paths, data in [
        ("Finnish, 400,000 data", finnish, 400_000),
        ("15,344 candidates, 400,000 data", pairs, 400_000),
        ("The same from overt forms, 20,000 data", forms, 20_000),
    ]:
        tableaux, peer = dr.grammar.read(paths), praat_learner(paths, data)
        learnt = dr.grammar.learn(tableaux, data=data, cores=1).weights
        theirs, ours = race(peer, lambda t=tableaux, n=data: dr.grammar.learn(t, data=n, cores=1), rounds=2)
        errors = [dr.grammar.predict(tableaux, own, samples=2000).mean_error for own in (peer(), learnt)]
        row(name, duration(theirs), duration(ours), f"{theirs / ours:.1f}x", *(f"{error:.4f}" for error in errors))
    tableaux, peer, results = dr.grammar.read(finnish), praat_learner(finnish, 400_000), ([], [])
    theirs, ours = race(
        lambda: results[0].extend(peer() for _ in range(100)),
        lambda: results[1].extend(dr.grammar.learn(tableaux, runs=100, cores=1).record.weights[:, -1]),
        rounds=1,
        seconds=0,
    )
    errors = [np.mean([dr.grammar.predict(tableaux, own, samples=2000).mean_error for own in runs]) for runs in results]
    row("Finnish, 100 runs", duration(theirs), duration(ours), f"{theirs / ours:.1f}x", *(f"{x:.4f}" for x in errors))


def growth():
    row = table(
        "Growth of a batch fit", "Candidates x 100 constraints", "Dense table", "Held", "Peak in the fit", "Time"
    )
    for inputs in (10_000, 100_000):
        tableaux = dr.grammar.read(simulated(inputs))
        held = sum(part.nbytes for part in (tableaux.violations.data, tableaux.violations.indices))
        tracemalloc.start()
        (seconds,) = race(lambda t=tableaux: dr.grammar.fit(t), rounds=1, seconds=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(f"{10 * inputs:,}", *(f"{size / 1e6:.0f} MB" for size in (inputs * 8000, held, peak)), duration(seconds))


def whole_process(folder, large):
    row = table("Whole commands", "Command", "Time")
    large.to_csv(folder / "large.csv", index=False)
    finnish = DATA / "otsoft/finnish_genitive.txt"
    for title, *arguments in [
        ("fit, Finnish", "fit", finnish),
        ("fit, Finnish, no report", "fit", finnish, "--no-report"),
        ("fit, 100,000 x 100", "fit", folder / "large.csv"),
        ("learn, Finnish, compiling", "learn", finnish),
        ("learn, Finnish", "learn", finnish),
    ]:
        command = "-m", "deltarule", "grammar", *arguments, "--out", folder / "out", "--force"
        _, seconds, _ = in_fresh_process(*command, DELTARULE_CACHE=str(folder / "cache"))
        row(title, duration(seconds))


if __name__ == "__main__":
    use_cores(1)
    with tempfile.TemporaryDirectory() as scratch:
        frame = simulated(10_000)
        whole_process(Path(scratch), frame)
        online(Path(scratch))
        batch(frame)
        growth()

"""Corpus learning beside pyndl: from a gzipped event file to the weights in memory, on one core."""

import copyreg
import gzip
import resource
import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import duration, in_fresh_process, table, use_cores

WORDS, SIZES = 14_000, (10_000, 100_000)
# Roughly the letters of English, the most frequent first.
LETTERS, SHARES = list("etaoinshrdlcumwfgypbvkjxqz"), 1 / np.arange(6, 32) ** 1.3


def zipf_words(count, rng):
    """Pseudo-words drawn in proportion to 1 / rank, the frequent ones shorter."""
    words = {}
    while len(words) < WORDS:
        length = max(int(1.5 + 0.55 * np.log(len(words) + 1) + rng.normal(0.5, 1)), 1)
        words["".join(rng.choice(LETTERS, length, p=SHARES / SHARES.sum()))] = None
    shares = 1 / np.arange(1, WORDS + 1)
    return np.array(list(words), object)[rng.choice(WORDS, count, p=shares / shares.sum())]


def write_events(path, words, size):
    marked = {word: f"#{word}#" for word in set(words)}
    grams = {word: dict.fromkeys(x[at : at + size] for at in range(len(x) - size + 1)) for word, x in marked.items()}
    lines = {word: f"{'_'.join(own)}\t{word}\n" for word, own in grams.items()}
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as file:
        file.write("cues\toutcomes\n")
        for first in range(0, len(words), 50_000):
            file.write("".join(map(lines.get, words[first : first + 50_000])))
    return path


def timed(function, *arguments, **options):
    """The result, and the processor time with that of child processes. pyndl also sleeps, which is not counted."""
    copyreg.dispatch_table.pop(StopIteration, None)  # with Dask's way of pickling it, pyndl's pool waits for ever
    start = processor_time()
    return function(*arguments, **options), processor_time() - start


def processor_time():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def whole_processes(folder, words):
    row = table("`deltarule ndl train`, whole process", "cues", "events", "time", "weights", "peak memory beyond them")
    for name, size, count in (("trigrams", 3, 100_000), ("bigrams", 2, 300_000), ("bigrams", 2, 3_000_000)):
        events, out = write_events(folder / "long.tab.gz", words[:count], size), folder / "weights.nc"
        _, seconds, memory = in_fresh_process("-m", "deltarule", "ndl", "train", events, "--out", out, "--force")
        weights = out.stat().st_size
        row(name, f"{count:,}", duration(seconds), f"{weights / 1e6:.0f} MB", f"{(memory - weights) / 1e6:.0f} MB")
        out.unlink()


def training(folder, words):
    from pyndl import ndl

    import deltarule as dr

    row = table(
        "File to weights", "cues", "events", "outcomes x cues", "deltarule", "pyndl", "ratio", "largest difference"
    )
    for name, size in (("trigrams", 3), ("bigrams", 2)):
        for count in SIZES:
            path = write_events(folder / "events.tab.gz", words[:count], size)
            ours = min(timed(dr.ndl.train, path, cores=1)[1] for _ in range(3))
            theirs, seconds = timed(ndl.ndl, str(path), 0.1, (0.1, 0.1), n_jobs=1, n_outcomes_per_job=50)
            learnt = dr.ndl.train(path, cores=1)
            learnt -= theirs.sel(outcomes=learnt["outcomes"], cues=learnt["cues"]).to_numpy()
            gap = max(learnt.max(), -learnt.min())
            shape = " x ".join(f"{side:,}" for side in learnt.shape)
            row(name, f"{count:,}", shape, duration(ours), duration(seconds), f"{seconds / ours:.3g}x", f"{gap:.0e}")


def other_jobs(folder, words):
    import xarray as xr
    from pyndl import activation, preprocess, wh

    import deltarule as dr

    text, events = folder / "corpus.txt", write_events(folder / "few.tab.gz", words[:10_000], 3)
    text.write_text("\n".join(" ".join(words[first : first + 10]) for first in range(0, 50_000, 10)))
    weights, rng = dr.ndl.train(events), np.random.default_rng(0)
    vectors = {
        f"{kind}_vectors": xr.DataArray(
            rng.normal(0, 0.1, (weights.sizes[f"{kind}s"], 300)),
            {f"{kind}s": weights[f"{kind}s"], f"{kind}_vector_dimensions": list(map(str, range(300)))},
        )
        for kind in ("cue", "outcome")
    }

    def their_events():
        (folder / "theirs.tab.gz").unlink(missing_ok=True)
        preprocess.create_event_file(str(text), str(folder / "theirs.tab.gz"))

    jobs = {
        "50,000 words of text to events": (
            lambda: dr.ndl.events(text, folder / "ours.tab.gz", force=True),
            their_events,
        ),
        "activations of 10,000 events": (
            lambda: dr.ndl.activate(events, weights),
            lambda: activation.activation(str(events), weights),
        ),
        "Widrow-Hoff, 10,000 events, 300 by 300 dimensions": (
            lambda: dr.ndl.widrow_hoff(events, 0.01, **vectors),
            lambda: wh.wh(str(events), 0.01, n_jobs=1, **vectors),
        ),
    }
    row = table("Other jobs", "job", "deltarule", "pyndl", "ratio")
    for name, racers in jobs.items():
        ours, theirs = (min(timed(racer)[1] for _ in range(2)) for racer in racers)
        row(name, duration(ours), duration(theirs), f"{theirs / ours:.3g}x")


if __name__ == "__main__":
    use_cores(1)
    warnings.simplefilter("ignore", DeprecationWarning)
    with tempfile.TemporaryDirectory() as name:
        drawn = zipf_words(3_000_000, np.random.default_rng(0))
        whole_processes(Path(name), drawn)
        training(Path(name), drawn)
        other_jobs(Path(name), drawn)

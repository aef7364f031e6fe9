import gzip
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import deltarule as dr
from deltarule.core.progress import reporting_to

WORKED = [("a_b", "x"), ("a_c", "y"), ("b", "x_y"), ("a_b_c", "x")]
RATES = {"salience": 0.5, "learning_rate": 0.4, "extinction_rate": 0.2}
TEXT = "".join(f"{cues}\t{outcomes}\n" for cues, outcomes in WORKED)


def plain(events, cues, outcomes, salience, on, off, asymptote=1.0):
    weights = np.zeros((len(outcomes), len(cues)))
    for present, occurring, *count in events:
        x, y = np.array([list(present).count(cue) for cue in cues]), np.isin(outcomes, list(occurring))
        for _ in range(count[0] if count else 1):
            weights += np.outer(np.where(y, on, off) * (asymptote * y - weights @ x), salience * x)
    return weights


def random_events(count, cues, outcomes):
    rng = np.random.default_rng(0)
    return [
        ([f"c{at}" for at in rng.choice(cues, 3, replace=False)], [f"o{at}" for at in set(rng.choice(outcomes, 2))])
        for _ in range(count)
    ]


def written(tmp_path, content, name="events.tab"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def test_the_worked_example_and_its_continuation():
    weights = dr.ndl.train(WORKED, **RATES)
    assert weights.dims == ("outcomes", "cues")
    assert weights.to_numpy() == approx(np.array([[0.276, 0.456, 0.076], [0.14, 0.14, 0.14]]))
    assert dr.ndl.activate([("a_b", "x")], weights).to_numpy().ravel() == approx([0.732, 0.28])
    later = dr.ndl.train([("d_a", "z")], weights=weights.T, **RATES)
    expected = [[0.2484, 0.456, 0.076, -0.0276], [0.126, 0.14, 0.14, -0.014], [0.2, 0, 0, 0.2]]
    assert later.sel(outcomes=list("xyz"), cues=list("abcd")).to_numpy() == approx(np.array(expected))
    assert later.attrs["number_events"] == "4 | 1" and weights.sel(outcomes="x", cues="a") == approx(0.276)


events = st.tuples(
    st.lists(st.sampled_from("abc"), max_size=4), st.lists(st.sampled_from("stuvwxyz"), max_size=4), st.integers(0, 4)
)


@given(st.lists(events, max_size=12), st.floats(0, 1), st.sampled_from([None, 0.3]), st.floats(-2, 2))
def test_any_events_match_a_plain_loop(some, on, off, asymptote):
    some = [(["a"], ["s"], 1), *some]
    salience = {"a": 0.12, "b": 0.05, "c": 0.1}
    found = dr.ndl.train(some, salience, on, off, asymptote, remove_duplicates=False)
    cues, outcomes = found["cues"].to_numpy(), found["outcomes"].to_numpy()
    own = np.array([salience[cue] for cue in cues])
    assert found.to_numpy() == approx(plain(some, cues, outcomes, own, on, off or on, asymptote), abs=1e-12)


@pytest.mark.parametrize(("cues", "outcomes", "off"), [(150, 140, 0.1), (70, 400, 0.1), (70, 400, 0.05)])
def test_many_tiles_streamed_from_disk_match_a_plain_loop(monkeypatch, cues, outcomes, off):
    monkeypatch.setattr("deltarule.ndl.files._PIECE_EVENTS", 37)
    monkeypatch.setattr("deltarule.ndl.spool.MOST_IN_MEMORY", 5000)
    some, stages = random_events(400, cues, outcomes), []
    with reporting_to(lambda *stage: stages.append(stage)):
        found = dr.ndl.train(iter(some), extinction_rate=off, cores=2)
    expected = plain(some, found["cues"].to_numpy(), found["outcomes"].to_numpy(), 0.1, 0.1, off)
    np.testing.assert_allclose(found, expected, atol=1e-14)
    assert found.equals(dr.ndl.train(some, extinction_rate=off, cores=1)) and stages[-1] == ("Learning", 1, 1)
    halves = dr.ndl.train(some[200:], extinction_rate=off, weights=dr.ndl.train(some[:200], extinction_rate=off))
    xr.testing.assert_allclose(halves, found, atol=1e-14)
    kept = dr.ndl.train(some, extinction_rate=off, outcomes=found["outcomes"].to_numpy()[::3])
    xr.testing.assert_allclose(kept, found[::3], atol=1e-14)


def test_a_huge_frequency_takes_no_longer():
    assert dr.ndl.train([("a_b", "x", 10**15)]).to_numpy().ravel() == approx([0.5, 0.5])


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.rstrip(),
        gzip.compress(f"cues\toutcomes\n{TEXT}".encode()),
        "\n\nCues\tOutcomes\tFrequency\n" + TEXT.replace("\n", "\t1\n \n") + "q\tq\t0\n",
        ("\ufeffcues\toutcomes\n" + TEXT).replace("\n", " \t\t\r\n"),
        f"cues\toutcomes\n{TEXT}".encode("utf-16"),
        '"Word"\t"Outcomes"\t"Cues"\n' + "".join(f'"w"\t"{outcomes}"\t"{cues}"\n' for cues, outcomes in WORKED),
    ],
    ids=["no header", "no last line end", "gzip", "blank lines", "spreadsheet", "UTF-16", "from R"],
)
def test_files_as_people_save_them(tmp_path, content):
    assert dr.ndl.train(written(tmp_path, content), **RATES).equals(dr.ndl.train(WORKED, **RATES))


def test_tables_several_files_and_other_headers(tmp_path):
    table = pd.DataFrame(WORKED, columns=["Cues", "Outcomes"]).assign(Frequency=1.0)
    assert dr.ndl.train(table).equals(dr.ndl.train(WORKED))
    path = written(tmp_path, f"letters\twords\n{TEXT}")
    assert dr.ndl.train([path, path], header=True).equals(dr.ndl.train(WORKED * 2))
    joined = written(tmp_path, gzip.compress(f"cues\toutcomes\n{TEXT}".encode()) * 2)
    assert dr.ndl.train(joined).equals(dr.ndl.train(WORKED * 2))


def test_lines_are_counted_across_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("deltarule.ndl.files._PIECE_CHARACTERS", 7)
    assert dr.ndl.train(written(tmp_path, f"\n{TEXT}\n")).equals(dr.ndl.train(WORKED))
    with pytest.raises(dr.InputError, match="line 8:"):
        dr.ndl.train(written(tmp_path, f"\n\n{TEXT}\nbroken\n"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a\tx\n\nthe cat sat\n", {}, "line 3: found 1 column .* `dr.ndl.events`"),
        ("a\tx\t1\t2\n", {}, "line 1: found 4 columns"),
        ("a\tx\nb\ty\t1.5\n", {}, 'line 2: the frequency is "1.5"'),
        ("a\tx\n\nb_a_b\tx\n", {}, 'line 3: the cue "b" is there more than once'),
        ("a\tx\na_b_c\tx\n", {"salience": 1, "learning_rate": 0.9}, "line 2: this event corrects 2.7 times"),
        ("a_a_a\tx\n", {"salience": 0.5, "learning_rate": 0.5, "remove_duplicates": False}, "corrects 2.25 times"),
        ("cues\toutcomes\n", {}, "no events"),
        ("a\t\n", {}, "no outcomes"),
        ("a\tx\n", {"salience": {"b": 0.1}}, 'The cue "a" has no salience'),
        ("a\tx\n", {"learning_rate": float("nan")}, "learning_rate is nan"),
        ("a\tx\n", {"weights": xr.DataArray([[np.nan]], {"outcomes": ["x"], "cues": ["a"]})}, 'row "x"'),
        ("a\tx\n", {"weights": xr.DataArray([[1.0]])}, "expected numbers by outcomes and cues"),
        (gzip.compress(TEXT.encode() * 50)[:-12], {}, "cut short"),
    ],
    ids=range(13),
)
def test_bad_input(tmp_path, content, options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.ndl.train(written(tmp_path, content), **options)


def test_a_matrix_too_large_for_memory_is_refused_with_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr("deltarule.ndl.weights.measure_free_memory", lambda: 2e9)
    with pytest.raises(dr.InputError, match=r"20,000 outcomes by 20,000 cues needs 3\.2 GB .* 2\.0 GB is free"):
        dr.ndl.train(written(tmp_path, "".join(f"c{at}\to{at}\n" for at in range(20_000))))


def test_repeated_names_and_saliences_by_default():
    once = dr.ndl.train([("a_b_a", "x_x")], defaultdict(lambda: 0.5, b=0.2), remove_duplicates=True)
    assert once.to_numpy().ravel() == approx([0.05, 0.02])


def vectors(kind, rows):
    return xr.DataArray(list(rows.values()), {f"{kind}s": list(rows), f"{kind}_vector_dimensions": ["d1", "d2"]})


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        (["cue"], [[0.13, 0.36], [0.1, 0.2]]),
        (["outcome"], [[0.24, 0.1], [0.2, 0]]),
        (["cue", "outcome"], [[0.18, 0.46], [0.2, 0.4]]),
        ([], [[0.19, 0.1], [0.1, 0]]),
    ],
)
def test_widrow_hoff_s_worked_example(kinds, expected):
    rows = {"cue": {"a": [1, 2], "b": [0, 1]}, "outcome": {"x": [1, 0], "y": [0.5, 2]}}
    tables = {f"{kind}_vectors": vectors(kind, rows[kind]) for kind in kinds}
    both = [("a_b", "x"), ("a", "x_y")]
    assert dr.ndl.widrow_hoff(both, 0.1, **tables).to_numpy() == approx(np.array(expected))
    first = dr.ndl.widrow_hoff(both[:1], 0.1, **tables)
    assert dr.ndl.widrow_hoff(both[1:], 0.1, weights=first, **tables).to_numpy() == approx(np.array(expected))


@pytest.mark.parametrize("has_cue_vectors", [True, False])
def test_widrow_hoff_over_many_blocks_matches_a_plain_loop(has_cue_vectors):
    rng, some = np.random.default_rng(1), [(*event, 1 + at % 3) for at, event in enumerate(random_events(300, 9, 7))]
    inputs = pd.DataFrame(rng.normal(0, 0.4, (9, 5)) if has_cue_vectors else np.eye(9), [f"c{at}" for at in range(9)])
    targets = pd.DataFrame(rng.normal(size=(7, 70)), [f"o{at}" for at in range(7)])
    expected = np.zeros((70, inputs.shape[1]))
    for cues, outcomes, count in some:
        x, y = inputs.loc[cues].to_numpy().sum(axis=0), targets.loc[outcomes].to_numpy().sum(axis=0)
        for _ in range(count):
            expected += 0.05 * np.outer(y - expected @ x, x)
    found = dr.ndl.widrow_hoff(some, 0.05, cue_vectors=inputs if has_cue_vectors else None, outcome_vectors=targets)
    np.testing.assert_allclose(found if has_cue_vectors else found.sortby("cues"), expected, atol=1e-12)


def test_widrow_hoff_s_refusals():
    table = vectors("cue", {"a": [3, 4]})
    with pytest.raises(dr.InputError, match='Event 2: the cue "b" has no vector'):
        dr.ndl.widrow_hoff([("a", "x"), ("b", "x")], cue_vectors=table)
    with pytest.raises(dr.InputError, match=r"Event 1: this event corrects 2\.5 times"):
        dr.ndl.widrow_hoff([("a", "x")], 0.1, cue_vectors=table)


def test_the_equilibrium_is_where_slow_learning_settles(monkeypatch):
    monkeypatch.setattr("deltarule.ndl.files._PIECE_EVENTS", 2)
    some = [("a_c", "x", 8), ("a_c", "y", 2), ("c", "x", 3), ("c", "y", 7), ("p_q", "z", 5)]
    salience = {"a": 0.2, "c": 0.2, "p": 0.3, "q": 0.1}
    found = dr.ndl.equilibrium(some, salience, asymptote=2)
    assert found.to_numpy() / 2 == approx(np.array([[0.5, 0.3, 0, 0], [-0.5, 0.7, 0, 0], [0, 0, 0.75, 0.25]]))
    monkeypatch.undo()
    xr.testing.assert_allclose(dr.ndl.train(some * 10_000, salience, 0.001, asymptote=2), found, atol=0.005)


def test_predictions_summarise_the_activations():
    some = random_events(300, 40, 100)
    weights = dr.ndl.train(some)
    table, full = dr.ndl.predict(some, weights), dr.ndl.activate(some, weights).to_pandas()
    assert full[7].to_numpy() == approx(weights.sel(cues=some[6][0]).sum("cues").to_numpy())
    assert table["best"].tolist() == full.idxmax().tolist()
    assert table["activation"].tolist() == approx([full.loc[own, at + 1].sum() for at, (_, own) in enumerate(some)])
    assert table["correct"].tolist() == [best in own for best, (_, own) in zip(full.idxmax(), some, strict=True)]
    with pytest.raises(dr.InputError, match='Event 1: the weights have no cue "new"'):
        dr.ndl.activate([("c1_new", "o1")], weights)
    lenient = dr.ndl.activate([("c1_new", "other")], weights, ignore_missing_cues=True)
    assert lenient.to_numpy().ravel() == approx(weights.sel(cues="c1").to_numpy())


def test_the_commands_go_from_text_to_predictions(deltarule, tmp_path):
    written(tmp_path, "The cat sat.\n=1+1 THE dog\n", "corpus.txt")
    assert deltarule("ndl", "events", "corpus.txt", "--window", 1, "--lower-case", "--out", "e.tab.gz")[1].startswith(
        "Wrote 6 events"
    )
    assert "5 outcomes" in deltarule("ndl", "train", "e.tab.gz", "--out", "w.nc")[1]
    assert "--force" in deltarule("ndl", "train", "e.tab.gz", "--out", "w.nc")[2]
    assert deltarule("ndl", "train", "e.tab.gz", "--weights", "w.nc", "--out", "twice.nc")[0] == 0
    xr.testing.assert_allclose(dr.ndl.load("twice.nc"), dr.ndl.train(["e.tab.gz"] * 2))
    assert "100.0%" in deltarule("ndl", "activate", "e.tab.gz", "--weights", "twice.nc", "--out", "a.csv")[1]
    assert pd.read_csv("a.csv")["best"].tolist() == ["the", "cat", "sat.", "'=1+1", "the", "dog"]
    assert deltarule("ndl", "activate", "e.tab.gz", "--weights", "w.nc", "--out", "a.nc")[0] == 0
    assert dr.ndl.load("a.nc").shape == (5, 6)


def test_the_command_reads_vectors_and_solves_equilibria(deltarule, tmp_path):
    written(tmp_path, "a_b\tx\na\tx_y\n")
    written(tmp_path, "word,d1,d2\nx,1,0\ny,0.5,2\n", "meanings.csv")
    train = ("ndl", "train", "events.tab", "--force", "--out", "w.nc")
    assert deltarule(*train, "--outcome-vectors", "meanings.csv", "--learning-rate", 0.1)[0] == 0
    assert dr.ndl.load("w.nc").to_numpy() == approx(np.array([[0.24, 0.1], [0.2, 0]]))
    assert deltarule(*train, "--equilibrium", "--keep", written(tmp_path, "y\n", "keep.txt"))[0] == 0
    assert dr.ndl.load("w.nc").to_numpy().ravel() == approx([1, -1])
    assert "--learning-rate cannot be used" in deltarule(*train, "--equilibrium", "--learning-rate", 0.1)[2]


@pytest.mark.parametrize("more", [[], ["--weights", "corpus.txt"]])
def test_the_command_writes_nothing_after_bad_input(deltarule, tmp_path, more):
    corpus = written(tmp_path, "just some words\n", "corpus.txt")
    status, _, errors = deltarule("ndl", "train", "corpus.txt", "--out", "w.nc", *more)
    assert status == 2 and "corpus.txt" in errors and list(tmp_path.iterdir()) == [corpus]

"""Weight files are saved safely, and those of earlier releases open whole."""

import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import deltarule as dr

RELEASED = Path(__file__).parent / "released_weights.nc"


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("e.tab").write_text("a_ʃ\tx\na\ty\n", encoding="utf-8")


def test_weights_of_the_first_release_open_whole():
    weights = dr.ndl.load(RELEASED)
    expected = xr.DataArray([[0.0099, 0.01], [0.01, 0]], {"outcomes": ["x", "y"], "cues": ["a", "ʃ"]})
    xr.testing.assert_allclose(weights, expected)
    assert weights.attrs == dr.ndl.train("e.tab").attrs
    xr.testing.assert_allclose(dr.ndl.train("e.tab", weights=RELEASED), dr.ndl.train(["e.tab"] * 2))


@pytest.mark.parametrize(
    ("make", "source"),
    [
        (lambda: dr.ndl.train("e.tab"), "e.tab"),
        (lambda: dr.ndl.train("e.tab").sel(outcomes=["x"]), "e.tab"),
        (lambda: dr.ndl.train("e.tab", weights="w.nc"), "w.nc"),
        (lambda: dr.ndl.train("e.tab", weights=dr.ndl.load("w.nc")), "w.nc"),
        (lambda: dr.ndl.activate("e.tab", xr.load_dataarray("w.nc", engine="h5netcdf")), "w.nc"),
        (lambda: dr.ndl.equilibrium("e.tab", outcomes=Path("keep.txt")), "keep.txt"),
        (lambda: dr.ndl.widrow_hoff("e.tab", outcome_vectors="v.csv"), "v.csv"),
        (lambda: dr.ndl.predict("e.tab", "w.nc"), "e.tab"),
    ],
    ids=range(8),
)
def test_no_save_replaces_an_input(make, source):
    dr.ndl.save(dr.ndl.train("e.tab"), "w.nc")
    Path("keep.txt").write_text("x\n")
    Path("v.csv").write_text("word,d\nx,1\ny,2\n")
    Path("link").hardlink_to(source)
    before, result = Path(source).read_bytes(), make()
    save = dr.save_table if isinstance(result, pd.DataFrame) else dr.ndl.save
    for name in (source, "link"):
        with pytest.raises(dr.InputError, match="which they come from"):
            save(result, name, force=True)
    assert Path(source).read_bytes() == before


def test_saving_makes_no_copy_of_the_weights():
    dr.ndl.save(dr.ndl.train("e.tab"), "first.nc")  # so that the imports are done
    weights = xr.DataArray(np.ones((2000, 2000)), dims=["outcomes", "cues"])
    tracemalloc.start()
    dr.ndl.save(weights, "w.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights.nbytes / 4
    assert dr.ndl.load("w.nc").equals(weights)


def test_a_full_disk_gives_one_message():
    resource = pytest.importorskip("resource")
    Path("e.tab").write_text("".join(f"c{at}\to{at}\n" for at in range(200)))
    command = [sys.executable, "-m", "deltarule", "ndl", "train", "e.tab", "--out", "w.nc"]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40960,) * 2),
    )
    assert (done.returncode, done.stderr) == (2, "deltarule: Cannot write to w.nc: File too large.\n")
    assert [path.name for path in Path().iterdir()] == ["e.tab"]

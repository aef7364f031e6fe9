"""Kills, Ctrl-C, full disks, files held open and runs at once."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import deltarule as dr
from deltarule.files.drafts import finish_saving
from deltarule.files.netcdf import writing_netcdf
from deltarule.files.ownership import MANIFEST
from deltarule.files.saving import check_file, save_folder

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
OLD = {"a": b"old", "b": b"old", "c": b"old", "stale": b"old", "notes": b"mine"}
NEW = {"a": b"new", "b": b"new", "c": b"new", "notes": b"mine"}

KILLED_AT_MOVE = """
import os, sys
from pathlib import Path
from deltarule.files.saving import save_folder

def dying(move, moves=[]):
    def counted(*arguments):
        moves.append(arguments)
        if len(moves) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
        return move(*arguments)
    return counted

Path.replace, Path.rename = dying(Path.replace), dying(Path.rename)
save_folder(Path("out"), dict.fromkeys("abc", lambda path: path.write_text("new")) | {"stale": None}, True)
"""

# One process tries every size, since starting Python takes longer than a save.
FULL_DISKS = """
import os, resource, signal, sys
from pathlib import Path
import deltarule as dr
from deltarule.cli import run

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
Path("events.tab").write_text("".join(f"c{n}_c{n + 1}\\to{n % 50}\\n" for n in range(200)))
dr.save_table(dr.simulate("delta", "bandit", subjects=3, trials=20), "trials.csv")
command = [*sys.argv[1:], "--force"]
assert run(command) == 0
read_all = lambda: {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
before = read_all()
largest = max(len(content or "") for content in before.values())
for size in [0, 1, 500, *range(2000, largest, largest // 9), largest - 1]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    assert run(command) == 2, size
    assert read_all() == before, size
"""


def write(text):
    return partial(Path.write_text, data=text)


def read_all(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def save_new(out, **files):
    save_folder(out, dict.fromkeys("abc", write("new")) | {"stale": None} | files, True)


@pytest.fixture
def out(tmp_path):
    save_folder(tmp_path / "out", dict.fromkeys(["a", "b", "c", "stale"], write("old")), False)
    (tmp_path / "out" / "notes").write_text("mine")
    return tmp_path / "out"


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield partial(signal.raise_signal, signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@on_linux
@pytest.mark.parametrize("move", [1, 2, 3, 5])
def test_a_kill_leaves_the_old_set_or_the_new_one_and_its_draft_is_swept(out, move):
    assert subprocess.run([sys.executable, "-c", KILLED_AT_MOVE, str(move)], cwd=out.parent).returncode == -9
    assert list(out.glob(".deltarule-draft-*"))
    finish_saving(out)
    assert {name: text for name, text in read_all(out).items() if name[0] != "."} == (OLD if move == 1 else NEW)
    save_new(out)
    assert read_all(out) == NEW
    assert [path.name for path in out.glob(".*")] == [MANIFEST]


@pytest.mark.parametrize("force", [False, True])
def test_runs_at_once_never_mix_and_replace_only_by_force(tmp_path, force):
    def save(number):
        try:
            save_folder(tmp_path / "out", dict.fromkeys("abcdefgh", write(str(number))), force)
        except dr.InputError:
            return None
        return str(number).encode()

    with ThreadPoolExecutor(6) as threads:
        winners = set(filter(None, threads.map(save, range(6))))
    (kept,) = set(read_all(tmp_path / "out").values())
    assert kept in winners
    assert len(winners) == (6 if force else 1)


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize(
    "command", ["fit trials.csv --model delta --method map --no-report --out out", "ndl train events.tab --out out.nc"]
)
def test_a_full_disk_is_one_line_and_costs_nothing(tmp_path, command):
    arguments = [sys.executable, "-c", FULL_DISKS, *command.split()]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    lines = [line for line in result.stderr.splitlines() if not line.endswith("%")]
    assert len(lines) >= 12
    assert all(line.startswith("deltarule: Cannot write to out") for line in lines), lines


def test_a_file_held_open_is_named_before_anything_moves(out, monkeypatch):
    usual = Path.open

    def open_as_windows_would(path, mode="r", *arguments, **options):
        if path == out / "c" and mode != "rb":
            raise PermissionError(13, "Permission denied")
        return usual(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_as_windows_would)
        with pytest.raises(dr.InputError, match=r"c is open in another program.*Close it"):
            save_new(out)
    assert read_all(out) == OLD
    save_new(out)
    assert read_all(out) == NEW


def test_a_file_that_cannot_even_be_read_is_named(out, monkeypatch):
    usual = Path.open

    def open_unless_locked(path, *arguments, **options):
        if path == out / "c":
            raise PermissionError(13, "Permission denied", str(path))
        return usual(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_unless_locked)
    with pytest.raises(dr.InputError, match="c is open in another program"):
        save_new(out)


def test_a_file_opened_during_the_move_delays_the_rest(out, monkeypatch):
    usual = Path.replace

    def replace(path, target):
        if target.name == "b":
            raise PermissionError(13, "Permission denied", str(path), None, str(target))
        return usual(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        with pytest.raises(dr.InputError, match="b cannot be replaced"):
            save_new(out)
    finish_saving(out)
    assert read_all(out) == NEW


@pytest.mark.skipif(sys.platform != "win32", reason="other systems replace a file that is open")
def test_a_file_that_windows_holds_open_moves_once_it_is_closed(out):
    with (out / "b").open(), pytest.raises(dr.InputError, match="b cannot be replaced"):
        save_new(out)
    finish_saving(out)
    assert read_all(out) == NEW


def test_ctrl_c_leaves_the_old_set_while_writing_and_the_new_one_while_moving(out, ctrl_c, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        save_new(out, c=lambda _: ctrl_c())
    assert read_all(out) == OLD
    usual = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (ctrl_c(), usual(*paths)))
    with pytest.raises(KeyboardInterrupt):
        save_new(out)
    assert read_all(out) == NEW


def test_ctrl_c_within_hdf5_is_one_line(deltarule, ctrl_c, monkeypatch, tmp_path):
    from deltarule.files.netcdf import _ShieldedFile

    dr.save_table(dr.simulate("delta", "bandit", subjects=3, trials=20), "trials.csv")
    usual = _ShieldedFile.write
    monkeypatch.setattr(_ShieldedFile, "write", lambda *arguments: ctrl_c() or usual(*arguments))
    result = deltarule("fit", "trials.csv", "--model", "delta", "--method", "map", "--no-report", "--out", "out")
    assert result == (130, "", "deltarule: stopped. No result is left half written.\n")
    assert [path.name for path in tmp_path.iterdir()] == ["trials.csv"]


def test_a_result_that_was_edited_is_kept(out):
    (out / "stale").write_text("edited")
    save_new(out)
    assert read_all(out) == NEW | {"stale": b"edited"}
    (out / "a").write_text("edited")
    with pytest.raises(dr.InputError, match="has been changed"):
        save_new(out)


@pytest.mark.parametrize(("name", "message"), [("../a", "outside"), ("A", "same name"), ("x" * 300, "at most 255")])
def test_unusable_names_are_refused(out, name, message):
    with pytest.raises(dr.InputError, match=message):
        save_new(out, **{name: write("new")})
    assert read_all(out) == OLD


@on_linux
def test_a_pipe_is_not_replaced(tmp_path):
    import os

    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(dr.InputError, match="pipe; give"):
        check_file(tmp_path / "pipe", True)


def test_a_column_of_numbers_and_words_is_written(tmp_path):
    import pandas as pd

    dr.save_table(pd.DataFrame({"mixed": [1, "=A1", np.nan], "n": [1, 2, 3]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ['"mixed","n"', '"1",1', '"\'=A1",2', ",3"]


def test_hdf5_reads_back_what_it_was_kept_from_writing(tmp_path, ctrl_c):
    read_back = bytearray(b"?" * 8)
    with pytest.raises(KeyboardInterrupt), writing_netcdf(tmp_path / "a.nc") as file:
        file.write(b"abcd")
        ctrl_c()
        file.seek(2)
        file.write(b"XYZ")
        file.seek(0)
        file.readinto(read_back)
    assert (read_back, (tmp_path / "a.nc").read_bytes()) == (b"abXYZ\0\0\0", b"abcd")

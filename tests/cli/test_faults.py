"""Kills, full disks, runs at once, small memory and a home that cannot be written."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import deltarule as dr
from deltarule.core.atomic import finish_update, updating_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
FIT = ["fit", "trials.csv", "--model", "delta", "--method", "ml", "--no-report", "--out", "out"]

KILLED_AT_MOVE = """
import os, sys
from pathlib import Path
from deltarule.core.atomic import updating_folder

def dying(move, moves=[]):
    def counted(*arguments):
        moves.append(arguments)
        if len(moves) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
        return move(*arguments)
    return counted

Path.replace, Path.rename = dying(Path.replace), dying(Path.rename)
with updating_folder(Path("out"), True, outdated=[Path("out/stale")]) as draft:
    for name in "abc":
        (draft / name).write_text("new")
"""


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def in_a_process(arguments, first="", **environment):
    script = f"import resource, signal\n{first}\nimport deltarule.__main__"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=120)


@pytest.fixture
def trials(deltarule):
    dr.simulate("delta", "bandit", subjects=20, trials=100).to_csv("trials.csv", index=False)


@pytest.mark.parametrize("move", [1, 2, 3, 4])
def test_a_kill_leaves_the_old_set_or_the_new_one(tmp_path, move):
    old = {"a": b"old", "b": b"old", "c": b"old", "stale": b"old", "notes": b"mine"}
    (tmp_path / "out").mkdir()
    for name, content in old.items():
        (tmp_path / "out" / name).write_bytes(content)
    assert subprocess.run([sys.executable, "-c", KILLED_AT_MOVE, str(move)], cwd=tmp_path).returncode == -9
    finish_update(tmp_path / "out")
    found = {name: content for name, content in contents(tmp_path / "out").items() if not name.startswith(".draft")}
    assert found == (old if move == 1 else {"a": b"new", "b": b"new", "c": b"new", "notes": b"mine"})


@pytest.mark.parametrize("force", [False, True])
def test_runs_at_once_never_mix_and_replace_only_by_force(tmp_path, force):
    def write(number):
        try:
            with updating_folder(tmp_path / "out", force) as draft:
                for name in "abcdefgh":
                    (draft / name).write_text(str(number))
        except dr.InputError:
            return None
        return str(number).encode()

    with ThreadPoolExecutor(6) as threads:
        winners = set(filter(None, threads.map(write, range(6))))
    (kept,) = set(contents(tmp_path / "out").values())
    assert kept in winners
    assert len(winners) == (6 if force else 1)


@pytest.mark.parametrize("most_bytes", [500, 180_000])
def test_a_full_disk_is_a_message_and_costs_nothing(deltarule, trials, tmp_path, most_bytes):
    deltarule(*FIT, "--fix", "learning_rate=0.5")
    before = contents("out")
    limit = (
        f"signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, ({most_bytes},) * 2)"
    )
    result = in_a_process([*FIT, "--force"], limit, DELTARULE_CACHE=str(tmp_path / "cache"))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "Cannot write to out" in result.stderr
    assert contents("out") == before
    assert not list((tmp_path / "cache").glob(".draft*"))


def test_it_needs_no_home_folder(trials, tmp_path):
    home = str(tmp_path / "trials.csv" / "home")  # not even root can make a folder inside a file
    arguments = [
        "fit",
        "trials.csv",
        "--model",
        "delta",
        "--method",
        "nuts",
        "--draws",
        50,
        "--remedies",
        0,
        "--out",
        "out",
    ]
    result = in_a_process(arguments, HOME=home, XDG_CACHE_HOME=home, XDG_CONFIG_HOME=home, DELTARULE_CACHE="")
    assert result.returncode == 0, result.stderr
    assert len(dr.load("out").subjects) == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "--model", "delta", "--subjects", 10**6, "--trials", 10**6, "--out", "x.csv"], "the most"),
        (["recover", "--model", "delta", "--subjects", 10**7, "--out", "out"], "the most"),
        (
            [
                "fit",
                "trials.csv",
                "--model",
                "delta",
                "--method",
                "nuts",
                "--draws",
                10**6,
                "--chains",
                200,
                "--out",
                "out",
            ],
            "can hold",
        ),
        (["condition", "99999999999A+", "--out", "out"], "10,000,000"),
        (["curves", "--trials", 10**11, "--out", "x.png"], "trials"),
    ],
)
def test_work_past_a_limit_is_refused_within_a_gigabyte(trials, arguments, message):
    result = in_a_process(
        arguments, "resource.setrlimit(resource.RLIMIT_DATA, (10**9,) * 2)", ARROW_DEFAULT_MEMORY_POOL="system"
    )
    assert result.returncode == 2, result.stderr
    assert message in result.stderr
    assert os.listdir() == ["trials.csv"]  # noqa: PTH208

"""A full disk under the cache, small memory and a home that cannot be written."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import deltarule as dr

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
FIT = ["fit", "trials.csv", "--model", "delta", "--method", "ml", "--no-report", "--out", "out"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def in_a_process(arguments, first="", **environment):
    script = f"import resource, signal\n{first}\nimport deltarule.__main__"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=120)


@pytest.fixture
def trials(deltarule):
    dr.simulate("delta", "bandit", subjects=20, trials=100).to_csv("trials.csv", index=False)


def test_a_full_disk_is_a_message_and_costs_nothing(deltarule, trials, tmp_path):
    deltarule(*FIT, "--fix", "learning_rate=0.5")
    before = contents("out")
    limit = "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    result = in_a_process([*FIT, "--force"], limit, DELTARULE_CACHE=str(tmp_path / "cache"))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "Cannot write to out" in result.stderr
    assert contents("out") == before
    assert not list((tmp_path / "cache").glob(".draft*"))


@pytest.mark.slow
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


PAST_LIMITS = {
    f"simulate --model delta --subjects {10**6} --trials {10**6} --out x.csv": "the most",
    f"recover --model delta --subjects {10**7} --out out": "the most",
    f"fit trials.csv --model delta --method nuts --draws {10**6} --chains 200 --out out": "can hold",
    "condition 99999999999A+ --out out": "10,000,000",
    f"curves --trials {10**11} --out x.png": "trials",
}
WITHIN_A_GIGABYTE = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (10**9,) * 2)
from deltarule.cli import run
print([run(command.split()) for command in sys.argv[1:]])
"""


def test_work_past_a_limit_is_refused_within_a_gigabyte(trials):
    command = [sys.executable, "-c", WITHIN_A_GIGABYTE, *PAST_LIMITS]
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert result.stdout.strip() == str([2] * len(PAST_LIMITS)), result.stderr
    for expected, message in zip(PAST_LIMITS.values(), result.stderr.split("deltarule: ")[1:], strict=True):
        assert expected in message
    assert os.listdir() == ["trials.csv"]  # noqa: PTH208

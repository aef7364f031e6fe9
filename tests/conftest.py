import gc
import math
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run in several processes already, and idle BLAS threads would spin on their cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tmp_path_factory):
    """Tests start from an empty cache, which their processes share, and leave the user's alone."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DELTARULE_CACHE", str(folder / "kernels"))
        yield


def pytest_collection_finish():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with Ctrl-C ignored
    gc.freeze()  # or every full collection would walk the libraries and the thousands of tests
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("DELTARULE_REFERENCE_DATA")
    if not folder:
        pytest.skip("DELTARULE_REFERENCE_DATA does not name the folder of published data and golden values")
    return Path(folder)


@pytest.fixture
def deltarule(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and returns its status, output and errors."""
    from deltarule.cli import run

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("deltarule.cli.display._QUIET_SECONDS", math.inf)  # or a slow machine would show progress

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call

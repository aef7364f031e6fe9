import compileall
import gc
import io
import math
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run in several processes already, and idle BLAS threads would spin on their cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A process that a test starts on a full disk would leave bytecode that is cut short, and breaks later imports.
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"

# These have tests of figures, which all get drawn. Elsewhere a report is only a by-product.
_WITH_FIGURES = {"conditioning", "curves", "display", "grammar", "study"}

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
        patch.setattr("deltarule.core.cache.MOST_CACHED_FILES", math.inf)  # they compile more than a user's would keep
        yield


@pytest.fixture(scope="session")
def images():
    return {}


@pytest.fixture(autouse=True)
def each_kind_of_figure_once(request, images, monkeypatch):
    """A page's figure is always built, but laid out and rendered only if none with such parts was rendered before."""
    if request.path.parent.name in _WITH_FIGURES:
        return
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    class Canvas(FigureCanvasAgg):
        def print_png(self, target, **options):
            kind = frozenset(
                (type(part), axes.get_xscale()) for axes in self.figure.axes for part in axes.get_children()
            )
            if kind not in images:
                super().print_png(image := io.BytesIO(), **options)
                images[kind] = image.getvalue()
            target.write(images[kind])

    monkeypatch.setattr("deltarule.display.page.FigureCanvasAgg", Canvas)


@pytest.fixture
def saved(monkeypatch):
    """The results that commands would save. They are kept in memory, since their files take longer than a small fit."""
    from deltarule import Result

    results = []
    monkeypatch.setattr(Result, "save", lambda result, *_, **__: results.append(result))
    return results


def pytest_configure():
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)  # once, and not again in every process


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

import math

import numpy as np
import pytest
from scipy import special

from deltarule.engine import elementwise
from deltarule.engine.graph import node
from deltarule.engine.group import Layout
from deltarule.engine.ir import write_module
from deltarule.engine.kernels import emit_gradient_kernel, emit_trials_kernel
from deltarule.engine.recurrence import Recurrence
from deltarule.engine.running import Job, compile_kernel

NO_STATE = Recurrence({}, {}, (), {})
RNG = np.random.default_rng(0)
EDGES = np.array([0.0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 3, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e308, -1e308, 709.7])
WIDE = np.exp(RNG.uniform(-744, 709, 20_000))
SIGNED = RNG.choice([-1, 1], 20_000) * np.exp(RNG.uniform(-45, 3.5, 20_000))


def compiled(name, *arguments):
    inputs = tuple(node("input", key=at) for at in range(len(arguments)))
    kernel = compile_kernel(
        emit_trials_kernel, Layout(inputs, (), ()), NO_STATE, (elementwise.function(name)(*inputs),)
    )
    out = np.empty(len(arguments[0]))
    job = Job(np.array([0, 1]), np.array([0]), np.empty(0), np.empty(0))
    job.run(kernel, np.column_stack(arguments), out, len(out), len(out), 1)
    return out


def assert_within_ulps(found, expected, ulps):
    ordinary = np.isfinite(expected)
    np.testing.assert_array_equal(found[~ordinary], expected[~ordinary])
    assert np.max(np.abs(found[ordinary] - expected[ordinary]) / np.spacing(np.abs(expected[ordinary]))) <= ulps


@pytest.mark.parametrize(
    ("name", "reference", "points", "ulps"),
    [
        ("exp", np.exp, np.r_[RNG.uniform(-750, 712, 20_000), SIGNED], 2),
        ("expm1", np.expm1, np.r_[RNG.uniform(-50, 712, 20_000), SIGNED], 3),
        ("log", np.log, np.r_[WIDE, 1 + SIGNED], 2),
        ("log1p", np.log1p, np.r_[WIDE, SIGNED], 3),
        ("tanh", np.tanh, SIGNED, 4),
        ("erfc", np.vectorize(math.erfc), np.r_[RNG.uniform(-6, 28, 20_000), SIGNED], 6),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_functions_match_the_c_library(instructions, name, reference, points, ulps):
    x = np.r_[points, EDGES]
    with np.errstate(all="ignore"):
        assert_within_ulps(compiled(name, x), reference(x), ulps)


def test_the_scaled_error_function_holds_far_beyond_where_erfc_underflows(instructions):
    x = np.r_[np.linspace(0, 30, 20_000), np.geomspace(1e-9, 1e100, 2000)]
    assert_within_ulps(compiled("scaled_erfc", x), special.erfcx(x), 12)


def test_powers_match_the_c_library(instructions):
    edge_x, edge_y = (grid.ravel() for grid in np.meshgrid(EDGES, EDGES))
    x = np.r_[WIDE, np.abs(SIGNED), RNG.uniform(0.5, 2, 20_000), -RNG.uniform(0, 9, 500), edge_x]
    y = np.r_[RNG.uniform(-1, 1, 20_000), RNG.uniform(-15, 15, 40_000), RNG.integers(-9, 9, 500), edge_y]
    with np.errstate(all="ignore"):
        assert_within_ulps(compiled("power", x, y), np.power(x, y), 4)


def test_falling_exponential_matches_until_it_underflows(instructions):
    x = np.r_[RNG.uniform(-708, 0, 20_000), -np.abs(SIGNED), 0, -np.inf, np.nan, -800]
    assert_within_ulps(compiled("exp_falling", x), np.exp(x), 2)


def test_log_gamma_matches_scipy():
    x = np.exp(RNG.uniform(-30, 30, 5000))
    assert compiled("log_gamma", x) == pytest.approx(special.gammaln(x), rel=1e-14, abs=2e-14)


def test_kernels_compile_for_arm():
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    x, data = node("input", key=0), node("feed", key="data")
    score = sum(elementwise.function(name)(x * data) for name in ("exp", "log", "log1p", "tanh", "erfc"))
    text = write_module([emit_gradient_kernel(Layout((x,), (), (data,)), NO_STATE, score.apply("power", x), x, 8)])
    # With its own default code model, llvmlite on Windows would turn any target into ELF.
    machine = llvm.Target.from_triple("aarch64-apple-darwin").create_target_machine(codemodel="default")
    assembly = machine.emit_assembly(llvm.parse_assembly(text))
    assert "fmla.2d" in assembly
    assert {line.split()[1] for line in assembly.splitlines() if line.split()[:1] == ["bl"]} <= {
        "_malloc",
        "_free",
        "_log_double",
    }

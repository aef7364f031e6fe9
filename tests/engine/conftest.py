import llvmlite.binding as llvm
import pytest


@pytest.fixture(params=["this processor", *(pytest.param(name, marks=pytest.mark.slow) for name in ("AVX2", "SSE2"))])
def instructions(request, monkeypatch):
    """Generates code for each instruction set that this machine can run."""
    if request.param != "this processor":
        if not llvm.get_host_cpu_features().get(request.param.lower()):
            pytest.skip(f"this processor cannot run {request.param}")
        monkeypatch.setenv("DELTARULE_CPU", {"AVX2": "x86-64-v3", "SSE2": "x86-64"}[request.param])

"""Compiles the Stan programs beside this file, once each. CMDSTAN names CmdStan's folder, as conda-forge's sets it."""

import hashlib
import logging
import os
import sys
from pathlib import Path

import platformdirs


def compiled(name):
    """With Stan's and the C++ compiler's optimisations on, for this processor, and without range checks."""
    import cmdstanpy

    if "CMDSTAN" not in os.environ:
        sys.exit("Install CmdStan (micromamba create -n stan -c conda-forge cmdstan) and activate that environment.")
    logging.getLogger("cmdstanpy").disabled = True
    source = (Path(__file__).parent / "stan" / f"{name}.stan").read_text()
    folder = Path(platformdirs.user_cache_dir("deltarule-benchmarks"), hashlib.sha256(source.encode()).hexdigest()[:12])
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.stan").write_text(source)
        options = {"STAN_NO_RANGE_CHECKS": True, "STAN_CPP_OPTIMS": True, "CXXFLAGS_OPTIM": "-march=native"}
        cmdstanpy.compile_stan_file(folder / f"{name}.stan", stanc_options={"O1": True}, cpp_options=options)
    return cmdstanpy.CmdStanModel(exe_file=folder / name)

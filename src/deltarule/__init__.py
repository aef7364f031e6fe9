"""Error-driven learning models: write the rule once, then simulate and fit it in seconds."""

import importlib
from typing import Any

# Imported on first use, so that the command line starts at once.
_PUBLIC = {
    "study.comparison": ["compare"],
    "study.predictive": ["predictive_check"],
    "api": [
        "Likelihood",
        "fit",
        "interpret",
        "log_likelihood",
        "recover",
        "simulate",
        "variant",
    ],
    "conditioning": ["ConditioningTask", "condition", "equilibrium", "phenomena"],
    "core.errors": ["InputError"],
    "curves": [
        "best_rate",
        "curve_error",
        "curve_variance",
        "expected_curve",
        "learning_curve",
        "slot_machine",
        "stationary_variance",
    ],
    "data": ["Trials", "read"],
    "language.declarations": ["Column", "Param", "State", "smallest"],
    "language.distributions": [
        "Bernoulli",
        "Beta",
        "Exponential",
        "Gamma",
        "HalfCauchy",
        "HalfNormal",
        "LogNormal",
        "Normal",
        "Uniform",
        "Wiener",
    ],
    "language.maths": ["known", "logistic", "normal_cdf", "softmax", "softplus"],
    "language.model": ["Model", "Task"],
    "log_linear": ["gla_update", "sga_update"],
    "study.figures.checks": ["plot_check"],
    "curves.figures": ["plot_curves"],
    "study.figures.estimates": ["plot_comparison", "plot_contrasts", "plot_subjects"],
    "study.figures.recovery": ["plot_confusion", "plot_designs", "plot_recovery"],
    "study.page": ["write_report"],
    "study.fit": ["Fit", "load"],
}
_MODULES = ["grammar", "log_linear", "luce", "ndl", "rules", "tasks"]
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"deltarule.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("deltarule")
    if name not in _HOMES:
        raise AttributeError(f"deltarule has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"deltarule.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)

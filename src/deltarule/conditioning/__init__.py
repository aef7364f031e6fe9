"""Conditioning experiments: what a model learns from a design, and which classic effects it shows."""

from deltarule.catalogue.designs.task import ConditioningTask
from deltarule.conditioning.effects import phenomena
from deltarule.conditioning.equilibria import equilibrium
from deltarule.conditioning.experiment import compare_models, condition
from deltarule.conditioning.run import Run, Runs
from deltarule.conditioning.scorecard import Phenomena

__all__ = ["ConditioningTask", "Phenomena", "Run", "Runs", "compare_models", "condition", "equilibrium", "phenomena"]

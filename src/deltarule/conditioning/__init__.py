"""Conditioning experiments: designs, and what a model learns from them."""

from deltarule.conditioning.equilibria import equilibrium
from deltarule.conditioning.experiment import condition
from deltarule.conditioning.run import Run
from deltarule.conditioning.task import ConditioningTask

__all__ = ["ConditioningTask", "Run", "condition", "equilibrium"]

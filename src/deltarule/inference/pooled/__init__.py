"""Hierarchical fits: subjects are drawn from a Gaussian on the link scale, whose mean follows the formulas."""

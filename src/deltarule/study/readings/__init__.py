"""Asks the data whether the task is what the model takes it for, before a fit and after it."""

"""The tasks that come with deltarule."""

from deltarule.catalogue.bandit import Bandit

__all__ = ["Bandit"]

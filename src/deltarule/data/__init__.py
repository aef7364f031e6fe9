"""From files and tables to checked trials, in order."""

from deltarule.data.reader import read
from deltarule.data.trials import Trials

__all__ = ["Trials", "read"]

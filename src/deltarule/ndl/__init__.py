"""Naive discriminative learning: the Rescorla-Wagner rule on a corpus, with pyndl's files."""

from deltarule.ndl.activations import activate, predict
from deltarule.ndl.corpus import events
from deltarule.ndl.equilibria import equilibrium
from deltarule.ndl.learning import train
from deltarule.ndl.vectors import widrow_hoff
from deltarule.ndl.weights import load, save
from deltarule.ndl.words import EventFile

__all__ = ["EventFile", "activate", "equilibrium", "events", "load", "predict", "save", "train", "widrow_hoff"]

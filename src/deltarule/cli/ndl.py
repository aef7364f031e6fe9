"""`deltarule ndl`."""

from cyclopts import App

app = App(name="ndl", help="Naive discriminative learning: Rescorla-Wagner on a corpus.")

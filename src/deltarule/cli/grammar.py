"""`deltarule grammar`."""

from cyclopts import App

app = App(name="grammar", help="Fit, learn and evaluate constraint grammars.")

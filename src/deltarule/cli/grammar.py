"""`deltarule grammar`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from deltarule.cli.options import Repeated, values
from deltarule.core.errors import InputError
from deltarule.files.saving import check_folder

app = App(name="grammar", help="Fit, learn and evaluate constraint grammars.")


@Parameter(name="*", group="Results")
@dataclass(frozen=True)
class Output:
    out: Path
    """The folder for the results."""
    force: bool = False
    """Replace results that are already in the folder."""
    no_report: bool = False
    """Write only the tables."""

    def check(self, *sources: str | Path | None) -> None:
        """Refuse the folder before any long work. Of the `sources`, those that name files are the inputs."""
        inputs = [Path(source) for source in sources if source]
        check_folder(self.out, ["weights.csv", "predictions.csv", "statistics.csv"], self.force, inputs)

    def deliver(self, grammar: Any) -> None:
        grammar.save(self.out, self.force, report=not self.no_report)
        print(f"{grammar.summary()}\n\nResults are in {self.out}")


@Parameter(name="*", group="The weights")
@dataclass(frozen=True)
class Fitting:
    prior_sd: str | None = None
    """The standard deviation of a Gaussian prior, or a file whose rows give a constraint's name, mean and that."""
    prior_variance: str | None = None
    """The same, for a figure or a file that gives variances."""
    prior_mean: float | None = None
    """The prior's mean; by default 0."""
    allow_negative: bool = False
    """Let weights go below 0."""
    starts: int = 20
    """With hidden structure, how many random points to start from."""
    seed: int = 0
    """The same seed gives the same starts."""

    def fit(self, tableaux: object) -> Any:
        from deltarule import grammar

        widths: dict[str, Any] = {
            "prior_sd": _number_or_file(self.prior_sd),
            "prior_variance": _number_or_file(self.prior_variance),
        }
        return grammar.fit(tableaux, **vars(self) | widths)


@Parameter(name="*", group="The learner")
@dataclass(frozen=True)
class Learner:
    rule: str = "symmetric"
    """symmetric (the GLA), sga, magri, edcd, demotion_only, or another of Praat's update rules."""
    data: int = 400_000
    """How many data each run hears."""
    runs: int = 1
    """How many independent learners."""
    plasticity: float = 1.0
    """The size of a step in the first stage."""
    stages: int = 4
    """How many stages share the data."""
    decrement: float = 0.1
    """Each stage multiplies the plasticity by this."""
    plasticity_noise: float = 0.1
    """The standard deviation of a step's size, as a share of it."""
    chews: int = 1
    """How many times in a row each datum is learnt from."""
    nonnegative: bool = False
    """Raise a negative weight to 0 after each update."""
    parsing: Literal["best", "sampled", "fresh_noise", "overt"] | None = None
    """How hidden structure is assigned; by default sampled under MaxEnt, and otherwise best."""


@Parameter(name="*", group="Evaluation")
@dataclass(frozen=True)
class Evaluating:
    theory: str | None = None
    """ot, stochastic_ot, hg, noisy_hg, maxent, linear_ot, positive_hg, exponential_hg or exponential_maxent."""
    noise: float | None = None
    """The standard deviation of the evaluation noise; by default the theory's usual one."""
    samples: int | None = None
    """Evaluations of each input whose probabilities have no formula; by default up to 100,000."""
    seed: int = 0
    """The same seed gives the same result."""
    cores: int | None = None
    """How many to use; by default, all."""


Column = Annotated[int | None, Parameter(help="Which column of a Praat Distributions file has the frequencies.")]
Sources = Annotated[
    list[Path], Parameter(help="An OTSoft, CSV, Excel or HGR file, or a Praat grammar with its frequencies.")
]
_FITTING, _LEARNER, _EVALUATING = Fitting(), Learner(), Evaluating()


@app.command
def fit(tableaux: Sources, /, *, output: Output, fitting: Fitting = _FITTING, column: Column = None) -> None:
    """Find the MaxEnt weights that fit the frequencies best."""
    from deltarule import grammar

    output.check(*tableaux, fitting.prior_sd, fitting.prior_variance)
    output.deliver(fitting.fit(grammar.read(tableaux, column)))


@app.command
def learn(
    tableaux: Sources,
    /,
    *,
    output: Output,
    evaluating: Evaluating = _EVALUATING,
    learner: Learner = _LEARNER,
    initial: Repeated = None,
    fixed: Repeated = None,
    column: Column = None,
) -> None:
    """Learn one datum at a time, by the Gradual Learning Algorithm or its relatives. The defaults are Praat's.

    Args:
        initial: Where to start: a number, a file of weights, or NAME=VALUE for each of some constraints.
        fixed: A ranking to keep, in quotes, such as "Max >> Dep". Repeat it for several.
    """
    from deltarule import grammar

    output.check(*tableaux, *initial or ())
    is_single = initial and len(initial) == 1 and ("=" not in initial[0] or Path(initial[0]).is_file())
    start = _number_or_file(initial[0]) if initial and is_single else _named("--initial", initial)
    settings = vars(evaluating) | vars(learner)
    output.deliver(grammar.learn(grammar.read(tableaux, column), initial=start, fixed=fixed, **settings))


@app.command
def predict(
    tableaux: Sources,
    /,
    *,
    output: Output,
    weights: Path | None = None,
    weight: Repeated = None,
    evaluating: Evaluating = _EVALUATING,
    temperature: float = 1.0,
    column: Column = None,
) -> None:
    """Give each candidate's probability under a grammar.

    Args:
        weights: A weights.csv from fit or learn, or a Praat grammar. By default, the tableaux's own Praat file.
        weight: NAME=VALUE for each constraint, in place of a file.
        temperature: Under MaxEnt, divide the weights by this.
    """
    from deltarule import grammar

    if weights and weight:
        raise InputError("Give the weights once: as a file with --weights, or each with --weight.")
    output.check(*tableaux, weights)
    given = weights or _named("--weight", weight)
    output.deliver(grammar.predict(grammar.read(tableaux, column), given, temperature=temperature, **vars(evaluating)))


@app.command
def convert(tableaux: Sources, /, *, out: Path, force: bool = False, column: Column = None) -> None:
    """Write tableaux for another program.

    Args:
        out: A name that ends in .txt (OTSoft), .csv (maxent.ot), .OTGrammar or .Collection (Praat).
        force: Replace a file that is already there.
    """
    from deltarule import grammar

    found = grammar.read(tableaux, column)
    print("\n".join([repr(found), *(f"Wrote {path}" for path in found.save(out, force))]))
    for note in found.notes:
        print(f"! {note}")
    if found.stored and out.suffix.lower() in (".txt", ".csv"):
        print("! A table holds no ranking values, plasticities or fixed rankings; those stay in the Praat file.")


@app.command
def rank(tableaux: Sources, /, *, most_frequent: bool = False, column: Column = None) -> None:
    """Find a ranking that picks every winner, by Recursive Constraint Demotion.

    Args:
        most_frequent: Where an input has several attested outputs, take the most frequent.
    """
    from deltarule import grammar

    print(grammar.rank(grammar.read(tableaux, column), most_frequent).summary())


@app.command
def compare(tableaux: list[Path], /, *, fitting: Fitting = _FITTING) -> None:
    """Compare MaxEnt grammars by AIC, AICc and BIC, and test those that are nested.

    Args:
        tableaux: A file for each grammar, with the same candidates and frequencies.
    """
    from contextlib import suppress
    from itertools import permutations

    from deltarule import grammar

    fits = [fitting.fit(path) for path in tableaux]
    _print(grammar.compare(fits))
    for smaller, larger in permutations(fits, 2):
        with suppress(InputError):  # not nested
            test = grammar.likelihood_ratio_test(smaller, larger)
            print(f"\n{larger.tableaux.name} against {smaller.tableaux.name}: {test.summary()}")


@app.command
def cross_validate(
    tableaux: Sources,
    /,
    *,
    prior_sd: list[float] | None = None,
    prior_mean: list[float] | None = None,
    folds: int = 10,
    hold_out: Literal["inputs", "tokens"] = "inputs",
    allow_negative: bool = False,
    seed: int = 0,
    column: Column = None,
) -> None:
    """Choose a MaxEnt prior by how well it predicts data that the fit did not see.

    Args:
        prior_sd: A standard deviation to try; repeat it for several. By default, seven from 0.1 to 100.
        prior_mean: A mean to try; by default 0.
        folds: How many parts to split the data into.
        hold_out: Whole inputs test new words; tokens are dealt out at random, as maxent.ot does.
        allow_negative: Let weights go below 0.
        seed: The same seed gives the same folds.
    """
    from deltarule import grammar

    grid = {name: given for name, given in (("prior_sd", prior_sd), ("prior_mean", prior_mean)) if given}
    found = grammar.read(tableaux, column)
    table = grammar.cross_validate(
        found, **grid, folds=folds, hold_out=hold_out, allow_negative=allow_negative, seed=seed
    )
    _print(table.set_index("prior_mean"))


def _print(table: Any) -> None:
    from deltarule.display.text import align_columns
    from deltarule.grammar.text import shown

    print(align_columns(shown(table)))


def _number_or_file(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _named(option: str, given: list[str] | None) -> dict[str, Any] | None:
    """NAME=VALUE, where the name may itself hold an equals sign."""
    escaped = [text.replace("=", "\0", max(text.count("=") - 1, 0)) for text in given or ()]
    return {name.replace("\0", "="): value for name, value in values(option, escaped).items()} or None

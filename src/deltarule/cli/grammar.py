"""`deltarule grammar`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from deltarule.cli.options import Repeated
from deltarule.core.errors import InputError
from deltarule.files.saving import check_folder

if TYPE_CHECKING:
    import pandas as pd

    from deltarule.grammar import Grammar, MaxEntFit, Tableaux

app = App(name="grammar", help="Fit, learn and evaluate constraint grammars.")


@Parameter(name="*", group="Results")
@dataclass(frozen=True)
class GrammarOutput:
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

    def deliver(self, grammar: "Grammar") -> None:
        grammar.save(self.out, self.force, report=not self.no_report)
        print(f"{grammar.summary()}\n\nResults are in {self.out}")


@Parameter(name="*", group="The weights")
@dataclass(frozen=True)
class MaxEntOptions:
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

    def fit(self, tableaux: object) -> "MaxEntFit":
        import deltarule as dr

        widths: dict[str, Any] = {
            "prior_sd": _parse_number(self.prior_sd),
            "prior_variance": _parse_number(self.prior_variance),
        }
        return dr.grammar.fit(tableaux, **vars(self) | widths)


@Parameter(name="*", group="The learner")
@dataclass(frozen=True)
class LearnerOptions:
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
class EvaluationOptions:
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


@Parameter(name="*", group="Reading the tableaux")
@dataclass(frozen=True)
class TableauOptions:
    column: int | None = None
    """Which column of a Praat Distributions file has the frequencies."""
    sheet: str | None = None
    """The name of the workbook's sheet, if several hold tableaux."""
    sign: Literal["positive", "negative"] | None = None
    """How a violation is written. By default positive, unless a table has only negative numbers."""

    def read(self, paths: list[Path]) -> "Tableaux":
        import deltarule as dr

        return dr.grammar.read(paths, self.column, sheet=self.sheet, sign=self.sign)


Sources = Annotated[
    list[Path], Parameter(help="An OTSoft, CSV, Excel or HGR file, or a Praat grammar with its frequencies.")
]


@app.command
def fit(
    tableaux: Sources,
    /,
    *,
    output: GrammarOutput,
    fitting: MaxEntOptions = MaxEntOptions(),
    reading: TableauOptions = TableauOptions(),
) -> None:
    """Find the MaxEnt weights that fit the frequencies best."""

    output.check(*tableaux, fitting.prior_sd, fitting.prior_variance)
    output.deliver(fitting.fit(reading.read(tableaux)))


@app.command
def learn(
    tableaux: Sources,
    /,
    *,
    output: GrammarOutput,
    evaluating: EvaluationOptions = EvaluationOptions(),
    learner: LearnerOptions = LearnerOptions(),
    initial: Repeated = None,
    fixed: Repeated = None,
    reading: TableauOptions = TableauOptions(),
) -> None:
    """Learn one datum at a time, by the Gradual Learning Algorithm or its relatives. The defaults are Praat's.

    Args:
        initial: Where to start: a number, a file of weights, or NAME=VALUE for each of some constraints.
        fixed: A ranking to keep, in quotes, such as "Max >> Dep". Repeat it for several.
    """
    import deltarule as dr

    output.check(*tableaux, *initial or ())
    is_single = initial and len(initial) == 1 and ("=" not in initial[0] or Path(initial[0]).is_file())
    start = _parse_number(initial[0]) if initial and is_single else _parse_weights("--initial", initial)
    settings = vars(evaluating) | vars(learner)
    output.deliver(dr.grammar.learn(reading.read(tableaux), initial=start, fixed=fixed, **settings))


@app.command
def predict(
    tableaux: Sources,
    /,
    *,
    output: GrammarOutput,
    weights: Path | None = None,
    weight: Repeated = None,
    evaluating: EvaluationOptions = EvaluationOptions(),
    temperature: float = 1.0,
    reading: TableauOptions = TableauOptions(),
) -> None:
    """Give each candidate's probability under a grammar.

    Args:
        weights: A weights.csv from fit or learn, or a Praat grammar. By default, the tableaux's own Praat file.
        weight: NAME=VALUE for each constraint, in place of a file.
        temperature: Under MaxEnt, divide the weights by this.
    """
    import deltarule as dr

    if weights and weight:
        raise InputError("Give the weights once: as a file with --weights, or each with --weight.")
    output.check(*tableaux, weights)
    given = weights or _parse_weights("--weight", weight)
    output.deliver(dr.grammar.predict(reading.read(tableaux), given, temperature=temperature, **vars(evaluating)))


@app.command
def convert(
    tableaux: Sources, /, *, out: Path, force: bool = False, reading: TableauOptions = TableauOptions()
) -> None:
    """Write tableaux for another program.

    Args:
        out: A name that ends in .txt (OTSoft), .csv (maxent.ot), .OTGrammar or .Collection (Praat).
        force: Replace a file that is already there.
    """

    source = reading.read(tableaux)
    print("\n".join([repr(source), *(f"Wrote {path}" for path in source.save(out, force))]))
    _print_notes(source)
    if source.stored and out.suffix.lower() in (".txt", ".csv"):
        print("! A table holds no ranking values, plasticities or fixed rankings; those stay in the Praat file.")


@app.command
def rank(tableaux: Sources, /, *, most_frequent: bool = False, reading: TableauOptions = TableauOptions()) -> None:
    """Find a ranking that picks every winner, by Recursive Constraint Demotion.

    Args:
        most_frequent: Where an input has several attested outputs, take the most frequent.
    """
    import deltarule as dr

    print(dr.grammar.rank(reading.read(tableaux), most_frequent).summary())


@app.command
def compare(
    tableaux: list[Path], /, *, fitting: MaxEntOptions = MaxEntOptions(), reading: TableauOptions = TableauOptions()
) -> None:
    """Compare MaxEnt grammars by AIC, AICc and BIC, and test those that are nested.

    Args:
        tableaux: A file for each grammar, with the same candidates and frequencies.
    """
    import deltarule as dr

    fits = [fitting.fit(reading.read([path])) for path in tableaux]
    _print_table(dr.grammar.compare(fits).reset_index())
    for (smaller, larger), test in dr.grammar.likelihood_ratio_tests(fits).items():
        print(f"\n{larger} against {smaller}: {test.summary()}")
    _print_notes(*(fit.tableaux for fit in fits))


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
    reading: TableauOptions = TableauOptions(),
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
    import deltarule as dr

    grid: dict[str, Any] = {"prior_sd": prior_sd, "prior_mean": prior_mean}
    source = reading.read(tableaux)
    table = dr.grammar.cross_validate(
        source,
        **{name: tried for name, tried in grid.items() if tried},
        folds=folds,
        hold_out=hold_out,
        allow_negative=allow_negative,
        seed=seed,
    )
    _print_table(table)
    _print_notes(source)


def _print_notes(*sources: "Tableaux") -> None:
    for note in dict.fromkeys(note for source in sources for note in source.notes):
        print(f"! {note}")


def _print_table(table: "pd.DataFrame") -> None:
    print(table.to_string(index=False, float_format="{:z.3f}".format, na_rep=""))


def _parse_number(text: str | None) -> float | str | None:
    """Anything else stays as it is: a file's name, or a slip for the library to explain."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _parse_weights(option: str, given: list[str] | None) -> dict[str, Any] | None:
    """NAME=VALUE, where the name may itself hold an equals sign."""
    weights: dict[str, float | str | None] = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name:
            raise InputError(f'{option} takes NAME=VALUE, and got "{text}".')
        if name in weights:
            raise InputError(f"{option} names {name} twice. Give it one value.")
        weights[name] = _parse_number(value)
    return weights or None

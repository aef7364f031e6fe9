"""Online learning: the Gradual Learning Algorithm, stochastic gradient ascent and their relatives."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, check_whole, pluralise
from deltarule.core.numbers import check_array, check_number
from deltarule.files.inputs import note_input, recording_inputs
from deltarule.grammar.evaluation import Evaluation, MonteCarlo, check_sampling, evaluate
from deltarule.grammar.files.reading import read
from deltarule.grammar.files.values import read_weights
from deltarule.grammar.results import Grammar
from deltarule.grammar.stored import StoredGrammar, find_cycle
from deltarule.grammar.tableaux import Tableaux
from deltarule.grammar.theories import THEORIES, find_theory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from deltarule.display.page import Page
    from deltarule.grammar.online.running import LearningRecord

# A weight is still moving if it goes one way in all parts of the last stage, barely slows, and outruns its noise.
_PARTS, _LEAST_PACE, _LEAST_DRIFT = 8, 0.7, 10


@dataclass(frozen=True)
class LearnerSettings:
    """The arguments of `learn` that shaped the runs."""

    data: int
    runs: int
    rule: str
    plasticity: float
    stages: int
    decrement: float
    plasticity_noise: float
    chews: int
    nonnegative: bool
    parsing: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Learning(Grammar):
    """With several runs, `weights` and `history` are means over them, and so are the predictions of their grammars.

    Attributes:
        start: The grammar before any data.
        settings: The schedule and the rule.
        record: Every run's weights and errors, now and then.
        sampling: The seed, and how probabilities that have no formula are sampled.

    Example:
        >>> rows = [["pat", "pat", 75, 0, 1], ["pat", "pa", 25, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "NoCoda"])
        >>> dr.grammar.learn(table, data=1000).history.iloc[0].to_dict()
        {'Max': 100.0, 'NoCoda': 100.0}
    """

    start: StoredGrammar
    settings: LearnerSettings
    record: LearningRecord
    sampling: MonteCarlo

    @property
    def title(self) -> str:
        return f"{self.theory.title}, learnt online"

    @cached_property
    def evaluation(self) -> Evaluation:
        return evaluate(self.tableaux, self.theory, self.noise, self.record.weights[:, -1].copy(), self.sampling)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A column for each constraint, and a row now and then, indexed by the number of data heard so far."""
        moments = pd.Index(self.record.moments, name="data")
        return pd.DataFrame(self.record.weights.mean(axis=0), moments, list(self.tableaux.constraints))

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The history in long form, with its spread: the `sd` over runs, and the range that holds 95% of them."""
        table = self.history.rename_axis(columns="constraint").stack().rename("weight").reset_index()
        return table.assign(**{name: values.ravel() for name, values in _measure_spread(self.record.weights).items()})

    @cached_property
    def errors(self) -> pd.Series:
        """The share of data that the learner got wrong, in the stretch that ends at each row of the history."""
        shares = self.record.errors.mean(axis=0)[1:] / np.diff(self.record.moments)
        return pd.Series(shares, self.history.index[1:], name="error_rate")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: how well its grammar fits, and its final weights."""
        scores = pd.DataFrame([self._score(logs) for logs in self.evaluation.logs])
        weights = pd.DataFrame(self.record.weights[:, -1], columns=list(self.tableaux.constraints))
        return pd.concat([scores, weights], axis=1).set_axis(pd.RangeIndex(1, len(scores) + 1, name="run"))

    @property
    def estimates(self) -> pd.DataFrame:
        table = super().estimates
        return table.assign(**_measure_spread(self.record.weights[:, -1])) if len(self.record.weights) > 1 else table

    @property
    def description(self) -> list[str]:
        used = self.settings
        last = used.plasticity * used.decrement ** (used.stages - 1)
        parts = [
            f"{pluralise(used.runs, 'run')} of {used.data:,} data in {pluralise(used.stages, 'stage')}",
            f"plasticity {used.plasticity:g}" + ("" if last == used.plasticity else f" to {last:g}"),
            f'rule "{used.rule}"',
        ]
        extras = {
            f"{used.chews} chews": used.chews > 1,
            "no negative weights": used.nonnegative,
            f'parsing "{used.parsing}"': used.parsing,
            pluralise(len(self.start.fixed), "fixed ranking"): self.start.fixed,
            f"leak {self.start.leak:g}": self.start.leak,
        }
        parts += [text for text, applies in extras.items() if applies]
        return [*super().description, ", ".join([*parts, f"seed {self.sampling.seed}"])]

    @property
    def warnings(self) -> tuple[str, ...]:
        """Also says when the weights were still moving one way, by far more than chance would take them."""
        warnings, weights, moments = list(super().warnings), self.record.weights, self.record.moments
        stage = self.settings.data / self.settings.stages
        marks = moments.searchsorted(moments[-1] - stage * np.linspace(1, 0, _PARTS + 1))
        moves = np.diff(weights[:, marks], axis=1)
        late, early = moves[:, _PARTS // 2 :].sum(axis=1), moves[:, : _PARTS // 2].sum(axis=1)
        steady = (np.abs(np.sign(moves).sum(axis=1)) == _PARTS) & (np.abs(late) > _LEAST_PACE * np.abs(early))
        if (steady & (np.abs(late) > _LEAST_DRIFT * moves.std(axis=1))).any(axis=1).mean() > 0.5:
            warnings.append(
                f"Some {self.theory.number}s were still moving steadily when the data ended, so their sizes depend on "
                "the schedule. This learner may never settle on these data: judge it by its predictions."
            )
        return tuple(warnings)

    def tables(self) -> dict[str, pd.DataFrame | None]:
        history = pd.concat([self.history.index.to_series(), self.history], axis=1).reset_index(drop=True)
        runs = pd.concat([self.runs.index.to_series(), self.runs], axis=1).reset_index(drop=True)
        return super().tables() | {"history": history, "curves": self.curves, "runs": runs}

    def plot(self, path: str | os.PathLike[str] | None = None, *, force: bool = False) -> Figure:
        """A Matplotlib figure of the learning curves.

        Args:
            path: A .png, .svg or .pdf file to save it in. An earlier figure of that name is replaced.
            force: Replace any other file of that name too.
        """
        from deltarule.grammar.figures import plot_learning

        with recording_inputs():
            note_input(*self.inputs)
            return plot_learning(self, path, force)

    @property
    def _stored(self) -> StoredGrammar:
        return replace(self.start, weights=self.values, disharmonies=self.values)

    def _build_page(self) -> Page:
        from deltarule.grammar.page import build_page

        return build_page(self, learning=self)


@recording_inputs()
def learn(
    tableaux: Any,
    theory: str | None = None,
    data: int = 400_000,
    seed: int = 0,
    *,
    runs: int = 1,
    rule: str = "symmetric",
    noise: float | None = None,
    initial: Any = None,
    plasticity: float = 1.0,
    stages: int = 4,
    decrement: float = 0.1,
    plasticity_noise: float = 0.1,
    chews: int = 1,
    fixed: Iterable[Any] | str | None = None,
    nonnegative: bool = False,
    parsing: str | None = None,
    samples: int | None = None,
    cores: int | None = None,
) -> Learning:
    """Learn from data drawn one at a time, by their frequencies (Boersma & Hayes, 2001). The defaults are Praat's.

    Args:
        tableaux: A file, a table, a list of them, or what `read` returned.
        theory: By default a Praat file's own, and otherwise "stochastic_ot".
        data: How many each run hears, shared equally among the stages.
        seed: The same seed gives the same result, on any number of cores.
        runs: How many independent learners.
        rule: "symmetric" is the GLA, "sga" uses MaxEnt's expected violations, and "magri" is the calibrated rule.
        noise: The standard deviation of the evaluation noise; by default the theory's usual one.
        initial: A number, or one for each constraint. By default a Praat file's own, and otherwise 100, or 0 under
            MaxEnt and Exponential HG.
        plasticity: The size of a step in the first stage.
        stages: How many stages share the data.
        decrement: Each later stage multiplies the plasticity by this.
        plasticity_noise: The standard deviation of a step's size, as a share of it.
        chews: How many times in a row each datum is learnt from.
        fixed: Rankings to restore after each update, such as ["Max >> Dep"], besides a Praat file's own.
        nonnegative: Raise a negative weight to 0 after each update, as OTSoft does.
        parsing: For hidden structure: "best", "sampled" (the default under MaxEnt), "fresh_noise" or "overt".
        samples: For each input whose predictions need sampling.
        cores: How many to use; by default, all.

    Returns:
        The final grammar with its predictions, and the `history` that led to it.

    Example:
        >>> rows = [["pat", "pat", 75, 0, 1], ["pat", "pa", 25, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "NoCoda"])
        >>> dr.grammar.learn(table, "stochastic_ot").predictions["predicted"].round(2).tolist()
        [0.75, 0.25]
    """
    sampling, tableaux = check_sampling(samples, seed, cores), read(tableaux)
    tableaux.require_data()
    from deltarule.grammar.online import running

    start = replace(_build_start(tableaux, theory, initial), fixed=running.parse_fixed(fixed or (), tableaux))
    rule, parsing = running.find_rule(rule), running.choose_parsing(parsing, start.theory, tableaux)
    noise = start.theory.check_noise(noise)
    schedule = running.build_schedule(data, stages, plasticity, decrement, chews, parsing)
    update_rule = running.build_rule(rule, start, plasticity_noise, nonnegative)
    record = running.run_learners(tableaux, start, noise, update_rule, schedule, runs, sampling.seed, sampling.cores)
    settings = LearnerSettings(
        data, runs, rule, plasticity, stages, decrement, plasticity_noise, chews, bool(nonnegative), parsing
    )
    return Learning(
        tableaux, start.theory, noise, record.weights[:, -1].mean(axis=0), start, settings, record, sampling
    )


def update(
    weights: Any,
    observed: Any,
    produced: Any,
    theory: str = "stochastic_ot",
    rule: str = "symmetric",
    *,
    plasticity: float = 1.0,
    plasticities: Any = None,
    leak: float = 0.0,
    fixed: Sequence[Sequence[int]] = (),
    seed: int = 0,
) -> np.ndarray:
    """The weights after one error, without noise, given the violations of the observed and the produced forms.

    Args:
        weights: A number for each constraint.
        observed: The violations of the form that was heard.
        produced: The violations of the learner's own form.
        theory: In OT only the sign of a difference in violations counts.
        rule: As for `learn`.
        plasticity: The size of the step.
        leak: Praat's pull of the weights towards 0.
        plasticities: Each constraint's own multiple of the plasticity.
        fixed: Pairs of a higher and a lower constraint's position, from 0.
        seed: Only the rule "symmetric_one" is random.

    Returns:
        A new array of weights.

    Example:
        >>> dr.grammar.update([100, 100], observed=[0, 1], produced=[2, 0], theory="hg").tolist()
        [102.0, 99.0]
    """
    from deltarule.grammar.online import running

    given = {"weights": weights, "observed": observed, "produced": produced}
    given["plasticities"] = np.ones(check_array("weights", weights).shape) if plasticities is None else plasticities
    before, seen, made, own = arrays = [check_array(name, values) for name, values in given.items()]
    if before.ndim != 1 or len({array.shape for array in arrays}) > 1:
        raise InputError("The weights, violations and plasticities must be lists with a number for each constraint.")
    pairs = tuple((higher, lower) for higher, lower in fixed)
    for place in (place for pair in pairs for place in pair):
        check_whole("A position in a fixed ranking", place, 0, len(before) - 1)
    if cycle := find_cycle(pairs, list(map(str, range(len(before))))):
        raise InputError(f"fixed: {cycle[1]}")
    check_whole("seed", seed, 0)
    grammar = StoredGrammar(find_theory(theory), before, before, own, check_number("leak", leak), pairs)
    update_rule = running.build_rule(running.find_rule(rule), grammar, 0.0, False)
    return running.update_once(
        update_rule, before, seen, made, check_number("plasticity", plasticity, 0, ends=False), seed
    )


@recording_inputs()
def plot_learners(
    learners: Mapping[str, Learning],
    targets: Mapping[str, pd.Series] | None = None,
    path: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
) -> Figure:
    """Draw several learners' weights side by side.

    Args:
        learners: Results of `learn`, by title.
        targets: For some of the titles, weights to mark with dotted lines, such as those of a batch fit.
        path: A .png, .svg or .pdf file to save it in. An earlier figure of that name is replaced.
        force: Replace any other file of that name too.

    Returns:
        A Matplotlib figure with a panel for each learner.

    Example:
        >>> table = pd.DataFrame({"input": "pat", "output": ["pat", "pa"], "frequency": [75, 25], "Max": [0, 1]})
        >>> learners = {rule: dr.grammar.learn(table, "maxent", 1000, rule=rule) for rule in ("symmetric", "sga")}
        >>> len(dr.grammar.plot_learners(learners).axes)
        2
    """
    from deltarule.grammar.figures import draw_learners

    if len({learning.tableaux.constraints for learning in learners.values()}) != 1:
        raise InputError("Give one learner or more, all with the same constraints.")
    note_input(*(file for learning in learners.values() for file in learning.inputs))
    return draw_learners(learners, targets or {}, path, force)


def _build_start(tableaux: Tableaux, theory: str | None, initial: Any) -> StoredGrammar:
    stored = tableaux.stored
    used = find_theory(theory) if theory is not None else stored.theory if stored else THEORIES["stochastic_ot"]
    start = (
        replace(stored, theory=used)
        if stored
        else StoredGrammar.from_weights(used, np.full(len(tableaux.constraints), used.start))
    )
    if initial is None:
        return start
    return replace(start, weights=read_weights("initial", initial, tableaux, start.weights).values)


def _measure_spread(weights: np.ndarray) -> dict[str, np.ndarray]:
    """Over the first axis, which is the runs."""
    if len(weights) == 1:
        return dict.fromkeys(("sd", "lower", "upper"), np.full(weights.shape[1:], np.nan))
    lower, upper = np.quantile(weights, [0.025, 0.975], axis=0)
    return {"sd": weights.std(axis=0, ddof=1), "lower": lower, "upper": upper}

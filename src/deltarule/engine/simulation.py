"""A model plays a task: both are traced, joined at the responses, and run as one kernel."""

import hashlib
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from deltarule.core.errors import InputError, check_whole, join_words
from deltarule.core.labels import to_label
from deltarule.core.parallel import count_cores
from deltarule.core.structure import Structure
from deltarule.data import Trials, read
from deltarule.engine.feeds import RecordedFeeds, pack_rows
from deltarule.engine.fingerprints import hash_graphs
from deltarule.engine.foresight import explain_foresight
from deltarule.engine.graph import NAN, TRUE, Node, as_index, make_substitution, real, walk
from deltarule.engine.group import Layout
from deltarule.engine.kernels import emit_trials_kernel
from deltarule.engine.paths import Outputs
from deltarule.engine.recurrence import Recurrence
from deltarule.engine.running import Job, compile_kernel
from deltarule.engine.symbols import to_node
from deltarule.engine.task_tracing import NoiseFeeds, Shown, Stage, TracedTask, await_response, list_options
from deltarule.engine.tracing import SymbolicRow, Trace, parameter, trace_step, trace_total
from deltarule.language.binding import Binding, bind_columns
from deltarule.language.codings import check_codings
from deltarule.language.dataset import Feed, get_structure
from deltarule.language.model import USUAL_SUBJECTS, USUAL_TRIALS, Model, Task, get_name
from deltarule.language.row import Outcome
from deltarule.language.trial import PlayedTrial, explain_undrawn

MOST_SIMULATED_TRIALS = 100_000_000
_PILOT_TRIALS = 100_000


@dataclass(frozen=True)
class Likeness:
    """What a simulation takes from real trials: the order of their options, and columns that the task lacks."""

    options: tuple[str, ...]
    data: Trials
    subjects: np.ndarray  # the real subject that each simulated one stands for, by position
    conditions: Sequence[str]

    def copy_columns(self, schedule: Trials) -> dict[str, pd.Categorical]:
        """Trial by trial; beyond a real subject's last trial, its condition goes on."""
        lengths, data = np.diff(schedule.offsets), self.data
        positions = np.arange(len(schedule)) - schedule.offsets[:-1].repeat(lengths)
        real = self.subjects.repeat(lengths)
        rows = np.minimum(data.offsets[real] + positions, data.offsets[real + 1] - 1)
        lacking = [name for name in self.conditions if not schedule.has(name)]
        return {
            name: pd.Categorical.from_codes(data.codes(name, data.levels(name))[rows], data.levels(name))
            for name in lacking
        }

    def copy_structure(self, schedule: Trials) -> Structure:
        """The offers and the problems, where the task has their columns."""
        real = get_structure(self.data)
        return Structure(
            offered=real.offered if all(map(schedule.has, real.offered)) else (),
            problem=real.problem if real.problem and schedule.has(real.problem) else None,
        )


class Simulation:
    """Ready to run once `binding.free` has values. `subjects` is a number, or their ids."""

    def __init__(
        self,
        model: Model,
        task: Task,
        subjects: int | Sequence[str] | None,
        trials: int | None,
        seed: int,
        cores: int | None = None,
        like: Likeness | None = None,
    ) -> None:
        task = task.played_by(model)
        self.model, self.task, self.seed, self.cores = model, task, seed, count_cores(cores)
        self.schedule = _plan_schedule(task, subjects, trials, _make_generator(seed, "schedule"))
        self._options = like.options if like and set(like.options) == set(list_options(task)) else None
        if like and (columns := like.copy_columns(self.schedule)):
            self.schedule = read(self.schedule.table().take(self.schedule.order).assign(**columns))
        self._structure = like.copy_structure(self.schedule) if like else Structure()
        self._original = like.data if like else None
        self._planned = RecordedFeeds(self.schedule)
        self._task = TracedTask(task, self.schedule, self._planned, {})
        guesses = {
            await_response(column, labels): as_index(
                (NoiseFeeds("pilot", column).uniform().node * len(labels)).apply("floor"), len(labels)
            )[0]
            for column, labels in self._task.asked.items()
            if labels
        }
        few = int(np.searchsorted(self.schedule.offsets[:-1], _PILOT_TRIALS))
        self._stage_on(
            self._simulate_columns(
                self._task.shown, self._task.recurrence, make_substitution(guesses), (), np.empty((few, 0))
            )
        )

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides the trials, but for the parameters' values: the graphs, schedule and seed."""
        outputs = {**self._trace.outputs, "sound": self._task.sound}
        for name, shown in self._stage.shown.items():
            outputs |= {("shown", name, shown.labels): shown.value, ("is shown", name): shown.present}
        schedule = self.schedule.table()
        rows = hashlib.sha256(pd.util.hash_pandas_object(schedule).to_numpy().tobytes()).hexdigest()
        return hash_graphs(
            outputs, self._recurrence, self._stage.responses, self.binding.free, list(schedule), rows, self.seed
        )

    @property
    def _recurrence(self) -> Recurrence:
        return self._task.recurrence | self._trace.recurrence | self._stage.memory

    def run(self, values: Callable[[Binding], np.ndarray]) -> pd.DataFrame:
        """The study's trials, with the parameters (subjects, free) that `values` gives."""
        while True:
            table = self._play(values(self.binding))
            feeds = self._stage.indexed
            met = read(table) if feeds else self.pilot
            if all(set(met.levels(feed.column)) <= set(feed.levels) for feed in feeds):
                return table
            if all(set(met.levels(feed.column)) <= set(self.pilot.levels(feed.column)) for feed in feeds):
                for feed in feeds:
                    met.codes(feed.column, feed.levels)  # names the value that the model's own levels lack
            self._stage_on(pd.concat([table, self.pilot.table().assign(subject="")])[list(self.pilot.columns)])

    def _stage_on(self, pilot: pd.DataFrame) -> None:
        """Trace the model and the task in turn, until they agree on what the responses are."""
        self.pilot = read(pilot.drop(columns="trial", errors="ignore").assign(trial=np.arange(len(pilot))))
        responses: dict[str, tuple[str, ...] | None] = {}
        absent: set[str] = set()
        while True:
            stage = Stage(self.task, self._task.shown, self._planned, self.schedule, self.pilot, self._options)
            stage.responses, stage.absent, stage.structure = responses, absent, self._structure
            stage.original = self._original
            try:
                trace = bind_columns(self.model, stage, partial(self._trace_model, stage=stage))
            except InputError:
                if set(stage.supposed) <= responses.keys():
                    raise
            if wrongly_supposed := [name for name in stage.supposed if name not in responses]:
                absent.add(wrongly_supposed[-1])
            elif trace.binding.has_own_terms and not responses:
                raise explain_undrawn(self.model, "anything")
            elif unanswered := self._task.asked.keys() - responses.keys():
                raise InputError(
                    f"{get_name(self.task)} waits for {join_words(sorted(unanswered))}, and {get_name(self.model)} "
                    f"responds with {join_words(responses) or 'nothing'}."
                )
            elif any(labels != responses[name] for name, labels in self._task.asked.items()):
                if trace.binding.choices:
                    stage.check_options(self.model, trace.binding.options)
                self._task = TracedTask(self.task, self.schedule, self._planned, responses)
            else:
                self._stage, self._trace, self.binding = stage, trace, trace.binding
                check_codings(self.binding, self.pilot, stage.name)
                return

    def _trace_model(self, binding: Binding, stage: Stage) -> Trace:
        def trace_draws(row: SymbolicRow, outcome: Outcome) -> Outputs:
            outputs: dict[Hashable, Node] = {"total": trace_total(row, outcome)}
            for column, value in outcome.drawn.items():
                outputs |= {("value", column): real(to_node(value)), ("present", column): TRUE}
            return outputs

        def make_trial(row: SymbolicRow, outcome: Outcome) -> PlayedTrial:
            return PlayedTrial(binding, row, outcome, lambda column: NoiseFeeds("model", column))

        stage.binding = binding
        return trace_step(binding, stage, "model", make_trial, trace_draws)

    def _play(self, theta: np.ndarray) -> pd.DataFrame:
        outputs, stage = self._trace.outputs, self._stage
        drawn = {
            column: Shown(outputs["value", column], outputs["present", column], labels)
            for column, labels in stage.responses.items()
        }
        sound = self._task.sound & outputs["total"].apply("absolute").apply("less", np.inf)
        parameters = tuple(parameter(entry.name) for entry in self.binding.free)
        before = {name: shown for name, shown in stage.shown.items() if not _find_awaited([shown.value, shown.present])}
        columns = {**before, **drawn, **stage.shown, "": Shown(real(sound))}
        table = self._simulate_columns(columns, self._recurrence, self._join_responses(drawn), parameters, theta)
        if not (sound_rows := table.pop("").to_numpy()).all():
            row = int(sound_rows.argmin())
            values = theta[self.schedule.subjects.index(table["subject"].iloc[row])]
            at = join_words(
                f"{entry.name} = {value:.4g}" for entry, value in zip(self.binding.free, values, strict=True)
            )
            raise InputError(
                f'{get_name(self.model)} cannot play trial {table["trial"].iloc[row]} as subject "'
                f'{table["subject"].iloc[row]}"{f" ({at})" if at else ""}. Its learning diverges, every option has '
                "probability 0, an index is out of range, or a trial.require fails."
            )
        return table

    def _join_responses(self, drawn: Mapping[str, Shown]) -> Callable[[Node], Node]:
        """Puts each draw in the place of the response that stood for it."""
        waiting, joined = dict(drawn), dict[Node, Node]()
        while waiting:
            ready = [
                name for name, shown in waiting.items() if _find_awaited([shown.value, shown.present]) <= joined.keys()
            ]
            if not ready:
                name, shown = next(iter(waiting.items()))
                used = set(walk([shown.value]))
                early = [
                    n
                    for n, column in self._stage.shown.items()
                    if column.value in used and _find_awaited([column.value])
                ]
                raise explain_foresight(self.model, name, next(iter(early), name))
            for name in ready:
                shown = waiting.pop(name)
                value = make_substitution(joined)(shown.present.select(shown.value, 0))
                joined[await_response(name, shown.labels)] = (
                    as_index(value, len(shown.labels))[0] if shown.labels else value
                )
        return make_substitution(joined)

    def _simulate_columns(
        self,
        columns: Mapping[str, Shown],
        recurrence: Recurrence,
        join: Callable[[Node], Node],
        parameters: tuple[Node, ...],
        theta: np.ndarray,
    ) -> pd.DataFrame:
        """The schedule of the first `len(theta)` subjects, with these columns simulated."""
        nodes = tuple(join(shown.present.select(shown.value, NAN)) for shown in columns.values())
        recurrence, offsets = recurrence.rewrite(join).needed_for(nodes), self.schedule.offsets[: len(theta) + 1]
        feeds = tuple(source for source in walk([*nodes, *recurrence.roots]) if source.op == "feed")
        trials = int(offsets[-1])

        def fill(source: Node) -> np.ndarray:
            if isinstance(source.key, Feed):
                return source.key.values(self.schedule)[:trials]
            rng = _make_generator(self.seed, *source.key)
            return rng.random(trials) if source.key[0] == "uniform" else rng.standard_normal(trials)

        out = np.empty((len(nodes), trials))
        if nodes:
            job = Job(offsets, np.arange(len(theta)), pack_rows(feeds, fill, offsets), np.empty(0))
            kernel = compile_kernel(emit_trials_kernel, Layout(parameters, (), feeds), recurrence, nodes)
            job.run(kernel, np.ascontiguousarray(theta, float), out, job.trials, 1, self.cores)
        table = self.schedule.table()
        table = table[[name for name in table if not name.startswith("_")]].take(self.schedule.order[:trials])
        simulated = {
            name: _decode_column(values, shown.labels)
            for (name, shown), values in zip(columns.items(), out, strict=True)
        }
        return table.reset_index(drop=True).assign(**simulated)


def _plan_schedule(
    task: Task, subjects: int | Sequence[str] | None, trials: int | None, rng: np.random.Generator
) -> Trials:
    count = len(subjects) if isinstance(subjects, Sequence) else subjects
    for name, number in (("subjects", count), ("trials", trials)):
        if number is not None:
            check_whole(name, number, 1)
    if (count or USUAL_SUBJECTS) * (trials or USUAL_TRIALS) > MOST_SIMULATED_TRIALS:
        raise InputError(
            f"That is more than {MOST_SIMULATED_TRIALS:,} trials in all, the most that one simulation runs."
        )
    planned = task.schedule(count, trials, rng)
    if planned is None:
        planned = pd.DataFrame(index=range(trials or USUAL_TRIALS))
    if "subject" not in planned:
        people, length = count or USUAL_SUBJECTS, len(planned)
        planned = planned if "trial" in planned else planned.assign(trial=np.arange(1, length + 1))
        planned = pd.DataFrame(
            {"subject": np.repeat(np.arange(1, people + 1), length), "trial": np.tile(planned["trial"], people)}
            | {
                name: planned[name].array.take(np.tile(np.arange(length), people))
                for name in planned
                if name != "trial"
            }
        )
    if isinstance(subjects, Sequence):
        codes, ids = pd.factorize(planned["subject"])
        if len(ids) != len(subjects):
            raise InputError(f"{get_name(task)} has a schedule for {len(ids)} subjects, not {len(subjects)}.")
        if set(map(to_label, ids)) != set(subjects):
            planned = planned.assign(subject=pd.Categorical.from_codes(codes, subjects))
    if "trial" not in planned:
        planned = planned.assign(trial=planned.groupby("subject", sort=False).cumcount() + 1)
    return read(planned)


def _make_generator(seed: int, *purpose: object) -> np.random.Generator:
    """A stream for each purpose, used subject by subject, so that more subjects leave the first ones as they were."""
    return np.random.default_rng([seed, zlib.crc32(repr(purpose).encode())])


def _find_awaited(roots: list[Node]) -> set[Node]:
    return {source for source in walk(roots) if source.op == "response"}


def _decode_column(values: np.ndarray, labels: tuple[str, ...] | None) -> np.ndarray | pd.Categorical:
    if labels:
        codes = np.nan_to_num(values, nan=-1).astype(np.int32)
        numbers = pd.to_numeric(np.array(labels, object), errors="coerce").astype(float)
        if np.isnan(numbers).any():
            return pd.Categorical.from_codes(codes, labels)
        values = np.append(numbers, np.nan)[codes]
    is_whole = (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
    return values.astype(np.int64) if is_whole else values.copy()
